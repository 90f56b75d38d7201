//! `capcard lint` and `capcard diff`.

mod approvers;
mod diffs;
mod expressions;
mod layered_diffs;
mod layered_lints;
mod layered_soundness;
mod lint_errors;
mod lints;
mod mistaken_guards;
mod mistakes;
mod soundness;
mod traffic;
