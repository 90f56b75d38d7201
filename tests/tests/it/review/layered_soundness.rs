//! Seeded properties of cards with layers, selectors, definitions, marks and principals.

use std::path::Path;

use capcard::diff::compare_without_witnesses as compare;
use capcard::replay::{Event, Replay};
use capcard::{Card, Decision, Dispatcher, Verdict, block_on};
use fastrand::Rng;
use serde_json::{Value, json};

/// Each part of a file has its own seed, so that an edit is one new seed.
type Seeds = [u64; 14];
const HALT: usize = 13;

fn one_of(random: &mut Rng, options: Value) -> Value {
    random.choice(options.as_array().unwrap()).unwrap().clone()
}

const ON_ARGUMENTS: [&str; 5] =
    ["args.n < 2", "args.n < 3", "args.n != 1", "args.m < 2", "has(args.m)"];
const ON_FACTS: [&str; 3] = ["facts.u.n < 2", "size(facts.u) < 2", "args.n <= facts.u.n"];
const ON_MARKS: [&str; 4] =
    ["!marked('m')", "!marked('m')", "marked('m')", "(!marked('m') || args.m < 2)"];

fn condition(random: &mut Rng) -> &'static str {
    random.choice([&ON_ARGUMENTS[..], &ON_FACTS, &ON_MARKS].concat()).unwrap()
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    object
}

/// The keys that any file may have. `mark_conditions` are those that its mark may have.
fn file(name: &str, seeds: &Seeds, mark_conditions: &[&str]) -> Value {
    let [
        first,
        second,
        when,
        otherwise,
        mark,
        budget,
        allow,
        deny,
        hosts,
        fact,
        principal,
        group,
        _,
        halt,
    ] = &mut seeds.map(Rng::with_seed);
    let tools = |random: &mut Rng| {
        one_of(random, json!([["*"], ["@some"], ["@writes"], ["read"], ["w*", "read"]]))
    };
    let mut rule = |random: &mut Rng| {
        let when = (when.usize(..3) == 0).then(|| condition(when));
        without_nulls(json!({
            "tools": tools(random), "when": when, "require": condition(random),
            "else": otherwise.choice(["deny", "ask", "warn"]), "reason": "no",
        }))
    };
    let rules = [rule(first), rule(second)];
    let mark =
        json!({"tools": tools(mark), "when": mark.bool().then(|| mark.choice(mark_conditions))});
    let budget = json!({
        "tools": tools(budget), "max": one_of(budget, json!([2, 3, 9, "facts.u.n + 1"])),
        "per": one_of(budget, json!([null, "facts.t"])), "else": budget.choice(["deny", "ask", "warn"]),
    });
    let principal = (principal.usize(..4) > 0).then_some(["t"]);
    let own = if principal.is_some() { "${facts.t}" } else { "a" };
    let number = one_of(
        fact,
        json!([{"type": "integer"}, {"type": "integer"}, {"type": "integer", "maximum": 2}]),
    );
    let members = one_of(fact, json!([{"n": number}, {"n": number, "k": {}}]));
    let is_main = name == "team";
    let list = |random: &mut Rng, first: &str, options: &[String]| {
        (is_main || random.bool()).then(|| json!([first, random.choice(options)]))
    };
    let paths = [
        format!("t/{own}/**"),
        format!("t/{own}*/**"),
        "t/*/**".into(),
        "t/?/**".into(),
        "t/????/**".into(),
    ];
    let denied_paths = [format!("t/{own}/key"), "key".into(), "t/*/key".into(), "t/????".into()];
    let domains = [format!("{own}.shop.test"), "*.shop.test".into(), "b.shop.test".into()];
    without_nulls(json!({
        "name": name, "principal": principal, "rules": rules,
        "facts": {"t": {"type": "string"}, "u": {"type": "object", "properties": members}},
        "groups": {"some": one_of(group, json!([{"tools": ["*"]}, {"hasArgs": ["path"]}, {"writes": true, "except": ["fetch"]}]))},
        "marks": {"m": without_nulls(mark)}, "budgets": {"b": without_nulls(budget)},
        "pathAllow": list(allow, "c", &paths), "pathDeny": list(deny, "z", &denied_paths),
        "hostAllow": list(hosts, "shop.test", &domains),
        "halt": (seeds[HALT] != 0).then(|| one_of(halt, json!([
            {}, {}, {"afterCalls": 4}, {"on": ["budget_exceeded"]}, {"on": ["path_not_allowed"]}, {"on": ["rule_error"]},
            {"on": if rules.iter().any(|it| it["else"] == "deny") { vec!["no"] } else { vec![] }},
        ]))),
    }))
}

#[derive(Debug, Clone, Copy)]
enum Joined {
    Under,
    Over,
    Imposed,
}

const WAYS: [Joined; 3] = [Joined::Under, Joined::Over, Joined::Imposed];

/// The card, and its texts for a failure's message.
fn card(team: &Seeds, layers: &[(&Seeds, Joined)], mark_conditions: &[&str]) -> (Card, String) {
    let mut main = file("team", team, mark_conditions);
    main["definitions"] = "tools.json".into();
    main["tools"] = json!([
        {"name": "read", "writes": false},
        {"name": "write", "writes": true, "paths": ["path"]},
        {"name": "fetch", "writes": true, "urls": ["url"]},
    ]);
    let n = one_of(
        &mut Rng::with_seed(team[12]),
        json!([{"type": "integer"}, {"type": "integer", "maximum": 2}]),
    );
    let definitions =
        [("read", "note"), ("write", "path"), ("fetch", "url")].map(|(name, text)| {
            let properties = json!({"n": n, "m": {"type": "integer"}, text: {"type": "string"}});
            json!({"name": name, "inputSchema": {"properties": properties, "required": ["n"]}})
        });
    let mut files = vec![("tools.json".to_owned(), json!({"tools": definitions}))];
    let (mut loader, mut top, mut bases) = (Card::loader(), "team.json".to_owned(), Vec::new());
    for (at, (seeds, joined)) in layers.iter().enumerate() {
        let mut layer = file(&format!("layer{at}"), seeds, mark_conditions);
        layer["denied"] =
            one_of(&mut Rng::with_seed(seeds[12]), json!([[], [], ["fetch"], ["w*"]]));
        let path = format!("layer{at}.json");
        match joined {
            Joined::Under => bases.push(path.clone()),
            Joined::Over => layer["extends"] = std::mem::replace(&mut top, path.clone()).into(),
            Joined::Imposed => loader = loader.base(&path),
        }
        files.push((path, layer));
    }
    main["extends"] = bases.into();
    files.push(("team.json".into(), main));
    let text = files.iter().find(|(path, _)| *path == top).unwrap().1.to_string();
    let loader = files.iter().fold(loader, |loader, (path, it)| loader.file(path, it.to_string()));
    (loader.name(top).parse(&text).unwrap(), json!(files).to_string())
}

fn session(random: &mut Rng) -> Vec<Value> {
    let tenant = one_of(random, json!(["a", "a", "a", "b", "long", "..", null]));
    let user =
        one_of(random, json!([{"n": 1}, {"n": 1}, {"n": 1, "k": 1}, {"n": 3}, {"n": 2, "k": 1}]));
    let mut events =
        vec![json!({"session": {"facts": without_nulls(json!({"t": tenant, "u": user}))}})];
    for _ in 0..5 {
        let (tool, key, values) = match random.usize(..3) {
            0 => ("read", "note", json!(["x"])),
            1 => (
                "write",
                "path",
                json!(["c", "c", "t/a/f", "t/b/f", "t/long/f", "t/a", "t/a/key", "t/ab/f"]),
            ),
            _ => (
                "fetch",
                "url",
                json!(["https://shop.test/", "https://a.shop.test/", "https://b.shop.test/"]),
            ),
        };
        let (n, m) =
            (one_of(random, json!([0, 0, 0, 1, 2, 3])), one_of(random, json!([0, 0, 0, 2, null])));
        let arguments = without_nulls(json!({"n": n, "m": m, key: one_of(random, values)}));
        events.push(json!({"tool": tool, "arguments": arguments, "source": "user"}));
    }
    events
}

/// What each card says of each call, up to the first that only one of them runs.
fn verdicts(cards: [&Card; 2], events: &[Value], root: &Path) -> Vec<[Verdict; 2]> {
    let mut replays =
        cards.map(|it| Replay::new(Dispatcher::builder(it.clone()).root(root)).unwrap());
    let mut all = Vec::new();
    for event in events {
        let event: Event = event.to_string().parse().unwrap();
        let [Some(was), Some(now)] =
            replays.each_mut().map(|it| block_on(it.apply(&event)).unwrap())
        else {
            continue;
        };
        all.push([was.verdict().clone(), now.verdict().clone()]);
        if was.arguments().is_some() != now.arguments().is_some() {
            break;
        }
    }
    all
}

fn seeds(random: &mut Rng) -> Seeds {
    std::array::from_fn(|_| random.u64(..))
}

/// More cases than the default, as `CAPCARD_CASES=5000` asks for.
fn cases(default: usize) -> usize {
    std::env::var("CAPCARD_CASES").map_or(default, |it| it.parse().unwrap())
}

#[test]
fn every_edit_to_any_file_that_is_kinder_to_a_call_is_said_to_be_wider() {
    let (root, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(13));
    let marks = [&ON_ARGUMENTS[..], &ON_FACTS].concat();
    let (mut kinder, mut narrower) = (0, 0);
    for _ in 0..cases(60) {
        let (before, joined) =
            ([seeds(&mut random), seeds(&mut random)], random.choice(WAYS).unwrap());
        let mut after = before;
        after[random.usize(..2)][random.usize(..=HALT)] = random.u64(..);
        let layers = if random.usize(..8) == 0 { vec![] } else { vec![(&after[1], joined)] };
        let one = card(&before[0], &[(&before[1], joined)], &marks);
        let other = card(&after[0], &layers, &marks);
        let sessions = Vec::from_iter((0..12).map(|_| session(&mut random)));
        let played = Vec::from_iter(
            sessions.iter().map(|it| (it, verdicts([&one.0, &other.0], it, root.path()))),
        );
        for (old, new, [was, now]) in [(&one, &other, [0, 1]), (&other, &one, [1, 0])] {
            let is_kinder = |pair: &[Verdict; 2]| pair[now].decision() < pair[was].decision();
            let is_wider = compare(&old.0, &new.0).may_grant_more();
            if let Some((events, _)) = played.iter().find(|(_, all)| all.iter().any(is_kinder)) {
                assert!(is_wider, "{}\n{}\n{}", old.1, new.1, json!(events));
                kinder += 1;
            }
            narrower += usize::from(!is_wider && compare(&new.0, &old.0).may_grant_more());
        }
    }
    assert!(
        kinder >= 10 && narrower >= 10,
        "too little was tested: {kinder} kinder, {narrower} narrower"
    );
}

#[test]
fn adding_a_layer_never_makes_a_verdict_less_strict() {
    let (root, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(14));
    let (mut stricter, mut ran) = (0, 0);
    for _ in 0..cases(40) {
        let [team, first, added] = std::array::from_fn(|_| seeds(&mut random));
        let mut layers =
            Vec::from_iter(random.bool().then(|| (&first, random.choice(WAYS).unwrap())));
        // A mark whose `when` reads a fact that the layer finds unfit is set, which is another state.
        let bare = card(&team, &layers, &ON_ARGUMENTS);
        layers.push((&added, random.choice(WAYS).unwrap()));
        let layered = card(&team, &layers, &ON_ARGUMENTS);
        for _ in 0..12 {
            let (events, mut may_halt_alone) = (session(&mut random), false);
            for [was, now] in verdicts([&bare.0, &layered.0], &events, root.path()) {
                // A layer may change a refusal's reason, and so whether the session is over.
                if may_halt_alone && was.reason() == "halted" {
                    break;
                }
                may_halt_alone = was.decision() == Decision::Deny && was.reason() != now.reason();
                assert!(now.decision() >= was.decision(), "{}\n{}", layered.1, json!(events));
                stricter += usize::from(now.decision() > was.decision());
                ran += usize::from(now.decision() == Decision::Allow);
            }
        }
    }
    assert!(stricter >= 60 && ran >= 60, "too little was tested: {stricter} stricter, {ran} ran");
}

#[test]
fn adding_a_layer_to_a_card_that_never_halts_is_not_said_to_be_wider() {
    let mut random = Rng::with_seed(15);
    for _ in 0..cases(30) {
        let (mut team, added) = (seeds(&mut random), seeds(&mut random));
        team[HALT] = 0;
        let bare = card(&team, &[], &ON_ARGUMENTS);
        let layered = card(&team, &[(&added, random.choice(WAYS).unwrap())], &ON_ARGUMENTS);
        let found = compare(&bare.0, &layered.0);
        assert!(!found.may_grant_more() && !found.changes().is_empty(), "{}\n{found}", layered.1);
    }
}
