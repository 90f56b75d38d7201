//! Evaluates a whole expression for what its place on the card needs.

use arrayvec::ArrayString;
use compact_str::CompactString;
use rust_decimal::Decimal;

use super::{BYTES_A_STEP, Evaluator, Fault, Outcome, mismatch};
use crate::base::json::Kinds;
use crate::checks::expr::Expression;
use crate::checks::expr::value::Value;
use crate::store::{Amount, Remembered};

impl<'a> Evaluator<'a> {
    /// A `require`.
    pub(crate) fn holds(&mut self, expression: &'a Expression) -> Outcome<bool> {
        self.begin();
        self.condition(&expression.expr, "`require`")
    }

    /// A budget's `of` or `max`, which is what `key` says.
    pub(crate) fn amount(&mut self, expression: &'a Expression, key: &str) -> Outcome<Decimal> {
        match self.run(&expression.expr)? {
            Value::Number(amount) if amount.is_sign_negative() && !amount.is_zero() => {
                Err(Fault::error(format!("{key} is negative")))
            }
            Value::Number(amount) => Ok(amount),
            other => Err(mismatch(key, Kinds::NUMBER, other)),
        }
    }

    /// A `per` or a `lock`: equal values, and only those, give equal text. Stores hold this text.
    pub(crate) fn identity(&mut self, expression: &'a Expression) -> Outcome<CompactString> {
        let value = self.run(&expression.expr)?;
        // Most are short ids, which need no allocation.
        let mut short = ArrayString::<24>::new();
        if let Value::String(id) = value
            && id.len() <= short.capacity() - 2
            && id.bytes().all(|byte| byte != b'\'')
        {
            let _ = (short.try_push('\''), short.try_push_str(id), short.try_push('\''));
            return self.spend(1 + id.len() / BYTES_A_STEP).map(|()| short.as_str().into());
        }
        let mut text = String::new();
        self.write_identity(value, &mut text)?;
        Ok(text.into())
    }

    #[inline(never)]
    pub(super) fn write_identity(&mut self, value: Value<'a>, out: &mut String) -> Outcome<()> {
        self.spend(1)?;
        self.bind_whole(value);
        match value {
            Value::String(text) => {
                self.spend_on_text(text.len())?;
                // Doubled, so that no text can pass for the end of itself.
                out.extend(["'", &text.replace('\'', "''"), "'"]);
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
                    self.write_identity(member?, out)?;
                    out.push(',');
                }
                out.push('}');
            }
            _ => value.write_shown(out),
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
