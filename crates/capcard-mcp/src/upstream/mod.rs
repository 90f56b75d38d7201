//! The MCP server behind the gate.

mod backoff;
mod blocks;
mod connection;
mod decode;
mod digits;
pub(crate) mod drift;
mod environment;
mod error;
mod filter;
mod forward;
#[cfg(feature = "http")]
mod http;
mod listing;
mod output;
mod paths;
mod probe;
mod process;
mod session;
mod transport;

use std::fmt;
use std::path::Path;
use std::time::Duration;

pub(crate) use connection::Connection;
pub(crate) use filter::Progress;
pub(crate) use forward::Forwarded;
pub use listing::Listing;
pub(crate) use output::Output;
use serde_json::Value;

use self::paths::ProtectedFiles;
use crate::Error;

/// How to reach the MCP server that [`Server::forward_to`](crate::Server::forward_to) sends calls to.
pub struct Upstream {
    address: Address,
    protocol: Protocol,
    timeout: Duration,
    protected: ProtectedFiles,
}

enum Address {
    Command(Box<tokio::process::Command>),
    #[cfg(feature = "http")]
    Url(Box<http::Endpoint>),
}

/// Which era of the protocol to speak to the server. The client's is independent of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// Tries 2026-07-28, and the handshake if that is refused or not answered at once.
    #[default]
    Auto,
    /// The revisions that open with `initialize`: 2024-11-05 to 2025-11-25.
    Handshake,
    /// 2026-07-28, where each request stands alone.
    Stateless,
}

impl Upstream {
    /// A server that this command starts, on its standard streams. On Unix it gets a process group
    /// of its own, which is ended with the proxy. If it dies, the next call starts it again.
    ///
    /// It does not inherit `CAPCARD_*` or PostgreSQL's credentials, such as `PGPASSWORD`, since they
    /// may open the gate's store. To give it one, set it on the command.
    pub fn command(mut command: std::process::Command) -> Self {
        environment::withhold_secrets(&mut command);
        Self::at(Address::Command(Box::new(command.into())))
    }

    /// A Streamable HTTP server. The URL is never shown, and redirects are not followed.
    ///
    /// # Errors
    /// If it is not an `http` or `https` URL.
    #[cfg(feature = "http")]
    pub fn url(url: &str) -> Result<Self, Error> {
        Ok(Self::at(Address::Url(Box::new(http::Endpoint::new(url)?))))
    }

    /// Sends a header with every request to an [`Upstream::url`]. Its value is never shown.
    ///
    /// # Errors
    /// If it is not a valid header or is given twice, or if the server is a command.
    #[cfg(feature = "http")]
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, Error> {
        match &mut self.address {
            Address::Url(endpoint) => endpoint.add_header(name, value)?,
            Address::Command(_) => return Err(Error::new("only a server at a URL takes headers")),
        }
        Ok(self)
    }

    fn at(address: Address) -> Self {
        let (timeout, protected) = (Duration::from_secs(55), ProtectedFiles::default());
        Self { address, protocol: Protocol::Auto, timeout, protected }
    }

    /// Keeps a file or folder of the gate's own, such as its store, from the server's tools,
    /// whatever the card allows. No call that names it is forwarded, nor a write that names a folder
    /// above it other than the root.
    #[must_use]
    pub fn protect(mut self, path: impl AsRef<Path>) -> Self {
        self.protected.add(path.as_ref());
        self
    }

    /// Which era to speak. Default: [`Protocol::Auto`].
    #[must_use]
    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.protocol = protocol;
        self
    }

    /// How long the server has for one request; progress does not extend it. Default: 55 seconds.
    ///
    /// Keep it within the dispatcher's [`handler_time`](capcard::Limits::handler_time), as the
    /// defaults are: that is how long a write that gets no answer keeps its `lock`.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Connects, reads the server's instructions and every page of its tools, and disconnects.
    /// It blocks the calling thread.
    ///
    /// # Errors
    /// If the server cannot be started or reached, or does not list its tools in time.
    pub fn list(self) -> Result<Listing, Error> {
        crate::runtime::block_on(async || {
            let connection = Connection::open(self).await?;
            let tools = connection.list_tools().await;
            let instructions = connection.instructions();
            connection.close().await;
            Ok(Listing { tools: tools?.to_vec(), instructions })
        })
    }

    /// The tools of [`Self::list`].
    ///
    /// # Errors
    /// As [`Self::list`].
    pub fn list_tools(self) -> Result<Vec<Value>, Error> {
        Ok(self.list()?.tools)
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream")
            .field("protocol", &self.protocol)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
