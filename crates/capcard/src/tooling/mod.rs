//! The tools of a card's author and reviewer. No verdict depends on them.

mod analysis;
pub mod authoring;
pub mod diff;
pub mod lint;

pub use analysis::who_must_answer;
