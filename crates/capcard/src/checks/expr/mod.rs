//! The rule language: text → [`Parsed`] → [`Expression`] (type-checked for one tool) → a value.

mod builtins;
mod check;
mod decimal;
mod eval;
mod fault;
mod host;
mod ir;
mod lets;
mod loosen;
mod parse;
mod render;
mod token;
mod trace;
mod types;
mod value;
mod zone;

pub(crate) use check::{Inspected, Names, Site, sorted};
pub(crate) use decimal::{add as add_exactly, compare as compare_exactly};
pub(crate) use eval::{Environment, Evaluator};
pub(crate) use fault::Fault;
pub(crate) use host::host;
pub(crate) use ir::*;
pub(crate) use lets::Lets;
pub(crate) use parse::Parsed;
pub(crate) use trace::Trace;
