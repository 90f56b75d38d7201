//! What the editor is shown, and the fixes that it is offered.

use serde_json::{Value, json};

use super::{Folder, JSON, Script, YAML, covered, edited, end_of};

#[test]
fn unsaved_text_gets_the_findings_of_lint() {
    for (file, text) in [("shop.yaml", YAML), ("shop.json", JSON), ("cut.json", &JSON[..60])] {
        let saved = Folder::new().with(file, text).run(&["lint", "--format", "json", file]);
        let linted: Vec<Value> = serde_json::from_str(&saved.out).unwrap();
        let mut script = Script::new(Folder::new().with(file, "old"));
        script.open(file, text);
        let (done, replies) = (script.wait(), script.run(&["--stdio"]));
        let shown = replies.shown(&script.uri(file), done);
        assert!(!linted.is_empty());
        assert_eq!(shown.len(), linted.len());
        for (shown, linted) in shown.iter().zip(&linted) {
            assert_eq!(shown["code"], linted["code"]);
            assert_eq!(
                shown["message"].as_str().unwrap().lines().next(),
                linted["message"].as_str()
            );
            assert_eq!(shown["range"]["start"]["line"], linted["line"].as_u64().unwrap() - 1);
        }
    }
}

#[test]
fn places_are_right_with_emoji_crlf_and_a_bom() {
    let json = r#"{"name": "😀", "tools": [{"name": "a", "rules": [{"reason": "r", "require": "'😀' == args.amont"}]}]}"#;
    let yaml = YAML.replace("args.amount <= 100", "size('😀é') < args.amont").replace('\n', "\r\n");
    for (file, text) in [("a.json", format!("\u{feff}{json}")), ("a.yaml", yaml)] {
        let mut script = Script::new(Folder::new());
        script.open(file, &text);
        let broken = script.wait();
        let (before, _) = text.split_once("args.amont").unwrap();
        let range = json!({"start": end_of(before), "end": end_of(&format!("{before}args.amont"))});
        script.change(file, json!({"range": range, "text": "null"}));
        let (changed, replies) = (script.wait(), script.run(&[]));
        let [found] = replies.shown(&script.uri(file), broken) else { panic!() };
        assert_eq!(&text[covered(&text, &found["range"])], "args.amont");
        let codes = replies.codes(&script.uri(file), changed);
        assert!(!codes.contains(&"unknown-name") && !codes.contains(&"syntax"), "{codes:?}");
    }
}

#[test]
fn an_edit_to_a_base_or_to_definitions_refreshes_the_card() {
    let definitions = r#"{"tools": [{"name": "pay", "inputSchema": {"properties": {"sum": {}}}}]}"#;
    let folder = Folder::new().with("base.yaml", "name: base\ndenied: [shell]");
    let mut script = Script::new(folder.with("defined.json", definitions));
    let card = "name: team\nextends: ../base.yaml\ndefinitions: ../defined.json\n\
                tools: [{name: pay, rules: [{require: has(args.sum), reason: r}]}]";
    script.open("team/card.yaml", card);
    let at_first = script.wait();
    script.open("defined.json", &definitions.replace("sum", "total"));
    let renamed = script.wait();
    script.close("defined.json");
    script.open("base.yaml", "name: base\nrules: [{tools: [pay], require: args.no, reason: r}]");
    let mistaken = script.wait();
    script.close("base.yaml");
    let (closed, replies) = (script.wait(), script.run(&[]));
    let has_error = |file, id| replies.codes(&script.uri(file), id).contains(&"unknown-name");
    assert!(!has_error("team/card.yaml", at_first));
    assert!(has_error("team/card.yaml", renamed));
    assert!(replies.shown(&script.uri("defined.json"), renamed).is_empty());
    assert!(has_error("base.yaml", mistaken) && !has_error("team/card.yaml", mistaken));
    assert!(!has_error("base.yaml", closed));
}

#[test]
fn an_imposed_base_is_checked_with_the_card() {
    let base = "name: base\nrules: [{tools: [refund], require: args.no, reason: r}]";
    let mut script = Script::new(Folder::new().with("base.yaml", base));
    script.open("shop.yaml", YAML);
    let (done, replies) = (script.wait(), script.run(&["--base", "base.yaml"]));
    let base = script.folder.path().canonicalize().unwrap().join("base.yaml");
    let base = url::Url::from_file_path(base).unwrap();
    assert_eq!(replies.codes(base.as_str(), done), ["unknown-name"]);
}

#[test]
fn other_files_are_left_alone() {
    let others = [
        ("package.json", r#"{"name": "app", "version": "1.0.0", "scripts": {}}"#),
        ("broken.json", r#"{"name": "app", "version": "1.0.0", "scripts": {"#),
        ("tsconfig.json", r#"{"extends": "./base.json", "compilerOptions": {}}"#),
        ("eslintrc.json", r#"{"extends": ["a"], "rules": {"semi": "off"}}"#),
        ("ci.yml", "name: CI\non: push\njobs:\n  a: {toolchain: stable}"),
        ("list.json", "[1, 2]"),
        ("empty.yaml", ""),
    ];
    let mut script = Script::new(Folder::new());
    others.iter().for_each(|(file, text)| script.open(file, text));
    script.open("misspelt.yaml", "name: a\ntols: []");
    let (done, replies) = (script.wait(), script.run(&[]));
    for (file, _) in others {
        assert!(replies.shown(&script.uri(file), done).is_empty(), "{file}");
    }
    assert_eq!(replies.codes(&script.uri("misspelt.yaml"), done), ["unknown-key"]);
}

#[test]
fn a_fix_is_a_code_action() {
    let text = "name: a # 😀\r\nlet: {a: \"'😀'\", id‸le: '1'}\r\n\
                tools: [{name: t, args: [x], rules: [{require: args.x == a, reason: r}]}]\r\n";
    let mut script = Script::new(Folder::new());
    let (asked, replies) = (script.ask("codeAction", "a.yaml", text), script.run(&[]));
    let action = &replies.to(asked)["result"][0];
    assert_eq!(action["diagnostics"][0]["code"], "unused-let");
    let edits = action["edit"]["changes"][script.uri("a.yaml")].as_array().unwrap();
    assert_eq!(edited(&text.replace('‸', ""), edits), text.replace(", id‸le: '1'", ""));
}
