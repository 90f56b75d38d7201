//! A package holds copies of the files that it needs from outside it, because Git makes no
//! symbolic links on some systems.

use std::fs;
use std::path::Path;

use capcard_tests::repository;

const PACKAGES: [&str; 7] = [
    "capcard",
    "capcard-approvals",
    "capcard-cli",
    "capcard-mcp",
    "capcard-store",
    "capcard-tools",
    "refund-desk",
];

fn assert_is_copy(original: &str, copy: &str) {
    let read = |path| fs::read(repository(path)).unwrap();
    assert!(read(original) == read(copy), "run `cp {original} {copy}`");
}

#[test]
fn the_built_in_card_is_the_shipped_one() {
    assert_is_copy("cards/refund-desk.json", "crates/refund-desk/card.json");
    assert_is_copy("cards/refund-desk-approvers.yaml", "crates/refund-desk/approvers.yaml");
}

#[test]
fn every_package_has_the_licences() {
    for package in PACKAGES {
        for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
            assert_is_copy(licence, &format!("crates/{package}/{licence}"));
        }
    }
}

fn assert_has_no_link(folder: &Path) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let kind = entry.file_type().unwrap();
        if entry.file_name() == "target" {
            continue;
        }
        assert!(!kind.is_symlink(), "{} is a symbolic link", entry.path().display());
        if kind.is_dir() {
            assert_has_no_link(&entry.path());
        }
    }
}

#[test]
fn no_source_is_a_symbolic_link() {
    for folder in ["cards", "crates", "docs", "tests"] {
        assert_has_no_link(&repository(folder));
    }
}
