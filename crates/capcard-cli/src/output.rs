//! Writing to a terminal or a pipe.

use std::fmt::Display;
use std::io::{self, Write};

use capcard::text::escape;
use serde::Serialize;

use crate::failure::Failure;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people.
    #[default]
    Text,
    /// For programs.
    Json,
}

/// One line of JSON, with nothing in it that a terminal would act on.
pub(crate) fn json_line(out: &mut impl Write, value: &impl Serialize) -> Result<(), Failure> {
    Ok(writeln!(out, "{}", escape(&serde_json::to_string(value)?))?)
}

/// Such as `card line 8`, or `company.yaml, line 8` for another file than the one that was loaded.
pub(crate) fn place(file: Option<&str>, line: impl Display) -> String {
    match file {
        Some(file) => format!("{}, line {line}", escape(file)),
        None => format!("card line {line}"),
    }
}

/// A remark on standard error.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "note: {}", escape(&text.to_string()));
}

/// Something to put right, on standard error.
pub(crate) fn warning(text: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {}", escape(&text.to_string()));
}
