use super::*;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "misspelt-selector",
    severity: Severity::Warning,
    summary: "An entry in a layer's `tools` selects nothing, and seems meant to.",
    explanation: "\
        In a layer that is no load error, so the check silently does not apply. The lint reports \
        an entry that nearly names one of the card's tools, and a check that selects nothing in \
        a layer which extends the file with `tools`, and so was written for them. The examples extend this `base.json`:\n\n\
        ```json\n\
        {\"name\": \"company\", \"denied\": [\"shell\"], \"budgets\": {\"sent\": {\"tools\": [\"send_report\"], \"max\": 3}}}\n\
        ```",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "team", "extends": "base.json",
  "tools": [{"name": "send_reports", "writes": true}]
}"#;

const MENDED: &str = r#"{
  "name": "team", "extends": "base.json",
  "tools": [{"name": "send_report", "writes": true}]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for entry in context.empty_entries() {
        let problem = finding(entry.span, format!("{} selects no tool", quoted(entry.text)));
        match entry.meant {
            Some(tool) => {
                let title = format!("select {}", quoted(tool.name()));
                let edit = Edit::AddItems { after: entry.span, items: vec![tool.name().into()] };
                let problem = problem.help(format!("did you mean {}?", quoted(tool.name())));
                report.on_tool(tool, problem.suggestion(title, [edit]));
            }
            None if entry.starts_empty_list && !context.is_in_base(entry.span) => {
                report.on_card(problem.help("correct it, or remove the check"));
            }
            None => {}
        }
    }
}
