//! Checks the functions that take values, and reads the times, durations and zones that are literal.

use super::{Checker, Typed, literal};
use crate::base::json::Kinds;
use crate::base::text::quoted;
use crate::checks::expr::parse::Tree;
use crate::checks::expr::types::Type;
use crate::checks::expr::value::{duration, timestamp};
use crate::checks::expr::{Expr, Function, Literal, zone};

impl<'s: 't, 't> Checker<'_, 's, 't> {
    pub(super) fn function(
        &mut self,
        tree: &Tree,
        function: Function,
        arguments: &[&'t Tree],
    ) -> Typed<'t> {
        let overloads = function.overloads();
        let Some(takes) = overloads.iter().find(|takes| takes.len() == arguments.len()) else {
            let counts: Vec<_> = overloads.iter().map(|takes| takes.len().to_string()).collect();
            return self.wrong_count(tree, function.name(), counts.join(" or "));
        };
        let user = quoted(function.name());
        let checked = arguments
            .iter()
            .zip(takes)
            .map(|(argument, &kinds)| self.expect(argument, kinds, &user));
        let (exprs, types): (Vec<Expr>, Vec<Type<'t>>) = checked.unzip();
        if let Some(settled) = self.literal_arguments(tree, function, &exprs) {
            return settled;
        }
        let first = types.into_iter().next().unwrap_or_else(Type::broken);
        if let Some(wanted) = unmet_need(function, &first) {
            let items = first.item(None).kinds.describe();
            let message = format!("{user} needs {wanted}, but the items are {items}");
            return self.fail(self.problem("type-mismatch", tree, message));
        }
        (Expr::Call(function, exprs), gives(function, &first))
    }

    /// The call's value or its error, if its literal arguments settle that.
    fn literal_arguments(
        &mut self,
        tree: &Tree,
        function: Function,
        arguments: &[Expr],
    ) -> Option<Typed<'t>> {
        use Expr::Literal as Fixed;
        let (value, wanted) = match (function, arguments) {
            (Function::Timestamp, [Fixed(Literal::String(text))]) => {
                (timestamp(text).map(Literal::Time), "a time such as '2030-01-31T09:00:00Z'")
            }
            (Function::Duration, [Fixed(Literal::String(text))]) => {
                (duration(text).map(Literal::Duration), "a duration such as '90s', '24h' or '30d'")
            }
            (_, [time, Fixed(Literal::String(name))])
                if function == Function::Timestamp || function.is_time_getter() =>
            {
                let Some(zone) = zone::named(name) else {
                    return Some(self.no_such_zone(tree, name));
                };
                let (Function::Timestamp, Fixed(Literal::String(text))) = (function, time) else {
                    return None;
                };
                (zone::local_time(text, &zone).map(Literal::Time), zone::LOCAL_TIME)
            }
            _ => return None,
        };
        Some(value.map(literal).unwrap_or_else(|| {
            let message = format!("{} needs {wanted}", quoted(self.written(tree)));
            self.fail(self.problem("invalid-expression", tree, message))
        }))
    }

    fn no_such_zone(&mut self, tree: &Tree, name: &str) -> Typed<'t> {
        let message = format!("there is no time zone {}", quoted(name));
        let help = "write a name such as 'Europe/Paris', or an offset such as '+02:00'";
        self.fail(self.problem("invalid-expression", tree, message).help(help))
    }
}

fn ordered() -> Kinds {
    Kinds::NUMBER | Kinds::STRING | Kinds::TIME | Kinds::DURATION
}

/// What `function` needs of its list's items, if they cannot be that.
fn unmet_need(function: Function, list: &Type<'_>) -> Option<&'static str> {
    let item = || list.item(None);
    match function {
        Function::Sum if !item().fits(Kinds::NUMBER) => Some("numbers"),
        Function::Join if !item().fits(Kinds::STRING) => Some("strings"),
        Function::Min | Function::Max if !item().fits(ordered()) || item().is_mixed() => {
            Some("items of one type that `<` compares")
        }
        _ => None,
    }
}

/// `first` is the type of the first argument.
fn gives<'t>(function: Function, first: &Type<'t>) -> Type<'t> {
    use Function as F;
    match function {
        F::Size
        | F::Sum
        | F::Int
        | F::IndexOf
        | F::GetHours
        | F::GetMinutes
        | F::GetDayOfWeek
        | F::GetDate
        | F::GetMonth
        | F::GetFullYear => Type::of(Kinds::NUMBER),
        F::String
        | F::Trim
        | F::LowerAscii
        | F::UpperAscii
        | F::Replace
        | F::Substring
        | F::Join
        | F::Host => Type::of(Kinds::STRING),
        F::StartsWith | F::EndsWith | F::Contains | F::Said | F::SaidExactly => {
            Type::of(Kinds::BOOL)
        }
        F::Timestamp => Type::of(Kinds::TIME),
        F::Duration => Type::of(Kinds::DURATION),
        F::Links | F::Words | F::Split => Type::list_of(Type::of(Kinds::STRING)),
        F::Flatten => Type::list_of(first.flattened_item()),
        F::Distinct => Type::list_of(first.item(None)),
        F::Min | F::Max => Type::of(first.item(None).kinds & ordered()),
    }
}
