//! The linter and `capcard diff`.
