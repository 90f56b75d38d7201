//! Any edits to any text, as the language server follows them.

use std::path::Path;

use capcard::internal::{Lines, Position, Workspace};
use serde_json::json;

use super::assert_plain;

/// The text comes first. After each `§` come a line, a column, how many lines and how many columns
/// are replaced, as one character each, and then what replaces them.
pub fn edits(input: &str) {
    let mut pieces = input.split('§');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let name = if text.starts_with('{') { "card.json" } else { "card.yaml" };
    let (path, mut workspace) = (Path::new("no-such-folder").join(name), Workspace::default());
    for edit in pieces.take(4) {
        let mut characters = edit.chars();
        let mut number = || characters.next().map_or(0, |c| u32::from(c) ^ u32::from('0'));
        let (line, column) = (number(), number());
        let (start, end) = (at(line, column), at(line + number(), column + number()));
        let lines = Lines::new(text.clone());
        text.replace_range(lines.offset(start)..lines.offset(end), characters.as_str());
        workspace.set(&path, text.clone());
        let typed = u32::try_from(characters.as_str().encode_utf16().count()).unwrap();
        inspect(&workspace, &path, &Lines::new(text.clone()), at(line, column + typed));
    }
}

fn at(line: u32, character: u32) -> Position {
    serde_json::from_value(json!({"line": line, "character": character})).unwrap()
}

/// Every range that an editor is sent runs forwards, and every answer comes without a panic.
fn inspect(workspace: &Workspace, path: &Path, lines: &Lines, cursor: Position) {
    for found in workspace.diagnostics(path).iter().take(8) {
        assert_plain(found.message());
        let (start, end) = ((found.line(), found.column()), found.end());
        assert!(lines.position(start) <= lines.position(end), "{found:?}");
        for edit in found.fixes().iter().flat_map(|fix| fix.edits()) {
            assert!(lines.position(edit.start()) <= lines.position(edit.end()), "{found:?}");
        }
    }
    if let Some(([start, end], _)) = workspace.complete(path, cursor) {
        assert!(start <= end, "{start:?} to {end:?}");
    }
    workspace.hover(path, cursor);
    for (_, [start, end]) in workspace.definition(path, cursor) {
        assert!(start <= end, "{start:?} to {end:?}");
    }
}
