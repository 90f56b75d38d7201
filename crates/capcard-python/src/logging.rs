//! Keeps the library's warnings until Python takes them for `logging`.

use std::io::{self, Write};
use std::sync::Once;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tracing::Level;

/// More than this between two calls into the gate are lost.
const MOST_KEPT: usize = 1000;

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The subscriber writes each event in one piece.
struct Keep;

impl Write for Keep {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut warnings = WARNINGS.lock();
        if warnings.len() < MOST_KEPT {
            warnings.push(String::from_utf8_lossy(line).trim().to_owned());
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Not done on import, since the command has a subscriber of its own.
pub(crate) fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let plain = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
        let _ = plain.with_max_level(Level::WARN).with_writer(|| Keep).try_init();
    });
}

#[pyfunction]
pub(crate) fn take_warnings() -> Vec<String> {
    // In a forked child the lock may never be freed.
    WARNINGS.try_lock().map(|mut kept| std::mem::take(&mut *kept)).unwrap_or_default()
}
