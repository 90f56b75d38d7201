//! Diagnostics and their fixes, in the protocol's terms.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capcard::internal::{Lines, Workspace, real_path};
use capcard::{Diagnostic, Severity};
use serde_json::{Value, json};

use super::wire::{Range, uri_of};

pub(super) struct Finding {
    pub(super) uri: String,
    pub(super) range: Range,
    /// As it is published.
    pub(super) shown: Value,
    diagnostic: Diagnostic,
}

/// Turns the places that the library names into the editor's, reading each file once.
pub(super) struct Places<'s> {
    workspace: &'s Workspace,
    /// The editor's own spelling of each open file's URI, by its real path.
    open: HashMap<PathBuf, &'s str>,
    read: HashMap<String, Option<(String, Arc<Lines>)>>,
}

impl<'s> Places<'s> {
    pub(super) fn new(
        workspace: &'s Workspace,
        open: impl Iterator<Item = (&'s str, &'s Path)>,
    ) -> Self {
        let open = open.map(|(uri, path)| (real_path(path), uri)).collect();
        Self { workspace, open, read: HashMap::new() }
    }

    pub(super) fn uri(&self, path: &Path) -> Option<String> {
        self.open.get(&real_path(path)).map(|&uri| uri.to_owned()).or_else(|| uri_of(path))
    }

    fn file(&mut self, name: &str) -> Option<(String, Arc<Lines>)> {
        if !self.read.contains_key(name) {
            let path = Path::new(name);
            self.read.insert(name.to_owned(), self.uri(path).zip(self.workspace.lines(path)));
        }
        self.read.get(name)?.clone()
    }

    fn place(&mut self, file: &str, ends: [(usize, usize); 2]) -> Option<(String, Range)> {
        let (uri, lines) = self.file(file)?;
        Some((uri, ends.map(|end| lines.position(end)).into()))
    }

    pub(super) fn finding(&mut self, diagnostic: Diagnostic) -> Option<Finding> {
        let start = (diagnostic.line(), diagnostic.column());
        let (uri, range) = self.place(diagnostic.file(), [start, diagnostic.end()])?;
        let related = diagnostic.related_locations().filter_map(|it| {
            let (uri, range) = self.place(it.file(), [(it.line(), it.column()); 2])?;
            Some(json!({"location": {"uri": uri, "range": range}, "message": it.label()}))
        });
        let help = diagnostic.help().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
        let severity = match diagnostic.severity() {
            Severity::Error => 1,
            Severity::Warning => 2,
            _ => 3,
        };
        let shown = json!({
            "range": range,
            "severity": severity,
            "code": diagnostic.code(),
            "source": "capcard",
            "message": format!("{}{help}", diagnostic.message()),
            "relatedInformation": related.collect::<Vec<_>>(),
        });
        Some(Finding { uri, range, shown, diagnostic })
    }

    /// A finding's fixes, as code actions.
    pub(super) fn actions(&mut self, finding: &Finding) -> Vec<Value> {
        let actions = finding.diagnostic.fixes().into_iter().filter_map(|fix| {
            let mut changes = BTreeMap::<_, Vec<_>>::new();
            for edit in fix.edits() {
                let (uri, range) = self.place(edit.file(), [edit.start(), edit.end()])?;
                let has_crlf = self.file(edit.file())?.1.text().contains("\r\n");
                let text = edit.text().replace('\n', if has_crlf { "\r\n" } else { "\n" });
                changes.entry(uri).or_default().push(json!({"range": range, "newText": text}));
            }
            Some(json!({
                "title": fix.title(),
                "kind": "quickfix",
                "diagnostics": [finding.shown],
                "isPreferred": fix.is_certain(),
                "edit": {"changes": changes},
            }))
        });
        actions.collect()
    }
}
