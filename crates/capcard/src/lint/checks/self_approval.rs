use super::*;
use crate::analysis::{Term, Terms};
use crate::base::json::Kinds;
use crate::checks::expr::Expression;
use crate::lint::names::{is_party, is_tenant, is_user};
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "self-approval",
    severity: Severity::Warning,
    summary: "The user can approve their own call.",
    explanation: "\
        The card has a fact that names its user, and these approvers have no `notBy`, or one that \
        names a tenant and no person. A user who has the role can then ask for something and \
        approve it. Waive it where the approval is meant as their own confirmation.",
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
        let bars_nobody = |it: &Expression| names_no_person(context, it);
        for approvers in
            tool.approvers.iter().filter(|it| it.not_by.as_ref().is_none_or(bars_nobody))
        {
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
            if let Some(written) = &approvers.not_by {
                let edit = Edit::Set { value: written.text.span, to: not_by.into() };
                problem = problem
                    .also(written.text.span, "this names no person")
                    .suggestion(title, [edit]);
            } else if let Some((_, entry)) =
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

/// Whether it is just the fact that names a tenant, under that word or as another principal.
fn names_no_person(context: &LintContext<'_>, not_by: &Expression) -> bool {
    let mut terms = Terms::default();
    let whole = terms.add(&not_by.expr);
    let Term::Fact(name) = terms.get(whole).0 else { return false };
    let is_principal = context.policy.principal.iter().any(|it| it.value == name.as_str());
    is_tenant(name) || is_principal && !is_party(name)
}
