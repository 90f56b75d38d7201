//! Files as people and editors save them: the same result, or a message that names the cause.

use capcard::Card;

use super::Folder;

const JSON: &str = r#"{
  "name": "café",
  "denied": ["shell"],
  "tools": [{"name": "pay", "writes": true, "args": {"properties": {"n": {"maximum": 5}}}}]
}
"#;
const YAML: &str = "name: café
denied:
  - shell
tools:
  - name: pay
    writes: true
    args: {properties: {n: {maximum: 5}}}
";
const EVENTS: &str = r#"{"user": "café"}
{"tool": "pay", "arguments": {"n": 5}, "source": "user"}
{"tool": "shell"}
"#;

fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
    };
    let texts = [
        text.replace('\n', "\r\n"),
        text.replacen('\n', "\r\n", 1),
        text.replace('\n', "  \n"),
        text.replacen('\n', "\n   \n", 1),
        text.trim_end().to_owned(),
        text.replace("5}", "5.0}"),
        format!("\u{feff}{text}\n\n"),
    ];
    let texts = texts.into_iter().map(String::into_bytes);
    texts.chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]).collect()
}

fn load(file: &str, content: impl AsRef<[u8]>) -> Result<Card, String> {
    let folder = Folder::new().with(file, content);
    Card::load(folder.path().join(file)).map_err(|error| error.to_string())
}

fn replay(events: impl AsRef<[u8]>) -> super::Ended {
    let folder = Folder::new().with("card.json", JSON).with("events.jsonl", events);
    folder.run(&["replay", "card.json", "events.jsonl", "--format", "json"])
}

#[test]
fn a_card_is_the_same_however_it_is_saved() {
    let expected = Card::parse(JSON).unwrap();
    let json = [
        JSON.replace('\n', "\r"),
        JSON.replace('\n', ""),
        JSON.replace("]\n}", "],\n}"),
        JSON.replace('é', "\\u00e9"),
        format!("// a note\n{JSON}"),
    ];
    let yaml = [
        YAML.replace('\n', "\r"),
        YAML.replace("true", "True"),
        YAML.replace("shell", "shell # never"),
        format!("---\n{YAML}"),
    ];
    for (file, text, own) in [("my card.JSON", JSON, &json[..]), ("карта.YAML", YAML, &yaml[..])]
    {
        for form in saved_forms(text).into_iter().chain(own.iter().map(|it| it.clone().into())) {
            let shown = String::from_utf8_lossy(&form);
            assert_eq!(load(file, &form).unwrap().digest(), expected.digest(), "{shown}");
        }
    }
}

#[test]
fn a_card_that_cannot_be_read_says_why() {
    for (file, text, words) in [
        ("c.json", String::new(), "empty"),
        ("c.json", JSON.replace('5', "\"5\""), "`maximum`"),
        ("c.json", JSON.replace('5', "NaN"), "NaN"),
        ("c.json", JSON.replace("denied", "Denied"), "did you mean `denied`"),
        ("c.yaml", format!("```yaml\n{YAML}```\n"), "Markdown"),
        ("c.yaml", YAML.replace("    writes", "\twrites"), "tab"),
        ("c.yaml", YAML.replace("true", "yes"), "`true` or `false`"),
        ("c.yaml", YAML.replace("name: café", "name:\u{a0}café"), "no-break"),
        ("c.yaml", YAML.replace("- shell", "- \u{a0}shell"), "no-break"),
        ("c.yaml", YAML.replace("- shell", "- shell\u{3000}"), "no-break"),
        ("c.yaml", YAML.replace("- shell", "-\u{a0}shell"), "no-break"),
        ("c.yaml", YAML.replace("{n: ", "{\u{a0}n: "), "no-break"),
    ] {
        let message = load(file, &text).unwrap_err();
        assert!(message.contains(words), "{words}\n{message}");
    }
    let latin1: Vec<u8> = YAML.chars().map(|c| c as u8).collect();
    assert!(load("c.yaml", latin1).unwrap_err().contains("Windows-1252"));
}

#[test]
fn a_transcript_is_the_same_however_it_is_saved() {
    let expected = replay(EVENTS).out;
    assert!(expected.contains("\"allow\"") && expected.contains("\"denied\""), "{expected}");
    for form in saved_forms(EVENTS) {
        assert_eq!(replay(&form).out, expected, "{}", String::from_utf8_lossy(&form));
    }
}
