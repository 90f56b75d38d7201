//! `capcard lint --fix`

use std::fs;

use capcard::Card;
use capcard::diff::compare;
use serde_json::{Value, json};

use super::Folder;

const YAML: &str = r#"# Notes, café 🙂
name: notes
denied: [shell]   # never
pathAllow: ['notes/**']
pathDeny:
  # Keys.
  - '.pem'   # 🙂 private
  - ".env, *.key"
waive:
  unknown-key: There was one once.
tools:
  - writes: false
    name: "read"
    args:
      required: [path]
      properties: {path: {type: string}, é: {type: string, format: datetime}}  # when
"#;

const FIXED_YAML: &str = r#"# Notes, café 🙂
name: notes
denied: [shell]   # never
pathAllow: ['notes/**']
pathDeny:
  # Keys.
  - '*.pem'   # 🙂 private
  - ".env"
  - "*.key"
tools:
  - writes: false
    name: "read"
    args:
      required: [path]
      properties: {path: {type: string}, é: {type: string, format: date-time}}  # when
"#;

const JSON: &str = r#"{
	// Notes, café 🙂
	"name": "not\u0065s", "denied": ["shell"],
	"pathAllow": ["notes/**"],
	"pathDeny": [
		/* 🙂 */ ".pem", // private
		".env, *.key"
	],
	"tools": [{"writes": false, "name": "read", "args": {
		"required": ["path"],
		"properties": {"path": {"type": "string"}, "é": {"type": "string", "format": "datetime"}}
	}}],
	"waive": {"unknown-key": "There was one once.", "unknown-name": "So was this."}
}"#;

const FIXED_JSON: &str = r#"{
	// Notes, café 🙂
	"name": "not\u0065s", "denied": ["shell"],
	"pathAllow": ["notes/**"],
	"pathDeny": [
		/* 🙂 */ "*.pem", // private
		".env",
		"*.key"
	],
	"tools": [{"writes": false, "name": "read", "args": {
		"required": ["path"],
		"properties": {"path": {"type": "string"}, "é": {"type": "string", "format": "date-time"}}
	}}]
}"#;

const CARDS: [(&str, &str, &str); 2] =
    [("card.yaml", YAML, FIXED_YAML), ("card.json", JSON, FIXED_JSON)];

fn read(folder: &Folder, file: &str) -> String {
    fs::read_to_string(folder.path().join(file)).unwrap()
}

/// A card with these lines, and a tool that takes a path.
fn card(lines: &str) -> String {
    let tool =
        "{name: read, writes: false, args: {properties: {path: {type: string}}, required: [path]}}";
    format!("name: notes\ndenied: [shell]\n{lines}\ntools: [{tool}]\n")
}

fn fixed(text: &str) -> String {
    let folder = Folder::new().with("card.yaml", text);
    folder.run(&["lint", "--fix", "card.yaml"]);
    read(&folder, "card.yaml")
}

#[test]
fn only_the_mistakes_change_and_the_result_is_clean_no_wider_and_final() {
    for (file, before, after) in CARDS {
        let folder = Folder::new().with(file, before);
        assert_eq!(folder.run(&["lint", "--strict", file]).code, 1);
        assert_eq!(read(&folder, file), before);
        let ended = folder.run(&["lint", "--fix", "--strict", file]);
        assert_eq!(read(&folder, file), after);
        assert_eq!((ended.code, ended.out.trim()), (0, "1 card: no findings."));
        assert!(ended.err.contains(&format!("fixed {file}: write `*.pem`")), "{ended:?}");
        let found = compare(&Card::parse(before).unwrap(), &Card::parse(after).unwrap());
        assert!(!found.may_grant_more() && !found.changes().is_empty(), "{found}");
        let again = folder.run(&["lint", "--fix", file]);
        assert_eq!((again.err.as_str(), read(&folder, file).as_str()), ("", after));
    }
}

#[test]
fn line_ends_and_encodings_stay() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (file, before, after) in CARDS {
        for (encode, end) in encodings.iter().flat_map(|it| ["\n", "\r\n", "\r"].map(|e| (it, e))) {
            let folder = Folder::new().with(file, encode(&before.replace('\n', end)));
            let ended = folder.run(&["lint", "--fix", file]);
            let bytes = fs::read(folder.path().join(file)).unwrap();
            assert!(bytes == encode(&after.replace('\n', end)), "{file} {end:?} {ended:?}");
        }
    }
}

#[test]
fn mixed_line_ends_each_stay() {
    let mixed = |text: &str| text.replacen('\n', "\r\n", 3);
    assert_eq!(fixed(&mixed(YAML)), mixed(FIXED_YAML));
}

#[test]
fn a_comment_in_what_is_removed_stays() {
    let before = card("pathAllow: [notes/**]\nwaive:\n  # Why.\n  unknown-key: Once. # Ask.");
    assert_eq!(fixed(&before), card("pathAllow: [notes/**]\n# Why.\n# Ask."));
}

#[test]
fn what_would_grant_more_or_is_a_guess_is_only_suggested() {
    let before = card("pathAllow: [notes/.txt, 'a/*.md, b/*.md']\npathDeny: [.pem]");
    let folder = Folder::new().with("card.yaml", &before);
    let ended = folder.run(&["lint", "--fix", "--strict", "card.yaml"]);
    assert_eq!(read(&folder, "card.yaml"), before.replace(".pem", "'*.pem'"));
    assert!(ended.out.contains("suggestion: write `a/*.md`, `b/*.md`"), "{}", ended.out);
    assert_eq!(ended.code, 1);
}

#[test]
fn a_value_that_an_alias_shares_is_not_changed_for_both() {
    let before = card("pathDeny: [&key .pem]\npathAllow: [notes/**, *key]");
    assert_eq!(fixed(&before), before);
}

#[test]
fn a_card_that_does_not_load_is_left_and_the_others_are_fixed() {
    let broken = YAML.replace("denied:", "denyed:");
    let folder = Folder::new().with("a.yaml", &broken).with("b.yaml", YAML);
    let ended = folder.run(&["lint", "--fix", "."]);
    assert!(ended.code == 1 && ended.out.contains("denyed"), "{ended:?}");
    assert_eq!((read(&folder, "a.yaml"), read(&folder, "b.yaml")), (broken, FIXED_YAML.into()));
}

#[test]
fn a_base_is_edited_only_if_it_is_named_and_no_wider_alone() {
    let base = "name: base\npathDeny: ['.env, keys/*', '.pem']\n";
    let own = card("extends: ../base.yaml\npathAllow: [notes/**]\npathDeny: ['.key']");
    let folder = Folder::new().with("base.yaml", base).with("team/card.yaml", &own);
    folder.run(&["lint", "--fix", "team/card.yaml"]);
    assert_eq!(read(&folder, "team/card.yaml"), own.replace(".key", "*.key"));
    assert_eq!(read(&folder, "base.yaml"), base);
    let ended = folder.run(&["lint", "--fix", "team/card.yaml", "base.yaml"]);
    // Of a base, `diff` accepts only a pattern that is added.
    assert_eq!(read(&folder, "base.yaml"), base.replace("*', ", "*', '.env', 'keys/*', "));
    assert!(ended.out.contains("fix: write `*.pem`"), "{}", ended.out);
    assert_eq!(ended.err.matches("fixed").count(), 1, "{}", ended.err);
}

#[test]
fn one_run_makes_any_number_of_fixes() {
    let with = |waiver: &str| {
        let tool = |n| format!("  - {{name: get_{n}, writes: false{waiver}}}\n");
        format!("name: many\ndenied: [shell]\ntools:\n{}", String::from_iter((0..200).map(tool)))
    };
    assert_eq!(fixed(&with(", waive: {unknown-key: Once., unknown-name: Too.}")), with(""));
}

#[cfg(unix)]
#[test]
fn the_file_is_replaced_whole_and_keeps_its_mode_and_links() {
    use std::io::read_to_string;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new().with("real.yaml", YAML);
    let (real, link) = (folder.path().join("real.yaml"), folder.path().join("link.yaml"));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.yaml", &link).unwrap();
    let reader = fs::File::open(&real).unwrap();
    assert_eq!(folder.run(&["lint", "--fix", "link.yaml"]).code, 0);
    assert_eq!(read_to_string(reader).unwrap(), YAML, "an earlier reader sees none of the write");
    assert_eq!(read(&folder, "real.yaml"), FIXED_YAML);
    assert!(link.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let folder = Folder::new().with("card.yaml", YAML);
    let file = folder.path().join("card.yaml");
    let mut permissions = file.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&file, permissions).unwrap();
    let ended = folder.run(&["lint", "--fix", "card.yaml"]);
    assert!(ended.code == 2 && ended.err.contains("it is read-only"), "{ended:?}");
    assert_eq!(read(&folder, "card.yaml"), YAML);
}

/// Makes the replacements of one SARIF fix, as a viewer would.
fn replaced(text: &str, fix: &Value) -> String {
    let mut chars = Vec::from_iter(text.chars());
    for replacement in fix["artifactChanges"][0]["replacements"].as_array().unwrap().iter().rev() {
        let at = |end: &str| {
            let number = |unit| replacement["deletedRegion"][format!("{end}{unit}")].as_u64();
            let [line, column] = ["Line", "Column"].map(|it| number(it).unwrap() as usize - 1);
            let earlier = text.split_inclusive('\n').take(line);
            earlier.map(|it| it.chars().count()).sum::<usize>() + column
        };
        let new = replacement["insertedContent"]["text"].as_str().unwrap();
        chars.splice(at("start")..at("end"), new.chars());
    }
    chars.into_iter().collect()
}

#[test]
fn sarif_has_the_fixes_and_after_fix_the_suggestions_that_are_left() {
    let before = card("pathAllow: ['é🙂/**', 'a/*.md, b/*.md']\npathDeny: ['.pem']");
    let folder = Folder::new().with("card.yaml", &before);
    let fixes = |options: &[&str]| {
        let out = folder.run(&[&["lint", "--format", "sarif", "card.yaml"], options].concat()).out;
        let log: Value = serde_json::from_str(&out).unwrap();
        let results = log["runs"][0]["results"].as_array().unwrap().iter();
        Vec::from_iter(results.filter_map(|it| it["fixes"].as_array()).flatten().cloned())
    };
    let [suggestion, fix] = fixes(&[]).try_into().unwrap();
    assert_eq!(fix["properties"], json!({"certain": true}));
    assert_eq!(fix["artifactChanges"][0]["artifactLocation"]["uri"], "card.yaml");
    assert_eq!(replaced(&before, &fix), before.replace(".pem", "*.pem"));
    assert_eq!(suggestion["properties"], json!({"certain": false}));
    assert_eq!(replaced(&before, &suggestion), before.replace("md, b", "md', 'b"));
    assert_eq!(fixes(&["--fix"]), [suggestion]);
}
