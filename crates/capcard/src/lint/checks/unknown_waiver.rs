use super::*;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "unknown-waiver",
    severity: Severity::Warning,
    summary: "A waiver names something that cannot be waived.",
    explanation: "\
        The keys of `waive` are the codes of lints. Load errors cannot be waived, nor can \
        the two lints about waivers. Only a layer can waive `escaped-argument`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "create_preview", "writes": false,
    "waive": {"write-marked-red": "It only builds a draft."}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "create_preview", "writes": false,
    "waive": {"write-marked-read": "It only builds a draft."}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for waiver in context.waivers() {
        let name = quoted(&waiver.value);
        let problem = match explain(&waiver.value) {
            Some(code)
                if code.name == escaped_argument::LINT.name
                    && !context.is_in_layer(waiver.span) =>
            {
                finding(waiver.span, format!("only the layer that has the list can waive {name}"))
                    .help(
                        "remove the waiver, and list the argument in the tool's `paths` or `urls`",
                    )
            }
            Some(code) if can_be_waived(code) => continue,
            Some(_) => finding(waiver.span, format!("{name} cannot be waived"))
                .help("remove the waiver")
                .fix(
                    format!("remove the waiver of {}", quoted(&waiver.value)),
                    context.removal(waiver.span),
                ),
            None => {
                let known = codes().filter(|it| can_be_waived(it)).map(Code::name);
                let problem = finding(waiver.span, format!("there is no lint {name}"))
                    .suggest(&waiver.value, known.clone());
                match crate::base::text::near_miss(&waiver.value, known) {
                    Some(to) => problem.suggestion(
                        format!("write {}", quoted(to)),
                        [Edit::RenameKey { key: waiver.span, to: to.into() }],
                    ),
                    None => problem,
                }
            }
        };
        report.unwaivable(problem);
    }
}

pub(super) fn can_be_waived(code: &Code) -> bool {
    code.is_lint() && !code.name.ends_with("-waiver")
}
