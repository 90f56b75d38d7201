//! `capcard lsp`

mod disk;
mod findings;
mod server;
mod wire;

use std::io;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::failure::Failure;
use crate::input::Bases;
use server::Server;

/// How often an idle server looks for changes on the disk.
const PAUSE: Duration = Duration::from_secs(1);

/// Serve an editor over the Language Server Protocol, on standard input and output
///
/// It checks cards as they are typed, offers fixes, completes and explains. Exits with 1 if the
/// editor leaves without asking it to shut down.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Use standard input and output, as it does anyway
    #[arg(long)]
    stdio: bool,
    #[command(flatten)]
    bases: Bases,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode, Failure> {
    let bases = args.bases.paths().iter().map(std::path::absolute).collect::<io::Result<_>>()?;
    let mut server = Server::new(bases, io::stdout().lock());
    // Reading never waits for writing, so an editor that sends a lot at once cannot block both.
    let (sender, bodies) = mpsc::channel();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(body) = wire::read_body(&mut input) {
            if sender.send(body).is_err() {
                break;
            }
        }
    });
    loop {
        let waiting = bodies.try_recv().ok();
        // Keystrokes that came while a card was being checked are checked together.
        if waiting.is_none() {
            server.publish()?;
        }
        match waiting.map_or_else(|| bodies.recv_timeout(PAUSE), Ok) {
            Ok(body) if server.receive(&body)?.is_continue() => {}
            Err(RecvTimeoutError::Timeout) => {}
            _ => return Ok(ExitCode::from(u8::from(!server.is_shut_down()))),
        }
    }
}
