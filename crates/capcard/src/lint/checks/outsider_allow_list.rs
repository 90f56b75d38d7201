use super::*;
use crate::analysis::{Id, Term, Terms};
use crate::card::policy::Permission;
use crate::checks::expr::{EachKind, Function};
use crate::lint::names::outsiders_word;
use std::collections::HashMap;

pub(super) const LINT: Code = Code {
    name: "outsider-allow-list",
    severity: Severity::Warning,
    summary: "A `seen` list that lets calls through is filled with what outsiders wrote.",
    explanation: "\
        An attacker who writes an address into a message, or sends one, puts it on the list. \
        Remember only fields that outsiders cannot write. The lint reports prose fields such as \
        `body`, senders, anything but an id from a tool such as `read_inbox`, and the arguments \
        of a tool that injected text can call unchecked.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail", "denied": ["shell"],
  "tools": [
    {"name": "read_inbox", "writes": false, "remember": {"known": "result.map(m, links(m.body))"}},
    {
      "name": "send_email", "writes": true,
      "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]},
      "tainted": {"require": "args.to in seen.known", "else": "ask"}
    }
  ]
}"#;

const MENDED: &str = r#"{
  "name": "mail", "denied": ["shell"],
  "tools": [
    {"name": "list_contacts", "writes": false, "remember": {"known": "result.map(c, c.address)"}},
    {
      "name": "send_email", "writes": true,
      "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]},
      "tainted": {"require": "args.to in seen.known", "else": "ask"}
    }
  ]
}"#;

const PROSE: &str = "body text content contents message comment comments description subject snippet html memo bio \
    signature note notes remark remarks";
const SENDERS: &str = "from sender author commenter reply";
const ASSIGNED: &str = "id ids number key sha uuid attachments";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let mut granting = HashMap::new();
    for GrantedTool { terms, conditions, .. } in &context.granted {
        for condition in conditions {
            for (list, grants) in terms.seen_lists(condition.term) {
                if grants {
                    granting.entry(list).or_insert(condition.span);
                }
            }
        }
    }
    for granted in &context.granted {
        for (list, expression) in &granted.tool.remember {
            let Some(&guard) = granting.get(list.as_str()) else { continue };
            let mut terms = Terms::default();
            let id = terms.add(&expression.expr);
            let Some(label) = outside_source(granted, &terms, id) else { continue };
            let message = format!(
                "outsiders can add to {} through {}",
                quoted(&format!("seen.{list}")),
                quoted(granted.tool.name())
            );
            let problem = finding(expression.text.span, message)
                .label(label)
                .also(guard, "and this lets it through");
            report.on_tool(
                granted.tool,
                problem.help("remember only a field that outsiders cannot write"),
            );
        }
    }
}

/// How outsiders can choose what a `remember` gives.
fn outside_source(granted: &GrantedTool<'_>, terms: &Terms, id: Id) -> Option<String> {
    let tool = granted.tool;
    if !terms.mentions(id, |term| *term == Term::Result) {
        let is_unchecked =
            tool.tainted.is_none() && tool.permission == Permission::Allow && tool.rules.is_empty();
        return (is_unchecked && terms.depends_on_call(id))
            .then(|| "injected text can choose these arguments".to_owned());
    }
    if tool.has_trusted_output {
        return None;
    }
    // A filter may keep only what the user wrote.
    let is_filtered = terms.mentions(id, |term| {
        matches!(term, Term::Each { kind: EachKind::Filter | EachKind::Find, .. })
    });
    let is_inbound = !is_filtered && outsiders_word(tool.name(), tool.writes).is_some();
    let is_own = Words::of(tool.name()).has("sent draft drafts");
    let is_theirs = |field: &&str| {
        let words = Words::of(field);
        words.ends_in(PROSE)
            || !is_filtered && words.has(SENDERS)
            || is_inbound && !words.ends_in(ASSIGNED)
    };
    // Only prose is searched for links or split into words.
    let mut prose = terms.within(id).into_iter().filter_map(|part| match terms.get(part) {
        (Term::Call(Function::Links | Function::Words), &[text]) => terms.last_name(text),
        _ => None,
    });
    let is_label = |field: &str| Words::of(field).ends_in("name names title address");
    let fields = terms.fields_yielded(id);
    let theirs = fields.iter().copied().find(is_theirs).or_else(|| prose.find(|it| !is_label(it)));
    match theirs.filter(|_| !is_own) {
        Some(field) => Some(format!("whoever writes in chooses {}", quoted(field))),
        None => {
            (is_inbound && fields.is_empty()).then(|| "whoever writes in chooses this".to_owned())
        }
    }
}
