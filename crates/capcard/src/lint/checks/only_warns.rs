use super::*;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "only-warns",
    severity: Severity::Warning,
    summary: "A rule or a budget only warns.",
    explanation: "\
        `\"else\": \"warn\"` is for trying a check on live traffic, and stops nothing. Once the \
        audit log shows that it refuses the right calls, make it `deny` or `ask`. While the \
        trial lasts, waive this lint, and say until when.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "search", "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer"}}, "required": ["rows"]},
    "rules": [{"require": "args.rows <= 50", "else": "warn", "reason": "too_many"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "search", "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer"}}, "required": ["rows"]},
    "rules": [{"require": "args.rows <= 50", "else": "deny", "reason": "too_many"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for tool in context.granted.iter().map(|it| it.tool) {
        let rules = tool
            .warn_rules
            .iter()
            .map(|it| ("rule", &it.rule.refusal.reason, it.rule.refusal.span));
        let budgets =
            tool.warn_meters.iter().filter_map(|it| context.policy.budgets.get(it.budget));
        for (kind, name, span) in
            rules.chain(budgets.map(|it| ("budget", &it.name, it.refusal.span)))
        {
            let mut problem = finding(span, format!("the {kind} {} only warns", quoted(name)))
                .label("this stops no call")
                .help("set `else` to `deny` or `ask` once the trial is over");
            if let Some(value) = context.beside(span, "else") {
                problem =
                    problem.suggestion("enforce it", [Edit::Set { value, to: "deny".into() }]);
            }
            report.on_tool(tool, problem);
        }
    }
}
