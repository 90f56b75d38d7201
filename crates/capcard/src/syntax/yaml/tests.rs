use std::sync::Arc;

use serde_json::{Value, json};

use crate::syntax::{Problems, Source};

/// The value, or the first error as "LINE: MESSAGE; HELP".
fn read_as(name: &str, text: &str) -> Result<Value, String> {
    let source = Arc::new(Source::new(name.into(), None, text));
    let mut problems = Problems::default();
    let tree = source.tree(&mut problems);
    match problems.into_error(&source).diagnostics().first() {
        Some(first) => {
            assert!(first.to_string().contains(first.code()));
            Err(format!("{}: {}; {}", first.line(), first.message(), first.help().unwrap_or("")))
        }
        None => Ok(tree.unwrap().to_json().to_value()),
    }
}

#[track_caller]
fn reads(text: &str, expected: Value) {
    assert_eq!(read_as("card.yaml", text), Ok(expected));
}

#[track_caller]
fn refuses(text: &str, line: usize, words: &str) {
    let error = read_as("card.yaml", text).unwrap_err();
    assert!(error.starts_with(&format!("{line}: ")) && error.contains(words), "{error}");
}

#[test]
fn scalars_are_read_as_yaml_1_2() {
    reads(
        "[no, on, True, ~, 2.0, -.5, 1e3, '7', 24h, 2026-01-01, 1:30, 1_000, 0, e, -x]",
        json!([
            "no",
            "on",
            true,
            null,
            2,
            -0.5,
            1000,
            "7",
            "24h",
            "2026-01-01",
            "1:30",
            "1_000",
            0,
            "e",
            "-x"
        ]),
    );
    reads("on: [a]\n404: x\nempty:\n", json!({"on": ["a"], "404": "x", "empty": null}));
    for number in ["010", "0x1F", "0o7", "+4420", ".inf", "-.INF", ".nan"] {
        refuses(&format!("max: {number}"), 1, "a number or a string");
    }
    refuses("max: 1e999", 1, "out of range");
}

#[test]
fn every_tag_is_refused_with_advice_to_quote() {
    let rules =
        ["!has(x) && y", "! x", "!x", "!(a || b)", "!a.endsWith(\"b\")", "!!str x", "!x [a]"];
    for rule in rules {
        refuses(&format!("name: a\nrequire: {rule}\n"), 2, "as a tag, and drops that part; put");
    }
    refuses("!x a: b", 1, "tag");
    refuses("require: && b", 1, "anchor");
    reads("a: '!has(x) && y'\nb: x && !y", json!({"a": "!has(x) && y", "b": "x && !y"}));
}

#[test]
fn a_comment_that_cuts_a_value_short_is_refused() {
    for cut in [
        "require: args.room != \"a #b\"",
        "require: args.room != 'a # b' && args.ok",
        "require: args.a > 0 # && args.a < 5",
        "pattern: ^Order #\\d+$",
        "pattern: ^a # b$",
        "message: See ticket #12",
    ] {
        refuses(cut, 1, "cuts this value");
    }
    reads("require: args.a == 'x'  # it's the cap", json!({"require": "args.a == 'x'"}));
    reads("require: \"a\" #b", json!({"require": "a"}));
    reads("denied:\n- shell #never\n- a#b", json!({"denied": ["shell", "a#b"]}));
}

#[test]
fn slips_that_yaml_would_accept_are_refused() {
    refuses("denied:\n  - shell\n    - http\n", 2, "joins these lines");
    refuses("denied: [shell\n  http]\n", 1, "joins these lines");
    refuses("pathDeny: [“.env”]", 1, "curly quotes");
    refuses("a: 1\nb: 2\n'a': 3", 3, "`a` is repeated");
    refuses("a: 1\n---\nb: 2", 3, "second YAML document");
    refuses("a: 1\n\0denied: [b]", 2, "NUL");
    refuses("[a]: 1", 1, "a key must be a name");
    refuses("# nothing\n", 1, "empty");
    reads("%YAML 1.2\n---\na: 1\n...\n---\n", json!({"a": 1}));
}

#[test]
fn syntax_errors_come_with_advice() {
    refuses("pathDeny:\n  - *.pem\n", 2, "put a glob in single quotes");
    refuses("a:\n\tb: 1\n", 2, "indent with spaces");
    refuses("of: a ? 1 : 2\n", 1, "in quotes");
    refuses("pattern: \"\\d+\"\n", 1, "single quotes");
}

#[test]
fn aliases_and_merges_are_copies() {
    reads(
        "a: &base {x: 1, y: &two 2}\nb: *base\nc: {<<: *base, x: *two}\n",
        json!({"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 2}, "c": {"x": 2, "y": 2}}),
    );
    refuses("a: &a [*a]", 1, "inside the value");
    refuses("a: {<<: 1}", 1, "merges an object");
    refuses("a: &a {}\nb: {<<: *a, <<: *a}", 2, "repeated");
}

#[test]
fn aliases_and_depth_are_bounded() {
    let level = |n: usize, body: String| format!("l{n}: &l{n} {body}\n");
    let grown = |body: fn(usize) -> String| {
        let levels = (1..40).map(|n| level(n, body(n - 1)));
        read_as("card.yml", &(level(0, "x".into()) + &levels.collect::<String>())).unwrap_err()
    };
    assert!(grown(|n| format!("[*l{n}, *l{n}, *l{n}]")).contains("too large"));
    assert!(grown(|n| format!("[[[[*l{n}]]]]")).contains("levels deep"));
    refuses(&"- ".repeat(50_000), 1, "levels deep");
    assert!(read_as("card.yaml", &"[".repeat(50_000)).is_err());
}

#[test]
fn the_syntax_goes_by_extension_and_else_by_the_first_character() {
    assert_eq!(read_as("CARD.YML", "{a: 1}"), Ok(json!({"a": 1})));
    assert_eq!(read_as("card", "# note\na: 1"), Ok(json!({"a": 1})));
    assert_eq!(read_as("card", " // note\n{\"a\": 1,}"), Ok(json!({"a": 1})));
    assert!(read_as("card", "{a: 1}").unwrap_err().contains("not valid JSON"));
    assert!(read_as("card.json", "a: 1").unwrap_err().contains("not valid JSON"));
}

#[test]
fn spans_point_into_expressions_however_they_are_written() {
    for (value, line) in [
        ("é == 1 && wrong", 3),
        ("&rule é == 1 && wrong", 3),
        ("'é == ''x'' && wrong'", 3),
        ("\"é == \\\"x\\\" && wrong\"  # é", 3),
        ("é == 1\n  && wrong", 4),
        (">-  # é\n  é == 1\n  && wrong\n\n", 5),
        ("|\n  é == 1\n  && wrong", 5),
    ] {
        let text = format!("# naïve 𝄞\nname: café # crème\nrequire: {value}\nlast: 1");
        let source = Source::new("card.yaml".into(), None, &text);
        let mut problems = Problems::default();
        let rule = source.tree(&mut problems).unwrap().text("require", &mut problems).unwrap();
        let at = rule.value.find("wrong").unwrap();
        let span = source.within(&rule, at..at + 5);
        assert_eq!((source.slice(span), span.line), ("wrong", line), "{value}");
    }
}

#[test]
fn no_text_makes_it_panic() {
    let pieces = [
        "a", ": ", "- ", "\n", "  ", "[", "]", "{", "}", ",", "&a ", "*a", "!", "#", "'", "\"",
        "|", ">", "é", "<<", "? ", "---", "\t", "%", "\\", "\u{85}", "\u{feff}",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut loaded = 0;
    for _ in 0..3_000 {
        let text: String = (0..random.usize(..12)).filter_map(|_| random.choice(pieces)).collect();
        loaded += usize::from(read_as("card.yaml", &text).is_ok());
    }
    assert!(loaded > 100, "{loaded}");
}
