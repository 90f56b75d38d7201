//! Evaluates a whole expression for what its place on the card needs.

use std::fmt::Write as _;

use compact_str::CompactString;
use rust_decimal::Decimal;

use super::{Fault, Machine, Outcome, mismatch};
use crate::expr::Expression;
use crate::expr::value::Value;
use crate::json::Kinds;
use crate::store::{Amount, Remembered};

impl<'a> Machine<'a> {
    /// A `require`.
    pub(crate) fn holds(&mut self, expression: &'a Expression) -> Outcome<bool> {
        match self.run(&expression.expr)? {
            Value::Bool(flag) => Ok(flag),
            other => Err(mismatch("`require`", Kinds::BOOL, other)),
        }
    }

    /// A budget's `of`.
    pub(crate) fn amount(&mut self, expression: &'a Expression) -> Outcome<Decimal> {
        match self.run(&expression.expr)? {
            Value::Number(amount) if amount < Decimal::ZERO => {
                Err(Fault::error("`of` is negative"))
            }
            Value::Number(amount) => Ok(amount),
            other => Err(mismatch("`of`", Kinds::NUMBER, other)),
        }
    }

    /// A `per` or a `lock`: equal values, and only those, give equal text. Stores hold this text.
    pub(crate) fn identity(&mut self, expression: &'a Expression) -> Outcome<CompactString> {
        let value = self.run(&expression.expr)?;
        let mut text = CompactString::default();
        self.write_identity(value, &mut text)?;
        Ok(text)
    }

    fn write_identity(&mut self, value: Value<'a>, out: &mut CompactString) -> Outcome<()> {
        self.spend(1)?;
        match value {
            Value::String(text) => {
                self.spend_on_text(text.len())?;
                out.push('\'');
                // Doubled, so that no text can pass for the end of itself.
                text.split_inclusive('\'').for_each(|part| {
                    out.push_str(part);
                    out.extend(part.ends_with('\'').then_some('\''));
                });
                out.push('\'');
            }
            Value::List(list) => {
                out.push('[');
                for item in list.iter() {
                    self.write_identity(item?, out)?;
                    out.push(',');
                }
                out.push(']');
            }
            Value::Map(map) => {
                out.push('{');
                for (key, member) in map.iter() {
                    self.write_identity(Value::String(key), out)?;
                    out.push(':');
                    self.write_identity(Value::of(member)?, out)?;
                    out.push(',');
                }
                out.push('}');
            }
            _ => drop(write!(out, "{}", value.shown())),
        }
        Ok(())
    }

    /// A `remember`: a string or number, or all those in a list at any depth.
    pub(crate) fn remembered(&mut self, expression: &'a Expression) -> Outcome<Vec<Remembered>> {
        let mut values = Vec::new();
        match self.run(&expression.expr)? {
            value @ (Value::Null | Value::String(_) | Value::Number(_) | Value::List(_)) => {
                self.collect(value, &mut values).map(|()| values)
            }
            other => {
                Err(mismatch("`remember`", Kinds::STRING | Kinds::NUMBER | Kinds::LIST, other))
            }
        }
    }

    fn collect(&mut self, value: Value<'a>, values: &mut Vec<Remembered>) -> Outcome<()> {
        self.spend(1)?;
        match value {
            Value::String(text) => {
                self.spend_on_text(text.len())?;
                values.push(Remembered::Text(text.into()));
            }
            Value::Number(number) => values.push(Remembered::Number(Amount(number))),
            Value::List(list) => list.iter().try_for_each(|item| self.collect(item?, values))?,
            _ => {}
        }
        Ok(())
    }
}
