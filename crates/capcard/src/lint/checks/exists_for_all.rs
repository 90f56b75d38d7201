use super::*;
use crate::analysis::{Id, Term, Terms};
use crate::checks::expr::{EachKind, Operator};
use crate::lint::names::{is_destination, looks_like_path};

pub(super) const LINT: Code = Code {
    name: "exists-for-all",
    severity: Severity::Warning,
    summary: "One good item lets a whole list through.",
    explanation: "\
        `args.to.exists(a, …)` passes a list of outsiders that also holds one colleague, and \
        `!args.to.all(a, a in facts.blocked)` refuses only a list with nobody else in it. The \
        lint reports lists of destinations, paths and ids of which nothing checks every item. It \
        passes a test that one given value is among them.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop", "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": true,
    "args": {
      "properties": {"to": {"type": "array", "minItems": 1, "items": {"type": "string"}}},
      "required": ["to"]
    },
    "rules": [{"require": "args.to.exists(a, host(a) == 'shop.test')", "reason": "outsider"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop", "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": true,
    "args": {
      "properties": {"to": {"type": "array", "minItems": 1, "items": {"type": "string"}}},
      "required": ["to"]
    },
    "rules": [{"require": "args.to.all(a, host(a) == 'shop.test')", "reason": "outsider"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for GrantedTool { tool, terms, conditions, .. } in &context.granted {
        for condition in conditions {
            let Some(expression) = condition.expression else { continue };
            // A test that applies only sometimes does not make up for one that always applies.
            let stands_in =
                conditions.iter().filter(|it| it.when.is_none() || it.span == condition.span);
            let is_fully_checked = |name| {
                let mut tests = stands_in.clone().flat_map(|it| lists_tested(terms, it.term));
                tests.any(|it| it.checks_each && terms.reads_argument(it.list, name))
            };
            let is_guarded = |name: &&str| {
                let words = Words::of(name);
                (is_destination(name) || looks_like_path(tool.name(), name) || words.ends_in("ids"))
                    && !words.has("reviewers approvers")
            };
            let in_when = |it: &ListTest| {
                condition.when.is_some() && !is_in_require(terms, condition.term, it.whole)
            };
            let found = lists_tested(terms, condition.term)
                .filter(|it| !it.checks_each && !in_when(it) && !seeks_one_value(terms, it.body))
                .flat_map(|it| joined_arguments(terms, it.list))
                .find(|name| is_guarded(name) && !is_fully_checked(name));
            let Some(name) = found else { continue };
            let message = format!("one item that passes lets all of {} through", quoted(name));
            let help =
                "write `all` for what every item must meet, and `!….exists` for what none may";
            report.on_tool(tool, finding(expression.text.span, message).help(help));
        }
    }
}

struct ListTest {
    whole: Id,
    list: Id,
    body: Id,
    /// Whether one bad item is enough to refuse the call.
    checks_each: bool,
}

fn lists_tested(terms: &Terms, condition: Id) -> impl Iterator<Item = ListTest> {
    terms.polarities(condition).into_iter().filter_map(|(whole, helps)| match terms.get(whole) {
        (&Term::Each { kind: kind @ (EachKind::All | EachKind::Exists), .. }, &[list, body]) => {
            Some(ListTest { whole, list, body, checks_each: helps == (kind == EachKind::All) })
        }
        _ => None,
    })
}

/// A rule with a `when` is one term, whose last part is its `require`.
fn is_in_require(terms: &Terms, rule: Id, part: Id) -> bool {
    terms.get(rule).1.last().is_some_and(|&require| terms.within(require).contains(&part))
}

fn seeks_one_value(terms: &Terms, body: Id) -> bool {
    let is_item = |&side: &Id| matches!(terms.origin(side), Term::Local(_));
    matches!(terms.get(body), (Term::Binary(Operator::Equal), sides) if sides.iter().any(is_item))
}

/// The arguments that `list` is, or that are joined to make it. `[a, b]` is two spellings, not two items.
fn joined_arguments(terms: &Terms, list: Id) -> Vec<&str> {
    let is_join = |term: &Term| {
        matches!(term, Term::Args | Term::Member | Term::Constant(_) | Term::Binary(Operator::Add))
    };
    match terms.mentions(list, |term| !is_join(term)) {
        true => Vec::new(),
        false => terms.arguments_named(list).into_iter().collect(),
    }
}
