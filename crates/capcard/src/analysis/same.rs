//! Whether parts of two schemas are the same, apart from wording and order.

use serde_json::{Map, Value as Json};

use super::keyword;
use crate::base::json::Kinds;
use crate::checks::schema::keywords::{self, Effect, Holds};
use crate::checks::schema::{Place, Schema};

pub(super) struct SchemaEquality<'s> {
    new: &'s Schema,
    old: &'s Schema,
    is_whole: bool,
    /// Whether each `$ref` means the same in both schemas.
    shares_references: bool,
}

impl<'s> SchemaEquality<'s> {
    pub(super) fn new(new: &'s Schema, old: &'s Schema) -> Self {
        let (a, b) = (normal_form(&new.json), normal_form(&old.json));
        let is_whole = new.draft == old.draft && a == b;
        let is_in_definitions = |schema: &Schema| {
            let mut targets =
                schema.shapes().filter_map(|it| keyword(schema, it, "$ref")?.as_str());
            targets.all(|to| to.starts_with("#/$defs/") || to.starts_with("#/definitions/"))
        };
        let shares_references = is_whole
            || (["$defs", "definitions"].iter().all(|key| a.get(key) == b.get(key))
                && is_in_definitions(new)
                && is_in_definitions(old));
        Self { new, old, is_whole, shares_references }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub(super) fn places(&self, new: &Place<'_>, old: &Place<'_>) -> bool {
        let written = |place: &Place<'_>| {
            let shapes = place.certain().iter().map(|&id| place.schema.shape(id));
            shapes.map(|shape| place.schema.json.pointer(&shape.pointer).map(normal_form)).collect()
        };
        self.agree(&written(new), &written(old))
    }

    /// Whether the shapes that apply to `kind` give these keywords the same values.
    pub(super) fn keywords(
        &self,
        new: &Place<'_>,
        old: &Place<'_>,
        kind: Kinds,
        names: &[&str],
    ) -> bool {
        let written = |place: &Place<'_>| {
            let (schema, place) = (place.schema, place.as_kind(kind));
            let given = place.certain().iter().map(|&id| {
                let member = |name: &&str| {
                    let value = keyword(schema, schema.shape(id), name)?;
                    Some(((*name).to_owned(), keyword_normal_form(name, value)))
                };
                names.iter().filter_map(member).collect::<Map<_, _>>()
            });
            given.filter(|map| !map.is_empty()).collect()
        };
        self.agree(&written(new), &written(old))
    }

    fn agree(&self, new: &Json, old: &Json) -> bool {
        let is_nothing = new.as_array().is_some_and(Vec::is_empty);
        new == old
            && (is_nothing || self.new.draft == self.old.draft)
            && (self.shares_references || !new.to_string().contains("\"$ref\""))
    }
}

/// A schema less what constrains nothing, with its unordered lists sorted.
pub(crate) fn normal_form(schema: &Json) -> Json {
    match schema {
        Json::Array(schemas) => schemas.iter().map(normal_form).collect(),
        Json::Object(keywords) => (keywords.iter())
            .filter(|(name, _)| !is_wording(name))
            .map(|(name, value)| (name.clone(), keyword_normal_form(name, value)))
            .collect(),
        other => other.clone(),
    }
}

fn is_wording(name: &str) -> bool {
    name.starts_with("x-") || keywords::named(name).is_some_and(|it| it.effect == Effect::Wording)
}

fn keyword_normal_form(name: &str, value: &Json) -> Json {
    let holds = keywords::named(name).map(|it| it.holds);
    match (name, value) {
        ("required" | "enum" | "type", Json::Array(items)) => {
            let mut items = items.clone();
            items.sort_by_cached_key(Json::to_string);
            items.into()
        }
        ("const" | "default" | "dependentRequired", _) => value.clone(),
        (_, Json::Object(named)) if holds == Some(Holds::NamedSchemas) => {
            named.iter().map(|(name, schema)| (name.clone(), normal_form(schema))).collect()
        }
        _ => normal_form(value),
    }
}
