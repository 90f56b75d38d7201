//! The lints, one to a file, each with its explanation and its examples.

mod bracketed_name;
mod confusable_name;
mod escaped_argument;
mod foreign_pattern;
mod injectable_write;
mod invalid_default;
mod missing_lock;
mod missing_write_flags;
mod no_effect;
mod nothing_allowed;
mod nothing_denied;
mod open_arguments;
mod optional_without_has;
mod prefix_check;
mod retry_after_unknown;
mod rule_on_path;
mod self_editing_card;
mod shadowed_allow;
mod shell_tool;
mod splittable_cap;
mod unanchored_pattern;
mod unfilled_placeholder;
mod unguarded_path;
mod unguarded_url;
mod unknown_waiver;
mod unportable_name;
mod unreachable_rule;
mod untyped_argument;
mod untyped_bound;
mod unused_approvers;
mod unused_fact;
mod unused_group;
mod unused_let;
mod unused_mark;
mod unused_waiver;
mod write_marked_read;

// Nearly every lint uses these, and gets them through `use super::*`.
use super::code::{Code, Examples};
use super::context::{GrantedTool, LintContext, SchemaPosition};
use super::files::WrittenCondition;
use super::findings::{Report, finding};
use super::names::{Words, is_changing};
use crate::Severity;
use crate::base::text::quoted;

type CheckFn = fn(&LintContext<'_>, &mut Report<'_, '_>);

/// Every lint, then every load error.
pub fn codes() -> impl Iterator<Item = &'static Code> + Clone {
    ALL.iter().map(|(code, _)| code).chain(super::errors::ALL)
}

/// The lint or load error with this name, as [`Diagnostic::code`](crate::Diagnostic::code) gives it.
pub fn explain(code: &str) -> Option<&'static Code> {
    codes().find(|known| known.name == code)
}

/// The lints in the order that they run. `unused-waiver` is last, as it needs the others' results.
pub(super) const ALL: &[(Code, CheckFn)] = &[
    (escaped_argument::LINT, escaped_argument::check),
    (unfilled_placeholder::LINT, unfilled_placeholder::check),
    (shell_tool::LINT, shell_tool::check),
    (unguarded_path::LINT, unguarded_path::check),
    (unguarded_url::LINT, unguarded_url::check),
    (prefix_check::LINT, prefix_check::check),
    (rule_on_path::LINT, rule_on_path::check),
    (splittable_cap::LINT, splittable_cap::check),
    (unreachable_rule::LINT, unreachable_rule::check),
    (no_effect::LINT, no_effect::check),
    (shadowed_allow::LINT, shadowed_allow::check),
    (bracketed_name::LINT, bracketed_name::check),
    (self_editing_card::LINT, self_editing_card::check),
    (write_marked_read::LINT, write_marked_read::check),
    (missing_write_flags::LINT, missing_write_flags::check),
    (injectable_write::LINT, injectable_write::check),
    (untyped_argument::LINT, untyped_argument::check),
    (open_arguments::LINT, open_arguments::check),
    (untyped_bound::LINT, untyped_bound::check),
    (unanchored_pattern::LINT, unanchored_pattern::check),
    (foreign_pattern::LINT, foreign_pattern::check),
    (invalid_default::LINT, invalid_default::check),
    (optional_without_has::LINT, optional_without_has::check),
    (missing_lock::LINT, missing_lock::check),
    (retry_after_unknown::LINT, retry_after_unknown::check),
    (unused_fact::LINT, unused_fact::check),
    (unused_let::LINT, unused_let::check),
    (unused_group::LINT, unused_group::check),
    (unused_mark::LINT, unused_mark::check),
    (unused_approvers::LINT, unused_approvers::check),
    (confusable_name::LINT, confusable_name::check),
    (unportable_name::LINT, unportable_name::check),
    (nothing_allowed::LINT, nothing_allowed::check),
    (nothing_denied::LINT, nothing_denied::check),
    (unknown_waiver::LINT, unknown_waiver::check),
    (unused_waiver::LINT, unused_waiver::check),
];
