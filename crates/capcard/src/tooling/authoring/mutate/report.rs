//! What mutating a card found.

use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use super::mutants::Mutant;
use crate::base::text::escape;
use crate::card::policy::Policy;

/// What [`mutate`](super::mutate) found. It displays as `capcard test --mutate` prints it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct MutationReport {
    pub(super) noticed: usize,
    pub(super) harmless: usize,
    pub(super) survivors: Vec<Survivor>,
}

/// A loosening of a card that its tests do not notice.
#[derive(Debug, Clone, Serialize)]
pub struct Survivor {
    message: String,
    file: String,
    line: usize,
    column: usize,
    events: Vec<Value>,
}

/// Why a card cannot be mutated.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct MutationError(String);

impl MutationError {
    pub(super) fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

impl MutationReport {
    /// How many loosenings made a test fail.
    pub fn noticed(&self) -> usize {
        self.noticed
    }

    /// How many of the others are shown to grant nothing more.
    pub fn harmless(&self) -> usize {
        self.harmless
    }

    /// The rest, in the order of the text.
    pub fn survivors(&self) -> &[Survivor] {
        &self.survivors
    }
}

impl Survivor {
    pub(super) fn new(policy: &Policy, mutant: &Mutant<'_>, events: Vec<Value>) -> Self {
        let (span, source) = (mutant.span, policy.sources.of(mutant.span));
        let (message, file) = (mutant.message.clone(), source.name.clone());
        Self { message, file, line: span.line as usize, column: source.column(span), events }
    }

    /// The edit, such as "drop the rule `too_much`".
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The name of the file that the edit is in.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Its line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Its column, in characters from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// The `events` of a test that passes on the card, and fails after the edit. It is empty if
    /// none was found.
    pub fn events(&self) -> &[Value] {
        &self.events
    }
}

/// An event as a person would write it, with its tool first and its `expect` last.
fn written(event: &Value) -> String {
    let mut members = Vec::from_iter(event.as_object().into_iter().flatten());
    members.sort_by_key(|(key, _)| (*key != "tool", *key == "expect"));
    let members = members.iter().map(|(key, value)| format!("{}:{value}", json!(key)));
    escape(&format!("{{{}}}", Vec::from_iter(members).join(","))).into_owned()
}

impl fmt::Display for Survivor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "survivor: {} ({}, line {})", self.message, escape(&self.file), self.line)?;
        if self.events.is_empty() {
            return f.write_str("  No events were found that would notice it.");
        }
        let events = Vec::from_iter(self.events.iter().map(written));
        write!(f, "  A test with these events would notice it:\n    {}", events.join(",\n    "))
    }
}

impl fmt::Display for MutationReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.survivors.iter().try_for_each(|survivor| writeln!(f, "{survivor}"))?;
        let Self { noticed, harmless, survivors } = self;
        write!(
            f,
            "loosenings: {noticed} noticed, {harmless} harmless, {} survived",
            survivors.len()
        )
    }
}
