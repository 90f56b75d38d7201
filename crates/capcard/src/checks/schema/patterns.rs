//! Makes the validator read patterns as JavaScript does, where its own translation would not.
//!
//! `pattern` is replaced by a keyword of ours. `patternProperties` cannot be, since other keywords
//! depend on it, so the validator gets a copy of the schema in which its keys are translated.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

use super::repr::Repr;
use super::{Id, Shape, meter, refs};
use crate::base::json::{Json, pointer};
use crate::checks::pattern::Pattern;

/// The value of each `pattern` in a schema, compiled.
pub(super) type Compiled = Arc<HashMap<String, Arc<Pattern>>>;

pub(super) struct PatternKeyword(pub(super) Arc<Pattern>);

impl<'i> Keyword<'i, Repr> for PatternKeyword {
    fn validate(&self, value: &'i Json<'i>) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        meter::spend(64 + self.0.written().len());
        Err(ValidationError::custom(format!("the value does not match \"{}\"", self.0.written())))
    }

    fn is_valid(&self, value: &'i Json<'i>) -> bool {
        meter::spend(1) && value.as_str().is_none_or(|text| meter::is_match(&self.0, text))
    }
}

/// A schema with some keys of `patternProperties` replaced.
#[derive(Debug)]
pub(super) struct Renamed {
    pub(super) json: Value,
    /// Where each shape now is.
    pub(super) pointers: Vec<String>,
}

impl Renamed {
    /// The copy for the validator; `None` if it reads every key rightly as it is.
    pub(super) fn translated(json: &Value, shapes: &[Shape], links: &[(Id, Id)]) -> Option<Self> {
        let mut keys = shapes.iter().flat_map(|shape| &shape.patterns);
        if keys.all(|(key, _)| key.is_as_released()) {
            return None;
        }
        let mut renamed = Self::new(json, shapes, |key, id| match key.is_as_released() {
            true => key.written().to_owned(),
            // The empty group keeps apart two keys that mean the same.
            false => format!("{}(?:{id}){{0}}", key.meaning()),
        });
        for &(from, to) in links {
            let (from, to) = (renamed.pointers.get(from)?, renamed.pointers.get(to)?);
            *renamed.json.pointer_mut(from)?.get_mut("$ref")? = refs::to(to).into();
        }
        Some(renamed)
    }

    fn new(json: &Value, shapes: &[Shape], rename: impl Fn(&Pattern, Id) -> String) -> Self {
        let mut json = json.clone();
        let mut pointers: Vec<_> = shapes.iter().map(|shape| shape.pointer.clone()).collect();
        for (owner, shape) in shapes.iter().enumerate() {
            let at =
                format!("{}/patternProperties", pointers.get(owner).map_or("", String::as_str));
            for (key, id) in &shape.patterns {
                let name = rename(key, *id);
                let [old, new] =
                    [key.written(), &name].map(|it| format!("{at}/{}", pointer::escape(it)));
                // A shape is followed by those inside it.
                for pointer in pointers.iter_mut().skip(*id) {
                    let rest = pointer.strip_prefix(&old);
                    let Some(rest) = rest.filter(|it| it.is_empty() || it.starts_with('/')) else {
                        break;
                    };
                    *pointer = format!("{new}{rest}");
                }
                if let Some(Value::Object(members)) = json.pointer_mut(&at)
                    && let Some(member) = members.remove(key.written())
                {
                    members.insert(name, member);
                }
            }
        }
        Self { json, pointers }
    }
}

/// The schema with nothing for draft-07's meta-schema to refuse in its patterns. That has its own
/// idea of a regular expression, which is narrower than JavaScript's.
pub(super) fn blanked(json: &Value, shapes: &[Shape]) -> Value {
    let Renamed { mut json, pointers } = Renamed::new(json, shapes, |_, id| format!("(?:{id})"));
    for pointer in pointers {
        if let Some(Value::String(pattern)) = json.pointer_mut(&format!("{pointer}/pattern")) {
            pattern.clear();
        }
    }
    json
}
