//! Measurements that run in a fresh process, which prints one number.

use std::io::Write as _;
use std::process::{Command, Stdio};

use clap::{ArgAction, Subcommand};

use crate::Result;

#[derive(Subcommand)]
pub enum Probe {
    /// Reads the card from standard input
    Load,
    Sessions {
        count: usize,
        #[arg(action = ArgAction::Set)]
        abandon: bool,
    },
    Rate {
        millis: u64,
        #[arg(action = ArgAction::Set)]
        dispatch: bool,
    },
}

impl Probe {
    pub(super) fn ask(self, input: &str) -> Result<f64> {
        let words = match self {
            Self::Load => "load".to_owned(),
            Self::Sessions { count, abandon } => format!("sessions {count} {abandon}"),
            Self::Rate { millis, dispatch } => format!("rate {millis} {dispatch}"),
        };
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("probe").args(words.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        child.stdin.take().ok_or("the probe has no input")?.write_all(input.as_bytes())?;
        let printed = String::from_utf8(child.wait_with_output()?.stdout)?;
        Ok(printed.trim().parse().map_err(|_| format!("`probe {words}` failed"))?)
    }
}

/// In bytes.
pub(super) fn peak_memory() -> Result<f64> {
    status("VmHWM:")
}

pub(super) fn resident_memory() -> Result<f64> {
    status("VmRSS:")
}

fn status(label: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")
        .map_err(|error| format!("memory is measured on Linux only: {error}"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
    Ok(line.ok_or("the kernel gives no memory figure")?.trim().parse::<f64>()? * 1024.0)
}
