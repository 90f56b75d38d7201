//! The JSON tree.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Kinds, Number};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Json<'a> {
    Null,
    Bool(bool),
    Number(Number),
    String(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Object<'a>),
}

/// A value is past a size or depth limit.
#[derive(Debug)]
pub(crate) struct TooLarge;

impl<'a> Json<'a> {
    /// Borrows `value`, unless it is deeper than `depth` or its text longer than about `bytes`.
    pub(crate) fn borrow(
        value: &'a Value,
        depth: usize,
        mut bytes: usize,
    ) -> Result<Self, TooLarge> {
        Self::borrow_within(value, depth, &mut bytes)
    }

    fn borrow_within(value: &'a Value, depth: usize, room: &mut usize) -> Result<Self, TooLarge> {
        let size = match value {
            Value::String(text) => text.len() + 2,
            Value::Object(map) => map.keys().map(|key| key.len() + 3).sum::<usize>() + 2,
            _ => 2,
        };
        *room = room.checked_sub(size).ok_or(TooLarge)?;
        let inner = || depth.checked_sub(1).ok_or(TooLarge);
        Ok(match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => Self::Number(Number::from_serde(number)),
            Value::String(text) => Self::String(text.into()),
            Value::Array(items) => {
                let depth = inner()?;
                let items = items.iter().map(|item| Self::borrow_within(item, depth, room));
                Self::Array(items.collect::<Result<_, _>>()?)
            }
            Value::Object(map) => {
                let depth = inner()?;
                let members = map
                    .iter()
                    .map(|(key, item)| Ok((key.into(), Self::borrow_within(item, depth, room)?)));
                Self::Object(Object::new(members.collect::<Result<_, _>>()?))
            }
        })
    }

    pub(crate) fn into_owned(self) -> Json<'static> {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => Json::Bool(flag),
            Self::Number(number) => Json::Number(number),
            Self::String(text) => Json::String(text.into_owned().into()),
            Self::Array(items) => Json::Array(items.into_iter().map(Self::into_owned).collect()),
            Self::Object(object) => Json::Object(object.into_owned()),
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Number(number) => Value::Number(number.to_serde()),
            Self::String(text) => Value::String(text.to_string()),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(object) => {
                object.iter().map(|(key, item)| (key, item.to_value())).collect()
            }
        }
    }

    /// Compact text with sorted keys: equal values give equal text.
    pub(crate) fn canonical(&self) -> String {
        // Writing string-keyed values to memory cannot fail.
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Object(object) = self { object.get(key) } else { None }
    }

    pub(crate) fn kind(&self) -> Kinds {
        match self {
            Self::Null => Kinds::NULL,
            Self::Bool(_) => Kinds::BOOL,
            Self::Number(_) => Kinds::NUMBER,
            Self::String(_) => Kinds::STRING,
            Self::Array(_) => Kinds::LIST,
            Self::Object(_) => Kinds::MAP,
        }
    }

    /// Whether `test` holds for this value or one inside it.
    pub(crate) fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(items) => items.iter().any(|item| item.any(test)),
                Self::Object(object) => object.iter().any(|(_, item)| item.any(test)),
                _ => false,
            }
    }

    pub(crate) fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub(crate) fn depth(&self) -> usize {
        let deepest = |most: usize, item: &Self| match item.is_container() {
            true => most.max(item.depth()),
            false => most,
        };
        match self {
            Self::Array(items) => 1 + items.iter().fold(0, deepest),
            Self::Object(map) => 1 + map.iter().map(|(_, item)| item).fold(0, deepest),
            _ => 0,
        }
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Number(Number::Int(n)) => out.serialize_i64(*n),
            Self::Number(Number::Big(n)) => out.serialize_u64(*n),
            Self::Number(Number::Float(n)) => out.serialize_f64(*n),
            Self::String(text) => out.serialize_str(text),
            Self::Array(items) => out.collect_seq(items),
            Self::Object(object) => out.collect_map(object.iter()),
        }
    }
}

pub(crate) type Member<'a> = (Cow<'a, str>, Json<'a>);

/// Members sorted by name.
#[derive(Debug, Clone, Default)]
pub(crate) struct Object<'a> {
    members: Vec<Member<'a>>,
    index: Option<Box<Index>>,
}

/// Makes a key cost the same among a million members as among a few.
#[derive(Debug, Clone)]
struct Index {
    hasher: RandomState,
    positions: HashTable<usize>,
}

const INDEXED_FROM: usize = 12;

/// `a == b`. Most names are short, and for those the call to `memcmp` is most of the cost.
#[inline(always)]
pub(crate) fn same(a: &str, b: &str) -> bool {
    /// For lengths from `n` to twice that.
    #[inline(always)]
    fn same_ends(a: &[u8], b: &[u8], n: usize) -> bool {
        a.split_at(n).0 == b.split_at(n).0 && a.split_at(a.len() - n).1 == b.split_at(a.len() - n).1
    }
    let (a, b) = (a.as_bytes(), b.as_bytes());
    match a.len() {
        length if length != b.len() => false,
        8..=16 => same_ends(a, b, 8),
        4..8 => same_ends(a, b, 4),
        2..4 => same_ends(a, b, 2),
        _ => a == b,
    }
}

/// The order of names, which their first bytes mostly decide.
#[inline]
fn order(a: &Member<'_>, b: &Member<'_>) -> Ordering {
    a.0.bytes().next().cmp(&b.0.bytes().next()).then_with(|| a.0.cmp(&b.0))
}

impl<'a> Object<'a> {
    pub(crate) fn new(mut members: Vec<Member<'a>>) -> Self {
        members.sort_unstable_by(order);
        Self::of_sorted(members)
    }

    /// # Errors
    /// A name that is repeated.
    #[inline]
    pub(super) fn of_distinct(mut members: Vec<Member<'a>>) -> Result<Self, String> {
        // A few names mostly differ in their first bytes, and then need no more comparing.
        let first = |member: &Member<'_>| member.0.bytes().next();
        if let [a, b] = members.as_mut_slice()
            && first(a) > first(b)
        {
            std::mem::swap(a, b);
        }
        if members.array_windows().all(|[a, b]| first(a) < first(b)) {
            return Ok(Self::of_sorted(members));
        }
        members.sort_unstable_by(order);
        match members.array_windows().find(|[a, b]| same(&a.0, &b.0)) {
            Some([(name, _), _]) => Err(name.to_string()),
            None => Ok(Self::of_sorted(members)),
        }
    }

    #[inline]
    fn of_sorted(members: Vec<Member<'a>>) -> Self {
        Self { index: (members.len() >= INDEXED_FROM).then(|| Index::of(&members)), members }
    }

    pub(super) fn into_owned(self) -> Object<'static> {
        let own = |(key, item): Member<'_>| (key.into_owned().into(), item.into_owned());
        Object { members: self.members.into_iter().map(own).collect(), index: self.index }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn get(&self, key: &str) -> Option<&Json<'a>> {
        if let Some(index) = &self.index {
            return index.get(&self.members, key);
        }
        for (name, value) in &self.members {
            if same(name, key) {
                return Some(value);
            }
        }
        None
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        let at = self.members.binary_search_by(|member| (*member.0).cmp(key)).ok()?;
        self.members.get_mut(at).map(|member| &mut member.1)
    }

    pub(crate) fn members(&self) -> &[Member<'a>] {
        &self.members
    }

    pub(crate) fn into_members(self) -> Vec<Member<'a>> {
        self.members
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Json<'a>)> {
        self.members.iter().map(|(key, item)| (&**key, item))
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }
}

impl Index {
    #[inline(never)]
    fn of(members: &[Member<'_>]) -> Box<Self> {
        let hasher = RandomState::default();
        let hash = |&at: &usize| hasher.hash_one(members.get(at).map_or("", |m| &m.0));
        let mut positions = HashTable::with_capacity(members.len());
        for at in 0..members.len() {
            positions.insert_unique(hash(&at), at, hash);
        }
        Box::new(Self { hasher, positions })
    }

    #[inline(never)]
    fn get<'m, 'a>(&self, members: &'m [Member<'a>], key: &str) -> Option<&'m Json<'a>> {
        let is_key = |&at: &usize| members.get(at).is_some_and(|member| same(&member.0, key));
        let at = self.positions.find(self.hasher.hash_one(key), is_key)?;
        members.get(*at).map(|member| &member.1)
    }
}

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.members == other.members
    }
}
