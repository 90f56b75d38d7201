//! The desk's tools, served to an MCP client.

use capcard_mcp::Server;

use crate::Fallible;
use crate::desk::{Options, signed_in};

#[derive(clap::Args)]
pub(crate) struct Mcp {
    /// The signed-in customer
    #[arg(long, default_value = "c-1")]
    customer: String,
    /// The session's name, so that with --store its taint and tickets outlive this process
    #[arg(long)]
    session: Option<String>,
    /// Vouch that the model reads nothing untrusted except through these tools
    #[arg(long)]
    start_clean: bool,
    /// Do not let the client's user approve; with --store, calls wait as tickets
    #[arg(long)]
    no_elicitation: bool,
}

impl Mcp {
    pub(crate) fn serve(self, options: &Options) -> Fallible<()> {
        let mut server = Server::new(options.open()?.gate)
            .facts(signed_in(&self.customer))
            .start_clean(self.start_clean)
            .elicit(!self.no_elicitation)
            .keep_tickets(options.has_store());
        if let Some(name) = self.session {
            server = server.session(name);
        }
        Ok(server.serve_stdio()?)
    }
}
