//! Findings as the dispatcher and the commands warn of them.

use super::errors;
use crate::Card;
use crate::base::text::escape;

/// Each of the card's error lints as one line, which is safe to print.
pub fn lint_error_lines(card: &Card) -> impl Iterator<Item = String> {
    errors(card).iter().map(|it| {
        format!("{}, line {}: {} [{}]", escape(it.file()), it.line(), it.message(), it.code())
    })
}
