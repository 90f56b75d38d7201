//! Puts any text through the gate, and panics if a promise is broken. The fuzz targets share this.

mod editor;
mod layers;
mod page;

use std::sync::LazyLock;

use capcard::replay::{Event, Replay};
use capcard::text::escape;
use capcard::{Builder, Call, Card, CardError, Decision, Dispatcher, Limits, Session, Trust};
use capcard::{Verdict, block_on};
use serde_json::{Value, json};

pub use self::editor::edits;
pub use self::layers::layers;
pub use self::page::forms;

static CARD: LazyLock<Card> = LazyLock::new(|| Card::parse(include_str!("card.yaml")).unwrap());

fn builder(card: Card) -> Builder {
    Dispatcher::builder(card)
        .root(env!("CARGO_MANIFEST_DIR"))
        .limits(Limits::default().steps(20_000))
        .facts(json!({"customer": "c-1", "orders": {"o-1": {"total": 80}, "o-2": {}}}))
}

fn open(card: Card) -> Session {
    let dispatcher = builder(card).build_without_handlers().unwrap();
    block_on(dispatcher.session("fuzzed", Trust::Tracked).open()).unwrap()
}

fn assert_plain(text: &str) {
    assert_eq!(escape(text), text, "this could act on a terminal");
}

/// A panic inside the gate shows as `unavailable`, since the store here never fails.
fn inspect(verdict: &Verdict) {
    assert_ne!(verdict.reason(), "unavailable", "{verdict:?}");
    assert_eq!(verdict.decision() == Decision::Allow, verdict.reason() == "ok");
    verdict.details().for_each(|(_, value)| assert_plain(value));
}

fn inspect_error(error: &CardError, text: &str) {
    assert!(!error.diagnostics().is_empty());
    let lines = 1 + text.matches(['\n', '\r']).count();
    for diagnostic in error.diagnostics().iter().take(3) {
        assert!((1..=lines).contains(&diagnostic.line()), "{diagnostic:?}");
        assert_plain(diagnostic.message());
        diagnostic.to_string().split('\n').for_each(assert_plain);
    }
}

fn card(text: &str, file: &str) {
    let card = match Card::loader().name(file).parse(text) {
        Ok(card) => card,
        Err(error) => return inspect_error(&error, text),
    };
    capcard::lint::check(&card).iter().for_each(|found| assert_plain(found.message()));
    let session = open(card.clone());
    for tool in card.tools().take(4) {
        let declared = tool.arguments_schema()["properties"].as_object();
        for value in [json!(null), json!(1), json!("a"), json!([{"a": null}]), json!({})] {
            let names = declared.into_iter().flat_map(|declared| declared.keys());
            let arguments: Value = names.map(|name| (name, value.clone())).collect();
            inspect(&session.check_blocking(Call::new(tool.name(), arguments)));
        }
    }
}

/// A card in JSON either loads and decides calls, or says where it is wrong.
pub fn card_json(text: &str) {
    card(text, "card.json");
}

/// As [`card_json`], in YAML.
pub fn card_yaml(text: &str) {
    card(text, "card.yaml");
}

/// A rule and its negation never give the same verdict, unless both fail.
pub fn expression(text: &str) {
    let card = |require: &str| {
        let typed = json!({
            "n": {"type": "number"}, "s": {"type": "string"}, "any": {},
            "l": {"type": "array", "items": {"type": "number"}},
            "m": {"type": "object", "additionalProperties": {"type": "string"}},
        });
        let tool = json!({
            "name": "t", "args": {"properties": typed}, "remember": {"ids": "result"},
            "rules": [{"require": require, "reason": "untrue"}],
        });
        let lets = json!({"big": "args.n > 9", "twice(x)": "x + x", "pair(x, y)": "[x, y]"});
        let facts = json!({"customer": {"type": "string"}, "orders": {}});
        json!({"name": "fuzzed", "facts": facts, "let": lets, "tools": [tool]}).to_string()
    };
    let written = card(text);
    let plain = match Card::parse(&written) {
        Ok(card) => open(card),
        Err(error) => return inspect_error(&error, &written),
    };
    let Ok(negated) = Card::parse(&card(&format!("!({text}\n)"))).map(open) else { return };
    for arguments in [
        json!({}),
        json!({"n": 0.1, "s": "é a.test", "l": [1, 2.5], "m": {"a": "b"}, "any": [null, [1], "a"]}),
        json!({"n": u64::MAX, "s": "9999-01-01T00:00:00Z", "l": [], "m": {}, "any": 1e-28}),
    ] {
        let [plain, negated] = [&plain, &negated].map(|session| {
            let verdict = session.check_blocking(Call::new("t", arguments.clone()));
            inspect(&verdict);
            verdict
        });
        let is_out_of_steps = negated.details().any(|(_, why)| why.contains("steps"));
        let opposite = match plain.reason() {
            "ok" => "untrue",
            "untrue" => "ok",
            failure => failure,
        };
        assert!(is_out_of_steps || negated.reason() == opposite, "{plain:?} and {negated:?}");
    }
}

/// What the card lets through, whoever approves.
fn assert_granted(tool: &str, arguments: &Value) {
    let has_only = |names: &[&str]| {
        arguments.as_object().unwrap().keys().all(|name| names.contains(&name.as_str()))
    };
    let is_granted = match tool {
        "pay" => {
            has_only(&["to", "amount", "order", "when", "speed"])
                && arguments["to"].is_string()
                && arguments["amount"]
                    .as_f64()
                    .is_some_and(|amount| 0.0 < amount && amount <= 400.0)
        }
        "read" => {
            let path = arguments["path"].as_str().unwrap_or_default();
            has_only(&["path", "links", "text", "filter"])
                && !path.ends_with(".key")
                && path.split('/').all(|part| part != "..")
        }
        "file" => has_only(&["anything"]),
        _ => tool == "list" && has_only(&[]),
    };
    assert!(is_granted, "{tool} got {arguments}");
}

/// A call runs only as the card grants, a preview agrees, and checked arguments are a fixed point.
pub fn call(text: &str) {
    let session = open(CARD.clone());
    let preview = session.check_blocking(text);
    inspect(&preview);
    assert_plain(preview.message());
    match block_on(session.authorize(text)) {
        Ok(permit) => {
            assert_eq!(preview.decision(), Decision::Allow);
            let (tool, arguments) = (permit.context().tool(), permit.arguments());
            assert_granted(tool, arguments);
            let again = block_on(open(CARD.clone()).authorize(Call::new(tool, arguments.clone())));
            assert_eq!(again.unwrap().arguments(), arguments);
        }
        Err(outcome) => assert_eq!(outcome.verdict().reason(), preview.reason()),
    }
}

/// No transcript runs a call that the card does not grant.
pub fn events(text: &str) {
    let mut replay = Replay::new(builder(CARD.clone())).unwrap();
    for line in text.lines() {
        let played = (line.parse::<Event>().map_err(|error| error.to_string()))
            .and_then(|event| block_on(replay.apply(&event)).map_err(|error| error.to_string()));
        match played {
            Ok(Some(step)) => {
                inspect(step.verdict());
                if let Some(arguments) = step.arguments() {
                    assert_granted(step.verdict().tool().unwrap(), arguments);
                }
            }
            Ok(None) => {}
            Err(error) => assert_plain(&error),
        }
    }
}
