//! How a server's tools differ from their stored definitions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::clean::{drop_prose, is_prose};
use super::edit::{each_schema, get_mut, remove, set, subschemas};
use super::listing::LeftOut;
use super::stored::{Definitions, Prose, StoredTool};
use crate::base::text::{escape, listed, quoted};
use crate::checks::schema::refs;
use crate::syntax::{Content, Node};

/// One way in which a tool changed. It displays as one line that is safe to print.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DefinitionChange {
    tool: String,
    what: String,
}

impl DefinitionChange {
    /// The tool's name, as the server gave it.
    pub fn tool(&self) -> &str {
        &self.tool
    }
}

impl fmt::Display for DefinitionChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", quoted(&self.tool), escape(&self.what))
    }
}

/// In the order of the tools' names. `left_out` says why `new` leaves each tool out.
pub(super) fn between(
    old: &Definitions,
    new: &Definitions,
    left_out: &[LeftOut],
) -> Vec<DefinitionChange> {
    let causes: BTreeMap<_, _> = left_out.iter().map(|it| (&it.name, &it.cause)).collect();
    let names = [old, new].into_iter().flat_map(|it| it.tools.keys().chain(&it.left_out));
    let mut changes = Vec::new();
    for name in names.collect::<BTreeSet<_>>() {
        let (was_left_out, is_left_out) =
            (old.left_out.contains(name), new.left_out.contains(name));
        let mut found = Vec::new();
        match (old.tools.get(name), new.tools.get(name)) {
            (None, Some(_)) => found.push("added".to_owned()),
            (_, None) if !is_left_out => found.push("removed".to_owned()),
            (Some(before), Some(after)) => {
                if old.repeated.contains(name) {
                    found.push("was defined more than once".to_owned());
                }
                if was_left_out && !is_left_out {
                    found.push("no longer left out".to_owned());
                }
                compare_tools(before, after, new.prose, &mut found);
            }
            (_, None) => {}
        }
        if let Some(cause) = causes.get(name).filter(|_| is_left_out && !was_left_out) {
            found.push(format!("listed, but left out: {cause}"));
        }
        changes.extend(found.into_iter().map(|what| DefinitionChange { tool: name.clone(), what }));
    }
    changes
}

fn compare_tools(old: &StoredTool, new: &StoredTool, prose: Prose, found: &mut Vec<String>) {
    // A file with no prose does not hold the hint.
    if prose == Prose::Kept && old.is_read_only != new.is_read_only {
        let now = if new.is_read_only { "now" } else { "no longer" };
        found.push(format!("{now} marked read-only; check `writes` on the card"));
    }
    let (before, after) = (SortedSchema::of(&old.schema), SortedSchema::of(&new.schema));
    let has_same_checks = before.checks.to_json() == after.checks.to_json();
    if !has_same_checks {
        let count = found.len();
        compare_checks(&before.checks, &after.checks, found);
        if found.len() == count {
            found.push("schema changed".to_owned());
        }
    }
    if old.description != new.description {
        found.push("description changed".to_owned());
    }
    let count = found.len();
    compare_prose(&before.whole, &after.whole, found);
    // Sorting can hide that prose moved from one branch of a union to another.
    if found.len() == count && has_same_checks && before.whole.to_json() != after.whole.to_json() {
        found.push("description changed in the schema".to_owned());
    }
}

/// A schema in a form that no re-ordering changes.
struct SortedSchema {
    whole: Node,
    /// The same without its prose.
    checks: Node,
}

impl SortedSchema {
    fn of(schema: &Node) -> Self {
        let (mut whole, mut checks) = (schema.clone(), schema.clone());
        drop_prose(&mut checks);
        // A `$ref` to a branch names it by its position, so then the order does matter.
        let mut keeps_branches = false;
        each_schema(&mut checks, "", &mut |one, _| {
            let target = one.get("$ref").and_then(Node::as_str).and_then(refs::target);
            keeps_branches |=
                target.is_some_and(|it| it.split('/').any(|it| BRANCHES.contains(&it)));
        });
        let branches: &[&str] = if keeps_branches { &[] } else { &BRANCHES };
        sort_sets(&mut whole, branches);
        sort_sets(&mut checks, branches);
        Self { whole, checks }
    }
}

const BRANCHES: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Sorts the lists whose order means nothing, and gives one spelling to those that have two.
fn sort_sets(schema: &mut Node, branches: &[&str]) {
    for inner in subschemas(schema) {
        sort_sets(inner.schema, branches);
    }
    for keyword in ["type", "required", "enum", "examples"].iter().chain(branches) {
        if let Some(list) = get_mut(schema, keyword) {
            sort_list(list);
        }
    }
    for keyword in ["dependentRequired", "dependencies"] {
        if let Some(Node { content: Content::Map(lists), .. }) = get_mut(schema, keyword) {
            for (_, list) in lists {
                sort_list(list);
            }
        }
    }
    if let Some([only]) = schema.get("type").map(Node::items) {
        let only = only.clone();
        set(schema, "type", only);
    }
    if matches!(schema.get("required"), Some(Node { content: Content::List(it), .. }) if it.is_empty())
    {
        remove(schema, "required");
    }
}

fn sort_list(list: &mut Node) {
    if let Content::List(items) = &mut list.content {
        items.sort_by_cached_key(|item| item.to_json().canonical());
    }
}

fn compare_checks(old: &Node, new: &Node, found: &mut Vec<String>) {
    let (before, after) = (arguments(old), arguments(new));
    let (was_required, is_required) = (required(old), required(new));
    let names = before.keys().chain(after.keys()).chain(&was_required).chain(&is_required);
    for name in names.collect::<BTreeSet<_>>() {
        let mut say = |what: String| found.push(format!("argument {} {what}", quoted(name)));
        let need = if is_required.contains(name) { "required" } else { "optional" };
        match (before.get(name), after.get(name)) {
            (None, Some(added)) => say(format!("added ({}, {need})", quoted(&type_name(added)))),
            (Some(_), None) => say("removed".to_owned()),
            (before, after) => {
                if let Some((before, after)) = before.zip(after) {
                    compare_argument(before, after, &mut say);
                }
                if was_required.contains(name) != is_required.contains(name) {
                    say(format!("is now {need}"));
                }
            }
        }
    }
    let keywords = changed_keywords(old, new, &["properties", "required"]);
    if !keywords.is_empty() {
        found.push(format!("schema changed in {}", listed(keywords)));
    }
}

fn compare_argument(old: &Node, new: &Node, say: &mut impl FnMut(String)) {
    let (from, to) = (type_name(old), type_name(new));
    let is_retyped = from != to;
    if is_retyped {
        say(format!("retyped from {} to {}", quoted(&from), quoted(&to)));
    }
    let keywords = changed_keywords(old, new, if is_retyped { &["type"] } else { &[] });
    if !keywords.is_empty() {
        say(format!("changed in {}", listed(keywords)));
    }
}

/// Reports new wording, which goes to the model, even where the checks changed too.
fn compare_prose(old: &Node, new: &Node, found: &mut Vec<String>) {
    let (before, after) = (arguments(old), arguments(new));
    let is_reworded = |name: &&str| {
        before.get(name).zip(after.get(name)).is_some_and(|(a, b)| prose(a) != prose(b))
    };
    let reworded: Vec<_> = after.keys().copied().filter(is_reworded).collect();
    if !reworded.is_empty() {
        found.push(format!("description changed for {}", listed(reworded.iter().copied())));
    }
    let outside_arguments = |schema: &Node| {
        let mut rest = schema.clone();
        remove(&mut rest, "properties");
        prose(&rest)
    };
    if outside_arguments(old) != outside_arguments(new) {
        found.push("description changed in the schema".to_owned());
    }
}

/// Each piece of a schema's prose, by its JSON pointer.
fn prose(schema: &Node) -> BTreeMap<String, String> {
    let mut pieces = BTreeMap::new();
    each_schema(&mut schema.clone(), "", &mut |one, at| {
        for (key, value) in one.members().iter().filter(|(key, _)| is_prose(&key.value)) {
            pieces.insert(format!("{at}/{}", key.value), value.to_json().canonical());
        }
    });
    pieces
}

fn members(object: &Node) -> BTreeMap<&str, &Node> {
    object.members().iter().map(|(key, value)| (key.value.as_str(), value)).collect()
}

fn arguments(schema: &Node) -> BTreeMap<&str, &Node> {
    schema.get("properties").map(members).unwrap_or_default()
}

fn required(schema: &Node) -> BTreeSet<&str> {
    schema.get("required").map_or(&[][..], Node::items).iter().filter_map(Node::as_str).collect()
}

fn changed_keywords<'a>(old: &'a Node, new: &'a Node, except: &[&str]) -> BTreeSet<&'a str> {
    let (old, new) = (members(old), members(new));
    let differs =
        |key: &&str| old.get(key).map(|it| it.to_json()) != new.get(key).map(|it| it.to_json());
    let keywords = old.keys().chain(new.keys()).copied();
    keywords.filter(|key| !except.contains(key)).filter(differs).collect()
}

/// Such as `array of string`, or `integer or null`.
fn type_name(schema: &Node) -> String {
    let branches = schema.get("anyOf").or(schema.get("oneOf"));
    let names: BTreeSet<String> = match (schema.get("type"), branches) {
        (Some(kind), _) => {
            let names = kind.items().iter().chain([kind]).filter_map(Node::as_str);
            let items = schema.get("items");
            let described = names.map(|name| match (name, items) {
                ("array", Some(items)) => format!("array of {}", type_name(items)),
                _ => name.to_owned(),
            });
            described.collect()
        }
        (None, Some(branches)) => branches.items().iter().map(type_name).collect(),
        (None, None) if matches!(schema.content, Content::Bool(false)) => return "nothing".into(),
        (None, None) => return schema.get("$ref").and_then(Node::as_str).unwrap_or("any").into(),
    };
    Vec::from_iter(names).join(" or ")
}
