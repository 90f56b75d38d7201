//! The name, severity and explanation of a lint or a load error.

use std::fmt;

use crate::Severity;
use crate::syntax::{Problem, Span};

/// A kind of finding: a lint or a load error.
///
/// It displays as its explanation, in Markdown.
#[derive(Debug)]
pub struct Code {
    pub(super) name: &'static str,
    pub(super) severity: Severity,
    pub(super) summary: &'static str,
    pub(super) explanation: &'static str,
    pub(super) examples: Option<Examples>,
}

#[derive(Debug)]
pub(super) struct Examples {
    pub(super) bad: &'static str,
    pub(super) mended: &'static str,
}

impl Code {
    /// Its name, such as `shell-tool`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// How serious it is. Every load error is an error, and so are a few lints.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Whether it is a lint, which a card that loads can have, rather than a load error.
    pub fn is_lint(&self) -> bool {
        self.examples.is_some()
    }

    /// What it finds, in one sentence.
    pub fn summary(&self) -> &str {
        self.summary
    }

    /// Why it matters, and what to do about it.
    pub fn explanation(&self) -> &str {
        self.explanation
    }

    /// For a lint, a card that trips it.
    pub fn bad_card(&self) -> Option<&str> {
        self.examples.as_ref().map(|examples| examples.bad)
    }

    /// For a lint, that card put right.
    pub fn mended_card(&self) -> Option<&str> {
        self.examples.as_ref().map(|examples| examples.mended)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, severity, summary, explanation, examples } = self;
        write!(f, "### {name}\n\n{severity}: {summary}\n\n{explanation}")?;
        let Some(Examples { bad, mended }) = examples else { return Ok(()) };
        write!(f, "\n\nThis card trips it:\n\n```json\n{bad}\n```")?;
        write!(f, "\n\nMended:\n\n```json\n{mended}\n```")
    }
}

/// A finding. The lint that reports it gives it a code and a severity.
pub(super) fn finding(span: Span, message: impl Into<String>) -> Problem {
    Problem::error("", span, message)
}
