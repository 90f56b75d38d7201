//! `capcard init`

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use capcard::Card;
use capcard::text::escape;
use serde_json::Value;

use crate::failure::Failure;

const JSON: &str = include_str!("starter.jsonc");
const YAML: &str = include_str!("starter.yaml");

/// Write a small commented card to start from
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to create, in YAML if it ends in .yaml or .yml; `-` prints it
    #[arg(default_value = "card.json")]
    file: PathBuf,
    /// The card's name [default: from the file's name, or its folder's]
    #[arg(long)]
    name: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    let file = if args.file.is_dir() { args.file.join("card.json") } else { args.file };
    let name = args.name.or_else(|| super::name_from(&file));
    let card = starter(&file, name.as_deref().unwrap_or("starter"));
    Card::parse(&card)?;
    if file == Path::new("-") {
        io::stdout().write_all(card.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let shown = escape(&file.to_string_lossy()).into_owned();
    let written = File::create_new(&file).and_then(|mut new| new.write_all(card.as_bytes()));
    written.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            Failure::new(format_args!("{shown} exists, and is left as it is; name another file"))
        }
        _ => Failure::at(format_args!("cannot write {shown}"), error),
    })?;
    writeln!(
        io::stdout(),
        "Wrote {shown}. After each edit, run `capcard lint` and `capcard test`."
    )?;
    Ok(ExitCode::SUCCESS)
}

fn starter(file: &Path, name: &str) -> String {
    let ends_in = |end: &str| file.extension().is_some_and(|it| it.eq_ignore_ascii_case(end));
    let template = if ends_in("yaml") || ends_in("yml") { YAML } else { JSON };
    template.replacen("\"starter\"", &escape(&Value::from(name).to_string()), 1)
}
