//! Searches for a transcript that the new card treats less strictly, by replaying each try on both.

use std::collections::HashMap;

use serde_json::Value;

use super::{Change, Effect, Witness, marks};
use crate::analysis::generate::{self, Candidates, Choices};
use crate::base::digest;
use crate::base::verdict::Check;
use crate::card::policy::{Permission, Tool};
use crate::replay::Replay;
use crate::{Card, Cause, Decision, Dispatcher, block_on};

const TRIES_A_SEARCH: usize = 600;
const TRIES_IN_ALL: usize = 6_000;
const MOST_NEIGHBOURS: usize = 150;

pub(super) fn find_witnesses(old: &Card, new: &Card, changes: &mut [Change]) {
    let mut tries_left = TRIES_IN_ALL;
    for change in changes.iter_mut().filter(|it| it.effect() == Effect::Wider && it.check.is_some())
    {
        for tools in sequences(old, new, change) {
            if tries_left == 0 {
                return;
            }
            let candidates = &Candidates::new(&old.0, &new.0, &tools, change.check);
            let found = Search { old, new, tools: &tools, candidates, change }.run(&mut tries_left);
            if found.is_some() {
                change.witness = found;
                break;
            }
        }
    }
}

/// The tools whose calls, one after another, are likely to show `change`.
fn sequences<'c>(old: &Card, new: &'c Card, change: &Change) -> Vec<Vec<&'c Tool>> {
    let granted = |name: &str| new.0.granted_tool(name);
    let shared = || new.0.granted_tools().filter(|it| old.0.granted_tool(it.name()).is_some());
    if change.check == Some(Check::Principal) {
        return shared().take(3).map(|tool| vec![tool]).collect();
    }
    let Some(tool) = change.tool().and_then(granted) else { return Vec::new() };
    match change.check {
        // An output that no longer taints shows in a later call.
        Some(Check::Session) => {
            let later =
                new.tools().find(|it| it.tainted.is_some() && it.permission == Permission::Allow);
            vec![[tool].into_iter().chain(later).collect()]
        }
        Some(Check::Mark) => change
            .shown_by
            .as_deref()
            .and_then(granted)
            .map(|later| vec![tool, later])
            .into_iter()
            .collect(),
        _ => {
            // A rule may hold only in a session that has a mark.
            let read = old.tool(tool.name()).map(marks::read_for).unwrap_or_default();
            let setters =
                old.0.granted_tools().filter(|it| it.marks.iter().any(|it| read.contains(&it.id)));
            let after_mark =
                setters.filter_map(|it| granted(it.name())).take(2).map(|first| vec![first, tool]);
            [vec![tool]].into_iter().chain(after_mark).collect()
        }
    }
}

struct Search<'a> {
    old: &'a Card,
    new: &'a Card,
    tools: &'a [&'a Tool],
    candidates: &'a Candidates,
    change: &'a Change,
}

/// How far a try got through the new card: the calls that ran, then the place that refused one.
type Progress = (usize, usize);

const NOWHERE: Progress = (0, 0);

impl Search<'_> {
    /// Changes one or two choices at a time, and keeps each change that gets at least as far.
    fn run(&self, tries_left: &mut usize) -> Option<Witness> {
        let (mut best, mut furthest, mut tried) = (Choices::default(), NOWHERE, HashMap::new());
        for attempt in 0..TRIES_A_SEARCH {
            *tries_left = tries_left.checked_sub(1)?;
            let mut choices = best.varied(attempt);
            let events = self.transcript(&mut choices);
            // Different choices often give one transcript, and playing it costs far more than making it.
            let key = digest::of_json(&events);
            let played =
                tried.get(&key).map_or_else(|| self.play(events), |&progress| Err(progress));
            if let Err(progress) = played {
                tried.insert(key, progress);
            }
            match played {
                Ok(witness) => return Some(self.simplified(choices, witness)),
                Err(progress) if progress >= furthest => (best, furthest) = (choices, progress),
                Err(_) => {}
            }
        }
        // Chance may have missed the one value that matters.
        best.neighbours().take(MOST_NEIGHBOURS).find_map(|mut choices| {
            let witness = self.play(self.transcript(&mut choices)).ok()?;
            Some(self.simplified(choices, witness))
        })
    }

    fn simplified(&self, mut choices: Choices, mut witness: Witness) -> Witness {
        for name in choices.made() {
            let mut simpler = choices.without(&name);
            if let Ok(found) = self.play(self.transcript(&mut simpler)) {
                (choices, witness) = (simpler, found);
            }
        }
        witness
    }

    fn transcript(&self, choices: &mut Choices) -> Vec<Value> {
        generate::transcript([&self.new.0, &self.old.0], self.tools, self.candidates, choices)
    }

    fn play(&self, mut events: Vec<Value>) -> Result<Witness, Progress> {
        let start = |card: &Card| Replay::new(Dispatcher::builder(card.clone()).root(".")).ok();
        let (mut old, mut new) = start(self.old).zip(start(self.new)).ok_or(NOWHERE)?;
        let mut ran = 0;
        for at in 0..events.len() {
            let event = events.get(at).and_then(|it| it.to_string().parse().ok()).ok_or(NOWHERE)?;
            let play = |replay: &mut Replay| block_on(replay.apply(&event)).ok().ok_or(NOWHERE);
            let Some(now) = play(&mut new)? else {
                play(&mut old)?;
                continue;
            };
            let now = now.verdict();
            if let Some(cause) = now.causes().first().filter(|_| now.decision() == Decision::Deny) {
                return Err((ran, self.depth(cause)));
            }
            let was = play(&mut old)?.ok_or(NOWHERE)?;
            if was.verdict().decision() > now.decision() {
                events.truncate(at + 1);
                let witness = Witness { events, old: was.verdict().clone(), new: now.clone() };
                if !shows(&witness, self.change) {
                    return Err((ran, usize::MAX));
                }
                return Ok(witness);
            }
            // Repeats of a call are not progress.
            ran += usize::from(now.tool() != self.tools.last().map(|tool| tool.name()));
        }
        Err((ran, usize::MAX))
    }

    /// How far a refused call got through the checks. Ties leave the search free to move.
    fn depth(&self, cause: &Cause) -> usize {
        let mut rules = self.tools.iter().flat_map(|tool| &tool.rules);
        match cause.check {
            check if check.position() <= Check::Tool.position() => 0,
            Check::Source => Check::Loop.position(),
            check if check.position() < Check::Rule.position() => check.position(),
            Check::Rule => {
                let rules_passed = rules.position(|rule| rule.refusal.span == cause.span);
                Check::Rule.position() + rules_passed.unwrap_or(0)
            }
            // A call that a budget refuses hides every other change.
            _ => usize::MAX - usize::from(self.change.check != Some(Check::Budget)),
        }
    }
}

/// Whether the old card stops the witness at the check that `change` is about.
fn shows(witness: &Witness, change: &Change) -> bool {
    let is_at = |cause: &Cause| match change.check {
        // The old card stops a call with a claimed argument among its rules.
        Some(Check::Arguments) => {
            cause.check == Check::Arguments
                || cause.details.iter().any(|it| it.0 == "why") && cause.check == Check::Rule
        }
        Some(Check::Rule | Check::Budget) => {
            change
                .old_span
                .is_some_and(|it| (it.file, it.line) == (cause.span.file, cause.span.line))
                && !matches!(cause.check, Check::Tool | Check::Arguments | Check::Source)
        }
        Some(Check::Session) => cause.check == Check::Source,
        Some(Check::Mark) => matches!(cause.check, Check::Source | Check::Rule | Check::Budget),
        check => Some(cause.check) == check,
    };
    witness.old.causes().iter().any(is_at)
}
