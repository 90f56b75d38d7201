//! Lists the edits that each loosen one file of a card by one step.

use std::collections::HashSet;
use std::ptr;

use rust_decimal::Decimal;

use crate::Limits;
use crate::base::json::Number;
use crate::base::text::quoted;
use crate::checks::expr::Parsed;
use crate::syntax::{Allowance, Content, Node, Problems, Source, Span};
use crate::tooling::authoring::print::{member, string};

const UPPER_BOUNDS: [&str; 5] =
    ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
const LOWER_BOUNDS: [&str; 5] =
    ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];

pub(super) struct Mutant<'t> {
    pub(super) span: Span,
    pub(super) message: String,
    pub(super) kind: Kind,
    /// The node that it changes, in the tree that it was listed from.
    node: &'t Node,
    change: Change,
}

/// What it takes to notice a mutant.
#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    /// One call.
    Call,
    /// Calls that add up.
    Budget,
    /// A call after untrusted text.
    Tainted,
    /// A call after one whose outcome is unknown.
    AfterUnknown,
    /// A call of a tool with a name like this one.
    Denied(String),
    /// This many answers, by people with these roles.
    Quorum(usize, Vec<String>),
}

enum Change {
    Remove,
    Set(Content),
    /// Makes a check ask where it denied.
    Ask,
}

impl Mutant<'_> {
    /// Changes `copy`, which is a clone of `original`.
    pub(super) fn apply(&self, original: &Node, copy: &mut Node) {
        let is_target = |node: &Node| ptr::eq(node, self.node);
        match (&self.change, &mut copy.content) {
            (Change::Set(to), content) if is_target(original) => *content = to.clone(),
            (Change::Ask, Content::Map(members)) if is_target(original) => {
                members.retain(|(key, _)| key.value != "else");
                members.push(member("else", string("ask")));
            }
            (change, Content::List(items)) => {
                match (change, original.items().iter().position(is_target)) {
                    (Change::Remove, Some(at)) => _ = items.remove(at),
                    _ => original.items().iter().zip(items).for_each(|(a, b)| self.apply(a, b)),
                }
            }
            (change, Content::Map(members)) => {
                let values = original.members().iter().map(|(_, value)| value);
                match (change, values.clone().position(is_target)) {
                    (Change::Remove, Some(at)) => _ = members.remove(at),
                    _ => values.zip(members).for_each(|(a, (_, b))| self.apply(a, b)),
                }
            }
            _ => {}
        }
    }
}

pub(super) fn of_file<'t>(card: &'t Node, source: &Source, limits: &Limits) -> Vec<Mutant<'t>> {
    let mut list = Lister { card, source, limits, visited: HashSet::new(), found: Vec::new() };
    for pattern in items(card, "denied") {
        let name = pattern.as_str().unwrap_or_default();
        let message = format!("drop {} from `denied`", quoted(name));
        list.add(pattern, pattern.span, Change::Remove, Kind::Denied(name.to_owned()), message);
    }
    list.rules_and_paths(card);
    items(card, "tools").iter().for_each(|tool| list.tool(tool));
    for (name, budget) in card.get("budgets").map(Node::members).unwrap_or_default() {
        list.budget(&format!("the budget {}", quoted(&name.value)), name.span, budget);
    }
    for (name, approvers) in card.get("approvers").map(Node::members).unwrap_or_default() {
        list.quorum(&name.value, approvers);
    }
    list.found
}

fn items<'t>(node: &'t Node, key: &str) -> &'t [Node] {
    node.get(key).map(Node::items).unwrap_or_default()
}

fn word<'t>(node: &'t Node, key: &str) -> Option<&'t str> {
    node.get(key)?.as_str()
}

fn moved(node: &Node, step: Decimal) -> Option<(Decimal, Change)> {
    let Content::Number(number) = node.content else { return None };
    let moved = number.to_decimal()?.checked_add(step)?.normalize();
    Some((moved, Change::Set(Content::Number(Number::parse(&moved.to_string())?))))
}

struct Lister<'t, 's> {
    card: &'t Node,
    source: &'s Source,
    limits: &'s Limits,
    /// Each `let` that has been loosened, and towards which value.
    visited: HashSet<(String, bool)>,
    found: Vec<Mutant<'t>>,
}

impl<'t> Lister<'t, '_> {
    fn add(&mut self, node: &'t Node, span: Span, change: Change, kind: Kind, message: String) {
        self.found.push(Mutant { span, message, kind, node, change });
    }

    fn rules_and_paths(&mut self, owner: &'t Node) {
        for pattern in items(owner, "pathDeny") {
            let message =
                format!("drop {} from `pathDeny`", quoted(pattern.as_str().unwrap_or("")));
            self.add(pattern, pattern.span, Change::Remove, Kind::Call, message);
        }
        // A claim only names the reason for a denial, and a warning refuses nothing.
        for rule in items(owner, "rules").iter().filter(|it| word(it, "else") != Some("warn")) {
            let Some(require) = rule.get("require") else { continue };
            let name = format!("the rule {}", quoted(word(rule, "reason").unwrap_or_default()));
            self.add(rule, require.span, Change::Remove, Kind::Call, format!("drop {name}"));
            self.soften(rule, require.span, &name, Kind::Call);
            self.condition(require, true, &Kind::Call);
            if let Some(when) = rule.get("when") {
                self.condition(when, false, &Kind::Call);
            }
        }
    }

    fn soften(&mut self, check: &'t Node, span: Span, name: &str, kind: Kind) {
        if word(check, "else").is_none_or(|it| it == "deny") {
            self.add(check, span, Change::Ask, kind, format!("make {name} ask, not deny"));
        }
    }

    fn condition(&mut self, node: &'t Node, wanted: bool, kind: &Kind) {
        let (mut allowance, mut problems) = (Allowance::new(self.limits), Problems::default());
        let parsed =
            Parsed::new(("", node), (self.source, self.limits), &mut allowance, &mut problems);
        let Some(parsed) = parsed else { return };
        let found = parsed.loosenings(wanted);
        for edit in found.edits {
            let change = Change::Set(Content::String(edit.text));
            self.add(node, edit.span, change, kind.clone(), edit.message);
        }
        let lets = self.card.get("let").map(Node::members).unwrap_or_default();
        for (name, wanted) in found.names {
            let is_named = |key: &str| key.split('(').next().map(str::trim) == Some(&name);
            if let Some((_, body)) = lets.iter().find(|(key, _)| is_named(&key.value))
                && self.visited.insert((name, wanted))
            {
                self.condition(body, wanted, kind);
            }
        }
    }

    fn tool(&mut self, tool: &'t Node) {
        let name = quoted(word(tool, "name").unwrap_or_default());
        let keys = [
            ("permission", Kind::Call),
            ("tainted", Kind::Tainted),
            ("afterUnknown", Kind::AfterUnknown),
        ];
        for (key, kind) in keys {
            let Some(node) = tool.get(key) else { continue };
            let to = match node.as_str() {
                Some("allow") => continue,
                Some("deny") => "ask",
                _ => "allow",
            };
            let (what, change) = (format!("`{key}` of {name}"), Change::Set(string(to).content));
            self.add(node, node.span, change, kind.clone(), format!("make {what} `{to}`"));
            if let Some(require) = node.get("require") {
                self.soften(node, require.span, &what, kind.clone());
                self.condition(require, true, &kind);
            }
        }
        if let Some(schema) = tool.get("args") {
            self.schema(schema, &name);
        }
        self.rules_and_paths(tool);
    }

    /// It leaves out `not`, `if` and `oneOf`, under which a looser bound may refuse more.
    fn schema(&mut self, schema: &'t Node, name: &str) {
        for (key, value) in schema.members() {
            let key = key.value.as_str();
            let step = match key {
                "properties" | "patternProperties" | "dependentSchemas" | "$defs"
                | "definitions" => {
                    for (member, inner) in value.members() {
                        self.schema(inner, &format!("{} of {name}", quoted(&member.value)));
                    }
                    continue;
                }
                "items"
                | "prefixItems"
                | "additionalProperties"
                | "propertyNames"
                | "contains"
                | "allOf"
                | "anyOf"
                | "then"
                | "else" => {
                    value.items().iter().chain([value]).for_each(|it| self.schema(it, name));
                    continue;
                }
                _ if UPPER_BOUNDS.contains(&key) => Decimal::ONE,
                _ if LOWER_BOUNDS.contains(&key) => Decimal::NEGATIVE_ONE,
                _ => continue,
            };
            if let Some((to, change)) = moved(value, step) {
                let message = format!("move `{key}` for {name} to {to}");
                self.add(value, value.span, change, Kind::Call, message);
            }
        }
    }

    fn budget(&mut self, name: &str, span: Span, budget: &'t Node) {
        let Some(max) = budget.get("max").filter(|_| word(budget, "else") != Some("warn")) else {
            return;
        };
        self.add(budget, span, Change::Remove, Kind::Budget, format!("drop {name}"));
        self.soften(budget, span, name, Kind::Budget);
        let (how, change) = match (moved(max, Decimal::ONE), max.as_str()) {
            (Some((to, change)), _) => (format!("to {to}"), change),
            // The line break ends any comment.
            (None, Some(text)) => {
                ("by 1".into(), Change::Set(Content::String(format!("({text}\n) + 1"))))
            }
            (None, None) => return,
        };
        self.add(max, max.span, change, Kind::Budget, format!("raise {name} {how}"));
    }

    fn quorum(&mut self, name: &str, approvers: &'t Node) {
        let Some(count) = approvers.get("count") else { return };
        let Some((to, change)) = moved(count, Decimal::NEGATIVE_ONE) else { return };
        let roles = items(approvers, "roles").iter().filter_map(Node::as_str).map(Into::into);
        if let Ok(people @ 1..) = usize::try_from(to) {
            let message = format!("lower `count` of the approvers {} to {to}", quoted(name));
            self.add(count, count.span, change, Kind::Quorum(people, roles.collect()), message);
        }
    }
}
