//! Selectors, definitions, layers, marks, warnings, tenants and approvers.

mod files;
mod layers;
#[cfg(unix)]
mod manual;
mod quorums;
mod registry;
mod rules;
mod selectors;
mod tenants;

use capcard::{Card, CardError, Trust};

use crate::gate::rig::Rig;

/// Loads `card`, which may name `files`.
fn load(card: &str, files: &[(&str, &str)]) -> Result<Card, CardError> {
    let loader = files.iter().fold(Card::loader(), |it, (name, text)| it.file(name, *text));
    loader.name("card.yaml").parse(card)
}

/// The rig for `card` under the base `base.yaml`, which it does not name.
fn under(card: &str, base: &str) -> Rig {
    rig(imposed(card, base))
}

fn imposed(card: &str, base: &str) -> Card {
    Card::loader().name("card.yaml").file("base.yaml", base).base("base.yaml").parse(card).unwrap()
}

fn rig(card: Card) -> Rig {
    Rig::of(card, Trust::Stated, |builder| builder.root(capcard_tests::repository("tests/src")))
}

/// The one error, as `FILE:LINE CODE: MESSAGE; HELP`.
#[track_caller]
fn error(loaded: Result<Card, CardError>) -> String {
    let error = loaded.unwrap_err();
    let [only] = error.diagnostics() else { panic!("{error}") };
    let (file, help) = (only.file().rsplit('/').next().unwrap(), only.help().unwrap_or(""));
    format!("{file}:{} {}: {}; {help}", only.line(), only.code(), only.message())
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in {text}");
}

const PAY: &str = "
name: team
tools:
  - {name: pay, writes: true, args: {type: object, properties: {amount: {type: number}}, required: [amount]}}
  - {name: look, writes: false}
";
