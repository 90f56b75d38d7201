//! The lints, one to a file, each with its explanation and its examples.

mod confusable_name;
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
mod rule_on_path;
mod self_editing_card;
mod shadowed_allow;
mod shell_tool;
mod splittable_cap;
mod unanchored_pattern;
mod unguarded_path;
mod unguarded_url;
mod unknown_waiver;
mod unportable_name;
mod unreachable_rule;
mod untyped_argument;
mod untyped_bound;
mod unused_fact;
mod unused_let;
mod unused_waiver;
mod write_marked_read;

// Nearly every lint uses these, and gets them through `use super::*`.
use super::code::{Code, Examples};
use super::context::{GrantedTool, LintContext, SchemaPosition};
use super::findings::{Report, finding};
use super::names::{Words, is_changing};
use crate::Severity;
use crate::base::text::quoted;

pub(super) struct Lint {
    pub(super) code: Code,
    pub(super) check: fn(&LintContext<'_>, &mut Report<'_, '_>),
}

/// Every lint, then every load error.
pub fn codes() -> impl Iterator<Item = &'static Code> + Clone {
    ALL.iter().map(|lint| &lint.code).chain(super::errors::ALL)
}

/// The lint or load error with this name, as [`Diagnostic::code`](crate::Diagnostic::code) gives it.
pub fn explain(code: &str) -> Option<&'static Code> {
    codes().find(|known| known.name == code)
}

/// The lints in the order that they run. `unused-waiver` is last, as it needs the others' results.
pub(super) const ALL: &[Lint] = &[
    shell_tool::LINT,
    unguarded_path::LINT,
    unguarded_url::LINT,
    prefix_check::LINT,
    rule_on_path::LINT,
    splittable_cap::LINT,
    unreachable_rule::LINT,
    no_effect::LINT,
    shadowed_allow::LINT,
    self_editing_card::LINT,
    write_marked_read::LINT,
    missing_write_flags::LINT,
    injectable_write::LINT,
    untyped_argument::LINT,
    open_arguments::LINT,
    untyped_bound::LINT,
    unanchored_pattern::LINT,
    invalid_default::LINT,
    optional_without_has::LINT,
    missing_lock::LINT,
    unused_fact::LINT,
    unused_let::LINT,
    confusable_name::LINT,
    unportable_name::LINT,
    nothing_allowed::LINT,
    nothing_denied::LINT,
    unknown_waiver::LINT,
    unused_waiver::LINT,
];
