//! A value while a rule runs. It borrows from the call, the facts or the decision's arena.

use compact_str::{CompactString, ToCompactString, format_compact};
use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;

use super::fault::{Fault, Outcome};
use super::{Literal, decimal};
use crate::base::json::{Json, Kinds, Object};
use crate::base::text::write_short;
use crate::base::time::parse_fine_duration;
use crate::store::Remembered;

/// The wide tag aligns a number's parts, without which each copy of one stalls the processor.
#[derive(Debug, Clone, Copy)]
#[repr(u64)]
pub(crate) enum Value<'a> {
    Null,
    Bool(bool),
    Number(Decimal),
    String(&'a str),
    Time(Timestamp),
    Duration(SignedDuration),
    List(List<'a>),
    Map(Map<'a>),
}

// Every operand of every decision is one of these.
const _: () = assert!(size_of::<Value<'_>>() <= 32);

#[derive(Debug, Clone, Copy)]
pub(crate) enum List<'a> {
    Json(&'a [Json<'a>]),
    Built(&'a [Value<'a>]),
    Seen(&'a [Remembered]),
}

/// Its members are in the order of their keys.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Map<'a> {
    Json(&'a Object<'a>),
    Built(&'a [(&'a str, Value<'a>)]),
}

impl<'a> Map<'a> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::Json(object) => object.len(),
            Self::Built(members) => members.len(),
        }
    }

    #[inline]
    pub(super) fn get(self, key: &str) -> Option<Outcome<Value<'a>>> {
        match self {
            Self::Json(object) => object.get(key).map(Value::of),
            Self::Built(members) => {
                let at = members.binary_search_by_key(&key, |member| member.0).ok()?;
                members.get(at).map(|member| Ok(member.1))
            }
        }
    }

    #[inline]
    pub(super) fn contains(self, key: &str) -> bool {
        match self {
            Self::Json(object) => object.get(key).is_some(),
            Self::Built(_) => self.get(key).is_some(),
        }
    }

    pub(super) fn member(self, index: usize) -> Option<(&'a str, Outcome<Value<'a>>)> {
        match self {
            Self::Json(object) => {
                object.members().get(index).map(|(key, json)| (&**key, Value::of(json)))
            }
            Self::Built(members) => members.get(index).map(|&(key, value)| (key, Ok(value))),
        }
    }

    pub(super) fn iter(self) -> impl Iterator<Item = (&'a str, Outcome<Value<'a>>)> {
        (0..).map_while(move |index| self.member(index))
    }
}

impl<'a> List<'a> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Built(items) => items.len(),
            Self::Seen(items) => items.len(),
        }
    }

    pub(super) fn get(self, index: usize) -> Option<Outcome<Value<'a>>> {
        match self {
            Self::Json(items) => items.get(index).map(Value::of),
            Self::Built(items) => items.get(index).copied().map(Ok),
            Self::Seen(items) => items.get(index).map(|item| match item {
                Remembered::Text(text) => Ok(Value::String(text)),
                Remembered::Number(number) => Ok(Value::Number(number.0)),
            }),
        }
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Outcome<Value<'a>>> {
        (0..).map_while(move |index| self.get(index))
    }
}

impl<'a> Value<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn of(json: &'a Json<'a>) -> Outcome<Self> {
        Ok(match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Number(
                number.to_decimal().ok_or_else(|| Fault::error("a number needs over 28 digits"))?,
            ),
            Json::String(text) => Self::String(text),
            Json::Array(items) => Self::List(List::Json(items)),
            Json::Object(object) => Self::Map(Map::Json(object)),
        })
    }

    pub(super) fn of_literal(literal: &'a Literal) -> Self {
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(flag) => Self::Bool(*flag),
            Literal::Number(number) => Self::Number(*number),
            Literal::String(text) => Self::String(text),
            Literal::Time(time) => Self::Time(*time),
            Literal::Duration(duration) => Self::Duration(*duration),
        }
    }

    pub(super) fn kind(self) -> Kinds {
        match self {
            Self::Null => Kinds::NULL,
            Self::Bool(_) => Kinds::BOOL,
            Self::Number(_) => Kinds::NUMBER,
            Self::String(_) => Kinds::STRING,
            Self::Time(_) => Kinds::TIME,
            Self::Duration(_) => Kinds::DURATION,
            Self::List(_) => Kinds::LIST,
            Self::Map(_) => Kinds::MAP,
        }
    }

    /// Whether it is a list or a map from the call, a fact or a result.
    pub(super) fn is_json_container(self) -> bool {
        matches!(self, Self::List(List::Json(_)) | Self::Map(Map::Json(_)))
    }

    /// What `string` gives; `None` for null, a list or a map.
    pub(super) fn to_text(self) -> Option<CompactString> {
        Some(match self {
            Self::Bool(flag) => flag.to_compact_string(),
            Self::Number(number) => decimal::to_text(number),
            Self::String(text) => text.into(),
            Self::Time(time) => time.to_compact_string(),
            Self::Duration(duration) => {
                let seconds = Decimal::try_from_i128_with_scale(duration.as_nanos(), 9).ok()?;
                format_compact!("{}s", seconds.normalize())
            }
            Self::Null | Self::List(_) | Self::Map(_) => return None,
        })
    }

    /// A short form that is safe in a terminal.
    pub(crate) fn shown(self) -> String {
        let mut shown = String::new();
        self.write_shown(&mut shown);
        shown
    }

    pub(super) fn write_shown(self, out: &mut String) {
        const ITEMS: usize = 6;
        match self {
            Self::String(text) => {
                out.push('"');
                write_short(text, 200, out);
                out.push('"');
            }
            Self::Map(map) => {
                out.push_str("a map of ");
                out.push_str(&map.len().to_compact_string());
            }
            Self::List(list) => {
                out.push('[');
                for (index, item) in list.iter().take(ITEMS).flatten().enumerate() {
                    out.push_str(if index == 0 { "" } else { ", " });
                    match item {
                        Self::List(_) => out.push_str("[…]"),
                        _ => item.write_shown(out),
                    }
                }
                out.push_str(if list.len() > ITEMS { ", …]" } else { "]" });
            }
            _ => out.push_str(self.to_text().as_deref().unwrap_or("null")),
        }
    }
}

pub(super) fn timestamp(text: &str) -> Option<Timestamp> {
    text.parse().ok()
}

pub(super) fn duration(text: &str) -> Option<SignedDuration> {
    let (sign, size) = text.strip_prefix('-').map_or((1, text), |size| (-1, size));
    SignedDuration::try_from(parse_fine_duration(size)?).ok()?.checked_mul(sign)
}
