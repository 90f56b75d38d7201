//! What one file declares, each part stated once.

use std::collections::HashMap;

use super::markdown::{Item, Page, code, codes, expression, tool_count};
use super::rule::{WrittenRule, expression_text, verb};
use super::{place, schema};
use crate::analysis::people;
use crate::base::mark_id::MarkId;
use crate::card::policy::{CardFile, Policy, Tool};
use crate::checks::resources::Lists;
use crate::syntax::{Node, Text};

/// Numbers the rules at the top of the files, so that a tool can refer to them.
pub(super) struct SharedRules<'a> {
    numbers: HashMap<WrittenRule<'a>, usize>,
    /// How many granted tools have each rule.
    uses: HashMap<WrittenRule<'a>, usize>,
}

impl<'a> SharedRules<'a> {
    pub(super) fn new(policy: &'a Policy, trees: impl Iterator<Item = &'a Node>) -> Self {
        let (mut numbers, mut uses) = (HashMap::new(), HashMap::new());
        for rule in trees.flat_map(|tree| items(tree, "rules")).filter_map(WrittenRule::of_node) {
            let next = numbers.len() + 1;
            numbers.entry(rule).or_insert(next);
        }
        for tool in policy.granted_tools() {
            for rule in tool.rules.iter().chain(tool.warn_rules.iter().map(|it| &it.rule)) {
                *uses.entry(WrittenRule::of_rule(rule)).or_default() += 1;
            }
        }
        Self { numbers, uses }
    }

    /// `None` for a tool's own rule.
    pub(super) fn number(&self, rule: &WrittenRule<'a>) -> Option<usize> {
        self.numbers.get(rule).copied()
    }
}

fn items<'n>(node: &'n Node, key: &str) -> &'n [Node] {
    node.get(key).map_or(&[], Node::items)
}

fn members<'n>(node: &'n Node, key: &str) -> &'n [(Text, Node)] {
    node.get(key).map_or(&[], Node::members)
}

fn written(node: &Node) -> String {
    expression(&expression_text(node))
}

/// The `approvers` that a rule or a budget names.
fn answered_by(node: &Node) -> Option<String> {
    Some(format!("Answered by {}", code(node.get("approvers")?.as_str()?)))
}

pub(super) fn describe<'a>(
    page: &mut Page,
    policy: &Policy,
    file: &CardFile,
    tree: &'a Node,
    shared: &SharedRules<'a>,
) {
    let (section, mut body) = (Section { policy, file, tree }, Page::default());
    if let Some(description) = &file.description {
        body.block(&code(&description.split_whitespace().collect::<Vec<_>>().join(" ")));
    }
    let facts = members(tree, "facts").iter().map(|(name, node)| {
        format!("{}: {}", code(&name.value), code(&schema::outline(&node.to_json().to_value())))
    });
    body.list("### Facts", facts);
    let denied = texts("Denied tools", &file.denied.patterns);
    body.list("### Lists", denied.into_iter().chain(lists(&file.lists)));
    let lets = members(tree, "let").iter();
    body.list(
        "### Named expressions",
        lets.map(|(name, it)| format!("{} is {}", code(&name.value), written(it))),
    );
    body.list("### Approvers", section.approvers());
    body.list("### Groups", section.groups());
    body.list("### Marks", section.marks());
    body.list("### Rules", section.rules(shared));
    body.list("### Budgets", section.budgets());
    body.list("### Waived lints", file.waivers.iter().map(|it| code(&it.value)));
    if !body.0.is_empty() {
        page.block(&format!("## In {}", code(&policy.sources.of(file.name.span).name)));
        page.block(body.0.trim_end());
    }
}

/// `None` if there are none.
pub(super) fn texts(label: &str, texts: &[Text]) -> Option<String> {
    (!texts.is_empty()).then(|| format!("{label}: {}", codes(texts.iter().map(|it| &it.value))))
}

pub(super) fn lists(lists: &Lists) -> impl Iterator<Item = String> {
    let all = [
        ("Allowed paths", lists.path_allow.as_ref().map(|list| &list.patterns)),
        ("Denied paths", lists.path_deny.as_ref().map(|list| &list.patterns)),
        ("Allowed hosts", lists.host_allow.as_ref().map(|list| &list.patterns)),
    ];
    all.into_iter().filter_map(|(label, patterns)| {
        Some(format!("{label}: {}", codes(patterns?.iter().map(|it| &it.value))))
    })
}

struct Section<'a, 'n> {
    policy: &'a Policy,
    file: &'a CardFile,
    tree: &'n Node,
}

impl<'n> Section<'_, 'n> {
    /// The `tools` of a rule, a budget or a mark as written, and how many tools that comes to.
    fn applies_to(&self, node: &Node, count: usize) -> String {
        let selectors = match node.get("tools") {
            Some(list) => codes(list.items().iter().filter_map(Node::as_str)),
            None => "every tool".into(),
        };
        match self.policy.tools.is_empty() {
            true => format!("Applies to {selectors}"),
            false => format!("Applies to {selectors} ({})", tool_count(count)),
        }
    }

    fn count(&self, has_it: impl Fn(&Tool) -> bool) -> usize {
        self.policy.granted_tools().filter(|tool| has_it(tool)).count()
    }

    fn approvers(&self) -> Vec<String> {
        let entry = |(name, node): &(Text, Node)| {
            let count = node.get("count").and_then(|it| expression_text(it).parse().ok());
            let roles = items(node, "roles").iter().filter_map(Node::as_str).map(code);
            let who = people(count.unwrap_or(1), roles.collect(), node.get("notBy").map(written));
            format!("{} ({}): {who}", code(&name.value), place(self.policy, name.span))
        };
        members(self.tree, "approvers").iter().map(entry).collect()
    }

    fn groups(&self) -> Vec<Item> {
        let group = |(name, node): &(Text, Node)| {
            let list = |key| Some(codes(node.get(key)?.items().iter().filter_map(Node::as_str)));
            let writes = node.get("writes").map(|it| it.to_json().to_value() == true);
            let conditions = [
                Some(writes.map_or("tools", |it| if it { "writes" } else { "reads" }).to_owned()),
                list("tools").map(|names| format!("named {names}")),
                list("hasArgs").map(|names| format!("with the arguments {names}")),
                list("except").map(|names| format!("except {names}")),
            ];
            let conditions: Vec<_> = conditions.into_iter().flatten().collect();
            let group = self.file.groups.iter().find(|it| it.name.value == name.value);
            let tools = group.iter().flat_map(|group| &group.tools);
            let tools: Vec<_> = tools.filter(|it| self.policy.granted_tool(it).is_some()).collect();
            let found = format!("{}: {}", tool_count(tools.len()), codes(&tools));
            let below = if self.policy.tools.is_empty() { Vec::new() } else { vec![found] };
            Item::with(
                format!("{}: {}", code(&format!("@{}", name.value)), conditions.join(" ")),
                below,
            )
        };
        members(self.tree, "groups").iter().map(group).collect()
    }

    fn marks(&self) -> Vec<Item> {
        let mark = |(name, node): &(Text, Node)| {
            let id = MarkId {
                card: self.file.name.value.as_str().into(),
                name: name.value.as_str().into(),
            };
            let when =
                node.get("when").map(|it| format!(", when {} is true or fails", written(it)));
            let count = self.count(|tool| tool.marks.iter().any(|mark| mark.id == id));
            let (place, when) = (place(self.policy, name.span), when.unwrap_or_default());
            let text = format!(
                "{} ({place}): set for good once a call starts{when}",
                code(&id.to_string())
            );
            Item::with(text, vec![self.applies_to(node, count)])
        };
        members(self.tree, "marks").iter().map(mark).collect()
    }

    fn rules(&self, shared: &SharedRules<'n>) -> Vec<Item> {
        let rule = |node| {
            let rule = WrittenRule::of_node(node)?;
            let text = format!("**R{}** {}", shared.number(&rule)?, rule.in_words(self.policy));
            let count = shared.uses.get(&rule).copied().unwrap_or(0);
            let below = [self.applies_to(node, count)].into_iter().chain(answered_by(node));
            Some(Item::with(text, below.collect()))
        };
        items(self.tree, "rules").iter().filter_map(rule).collect()
    }

    fn budgets(&self) -> Vec<Item> {
        let all = self.policy.budgets.iter().enumerate();
        let own = all.filter(|(_, budget)| budget.card == self.file.name.value);
        let budgets = own.filter_map(|(position, budget)| {
            let node = self.tree.get("budgets")?.get(&budget.name)?;
            let part = |key| node.get(key).map(written);
            let amount = part("of").map_or("calls".into(), |of| format!("in the sum of {of}"));
            let scope = part("per").map_or("in a session".into(), |per| format!("for each {per}"));
            let window = part("window").map(|it| format!(" within {it}")).unwrap_or_default();
            let text = format!(
                "**B{}** {} ({}): **{}** with {} above {} {amount} {scope}{window}",
                position + 1,
                code(&budget.name),
                place(self.policy, budget.refusal.span),
                verb(budget.refusal.otherwise),
                code(&budget.refusal.reason),
                part("max")?,
            );
            let count = self.count(|tool| {
                tool.meters.iter().chain(&tool.warn_meters).any(|it| it.budget == position)
            });
            let mut below = vec![self.applies_to(node, count)];
            below.extend(answered_by(node));
            if self.file.is_layer && node.get("per").is_some() {
                below.push("Every card with this layer shares its counters, on one store".into());
            }
            Some(Item::with(text, below))
        });
        budgets.collect()
    }
}
