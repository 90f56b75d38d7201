//! `capcard import`

mod files;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use capcard::authoring::{DefinitionsFile, Import, import};
use serde_json::json;

use crate::commands::mcp::ServerArgs;
use crate::failure::Failure;
use crate::{input, output, save};

/// Print a starting card for a list of tool definitions: every tool `ask`
///
/// Takes an MCP `tools/list` result, or OpenAI, Anthropic, Gemini or Bedrock definitions, or asks
/// an MCP server for its tools. What is dropped or left out, and the arguments that look like
/// paths or URLs, go to standard error.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The list of tools, in JSON or YAML [default: standard input]
    #[arg(value_name = "TOOLS.json", conflicts_with_all = ["url", "server"])]
    file: Option<PathBuf>,
    /// The card's name [default: from the file's name]
    #[arg(long, conflicts_with = "update")]
    name: Option<String>,
    /// Write the schemas and descriptions to this new file, and print a card of one line a tool
    #[arg(long, value_name = "FILE", group = "definitions_file")]
    definitions: Option<PathBuf>,
    /// Renew this definitions file, and print what changed in place of a card
    #[arg(long, value_name = "FILE", group = "definitions_file")]
    update: Option<PathBuf>,
    /// With --update: write nothing, and exit with 1 if anything changed
    #[arg(long, requires = "update", conflicts_with_all = ["definitions", "name"])]
    check: bool,
    /// Keep only names and argument types in the definitions file, now and in later updates
    #[arg(long, requires = "definitions_file")]
    no_descriptions: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    match (&args.definitions, &args.update) {
        (Some(path), _) => create(&args, path),
        (None, Some(path)) => update(&args, path),
        (None, None) => whole_card(&args),
    }
}

fn whole_card(args: &Args) -> Result<ExitCode, Failure> {
    let (place, list) = args.list()?;
    let imported = import(&args.card_name(), &list).map_err(|error| Failure::at(&place, error))?;
    if imported.tools().is_empty() && imported.left_out().is_empty() {
        return Err(Failure::at(&place, "it lists no tools"));
    }
    print_card(&imported)
}

fn create(args: &Args, path: &Path) -> Result<ExitCode, Failure> {
    let on_card = files::path_on_card(path)?;
    let file = args.definitions_file(&on_card);
    let shown = path.display();
    if path.symlink_metadata().is_ok() {
        let advice = match files::read(path).is_ok_and(|text| file.validate(&text).is_ok()) {
            true => "to renew it, use --update",
            false => "it is not a definitions file, so name another",
        };
        return Err(Failure::new(format_args!("{shown} exists, and is left as it is; {advice}")));
    }
    let (place, list) = args.list()?;
    let imported = file.import(&args.card_name(), &list).map_err(|it| Failure::at(&place, it))?;
    save::create(path, imported.definitions().unwrap_or_default().as_bytes())?;
    output::note(format_args!(
        "wrote {shown}; the card finds it as `{on_card}`, from its own folder"
    ));
    print_card(&imported)
}

fn update(args: &Args, path: &Path) -> Result<ExitCode, Failure> {
    let file = args.definitions_file(&path.to_string_lossy());
    let shown = path.display();
    if path.try_exists().is_ok_and(|exists| !exists) {
        return Err(Failure::new(format_args!("{shown} does not exist; --definitions makes one")));
    }
    let text = files::read(path)?;
    file.validate(&text).map_err(|error| Failure::at(&shown, error))?;
    if args.file.as_deref().is_some_and(|list| files::is_same(list, path)) {
        return Err(Failure::at(&shown, "it cannot be its own source; give the server's list"));
    }
    let (place, list) = args.list()?;
    let update = file.update(&text, &list).map_err(|error| Failure::at(&place, error))?;
    update.warnings().iter().for_each(output::warning);
    update.hints().iter().for_each(output::note);

    // The changes are printed first, so that the file is never renewed with nothing said.
    let mut out = io::stdout().lock();
    for change in update.changes() {
        writeln!(out, "{change}")?;
    }
    out.flush()?;
    match update.text() {
        Some(_) if args.check && !update.changes().is_empty() => {
            output::note(format_args!("{shown} is out of date; without --check, this renews it"));
            return Ok(ExitCode::FAILURE);
        }
        Some(text) if !args.check => {
            save::replace(path, text.as_bytes())?;
            output::note(format_args!(
                "renewed {shown}; the tools that a card grants now take these arguments, so review it"
            ));
        }
        _ => output::note(format_args!("{shown} is up to date")),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_card(imported: &Import) -> Result<ExitCode, Failure> {
    imported.warnings().iter().for_each(output::warning);
    imported.hints().iter().for_each(output::note);
    let kept = imported.tools().len();
    output::note(format_args!(
        "imported {kept} of {} tools, each `ask`; check `writes`, then allow what is safe",
        kept + imported.left_out().len()
    ));
    io::stdout().write_all(imported.card().as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// What messages call the list of tools, and its text.
    fn list(&self) -> Result<(String, String), Failure> {
        let Some(server) = self.server.upstream()? else {
            return input::text(self.file.as_deref());
        };
        let listing = server.list()?;
        let listing = json!({"tools": listing.tools(), "instructions": listing.instructions()});
        Ok(("the server".into(), listing.to_string()))
    }

    fn card_name(&self) -> String {
        let name = self.name.clone().or_else(|| super::name_from(self.file.as_deref()?));
        name.unwrap_or_else(|| "imported".into())
    }

    fn definitions_file(&self, path: &str) -> DefinitionsFile {
        let file = DefinitionsFile::new(path);
        if self.no_descriptions { file.without_descriptions() } else { file }
    }
}
