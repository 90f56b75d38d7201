//! A tool's entry on a card, made from its handler's argument type.

use std::fmt;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::Value;

use super::print::pretty;
use crate::checks::schema::handler_types::integer_range;
use crate::syntax::{Problems, Source};

/// One entry of a card's `tools`, whose `args` let through just what a Rust type can take.
///
/// It starts as a write that needs approval. It displays as JSON to paste into a card, and
/// serialises for building one.
///
/// ```
/// use capcard::authoring::ToolEntry;
///
/// /// Show one order.
/// #[derive(schemars::JsonSchema)]
/// struct Lookup {
///     order_id: u32,
/// }
///
/// let entry = ToolEntry::of::<Lookup>("lookup_order").writes(false).allow();
/// let card = serde_json::json!({"name": "orders", "tools": [entry]});
/// assert_eq!(card["tools"][0]["description"], "Show one order.");
/// assert_eq!(card["tools"][0]["args"]["properties"]["order_id"]["maximum"], u32::MAX);
/// ```
#[derive(Debug, Clone, Serialize)]
pub struct ToolEntry {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    args: Schema,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Schema>,
    writes: bool,
    permission: &'static str,
}

impl ToolEntry {
    /// The entry of a tool whose handler takes `A`. `A`'s doc comment is the description.
    pub fn of<A: JsonSchema>(name: impl Into<String>) -> Self {
        let mut args = schema_of::<A>(SchemaSettings::draft2020_12().for_deserialize());
        let description = args.remove("description").and_then(|text| Some(text.as_str()?.into()));
        Self { name: name.into(), description, args, result: None, writes: true, permission: "ask" }
    }

    /// Sets what the model is told of the tool.
    #[must_use]
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// Gives it the `result` schema of a handler that returns `O`.
    #[must_use]
    pub fn result<O: JsonSchema>(self) -> Self {
        let result = schema_of::<O>(SchemaSettings::draft2020_12().for_serialize());
        Self { result: Some(result), ..self }
    }

    /// Sets whether it changes anything or sends data out.
    #[must_use]
    pub fn writes(self, writes: bool) -> Self {
        Self { writes, ..self }
    }

    /// Lets it run without approval.
    #[must_use]
    pub fn allow(self) -> Self {
        Self { permission: "allow", ..self }
    }
}

impl fmt::Display for ToolEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let compact = serde_json::to_string(self).map_err(|_| fmt::Error)?;
        let tree = Source::new(String::new(), None, &compact).tree(&mut Problems::default());
        f.write_str(&tree.as_ref().map_or(compact, pretty))
    }
}

fn schema_of<T: JsonSchema>(settings: SchemaSettings) -> Schema {
    let settings = settings.with_transform(RecursiveTransform(spell_out_range));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("$schema");
    schema.remove("title");
    schema
}

/// Turns a format such as `uint32`, which no validator enforces, into bounds.
fn spell_out_range(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let Some(format) = keywords.get("format").and_then(Value::as_str) else { return };
    if !["int", "uint", "float", "double"].iter().any(|number| format.starts_with(number)) {
        return;
    }
    if let Some((least, most)) = integer_range(format) {
        keywords.entry("minimum").or_insert(least.into());
        keywords.entry("maximum").or_insert(most.into());
    }
    keywords.remove("format");
}
