//! What a card's checks are made of: patterns, schemas, paths and hosts, and expressions.

pub(crate) mod expr;
pub(crate) mod pattern;
pub(crate) mod resources;
pub(crate) mod schema;
