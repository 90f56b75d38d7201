//! Rewrites a tool's schema in the forms of JSON Schema 2020-12 that a provider takes.
//!
//! The result accepts all that the schema did. What it cannot say goes into a description, and the
//! gate still checks it.

use std::collections::HashMap;
use std::mem::take;

use serde_json::{Map, Value, json};

use super::Provider;
use super::patterns::exactly;
use crate::base::json::pointer;
use crate::checks::schema::keywords::{self, Holds};
use crate::checks::schema::refs;

type Keywords = Map<String, Value>;

pub(super) fn portable(mut schema: Value, provider: Provider) -> Value {
    let mut writer = Writer { provider, moved: HashMap::new() };
    writer.schema(&mut schema, "", "");
    relink(&mut schema, &writer.moved);
    schema
}

struct Writer {
    provider: Provider,
    /// The pointer that each subschema had, and the one that it has now.
    moved: HashMap<String, String>,
}

impl Writer {
    fn schema(&mut self, schema: &mut Value, from: &str, to: &str) {
        self.moved.insert(from.to_owned(), to.to_owned());
        // Ollama and llama.cpp read a schema only as an object.
        if let Value::Bool(takes_all) = *schema {
            *schema = if takes_all { json!({}) } else { json!({"not": {}}) };
        }
        let Value::Object(keywords) = schema else { return };
        keywords.remove("$schema");
        keywords.remove("$id");
        self.describe_patterns(keywords);
        let is_tuple = keywords.get("items").is_some_and(Value::is_array);
        let is_loose = keywords.get("oneOf").is_some_and(|it| self.loses_pattern("oneOf", it))
            && !keywords.contains_key("anyOf");
        for (old, mut value) in take(keywords) {
            let new = match old.as_str() {
                "items" if is_tuple => "prefixItems",
                "additionalItems" => "items",
                "dependencies" => "dependentSchemas",
                // Without their patterns, two branches may fit one value.
                "oneOf" if is_loose => "anyOf",
                same => same,
            };
            let (from, to) = (format!("{from}/{old}"), format!("{to}/{new}"));
            let is_flag = matches!(new, "additionalProperties" | "unevaluatedProperties" | "items");
            match (keywords::named(new).map(|it| it.holds), &mut value) {
                (_, Value::Bool(_)) if is_flag => {}
                (Some(Holds::NamedSchemas), Value::Object(named)) => {
                    self.named(take(named), new, (&from, &to), keywords);
                    continue;
                }
                (Some(Holds::Schemas), Value::Array(items)) => {
                    for (index, item) in items.iter_mut().enumerate() {
                        self.schema(item, &format!("{from}/{index}"), &format!("{to}/{index}"));
                    }
                }
                (Some(Holds::Schemas), inner) => self.schema(inner, &from, &to),
                _ => {}
            }
            keywords.insert(new.to_owned(), value);
        }
        give_items(keywords);
    }

    /// Writes the members of `keyword` into `out`, each under the keyword where it belongs.
    fn named(
        &mut self,
        named: Keywords,
        keyword: &str,
        (from, to): (&str, &str),
        out: &mut Keywords,
    ) {
        out.entry(keyword).or_insert(json!({}));
        for (name, mut inner) in named {
            let from = format!("{from}/{}", pointer::escape(&name));
            let is_refused = to == "/properties" && !self.provider.takes_argument_name(&name);
            let (keyword, name, to) = match keyword {
                _ if is_refused => ("patternProperties", exactly(&name), "/patternProperties"),
                "dependentSchemas" if inner.is_array() => ("dependentRequired", name, to),
                _ => (keyword, name, to),
            };
            self.schema(&mut inner, &from, &format!("{to}/{}", pointer::escape(&name)));
            if let Value::Object(members) = out.entry(keyword).or_insert(json!({})) {
                members.insert(name, inner);
            }
        }
    }

    fn describe_patterns(&self, keywords: &mut Keywords) {
        let mut notes = Vec::new();
        let mut describe = |keywords: &mut Keywords, keyword: &str| {
            notes.extend(keywords.remove(keyword).map(|value| format!("{keyword}: {value}")));
        };
        // Under `not` or `if`, a schema that takes more would refuse good values.
        for (keyword, others) in [("pattern", &[][..]), ("not", &[]), ("if", &["then", "else"])] {
            if keywords.get(keyword).is_some_and(|it| self.loses_pattern(keyword, it)) {
                [keyword].iter().chain(others).for_each(|it| describe(keywords, it));
            }
        }
        if keywords.get("patternProperties").is_some_and(|it| self.refuses_key(it)) {
            describe(keywords, "patternProperties");
            keywords.insert("additionalProperties".into(), true.into());
        }
        if !notes.is_empty() {
            let text = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
            let text = format!("{text} ({})", notes.join(", "));
            keywords.insert("description".into(), text.trim_start().into());
        }
    }

    fn refuses_key(&self, patterns: &Value) -> bool {
        let mut keys = patterns.as_object().into_iter().flat_map(Map::keys);
        keys.any(|key| !self.provider.takes_pattern(key))
    }

    /// Whether the provider refuses a pattern anywhere in this keyword's value.
    fn loses_pattern(&self, keyword: &str, value: &Value) -> bool {
        match (keyword, value) {
            ("pattern", Value::String(pattern)) => !self.provider.takes_pattern(pattern),
            ("patternProperties", _) if self.refuses_key(value) => true,
            (_, Value::Object(members)) => {
                members.iter().any(|(key, it)| self.loses_pattern(key, it))
            }
            (_, Value::Array(items)) => items.iter().any(|it| self.loses_pattern("", it)),
            _ => false,
        }
    }
}

/// OpenAI and Gemini refuse a list whose `items` is missing or is not an object.
fn give_items(keywords: &mut Keywords) {
    let is_list = keywords.get("type").is_some_and(|kind| {
        kind == "array" || kind.as_array().is_some_and(|all| all.iter().any(|it| it == "array"))
    });
    match keywords.get("items") {
        Some(Value::Bool(false)) => {
            let length = keywords.get("prefixItems").and_then(Value::as_array).map_or(0, Vec::len);
            let most = keywords.get("maxItems").and_then(Value::as_u64).unwrap_or(u64::MAX);
            keywords.insert("maxItems".into(), most.min(length as u64).into());
        }
        Some(Value::Bool(true)) => {}
        None if is_list => {}
        _ => return,
    }
    keywords.insert("items".into(), json!({}));
}

/// Points each `$ref` at where its schema now is, or removes it if that was left out.
fn relink(schema: &mut Value, moved: &HashMap<String, String>) {
    for at in moved.values() {
        let Some(Value::Object(keywords)) = schema.pointer_mut(at) else { continue };
        let target = keywords.get("$ref").and_then(|it| refs::target(it.as_str()?));
        let Some(from) = target.filter(|it| it.starts_with('/')) else { continue };
        match moved.get(&*from) {
            Some(to) if *to == from => None,
            Some(to) => keywords.insert("$ref".into(), refs::to(to).into()),
            None => keywords.remove("$ref"),
        };
    }
}
