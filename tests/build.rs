//! Makes each page of the manual a doctest, so that no example goes uncompiled, and takes the
//! tutorial's program from its page.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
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
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(out.join("manual.rs"), modules).unwrap();

    let tutorial = fs::read_to_string(repository.join("docs/tutorial.md")).unwrap();
    let program = tutorial.split("```").find_map(|block| block.strip_prefix("rust,no_run"));
    fs::write(out.join("tutorial.rs"), program.expect("the tutorial has a program")).unwrap();
    println!("cargo::rerun-if-changed=../docs");
}
