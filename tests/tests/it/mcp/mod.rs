//! The MCP proxy, between a client and a server that each test plays itself.
#![cfg(unix)]

mod asking;
mod calls;
mod faults;
mod http;
mod launch;
mod locks;
mod official;
mod reload;
mod rig;
mod sealed;
