//! The lints, one to a file, each with its explanation and its examples.

mod bare_extension;
mod bracketed_name;
mod budget_below_cap;
mod confusable_name;
mod constant_condition;
mod empty_all;
mod escaped_argument;
mod exists_for_all;
mod failing_constant;
mod foreign_glob;
mod foreign_pattern;
mod granting_mark;
mod idle_check;
mod impossible_halt;
mod incomplete_show;
mod injectable_write;
mod invalid_default;
mod left_out_tool;
mod literal_template;
mod literal_wildcard;
mod loose_address;
mod misplaced_trust;
mod misread_escape;
mod missing_lock;
mod missing_principal;
mod missing_write_flags;
mod misspelt_format;
mod misspelt_selector;
mod mixed_units;
mod narrow_lock;
mod negative_amount;
mod no_effect;
mod nothing_allowed;
mod nothing_denied;
mod only_warns;
mod open_arguments;
mod optional_without_has;
mod or_for_and;
mod outsider_allow_list;
mod prefix_check;
mod public_suffix;
mod quoted_key;
mod retry_after_unknown;
mod reversed_cap;
mod rule_on_path;
mod seen_block_list;
mod self_approval;
mod self_comparison;
mod self_editing_card;
mod session_budget;
mod shadowed_allow;
mod shell_tool;
mod splittable_cap;
mod unanchored_pattern;
mod uncallable_tool;
mod unchecked_recipient;
mod undeclared_argument;
mod unescaped_dot;
mod unfilled_placeholder;
mod unguarded_end;
mod unguarded_path;
mod unguarded_url;
mod unknown_member;
mod unknown_waiver;
mod unportable_name;
mod unreachable_rule;
mod untraced_destination;
mod untyped_argument;
mod untyped_bound;
mod unused_approvers;
mod unused_fact;
mod unused_group;
mod unused_let;
mod unused_mark;
mod unused_waiver;
mod weak_alternative;
mod write_marked_read;

// Nearly every lint uses these, and gets them through `use super::*`.
use super::code::{Code, Examples, finding};
use super::context::{GrantedTool, LintContext, SchemaPosition};
use super::files::WrittenCondition;
use super::findings::Report;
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
    (foreign_glob::LINT, foreign_glob::check),
    (bare_extension::LINT, bare_extension::check),
    (literal_wildcard::LINT, literal_wildcard::check),
    (literal_template::LINT, literal_template::check),
    (misread_escape::LINT, misread_escape::check),
    (self_comparison::LINT, self_comparison::check),
    (unknown_member::LINT, unknown_member::check),
    (or_for_and::LINT, or_for_and::check),
    (weak_alternative::LINT, weak_alternative::check),
    (constant_condition::LINT, constant_condition::check),
    (empty_all::LINT, empty_all::check),
    (exists_for_all::LINT, exists_for_all::check),
    (impossible_halt::LINT, impossible_halt::check),
    (failing_constant::LINT, failing_constant::check),
    (uncallable_tool::LINT, uncallable_tool::check),
    (loose_address::LINT, loose_address::check),
    (unescaped_dot::LINT, unescaped_dot::check),
    (public_suffix::LINT, public_suffix::check),
    (misspelt_format::LINT, misspelt_format::check),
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
    (narrow_lock::LINT, narrow_lock::check),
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
    (unguarded_end::LINT, unguarded_end::check),
    (left_out_tool::LINT, left_out_tool::check),
    (untraced_destination::LINT, untraced_destination::check),
    (unchecked_recipient::LINT, unchecked_recipient::check),
    (negative_amount::LINT, negative_amount::check),
    (mixed_units::LINT, mixed_units::check),
    (reversed_cap::LINT, reversed_cap::check),
    (budget_below_cap::LINT, budget_below_cap::check),
    (quoted_key::LINT, quoted_key::check),
    (session_budget::LINT, session_budget::check),
    (misplaced_trust::LINT, misplaced_trust::check),
    (outsider_allow_list::LINT, outsider_allow_list::check),
    (seen_block_list::LINT, seen_block_list::check),
    (granting_mark::LINT, granting_mark::check),
    (only_warns::LINT, only_warns::check),
    (missing_principal::LINT, missing_principal::check),
    (self_approval::LINT, self_approval::check),
    (incomplete_show::LINT, incomplete_show::check),
    (undeclared_argument::LINT, undeclared_argument::check),
    (misspelt_selector::LINT, misspelt_selector::check),
    (idle_check::LINT, idle_check::check),
    (unknown_waiver::LINT, unknown_waiver::check),
    (unused_waiver::LINT, unused_waiver::check),
];
