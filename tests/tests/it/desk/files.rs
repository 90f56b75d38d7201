//! The ready file handlers, through a dispatcher.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use capcard::{Call, Card, Dispatcher, Trust, block_on};
use capcard_tools::Files;
use serde_json::json;

use super::tree::{SECRET, Tree, assert_fails, listed, output, run};

#[test]
fn every_spelling_of_a_granted_path_is_read() {
    let tree = Tree::new();
    let (session, absolute) = (tree.session(), tree.at("root/src/a.txt"));
    for path in ["src/a.txt", "./src//a.txt", absolute.to_str().unwrap()] {
        assert_eq!(output(run(&session, "read", path)), "a");
    }
}

#[test]
fn refused_paths_are_neither_read_nor_written() {
    let tree = Tree::new();
    let (session, outside) = (tree.session(), tree.at("outside/b.txt"));
    let paths = ["top.txt", "src/.env", "src/.ENV", "src/private/b.txt", "src/../top.txt", ""];
    for path in paths.into_iter().chain(outside.to_str()) {
        for tool in ["read", "write", "list"] {
            assert_eq!(run(&session, tool, path).verdict().reason(), "path_not_allowed", "{path}");
        }
    }
    for file in ["root/top.txt", "root/src/.env", "root/src/private/b.txt", "outside/b.txt"] {
        assert_eq!(tree.text(file), SECRET);
    }
}

#[test]
fn a_write_makes_folders_and_leaves_no_draft() {
    let tree = Tree::new();
    let wrote = output(run(&tree.session(), "write", "src/x/y/z.txt"));
    assert_eq!(wrote, "Wrote 3 bytes to src/x/y/z.txt.");
    assert_eq!(tree.text("root/src/x/y/z.txt"), "new");
    assert_eq!(fs::read_dir(tree.at("root/src/x/y")).unwrap().count(), 1);
}

#[test]
fn a_write_keeps_the_mode_but_not_set_user_id_and_respects_read_only() {
    let tree = Tree::new();
    let (session, file) = (tree.session(), tree.at("root/src/a.txt"));
    fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
    assert_fails(&run(&session, "write", "src/a.txt"), "it is read-only");
    assert_eq!(tree.text("root/src/a.txt"), "a");
    fs::set_permissions(&file, Permissions::from_mode(0o4750)).unwrap();
    output(run(&session, "write", "src/a.txt"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o7777, 0o750);
}

#[test]
fn a_write_does_not_go_through_a_hard_link() {
    let tree = Tree::new();
    fs::hard_link(tree.at("outside/b.txt"), tree.at("root/src/hard")).unwrap();
    output(run(&tree.session(), "write", "src/hard"));
    assert_eq!([tree.text("root/src/hard"), tree.text("outside/b.txt")], ["new", SECRET]);
}

#[test]
fn what_cannot_be_done_is_explained_to_the_model() {
    let tree = Tree::new();
    tree.put("root/src/long", "abc");
    tree.put("root/src/binary", [0xff]);
    assert!(Command::new("mkfifo").arg(tree.at("root/src/pipe")).status().unwrap().success());
    let session = tree.session_at("root", Files::new().max_bytes(2));
    for (tool, path, why) in [
        ("read", "src/missing", "Cannot read `src/missing`: it does not exist."),
        ("read", "src/sub", "it is a folder"),
        ("read", "src/long", "it is larger than 2 bytes"),
        ("read", "src/binary", "it is not UTF-8 text"),
        ("read", "src/pipe", "it is not an ordinary file"),
        ("write", "src/a.txt", "it is larger than 2 bytes"),
        ("list", "src/a.txt", "not a directory"),
    ] {
        assert_fails(&run(&session, tool, path), why);
    }
    let session = tree.session();
    assert_fails(&run(&session, "write", "src/sub"), "it is a folder");
    assert_fails(&run(&session, "write", "src/pipe"), "it is not an ordinary file");
    for (arguments, why) in [
        (json!({"path": "src/a.txt", "contents": 7}), "`contents` must be a string"),
        (json!({"path": ["src/a.txt"], "contents": ""}), "`path` must be one string"),
    ] {
        assert_fails(
            &block_on(session.dispatch(Call::new("write", arguments).source("user"))),
            why,
        );
    }
    assert_eq!(tree.text("root/src/a.txt"), "a");
}

#[test]
fn a_listing_leaves_out_what_the_card_refuses() {
    let tree = Tree::new();
    tree.put("root/src/sub/.env", SECRET);
    tree.link("root/src/to-a", "root/src/a.txt");
    tree.link("root/src/to-env", "root/src/.env");
    tree.link("root/src/to-nothing", "nothing");
    tree.link("root/src/to-outside", "outside");
    tree.link("root/src/sub/up", "root/src");
    let own = ["file src/a.txt", "folder src/sub", "link src/to-a"];
    assert_eq!(listed(run(&tree.session(), "list", "src/")), own);
    let deep = tree.session_at("root", Files::new().depth(9));
    let all = [own[0], own[1], "file src/sub/b.txt", "link src/sub/up", own[2]];
    assert_eq!(listed(run(&deep, "list", "src")), all);
    let through_link = ["file src/sub/up/a.txt", "folder src/sub/up/sub", "link src/sub/up/to-a"];
    assert_eq!(listed(run(&tree.session(), "list", "src/sub/up")), through_link);
}

#[test]
fn a_listing_is_cut_only_when_a_visible_entry_is_left_out() {
    let tree = Tree::new();
    tree.put("root/src/sub/.env", SECRET);
    let session = tree.session_at("root", Files::new().max_entries(1));
    let cut = json!({"entries": [{"path": "src/a.txt", "kind": "file"}], "truncated": true});
    assert_eq!(output(run(&session, "list", "src")), cut);
    assert_eq!(output(run(&session, "list", "src/sub"))["truncated"], false);
}

#[test]
fn a_path_that_the_card_does_not_check_is_never_opened() {
    let tree = Tree::new();
    let build = |argument: &str| {
        let card = json!({"name": "n", "tools": [{"name": "read", "args": [argument]}]});
        let builder = Dispatcher::builder(Card::parse(&card.to_string()).unwrap());
        builder.root(tree.at("root")).handler("read", Files::new().read()).build()
    };
    assert!(build("file").unwrap_err().to_string().contains("path"));
    let session = block_on(build("path").unwrap().session("s", Trust::Stated).open()).unwrap();
    let outcome = run(&session, "read", "top.txt");
    assert_eq!(outcome.for_model(), "The tool failed.");
    assert!(format!("{outcome:?}").contains("does not check the `path` of `read`"));
}
