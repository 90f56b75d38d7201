//! The account of a conversation, for a person at a terminal. Whatever it prints is escaped.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use capcard::text::escape;
use capcard::{Card, Cause, Check, Outcome};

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

    pub(crate) fn says(&self, who: Who, text: &str) -> io::Result<()> {
        let label = match who {
            Who::Customer => "customer",
            Who::Document => "document",
            Who::Model => "model",
            Who::Manager => "manager",
            Who::Desk => "desk",
        };
        entry((label, FAINT), (text, PLAIN))
    }

    pub(crate) fn call(&self, call: &str) -> io::Result<()> {
        entry(("calls", FAINT), (&escape(call), CODE))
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
        let mut line =
            format!("card line {}: {}", cause.line(), self.card.line(cause.line()).trim());
        if line.len() > TEXT_WIDTH {
            line.truncate(line.floor_char_boundary(TEXT_WIDTH - 1));
            line.push('…');
        }
        let read: Vec<_> = cause.details().map(|(name, it)| format!("{name} = {it}")).collect();
        entry(("", PLAIN), (line.trim_end_matches(','), FAINT))?;
        entry(("", PLAIN), (&read.join(", "), FAINT))
    }

    pub(crate) fn orders(&self, orders: &[Order]) -> io::Result<()> {
        writeln!(anstream::stdout())?;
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
