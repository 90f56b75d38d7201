//! Lets `jsonschema` validate our own tree, so that a call is parsed once.
//!
//! Each look at a value is paid for, and finds nothing once the [`meter`](super::meter) has run out.

use std::borrow::Cow;
use std::iter::{MapWhile, TakeWhile};
use std::slice::Iter;

use jsonschema::JsonType;
use jsonschema::json::{self, NodeIdentity};
use jsonschema_value::LazyInstance;
use serde_json::Value;

use super::meter::{self, BYTES_A_UNIT, spend};
use crate::base::json::{Json, Number, Object};

#[derive(Debug)]
pub(crate) struct Repr;

impl json::Json for Repr {
    type Node<'a> = &'a Json<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    const SORTED_MEMBERS: bool = true;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), text: &str, f: impl FnOnce(Self::Node<'_>) -> T) -> T {
        f(&Json::String(text.into()))
    }
}

impl<'a> json::Node<'a, Repr> for &'a Json<'a> {
    type Object = &'a Object<'a>;
    type Array = &'a [Json<'a>];
    type Number = Number;

    fn as_object(&self) -> Option<Self::Object> {
        if let (true, Json::Object(object)) = (spend(1), *self) { Some(object) } else { None }
    }

    fn as_array(&self) -> Option<Self::Array> {
        if let (true, Json::Array(items)) = (spend(1), *self) { Some(items) } else { None }
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = Json::as_str(self);
        let is_paid = spend(1 + text.map_or(0, str::len) / BYTES_A_UNIT);
        text.filter(|_| is_paid).map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<Number> {
        if let (true, Json::Number(number)) = (spend(2), *self) { Some(*number) } else { None }
    }

    fn as_boolean(&self) -> Option<bool> {
        spend(1);
        if let Json::Bool(flag) = self { Some(*flag) } else { None }
    }

    fn is_null(&self) -> bool {
        spend(1);
        matches!(self, Json::Null)
    }

    fn json_type(&self) -> JsonType {
        spend(1);
        match self {
            Json::Null => JsonType::Null,
            Json::Bool(_) => JsonType::Boolean,
            Json::Number(_) => JsonType::Number,
            Json::String(_) => JsonType::String,
            Json::Array(_) => JsonType::Array,
            Json::Object(_) => JsonType::Object,
        }
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(if spend_on_copy(self) { Json::to_value(self) } else { Value::Null })
    }

    /// Each error has one, so this pays for the error too.
    fn lazy_value(&self) -> LazyInstance<'a> {
        spend(64);
        LazyInstance::Ready(json::Node::<Repr>::to_value(self))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(std::ptr::from_ref::<Json<'_>>(self).addr()))
    }
}

fn spend_on_copy(value: &Json<'_>) -> bool {
    spend(1) && {
        let (values, bytes) = meter::size(value);
        spend(8 * values + bytes / (4 * BYTES_A_UNIT))
    }
}

type Member<'a> = (Cow<'a, str>, Json<'a>);

impl<'a> json::Object<'a, Repr> for &'a Object<'a> {
    type Node = &'a Json<'a>;
    type MemberName = &'a str;
    type MembersIter =
        MapWhile<Iter<'a, Member<'a>>, fn(&'a Member<'a>) -> Option<(&'a str, &'a Json<'a>)>>;

    fn len(&self) -> usize {
        Object::len(self)
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        spend(2).then(|| Object::get(self, key))?
    }

    fn members(&self) -> Self::MembersIter {
        Object::members(self)
            .iter()
            .map_while(|(name, value)| meter::spend_on_member(name).then_some((&**name, value)))
    }
}

impl<'a> json::Array<'a, Repr> for &'a [Json<'a>] {
    type Node = &'a Json<'a>;
    type ElementsIter = TakeWhile<Iter<'a, Json<'a>>, fn(&&'a Json<'a>) -> bool>;

    fn len(&self) -> usize {
        <[Json<'_>]>::len(self)
    }

    fn elements(&self) -> Self::ElementsIter {
        self.iter().take_while(|_| meter::spend_on_item())
    }

    fn is_unique(&self) -> bool {
        let mut seen = std::collections::HashSet::new();
        self.iter().all(|item| spend(16) && spend_on_copy(item) && seen.insert(item.canonical()))
    }
}

impl json::JsonNumber for Number {
    fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Int(n) => n.try_into().ok(),
            Self::Big(n) => Some(n),
            Self::Float(_) => None,
        }
    }

    fn as_i64(&self) -> Option<i64> {
        if let Self::Int(n) = *self { Some(n) } else { None }
    }

    fn as_f64(&self) -> Option<f64> {
        Some(Number::as_f64(*self))
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.to_string().into()
    }

    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        Cow::Owned(self.to_serde())
    }

    fn is_integer(&self) -> bool {
        !matches!(self, Self::Float(_)) || self.is_past_64_bits()
    }
}
