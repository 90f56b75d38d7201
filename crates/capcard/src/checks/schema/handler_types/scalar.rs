//! Compares kinds, listed values, numbers and strings.

use serde_json::Value;

use super::case::{CardCase, HandlerCase, Keywords, kind_of};
use crate::base::json::Kinds;
use crate::base::text::listed;

/// The formats that schemars gives to types which parse their string.
const PARSED_FORMATS: [&str; 7] = ["uuid", "date", "date-time", "duration", "ipv4", "ipv6", "uri"];

pub(super) fn wrong_kinds(offered: Kinds, taken: Kinds, is_top: bool) -> Option<String> {
    let every = [Kinds::NULL, Kinds::BOOL, Kinds::NUMBER, Kinds::STRING, Kinds::LIST, Kinds::MAP];
    let untaken = every.into_iter().filter(|&kind| offered.meets(kind) && !taken.meets(kind));
    let untaken = untaken.reduce(|a, b| a | b)?;
    let (passed, fix) = match untaken {
        _ if is_top => (untaken, "use a struct with named fields, which may have none"),
        _ if offered == Kinds::JSON => {
            (offered, "give it a `type` in a schema on the card, or take a `serde_json::Value`")
        }
        Kinds::NULL => (untaken, "take \"null\" out of its `type`, or make the field an `Option`"),
        _ => (untaken, "change its `type` on the card, or the field's type"),
    };
    let (passed, taken) = (passed.describe(), taken.describe());
    Some(format!("the card lets through {passed}, but the handler takes {taken}; {fix}"))
}

/// Names those of the card's listed values that the type does not take.
pub(super) fn stray_values(values: &[&Value], wants: &[HandlerCase<'_>]) -> Option<String> {
    let is_stray = |value: &&Value| !wants.iter().any(|want| takes(want, value));
    let undeclared_keys: Vec<_> = values.iter().copied().filter(is_stray).collect();
    (!undeclared_keys.is_empty()).then(|| strays_message(&undeclared_keys))
}

pub(super) fn strays_message(undeclared_keys: &[&Value]) -> String {
    format!(
        "the card lets through {}, which the handler's type does not take; \
         narrow the card's `enum`, or widen the type",
        shown(undeclared_keys.iter().copied())
    )
}

fn shown<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    let values: Vec<_> = values.map(Value::to_string).collect();
    listed(values.iter().map(String::as_str))
}

fn takes(want: &HandlerCase<'_>, value: &Value) -> bool {
    let is_same = |other: &Value| match (value.as_f64(), other.as_f64()) {
        (Some(value), Some(other)) => value == other,
        _ => value == other,
    };
    let is_in_range = match (value.as_f64(), value.as_str()) {
        (Some(n), _) => {
            let (low, high) = Bound::of_type(want);
            let exactly = |at| Bound { at, is_included: true };
            (n.fract() == 0.0 || !want.is_integer())
                && !exactly(-n).passes(low)
                && !exactly(n).passes(high)
        }
        (_, Some(text)) => {
            let (fewest, most) = want.counts("minLength", "maxLength");
            (fewest..=most).contains(&(text.chars().count() as u64))
        }
        _ => true,
    };
    want.kinds().meets(kind_of(value))
        && is_in_range
        && want.listed().is_none_or(|listed| listed.iter().any(is_same))
}

/// Compares numbers or strings that the card does not list.
pub(super) fn gaps(offer: &CardCase<'_>, kind: Kinds, wants: &[&HandlerCase<'_>]) -> Vec<String> {
    let compare = if kind == Kinds::NUMBER { numbers } else { strings };
    let unlisted = wants.iter().filter(|want| want.listed().is_none());
    if let Some(nearest) = unlisted.map(|want| compare(offer, want)).min_by_key(Vec::len) {
        return nearest;
    }
    let choices = || wants.iter().filter_map(|want| want.listed()).flatten();
    if kind == Kinds::NUMBER && is_whole(offer) {
        let (low, high) = Bound::written(offer, true);
        let is_choice = |n: i64| choices().any(|choice| choice.as_i64() == Some(n));
        if (-low.at as i64..=high.at as i64).all(is_choice) {
            return Vec::new();
        }
    }
    vec![format!(
        "the handler takes only {}, but the card does not list its values; add an `enum`",
        shown(choices())
    )]
}

/// One end of a range. A lower end is kept negated, so that both ends compare alike.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Bound {
    at: f64,
    is_included: bool,
}

impl Bound {
    const NONE: Self = Self { at: f64::INFINITY, is_included: true };

    fn passes(self, limit: Self) -> bool {
        self > limit
    }

    fn tighter(self, other: Self) -> Self {
        if self.passes(other) { other } else { self }
    }

    fn written<'a>(case: &impl Keywords<'a>, is_whole: bool) -> (Self, Self) {
        let end = |included, excluded, sign: f64| {
            let bounds = |keyword, is_included| {
                let numbers = case.all(keyword).filter_map(Value::as_f64);
                numbers.map(move |n| Self { at: n * sign, is_included })
            };
            let all = bounds(included, true).chain(bounds(excluded, false));
            match all.fold(Self::NONE, Self::tighter) {
                bound if !is_whole => bound,
                Self { at, is_included: true } => Self { at: at.floor(), is_included: true },
                Self { at, .. } => Self { at: at.ceil() - 1.0, is_included: true },
            }
        };
        (end("minimum", "exclusiveMinimum", -1.0), end("maximum", "exclusiveMaximum", 1.0))
    }

    fn of_type(want: &HandlerCase<'_>) -> (Self, Self) {
        let (low, high) = Self::written(want, want.is_integer());
        let format = want.all("format").filter_map(Value::as_str).find_map(integer_range);
        let Some((least, most)) = format else { return (low, high) };
        let bound = |at: i64| Self { at: at as f64, is_included: true };
        (low.tighter(bound(-least)), high.tighter(bound(most)))
    }
}

/// The range of one of schemars' formats for integers narrower than 64 bits. A call holds nothing
/// wider, so the others need no bound but their sign, which schemars writes as `minimum`.
pub(crate) fn integer_range(format: &str) -> Option<(i64, i64)> {
    Some(match format {
        "int8" => (i8::MIN.into(), i8::MAX.into()),
        "int16" => (i16::MIN.into(), i16::MAX.into()),
        "int32" => (i32::MIN.into(), i32::MAX.into()),
        "uint8" => (0, u8::MAX.into()),
        "uint16" => (0, u16::MAX.into()),
        "uint32" => (0, u32::MAX.into()),
        _ => return None,
    })
}

fn is_whole(offer: &CardCase<'_>) -> bool {
    offer.is_integer()
        || offer.all("multipleOf").filter_map(Value::as_f64).any(|n| n.fract() == 0.0)
}

fn numbers(offer: &CardCase<'_>, want: &HandlerCase<'_>) -> Vec<String> {
    let mut gaps = Vec::new();
    if want.is_integer() && !is_whole(offer) {
        gaps.push(
            "the card lets through fractions, but the handler takes an integer; \
             make its `type` \"integer\", or the field an `f64`"
                .to_owned(),
        );
    }
    if want.all("format").any(|format| format == "float") {
        gaps.push("an `f32` would round the number that was checked; use an `f64`".to_owned());
    }
    let (offered, taken) = (Bound::written(offer, is_whole(offer)), Bound::of_type(want));
    let ends = [
        (offered.0, taken.0, -1.0, "smaller", ["exclusiveMinimum", "minimum"]),
        (offered.1, taken.1, 1.0, "larger", ["exclusiveMaximum", "maximum"]),
    ];
    for (offered, taken, sign, beyond, [excluded, included]) in ends {
        if offered.passes(taken) {
            let keyword = if taken.is_included { included } else { excluded };
            // Adding zero turns -0 into 0.
            let limit = taken.at * sign + 0.0;
            gaps.push(format!(
                "the card lets through {beyond} numbers than the handler takes; \
                 set `\"{keyword}\": {limit}` on the card, or use a wider type"
            ));
        }
    }
    gaps
}

fn strings(offer: &CardCase<'_>, want: &HandlerCase<'_>) -> Vec<String> {
    let mut formats = want.all("format").filter_map(Value::as_str);
    let format = formats.find(|format| PARSED_FORMATS.contains(format));
    let needed = format.map(|format| ("format", Value::from(format)));
    let needed = needed.or_else(|| Some(("pattern", want.all("pattern").next()?.clone())));
    match needed {
        _ if offer.has("pattern") => Vec::new(),
        Some((keyword, value)) if !offer.all(keyword).any(|offered| *offered == value) => {
            vec![format!(
                "the card lets through strings that the handler's type cannot parse; \
                 set `\"{keyword}\": {value}` on the card, or take a `String`"
            )]
        }
        _ if offer.has("format") => Vec::new(),
        _ => {
            let offered = offer.counts("minLength", "maxLength");
            wrong_counts(offered, want, "minLength", "maxLength").collect()
        }
    }
}

/// Compares the lengths of lists or of strings.
pub(super) fn wrong_counts(
    offered: (u64, u64),
    want: &HandlerCase<'_>,
    fewest: &'static str,
    most: &'static str,
) -> impl Iterator<Item = String> + use<> {
    let taken = want.counts(fewest, most);
    let short = (offered.0 < taken.0).then_some(("shorter", fewest, taken.0));
    let long = (offered.1 > taken.1).then_some(("longer", most, taken.1));
    short.into_iter().chain(long).map(|(beyond, keyword, limit)| {
        format!(
            "the card lets through {beyond} values than the handler takes; \
             set `\"{keyword}\": {limit}` on the card"
        )
    })
}
