//! Links that are there when a path is checked, and links that come after.

use std::fs;

use capcard::block_on;
use capcard_tools::Files;

use super::tree::{SECRET, Tree, assert_fails, call, listed, output, run};

#[test]
fn a_link_must_be_granted_at_both_ends() {
    let tree = Tree::new();
    tree.link("root/src/to-env", "root/src/.env");
    tree.link("root/src/to-outside", "outside");
    tree.link("root/src/dangling", "outside/new.txt");
    tree.link("root/src/loop", "root/src/loop");
    tree.link("root/from-top", "root/src/a.txt");
    let session = tree.session();
    for path in [
        "src/to-env",
        "src/to-outside/b.txt",
        "src/to-outside/new.txt",
        "src/dangling",
        "src/loop",
        "from-top",
    ] {
        for tool in ["read", "write"] {
            assert_eq!(run(&session, tool, path).verdict().reason(), "path_not_allowed", "{path}");
        }
    }
    assert_eq!([tree.text("root/src/.env"), tree.text("root/src/a.txt")], [SECRET, "a"]);
    assert_eq!(fs::read_dir(tree.at("outside")).unwrap().count(), 1);
}

#[test]
fn a_granted_link_is_written_through_and_kept() {
    let tree = Tree::new();
    tree.link("root/src/alias", "root/src/a.txt");
    output(run(&tree.session(), "write", "src/alias"));
    assert_eq!(tree.text("root/src/a.txt"), "new");
    assert!(tree.at("root/src/alias").is_symlink());
}

#[test]
fn a_link_swapped_in_after_the_check_gets_nowhere() {
    for (tools, path, swapped, target) in [
        (&["read", "write"][..], "src/a.txt", "root/src/a.txt", "outside/b.txt"),
        (&["read", "write"], "src/a.txt", "root/src/a.txt", "root/src/.env"),
        (&["read", "write"], "src/sub/b.txt", "root/src/sub", "outside"),
        (&["read", "write"], "src/sub/b.txt", "root/src/sub", "root/src/private"),
        (&["read", "write"], "src/a.txt", "root", "outside"),
        (&["write"], "src/new.txt", "root/src/new.txt", "outside/new.txt"),
        (&["write"], "src/new/new.txt", "root/src/new", "outside"),
        (&["list"], "src/sub", "root/src/sub", "root/src/private"),
    ] {
        for tool in tools {
            let tree = Tree::new();
            let permit = block_on(tree.session().authorize(call(tool, path))).unwrap();
            tree.link(swapped, target);
            assert_fails(&block_on(permit.run()), "changed since it was checked");
            assert_eq!(fs::read_dir(tree.at("outside")).unwrap().count(), 1);
            assert_eq!(tree.text("outside/b.txt"), SECRET);
            if swapped != "root" {
                assert_eq!(tree.text("root/src/.env"), SECRET);
                assert_eq!(tree.text("root/src/private/b.txt"), SECRET);
            }
        }
    }
}

/// cap-std alone would follow this one, since it stays inside the root.
#[test]
fn nor_does_a_relative_link() {
    for (name, target) in [("root/src/sub/b.txt", "../.env"), ("root/src/sub", "private")] {
        let tree = Tree::new();
        let permit = block_on(tree.session().authorize(call("read", "src/sub/b.txt"))).unwrap();
        fs::rename(tree.at(name), tree.at("moved away")).unwrap();
        std::os::unix::fs::symlink(target, tree.at(name)).unwrap();
        assert_eq!(tree.text("root/src/sub/b.txt"), SECRET);
        assert_fails(&block_on(permit.run()), "changed since it was checked");
    }
}

#[test]
fn a_link_that_is_turned_after_the_check_still_means_its_old_target() {
    let tree = Tree::new();
    tree.link("root/src/alias", "root/src/a.txt");
    let permit = block_on(tree.session().authorize(call("read", "src/alias"))).unwrap();
    tree.link("root/src/alias", "root/src/.env");
    assert_eq!(output(block_on(permit.run())), "a");
}

#[test]
fn the_root_may_be_a_link() {
    let tree = Tree::new();
    tree.link("door", "root");
    let session = tree.session_at("door", Files::new());
    for base in ["door", "root"] {
        let read = |file| run(&session, "read", tree.at(base).join(file).to_str().unwrap());
        assert_eq!(output(read("src/a.txt")), "a");
        assert_eq!(read("src/.env").verdict().reason(), "path_not_allowed");
    }
    assert_eq!(listed(run(&session, "list", "src/sub")), ["file src/sub/b.txt"]);
    // The root stays where the link led when it was set.
    tree.put("outside/src/a.txt", SECRET);
    tree.link("door", "outside");
    assert_eq!(output(run(&session, "read", "src/a.txt")), "a");
    let stale = run(&session, "read", tree.at("door/src/a.txt").to_str().unwrap());
    assert_eq!(stale.verdict().reason(), "path_not_allowed");
}
