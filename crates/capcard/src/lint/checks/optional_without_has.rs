use super::*;
use std::collections::HashSet;
use std::ptr;

use crate::analysis::{Assertion, Id, Outcomes, Premises, Prover, Term, Terms, Typing, asks};
use crate::base::json::Kinds;
use crate::base::verdict::Check;
use crate::card::policy::{Approvers, Meter, Rule, Tool};
use crate::checks::expr::{Expression, Operator};

pub(super) const LINT: Code = Code {
    name: "optional-without-has",
    severity: Severity::Warning,
    summary: "An expression reads an optional argument without `has`.",
    explanation: "\
        Reading what is absent is an error, so every call that leaves the argument out is \
        denied with `rule_error`. Test it with `has` first or in the rule's `when`, give it a \
        `default`, or make it required.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "search",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer"}}},
    "rules": [{"require": "args.rows <= 50", "reason": "too_many"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "search",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer"}}},
    "rules": [{"require": "!has(args.rows) || args.rows <= 50", "reason": "too_many"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        let GrantedTool { tool, conditions, .. } = granted;
        let mut terms = granted.terms.clone();
        let premises = Premises::new(conditions, &terms);
        let typing = Typing::new(tool, &context.facts);
        for expression in tool.expressions() {
            let rule = granted
                .all_rules()
                .find(|rule| rule.expressions().any(|it| ptr::eq(it, expression)));
            let when =
                rule.and_then(|rule| rule.when.as_ref()).filter(|&it| !ptr::eq(it, expression));
            let applies = when.map(|when| (terms.add(&when.expr), Outcomes::TRUE));
            let raised = raised_ask(context, granted, expression, &mut terms);
            let id = terms.add(&expression.expr);
            let at = conditions_before(granted, rule, expression);
            let earlier = premises.bearing_on(id, at, &terms, |other| other < at);
            let known = earlier.into_iter().filter_map(|it| Some(conditions.get(it)?.undenied()));
            let known = known.chain(applies).chain(raised);
            let mut reads = UnguardedReads {
                terms: &mut terms,
                known: known.collect(),
                seen: HashSet::new(),
                found: Vec::new(),
            };
            reads.visit(id, &typing, 0);
            for member in reads.found {
                let is_listed = terms.argument(member).is_some_and(|name| {
                    let mut selectors = tool.resources.paths.iter().chain(&tool.resources.urls);
                    selectors.any(|it| it.name == name && it.steps.iter().all(|s| !s.is_optional))
                });
                let name = terms.get(member).1.last().and_then(|&key| terms.text(key));
                let Some(name) = name.filter(|_| !is_listed).map(quoted) else { continue };
                let span = terms.spans.get(&member).copied().unwrap_or(expression.text.span);
                let message = format!("{name} is optional, and is read without `has`");
                let problem = finding(span, message)
                    .label(consequence(tool, expression))
                    .help("test it with `has` first, give it a `default`, or make it required");
                report.on_tool(tool, problem);
            }
        }
    }
}

fn is_shown(tool: &Tool, expression: &Expression) -> bool {
    tool.show.iter().any(|(_, it)| ptr::eq(it, expression))
}

fn is_not_by(approvers: &Approvers, expression: &Expression) -> bool {
    approvers.not_by.as_ref().is_some_and(|it| ptr::eq(it, expression))
}

/// What is known where a `show` or a `notBy` is evaluated: that one of its asks was raised.
fn raised_ask(
    context: &LintContext<'_>,
    granted: &GrantedTool<'_>,
    expression: &Expression,
    terms: &mut Terms,
) -> Option<Assertion> {
    let (tool, is_shown) = (granted.tool, is_shown(granted.tool, expression));
    if !is_shown && !tool.approvers.iter().any(|it| is_not_by(it, expression)) {
        return None;
    }
    let needs_it = |approvers: Option<&Approvers>| {
        is_shown || approvers.is_some_and(|it| is_not_by(it, expression))
    };
    // A budget or `afterUnknown` may ask about any call.
    let by_store = asks(context.policy, tool).into_iter().any(|ask| {
        matches!(ask.check, Check::Budget | Check::Running)
            && needs_it(tool.approvers_at(ask.approvers))
    });
    let raising =
        granted.conditions.iter().filter(|it| !it.denies() && needs_it(it.quorum.approvers));
    (!by_store)
        .then(|| (terms.make(Term::And, raising.map(|it| it.term).collect()), Outcomes::FALSE))
}

/// How many of the tool's conditions a call has met when it gets to `expression`, of `rule`.
fn conditions_before(
    granted: &GrantedTool<'_>,
    rule: Option<&Rule>,
    expression: &Expression,
) -> usize {
    let GrantedTool { tool, conditions, .. } = granted;
    let position = |span| conditions.iter().position(|it| it.span == span);
    let mut warning = tool.warn_rules.iter();
    let found = match warning.find(|it| rule.is_some_and(|rule| ptr::eq(rule, &it.rule))) {
        Some(it) => tool.rules.iter().skip(it.after).find_map(|next| position(next.refusal.span)),
        None => position(rule.map_or(expression.text.span, |rule| rule.refusal.span)),
    };
    found.unwrap_or(conditions.len())
}

fn consequence(tool: &Tool, expression: &Expression) -> &'static str {
    let rules = tool.warn_rules.iter().flat_map(|it| it.rule.expressions());
    let mut warning = rules.chain(tool.warn_meters.iter().flat_map(Meter::expressions));
    if warning.any(|it| ptr::eq(it, expression)) {
        "a call that leaves it out gets the warning"
    } else if tool.marks.iter().flat_map(|mark| &mark.when).any(|it| ptr::eq(it, expression)) {
        "a call that leaves it out sets the mark"
    } else if is_shown(tool, expression)
        || tool.approvers.iter().any(|it| is_not_by(it, expression))
    {
        "a call that leaves it out is denied with `rule_error` where it would ask"
    } else {
        "a call that leaves it out is denied with `rule_error`"
    }
}

/// Finds reads of optional members. It follows evaluation, and keeps what is known at each part.
struct UnguardedReads<'t> {
    terms: &'t mut Terms,
    known: Vec<Assertion>,
    seen: HashSet<Id>,
    found: Vec<Id>,
}

impl UnguardedReads<'_> {
    fn visit(&mut self, id: Id, typing: &Typing<'_>, depth: usize) {
        const DEEPEST: usize = 128;
        let (term, parts) = self.terms.get(id);
        let (term, parts) = (term.clone(), parts.to_vec());
        if depth > DEEPEST || (term != Term::Member && !self.seen.insert(id)) {
            return;
        }
        let outer = self.known.len();
        match (&term, &*parts) {
            (Term::Has, &[member]) => {
                let inside = self.terms.get(member).1.to_vec();
                inside.into_iter().for_each(|part| self.visit(part, typing, depth + 1));
            }
            (Term::Each { .. }, &[over, body]) => {
                self.visit(over, typing, depth + 1);
                self.visit(body, &typing.inside(self.terms, id), depth + 1);
            }
            (Term::If, &[condition, then, otherwise]) => {
                self.visit(condition, typing, depth + 1);
                for (branch, outcome) in [(then, Outcomes::TRUE), (otherwise, Outcomes::FALSE)] {
                    self.known.push((condition, outcome));
                    self.visit(branch, typing, depth + 1);
                    self.known.truncate(outer);
                }
            }
            (Term::Member, &[owner, key]) => {
                if !self.found.contains(&id) && self.may_be_missing(id, owner, key, typing) {
                    self.found.push(id);
                }
                // A chain is walked again under other guards, but not the keys in it.
                self.visit(owner, typing, depth + 1);
                if self.seen.insert(id) {
                    self.visit(key, typing, depth + 1);
                }
            }
            _ => {
                for part in parts {
                    self.visit(part, typing, depth + 1);
                    self.known.extend(match term {
                        Term::And => Some((part, Outcomes::TRUE)),
                        Term::Or => Some((part, Outcomes::FALSE)),
                        _ => None,
                    });
                }
            }
        }
        self.known.truncate(outer);
    }

    fn may_be_missing(&mut self, member: Id, owner: Id, key: Id, typing: &Typing<'_>) -> bool {
        let (Some(name), Some(place)) = (self.terms.text(key), typing.of(self.terms, owner).place)
        else {
            return false;
        };
        let map = place.as_kind(Kinds::MAP);
        // If some branch of the schema requires the member, the read is taken to be for that branch.
        let is_optional = map.schema.role == crate::checks::schema::Role::Arguments
            && map.declares(name)
            && map.shapes().all(|shape| shape.required.iter().all(|it| it != name))
            && typing.of(self.terms, member).may_be_absent;
        if !is_optional {
            return false;
        }
        let has = self.terms.make(Term::Has, vec![member]);
        let is_in = self.terms.make(Term::Binary(Operator::In), vec![key, owner]);
        let mut known = self.known.clone();
        known.push((is_in, Outcomes::FALSE));
        !Prover::new(self.terms, typing).refutes((has, Outcomes::FALSE), &known)
    }
}
