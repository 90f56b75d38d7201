//! What could be typed at the cursor.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::cursor::{Cursor, Role};
use super::expression::{Scan, is_word};
use super::keys::{keys, values};
use super::lines::Position;
use super::scope::{Scope, name_of};
use super::workspace::Workspace;
use crate::base::reason;
use crate::checks::expr::Names;
use crate::syntax::Node;

/// One thing that could be typed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Completion {
    /// Its name.
    pub label: String,
    /// What sort of thing it is.
    pub kind: CompletionKind,
    /// Its type or its meaning. It may be empty.
    pub detail: String,
    /// What to write, with the quotes and escapes that the place needs.
    pub text: String,
}

/// What a [`Completion`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompletionKind {
    /// A key of the card, or a field of a value.
    Field,
    /// A name in an expression.
    Variable,
    /// A function, or a `let` with brackets.
    Function,
    /// A tool, a group, a reason, or a member of an enum.
    Value,
}

use CompletionKind as Kind;

fn item(kind: Kind, label: &str, detail: &str) -> Completion {
    Completion { label: label.into(), kind, detail: detail.into(), text: label.into() }
}

fn names<'n>(kind: Kind, labels: impl IntoIterator<Item = &'n str>) -> Vec<Completion> {
    labels.into_iter().map(|label| item(kind, label, "")).collect()
}

impl Workspace {
    /// What could be typed at `position`, and the range that each would replace.
    pub fn complete(&self, path: &Path, at: Position) -> Option<([Position; 2], Vec<Completion>)> {
        let scope = Scope::new(self, path)?;
        let (lines, text) = (&scope.file.lines, scope.file.lines.text());
        let end = lines.offset(at);
        let cursor = Cursor::find(path, text, end)?;
        let (typed, mut items) = match cursor.role() {
            Role::Expression => in_expression(&scope, &cursor),
            Role::Pattern => {
                let principal = scope.file.list("principal").iter().filter_map(Node::as_str);
                (cursor.placeholder()?[0], names(Kind::Field, principal))
            }
            _ => (cursor.before.as_str(), whole_values(&scope, &cursor)),
        };
        let mut known = HashSet::new();
        items.retain(|it| !it.label.is_empty() && known.insert(it.label.clone()));
        for item in &mut items {
            item.text = match cursor.quote {
                Some('"') => item.text.replace('\\', "\\\\").replace('"', "\\\""),
                Some(_) => item.text.replace('\'', "''"),
                None => continue,
            };
        }
        let kept = text.get(..end)?.strip_suffix(typed).filter(|_| !typed.contains('\n'));
        Some(([kept.map_or(end, str::len), end].map(|it| lines.position_at(it)), items))
    }
}

fn whole_values(scope: &Scope, cursor: &Cursor) -> Vec<Completion> {
    let path = cursor.path();
    let mut items = match cursor.role() {
        Role::Selector => {
            let groups = declared(scope, "groups").chain(["writes", "reads"]);
            let groups = groups.map(|name| item(Kind::Value, &format!("@{name}"), "a group"));
            groups.chain(tools(scope)).collect()
        }
        Role::Tool => tools(scope),
        Role::Definition => {
            let defined = scope.definitions.iter().flat_map(|file| file.list("tools"));
            let listed: HashSet<_> = scope.tools().iter().map(name_of).collect();
            let left = defined.filter(|it| !listed.contains(name_of(it)));
            left.map(|it| item(Kind::Value, name_of(it), scope.description(it))).collect()
        }
        Role::Reason => names(Kind::Value, reasons(scope).chain(reason::BUILT_IN.iter().copied())),
        Role::OwnReason => names(Kind::Value, reasons(scope).filter(|it| *it != cursor.text())),
        Role::Approvers => names(Kind::Value, declared(scope, "approvers")),
        Role::Fact => names(Kind::Value, declared(scope, "facts")),
        Role::Argument => members(scope, &path, "args").0,
        Role::Expression | Role::Pattern | Role::File | Role::Other => Vec::new(),
    };
    if cursor.is_key && matches!(*path, ["waive"] | ["tools", _, "waive"]) {
        items.extend(crate::lint::codes().map(|it| item(Kind::Field, it.name(), "")));
    }
    // In YAML, the first key of an object is a plain value until it has its colon.
    let is_first = !cursor.is_json && cursor.quote.is_none() && cursor.starts_line;
    if cursor.is_key || is_first {
        let free = keys(&path).into_iter().filter(|it| !cursor.siblings.iter().any(|s| s == it.0));
        items.extend(free.map(|(key, meaning)| item(Kind::Field, key, meaning)));
    }
    let fixed = if cursor.is_key { Vec::new() } else { values(&path) };
    items.extend(
        fixed.iter().filter_map(|(it, about)| Some(item(Kind::Value, it.as_str()?, about))),
    );
    if cursor.quote.is_none() {
        let is_plain = |text: &str| text.chars().all(|c| is_word(c) || "-.$".contains(c));
        for item in items.iter_mut().filter(|it| cursor.is_json || !is_plain(&it.text)) {
            item.text = Value::from(item.text.as_str()).to_string();
        }
        let bare = fixed.iter().filter(|(value, _)| !value.is_string());
        items.extend(bare.map(|(value, about)| item(Kind::Value, &value.to_string(), about)));
    }
    items
}

fn declared<'s>(scope: &'s Scope, key: &str) -> impl Iterator<Item = &'s str> + use<'s> {
    scope.entries(key).iter().map(|(name, _)| name.value.as_str())
}

fn tools(scope: &Scope) -> Vec<Completion> {
    scope.tools().iter().map(|it| item(Kind::Value, name_of(it), scope.description(it))).collect()
}

/// The reasons of the rules and budgets in all the files.
fn reasons(scope: &Scope) -> impl Iterator<Item = &str> {
    let checks = scope.files.iter().flat_map(|file| {
        let owners = file.list("tools").iter().chain([&file.tree]);
        let rules = owners.filter_map(|owner| owner.get("rules")).flat_map(Node::items);
        let budgets = file.tree.get("budgets").into_iter().flat_map(Node::members);
        rules.chain(budgets.map(|(_, budget)| budget))
    });
    checks.filter_map(|check| check.get("reason")?.as_str())
}

/// The fields and the methods of `owner`.
fn members(scope: &Scope, path: &[&str], owner: &str) -> (Vec<Completion>, Vec<Completion>) {
    let types = scope.inspect(path, owner);
    // A shared check loads only if each of its tools has the field. The others are used by a few.
    let needs_all = matches!(path, ["rules" | "budgets" | "marks", ..]);
    let is_shared =
        |name: &str| types.iter().all(|it| it.fields.iter().any(|(field, _)| field == name));
    let fields =
        types.iter().take(if needs_all { 1 } else { usize::MAX }).flat_map(|it| &it.fields);
    let fields = fields.filter(|(name, _)| !needs_all || is_shared(name));
    (
        fields.map(|(name, kind)| item(Kind::Field, name, kind)).collect(),
        names(Kind::Function, types.iter().flat_map(|it| it.methods.iter().copied())),
    )
}

/// Also returns the part of a name or a string that is typed already.
fn in_expression<'c>(scope: &Scope, cursor: &'c Cursor) -> (&'c str, Vec<Completion>) {
    let (scan, path, at) = (Scan::new(&cursor.before), cursor.path(), cursor.before.len());
    if let Some(string) = scan.string_at(at) {
        let quote = scan.slice(string.start - 1..string.start);
        let mut items = literals(scope, &path, &scan, string.start - 1).0;
        items.iter_mut().for_each(|it| it.text = escaped(&it.label, quote));
        return (scan.slice(string), items);
    }
    let word = scan.word_at(at);
    let items = match scan.receiver(word.start) {
        Some("facts") => names(Kind::Field, declared(scope, "facts")),
        Some("seen") => names(Kind::Field, scope.remembered().map(|name| name.value.as_str())),
        Some(owner) => {
            let (mut fields, methods) = members(scope, &path, &scan.with_locals(owner, at));
            fields.retain(|it| it.label.chars().all(is_word));
            // The methods of a map would bury the arguments until a letter tells them apart.
            let is_hidden = owner == "args" && word.is_empty() && !fields.is_empty();
            fields.into_iter().chain(methods.into_iter().filter(|_| !is_hidden)).collect()
        }
        None => {
            let (mut strings, others) = literals(scope, &path, &scan, word.start);
            strings.iter_mut().for_each(|it| it.text = format!("'{}'", escaped(&it.label, "'")));
            strings
                .into_iter()
                .chain(others)
                .chain(visible_names(scope, &path, &scan, at))
                .collect()
        }
    };
    (scan.slice(word), items)
}

fn escaped(text: &str, quote: &str) -> String {
    text.replace('\\', "\\\\").replace(quote, &format!("\\{quote}")).replace('\n', "\\n")
}

/// The strings, and the other literals, that could start at `at`.
fn literals(
    scope: &Scope,
    path: &[&str],
    scan: &Scan<'_>,
    at: usize,
) -> (Vec<Completion>, Vec<Completion>) {
    match (scan.function_before(at), scan.compared_with(at)) {
        (Some("called"), _) => (tools(scope), Vec::new()),
        (Some("marked"), _) => (names(Kind::Value, declared(scope, "marks")), Vec::new()),
        (_, Some(other)) => {
            let types = scope.inspect(path, &scan.with_locals(other, at));
            let choices = || types.iter().flat_map(|it| &it.choices);
            let others = choices().filter(|it| !it.is_string());
            (
                names(Kind::Value, choices().filter_map(Value::as_str)),
                others.map(|it| item(Kind::Value, &it.to_string(), "")).collect(),
            )
        }
        _ => match scan.indexed_before(at) {
            Some(owner) => (members(scope, path, &scan.with_locals(owner, at)).0, Vec::new()),
            None => Default::default(),
        },
    }
}

fn visible_names(scope: &Scope, path: &[&str], scan: &Scan<'_>, at: usize) -> Vec<Completion> {
    let mut variables: Vec<&str> = scan.binders(at).into_iter().flat_map(|it| it.1).collect();
    match *path {
        ["let", signature] => variables.extend(signature.split(|c| !is_word(c)).skip(1)),
        ["tools", _, "remember", _] => variables.push("result"),
        _ => {}
    }
    variables.extend(["args", "facts", "seen", "now", "true", "false", "null"]);
    let mut items = names(Kind::Variable, variables);
    for (key, body) in scope.entries("let").iter().filter(|it| path != ["let", &it.0.value]) {
        let (kind, name) = match key.value.split_once('(') {
            Some((name, _)) => (Kind::Function, name),
            None => (Kind::Variable, key.value.as_str()),
        };
        let detail = format!("{}: {}", key.value, body.as_str().unwrap_or("…"));
        items.push(item(kind, name.trim(), &detail));
    }
    items.extend(names(Kind::Function, Names::functions()));
    items
}
