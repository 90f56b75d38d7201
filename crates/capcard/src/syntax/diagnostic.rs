//! What is wrong with a card, and where.

use std::fmt;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Fix, Problem, Problems, Severity, Source, Sources, render};

/// One finding about a card: a load error or a lint.
///
/// It displays as a snippet of the card, and serialises as
/// `{code, severity, message, file, line, column, help?, witness?, fixes?}`.
#[derive(Clone)]
pub struct Diagnostic {
    sources: Sources,
    pub(crate) problem: Problem,
}

impl Diagnostic {
    pub(crate) fn new(sources: &Sources, problem: Problem) -> Self {
        Self { sources: sources.clone(), problem }
    }

    fn source(&self) -> &Source {
        self.sources.of(self.problem.span)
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

    /// Events, as `capcard replay` takes them, whose last call the card allows and should not. It is
    /// empty if the linter found none.
    pub fn witness(&self) -> &[serde_json::Value] {
        &self.problem.witness
    }

    /// The name of the file that it is in.
    pub fn file(&self) -> &str {
        &self.source().name
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.problem.span.line as usize
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> usize {
        self.source().column(self.problem.span)
    }

    /// The line and column just past the place.
    pub fn end(&self) -> (usize, usize) {
        let end = self.problem.span.range().end;
        let end = self.source().span(end..end);
        (end.line as usize, self.source().column(end))
    }

    /// The other places in the same file that are involved: each one's line, column and label.
    pub fn related(&self) -> impl Iterator<Item = (usize, usize, &str)> {
        let in_this_file = self.related_locations().filter(|it| it.file == self.file());
        in_this_file.map(|it| (it.line, it.column, it.label))
    }

    /// The other places that are involved, in any of the card's files.
    pub fn related_locations(&self) -> impl Iterator<Item = Location<'_>> {
        self.problem.related.iter().map(|&(span, ref label)| {
            let source = self.sources.of(span);
            let (line, column) = (span.line as usize, source.column(span));
            Location { file: &source.name, line, column, label }
        })
    }

    /// The ways to mend it. Each call works them out anew, and parses the file to check them.
    pub fn fixes(&self) -> Vec<Fix> {
        self.problem.remedies.iter().filter_map(|it| Fix::new(&self.sources, it)).collect()
    }

    /// The snippet, with terminal colours.
    pub fn to_colored_string(&self) -> String {
        render::snippet(&self.sources, &self.problem, true)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&render::snippet(&self.sources, &self.problem, false))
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
        let fixes = self.fixes();
        if !fixes.is_empty() {
            out.serialize_field("fixes", &fixes)?;
        }
        if !self.witness().is_empty() {
            out.serialize_field("witness", self.witness())?;
        }
        out.end()
    }
}

/// Another place that is involved in a [`Diagnostic`].
#[derive(Debug, Clone, Copy)]
pub struct Location<'d> {
    file: &'d str,
    line: usize,
    column: usize,
    label: &'d str,
}

impl<'d> Location<'d> {
    /// The name of its file.
    pub fn file(&self) -> &'d str {
        self.file
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column, in characters from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// How it is involved.
    pub fn label(&self) -> &'d str {
        self.label
    }
}

/// Why a card does not load: all its errors, in the order of the text.
#[derive(Clone)]
pub struct CardError(Vec<Diagnostic>);

impl Problems {
    pub(crate) fn into_error(self, sources: impl Into<Sources>) -> CardError {
        let sources = sources.into();
        CardError(self.into_sorted().into_iter().map(|it| Diagnostic::new(&sources, it)).collect())
    }
}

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
