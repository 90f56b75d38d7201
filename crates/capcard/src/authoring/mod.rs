//! For a card's author: starting a card, running its tests, and describing the format to an editor.

mod card_schema;
mod entry;
mod import;
mod print;
mod testing;

pub use card_schema::card_schema;
pub use entry::ToolEntry;
pub use import::{Import, ImportError, import};
pub use testing::{TestReport, TestResult, run_tests};
