//! Why a command could not do its job.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use capcard::CardError;
use capcard::text::escape;

use crate::output::has_color;
use crate::state::without_passwords;

/// Ends the command with exit code 2.
#[derive(Debug)]
pub(crate) struct Failure(Box<dyn Error>);

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string().into())
    }

    /// An error, after the place where it happened.
    pub(crate) fn at(place: impl Display, error: impl Display) -> Self {
        Self::new(format_args!("{place}: {error}"))
    }

    pub(crate) fn report(self) -> ExitCode {
        let mut err = io::stderr();
        if let Some(card) = self.0.downcast_ref::<CardError>() {
            let color = has_color(&err);
            for found in card.diagnostics() {
                let snippet = if color { found.to_colored_string() } else { found.to_string() };
                let _ = writeln!(err, "{}\n", without_passwords(&snippet));
            }
        } else if !self.is_closed_pipe() {
            let lines: Vec<_> = without_passwords(&self.0.to_string())
                .lines()
                .map(|it| escape(it).into_owned())
                .collect();
            let _ = writeln!(err, "error: {}", lines.join("\n  "));
        }
        ExitCode::from(2)
    }

    /// As when the output goes to `head`.
    fn is_closed_pipe(&self) -> bool {
        self.0.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}
