//! A layer: a file with no `tools`, which can only add checks to those of the file that has them.

use super::Loader;
use super::approvers::ToolApprovers;
use super::files::File;
use super::select::{Candidate, Selector};
use super::shared::{SharedParts, ToolParts};
use crate::base::text::quoted;
use crate::card::policy::{Denied, Permission, Tool, WarnRule};
use crate::checks::expr::{Expression, Site};
use crate::syntax::{Node, Problem, Problems};

/// Reports a second file with `tools`, and two files with one `name`.
pub(super) fn check_files(files: &[File], problems: &mut Problems) {
    let mut with_tools = files.iter().filter(|file| file.has_tools());
    if let Some(first) = with_tools.next() {
        for second in with_tools {
            let (one, other) = (quoted(&first.source.name), quoted(&second.source.name));
            problems.push(
                Problem::error(
                    "invalid-layer",
                    second.tree.key_span("tools"),
                    format!("both {one} and {other} have `tools`"),
                )
                .also(first.tree.key_span("tools"), "also here")
                .help(
                    "only one file grants tools; the others add checks, with `rules` and `denied`",
                ),
            );
        }
    }
    let names: Vec<_> =
        files.iter().filter_map(|it| it.tree.get("name").or(it.tree.get("assignment"))).collect();
    for (at, name) in names.iter().enumerate() {
        if let Some(text) = name.as_str()
            && let Some(first) = names.iter().take(at).find(|it| it.as_str() == Some(text))
        {
            problems.push(
                Problem::error("invalid-layer", name.span, format!("two files have the `name` {}", quoted(text)))
                    .also(first.span, "also here")
                    .help("rename one, or name the same file in both places; a name owns its budgets and marks"),
            );
        }
    }
}

/// Reports the keys that belong in the file with `tools`.
pub(super) fn check_keys(layer: &Node, is_alone: bool, problems: &mut Problems) {
    // The first release took `loops` and `skills` on a card with no `tools`.
    let keys = ["definitions", "instructions", "loops", "skills"].into_iter().take(if is_alone {
        2
    } else {
        4
    });
    for key in keys.filter(|key| layer.get(key).is_some()) {
        let message = format!("a file with no `tools` is a layer, which cannot have `{key}`");
        let problem = Problem::error("invalid-layer", layer.key_span(key), message);
        problems.push(problem.help("move it to the file with `tools`"));
    }
}

/// What a layer selects from. Another layer's `denied` has not applied yet, so it changes nothing here.
pub(super) fn selector<'t>(tools: &'t [Tool], denied: &Denied) -> Selector<'t> {
    let candidates = tools.iter().map(|tool| Candidate {
        name: tool.name(),
        writes: tool.writes,
        is_denied: !is_governed(tool, denied),
        args: Some(&tool.args),
    });
    Selector::new(candidates.collect(), true)
}

fn is_governed(tool: &Tool, denied: &Denied) -> bool {
    tool.is_granted() && denied.first_match(tool.name()).is_none()
}

/// Denies each granted tool that a layer's `denied` matches.
pub(super) fn deny(tools: &mut [Tool], denied: &Denied) {
    for tool in tools.iter_mut().filter(|tool| tool.is_granted()) {
        if let Some(pattern) = denied.first_match(tool.name()) {
            (tool.permission, tool.permission_span) = (Permission::Deny, pattern.span);
            tool.is_denied_by_layer = true;
        }
    }
}

impl Loader<'_, '_> {
    /// Adds the layer's checks after those that each tool has. Returns the expressions that apply
    /// to no tool, which are checked as far as they can be.
    pub(super) fn apply(
        &mut self,
        shared: &SharedParts,
        denied: &Denied,
        tools: &mut [Tool],
    ) -> Vec<Expression> {
        let (mut by_tool, mut has_granted_tools) = (shared.by_tool(), false);
        for tool in tools.iter_mut().filter(|tool| is_governed(tool, denied)) {
            has_granted_tools = true;
            let ToolParts { rules, budgets, marks } = by_tool.take(tool.name(), true);
            let site = Site { tool: &tool.name.value, args: Some(&tool.args), result: None };
            let mut rules = self.compile_rules(rules.into_iter(), site, None);
            let (mut meters, marks) =
                (self.meters(budgets.into_iter(), site), self.compile_marks(&marks, site));
            let approvers = &mut ToolApprovers::new(&mut tool.approvers);
            self.assign_approvers(
                (&mut rules, &mut meters),
                |at| shared.budget_at(at),
                None,
                site,
                approvers,
            );
            let earlier = tool.rules.len();
            let warning =
                rules.warning.into_iter().map(|it| WarnRule { after: earlier + it.after, ..it });
            tool.warn_rules.extend(warning);
            tool.rules.extend(rules.enforced);
            tool.meters.extend(meters.enforced);
            tool.warn_meters.extend(meters.warning);
            tool.marks.extend(marks);
        }
        self.check_unapplied(shared.unapplied(has_granted_tools))
    }

    fn check_unapplied(
        &mut self,
        ToolParts { rules, budgets, marks }: ToolParts<'_>,
    ) -> Vec<Expression> {
        let site = Site { tool: "", args: None, result: None };
        let rules = self.compile_rules(rules.into_iter(), site, None);
        let (meters, marks) =
            (self.meters(budgets.into_iter(), site), self.compile_marks(&marks, site));
        let rules = rules.enforced.iter().chain(rules.warning.iter().map(|it| &it.rule));
        let meters = meters.enforced.iter().chain(&meters.warning);
        (rules.flat_map(|rule| rule.expressions()))
            .chain(meters.flat_map(|meter| meter.expressions()))
            .chain(marks.iter().flat_map(|mark| &mark.when))
            .cloned()
            .collect()
    }
}
