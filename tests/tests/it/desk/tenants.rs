//! The ready handlers and the refund desk, under a principal and under a base.

use std::fs;
use std::process::Command;

use capcard::{Call, Card, Dispatcher, Trust, block_on};
use capcard_tools::Files;
use serde_json::json;

#[test]
fn a_listing_holds_only_the_principals_files() {
    let root = tempfile::tempdir().unwrap();
    for tenant in ["acme", "globex"] {
        fs::create_dir_all(root.path().join("tenants").join(tenant)).unwrap();
    }
    let card = "name: files
principal: [tenant]
facts: {tenant: {type: string}}
pathAllow: [tenants, 'tenants/${facts.tenant}/**']
tools: [{name: list, args: [path]}]";
    let gate = Dispatcher::builder(Card::parse(card).unwrap()).root(root.path());
    let gate = gate.handler("list", Files::new().list()).build().unwrap();
    for (tenant, other) in [("acme", "globex"), ("globex", "acme")] {
        let session = gate.session(tenant, Trust::Tracked).facts(json!({"tenant": tenant}));
        let session = block_on(session.open()).unwrap();
        let listing = block_on(session.dispatch(Call::new("list", json!({"path": "tenants"}))));
        let listing = listing.for_model();
        assert!(listing.contains(tenant) && !listing.contains(other), "{listing}");
    }
}

#[test]
fn the_desk_takes_a_base_and_quotes_its_line() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("base.yaml"), "name: base\ndenied: [issue_refund]").unwrap();
    let mut desk = Command::new(capcard_tests::binary("refund-desk"));
    let output = desk.current_dir(folder.path()).args(["--base", "base.yaml"]).output().unwrap();
    let shown = String::from_utf8(output.stdout).unwrap();
    assert!(shown.contains("base.yaml, line 2: denied: [issue_refund]"), "{shown}");
}
