//! The names that the rule language keeps for itself, and what its functions take.

use super::Function;
use crate::base::json::Kinds;

/// The functions whose arguments are read when the card loads.
const SPECIAL_FUNCTIONS: [&str; 4] = ["has", "called", "matches", "marked"];

/// The functions that a `let` cannot replace. This list never grows: a card may already have a
/// `let` with any other name, and that `let` wins.
const RESERVED_FUNCTIONS: &str = "has called matches size string timestamp duration trim \
    lowerAscii startsWith endsWith contains sum flatten said saidExactly links words";

pub(super) fn function_names<'a>() -> impl Iterator<Item = &'a str> + Clone {
    Function::ALL.map(|function| -> &str { function.name() }).into_iter().chain(SPECIAL_FUNCTIONS)
}

pub(super) fn is_function(name: &str) -> bool {
    function_names().any(|function| function == name)
}

pub(super) fn is_reserved_function(name: &str) -> bool {
    RESERVED_FUNCTIONS.split(' ').any(|function| function == name)
}

pub(super) fn is_reserved(name: &str) -> bool {
    matches!(
        name,
        "args" | "facts" | "seen" | "now" | "result" | "true" | "false" | "null" | "in" | "not"
    )
}

impl Function {
    /// The lists of values that it can take, shortest first. A method's receiver leads each.
    pub(super) fn overloads(self) -> Vec<Vec<Kinds>> {
        use Kinds as K;
        let then_maybe = |always: &[K], last| vec![always.to_vec(), [always, &[last]].concat()];
        let only = |kinds| vec![vec![kinds]];
        match self {
            Self::Size => only(K::STRING | K::LIST | K::MAP),
            Self::String => only(K::STRING | K::NUMBER | K::BOOL | K::TIME | K::DURATION),
            Self::Int => only(K::STRING | K::NUMBER | K::TIME),
            Self::Timestamp => vec![vec![K::STRING | K::TIME], vec![K::STRING; 2]],
            Self::Duration => only(K::STRING | K::DURATION),
            Self::Trim
            | Self::LowerAscii
            | Self::UpperAscii
            | Self::Links
            | Self::Words
            | Self::Host => only(K::STRING),
            Self::StartsWith | Self::EndsWith | Self::Contains => vec![vec![K::STRING; 2]],
            Self::Split | Self::IndexOf => then_maybe(&[K::STRING; 2], K::NUMBER),
            Self::Replace => then_maybe(&[K::STRING; 3], K::NUMBER),
            Self::Substring => then_maybe(&[K::STRING, K::NUMBER], K::NUMBER),
            Self::Sum | Self::Flatten | Self::Min | Self::Max | Self::Distinct => only(K::LIST),
            Self::Join => then_maybe(&[K::LIST], K::STRING),
            Self::Said | Self::SaidExactly => only(K::STRING | K::NUMBER),
            Self::GetHours | Self::GetMinutes => {
                vec![vec![K::TIME | K::DURATION], vec![K::TIME, K::STRING]]
            }
            Self::GetDayOfWeek | Self::GetDate | Self::GetMonth | Self::GetFullYear => {
                then_maybe(&[K::TIME], K::STRING)
            }
        }
    }

    /// Whether it gives one field of a timestamp, such as the hour.
    pub(crate) fn is_time_getter(self) -> bool {
        matches!(
            self,
            Self::GetHours
                | Self::GetMinutes
                | Self::GetDayOfWeek
                | Self::GetDate
                | Self::GetMonth
                | Self::GetFullYear
        )
    }
}
