use serde_json::{Value, json};

use super::{arguments, load, taking};
use crate::checks::resources::Root;

fn edits() -> Value {
    let edit = taking(json!({"path": {"type": "string"}, "line": {"type": "integer"}}));
    taking(json!({"edits": {"type": "array", "items": edit}, "a.b": {}, "x/~": {}, "free": {}}))
}

#[test]
fn entries_are_checked_against_the_schema() {
    for (paths, fault) in [
        (json!(["edit"]), "does not declare; did you mean `edits`?"),
        (json!(["edits.paht?"]), "does not declare; did you mean `path`?"),
        (json!(["edits.path.x"]), "does not declare"),
        (json!(["free."]), "does not declare"),
        (json!(["edits"]), "never a string"),
        (json!(["edits.line"]), "never a string"),
        (json!(["free", "free?"]), "twice"),
        (json!([]), "`pathAllow` governs no argument"),
    ] {
        let error = load(json!({"pathAllow": ["**"]}), json!({"args": edits(), "paths": paths}));
        let error = error.unwrap_err();
        assert!(error.contains(fault) && error.lines().count() == 1, "{paths}: {error}");
    }
}

#[test]
fn lists_must_govern_something() {
    let args = taking(json!({"path": {}}));
    for (card, mut tool, fault) in [
        (json!({"pathDeny": [".env"]}), json!({}), "`pathDeny` governs no argument"),
        (json!({"hostAllow": ["a.test"]}), json!({}), "`hostAllow` governs no argument"),
        (json!({}), json!({"hostAllow": []}), "`hostAllow` governs no argument"),
        (json!({}), json!({"pathAllow": ["a"], "paths": []}), "`pathAllow` governs no argument"),
        (json!({}), json!({"paths": ["path"], "urls": ["path"]}), "both a path and a URL"),
    ] {
        tool["args"] = args.clone();
        assert!(load(card, tool).unwrap_err().contains(fault), "{fault}");
    }
}

#[test]
fn the_argument_named_path_is_implied() {
    let card = || json!({"pathAllow": ["a"]});
    let root = Root::open(".".as_ref()).unwrap();
    let declared = load(card(), json!({"args": taking(json!({"path": {}, "n": {}}))})).unwrap();
    assert!(declared.governs("path").is_some() && declared.governs("n").is_none());
    assert!(declared.check_paths(&root, &Default::default(), &arguments(&json!({}))).is_err());

    let open = json!({"args": {"type": "object", "additionalProperties": true}});
    let open = load(card(), open).unwrap();
    assert!(open.check_paths(&root, &Default::default(), &arguments(&json!({}))).is_ok());
    assert!(
        open.check_paths(&root, &Default::default(), &arguments(&json!({"path": "b"}))).is_err()
    );

    let number = json!({"args": taking(json!({"path": {"type": "integer"}}))});
    assert!(load(card(), number).unwrap_err().contains("can never be a string"));
    assert!(load(json!({}), json!({"args": taking(json!({"path": {}}))})).unwrap().is_empty());
}

#[test]
fn entries_pick_out_every_string() {
    let folder = tempfile::tempdir().unwrap();
    let root = Root::open(folder.path()).unwrap();
    let both = json!({"edits": [{"path": "a"}, {"path": "b"}]});
    for (entry, args, expected) in [
        ("edits.path", both, Ok(vec!["/edits/0/path", "/edits/1/path"])),
        ("edits.path", json!({"edits": []}), Ok(vec![])),
        ("edits.path", json!({"edits": [{"path": "a"}, {}]}), Err("must be given")),
        ("edits.path", json!({}), Err("must be given")),
        ("edits.path?", json!({}), Ok(vec![])),
        ("edits.path?", json!({"edits": [{}, {"path": "a"}]}), Ok(vec!["/edits/1/path"])),
        ("edits?.path", json!({}), Ok(vec![])),
        ("edits?.path", json!({"edits": [{}]}), Err("must be given")),
        ("free.path?", json!({"free": "a"}), Err("member of an object")),
        ("free", json!({"free": ["a", "b"]}), Ok(vec!["/free/0", "/free/1"])),
        ("free", json!({"free": null}), Err("must be given")),
        ("free?", json!({"free": null}), Ok(vec![])),
        ("free?", json!({"free": 7}), Err("must be a string")),
        ("free?", json!({"free": ["a", null]}), Err("must be a string")),
        ("free?", json!({"free": ""}), Err("is empty")),
        ("a.b", json!({"a.b": "a"}), Ok(vec!["/a.b"])),
        ("x/~", json!({"x/~": "a"}), Ok(vec!["/x~1~0"])),
    ] {
        let resources =
            load(json!({"pathAllow": ["**"]}), json!({"args": edits(), "paths": [entry]}));
        match (
            resources.unwrap().check_paths(&root, &Default::default(), &arguments(&args)),
            expected,
        ) {
            (Ok(paths), Ok(pointers)) => {
                assert_eq!(paths.iter().map(|it| it.pointer()).collect::<Vec<_>>(), pointers);
            }
            (Err(cause), Err(fault)) => assert!(cause.message().contains(fault), "{cause:?}"),
            (got, _) => panic!("{entry} on {args}: {got:?}"),
        }
    }
}

#[test]
fn a_tool_only_narrows_the_card() {
    let tool =
        json!({"args": taking(json!({"path": {}})), "pathAllow": ["a/", "c/"], "pathDeny": ["x"]});
    let resources =
        load(json!({"pathAllow": ["a/", "b/"], "pathDeny": ["y"]}), tool.clone()).unwrap();
    let allowed = ["a/1", "b/1", "c/1", "a/x", "a/y"]
        .map(|name| resources.judge_name(&Default::default(), name).is_ok());
    assert_eq!(allowed, [true, false, false, false, false]);
    assert!(load(json!({}), tool).unwrap().judge_name(&Default::default(), "a/1").is_err());
}
