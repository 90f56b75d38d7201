//! The JSON tree.

use std::borrow::Cow;
use std::ops::{BitAnd, BitOr};

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Number, Object};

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

/// A set of the kinds of value that schemas and rules tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kinds(u8);

impl Kinds {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOL: Self = Self(2);
    pub(crate) const NUMBER: Self = Self(4);
    pub(crate) const STRING: Self = Self(8);
    pub(crate) const LIST: Self = Self(16);
    pub(crate) const MAP: Self = Self(32);
    pub(crate) const TIME: Self = Self(64);
    pub(crate) const DURATION: Self = Self(128);
    /// Any JSON value.
    pub(crate) const JSON: Self = Self(63);
    pub(crate) const ANY: Self = Self(255);

    pub(crate) fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// In words, such as "a number or a string".
    pub(crate) fn describe(self) -> String {
        const NAMES: [&str; 8] = [
            "null",
            "a boolean",
            "a number",
            "a string",
            "a list",
            "a map",
            "a timestamp",
            "a duration",
        ];
        match self {
            Self::NONE => "nothing".into(),
            Self::JSON => "any value".into(),
            _ => {
                let names = (0..).zip(NAMES).filter(|(bit, _)| self.0 >> bit & 1 == 1);
                names.map(|(_, name)| name).collect::<Vec<_>>().join(" or ")
            }
        }
    }
}

impl BitOr for Kinds {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
