//! Reads the keywords that a [`Shape`] leaves to the validator.

use rust_decimal::Decimal;
use serde_json::Value as Json;

use super::Operand;
use crate::base::json::Kinds;
use crate::checks::pattern::Pattern;
use crate::checks::schema::{Place, Schema, Shape};

pub(crate) fn keyword<'s>(schema: &'s Schema, shape: &Shape, name: &str) -> Option<&'s Json> {
    schema.json.pointer(&shape.pointer)?.get(name)
}

/// What the shapes that certainly apply to one kind of value say of its size.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Bounds {
    /// Each with whether it is exclusive.
    pub(crate) low: Option<(Decimal, bool)>,
    pub(crate) high: Option<(Decimal, bool)>,
    pub(crate) is_whole: bool,
    /// A bound needs over 28 digits, and is left out.
    pub(crate) is_inexact: bool,
}

impl Bounds {
    pub(super) const COUNT: Self =
        Self { low: Some((Decimal::ZERO, false)), high: None, is_whole: true, is_inexact: false };

    pub(super) const WHOLE: Self = Self { low: None, ..Self::COUNT };

    /// Both ends are included.
    pub(super) fn whole_between(low: u8, high: u8) -> Self {
        Self { low: Some((low.into(), false)), high: Some((high.into(), false)), ..Self::WHOLE }
    }

    /// Of a number itself, or of the length of a string, a list or a map.
    pub(crate) fn of(place: &Place<'_>, kind: Kinds) -> Self {
        let (mut bounds, low, high) = match kind {
            Kinds::NUMBER => (Self::default(), "minimum", "maximum"),
            Kinds::STRING => (Self::COUNT, "minLength", "maxLength"),
            Kinds::LIST => (Self::COUNT, "minItems", "maxItems"),
            _ => (Self::COUNT, "minProperties", "maxProperties"),
        };
        let numbers = |name: &'static str, is_exclusive: bool| {
            let given = place.keywords(kind, name).into_iter();
            let given = given.filter(move |_| kind == Kinds::NUMBER || !is_exclusive);
            given.filter_map(move |json| match Operand::of_json(json) {
                Operand::Number(number) => Some((number, is_exclusive)),
                _ => None,
            })
        };
        let lows = numbers(low, false).chain(numbers("exclusiveMinimum", true));
        bounds.low = lows.chain(bounds.low).max();
        let highs = numbers(high, false).chain(numbers("exclusiveMaximum", true));
        bounds.high = highs.min_by_key(|&(number, is_exclusive)| (number, !is_exclusive));
        let names = [low, high, "exclusiveMinimum", "exclusiveMaximum"].into_iter();
        let mut given = names.flat_map(|name| place.keywords(kind, name));
        bounds.is_inexact = given.any(|json| Operand::of_json(json) == Operand::Error);
        bounds.is_whole |= place.keywords(kind, "type").into_iter().any(is_integer_type);
        bounds
    }

    pub(crate) fn hold(&self, number: Decimal) -> bool {
        self.low.is_none_or(|(low, is_open)| number > low || (number == low && !is_open))
            && self.high.is_none_or(|(high, is_open)| number < high || (number == high && !is_open))
            && (!self.is_whole || number.is_integer())
    }

    pub(crate) fn ends(&self) -> impl Iterator<Item = Decimal> + use<> {
        self.low.into_iter().chain(self.high).map(|(number, _)| number)
    }
}

/// Whether the only numbers that a `type` admits are whole.
pub(crate) fn is_integer_type(names: &Json) -> bool {
    names.as_array().map_or(names != "number", |names| names.iter().all(|name| name != "number"))
}

impl<'s> Place<'s> {
    /// The values of a keyword, in the shapes that certainly apply to a value of `kind`.
    pub(crate) fn keywords(&self, kind: Kinds, name: &str) -> Vec<&'s Json> {
        let (schema, place) = (self.schema, self.as_kind(kind));
        place.certain().iter().filter_map(|&id| keyword(schema, schema.shape(id), name)).collect()
    }

    /// Each `pattern` that certainly applies to a string.
    pub(crate) fn patterns(&self) -> Vec<&'s Pattern> {
        let (schema, place) = (self.schema, self.as_kind(Kinds::STRING));
        place.certain().iter().filter_map(|&id| schema.shape(id).pattern.as_deref()).collect()
    }

    /// A list that holds every value of `kind` that fits, if `enum` or `const` gives one.
    pub(crate) fn choices(&self, kind: Kinds) -> Option<&'s [Json]> {
        let constant = self.keywords(kind, "const").into_iter().map(std::slice::from_ref);
        let listed = self.keywords(kind, "enum").into_iter().filter_map(Json::as_array);
        constant.chain(listed.map(Vec::as_slice)).min_by_key(|values| values.len())
    }
}
