//! Collects what the lints find, less what the card waives.

use std::collections::{HashMap, HashSet};

use super::Code;
use crate::Diagnostic;
use crate::card::policy::{Policy, Tool};
use crate::syntax::{Problem, Span, Text};

pub(super) struct Findings<'p> {
    policy: &'p Policy,
    /// The card's own waivers.
    waivers: HashMap<&'p str, Span>,
    used_waivers: HashSet<Span>,
    found: Vec<Problem>,
    /// A finding that several tools share is reported once.
    reported: HashSet<(&'static str, Span, String)>,
}

/// Takes the findings of one lint.
pub(super) struct Report<'f, 'p> {
    findings: &'f mut Findings<'p>,
    code: &'static Code,
}

/// A finding. The lint that reports it gives it a code and a severity.
pub(super) fn finding(span: Span, message: impl Into<String>) -> Problem {
    Problem::error("", span, message)
}

impl<'p> Findings<'p> {
    pub(super) fn new(policy: &'p Policy) -> Self {
        let waivers = policy
            .files
            .iter()
            .flat_map(|it| &it.waivers)
            .map(|code| (code.value.as_str(), code.span))
            .collect();
        let (used_waivers, found, reported) = Default::default();
        Self { policy, waivers, used_waivers, found, reported }
    }

    pub(super) fn of(&mut self, code: &'static Code) -> Report<'_, 'p> {
        Report { findings: self, code }
    }

    pub(super) fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        self.found.sort_by_key(|problem| problem.span);
        let source = &self.policy.sources;
        self.found.into_iter().map(|problem| Diagnostic::new(source, problem)).collect()
    }
}

impl Report<'_, '_> {
    /// A finding that the tool or the card may waive.
    pub(super) fn on_tool(&mut self, tool: &Tool, problem: Problem) {
        match tool.waivers.iter().find(|waiver| waiver.value == self.code.name) {
            Some(waiver) => _ = self.findings.used_waivers.insert(waiver.span),
            None => self.on_card(problem),
        }
    }

    /// A finding that the card may waive.
    pub(super) fn on_card(&mut self, problem: Problem) {
        match self.findings.waivers.get(self.code.name) {
            Some(&waiver) => _ = self.findings.used_waivers.insert(waiver),
            None => self.unwaivable(problem),
        }
    }

    pub(super) fn on_either(&mut self, tool: Option<&Tool>, problem: Problem) {
        match tool {
            Some(tool) => self.on_tool(tool, problem),
            None => self.on_card(problem),
        }
    }

    pub(super) fn unwaivable(&mut self, problem: Problem) {
        let Code { name: code, severity, .. } = *self.code;
        if self.findings.reported.insert((code, problem.span, problem.message.clone())) {
            self.findings.found.push(Problem { code, severity, ..problem });
        }
    }

    /// Whether it has silenced a finding of a lint that ran before.
    pub(super) fn has_used(&self, waiver: &Text) -> bool {
        self.findings.used_waivers.contains(&waiver.span)
    }
}
