//! What is wrong at one place of a card, as loading and linting collect it.

use std::collections::HashMap;
use std::fmt;

use super::{Edit, Remedy, Span};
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
    /// The card does not load, or one of its guards plainly does not do what it says.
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
    pub(crate) remedies: Vec<Remedy>,
    /// Events whose last call gets through, and should not. Empty if none was found.
    pub(crate) witness: Vec<serde_json::Value>,
    /// A string's span and value, and the part of the value that is at fault.
    pub(crate) part: Option<Box<(Span, String, std::ops::Range<usize>)>>,
}

impl Problem {
    pub(crate) fn error(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        let (severity, message) = (Severity::Error, message.into());
        let (label, related, help, remedies, witness, part) = Default::default();
        Self { code, severity, message, span, label, related, help, remedies, witness, part }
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

    /// Offers the one right way to mend it.
    pub(crate) fn fix(mut self, title: impl Into<String>, edits: impl Into<Vec<Edit>>) -> Self {
        self.remedies.push(Remedy { title: title.into(), edits: edits.into(), is_certain: true });
        self
    }

    /// Offers a way to mend it that its author must choose.
    pub(crate) fn suggestion(
        mut self,
        title: impl Into<String>,
        edits: impl Into<Vec<Edit>>,
    ) -> Self {
        self.remedies.push(Remedy { title: title.into(), edits: edits.into(), is_certain: false });
        self
    }

    pub(crate) fn witness(mut self, events: Vec<serde_json::Value>) -> Self {
        self.witness = events;
        self
    }

    /// Names those of `tools` that the message does not.
    pub(crate) fn concerning(mut self, tools: &[String]) -> Self {
        let (lead, others) = match tools {
            [first, others @ ..] if self.message.contains(&quoted(first)) => ("likewise", others),
            _ => ("for", tools),
        };
        if !others.is_empty() {
            let names = listed(others.iter().map(String::as_str));
            let count = if names.ends_with('…') {
                format!("; {} tools in all", tools.len())
            } else {
                String::new()
            };
            self.message = format!("{} ({lead} {names}{count})", self.message);
        }
        self
    }

    /// As [`Self::suggest`], and offers the `edit` that puts that choice in this problem's place.
    pub(crate) fn correct<'a>(
        self,
        word: &str,
        choices: impl IntoIterator<Item = &'a str, IntoIter: Clone>,
        edit: fn(Span, &str) -> Edit,
    ) -> Self {
        let choices = choices.into_iter();
        let Some(likely) = near_miss(word, choices.clone()) else {
            return self.suggest(word, choices);
        };
        let edits = [edit(self.span, likely)];
        self.suggest(word, [likely]).suggestion(format!("write {}", quoted(likely)), edits)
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
    /// Each with the tools that it concerns, if it is in a shared part.
    found: Vec<(Problem, Vec<String>)>,
    /// The position of each in `found`.
    reported: HashMap<(Span, String), usize>,
    pushes: usize,
    /// The tool that a shared part is being checked against.
    tool: Option<String>,
}

impl Problems {
    /// More errors than this help nobody, and cost memory.
    const MOST: usize = 1_000;

    pub(crate) fn push(&mut self, problem: Problem) {
        self.pushes += 1;
        // Other faults in a shared part are the same for every tool.
        let depends_on = |tool: &&String| {
            problem.code == "type-mismatch" || problem.message.contains(&quoted(tool))
        };
        let tool = self.tool.as_ref().filter(depends_on);
        let message = match tool {
            Some(tool) => problem.message.replacen(&quoted(tool), "", 1),
            None => problem.message.clone(),
        };
        let (key, is_full) = ((problem.span, message), self.is_full());
        match self.reported.get(&key).and_then(|&at| self.found.get_mut(at)) {
            Some((_, tools)) => tools.extend(tool.filter(|&it| tools.last() != Some(it)).cloned()),
            None if is_full => {}
            None => {
                self.reported.insert(key, self.found.len());
                self.found.push((problem, tool.cloned().into_iter().collect()));
            }
        }
    }

    /// Runs `check` on a part that several tools share, so that its problems name the tool.
    pub(crate) fn for_tool<T>(&mut self, tool: &str, check: impl FnOnce(&mut Self) -> T) -> T {
        self.tool = Some(tool.to_owned());
        let checked = check(self);
        self.tool = None;
        checked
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
        self.found.sort_by_key(|(problem, _)| problem.span);
        self.found.into_iter().map(|(problem, tools)| problem.concerning(&tools)).collect()
    }
}
