//! Evaluates the built-in functions.

use rust_decimal::Decimal;

use super::operators::overflow;
use super::{Evaluator, Fault, Outcome, mismatch};
use crate::base::json::Kinds;
use crate::base::text::{links, words};
use crate::checks::expr::value::{List, Value, duration, timestamp};
use crate::checks::expr::{Expr, Function, Trace, decimal};
use crate::checks::pattern::{OutOfSteps, Pattern};

impl<'a> Evaluator<'a> {
    #[inline(never)]
    pub(super) fn call(&mut self, function: Function, arguments: &'a [Expr]) -> Outcome<Value<'a>> {
        let mut values = [Value::Null; 2];
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = self.value(argument)?;
            if let Value::String(text) = value {
                self.spend_on_text(text.len())?;
            }
        }
        let result = self.apply(function, values)?;
        let [first, _] = values;
        match function {
            Function::Size => self.bind_part(first, result),
            _ => self.bind_whole(first),
        }
        Ok(result)
    }

    fn apply(&mut self, function: Function, [first, second]: [Value<'a>; 2]) -> Outcome<Value<'a>> {
        use Value::{Bool, Number, String};
        let invalid =
            |what: &str| Fault::error(format!("`{}` got text that is not {what}", function.name()));
        Ok(match (function, first, second) {
            (Function::Size, String(text), _) => Number(text.chars().count().into()),
            (Function::Size, Value::List(list), _) => Number(list.len().into()),
            (Function::Size, Value::Map(map), _) => Number(map.len().into()),
            (Function::String, value, _) if let Some(text) = value.to_text() => {
                String(self.arena.alloc_str(&text))
            }
            (Function::Timestamp, Value::Time(_), _)
            | (Function::Duration, Value::Duration(_), _) => first,
            (Function::Timestamp, String(text), _) => {
                Value::Time(timestamp(text).ok_or_else(|| invalid("an RFC 3339 time"))?)
            }
            (Function::Duration, String(text), _) => {
                Value::Duration(duration(text).ok_or_else(|| invalid("a duration"))?)
            }
            (Function::Trim, String(text), _) => String(text.trim()),
            (Function::LowerAscii, String(text), _) => {
                let lower = self.arena.alloc_str(text);
                lower.make_ascii_lowercase();
                String(lower)
            }
            (Function::StartsWith, String(text), String(part)) => Bool(text.starts_with(part)),
            (Function::EndsWith, String(text), String(part)) => Bool(text.ends_with(part)),
            (Function::Contains, String(text), String(part)) => Bool(text.contains(part)),
            (Function::Sum, Value::List(list), _) => Number(self.sum(list)?),
            (Function::Flatten, Value::List(list), _) => self.flatten(list)?,
            (Function::Said | Function::SaidExactly, String(_) | Number(_), _) => {
                Bool(self.said(first, function == Function::SaidExactly)?)
            }
            (Function::Links, String(text), _) => self.strings(links(text))?,
            (Function::Words, String(text), _) => self.strings(words(text))?,
            _ => {
                let wrong = if let String(_) = first { second } else { first };
                return Err(Fault::error(format!(
                    "`{}` cannot take {}",
                    function.name(),
                    wrong.kind().describe()
                )));
            }
        })
    }

    #[inline(never)]
    pub(super) fn matches(&mut self, text: &'a Expr, pattern: &Pattern) -> Outcome<bool> {
        let value = self.value(text)?;
        let Value::String(text) = value else {
            return Err(mismatch("`matches`", Kinds::STRING, value));
        };
        self.spend_on_text(text.len())?;
        let searches = self.searches.get_or_insert_default();
        pattern
            .is_match(text, searches, &mut self.steps_left)
            .map_err(|OutOfSteps| self.out_of_steps())
    }

    fn strings(&mut self, texts: Vec<&'a str>) -> Outcome<Value<'a>> {
        self.spend(texts.len())?;
        Ok(Value::List(List::Built(
            self.arena.alloc_slice_fill_iter(texts.into_iter().map(Value::String)),
        )))
    }

    fn sum(&mut self, list: List<'a>) -> Outcome<Decimal> {
        self.spend(list.len())?;
        list.iter().try_fold(Decimal::ZERO, |sum, item| match item? {
            Value::Number(number) => decimal::add(sum, number).ok_or_else(overflow),
            other => Err(mismatch("`sum`", Kinds::NUMBER, other)),
        })
    }

    /// Splices in one level of lists.
    fn flatten(&mut self, list: List<'a>) -> Outcome<Value<'a>> {
        self.spend(list.len())?;
        let mut flat = Vec::new();
        for item in list.iter() {
            match item? {
                Value::List(inner) => {
                    self.spend(inner.len())?;
                    self.bind_whole(Value::List(inner));
                    inner.iter().try_for_each(|item| item.map(|item| flat.push(item)))?;
                }
                other => flat.push(other),
            }
        }
        self.built(&flat)
    }

    pub(super) fn trace(&self) -> Outcome<&'a Trace> {
        self.environment.trace().ok_or_else(|| Fault::error("the session's history was not loaded"))
    }

    fn said(&mut self, value: Value<'a>, exact_case: bool) -> Outcome<bool> {
        let trace = self.trace()?;
        let found = match value {
            Value::Number(number) => trace.said_number(number),
            Value::String(text) => {
                self.spend(trace.message_bytes / 256)?;
                trace.said(text, exact_case)
            }
            _ => false,
        };
        self.traced(found, self.environment.session().said_lost, "the user", value)
    }

    /// A miss proves nothing once the session has lost some of what it was told.
    pub(super) fn traced(
        &mut self,
        found: bool,
        lost: bool,
        place: &'a str,
        value: Value<'a>,
    ) -> Outcome<bool> {
        if !found && self.untraced.len() < 16 {
            self.untraced.push((place, value));
        }
        if lost && !found { Err(Box::new(Fault::Forgotten)) } else { Ok(found) }
    }
}
