//! `capcard lint` and `capcard diff`.

mod lints;
