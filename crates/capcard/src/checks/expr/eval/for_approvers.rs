//! Evaluates what a ticket says to its approvers: a tool's `show`, and a `notBy`.

use super::{Evaluator, Fault, Outcome, mismatch};
use crate::base::json::Kinds;
use crate::base::text::person::person_key;
use crate::checks::expr::Expression;
use crate::checks::expr::value::Value;

impl<'a> Evaluator<'a> {
    /// A value of `show`. It is never clipped, since an approval is bound to this text.
    pub(crate) fn summary(&mut self, expression: &'a Expression) -> Outcome<String> {
        let mut text = String::new();
        match self.run(&expression.expr)? {
            Value::String(whole) => self.spend_on_text(whole.len()).map(|()| whole.to_owned()),
            value => self.write_summary(value, &mut text).map(|()| text),
        }
    }

    fn write_summary(&mut self, value: Value<'a>, out: &mut String) -> Outcome<()> {
        self.spend(1)?;
        match value {
            Value::String(text) => {
                self.spend_on_text(text.len())?;
                out.push_str(&serde_json::Value::from(text).to_string());
            }
            Value::List(list) => {
                out.push('[');
                for (at, item) in list.iter().enumerate() {
                    out.push_str(if at == 0 { "" } else { ", " });
                    self.write_summary(item?, out)?;
                }
                out.push(']');
            }
            Value::Map(map) => {
                out.push('{');
                for (at, (key, member)) in map.iter().enumerate() {
                    out.push_str(if at == 0 { "" } else { ", " });
                    self.write_summary(Value::String(key), out)?;
                    out.push_str(": ");
                    self.write_summary(member?, out)?;
                }
                out.push('}');
            }
            _ => value.write_shown(out),
        }
        Ok(())
    }

    /// The keys of the names that a `notBy` gives, sorted.
    pub(crate) fn people(&mut self, expression: &'a Expression) -> Outcome<Vec<String>> {
        let mut keys = match self.run(&expression.expr)? {
            Value::List(list) => {
                list.iter().map(|name| self.person(name?)).collect::<Outcome<_>>()?
            }
            name => vec![self.person(name)?],
        };
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    fn person(&mut self, name: Value<'a>) -> Outcome<String> {
        const STEPS_A_NAME: usize = 64;
        let text = match name {
            Value::String(_) => name.to_text(),
            Value::Number(number) if number.is_integer() => name.to_text(),
            Value::Number(_) => {
                return Err(Fault::error("`notBy` gave a fraction, which is no name"));
            }
            other => return Err(mismatch("`notBy`", Kinds::STRING | Kinds::NUMBER, other)),
        };
        let text = text.unwrap_or_default();
        self.spend(STEPS_A_NAME + text.len())?;
        person_key(&text).ok_or_else(|| Fault::error("`notBy` gave an empty name"))
    }
}
