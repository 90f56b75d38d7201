//! The tools of a card's author and reviewer. No verdict depends on them.

pub mod authoring;
pub mod diff;
pub(crate) mod editor;
