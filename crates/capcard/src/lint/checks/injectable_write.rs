use super::*;
use crate::analysis::{Outcomes, Prover, Typing};

pub(super) const LINT: Code = Code {
    name: "injectable-write",
    severity: Severity::Warning,
    summary: "Untrusted output can reach a write that nothing else constrains.",
    explanation: "\
        With `\"tainted\": \"allow\"`, a write runs even after the model has read text that \
        an attacker may have written. That is safe only if something else bounds the harm: a \
        rule, a budget, a path or host list, or a person's approval. Use `ask`, or trace the \
        values that matter to the user with `said`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "read_inbox", "writes": false
  }, {
    "name": "send_email", "writes": true,
    "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]},
    "tainted": "allow"
  }]
}"#;

const MENDED: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "read_inbox", "writes": false
  }, {
    "name": "send_email", "writes": true,
    "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]},
    "tainted": {"require": "said(args.to)", "else": "ask"}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let mut untrusted =
        context.granted.iter().map(|it| it.tool).filter(|it| !it.has_trusted_output);
    // Injected text is likelier to come from a read, so the finding names one if it can.
    let Some(source) = untrusted.clone().find(|tool| !tool.writes).or_else(|| untrusted.next())
    else {
        return;
    };
    for granted in context.writes().filter(|_| context.policy.has_write_flags) {
        let GrantedTool { tool, terms, conditions, .. } = granted;
        let typing = Typing::new(tool, &context.facts);
        let prover = Prover::new(terms, &typing);
        let is_constrained = !tool.resources.is_empty()
            || !tool.meters.is_empty()
            || conditions.iter().any(|it| !prover.refutes((it.term, Outcomes::FALSE), &[]));
        if is_constrained {
            continue;
        }
        let message = format!("injected text can make {} do anything it can", quoted(tool.name()));
        let problem = finding(tool.name.span, message)
            .label("this write runs in a tainted session, and nothing else limits it")
            .also(source.name.span, "this tool's output is untrusted")
            .help("set `tainted` to `ask`, or to a `require` that traces the arguments");
        report.on_tool(tool, problem);
    }
}
