//! What is wrong with a card, and where.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Source, Span, render};
use crate::base::text::{listed, near_miss, quoted};

/// How serious a [`Diagnostic`] is.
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

    pub(crate) fn into_error(mut self, source: &Arc<Source>) -> CardError {
        self.found.sort_by_key(|problem| problem.span);
        CardError(self.found.into_iter().map(|problem| Diagnostic::new(source, problem)).collect())
    }
}

/// One finding about a card: a load error or a lint.
///
/// It displays as a snippet of the card, and serialises as
/// `{code, severity, message, file, line, column, help?}`.
#[derive(Clone)]
pub struct Diagnostic {
    pub(crate) source: Arc<Source>,
    pub(crate) problem: Problem,
}

impl Diagnostic {
    pub(crate) fn new(source: &Arc<Source>, problem: Problem) -> Self {
        Self { source: Arc::clone(source), problem }
    }

    /// The kind of finding, such as `unknown-key`.
    pub fn code(&self) -> &str {
        self.problem.code
    }

    /// How serious it is.
    pub fn severity(&self) -> Severity {
        self.problem.severity
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.problem.message
    }

    /// Advice on the fix.
    pub fn help(&self) -> Option<&str> {
        self.problem.help.as_deref()
    }

    /// The card's file name.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.problem.span.line as usize
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> usize {
        self.source.column(self.problem.span)
    }

    /// The line and column just past the place.
    pub fn end(&self) -> (usize, usize) {
        let end = self.problem.span.range().end;
        let end = self.source.span(end..end);
        (end.line as usize, self.source.column(end))
    }

    /// The other places that are involved: each one's line, column and label.
    pub fn related(&self) -> impl Iterator<Item = (usize, usize, &str)> {
        let related = self.problem.related.iter();
        related.map(|(span, label)| (span.line as usize, self.source.column(*span), label.as_str()))
    }

    /// The snippet, with terminal colours.
    pub fn to_colored_string(&self) -> String {
        render::snippet(&self.source, &self.problem, true)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&render::snippet(&self.source, &self.problem, false))
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}: {}", self.file(), self.line(), self.code(), self.message())
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_struct("Diagnostic", 7)?;
        out.serialize_field("code", self.code())?;
        out.serialize_field("severity", &self.severity())?;
        out.serialize_field("message", self.message())?;
        out.serialize_field("file", self.file())?;
        out.serialize_field("line", &self.line())?;
        out.serialize_field("column", &self.column())?;
        if let Some(help) = self.help() {
            out.serialize_field("help", help)?;
        }
        out.end()
    }
}

/// Why a card does not load: all its errors, in the order of the text.
#[derive(Clone)]
pub struct CardError(Vec<Diagnostic>);

impl CardError {
    /// The errors; never empty.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl fmt::Display for CardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let snippets: Vec<String> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&snippets.join("\n\n"))
    }
}

/// As `Display`, so that `?` in `main` prints the snippets.
impl fmt::Debug for CardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the card does not load\n\n{self}")
    }
}

impl std::error::Error for CardError {}
