//! The refund desk, the ready handlers and the coding lab.

mod coding_lab;
#[cfg(unix)]
mod command;
#[cfg(unix)]
mod files;
mod hosts;
#[cfg(unix)]
mod links;
mod refunds;
#[cfg(unix)]
mod tree;
