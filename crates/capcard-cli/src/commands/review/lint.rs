//! `capcard lint`

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use capcard::authoring::{FixedFile, fix};
use capcard::lint::Linter;
use capcard::text::escape;
use capcard::{CardLoader, Diagnostic, Severity};

use super::{files, sarif};
use crate::color::has_color;
use crate::failure::Failure;
use crate::input::Bases;
use crate::output::{json_line, note};
use crate::save;

/// Report the errors in cards, and what they probably do not mean
///
/// Exits with 1 if a card has an error or, with --strict, a warning. `capcard explain CODE`
/// explains a finding.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Cards' files, or folders to search for them
    #[arg(required = true, value_name = "CARD")]
    cards: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Apply the fixes that have one right answer and grant nothing more, then report what is left
    #[arg(long)]
    fix: bool,
    /// How to print the findings
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The root that the card's paths will have, to find a card that can edit itself
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    bases: Bases,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For people.
    #[default]
    Text,
    /// A list of findings.
    Json,
    /// SARIF 2.1.0, for code scanning.
    Sarif,
}

pub(crate) fn run(args: Args) -> Result<ExitCode, Failure> {
    let mut linter = Linter::new();
    if let Some(root) = &args.root {
        let unusable = |error| Failure::at(format_args!("the root {}", root.display()), error);
        linter = linter.root(root).map_err(unusable)?;
    }
    let cards = files::cards(&args.cards)?;
    let loader = args.bases.loader();
    let are_saved = !args.fix || apply_fixes(&cards, &loader, &linter);
    let findings = cards.iter().flat_map(|path| match loader.load(path) {
        Ok(card) => linter.check(&card),
        Err(error) => error.diagnostics().to_vec(),
    });
    let (unreadable, mut found): (Vec<_>, Vec<_>) =
        findings.partition(|it| it.code() == "unreadable");
    drop_repeats(&mut found);
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Format::Text => write_text(&mut out, &found, cards.len() - unreadable.len())?,
        Format::Json => json_line(&mut out, &found)?,
        Format::Sarif => json_line(&mut out, &sarif::log(&found, &unreadable))?,
    }
    out.flush()?;
    if !unreadable.is_empty() {
        let messages: Vec<_> = unreadable.iter().map(Diagnostic::message).collect();
        return Err(Failure::new(messages.join("\n")));
    }
    if !are_saved {
        return Ok(ExitCode::from(2));
    }
    let failing = if args.strict { Severity::Warning } else { Severity::Error };
    Ok(ExitCode::from(u8::from(found.iter().any(|it| it.severity() >= failing))))
}

/// Whether every mended file was saved. One that cannot be does not keep the rest from it.
fn apply_fixes(cards: &[PathBuf], loader: &CardLoader, linter: &Linter) -> bool {
    let mut are_saved = true;
    for file in fix(cards, loader, linter) {
        let name = file.path().display();
        match save_fixed(&file) {
            Ok(()) => file.fixes().for_each(|title| note(format_args!("fixed {name}: {title}"))),
            Err(failure) => {
                failure.report();
                are_saved = false;
            }
        }
    }
    are_saved
}

fn save_fixed(file: &FixedFile) -> Result<(), Failure> {
    let path = file.path();
    let refused = |why| Err(Failure::at(format_args!("cannot write {}", path.display()), why));
    if path.metadata().is_ok_and(|it| it.permissions().readonly()) {
        return refused("it is read-only");
    }
    if !std::fs::read(path).is_ok_and(|bytes| bytes == file.original()) {
        return refused("it changed while it was being fixed");
    }
    save::replace(path, file.bytes())
}

/// A base is linted with each card that extends it, and each may spell its path differently.
fn drop_repeats(found: &mut Vec<Diagnostic>) {
    let (mut files, mut seen) = (HashMap::new(), HashSet::new());
    found.retain(|it| {
        let file = files.entry(it.file().to_owned()).or_insert_with(|| {
            Path::new(it.file()).canonicalize().unwrap_or_else(|_| it.file().into())
        });
        seen.insert((
            file.clone(),
            it.line(),
            it.column(),
            it.code().to_owned(),
            it.message().to_owned(),
        ))
    });
}

fn write_text(out: &mut impl Write, found: &[Diagnostic], cards: usize) -> io::Result<()> {
    let color = has_color(&io::stdout());
    for finding in found {
        let snippet = if color { finding.to_colored_string() } else { finding.to_string() };
        writeln!(out, "{snippet}")?;
        for fix in finding.fixes() {
            let kind = if fix.is_certain() { "fix" } else { "suggestion" };
            writeln!(out, "{kind}: {}", escape(fix.title()))?;
        }
        writeln!(out)?;
    }
    let counted =
        |count, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    let counts =
        [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(|of| {
            let count = found.iter().filter(|it| it.severity() == of).count();
            (count > 0).then(|| counted(count, &of.to_string()))
        });
    let (counts, checked) = (counts.collect::<Vec<_>>().join(", "), counted(cards, "card"));
    match found.iter().max_by_key(|it| it.severity()).map(Diagnostic::code) {
        Some(code) => writeln!(out, "{checked}: {counts}. For more, try `capcard explain {code}`."),
        None if cards > 0 => writeln!(out, "{checked}: no findings."),
        None => Ok(()),
    }
}
