//! CSV that a spreadsheet opens as text.

use std::io::{self, Write};

use capcard::internal::clip;
use capcard::text::escape;

/// A spreadsheet spills a cell of over 32,767 characters into a new one, which could be a formula.
const LONGEST_CELL: usize = 30_000;

/// Rows whose every cell passes through [`as_text`].
pub(super) struct Sheet<W: Write>(csv::Writer<W>);

impl<W: Write> Sheet<W> {
    pub(super) fn new(mut out: W, header: &[&str]) -> io::Result<Self> {
        // Without this mark, Excel does not read the file as UTF-8.
        out.write_all("\u{feff}".as_bytes())?;
        let mut builder = csv::WriterBuilder::new();
        builder.quote_style(csv::QuoteStyle::Always).terminator(csv::Terminator::CRLF);
        let mut sheet = Self(builder.from_writer(out));
        sheet.row(header)?;
        Ok(sheet)
    }

    pub(super) fn row(&mut self, cells: &[impl AsRef<str>]) -> io::Result<()> {
        let written = self.0.write_record(cells.iter().map(|cell| as_text(cell.as_ref())));
        // The cause is kept as it is, so that a closed pipe is still known as one.
        written.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Puts `'` before whatever would start a formula. That is also after each `;`, which separates
/// cells where the decimal mark is a comma.
fn as_text(cell: &str) -> String {
    let guard = |part: &str| {
        let start = part.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    let guarded = escape(cell).split(';').map(guard).collect::<Vec<_>>().join(";");
    clip(&guarded, LONGEST_CELL).into_owned()
}
