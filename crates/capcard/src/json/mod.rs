//! JSON as the gate sees it: parsed once, borrowed from the call's text, with one form per value.

mod number;
mod parse;
mod value;

pub(crate) use number::Number;
pub(crate) use parse::{ParseError, parse};
pub(crate) use value::{Json, Kinds, Object, TooLarge};
