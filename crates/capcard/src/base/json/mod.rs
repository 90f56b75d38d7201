//! JSON as the gate sees it: parsed once, borrowed from the call's text, with one form per value.

mod number;
mod object;
mod parse;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use number::Number;
pub(crate) use object::{Member, Object, same};
pub(crate) use parse::{Members, ParseError, parse, parse_members, parse_plain_call};
pub(crate) use value::{Json, Kinds, TooLarge};
