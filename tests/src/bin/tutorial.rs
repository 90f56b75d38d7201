//! The Rust program of docs/tutorial.md, which a test runs beside the approvers' page.

include!(concat!(env!("OUT_DIR"), "/tutorial.rs"));
