use super::*;
use std::collections::HashMap;

use icu_normalizer::ComposingNormalizerBorrowed;

use crate::base::text::escape;
use crate::checks::resources::Lists;
use crate::syntax::{Problem, Span, Text};

pub(super) const LINT: Code = Code {
    name: "confusable-name",
    severity: Severity::Warning,
    summary: "A name has invisible or look-alike characters, or two tools have nearly one name.",
    explanation: "\
        Names are compared exactly, so a denial with a Cyrillic letter or a zero-width space \
        in it denies nothing, while a reviewer reads it as the real name. The lint covers \
        the names of the card, its tools, arguments, facts, budgets, groups, marks, loops and \
        skills, the patterns in its lists, and the tools that a layer selects. \
        Names wholly in another script pass, unless every letter \
        looks Latin.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "notes",
  "denied": ["sh\u0435ll"],
  "tools": [{
    "name": "search", "writes": false
  }]
}"#;

const MENDED: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false
  }]
}"#;

/// Cyrillic, Greek and other letters that most fonts draw as Latin ones.
const LIKE_LATIN: &str = "аеорсухіјѕһԁԛԝӏАВЕКМНОРСТХУІЈЅοανρυιΑΒΕΖΗΙΚΜΝΟΡΤΥΧոսօ";
/// Look-alikes that count wherever they are.
const LIKE_ASCII: &str = "ıɑɡ‐‑‒–—−∕⁄∗";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    let facts = policy.facts.iter().map(|fact| &fact.name);
    let of_files = policy.files.iter().flat_map(|file| {
        let names =
            file.groups.iter().map(|group| &group.name).chain(&file.marks).chain([&file.name]);
        names.chain(&file.empty_selectors).chain(patterns(&file.lists))
    });
    let texts = policy.denied().chain(facts).chain(of_files);
    let names = (texts.map(|text| (text.value.as_str(), text.span)))
        .chain(policy.budgets.iter().map(|it| (it.name.as_str(), it.refusal.span)))
        .chain(policy.loops.iter().map(|(name, it)| (name.as_str(), it.span)))
        .chain(policy.skills.iter().map(|(name, it)| (name.as_str(), it.span)));
    names.filter_map(|(name, span)| problem(name, || span)).for_each(|it| report.on_card(it));
    let mut first_by_letters = HashMap::new();
    for tool in &policy.tools {
        for text in patterns(&tool.resources.own).chain([&tool.name]) {
            if let Some(problem) = problem(&text.value, || text.span) {
                report.on_tool(tool, problem);
            }
        }
        let letters = tool.name().to_lowercase().replace(['_', '-', '.'], "");
        let first = *first_by_letters.entry(letters).or_insert(&tool.name);
        if first.span != tool.name.span {
            let (name, other) = (quoted(tool.name()), quoted(&first.value));
            let problem = finding(tool.name.span, format!("{name} is easily taken for {other}"));
            report.on_tool(tool, problem.also(first.span, "the other tool").help("rename one"));
        }
    }
    for granted in &context.granted {
        let found = granted.members().filter_map(|it| problem(it.name, || context.key_of(it.span)));
        found.for_each(|problem| report.on_tool(granted.tool, problem));
    }
}

fn patterns(lists: &Lists) -> impl Iterator<Item = &Text> {
    let paths = lists.path_allow.iter().chain(&lists.path_deny).flat_map(|list| &list.patterns);
    paths.chain(lists.host_allow.iter().flat_map(|list| &list.patterns))
}

fn problem(name: &str, span: impl Fn() -> Span) -> Option<Problem> {
    let (c, what) = odd_character(name)?;
    let message = format!("{} has {what}, U+{:04X}", quoted(name), u32::from(c));
    Some(finding(span(), message).help("type the name again, in plain letters"))
}

fn odd_character(name: &str) -> Option<(char, &'static str)> {
    let is_invisible = |&c: &char| {
        let is_hidden = escape(c.encode_utf8(&mut [0; 4])).starts_with('\\') && c != '\\';
        is_hidden || (c.is_whitespace() && (c != ' ' || name.trim() != name))
    };
    if let Some(c) = name.chars().find(is_invisible) {
        return Some((c, "an invisible character"));
    }
    let nfkc = ComposingNormalizerBorrowed::new_nfkc();
    let passes_for_ascii = |&c: &char| {
        !c.is_ascii()
            && (LIKE_ASCII.contains(c) || nfkc.normalize(c.encode_utf8(&mut [0; 4])).is_ascii())
    };
    let in_word = |word: &str| {
        let like_latin = word.chars().find(|&c| LIKE_LATIN.contains(c));
        let is_mixed = word.contains(|c: char| c.is_ascii_alphabetic());
        like_latin.filter(|_| is_mixed || word.chars().all(|c| LIKE_LATIN.contains(c)))
    };
    let found = name.chars().find(passes_for_ascii);
    let found = found.or_else(|| name.split(|c: char| !c.is_alphabetic()).find_map(in_word));
    Some((found?, "a character that looks like another"))
}
