//! Finds events that pass as a test of a card, and fail on one of its mutants.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde_json::{Value, json};

use super::calls::{Calls, Known, amount};
use super::mutants::Kind;
use crate::replay::{Event, Replay};
use crate::{Card, Decision, Dispatcher, Verdict, block_on, diff};

/// The most calls that one pass over the tests tries.
const TRIES: usize = 4_000;
/// The most calls that are made to fill a budget.
const MOST_CALLS: usize = 1_000;
/// The most tools that the tests' calls are turned into.
const OTHER_TOOLS: usize = 4;
/// The most events that a proposal is tried without, since each try plays all the rest.
const SHORTENED: usize = 40;

pub(super) struct Search<'a> {
    pub(super) card: &'a Card,
    pub(super) mutant: &'a Card,
    pub(super) kind: &'a Kind,
    pub(super) root: &'a Path,
    /// The events of each test.
    pub(super) tests: &'a [Vec<Value>],
    /// The tools that the mutant may treat otherwise.
    pub(super) tools: Vec<&'a str>,
    pub(super) sought: Difference,
}

/// How the mutant's verdict must differ from the card's.
#[derive(Clone, Copy)]
pub(super) enum Difference {
    LessStrict,
    /// It refuses for another reason, as when `has(args.x)` is dropped and reading `args.x` fails.
    OtherReason,
}

impl Difference {
    fn is_between(self, card: &Verdict, mutant: &Verdict) -> bool {
        match self {
            Self::LessStrict => mutant.decision() < card.decision(),
            Self::OtherReason => mutant.reason() != card.reason(),
        }
    }
}

fn parsed(event: &Value) -> Option<Event> {
    event.to_string().parse().ok()
}

fn with(event: &Value, key: &str, value: Value) -> Value {
    let mut members = event.as_object().cloned().unwrap_or_default();
    members.insert(key.to_owned(), value);
    members.into()
}

/// The card and the mutant, after the same events.
struct Pair([Replay; 2]);

impl Pair {
    fn play(&mut self, event: &Value) -> Option<()> {
        let event = parsed(event)?;
        self.0.iter_mut().try_for_each(|replay| block_on(replay.apply(&event)).ok().map(drop))
    }

    /// What the card would decide, and whether the mutant would differ.
    fn try_call(&mut self, call: &Value, sought: Difference) -> Option<(Decision, bool)> {
        let (event, [card, mutant]) = (parsed(call)?, &mut self.0);
        let explain = |replay: &mut Replay| block_on(replay.explain(&event)).ok()?;
        let strict = explain(card)?;
        let decision = strict.verdict().decision();
        let differs = decision != Decision::Allow
            && sought.is_between(strict.verdict(), explain(mutant)?.verdict());
        Some((decision, differs))
    }
}

impl Search<'_> {
    /// The last event has the `expect` that the mutant does not meet.
    pub(super) fn run(&self) -> Option<Vec<Value>> {
        let near_tests = self.near_tests(false).or_else(|| self.near_tests(true));
        let mut events = near_tests.or_else(|| self.by_diff())?;
        for at in (0..events.len() - 1).rev().take(SHORTENED) {
            if at + 1 >= events.len() {
                continue;
            }
            let mut shorter = events.clone();
            shorter.remove(at);
            events = self.noticing(&shorter).unwrap_or(events);
        }
        Some(events)
    }

    fn start(&self, events: &[Value]) -> Option<Pair> {
        let start =
            |card: &Card| Replay::new(Dispatcher::builder(card.clone()).root(self.root)).ok();
        let mut pair = Pair([start(self.card)?, start(self.mutant)?]);
        events.iter().try_for_each(|event| pair.play(event))?;
        Some(pair)
    }

    /// Plays `events` on both cards, and cuts them after the first on which they differ.
    fn noticing(&self, events: &[Value]) -> Option<Vec<Value>> {
        let (Pair([mut card, mut mutant]), mut played) = (self.start(&[])?, Vec::new());
        for written in events {
            let event = parsed(written)?;
            let steps =
                block_on(card.apply(&event)).ok()?.zip(block_on(mutant.apply(&event)).ok()?);
            if let Some((strict, loose)) = steps
                && self.sought.is_between(strict.verdict(), loose.verdict())
            {
                let verdict = strict.verdict();
                let expect =
                    json!({"decision": verdict.decision().as_str(), "reason": verdict.reason()});
                played.push(with(written, "expect", expect));
                return Some(played);
            }
            played.push(written.clone());
        }
        None
    }

    fn by_diff(&self) -> Option<Vec<Value>> {
        let found = diff::compare(self.card, self.mutant);
        let mut witnesses = found.changes().iter().filter_map(diff::Change::witness);
        witnesses.find_map(|witness| self.noticing(witness.events()))
    }

    /// Tries calls near each call of the tests, in the state that the test has there. They are of
    /// that call's tool or, with `changes_tool`, of others.
    fn near_tests(&self, changes_tool: bool) -> Option<Vec<Value>> {
        let (known, policy) = (Known::new(self.tests), &self.card.0);
        let tools = self.tools.iter().filter_map(|&name| self.mutant.0.tool(name));
        let tools = tools.take(if changes_tool { OTHER_TOOLS } else { usize::MAX });
        let calls: HashMap<_, _> =
            tools.map(|it| (it.name(), Calls::new(policy, it, &known))).collect();
        let (mut tries_left, plain) = (TRIES, vec![json!({"tool": "", "source": "user"})]);
        for test in self.tests.iter().chain([&plain]) {
            let (mut pair, mut played, mut tried) = (self.start(&[])?, Vec::new(), HashSet::new());
            for event in self.script(test) {
                if let Some(called) = event.get("tool").and_then(Value::as_str) {
                    let names = self.tools.iter().filter(|&&name| (name != called) == changes_tool);
                    for calls in names.filter_map(|name| calls.get(name)) {
                        let near = calls.near(&event);
                        if tried.insert(near.first().map(Value::to_string)) {
                            tries_left = tries_left.checked_sub(near.len().min(TRIES / 8))?;
                            if let Some(found) = self.after(&played, &mut pair, near) {
                                return Some(found);
                            }
                        }
                    }
                } else {
                    tried.clear();
                }
                if pair.play(&event).is_none() {
                    break;
                }
                played.push(event);
            }
        }
        None
    }

    /// A test's events with no `expect`, and with what the mutant needs before a call.
    fn script(&self, test: &[Value]) -> Vec<Value> {
        let mut events = Vec::new();
        let taint = |session: &Value| {
            [
                json!({"session": with(session, "trust", "tracked".into())}),
                json!({"document": "any text"}),
            ]
        };
        if *self.kind == Kind::Tainted {
            events.extend(taint(&Value::Null));
        }
        for event in test {
            let mut members = event.as_object().cloned().unwrap_or_default();
            members.retain(|key, _| key != "expect" && key != "note");
            match members.get("session") {
                Some(session) if *self.kind == Kind::Tainted => events.extend(taint(session)),
                _ => events.push(members.into()),
            }
        }
        events
    }

    /// Looks for a way to go on from `played`, which `pair` has played, with one of `calls`.
    fn after(&self, played: &[Value], pair: &mut Pair, calls: Vec<Value>) -> Option<Vec<Value>> {
        let then = |more: &[Value]| self.noticing(&[played, more].concat());
        if *self.kind == Kind::Budget {
            return self.fill_budget(played, calls);
        }
        calls.into_iter().find_map(|mut call| {
            if *self.kind == Kind::AfterUnknown {
                call = with(&call, "unknownCalls", json!(["earlier"]));
            }
            match (pair.try_call(&call, self.sought)?, self.kind) {
                ((_, true), _) => then(&[call]),
                // Only a halt shows the denial of a tool that the card does not have.
                ((Decision::Allow, _), Kind::Denied(pattern)) if self.card.0.halt.follows(crate::reason::DENIED) => {
                    then(&[json!({"tool": pattern.replace(['*', '?'], "x")}), call])
                }
                ((Decision::NeedsApproval, _), Kind::Quorum(people, roles)) => {
                    let answer = |n| json!({"approve": "ticket", "by": format!("approver-{n}"), "roles": roles});
                    let call = with(&call, "as", "ticket".into());
                    then(&Vec::from_iter([call].into_iter().chain((1..=*people).map(answer))))
                }
                _ => None,
            }
        })
    }

    /// Repeats the largest call that the card allows, until one is left that only the mutant takes.
    fn fill_budget(&self, played: &[Value], mut calls: Vec<Value>) -> Option<Vec<Value>> {
        let (mut pair, mut events) = (self.start(played)?, played.to_vec());
        calls.sort_by_key(|call| Reverse(amount(call)));
        for call in calls {
            loop {
                let (decision, differs) = pair.try_call(&call, self.sought)?;
                if differs {
                    events.push(call);
                    return self.noticing(&events);
                }
                if decision != Decision::Allow {
                    break;
                }
                if events.len() >= MOST_CALLS {
                    return None;
                }
                pair.play(&call)?;
                events.push(call.clone());
            }
        }
        None
    }
}
