use super::*;
use crate::card::policy::Permission;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "retry-after-unknown",
    severity: Severity::Note,
    summary: "A write with a `lock` and a budget can be repeated after an unknown outcome.",
    explanation: "\
        A call that timed out or was cut off may still take effect. Until it does, the facts \
        do not show it, so a retry passes the same rules and both are carried out. With \
        `afterUnknown` set to `ask` or `deny`, calls with that `lock` value wait for a person. \
        Write `allow` if a repeat does no harm. This is a note, so `--strict` passes it.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "budgets": {"refunds": {"tools": ["refund"], "max": 3}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"order": {"type": "string"}}, "required": ["order"]},
    "lock": "args.order"
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "budgets": {"refunds": {"tools": ["refund"], "max": 3}},
  "tools": [{
    "name": "refund", "writes": true,
    "args": {"properties": {"order": {"type": "string"}}, "required": ["order"]},
    "lock": "args.order",
    "afterUnknown": "ask"
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for GrantedTool { tool, .. } in context.writes() {
        let Some(lock) = &tool.lock else { continue };
        let runs_unasked = tool.permission == Permission::Allow && tool.after_unknown.is_none();
        if runs_unasked && !tool.meters.is_empty() && !context.has_key(tool, "afterUnknown") {
            let message = format!("{} can run again after an unknown outcome", quoted(tool.name()));
            let help = "set `afterUnknown` to `ask`, or to `allow` if a repeat does no harm";
            let object = context.owner_of(tool.name.span).unwrap_or(tool.name.span);
            let edit = Edit::AddMember { object, key: "afterUnknown".into(), value: "ask".into() };
            let problem = finding(lock.text.span, message).help(help);
            report.on_tool(tool, problem.suggestion("set `afterUnknown` to `ask`", [edit]));
        }
    }
}
