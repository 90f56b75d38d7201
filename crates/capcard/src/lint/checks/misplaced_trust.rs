use super::*;
use crate::base::json::Kinds;
use crate::checks::schema::Schema;
use crate::lint::context::positions;
use crate::lint::names::outsiders_word;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "misplaced-trust",
    severity: Severity::Warning,
    summary: "A tool that returns what outsiders wrote has `\"output\": \"trusted\"`.",
    explanation: "\
        Its output then does not taint the session, so no `tainted` applies to the calls that \
        the text asks for. The lint goes by the tool's name: mail, messages, comments, web \
        pages, files, and git commands that quote them, as a push does in a conflict. It passes \
        a tool whose `result` schema admits no free text.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail", "denied": ["shell"],
  "tools": [
    {"name": "read_inbox", "writes": false, "output": "trusted"},
    {"name": "send_report", "writes": true}
  ]
}"#;

const MENDED: &str = r#"{
  "name": "mail", "denied": ["shell"],
  "tools": [
    {"name": "read_inbox", "writes": false},
    {"name": "send_report", "writes": true}
  ]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    if context.granted.iter().all(|it| it.tool.tainted.is_none()) {
        return;
    }
    for tool in context.granted.iter().map(|it| it.tool).filter(|it| it.has_trusted_output) {
        let Some(word) = outsiders_word(tool.name(), tool.writes) else { continue };
        if !tool.result.as_ref().is_none_or(admits_prose) {
            continue;
        }
        let output = context.beside(tool.name.span, "output");
        let message = format!(
            "the output of {} is trusted, though outsiders may write it",
            quoted(tool.name())
        );
        let mut problem = finding(output.unwrap_or(tool.name.span), message)
            .also(tool.name.span, format!("{} suggests text from others", quoted(&word)))
            .help("remove `output`, or give the tool a `result` schema with no free text");
        if let Some(value) = output {
            problem = problem.suggestion(
                "do not trust its output",
                [Edit::Set { value, to: "untrusted".into() }],
            );
        }
        report.on_tool(tool, problem);
    }
}

fn admits_prose(result: &Schema) -> bool {
    positions(result).iter().any(|it| {
        let is_open = it.place.kinds().meets(Kinds::MAP)
            && it.place.as_kind(Kinds::MAP).names().next().is_none();
        is_open
            || it.free_text().is_some()
                && !it.excludes(" ")
                && !it.has_format("date date-time time uuid")
    })
}
