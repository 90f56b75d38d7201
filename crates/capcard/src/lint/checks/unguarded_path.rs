use super::*;
use crate::analysis::Sought;

pub(super) const LINT: Code = Code {
    name: "unguarded-path",
    severity: Severity::Warning,
    summary: "An argument looks like a path, and nothing checks it.",
    explanation: "\
        `pathAllow` and `pathDeny` govern only the arguments in a tool's `paths` or, where \
        the tool has none, the one named `path`. Any other can name any file, \
        `../../.ssh/id_rsa` included. The lint goes by the argument's name or `format`, and \
        passes one that a rule reads or that has an `enum`, or a `pattern` that keeps `/` \
        out. Waive it for a name on another system, \
        such as a path in a remote repository.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "tools": [{
    "name": "read_note", "writes": false,
    "args": {"properties": {"file": {"type": "string"}}, "required": ["file"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "pathAllow": ["notes/**"],
  "tools": [{
    "name": "read_note", "writes": false,
    "args": {"properties": {"file": {"type": "string"}}, "required": ["file"]},
    "paths": ["file"]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        for position in granted.unguarded(|it| it.is_likely_path(granted.tool)) {
            let message =
                format!("{} looks like a path, and is not checked", granted.describe(position));
            let help = format!(
                "list {} in the tool's `paths`, under a `pathAllow`",
                quoted(&position.path)
            );
            let problem =
                finding(context.key_of(position.span), message).label("this can name any file");
            let sought =
                Sought::call_of(granted.tool).with_text(&position.path, "../../.ssh/id_rsa");
            report.on_tool(granted.tool, problem.help(help).witness(report.witness(&sought)));
        }
    }
}
