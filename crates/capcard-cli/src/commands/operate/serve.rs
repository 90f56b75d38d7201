//! `capcard approvals serve`

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;

use capcard_approvals::{ApprovalsPage, Webhook};
use capcard_store::AuditFile;

use super::StoreArg;
use crate::failure::Failure;
use crate::output;

const SSO_SECRET: &str = "CAPCARD_SSO_SECRET";
const WEBHOOK_SECRET: &str = "CAPCARD_WEBHOOK_SECRET";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address and port to listen on, or a port of loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8470")]
    listen: String,
    /// The HTTPS address at which people open the page, through a proxy
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// Also answer requests for this host name; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Take each person's name from this header of a single-sign-on proxy, in place of tokens
    ///
    /// The proxy must send the value of CAPCARD_SSO_SECRET in the header Capcard-Proxy-Secret.
    #[arg(long, value_name = "HEADER")]
    sso_header: Option<String>,
    /// Announce tickets to this URL as Standard Webhooks, signed with CAPCARD_WEBHOOK_SECRET
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// Send the {"text": …} body that chat tools' incoming webhooks take
    #[arg(long, requires = "webhook")]
    webhook_chat: bool,
    /// Also append the records of answers and operations to this audit file
    #[arg(long, value_name = "FILE")]
    audit: Option<PathBuf>,
}

pub(super) fn run(args: &Args, store: &StoreArg) -> Result<(), Failure> {
    let store = store.open_to_write()?;
    let listener = match args.listen.parse::<u16>() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
        Err(_) => TcpListener::bind(&args.listen),
    };
    let listener = listener
        .map_err(|error| Failure::at(format_args!("cannot listen on {}", args.listen), error))?;
    let address = listener.local_addr()?;
    let page = args.configure(ApprovalsPage::new(store.clone()), address)?;
    let webhook = args.webhook(address)?;

    // Why the store or a webhook's receiver did not answer is said only in the log.
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    log.try_init().map_err(Failure::new)?;
    if !address.ip().is_loopback() {
        output::warning(
            "the page speaks plain HTTP, and beyond loopback a browser can sign in only over \
             HTTPS: put a proxy with TLS in front of it, and name that with --public-url",
        );
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    if let Some(webhook) = webhook {
        runtime.spawn(webhook.deliver(store.clone()));
    }
    writeln!(io::stdout(), "Listening on http://{address}")?;
    Ok(runtime.block_on(page.serve(listener))?)
}

impl Args {
    fn configure(
        &self,
        mut page: ApprovalsPage,
        address: SocketAddr,
    ) -> Result<ApprovalsPage, Failure> {
        if !address.ip().is_unspecified() {
            page = page.allow_host(&SocketAddr::new(address.ip(), address.port()).to_string())?;
        }
        for host in &self.allow_host {
            page = page.allow_host(host)?;
        }
        if let Some(url) = &self.public_url {
            page = page.public_url(url)?;
        }
        if let Some(header) = &self.sso_header {
            page = page.single_sign_on(header, &secret(SSO_SECRET, "--sso-header")?)?;
        }
        if let Some(path) = &self.audit {
            page = page.audit(AuditFile::open(path)?);
        }
        Ok(page)
    }

    fn webhook(&self, address: SocketAddr) -> Result<Option<Webhook>, Failure> {
        let Some(url) = &self.webhook else {
            return Ok(None);
        };
        let page_url = match &self.public_url {
            Some(url) => url.clone(),
            None if address.ip().is_unspecified() => {
                return Err(Failure::new("--webhook needs --public-url here, for its links"));
            }
            None => format!("http://{address}"),
        };
        let webhook = Webhook::new(url, &secret(WEBHOOK_SECRET, "--webhook")?, &page_url)?;
        Ok(Some(if self.webhook_chat { webhook.chat_text() } else { webhook }))
    }
}

/// Secrets come from the environment, since any user of the machine can read a command line.
fn secret(variable: &str, option: &str) -> Result<String, Failure> {
    let value = std::env::var(variable).ok().filter(|value| !value.is_empty());
    value.ok_or_else(|| Failure::new(format_args!("{option} needs a secret in {variable}")))
}
