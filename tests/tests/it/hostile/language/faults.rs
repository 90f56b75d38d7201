//! Corners of the language and the loader that were once wrong.

use capcard::{Call, Card};
use serde_json::{Value, json};

use super::term::card;
use crate::hostile::{builder, open};

fn reason(card: &Value, arguments: Value) -> String {
    open(builder(card)).check_blocking(Call::new("t", arguments)).reason().to_owned()
}

fn codes(text: &str) -> Vec<String> {
    let error = Card::parse(text).expect_err(text);
    error.diagnostics().iter().map(|it| it.code().to_owned()).collect()
}

#[test]
fn an_item_that_is_sure_to_be_of_the_wrong_type_is_a_load_error() {
    for require in [
        "args.n in [100, '200']",
        "[args.n, args.s].all(x, x > 0)",
        "(args.numbers + args.texts).sum() > 0",
        "[args.numbers, args.texts].flatten().all(x, size(x) > 0)",
        "args.numbers != ['a']",
    ] {
        assert_eq!(codes(&card(require).to_string()), ["type-mismatch"], "{require}");
    }
}

#[test]
fn a_list_may_mix_types_where_each_of_them_fits() {
    let arguments = json!({"n": 1, "s": "a", "texts": ["b"], "expected": "a"});
    for require in [
        "[args.n, args.s] == [1, 'a']",
        "[args.n, args.s].all(x, string(x) != '')",
        "args.expected in [1, 'a']",
        "args.s in [null, 'a']",
        "[args.s, args.texts].flatten().all(x, x.matches('^[ab]$'))",
    ] {
        assert_eq!(reason(&card(require), arguments.clone()), "ok", "{require}");
    }
}

#[test]
fn digit_and_word_classes_are_ascii() {
    for (pattern, text, expected) in [
        (r"^\d{3}$", "123", "ok"),
        (r"^\d{3}$", "١٢٣", "untrue"),
        (r"^[\d.]+$", "1.٢", "untrue"),
        (r"^\w{1,255}$", "a_1", "ok"),
        (r"^\w{1,255}$", "pаy", "untrue"),
        (r"^\D\W$", "١é", "ok"),
        (r"\bpay\b", "épay", "ok"),
        (r"\Bpay", "repay", "ok"),
        (r"^\\d$", r"\d", "ok"),
        (r"^\p{L}+$", "é", "ok"),
    ] {
        let card = card(&format!("args.s.matches(r'{pattern}')"));
        assert_eq!(reason(&card, json!({"s": text})), expected, "{pattern} on {text}");
    }
}

#[test]
fn a_let_may_be_a_bare_number_or_be_named_after_the_function_it_calls() {
    let mut card = card("size(words) <= most");
    card["let"] = json!({"words": "words(args.s)", "most": 2});
    assert_eq!(reason(&card, json!({"s": "a b"})), "ok");
    assert_eq!(reason(&card, json!({"s": "a b c"})), "untrue");
}

#[test]
fn an_argument_named_twice_through_an_alias_is_repeated() {
    assert_eq!(codes("name: c\ntools: [{name: t, args: [&a x, *a]}]"), ["repeated-key"]);
}

#[test]
fn a_card_pasted_with_its_code_fence_says_so() {
    let error = Card::loader().name("card.json").parse("```json\n{}\n```").unwrap_err();
    assert!(error.diagnostics()[0].help().unwrap().contains("code fence"));
}

#[test]
fn an_error_points_past_escapes() {
    let text = card("args.s == \"a\"\n  && args.typo").to_string();
    let error = Card::parse(&text).unwrap_err();
    assert_eq!(error.diagnostics()[0].column(), 1 + text.find("args.typo").unwrap());
}

#[test]
fn a_let_that_doubles_a_map_is_cut_short() {
    let mut card = card("size(args.flag ? huge : huge) == 2");
    let lets = json!({"two(x)": "{'a': x, 'b': x}", "many(x)": "two(two(two(two(two(two(x))))))"});
    card["let"] = lets;
    card["let"]["huge"] = "many(many(many(many(many(many(1))))))".into();
    assert_eq!(codes(&card.to_string()), ["too-large"]);
}
