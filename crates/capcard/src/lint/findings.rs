//! Collects what the lints find, less what the card waives.
//!
//! A waiver covers its own file. So that a card can be made clean without editing its bases, what
//! is wrong with a base's check only for one of the card's tools is reported at that tool.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::Code;
use super::context::LintContext;
use crate::Diagnostic;
use crate::analysis::Sought;
use crate::base::text::quoted;
use crate::card::policy::Tool;
use crate::syntax::{Problem, Span, Text};

pub(super) struct Findings<'p> {
    context: &'p LintContext<'p>,
    used_waivers: HashSet<Span>,
    found: Vec<Found>,
    /// The position of each in `found`, by its code, its place and its message less the tool's name.
    reported: HashMap<(&'static str, Span, String), usize>,
}

struct Found {
    problem: Problem,
    /// The tools that it concerns, unless it is within the entry of its only tool.
    tools: Vec<String>,
}

/// Takes the findings of one lint.
pub(super) struct Report<'f, 'p> {
    findings: &'f mut Findings<'p>,
    code: &'static Code,
}

impl<'p> Findings<'p> {
    pub(super) fn new(context: &'p LintContext<'p>) -> Self {
        let (used_waivers, found, reported) = Default::default();
        Self { context, used_waivers, found, reported }
    }

    pub(super) fn of(&mut self, code: &'static Code) -> Report<'_, 'p> {
        Report { findings: self, code }
    }

    pub(super) fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        let sources = &self.context.policy.sources;
        for Found { problem, .. } in &mut self.found {
            // A finding in a base has moved to its tool.
            if let Some((span, value, part)) = problem.part.take().map(|it| *it)
                && span == problem.span
            {
                problem.span = sources.of(span).align(&Text { value, span }).span(part);
            }
        }
        self.found.sort_by_key(|found| found.problem.span);
        let problems = self.found.into_iter().map(|it| it.problem.concerning(&it.tools));
        problems.map(|problem| Diagnostic::new(sources, problem)).collect()
    }
}

impl Report<'_, '_> {
    /// A finding about one tool. Findings that differ only in the tool are reported as one.
    pub(super) fn on_tool(&mut self, tool: &Tool, mut problem: Problem) {
        let (context, place) = (self.findings.context, problem.span);
        if context.is_in_layer(place) && self.file_waives(place) {
            return;
        }
        if context.is_in_base(place) {
            let label = problem.label.take().unwrap_or_else(|| "a base has this".to_owned());
            problem.related.insert(0, (place, label));
            problem.span = tool.name.span;
        }
        let is_in_tools_file = !context.is_in_layer(problem.span);
        if is_in_tools_file && (self.is_among(&tool.waivers) || self.file_waives(problem.span)) {
            return;
        }
        let (name, is_shared) = (tool.name(), !context.is_in_entry(tool, place));
        let message = problem.message.replacen(&quoted(name), "", 1);
        if let Some(Found { tools, .. }) = self.add(place, message, problem)
            && is_shared
            && tools.last().is_none_or(|last| last != name)
        {
            tools.push(name.to_owned());
        }
    }

    /// A finding that the file which it is in may waive.
    pub(super) fn on_card(&mut self, problem: Problem) {
        if !self.file_waives(problem.span) {
            self.unwaivable(problem);
        }
    }

    pub(super) fn on_either(&mut self, tool: Option<&Tool>, problem: Problem) {
        match tool {
            Some(tool) => self.on_tool(tool, problem),
            None => self.on_card(problem),
        }
    }

    /// A finding that only the file which holds `list` may waive.
    pub(super) fn on_list(&mut self, list: Span, problem: Problem) {
        if !self.file_waives(list) {
            self.unwaivable(problem);
        }
    }

    pub(super) fn unwaivable(&mut self, problem: Problem) {
        self.add(problem.span, problem.message.clone(), problem);
    }

    /// As [`LintContext::witness`], but none where the finding is waived: the search is most of a lint's time.
    pub(super) fn witness(&self, sought: &Sought<'_>) -> Vec<serde_json::Value> {
        let (context, tool) = (self.findings.context, sought.tool);
        let of_file = context.policy.file_of(tool.name.span).into_iter().flat_map(|it| &it.waivers);
        let is_waived = of_file.chain(&tool.waivers).any(|waiver| waiver.value == self.code.name);
        if is_waived { Vec::new() } else { context.witness(sought) }
    }

    /// Whether it has silenced a finding of a lint that ran before.
    pub(super) fn has_used(&self, waiver: &Text) -> bool {
        self.findings.used_waivers.contains(&waiver.span)
    }

    fn add(&mut self, place: Span, message: String, problem: Problem) -> Option<&mut Found> {
        let Code { name: code, severity, .. } = *self.code;
        let Findings { found, reported, .. } = &mut *self.findings;
        match reported.entry((code, place, message)) {
            Entry::Occupied(known) => found.get_mut(*known.get()),
            Entry::Vacant(slot) => {
                slot.insert(found.len());
                let problem = Problem { code, severity, ..problem };
                found.push(Found { problem, tools: Vec::new() });
                found.last_mut()
            }
        }
    }

    fn file_waives(&mut self, place: Span) -> bool {
        let file = self.findings.context.policy.file_of(place);
        file.is_some_and(|file| self.is_among(&file.waivers))
    }

    /// Whether one of `waivers` names this lint. That one then counts as used.
    fn is_among(&mut self, waivers: &[Text]) -> bool {
        let waiver = waivers.iter().find(|waiver| waiver.value == self.code.name);
        self.findings.used_waivers.extend(waiver.map(|waiver| waiver.span));
        waiver.is_some()
    }
}
