//! Evaluates the functions that cut and change strings. Positions count characters, as in CEL.

use rust_decimal::Decimal;

use super::{Evaluator, Fault, Outcome, invalid};
use crate::checks::expr::value::Value;
use crate::checks::expr::{Function, host};

impl<'a> Evaluator<'a> {
    /// A copy of `text` after `change`.
    pub(super) fn changed(&self, text: &str, change: fn(&mut str)) -> &'a str {
        let copy = self.arena.alloc_str(text);
        change(copy);
        copy
    }

    /// Gives at most `limit` pieces, the last of which is all the rest.
    pub(super) fn split(
        &mut self,
        text: &'a str,
        separator: &str,
        limit: usize,
    ) -> Outcome<Value<'a>> {
        let mut pieces = Vec::new();
        let mut keep = |piece| {
            pieces.push(Value::String(piece));
            self.spend(1)
        };
        if separator.is_empty() {
            for (count, (start, c)) in (1..=limit).zip(text.char_indices()) {
                let (_, rest) = text.split_at(start);
                keep(if count == limit { rest } else { rest.split_at(c.len_utf8()).0 })?;
            }
        } else {
            text.splitn(limit, separator).try_for_each(keep)?;
        }
        self.built(&pieces)
    }

    pub(super) fn replace(
        &mut self,
        text: &str,
        old: &str,
        new: &str,
        limit: usize,
    ) -> Outcome<&'a str> {
        let count = text.matches(old).take(limit).count();
        // The result is paid for before it is made.
        self.spend(count)?;
        self.spend_on_text(new.len().saturating_mul(count).saturating_add(text.len()))?;
        Ok(self.arena.alloc_str(&text.replacen(old, new, count)))
    }

    pub(super) fn host(&mut self, text: &str) -> Outcome<&'a str> {
        // Encoding a name takes far longer than reading it.
        self.spend(text.len().min(host::LONGEST_NAME))?;
        let wanted = "a URL, a host name or an e-mail address with one plain reading";
        let found = host::host(text).ok_or_else(|| invalid(Function::Host, wanted))?;
        Ok(self.arena.alloc_str(&found))
    }
}

#[cold]
pub(super) fn out_of_range(function: Function) -> Box<Fault> {
    Fault::error(format!("`{}` got a position that is out of range", function.name()))
}

/// Cuts `text` after `count` characters; `None` if it has fewer.
fn cut(text: &str, count: usize) -> Option<(&str, &str)> {
    let mut boundaries = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    text.split_at_checked(boundaries.nth(count)?)
}

pub(super) fn substring(text: &str, start: usize, end: Option<usize>) -> Outcome<&str> {
    let outside = || out_of_range(Function::Substring);
    let head = match end {
        Some(end) => cut(text, end).ok_or_else(outside)?.0,
        None => text,
    };
    Ok(cut(head, start).ok_or_else(outside)?.1)
}

/// -1 if `part` is not there.
pub(super) fn index_of(text: &str, part: &str, start: usize) -> Outcome<Decimal> {
    let (_, rest) = cut(text, start).ok_or_else(|| out_of_range(Function::IndexOf))?;
    Ok(match rest.split_once(part) {
        Some((before, _)) => (start + before.chars().count()).into(),
        None => Decimal::NEGATIVE_ONE,
    })
}
