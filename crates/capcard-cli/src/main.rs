//! The `capcard` command.

fn main() {}
