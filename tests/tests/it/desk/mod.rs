//! The refund desk, the ready handlers and the coding lab.

mod chat;
mod coding_lab;
#[cfg(unix)]
mod command;
mod copies;
#[cfg(unix)]
mod files;
mod hosts;
#[cfg(unix)]
mod links;
mod manual;
mod mcp;
mod mock;
mod refunds;
mod tenants;
#[cfg(unix)]
mod tree;
