//! Ready handlers for capcard: [`Files`] under the dispatcher's root, and a [`FixedCommand`].
//!
//! ```
//! use capcard::{Card, Dispatcher};
//! use capcard_tools::{Files, FixedCommand};
//!
//! let card = Card::parse(r#"{
//!     "name": "lab",
//!     "pathAllow": ["src/**"],
//!     "tools": [{"name": "read_file", "args": ["path"]}, {"name": "run_tests"}]
//! }"#)?;
//! let lab = Dispatcher::builder(card)
//!     .root(".")
//!     .handler("read_file", Files::new().read())
//!     .handler("run_tests", FixedCommand::new(["cargo", "test"])?.inherit_env("PATH").run())
//!     .build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod command;
mod files;

pub use command::FixedCommand;
pub use files::{Files, PathArguments, WriteArguments};
