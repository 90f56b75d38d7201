use super::*;
use crate::analysis::{Term, Terms};
use crate::lint::names::is_party;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "quoted-key",
    severity: Severity::Error,
    summary: "A `per`, a `lock` or a `notBy` names a value in quotes.",
    explanation: "\
        In quotes it is fixed text. Everybody then shares one counter or one lock, and `notBy` \
        keeps nobody out. Text that names no value, such as `'all'`, passes.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "budgets": {"refunds": {"of": "args.amount", "per": "'facts.customer'", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "refunds", "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "budgets": {"refunds": {"of": "args.amount", "per": "facts.customer", "max": 300}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"amount": {"type": "number", "minimum": 1}}, "required": ["amount"]},
    "rules": [{"require": "args.amount <= 100", "else": "ask", "reason": "over_limit"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for tool in context.granted.iter().map(|it| it.tool) {
        let pers = tool
            .meters
            .iter()
            .chain(&tool.warn_meters)
            .flat_map(|it| &it.per)
            .map(|it| ("per", it));
        let not_bys = tool.approvers.iter().flat_map(|it| &it.not_by).map(|it| ("notBy", it));
        for (key, expression) in pers.chain(not_bys).chain(tool.lock.iter().map(|it| ("lock", it)))
        {
            let mut terms = Terms::default();
            let id = terms.add(&expression.expr);
            let meant = |text: &str| {
                let is_path = text
                    .strip_prefix("facts.")
                    .or(text.strip_prefix("args."))
                    .is_some_and(|rest| {
                        !rest.is_empty()
                            && rest.chars().all(|c| c.is_alphanumeric() || "_.[]".contains(c))
                    });
                let is_fact = terms.text(id).is_some()
                    && key != "lock"
                    && is_party(text)
                    && context.facts.contains_key(text);
                (is_path || is_fact)
                    .then(|| format!("{}{text}", if is_fact { "facts." } else { "" }))
            };
            let holders =
                terms.within(id).into_iter().filter(|&it| *terms.get(it).0 != Term::Member);
            let mut texts = holders
                .flat_map(|it| terms.get(it).1)
                .chain([&id])
                .filter_map(|&it| terms.text(it));
            let Some((text, meant)) = texts.find_map(|text| Some((text, meant(text)?))) else {
                continue;
            };
            let message = format!("{} in this `{key}` is fixed text, not a value", quoted(text));
            let title = format!("write {} with no quotes", quoted(&meant));
            let mut problem = finding(expression.text.span, message).help(&title);
            // More counters or locks let more through, so the author must choose this.
            if terms.text(id).is_some() {
                problem = problem.suggestion(
                    title,
                    [Edit::Set { value: expression.text.span, to: meant.into() }],
                );
            }
            report.on_tool(tool, problem);
        }
    }
}
