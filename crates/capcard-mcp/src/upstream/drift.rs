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
        let (ours, offered) =
            (tool.arguments_schema(), theirs.get("inputSchema").unwrap_or_default());
        let differs =
            |it: &Value| properties(ours) != properties(it) || required(ours) != required(it);
        // What `import` rewrites is no difference.
        let imported = differs(offered).then(|| imported_schema(theirs)).flatten();
        let theirs = imported.as_ref().unwrap_or(offered);
        if differs(theirs) {
            self.schemas.insert(name.into(), offered.clone());
        }
        let (our_arguments, their_arguments) = (properties(ours), properties(theirs));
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

/// The schema that `capcard import` would put on a card for this tool.
fn imported_schema(tool: &Value) -> Option<Value> {
    let import = capcard::authoring::import("drift", &format!("[{tool}]")).ok()?;
    Some(Card::parse(import.card()).ok()?.tools().next()?.arguments_schema().clone())
}

fn properties(schema: &Value) -> BTreeMap<&str, &Value> {
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    properties.map(|(name, schema)| (name.as_str(), schema)).collect()
}

fn required(schema: &Value) -> BTreeSet<&str> {
    let names = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    names.filter_map(Value::as_str).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_imported_card_has_no_drift_until_the_server_changes() {
        let offered = |default: bool| {
            [json!({"name": "t", "inputSchema": {"required": ["id"], "properties": {
                "on": {"type": "BOOLEAN", "default": default, "required": true},
                "labels": {"type": "object", "properties": []},
                "name": {"pattern": "^(?!x)", "maxLength": 8.0},
            }}})]
        };
        let import = capcard::authoring::import("c", &json!(offered(true)).to_string()).unwrap();
        let card = Card::parse(import.card()).unwrap();
        let same = Drift::between(&card, &offered(true));
        assert_eq!(format!("{same:?}"), format!("{:?}", Drift::default()));
        assert!(Drift::between(&card, &offered(false)).schemas.contains_key("t"));
    }
}
