//! Writes a checked value with the digits of its long integers, which parsing has rounded.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// Below this, an integer is parsed exactly.
const LONG: f64 = 9e18;

/// Serialises as `checked`. Only digits are ever taken from `sent`, the text it was parsed from.
pub(super) struct WithDigits<'a> {
    pub(super) checked: &'a Value,
    pub(super) sent: &'a RawValue,
    pub(super) schema: &'a Value,
}

impl Serialize for WithDigits<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { checked, sent, schema } = *self;
        let part = |checked, sent| WithDigits { checked, sent, schema };
        match checked {
            _ if !has_long_number(checked) => {}
            Value::Object(members) => {
                if let Ok(sent) = serde_json::from_str::<BTreeMap<String, &RawValue>>(sent.get())
                    && members.keys().all(|key| sent.contains_key(key))
                {
                    let members = members.iter();
                    return out.collect_map(
                        members.filter_map(|(key, it)| Some((key, part(it, *sent.get(key)?)))),
                    );
                }
            }
            Value::Array(items) => {
                if let Ok(sent) = serde_json::from_str::<Vec<&RawValue>>(sent.get())
                    && sent.len() == items.len()
                {
                    return out
                        .collect_seq(items.iter().zip(sent).map(|(it, sent)| part(it, sent)));
                }
            }
            _ => {
                if sent.get().trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
                    && let Ok(rounded) = sent.get().parse()
                    && checked.as_f64() == Some(rounded)
                    && !needs_every_digit(schema, rounded)
                {
                    return sent.serialize(out);
                }
            }
        }
        checked.serialize(out)
    }
}

pub(super) fn has_long_number(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.values().any(has_long_number),
        Value::Array(items) => items.iter().any(has_long_number),
        _ => value.as_f64().is_some_and(|number| number.abs() >= LONG),
    }
}

/// Whether the schema might refuse an integer though it takes the nearest double, `rounded`.
/// Rounding keeps order, so a bound can only do so if it is that double.
fn needs_every_digit(schema: &Value, rounded: f64) -> bool {
    let within = |part| needs_every_digit(part, rounded);
    match schema {
        Value::Object(keywords) => {
            keywords.contains_key("multipleOf") || keywords.values().any(within)
        }
        Value::Array(items) => items.iter().any(within),
        _ => schema.as_f64() == Some(rounded),
    }
}
