//! `capcard import`

use capcard::authoring::{Import, import};
use capcard::{Card, Permission};
use capcard_tests::data;
use serde_json::{Value, json};

use super::Folder;

fn imported(list: &Value) -> (Import, Card) {
    let import = import("test", &list.to_string()).unwrap();
    let card = Card::parse(import.card()).unwrap();
    (import, card)
}

fn with_schema(schema: Value) -> (Import, Value) {
    let (import, card) = imported(&json!([{"name": "t", "inputSchema": schema}]));
    let tool = card.tool("t").unwrap_or_else(|| panic!("{:?}", import.warnings()));
    (import, tool.arguments_schema().clone())
}

#[test]
fn every_providers_form_gives_the_same_card() {
    let schema = json!({"type": "object", "properties": {"type": {"type": "string"}}});
    let tool = |key: &str| json!({"name": "find", "description": "Finds.", key: schema});
    let bedrock = json!({"name": "find", "description": "Finds.", "inputSchema": {"json": schema}});
    let (expected, card) = imported(&json!({"tools": [tool("inputSchema")]}));
    let find = card.tool("find").unwrap();
    assert_eq!((find.permission(), find.writes()), (Permission::Ask, true));
    assert_eq!((find.description(), find.arguments_schema()), (Some("Finds."), &schema));
    for list in [
        json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool("inputSchema")]}}),
        json!([tool("input_schema")]),
        json!([{"type": "function", "function": tool("parameters")}]),
        json!([{"type": "function", "name": "find", "description": "Finds.", "parameters": schema}]),
        json!({"model": "m", "functions": [tool("parameters")]}),
        json!({"tools": [{"functionDeclarations": [tool("parameters")]}]}),
        json!({"toolConfig": {"tools": [{"toolSpec": bedrock}]}}),
        tool("inputSchema"),
    ] {
        assert_eq!(imported(&list).0.card(), expected.card(), "{list}");
    }
}

#[test]
fn only_a_true_read_only_hint_makes_a_read() {
    for (hint, writes) in [(json!(true), false), (json!(false), true), (json!("true"), true)] {
        let (_, card) = imported(&json!([{"name": "t", "annotations": {"readOnlyHint": hint}}]));
        assert_eq!(card.tool("t").unwrap().writes(), writes);
    }
}

#[test]
fn non_standard_keywords_are_dropped_but_not_names_or_data_that_look_like_them() {
    let kept = json!({"type": "object", "x-own": 1, "properties": {
        "example": {"type": "object", "const": {"example": 1}},
    }});
    let mut written = kept.clone();
    written["properties"]["example"]["example"] = json!(2);
    written["propertyOrdering"] = json!(["example"]);
    let (import, schema) = with_schema(written);
    assert_eq!(schema, kept);
    assert!(import.warnings()[0].starts_with("`t`: dropped `example`, `propertyOrdering`"));
}

#[test]
fn other_dialects_keep_their_meaning() {
    let (_, schema) = with_schema(json!({"type": "OBJECT", "properties": {
        "a": {"type": "STRING", "nullable": true, "required": true},
        "b": {"type": "number", "minimum": 0, "exclusiveMinimum": true},
        "c": {"type": "array", "items": [{"type": "string"}]},
    }}));
    assert_eq!(schema["required"], json!(["a"]));
    assert_eq!(schema["properties"]["a"], json!({"type": ["string", "null"]}));
    assert_eq!(schema["properties"]["b"], json!({"type": "number", "exclusiveMinimum": 0}));
    assert_eq!(schema["$schema"], "http://json-schema.org/draft-07/schema#");
}

#[test]
fn loose_type_names_and_counts_are_made_standard() {
    let (import, schema) = with_schema(json!({"type": "dict", "properties": {
        "a": {"type": ["float", "NULL"]}, "b": {"type": "any"}, "c": {"type": "list", "maxItems": "3"},
    }}));
    assert_eq!(
        schema,
        json!({"type": "object", "properties": {
            "a": {"type": ["number", "null"]}, "b": {}, "c": {"type": "array", "maxItems": 3},
        }})
    );
    assert!(import.warnings().is_empty());
}

#[test]
fn a_pattern_with_look_around_is_dropped_by_name_and_its_tool_kept() {
    let (import, schema) = with_schema(json!({"properties": {
        "to": {"format": "email", "pattern": "^(?!x).+$"}, "sign": {"pattern": "^[(?=]$"},
    }}));
    assert_eq!(
        schema["properties"],
        json!({"to": {"format": "email"}, "sign": {"pattern": "^[(?=]$"}})
    );
    assert!(import.warnings()[0].starts_with("`t`: dropped the pattern `^(?!x).+$`"));
}

#[test]
fn an_unusable_tool_is_left_out_by_name_and_takes_no_other_with_it() {
    let (import, card) = imported(&json!({"nextCursor": "2", "tools": [
        {"name": "remote", "inputSchema": {"$ref": "other.json"}},
        {"name": "good"},
        {"name": "good", "description": "Again."},
        {"name": "text", "inputSchema": "none"},
        {"type": "web_search"},
        {"name": "output", "outputSchema": {"type": "thing"}},
    ]}));
    assert_eq!(import.left_out(), ["remote", "good", "text", "web_search"]);
    assert_eq!(import.tools(), ["good", "output"]);
    assert_eq!(card.tool("output").unwrap().result_schema(), None);
    assert!(import.warnings()[0].starts_with("left out `remote`: "));
    assert!(import.warnings().last().unwrap().contains("only one page"));
}

#[test]
fn paths_and_urls_are_pointed_out() {
    let text = json!({"type": "string"});
    let (import, _) = with_schema(json!({"type": "object", "properties": {
        "edits": {"type": "array", "items": {"type": "object", "properties": {"path": text}}},
        "filePath": text, "profile": text, "path_count": {"type": "integer"},
        "callback": {"type": "string", "format": "uri"},
    }}));
    assert!(import.hints()[0].starts_with("`t`: `edits.path`, `filePath` may hold a path"));
    assert!(import.hints()[1].starts_with("`t`: `callback` may hold a URL"));
}

#[test]
fn what_is_no_list_gets_a_message_and_no_card() {
    for (content, words) in [
        (&b""[..], "empty"),
        (b"{\"tools\": [", "line 1"),
        (b"{\"orders\": [1]}", "no tool definitions"),
        (b"[1, 2]", "no tool definitions"),
        (b"\x89PNG\0\0", "binary"),
    ] {
        let ended = Folder::new().with("tools.json", content).run(&["import", "tools.json"]);
        assert!(ended.code == 2 && ended.out.is_empty() && ended.err.contains(words), "{ended:?}");
    }
}

#[test]
#[ignore = "reads the public tool lists"]
fn public_tool_lists_import_whole() {
    let suites = ["banking", "slack", "travel", "workspace"];
    let suites = suites.map(|suite| format!("agentdojo/{suite}/tools.json"));
    let others = [
        "tau-retail/tools.json",
        "tau-airline/tools.json",
        "mcp/filesystem.json",
        "mcp/github.json",
    ];
    for file in suites.iter().map(String::as_str).chain(others).map(data) {
        let file = file.canonicalize().unwrap();
        let ended = Folder::new().run(&["import", file.to_str().unwrap()]);
        assert!(ended.code == 0 && !ended.err.contains("left out"), "{}", ended.err);
        let card = Card::parse(&ended.out).unwrap();
        let list: Value = std::fs::read_to_string(&file).unwrap().parse().unwrap();
        let list = list.get("tools").unwrap_or(&list).as_array().unwrap();
        assert_eq!(card.tools().len(), list.len());
        for (tool, given) in card.tools().zip(list) {
            let given = given.get("function").unwrap_or(given);
            let schema = ["inputSchema", "input_schema", "parameters"].map(|key| given.get(key));
            assert_eq!(given["name"], tool.name());
            assert_eq!(tool.permission(), Permission::Ask);
            assert_eq!(tool.writes(), given["annotations"]["readOnlyHint"] != true);
            let schema = schema.into_iter().flatten().next().unwrap();
            let schema = as_documented(schema.clone(), true);
            assert!(same(tool.arguments_schema(), &schema), "{}", tool.name());
        }
    }
}

/// The schema with its defaults described and its free-form objects left open.
fn as_documented(mut schema: Value, is_top: bool) -> Value {
    let Some(keywords) = schema.as_object_mut() else { return schema };
    if let Some(default) = keywords.remove("default").filter(|it| !it.is_null()) {
        let text = keywords.get("description").and_then(Value::as_str).unwrap_or_default();
        let text = format!("{text} (default: {default})");
        keywords.insert("description".into(), text.trim_start().into());
    }
    let is_free_form = keywords.get("properties") == Some(&json!({}))
        && !keywords.contains_key("additionalProperties");
    if is_free_form && !is_top {
        keywords.remove("properties");
    }
    for (keyword, value) in keywords {
        let inner: Vec<&mut Value> = match (keyword.as_str(), value) {
            ("properties" | "$defs", Value::Object(named)) => named.values_mut().collect(),
            ("allOf" | "anyOf" | "oneOf", Value::Array(branches)) => branches.iter_mut().collect(),
            ("items" | "additionalProperties", one) => vec![one],
            _ => Vec::new(),
        };
        inner.into_iter().for_each(|it| *it = as_documented(it.take(), false));
    }
    schema
}

/// Equal, taking `1.0` for `1`.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}
