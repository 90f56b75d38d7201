use super::*;
use crate::analysis::{Condition, Id, Sought, Term, Terms};
use crate::base::json::Kinds;
use crate::card::policy::{Permission, Tool};
use crate::checks::expr::Operator;
use crate::lint::names::{is_amount, is_destination, is_in, is_party};
use crate::syntax::{Edit, Problem};
use serde_json::json;
use std::collections::{BTreeSet, HashMap};

pub(super) const LINT: Code = Code {
    name: "left-out-tool",
    severity: Severity::Warning,
    summary: "A rule guards an argument, and another tool takes that argument unguarded.",
    explanation: "\
        The model can reach the same record or destination through the other tool. The lint \
        looks at rules that tie an argument to the fact for whom the session acts, and at shared \
        rules that limit an amount, a destination or a scope such as a repository. A group with \
        `hasArgs` also covers the tools that are added later.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "orders", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}, "owners": {"type": "object", "additionalProperties": {"type": "string"}}},
  "rules": [{"tools": ["cancel"], "require": "facts.owners[args.order] == facts.customer", "reason": "not_yours"}],
  "tools": [
    {"name": "cancel", "writes": true, "args": {"properties": {"order": {"type": "string"}}, "required": ["order"]}},
    {"name": "refund", "writes": true, "args": {"properties": {"order": {"type": "string"}}, "required": ["order"]}}
  ]
}"#;

const MENDED: &str = r#"{
  "name": "orders", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}, "owners": {"type": "object", "additionalProperties": {"type": "string"}}},
  "rules": [{"tools": ["cancel", "refund"], "require": "facts.owners[args.order] == facts.customer", "reason": "not_yours"}],
  "tools": [
    {"name": "cancel", "writes": true, "args": {"properties": {"order": {"type": "string"}}, "required": ["order"]}},
    {"name": "refund", "writes": true, "args": {"properties": {"order": {"type": "string"}}, "required": ["order"]}}
  ]
}"#;

const SCOPES: &str = "repo repository owner org branch project table database bucket namespace environment env cluster account tenant";
/// How many different guards of one argument each tool is held against.
const MOST_GUARDS: usize = 8;

/// What a rule of one tool does for some arguments.
struct Guard<'a> {
    tool: &'a Tool,
    rule: &'a Condition<'a>,
    arguments: BTreeSet<&'a str>,
    /// The fact that says whose they must be.
    party: Option<&'a str>,
    /// Whether no call passes the rule if that fact is another's.
    is_strict: bool,
}

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let mut guards: HashMap<&str, Vec<Guard<'_>>> = HashMap::new();
    for granted in &context.granted {
        for guard in granted.rules().filter_map(|rule| guard(context, granted, rule)) {
            let Some(&first) = guard.arguments.first() else { continue };
            let known = guards.entry(first).or_default();
            let is_same = |it: &Guard<'_>| {
                (&it.arguments, it.party, it.tool.writes)
                    == (&guard.arguments, guard.party, guard.tool.writes)
            };
            if known.len() < MOST_GUARDS && !known.iter().any(is_same) {
                known.push(guard);
            }
        }
    }
    for granted in &context.granted {
        for position in granted.members().filter(|it| it.path == it.top) {
            let mut known = guards.get(position.top).into_iter().flatten();
            if let Some(guard) = known.find(|guard| escapes(granted, guard)) {
                report.on_tool(granted.tool, problem(context, granted, position, guard));
            }
        }
    }
}

fn guard<'a>(
    context: &LintContext<'_>,
    granted: &'a GrantedTool<'_>,
    rule: &'a Condition<'_>,
) -> Option<Guard<'a>> {
    let (tool, terms) = (granted.tool, &granted.terms);
    let tests = terms.signed_tests(rule.term);
    let owned = tests.iter().find_map(|&test| Some((test.0, ownership(context, terms, test)?)));
    if let Some((test, party)) = owned {
        let arguments = terms.arguments_named(test);
        let is_general = rule.when.is_none() || arguments == terms.arguments_named(rule.term);
        let is_strict = terms.conjuncts(rule.term).contains(&test);
        return is_general.then_some(Guard {
            tool,
            rule,
            arguments,
            party: Some(party),
            is_strict,
        });
    }
    let arguments = terms.arguments_named(rule.term);
    let is_target =
        |name: &&str| is_amount(name) || is_destination(name) || Words::of(name).ends_in(SCOPES);
    let is_listed = |&test: &(Id, bool)| {
        terms.matched(test).is_some_and(|(_, list)| {
            matches!(terms.get(test.0).0, Term::Binary(Operator::In))
                && matches!(terms.get(list).0, Term::Fact(_))
        })
    };
    // A rule on the state of a record, such as that it is pending, is for some tools only.
    let is_on_record = terms
        .values_read(rule.term)
        .into_iter()
        .any(|read| *terms.origin(read) != Term::Args && terms.depends_on_call(read));
    let is_limit =
        !is_on_record && (arguments.iter().all(is_target) || tests.iter().all(is_listed));
    let is_shared = rule.when.is_none() && !context.is_in_entry(tool, rule.span);
    (is_limit && is_shared).then_some(Guard {
        tool,
        rule,
        arguments,
        party: None,
        is_strict: false,
    })
}

/// The fact that a test holds the call's record against, if it says for whom the session acts.
fn ownership<'t>(context: &LintContext<'_>, terms: &'t Terms, test: (Id, bool)) -> Option<&'t str> {
    let (a, b) = terms.matched(test)?;
    [(a, b), (b, a)].into_iter().find_map(|(record, party)| {
        let Term::Fact(fact) = terms.origin(party) else { return None };
        let is_own = context.policy.principal.iter().any(|it| it.value == fact.as_str())
            || is_party(fact)
            || *terms.origin(record) != Term::Args && terms.last_name(record).is_some_and(is_party);
        (is_own && terms.depends_on_call(record) && !terms.depends_on_call(party))
            .then_some(fact.as_str())
    })
}

fn escapes(granted: &GrantedTool<'_>, guard: &Guard<'_>) -> bool {
    let (tool, terms) = (granted.tool, &granted.terms);
    let top = tool.args.top().as_kind(Kinds::MAP);
    let is_asked = tool.permission == Permission::Ask;
    if !guard.arguments.iter().all(|name| top.declares(name)) || is_asked && !guard.rule.denies() {
        return false;
    }
    // A bare `id` is the same thing only to tools that are named after the same thing.
    let (own, other) = (Words::of(tool.name()), Words::of(guard.tool.name()));
    let share_noun = || {
        own.iter()
            .skip(1)
            .any(|a| other.iter().any(|b| a.trim_end_matches('s') == b.trim_end_matches('s')))
    };
    if guard.arguments.iter().all(|name| is_in(name, "id ids name key number")) && !share_noun() {
        return false;
    }
    let mut reading = granted
        .rules()
        .filter(|rule| guard.arguments.iter().any(|name| terms.may_read_argument(rule.term, name)));
    match guard.party {
        Some(party) => !reading.any(|rule| {
            terms.mentions(rule.term, |term| matches!(term, Term::Fact(name) if name == party))
        }),
        None => {
            let is_fixed = |name: &&str| {
                tool.resources.governs(name).is_some()
                    || top.member(name).is_some_and(|it| {
                        it.choices(Kinds::STRING).is_some()
                            || !it.keywords(Kinds::NUMBER, "maximum").is_empty()
                    })
            };
            tool.writes == guard.tool.writes
                && !is_asked
                && reading.next().is_none()
                && !guard.arguments.iter().any(is_fixed)
        }
    }
}

fn problem(
    context: &LintContext<'_>,
    granted: &GrantedTool<'_>,
    position: &SchemaPosition<'_>,
    guard: &Guard<'_>,
) -> Problem {
    let (tool, rule) = (granted.tool, guard.rule);
    let message = format!(
        "{} takes {}, and is left out of the rule {}",
        quoted(tool.name()),
        quoted(position.top),
        quoted(rule.reason)
    );
    let mut problem = finding(tool.name.span, message)
        .also(rule.span, format!("this guards it for {}", quoted(guard.tool.name())))
        .help("give this tool the rule too, or select the rule's tools with `hasArgs`");
    let lists =
        context.trees().iter().filter_map(|tree| tree.get("rules")).flat_map(|it| it.items());
    let mut lists = lists.filter(|it| {
        it.span.file == rule.span.file && (it.span.start..=it.span.end).contains(&rule.span.start)
    });
    if let Some(last) = lists.next().and_then(|it| it.get("tools")?.items().last()) {
        let edit = Edit::AddItems { after: last.span, items: vec![tool.name().into()] };
        problem = problem.suggestion(format!("add {} to the rule", quoted(tool.name())), [edit]);
    }
    let Some(party) = guard.party.filter(|_| guard.is_strict) else { return problem };
    let stranger = match context.facts.get(party).map(|schema| schema.top().kinds()) {
        Some(kinds) if kinds.meets(Kinds::STRING) => json!("somebody-else"),
        Some(Kinds::NUMBER) => json!(987_654),
        _ => return problem,
    };
    problem.witness(context.witness(&Sought::call_of(tool).with_fact(party, stranger)))
}
