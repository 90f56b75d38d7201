//! Evaluates the functions that read a whole list.

use std::collections::HashSet;

use rust_decimal::Decimal;

use super::operators::overflow;
use super::{Evaluator, Fault, Outcome, mismatch};
use crate::base::json::Kinds;
use crate::checks::expr::value::{List, Value};
use crate::checks::expr::{Function, decimal};

impl<'a> Evaluator<'a> {
    pub(super) fn sum(&mut self, list: List<'a>) -> Outcome<Decimal> {
        self.spend(list.len())?;
        list.iter().try_fold(Decimal::ZERO, |sum, item| match item? {
            Value::Number(number) => decimal::add(sum, number).ok_or_else(overflow),
            other => Err(mismatch("`sum`", Kinds::NUMBER, other)),
        })
    }

    /// Splices in one level of lists.
    pub(super) fn flatten(&mut self, list: List<'a>) -> Outcome<Value<'a>> {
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

    /// `min` or `max`.
    pub(super) fn extreme(&mut self, function: Function, list: List<'a>) -> Outcome<Value<'a>> {
        let fault = |what: &str| Fault::error(format!("`{}` {what}", function.name()));
        self.spend(list.len())?;
        let mut best = list.get(0).ok_or_else(|| fault("got an empty list"))??;
        // The first item meets itself, so that it too must be of a kind that has an order.
        for item in list.iter() {
            let item = item?;
            let order = match (item, best) {
                (Value::Number(a), Value::Number(b)) => decimal::compare(a, b),
                (Value::Time(a), Value::Time(b)) => a.cmp(&b),
                (Value::Duration(a), Value::Duration(b)) => a.cmp(&b),
                (Value::String(a), Value::String(b)) => {
                    self.spend_on_text(a.len().min(b.len()))?;
                    a.cmp(b)
                }
                _ => return Err(fault("needs items of one type that `<` compares")),
            };
            let is_better = if function == Function::Min { order.is_lt() } else { order.is_gt() };
            if is_better {
                best = item;
            }
        }
        Ok(best)
    }

    /// Keeps the first of equal items.
    pub(super) fn distinct(&mut self, list: List<'a>) -> Outcome<Value<'a>> {
        let (mut identities, mut kept) = (HashSet::new(), Vec::new());
        for item in list.iter() {
            let (item, mut identity) = (item?, String::new());
            self.write_identity(item, &mut identity)?;
            if identities.insert(identity) {
                kept.push(item);
            }
        }
        self.built(&kept)
    }

    pub(super) fn join(&mut self, list: List<'a>, between: &str) -> Outcome<&'a str> {
        self.spend(list.len())?;
        let mut bytes = between.len().saturating_mul(list.len().saturating_sub(1));
        let mut texts = Vec::with_capacity(list.len());
        for item in list.iter() {
            let item = item?;
            let Value::String(text) = item else {
                return Err(mismatch("`join`", Kinds::STRING, item));
            };
            bytes = bytes.saturating_add(text.len());
            texts.push(text);
        }
        // The result is paid for before it is made.
        self.spend_on_text(bytes)?;
        Ok(self.arena.alloc_str(&texts.join(between)))
    }
}
