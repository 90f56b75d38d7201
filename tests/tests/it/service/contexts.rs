//! What handlers and lookups are told, in a dispatcher and in their own unit tests.

use std::time::{Duration, Instant};

use capcard::testing::ContextBuilder;
use capcard::{
    Call, Card, Context, Dispatcher, HandlerError, LookupContext, Outcome, Trust, block_on, lint,
};
use serde_json::{Value, json};

const CARD: &str = "
name: shop
denied: [shell]
principal: [tenant]
handlerFacts: [region]
facts:
  tenant: {type: string}
  region: {type: string}
  owners: {type: object, additionalProperties: {type: string}}
tools:
  - name: order
    writes: false
    args: {properties: {id: {type: string}, rows: {type: integer, default: 5}}, required: [id]}
    rules: [{require: \"facts.owners[args.id] == facts.tenant + '/t-1/eu'\", reason: not_yours}]
";

struct Token(&'static str);

fn owner(_: String, cx: LookupContext) -> Option<String> {
    let (tenant, token) = (cx.principal().get("tenant")?, cx.extension::<Token>()?.0);
    Some(format!("{tenant}/{token}/{}", cx.fact("region")?.as_str()?))
}

fn order(_: Value, cx: Context) -> Result<Value, HandlerError> {
    Ok(json!([cx.extension::<Token>().map(|it| it.0), cx.extension::<u8>(), cx.fact("region")]))
}

fn card() -> Card {
    Card::parse(CARD).unwrap()
}

fn facts() -> Value {
    json!({"tenant": "acme", "region": "eu"})
}

fn call() -> Call<'static> {
    Call::new("order", json!({"id": "o-1"}))
}

#[test]
fn extensions_reach_lookups_and_handlers_of_their_own_handle_only() {
    let sync = Dispatcher::builder(card()).lookup("owners", owner);
    let not_sync = Dispatcher::builder(card())
        .lookup("owners", |key: String, cx: LookupContext| async { Ok(owner(key, cx)) });
    for builder in [sync, not_sync] {
        let gate = builder.handler("order", order).build().unwrap();
        let opening = gate.session("chat", Trust::Tracked).facts(facts()).extension(Token("t-1"));
        let chat = block_on(opening.open()).unwrap();
        let child = chat.with_extension(7_u8).child().open().unwrap();
        assert_eq!(block_on(child.dispatch(call())).for_model(), r#"["t-1",7,"eu"]"#);
        assert_eq!(block_on(chat.dispatch(call())).for_model(), r#"["t-1",null,"eu"]"#);

        let other = block_on(chat.with_extension(Token("t-2")).dispatch(call()));
        assert_eq!((other.label(), other.verdict().reason()), ("denied", "not_yours"));
        let resumed = block_on(gate.session("chat", Trust::Tracked).resume()).unwrap();
        assert!(resumed.extension::<Token>().is_none());
    }
}

#[test]
fn a_fact_that_a_handler_needs_cannot_be_dropped() {
    let unread = CARD.replace("handlerFacts: [region]\n", "");
    let is_unused = |card: &Card| lint::check(card).iter().any(|it| it.code() == "unused-fact");
    assert!(!is_unused(&card()) && is_unused(&Card::parse(&unread).unwrap()));
    let undeclared = Card::parse(&CARD.replace("  region: {type: string}\n", "")).unwrap_err();
    assert!(undeclared.to_string().contains("the handlers' fact `region` is not among"));

    let without = Card::parse(&unread.replace("  region: {type: string}\n", "")).unwrap();
    let build =
        |card| Dispatcher::builder(card).needs_fact("region").handler("order", order).build();
    let (gate, problem) = (build(card()).unwrap(), "a handler needs the fact `region`");
    assert!(gate.reload(without.clone()).unwrap_err().to_string().contains(problem));
    assert_eq!(gate.card().digest(), card().digest());
    assert!(build(without).unwrap_err().to_string().contains(problem));
}

#[test]
fn a_handler_cannot_need_a_lookup_that_no_rule_reads() {
    let card = Card::parse("name: a\nfacts: {owners: {type: object}}\ntools: [{name: t}]").unwrap();
    let builder = Dispatcher::builder(card).needs_fact("owners").lookup("owners", owner);
    assert!(builder.build_without_handlers().unwrap_err().to_string().contains("no rule reads it"));
}

#[test]
fn each_tool_has_its_own_time_limit_and_its_handler_knows_it() {
    let card = Card::parse("name: a\ntools: [{name: stuck}, {name: slow}]").unwrap();
    let build = |misspelt: &str| {
        Dispatcher::builder(card.clone())
            .handler("stuck", std::future::pending::<Result<(), HandlerError>>)
            .handler("slow", |_: Value, cx: Context| {
                Ok(cx.deadline() > Instant::now() + Duration::from_hours(24))
            })
            .handler_time(misspelt, Duration::from_millis(1))
            .handler_time("slow", Duration::MAX)
            .build()
    };
    let chat = block_on(build("stuck").unwrap().session("chat", Trust::Stated).open()).unwrap();
    let send = |tool| block_on(chat.dispatch(Call::new(tool, json!({})).source("user")));
    assert_eq!(send("slow").for_model(), "true");
    assert!(matches!(send("stuck"), Outcome::Unknown(run) if run.reason() == Some("timed_out")));
    assert!(build("stuk").unwrap_err().to_string().contains("did you mean `stuck`?"));
}

#[test]
fn a_unit_test_gets_the_context_that_a_dispatcher_would_give() {
    let test = ContextBuilder::new(&card()).facts(facts()).extension(Token("t-1"));
    let cx = test.for_call(call().idempotency_key("k")).unwrap();
    assert_eq!((cx.arguments(), cx.idempotency_key()), (&json!({"id": "o-1", "rows": 5}), "k"));
    assert_eq!(order(Value::Null, cx).unwrap(), json!(["t-1", null, "eu"]));
    assert_eq!(owner("o-1".into(), test.for_lookup().unwrap()).unwrap(), "acme/t-1/eu");

    let why = |test: ContextBuilder, call| test.for_call(call).unwrap_err().to_string();
    assert!(why(test.clone(), Call::new("order", json!({"id": 1}))).contains("bad_arguments"));
    assert!(why(test.clone(), Call::new("shell", json!({}))).contains("(denied)"));
    assert!(why(test.clone().facts(json!({"region": 1})), call()).contains("off its schema"));
    assert!(why(test.facts(json!({"regoin": "eu"})), call()).contains("is not on the card"));
    assert!(
        why(ContextBuilder::new(&card()), call()).contains("`tenant` is in the card's `principal`")
    );
}

#[test]
fn a_unit_test_gets_no_path_that_the_card_refuses() {
    let card = Card::parse("name: a\npathAllow: [notes/**]\ntools: [{name: read, args: [path]}]");
    let root = tempfile::tempdir().unwrap();
    let test = ContextBuilder::new(&card.unwrap()).root(&root);
    let read = |path: &str| test.for_call(Call::new("read", json!({"path": path})));
    assert!(read("notes/a.md").unwrap().paths()[0].resolved().ends_with("notes/a.md"));
    assert!(read("../a.md").unwrap_err().to_string().contains("the card refuses the call"));
}
