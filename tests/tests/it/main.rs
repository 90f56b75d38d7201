//! Tests of the public API and the binaries, as one program so that they link once.

mod authoring;
mod desk;
mod gate;
mod hostile;
mod mcp;
mod page;
mod providers;
mod review;
mod service;
mod stores;
mod teams;
