//! `facts`, and those of them that are the `principal`.

use std::collections::{HashMap, HashSet};

use crate::base::json::Kinds;
use crate::base::text::quoted;
use crate::card::policy::{CardFile, Fact, Tool};
use crate::checks::expr::{Expression, Root};
use crate::checks::schema::Schema;
use crate::syntax::{Node, Problem, Problems, Text};

/// An idempotency key is looked for under every subset of the principal facts.
const MOST_PRINCIPALS: usize = 6;

/// A fact's name and, unless it has an error, its schema.
pub(super) type Declaration = (Text, Option<Schema>);

/// One file's `principal`, each of which that file must declare.
pub(super) fn principal(card: &Node, facts: &[Declaration], problems: &mut Problems) -> Vec<Text> {
    let mut listed = card.texts("principal", problems).unwrap_or_default();
    let mut known = HashSet::new();
    listed.retain(|name| known.insert(name.value.clone()));
    // One more than may be is kept, so that the joined list reports it.
    listed.truncate(MOST_PRINCIPALS + 1);
    for name in &listed {
        let subject = format!("the principal {}", quoted(&name.value));
        match facts.iter().find(|(fact, _)| fact.value == name.value) {
            Some((fact, Some(schema))) if !is_string_or_integer(schema) => problems.push(
                Problem::error(
                    "type-mismatch",
                    name.span,
                    format!("{subject} must be a string or an integer"),
                )
                .also(fact.span, "declared here")
                .help("give the fact `type: string` or `type: integer`"),
            ),
            Some(_) => {}
            None => undeclared(&subject, name, facts, problems),
        }
    }
    listed
}

/// One file's `handlerFacts`, each of which that file must declare.
pub(super) fn for_handlers(
    card: &Node,
    facts: &[Declaration],
    problems: &mut Problems,
) -> Vec<Text> {
    let listed = card.texts("handlerFacts", problems).unwrap_or_default();
    let declared: HashSet<_> = facts.iter().map(|(fact, _)| &fact.value).collect();
    for name in listed.iter().filter(|name| !declared.contains(&name.value)) {
        undeclared(&format!("the handlers' fact {}", quoted(&name.value)), name, facts, problems);
    }
    listed
}

fn undeclared(subject: &str, name: &Text, facts: &[Declaration], problems: &mut Problems) {
    let message = format!("{subject} is not among this file's `facts`");
    let problem = Problem::error("unknown-name", name.span, message).help("declare it there");
    let names = || facts.iter().map(|(fact, _)| fact.value.as_str());
    problems.push(problems.advised(problem, &name.value, names));
}

fn is_string_or_integer(schema: &Schema) -> bool {
    let kinds = schema.top().kinds();
    kinds & (Kinds::STRING | Kinds::NUMBER) == kinds
        && schema.json.get("type").is_none_or(|it| it != "number")
}

/// The `principal` of all files, each once.
pub(super) fn joined_principal(files: &[CardFile], problems: &mut Problems) -> Vec<Text> {
    let mut known = HashSet::new();
    let all = files.iter().flat_map(|file| &file.principal);
    let joined: Vec<_> = all.filter(|name| known.insert(&name.value)).cloned().collect();
    if let Some(extra) = joined.get(MOST_PRINCIPALS) {
        let message = format!("the card has more than {MOST_PRINCIPALS} principal facts");
        let problem = Problem::error("too-large", extra.span, message);
        problems.push(problem.help("list only those that say for whom a session acts"));
    }
    joined
}

/// The declarations of all files, each with how it is used.
pub(super) fn with_uses(facts: Vec<Declaration>, tools: &[Tool], files: &[CardFile]) -> Vec<Fact> {
    let (mut read, mut whole) = (HashSet::new(), HashMap::new());
    let mut note_reads = |expression: &Expression| {
        read.extend(expression.expr.reads().iter().filter_map(|read| match read.root {
            Root::Fact(at, _) => Some(at),
            _ => None,
        }));
    };
    files.iter().flat_map(|file| &file.unapplied).for_each(&mut note_reads);
    for expression in tools.iter().flat_map(Tool::expressions) {
        note_reads(expression);
        expression.expr.whole_facts(&mut |at, span| {
            whole.entry(at).or_insert(span);
        });
    }
    let mut positions: HashMap<String, Vec<usize>> = HashMap::new();
    for (at, (name, _)) in facts.iter().enumerate() {
        positions.entry(name.value.clone()).or_default().push(at);
    }
    let facts = facts.into_iter().enumerate().filter_map(|(at, (name, schema))| {
        let is_principal =
            files.iter().flat_map(|file| &file.principal).any(|it| it.value == name.value);
        let namesakes =
            positions.get(&name.value)?.iter().copied().filter(|&it| it != at).collect();
        let (is_read, read_whole_at) =
            (is_principal || read.contains(&at), whole.get(&at).copied());
        Some(Fact { name, schema: schema?, is_read, read_whole_at, namesakes })
    });
    facts.collect()
}
