//! What is known of a value when the card loads.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Operator;
use crate::base::json::Kinds;
use crate::checks::schema::{Place, Schema};

#[derive(Clone)]
pub(super) struct Type<'s> {
    pub(super) kinds: Kinds,
    /// The kinds that it is sure to take in turn, as an item of `[1, 'a']` does.
    sure: Kinds,
    /// The schema positions that it may come from.
    places: Vec<Place<'s>>,
    /// What it holds, if it may be a list that a rule built.
    built_from: Option<Rc<Type<'s>>>,
    /// What it holds, if it may be a map that a rule built.
    built_members: Option<Rc<Members<'s>>>,
    /// Whether it may be a list or a map of which nothing is declared.
    is_open: bool,
}

/// The values of a map literal by key, with those whose key is computed under `None`.
type Members<'s> = BTreeMap<Option<Rc<str>>, Type<'s>>;

fn add_members<'s>(
    members: &mut Members<'s>,
    more: impl IntoIterator<Item = (Option<Rc<str>>, Type<'s>)>,
) {
    for (key, value) in more {
        let value = match members.remove(&key) {
            Some(known) => known.or(value),
            None => value,
        };
        members.insert(key, value);
    }
}

/// More alternatives than this are not worth following.
const MOST_PLACES: usize = 32;

/// Every kind but null, which stands for an absent value of any other.
const SINGLE_KINDS: [Kinds; 7] = {
    use Kinds as K;
    [K::BOOL, K::NUMBER, K::STRING, K::LIST, K::MAP, K::TIME, K::DURATION]
};

impl<'s> Type<'s> {
    pub(super) fn of(kinds: Kinds) -> Self {
        Self {
            kinds,
            sure: Kinds::NONE,
            places: Vec::new(),
            built_from: None,
            built_members: None,
            is_open: false,
        }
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

    /// Each entry has its key, if that is known.
    pub(super) fn map_of(entries: Vec<(Option<Rc<str>>, Self)>) -> Self {
        let mut members = Members::new();
        add_members(&mut members, entries.into_iter().map(|(key, it)| (key, it.among_others())));
        Self { built_members: Some(Rc::new(members)), ..Self::of(Kinds::MAP) }
    }

    pub(super) fn may_be_built_map(&self) -> bool {
        self.built_members.is_some()
    }

    pub(super) fn of_schema(schema: Option<&'s Schema>) -> Self {
        schema.map_or_else(Self::untyped, |schema| Self::at(schema.top()))
    }

    fn at(place: Place<'s>) -> Self {
        if place.is_free() {
            return Self::untyped();
        }
        let kinds = place.kinds();
        Self { places: vec![place], ..Self::of(kinds) }
    }

    /// Whether it can be of one of `kinds`. An item of `[]` can be anything.
    pub(super) fn can_be(&self, kinds: Kinds) -> bool {
        self.kinds == Kinds::NONE || self.kinds.meets(kinds)
    }

    /// Whether it can be of one of `kinds`, and is not sure to be of another.
    pub(super) fn fits(&self, kinds: Kinds) -> bool {
        self.can_be(kinds) && self.sure & kinds == self.sure
    }

    pub(super) fn is_mixed(&self) -> bool {
        self.sure != Kinds::NONE && !SINGLE_KINDS.contains(&self.sure)
    }

    /// As one of the items of a list that a rule builds.
    pub(super) fn among_others(self) -> Self {
        let only =
            SINGLE_KINDS.into_iter().find(|&it| it | Kinds::NULL == self.kinds | Kinds::NULL);
        Self { sure: self.sure | only.unwrap_or(Kinds::NONE), ..self }
    }

    fn built_values(&self) -> impl Iterator<Item = &Self> {
        self.built_members.iter().flat_map(|members| members.values())
    }

    fn built_parts(&self) -> impl Iterator<Item = &Self> {
        self.built_from.as_deref().into_iter().chain(self.built_values())
    }

    /// How many lists and maps that the rule built may be inside one another.
    pub(super) fn nesting(&self) -> usize {
        self.built_parts().map(|part| 1 + part.nesting()).max().unwrap_or(0)
    }

    /// How many types are inside it, counting a shared one each time.
    pub(super) fn built_size(&self) -> usize {
        self.built_parts().map(|part| 1 + part.built_size()).sum()
    }

    /// Looking into a place takes time by the square of its branches. Stops once `pay` refuses.
    pub(super) fn pay_for_breadth(&self, mut pay: impl FnMut(usize) -> bool) {
        let mut pay_for = |place: &Place<'s>| pay(place.shapes().count().saturating_pow(2) / 8);
        _ = self.places.iter().all(|place| pay_for(place) && pay_for(&place.as_kind(Kinds::JSON)));
    }

    pub(super) fn or(mut self, other: Self) -> Self {
        (self.kinds, self.sure) = (self.kinds | other.kinds, self.sure | other.sure);
        self.places.extend(other.places);
        self.is_open |= other.is_open || self.places.len() > MOST_PLACES;
        self.places.truncate(MOST_PLACES);
        self.built_from = match (self.built_from, other.built_from) {
            (Some(a), Some(b)) => Some(Rc::new(Rc::unwrap_or_clone(a).or(Rc::unwrap_or_clone(b)))),
            (a, b) => a.or(b),
        };
        if let Some(more) = other.built_members {
            match &mut self.built_members {
                Some(members) => add_members(Rc::make_mut(members), Rc::unwrap_or_clone(more)),
                None => self.built_members = Some(more),
            }
        }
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
        parts.map(Self::among_others).chain(is_unknown.then(Self::untyped)).reduce(Self::or)
    }

    /// `None` if the card declares no such member.
    pub(super) fn member(&self, name: &str) -> Option<Self> {
        let declared = self.places_as(Kinds::MAP).filter_map(|map| map.member(name)).map(Self::at);
        let built = self
            .built_members
            .iter()
            .flat_map(|members| [members.get(&Some(name.into())), members.get(&None)]);
        self.inside(declared.chain(built.flatten().cloned()))
    }

    pub(super) fn member_names(&self) -> Vec<&str> {
        let declared = self.places_as(Kinds::MAP).flat_map(|map| map.names().collect::<Vec<_>>());
        let mut names: Vec<&str> = declared.collect();
        names.extend(
            self.built_members.iter().flat_map(|it| it.keys().filter_map(Option::as_deref)),
        );
        names
    }

    /// The values that the schemas which it may come from give to a keyword.
    pub(super) fn keywords(&self, name: &str) -> Vec<&'s serde_json::Value> {
        let mut found = Vec::new();
        for place in self.places_as(Kinds::JSON) {
            let json = &place.schema.json;
            found
                .extend(place.shapes().filter_map(|shape| json.pointer(&shape.pointer)?.get(name)));
        }
        found
    }

    pub(super) fn any_member(&self) -> Self {
        let members = self.places_as(Kinds::MAP).map(|map| Self::at(map.any_member()));
        self.inside(members.chain(self.built_values().cloned())).unwrap_or(Self::of(Kinds::NONE))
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
            _ if !item.kinds.meets(Kinds::LIST) => item,
            _ => {
                let inner = item.item(None).among_others();
                inner.or(Self { kinds: kept, sure: item.sure & kept, ..item })
            }
        }
    }

    /// Whether a string or a number can be it, or be in it at any depth of lists.
    pub(super) fn holds_text_or_numbers(&self) -> bool {
        // A schema may hold itself.
        const DEEPEST: usize = 16;
        let inner = |kind: &Self| kind.kinds.meets(Kinds::LIST).then(|| kind.item(None));
        let mut levels = std::iter::successors(Some(self.clone()), inner).enumerate();
        levels.any(|(depth, kind)| depth == DEEPEST || kind.can_be(Kinds::STRING | Kinds::NUMBER))
    }

    fn is_null(&self) -> bool {
        self.kinds == Kinds::NULL || self.kinds == Kinds::NONE
    }

    fn may_equal(&self, other: &Self) -> bool {
        let shared = self.kinds & other.kinds;
        self.is_null() || other.is_null() || (shared != Kinds::NONE && shared != Kinds::NULL)
    }

    fn compares_with(&self, other: &Self) -> bool {
        let are_lists = self.kinds & other.kinds == Kinds::LIST;
        let has_map_literal = self.kinds & other.kinds == Kinds::MAP
            && (self.may_be_built_map() || other.may_be_built_map());
        self.is_null()
            || other.is_null()
            || (self.may_equal(other)
                && self.fits(other.kinds)
                && other.fits(self.kinds)
                && !(self.is_mixed() && other.is_mixed())
                && (!are_lists || self.item(None).may_equal(&other.item(None)))
                && (!has_map_literal || self.any_member().may_equal(&other.any_member())))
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
                let in_map = right.can_be(K::MAP) && self.fits(K::STRING);
                let is_container = right.fits(K::LIST) || right.fits(K::MAP);
                return (is_container && (in_list || in_map)).then(|| Self::of(K::BOOL));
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
        let fitting = forms.iter().filter(|&&(a, b, _)| self.fits(a) && right.fits(b));
        let result = |&(_, _, kind): &(K, K, K)| match kind {
            K::LIST => {
                Self::list_of(self.item(None).among_others().or(right.item(None).among_others()))
            }
            _ => Self::of(kind),
        };
        fitting.map(result).reduce(Self::or)
    }
}
