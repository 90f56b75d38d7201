//! `capcard lint` and `capcard diff`.

mod diffs;
mod lints;
mod soundness;
