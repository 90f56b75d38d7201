//! Replays recorded events through both cards, and counts the calls that come out differently.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::Path;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::Effect;
use crate::base::text::{listed, quoted};
use crate::events::{Event, Kind};
use crate::replay::{Replay, Step};
use crate::{BuildError, Card, Decision, Dispatcher, Outcome, SessionError, Verdict, block_on};

/// Plays a recording or a transcript through two cards, each with its own state in memory.
///
/// ```
/// use capcard::Card;
/// use capcard::diff::{TrafficReplay, compare};
///
/// let old = Card::parse("name: c\ntools: [{name: pay}]")?;
/// let new = Card::parse("name: c\ntools: [{name: pay, permission: ask}]")?;
/// let mut replay = TrafficReplay::new(&old, &new, ".")?;
/// replay.apply(1, &r#"{"tool": "pay"}"#.parse()?)?;
/// let found = compare(&old, &new).with_traffic(replay.finish());
/// assert_eq!(found.traffic().unwrap().changes()[0].new_verdict().reason(), "approval_required");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct TrafficReplay {
    old: Replay,
    new: Replay,
    /// The labels of the calls for which both cards issued a ticket.
    tickets: HashSet<String>,
    calls: usize,
    changes: BTreeMap<(Option<String>, VerdictSummary, VerdictSummary), TrafficChange>,
}

/// Why an event cannot be played.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrafficError {
    /// The old card cannot have it, and perhaps neither can the new.
    #[error("this event cannot happen under the old card: {0}")]
    Old(SessionError),
    /// The old card can have it, and the new cannot.
    #[error("this event cannot happen under the new card: {0}")]
    New(SessionError),
}

impl TrafficReplay {
    /// Paths in calls are relative to `root`.
    pub fn new(old: &Card, new: &Card, root: impl AsRef<Path>) -> Result<Self, BuildError> {
        let start =
            |card: &Card| Replay::new(Dispatcher::builder(card.clone()).root(root.as_ref()));
        let (tickets, changes) = Default::default();
        Ok(Self { old: start(old)?, new: start(new)?, tickets, calls: 0, changes })
    }

    /// Plays the event that is on `line`. Its `expect` is not checked.
    ///
    /// # Errors
    /// If it cannot happen under one of the cards, such as a skill that the card lacks.
    pub fn apply(&mut self, line: usize, event: &Event) -> Result<(), TrafficError> {
        let was = block_on(self.old.apply(event)).map_err(TrafficError::Old)?;
        let now = block_on(self.new.apply(event)).map_err(TrafficError::New)?;
        let Some((was, now)) = was.zip(now) else { return Ok(()) };
        let label = match &event.kind {
            Kind::Call(call) => &call.label,
            Kind::Answer(answer) if self.tickets.contains(&answer.label) => &answer.next_label,
            // One card has no ticket to answer, which has been counted with the call.
            _ => return Ok(()),
        };
        if let Some(label) = label {
            if has_ticket(&was) && has_ticket(&now) {
                self.tickets.insert(label.clone());
            } else if event.is_call() {
                self.tickets.remove(label);
            }
        }
        self.calls += 1;
        self.count(line, &was, &now);
        Ok(())
    }

    fn count(&mut self, first_line: usize, was: &Step, now: &Step) {
        // A recorded answer must not hide that only one card asked.
        let first = [was, now].map(|it| VerdictSummary::of(it.asked().unwrap_or(it.verdict())));
        let last = [was, now].map(|it| VerdictSummary::of(it.verdict()));
        let Some([old, new]) = [first, last].into_iter().find(|[old, new]| old != new) else {
            return;
        };
        let effect = match new.decision {
            same if same == old.decision => Effect::Neutral,
            other => Effect::stricter_if(other > old.decision),
        };
        let tool = was.verdict().tool().or(now.verdict().tool()).map(str::to_owned);
        let change = self.changes.entry((tool.clone(), old.clone(), new.clone()));
        change.or_insert(TrafficChange { effect, tool, count: 0, first_line, old, new }).count += 1;
    }

    /// What the events so far came to.
    pub fn finish(self) -> Traffic {
        let mut changes = Vec::from_iter(self.changes.into_values());
        changes.sort_by_key(|change| change.effect);
        Traffic { calls: self.calls, changes }
    }
}

fn has_ticket(step: &Step) -> bool {
    step.asked().is_some() || matches!(step.outcome(), Outcome::Pending(_))
}

/// Which recorded calls an edit would change.
///
/// It displays in plain words, and serialises as `{calls, changed, changes}`.
#[derive(Debug, Clone)]
pub struct Traffic {
    calls: usize,
    changes: Vec<TrafficChange>,
}

impl Traffic {
    /// How many calls were compared. An answer to a ticket that both cards issued counts as one.
    pub fn calls(&self) -> usize {
        self.calls
    }

    /// How many of them would change.
    pub fn changed(&self) -> usize {
        self.changes.iter().map(TrafficChange::count).sum()
    }

    /// Those calls by tool and reason, the wider ones first.
    pub fn changes(&self) -> &[TrafficChange] {
        &self.changes
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recorded calls that would change: {} of {}", self.changed(), self.calls)?;
        self.changes.iter().try_for_each(|change| write!(f, "\n{change}"))
    }
}

impl Serialize for Traffic {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_struct("Traffic", 3)?;
        out.serialize_field("calls", &self.calls)?;
        out.serialize_field("changed", &self.changed())?;
        out.serialize_field("changes", &self.changes)?;
        out.end()
    }
}

/// The recorded calls of one tool that would change in one way.
#[derive(Debug, Clone, Serialize)]
pub struct TrafficChange {
    effect: Effect,
    tool: Option<String>,
    count: usize,
    first_line: usize,
    old: VerdictSummary,
    new: VerdictSummary,
}

impl TrafficChange {
    /// Neutral if only the reason or the warnings differ.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// The tool's name as the model wrote it; `None` if the calls have none.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// How many calls.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The line of the first of them.
    pub fn first_line(&self) -> usize {
        self.first_line
    }

    /// What they get from the old card.
    pub fn old_verdict(&self) -> &VerdictSummary {
        &self.old
    }

    /// What they get from the new one.
    pub fn new_verdict(&self) -> &VerdictSummary {
        &self.new
    }
}

impl fmt::Display for TrafficChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tool, count, first_line, old, new, effect: _ } = self;
        let tool = tool.as_deref().map_or("No tool".to_owned(), quoted);
        let (calls, first) = if *count == 1 { ("call", "") } else { ("calls", "the first ") };
        write!(f, "- {tool}: {count} {calls} from {old} to {new}, {first}on line {first_line}.")
    }
}

/// The parts of a [`Verdict`] by which recorded calls are compared.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct VerdictSummary {
    decision: Decision,
    reason: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl VerdictSummary {
    fn of(verdict: &Verdict) -> Self {
        let (decision, reason) = (verdict.decision(), verdict.reason().to_owned());
        Self { decision, reason, warnings: verdict.warning_reasons() }
    }

    /// Allow, ask or deny.
    pub fn decision(&self) -> Decision {
        self.decision
    }

    /// Its reason.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The reasons of its warnings, in order.
    pub fn warnings(&self) -> impl ExactSizeIterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }
}

impl fmt::Display for VerdictSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", self.decision, self.reason)?;
        if !self.warnings.is_empty() {
            write!(f, ", warning of {}", listed(self.warnings()))?;
        }
        f.write_str(")")
    }
}
