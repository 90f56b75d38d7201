//! What is a call, what is repaired in one, and the order of checks.

use capcard::{Call, Check, Decision, Limits, Trust, block_on};
use serde_json::{Value, json};

use super::rig::{Rig, call, object, pay, pay_tool};

fn finder() -> Value {
    let properties = json!({"q": {}, "page": {"type": "integer", "default": 1}});
    let find = json!({"name": "find", "args": {"type": "object", "properties": properties}});
    json!({"name": "c", "denied": ["drop_*"], "tools": [find]})
}

#[test]
fn what_might_hide_arguments_or_is_unfinished_is_malformed() {
    let rig = Rig::new(finder());
    for text in [
        r#"{"name": "find", "tool": "find"}"#,
        r#"{"name": "find", "args": {}, "arguments": {}}"#,
        r#"{"name": "find", "parameters": {"page": 2}}"#,
        r#"{"name": "find", "params": {"page": 2}}"#,
        r#"{"function": {"name": "find"}, "arguments": {"page": 2}}"#,
        r#"{"function": {"name": "find"}, "toolUse": {"name": "find"}}"#,
        r#"{"function": {"function": {"name": "find"}}}"#,
        r#"{"method": "prompts/get", "params": {"name": "find"}}"#,
        r#"{"type": "server_tool_use", "name": "find"}"#,
        r#"{"type": "function_call", "name": "find", "status": "incomplete"}"#,
        r#"{"functionCall": {"name": "find", "willContinue": true}}"#,
        r#"{"name": "find", "arguments": "{\"q\": 1, \"q\": 2}"}"#,
        r#"{"name": "find"} {"name": "find"}"#,
        r#"[{"name": "find"}]"#,
        r#"{"name": ""}"#,
        "",
    ] {
        rig.denies(text, "malformed_call");
    }
    rig.denies(r#"{"type": "function_call", "namespace": "x", "name": "find"}"#, "unknown_tool");
    rig.allows(r#"{"name": "find", "function_call": null, "id": "1", "namespace": null}"#);
    rig.allows(r#"{"name": "find", "namespace": ""}"#);
}

#[test]
fn every_form_of_a_call_reaches_the_handler_alike() {
    let (rig, whole) = (Rig::new(finder()), json!({"name": "find", "arguments": {"q": 2.0}}));
    for call in [
        Call::text(whole.to_string()),
        Call::json(whole.clone()),
        Call::json(whole.to_string().into()),
        Call::new("find", json!({"q": 2.0, "page": null})),
        Call::new("find", json!(r#"{"q": 2}"#)),
    ] {
        assert_eq!(rig.allows(call).to_string(), r#"{"page":1,"q":2}"#);
    }
}

#[test]
fn numbers_past_64_bits_are_refused() {
    let rig = Rig::new(finder());
    let text = |number| format!(r#"{{"name": "find", "arguments": {{"q": [{number}]}}}}"#);
    assert_eq!(rig.allows(text("18446744073709551615"))["q"][0], u64::MAX);
    for number in ["18446744073709551616", "-9223372036854775809", "1e999"] {
        rig.denies(text(number), "bad_arguments");
    }
    rig.denies(call("find", json!(r#"{"q": 1e999}"#)), "bad_arguments");
    rig.denies(call("drop_all", json!(r#"{"q": 1e999}"#)), "denied");
}

#[test]
fn limits_hold_for_every_form() {
    let limits = Limits::default().call_bytes(200).call_depth(3);
    let rig = Rig::with(finder(), Trust::Stated, |builder| builder.limits(limits));
    for (q, fits) in
        [(json!([[1]]), true), (json!([[[1]]]), false), (json!("x".repeat(200)), false)]
    {
        let (arguments, whole) = (json!({"q": q}), json!({"name": "find", "arguments": {"q": q}}));
        for call in [
            Call::text(whole.to_string()),
            Call::json(whole),
            Call::new("find", arguments.to_string().into()),
            Call::new("find", arguments),
        ] {
            if fits { drop(rig.allows(call)) } else { drop(rig.denies(call, "too_large")) }
        }
    }
}

#[test]
fn a_calls_shape_may_add_four_levels_to_the_limit() {
    let limits = Limits::default().call_depth(3);
    let rig = Rig::with(finder(), Trust::Stated, |builder| builder.limits(limits));
    rig.allows(r#"{"name": "find", "_meta": [[[[[[1]]]]]]}"#);
    rig.denies(r#"{"name": "find", "_meta": [[[[[[[1]]]]]]]}"#, "too_large");
}

#[test]
fn a_refusal_says_what_to_send_and_keeps_the_models_text_as_text() {
    let rig = Rig::new(finder());
    let verdict = rig.denies(call("find", json!({"page": "secret", "pgae": 1})), "bad_arguments");
    assert!(verdict.message().contains("`page`") && verdict.message().contains("`pgae`"));
    assert!(!verdict.message().contains("secret"));
    let verdict = rig.denies(call("x\n\u{1b}[2J", json!({})), "unknown_tool");
    assert!(!format!("{verdict}{}", verdict.message()).contains(['\n', '\u{1b}']));
}

fn layered() -> Value {
    let args = object(json!({"amount": {"type": "number"}, "url": {"type": "string"}}));
    let rules = json!([
        {"require": "!args.url.endsWith('/ask')", "else": "ask", "reason": "asked"},
        {"argument": "amount", "reason": "invalid_amount"},
        {"require": "args.amount < 100", "reason": "too_much"},
    ]);
    json!({
        "name": "c",
        "hostAllow": ["a.test"],
        "loops": {"browse": {"readOnly": true}},
        "budgets": {"b": {"max": 50, "of": "args.amount"}},
        "tools": [pay_tool(json!({"args": args, "urls": ["url"], "rules": rules, "permission": "ask"}))],
    })
}

#[test]
fn the_first_deny_wins_and_beats_every_ask() {
    let mut rig = Rig::new(layered());
    let to = |url, amount: Value| call("pay", json!({"url": url, "amount": amount}));
    rig.denies(call("pay", json!({"amount": "x"})).source("page"), "bad_arguments");
    rig.denies(to("https://b.test", json!("x")).source("page"), "untrusted_source");
    rig.denies(to("https://b.test", json!("x")), "host_not_allowed");
    rig.denies(to("https://a.test/ask", json!("x")), "invalid_amount");
    rig.denies(call("pay", json!({"url": "https://a.test"})), "invalid_amount");
    rig.denies(to("https://a.test/ask", json!(100)), "too_much");
    rig.denies(to("https://a.test/ask", json!(51)), "budget_exceeded");
    let ticket = rig.asks(to("https://a.test/x/../ask", json!(50)), "asked");
    let asks: Vec<_> = ticket.asks().iter().map(|ask| ask.reason()).collect();
    assert_eq!(asks, ["asked", "approval_required"]);
    assert_eq!(ticket.arguments()["url"], "https://a.test/ask");
    rig.chat = rig.chat.child().on_loop("browse").open().unwrap();
    rig.denies(to("https://b.test", json!(1)).source("page"), "write_not_on_this_loop");
}

#[test]
fn a_url_must_still_fit_its_schema_once_it_is_parsed() {
    let url = json!({"type": "string", "pattern": "^https://a\\.test/public/"});
    let get = json!({"name": "get", "args": object(json!({"url": url})), "urls": ["url"]});
    let rig = Rig::new(json!({"name": "c", "hostAllow": ["a.test"], "tools": [get]}));
    rig.allows(call("get", json!({"url": "https://a.test/public/x"})));
    rig.denies(call("get", json!({"url": "https://a.test/public/../admin"})), "bad_arguments");
}

#[test]
fn explain_lists_each_step() {
    let rig = Rig::new(layered());
    let call = call("pay", json!({"url": "https://a.test/ask", "amount": 60}));
    let explained = block_on(rig.chat.explain(call.clone()));
    assert_eq!(explained.verdict(), &rig.denies(call, "budget_exceeded"));
    let steps: Vec<_> = explained.steps().iter().map(|it| (it.check(), it.decision())).collect();
    let (allow, rule) = (Decision::Allow, Check::Rule);
    let last = [
        (rule, Decision::NeedsApproval),
        (rule, allow),
        (rule, allow),
        (Check::Budget, Decision::Deny),
    ];
    assert!(steps.starts_with(&[(Check::Session, allow)]) && steps.ends_with(&last), "{steps:?}");
}

/// `diff` and the linter take the order of checks from the variants of `Check`.
#[test]
fn the_checks_run_in_the_order_of_their_variants() {
    let mut card = layered();
    card["pathAllow"] = json!(["**"]);
    card["tools"][0]["args"]["properties"]["path"] = json!({"type": "string"});
    let rig = Rig::with(card, Trust::Stated, |builder| builder.root("."));
    let call = call("pay", json!({"url": "https://a.test/", "path": "a", "amount": 1}));
    let explained = block_on(rig.chat.explain(call));
    let mut ran: Vec<_> = explained.steps().iter().map(|step| step.check() as usize).collect();
    ran.dedup();
    assert_eq!(ran, Vec::from_iter(0..=Check::Permission as usize), "{explained:?}");
}

#[test]
fn a_lock_that_cannot_be_evaluated_denies_after_the_rules() {
    let rules = json!([{"require": "args.amount != 5", "reason": "five"}]);
    let tool = pay_tool(json!({"lock": "1 / (args.amount % 5)", "rules": rules}));
    let rig = Rig::new(json!({"name": "c", "tools": [tool]}));
    rig.allows(pay(1));
    rig.denies(pay(5), "five");
    rig.denies(pay(10), "rule_error");
}

#[test]
fn arguments_under_another_key_do_not_run_on_defaults() {
    let args = json!({"properties": {"limit": {"type": "integer", "default": 9}}});
    let tools = json!([{"name": "list", "args": args}, {"name": "ping"}]);
    let rig = Rig::new(json!({"name": "c", "denied": ["shell"], "tools": tools}));
    rig.denies(r#"{"name": "list", "kwargs": {"limit": 1}}"#, "bad_arguments");
    rig.denies(r#"{"name": "list", "limit": 1}"#, "bad_arguments");
    rig.denies(r#"{"function": {"name": "list"}, "limit": 1}"#, "bad_arguments");
    rig.denies(r#"{"name": "list", "method": "prompts/get"}"#, "malformed_call");
    assert_eq!(rig.allows(r#"{"name": "list", "id": "call_1"}"#), json!({"limit": 9}));
    assert_eq!(rig.allows(r#"{"name": "ping", "thought": "why not"}"#), json!({}));
    rig.denies(r#"{"name": "list", "arguments": {"limit": 1e999}}"#, "bad_arguments");
    rig.denies(r#"{"name": "shell", "arguments": {"limit": 1e999}}"#, "denied");
}

#[test]
fn defaults_come_from_the_branch_that_fits() {
    let branch = |kind: &str, speed: u8| {
        json!({"type": "object", "required": ["kind"], "properties": {
            "kind": {"const": kind}, "speed": {"type": "integer", "default": speed},
        }})
    };
    let args = json!({"properties": {"by": {"oneOf": [branch("air", 9), branch("sea", 1)]}}});
    let rig = Rig::new(json!({"name": "c", "tools": [{"name": "ship", "args": args}]}));
    for (by, speed) in [(json!({"kind": "air"}), 9), (json!({"kind": "sea", "speed": null}), 1)] {
        assert_eq!(rig.allows(call("ship", json!({"by": by})))["by"]["speed"], speed);
    }
}

#[test]
fn a_clock_that_panics_denies() {
    use std::sync::atomic::{AtomicBool, Ordering};
    static IS_BROKEN: AtomicBool = AtomicBool::new(false);
    let clock = || {
        assert!(!IS_BROKEN.load(Ordering::Relaxed), "the clock is broken");
        std::time::SystemTime::now()
    };
    let card = json!({"name": "c", "tools": [{"name": "ping"}]});
    let rig = Rig::with(card, capcard::Trust::Stated, |builder| builder.clock(clock));
    IS_BROKEN.store(true, Ordering::Relaxed);
    assert_eq!(rig.chat.check_blocking(call("ping", json!({}))).reason(), "unavailable");
    rig.denied(|| capcard::block_on(rig.chat.dispatch(call("ping", json!({})))), "unavailable");
}

#[test]
fn a_branchs_default_never_makes_a_second_branch_fit() {
    let by_path =
        json!({"required": ["path"], "properties": {"path": {}, "mode": {"default": "r"}}});
    let args = json!({"oneOf": [by_path, {"required": ["mode"]}]});
    let rig = Rig::new(json!({"name": "c", "tools": [{"name": "open", "args": args}]}));
    assert_eq!(rig.allows(call("open", json!({"path": "p"}))), json!({"path": "p"}));
}

#[test]
fn details_show_the_read_that_denied() {
    let many = (0..20).map(|n| format!("args.a[0] == {}", 20 - n)).collect::<Vec<_>>().join(" || ");
    for (require, denying) in [
        ("args.a.all(x, x > 0) && args.b.all(x, x > 0)", "x"),
        ("first(args.a) && first(args.b)", "x[0]"),
        (&format!("({many}) && args.b[0] > 0"), "args.b[0]"),
    ] {
        let tool = json!({"name": "t", "args": ["a", "b"], "rules": [{"require": require, "reason": "no"}]});
        let rig = Rig::new(json!({"name": "c", "let": {"first(x)": "x[0] > 0"}, "tools": [tool]}));
        let verdict = rig.denies(call("t", json!({"a": [1], "b": [-5]})), "no");
        assert!(verdict.details().any(|it| it == (denying, "-5")), "{verdict:?}");
    }
}

#[test]
fn every_shape_of_call_is_held_to_the_limits() {
    let card = json!({"name": "c", "tools": [{"name": "t", "args": ["x"]}]});
    let limits = capcard::Limits::default().call_bytes(64);
    let rig = Rig::with(card, capcard::Trust::Stated, |builder| builder.limits(limits));
    for keys in [r#""name":"t","arguments""#, r#""tool":"t","args""#] {
        let of_length = |length: usize| {
            let short = format!(r#"{{{keys}:{{"x":""}}}}"#);
            short.replace(r#""""#, &format!(r#""{}""#, "a".repeat(length - short.len())))
        };
        rig.allows(of_length(64));
        rig.denies(of_length(65), "too_large");
    }
    rig.denies(r#"{"params": {"name": "t", "arguments": {"x": 1}}}"#, "malformed_call");
    rig.denies(r#"{"name":"","arguments":{"x":1}}"#, "malformed_call");
}

#[test]
fn plain_arguments_are_held_to_their_whole_schema() {
    let args = json!({"properties": {"word": {"type": "string", "minLength": 2}, "never": false}});
    let rig = Rig::new(json!({"name": "c", "tools": [{"name": "t", "args": args}]}));
    rig.allows(call("t", json!({"word": "éé"})));
    rig.denies(call("t", json!({"word": "é"})), "bad_arguments");
    rig.denies(call("t", json!({"never": "x"})), "bad_arguments");
}

#[test]
fn a_path_is_checked_beside_a_url() {
    let tools = json!([{"name": "save", "args": ["url", "path"], "urls": ["url"]}, {"name": "read", "args": ["path"]}]);
    let card = json!({"name": "c", "pathAllow": ["a/**"], "hostAllow": ["a.test"], "tools": tools});
    let root = tempfile::tempdir().unwrap();
    let rig = Rig::with(card, capcard::Trust::Stated, |builder| builder.root(&root));
    let save = |path| call("save", json!({"url": "https://a.test/", "path": path}));
    rig.allows(save("a/x"));
    rig.denies(save("b/x"), "path_not_allowed");
}

#[test]
fn arguments_given_as_the_text_null_are_none() {
    let card = json!({"name": "c", "tools": [{"name": "t", "args": {"properties": {"x": {}}}}]});
    let builder = capcard::Dispatcher::builder(capcard::Card::parse(&card.to_string()).unwrap());
    let dispatcher = builder.build_without_handlers().unwrap();
    let session =
        capcard::block_on(dispatcher.session("s", capcard::Trust::Tracked).open()).unwrap();
    for (call, reason) in [
        (json!({"name": "t", "arguments": "null"}), "ok"),
        (json!({"function": {"name": "t", "arguments": " null\n"}}), "ok"),
        (json!({"name": "t", "arguments": "null", "x": 1}), "bad_arguments"),
        (json!({"name": "t", "arguments": "\"null\""}), "bad_arguments"),
    ] {
        assert_eq!(session.check_blocking(call.to_string()).reason(), reason, "{call}");
    }
    assert_eq!(session.check_blocking(capcard::Call::new("t", json!("null"))).reason(), "ok");
}
