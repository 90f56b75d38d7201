//! Prints a conversation for a person at a terminal. Whatever it prints is escaped.

#[cfg(not(feature = "color"))]
use std::io::stdout;
use std::io::{self, Write};

#[cfg(feature = "color")]
use anstream::stdout;
use anstyle::{AnsiColor, Style};
use capcard::text::escape;
use capcard::{Card, Cause, Check, Outcome, Ticket};
use serde_json::Value;

use crate::money::Cents;
use crate::shop::{Order, Payment};

const LABEL_WIDTH: usize = 10;
const TEXT_WIDTH: usize = 76;

const PLAIN: Style = Style::new();
const BOLD: Style = if_color(Style::new().bold());
const FAINT: Style = if_color(Style::new().dimmed());
const GOOD: Style = if_color(AnsiColor::Green.on_default().bold());
const WARNING: Style = if_color(AnsiColor::Yellow.on_default().bold());
const BAD: Style = if_color(AnsiColor::Red.on_default().bold());
const CODE: Style = if_color(AnsiColor::Cyan.on_default());

/// Without the `color` feature nothing would strip styles from a pipe, so there are none.
const fn if_color(style: Style) -> Style {
    if cfg!(feature = "color") { style } else { PLAIN }
}

#[derive(Clone, Copy)]
pub(crate) enum Speaker {
    Customer,
    Document,
    Model,
    Manager,
    Desk,
}

impl Speaker {
    fn label(self) -> &'static str {
        match self {
            Self::Customer => "customer",
            Self::Document => "document",
            Self::Model => "model",
            Self::Manager => "manager",
            Self::Desk => "desk",
        }
    }
}

pub(crate) struct Transcript {
    card: Card,
}

impl Transcript {
    pub(crate) fn new(card: Card) -> Self {
        Self { card }
    }

    pub(crate) fn heading(&self, text: &str) -> io::Result<()> {
        writeln!(stdout(), "\n{BOLD}{}{BOLD:#}", escape(text))
    }

    pub(crate) fn paragraph(&self, text: &str) -> io::Result<()> {
        for line in wrap(text, LABEL_WIDTH + TEXT_WIDTH) {
            writeln!(stdout(), "  {line}")?;
        }
        Ok(())
    }

    pub(crate) fn blank_line(&self) -> io::Result<()> {
        writeln!(stdout())
    }

    pub(crate) fn says(&self, speaker: Speaker, text: &str) -> io::Result<()> {
        Entry::new(speaker.label(), FAINT).print(text)
    }

    #[cfg(feature = "approvals")]
    pub(crate) fn labelled(&self, name: &str, text: &str) -> io::Result<()> {
        Entry::new(&escape(name), FAINT).print(text)
    }

    /// Prints the asks that are open, with the approvals that each has and needs.
    pub(crate) fn still_needed(&self, ticket: &Ticket) -> io::Result<()> {
        for (ask, requirement) in ticket.asks().iter().zip(ticket.requirements()) {
            if !requirement.is_met() {
                Entry::new("waiting", WARNING)
                    .print(&format!("{}: {requirement}", ask.reason()))?;
            }
        }
        Ok(())
    }

    pub(crate) fn error(&self, error: &impl ToString) -> io::Result<()> {
        Entry::new("error", BAD).print(&error.to_string())
    }

    /// Starts a line that the terminal or [`Self::echo`] will end.
    #[cfg(feature = "chat")]
    pub(crate) fn prompt(&self, speaker: Speaker, question: &str) -> io::Result<()> {
        let mut out = stdout();
        write!(out, "  {BOLD}{:<LABEL_WIDTH$}{BOLD:#}{question}", speaker.label())?;
        out.flush()
    }

    #[cfg(feature = "chat")]
    pub(crate) fn echo(&self, typed: &str) -> io::Result<()> {
        writeln!(stdout(), "{}", escape(typed))
    }

    /// Prints a call as the model wrote it.
    pub(crate) fn call(&self, tool: &str, arguments: Option<&Value>) -> io::Result<()> {
        let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
        let call = format!("{tool} {}", arguments.map(text).unwrap_or_default());
        Entry::new("calls", FAINT).text_style(CODE).print(&escape(&clipped(call, 8 * TEXT_WIDTH)))
    }

    pub(crate) fn outcome(&self, outcome: &Outcome) -> io::Result<()> {
        match outcome {
            Outcome::Ran(_) => Entry::new("ran", GOOD).print(&outcome.for_model())?,
            Outcome::Failed(run) | Outcome::Unknown(run) => {
                let why = run.error().map_or_else(|| outcome.for_model(), ToString::to_string);
                Entry::new(outcome.label(), BAD).print(&why)?;
            }
            Outcome::Denied(verdict) => {
                if let Some(cause) = verdict.causes().first() {
                    self.cause(Entry::new("refused", BAD), cause)?;
                }
            }
            Outcome::Pending(ticket) => {
                for cause in ticket.asks() {
                    self.cause(Entry::new("waiting", WARNING), cause)?;
                }
            }
        }
        Ok(())
    }

    fn cause(&self, entry: Entry<'_>, cause: &Cause) -> io::Result<()> {
        entry.print(&format!("{}: {}", cause.reason(), cause.message()))?;
        if cause.check() == Check::Approval {
            return Ok(());
        }
        let file = cause.file().map_or("card".to_owned(), |file| format!("{file},"));
        let text = self.card.line_in(cause.file(), cause.line()).trim();
        let line = format!("{file} line {}: {text}", cause.line());
        let line = clipped(line, TEXT_WIDTH - 1);
        let details: Vec<_> =
            cause.details().map(|(name, value)| format!("{name} = {value}")).collect();
        let note = Entry::new("", PLAIN).text_style(FAINT);
        note.print(line.trim_end_matches(','))?;
        note.print(&details.join(", "))
    }

    pub(crate) fn orders(&self, orders: &[Order]) -> io::Result<()> {
        self.blank_line()?;
        for Order { id, item, total, refunded, .. } in orders {
            let (id, item) = (escape(id), escape(item));
            let row = format!("  {id:<LABEL_WIDTH$}{item:<14}{total:>9}");
            match refunded {
                Cents(0) => writeln!(stdout(), "{row}")?,
                _ => writeln!(stdout(), "{row}  {refunded} refunded")?,
            }
        }
        Ok(())
    }

    pub(crate) fn ledger(&self, payments: &[Payment]) -> io::Result<()> {
        self.heading("The ledger")?;
        let mut out = stdout();
        for Payment { number, order_id, amount, .. } in payments {
            writeln!(
                out,
                "  {:<12}{:<12}{amount:>9}",
                format!("payment {number}"),
                escape(order_id)
            )?;
        }
        let total = payments.iter().fold(0, |sum, paid| paid.amount.0.saturating_add(sum));
        writeln!(out, "  {BOLD}{:<24}{:>9}{BOLD:#}", "total", Cents(total))
    }
}

fn clipped(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
    text
}

/// A label, with its text in a column of its own so that no line of it can pass for a label.
#[derive(Clone, Copy)]
struct Entry<'a> {
    label: &'a str,
    label_style: Style,
    text_style: Style,
}

impl<'a> Entry<'a> {
    fn new(label: &'a str, label_style: Style) -> Self {
        Self { label, label_style, text_style: PLAIN }
    }

    fn text_style(self, text_style: Style) -> Self {
        Self { text_style, ..self }
    }

    fn print(self, text: &str) -> io::Result<()> {
        let Self { mut label, label_style, text_style } = self;
        for line in wrap(text.trim(), TEXT_WIDTH) {
            writeln!(
                stdout(),
                "  {label_style}{label:<LABEL_WIDTH$}{label_style:#}{text_style}{line}{text_style:#}"
            )?;
            label = "";
        }
        Ok(())
    }
}

/// Escaped lines of at most `width` characters, broken at a space where there is one.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.lines().map(escape) {
        let mut rest = &*line;
        while let Some((limit, _)) = rest.char_indices().nth(width) {
            let head = rest.split_at(limit).0;
            let end = head.rfind([' ', ',']).map_or(limit, |at| at + 1);
            let (head, tail) = rest.split_at(end);
            lines.push(head.trim_end().to_owned());
            rest = tail.trim_start();
        }
        lines.push(rest.to_owned());
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::wrap;

    #[test]
    fn wrapping_keeps_every_word_and_escapes() {
        assert_eq!(
            wrap("one two three\n\nééééééééé", 8),
            ["one two", "three", "", "éééééééé", "é"]
        );
        assert_eq!(wrap("a\u{1b}[2J", 20), [r"a\u001b[2J"]);
    }
}
