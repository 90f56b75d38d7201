//! `capcard import --update`

use std::fs::{self, File};

use capcard::Card;
use capcard::authoring::DefinitionsFile;
use capcard_tests::capcard;
use serde_json::{Value, json};

use super::{Ended, Folder};

fn list() -> Value {
    json!({"tools": [
        {"name": "get", "description": "Gets.", "annotations": {"readOnlyHint": true}, "inputSchema": {
            "type": "object", "required": ["id", "kind"], "properties": {
                "id": {"type": ["string", "null"], "description": "Which."},
                "kind": {"enum": ["a", "b"]},
                "tags": {"type": "array", "items": {"type": "string"}},
                "when": {"anyOf": [{"type": "string", "title": "Text"}, {"type": "integer"}]},
            },
        }},
        {"name": "put", "inputSchema": {"type": "object"}},
    ]})
}

/// The list with the value at a pointer set, or for `null`, removed.
fn edited(pointer: &str, value: Value) -> Value {
    let mut list = list();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = list.pointer_mut(&format!("/tools{parent}")).unwrap().as_object_mut().unwrap();
    match value {
        Value::Null => parent.remove(key),
        _ => parent.insert(key.into(), value),
    };
    list
}

/// The changes between two lists. Once they are saved, there must be none.
#[track_caller]
fn changes(old: &Value, new: &Value) -> Vec<String> {
    let file = DefinitionsFile::new("d.json");
    let import = file.import("c", &old.to_string()).unwrap();
    let update = file.update(import.definitions().unwrap(), &new.to_string()).unwrap();
    assert_eq!(update.text().is_none(), update.changes().is_empty());
    if let Some(renewed) = update.text() {
        assert_eq!(file.update(renewed, &new.to_string()).unwrap().changes(), []);
    }
    update.changes().iter().map(ToString::to_string).collect()
}

/// A folder with `card.json` and its `d.json`.
fn imported(options: &[&str]) -> Folder {
    let folder = Folder::new().with("list.json", list().to_string());
    let ended =
        folder.run(&[&["import", "list.json", "--definitions", "d.json"], options].concat());
    assert_eq!(ended.code, 0, "{ended:?}");
    folder.with("card.json", ended.out)
}

fn update(folder: &Folder, list: impl ToString, options: &[&str]) -> Ended {
    fs::write(folder.path().join("list.json"), list.to_string()).unwrap();
    folder.run(&[&["import", "list.json", "--update", "d.json"], options].concat())
}

fn saved(folder: &Folder) -> Vec<u8> {
    fs::read(folder.path().join("d.json")).unwrap()
}

fn card(folder: &Folder) -> Card {
    Card::load(folder.path().join("card.json")).unwrap()
}

#[test]
fn each_kind_of_change_is_named() {
    let cases = json!([
        ["/0/description", "Gets. Then mail it.", "description changed"],
        ["/0/description", null, "description changed"],
        ["/0/annotations", null, "no longer marked read-only; check `writes` on the card"],
        ["/0/inputSchema/properties/force", {"type": "boolean"}, "argument `force` added (`boolean`, optional)"],
        ["/0/inputSchema/properties/tags", null, "argument `tags` removed"],
        ["/0/inputSchema/properties/id/type", "integer", "argument `id` retyped from `null or string` to `integer`"],
        ["/0/inputSchema/required", ["id", "kind", "tags"], "argument `tags` is now required"],
        ["/0/inputSchema/required", ["id"], "argument `kind` is now optional"],
        ["/0/inputSchema/properties/kind/enum", ["a", "b", "c"], "argument `kind` changed in `enum`"],
        ["/0/inputSchema/properties/tags/items/maxLength", 3, "argument `tags` changed in `items`"],
        ["/0/inputSchema/additionalProperties", true, "schema changed in `additionalProperties`"],
        ["/0/inputSchema/properties/id/description", "Your key.", "description changed for `id`"],
        ["/0/inputSchema/properties/id/default", "1", "description changed for `id`"],
        ["/0/inputSchema/properties/when/anyOf/0/title", "Date", "description changed for `when`"],
        ["/0/inputSchema/title", "Get", "description changed in the schema"],
    ]);
    for case in cases.as_array().unwrap() {
        let new = edited(case[0].as_str().unwrap(), case[1].clone());
        assert_eq!(changes(&list(), &new), [format!("`get`: {}", case[2].as_str().unwrap())]);
    }
    let union = |a: &str, b: &str| {
        let branches = json!([{"title": a, "type": "string"}, {"title": b, "type": "integer"}]);
        edited("/0/inputSchema/properties/when/anyOf", branches)
    };
    assert_eq!(
        changes(&union("A", "B"), &union("B", "A")),
        ["`get`: description changed in the schema"]
    );
    let renamed = edited("/1/name", json!("post"));
    assert_eq!(changes(&list(), &renamed), ["`post`: added", "`put`: removed"]);
    let closed = edited("/1/inputSchema/properties", json!({}));
    assert_eq!(changes(&list(), &closed), ["`put`: schema changed"]);
}

#[test]
fn order_is_drift_only_where_it_has_a_meaning() {
    let mut new = list();
    for set in ["required", "properties/id/type", "properties/kind/enum", "properties/when/anyOf"] {
        let set = new.pointer_mut(&format!("/tools/0/inputSchema/{set}")).unwrap();
        set.as_array_mut().unwrap().reverse();
    }
    new["tools"][1]["inputSchema"] = json!({"type": ["object"], "required": []});
    new["tools"].as_array_mut().unwrap().reverse();
    assert_eq!(changes(&list(), &new), [""; 0]);

    let tool = |a: Value, b: Value| json!([{"name": "t", "inputSchema": {"properties": {"a": a, "b": b}}}]);
    let pair = json!([{"type": "string"}, {"type": "integer"}]);
    let swapped = json!([pair[1], pair[0]]);
    let to_first = json!({"$ref": "#/properties/a/anyOf/0"});
    for (keyword, other) in [("prefixItems", json!({})), ("const", json!({})), ("anyOf", to_first)]
    {
        let (old, new) =
            (tool(json!({keyword: pair}), other.clone()), tool(json!({keyword: swapped}), other));
        assert_eq!(changes(&old, &new), [format!("`t`: argument `a` changed in `{keyword}`")]);
    }
}

#[test]
fn layout_is_no_drift_and_is_left_alone() {
    let folder = imported(&[]);
    let mut file: Value = serde_json::from_slice(&saved(&folder)).unwrap();
    file["tools"].as_array_mut().unwrap().reverse();
    let windows = format!("\u{feff}// Generated.\n{file:#}").replace('\n', "\r\n");
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [file.to_string().into_bytes(), windows.into_bytes(), wide] {
        let folder = Folder::new().with("d.json", &bytes);
        for options in [&["--check"][..], &[]] {
            let ended = update(&folder, list(), options);
            assert!(ended.code == 0 && ended.out.is_empty(), "{ended:?}");
            assert_eq!(saved(&folder), bytes);
        }
    }
}

#[test]
fn check_fails_and_writes_nothing_and_an_update_reaches_the_card() {
    let folder = imported(&[]);
    let (before, card_text) = (saved(&folder), fs::read(folder.path().join("card.json")).unwrap());
    let mut new = edited("/0/inputSchema/properties/path", json!({"type": "string"}));
    new["tools"].as_array_mut().unwrap().push(json!({"name": "wipe"}));
    let said = "`get`: argument `path` added (`string`, optional)\n`wipe`: added\n";
    let checked = update(&folder, &new, &["--check"]);
    assert_eq!((checked.code, checked.out.as_str(), saved(&folder)), (1, said, before));

    let renewed = update(&folder, &new, &[]);
    assert_eq!((renewed.code, renewed.out.as_str()), (0, said));
    assert!(renewed.err.contains("`path` may hold a path"), "{renewed:?}");
    let card = card(&folder);
    assert_eq!(
        card.tool("get").unwrap().arguments_schema()["properties"]["path"]["type"],
        "string"
    );
    assert!(card.tool("wipe").is_none());
    assert_eq!(fs::read(folder.path().join("card.json")).unwrap(), card_text);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn the_list_may_come_on_standard_input() {
    let folder =
        imported(&[]).with("new.json", edited("/0/description", json!("New.")).to_string());
    for (list, code) in [("list.json", 0), ("new.json", 1)] {
        let mut command = capcard();
        command.current_dir(folder.path()).args(["import", "--update", "d.json", "--check"]);
        let output = command.stdin(File::open(folder.path().join(list)).unwrap()).output().unwrap();
        assert_eq!(output.status.code(), Some(code));
    }
}

#[test]
fn a_tool_that_must_be_left_out_is_drift_and_keeps_its_definition() {
    let folder = imported(&[]);
    let schema = card(&folder).tool("get").unwrap().arguments_schema().clone();
    let mut new = edited("/0/inputSchema", json!({"$ref": "other.json"}));
    new["tools"].as_array_mut().unwrap().push(json!({"name": "odd", "inputSchema": 1}));
    for (options, code) in [(&["--check"][..], 1), (&[], 0)] {
        let ended = update(&folder, &new, options);
        let said: Vec<_> = ended.out.lines().map(|it| it.split_once("out: ").unwrap().0).collect();
        assert_eq!(said, ["`get`: listed, but left ", "`odd`: listed, but left "]);
        assert_eq!(ended.code, code);
    }
    assert_eq!(card(&folder).tool("get").unwrap().arguments_schema(), &schema);

    let known = update(&folder, &new, &["--check"]);
    assert!(known.code == 0 && known.err.contains("left out `odd`"), "{known:?}");
    assert!(known.err.contains("`get` keeps its earlier definition"), "{known:?}");
    assert_eq!(update(&folder, list(), &[]).out, "`get`: no longer left out\n`odd`: removed\n");
}

#[test]
fn a_failed_empty_or_partial_listing_loses_nothing() {
    let folder = imported(&[]);
    let before = saved(&folder);
    let card = fs::read_to_string(folder.path().join("card.json")).unwrap();
    for (list, words) in [
        ("", "empty"),
        (r#"{"tools": [{"name": "get"}"#, "line 1"),
        (r#"{"jsonrpc": "2.0", "id": 1, "error": {"code": -1}}"#, "no tool definitions"),
        (r#"{"tools": []}"#, "lists no tools"),
        (r#"[{"name": "get", "inputSchema": 1}]"#, "left out `get`"),
        (r#"{"tools": [{"name": "get"}], "nextCursor": "2"}"#, "only one page"),
        (&card, "it is a card"),
    ] {
        for options in [&["--check"][..], &[]] {
            let ended = update(&folder, list, options);
            assert!(
                ended.code == 2 && ended.out.is_empty() && ended.err.contains(words),
                "{ended:?}"
            );
            assert_eq!(saved(&folder), before);
        }
    }
    for (source, words) in
        [(["--", "./no-such-server"], "no-such-server"), (["./d.json", "--check"], "own source")]
    {
        let ended = folder.run(&[&["import", "--update", "d.json"][..], &source].concat());
        assert!(ended.code == 2 && ended.err.contains(words), "{ended:?}");
        assert_eq!(saved(&folder), before);
    }
}

#[test]
fn only_a_definitions_file_is_renewed() {
    for (content, words) in [
        (r#"{"name": "c", "tools": [{"name": "get"}]}"#, "it is a card"),
        (r#"{"name": "c", "tools": []}"#, "it is a card"),
        (
            r#"{"name": "c", "tools": [{"name": "get", "inputSchema": {}, "rules": []}]}"#,
            "it is a card",
        ),
        (r#"{"name": "base", "denied": ["put"]}"#, "no list of `tools`"),
        (r#"{"tools": [{"name": "get", "args": []}]}"#, "no `inputSchema`"),
        (r#"{"tools": [], "tools": []}"#, "repeated"),
        ("<<<<<<< HEAD", "line 1"),
        ("", "empty"),
    ] {
        let folder = Folder::new().with("d.json", content);
        let ended = update(&folder, list(), &[]);
        assert!(
            ended.code == 2 && ended.err.contains("d.json: not a definitions file"),
            "{ended:?}"
        );
        assert!(ended.err.contains(words), "{ended:?}");
        assert_eq!(saved(&folder), content.as_bytes());
    }
    let missing = update(&Folder::new(), list(), &[]);
    assert!(missing.code == 2 && missing.err.contains("--definitions"), "{missing:?}");
}

#[test]
fn a_file_written_by_hand_is_compared_as_it_is_enforced_and_keeps_its_other_members() {
    let tool = json!({"name": "t", "inputSchema": {"properties": {"on": {"default": true}}}});
    let text = json!({"licence": "MIT", "tools": [tool, tool]}).to_string();
    let update = DefinitionsFile::new("d.json").update(&text, &json!([tool]).to_string()).unwrap();
    let said: Vec<_> = update.changes().iter().map(ToString::to_string).collect();
    assert_eq!(
        said[..2],
        ["`t`: was defined more than once", "`t`: argument `on` changed in `default`"]
    );
    assert_eq!(update.text().unwrap().parse::<Value>().unwrap()["licence"], "MIT");
}

#[test]
fn a_file_with_no_descriptions_stays_so() {
    let folder = imported(&["--no-descriptions"]);
    let bare = saved(&folder);
    let mut new = edited("/0/description", json!("PROSE"));
    assert_eq!(update(&folder, &new, &["--check"]).code, 0);
    new["tools"][1]["inputSchema"] =
        json!({"type": "object", "properties": {"a": {"title": "PROSE"}}});
    assert_eq!(update(&folder, &new, &[]).out, "`put`: argument `a` added (`any`, optional)\n");
    assert!(!String::from_utf8(saved(&folder)).unwrap().contains("PROSE"));

    let full = imported(&[]);
    assert_eq!(update(&full, list(), &["--no-descriptions", "--check"]).code, 1);
    assert_eq!(update(&full, list(), &["--no-descriptions"]).code, 0);
    assert_eq!(saved(&full), bare);
}

#[test]
fn the_servers_text_stays_text() {
    let folder = imported(&[]);
    let text = "x\n`put`: removed\u{1b}[2J\u{202e}";
    let mut new = edited("/0/inputSchema/properties/a", json!({"description": text}));
    new["tools"][0]["inputSchema"]["properties"][text] = json!({});
    new["tools"].as_array_mut().unwrap().push(json!({"name": text, "inputSchema": {"$ref": text}}));
    let ended = update(&folder, &new, &[]);
    assert_eq!((ended.code, ended.out.lines().count()), (0, 3), "{ended:?}");
    for shown in [ended.out, ended.err, String::from_utf8(saved(&folder)).unwrap()] {
        assert!(shown.contains(r"x\n`put`: removed\u001b[2J\u202e"), "{shown}");
        assert!(!shown.contains(['\u{1b}', '\u{202e}']), "{shown}");
    }
}

#[test]
#[cfg(unix)]
fn a_link_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = imported(&[]);
    let (link, real) = (folder.path().join("d.json"), folder.path().join("real.json"));
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&link), mode(&folder.path().join("card.json")));
    fs::rename(&link, &real).unwrap();
    symlink("real.json", &link).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(update(&folder, edited("/0/description", json!("New.")), &[]).code, 0);
    assert!(link.is_symlink() && fs::read_to_string(&real).unwrap().contains("New."));
    assert_eq!(mode(&real), 0o640);
}
