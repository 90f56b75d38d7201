//! `capcard lint` and `capcard diff`.

mod diffs;
mod expressions;
mod layered_lints;
mod lints;
mod soundness;
