//! The refund desk.

fn main() {}
