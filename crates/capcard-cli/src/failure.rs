//! Why a command could not do its job.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use capcard::CardError;
use capcard::internal::TILDE_ADVICE;
use capcard::text::escape;

use crate::color::has_color;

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
        if self.is_about_a_tilde() {
            let _ = writeln!(err, "note: {TILDE_ADVICE}");
        }
        ExitCode::from(2)
    }

    /// Whether it names a path that starts with `~`, and does not yet say what is wrong with that.
    fn is_about_a_tilde(&self) -> bool {
        let message = self.0.to_string();
        let is_argument = |word: &str| {
            std::env::args_os().any(|it| it.to_string_lossy().contains(word.trim_end_matches(':')))
        };
        message.split([' ', '`', '"', '\n']).any(|word| word.starts_with("~/") && is_argument(word))
            && !message.contains(TILDE_ADVICE)
    }

    /// Whether the reader has gone, as when the output goes to `head`.
    fn is_closed_pipe(&self) -> bool {
        self.0.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

/// `message` without any argument that looks like a database's address with a password, as when
/// one was given in the place of a file.
pub(crate) fn without_passwords(message: &str) -> String {
    let arguments = std::env::args_os().map(|it| it.to_string_lossy().into_owned());
    arguments.fold(message.to_owned(), |message, argument| {
        let option = argument.split_once('=').filter(|(name, _)| name.starts_with("--"));
        let value = option.map_or(&*argument, |(_, value)| value);
        let has_login = value.split_once("://").is_some_and(|(_, rest)| {
            rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
        });
        match has_login || value.contains("password=") {
            true => message.replace(value, "<an address with a password>"),
            false => message,
        }
    })
}
