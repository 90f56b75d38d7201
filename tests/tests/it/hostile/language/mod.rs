//! Compiled rules against a plain evaluator.

mod faults;
pub mod reference;
pub mod term;

use capcard::{Call, Card, Dispatcher};

use super::{open, seeds};
use reference::{Failure, evaluate};
use term::{Generator, Term, Type};

/// How many calls gave a value, and how many failed.
#[derive(Debug, Default)]
struct Tally {
    values: usize,
    failures: usize,
}

fn card(term: &Term) -> Result<Card, capcard::CardError> {
    Card::parse(&term::card(&format!("({term}) == args.expected")).to_string())
}

fn compare(card: Card, term: &Term, generator: &mut Generator, tally: &mut Tally) {
    let session = open(Dispatcher::builder(card));
    for _ in 0..6 {
        let mut arguments = generator.arguments();
        let (expected, reason) = match evaluate(term, &arguments) {
            Ok(value) => (value.to_json(), "ok"),
            Err(Failure::Undefined) => (serde_json::Value::Null, "rule_error"),
            Err(Failure::Beyond) => continue,
            Err(Failure::Mismatch) => panic!("{term} loads, and meets a type error on {arguments}"),
        };
        *(if reason == "ok" { &mut tally.values } else { &mut tally.failures }) += 1;
        arguments["expected"] = expected;
        let verdict = session.check_blocking(Call::new("t", arguments.clone()));
        assert_eq!(verdict.reason(), reason, "{term} on {arguments}: {verdict:?}");
    }
}

#[test]
fn rules_agree_with_the_reference() {
    let mut tally = Tally::default();
    for mut generator in seeds(700).map(Generator::new) {
        let of = generator.pick(&Type::ALL);
        let term = generator.term(of, 3);
        compare(card(&term).unwrap(), &term, &mut generator, &mut tally);
    }
    assert!(tally.values > 2_000 && tally.failures > 200, "{tally:?}");
}

#[test]
fn what_the_checker_accepts_never_meets_a_type_error() {
    let (mut tally, mut refused) = (Tally::default(), 0);
    for mut generator in seeds(1_000).map(Generator::new) {
        generator.is_sloppy = true;
        let of = generator.pick(&Type::ALL);
        let term = generator.term(of, 3);
        match card(&term) {
            Ok(card) => compare(card, &term, &mut generator, &mut tally),
            Err(_) => refused += 1,
        }
    }
    assert!(tally.values > 1_500 && refused > 200, "{tally:?}, {refused} refused");
}
