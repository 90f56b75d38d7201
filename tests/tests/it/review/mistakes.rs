//! Guards that miss something, money, trust and the newer keys: each kind's variants, its sound
//! look-alikes, and its witnesses.

use capcard::replay::Replay;
use capcard::{Card, Decision, Diagnostic, Dispatcher, block_on, lint};
use serde_json::{Value, json};

/// The findings with this code. The witness of each is replayed, and must be allowed.
fn found(code: &str, card: &Card) -> Vec<Diagnostic> {
    let found = Vec::from_iter(lint::check(card).into_iter().filter(|it| it.code() == code));
    for events in found.iter().map(Diagnostic::witness).filter(|it| !it.is_empty()) {
        let mut replay = Replay::new(Dispatcher::builder(card.clone()).root(".")).unwrap();
        let mut play = |it: &Value| {
            let played = block_on(replay.apply(&it.to_string().parse().unwrap())).unwrap();
            played.map(|it| it.verdict().decision())
        };
        let decisions = Vec::from_iter(events.iter().map(&mut play));
        assert_eq!(decisions.last(), Some(&Some(Decision::Allow)), "{events:?}");
    }
    found
}

fn parse(card: &Value) -> Card {
    let mut card = card.clone();
    card["name"] = json!("c");
    Card::parse(&card.to_string()).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn expect(code: &str, is_mistake: bool, card: Value) {
    assert_eq!(found(code, &parse(&card)).len(), usize::from(is_mistake), "{code}: {card}");
}

/// A write whose arguments are all required, with more keys.
fn write(name: &str, properties: Value, more: Value) -> Value {
    let required = Vec::from_iter(properties.as_object().unwrap().keys());
    let mut tool = json!({"name": name, "writes": true, "args": {"properties": properties, "required": required}});
    tool.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    tool
}

fn text() -> Value {
    json!({"type": "string"})
}

#[test]
fn each_witness_of_an_example_is_allowed_and_is_shown() {
    let mut shown = Vec::new();
    for code in lint::codes().filter(|it| it.bad_card().is_some_and(|it| !it.contains("extends"))) {
        for finding in found(code.name(), &Card::parse(code.bad_card().unwrap()).unwrap()) {
            let Some(call) = finding.witness().last() else { continue };
            assert!(finding.to_string().contains(&call.to_string()), "{finding}");
            assert_eq!(json!(finding)["witness"], json!(finding.witness()));
            shown.push(code.name());
        }
    }
    for code in [
        "unguarded-path",
        "unguarded-url",
        "unguarded-end",
        "left-out-tool",
        "untraced-destination",
        "reversed-cap",
        "undeclared-argument",
    ] {
        assert!(shown.contains(&code), "{code} has no witness");
    }
}

#[test]
fn a_witness_is_kept_only_if_the_checks_allow_it() {
    let witness = |budgets: Value| {
        let tool = write("pay", json!({"amount": {"type": "number"}}), json!({}));
        let card = parse(&json!({"budgets": budgets, "tools": [tool]}));
        found("negative-amount", &card)[0].witness().to_vec()
    };
    assert_eq!(witness(json!({}))[0]["arguments"], json!({"amount": -1000}));
    assert_eq!(witness(json!({"paid": {"of": "args.amount", "max": 5}})), [Value::Null; 0]);
}

#[test]
fn the_other_end_of_a_move() {
    for (listed, other, is_mistake) in [
        ("src", "dst", true),
        ("to", "from", true),
        ("old_name", "new_name", true),
        ("path", "target", true),
        ("from", "to_format", false),
        ("source", "new_text", false),
    ] {
        let tool =
            write("move", json!({listed: text(), other: text()}), json!({"paths": [listed]}));
        expect("unguarded-end", is_mistake, json!({"pathAllow": ["a/**"], "tools": [tool]}));
    }
}

#[test]
fn a_tool_that_a_rule_leaves_out() {
    let record = json!({"properties": {"patient": text(), "state": text()}, "required": ["patient", "state"]});
    for (argument, rule, own, is_mistake) in [
        ("visit", "facts.visits[args.visit].patient == facts.who", None, true),
        (
            "visit",
            "!(facts.who != facts.visits[args.visit].patient)",
            Some("args.visit != ''"),
            true,
        ),
        (
            "visit",
            "facts.visits[args.visit].patient == facts.who",
            Some("facts.who in [facts.visits[args.visit].patient]"),
            false,
        ),
        ("visit", "facts.visits[args.visit].state == 'open'", None, false),
        ("visit", "args.visit in facts.visits", None, true),
        ("to", "args.to.endsWith('@a.test')", None, true),
        ("to", "args.to.endsWith('@a.test')", Some("said(args.to)"), false),
        ("note", "size(args.note) < 9", None, false),
    ] {
        let own = Value::from_iter(own.map(|it| json!({"require": it, "reason": "own"})));
        expect(
            "left-out-tool",
            is_mistake,
            json!({
                "facts": {"who": text(), "visits": {"type": "object", "additionalProperties": record}},
                "rules": [{"tools": ["a"], "require": rule, "reason": "no"}],
                "tools": [write("a", json!({argument: text()}), json!({})), write("b", json!({argument: text()}), json!({"rules": own}))],
            }),
        );
    }
}

#[test]
fn a_destination_that_is_not_traced() {
    let list = json!({"type": "array", "items": text()});
    for (name, schema, more, is_mistake) in [
        ("bcc", &list, "true", true),
        ("bcc", &list, "size(args.bcc) <= 3", true),
        ("bcc", &list, "size(args.bcc) == 0", false),
        ("bcc", &list, "size(args.bcc) < 1", false),
        ("bcc", &list, "args.bcc.all(a, said(a))", false),
        ("notify", &json!({"type": "string", "format": "email"}), "true", true),
        ("channel", &json!({"enum": ["a", "b"]}), "true", false),
        ("valid_to", &text(), "true", false),
        ("subject", &text(), "true", false),
    ] {
        let tainted = json!({"tainted": {"require": format!("said(args.to) && {more}")}});
        let tool = write("send", json!({"to": text(), name: schema}), tainted);
        expect("untraced-destination", is_mistake, json!({"tools": [tool]}));
    }
}

#[test]
fn rules_on_money() {
    let ask =
        |require: &str, reason: &str| json!({"require": require, "else": "ask", "reason": reason});
    let deny = |require: &str, reason: &str| json!({"require": require, "reason": reason});
    let told =
        |require: &str| json!({"require": require, "reason": "no", "message": "At most $1,000."});
    for (code, rule, is_mistake) in [
        ("negative-amount", deny("args.cents <= 9", "no"), true),
        ("negative-amount", deny("args.cents > 0 && args.cents <= 9", "no"), false),
        ("negative-amount", deny("args.cents == facts.max_cents", "no"), false),
        ("mixed-units", ask("49.5 >= args.cents", "no"), true),
        ("mixed-units", ask("args.cents <= facts.max_usd", "no"), true),
        ("mixed-units", ask("args.cents <= facts.max_usd * 100", "no"), false),
        ("mixed-units", ask("args.cents <= facts.max_cents", "no"), false),
        ("mixed-units", told("args.cents <= 1000"), true),
        ("mixed-units", told("args.cents <= 100000"), false),
        ("reversed-cap", ask("!(args.cents < 500)", "review"), true),
        ("reversed-cap", deny("args.cents > 500", "too_much"), true),
        ("reversed-cap", deny("facts.max_cents < args.cents", "no"), true),
        (
            "reversed-cap",
            json!({"when": "args.cents < 500", "require": "false", "else": "ask", "reason": "review"}),
            true,
        ),
        (
            "reversed-cap",
            json!({"when": "args.cents < 500", "require": "said('a')", "else": "ask", "reason": "review"}),
            false,
        ),
        ("reversed-cap", ask("args.cents >= 500", "below_minimum"), false),
        ("reversed-cap", ask("args.cents >= 5 && args.cents <= 500", "over_limit"), false),
        ("budget-below-cap", ask("args.cents <= 5001", "no"), true),
        (
            "budget-below-cap",
            json!({"when": "args.cents > 9000", "require": "false", "else": "ask", "reason": "no"}),
            true,
        ),
        ("budget-below-cap", ask("args.cents <= 4000", "no"), false),
        ("budget-below-cap", deny("args.cents >= 6000", "no"), false),
    ] {
        expect(
            code,
            is_mistake,
            json!({
                "facts": {"max_usd": {"type": "number"}, "max_cents": {"type": "number"}},
                "budgets": {"paid": {"of": "args.cents", "per": "'all'", "max": 5000}},
                "tools": [write("pay", json!({"cents": {"type": "integer"}}), json!({"rules": [rule]}))],
            }),
        );
    }
}

#[test]
fn budgets_that_count_the_wrong_thing() {
    for (code, budgets, is_mistake) in [
        ("quoted-key", json!({"b": {"per": "'args.payee'", "max": 5}}), true),
        ("quoted-key", json!({"b": {"per": "'facts.user' + args.payee", "max": 5}}), true),
        ("quoted-key", json!({"b": {"per": "'user'", "max": 5}}), true),
        ("quoted-key", json!({"b": {"per": "'user' + facts.user", "max": 5}}), false),
        ("session-budget", json!({"b": {"of": "args.price", "max": 5}}), true),
        ("session-budget", json!({"daily": {"max": 5}}), true),
        ("session-budget", json!({"calls": {"max": 5}}), false),
        ("session-budget", json!({"per_chat": {"of": "args.price", "max": 5}}), false),
        (
            "session-budget",
            json!({"a": {"of": "args.price", "max": 5}, "b": {"of": "args.price", "per": "facts.user", "max": 9}}),
            false,
        ),
    ] {
        let tool = write("pay", json!({"payee": text(), "price": {"type": "number"}}), json!({}));
        expect(
            code,
            is_mistake,
            json!({"facts": {"user": text()}, "budgets": budgets, "tools": [tool]}),
        );
    }
}

#[test]
fn output_that_outsiders_write() {
    let closed = json!({"type": "object", "properties": {"state": {"enum": ["open"]}}});
    for (name, writes, result, is_mistake) in [
        ("listIssueComments", false, None, true),
        ("browse", true, None, true),
        ("git_pull", true, None, true),
        ("get_ticket", false, Some(&closed), false),
        ("get_ticket_count", false, None, false),
        ("find_user_by_email", false, None, false),
        ("send_email", true, None, false),
    ] {
        let mut tool = json!({"name": name, "writes": writes, "output": "trusted"});
        tool.as_object_mut().unwrap().extend(result.map(|it| ("result".into(), it.clone())));
        expect(
            "misplaced-trust",
            is_mistake,
            json!({"tools": [tool, {"name": "pay", "writes": true}]}),
        );
    }
}

#[test]
fn seen_lists() {
    const ALLOWS: &str = "args.to in seen.known";
    for (code, source, remembered, guard, is_mistake) in [
        ("outsider-allow-list", "get_order", "links(result.gift_message)", ALLOWS, true),
        (
            "outsider-allow-list",
            "list_payments",
            "result.map(p, p.sender)",
            "seen.known.exists(a, a == args.to)",
            true,
        ),
        ("outsider-allow-list", "fetch_page", "links(result)", ALLOWS, true),
        ("outsider-allow-list", "read_inbox", "result.map(m, m.id)", ALLOWS, false),
        (
            "outsider-allow-list",
            "list_payments",
            "result.filter(p, p.sender == 'me').map(p, p.to)",
            ALLOWS,
            false,
        ),
        ("seen-block-list", "list", "result", "seen.known.all(a, a != args.to)", true),
        ("seen-block-list", "list", "result", "(args.to in seen.known) == false", true),
        (
            "seen-block-list",
            "list",
            "result",
            "args.to in seen.known ? false : said(args.to)",
            true,
        ),
        ("seen-block-list", "list", "result", "size(seen.known) == 0", true),
        (
            "seen-block-list",
            "list",
            "result",
            "size(seen.known) > 0 && !(args.to in seen.known)",
            false,
        ),
        (
            "seen-block-list",
            "list",
            "result",
            "!(!(args.to in seen.known) && !said(args.to))",
            false,
        ),
    ] {
        let source = json!({"name": source, "writes": false, "remember": {"known": remembered}});
        let send = write("send", json!({"to": text()}), json!({"tainted": {"require": guard}}));
        expect(code, is_mistake, json!({"tools": [source, send]}));
    }
}

#[test]
fn a_mark_with_a_when_may_only_refuse() {
    for (when, require, is_mistake) in [
        ("true", "marked('m') || args.n < 5", true),
        ("!marked('m')", "args.n < 5", true),
        ("true", "args.n <= (marked('m') ? 50 : 5)", true),
        ("true", "marked('m') ? args.n < 50 : args.n < 5", true),
        ("marked('m')", "args.n < 5", false),
        ("true", "args.n <= (marked('m') ? 5 : 50)", false),
        ("true", "marked('m') ? args.n < 5 : args.n < 50", false),
    ] {
        let rules = json!({"rules": [{"when": when, "require": require, "reason": "no"}]});
        let tool = write("t", json!({"n": {"type": "integer"}}), rules);
        expect(
            "granting-mark",
            is_mistake,
            json!({"marks": {"m": {"tools": ["t"], "when": "args.n == 1"}}, "tools": [tool]}),
        );
    }
}

#[test]
fn a_show_holds_what_its_ask_reads() {
    for (shown, is_mistake) in [
        ("args.n * facts.rates[args.unit]", false),
        ("[args.n, facts.rates]", false),
        ("args.n", true),
        ("facts.rates[args.unit]", true),
    ] {
        let ask = json!({"require": "args.n * facts.rates[args.unit] < 9", "else": "ask", "reason": "no"});
        let tool = write(
            "t",
            json!({"n": {"type": "number"}, "unit": text()}),
            json!({"show": {"A": shown}, "rules": [ask]}),
        );
        let rates = json!({"type": "object", "additionalProperties": {"type": "number"}});
        expect("incomplete-show", is_mistake, json!({"facts": {"rates": rates}, "tools": [tool]}));
    }
}

#[test]
fn facts_that_name_people() {
    for (code, fact, principal, is_mistake) in [
        ("missing-principal", "user_id", "shop", true),
        ("missing-principal", "user_id", "user_id", false),
        ("missing-principal", "user_plan", "shop", false),
        ("self-approval", "currentUser", "shop", true),
        ("self-approval", "customer", "shop", false),
    ] {
        expect(
            code,
            is_mistake,
            json!({
                "facts": {"shop": text(), fact: text()},
                "principal": [principal],
                "approvers": {"leads": {"roles": ["lead"]}},
                "budgets": {"b": {"per": format!("facts.{fact}"), "max": 5}},
                "tools": [{"name": "t", "permission": "ask", "approvers": "leads"}],
            }),
        );
    }
}
