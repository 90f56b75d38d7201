//! Keys, their meanings and their fixed values, read from the card's JSON Schema.

use std::sync::LazyLock;

use serde_json::Value;

use crate::tooling::authoring::card_schema;

static SCHEMA: LazyLock<Value> = LazyLock::new(card_schema);

/// A subschema, and all that it refers or branches to.
fn forms(schema: &'static Value) -> Vec<&'static Value> {
    let target = schema.get("$ref").and_then(|it| SCHEMA.pointer(it.as_str()?.strip_prefix('#')?));
    let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|it| schema.get(it)?.as_array());
    std::iter::once(schema).chain(lists.flatten().chain(target).flat_map(forms)).collect()
}

fn forms_at(path: &[&str]) -> Vec<&'static Value> {
    path.iter().fold(forms(&SCHEMA), |outer, step| {
        let inner = outer.into_iter().filter_map(|form| {
            let named = form.get("properties").and_then(|it| it.get(step));
            let item = form.get("items").filter(|_| step.parse::<usize>().is_ok());
            named.or(item).or(form.get("additionalProperties"))
        });
        let mut found: Vec<&Value> = Vec::new();
        for form in inner.flat_map(forms) {
            if !found.iter().any(|&known| std::ptr::eq(known, form)) {
                found.push(form);
            }
        }
        found
    })
}

fn description(schema: &'static Value) -> &'static str {
    forms(schema).into_iter().find_map(|it| it.get("description")?.as_str()).unwrap_or_default()
}

/// The keys that the object at `path` may have, each with its meaning.
pub(super) fn keys(path: &[&str]) -> Vec<(&'static str, &'static str)> {
    let objects = forms_at(path).into_iter().filter_map(|it| it.get("properties")?.as_object());
    objects.flatten().map(|(key, schema)| (key.as_str(), description(schema))).collect()
}

/// The fixed values that `path` may have, each with its meaning.
pub(super) fn values(path: &[&str]) -> Vec<(Value, &'static str)> {
    let mut found = Vec::new();
    for form in forms_at(path) {
        let listed = ["enum", "examples"].into_iter().filter_map(|it| form.get(it)?.as_array());
        let fixed = listed.flatten().chain(form.get("const"));
        found.extend(fixed.map(|value| (value.clone(), description(form))));
        if form.get("type").is_some_and(|it| it == "boolean") {
            found.extend([(true.into(), ""), (false.into(), "")]);
        }
    }
    found
}
