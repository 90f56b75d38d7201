//! Reasoning about a card without running it, for the linter and for comparing cards.
//!
//! Every answer errs on one side: "it follows", "it covers" and "it is narrower" are proofs, and
//! their absence proves nothing.

mod condition;
mod domain;
pub(crate) mod generate;
pub(crate) mod globs;
mod logic;
mod narrower;
pub(crate) mod pattern;
mod quorum;
mod reads;
mod same;
mod schema;
mod term;
mod typing;
mod value;
mod witness;

pub(crate) use condition::{Condition, Premises};
pub(crate) use logic::{Assertion, Outcomes, Prover};
pub(crate) use narrower::{Widening, narrower};
pub use quorum::who_must_answer;
pub(crate) use quorum::{Ask, Quorum, asks, people};
pub(crate) use same::normal_form;
pub(crate) use schema::{Bounds, keyword};
pub(crate) use term::{Id, Term, Terms};
pub(crate) use typing::Typing;
pub(crate) use value::Operand;
pub(crate) use witness::Sought;

/// The values of `format` that a validator checks, between spaces. It ignores any other.
pub(crate) const CHECKED_FORMATS: &str = "date date-time duration email hostname idn-email idn-hostname ipv4 ipv6 uri \
    uri-reference iri iri-reference uri-template json-pointer relative-json-pointer regex time uuid";
