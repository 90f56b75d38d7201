//! Rewrites a tool's schema so that a card takes it, and reads it as the tool does.

use std::collections::BTreeSet;

use jsonschema::Draft;
use serde_json::json;

use super::dialects::{is_tuple, translate};
use super::edit::{each_schema, get_mut, remove, rename, set, subschemas};
use super::references;
use crate::checks::pattern::{Dialect, Patterns};
use crate::checks::schema::keywords::{self, Effect, Holds, draft_named, fault};
use crate::syntax::{Content, Node, Text};
use crate::tooling::authoring::print::{node, object, string};

const DRAFT_07: &str = "http://json-schema.org/draft-07/schema#";

/// With one of these, an object says itself which other names it takes.
const OPENING: [&str; 3] = ["additionalProperties", "patternProperties", "unevaluatedProperties"];
/// Through one of these, another schema may declare an object's names.
const COMBINING: [&str; 5] = ["$ref", "allOf", "anyOf", "oneOf", "if"];

/// What a schema lost.
#[derive(Default)]
pub(super) struct Dropped {
    pub(super) keywords: BTreeSet<String>,
    pub(super) patterns: BTreeSet<String>,
    pub(super) references: BTreeSet<String>,
    pub(super) has_defaults: bool,
}

/// A copy of `original` without what a card refuses or would read otherwise.
pub(super) fn schema(original: &Node) -> (Node, Dropped) {
    let mut schema = original.clone();
    references::gather(&mut schema);
    let mut declared = schema.get("$schema").and_then(Node::as_str).and_then(draft_named);
    let mut has_old_forms = false;
    each_schema(&mut schema, "", &mut |one, _| {
        has_old_forms |= is_tuple(one) || one.get("dependencies").is_some();
    });
    if declared.is_none() && has_old_forms {
        declared = Some(Draft::Draft7);
        set(&mut schema, "$schema", string(DRAFT_07));
    }
    let draft = declared.unwrap_or(Draft::Draft202012);
    let mut cleaner = Cleaner { draft, patterns: Patterns::default(), dropped: Dropped::default() };
    cleaner.clean(&mut schema, true);
    cleaner.dropped.references = references::drop_dangling(&mut schema);
    (schema, cleaner.dropped)
}

/// Removes from a cleaned schema all that is only for a reader. It takes the same values as before.
pub(super) fn drop_prose(schema: &mut Node) {
    each_schema(schema, "", &mut |one, _| {
        if let Content::Map(members) = &mut one.content {
            members.retain(|(key, _)| !is_prose(&key.value));
        }
    });
}

/// Whether a keyword checks no value, and means nothing to the gate.
pub(super) fn is_prose(keyword: &str) -> bool {
    match keyword {
        "$schema" => false,
        "contentSchema" => true,
        _ if keyword.starts_with("x-") => true,
        _ => keywords::named(keyword).is_some_and(|it| it.effect == Effect::Wording),
    }
}

struct Cleaner {
    draft: Draft,
    patterns: Patterns,
    dropped: Dropped,
}

impl Cleaner {
    /// Says whether the schema lost a check, and so takes more than it did.
    fn clean(&mut self, schema: &mut Node, is_root: bool) -> bool {
        let draft = self.draft;
        translate(schema, draft);
        self.drop_where(schema, |_, key, value| !is_valid(&key.value, value, draft));
        self.drop_where(schema, |schema, key, _| {
            // These do constrain a value, so the tool is better left out than left open.
            !matches!(key.value.as_str(), "$dynamicRef" | "$recursiveRef")
                && fault(key, schema, draft, is_root).is_some()
        });
        self.describe_default(schema);
        let is_looser = self.drop_patterns(schema);
        keep_names(schema, is_root);
        let mut looser = BTreeSet::new();
        for inner in subschemas(schema) {
            if self.clean(inner.schema, false) {
                looser.insert(inner.keyword);
            }
        }
        // Under these, a schema that takes more would refuse good values.
        if looser.contains("not") {
            remove(schema, "not");
        }
        if looser.contains("if") {
            for keyword in ["if", "then", "else"] {
                remove(schema, keyword);
            }
        }
        if looser.contains("oneOf") && schema.get("anyOf").is_none() {
            rename(schema, "oneOf", "anyOf");
        }
        is_looser || !looser.is_empty()
    }

    fn drop_where(&mut self, schema: &mut Node, is_dropped: impl Fn(&Node, &Text, &Node) -> bool) {
        let dropped = schema.members().iter().filter(|(key, value)| is_dropped(schema, key, value));
        let dropped: BTreeSet<_> = dropped.map(|(key, _)| key.value.clone()).collect();
        if let Content::Map(members) = &mut schema.content {
            members.retain(|(key, _)| !dropped.contains(&key.value));
        }
        self.dropped.keywords.extend(dropped);
    }

    /// The gate would send a `default`, and to a tool that updates, an absent value often means
    /// "leave it as it is".
    fn describe_default(&mut self, schema: &mut Node) {
        let Some(default) = remove(schema, "default") else { return };
        if matches!(default.content, Content::Null) {
            return;
        }
        self.dropped.has_defaults = true;
        let text = schema.get("description").and_then(Node::as_str).unwrap_or_default();
        let text = format!("{text} (default: {})", default.to_json().canonical());
        set(schema, "description", string(text.trim_start()));
    }

    /// Removes the patterns that the gate cannot run, and says whether there were any.
    fn drop_patterns(&mut self, schema: &mut Node) -> bool {
        let mut cannot_run = |pattern: &str, dialect| {
            let is_refused = self.patterns.compile(pattern, dialect).0.is_err();
            self.dropped.patterns.extend(is_refused.then(|| pattern.to_owned()));
            is_refused
        };
        let pattern = schema.get("pattern").and_then(Node::as_str);
        let loses_value = pattern.is_some_and(|it| cannot_run(it, Dialect::Schema));
        if loses_value {
            remove(schema, "pattern");
        }
        let mut loses_key = false;
        if let Some(Node { content: Content::Map(keys), .. }) = get_mut(schema, "patternProperties")
        {
            let before = keys.len();
            keys.retain(|(key, _)| !cannot_run(&key.value, Dialect::SchemaKey));
            loses_key = keys.len() < before;
        }
        if loses_key {
            set(schema, "additionalProperties", node(Content::Bool(true)));
        }
        loses_value || loses_key
    }
}

/// Whether a keyword's value has the form that the draft gives it. What holds schemas is left for
/// the card to refuse, since without it a tool would lose its arguments.
fn is_valid(keyword: &str, value: &Node, draft: Draft) -> bool {
    match (keyword, keywords::named(keyword).map(|it| it.holds), &value.content) {
        ("default" | "const", ..) => true,
        (.., Content::Null) => false,
        ("pattern", _, content) => matches!(content, Content::String(_)),
        ("$ref", ..) | (_, None | Some(Holds::Schemas | Holds::NamedSchemas), _) => true,
        _ => {
            let alone = json!({keyword: value.to_json().to_value()});
            match draft {
                Draft::Draft7 => jsonschema::draft7::meta::is_valid(&alone),
                _ => jsonschema::draft202012::meta::is_valid(&alone),
            }
        }
    }
}

/// A card closes an object over its `properties`. That must not shut out every name of a
/// free-form object, nor a name that the object requires.
fn keep_names(schema: &mut Node, is_root: bool) {
    let has_any = |keywords: &[&str]| keywords.iter().any(|it| schema.get(it).is_some());
    let (says_what_is_open, is_combined) = (has_any(&OPENING), has_any(&COMBINING));
    let is_map = has_any(&["propertyNames"]);
    let is_empty = match schema.get("properties").map(|it| &it.content) {
        Some(Content::Map(listed)) => listed.is_empty(),
        Some(_) => return,
        None => true,
    };
    if says_what_is_open {
        return;
    }
    if is_empty && !is_root {
        remove(schema, "properties");
    } else if is_empty && is_map {
        set(schema, "additionalProperties", node(Content::Bool(true)));
    } else if !is_combined {
        let mut properties = schema.get("properties").cloned().unwrap_or_else(|| object([]));
        for name in
            schema.get("required").map_or(&[][..], Node::items).iter().filter_map(Node::as_str)
        {
            if properties.get(name).is_none() {
                set(&mut properties, name, object([]));
            }
        }
        if !properties.members().is_empty() {
            set(schema, "properties", properties);
        }
    }
}
