//! Starting, testing and explaining a card.

mod describe;
mod editors;
mod explain;
mod import;
mod init;
mod test;

use std::path::Path;
use std::process::ExitCode;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Init(init::Args),
    Import(import::Args),
    Test(test::Args),
    Explain(explain::Args),
    Describe(describe::Args),
    /// Print the JSON Schema of a card, with which editors complete and check one
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Init(args) => init::run(args),
            Self::Import(args) => import::run(args),
            Self::Test(args) => test::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Describe(args) => describe::run(&args),
            Self::Schema => editors::schema(),
            Self::Completions { shell } => editors::completions(shell),
        }
    }
}

/// A card's name: its file's, or where that says nothing, its folder's.
fn name_from(file: &Path) -> Option<String> {
    let stem = file.file_stem()?.to_str().filter(|&stem| stem != "-")?;
    let name = match stem {
        "card" | "tools" => std::path::absolute(file).ok()?.parent()?.file_name()?.to_str()?.into(),
        _ => stem.to_owned(),
    };
    Some(name).filter(|name| !name.trim().is_empty())
}
