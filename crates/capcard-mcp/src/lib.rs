//! Serves a [`Dispatcher`](capcard::Dispatcher) over the Model Context Protocol, or puts one in
//! front of an MCP server. [`Server::serve_stdio`] serves one client, and a [`SharedServer`] many, on
//! any pair of streams or, with the feature `http-server`, over Streamable HTTP.
//!
//! ```no_run
//! use capcard::{Card, Dispatcher};
//! use capcard_mcp::{Server, Upstream};
//!
//! let card = Card::load("cards/mcp-filesystem.json")?;
//! let gate = Dispatcher::builder(card).root("project").build_without_handlers()?;
//! let mut files = std::process::Command::new("mcp-server-filesystem");
//! files.arg("project");
//! Server::new(gate).forward_to(Upstream::command(files)).serve_stdio()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod log;
mod runtime;
mod server;
mod upstream;
mod wire;

pub use error::Error;
#[cfg(feature = "http-server")]
pub use server::http::{HttpService, Refusal, ResponseBody};
pub use server::{Server, SharedServer};
pub use upstream::{Listing, Protocol, Upstream};
