//! When `diff` says "no wider", no generated call says otherwise.

use capcard::diff::compare_without_witnesses as compare;
use capcard::replay::{Event, Replay};
use capcard::{Card, Decision, Dispatcher, block_on};
use fastrand::Rng;
use serde_json::{Value, json};

const PARTS: usize = 9;

fn one_of(random: &mut Rng, options: &Value) -> Value {
    random.choice(options.as_array().unwrap()).unwrap().clone()
}

fn condition(random: &mut Rng, depth: usize) -> String {
    let order = random.choice(["<", "<=", ">", ">=", "==", "!="]).unwrap();
    let number = random.i32(0..4);
    let inner = |random: &mut Rng| condition(random, depth - 1);
    match random.usize(if depth == 0 { 0..9 } else { 0..15 }) {
        0 | 1 => format!("args.n {order} {number}"),
        2 => format!("args.m {order} {number}"),
        3 => format!("args.n {order} args.m + {number}"),
        4 => "has(args.m)".into(),
        5 => format!("args.s in {}", random.choice(["['a']", "['a', 'ab']"]).unwrap()),
        6 => format!("args.s.startsWith('{}')", random.choice(["a", "ab"]).unwrap()),
        7 => format!("args.l.{}(x, x {order} {number})", random.choice(["all", "exists"]).unwrap()),
        8 => format!("second(args.m, args.n {order} {number})"),
        9 => format!("!({})", inner(random)),
        10 | 11 => format!("({} && {})", inner(random), inner(random)),
        12 | 13 => format!("({} || {})", inner(random), inner(random)),
        _ => format!("({} ? {} : {})", inner(random), inner(random), inner(random)),
    }
}

/// Each part of the card has its own seed, so that an edit is one new seed.
fn card(seeds: &[u64; PARTS]) -> Option<Card> {
    let [n, m, s, required, first, second, flags, allow, deny] = &mut seeds.map(Rng::with_seed);
    let numbers = json!([
        {}, {"type": "number"}, {"type": "integer", "maximum": 2}, {"enum": [1, 2]},
        {"type": "number", "exclusiveMaximum": 2}, {"type": ["number", "null"], "minimum": 1},
        {"type": "integer", "default": 1}, {"anyOf": [{"type": "integer"}, {"type": "null"}], "default": 1},
    ]);
    let strings =
        json!([{}, {"type": "string"}, {"type": "string", "maxLength": 1}, {"enum": ["a", "b"]}]);
    let properties = json!({
        "n": one_of(n, &numbers), "m": one_of(m, &numbers), "s": one_of(s, &strings),
        "l": {"type": "array"}, "path": {"type": "string"},
    });
    let required = one_of(required, &json!([[], ["n"], ["n", "s"], ["n", "m", "s"]]));
    let rule = |random: &mut Rng| {
        let (depth, otherwise) = (random.usize(0..3), random.choice(["ask", "deny"]));
        let require = if random.usize(..4) == 0 { "true".into() } else { condition(random, depth) };
        json!({"require": require, "else": otherwise, "reason": "no"})
    };
    let tool = json!({
        "name": "t", "writes": flags.usize(..4) > 0,
        "permission": one_of(flags, &json!(["allow", "allow", "ask"])),
        "tainted": one_of(flags, &json!(["allow", "ask", "deny", {"require": "args.n < 2", "else": "ask"}])),
        "args": {"properties": properties, "required": required},
        "rules": [rule(first), rule(second)],
    });
    let globs =
        json!(["**", "a/**", "a/*", "a/b", "**/b", "b", "A/b", "?/b/", "[ab]/**", "*", "a/**/c"]);
    let (allow, deny) = ([one_of(allow, &globs), "c".into()], [one_of(deny, &globs)]);
    let deny = if deny[0] == "**" || deny[0] == "*" { &[] } else { &deny[..] };
    let lets = json!({"second(a, b)": "b"});
    let card =
        json!({"name": "c", "let": lets, "pathAllow": allow, "pathDeny": deny, "tools": [tool]});
    Card::parse(&card.to_string()).ok()
}

fn transcript(random: &mut Rng) -> Vec<Event> {
    let numbers = json!([0, 1, 1, 1.5, 2, 2, 3, 5, null, "a"]);
    let values = [
        ("n", &numbers),
        ("m", &numbers),
        ("s", &json!(["a", "a", "ab", "b", null])),
        ("l", &json!([[], [1], [3, 0], [2, "a"]])),
    ];
    let mut events = Vec::new();
    for _ in 0..100 {
        let given = values.iter().filter_map(|(name, options)| {
            let value = (random.usize(..6) > 0).then(|| one_of(random, options))?;
            Some(((*name).to_owned(), value))
        });
        let mut arguments = Value::from_iter(given);
        arguments["path"] = one_of(
            random,
            &json!(["c", "c", "c", "c", "a", "b", "a/b", "A/b", "a/b/c", "b/b", ".", "[ab]/b"]),
        );
        events.push(json!({"session": {"trust": "tracked"}}));
        events.extend((random.usize(..4) == 0).then(|| json!({"document": "text"})));
        let source = if random.usize(..10) == 0 { "tool_output" } else { "user" };
        events.push(json!({"tool": "t", "arguments": arguments, "source": source}));
    }
    events.iter().map(|event| event.to_string().parse().unwrap()).collect()
}

#[test]
fn no_call_is_treated_more_kindly_by_a_card_said_to_be_no_wider() {
    let root = tempfile::tempdir().unwrap();
    let decisions = |card: &Card, events: &[Event]| -> Vec<Decision> {
        let mut replay = Replay::new(Dispatcher::builder(card.clone()).root(&root)).unwrap();
        let steps = events.iter().filter_map(|event| block_on(replay.apply(event)).unwrap());
        steps.map(|step| step.verdict().decision()).collect()
    };
    let mut random = Rng::with_seed(7);
    let (mut narrowed, mut ran) = (0, 0);
    for _ in 0..150 {
        let seeds = std::array::from_fn(|_| random.u64(..));
        let mut edited = seeds;
        edited[random.usize(..PARTS)] = random.u64(..);
        let (Some(old), Some(new)) = (card(&seeds), card(&edited)) else { continue };
        if compare(&old, &new).may_grant_more() {
            continue;
        }
        let events = transcript(&mut random);
        let (before, after) = (decisions(&old, &events), decisions(&new, &events));
        let kinder = before.iter().zip(&after).position(|(was, now)| now < was);
        assert_eq!(kinder, None, "\n{}\n{}", old.line(1), new.line(1));
        narrowed += usize::from(before != after);
        ran += after.iter().filter(|&&it| it != Decision::Deny).count();
    }
    assert!(narrowed >= 8 && ran >= 100, "too little was tested: {narrowed} edits, {ran} calls");
}

#[test]
fn every_edit_that_is_kinder_after_an_unknown_outcome_is_said_to_be_wider() {
    let call = json!({"tool": "t", "source": "user"});
    let after_unknown = json!({"tool": "t", "source": "user", "unknownCalls": ["r-1"]});
    let open = json!({"session": {}});
    let transcript =
        [&after_unknown, &call, &open, &call, &after_unknown, &call, &open, &call, &call, &call];
    let events: Vec<Event> = transcript.iter().map(|it| it.to_string().parse().unwrap()).collect();
    let mut kinder = 0;
    for halt in ["unavailable", "budget_exceeded"] {
        let mut cards = Vec::new();
        for after in ["allow", "ask", "deny"] {
            for budgets in [json!({}), json!({"b": {"max": 1}})] {
                let tools = json!([{"name": "t", "lock": "1", "afterUnknown": after}]);
                let card = json!({"name": "c", "budgets": budgets, "halt": {"on": [halt]}, "tools": tools});
                let card = Card::parse(&card.to_string()).unwrap();
                let mut replay = Replay::new(Dispatcher::builder(card.clone())).unwrap();
                let steps = events.iter().filter_map(|it| block_on(replay.apply(it)).unwrap());
                let decisions = Vec::from_iter(steps.map(|step| step.verdict().decision()));
                assert_eq!(decisions[0] == Decision::Allow, after == "allow");
                cards.push((card, decisions));
            }
        }
        for (old, before) in &cards {
            for (new, after) in &cards {
                // Once one card has run a call that the other has not, their histories differ.
                let has_run = |decision: &Decision| *decision == Decision::Allow;
                let mut pairs = before.iter().zip(after);
                let first = pairs.find(|(was, now)| now < was || has_run(was) != has_run(now));
                if first.is_some_and(|(was, now)| now < was) {
                    assert!(compare(old, new).may_grant_more(), "{}\n{}", old.line(1), new.line(1));
                    kinder += 1;
                }
            }
        }
    }
    assert!(kinder >= 24, "too little was tested: {kinder} edits");
}

/// A card whose asks have approvers. As in [`card`], each part has its own seed.
fn card_with_approvers(seeds: &[u64; 6]) -> Card {
    let [a, b, first, second, budget, tool] = &mut seeds.map(Rng::with_seed);
    let without_nulls = |mut object: Value| {
        object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        object
    };
    let approvers = |random: &mut Rng| {
        without_nulls(json!({
            "roles": one_of(random, &json!([null, ["x"], ["y"], ["x", "y"]])),
            "count": random.u8(1..3), "notBy": one_of(random, &json!([null, null, "args.by", "'p0'"])),
        }))
    };
    let named = |random: &mut Rng| one_of(random, &json!([null, "a", "b"]));
    let rule = |random: &mut Rng| {
        let (require, asks) = (format!("args.n < {}", random.u8(1..4)), random.usize(..6) > 0);
        without_nulls(json!({
            "require": require, "reason": "no",
            "else": asks.then_some("ask"), "approvers": asks.then(|| named(random)),
        }))
    };
    let budget = json!({"of": "args.n", "max": 2, "else": "ask", "approvers": named(budget)});
    let tool = json!({
        "name": "t", "writes": true, "args": ["n", "by"], "rules": [rule(first), rule(second)],
        "permission": one_of(tool, &json!(["allow", "allow", "ask"])), "approvers": named(tool),
    });
    let card = json!({
        "name": "c", "approvers": {"a": approvers(a), "b": approvers(b)},
        "budgets": {"sum": without_nulls(budget)}, "tools": [without_nulls(tool)],
    });
    Card::parse(&card.to_string()).unwrap()
}

/// A call, and then approvals of it by people with various roles.
fn call_and_answers(random: &mut Rng) -> Vec<Event> {
    let mut events = vec![json!({"session": {"trust": "tracked"}})];
    events.extend((random.usize(..4) == 0).then(|| json!({"document": "text"})));
    let arguments =
        json!({"n": random.u8(..4), "by": one_of(random, &json!(["p1", "p1", "p2", ""]))});
    events.push(json!({"tool": "t", "arguments": arguments, "source": "user", "as": "call"}));
    events.extend((0..5).map(|_| {
        let roles = one_of(random, &json!([[], ["x"], ["y"], ["x", "y"]]));
        json!({"approve": "call", "by": format!("p{}", random.u8(..4)), "roles": roles})
    }));
    events.iter().map(|event| event.to_string().parse().unwrap()).collect()
}

#[test]
fn no_ticket_needs_less_under_a_card_said_to_be_no_wider() {
    // How many events it takes for the call to run; `usize::MAX` if it never does.
    let wait = |card: &Card, events: &[Event]| {
        let mut replay = Replay::new(Dispatcher::builder(card.clone())).unwrap();
        let steps = events.iter().filter_map(|event| block_on(replay.apply(event)).unwrap());
        let mut decisions = steps.map(|step| step.verdict().decision()).enumerate();
        match decisions.find(|(_, it)| *it != Decision::NeedsApproval) {
            Some((at, Decision::Allow)) => at,
            _ => usize::MAX,
        }
    };
    let mut random = Rng::with_seed(8);
    let (mut sooner, mut narrower) = (0, 0);
    for _ in 0..80 {
        let seeds = std::array::from_fn(|_| random.u64(..));
        let mut edited = seeds;
        edited[random.usize(..6)] = random.u64(..);
        let cards = [&seeds, &edited].map(card_with_approvers);
        let sessions = (0..10).map(|_| call_and_answers(&mut random));
        let waits = Vec::from_iter(sessions.map(|it| cards.each_ref().map(|card| wait(card, &it))));
        for (old, new) in [(0, 1), (1, 0)] {
            let is_wider = compare(&cards[old], &cards[new]).may_grant_more();
            if waits.iter().any(|wait| wait[new] < wait[old]) {
                assert!(is_wider, "\n{}\n{}", cards[old].line(1), cards[new].line(1));
                sooner += usize::from(waits.iter().any(|it| (1..it[old]).contains(&it[new])));
            }
            narrower += usize::from(!is_wider && waits.iter().any(|wait| wait[new] > wait[old]));
        }
    }
    assert!(
        sooner >= 10 && narrower >= 10,
        "too little was tested: {sooner} sooner, {narrower} narrower"
    );
}
