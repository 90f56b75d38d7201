//! What is wrong at one place of a card, as loading and linting collect it.

use std::collections::HashSet;
use std::fmt;

use super::Span;
use crate::base::text::{listed, near_miss, quoted};

/// How serious a [`Diagnostic`](crate::Diagnostic) is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing; fails nothing.
    Note,
    /// The card loads, but probably does not do what its author meant.
    Warning,
    /// The card does not load.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// A diagnostic that is not yet tied to its card's text.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub(crate) code: &'static str,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) span: Span,
    pub(crate) label: Option<String>,
    pub(crate) related: Vec<(Span, String)>,
    pub(crate) help: Option<String>,
}

impl Problem {
    pub(crate) fn error(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        let (severity, message) = (Severity::Error, message.into());
        Self { code, severity, message, span, label: None, related: Vec::new(), help: None }
    }

    /// Labels the place itself.
    pub(crate) fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Labels another place that is involved.
    pub(crate) fn also(mut self, span: Span, label: impl Into<String>) -> Self {
        self.related.push((span, label.into()));
        self
    }

    pub(crate) fn help(mut self, advice: impl Into<String>) -> Self {
        self.help = Some(advice.into());
        self
    }

    /// Advises the choice that `word` nearly is, or else lists the choices.
    pub(crate) fn suggest<'a>(
        self,
        word: &str,
        choices: impl IntoIterator<Item = &'a str, IntoIter: Clone>,
    ) -> Self {
        let choices = choices.into_iter();
        match (near_miss(word, choices.clone()), listed(choices)) {
            (Some(likely), _) => self.help(format!("did you mean {}?", quoted(likely))),
            (None, choices) if choices.is_empty() => self,
            (None, choices) => self.help(format!("the choices are {choices}")),
        }
    }
}

/// The problems found so far. A shared rule is checked once per tool, but reported once.
#[derive(Debug, Default)]
pub(crate) struct Problems {
    found: Vec<Problem>,
    reported: HashSet<(Span, String)>,
    pushes: usize,
}

impl Problems {
    /// More errors than this help nobody, and cost memory.
    const MOST: usize = 1_000;

    pub(crate) fn push(&mut self, problem: Problem) {
        self.pushes += 1;
        if !self.is_full() && self.reported.insert((problem.span, problem.message.clone())) {
            self.found.push(problem);
        }
    }

    /// Grows with every push, so that a step can tell whether it failed.
    pub(crate) fn count(&self) -> usize {
        self.pushes
    }

    pub(crate) fn is_full(&self) -> bool {
        self.found.len() >= Self::MOST
    }

    /// In the order of the text.
    pub(super) fn into_sorted(mut self) -> Vec<Problem> {
        self.found.sort_by_key(|problem| problem.span);
        self.found
    }
}
