//! What the thing under the cursor means, and where it is defined.

use std::path::{Path, PathBuf};

use super::cursor::{Cursor, Role};
use super::expression::{Scan, is_word};
use super::keys::{keys, values};
use super::lines::Position;
use super::scope::{Scope, name_of};
use super::workspace::{File, Workspace};
use crate::base::text::{clip, quoted};
use crate::syntax::{Node, Span};

type Target = (PathBuf, [Position; 2]);

impl Workspace {
    /// Plain text on a key's meaning, an expression's type, or the tools that a selector picks.
    pub fn hover(&self, path: &Path, at: Position) -> Option<String> {
        let (scope, cursor) = self.under(path, at)?;
        let (path, text) = (cursor.path(), cursor.text());
        let about = match (cursor.role(), &*path) {
            (Role::Expression, _) => type_at(&scope, &cursor)?,
            (Role::Selector | Role::Tool, _) => selection(&scope, &text),
            (Role::Definition, [_, position, _]) => {
                scope.description(scope.tools().get(position.parse::<usize>().ok()?)?).to_owned()
            }
            (_, ["groups"]) if cursor.is_key => selection(&scope, &format!("@{text}")),
            (_, ["facts"]) if cursor.is_key => fact(&scope, &text)?,
            (Role::Fact, _) => fact(&scope, &text)?,
            (Role::Pattern, _) => fact(&scope, &cursor.placeholder()?.concat())?,
            (_, ["let"]) if cursor.is_key => typed(&scope, &path, &text, &text)?,
            _ if cursor.is_key => keys(&path).into_iter().find(|it| it.0 == text)?.1.to_owned(),
            _ => values(&path).into_iter().find(|it| it.0 == text)?.1.to_owned(),
        };
        Some(about).filter(|it| !it.is_empty())
    }

    /// Where the `let`, fact, group, tool, mark, approvers or file at `at` is defined.
    pub fn definition(&self, path: &Path, at: Position) -> Vec<(PathBuf, [Position; 2])> {
        let Some((scope, cursor)) = self.under(path, at) else { return Vec::new() };
        let text = cursor.text();
        let found = match (cursor.role(), text.strip_prefix('@')) {
            (Role::Expression, _) => name_in_expression(&scope, &cursor),
            (Role::Selector, Some(group)) => entry(&scope, "groups", group),
            (Role::Selector | Role::Tool, _) => {
                return scope.select(&text).into_iter().filter_map(|it| tool(&scope, it)).collect();
            }
            (Role::Definition, _) => scope
                .definition(&text)
                .and_then(|(file, it)| Some(target(file, it.get("name")?.span))),
            (Role::Approvers, _) => entry(&scope, "approvers", &text),
            (Role::Fact, _) => entry(&scope, "facts", &text),
            (Role::Pattern, _) => {
                cursor.placeholder().and_then(|name| entry(&scope, "facts", &name.concat()))
            }
            (Role::File, _) => {
                self.file(&scope.file.beside(&text)).map(|file| target(&file, Span::TOP))
            }
            _ => None,
        };
        found.into_iter().collect()
    }

    fn under(&self, path: &Path, at: Position) -> Option<(Scope, Cursor)> {
        let scope = Scope::new(self, path)?;
        let (text, offset) = (scope.file.lines.text(), scope.file.lines.offset(at));
        let (before, after) = text.split_at_checked(offset)?;
        // On an opening quote, what is meant is the text inside it.
        let is_opening = after.starts_with(['"', '\''])
            && (before.is_empty() || before.ends_with([' ', '\n', ':', ',', '[', '{', '(']));
        let cursor = Cursor::find(path, text, offset + usize::from(is_opening))?;
        Some((scope, cursor)).filter(|(_, cursor)| !cursor.text().is_empty())
    }
}

fn target(file: &File, span: Span) -> Target {
    let position = |offset| {
        let span = file.source.span(offset..offset);
        file.lines.position((span.line as usize, file.source.column(span)))
    };
    (file.path.clone(), [span.range().start, span.range().end].map(position))
}

fn entry(scope: &Scope, key: &str, name: &str) -> Option<Target> {
    let (found, _) = scope.entries(key).iter().find(|(it, _)| it.value == name)?;
    Some(target(&scope.file, found.span))
}

fn tool(scope: &Scope, entry: &Node) -> Option<Target> {
    Some(target(&scope.tools_file, entry.get("name")?.span))
}

fn name_in_expression(scope: &Scope, cursor: &Cursor) -> Option<Target> {
    let (text, at) = (cursor.text(), cursor.before.len());
    let scan = Scan::new(&text);
    if let Some(string) = scan.string_at(at) {
        let name = scan.slice(string.clone());
        return match scan.function_before(string.start - 1)? {
            "called" => tool(scope, scope.tools().iter().find(|it| name_of(it) == name)?),
            "marked" => entry(scope, "marks", name),
            _ => None,
        };
    }
    let word = scan.word_at(at);
    let name = scan.slice(word.clone());
    let is_parameter = matches!(*cursor.path(),
        ["let", signature] if signature.split(|c| !is_word(c)).skip(1).any(|it| it == name));
    let span = match scan.receiver(word.start) {
        Some("facts") => return entry(scope, "facts", name),
        None if name == "facts" => {
            return entry(scope, "facts", scan.slice(scan.word_at(word.end + 1)));
        }
        Some("seen") => scope.remembered().find(|it| it.value == name)?.span,
        Some(_) => return None,
        None if is_parameter || scan.binders(at).iter().any(|it| it.1.contains(&name)) => {
            return None;
        }
        None => scope.lets().all.iter().find(|it| it.name == name)?.span,
    };
    Some(target(&scope.file, span))
}

fn selection(scope: &Scope, selector: &str) -> String {
    let (tools, selector) = (scope.select(selector), quoted(selector));
    let names: Vec<_> = tools.iter().map(|it| quoted(name_of(it))).collect();
    match &*names {
        [] if scope.tools().is_empty() => {
            "Open a card with `tools` to see what this selects.".into()
        }
        [] => format!("{selector} selects no granted tool."),
        [only] => format!("{selector} selects 1 tool: {only}."),
        _ => format!("{selector} selects {} tools: {}.", names.len(), names.join(", ")),
    }
}

/// The type of the name, the field or the call under the cursor, or else of the whole expression.
fn type_at(scope: &Scope, cursor: &Cursor) -> Option<String> {
    let (text, at, path) = (cursor.text(), cursor.before.len(), cursor.path());
    let scan = Scan::new(&text);
    let mut word = scan.word_at(at);
    if word.is_empty() || scan.string_at(at).is_some() {
        return typed(scope, &path, &text, &text);
    }
    if matches!(scan.operand_before(word.end), "facts" | "seen") {
        word = scan.word_at(word.end + 1);
    }
    let part = scan.operand_before(scan.past_call(word.end));
    typed(scope, &path, part, &scan.with_locals(part, word.start))
}

fn fact(scope: &Scope, name: &str) -> Option<String> {
    let expression = format!("facts.{name}");
    typed(scope, &[], &expression, &expression)
}

fn typed(scope: &Scope, path: &[&str], shown: &str, expression: &str) -> Option<String> {
    let types = scope.inspect(path, expression);
    let (mut kinds, mut choices) = (Vec::new(), Vec::new());
    for found in &types {
        kinds.push(found.kind.as_str());
        choices.extend(found.choices.iter().map(ToString::to_string));
    }
    kinds.sort_unstable();
    kinds.dedup();
    choices.sort_unstable();
    choices.dedup();
    let mut about = format!("{} is {}", quoted(shown), kinds.join(", or "));
    if !choices.is_empty() {
        about = format!("{about}: one of {}", clip(&choices.join(", "), 400));
    }
    Some(match &types.first()?.description {
        Some(description) => format!("{about}.\n\n{description}"),
        None => format!("{about}."),
    })
}
