//! A support service for many tenants. Its replicas share nothing but the store and the shop.

mod api;
mod demo;
mod shop;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, time::Duration};

use capcard::{ApproverRegistry, Card, CardWatcher, Dispatcher};
use capcard_approvals::ApprovalsPage;
use clap::Parser;
use tokio::{signal, sync::oneshot};

type Error = Box<dyn std::error::Error>;

const REFUND_TIME: Duration = Duration::from_secs(20);
/// Longer than a refund may take, so that a shutdown outlasts every one.
const GRACE: Duration = Duration::from_secs(25);

#[derive(Parser)]
#[command(about)]
struct Args {
    /// A SQLite file, or the PostgreSQL URL that replicas share
    #[arg(long, env = "CAPCARD_STORE", hide_env_values = true, default_value = "support.db")]
    store: String,
    /// The address to serve plain HTTP on
    #[arg(long, default_value = "127.0.0.1:8480")]
    listen: SocketAddr,
    /// The card, which is reloaded when it changes
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/card.yaml"))]
    card: PathBuf,
    /// A JSON file of tenants, by their API keys
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/tenants.json"))]
    tenants: PathBuf,
    /// The URL of the shop's API. Without it, a demonstration shop and approvers are set up
    #[arg(long)]
    shop: Option<reqwest::Url>,
    /// The HTTPS address at which people open the approvers' page
    #[arg(long)]
    public_url: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let Err(error) = run(Args::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

async fn run(args: Args) -> Result<(), Error> {
    let (tenants, store) = (api::read_tenants(&args.tenants)?, capcard_store::open(&args.store)?);
    let gate = Dispatcher::builder(Card::load(&args.card)?)
        .store(store.clone())
        .lookup("orders", shop::find)
        .handler("get_order", shop::get_order)
        .handler("refund", shop::refund)
        .handler_time("refund", REFUND_TIME)
        .needs_fact("currency")
        .refuse_lint_errors(true)
        .spawner(|task| drop(tokio::spawn(task)))
        .observe(api::observer()?)
        .build()?;
    tokio::spawn(CardWatcher::new(&gate, &args.card)?.run());
    let mut page = ApprovalsPage::new(store.clone());
    if let Some(url) = &args.public_url {
        page = page.public_url(url)?;
    }

    #[cfg(unix)]
    let mut terminate = signal::unix::signal(signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = signal::windows::ctrl_close()?;
    let listener = tokio::net::TcpListener::bind(args.listen).await?;
    let origin = format!("http://{}", listener.local_addr()?);
    let shop = match args.shop {
        Some(url) => url.as_str().trim_end_matches('/').to_owned(),
        None => demo::start(ApproverRegistry::new(store), &origin).await?,
    };
    let client = shop::client()?;
    let app = api::routes(api::Service { gate: gate.clone(), tenants, client, shop });
    let app = app.nest("/approvals", page.router());
    let (close, closed) = oneshot::channel::<()>();
    let server = axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>());
    let server =
        tokio::spawn(server.with_graceful_shutdown(async { _ = closed.await }).into_future());
    println!("Listening on {origin}");

    tokio::select! { _ = terminate.recv() => {}, _ = signal::ctrl_c() => {} }
    // The port stays open meanwhile, so that `/health` turns the load balancer away.
    let drained = gate.shutdown(GRACE).await;
    drop(close);
    let _ = tokio::time::timeout(Duration::from_secs(2), server).await;
    Ok(drained?)
}
