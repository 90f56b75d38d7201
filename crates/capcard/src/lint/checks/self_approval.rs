use super::*;
use crate::base::json::Kinds;
use crate::lint::names::is_user;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "self-approval",
    severity: Severity::Warning,
    summary: "The user can approve their own call.",
    explanation: "\
        The card has a fact that names its user, and these approvers have no `notBy`. A user who \
        has the role can then ask for something and approve it. Waive it where the approval is \
        meant as their own confirmation.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "accounts", "denied": ["shell"],
  "principal": ["user"], "facts": {"user": {"type": "string"}},
  "approvers": {"legal": {"roles": ["legal"]}},
  "tools": [{"name": "close_account", "writes": true, "permission": "ask", "approvers": "legal"}]
}"#;

const MENDED: &str = r#"{
  "name": "accounts", "denied": ["shell"],
  "principal": ["user"], "facts": {"user": {"type": "string"}},
  "approvers": {"legal": {"roles": ["legal"], "notBy": "facts.user"}},
  "tools": [{"name": "close_account", "writes": true, "permission": "ask", "approvers": "legal"}]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let is_name = |kinds: Kinds| kinds.meets(Kinds::STRING | Kinds::NUMBER);
    let users: Vec<_> = context
        .policy
        .facts
        .iter()
        .filter(|it| is_user(&it.name.value) && is_name(it.schema.top().kinds()))
        .collect();
    for tool in context.granted.iter().map(|it| it.tool) {
        for approvers in tool.approvers.iter().filter(|it| it.not_by.is_none()) {
            let name = &approvers.name;
            let own = users.iter().find(|it| it.name.span.file == name.span.file);
            let Some(user) = own.or(users.first()) else { return };
            let not_by = format!("facts.{}", user.name.value);
            let title = format!("set `notBy` to {}", quoted(&not_by));
            let mut problem = finding(
                name.span,
                format!("the user may be among the approvers {}", quoted(&name.value)),
            )
            .also(user.name.span, "this names the user")
            .help(&title);
            let mut entries = context
                .trees()
                .iter()
                .filter_map(|it| it.get("approvers"))
                .flat_map(|it| it.members());
            if let Some((_, entry)) =
                entries.find(|(key, _)| key.span == name.span).filter(|_| own.is_some())
            {
                problem = problem.suggestion(
                    title,
                    [Edit::AddMember {
                        object: entry.span,
                        key: "notBy".into(),
                        value: not_by.into(),
                    }],
                );
            }
            report.on_tool(tool, problem);
        }
    }
}
