use super::*;
use crate::analysis::{Term, Terms};
use crate::base::verdict::Check;
use std::collections::HashSet;

pub(super) const LINT: Code = Code {
    name: "incomplete-show",
    severity: Severity::Warning,
    summary: "A tool's `show` leaves out a value that one of its asks reads.",
    explanation: "\
        The approver decides from the summary, without the value that raised the ask. `show` \
        also takes the place of the facts that an approval is bound to, so a fact that it leaves \
        out can change between the approval and the call.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "credit", "denied": ["shell"],
  "facts": {"risk": {"type": "number"}},
  "tools": [{
    "name": "open_account", "writes": true,
    "args": {"properties": {"name": {"type": "string"}}, "required": ["name"]},
    "show": {"Name": "args.name"},
    "rules": [{"require": "facts.risk < 50", "else": "ask", "reason": "risky"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "credit", "denied": ["shell"],
  "facts": {"risk": {"type": "number"}},
  "tools": [{
    "name": "open_account", "writes": true,
    "args": {"properties": {"name": {"type": "string"}}, "required": ["name"]},
    "show": {"Name": "args.name", "Risk": "facts.risk"},
    "rules": [{"require": "facts.risk < 50", "else": "ask", "reason": "risky"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in context.granted.iter().filter(|it| !it.tool.show.is_empty()) {
        let (tool, mut terms) = (granted.tool, Terms::default());
        let shown: Vec<_> = tool.show.iter().map(|(_, it)| terms.add(&it.expr)).collect();
        let whole: HashSet<_> = shown.iter().flat_map(|&it| terms.values_read(it)).collect();
        let used: HashSet<_> = shown.iter().flat_map(|&it| terms.within(it)).collect();
        for ask in
            granted.conditions.iter().filter(|it| !it.denies() && tool.show_stands_for(it.span))
        {
            let ids: Vec<_> =
                ask.expression.into_iter().chain(ask.when).map(|it| terms.add(&it.expr)).collect();
            // Arguments are always bound, so only those that decide the ask need showing.
            let deciding = ids
                .iter()
                .copied()
                .find(|&id| terms.value(id).is_none())
                .filter(|_| ask.check == Check::Rule);
            let hidden = ids.iter().find_map(|&id| {
                terms.values_read(id).into_iter().find(|&read| {
                    let matters = match terms.origin(read) {
                        Term::Fact(name) => {
                            context.policy.principal.iter().all(|it| it.value != name.as_str())
                        }
                        _ => deciding == Some(id),
                    };
                    matters
                        && !used.contains(&read)
                        && !terms.owners(read).any(|it| whole.contains(&it))
                })
            });
            let Some(name) = hidden.and_then(|read| terms.last_name(read)) else { continue };
            let message =
                format!("the `show` of {} leaves out {}", quoted(tool.name()), quoted(name));
            let show = context
                .beside(tool.name.span, "show")
                .map_or(tool.name.span, |it| context.key_of(it));
            let problem = finding(show, message).also(ask.span, "this ask reads it");
            report.on_tool(tool, problem.help("add it to `show`"));
        }
    }
}
