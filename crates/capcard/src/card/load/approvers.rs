//! `approvers`, which say who must answer an ask, and a tool's `show`.

use std::collections::HashMap;

use super::Loader;
use super::budget::Meters;
use super::rule::Rules;
use crate::base::json::{Kinds, Number};
use crate::base::text::quoted;
use crate::base::verdict::ApproversAt;
use crate::card::policy::{Approvers, Budget, Otherwise};
use crate::checks::expr::{Expr, Expression, Parsed, Site};
use crate::syntax::{Content, Node, Problem, Problems, Text};

/// More people than this cannot be meant.
const MOST_PEOPLE: i64 = 100;

/// One file's `approvers`.
#[derive(Default)]
pub(super) struct FileApprovers {
    all: Vec<ParsedApprovers>,
    positions: HashMap<String, u32>,
}

struct ParsedApprovers {
    name: Text,
    roles: Vec<String>,
    count: u32,
    not_by: Option<Parsed>,
    is_named: bool,
    is_compiled: bool,
}

/// The approvers of one tool, as one file adds to them.
pub(super) struct ToolApprovers<'t> {
    all: &'t mut Vec<Approvers>,
    /// From a position in the file to one in `all`.
    added: HashMap<u32, u32>,
}

impl<'t> ToolApprovers<'t> {
    pub(super) fn new(all: &'t mut Vec<Approvers>) -> Self {
        Self { all, added: HashMap::new() }
    }
}

fn roles(node: &Node, problems: &mut Problems) -> Vec<String> {
    let Some(listed) = node.texts("roles", problems) else { return Vec::new() };
    if listed.is_empty() {
        let problem = Problem::error(
            "invalid-value",
            node.key_span("roles"),
            "`roles` is `[]`, so nobody could approve",
        );
        problems.push(problem.help("name a role, or leave `roles` out for any named person"));
    }
    for role in listed.iter().filter(|it| it.value.is_empty() || it.value.trim() != it.value) {
        let message =
            format!("the role {} is empty, or has a space at its edge", quoted(&role.value));
        problems.push(Problem::error("invalid-value", role.span, message));
    }
    let mut roles: Vec<_> = listed.into_iter().map(|role| role.value).collect();
    roles.sort_unstable();
    roles.dedup();
    roles
}

fn count(node: &Node, problems: &mut Problems) -> u32 {
    let Some(count) = node.get("count") else { return 1 };
    if let Content::Number(Number::Int(people @ 1..=MOST_PEOPLE)) = count.content {
        return u32::try_from(people).unwrap_or(u32::MAX);
    }
    problems.push(
        count.mismatch("count", &format!("a whole number of people, from 1 to {MOST_PEOPLE}")),
    );
    u32::MAX
}

impl Loader<'_, '_> {
    pub(super) fn load_approvers(&mut self, card: &Node) {
        for (position, (name, node)) in (0..).zip(card.entries("approvers", self.problems)) {
            node.is_object_of(
                "an entry of `approvers`",
                &["roles", "count", "notBy"],
                self.problems,
            );
            let (roles, count) = (roles(node, self.problems), count(node, self.problems));
            let (name, not_by) = (name.clone(), self.parse(node, "notBy"));
            self.approvers.positions.insert(name.value.clone(), position);
            self.approvers.all.push(ParsedApprovers {
                name,
                roles,
                count,
                not_by,
                is_named: false,
                is_compiled: false,
            });
        }
    }

    /// The position in this file of those that a tool names.
    pub(super) fn named_approvers(&mut self, node: &Node) -> ApproversAt {
        let name = node.text("approvers", self.problems)?;
        let position = self.approvers.positions.get(&name.value).copied();
        if let Some(named) = position.and_then(|at| self.approvers.all.get_mut(at as usize)) {
            named.is_named = true;
            return position;
        }
        let message = format!("this file has no approvers {}", quoted(&name.value));
        let problem = Problem::error("unknown-name", name.span, message);
        let problem = problem.help("declare them under `approvers`; another file's are its own");
        let known = || self.approvers.all.iter().map(|it| it.name.value.as_str());
        self.problems.push(self.problems.advised(problem, &name.value, known));
        None
    }

    /// As [`Self::named_approvers`], for a rule or a budget.
    pub(super) fn approvers_of_ask(&mut self, node: &Node, otherwise: Otherwise) -> ApproversAt {
        if otherwise != Otherwise::Ask && node.get("approvers").is_some() {
            let message = "`approvers` does nothing on a check that does not ask";
            let problem = Problem::error("invalid-value", node.key_span("approvers"), message);
            self.problems.push(problem.help("add `else: ask`, or remove `approvers`"));
        }
        self.named_approvers(node)
    }

    /// Turns each ask's position in this file into one among the tool's approvers. An ask that names
    /// none gets `default`.
    pub(super) fn assign_approvers<'b>(
        &mut self,
        (rules, meters): (&mut Rules, &mut Meters),
        budget_at: impl Fn(usize) -> Option<&'b Budget>,
        default: ApproversAt,
        site: Site<'_>,
        tool: &mut ToolApprovers<'_>,
    ) {
        let rules = rules.enforced.iter_mut().filter(|it| it.refusal.otherwise == Otherwise::Ask);
        let asks =
            |position| budget_at(position).is_some_and(|it| it.refusal.otherwise == Otherwise::Ask);
        let meters = meters.enforced.iter_mut().filter(|it| asks(it.budget));
        for approvers in rules.map(|it| &mut it.approvers).chain(meters.map(|it| &mut it.approvers))
        {
            *approvers = self.add_approvers(approvers.or(default), site, tool);
        }
    }

    /// Compiles those at a position in this file for a tool, once, and gives their position there.
    pub(super) fn add_approvers(
        &mut self,
        position: ApproversAt,
        site: Site<'_>,
        tool: &mut ToolApprovers<'_>,
    ) -> ApproversAt {
        let position = position?;
        if let Some(&added) = tool.added.get(&position) {
            return Some(added);
        }
        let added = u32::try_from(tool.all.len()).ok()?;
        tool.all.push(self.compile_approvers(position as usize, site)?);
        tool.added.insert(position, added);
        Some(added)
    }

    /// `None` only after an error.
    fn compile_approvers(&mut self, position: usize, site: Site<'_>) -> Option<Approvers> {
        let parsed = self.approvers.all.get_mut(position)?;
        parsed.is_compiled = true;
        let (name, roles, count) = (parsed.name.clone(), parsed.roles.clone(), parsed.count);
        // It is put back below. Compiling needs the whole loader.
        let text = parsed.not_by.take();
        let wanted = ("notBy", Kinds::STRING | Kinds::NUMBER | Kinds::LIST);
        let not_by = text.as_ref().and_then(|text| self.compile_shared(text, site, wanted));
        self.approvers.all.get_mut(position)?.not_by = text;
        let bytes = name.value.len() + roles.iter().map(|role| 32 + role.len()).sum::<usize>();
        self.spend(2 * size_of::<Approvers>() + bytes, name.span).then_some(Approvers {
            name,
            roles,
            count,
            not_by,
        })
    }

    /// The names that nothing uses, and each `notBy` that applies to no tool, checked as far as it can be.
    pub(super) fn finish_approvers(&mut self) -> (Vec<Text>, Vec<Expression>) {
        let all = self.approvers.all.iter();
        let unused = all.clone().filter(|it| !it.is_named).map(|it| it.name.clone()).collect();
        let idle: Vec<_> =
            all.enumerate().filter(|(_, it)| !it.is_compiled).map(|(at, _)| at).collect();
        let site = Site { tool: "", args: None, result: None };
        (
            unused,
            idle.into_iter().filter_map(|at| self.compile_approvers(at, site)?.not_by).collect(),
        )
    }

    pub(super) fn show(&mut self, tool: &Node, site: Site<'_>) -> Vec<(Text, Expression)> {
        let entries = tool.entries("show", self.problems).iter().filter_map(|(label, node)| {
            let parsed = self.parse_value(node, &label.value)?;
            let expression =
                self.names.compile(&parsed, site, ("show", Kinds::ANY), self.problems)?;
            let mut reads_now = false;
            expression.expr.walk(&mut |part| reads_now |= matches!(part, Expr::Now));
            if reads_now {
                let message = format!("{} in `show` may not read `now`", quoted(&label.value));
                let problem = Problem::error("invalid-value", node.span, message);
                self.problems.push(
                    problem.help("an approval is bound to what was shown, so it would never hold"),
                );
            }
            Some((label.clone(), expression))
        });
        entries.collect()
    }
}
