use super::*;

pub(super) const LINT: Code = Code {
    name: "unused-fact",
    severity: Severity::Warning,
    summary: "No expression reads a fact.",
    explanation: "\
        A fact does nothing until a rule, a budget or a `lock` reads it. Usually the rule \
        that was meant to use it is missing. Each file has its own declarations; one passes if \
        it adds to the schema of a fact that another file reads. List one that only a handler \
        reads in `handlerFacts`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "accounts",
  "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"id": {"type": "string"}}, "required": ["id"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "accounts",
  "denied": ["shell"],
  "facts": {"customer": {"type": "string"}},
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"id": {"type": "string"}}, "required": ["id"]},
    "rules": [{"require": "args.id == facts.customer", "reason": "not_yours"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    let for_handlers: std::collections::HashSet<_> =
        policy.files.iter().flat_map(|file| &file.handler_facts).map(|it| &it.value).collect();
    for fact in
        policy.facts.iter().filter(|it| !it.is_read && !for_handlers.contains(&it.name.value))
    {
        // The value that another file reads must fit this declaration too.
        if policy.namesakes(fact).any(|(_, it)| it.is_read && it.schema.json != fact.schema.json) {
            continue;
        }

        let message = format!("nothing reads the fact {}", quoted(&fact.name.value));
        report.on_card(
            finding(fact.name.span, message).help("use it in a rule, list it in `handlerFacts` if a handler reads it, or remove it").suggestion(
                format!("remove the fact {}", quoted(&fact.name.value)),
                context.removal(fact.name.span),
            ),
        );
    }
}
