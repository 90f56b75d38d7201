//! The refund desk, the ready handlers and the coding lab.
