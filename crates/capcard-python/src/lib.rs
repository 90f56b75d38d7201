//! `capcard._native`: the library's futures, for the Python package to drive.
//!
//! No Rust thread ever takes the GIL. A future that needs a lookup, an approver or a handler hands
//! a request to the Python code that polls it.

mod approvals;
mod card;
mod dispatcher;
mod error;
mod json;
mod limits;
mod logging;
mod operation;
mod permit;
mod process;
mod records;
mod request;
mod session;
mod turn;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use pyo3::prelude::*;

/// Runs the `capcard` command, and gives its exit code.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| capcard_cli::run(arguments));
    // Only a Rust `main` flushes this by itself.
    let _ = std::io::stdout().flush();
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).unwrap_or(2)
}

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use super::{
        approvals::{Approvals, Operations, Recovery, Store},
        card::Card,
        dispatcher::{Clock, Dispatcher},
        logging::take_warnings,
        operation::{Operation, next_woken},
        permit::{Context, Outcome, Permit, Running},
        process::is_forked,
        request::{LookupContext, Request},
        run_command,
        session::Session,
        turn::Turn,
    };
}
