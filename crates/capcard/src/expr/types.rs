//! What is known of a value when the card loads.

use std::rc::Rc;

use super::Operator;
use crate::json::Kinds;
use crate::schema::{Place, Schema};

#[derive(Clone)]
pub(super) struct Type<'s> {
    pub(super) kinds: Kinds,
    /// The schema positions that it may come from.
    places: Vec<Place<'s>>,
    /// What it holds, if it may be a list that a rule built.
    built_from: Option<Rc<Type<'s>>>,
    /// Whether it may be a list or a map of which nothing is declared.
    is_open: bool,
}

/// More alternatives than this are not worth following.
const MOST_PLACES: usize = 32;

impl<'s> Type<'s> {
    pub(super) fn of(kinds: Kinds) -> Self {
        Self { kinds, places: Vec::new(), built_from: None, is_open: false }
    }

    /// Any JSON value.
    pub(super) fn untyped() -> Self {
        Self { is_open: true, ..Self::of(Kinds::JSON) }
    }

    /// Fits everywhere, so that one error does not cause others.
    pub(super) fn broken() -> Self {
        Self { kinds: Kinds::JSON | Kinds::TIME | Kinds::DURATION, ..Self::untyped() }
    }

    pub(super) fn list_of(item: Self) -> Self {
        Self { built_from: Some(Rc::new(item)), ..Self::of(Kinds::LIST) }
    }

    pub(super) fn of_schema(schema: Option<&'s Schema>) -> Self {
        schema.map_or_else(Self::untyped, |schema| Self::at(schema.top()))
    }

    fn at(place: Place<'s>) -> Self {
        if place.is_free() {
            return Self::untyped();
        }
        Self { kinds: place.kinds(), places: vec![place], built_from: None, is_open: false }
    }

    /// Whether it can be of one of `kinds`. An item of `[]` can be anything.
    pub(super) fn can_be(&self, kinds: Kinds) -> bool {
        self.kinds == Kinds::NONE || self.kinds.meets(kinds)
    }

    pub(super) fn or(mut self, other: Self) -> Self {
        self.kinds = self.kinds | other.kinds;
        self.places.extend(other.places);
        self.is_open |= other.is_open || self.places.len() > MOST_PLACES;
        self.places.truncate(MOST_PLACES);
        self.built_from = match (self.built_from, other.built_from) {
            (Some(a), Some(b)) => Some(Rc::new(Rc::unwrap_or_clone(a).or(Rc::unwrap_or_clone(b)))),
            (a, b) => a.or(b),
        };
        self
    }

    fn places_as(&self, kind: Kinds) -> impl Iterator<Item = Place<'s>> + use<'_, 's> {
        self.places
            .iter()
            .filter(move |place| place.kinds().meets(kind))
            .map(move |place| place.as_kind(kind))
    }

    fn inside(&self, parts: impl Iterator<Item = Self>) -> Option<Self> {
        let is_unknown = self.is_open || self.kinds == Kinds::NONE;
        parts.chain(is_unknown.then(Self::untyped)).reduce(Self::or)
    }

    /// `None` if the card declares no such member.
    pub(super) fn member(&self, name: &str) -> Option<Self> {
        self.inside(self.places_as(Kinds::MAP).filter_map(|map| map.member(name)).map(Self::at))
    }

    pub(super) fn member_names(&self) -> Vec<&'s str> {
        self.places_as(Kinds::MAP).flat_map(|map| map.names().collect::<Vec<_>>()).collect()
    }

    pub(super) fn any_member(&self) -> Self {
        let members = self.places_as(Kinds::MAP).map(|map| Self::at(map.any_member()));
        self.inside(members).unwrap_or(Self::of(Kinds::NONE))
    }

    /// An item of this list, at `index` if that is known.
    pub(super) fn item(&self, index: Option<usize>) -> Self {
        let item =
            |list: Place<'s>| index.map_or_else(|| list.any_element(), |index| list.element(index));
        let declared = self.places_as(Kinds::LIST).map(item).map(Self::at);
        self.inside(declared.chain(self.built_from.as_deref().cloned()))
            .unwrap_or(Self::of(Kinds::NONE))
    }

    /// An item of this list once the lists in it are spliced in.
    pub(super) fn flattened_item(&self) -> Self {
        let item = self.item(None);
        let others = Kinds::NULL | Kinds::BOOL | Kinds::NUMBER | Kinds::STRING | Kinds::MAP;
        let kept = item.kinds & (others | Kinds::TIME | Kinds::DURATION);
        match kept {
            Kinds::NONE => item.item(None),
            _ => item.item(None).or(Self { kinds: kept, ..item }),
        }
    }

    fn compares_with(&self, other: &Self) -> bool {
        let is_null = |side: &Self| side.kinds == Kinds::NULL || side.kinds == Kinds::NONE;
        let shared = self.kinds & other.kinds;
        is_null(self) || is_null(other) || (shared != Kinds::NONE && shared != Kinds::NULL)
    }

    /// The type of `self OPERATOR right`; `None` if it could never be evaluated.
    pub(super) fn apply(&self, operator: Operator, right: &Self) -> Option<Self> {
        use Kinds as K;
        use Operator::*;
        const NUMBERS: (K, K, K) = (K::NUMBER, K::NUMBER, K::NUMBER);
        const DURATIONS: (K, K, K) = (K::DURATION, K::DURATION, K::DURATION);
        const MOVED_TIME: (K, K, K) = (K::TIME, K::DURATION, K::TIME);
        let forms: &[(K, K, K)] = match operator {
            Equal | Unequal => return self.compares_with(right).then(|| Self::of(K::BOOL)),
            In => {
                let in_list = right.can_be(K::LIST) && self.compares_with(&right.item(None));
                let in_map = right.can_be(K::MAP) && self.can_be(K::STRING);
                return (in_list || in_map).then(|| Self::of(K::BOOL));
            }
            Less | AtMost | Greater | AtLeast => {
                &[K::NUMBER, K::STRING, K::TIME, K::DURATION].map(|kind| (kind, kind, K::BOOL))
            }
            Add => &[
                NUMBERS,
                DURATIONS,
                MOVED_TIME,
                (K::DURATION, K::TIME, K::TIME),
                (K::STRING, K::STRING, K::STRING),
                (K::LIST, K::LIST, K::LIST),
            ],
            Subtract => &[NUMBERS, DURATIONS, MOVED_TIME, (K::TIME, K::TIME, K::DURATION)],
            Multiply | Divide | Remainder => &[NUMBERS],
        };
        let fitting = forms.iter().filter(|&&(a, b, _)| self.can_be(a) && right.can_be(b));
        let result = |&(_, _, kind): &(K, K, K)| match kind {
            K::LIST => Self::list_of(self.item(None).or(right.item(None))),
            _ => Self::of(kind),
        };
        fitting.map(result).reduce(Self::or)
    }
}
