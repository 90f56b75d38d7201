//! Reading cards, events, facts and durations from arguments, files and standard input.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use capcard::internal::{lint_error_lines, parse_duration};
use capcard::replay::Event;
use capcard::text::decode;
use capcard::{Card, CardError, CardLoader};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde_json::json;

use crate::failure::Failure;

/// The most that is held at once: one line of a transcript, or a file that is read whole.
const MAX_BYTES: u64 = 256 << 20;

/// The option of every command that loads a card.
#[derive(Debug, Clone, clap::Args)]
pub(crate) struct Bases {
    /// Impose a layer that the card need not name; may be repeated
    #[arg(long = "base", value_name = "FILE")]
    bases: Vec<PathBuf>,
}

impl Bases {
    pub(crate) fn paths(&self) -> &[PathBuf] {
        &self.bases
    }

    /// A loader that puts each of them under the card.
    pub(crate) fn loader(&self) -> CardLoader {
        self.bases.iter().fold(Card::loader(), CardLoader::base)
    }

    /// Loads a card, and warns of its lint errors on standard error.
    pub(crate) fn load(&self, path: impl AsRef<Path>) -> Result<Card, CardError> {
        let card = self.loader().load(path)?;
        lint_error_lines(&card).for_each(crate::output::warning);
        Ok(card)
    }
}

/// The options that say which session a single call is in.
#[derive(clap::Args)]
pub(crate) struct SessionArgs {
    /// The session that the call is in; with --store, it lasts from one run to the next
    #[arg(long, value_name = "ID")]
    pub(crate) session: Option<String>,
    /// How a new session learns where a call came from; a stored one keeps its trust
    #[arg(long, value_parser = ["stated", "tracked"], default_value = "stated")]
    trust: String,
}

impl SessionArgs {
    /// The event that opens the session.
    pub(crate) fn opening(&self) -> Result<Event, Failure> {
        Ok(json!({"session": {"id": self.session, "trust": self.trust}}).to_string().parse()?)
    }
}

/// A file, or standard input for none or `-`, and what messages call it.
fn open(path: Option<&Path>) -> Result<(String, Box<dyn BufRead>), Failure> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else {
        return Ok(("standard input".into(), Box::new(io::stdin().lock())));
    };
    let name = path.display().to_string();
    let file =
        File::open(path).map_err(|error| Failure::at(format_args!("cannot read {name}"), error))?;
    Ok((name, Box::new(BufReader::new(file))))
}

fn too_large(place: &str) -> Failure {
    Failure::at(place, format_args!("it is larger than {} MiB", MAX_BYTES >> 20))
}

fn read_whole(name: &str, reader: impl Read) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| Failure::at(name, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large(name));
    }
    decode(&bytes).map_err(|error| Failure::at(name, error))
}

/// All of a file or of standard input, and what messages call it.
pub(crate) fn text(path: Option<&Path>) -> Result<(String, String), Failure> {
    let (name, reader) = open(path)?;
    read_whole(&name, reader).map(|text| (name, text))
}

/// One event: inline JSON, a file, or standard input.
pub(crate) fn event(argument: Option<&str>) -> Result<Event, Failure> {
    let (name, text) = match argument {
        Some(inline) if inline.trim_start().starts_with('{') => ("EVENT".into(), inline.to_owned()),
        _ => text(argument.map(Path::new))?,
    };
    text.parse().map_err(|error| Failure::at(name, error))
}

/// A file of facts, as the event that supplies them.
pub(crate) fn facts(path: &Path) -> Result<Event, Failure> {
    let (name, text) = text(Some(path))?;
    // The text is parsed alone first, so that it cannot close the event around it.
    serde_json::from_str::<serde::de::IgnoredAny>(&text)
        .map_err(|error| Failure::at(&name, error))?;
    format!(r#"{{"facts":{text}}}"#).parse().map_err(|error| Failure::at(name, error))
}

/// A duration as a card writes it, or in one of jiff's forms, such as `1.5h`, `2 weeks` or `PT5M`.
pub(crate) fn duration(text: &str) -> Option<SignedDuration> {
    match parse_duration(text) {
        Some(duration) => duration.try_into().ok(),
        None => text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok(),
    }
}

/// The events of a transcript, read one line at a time.
pub(crate) struct Transcript {
    name: String,
    reader: Box<dyn BufRead>,
    line: usize,
}

impl Transcript {
    pub(crate) fn open(path: Option<&Path>) -> Result<Self, Failure> {
        let (name, mut reader) = open(path)?;
        let start = reader.fill_buf().map_err(|error| Failure::at(&name, error))?;
        let start = start.get(..4).unwrap_or(start);
        // This is UTF-16, or not text at all, so its lines cannot be found until it is decoded.
        if start.iter().any(|byte| matches!(byte, 0 | 0xFE | 0xFF)) {
            reader = Box::new(Cursor::new(read_whole(&name, reader)?));
        }
        Ok(Self { name, reader, line: 0 })
    }

    /// The line of the latest event, from 1.
    pub(crate) fn line(&self) -> usize {
        self.line
    }

    pub(crate) fn place(&self) -> String {
        format!("{}, line {}", self.name, self.line)
    }

    pub(crate) fn next_event(&mut self) -> Result<Option<Event>, Failure> {
        loop {
            self.line += 1;
            let Some(bytes) = self.next_line()? else { return Ok(None) };
            let not_utf8 = "it is not valid UTF-8; it may be in an encoding such as Windows-1252";
            let line = str::from_utf8(&bytes).map_err(|_| Failure::at(self.place(), not_utf8))?;
            let line = line.trim_start_matches('\u{feff}').trim();
            if !line.is_empty() && (!line.starts_with("//") || line.contains('\r')) {
                let explained = |error| match format_hint(line) {
                    Some(cause) => Failure::at(self.place(), cause),
                    None => Failure::at(self.place(), error),
                };
                return line.parse().map(Some).map_err(explained);
            }
        }
    }

    fn next_line(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let mut bytes = Vec::new();
        let read = self.reader.by_ref().take(MAX_BYTES + 1).read_until(b'\n', &mut bytes);
        match read.map_err(|error| Failure::at(self.place(), error))? as u64 {
            0 => Ok(None),
            1..=MAX_BYTES => Ok(Some(bytes)),
            _ => Err(too_large(&self.place())),
        }
    }
}

/// Why a line that is no event is not one, if the cause lies in the form of the whole file.
fn format_hint(line: &str) -> Option<&'static str> {
    match line {
        _ if line.contains('\r') => Some("its line ends are CR alone; save it with LF or CRLF"),
        _ if line.starts_with('[') => {
            Some("a transcript has one event a line, not a JSON array; `jq -c '.[]'` converts one")
        }
        _ if line.starts_with("```") => Some("remove the Markdown code fence"),
        "{" => Some("a transcript has each event on one line; `jq -c .` joins them"),
        _ => None,
    }
}
