//! Evaluates names, fields and keys.

use arrayvec::ArrayVec;
use rust_decimal::prelude::ToPrimitive;

use super::{Evaluator, Fault, Outcome, mismatch};
use crate::base::json::{Kinds, same};
use crate::base::text::{Details, quoted};
use crate::checks::expr::value::{List, Value};
use crate::checks::expr::{Accessor, Expr, Read, Root};

/// How many reads the operator is shown.
pub(super) const MOST_SHOWN: usize = 16;

/// What an expression read.
pub(super) enum Noted<'a> {
    Read(&'a Read, Value<'a>),
    /// Every read in these operands, all of which are located.
    Within(&'a [Expr; 2]),
}

/// The reads that have been shown.
type Labels<'a> = ArrayVec<&'a str, MOST_SHOWN>;

impl<'a> Evaluator<'a> {
    #[inline(never)]
    pub(super) fn read(&mut self, read: &'a Read) -> Outcome<Value<'a>> {
        let (found, is_from_json) = self.follow(read)?;
        let value = found.ok_or_else(|| absent(read))?;
        self.note(read, value);
        self.bind_read(read, is_from_json, value);
        Ok(value)
    }

    #[inline(never)]
    pub(super) fn has(&mut self, read: &'a Read) -> Outcome<bool> {
        if let (&Root::Fact(index, _), []) = (&read.root, &*read.steps)
            && self.environment.fact(index)?.is_none()
        {
            return Ok(true);
        }
        let (found, is_from_json) = self.follow(read)?;
        let value = found.unwrap_or(Value::Null);
        self.note(read, value);
        let is_there = !matches!(value, Value::Null);
        self.bind_read(read, is_from_json, Value::Bool(is_there));
        Ok(is_there)
    }

    /// Inside a loop, the latest value is the one that decided. Elsewhere a read happens once.
    #[inline(always)]
    pub(super) fn note(&mut self, read: &'a Read, value: Value<'a>) {
        let is_it =
            |noted: &&mut Noted<'a>| matches!(noted, Noted::Read(it, _) if std::ptr::eq(*it, read));
        if !self.locals.is_empty()
            && let Some(noted) = self.reads.iter_mut().find(is_it)
        {
            *noted = Noted::Read(read, value);
        } else {
            self.keep(Noted::Read(read, value));
        }
    }

    /// The oldest makes room, since the last reads are those that decided.
    #[inline(always)]
    pub(super) fn keep(&mut self, noted: Noted<'a>) {
        if self.reads.is_full() {
            self.reads.pop_at(0);
        }
        let _ = self.reads.try_push(noted);
    }

    /// What the latest expression could not trace, then what it read.
    pub(crate) fn details(&self) -> Details {
        let mut details = Details::default();
        for (place, value) in &self.untraced {
            let (name, value) = (format!("not traced to {place}"), value.shown());
            if !details.iter().any(|known| known == (&name, &value)) {
                details.push(&name, &value);
            }
        }
        let mut labels = Labels::new();
        for (at, noted) in self.reads.iter().enumerate() {
            let is_read_again = |read: &Read| {
                let mut later = self.reads.iter().skip(at + 1);
                later.any(|it| matches!(it, Noted::Read(other, _) if other.label == read.label))
            };
            match noted {
                // One name may stand for several values in turn.
                Noted::Read(read, _) if read.slot.get().is_none() && is_read_again(read) => {}
                Noted::Read(read, value) => self.show(read, value, &mut labels, &mut details),
                Noted::Within(pair) => {
                    pair.iter().for_each(|side| self.show_located(side, &mut labels, &mut details));
                }
            }
        }
        details
    }

    fn show_located(&self, expr: &'a Expr, labels: &mut Labels<'a>, out: &mut Details) {
        match expr {
            Expr::Read(read) if let Some(Ok(value)) = self.located(read).map(Value::of) => {
                self.show(read, &value, labels, out);
            }
            Expr::Binary(_, pair) => pair.iter().for_each(|it| self.show_located(it, labels, out)),
            _ => {}
        }
    }

    /// After the keys in it, which a located read does not evaluate.
    fn show(&self, read: &'a Read, value: &Value<'a>, labels: &mut Labels<'a>, out: &mut Details) {
        let label = read.label.as_str();
        if labels.iter().any(|known| same(known, label)) || labels.try_push(label).is_err() {
            return;
        }
        for step in &read.steps {
            if let Accessor::Key(key @ Expr::Read(_)) = step {
                self.show_located(key, labels, out);
            }
        }
        out.push_escaped(label, |text| value.write_shown(text));
    }

    /// `None` if the last step finds nothing. For an earlier step that is an error.
    /// Also says whether that step looked into JSON, rather than into what a rule built.
    fn follow(&mut self, read: &'a Read) -> Outcome<(Option<Value<'a>>, bool)> {
        let mut steps = read.steps.iter();
        let mut found = match &read.root {
            Root::Args => Some(Value::of(self.args)?),
            Root::Result => self.result.map(Value::of).transpose()?,
            Root::Local(slot) => self.locals.get(*slot).copied(),
            Root::Value(value) => Some(self.value(value)?),
            Root::Seen(_) if self.environment.session().seen_lost => {
                return Err(Box::new(Fault::Forgotten));
            }
            Root::Seen(name) => {
                let seen = self.trace()?.seen(name);
                Some(Value::List(List::Seen(seen.map_or(&[], |seen| &seen.in_order))))
            }
            Root::Fact(index, _) => match self.environment.fact(*index)? {
                Some(value) => Some(Value::of(value)?),
                None => {
                    let step =
                        steps.next().ok_or_else(|| Fault::error("a lookup is read by key only"))?;
                    let key = self.key(step)?;
                    self.look_up(*index, key)?
                }
            },
        };
        let mut is_from_json = false;
        for step in steps {
            let owner = found.ok_or_else(|| absent(read))?;
            is_from_json = owner.is_json_container();
            found = match (owner, self.key(step)?) {
                (Value::Map(map), Value::String(key)) => map.get(key).transpose()?,
                (Value::List(list), Value::Number(index)) if index.is_integer() => {
                    index.to_usize().and_then(|index| list.get(index)).transpose()?
                }
                (owner, key) => return Err(no_such_key(read, owner, key)),
            };
        }
        Ok((found, is_from_json))
    }

    fn key(&mut self, step: &'a Accessor) -> Outcome<Value<'a>> {
        match step {
            Accessor::Name(name) => Ok(Value::String(name)),
            Accessor::Key(key) => {
                let key = self.value(key)?;
                self.spend_on_text(if let Value::String(text) = key { text.len() } else { 0 })?;
                Ok(key)
            }
        }
    }

    pub(super) fn look_up(&mut self, fact: usize, key: Value<'a>) -> Outcome<Option<Value<'a>>> {
        let Value::String(key) = key else { return Err(mismatch("a key", Kinds::STRING, key)) };
        self.environment.lookup(fact, key)?.map(Value::of).transpose()
    }
}

#[cold]
fn absent(read: &Read) -> Box<Fault> {
    Fault::error(format!("{} is absent", quoted(&read.label)))
}

#[cold]
fn no_such_key(read: &Read, owner: Value<'_>, key: Value<'_>) -> Box<Fault> {
    let (owner, key) = (owner.kind().describe(), key.kind().describe());
    Fault::error(format!("{} looks in {owner} for {key} that cannot be there", quoted(&read.label)))
}
