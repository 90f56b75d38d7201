//! One thing that an edit does.

use std::collections::HashSet;
use std::fmt;

use super::Witness;
use crate::base::span::Span;
use crate::base::verdict::Check;
use crate::card::policy::Tool;

/// What a [`Change`] does to the grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effect {
    /// It grants more, or cannot be shown not to.
    Wider,
    /// It may refuse more, and grants nothing.
    Narrower,
    /// It changes no verdict, but a reviewer should see it.
    Neutral,
}

/// One thing that an edit does.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Change {
    effect: Effect,
    message: String,
    pub(super) tool: Option<String>,
    pub(super) old_line: Option<u32>,
    new_line: Option<u32>,
    pub(super) witness: Option<Witness>,
    /// The check at which the old card would stop a witness.
    #[serde(skip)]
    pub(super) check: Option<Check>,
}

impl Change {
    /// Wider, narrower or neither.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// What it does, in a sentence.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The tool that it is about; the first, if it is about several.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// Its line in the old card, from 1.
    pub fn old_line(&self) -> Option<usize> {
        self.old_line.map(|line| line as usize)
    }

    /// Its line in the new card, from 1.
    pub fn new_line(&self) -> Option<usize> {
        self.new_line.map(|line| line as usize)
    }

    /// A call that shows it to be wider, if one was found.
    pub fn witness(&self) -> Option<&Witness> {
        self.witness.as_ref()
    }

    pub(super) fn of(&mut self, tool: &Tool) -> &mut Self {
        self.tool = Some(tool.name().to_owned());
        self
    }

    pub(super) fn was(&mut self, span: impl Into<Option<Span>>) -> &mut Self {
        self.old_line = span.into().map(|span| span.line);
        self
    }

    pub(super) fn now(&mut self, span: impl Into<Option<Span>>) -> &mut Self {
        self.new_line = span.into().map(|span| span.line);
        self
    }

    pub(super) fn at(&mut self, check: Check) -> &mut Self {
        self.check = Some(check);
        self
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "- {}", self.message)?;
        match (self.old_line, self.new_line) {
            (Some(old), Some(new)) => write!(f, " (old line {old}, new line {new})")?,
            (Some(old), None) => write!(f, " (old line {old})")?,
            (None, Some(new)) => write!(f, " (new line {new})")?,
            (None, None) => {}
        }
        match &self.witness {
            Some(witness) => write!(f, "\n{witness}"),
            None => Ok(()),
        }
    }
}

#[derive(Default)]
pub(super) struct Changes(Vec<Change>);

impl Changes {
    pub(super) fn add(&mut self, effect: Effect, message: impl Into<String>) -> &mut Change {
        self.0.push_mut(Change {
            effect,
            message: message.into(),
            tool: None,
            old_line: None,
            new_line: None,
            witness: None,
            check: None,
        })
    }

    pub(super) fn wider(&mut self, message: impl Into<String>) -> &mut Change {
        self.add(Effect::Wider, message)
    }

    pub(super) fn narrower(&mut self, message: impl Into<String>) -> &mut Change {
        self.add(Effect::Narrower, message)
    }

    /// Adds a narrower change if `is_stricter`, and a wider one if not.
    pub(super) fn either(&mut self, is_stricter: bool, message: impl Into<String>) -> &mut Change {
        self.add(if is_stricter { Effect::Narrower } else { Effect::Wider }, message)
    }

    /// Puts the wider changes first, and keeps one copy of a change that several tools share.
    pub(super) fn into_sorted(mut self) -> Vec<Change> {
        self.0.sort_by_key(|change| change.effect);
        let mut said = HashSet::new();
        self.0.retain(|change| said.insert((change.message.clone(), change.old_line)));
        self.0
    }
}

/// A duration as a card would write it.
pub(super) fn duration(length: std::time::Duration) -> String {
    let millis = length.as_millis();
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1_000, "s")];
    let (size, unit) =
        units.into_iter().find(|unit| millis.is_multiple_of(unit.0)).unwrap_or((1, "ms"));
    format!("{}{unit}", millis / size)
}
