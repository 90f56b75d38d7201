//! Generated patterns, against the real engines.

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};

use super::{allowed, in_rule, in_schema, load, warning};
use crate::hostile::{pick, seeds};

/// Each script reads pairs of a pattern and texts, and gives null for a refusal, or else whether
/// JavaScript had to drop the `u` flag, and the matches.
const NODE: &str = r#"
const compile = (pattern, flags) => { try { return new RegExp(pattern, flags) } catch {} };
console.log(JSON.stringify(JSON.parse(require("fs").readFileSync(0)).map(([pattern, texts]) => {
  const regex = compile(pattern, "u") ?? compile(pattern, "");
  return regex ? [!regex.unicode, texts.map(text => regex.test(text))] : null;
})));
"#;

const RE2: &str = "
import json, sys, re2
options = re2.Options()
options.log_errors = False
def matches(pattern, texts):
    try:
        regex = re2.compile(pattern, options)
    except re2.error:
        return None
    return [False, [bool(regex.search(text)) for text in texts]]
print(json.dumps([matches(*case) for case in json.load(sys.stdin.buffer)]))
";

const PIECES: &str = r"a b k A 1 é 😀 - & ~ , : < > _ . . ^ $ | * + ? *? { } ] {2} {1,2} {0,} {,2} {01} {2,1}
    a{600} && -- ~~ a-c [:alpha:] [:^digit:] [:no:] \d \D \s \S \w \W \b \B \A \z \< \> \- \/ \. \\ \] \_ \é
    \a \e \f \n \r \t \v \0 \1 \8 \12 \101 \477 \c \cA \c1 \k \x4 \x41 \x{41} \u0041 \u{41} \uD83D \uDE00
    \uD83D\uDE00 \Q \E \Qa.\E \b{end} \pL \PL \p{Lu} \P{Lu} \p{^Lu} \p{lu} \p{C} \p{Cs} \p{Greek} \p{Grek}
    \p{Script=Greek} \p{Alphabetic} \p{Any} [ ( ) (?i) (?s) (?m) (?-i) (?U) (?x) (?) (?i-) (?<n>a) (?P<m>b)";

const CHARACTERS: &str = "aaabkAK1284éα😀-&~,:<>_.[]{}^\\/ \0\u{1}\u{7}\u{8}\t\n\u{b}\r\u{85}\u{a0}\u{378}\u{2028}\u{212a}\u{feff}";

fn pattern(random: &mut fastrand::Rng, pieces: &[&str], depth: usize) -> String {
    let part = |random: &mut fastrand::Rng| match random.usize(..12) {
        kind @ 0..4 if depth > 0 => {
            let (open, close) = [("[", "]"), ("[^", "]"), ("(", ")"), ("(?:", ")")][kind];
            format!("{open}{}{close}", pattern(random, pieces, depth - 1))
        }
        _ => pick(random, pieces).to_owned(),
    };
    (0..random.usize(usize::from(depth == 2)..4)).map(|_| part(random)).collect()
}

fn case(mut random: fastrand::Rng) -> (String, Vec<String>) {
    let mut pattern = pattern(&mut random, &Vec::from_iter(PIECES.split_whitespace()), 2);
    let near: Vec<_> = pattern.chars().chain(CHARACTERS.chars()).collect();
    let mut texts: Vec<_> = near.iter().map(char::to_string).collect();
    texts.extend([pattern.replace('\\', ""), pattern.clone()]);
    texts.extend(
        (0..20).map(|_| (0..random.usize(..4)).map(|_| pick(&mut random, &near)).collect()),
    );
    // Both engines also look for `\B` in the middle of a character, which Go's and the standard do not.
    texts.retain(|text| text.is_ascii() || !pattern.contains(r"\B"));
    if random.bool() {
        pattern = format!("^{pattern}$");
    }
    (pattern, texts)
}

fn compare(engine: &mut Command, card: fn(&str) -> Value) {
    // Engines differ by version on a name that two groups have.
    let has_unique_names = |(pattern, _): &(String, _)| {
        ["<n>", "<m>"].iter().all(|it| pattern.matches(it).count() < 2)
    };
    let cases: Vec<_> = seeds(1_000).map(case).filter(has_unique_names).collect();
    let input = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&input, json!(cases).to_string()).unwrap();
    let output = engine.stdin(File::open(&input).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answers: Vec<Option<(bool, Vec<bool>)>> = serde_json::from_slice(&output.stdout).unwrap();
    assert!(answers.iter().flatten().filter(|it| it.1.contains(&true)).count() > cases.len() / 4);

    let mut faults = Vec::new();
    for ((pattern, texts), expected) in cases.iter().zip(answers) {
        let card = load(&card(pattern));
        let warning = card.as_ref().and_then(warning).unwrap_or_default();
        let is_foreign = warning.contains("would refuse");
        let keeps_escape = warning.contains("read as Rust's");
        let has_escaped_letter =
            pattern.split('\\').skip(1).any(|it| it.starts_with(|c: char| c.is_ascii_alphabetic()));
        let may_refer_back =
            pattern.contains('(') && [r"\1", r"\k"].iter().any(|it| pattern.contains(it));
        match (card, expected) {
            (None, None) => {}
            (Some(_), None) if is_foreign => {}
            (Some(_), None) => faults.push(format!("{pattern} loads with no warning")),
            (None, Some(_)) if may_refer_back => {}
            (None, Some(_)) => faults.push(format!("{pattern} does not load")),
            // The one exception: without the flag, JavaScript takes `\p` or `\A` for a letter.
            (Some(_), Some((true, _))) if keeps_escape && has_escaped_letter => {}
            (Some(_), Some(_)) if is_foreign || keeps_escape => {
                faults.push(format!("{pattern} is taken for foreign"))
            }
            (Some(card), Some((_, expected))) => {
                let found = allowed(card, texts.iter().map(|text| json!({"s": text})));
                let differing = (0..texts.len()).find(|&at| found[at] != expected[at]);
                faults.extend(differing.map(|at| format!("{pattern} on {:?}", texts[at])));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs Node; .ci/steps/15-patterns runs it"]
fn a_schema_agrees_with_node() {
    compare(Command::new("node").args(["-e", NODE]), in_schema);
}

#[test]
#[ignore = "needs Python with google-re2; .ci/steps/15-patterns runs it"]
fn a_rule_agrees_with_re2() {
    let python = std::env::var("CAPCARD_RE2_PYTHON").unwrap();
    compare(Command::new(python).args(["-c", RE2]), in_rule);
}
