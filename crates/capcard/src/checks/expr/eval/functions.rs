//! Evaluates the built-in functions.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::{Evaluator, Fault, Outcome, invalid, mismatch, strings};
use crate::base::json::Kinds;
use crate::base::text::{links, words};
use crate::checks::expr::value::{List, Value, duration, timestamp};
use crate::checks::expr::{Expr, Function, Trace};
use crate::checks::pattern::{OutOfSteps, Pattern};

/// As many as `replace` takes.
const MOST_ARGUMENTS: usize = 4;

impl<'a> Evaluator<'a> {
    /// Pays for reading each string that the function gets. The function pays for the rest.
    #[inline(never)]
    pub(super) fn call(&mut self, function: Function, arguments: &'a [Expr]) -> Outcome<Value<'a>> {
        let mut values = [Value::Null; MOST_ARGUMENTS];
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = self.value(argument)?;
            if let Value::String(text) = value {
                self.spend_on_text(text.len())?;
            }
        }
        let result = self.apply(function, values.get(..arguments.len()).unwrap_or_default())?;
        let [first, ..] = values;
        match function {
            Function::Size => self.bind_part(first, result),
            _ => self.bind_whole(first),
        }
        Ok(result)
    }

    fn apply(&mut self, function: Function, values: &[Value<'a>]) -> Outcome<Value<'a>> {
        use Function as F;
        use Value::{Bool, Number, String};
        Ok(match (function, values) {
            (F::Size, &[String(text)]) => Number(text.chars().count().into()),
            (F::Size, &[Value::List(list)]) => Number(list.len().into()),
            (F::Size, &[Value::Map(map)]) => Number(map.len().into()),
            (F::String, &[value]) if let Some(text) = value.to_text() => {
                String(self.arena.alloc_str(&text))
            }
            (F::Timestamp, &[same @ Value::Time(_)])
            | (F::Duration, &[same @ Value::Duration(_)]) => same,
            (F::Timestamp, &[String(text)]) => {
                Value::Time(timestamp(text).ok_or_else(|| invalid(function, "an RFC 3339 time"))?)
            }
            (F::Duration, &[String(text)]) => {
                Value::Duration(duration(text).ok_or_else(|| invalid(function, "a duration"))?)
            }
            (F::Trim, &[String(text)]) => String(text.trim()),
            (F::LowerAscii, &[String(text)]) => {
                String(self.changed(text, str::make_ascii_lowercase))
            }
            (F::StartsWith, &[String(text), String(part)]) => Bool(text.starts_with(part)),
            (F::EndsWith, &[String(text), String(part)]) => Bool(text.ends_with(part)),
            (F::Contains, &[String(text), String(part)]) => Bool(text.contains(part)),
            (F::Sum, &[Value::List(list)]) => Number(self.sum(list)?),
            (F::Flatten, &[Value::List(list)]) => self.flatten(list)?,
            (F::Said | F::SaidExactly, &[value @ (String(_) | Number(_))]) => {
                Bool(self.said(value, function == F::SaidExactly)?)
            }
            (F::Links, &[String(text)]) => self.strings(links(text))?,
            (F::Words, &[String(text)]) => self.strings(words(text))?,
            _ => self.apply_rarer(function, values)?,
        })
    }

    /// Apart from [`Self::apply`], so that what most rules call keeps a small stack frame.
    #[inline(never)]
    fn apply_rarer(&mut self, function: Function, values: &[Value<'a>]) -> Outcome<Value<'a>> {
        use Function as F;
        use Value::{Number, String};
        let position = |at| position(function, at);
        let limit = |at| limit(function, at);
        Ok(match (function, values) {
            (F::Int, &[value @ (Number(_) | String(_) | Value::Time(_))]) => {
                Number(int(value)?.into())
            }
            (F::UpperAscii, &[String(text)]) => {
                String(self.changed(text, str::make_ascii_uppercase))
            }
            (F::Split, &[String(text), String(at)]) => self.split(text, at, usize::MAX)?,
            (F::Split, &[String(text), String(at), Number(most)]) => {
                self.split(text, at, limit(most)?)?
            }
            (F::Replace, &[String(text), String(old), String(new)]) => {
                String(self.replace(text, old, new, usize::MAX)?)
            }
            (F::Replace, &[String(text), String(old), String(new), Number(most)]) => {
                String(self.replace(text, old, new, limit(most)?)?)
            }
            (F::Substring, &[String(text), Number(start)]) => {
                String(strings::substring(text, position(start)?, None)?)
            }
            (F::Substring, &[String(text), Number(start), Number(end)]) => {
                String(strings::substring(text, position(start)?, Some(position(end)?))?)
            }
            (F::IndexOf, &[String(text), String(part)]) => {
                Number(strings::index_of(text, part, 0)?)
            }
            (F::IndexOf, &[String(text), String(part), Number(start)]) => {
                Number(strings::index_of(text, part, position(start)?)?)
            }
            (F::Host, &[String(text)]) => String(self.host(text)?),
            (F::Min | F::Max, &[Value::List(list)]) => self.extreme(function, list)?,
            (F::Distinct, &[Value::List(list)]) => self.distinct(list)?,
            (F::Join, &[Value::List(list)]) => String(self.join(list, "")?),
            (F::Join, &[Value::List(list), String(between)]) => String(self.join(list, between)?),
            (F::Timestamp, &[String(text), String(zone)]) => {
                Value::Time(self.local_time(text, zone)?)
            }
            (F::GetHours, &[Value::Duration(length)]) => Number(length.as_hours().into()),
            (F::GetMinutes, &[Value::Duration(length)]) => Number(length.as_mins().into()),
            (_, &[Value::Time(time)]) if function.is_time_getter() => {
                Number(self.time_field(function, time, None)?)
            }
            (_, &[Value::Time(time), String(zone)]) if function.is_time_getter() => {
                Number(self.time_field(function, time, Some(zone))?)
            }
            _ => return Err(cannot_take(function, values)),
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

#[cold]
fn cannot_take(function: Function, values: &[Value<'_>]) -> Box<Fault> {
    let takes = function.overloads().into_iter().find(|takes| takes.len() == values.len());
    let mut given = values.iter().map(|value| value.kind()).zip(takes.unwrap_or_default());
    let wrong = given.find(|(kind, wanted)| !kind.meets(*wanted)).map_or(Kinds::NONE, |it| it.0);
    Fault::error(format!("`{}` cannot take {}", function.name(), wrong.describe()))
}

/// As in CEL, the result fits in 64 bits, and a timestamp gives its seconds since 1970.
fn int(value: Value<'_>) -> Outcome<i64> {
    let whole = match value {
        Value::Number(number) => number.trunc().to_i64(),
        Value::String(text) => text.parse().ok(),
        Value::Time(time) => time.as_nanosecond().div_euclid(1_000_000_000).try_into().ok(),
        _ => None,
    };
    whole.ok_or_else(|| Fault::error("`int` cannot make a whole number of 64 bits from this"))
}

fn position(function: Function, number: Decimal) -> Outcome<usize> {
    let whole = number.to_i64().filter(|_| number.is_integer());
    whole.and_then(|whole| whole.try_into().ok()).ok_or_else(|| strings::out_of_range(function))
}

/// A negative limit is no limit.
fn limit(function: Function, number: Decimal) -> Outcome<usize> {
    match number.to_i64().filter(|_| number.is_integer()) {
        Some(whole) => Ok(whole.try_into().unwrap_or(usize::MAX)),
        None => {
            Err(Fault::error(format!("the limit of `{}` is not a whole number", function.name())))
        }
    }
}
