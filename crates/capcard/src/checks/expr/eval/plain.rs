//! Compares whole numbers and short strings without converting them, which is what most rules do.
//!
//! It has no faults of its own: whatever it cannot answer is evaluated in full.

use super::Evaluator;
use crate::base::json::{Json, Number, Object, same};
use crate::checks::expr::{Expr, Literal, Operator};

/// Longer text is paid for in steps, by the full evaluation.
const LONGEST: usize = 64;

#[derive(Clone, Copy)]
enum Plain<'a> {
    Whole(i64),
    Text(&'a str),
    Map(&'a Object<'a>),
}

impl<'a> Evaluator<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn compare_plain(&self, operator: Operator, pair: &'a [Expr; 2]) -> Option<bool> {
        let [left, right] = pair;
        match (self.plain(left)?, operator, self.plain(right)?) {
            (Plain::Text(text), ..) if text.len() > LONGEST => None,
            (Plain::Text(key), Operator::In, Plain::Map(map)) => Some(map.get(key).is_some()),
            (_, Operator::In, _) => None,
            (Plain::Whole(a), _, Plain::Whole(b)) => Some(operator.accepts(a.cmp(&b))),
            (Plain::Text(a), Operator::Equal, Plain::Text(b)) => Some(same(a, b)),
            (Plain::Text(a), Operator::Unequal, Plain::Text(b)) => Some(!same(a, b)),
            _ => None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plain(&self, expr: &'a Expr) -> Option<Plain<'a>> {
        match expr {
            Expr::Binary(operator, pair) => self.whole_sum(*operator, pair).map(Plain::Whole),
            _ => self.leaf(expr),
        }
    }

    fn whole_sum(&self, operator: Operator, [left, right]: &'a [Expr; 2]) -> Option<i64> {
        match (self.leaf(left)?, operator, self.leaf(right)?) {
            (Plain::Whole(a), Operator::Add, Plain::Whole(b)) => a.checked_add(b),
            (Plain::Whole(a), Operator::Subtract, Plain::Whole(b)) => a.checked_sub(b),
            _ => None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn leaf(&self, expr: &'a Expr) -> Option<Plain<'a>> {
        match expr {
            Expr::Read(read) => match self.located(read)? {
                Json::Number(Number::Int(whole)) => Some(Plain::Whole(*whole)),
                Json::String(text) => Some(Plain::Text(text)),
                Json::Object(map) => Some(Plain::Map(map)),
                _ => None,
            },
            Expr::Literal(Literal::Number(number)) if number.scale() == 0 => {
                i64::try_from(number.mantissa()).ok().map(Plain::Whole)
            }
            Expr::Literal(Literal::String(text)) => Some(Plain::Text(text)),
            _ => None,
        }
    }
}
