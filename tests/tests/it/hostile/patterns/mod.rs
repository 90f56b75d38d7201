//! A rule's pattern means what it does in RE2, and a schema's what it does in JavaScript.

mod engines;

use capcard::{Call, Card, Dispatcher};
use serde_json::{Value, json};

use super::open;

const DRAFT_07: &str = "http://json-schema.org/draft-07/schema#";

fn in_rule(pattern: &str) -> Value {
    let require = format!("args.s.matches({})", json!(pattern));
    let rules = json!([{"require": require, "reason": "no_match"}]);
    json!({"name": "c", "tools": [{"name": "t", "args": ["s"], "rules": rules}]})
}

fn with_args(args: Value) -> Value {
    json!({"name": "c", "tools": [{"name": "t", "args": args}]})
}

fn in_schema(pattern: &str) -> Value {
    with_args(json!({"properties": {"s": {"type": "string", "pattern": pattern}}}))
}

fn load(card: &Value) -> Option<Card> {
    Card::parse(&card.to_string()).ok()
}

/// Whether each call is allowed. Any other must be refused for not matching.
fn allowed(card: Card, calls: impl IntoIterator<Item = Value>) -> Vec<bool> {
    let session = open(Dispatcher::builder(card));
    let is_allowed = |arguments| match session.check_blocking(Call::new("t", arguments)).reason() {
        "ok" => true,
        "no_match" | "bad_arguments" => false,
        other => panic!("{other}"),
    };
    calls.into_iter().map(is_allowed).collect()
}

fn warning(card: &Card) -> Option<String> {
    let found = capcard::lint::check(card).into_iter().find(|it| it.code() == "foreign-pattern");
    found.map(|it| it.message().to_owned())
}

/// Each row has a pattern, a text that it matches, and one that it does not.
fn assert_reads(card: impl Fn(&str) -> Value, is_foreign: bool, rows: &[[&str; 3]]) {
    for [pattern, matched, missed] in rows {
        let card = load(&card(pattern)).unwrap_or_else(|| panic!("{pattern} does not load"));
        assert_eq!(warning(&card).is_some(), is_foreign, "{pattern}");
        let calls = [matched, missed].map(|text| json!({"s": text}));
        assert_eq!(allowed(card, calls), [true, false], "{pattern}");
    }
}

#[test]
fn a_rule_reads_a_pattern_as_re2_does() {
    let rows = [
        ["[;&&||]", "a && b", "a b"],
        ["^[a~~b]$", "~", "c"],
        ["^[+--]$", ",", "a"],
        ["^[]a]$", "]", "b"],
        ["^[[:^alpha:]]$", "é", "a"],
        [r"^\<b\>$", "<b>", "b"],
        [r"\<script", "<script", "script"],
        [r"a\>", "a>", "a"],
        [r"\<|\>", ">", "a"],
        [r"\<a[^>]*\>", "<a b>", "a"],
        [r"\<b\>.*\</b\>", "<b></b>", "b"],
        [r"[\s;&&||]", "&", "a"],
        [r"[[\]]", "[", "a"],
        ["[[:space:]]", " ", "s"],
        [r"\s", "\t", "\u{b}\u{a0}"],
        [r"^\Qa.*\E+$", "a.**", "ab"],
        [r"^\101\0\/$", "A\0/", "101"],
        ["^a{,2}{$", "a{,2}{", "a"],
        ["^.$", "\r", "\n"],
        ["a$", "a", "a\n"],
        ["a(?i)b|c", "C", "Ab"],
        [r"\p{^Greek}", "a", "α"],
        [r"\B", "éé", "aéa"],
    ];
    assert_reads(in_rule, false, &rows);
}

const JAVASCRIPT: &[[&str; 3]] = &[
    ["[;&&||]", "a && b", "a b"],
    [r"^\<b\>$", "<b>", "b"],
    [r"\bDROP\b", "éDROP", "aDROP"],
    ["^[^]$", "\n", "ab"],
    ["a[]|b", "b", "a]"],
    [r"^[\w-.]+$", "a-.", ","],
    ["^{[a-z]+}$", "{id}", "id"],
    [r"^\cJ\0\101\/[\b]$", "\n\0A/\u{8}", "cJ"],
    [r"^\uD83D\uDE00\u{1F600}$", "😀😀", "😀"],
    [r"^[^\uD800-\uDFFF]$", "😀", "ab"],
    [r"\s", "\u{feff}", "\u{85}"],
    ["^.$", "😀", "\r"],
    [r"^(?<$a>\p{Script=Greek})$", "α", "a"],
];

#[test]
fn a_schema_reads_a_pattern_as_javascript_does() {
    assert_reads(in_schema, false, JAVASCRIPT);
    assert_reads(in_schema, false, &[[r"^\<..$", "<😀", "<a"], ["^.{2,900000}$", "ab", "a"]]);
    let in_a_branch = |pattern: &str| {
        let branch = json!({"properties": {"s": {"pattern": pattern}}});
        with_args(json!({"$schema": DRAFT_07, "anyOf": [branch, false]}))
    };
    assert_reads(in_a_branch, false, JAVASCRIPT);
}

#[test]
fn names_are_matched_as_javascript_does() {
    for &[pattern, matched, missed] in JAVASCRIPT {
        let keys = json!({pattern: {"type": "integer"}});
        for args in [
            json!({"patternProperties": keys, "additionalProperties": false}),
            json!({"patternProperties": keys, "additionalProperties": false, "$schema": DRAFT_07}),
            json!({"anyOf": [{"patternProperties": keys}, false], "unevaluatedProperties": false}),
            json!({"propertyNames": {"pattern": pattern}, "additionalProperties": {"type": "integer"}}),
        ] {
            let card = load(&with_args(args.clone())).unwrap_or_else(|| panic!("{args}"));
            let calls = [json!({matched: 1}), json!({matched: "a"}), json!({missed: 1})];
            assert_eq!(allowed(card, calls), [true, false, false], "{args}");
        }
    }
}

#[test]
fn a_reference_leads_through_a_translated_key() {
    let inner = json!({"patternProperties": {r"\bb": {"type": "integer"}}});
    let to = "#/patternProperties/%5Cba/patternProperties/%5Cbb";
    let args = json!({"patternProperties": {r"\ba": inner}, "properties": {"n": {"$ref": to}}});
    let calls = [json!({"n": 1}), json!({"n": "1"}), json!({"éa": {"éb": "1"}})];
    assert_eq!(allowed(load(&with_args(args)).unwrap(), calls), [true, false, false]);
}

#[test]
fn a_pattern_that_its_engine_refuses_is_read_as_before_with_a_warning() {
    let rows = [
        ["(?x) a b", "ab", "a b"],
        [r"\u0041\s", "A\u{a0}", "A"],
        [r"\p{Alphabetic}", "é", "1"],
        ["^a{1001}|b", "b", "a"],
        [r"(?u)\<a", "é a", "éa"],
    ];
    assert_reads(in_rule, true, &rows);
    assert_reads(in_schema, true, &[["(?i)^a$", "A", "b"], ["^(?P<n>a)$", "a", "b"]]);
}

/// The warning for each row must hold `cause`.
fn assert_warns(card: fn(&str) -> Value, cause: &str, rows: &[[&str; 3]]) {
    assert_reads(card, true, rows);
    for [pattern, ..] in rows {
        let message = warning(&load(&card(pattern)).unwrap()).unwrap();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn an_escape_that_javascript_takes_for_a_letter_is_read_as_before_with_a_warning() {
    let rows = [
        [r#"^[^\p{Cc}\"]+$"#, "pC", "a\nb"],
        [r"^[^\p{Cyrillic}]+$", "Cyril", "ж"],
        [r"\A[a-z]+\z", "abc", "; rm Aaz"],
        [r"^\p{L}\-$", "é-", "p{L}-"],
        [r"^\pL+$", "ab", "1"],
        [r"^[^\x{0a}]+$", "x", "a\nb"],
    ];
    assert_warns(in_schema, "read as Rust's", &rows);
    for [pattern, matched, missed] in rows {
        let args = json!({"patternProperties": {pattern: {}}, "additionalProperties": false});
        let card = load(&with_args(args)).unwrap();
        assert!(warning(&card).is_some(), "{pattern}");
        let calls = [json!({matched: 1}), json!({missed: 1})];
        assert_eq!(allowed(card, calls), [true, false], "{pattern}");
    }
    // Rust's syntax has no `\e`, so there is no earlier reading to keep.
    assert_warns(in_schema, "as the letter `e`", &[[r"^\e$", "e", "\u{1b}"]]);
}

#[test]
fn the_syntax_of_another_dialect_is_plain_text_with_a_warning() {
    for card in [in_rule, in_schema] {
        let rows = [[r"\<rm\>", "<rm>", "rm -rf"], [r"^\<(rm|mv)\>", "<mv>", "mv"]];
        assert_warns(card, "a word's edges", &rows);
        let rows = [[r"a\b{end}", "a{end}", "a"], [r"\b{start}rm", "a{start}rm", "rm"]];
        assert_warns(card, "the braces", &rows);
        let rows = [["[[;|][&]]", ";&]", ";"], ["^[a[b]]$", "[]", "b"]];
        assert_warns(card, "another class", &rows);
        assert_warns(
            card,
            "not operators",
            &[[r"[\w&&\d]", "a", "-"], ["^[a-z&&[^a]]$", "a]", "b"]],
        );
        assert_warns(card, "count", &[["a{1, 3}", "a{1, 3}", "aa"]]);
    }
    assert_warns(in_rule, "count", &[["a{01}", "a{01}", "a"]]);
    let rows = [["^[[:alpha:]]$", ":]", "b"], [r"[\w-.[:^space:]]", "a]", "a"]];
    assert_warns(in_schema, "POSIX", &rows);
}

#[test]
fn look_around_and_back_references_do_not_load() {
    for pattern in ["(?=a)", "(?<!a)b>", r"(a)\1", r"\1(a)\-", r"(?<n>a)\k<n>", "a{2,1}", "(a"] {
        for (card, code) in
            [(in_rule(pattern), "invalid-expression"), (in_schema(pattern), "invalid-schema")]
        {
            let error = Card::parse(&card.to_string()).expect_err(pattern);
            assert_eq!(error.diagnostics()[0].code(), code, "{pattern}");
        }
    }
}
