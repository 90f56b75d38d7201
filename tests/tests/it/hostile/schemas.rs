//! Closed objects against plain JSON Schema validation.

use capcard::{Call, Card, Dispatcher, block_on};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{open, pick, seeds};

const NAMES: [&str; 3] = ["a", "b", "c"];

fn schema(random: &mut Rng, depth: u32) -> Value {
    let leaves = [json!({}), json!({"type": "object"}), json!({"const": 1}), json!({"minimum": 2})];
    if depth == 0 {
        return pick(random, &leaves);
    }
    let mut made = json!({});
    for _ in 0..random.usize(1..3) {
        let (roll, name) = (random.u8(..15), pick(random, &NAMES));
        let single = pick(random, &["additionalProperties", "unevaluatedProperties", "not"]);
        let [first, second] = [(); 2].map(|()| schema(random, depth - 1));
        match roll {
            0..5 => made["properties"] = json!({name: first, pick(random, &NAMES): second}),
            5 => made["required"] = json!([name]),
            6..9 => made[pick(random, &["allOf", "anyOf", "oneOf"])] = json!([first, second]),
            9 => (made["if"], made[pick(random, &["then", "else"])]) = (first, second),
            10 => made[pick(random, &["items", "contains"])] = first,
            11 => made["patternProperties"] = json!({"^[ab]": first}),
            12 => made["dependentSchemas"] = json!({name: first}),
            13 => made["$ref"] = "#/$defs/shared".into(),
            _ => made[single] = first,
        }
    }
    made
}

fn value(random: &mut Rng, depth: u32) -> Value {
    match random.u8(..6) {
        roll if roll < 2 || depth == 0 => pick(random, &[json!(1), json!(2), json!("a")]),
        2 => json!([value(random, depth - 1)]),
        _ => object(random, depth),
    }
}

fn object(random: &mut Rng, depth: u32) -> Value {
    (0..random.usize(..3)).map(|_| (pick(random, &NAMES), value(random, depth - 1))).collect()
}

#[test]
fn closing_a_schema_never_accepts_more() {
    let (mut accepted, mut closed_out, mut invalid) = (0, 0, 0);
    for mut random in seeds(250) {
        let mut args = schema(&mut random, 3);
        args["$defs"] =
            json!({"shared": {"properties": {"a": {}, "c": {"$ref": "#/$defs/shared"}}}});
        let card = json!({"name": "c", "tools": [{"name": "t", "args": args}]});
        // It fails to load if no object can fit it.
        let Ok(card) = Card::parse(&card.to_string()) else { continue };
        let session = open(Dispatcher::builder(card));
        let plain = jsonschema::validator_for(&args).unwrap();
        for _ in 0..16 {
            let arguments = object(&mut random, 3);
            match block_on(session.authorize(Call::new("t", arguments.clone()))) {
                Ok(permit) => {
                    assert!(plain.is_valid(&arguments), "{args} took {arguments}");
                    assert_eq!(permit.arguments(), &arguments);
                    accepted += 1;
                }
                Err(outcome) => {
                    assert_eq!(outcome.verdict().reason(), "bad_arguments");
                    *(if plain.is_valid(&arguments) { &mut closed_out } else { &mut invalid }) += 1;
                }
            }
        }
    }
    let tally = [accepted, closed_out, invalid];
    assert!(tally.iter().all(|&count| count > 300), "{tally:?}");
}
