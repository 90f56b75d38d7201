//! capcard beside its peers, and at scale. `docs/performance.md` has the figures.

mod peers;
mod scale;
mod sink;
mod timing;

use std::process::ExitCode;

use clap::Parser;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Times every contender on the refund policy, after checking that they agree
    Peers {
        /// Print one object of median nanoseconds a call
        #[arg(long)]
        json: bool,
    },
    /// Checks that the contenders agree, and times nothing
    Agree,
    /// Measures what might grow, each at a small and a large size
    Scale {
        /// Which to measure [default: all]
        topics: Vec<scale::Topic>,
        /// Use tiny sizes: this checks the verdicts, and its figures mean nothing
        #[arg(long)]
        smoke: bool,
    },
    /// Runs one contender again and again, for a profiler
    Repeat {
        /// A key of `peers --json`
        contender: String,
        /// How often
        rounds: usize,
    },
    /// A measurement that needs a process of its own
    #[command(subcommand, hide = true)]
    Probe(scale::Probe),
}

fn main() -> ExitCode {
    let done = match Command::parse() {
        Command::Peers { json } => peers::compare(json),
        Command::Agree => peers::agree(),
        Command::Scale { topics, smoke } => scale::measure(topics, smoke),
        Command::Repeat { contender, rounds } => peers::repeat(&contender, rounds),
        Command::Probe(probe) => probe.run(),
    };
    done.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
