//! The files that a card names: finding them, their limits, and definitions.

use std::fs;

use capcard::{Card, Limits};
use serde_json::json;
use tempfile::TempDir;

use super::{PAY, assert_has, error, load, rig};
use crate::gate::rig::{call, pay};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

const NO_PAYING: &str = "name: core\nrules: [{tools: [pay], require: 'false', reason: no_paying}]";

#[test]
fn names_start_from_the_file_that_has_them_and_a_file_counts_once() {
    let team = format!("extends: [../base/company.yaml, ./../base/../base/core.yaml]{PAY}");
    let company = "name: company\nextends: core.yaml";
    let folder = folder(&[("team/card.yaml", &team), ("base/company.yaml", company)]);
    let utf16 =
        "\u{feff}".chars().chain(NO_PAYING.replace('\n', "\r\n").chars()).collect::<String>();
    let bytes: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(folder.path().join("base/core.yaml"), bytes).unwrap();
    let card = Card::load(folder.path().join("team/card.yaml")).unwrap();
    assert_eq!(card.files().count(), 3);
    let verdict = rig(card.clone()).denies(pay(1), "no_paying");
    assert_eq!(verdict.file(), folder.path().join("base/core.yaml").to_str());
    assert!(card.line_in(verdict.file(), verdict.line()).contains("no_paying"));
}

#[cfg(unix)]
#[test]
fn a_link_to_a_base_does_not_change_what_the_base_extends() {
    let team = format!("extends: company.yaml{PAY}");
    let folder = folder(&[
        ("team/card.yaml", &team),
        ("team/core.yaml", "name: core"),
        ("base/company.yaml", "name: company\nextends: core.yaml"),
        ("base/core.yaml", NO_PAYING),
    ]);
    let at = |name| folder.path().join(name);
    std::os::unix::fs::symlink(at("base/company.yaml"), at("team/company.yaml")).unwrap();
    let card = Card::loader().base(at("base/company.yaml")).load(at("team/card.yaml")).unwrap();
    rig(card).denies(pay(1), "no_paying");
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_its_likely_fix() {
    let team = |base: &str| format!("extends: {base}{PAY}");
    let folder = folder(&[
        ("a.yaml", &team("company.yml")),
        ("company.yaml", "name: c"),
        ("b.yaml", &team(".")),
    ]);
    let of = |name| error(Card::load(folder.path().join(name)));
    assert_has(
        &of("a.yaml"),
        &["a.yaml:1 missing-file", "company.yml", "did you mean `company.yaml`"],
    );
    assert_has(&of("b.yaml"), &["b.yaml:1 missing-file", "not a plain file"]);
    assert_has(
        &error(load(&team("https://x.test/b.json"), &[])),
        &["not the path of a local file"],
    );
    // Text never leads to the disk.
    let on_disk = team(folder.path().join("company.yaml").to_str().unwrap());
    assert_has(&error(Card::parse(&on_disk)), &["missing-file", "`CardLoader::file`"]);
    assert_has(&error(Card::loader().base("gone.yaml").parse(PAY)), &["missing-file", "gone.yaml"]);
}

#[test]
fn a_cycle_and_a_shared_name_are_errors() {
    let team = format!("extends: a.yaml{PAY}");
    let cycle = [("a.yaml", "name: a\nextends: b.yaml"), ("b.yaml", "name: b\nextends: [a.yaml]")];
    assert_has(
        &error(load(&team, &cycle)),
        &["b.yaml:2 extends-cycle", "`a.yaml`, `b.yaml`, then `a.yaml`"],
    );
    assert_has(
        &error(load(&team, &[("a.yaml", "name: team")])),
        &["two files have the `name` `team`"],
    );
    assert_has(&error(load(&team, &[("a.yaml", "")])), &["a.yaml:1"]);
    assert_has(
        &error(load(&team, &[("a.yaml", "name: a\nformat: 2")])),
        &["a.yaml:2 newer-format"],
    );
}

#[test]
fn files_have_limits_of_size_number_and_depth() {
    let chain = |length: usize| {
        let link = |at: usize| {
            if at < length {
                format!("name: n{at}\nextends: {}.yaml", at + 1)
            } else {
                "name: last".into()
            }
        };
        let loader =
            (1..=length).fold(Card::loader(), |it, at| it.file(format!("{at}.yaml"), link(at)));
        loader.parse(&format!("extends: 1.yaml{PAY}"))
    };
    assert!(chain(16).is_ok());
    assert_has(&error(chain(17)), &["16.yaml:2 too-large", "more than 16 files deep"]);
    let fan = |count: usize| {
        let names: Vec<_> = (0..count).map(|at| format!("{at}.yaml")).collect();
        let loader =
            names.iter().fold(Card::loader(), |it, name| it.file(name, format!("name: n{name}")));
        loader.parse(&format!("extends: {names:?}{PAY}"))
    };
    assert!(fan(63).is_ok());
    assert_has(&error(fan(64)), &["too-large", "more than 64 files"]);
    let loader = Card::loader().limits(Limits::default().card_bytes(400));
    let base = format!("name: base\ndescription: {}", "a".repeat(300));
    let loaded = loader.file("base.yaml", base).parse(&format!("extends: base.yaml{PAY}"));
    assert_has(&error(loaded), &["too-large", "`base.yaml`", "400 bytes"]);
}

#[test]
fn the_digest_covers_every_file() {
    let card = "name: c\nextends: b.yaml\ndefinitions: d.json\ntools: [{name: t}]";
    let digest = |base: &str, schema: &str| {
        let definitions = format!(r#"{{"tools": [{{"name": "t", "inputSchema": {schema}}}]}}"#);
        load(card, &[("b.yaml", base), ("d.json", &definitions)]).unwrap().digest().to_owned()
    };
    assert_eq!(digest("name: b", "{}"), digest("# A remark.\nname:   b", "{ }"));
    assert_ne!(digest("name: b", "{}"), digest("name: b\ndenied: [x]", "{}"));
    assert_ne!(digest("name: b", "{}"), digest("name: b", r#"{"type": "object"}"#));
}

#[test]
fn a_definition_fills_in_only_what_the_card_leaves_out() {
    let definitions = json!({"tools": [
        {"name": "a", "description": "Theirs.", "inputSchema": {"properties": {"n": {"type": "integer"}}}},
        {"name": "b", "description": "Theirs.", "inputSchema": {"maximun": 1}},
        {"name": "c", "inputSchema": {"maximun": 1}},
        {"name": "twice", "inputSchema": {}},
        {"name": "twice", "inputSchema": {}},
    ]});
    let definitions = format!("{definitions:#}");
    let with = |tools: &str| {
        load(
            &format!("name: n\ndefinitions: [d.json, ./d.json]\ntools: {tools}"),
            &[("d.json", &definitions)],
        )
    };
    let card = with("[{name: a, description: Ours.}, {name: b, args: []}, {name: c, permission: deny}, {name: gone, permission: deny}]").unwrap();
    let descriptions: Vec<_> =
        card.tools().take(2).map(|tool| tool.description().unwrap()).collect();
    assert_eq!(descriptions, ["Ours.", "Theirs."]);
    let rig = rig(card);
    rig.allows(call("a", json!({"n": 1})));
    assert_eq!(rig.denies(call("a", json!({"n": "1"})), "bad_arguments").file(), Some("d.json"));
    rig.denies(call("twice", json!({})), "unknown_tool");
    assert_has(&error(with("[{name: c}]")), &["d.json:", "maximun"]);
    assert_has(&error(with("[{name: twice, args: []}]")), &["repeated-tool", "defined twice"]);
    assert_has(
        &error(with("[{name: twise}]")),
        &["card.yaml:3 missing-definition", "did you mean `twice`"],
    );
    let missing = load("name: n\ndefinitions: d.json\ntools: [{name: a}, {name: b}]", &[]);
    assert_has(&error(missing), &["card.yaml:2 missing-file"]);
}
