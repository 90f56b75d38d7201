//! Registering handlers, and what becomes of a call once it is allowed.

use capcard::{Context, Dispatcher, HandlerError, Limits, Outcome, Settlement, Trust, block_on};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rig::{Rig, call, card, object, pay, pay_tool};

#[derive(Deserialize, JsonSchema)]
struct Cents {
    amount: u8,
}

fn once() -> Value {
    let tools = [pay_tool(json!({})), json!({"name": "read", "writes": false})];
    json!({"name": "c", "tools": tools, "budgets": {"b": {"tools": ["pay"], "max": 1, "per": "1"}}})
}

#[test]
fn building_names_everything_that_does_not_agree() {
    let rules = json!([{"require": "size(facts.all) > 0", "reason": "r"}]);
    let card = card(&json!({
        "name": "c",
        "denied": ["shell"],
        "pathAllow": ["**"],
        "facts": {"all": {"type": "object"}, "flag": {"type": "boolean"}},
        "tools": [
            pay_tool(json!({"rules": rules})),
            {"name": "read", "writes": false, "args": ["path"]},
            {"name": "delete", "writes": true, "permission": "deny"},
        ],
    }));
    let (done, none) = (|| Ok(()), |_: String| None::<Value>);
    let builder = Dispatcher::builder(card).handler("pay", done);
    let builder = builder.handler("pay", |cents: Cents| Ok(cents.amount));
    let builder = builder.handler("raed", done).handler("delete", done).handler("shell", done);
    let builder = builder.lookup("all", none).lookup("flag", none).lookup("al", none);
    let error = builder.facts(json!({"all": {}})).build().unwrap_err().to_string();
    for problem in [
        "`pay` has two handlers",
        "the handler of `pay` cannot take `amount`",
        "`read` has no handler",
        "`read` takes a path, so a root is needed",
        "`raed` has a handler, but the card has no such tool; did you mean `read`?",
        "`delete` has a handler, but the card denies it",
        "`shell` has a handler, but the card denies it",
        "reads all of the fact `all`",
        "the fact `flag` is not a map",
        "`al` has a lookup, but the card has no such fact",
        "the fact `all` is a lookup, and takes no value",
    ] {
        assert!(error.contains(problem), "no {problem:?} in {error}");
    }
}

#[test]
fn handlers_are_ordinary_functions() {
    async fn described(cents: Cents, cx: Context) -> Result<String, HandlerError> {
        Ok(format!("{} {} {}", cx.session_id(), cx.tool(), cents.amount))
    }
    fn is_send<T: Send>(future: T) -> T {
        future
    }
    let args = object(json!({"amount": {"type": "integer", "minimum": 0, "maximum": 255}}));
    let tools = ["a", "b", "c", "d", "e", "f"].map(|name| json!({"name": name, "args": args}));
    let desk = Dispatcher::builder(card(&json!({"name": "c", "tools": tools})))
        .handler("a", || Ok("a"))
        .handler("b", || async { Ok("b") })
        .handler("c", |cents: Cents| Ok(cents.amount + "1".parse::<u8>()?))
        .handler("d", |cents: Cents| async move { Ok([cents.amount]) })
        .handler("e", |_: Value, cx: Context| Ok(cx.idempotency_key().len()))
        .handler("f", described)
        .build()
        .unwrap();
    let chat = block_on(is_send(desk.session("chat", Trust::Stated).open())).unwrap();
    for (tool, told) in
        [("a", "a"), ("b", "b"), ("c", "8"), ("d", "[7]"), ("e", "32"), ("f", "chat f 7")]
    {
        let call = call(tool, json!({"amount": 7.0}));
        assert_eq!(block_on(is_send(chat.check(call.clone()))).reason(), "ok");
        assert_eq!(block_on(is_send(chat.dispatch(call))).for_model(), told);
    }
    assert_eq!(block_on(is_send(chat.redeem("x"))).verdict().reason(), "unknown_approval");
}

#[test]
fn a_reload_that_the_handlers_cannot_serve_is_refused_and_one_that_denies_is_not() {
    let with = |more| card(&json!({"name": "c", "tools": [pay_tool(more)]}));
    let small = object(json!({"amount": {"enum": [1, 2]}}));
    let builder = Dispatcher::builder(with(json!({"args": small})));
    let desk = builder.handler("pay", |cents: Cents| Ok(cents.amount)).build().unwrap();
    let chat = block_on(desk.session("chat", Trust::Stated).open()).unwrap();
    assert!(desk.reload(with(json!({}))).unwrap_err().to_string().contains("`amount`"));
    assert_eq!(chat.check_blocking(pay(3)).reason(), "bad_arguments");
    desk.reload(with(json!({"permission": "deny"}))).unwrap();
    assert_eq!(chat.check_blocking(pay(1)).reason(), "denied");
}

#[test]
fn an_errors_text_reaches_the_model_only_if_it_is_marked() {
    let rig = Rig::new(once());
    for (error, label, is_told) in [
        (HandlerError::failed("canary"), "failed", false),
        (HandlerError::unknown("canary"), "unknown", false),
        (HandlerError::nothing_happened("canary").tell_model(), "failed", true),
    ] {
        rig.replies(Err(error));
        let outcome = rig.send(call("read", json!({})));
        assert_eq!((outcome.label(), outcome.for_model().contains("canary")), (label, is_told));
    }
    assert!(!format!("{:?}", rig.log.records()).contains("canary"));
}

#[test]
fn output_off_its_schema_or_too_large_is_withheld_and_not_remembered() {
    let result = object(json!({"id": {"type": "string"}}));
    let read = json!({"name": "read", "writes": false, "result": result, "remember": {"ids": "result.id"}});
    let tool = pay_tool(json!({"rules": [{"require": "size(seen.ids) == 1", "reason": "no"}]}));
    let limits = Limits::default().result_bytes(100);
    let rig = Rig::with(json!({"name": "c", "tools": [read, tool]}), Trust::Stated, |it| {
        it.limits(limits)
    });
    for output in [json!({"id": "a", "card": "canary"}), json!({"id": "canary".repeat(20)})] {
        rig.replies(Ok(output));
        let outcome = rig.send(call("read", json!({})));
        assert!(!outcome.for_model().contains("canary"));
        let Outcome::Ran(run) = outcome else { panic!("{outcome:?}") };
        assert_eq!((run.output(), run.reason()), (None, Some("bad_result")));
    }
    rig.replies(Ok(json!({"id": "b"})));
    assert_eq!(rig.send(call("read", json!({}))).for_model(), r#"{"id":"b"}"#);
    rig.allows(pay(1));
}

#[test]
fn a_dropped_permit_is_unknown_and_keeps_its_budget_until_it_is_settled() {
    let rig = Rig::new(once());
    drop(block_on(rig.chat.authorize(pay(1))).unwrap());
    assert_eq!(rig.log.records().last().unwrap().outcome.as_deref(), Some("unknown"));
    rig.denies(pay(1), "budget_exceeded");
    let recovery = rig.desk.recovery();
    let [open] = &block_on(recovery.list()).unwrap()[..] else { panic!("not one open call") };
    let settle = || block_on(recovery.settle(open.id(), Settlement::NothingHappened, "operator"));
    assert!(matches!(settle(), Err(capcard::RecoveryError::MayBeRunning)));
    rig.wait(std::time::Duration::from_mins(1));
    settle().unwrap();
    rig.allows(pay(1));
}

#[test]
fn a_call_repeated_under_its_key_neither_runs_nor_is_denied() {
    let rig = Rig::new(once());
    let send = |amount| block_on(rig.chat.dispatch(pay(amount).idempotency_key("k")));
    assert_eq!(send(1).for_model(), "done");
    let Outcome::Ran(again) = send(1) else { panic!("the repeat was refused") };
    assert_eq!((again.reason(), rig.runs()), (Some("repeated"), 1));
    rig.denied(|| send(2), "bad_arguments");
}

#[test]
fn a_dry_run_reads_but_neither_writes_nor_spends() {
    let real = Rig::new(once());
    let dry = Rig::with(once(), Trust::Stated, |it| it.store(real.store.clone()).dry_run(true));
    dry.allows(call("read", json!({})));
    let Outcome::Ran(skipped) = dry.send(pay(1)) else { panic!("the write was refused") };
    assert_eq!((skipped.reason(), dry.runs()), (Some("dry_run"), 1));
    dry.denies(pay(1), "budget_exceeded");
    assert!(dry.log.records().iter().all(|record| record.dry_run));
    real.allows(pay(1));
}
