//! Tests a card's tests: loosens the card one step at a time, and sees whether they notice.

mod calls;
mod mutants;
mod propose;
mod report;

use std::collections::HashSet;
use std::num::NonZero;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use parking_lot::Mutex;
use serde_json::Value;

pub use report::{MutationError, MutationReport, Survivor};

use super::testing::tests_pass;
use crate::card::load::Trees;
use crate::card::policy::{CardFile, Policy};
use crate::diff::{self, Effect};
use crate::syntax::{Content, Node};
use crate::{Card, Limits};
use mutants::{Kind, Mutant};
use propose::{Difference, Search};

/// Loosens a card one step at a time, and reports each loosening that its `tests` do not notice.
/// No handler runs and no file is changed; paths are resolved under `root`.
///
/// ```
/// let card = capcard::Card::parse(
///     "
/// name: shop
/// tools:
///   - name: refund
///     args: {properties: {amount: {type: integer}}, required: [amount]}
///     rules: [{require: args.amount <= 100, reason: too_much}]
/// tests:
///   - name: a large refund is denied
///     events: [{tool: refund, arguments: {amount: 5000}, expect: {decision: deny}}]",
/// )?;
/// let report = capcard::authoring::mutate(&card, ".")?;
/// assert_eq!(report.survivors()[0].events()[0]["arguments"]["amount"], 101);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If `root` is not a folder, if a test fails on the card as it is, or if the card needs more than
/// the default [`Limits`].
pub fn mutate(card: &Card, root: impl AsRef<Path>) -> Result<MutationReport, MutationError> {
    let (policy, root, limits) = (&*card.0, root.as_ref(), Limits::default());
    if !super::run_tests(card, root).map_err(MutationError::new)?.passed() {
        return Err(MutationError::new("a test fails on the card as it is"));
    }
    let trees = Trees::of(policy).filter(|trees| trees.compile(&limits).is_some());
    let trees = trees.ok_or_else(|| MutationError::new("the card is too large to mutate"))?;
    let mut mutants = Vec::new();
    for (tree, _) in trees.cards().zip(&policy.files).filter(|(_, it)| is_tested_here(policy, it)) {
        mutants.extend(mutants::of_file(tree, policy.sources.of(tree.span), &limits));
    }
    mutants.sort_by_key(|mutant| mutant.span);
    let mut trial = Trial { card, root, limits, trees: &trees, tests: tests(&trees), needed: None };
    trial.needed = trial.needed_tools();
    let mut report = MutationReport::default();
    for (mutant, fate) in mutants.iter().zip(trial.run_all(&mutants)) {
        match fate {
            Fate::Invalid => {}
            Fate::Noticed => report.noticed += 1,
            Fate::Harmless => report.harmless += 1,
            Fate::Survived(events) => report.survivors.push(Survivor::new(policy, mutant, events)),
        }
    }
    Ok(report)
}

/// A base has no call to test alone, so it is left to the file with `tools`. A layer on top of that
/// file answers only for itself and the layers between them. Files are numbered as they are reached.
fn is_tested_here(policy: &Policy, file: &CardFile) -> bool {
    let Some(tools) = policy.files.first().filter(|it| !it.is_layer) else { return false };
    let (number, with_tools) = (file.name.span.file, tools.name.span.file);
    !file.is_imposed && (with_tools == 0 || number < with_tools)
}

fn tests(trees: &Trees) -> Vec<Vec<Value>> {
    let tests = trees.cards().filter(|it| it.span.file == 0).filter_map(|it| it.get("tests"));
    let events = tests.flat_map(Node::items).filter_map(|test| test.get("events"));
    events.map(|it| it.items().iter().map(|event| event.to_json().to_value()).collect()).collect()
}

enum Fate {
    /// It does not load, as when the bound is a time.
    Invalid,
    Noticed,
    /// It is shown to grant nothing more.
    Harmless,
    Survived(Vec<Value>),
}

struct Trial<'a> {
    card: &'a Card,
    root: &'a Path,
    limits: Limits,
    trees: &'a Trees,
    tests: Vec<Vec<Value>>,
    /// The tools that the tests need, if they pass without the rest. Compiling only those is quicker.
    needed: Option<HashSet<&'a str>>,
}

impl<'a> Trial<'a> {
    fn needed_tools(&self) -> Option<HashSet<&'a str>> {
        let tests = Value::from(self.tests.clone()).to_string();
        let names = self.card.tools().map(|tool| tool.name());
        let needed = HashSet::from_iter(names.filter(|name| tests.contains(name)));
        let is_worth_it = needed.len() < self.card.tools().len();
        let smaller = is_worth_it.then(|| self.compile_only(self.trees.clone(), &needed))??;
        tests_pass(&smaller, self.root).then_some(needed)
    }

    fn compile_only(&self, mut trees: Trees, names: &HashSet<&str>) -> Option<Card> {
        let Content::Map(members) = &mut trees.cards_mut().next()?.content else { return None };
        let (_, tools) = members.iter_mut().find(|(key, _)| key.value == "tools")?;
        if let Content::List(tools) = &mut tools.content {
            tools.retain(|it| {
                it.get("name").and_then(Node::as_str).is_some_and(|it| names.contains(it))
            });
        }
        trees.compile(&self.limits)
    }

    fn run_all(&self, mutants: &[Mutant<'_>]) -> Vec<Fate> {
        let (next, fates) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let work = || {
            loop {
                let at = next.fetch_add(1, Ordering::Relaxed);
                let Some(mutant) = mutants.get(at) else { break };
                let fate = self.run(mutant);
                fates.lock().push((at, fate));
            }
        };
        thread::scope(|scope| {
            let threads = thread::available_parallelism().map_or(1, NonZero::get);
            for _ in 1..threads.min(mutants.len()) {
                // If no thread can start, this one does all the work.
                let _ = thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work);
            }
            work();
        });
        let mut fates = fates.into_inner();
        fates.sort_by_key(|&(at, _)| at);
        fates.into_iter().map(|(_, fate)| fate).collect()
    }

    fn run(&self, mutant: &Mutant<'_>) -> Fate {
        let mut trees = self.trees.clone();
        self.trees.cards().zip(trees.cards_mut()).for_each(|(tree, copy)| mutant.apply(tree, copy));
        let smaller =
            self.needed.as_ref().and_then(|names| self.compile_only(trees.clone(), names));
        if smaller.is_some_and(|card| !tests_pass(&card, self.root)) {
            return Fate::Noticed;
        }
        let Some(loose) = trees.compile(&self.limits) else { return Fate::Invalid };
        if !tests_pass(&loose, self.root) {
            return Fate::Noticed;
        }
        let found = diff::compare_without_witnesses(self.card, &loose);
        let wider = found.changes().iter().filter(|change| change.effect() == Effect::Wider);
        let mut tools = Vec::from_iter(wider.flat_map(diff::Change::tools));
        tools.retain(|name| loose.0.granted_tool(name).is_some());
        // Without its denial, a tool that the card lacks is refused as unknown.
        let is_unknown_instead = matches!(mutant.kind, Kind::Denied(_))
            && !self.card.0.halt.follows(crate::reason::DENIED)
            && loose.0.granted_tools().count() == self.card.0.granted_tools().count();
        if is_unknown_instead || !found.may_grant_more() {
            return Fate::Harmless;
        }
        if tools.is_empty() {
            tools.extend(loose.0.granted_tools().map(|tool| tool.name()));
        }
        let Self { card, root, .. } = *self;
        let (kind, tests) = (&mutant.kind, &self.tests);
        let events =
            [Difference::LessStrict, Difference::OtherReason].into_iter().find_map(|sought| {
                Search { card, mutant: &loose, kind, root, tests, tools: tools.clone(), sought }
                    .run()
            });
        Fate::Survived(events.unwrap_or_default())
    }
}
