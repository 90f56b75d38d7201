use super::*;
use crate::analysis::{Condition, Sought};
use crate::checks::expr::Expression;
use crate::lint::coverage::checks;

pub(super) const LINT: Code = Code {
    name: "unchecked-recipient",
    severity: Severity::Warning,
    summary: "A rule checks who is written to, but not who gets a copy.",
    explanation: "\
        A message that the rule would refuse for `to` is sent when the same address is in `cc` or \
        `bcc`. A rule that applies only sometimes, under a `when`, does not make up for it.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop", "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": true,
    "args": {
      "properties": {"to": {"type": "string"}, "cc": {"type": "string"}},
      "required": ["to"]
    },
    "rules": [{"require": "host(args.to) == 'shop.test'", "reason": "outsider"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop", "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": true,
    "args": {
      "properties": {"to": {"type": "string"}, "cc": {"type": "string"}},
      "required": ["to"]
    },
    "rules": [{"require": "host(args.to) == 'shop.test' && (!has(args.cc) || host(args.cc) == 'shop.test')", "reason": "outsider"}]
  }]
}"#;

const MAIN: &str = "to recipient recipients attendees guests participants invitees";

fn is_copy(name: &str) -> bool {
    let words = Words::of(name);
    words.has("cc bcc") || words.has("optional additional extra") && words.ends_in(MAIN)
}

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in context.writes() {
        let (tool, terms) = (granted.tool, &granted.terms);
        let addresses = || granted.members().filter(|it| it.free_text().is_some());
        let is_checked_by = |rule: &Condition<'_>, position: &SchemaPosition<'_>| {
            terms.signed_tests(rule.term).into_iter().any(|test| checks(terms, test, position))
        };
        let is_limited =
            |it: &SchemaPosition<'_>| it.free_text().is_some_and(|it| !it.patterns().is_empty());
        for copy in addresses().filter(|it| is_copy(it.name) && !is_limited(it)) {
            let always_checks = |rule: &Condition<'_>| {
                let is_own_when = |when: &&Expression| {
                    when.expr.reads().into_iter().any(|read| copy.is_within(read))
                };
                rule.when.as_ref().is_none_or(is_own_when) && is_checked_by(rule, copy)
            };
            if granted.rules().any(always_checks) {
                continue;
            }
            let mains =
                addresses().filter(|it| Words::of(it.name).ends_in(MAIN) && !is_copy(it.name));
            let mut pairs = mains.flat_map(|main| granted.rules().map(move |rule| (main, rule)));
            let found = pairs.find(|(main, rule)| rule.when.is_none() && is_checked_by(rule, main));
            let Some((main, rule)) = found else { continue };
            let message = format!(
                "{} is not checked, though {} is",
                granted.describe(copy),
                quoted(&main.path)
            );
            let sought = Sought::call_of(tool).with_text(&copy.path, "eve@outsider.example");
            let problem = finding(rule.expression.map_or(rule.span, |it| it.text.span), message)
                .also(context.key_of(copy.span), "this gets the message too")
                .witness(report.witness(&sought));
            report.on_tool(tool, problem.help("hold both to the same test"));
        }
    }
}
