//! The approvers' page, over HTTP on loopback.

mod browser;
pub(crate) mod client;
mod command;
mod demo;
mod fixture;
mod guards;
mod operations;
mod requests;
mod tenants;
mod tutorial;
