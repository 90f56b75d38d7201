//! Any text as layers under a card.

use capcard::{Card, Session};

use super::{CARD, assert_plain, inspect, open};

const CALLS: &str = include_str!("../../../../../crates/capcard-fuzz/seeds/calls.jsonl");

/// No layers grant a call more than the card does alone. A line of `---` separates the base that
/// the host imposes from `other.yaml`, which that may extend.
pub fn layers(text: &str) {
    let (base, other) = text.split_once("\n---\n").unwrap_or((text, ""));
    let loader = Card::loader().name("card.yaml").file("base.yaml", base).file("other.yaml", other);
    let layered = match loader.base("base.yaml").parse(include_str!("card.yaml")) {
        Ok(card) => card,
        Err(error) => {
            assert!(!error.diagnostics().is_empty());
            return error.diagnostics().iter().for_each(|it| assert_plain(it.message()));
        }
    };
    let (alone, layered) = (open(CARD.clone()), open(layered));
    for call in CALLS.lines() {
        let decide = |session: &Session| session.check_blocking(call);
        let (before, after) = (decide(&alone), decide(&layered));
        inspect(&after);
        assert!(after.decision() >= before.decision(), "{call}: {before:?} became {after:?}");
    }
}
