//! The names that the rule language keeps for itself.

use super::Function;

/// The functions whose arguments are read when the card loads.
const SPECIAL_FUNCTIONS: [&str; 3] = ["has", "called", "matches"];

pub(super) fn function_names<'a>() -> impl Iterator<Item = &'a str> + Clone {
    Function::ALL.map(|function| -> &str { function.name() }).into_iter().chain(SPECIAL_FUNCTIONS)
}

pub(super) fn is_function(name: &str) -> bool {
    function_names().any(|function| function == name)
}

pub(super) fn is_reserved(name: &str) -> bool {
    matches!(
        name,
        "args" | "facts" | "seen" | "now" | "result" | "true" | "false" | "null" | "in" | "not"
    )
}
