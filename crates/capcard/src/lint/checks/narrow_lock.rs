use super::*;
use crate::analysis::{Term, Terms};
use crate::lint::names::is_amount;
use std::collections::BTreeSet;

pub(super) const LINT: Code = Code {
    name: "narrow-lock",
    severity: Severity::Warning,
    summary: "Two calls on one record can have different `lock` values.",
    explanation: "\
        Only calls whose `lock` is equal wait for each other. With the amount or the time in it, \
        two payments of one bill run at once, and both see the old balance. The lint also reports \
        a lock that joins the argument by which the rules find the record to one that finds nothing.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop", "denied": ["shell"],
  "facts": {"balances": {"type": "object", "additionalProperties": {"type": "number"}}},
  "tools": [{
    "name": "pay", "writes": true, "lock": "args.bill + ':' + string(args.amount)", "afterUnknown": "ask",
    "args": {
      "properties": {"bill": {"type": "string"}, "amount": {"type": "number", "minimum": 1}},
      "required": ["bill", "amount"]
    },
    "rules": [{"require": "args.amount <= facts.balances[args.bill]", "reason": "overpaid"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop", "denied": ["shell"],
  "facts": {"balances": {"type": "object", "additionalProperties": {"type": "number"}}},
  "tools": [{
    "name": "pay", "writes": true, "lock": "args.bill", "afterUnknown": "ask",
    "args": {
      "properties": {"bill": {"type": "string"}, "amount": {"type": "number", "minimum": 1}},
      "required": ["bill", "amount"]
    },
    "rules": [{"require": "args.amount <= facts.balances[args.bill]", "reason": "overpaid"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in context.writes() {
        let (tool, mut terms) = (granted.tool, Terms::default());
        let Some(lock) = &tool.lock else { continue };
        let keys = keys_of_changing_facts(granted);
        let whole = terms.add(&lock.expr);
        // What serves only as a key, as in `facts.orders[args.id].customer`, does not narrow it.
        let values = terms.values_read(whole).into_iter();
        let read = BTreeSet::from_iter(values.filter_map(|it| terms.argument(it)));
        let has_key = read.iter().any(|it| keys.contains(it));
        let is_extra = |name: &&&str| {
            let finds_something = || {
                granted.rules().any(|rule| {
                    let mut parts = granted.terms.within(rule.term).into_iter();
                    parts.any(|part| matches!(granted.terms.get(part), (Term::Member, &[_, key]) if granted.terms.reads_argument(key, name)))
                })
            };
            is_amount(name) && !keys.contains(**name) || has_key && !finds_something()
        };
        let time = terms.mentions(whole, |it| *it == Term::Now).then_some(&"now");
        let Some(extra) = read.iter().find(is_extra).or(time) else { continue };
        let message =
            format!("calls that differ only in {} do not wait for each other", quoted(extra));
        let problem =
            finding(lock.text.span, message).help("name only the record that the call changes");
        report.on_tool(tool, problem);
    }
}

/// The arguments by which the rules look up something that calls change.
fn keys_of_changing_facts<'t>(granted: &'t GrantedTool<'_>) -> BTreeSet<&'t str> {
    let terms = &granted.terms;
    let reads = granted.rules().flat_map(|rule| terms.values_read(rule.term));
    let changing = reads.filter(|&read| {
        matches!(terms.origin(read), Term::Fact(_))
            && terms.last_name(read).is_some_and(is_changing)
    });
    changing.flat_map(|read| terms.arguments_named(read)).collect()
}
