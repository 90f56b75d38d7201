//! `capcard import --definitions`

use std::fs::{self, File};

use capcard::Card;
use capcard::authoring::{DefinitionsFile, import};
use capcard_tests::{capcard, data, repository};
use serde_json::{Value, json};

use super::{Folder, finish};

fn list() -> Value {
    json!({"instructions": "Look first.", "tools": [
        {"name": "send", "description": "Sends PROSE.", "title": "PROSE", "inputSchema": {
            "type": "OBJECT", "title": "PROSE", "$comment": "PROSE", "required": ["to"],
            "properties": {
                "to": {"type": "string", "examples": ["PROSE"], "x-help": "PROSE"},
                "description": {"type": "string", "default": "PROSE", "maxLength": 9},
                "title": {"items": {"anyOf": [{"description": "PROSE", "const": {"title": 1}}]}},
            },
        }},
        {"name": "look".repeat(15), "annotations": {"readOnlyHint": true, "title": "PROSE"}},
        {"name": "remote", "inputSchema": {"$ref": "other.json"}},
    ]})
}

fn folder() -> Folder {
    Folder::new().with("list.json", list().to_string())
}

fn text(folder: &Folder, file: &str) -> String {
    fs::read_to_string(folder.path().join(file)).unwrap()
}

/// What a card enforces and tells the model, tool by tool.
fn in_force(card: &Card) -> Vec<Value> {
    let tools = card.tools().map(|it| {
        let permission = format!("{:?}", it.permission());
        json!([it.name(), permission, it.writes(), it.description(), it.arguments_schema()])
    });
    tools.chain([json!(card.instructions())]).collect()
}

#[test]
fn the_card_has_one_line_a_tool_and_is_the_whole_card_in_force() {
    let folder = folder();
    let ended = folder.run(&["import", "list.json", "--definitions", "d.json"]);
    assert!(ended.code == 0 && ended.err.contains("left out `remote`"), "{ended:?}");
    let lines: Vec<_> = ended.out.lines().collect();
    assert_eq!(lines[3], r#"  "definitions": "d.json","#);
    assert_eq!(lines[5], r#"    {"name": "send", "permission": "ask", "writes": true},"#);
    assert!(lines[6].ends_with(r#"look", "permission": "ask", "writes": false}"#));
    assert_eq!(lines.len(), 9);

    let folder = folder.with("card.json", ended.out);
    let short = Card::load(folder.path().join("card.json")).unwrap();
    let whole = Card::parse(import("list", &list().to_string()).unwrap().card()).unwrap();
    assert_eq!(in_force(&short), in_force(&whole));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn the_file_is_the_same_whatever_the_order_of_tools_and_keys() {
    let file = |list| {
        DefinitionsFile::new("d.json").import("c", list).unwrap().definitions().unwrap().to_owned()
    };
    assert_eq!(
        file(
            r#"[{"name": "b"}, {"name": "a", "parameters": {"type": "object", "properties": {"y": {}, "x": {}}}}]"#
        ),
        file(
            r#"[{"inputSchema": {"properties": {"x": {}, "y": {}}, "type": "object"}, "name": "a"}, {"name": "b"}]"#
        ),
    );
}

#[test]
fn no_descriptions_drops_all_prose_and_no_argument_that_is_named_like_it() {
    let folder = folder();
    let ended =
        folder.run(&["import", "list.json", "--definitions", "d.json", "--no-descriptions"]);
    assert!(ended.code == 0 && !ended.err.contains("`default`"), "{ended:?}");
    let saved = text(&folder, "d.json");
    assert!(!saved.contains("PROSE") && !saved.contains("annotations"), "{saved}");
    let folder = folder.with("card.json", ended.out);
    let card = Card::load(folder.path().join("card.json")).unwrap();
    let expected = json!({"type": "object", "required": ["to"], "properties": {
        "to": {"type": "string"},
        "description": {"type": "string", "maxLength": 9},
        "title": {"items": {"anyOf": [{"const": {"title": 1}}]}},
    }});
    assert_eq!(card.tool("send").unwrap().arguments_schema(), &expected);
    assert!(!card.tool(&"look".repeat(15)).unwrap().writes());
}

#[test]
fn a_card_saved_here_or_beside_the_file_finds_it() {
    for (file, card, named) in [
        ("cards/d.json", "card.json", "cards/d.json"),
        ("cards/d.json", "cards/card.json", "d.json"),
        ("d.yaml", "card.json", "d.yaml"),
    ] {
        let folder = folder().with("cards/other.txt", "");
        let card = folder.path().join(card);
        let mut command = capcard();
        command.current_dir(folder.path()).args(["import", "list.json", "--definitions", file]);
        let ended = finish(command.stdout(File::create(&card).unwrap()));
        assert!(ended.code == 0 && ended.err.contains(&format!("as `{named}`")), "{ended:?}");
        assert_eq!(Card::load(card).unwrap().tools().len(), 2);
    }
}

#[test]
fn a_file_named_by_an_absolute_path_is_found() {
    let folder = folder();
    let file = folder.path().join("d.json");
    let ended = folder.run(&["import", "list.json", "--definitions", file.to_str().unwrap()]);
    let folder = folder.with("card.json", ended.out);
    assert_eq!(Card::load(folder.path().join("card.json")).unwrap().tools().len(), 2);
}

#[test]
fn no_file_is_overwritten() {
    let folder =
        folder().with("notes.txt", "Mine.").with("card.json", r#"{"name": "c", "tools": []}"#);
    assert_eq!(folder.run(&["import", "list.json", "--definitions", "d.json"]).code, 0);
    let folder = folder.with("list.json", r#"[{"name": "other"}]"#);
    for file in ["d.json", "notes.txt", "card.json", "list.json"] {
        let before = text(&folder, file);
        let ended = folder.run(&["import", "list.json", "--definitions", file]);
        assert!(
            ended.code == 2 && ended.out.is_empty() && ended.err.contains("exists"),
            "{ended:?}"
        );
        assert_eq!(ended.err.contains("use --update"), file == "d.json", "{ended:?}");
        assert_eq!(text(&folder, file), before);
    }
}

#[test]
fn a_failure_leaves_no_file_and_prints_no_card() {
    for (list, options, words) in [
        ("[]", "--definitions d.json", "lists no tools"),
        (r#"[{"type": "web_search"}]"#, "--definitions d.json", "left out `web_search`"),
        (r#"[{"name": "t"}]"#, "--definitions d.json --name=", "`name`"),
        (r#"[{"name": "t"}]"#, "--definitions missing/d.json", "cannot write missing/d.json"),
        (r#"[{"name": "t"}]"#, "--definitions -", "needs a file's name"),
        (r#"[{"name": "t"}]"#, "--definitions d.json --check", "cannot be used with"),
        (r#"[{"name": "t"}]"#, "--definitions d.json --update e.json", "cannot be used with"),
        (r#"[{"name": "t"}]"#, "--check", "--update"),
        (r#"[{"name": "t"}]"#, "--no-descriptions", "--definitions"),
    ] {
        let folder = Folder::new().with("list.json", list);
        let arguments: Vec<_> =
            ["import", "list.json"].into_iter().chain(options.split(' ')).collect();
        let ended = folder.run(&arguments);
        assert!(ended.code == 2 && ended.out.is_empty() && ended.err.contains(words), "{ended:?}");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "{options}");
    }
}

#[test]
#[ignore = "reads the public tool lists"]
fn public_tool_lists_give_the_same_card_through_definitions() {
    for file in [
        "mcp/github.json",
        "mcp/filesystem.json",
        "tau-airline/tools.json",
        "agentdojo/workspace/tools.json",
    ] {
        let folder = Folder::new().with("list.json", fs::read(data(file)).unwrap());
        let whole = Card::parse(&folder.run(&["import", "list.json"]).out).unwrap();
        let short = folder.run(&["import", "list.json", "--definitions", "d.json"]).out;
        let folder = folder.with("card.json", short);
        assert_eq!(
            in_force(&Card::load(folder.path().join("card.json")).unwrap()),
            in_force(&whole)
        );
        let ended = folder.run(&["import", "list.json", "--update", "d.json", "--check"]);
        assert!(ended.code == 0 && ended.out.is_empty(), "{ended:?}");
    }
}

#[test]
#[ignore = "reads the GitHub MCP server's tool list"]
fn the_shipped_github_definitions_have_no_drift_and_none_of_the_servers_prose() {
    let list = fs::read_to_string(data("mcp/github.json")).unwrap();
    let shipped = fs::read_to_string(repository("cards/github/github.tools.json")).unwrap();
    let folder = Folder::new().with("list.json", &list).with("shipped.json", &shipped);
    let ended = folder.run(&["import", "list.json", "--update", "shipped.json", "--check"]);
    assert!(ended.code == 0 && !ended.err.contains("warning"), "{ended:?}");

    let made = folder.run(&["import", "list.json", "--definitions", "d.json", "--no-descriptions"]);
    assert_eq!(text(&folder, "d.json"), shipped);
    let folder = folder.with("card.json", made.out);
    assert_eq!(Card::load(folder.path().join("card.json")).unwrap().tools().len(), 117);

    let (mut prose, mut strings) = (Vec::new(), Vec::new());
    collect(&list.parse().unwrap(), "", &mut prose);
    prose.retain(|(key, _)| ["description", "title"].contains(&key.as_str()));
    assert!(prose.len() > 800);
    collect(&shipped.parse().unwrap(), "", &mut strings);
    for (key, text) in strings {
        assert!(["name", "type", "required", "enum"].contains(&key.as_str()), "{key}: {text}");
        assert!(prose.iter().all(|(_, prose)| *prose != text), "{text}");
    }
}

/// Each string in `value`, with the nearest key above it.
fn collect(value: &Value, key: &str, found: &mut Vec<(String, String)>) {
    match value {
        Value::String(text) => found.push((key.into(), text.clone())),
        Value::Array(items) => items.iter().for_each(|item| collect(item, key, found)),
        Value::Object(members) => members.iter().for_each(|(key, item)| collect(item, key, found)),
        _ => {}
    }
}
