//! The MCP proxy, between a client and a server that each test plays itself.
#![cfg(unix)]

mod asking;
mod calls;
mod faults;
mod http;
mod launch;
mod layers;
mod locks;
mod official;
mod opening;
mod quorums;
mod reload;
mod restart;
mod results;
mod rig;
mod sealed;
mod shared;
