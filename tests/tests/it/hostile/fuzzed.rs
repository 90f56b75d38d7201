//! The fuzz targets' checks, on their seeds and on every input that has failed them.

use std::fs;

use capcard_tests::repository;

use super::exercise;

#[test]
fn the_example_cases_pass_the_fuzz_targets() {
    let mut files = 0;
    for case in fs::read_dir(repository("tests/cases")).unwrap() {
        let read = |name| fs::read_to_string(case.as_ref().unwrap().path().join(name));
        if let (Ok(card), Ok(events)) = (read("card.json"), read("events.jsonl")) {
            exercise::card_json(&card);
            exercise::events(&events);
            files += 1;
        }
    }
    assert!(files > 0);
}

#[test]
fn the_seeds_pass_the_fuzz_targets() {
    let seeds =
        |name| fs::read_to_string(repository("crates/capcard-fuzz/seeds").join(name)).unwrap();
    exercise::card_yaml(include_str!("exercise/card.yaml"));
    exercise::events(&seeds("events.jsonl"));
    exercise::layers(&seeds("layers.yaml"));
    exercise::edits(&seeds("edits.yaml"));
    exercise::edits(&seeds("edits.json"));
    exercise::forms(&seeds("forms.txt"));
    seeds("calls.jsonl").lines().for_each(exercise::call);
    seeds("expressions.txt").lines().for_each(exercise::expression);
}
