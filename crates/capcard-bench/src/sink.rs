//! The cost of an audit log, less its disk.

use std::cell::RefCell;
use std::hint::black_box;

use capcard::audit::{AuditSink, Record};
use capcard::store::StoreError;

/// Writes each record as JSON into a buffer that it uses again, as a buffered file would.
pub struct JsonSink;

impl AuditSink for JsonSink {
    fn record(&self, record: &Record) -> Result<(), StoreError> {
        thread_local!(static LINE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        LINE.with_borrow_mut(|line| {
            line.clear();
            serde_json::to_writer(&mut *line, record).map_err(StoreError::new)?;
            black_box(line);
            Ok(())
        })
    }

    fn blocks(&self) -> bool {
        false
    }
}
