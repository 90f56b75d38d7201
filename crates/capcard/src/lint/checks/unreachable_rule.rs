use super::*;
use std::collections::BTreeMap;

use crate::analysis::{Condition, Id, Outcomes, Premises, Prover, Term, Terms, Typing};
use crate::base::verdict::Check;
use crate::card::policy::Tool;
use crate::syntax::{Problem, Span};

pub(super) const LINT: Code = Code {
    name: "unreachable-rule",
    severity: Severity::Warning,
    summary: "A rule is constant, or the schema or other rules already settle it.",
    explanation: "\
        Such a rule loads and never decides anything, which usually means a wrong number or \
        a wrong operator. Any deny beats any ask, so an ask is also settled by a deny that \
        comes after it; an ask for more or other approvers is not settled by an earlier ask. \
        The lint reports only what it can prove: a rule that can never be \
        false, or one that can never be true and so refuses every call. A rule that several \
        tools share is reported if this holds for all of them. One file may repeat what another \
        checks, and a layer may say `\"require\": \"false\"`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "search",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer"}}, "required": ["rows"]},
    "rules": [
      {"require": "args.rows <= 50", "reason": "too_many"},
      {"require": "args.rows <= 90", "else": "ask", "reason": "many"}
    ]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "search",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer"}}, "required": ["rows"]},
    "rules": [
      {"require": "args.rows <= 90", "reason": "too_many"},
      {"require": "args.rows <= 50", "else": "ask", "reason": "many"}
    ]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    // An entry becomes `None` once its rule is seen to do something for some tool.
    let mut settled: BTreeMap<Span, Option<Vec<(&Tool, Problem)>>> = BTreeMap::new();
    for granted in &context.granted {
        let typing = Typing::new(granted.tool, &context.facts);
        let premises = Premises::new(&granted.conditions, &granted.terms);
        let mut analysis =
            RuleAnalysis { context, granted, typing: &typing, premises, is_reported: Vec::new() };
        for (at, rule) in granted.conditions.iter().enumerate() {
            let problem = (rule.check == Check::Rule).then(|| analysis.problem(at, rule)).flatten();
            analysis.is_reported.push(problem.is_some());
            match (settled.entry(rule.span).or_insert(Some(Vec::new())), problem) {
                (Some(all), Some(problem)) => all.push((granted.tool, problem)),
                (entry, _) => *entry = None,
            }
        }
    }
    for (tool, problem) in settled.into_values().flatten().flatten() {
        report.on_tool(tool, problem);
    }
    for WrittenCondition { tool, expression, is_when } in context.written_conditions() {
        // `require: false` is how a layer asks for every call, or for those that meet a `when`.
        let is_refusal = !is_when && expression.text.value.trim() == "false";
        if tool.is_some() || is_refusal {
            continue;
        }
        let mut terms = Terms::default();
        let id = terms.add(&expression.expr);
        if is_constant(&terms, id) {
            report.on_card(constant(expression.text.span, "this condition"));
        }
    }
}

struct RuleAnalysis<'a, 'p> {
    context: &'a LintContext<'p>,
    granted: &'a GrantedTool<'p>,
    typing: &'a Typing<'p>,
    premises: Premises,
    /// Whether each condition so far was reported. Such a one is not named as settling another.
    is_reported: Vec<bool>,
}

impl RuleAnalysis<'_, '_> {
    fn problem(&self, at: usize, rule: &Condition<'_>) -> Option<Problem> {
        let GrantedTool { terms, conditions, .. } = self.granted;
        let name = quoted(rule.reason);
        let settles = |other: usize| {
            let Some(it) = conditions.get(other) else { return false };
            let (is_earlier, asks) = (other < at, !rule.denies());
            it.check == Check::Rule
                && it.span.file == rule.span.file
                && self.is_reported.get(other) != Some(&true)
                && if it.denies() {
                    is_earlier || asks
                } else {
                    is_earlier && asks && it.quorum.covers(&rule.quorum)
                }
        };
        let others = self.premises.bearing_on(rule.term, at, terms, |it| it != at && settles(it));
        let mut others: Vec<_> = others.into_iter().filter_map(|it| conditions.get(it)).collect();
        let (message, label, outcome, settling) =
            if let Some(settling) = self.settled_by(rule, Outcomes::FALSE, &others) {
                (
                    format!("the rule {name} can never refuse a call"),
                    "this is never false",
                    Outcomes::FALSE,
                    settling,
                )
            } else {
                others.retain(|other| other.denies());
                let Some(settling) = self.settled_by(rule, Outcomes::TRUE, &others) else {
                    let is_own = !self.context.is_in_layer(rule.span);
                    return (is_own && is_constant(terms, rule.term))
                        .then(|| constant(rule.span, &format!("the rule {name}")));
                };
                (
                    format!("the rule {name} stops every call"),
                    "this is never true",
                    Outcomes::TRUE,
                    settling,
                )
            };
        if settling.is_empty() && self.context.is_in_layer(rule.span) {
            // A layer may repeat what a card's schema says, and its constants are judged by its text.
            let reads_arguments = terms.mentions(rule.term, |it| *it == Term::Args);
            if outcome == Outcomes::FALSE || !reads_arguments {
                return None;
            }
        }
        let problem = finding(rule.span, message).label(label);
        let problem = if settling.is_empty() && terms.mentions(rule.term, |it| *it == Term::Args) {
            problem.also(self.granted.tool.args.span(), "for arguments that fit this")
        } else {
            settling.iter().fold(problem, |it, other| it.also(other.span, "once this holds"))
        };
        Some(problem.help("check the numbers and the operators, or remove the rule"))
    }

    /// A few of `others` that keep `rule` from coming out in this way, if all of them do.
    fn settled_by<'c, 'p>(
        &self,
        rule: &Condition<'_>,
        outcome: Outcomes,
        others: &[&'c Condition<'p>],
    ) -> Option<Vec<&'c Condition<'p>>> {
        let prover = Prover::new(&self.granted.terms, self.typing);
        let suffice = |others: &[&Condition<'_>]| {
            let premises: Vec<_> = others.iter().map(|it| (it.term, Outcomes::TRUE)).collect();
            prover.refutes((rule.term, outcome), &premises)
        };
        if !suffice(others) {
            return None;
        }
        if suffice(&[]) {
            return Some(Vec::new());
        }
        let single = others.iter().find(|&&other| suffice(&[other]));
        Some(single.map_or_else(|| others.to_vec(), |&other| vec![other]))
    }
}

fn is_constant(terms: &Terms, id: Id) -> bool {
    use crate::checks::expr::Function::{Said, SaidExactly};
    use Term::{Args, Call, Called, Fact, Marked, Now, Seen};
    !terms.mentions(id, |term| {
        matches!(
            term,
            Args | Fact(_) | Seen(_) | Called(_) | Marked(_) | Now | Call(Said | SaidExactly)
        )
    })
}

fn constant(span: Span, subject: &str) -> Problem {
    finding(span, format!("{subject} is constant"))
        .label("this reads nothing of the call or the session")
        .help("a name in quotes is text: write `args.amount`, not `'args.amount'`")
}
