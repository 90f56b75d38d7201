//! Matches a pattern within a number of steps.
//!
//! A lazy DFA reads a byte in constant time, unless it must first work out the transition, which
//! takes time by the size of its states. That work is what is charged. It is counted from an empty
//! cache, so that a verdict never depends on earlier calls.

use std::collections::HashMap;

use regex_automata::Anchored;
use regex_automata::Input;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::pool::Pool;
use regex_automata::util::start;
use regex_syntax::hir::{Dot, Hir, Look, Repetition};

/// So much work, in bytes times NFA states, is not counted, and may use the caches of earlier calls.
const UNCOUNTED: usize = 1 << 19;
/// How many NFA states one step goes through.
const STATES_A_STEP: usize = 32;
/// The steps for a transition, besides those for its states.
const TRANSITION: usize = 2;
/// The bytes that every automaton has for finding where a match starts.
const OVERHEAD: usize = 2_048;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct OutOfSteps;

pub(super) struct Automaton {
    nfa: NFA,
    dfa: DFA,
    caches: Pool<Option<Cache>>,
}

impl Automaton {
    /// `None` if it needs more than `limit` bytes.
    pub(super) fn new(mut hir: Hir, limit: usize) -> Option<Self> {
        if !hir.properties().look_set_prefix().contains(Look::Start) {
            // Whole characters are skipped, so that `\B` never holds in the middle of one.
            let sub = Box::new(Hir::dot(Dot::AnyChar));
            let skip = Hir::repetition(Repetition { min: 0, max: None, greedy: false, sub });
            hir = Hir::concat(vec![skip, hir]);
        }
        let config = thompson::Config::new()
            .utf8(false)
            .which_captures(WhichCaptures::Implicit)
            .nfa_size_limit(Some(limit + OVERHEAD));
        let nfa = thompson::Compiler::new().configure(config).build_from_hir(&hir).ok()?;
        let config = DFA::config().skip_cache_capacity_check(true).unicode_word_boundary(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa.clone()).ok()?;
        Some(Self { nfa, dfa, caches: Pool::new(|| None) })
    }

    pub(super) fn size(&self) -> usize {
        self.nfa.memory_usage().saturating_sub(OVERHEAD)
    }
}

/// What the searches of one decision, or of one check against a schema, have done so far.
#[derive(Default)]
pub(crate) struct Searches {
    uncounted: usize,
    /// By the address of the automaton.
    counted: HashMap<usize, Counted, foldhash::fast::FixedState>,
}

struct Counted {
    cache: Cache,
    /// The bytes of the largest DFA state so far: about one for each NFA state in it.
    largest: usize,
}

impl Searches {
    pub(super) fn is_match(
        &mut self,
        automaton: &Automaton,
        text: &str,
        steps_left: &mut usize,
    ) -> Result<bool, OutOfSteps> {
        let mut spend = |states: usize| {
            let left = steps_left.checked_sub(TRANSITION + states / STATES_A_STEP);
            *steps_left = left.unwrap_or(0);
            left.map(drop)
        };
        let states = automaton.nfa.states().len();
        let worst = states.saturating_mul(text.len() + 1);
        let is_counted = worst > UNCOUNTED - self.uncounted;
        self.uncounted += if is_counted { 0 } else { worst };
        // A DFA finds Unicode's word boundaries, which only Rust's syntax has, in ASCII text alone.
        let is_beyond_dfa =
            automaton.nfa.look_set_any().contains_word_unicode() && !text.is_ascii();
        let found = match (!is_beyond_dfa).then_some(&automaton.dfa) {
            None if is_counted && spend(worst).is_none() => None,
            None => PikeVM::new_from_nfa(automaton.nfa.clone()).ok().map(|machine| {
                machine
                    .is_match(&mut machine.create_cache(), Input::new(text).anchored(Anchored::Yes))
            }),
            Some(dfa) if !is_counted => {
                let mut cache = automaton.caches.get();
                run(dfa, cache.get_or_insert_with(|| dfa.create_cache()), text, |_| Some(()))
            }
            Some(dfa) => {
                let address = std::ptr::from_ref(automaton).addr();
                if !self.counted.contains_key(&address) {
                    spend(states).ok_or(OutOfSteps)?;
                }
                let fresh = || Counted { cache: dfa.create_cache(), largest: 0 };
                let Counted { cache, largest } = self.counted.entry(address).or_insert_with(fresh);
                // A new state also brings a row of transitions.
                let row = size_of::<u32>() << dfa.byte_classes().stride2();
                run(dfa, cache, text, |growth| {
                    *largest = growth.saturating_sub(row).clamp(*largest, states);
                    spend(*largest + growth.min(row) / 8)
                })
            }
        };
        found.ok_or(OutOfSteps)
    }
}

/// Calls `pay` after working out a transition, with the bytes by which the cache grew.
fn run(
    dfa: &DFA,
    cache: &mut Cache,
    text: &str,
    mut pay: impl FnMut(usize) -> Option<()>,
) -> Option<bool> {
    let mut state = dfa.start_state(cache, &start::Config::new().anchored(Anchored::Yes)).ok()?;
    for &byte in text.as_bytes() {
        // Only a match and a dead end are tagged.
        if state.is_tagged() {
            return Some(state.is_match());
        }
        let known = dfa.next_state_untagged(cache, state, byte);
        if known.is_unknown() {
            let before = cache.memory_usage();
            state = dfa.next_state(cache, state, byte).ok()?;
            pay(cache.memory_usage().saturating_sub(before))?;
        } else {
            state = known;
        }
    }
    Some(state.is_match() || dfa.next_eoi_state(cache, state).ok()?.is_match())
}
