//! A JSON Schema in one line, such as `{id: string, tags?: array of (string)}`.

use serde_json::{Map, Value};

/// The keywords that check nothing.
const ANNOTATIONS: [&str; 5] = ["description", "title", "examples", "$comment", "$schema"];

/// Every keyword that checks or fills in a value is kept.
pub(super) fn outline(schema: &Value) -> String {
    let Value::Object(keywords) = schema else { return schema.to_string() };
    let mut rest: Vec<_> =
        keywords.iter().filter(|(key, _)| !ANNOTATIONS.contains(&key.as_str())).collect();
    let mut take = |wanted: &str| {
        let position = rest.iter().position(|(key, _)| *key == wanted)?;
        Some(rest.remove(position).1)
    };
    let (kind, properties) = (take("type"), take("properties").and_then(Value::as_object));
    let mut parts = Vec::new();
    match kind {
        Some(kind) if kind == "object" && properties.is_some() => {}
        Some(Value::Array(kinds)) => {
            parts.push(kinds.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" or "));
        }
        kind => parts.extend(kind.and_then(Value::as_str).map(str::to_owned)),
    }
    if let Some(properties) = properties {
        let required = take("required").and_then(Value::as_array);
        parts.push(members(properties, required.map_or(&[], Vec::as_slice)));
    }
    parts.extend(rest.into_iter().map(|(key, value)| keyword(key, value)));
    if parts.is_empty() { "any".into() } else { parts.join(" ") }
}

fn members(properties: &Map<String, Value>, required: &[Value]) -> String {
    let required: Vec<_> = required.iter().filter_map(Value::as_str).collect();
    let declared = properties.iter().map(|(key, schema)| {
        let optional = if required.contains(&key.as_str()) { "" } else { "?" };
        format!("{}{optional}: {}", name(key), outline(schema))
    });
    let undeclared = required.iter().filter(|key| !properties.contains_key(**key));
    let all: Vec<_> = declared.chain(undeclared.map(|key| format!("{}: any", name(key)))).collect();
    format!("{{{}}}", all.join(", "))
}

fn keyword(key: &str, value: &Value) -> String {
    match (key, value) {
        ("items", Value::Object(_)) => format!("of ({})", outline(value)),
        ("additionalProperties", Value::Object(_)) => format!("{key}=({})", outline(value)),
        ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(schemas)) => {
            format!("{key}({})", schemas.iter().map(outline).collect::<Vec<_>>().join("; "))
        }
        _ => format!("{}={value}", name(key)),
    }
}

/// A name that could pass for more than a name is quoted.
fn name(text: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_-$".contains(it);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    Value::from(text).to_string()
}
