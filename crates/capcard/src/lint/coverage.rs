//! Which arguments a test really checks.

use rust_decimal::Decimal;

use super::context::SchemaPosition;
use crate::analysis::{Id, Operand, Term, Terms};
use crate::checks::expr::{Function, Operator};

/// Whether a test limits what the argument holds, and not only how much.
pub(super) fn checks(terms: &Terms, test: (Id, bool), position: &SchemaPosition<'_>) -> bool {
    let (id, helps) = test;
    let is_size = |id| *terms.get(id).0 == Term::Call(Function::Size);
    if !terms.may_read_argument(id, position.top) {
        return false;
    }
    if let Some((low, high)) =
        terms.ordered(test).filter(|&(low, high)| is_size(low) || is_size(high))
    {
        let is_strict = (*terms.get(id).0 == Term::Binary(Operator::Less)) == helps;
        return is_size(low)
            && terms
                .decimal(high)
                .is_some_and(|most| most.is_zero() || is_strict && most == Decimal::ONE);
    }
    if let (Term::Has, &[member]) = terms.get(id) {
        return !helps
            && terms
                .last_name(member)
                .is_some_and(|name| position.path.split('.').any(|it| it == name));
    }
    let is_named = |term: &Term| matches!(term, Term::Constant(Operand::String(name)) if name == position.name);
    position.path == position.top
        || terms.mentions(id, is_named)
        || terms.get(id).1.iter().any(|&part| is_size(part))
}
