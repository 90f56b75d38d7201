//! Evaluates operators.

use std::cmp::Ordering;

use super::{Evaluator, Fault, Outcome, mismatch};
use crate::base::json::{Kinds, same};
use crate::checks::expr::value::{List, Value};
use crate::checks::expr::{Expr, Operator, Root, decimal};

#[cold]
fn cannot_take(operator: Operator, left: Value<'_>, right: Value<'_>) -> Box<Fault> {
    let (left, right) = (left.kind().describe(), right.kind().describe());
    Fault::error(format!("`{}` cannot take {left} and {right}", operator.symbol()))
}

#[cold]
pub(super) fn overflow() -> Box<Fault> {
    Fault::error("a result is out of range, or needs over 28 digits")
}

/// Null compares with anything; other values only with their own kind.
fn are_comparable(left: Value<'_>, right: Value<'_>) -> bool {
    left.kind() == right.kind() || (left.kind() | right.kind()).meets(Kinds::NULL)
}

impl Operator {
    pub(super) fn is_comparison(self) -> bool {
        self.strength() == 0
    }

    pub(super) fn accepts(self, order: Ordering) -> bool {
        match order {
            Ordering::Less => matches!(self, Self::Less | Self::AtMost | Self::Unequal),
            Ordering::Equal => matches!(self, Self::Equal | Self::AtMost | Self::AtLeast),
            Ordering::Greater => matches!(self, Self::Greater | Self::AtLeast | Self::Unequal),
        }
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn negate(&mut self, inner: &'a Expr) -> Outcome<Value<'a>> {
        match self.value(inner)? {
            Value::Number(number) => Ok(Value::Number(-number)),
            Value::Duration(duration) => {
                duration.checked_neg().map(Value::Duration).ok_or_else(overflow)
            }
            other => Err(mismatch("`-`", Kinds::NUMBER | Kinds::DURATION, other)),
        }
    }

    #[inline(never)]
    pub(super) fn compare(
        &mut self,
        operator: Operator,
        [left, right]: &'a [Expr; 2],
    ) -> Outcome<bool> {
        let left = self.operand(left)?;
        if operator == Operator::In {
            return self.is_in(left, right);
        }
        let right = self.operand(right)?;
        let is_equality = matches!(operator, Operator::Equal | Operator::Unequal);
        let order = match (left, right) {
            (Value::Number(a), Value::Number(b)) => decimal::compare(a, b),
            (Value::String(a), Value::String(b)) if is_equality => {
                return Ok(self.equal_texts(a, b)? == (operator == Operator::Equal));
            }
            _ if is_equality && are_comparable(left, right) => {
                return Ok(self.equal(left, right)? == (operator == Operator::Equal));
            }
            (Value::Time(a), Value::Time(b)) => a.cmp(&b),
            (Value::Duration(a), Value::Duration(b)) => a.cmp(&b),
            (Value::String(a), Value::String(b)) => {
                self.spend_on_text(a.len().min(b.len()))?;
                a.cmp(b)
            }
            _ => return Err(cannot_take(operator, left, right)),
        };
        Ok(operator.accepts(order))
    }

    #[inline(never)]
    pub(super) fn calculate(
        &mut self,
        operator: Operator,
        [left, right]: &'a [Expr; 2],
    ) -> Outcome<Value<'a>> {
        use Operator::{Add, Divide, Multiply, Remainder, Subtract};
        use Value::{Duration, Number, Time};
        let (left, right) = (self.operand(left)?, self.operand(right)?);
        let result = match (operator, left, right) {
            (Add, Number(a), Number(b)) => decimal::add(a, b).map(Number),
            (Subtract, Number(a), Number(b)) => decimal::add(a, -b).map(Number),
            (Multiply, Number(a), Number(b)) => decimal::multiply(a, b).map(Number),
            (Divide | Remainder, Number(_), Number(b)) if b.is_zero() => {
                return Err(Fault::error("division by zero"));
            }
            (Divide, Number(a), Number(b)) => decimal::divide(a, b).map(Number),
            (Remainder, Number(a), Number(b)) => a.checked_rem(b).map(Number),
            (Add, Duration(a), Duration(b)) => a.checked_add(b).map(Duration),
            (Subtract, Duration(a), Duration(b)) => a.checked_sub(b).map(Duration),
            (Add, Time(time), Duration(by)) | (Add, Duration(by), Time(time)) => {
                time.checked_add(by).ok().map(Time)
            }
            (Subtract, Time(time), Duration(by)) => time.checked_sub(by).ok().map(Time),
            (Subtract, Time(a), Time(b)) => Some(Duration(a.duration_since(b))),
            (Add, Value::String(a), Value::String(b)) => {
                self.spend_on_text(a.len() + b.len())?;
                Some(Value::String(self.arena.alloc_str(&[a, b].concat())))
            }
            (Add, Value::List(a), Value::List(b)) => {
                self.spend(a.len() + b.len())?;
                self.bind_whole(left);
                self.bind_whole(right);
                Some(self.built(&a.iter().chain(b.iter()).collect::<Outcome<Vec<_>>>()?)?)
            }
            _ => return Err(cannot_take(operator, left, right)),
        };
        result.ok_or_else(overflow)
    }

    #[inline]
    fn equal_texts(&mut self, a: &str, b: &str) -> Outcome<bool> {
        Ok(a.len() == b.len() && self.spend_on_text(a.len()).map(|()| same(a, b))?)
    }

    fn equal(&mut self, left: Value<'a>, right: Value<'a>) -> Outcome<bool> {
        if left.kind() == right.kind() {
            self.bind_whole(left);
            self.bind_whole(right);
        }
        Ok(match (left, right) {
            (Value::Null, Value::Null) => true,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Number(a), Value::Number(b)) => a == b,
            (Value::Time(a), Value::Time(b)) => a == b,
            (Value::Duration(a), Value::Duration(b)) => a == b,
            (Value::String(a), Value::String(b)) => self.equal_texts(a, b)?,
            (Value::List(a), Value::List(b)) if a.len() == b.len() => {
                for (a, b) in a.iter().zip(b.iter()) {
                    self.spend(1)?;
                    if !self.equal(a?, b?)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Value::Map(a), Value::Map(b)) if a.len() == b.len() => {
                for ((a_key, a), (b_key, b)) in a.iter().zip(b.iter()) {
                    self.spend(1 + a_key.len() / super::BYTES_A_STEP)?;
                    if a_key != b_key || !self.equal(a?, b?)? {
                        return Ok(false);
                    }
                }
                true
            }
            _ => false,
        })
    }

    fn is_in(&mut self, sought: Value<'a>, within: &'a Expr) -> Outcome<bool> {
        if let Value::String(text) = sought {
            self.spend_on_text(text.len())?;
        }
        if let Expr::Read(read) = within
            && read.steps.is_empty()
            && self.located(read).is_none()
        {
            match &read.root {
                Root::Seen(name) => return self.is_seen(sought, name, &read.label),
                &Root::Fact(index, _) if self.environment.fact(index)?.is_none() => {
                    let is_there = self.look_up(index, sought)?.is_some();
                    self.bind_scalar(Value::Bool(is_there));
                    return Ok(is_there);
                }
                _ => {}
            }
        }
        let within = self.operand(within)?;
        let is_there = match (sought, within) {
            (Value::String(key), Value::Map(map)) => map.contains(key),
            (_, Value::List(list)) => self.is_in_list(sought, list)?,
            _ => return Err(cannot_take(Operator::In, sought, within)),
        };
        self.bind_part(within, Value::Bool(is_there));
        Ok(is_there)
    }

    /// A list with nothing of the value's kind is a mismatch, or `!(5 in ['5'])` would grant.
    #[inline(never)]
    fn is_in_list(&mut self, sought: Value<'a>, list: List<'a>) -> Outcome<bool> {
        let (mut comparable, mut other) = (false, None);
        for item in list.iter() {
            let item = item?;
            self.spend(1)?;
            if self.equal(sought, item)? {
                return Ok(true);
            }
            match item {
                Value::Null => {}
                _ if are_comparable(sought, item) => comparable = true,
                _ => other = Some(item),
            }
        }
        other
            .filter(|_| !comparable)
            .map_or(Ok(false), |item| Err(cannot_take(Operator::In, sought, item)))
    }

    #[inline(never)]
    fn is_seen(&mut self, sought: Value<'a>, name: &str, label: &'a str) -> Outcome<bool> {
        let seen = self.trace()?.seen(name);
        let found = match sought {
            Value::String(text) => seen.is_some_and(|seen| seen.texts.contains(text)),
            Value::Number(number) => seen.is_some_and(|seen| seen.numbers.contains(&number)),
            Value::Null => false,
            other => return Err(mismatch("`in seen`", Kinds::STRING | Kinds::NUMBER, other)),
        };
        self.traced(found, self.environment.session().seen_lost, label, sought)
    }
}
