//! Where the server's own list of tools differs from the card. It is reported, never followed.

use std::collections::{BTreeMap, BTreeSet};

use capcard::{Card, Permission, Tool};
use serde_json::Value;

use crate::log;

type Names = BTreeSet<String>;

#[derive(Debug, Default)]
pub(crate) struct Drift {
    /// Granted by the card, and not on the server.
    pub(crate) missing: Names,
    /// The server may refuse or misread what the card lets through. Each says why.
    mismatches: Names,
    added: Names,
    /// The server's descriptions that differ. Each is kept, so that a further change is reported.
    descriptions: BTreeMap<String, String>,
    schemas: BTreeMap<String, Value>,
}

impl Drift {
    pub(crate) fn between(card: &Card, offered: &[Value]) -> Self {
        let named = offered.iter().filter_map(|tool| Some((tool.get("name")?.as_str()?, tool)));
        let mut offered: BTreeMap<_, _> = named.collect();
        let mut drift = Self::default();
        for tool in card.tools() {
            match offered.remove(tool.name()) {
                _ if tool.permission() == Permission::Deny => {}
                Some(theirs) => drift.compare(tool, theirs),
                None => drop(drift.missing.insert(tool.name().into())),
            }
        }
        drift.added = offered.into_keys().map(str::to_owned).collect();
        drift
    }

    pub(crate) fn lacks(&self, tool: &str) -> bool {
        self.missing.contains(tool)
    }

    fn compare(&mut self, tool: &Tool, theirs: &Value) {
        let name = tool.name();
        let description = theirs.get("description").and_then(Value::as_str).unwrap_or_default();
        if description.trim() != tool.description().unwrap_or_default().trim() {
            self.descriptions.insert(name.into(), description.into());
        }
        let (ours, theirs) =
            (tool.arguments_schema(), theirs.get("inputSchema").unwrap_or_default());
        let (our_arguments, their_arguments) = (properties(ours), properties(theirs));
        if our_arguments != their_arguments || required(ours) != required(theirs) {
            self.schemas.insert(name.into(), theirs.clone());
        }
        for argument in required(theirs).into_iter().filter(|it| !our_arguments.contains_key(it)) {
            self.mismatches.insert(format!("`{name}` requires `{argument}`, which the card lacks"));
        }
        for argument in our_arguments.keys().filter(|it| !their_arguments.contains_key(*it)) {
            self.mismatches.insert(format!("`{name}` does not declare the card's `{argument}`"));
        }
    }

    /// Tells the operator of the differences that are new since `earlier`.
    pub(crate) fn report_since(&self, earlier: &Self) {
        for tool in self.missing.difference(&earlier.missing) {
            log::warn(format_args!("drift: the server has no tool `{tool}`, so it is disabled"));
        }
        for mismatch in self.mismatches.difference(&earlier.mismatches) {
            log::warn(format_args!("drift: the server's {mismatch}"));
        }
        list("on the server but not the card, so hidden", self.added.difference(&earlier.added));
        list(
            "the server's description is not the card's",
            changed(&self.descriptions, &earlier.descriptions),
        );
        list("the server's schema is not the card's", changed(&self.schemas, &earlier.schemas));
    }
}

fn changed<'a, T: PartialEq>(
    now: &'a BTreeMap<String, T>,
    earlier: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = &'a String> {
    now.iter().filter(|(name, value)| earlier.get(*name) != Some(value)).map(|(name, _)| name)
}

fn list<'a>(what: &str, tools: impl Iterator<Item = &'a String>) {
    let tools: Vec<_> = tools.map(String::as_str).collect();
    if !tools.is_empty() {
        log::note(format_args!("drift: {what}: {}", tools.join(", ")));
    }
}

fn properties(schema: &Value) -> BTreeMap<&str, &Value> {
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    properties.map(|(name, schema)| (name.as_str(), schema)).collect()
}

fn required(schema: &Value) -> BTreeSet<&str> {
    let names = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    names.filter_map(Value::as_str).collect()
}
