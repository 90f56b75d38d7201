//! Runs tests/page/browser.ts against the command.

use std::path::Path;
use std::process::Command;

use capcard_tests::{binary, repository};

use super::command::{Server, register, serve};

#[test]
#[ignore = "needs Chromium and Node.js; .ci/steps/35-page runs it"]
fn it_works_in_chromium() {
    let tools = std::env::var_os("CAPCARD_PAGE_TOOLS").expect("set by .ci/steps/35-page");
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("shop.db");
    let first = register(&store, "controller", &["finance"]);
    let second = register(&store, "treasurer", &["finance", "operator"]);
    let server = Server::start(&mut serve(&store));
    let status = Command::new("node")
        .arg(Path::new(&tools).join("built/browser.js"))
        .current_dir(&folder)
        .env("PAGE_URL", format!("http://{}", server.address))
        .env("PAGE_CAPCARD", binary("capcard"))
        .env("PAGE_CARD", repository("tests/page/card.yaml"))
        .env("PAGE_CONTROLLER", first)
        .env("PAGE_TREASURER", second)
        .status();
    assert!(status.unwrap().success());
}
