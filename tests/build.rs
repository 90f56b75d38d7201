//! Makes each page of the manual a doctest, so that no example goes uncompiled.

use std::fmt::Write as _;
use std::path::Path;
use std::{env, fs};

fn main() {
    let repository = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("..");
    let docs = fs::read_dir(repository.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut modules = String::new();
    for page in docs.chain([repository.join("README.md")]) {
        if page.extension().is_some_and(|extension| extension == "md") {
            let name = page.file_stem().unwrap().to_string_lossy().to_lowercase().replace('-', "_");
            writeln!(modules, "#[doc = include_str!({page:?})] mod {name} {{}}").unwrap();
        }
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("manual.rs"), modules).unwrap();
    println!("cargo::rerun-if-changed=../docs");
}
