//! `capcard lint` and `capcard diff`.

mod approvers;
mod diffs;
mod expressions;
mod layered_diffs;
mod layered_lints;
mod layered_soundness;
mod lints;
mod soundness;
mod traffic;
