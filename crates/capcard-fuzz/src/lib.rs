//! What each fuzz target does with its input. The ordinary tests run the same code on what was found.

#[path = "../../../tests/tests/it/hostile/exercise/mod.rs"]
mod exercise;

pub use exercise::{call, card_json, card_yaml, edits, events, expression, forms, layers};
