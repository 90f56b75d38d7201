//! JSON as the gate sees it: parsed once, borrowed from the call's text, with one form per value.

mod kinds;
mod mend;
mod number;
mod parse;
pub(crate) mod pointer;
mod raw;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use kinds::Kinds;
pub use mend::mend;
pub(crate) use number::Number;
pub(crate) use parse::{Members, ParseError, parse, parse_members, parse_plain_call};
pub use raw::raw_members;
pub(crate) use value::{Json, Member, Object, TooLarge, same};
