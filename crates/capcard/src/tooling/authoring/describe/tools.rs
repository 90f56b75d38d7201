//! The tools, with those that get the same checks together.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use super::file::{SharedRules, lists, texts};
use super::markdown::{Item, Page, code, codes, expression, tool_count};
use super::rule::{WrittenRule, verb};
use super::{definitions, place, schema};
use crate::analysis::{Ask, asks, people};
use crate::card::policy::{Policy, Tool};
use crate::checks::resources::{Lists, Selector};
use crate::syntax::{Node, Problems};
use crate::{Check, Permission};

const READING_GUIDE: &str = "Tools that get the same checks are listed together. Checks are in the \
    order in which they run; the first that denies ends the call. In arguments, `?` marks what may \
    be left out, and names that are not listed are refused unless the schema allows them.";

pub(super) fn describe<'a>(page: &mut Page, policy: &'a Policy, shared: &SharedRules<'a>) {
    if policy.granted_tools().next().is_some() {
        page.block("## Granted tools");
        page.block(READING_GUIDE);
    }
    for (checks, tools) in grouped(policy.granted_tools(), |tool| checks(policy, tool, shared)) {
        let title = match &*tools {
            [first, _, _, _, ..] => format!("{} and {} more", code(first.name()), tools.len() - 1),
            few => codes(few.iter().map(|tool| tool.name())),
        };
        let signatures = Item::with(
            format!("{}:", tool_count(tools.len())),
            tools.iter().map(|tool| signature(tool)).collect(),
        );
        page.list(&format!("### {title}"), checks.into_iter().chain([signatures]));
    }
    let on_card = policy.tools.iter().filter(|tool| !tool.is_granted()).map(Tool::name);
    let defined = defined_names(policy);
    let only_defined =
        defined.iter().map(String::as_str).filter(|name| policy.tool(name).is_none());
    let denied = grouped(on_card.chain(only_defined), |name| denier(policy, name));
    page.list(
        "## Denied tools",
        denied.iter().map(|(by, names)| format!("{by}: {}", codes(names))),
    );
}

/// The names in the files of definitions.
fn defined_names(policy: &Policy) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for tree in definitions(policy).filter_map(|source| source.tree(&mut Problems::default())) {
        let tools = tree.get("tools").into_iter().flat_map(Node::items);
        names.extend(tools.filter_map(|tool| Some(tool.get("name")?.as_str()?.to_owned())));
    }
    names
}

/// What refuses a tool that is not granted.
fn denier(policy: &Policy, name: &str) -> String {
    if let Some(tool) = policy.tool(name).filter(|tool| !tool.is_denied_by_layer) {
        return format!(
            "By `permission: deny` in {}",
            code(&policy.sources.of(tool.name.span).name)
        );
    }
    match policy.files.iter().find_map(|file| file.denied.first_match(name)) {
        Some(pattern) => {
            format!("By {} in `denied` ({})", code(&pattern.value), place(policy, pattern.span))
        }
        None => "Defined, but not on the card".into(),
    }
}

/// The items that have each key, in the order in which the keys first come.
fn grouped<T: Copy, K: Eq + Hash>(
    items: impl Iterator<Item = T>,
    key: impl Fn(T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups = HashMap::<K, (usize, Vec<T>)>::new();
    for (position, item) in items.enumerate() {
        groups.entry(key(item)).or_insert((position, Vec::new())).1.push(item);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, (first, _))| *first);
    groups.into_iter().map(|(key, (_, items))| (key, items)).collect()
}

fn signature(tool: &Tool) -> String {
    let outline = |schema| code(&schema::outline(schema));
    let result = tool.result_schema().map(|it| format!(", and must return {}", outline(it)));
    let (name, arguments) = (code(tool.name()), outline(tool.arguments_schema()));
    format!("{name} takes {arguments}{}", result.unwrap_or_default())
}

fn checks<'a>(policy: &Policy, tool: &'a Tool, shared: &SharedRules<'a>) -> Vec<Item> {
    let kind = if tool.writes { "Write" } else { "Read" };
    let permission = match tool.permission {
        Permission::Ask => "**always asks** for approval",
        _ => "runs if it passes the checks",
    };
    let mut items = vec![Item::from(format!("{kind}; {permission}"))];
    if !tool.skills.is_empty() {
        items.push(format!("Needs one of the skills {}", codes(&tool.skills)).into());
    }
    items.push(source(policy, tool).into());
    items.extend(resources(policy, tool).into_iter().map(Item::from));
    items.extend(rules(policy, tool, shared));
    items.extend(after_rules(policy, tool).into_iter().map(Item::from));
    items.extend(who_answers(policy, tool));
    items.extend(shown(tool));
    items
}

fn source(policy: &Policy, tool: &Tool) -> String {
    if !policy.has_write_flags {
        return "Its source and taint are **not checked**, as the card has no write flags".into();
    }
    let tainted = match &tool.tainted {
        None => "no further check".to_owned(),
        Some(tainted) => {
            let unless =
                tainted.unless.as_ref().map(|it| format!(" unless {}", expression(&it.text.value)));
            format!("**{}**{}", verb(tainted.refusal.otherwise), unless.unwrap_or_default())
        }
    };
    match tool.is_guarded {
        true => format!("Denies a source other than the user. In a tainted session: {tainted}"),
        false => format!("In a tainted session: {tainted}"),
    }
}

fn resources(policy: &Policy, tool: &Tool) -> Vec<String> {
    let rules = &tool.resources;
    let line = |what, selectors: &[Selector], is_granted, has_list: fn(&Lists) -> bool| {
        let files = policy.files.iter().filter(|file| has_list(&file.lists));
        let files = codes(files.map(|file| &policy.sources.of(file.name.span).name));
        let arguments = codes(selectors.iter().map(|it| &it.name));
        match is_granted {
            true => format!("{what} in {arguments} must pass the lists in {files}"),
            false => format!("{what} in {arguments} are all denied, as the card allows none"),
        }
    };
    let mut lines = Vec::new();
    if rules.has_paths() {
        let has_list = |it: &Lists| it.path_allow.is_some() || it.path_deny.is_some();
        lines.push(line("Paths", &rules.paths, rules.card.path_allow.is_some(), has_list));
    }
    if rules.has_urls() {
        let has_list = |it: &Lists| it.host_allow.is_some();
        lines.push(line("URLs", &rules.urls, rules.card.host_allow.is_some(), has_list));
    }
    lines.extend(
        lists(&rules.own).map(|list| format!("{list} (its own list, which must also agree)")),
    );
    lines
}

/// Shared rules are named, and a tool's own are written out.
fn rules<'a>(policy: &Policy, tool: &'a Tool, shared: &SharedRules<'a>) -> Option<Item> {
    let warning = tool.warn_rules.iter().map(|it| (it.after, &it.rule));
    let mut all: Vec<_> = warning.chain(tool.rules.iter().enumerate()).collect();
    // The sort is stable, so a rule that warns stays ahead of the enforced one that follows it.
    all.sort_by_key(|&(earlier, _)| earlier);
    let (mut entries, mut has_own) = (Vec::new(), false);
    for rule in all.into_iter().map(|(_, rule)| WrittenRule::of_rule(rule)) {
        let number = shared.number(&rule);
        has_own |= number.is_none();
        entries.push(match number {
            Some(number) => format!("R{number} {}", code(rule.reason)),
            None => rule.in_words(policy),
        });
    }
    match has_own {
        _ if entries.is_empty() => None,
        true => Some(Item::with("Rules:", entries)),
        false => Some(format!("Rules: {}", entries.join(", ")).into()),
    }
}

fn after_rules(policy: &Policy, tool: &Tool) -> Vec<String> {
    let mut lines = Vec::new();
    let mut budgets: Vec<_> =
        tool.meters.iter().chain(&tool.warn_meters).map(|it| it.budget).collect();
    budgets.sort_unstable();
    let name = |&at: &usize| Some(format!("B{} {}", at + 1, code(&policy.budgets.get(at)?.name)));
    if !budgets.is_empty() {
        lines.push(format!(
            "Budgets: {}",
            budgets.iter().filter_map(name).collect::<Vec<_>>().join(", ")
        ));
    }
    if let Some(lock) = &tool.lock {
        lines.push(format!("One call at a time for each {}", expression(&lock.text.value)));
    }
    if let Some(after) = &tool.after_unknown {
        lines.push(format!("After an unknown outcome on that lock: **{}**", verb(after.otherwise)));
    }
    if !tool.marks.is_empty() {
        lines.push(format!("Marks: {}", codes(tool.marks.iter().map(|it| it.id.to_string()))));
    }
    lines.push(match tool.has_trusted_output {
        true => "Its output is **trusted**".into(),
        false => "Its output taints the session".into(),
    });
    for (name, value) in &tool.remember {
        lines.push(format!("Remembers {} as {}", expression(&value.text.value), code(name)));
    }
    if !tool.log.is_empty() {
        lines.push(format!("Logged in the clear: {}", codes(&tool.log)));
    }
    lines.extend(texts("Waived lints", &tool.waivers));
    lines
}

/// `None` if any answer will do for each of its asks.
fn who_answers(policy: &Policy, tool: &Tool) -> Option<Item> {
    let asks = asks(policy, tool);
    let line = |ask: &Ask<'_>| {
        let kind = match ask.check {
            Check::Rule => "The rule ",
            Check::Budget => "The budget ",
            _ => "",
        };
        let who = tool.approvers_at(ask.approvers).map_or("anyone".into(), |it| {
            let roles = it.roles.iter().map(|role| code(role)).collect();
            let not_by = it.not_by.as_ref().map(|it| expression(&it.text.value));
            format!("{}, which is {}", code(&it.name.value), people(it.count, roles, not_by))
        });
        format!("{kind}{}: {who}", code(ask.name))
    };
    let has_approvers = asks.iter().any(|ask| ask.approvers.is_some());
    has_approvers.then(|| Item::with("Who must answer:", asks.iter().map(line).collect()))
}

fn shown(tool: &Tool) -> Option<Item> {
    const TITLE: &str = "Approvers are shown these. An approval is bound to them, in the place of \
        the facts that rules of the tool's own file read:";
    let lines = tool
        .show
        .iter()
        .map(|(label, value)| format!("{}: {}", code(&label.value), expression(&value.text.value)));
    (!tool.show.is_empty()).then(|| Item::with(TITLE, lines.collect()))
}
