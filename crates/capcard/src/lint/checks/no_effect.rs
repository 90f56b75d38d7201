use std::collections::HashSet;

use super::*;
use crate::analysis::asks;
use crate::base::json::Kinds;
use crate::base::span::Span;
use crate::card::policy::Tool;

pub(super) const LINT: Code = Code {
    name: "no-effect",
    severity: Severity::Warning,
    summary: "A part of the card can never apply.",
    explanation: "\
        A `halt` with no condition, a skill with no tool that can run, a budget or a mark that has \
        none, a tool's `approvers` or `show` that no ask uses, or a `required` or an `if` that names \
        an argument which no call can have. \
        The last is usually a misspelling.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {
      "properties": {"archived": {"type": "boolean"}, "year": {"type": "integer"}},
      "if": {"required": ["archive"]},
      "then": {"required": ["year"]}
    }
  }]
}"#;

const MENDED: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {
      "properties": {"archived": {"type": "boolean"}, "year": {"type": "integer"}},
      "if": {"required": ["archived"]},
      "then": {"required": ["year"]}
    }
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    let halt = &policy.halt;
    if halt.is_written && halt.on.is_empty() && halt.after_calls.is_none() {
        report.on_card(finding(halt.span, "this never halts").help("give `on` or `afterCalls`"));
    }
    let (mut skills, mut budgets, mut marks) = (HashSet::new(), HashSet::new(), HashSet::new());
    for tool in context.offered_tools() {
        skills.extend(tool.skills.iter().map(|name| name.as_str()));
        budgets.extend(tool.meters.iter().chain(&tool.warn_meters).map(|meter| meter.budget));
        marks.extend(tool.marks.iter().map(|mark| mark.span));
    }
    for granted in &context.granted {
        check_approval_keys(context, granted.tool, report);
        for position in &granted.positions {
            for (name, span, declared) in impossible_names(context, position) {
                let tool = quoted(granted.tool.name());
                let message = format!("no call of {tool} can have {}", quoted(name));
                let problem = finding(span, message).help("declare it under `properties`");
                report.on_tool(granted.tool, problem.suggest(name, declared));
            }
        }
    }
    for (name, skill) in policy.skills.iter().filter(|(name, _)| !skills.contains(name.as_str())) {
        let message = format!("the skill {} has no tool that can run", quoted(name));
        report.on_card(finding(skill.span, message).help("list a granted tool, or remove it"));
    }
    for mark in context.tools_file().iter().flat_map(|file| &file.marks) {
        if !marks.contains(&mark.span) {
            let message = format!("no tool that can run sets the mark {}", quoted(&mark.value));
            report.on_card(finding(mark.span, message).help("list a granted tool, or remove it"));
        }
    }
    for (at, budget) in policy.budgets.iter().enumerate() {
        // A layer serves many cards, and this one need not have its tools.
        if budgets.contains(&at) || context.is_in_layer(budget.refusal.span) {
            continue;
        }

        let message = format!("the budget {} counts no tool that can run", quoted(&budget.name));
        let problem = finding(budget.refusal.span, message);
        report.on_card(problem.help("list a granted tool, or remove it"));
    }
}

fn check_approval_keys(context: &LintContext<'_>, tool: &Tool, report: &mut Report<'_, '_>) {
    if !tool.has_approval_terms() {
        return;
    }
    let (asks, name) = (asks(context.policy, tool), quoted(tool.name()));
    let mut add = |key, message: String, help: &'static str| {
        let span = context.beside(tool.name.span, key).unwrap_or(tool.name.span);
        report.on_tool(tool, finding(context.key_of(span), message).help(help));
    };
    let help = "add `permission: ask` or a rule with `else: ask`, or remove it";
    if tool.own_approvers.is_some() && asks.iter().all(|ask| ask.approvers != tool.own_approvers) {
        add("approvers", format!("no ask of {name} goes to its `approvers`"), help);
    }
    if !tool.show.is_empty() && asks.is_empty() {
        add("show", format!("{name} never asks, so nobody sees its `show`"), help);
    }
}

/// The names that a closed object refuses, though its `required` or `if` speaks of them.
fn impossible_names<'p>(
    context: &LintContext<'_>,
    position: &SchemaPosition<'p>,
) -> Vec<(&'p str, Span, Option<&'p str>)> {
    let (schema, map) = (position.place.schema, position.place.as_kind(Kinds::MAP));
    let conditions = map.shapes().filter_map(|shape| shape.condition).map(|id| schema.shape(id));
    let mut found = Vec::new();
    for shape in map.shapes().chain(conditions) {
        let required = shape.required.iter().map(|name| (name, "required"));
        let named = required.chain(shape.declared().iter().map(|(name, _)| (name, "properties")));
        for (name, keyword) in named.filter(|(name, _)| map.member(name).is_none()) {
            let meant = crate::base::text::near_miss(name, map.names());
            found.push((name.as_str(), context.keyword(shape, keyword), meant));
        }
    }
    found
}
