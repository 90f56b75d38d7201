use super::*;

pub(super) const LINT: Code = Code {
    name: "unused-waiver",
    severity: Severity::Warning,
    summary: "A waiver silences nothing.",
    explanation: "\
        Left on the card, it would hide the next real finding. A waiver of \
        `self-editing-card` counts as unused only when the linter has a root. Only the loaded \
        file's waivers are judged and, in a base, only those that no card on it could need.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "create_draft", "writes": true,
    "waive": {"write-marked-read": "It only builds a draft."}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "create_draft", "writes": true
  }]
}"#;

/// The lints that a layer's own text settles. Any other may fire on a card that extends it.
const WITHOUT_TOOLS: &[Code] = &[
    bare_extension::LINT,
    failing_constant::LINT,
    foreign_glob::LINT,
    misread_escape::LINT,
    or_for_and::LINT,
    self_comparison::LINT,
    unescaped_dot::LINT,
    weak_alternative::LINT,
    bracketed_name::LINT,
    confusable_name::LINT,
    foreign_pattern::LINT,
    shadowed_allow::LINT,
    unanchored_pattern::LINT,
    unfilled_placeholder::LINT,
    untyped_bound::LINT,
    unused_fact::LINT,
    unused_group::LINT,
    unused_let::LINT,
    unused_mark::LINT,
];

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let policy = context.policy;
    // A tool that a layer denies is not linted, and may need its waivers without that layer.
    let (denied, linted): (Vec<_>, Vec<_>) =
        policy.tools.iter().partition(|it| it.is_denied_by_layer);
    let may_need_more = !denied.is_empty() && policy.files.iter().any(|file| file.is_imposed);
    let of_files = policy.files.iter().filter(|_| !may_need_more).flat_map(|file| &file.waivers);
    let waivers = of_files.chain(linted.iter().flat_map(|tool| &tool.waivers));
    for waiver in waivers.filter(|waiver| waiver.span.file == 0) {
        let has_run = match context.tools_file() {
            None => WITHOUT_TOOLS.iter().any(|code| code.name == waiver.value),
            Some(_) if waiver.value == escaped_argument::LINT.name => {
                context.is_in_layer(waiver.span)
            }
            Some(_) if waiver.value == public_suffix::LINT.name => {
                cfg!(feature = "public-suffixes")
            }
            Some(_) => context.root.is_some() || waiver.value != self_editing_card::LINT.name,
        };
        let is_lint = explain(&waiver.value).is_some_and(unknown_waiver::can_be_waived);
        if is_lint && has_run && !report.has_used(waiver) {
            let message = format!("the waiver of {} silences nothing", quoted(&waiver.value));
            report.unwaivable(finding(waiver.span, message).help("remove it").suggestion(
                format!("remove the waiver of {}", quoted(&waiver.value)),
                context.removal(waiver.span),
            ));
        }
    }
}
