//! Text from people and models: decoding it, showing it safely, and finding things in it.

mod decode;
mod details;
mod links;
pub(crate) mod person;
mod said;
pub(crate) mod show;

pub use decode::{TextError, decode};
pub(crate) use details::Details;
pub(crate) use links::{links, words};
pub(crate) use said::Message;
pub use show::escape;
pub(crate) use show::{clip, listed, near_miss, quoted, write_short};
