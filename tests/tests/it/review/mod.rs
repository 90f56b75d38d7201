//! `capcard lint` and `capcard diff`.

mod diffs;
mod expressions;
mod lints;
mod soundness;
