//! The values that reasoning tries, and what the rule language's comparisons make of them.

use std::cmp::Ordering;

use rust_decimal::Decimal;

use crate::base::json::{Kinds, Number};
use crate::checks::expr::{Literal, Operator};

/// A value as far as a comparison can tell it from others, or the lack of one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Operand {
    /// Evaluating it fails.
    Error,
    /// A member that is not there: `has` is false, and any other use fails.
    Absent,
    Null,
    Bool(bool),
    Number(Decimal),
    /// In seconds.
    Duration(Decimal),
    /// In seconds since 1970.
    Time(Decimal),
    String(String),
    /// Any list or map.
    Container,
}

impl Operand {
    pub(super) fn of_literal(literal: &Literal) -> Self {
        let seconds = |nanos| Decimal::try_from_i128_with_scale(nanos, 9).unwrap_or(Decimal::MAX);
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(flag) => Self::Bool(*flag),
            Literal::Number(number) => Self::Number(*number),
            Literal::String(text) => Self::String(text.to_string()),
            Literal::Time(time) => Self::Time(seconds(time.as_nanosecond())),
            Literal::Duration(duration) => Self::Duration(seconds(duration.as_nanos())),
        }
    }

    pub(crate) fn of_json(json: &serde_json::Value) -> Self {
        match json {
            serde_json::Value::Null => Self::Null,
            serde_json::Value::Bool(flag) => Self::Bool(*flag),
            serde_json::Value::Number(number) => {
                Number::from_serde(number).to_decimal().map_or(Self::Error, Self::Number)
            }
            serde_json::Value::String(text) => Self::String(text.clone()),
            _ => Self::Container,
        }
    }

    pub(super) fn kinds(&self) -> Kinds {
        match self {
            Self::Error | Self::Absent => Kinds::NONE,
            Self::Null => Kinds::NULL,
            Self::Bool(_) => Kinds::BOOL,
            Self::Number(_) => Kinds::NUMBER,
            Self::Duration(_) => Kinds::DURATION,
            Self::Time(_) => Kinds::TIME,
            Self::String(_) => Kinds::STRING,
            Self::Container => Kinds::LIST | Kinds::MAP,
        }
    }

    pub(super) fn exists(&self) -> bool {
        self.kinds() != Kinds::NONE
    }

    /// `None` where evaluation would fail. `constant` is never a container.
    pub(super) fn compare(&self, operator: Operator, constant: &Self) -> Option<bool> {
        let is_alike = self.kinds() == constant.kinds();
        if let Operator::Equal | Operator::Unequal = operator {
            let is_comparable = is_alike || *self == Self::Null || *constant == Self::Null;
            let is_defined = is_comparable && self.exists() && constant.exists();
            return is_defined.then(|| (self == constant) == (operator == Operator::Equal));
        }
        let ordered = Kinds::NUMBER | Kinds::DURATION | Kinds::TIME | Kinds::STRING;
        (is_alike && self.kinds().meets(ordered)).then(|| accepts(operator, self.cmp(constant)))
    }

    /// `in`, for a list of constants.
    pub(super) fn is_among(&self, items: &[Self]) -> Option<bool> {
        let mut others = items.iter().filter(|item| **item != Self::Null).peekable();
        let is_comparable = others.peek().is_none()
            || others.any(|item| self.compare(Operator::Equal, item).is_some());
        let is_found = items.contains(self);
        (self.exists() && (is_found || is_comparable)).then_some(is_found)
    }
}

pub(super) fn accepts(operator: Operator, order: Ordering) -> bool {
    match operator {
        Operator::Less => order.is_lt(),
        Operator::AtMost => order.is_le(),
        Operator::Greater => order.is_gt(),
        Operator::AtLeast => order.is_ge(),
        Operator::Unequal => order.is_ne(),
        _ => order.is_eq(),
    }
}

/// The comparison that means the same with its sides swapped; `None` for other operators.
pub(super) fn mirrored(operator: Operator) -> Option<Operator> {
    Some(match operator {
        Operator::Less => Operator::Greater,
        Operator::AtMost => Operator::AtLeast,
        Operator::Greater => Operator::Less,
        Operator::AtLeast => Operator::AtMost,
        Operator::Equal | Operator::Unequal => operator,
        _ => return None,
    })
}
