//! Runs a card's `tests`.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::base::mark_id::MarkId;
use crate::base::text::{escape, quoted};
use crate::card::policy::{Example, Policy, Refusal};
use crate::replay::{Replay, Step};
use crate::syntax::{Problem, Span};
use crate::{BuildError, Card, Decision, Diagnostic, Dispatcher, Severity, Verdict, block_on};

/// What a card's `tests` gave. It displays as `capcard test` prints it.
#[derive(Debug, Clone, Serialize)]
pub struct TestReport {
    tests: Vec<TestResult>,
    gaps: Vec<Diagnostic>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inherited: Vec<Diagnostic>,
}

/// What one of a card's `tests` gave.
#[derive(Debug, Clone, Serialize)]
pub struct TestResult {
    name: String,
    failures: Vec<Diagnostic>,
}

impl TestReport {
    /// Whether every test passed. True of a card with none.
    pub fn passed(&self) -> bool {
        self.tests.iter().all(TestResult::passed)
    }

    /// The tests, in the order written.
    pub fn tests(&self) -> &[TestResult] {
        &self.tests
    }

    /// Notes on what the tests leave unchecked: a card with none (`no-tests`), a test with no
    /// `expect` (`no-expectation`), and each rule, budget, mark or `tainted` condition of the loaded
    /// file that none of them tripped (`untripped`). A check that no call can reach is no gap, as
    /// in a base that is loaded alone.
    pub fn gaps(&self) -> &[Diagnostic] {
        &self.gaps
    }

    /// The `untripped` checks of the card's other layers. They are not among its [`gaps`](Self::gaps),
    /// since a card that is stricter than its base cannot trip them.
    pub fn inherited_gaps(&self) -> &[Diagnostic] {
        &self.inherited
    }
}

impl TestResult {
    /// The test's `name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether every event happened, and got what it expected.
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    /// Each unmet `expect` (`unmet-expectation`), then any event that could not happen and so
    /// ended the test (`impossible-event`).
    pub fn failures(&self) -> &[Diagnostic] {
        &self.failures
    }
}

impl fmt::Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for test in &self.tests {
            writeln!(f, "{}  {}", if test.passed() { "ok  " } else { "FAIL" }, escape(&test.name))?;
            test.failures.iter().try_for_each(|failure| writeln!(f, "\n{failure}\n"))?;
        }
        for gap in &self.gaps {
            writeln!(f, "note: {} (line {})", gap.message(), gap.line())?;
        }
        for gap in &self.inherited {
            writeln!(
                f,
                "inherited: {} ({}, line {})",
                gap.message(),
                escape(gap.file()),
                gap.line()
            )?;
        }
        let passed = self.tests.iter().filter(|test| test.passed()).count();
        write!(f, "{passed} passed, {} failed", self.tests.len() - passed)
    }
}

/// Runs a card's `tests`, each from empty sessions and counters. No handler runs and no file is
/// changed; paths are resolved under `root`.
///
/// ```
/// let card = capcard::Card::parse(
///     "
/// name: notes
/// tools: [{name: search}]
/// tests:
///   - name: nothing else runs
///     events: [{tool: delete, expect: {decision: deny, reason: unknown_tool}}]",
/// )?;
/// let report = capcard::authoring::run_tests(&card, ".")?;
/// assert!(report.passed(), "{report}");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If `root` is not a folder.
pub fn run_tests(card: &Card, root: impl AsRef<Path>) -> Result<TestReport, BuildError> {
    let policy = &*card.0;
    let locate = |problems: Vec<Problem>| {
        problems.into_iter().map(|problem| Diagnostic::new(&policy.sources, problem)).collect()
    };
    let mut seen = Tripped::default();
    let mut tests = Vec::new();
    for example in &policy.examples {
        let replay = Replay::new(Dispatcher::builder(card.clone()).root(&root))?;
        let failures = locate(block_on(play(example, replay, &mut seen)));
        tests.push(TestResult { name: example.name.value.clone(), failures });
    }
    let (own, inherited) = gaps(policy, &seen).into_iter().partition(|gap| gap.span.file == 0);
    Ok(TestReport { tests, gaps: locate(own), inherited: locate(inherited) })
}

/// Stops at the first failure, and looks for no gaps.
pub(super) fn tests_pass(card: &Card, root: &Path) -> bool {
    card.0.examples.iter().all(|example| {
        let Ok(mut replay) = Replay::new(Dispatcher::builder(card.clone()).root(root)) else {
            return false;
        };
        example.events.iter().all(|(_, event)| {
            block_on(replay.apply(event))
                .is_ok_and(|step| step.is_none_or(|it| it.unmet().is_none()))
        })
    })
}

/// What the tests have tripped.
#[derive(Default)]
struct Tripped {
    /// The reason tells a rule that was false from one that could not be evaluated.
    refusals: HashSet<(Span, String)>,
    marks: HashSet<MarkId>,
}

impl Tripped {
    fn add(&mut self, verdict: &Verdict) {
        let causes = verdict.causes().iter().chain(verdict.warnings());
        self.refusals.extend(causes.map(|cause| (cause.span, cause.reason().to_owned())));
    }

    async fn add_marks(&mut self, replay: &Replay) {
        for session in replay.sessions() {
            if let Ok(status) = session.status().await {
                self.marks.extend(status.row.marks.iter().cloned());
            }
        }
    }

    fn has(&self, refusal: &Refusal) -> bool {
        self.refusals.contains(&(refusal.span, refusal.reason.to_string()))
    }
}

async fn play(example: &Example, mut replay: Replay, seen: &mut Tripped) -> Vec<Problem> {
    let mut failures = Vec::new();
    for (span, event) in &example.events {
        match replay.apply(event).await {
            Ok(None) => {}
            Ok(Some(step)) => {
                step.asked().into_iter().chain([step.verdict()]).for_each(|it| seen.add(it));
                failures.extend(unmet(*span, &step));
                if step.verdict().decision() == Decision::Allow {
                    seen.add_marks(&replay).await;
                }
            }
            Err(error) => {
                failures.push(Problem::error("impossible-event", *span, error.to_string()));
                break;
            }
        }
    }
    failures
}

fn unmet(event: Span, step: &Step) -> Option<Problem> {
    let mut problem = Problem::error("unmet-expectation", event, step.unmet()?);
    let verdict = step.verdict();
    if verdict.span() != Span::TOP {
        let label = if verdict.causes().is_empty() { "granted here" } else { "decided here" };
        problem = problem.also(verdict.span(), label);
    }
    let read: Vec<_> =
        verdict.details().map(|(name, value)| format!("{} = {value}", escape(name))).collect();
    let why = if read.is_empty() { escape(verdict.message()).into() } else { read.join(", ") };
    Some(if why.is_empty() { problem } else { problem.help(why) })
}

fn gaps(policy: &Policy, seen: &Tripped) -> Vec<Problem> {
    let note = |code, span, message: String| Problem {
        severity: Severity::Note,
        ..Problem::error(code, span, message)
    };
    // A layer that is loaded alone has no call to test.
    if policy.examples.is_empty() && policy.files.iter().any(|file| !file.is_layer) {
        return vec![note("no-tests", Span::TOP, "the card has no `tests`".into())];
    }
    // By place, since a shared rule is compiled once for each of its tools.
    let mut gaps = BTreeMap::new();
    for tool in policy.granted_tools() {
        let mut check = |refusal: &Refusal, what: &str, name: &str| {
            if !seen.has(refusal) {
                let message = format!("no test trips {what} {}", quoted(name));
                gaps.insert(refusal.span, note("untripped", refusal.span, message));
            }
        };
        for rule in tool.rules.iter().chain(tool.warn_rules.iter().map(|it| &it.rule)) {
            check(&rule.refusal, "the rule", &rule.refusal.reason);
        }
        if let Some(tainted) = tool.tainted.as_ref().filter(|tainted| tainted.unless.is_some()) {
            check(&tainted.refusal, "the `tainted` condition of", tool.name());
        }
        let meters = tool.meters.iter().chain(&tool.warn_meters);
        for budget in meters.filter_map(|meter| policy.budgets.get(meter.budget)) {
            check(&budget.refusal, "the budget", &budget.name);
        }
        for mark in tool.marks.iter().filter(|mark| !seen.marks.contains(&mark.id)) {
            let message = format!("no test sets the mark {}", quoted(&mark.id.name));
            gaps.insert(mark.span, note("untripped", mark.span, message));
        }
    }
    // Under a layer, the file with `tools` has tests of its own.
    gaps.retain(|span, _| {
        span.file == 0 || policy.file_of(*span).is_some_and(|file| file.is_layer)
    });
    for Example { name, events } in &policy.examples {
        if events.iter().all(|(_, event)| event.expect.is_none()) {
            let message = format!("the test {} has no `expect`", quoted(&name.value));
            gaps.insert(name.span, note("no-expectation", name.span, message));
        }
    }
    gaps.into_values().collect()
}
