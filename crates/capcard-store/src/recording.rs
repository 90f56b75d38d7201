//! The file that a full recording goes to.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use capcard::store::StoreError;

use crate::private;

/// How every entry of a recording starts.
const START: &[u8] = br#"{"clock":"#;

/// A file for [`Builder::record`](capcard::Builder::record), which only its owner can read.
///
/// Each write is appended whole, so the processes of one machine may share it. It is not synced.
#[derive(Debug)]
pub struct RecordingFile(File);

impl RecordingFile {
    /// Opens the file to add to it, or creates it.
    ///
    /// # Errors
    /// If it cannot be written, or holds something other than a recording.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let path = path.as_ref();
        open(path).map(Self).map_err(|cause| private::error("recording", path, cause))
    }
}

fn open(path: &Path) -> io::Result<File> {
    let mut file = private::options().append(true).create(true).open(path)?;
    private::claim_if_empty(path)?;
    let mut start = Vec::new();
    (&file).take(START.len() as u64).read_to_end(&mut start)?;
    if !START.starts_with(&start) {
        return Err(io::Error::other("it holds something other than a recording"));
    }
    if !start.is_empty() {
        let mut last = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        // A line that a crash cut off must not take the next one with it.
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
    }
    Ok(file)
}

impl Write for RecordingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
