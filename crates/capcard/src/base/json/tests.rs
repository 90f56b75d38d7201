//! Holds the parser and its helpers to serde_json and the standard library.

use fastrand::Rng;
use serde_json::Value;

use super::{Json, Members, Object, ParseError, parse, parse_members, parse_plain_call, same};

#[rustfmt::skip]
const SCALARS: &[&str] = &[
    "null", "true", "false", "0", "-0", "7", "-12", "0.1", "2.0", "-0.0", "1e3", "1E-2", "25e+1",
    "999999999999999999", "-99999999999999999", "9223372036854775807", "9223372036854775808",
    "-9223372036854775808", "-9223372036854775809", "18446744073709551616", "0.30000000000000004",
    r#""""#, r#""a""#, r#""1234567""#, r#""12345678""#, r#""naïve — 日本語 text of some length""#,
    r#""a\"b\\""#, r#""12345678\n""#, r#""\u00e9\ud83d\ude00""#, "\"\u{7f}\u{80} !#[]\"",
];

#[rustfmt::skip]
const NOISE: &[&str] = &[
    "", " ", "\n", "\t", "\r", "\u{c}", "\0", "\u{1f}", "\u{a0}", "\u{feff}", "\"", "\\", ",", ":", "{", "}",
    "[", "]", "0", "1", "-", "+", ".", "e", "é", "\\ud800", "\\u00", "/", "n",
];

fn document(random: &mut Rng, depth: u32) -> String {
    let kind = if depth == 0 { 0 } else { random.u8(0..3) };
    let space = random.choice(["", "", " ", "\r\n\t"]).unwrap();
    let items = (0..random.usize(0..9)).map(|_| random.fork());
    let items = items.map(|mut random| document(&mut random, depth - 1));
    match kind {
        1 => format!("[{space}{}]", items.collect::<Vec<_>>().join(&format!("{space},"))),
        2 => {
            let members = items.zip([3, 1, 4, 15, 9, 2, 6, 5]);
            let members = members.map(|(item, key)| format!("\"k{key}\"{space}:{space}{item}"));
            format!("{space}{{{}{space}}}", members.collect::<Vec<_>>().join(","))
        }
        _ => (*random.choice(SCALARS).unwrap()).to_owned(),
    }
}

#[test]
fn the_parser_agrees_with_serde_json() {
    let (mut random, mut accepted, mut refused) = (Rng::with_seed(7), 0, 0);
    for _ in 0..20_000 {
        let mut text = document(&mut random, 2);
        for _ in 0..random.u8(0..3) {
            let from = text.floor_char_boundary(random.usize(..=text.len()));
            let to = text.ceil_char_boundary(from + random.usize(0..2));
            text.replace_range(from..to, random.choice(NOISE).unwrap());
        }
        let (ours, mut members) = (parse(&text, 64), Members::new());
        match (parse_members(&text, 64, &mut members), &ours) {
            (Ok(true), Ok(json)) => assert_eq!(&Json::Object(Object::new(members.to_vec())), json),
            (Ok(false), Ok(json)) => assert!(!matches!(json, Json::Object(_)), "{text}"),
            // A call's number is refused later, with its arguments.
            (_, Err(ParseError::NumberOutOfRange)) => {}
            (taken_apart, whole) => assert!(taken_apart.is_err() && whole.is_err(), "{text}"),
        }
        match (ours, serde_json::from_str::<Value>(&text)) {
            (Ok(ours), Ok(theirs)) => {
                assert_eq!(ours, Json::borrow(&theirs, 64, usize::MAX).unwrap(), "{text}");
                accepted += 1;
            }
            (Err(_), Err(_)) => refused += 1,
            // With `arbitrary_precision`, serde_json takes any number.
            (Err(ParseError::NumberOutOfRange), Ok(_)) => {}
            (Err(error), Ok(_)) => assert!(error.to_string().ends_with("repeated"), "{text}"),
            (Ok(_), Err(error)) => panic!("{text} is accepted, despite: {error}"),
        }
    }
    assert!(accepted > 5_000 && refused > 5_000, "{accepted} and {refused}");
}

#[test]
fn a_plain_call_reads_as_any_other_text() {
    let (mut random, mut read) = (Rng::with_seed(8), 0);
    for _ in 0..20_000 {
        let mut text = format!(r#"{{"name": "a", "arguments":{}}}"#, document(&mut random, 2));
        if random.bool() {
            let from = text.floor_char_boundary(random.usize(..=text.len()));
            let to = text.ceil_char_boundary(from + random.usize(0..2));
            text.replace_range(from..to, random.choice(NOISE).unwrap());
        }
        if let Some((name, arguments)) = parse_plain_call(&text, 2) {
            let mut members = Members::new();
            assert!(parse_members(&text, 3, &mut members).unwrap(), "{text}");
            assert_eq!(
                *members,
                [("name".into(), Json::String(name)), ("arguments".into(), arguments)]
            );
            read += 1;
        }
    }
    assert!(read > 2_000, "{read}");
}

#[test]
fn every_prefix_of_a_call_is_cut_off() {
    let text = r#"{"name": "a\u00e9\n", "arguments": {"list": [-1.5e+3, true, null, "x"]}}"#;
    for (end, _) in text.char_indices() {
        let prefix = text.get(..end).unwrap();
        assert!(matches!(parse(prefix, 8), Err(ParseError::CutOff)), "{prefix}");
    }
}

#[test]
fn refusals_name_their_cause() {
    let many: String = (0..20).map(|key| format!(r#""{key}":0,"#)).collect();
    for (text, why) in [
        (r#"{"a":1,"b":2,"a":3}"#, "the key `a` is repeated"),
        (r#"{"a":1,"\u0061":3}"#, "the key `a` is repeated"),
        (r#"{"x":{"b":1,"a":2,"b":3}}"#, "the key `b` is repeated"),
        (&format!(r#"{{{many}"7":1}}"#), "the key `7` is repeated"),
        (r#"{"$serde_json::private::Number":"1"}"#, "a key is reserved"),
        (r#"{"a":[[]]}"#, "it is nested too deeply"),
        (r#"{"a":"\ud800"}"#, "a `\\u` escape is half of a surrogate pair"),
        (r#"{"a":1} x"#, "trailing characters at line 1 column 9"),
    ] {
        assert_eq!(parse(text, 2).unwrap_err().to_string(), why);
        assert_eq!(parse_members(text, 2, &mut Members::new()).unwrap_err().to_string(), why);
    }
    assert!(matches!(parse("1e999", 2), Err(ParseError::NumberOutOfRange)));
}

#[test]
fn texts_are_the_same_only_if_every_byte_is() {
    for length in 0..40 {
        let text = "a".repeat(length);
        assert!(same(&text, &text.clone()) && !same(&text, &"a".repeat(length + 1)));
        for at in 0..length {
            let mut other = text.clone();
            other.replace_range(at..=at, "b");
            assert!(!same(&text, &other), "{other}");
        }
    }
}
