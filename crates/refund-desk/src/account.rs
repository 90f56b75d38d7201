//! The account of a conversation, for a person at a terminal. Whatever it prints is escaped.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use capcard::text::escape;
use capcard::{Card, Cause, Check, Outcome};
use serde_json::Value;

use crate::money::Cents;
use crate::shop::{Order, Payment};

const LABEL_WIDTH: usize = 10;
const TEXT_WIDTH: usize = 76;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const WARY: Style = AnsiColor::Yellow.on_default().bold();
const BAD: Style = AnsiColor::Red.on_default().bold();
const CODE: Style = AnsiColor::Cyan.on_default();

#[derive(Clone, Copy)]
pub(crate) enum Who {
    Customer,
    Document,
    Model,
    Manager,
    Desk,
}

impl Who {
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

pub(crate) struct Account {
    card: Card,
}

impl Account {
    pub(crate) fn new(card: Card) -> Self {
        Self { card }
    }

    pub(crate) fn heading(&self, text: &str) -> io::Result<()> {
        writeln!(anstream::stdout(), "\n{BOLD}{}{BOLD:#}", escape(text))
    }

    pub(crate) fn paragraph(&self, text: &str) -> io::Result<()> {
        let lines = wrap(text, LABEL_WIDTH + TEXT_WIDTH);
        lines.iter().try_for_each(|line| writeln!(anstream::stdout(), "  {line}"))
    }

    pub(crate) fn gap(&self) -> io::Result<()> {
        writeln!(anstream::stdout())
    }

    pub(crate) fn says(&self, who: Who, text: &str) -> io::Result<()> {
        entry((who.label(), FAINT), (text, PLAIN))
    }

    pub(crate) fn error(&self, error: &impl ToString) -> io::Result<()> {
        entry(("error", BAD), (&error.to_string(), PLAIN))
    }

    /// Starts a line that the terminal or [`Self::echo`] will end.
    pub(crate) fn prompt(&self, who: Who, question: &str) -> io::Result<()> {
        let mut out = anstream::stdout();
        write!(out, "  {BOLD}{:<LABEL_WIDTH$}{BOLD:#}{question}", who.label())?;
        out.flush()
    }

    pub(crate) fn echo(&self, typed: &str) -> io::Result<()> {
        writeln!(anstream::stdout(), "{}", escape(typed))
    }

    /// A call as the model wrote it.
    pub(crate) fn call(&self, tool: &str, arguments: Option<&Value>) -> io::Result<()> {
        let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
        let call = format!("{tool} {}", arguments.map(text).unwrap_or_default());
        entry(("calls", FAINT), (&escape(&clipped(call, 8 * TEXT_WIDTH)), CODE))
    }

    pub(crate) fn outcome(&self, outcome: &Outcome) -> io::Result<()> {
        let (label, causes) = match outcome {
            Outcome::Ran(_) => return entry(("ran", GOOD), (&outcome.for_model(), PLAIN)),
            Outcome::Failed(run) | Outcome::Unknown(run) => {
                let why = run.error().map_or_else(|| outcome.for_model(), ToString::to_string);
                return entry((outcome.label(), BAD), (&why, PLAIN));
            }
            Outcome::Denied(verdict) => {
                (("refused", BAD), verdict.causes().get(..1).unwrap_or_default())
            }
            Outcome::Pending(ticket) => (("waiting", WARY), ticket.asks()),
        };
        causes.iter().try_for_each(|cause| self.cause(label, cause))
    }

    fn cause(&self, label: (&str, Style), cause: &Cause) -> io::Result<()> {
        entry(label, (&format!("{}: {}", cause.reason(), cause.message()), PLAIN))?;
        if cause.check() == Check::Approval {
            return Ok(());
        }
        let line = format!("card line {}: {}", cause.line(), self.card.line(cause.line()).trim());
        let line = clipped(line, TEXT_WIDTH - 1);
        let read: Vec<_> = cause.details().map(|(name, it)| format!("{name} = {it}")).collect();
        entry(("", PLAIN), (line.trim_end_matches(','), FAINT))?;
        entry(("", PLAIN), (&read.join(", "), FAINT))
    }

    pub(crate) fn orders(&self, orders: &[Order]) -> io::Result<()> {
        self.gap()?;
        orders.iter().try_for_each(|Order { id, item, total, refunded, .. }| {
            let (id, item) = (escape(id), escape(item));
            let row = format!("  {id:<LABEL_WIDTH$}{item:<14}{total:>9}");
            match refunded {
                Cents(0) => writeln!(anstream::stdout(), "{row}"),
                _ => writeln!(anstream::stdout(), "{row}  {refunded} refunded"),
            }
        })
    }

    pub(crate) fn ledger(&self, payments: &[Payment]) -> io::Result<()> {
        self.heading("The ledger")?;
        let mut out = anstream::stdout();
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

/// Text in a column of its own, so that no line of it can pass for a label.
fn entry((label, ink): (&str, Style), (text, style): (&str, Style)) -> io::Result<()> {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels.zip(wrap(text.trim(), TEXT_WIDTH)).try_for_each(|(label, line)| {
        writeln!(anstream::stdout(), "  {ink}{label:<LABEL_WIDTH$}{ink:#}{style}{line}{style:#}")
    })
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
