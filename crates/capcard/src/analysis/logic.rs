//! Decides whether some conditions can come out in given ways at once.
//!
//! A condition is true, false or fails, and `&&` and `||` stop early, exactly as in evaluation.
//! Each becomes a formula over tests on unknowns, and a search tries every way that those tests
//! can fall. Unknowns are taken to be independent, which can only add cases.

use std::collections::{BTreeMap, HashSet};

use super::domain::{Test, Unknown, representatives};
use super::value::mirrored;
use super::{Id, Operand, Term, Terms, Typing};
use crate::checks::expr::{EachKind, Function, Operator};

/// The work that one question may take before the answer is "it may be so".
const FUEL: usize = 400_000;
const MOST_TESTS: usize = 256;
const DEEPEST: usize = 64;
/// How many pairs of quantifiers one question compares, and how deeply they may nest.
const MOST_PAIRS: usize = 16;
const MOST_NESTING: usize = 2;

/// A set of the ways that a condition can come out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Outcomes(u8);

impl Outcomes {
    pub(crate) const TRUE: Self = Self(1);
    pub(crate) const FALSE: Self = Self(2);
    pub(crate) const ERROR: Self = Self(4);
    pub(crate) const DEFINED: Self = Self(1 | 2);
    pub(crate) const NOT_TRUE: Self = Self(2 | 4);

    fn of(result: Option<bool>) -> Self {
        result.map_or(Self::ERROR, |flag| if flag { Self::TRUE } else { Self::FALSE })
    }

    fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// A condition comes out in one of these ways.
pub(crate) type Assertion = (Id, Outcomes);

#[derive(Clone, Copy)]
pub(crate) struct Prover<'a, 's> {
    terms: &'a Terms,
    typing: &'a Typing<'s>,
    nesting: usize,
}

impl<'a, 's> Prover<'a, 's> {
    pub(crate) fn new(terms: &'a Terms, typing: &'a Typing<'s>) -> Self {
        Self { terms, typing, nesting: 0 }
    }

    /// Whether it is proven that `goal` cannot hold together with `premises`.
    pub(crate) fn refutes(&self, goal: Assertion, premises: &[Assertion]) -> bool {
        let (id, outcomes) = goal;
        if premises.iter().any(|&(other, its)| other == id && !its.meets(outcomes)) {
            return true;
        }
        if outcomes == Outcomes::NOT_TRUE && *self.terms.get(id).0 == Term::And {
            let mut parts = self.terms.conjuncts(id).into_iter();
            return parts.all(|part| self.refutes((part, outcomes), premises));
        }
        self.search(goal, premises) == Some(false)
    }

    /// Whether `goal` and `premises` can hold together, or `None` if the search gives up.
    fn search(&self, goal: Assertion, premises: &[Assertion]) -> Option<bool> {
        let mut builder = FormulaBuilder { terms: self.terms, tests: Vec::new(), fuel: FUEL / 100 };
        let mut assertions = vec![(builder.formula(goal.0, 0)?, goal.1)];
        for &(id, outcomes) in premises {
            // Leaving a premise out is safe.
            let kept = builder.tests.len();
            match builder.formula(id, 0) {
                Some(formula) => assertions.push((formula, outcomes)),
                None => builder.tests.truncate(kept),
            }
        }
        assertions.extend(self.quantifier_laws(&builder.tests));
        let mut by_unknown: BTreeMap<Unknown, Vec<(usize, &Test)>> = BTreeMap::new();
        for (at, (unknown, test)) in builder.tests.iter().enumerate() {
            by_unknown.entry(*unknown).or_default().push((at, test));
        }
        let tables = vec![Default::default(); builder.tests.len()];
        let mut search = Search { tables, left: Vec::new(), fuel: FUEL };
        for (unknown, tests) in by_unknown {
            let plain: Vec<_> = tests.iter().map(|&(_, test)| test).collect();
            let values = representatives(unknown, &plain, self.terms, self.typing)?;
            search.fuel = search.fuel.checked_sub(values.len() * tests.len())?;
            for (at, test) in tests {
                let table = values.iter().map(|value| Outcomes::of(test.apply(value))).collect();
                *search.tables.get_mut(at)? = (search.left.len(), table);
            }
            search.left.push((0..values.len()).collect());
        }
        search.is_satisfiable(&assertions)
    }

    /// What two `all`s or two `exists`s over one list have to do with each other.
    fn quantifier_laws(&self, tests: &[(Unknown, Test)]) -> Vec<(Formula, Outcomes)> {
        let mut seen = HashSet::new();
        let quantifiers = tests.iter().enumerate().filter_map(|(at, test)| {
            let &(Unknown::Term(id), Test::IsTrue) = test else { return None };
            match self.terms.get(id) {
                (term @ Term::Each { kind, .. }, &[over, body]) if seen.insert(id) => {
                    Some((at, id, (term, over), *kind, body))
                }
                _ => None,
            }
        });
        let quantifiers: Vec<_> = quantifiers.filter(|_| self.nesting < MOST_NESTING).collect();
        let pairs = quantifiers.iter().flat_map(|a| quantifiers.iter().map(move |b| (a, b)));
        let mut laws = Vec::new();
        for (a, b) in pairs.filter(|(a, b)| a.1 != b.1 && a.2 == b.2).take(MOST_PAIRS) {
            // The outcome that visits every item: true for `all`, false for `exists`.
            let (whole, other) = match a.3 {
                EachKind::All => (Outcomes::TRUE, Outcomes::NOT_TRUE),
                EachKind::Exists => (Outcomes::FALSE, Outcomes(1 | 4)),
                _ => continue,
            };
            let typing = self.typing.inside(self.terms, a.1);
            let inner = Prover { terms: self.terms, typing: &typing, nesting: self.nesting + 1 };
            if inner.refutes((b.4, other), &[(a.4, whole)]) {
                let is = |at, outcomes| Formula::Is(Box::new(Formula::Test(at)), outcomes);
                laws.push((
                    Formula::Chain(true, vec![is(a.0, whole), is(b.0, other)]),
                    Outcomes::FALSE,
                ));
            }
        }
        laws
    }
}

enum Formula {
    Constant(Option<bool>),
    Test(usize),
    Not(Box<Formula>),
    /// Goes on while its parts have this value: true for `&&`, false for `||`.
    Chain(bool, Vec<Formula>),
    If(Box<[Formula; 3]>),
    /// Whether a formula comes out in one of these ways. It never fails.
    Is(Box<Formula>, Outcomes),
}

struct FormulaBuilder<'a> {
    terms: &'a Terms,
    tests: Vec<(Unknown, Test)>,
    fuel: usize,
}

impl FormulaBuilder<'_> {
    fn test(&mut self, unknown: Unknown, test: Test) -> Option<Formula> {
        self.tests.push((unknown, test));
        (self.tests.len() <= MOST_TESTS).then(|| Formula::Test(self.tests.len() - 1))
    }

    fn formula(&mut self, id: Id, depth: usize) -> Option<Formula> {
        self.fuel = self.fuel.checked_sub(1).filter(|_| depth < DEEPEST)?;
        let terms = self.terms;
        let mut inner = |part: Id| self.formula(part, depth + 1);
        Some(match terms.get(id) {
            (Term::Constant(value), _) => Formula::Constant(Test::IsTrue.apply(value)),
            (Term::Not, &[part]) => Formula::Not(Box::new(inner(part)?)),
            (term @ (Term::And | Term::Or), parts) => {
                let parts = parts.iter().map(|&part| inner(part)).collect::<Option<_>>()?;
                Formula::Chain(*term == Term::And, parts)
            }
            (Term::If, &[a, b, c]) => Formula::If(Box::new([inner(a)?, inner(b)?, inner(c)?])),
            (Term::After, &[ref values @ .., body]) => {
                let body = inner(body)?;
                let exist = values.iter().map(|&it| self.test(Unknown::Term(it), Test::Exists));
                Formula::Chain(true, exist.chain([Some(body)]).collect::<Option<_>>()?)
            }
            _ => {
                let (unknown, test) = test_of(terms, id);
                match unknown {
                    Unknown::Term(id) if let Some(value) = terms.value(id) => {
                        Formula::Constant(test.apply(value))
                    }
                    _ => self.test(unknown, test)?,
                }
            }
        })
    }
}

/// A condition that has no conditions inside it, as a test on an unknown.
pub(super) fn test_of(terms: &Terms, id: Id) -> (Unknown, Test) {
    let on = |subject, test| Some((Unknown::Term(subject), test));
    let known = || match terms.get(id) {
        (Term::Has, &[member]) => on(member, Test::Has),
        (Term::Call(Function::StartsWith), &[text, part]) => {
            on(text, Test::StartsWith(terms.text(part)?.to_owned()))
        }
        (Term::Call(Function::EndsWith), &[text, part]) => {
            on(text, Test::EndsWith(terms.text(part)?.to_owned()))
        }
        (Term::Binary(Operator::In), &[sought, list]) => {
            let (Term::List, items) = terms.get(list) else { return None };
            let items = items.iter().map(|&item| terms.value(item).cloned());
            on(sought, Test::Among(items.collect::<Option<_>>()?))
        }
        (&Term::Binary(operator), &[left, right]) => comparison(terms, operator, left, right),
        _ => None,
    };
    known().unwrap_or((Unknown::Term(id), Test::IsTrue))
}

fn comparison(terms: &Terms, operator: Operator, left: Id, right: Id) -> Option<(Unknown, Test)> {
    let mirror = mirrored(operator)?;
    let is_equality = mirror == operator;
    // Only equality splits strings into regions, so `<` on a string is not a test on a constant.
    let constant =
        |id| terms.value(id).filter(|it| is_equality || !matches!(it, Operand::String(_)));
    if let Some(value) = constant(right) {
        return Some((Unknown::Term(left), Test::Compare(operator, value.clone())));
    }
    if let Some(value) = constant(left) {
        return Some((Unknown::Term(right), Test::Compare(mirror, value.clone())));
    }
    let split = |side| if is_equality { (side, None) } else { offset(terms, side) };
    let (left, right, by) = match (split(left), split(right)) {
        ((left, None), (right, by)) => (left, right, by),
        ((left, Some(by)), (right, None)) => (left, right, Some(negated(by))),
        _ => (left, right, None),
    };
    Some(if left <= right {
        (Unknown::Difference(left, right), Test::Difference(operator, by))
    } else {
        (Unknown::Difference(right, left), Test::Difference(mirror, by.map(negated)))
    })
}

/// Splits `x + 5` into `x` and 5.
fn offset(terms: &Terms, id: Id) -> (Id, Option<Operand>) {
    let amount = |id| {
        terms
            .value(id)
            .filter(|it| matches!(it, Operand::Number(_) | Operand::Duration(_)))
            .cloned()
    };
    match terms.get(id) {
        (Term::Binary(Operator::Add), &[a, b] | &[b, a]) if amount(b).is_some() => (a, amount(b)),
        (Term::Binary(Operator::Subtract), &[a, b]) if amount(b).is_some() => {
            (a, amount(b).map(negated))
        }
        _ => (id, None),
    }
}

fn negated(amount: Operand) -> Operand {
    match amount {
        Operand::Number(number) => Operand::Number(-number),
        Operand::Duration(seconds) => Operand::Duration(-seconds),
        other => other,
    }
}

struct Search {
    /// For each test, its unknown and its outcome on each of that unknown's values.
    tables: Vec<(usize, Vec<Outcomes>)>,
    /// For each unknown, the values that it may still have.
    left: Vec<Vec<usize>>,
    fuel: usize,
}

impl Search {
    fn is_satisfiable(&mut self, assertions: &[(Formula, Outcomes)]) -> Option<bool> {
        let mut open = None;
        for (formula, wanted) in assertions {
            let mut undecided = None;
            let possible = self.outcomes(formula, &mut undecided)?;
            if !possible.meets(*wanted) {
                return Some(false);
            }
            if possible.0 & !wanted.0 != 0 {
                open = open.or(undecided);
            }
        }
        let Some(test) = open else { return Some(true) };
        let (unknown, table) = self.tables.get(test)?.clone();
        let all = self.left.get(unknown)?.clone();
        for outcome in [Outcomes::TRUE, Outcomes::FALSE, Outcomes::ERROR] {
            let left = self.left.get_mut(unknown)?;
            *left = all.iter().copied().filter(|&at| table.get(at) == Some(&outcome)).collect();
            if !left.is_empty() && self.is_satisfiable(assertions)? {
                return Some(true);
            }
        }
        *self.left.get_mut(unknown)? = all;
        Some(false)
    }

    /// The ways that it may still come out, and the first test in it that is not yet decided.
    fn outcomes(&mut self, formula: &Formula, undecided: &mut Option<usize>) -> Option<Outcomes> {
        let when = |holds: bool, outcomes: Outcomes| if holds { outcomes.0 } else { 0 };
        Some(Outcomes(match formula {
            Formula::Constant(result) => Outcomes::of(*result).0,
            Formula::Test(test) => {
                let (unknown, table) = self.tables.get(*test)?;
                let left = self.left.get(*unknown)?;
                self.fuel = self.fuel.checked_sub(1 + left.len() / 4)?;
                let found =
                    left.iter().filter_map(|&at| table.get(at)).fold(0, |all, it| all | it.0);
                if !found.is_power_of_two() {
                    undecided.get_or_insert(*test);
                }
                found
            }
            Formula::Not(inner) => {
                let inner = self.outcomes(inner, undecided)?;
                when(inner.meets(Outcomes::TRUE), Outcomes::FALSE)
                    | when(inner.meets(Outcomes::FALSE), Outcomes::TRUE)
                    | (inner.0 & Outcomes::ERROR.0)
            }
            Formula::Is(inner, wanted) => {
                let inner = self.outcomes(inner, undecided)?;
                when(inner.meets(*wanted), Outcomes::TRUE)
                    | when(inner.0 & !wanted.0 != 0, Outcomes::FALSE)
            }
            Formula::Chain(flag, parts) => {
                let (goes_on, mut stopped) = (Outcomes::of(Some(*flag)), 0);
                for part in parts {
                    let part = self.outcomes(part, undecided)?;
                    stopped |= part.0 & !goes_on.0;
                    if !part.meets(goes_on) {
                        return Some(Outcomes(stopped));
                    }
                }
                stopped | goes_on.0
            }
            Formula::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                let condition = self.outcomes(condition, undecided)?;
                let mut found = condition.0 & Outcomes::ERROR.0;
                for (outcome, branch) in [(Outcomes::TRUE, then), (Outcomes::FALSE, otherwise)] {
                    if condition.meets(outcome) {
                        found |= self.outcomes(branch, undecided)?.0;
                    }
                }
                found
            }
        }))
    }
}
