//! Tests on one unknown, and a few values that stand for all it could be.
//!
//! The constants in the tests cut the unknown's values into regions within which no test can tell
//! two values apart. One value from each region is then as good as all of them.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use rust_decimal::Decimal;

use super::value::accepts;
use super::{Bounds, Id, Operand, Term, Terms, Typing};
use crate::base::json::Kinds;
use crate::checks::expr::{EachKind, Function, Operator};

/// The most combinations of a prefix and a suffix that are tried.
const MOST_AFFIXES: usize = 4_096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Unknown {
    Term(Id),
    /// How two terms compare. Its value is their difference if they are numbers or times, a
    /// string against [`EQUAL_TEXT`] if they are strings, and else whether they are equal.
    Difference(Id, Id),
}

const EQUAL_TEXT: &str = "b";

#[derive(Debug)]
pub(super) enum Test {
    IsTrue,
    Has,
    /// True, unless it fails.
    Exists,
    Compare(Operator, Operand),
    Among(Vec<Operand>),
    StartsWith(String),
    EndsWith(String),
    /// Compares a difference with a constant, or else with the zero of its kind.
    Difference(Operator, Option<Operand>),
}

impl Test {
    /// `None` where evaluation would fail.
    pub(super) fn apply(&self, value: &Operand) -> Option<bool> {
        match (self, value) {
            (_, Operand::Error) => None,
            (Self::IsTrue, Operand::Bool(flag)) => Some(*flag),
            (Self::Has, _) => Some(value.exists() && *value != Operand::Null),
            (Self::Exists, _) => value.exists().then_some(true),
            (Self::Compare(operator, constant) | Self::Difference(operator, Some(constant)), _) => {
                value.compare(*operator, constant)
            }
            (Self::Among(items), _) => value.is_among(items),
            (Self::StartsWith(part), Operand::String(text)) => Some(text.starts_with(part)),
            (Self::EndsWith(part), Operand::String(text)) => Some(text.ends_with(part)),
            (Self::Difference(operator, None), _) => {
                let is_equality = matches!(operator, Operator::Equal | Operator::Unequal);
                let order = match value {
                    Operand::Number(difference) | Operand::Duration(difference) => {
                        difference.cmp(&Decimal::ZERO)
                    }
                    Operand::String(text) => text.as_str().cmp(EQUAL_TEXT),
                    Operand::Bool(true) if is_equality => Ordering::Equal,
                    Operand::Bool(false) if is_equality => Ordering::Less,
                    _ => return None,
                };
                Some(accepts(*operator, order))
            }
            _ => None,
        }
    }

    fn constants(&self) -> &[Operand] {
        match self {
            Self::Compare(_, value) | Self::Difference(_, Some(value)) => {
                std::slice::from_ref(value)
            }
            Self::Among(items) => items,
            _ => &[],
        }
    }
}

/// One value from each region; `None` if they cannot be listed.
pub(super) fn representatives(
    unknown: Unknown,
    tests: &[&Test],
    terms: &Terms,
    typing: &Typing<'_>,
) -> Option<Vec<Operand>> {
    let id = match unknown {
        Unknown::Term(id) => id,
        Unknown::Difference(left, right) => return differences(left, right, tests, terms, typing),
    };
    let found = typing.of(terms, id);
    let bounds = bounds(id, terms, typing);
    let mut values =
        vec![Operand::Null, Operand::Bool(true), Operand::Bool(false), Operand::Container];
    values.extend(points(tests, Operand::Number, bounds)?);
    values.extend(points(tests, Operand::Duration, Bounds::default())?);
    values.extend(points(tests, Operand::Time, Bounds::default())?);
    values.extend(strings(tests)?);
    for kind in [Kinds::BOOL, Kinds::NUMBER, Kinds::STRING] {
        if let Some(choices) = found.place.as_ref().and_then(|place| place.choices(kind)) {
            values.retain(|value| value.kinds() != kind);
            values.extend(choices.iter().map(Operand::of_json).filter(|it| it.kinds() == kind));
        }
    }
    values.retain(|value| value.kinds().meets(found.kinds));
    values.extend(found.may_be_absent.then_some(Operand::Absent));
    values.extend((found.may_fail || values.is_empty()).then_some(Operand::Error));
    Some(values)
}

fn differences(
    left: Id,
    right: Id,
    tests: &[&Test],
    terms: &Terms,
    typing: &Typing<'_>,
) -> Option<Vec<Operand>> {
    let sides = [left, right].map(|side| typing.of(terms, side));
    let are = |kind| sides.iter().all(|side| side.is_total() && side.kinds == kind);
    let mut values = vec![Operand::Error, Operand::Bool(true), Operand::Bool(false)];
    values.extend(["a", EQUAL_TEXT, "c"].map(|text| Operand::String(text.into())));
    values.extend(points(tests, Operand::Number, Bounds::default())?);
    values.extend(points(tests, Operand::Duration, Bounds::default())?);
    if let Some(kind) = [Kinds::NUMBER, Kinds::STRING].into_iter().find(|&kind| are(kind)) {
        values.retain(|value| value.kinds() == kind);
    }
    if left == right {
        values.retain(|value| Test::Difference(Operator::Equal, None).apply(value) != Some(false));
    }
    Some(values)
}

fn bounds(id: Id, terms: &Terms, typing: &Typing<'_>) -> Bounds {
    match terms.get(id) {
        (Term::Call(Function::Size), &[sized]) => {
            let sized = typing.of(terms, sized);
            let kind = sized.kinds & (Kinds::STRING | Kinds::LIST | Kinds::MAP);
            let place = sized.place.filter(|_| matches!(kind, Kinds::STRING | Kinds::LIST));
            place.map_or(Bounds::COUNT, |place| Bounds::of(&place, kind))
        }
        (&Term::Call(function), parts) if function.is_time_getter() => {
            let is_time = |&it: &Id| !typing.of(terms, it).kinds.meets(Kinds::DURATION);
            // A duration takes no zone, and has any number of hours and minutes.
            let is_of_clock = parts.len() == 2 || parts.iter().all(is_time);
            match function {
                Function::GetHours if is_of_clock => Bounds::whole_between(0, 23),
                Function::GetMinutes if is_of_clock => Bounds::whole_between(0, 59),
                Function::GetDayOfWeek => Bounds::whole_between(0, 6),
                Function::GetDate => Bounds::whole_between(1, 31),
                Function::GetMonth => Bounds::whole_between(0, 11),
                _ => Bounds::WHOLE,
            }
        }
        (Term::Call(Function::Int), _) => Bounds::WHOLE,
        (Term::Call(Function::IndexOf), _) => {
            Bounds { low: Some((Decimal::NEGATIVE_ONE, false)), ..Bounds::WHOLE }
        }
        (Term::Called(_) | Term::Each { kind: EachKind::Count, .. }, _) => Bounds::COUNT,
        _ => (typing.of(terms, id).place)
            .map_or_else(Bounds::default, |place| Bounds::of(&place, Kinds::NUMBER)),
    }
}

/// The constants of one ordered kind, and a point in each stretch around them.
fn points(tests: &[&Test], wrap: fn(Decimal) -> Operand, bounds: Bounds) -> Option<Vec<Operand>> {
    let kind = wrap(Decimal::ZERO).kinds();
    let constants = tests.iter().flat_map(|test| test.constants()).filter_map(|it| match it {
        Operand::Number(n) | Operand::Duration(n) | Operand::Time(n) if it.kinds() == kind => {
            Some(*n)
        }
        _ => None,
    });
    let cuts: BTreeSet<_> = constants.chain(bounds.ends()).chain([Decimal::ZERO]).collect();
    let mut points = vec![cuts.first()?.ceil().checked_sub(Decimal::ONE)?];
    let mut cuts = cuts.into_iter().peekable();
    while let Some(cut) = cuts.next() {
        let whole = cut.floor().checked_add(Decimal::ONE)?;
        let above = match cuts.peek() {
            Some(&next) if next <= whole => {
                Some(cut.checked_add(next)? / Decimal::TWO).filter(|&it| cut < it && it < next)?
            }
            _ => whole,
        };
        points.extend([cut, above]);
    }
    Some(points.into_iter().filter(|&point| bounds.hold(point)).map(wrap).collect())
}

/// Each constant, and for each prefix and suffix a string that has those and no longer ones.
fn strings(tests: &[&Test]) -> Option<Vec<Operand>> {
    let (mut prefixes, mut suffixes) = (BTreeSet::from([""]), BTreeSet::from([""]));
    let mut texts = BTreeSet::new();
    for test in tests {
        match test {
            Test::StartsWith(part) => _ = prefixes.insert(part),
            Test::EndsWith(part) => _ = suffixes.insert(part),
            _ => texts.extend(test.constants().iter().filter_map(|constant| match constant {
                Operand::String(text) => Some(text.as_str()),
                _ => None,
            })),
        }
    }
    if prefixes.len() * suffixes.len() > MOST_AFFIXES {
        return None;
    }
    let is_unused =
        |c: &char| !prefixes.iter().chain(&suffixes).chain(&texts).any(|t| t.contains(*c));
    let filler = ('\u{e000}'..'\u{e010}').find(is_unused)?;
    let joined = prefixes
        .iter()
        .flat_map(|prefix| suffixes.iter().map(move |suffix| format!("{prefix}{filler}{suffix}")));
    Some(joined.chain(texts.iter().map(|&text| text.to_owned())).map(Operand::String).collect())
}
