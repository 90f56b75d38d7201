//! Where the two languages overlap, a rule that has a value has the one that the `cel` crate gives.
//!
//! A rule that fails may still have a value in CEL, whose `&&`, `||`, `all` and `exists` pass over
//! an error that a later operand makes moot. A gate must not.

#[path = "../../../tests/tests/it/hostile/language/term.rs"]
mod term;

use std::collections::HashMap;

use capcard::{Call, Card, Dispatcher, Trust, block_on};
use cel::{Context, Program};
use serde_json::Value;
use term::{Generator, Type};

/// By hand, since serde would make an unsigned `uint` of each number from 0 up.
fn to_cel(json: &Value) -> cel::Value {
    match json {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().unwrap().into(),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(map) => {
            map.iter().map(|(key, it)| (key.clone(), to_cel(it))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn compare() {
    let mut agreed = HashMap::new();
    for seed in 0..3_000 {
        let mut generator = Generator::new(fastrand::Rng::with_seed(seed));
        generator.as_cel = true;
        let rule = generator.term(Type::Bool, 3).to_string();
        let card = Card::parse(&term::card(&rule).to_string()).unwrap();
        let dispatcher = Dispatcher::builder(card).build_without_handlers().unwrap();
        let session = block_on(dispatcher.session("chat", Trust::Tracked).open()).unwrap();
        let program = Program::compile(&rule).unwrap_or_else(|error| panic!("{rule}: {error}"));
        for _ in 0..4 {
            let arguments = generator.arguments();
            let holds = match session.check_blocking(Call::new("t", arguments.clone())).reason() {
                "rule_error" => continue,
                reason => reason == "ok",
            };
            let mut context = Context::default();
            context.add_variable_from_value("args", to_cel(&arguments));
            assert_eq!(program.execute(&context), Ok(holds.into()), "{rule} on {arguments}");
            *agreed.entry(holds).or_insert(0) += 1;
        }
    }
    assert!(agreed[&true] > 3_000 && agreed[&false] > 3_000, "{agreed:?}");
}

#[test]
fn rules_agree_with_cel() {
    // In a debug build, cel's parser needs more than a test's stack.
    std::thread::Builder::new().stack_size(256 << 20).spawn(compare).unwrap().join().unwrap();
}
