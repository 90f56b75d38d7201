//! Findings as a SARIF 2.1.0 log.

use std::collections::BTreeSet;
use std::path::Path;

use capcard::internal::clip;
use capcard::lint::explain;
use capcard::{Diagnostic, Fix, TextEdit};
use serde_json::{Value, json};

pub(super) fn log(found: &[Diagnostic], unreadable: &[Diagnostic]) -> Value {
    let codes = Vec::from_iter(found.iter().map(Diagnostic::code).collect::<BTreeSet<_>>());
    let results =
        found.iter().map(|it| result(it, codes.partition_point(|&code| code < it.code())));
    let failures =
        unreadable.iter().map(|it| json!({"level": "error", "message": {"text": it.message()}}));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "capcard",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(codes.iter().map(|code| rule(code))),
            }},
            "invocations": [{
                "executionSuccessful": unreadable.is_empty(),
                "toolExecutionNotifications": Value::from_iter(failures),
            }],
            "columnKind": "unicodeCodePoints",
            "results": Value::from_iter(results),
        }],
    })
}

fn rule(code: &str) -> Value {
    /// GitHub shows no more than 1,000 characters.
    const LONGEST_DESCRIPTION: usize = 999;
    let Some(known) = explain(code) else {
        let text = json!({"text": code});
        return json!({"id": code, "shortDescription": text, "fullDescription": text, "help": text});
    };
    let description = format!("{} {}", known.summary(), known.explanation());
    json!({
        "id": code,
        "shortDescription": {"text": known.summary()},
        "fullDescription": {"text": clip(description.trim_end(), LONGEST_DESCRIPTION)},
        "help": {"text": known.to_string(), "markdown": known.to_string()},
        "defaultConfiguration": {"level": known.severity()},
    })
}

fn result(found: &Diagnostic, rule: usize) -> Value {
    let place = |file, region| json!({"artifactLocation": {"uri": uri(file)}, "region": region});
    let related = found.related_locations().enumerate().map(|(id, it)| {
        let place = place(it.file(), json!({"startLine": it.line(), "startColumn": it.column()}));
        json!({"id": id, "physicalLocation": place, "message": {"text": it.label()}})
    });
    let (end_line, end_column) = found.end();
    let region = json!({
        "startLine": found.line(), "startColumn": found.column(),
        "endLine": end_line, "endColumn": end_column,
    });
    let help = found.help().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let mut result = json!({
        "ruleId": found.code(),
        "ruleIndex": rule,
        "level": found.severity(),
        "message": {"text": format!("{}{help}", found.message())},
        "locations": [{"physicalLocation": place(found.file(), region)}],
        "relatedLocations": Value::from_iter(related),
    });
    let fixes = Vec::from_iter(found.fixes().iter().map(fix));
    if let Some(result) = result.as_object_mut().filter(|_| !fixes.is_empty()) {
        result.insert("fixes".into(), fixes.into());
    }
    result
}

fn fix(fix: &Fix) -> Value {
    let replacement = |edit: &TextEdit| {
        let (start, end) = (edit.start(), edit.end());
        let region = json!({"startLine": start.0, "startColumn": start.1, "endLine": end.0, "endColumn": end.1});
        json!({"deletedRegion": region, "insertedContent": {"text": edit.text()}})
    };
    let changes = fix.edits().chunk_by(|a, b| a.file() == b.file()).map(|edits| {
        json!({
            "artifactLocation": {"uri": edits.first().map(|edit| uri(edit.file()))},
            "replacements": Value::from_iter(edits.iter().map(replacement)),
        })
    });
    json!({
        "description": {"text": fix.title()},
        "artifactChanges": Value::from_iter(changes),
        "properties": {"certain": fix.is_certain()},
    })
}

/// A relative path stays relative, which is how code scanning finds a file in a repository.
fn uri(file: &str) -> String {
    let is_absolute = Path::new(file).is_absolute();
    let path = file.replace(std::path::MAIN_SEPARATOR, "/");
    let encoded = path.trim_start_matches("./").trim_start_matches('/').bytes().map(|byte| {
        let is_plain = byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte);
        match is_plain || (is_absolute && byte == b':') {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        }
    });
    format!("{}{}", if is_absolute { "file:///" } else { "" }, encoded.collect::<String>())
}
