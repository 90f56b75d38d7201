//! Parses JSON text strictly: no repeated keys, and bounded depth.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{Json, Number, Object};
use crate::text::quoted;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ParseError {
    #[error("it is nested too deeply")]
    TooDeep,
    #[error("a number in it is out of range")]
    NumberOutOfRange,
    #[error("it is cut off")]
    CutOff,
    /// Names a position or a key, never a value.
    #[error("{0}")]
    Malformed(String),
}

/// With `arbitrary_precision` on, serde_json hands over a number as a map with this key.
const NUMBER_KEY: &str = "$serde_json::private::Number";
const RESERVED_PREFIX: &str = "$serde_json::private::";

pub(crate) fn parse(text: &str, depth: usize) -> Result<Json<'_>, ParseError> {
    let too_deep = Cell::new(false);
    let mut reader = serde_json::Deserializer::from_str(text);
    let json = Seed { depth, too_deep: &too_deep }.deserialize(&mut reader);
    json.and_then(|json| reader.end().map(|()| json)).map_err(|error| {
        let message = error.to_string();
        if too_deep.get() {
            ParseError::TooDeep
        } else if error.is_eof() {
            ParseError::CutOff
        } else if message.starts_with("number out of range") {
            ParseError::NumberOutOfRange
        } else {
            ParseError::Malformed(message)
        }
    })
}

#[derive(Clone, Copy)]
struct Seed<'s> {
    depth: usize,
    too_deep: &'s Cell<bool>,
}

impl Seed<'_> {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        let Some(depth) = self.depth.checked_sub(1) else {
            self.too_deep.set(true);
            return Err(E::custom("too deep"));
        };
        Ok(Self { depth, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Json<'de>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Json<'de>, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json<'de>, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E>(self, n: i64) -> Result<Json<'de>, E> {
        Ok(Json::Number(Number::Int(n)))
    }

    fn visit_u64<E>(self, n: u64) -> Result<Json<'de>, E> {
        Ok(Json::Number(Number::from_u64(n)))
    }

    fn visit_f64<E>(self, n: f64) -> Result<Json<'de>, E> {
        Ok(Json::Number(Number::from_f64(n)))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::String(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json<'de>, E> {
        Ok(Json::String(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json<'de>, A::Error> {
        let inner = self.inner()?;
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json<'de>, A::Error> {
        let mut members = Vec::new();
        while let Some(key) = map.next_key_seed(Key)? {
            if key == NUMBER_KEY {
                return map.next_value_seed(Digits).map(Json::Number);
            }
            if key.starts_with(RESERVED_PREFIX) {
                return Err(de::Error::custom("a key is reserved"));
            }
            members.push((key, map.next_value_seed(self.inner()?)?));
        }
        self.inner()?;
        let object = Object::new(members);
        match object.repeated_key() {
            Some(key) => Err(de::Error::custom(format!("the key {} is repeated", quoted(key)))),
            None => Ok(Json::Object(object)),
        }
    }
}

struct Key;

impl<'de> DeserializeSeed<'de> for Key {
    type Value = Cow<'de, str>;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Self::Value, D::Error> {
        reader.deserialize_str(self)
    }
}

impl<'de> Visitor<'de> for Key {
    type Value = Cow<'de, str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_borrowed_str<E>(self, key: &'de str) -> Result<Self::Value, E> {
        Ok(key.into())
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(key.to_owned().into())
    }
}

/// A real number arrives as an owned string, which JSON text that imitates one never does.
struct Digits;

impl<'de> DeserializeSeed<'de> for Digits {
    type Value = Number;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Number, D::Error> {
        reader.deserialize_any(self)
    }
}

impl Visitor<'_> for Digits {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key that is not reserved")
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<Number, E> {
        Err(E::custom("a key is reserved"))
    }

    fn visit_string<E: de::Error>(self, digits: String) -> Result<Number, E> {
        Number::parse(&digits).ok_or_else(|| E::custom("number out of range"))
    }
}
