//! Cards that are too large, or that would grow so while they load.

use capcard::{Call, Card, Dispatcher, Limits};
use serde_json::{Value, json};

use super::{card, many, nested, on_a_small_stack};
use crate::hostile::open;

const MIB: usize = 1 << 20;

fn refused(text: &str, limits: Limits, code: &str) {
    let error = Card::loader().limits(limits).parse(text).expect_err("it loads");
    let first = &error.diagnostics()[0];
    assert_eq!(first.code(), code, "{first:?}");
    assert!(first.to_string().len() < 20_000 && error.diagnostics().len() <= 1_000);
}

/// Each card is refused with the code given. One that is `costly` first spends all that loading
/// may, so it is tried with a low `card_bytes`, and by CI with the default.
macro_rules! refusals {
    (prompt: $($name:ident: $code:literal, $text:expr;)*) => {$(
        #[test]
        fn $name() {
            on_a_small_stack(|| refused(&$text.to_string(), Limits::default(), $code));
        }
    )*};
    (costly: $($name:ident: $text:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn with_low_limits() {
                let limits = Limits::default().card_bytes(3 * MIB);
                on_a_small_stack(move || refused(&$text.to_string(), limits, "too-large"));
            }

            #[test]
            #[ignore = "takes hundreds of megabytes; .ci/release runs it under a cap"]
            fn with_the_default_limits() {
                on_a_small_stack(|| refused(&$text.to_string(), Limits::default(), "too-large"));
            }
        }
    )*};
}

fn rule(require: &str) -> Value {
    card(json!(["x"]), require)
}

/// `l0` is `first`, and each later `let` is `next` with the one before in place of `@`.
fn chain(parameters: &str, first: &str, next: &str, length: usize, require: &str) -> Value {
    let body = |at: usize| match at {
        0 => first.to_owned(),
        _ => next.replace('@', &format!("l{}", at - 1)),
    };
    let mut card = rule(&require.replace('@', &format!("l{}", length - 1)));
    card["let"] = (0..length).map(|at| (format!("l{at}{parameters}"), body(at))).collect();
    // The same text whether or not serde_json keeps the order of keys.
    card.sort_all_objects();
    card
}

/// As [`chain`], for `$defs`.
fn references(next: Value, length: usize) -> Value {
    let step = |at: usize| next.to_string().replace('@', &format!("#/$defs/d{}", at + 1));
    let defs = (0..length).map(|at| (format!("d{at}"), step(at).parse::<Value>().unwrap()));
    let defs: Value = defs.chain([(format!("d{length}"), json!({}))]).collect();
    card(json!({"$ref": "#/$defs/d0", "$defs": defs}), "true")
}

/// A card of `count` tools that have `members`, and `rest`, where `@` lists them all.
fn tools(count: usize, members: impl Fn(usize) -> String, rest: &str) -> String {
    let rest = rest.replace('@', &many(count, |at| format!(r#""t{at}""#)));
    let tools = many(count, |at| format!(r#"{{"name":"t{at}",{}}}"#, members(at)));
    format!(r#"{{"name":"c","tools":[{tools}],{rest}}}"#)
}

fn shared(count: usize, rest: &str) -> String {
    tools(count, |_| r#""args":["x"]"#.into(), rest)
}

fn shared_rule(count: usize, require: &str, message: &str) -> String {
    let rule = format!(r#""tools":[@],"reason":"no","require":"{require}","message":"{message}""#);
    shared(count, &format!(r#""rules":[{{{rule}}}]"#))
}

fn with_args(args: &str) -> String {
    format!(r#"{{"name":"c","tools":[{{"name":"t","args":{args}}}]}}"#)
}

fn aliases(levels: usize) -> String {
    let level = |at: usize| format!("a{}: &a{0} [{}]\n", at + 1, many(9, |_| format!("*a{at}")));
    format!("a0: &a0 [x]\n{}", (0..levels).map(level).collect::<String>())
}

refusals! { prompt:
    past_32_mib: "too-large", " ".repeat(32 * MIB) + "{}";
    deep_json: "too-large", nested("[", "", "]", 100_000);
    deep_json_after_a_comment: "too-large", nested("/**/{\"a\":", "1", "}", 100_000);
    deep_yaml_blocks: "too-large", format!("a:\n{}x", "- ".repeat(100_000));
    deep_yaml_brackets: "too-large", format!("a: {}", nested("[", "", "]", 200));
    exploding_aliases: "too-large", aliases(30);
    an_alias_inside_itself: "syntax", "name: &a [*a]";
    an_expression_past_8_kib: "too-large", rule(&format!("true{}", " ".repeat(8 * 1024 - 3)));
    deep_brackets: "too-large", rule(&nested("(", "true", ")", 4_000));
    deep_lists: "too-large", rule(&nested("[", "1", "]", 4_000));
    deep_calls: "too-large", rule(&nested("f(", "1", ")", 2_000));
    deep_negations: "too-large", rule(&nested("!", "true", "", 8_000));
    deep_conditionals: "too-large", rule(&nested("true?true:", "true", "", 800));
    long_sums: "too-large", rule(&nested("1+", "1>0", "", 4_000));
    long_fields: "too-large", rule(&nested("", "args", ".x", 4_000));
    a_long_chain_of_lets: "too-large", chain("", "true", "@", 10_000, "@");
    a_long_cycle_of_lets: "let-cycle", chain("", "l9999", "@", 10_000, "@");
    exploding_lets: "too-large", chain("", "true", "@ && @", 25, "@");
    exploding_calls_of_lets: "too-large", chain("(x)", "x", "@(x) + @(x)", 20, "@(1) > 0");
    lets_that_deepen_a_list: "too-large",
        chain("(x)", &nested("[", "x", "]", 30), "@(@(x))", 9, "@(1) == @(1)");
    a_huge_pattern: "invalid-expression", rule("args.x.matches('((a{999}){999}){999}')");
    a_schema_that_is_itself: "too-large", with_args(r##"{"$ref":"#"}"##);
    a_schema_that_applies_itself: "too-large", with_args(r##"{"anyOf":[{"not":{"$ref":"#"}}]}"##);
    a_long_chain_of_references: "too-large", references(json!({"$ref": "@"}), 3_000);
    deeply_nested_references: "too-large", references(json!({"items": {"$ref": "@"}}), 3_000);
    exploding_references: "too-large",
        references(json!({"allOf": [{"$ref": "@"}, {"$ref": "@"}, {"$ref": "@"}]}), 14);
    many_path_arguments: "too-large",
        with_args(&format!(r#"["x"],"paths":[{}]"#, many(20_000, |at| format!(r#""p{at}""#))));
    many_unknown_keys: "unknown-key", format!("{{{}}}", many(30_000, |at| format!(r#""k{at}":0"#)));
    many_unknown_names: "unknown-name", shared_rule(2_000, &["called('typo') > 0"; 99].join("||"), "");
}

refusals! { costly:
    a_long_shared_rule: shared_rule(3_000, &["args.x"; 1_000].join("||"), "");
    a_long_shared_message: shared_rule(3_000, "true", &"m".repeat(MIB));
    a_long_string_in_a_let: shared(100, &format!(
        r#""let":{{"s":"'{}'"}},"rules":[{{"tools":[@],"reason":"no","require":"[{}] == []"}}]"#,
        "s".repeat(8_000),
        many(4_000, |_| "s".into()),
    ));
    budgets_on_every_tool:
        shared(3_000, &format!(r#""budgets":{{{}}}"#, many(3_000, |at| format!(r#""b{at}":{{"max":1}}"#))));
    a_long_budget_name: shared(3_000, &format!(r#""budgets":{{"{}":{{"max":1}}}}"#, "b".repeat(MIB)));
    a_long_skill_name: shared(3_000, &format!(r#""skills":{{"{}":{{"tools":[@]}}}}"#, "s".repeat(MIB)));
    a_long_key_above_many_schemas: with_args(&format!(
        r#"{{"properties":{{"{}":{{"prefixItems":[{}]}}}}}}"#,
        "k".repeat(MIB),
        many(5_000, |_| "{}".into()),
    ));
    many_empty_schemas: with_args(&format!(r#"{{"prefixItems":[{}]}}"#, many(700_000, |_| "{}".into())));
    many_denied_patterns: shared(1, &format!(r#""denied":[{}]"#, many(300_000, |_| r#""a*b""#.into())));
    reads_of_a_wide_union: card(
        json!({"properties": {"x": {"anyOf": (0..5_000).map(|_| json!({})).collect::<Value>()}}}),
        &["args.x.y"; 800].join("||"),
    );
}

/// Cards that take long to refuse in a debug build, whatever the limits.
macro_rules! slow_refusals {
    ($($name:ident: $text:expr;)*) => {$(
        #[test]
        #[ignore = "takes hundreds of megabytes; .ci/release runs it under a cap"]
        fn $name() {
            on_a_small_stack(|| refused(&$text, Limits::default(), "too-large"));
        }
    )*};
}

fn large_patterns(members: &str) -> String {
    let own = |at: usize| members.replace('@', &format!("(a{{1000}}){{100}}{at}"));
    tools(2_000, own, r#""format":1"#)
}

slow_refusals! {
    millions_of_json_values: format!("[{}0]", "0,".repeat(15 * MIB));
    millions_of_yaml_values: format!("a: [{}0]", "0,".repeat(15 * MIB));
    many_long_lets:
        shared(1, &format!(r#""let":{{{}}}"#, many(3_900, |at| format!(r#""l{at}":"[{}]""#, "1,".repeat(4_000)))));
    many_large_patterns_in_rules:
        large_patterns(r#""args":["x"],"rules":[{"reason":"no","require":"args.x.matches('@')"}]"#);
    many_large_patterns_in_schemas: large_patterns(r#""args":{"propertyNames":{"pattern":"@"}}"#);
    many_braces_in_path_lists: tools(
        3_000,
        |_| format!(r#""args":["path"],"pathAllow":["*{}*"]"#, "{a,b}".repeat(10)),
        r#""pathAllow":["**"]"#,
    );
}

/// What is just inside a limit must load and run on the same stack.
#[test]
fn the_deepest_expressions_load_and_run() {
    on_a_small_stack(|| {
        for (limits, levels) in
            [(Limits::default(), 60), (Limits::default().expression_depth(999), 116)]
        {
            for require in [
                nested("(", "true", ")", levels),
                nested("[", "1", "]", levels) + " != null",
                nested("string(", "1", ")", levels) + " == '1'",
                nested("args.x.all(y, ", "true", ")", levels),
                nested("args.x[", "0", "]", levels) + " == 0",
                nested("true ? ", "true", " : false", levels),
                nested("same(", "true", ")", levels),
            ] {
                let mut card = rule(&require);
                card["let"] = json!({"same(y)": "y"});
                let card = Card::loader().limits(limits).parse(&card.to_string()).unwrap();
                let call = Call::new("t", json!({"x": [0]}));
                assert_eq!(open(Dispatcher::builder(card)).check_blocking(call).reason(), "ok");
            }
        }
        Card::parse(&rule(&format!("true{}", " ".repeat(8 * 1024 - 4))).to_string()).unwrap();
    });
}

#[test]
fn the_deepest_schemas_load_and_run() {
    on_a_small_stack(|| {
        let inside = nested(r#"{"additionalProperties":"#, "{}", "}", 96);
        let beside = nested(r#"{"unevaluatedProperties":false,"allOf":["#, "{}", "]}", 6);
        let chained = references(json!({"additionalProperties": {"$ref": "@"}}), 60).to_string();
        let deep = nested(r#"{"a":"#, "1", "}", 64);
        for (text, arguments) in
            [(with_args(&inside), &*deep), (with_args(&beside), "{}"), (chained, &deep)]
        {
            let session = open(Dispatcher::builder(Card::parse(&text).unwrap()));
            let verdict = session.check_blocking(Call::new("t", arguments.into()));
            assert!(matches!(verdict.reason(), "ok" | "too_large"), "{verdict:?}");
        }
    });
}

/// Any of these would pass CI's bound on CPU time if it took time by the square of its size.
#[test]
#[ignore = "takes hundreds of megabytes; .ci/release runs it under a cap"]
fn wide_cards_load() {
    on_a_small_stack(|| {
        let names = many(30_000, |at| format!(r#""a{at}""#));
        let claims = many(30_000, |at| format!(r#"{{"argument":"a{at}","reason":"no"}}"#));
        let reads = many(30_000, |at| format!(r#"{{"require":"args.a{at}","reason":"no"}}"#));
        let facts = many(10_000, |at| format!(r#""f{at}":{{}}"#));
        let rule = r#""rules":[{"tools":[@],"require":"args.x > 1","reason":"no"}]"#;
        for text in [
            with_args(&format!(r#"[{names}],"log":[{names}],"rules":[{claims},{reads}]"#)),
            with_args(&format!("{{{}}}", many(100_000, |at| format!(r#""x-{at}":0"#)))),
            shared(
                10_000,
                &format!(r#"{rule},"facts":{{{facts}}},"loops":{{"l":{{"tools":[@]}}}}"#),
            ),
            format!(r#"{{"name":"c","description":"{}"}}"#, "d".repeat(32 * MIB - 29)),
        ] {
            Card::parse(&text).unwrap();
        }
    });
}
