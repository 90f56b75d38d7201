//! For a card's author: starting a card, mending it, running its tests, and describing the format to an editor.

mod card_schema;
mod describe;
mod entry;
mod fix;
mod import;
mod mutate;
mod print;
mod testing;

pub use card_schema::card_schema;
pub use describe::describe;
pub use entry::ToolEntry;
pub use fix::{FixedFile, fix};
pub use import::{
    DefinitionChange, DefinitionsFile, DefinitionsUpdate, Import, ImportError, import,
};
pub use mutate::{MutationError, MutationReport, Survivor, mutate};
pub use testing::{TestReport, TestResult, run_tests};

impl crate::Card {
    /// The loaded file's content as plain JSON, without comments and with YAML's aliases written out.
    pub fn to_json(&self) -> serde_json::Value {
        let tree = self.0.sources.loaded.tree(&mut crate::syntax::Problems::default());
        tree.map_or(serde_json::Value::Null, |tree| tree.to_json().to_value())
    }
}
