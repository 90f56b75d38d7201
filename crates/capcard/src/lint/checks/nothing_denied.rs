use super::*;

pub(super) const LINT: Code = Code {
    name: "nothing-denied",
    severity: Severity::Note,
    summary: "The card names nothing as denied.",
    explanation: "\
        Whatever is not on the card is refused already. Listing the dangerous tools under \
        `denied` makes it a load error to grant one later, and gives attempts to call them \
        the reason `denied`, which `halt` can act on. This is a note, so `--strict` passes \
        it.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "notes",
  "tools": [{
    "name": "search", "writes": false
  }]
}"#;

const MENDED: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    let denies_nothing =
        policy.denied().next().is_none() && context.granted.len() == policy.tools.len();
    if denies_nothing && context.tools_file().is_some() {
        let problem = finding(policy.tools_span, "the card names nothing as denied");
        report.on_card(problem.help("list under `denied` the tools that must never be granted"));
    }
}
