//! Answers each message, and keeps the published diagnostics up to date.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use capcard::internal::{CompletionKind, Lines, Position, Workspace, mend, real_path};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::disk::Stamps;
use super::findings::{Finding, Places};
use super::wire::{Range, path_of};

#[derive(PartialEq, Eq)]
enum Stage {
    Starting,
    Serving,
    ShutDown,
}

#[derive(Default)]
struct Document {
    path: PathBuf,
    version: Option<i64>,
    /// Whether its text changed since it was last checked.
    is_edited: bool,
    /// The real paths of the files that its findings depend on.
    files: Stamps,
    /// Some may be in its bases and definitions.
    findings: Vec<Finding>,
}

pub(super) struct Server<W> {
    out: W,
    stage: Stage,
    workspace: Workspace,
    /// By their URIs.
    documents: BTreeMap<String, Document>,
    /// The real paths of the files that changed since diagnostics were last published.
    changed: BTreeSet<PathBuf>,
    /// The URIs whose diagnostics are to be published.
    outdated: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Change {
    range: Option<Range>,
    text: String,
}

type Refusal = (ErrorCode, String);

fn param<T: DeserializeOwned>(params: &Value, pointer: &str) -> Result<T, Refusal> {
    let invalid = |error| (ErrorCode::InvalidParams, format!("{pointer}: {error}"));
    T::deserialize(params.pointer(pointer).unwrap_or(&Value::Null)).map_err(invalid)
}

impl<W: Write> Server<W> {
    pub(super) fn new(bases: Vec<PathBuf>, out: W) -> Self {
        let (documents, changed, outdated) = Default::default();
        let workspace = Workspace::new(bases);
        Self { out, stage: Stage::Starting, workspace, documents, changed, outdated }
    }

    pub(super) fn is_shut_down(&self) -> bool {
        self.stage == Stage::ShutDown
    }

    /// Breaks once the editor says `exit`.
    pub(super) fn receive(&mut self, body: &[u8]) -> io::Result<ControlFlow<()>> {
        let Ok(message) = serde_json::from_str::<Value>(&mend(body)) else {
            self.refuse(&Value::Null, ErrorCode::ParseError, "the message is not JSON")?;
            return Ok(ControlFlow::Continue(()));
        };
        let id = message.get("id").cloned().unwrap_or_default();
        match serde_json::from_value(message) {
            Ok(Message::Request(request)) => self.respond(request)?,
            Ok(Message::Notification(Notification { method, params })) if id.is_null() => {
                if method == "exit" {
                    return Ok(ControlFlow::Break(()));
                }
                if let Err((_, why)) = self.guarded(|server| server.take_note(&method, &params)) {
                    let message = format!("{method} was ignored: {why}");
                    self.notify("window/logMessage", json!({"type": 2, "message": message}))?;
                }
            }
            Ok(Message::Response(_)) => {}
            _ => self.refuse(&id, ErrorCode::InvalidRequest, "the message is not a request")?,
        }
        Ok(ControlFlow::Continue(()))
    }

    /// A bug that one text brings out must not cost the editor its server.
    fn guarded<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let failed = |_| Err((ErrorCode::InternalError, "capcard failed; see its log".to_owned()));
        catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(failed)
    }

    /// Answers a message whose id a [`Response`] cannot hold.
    fn refuse(&mut self, id: &Value, code: ErrorCode, message: &str) -> io::Result<()> {
        let error = json!({"code": code as i32, "message": message});
        let body = json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string();
        write!(self.out, "Content-Length: {}\r\n\r\n{body}", body.len())?;
        self.out.flush()
    }

    fn notify(&mut self, method: &str, params: Value) -> io::Result<()> {
        Message::from(Notification { method: method.to_owned(), params }).write(&mut self.out)
    }

    fn respond(&mut self, Request { id, method, params }: Request) -> io::Result<()> {
        self.publish()?;
        let response = match self.guarded(|server| server.answer(&method, &params)) {
            Ok(result) => Response::new_ok(id, result),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        };
        Message::from(response).write(&mut self.out)
    }

    fn answer(&mut self, method: &str, params: &Value) -> Result<Value, Refusal> {
        let uri = || param::<String>(params, "/textDocument/uri");
        let place = || Ok((path_of(&uri()?), param::<Position>(params, "/position")?));
        match (&self.stage, method) {
            (Stage::Starting, "initialize") => {
                self.stage = Stage::Serving;
                Ok(introduction())
            }
            (Stage::Starting, _) => {
                Err((ErrorCode::ServerNotInitialized, "`initialize` comes first".into()))
            }
            (Stage::ShutDown, _) => {
                Err((ErrorCode::InvalidRequest, "the server has shut down".into()))
            }
            (_, "initialize") => {
                Err((ErrorCode::InvalidRequest, "the server is initialized already".into()))
            }
            (_, "shutdown") => {
                self.stage = Stage::ShutDown;
                Ok(Value::Null)
            }
            (_, "textDocument/completion") => place().map(|(path, at)| self.complete(&path, at)),
            (_, "textDocument/hover") => place().map(|(path, at)| {
                // As plain text, so that a server's description cannot load an image or pose as a link.
                let contents = |text| json!({"contents": {"kind": "plaintext", "value": text}});
                self.workspace.hover(&path, at).map_or(Value::Null, contents)
            }),
            (_, "textDocument/definition") => place().map(|(path, at)| self.definition(&path, at)),
            (_, "textDocument/codeAction") => {
                let only: Option<Vec<String>> = param(params, "/context/only")?;
                let is_wanted = only.is_none_or(|kinds| kinds.iter().any(|it| it == "quickfix"));
                let (uri, range) = (uri()?, param(params, "/range")?);
                Ok(if is_wanted { self.actions(&uri, range) } else { json!([]) })
            }
            _ => Err((ErrorCode::MethodNotFound, format!("there is no method {method}"))),
        }
    }

    fn take_note(&mut self, method: &str, params: &Value) -> Result<(), Refusal> {
        if self.stage != Stage::Serving {
            return Ok(());
        }
        let uri = || param::<String>(params, "/textDocument/uri");
        let version = params.pointer("/textDocument/version").and_then(Value::as_i64);
        match method {
            "textDocument/didOpen" => {
                self.set(uri()?, version, param(params, "/textDocument/text")?)
            }
            "textDocument/didChange" => {
                let (uri, changes) = (uri()?, param::<Vec<Change>>(params, "/contentChanges")?);
                let open = self.documents.get(&uri).and_then(|it| self.workspace.lines(&it.path));
                if let Some(lines) = open {
                    self.set(uri, version, changes.into_iter().fold(lines.text().into(), apply));
                }
            }
            "textDocument/didClose" => self.close(uri()?),
            "textDocument/didSave" => _ = self.changed.insert(real_path(&path_of(&uri()?))),
            "workspace/didChangeWatchedFiles" => {
                for change in param::<Vec<Value>>(params, "/changes")? {
                    self.changed.insert(real_path(&path_of(&param::<String>(&change, "/uri")?)));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn set(&mut self, uri: String, version: Option<i64>, text: String) {
        let path = path_of(&uri);
        self.workspace.set(&path, text);
        self.changed.insert(real_path(&path));
        let document = self.documents.entry(uri).or_default();
        (document.path, document.version, document.is_edited) = (path, version, true);
    }

    fn close(&mut self, uri: String) {
        let Some(document) = self.documents.remove(&uri) else { return };
        self.workspace.close(&document.path);
        self.changed.insert(real_path(&document.path));
        self.outdated.extend(document.findings.into_iter().map(|it| it.uri).chain([uri]));
    }

    fn places(&self) -> Places<'_> {
        let open = self.documents.iter().map(|(uri, it)| (uri.as_str(), it.path.as_path()));
        Places::new(&self.workspace, open)
    }

    /// Checks the cards that use a file that changed, and sends what is new.
    pub(super) fn publish(&mut self) -> io::Result<()> {
        let changed = std::mem::take(&mut self.changed);
        let is_stale = |it: &Document| {
            it.is_edited || changed.iter().any(|path| it.files.has(path)) || it.files.are_outdated()
        };
        let stale = self.documents.iter().filter(|(_, it)| !self.is_shut_down() && is_stale(it));
        for (uri, path) in stale.map(|(uri, it)| (uri.clone(), it.path.clone())).collect::<Vec<_>>()
        {
            let files = self.guarded(|server| Ok(Stamps::of(server.workspace.files_of(&path))));
            let checked = self.guarded(|server| {
                let (mut places, found) = (server.places(), server.workspace.diagnostics(&path));
                Ok(found.into_iter().filter_map(|it| places.finding(it)).collect::<Vec<_>>())
            });
            let Some(document) = self.documents.get_mut(&uri) else { continue };
            (document.files, document.is_edited) = (files.unwrap_or_default(), false);
            let Ok(findings) = checked else { continue };
            let touched = document.findings.iter().chain(&findings).map(|it| it.uri.clone());
            self.outdated.extend(touched.chain([uri]));
            document.findings = findings;
        }
        for uri in std::mem::take(&mut self.outdated) {
            let shown: Vec<_> = self.findings_in(&uri).map(|it| &it.shown).collect();
            let mut params = json!({"uri": uri, "diagnostics": shown});
            if let Some(version) = self.documents.get(&uri).and_then(|it| it.version)
                && let Some(params) = params.as_object_mut()
            {
                params.insert("version".into(), version.into());
            }
            self.notify("textDocument/publishDiagnostics", params)?;
        }
        Ok(())
    }

    /// A base is checked alone and with each card on top of it, and what they share is shown once.
    fn findings_in<'s>(&'s self, uri: &'s str) -> impl Iterator<Item = &'s Finding> {
        let mut seen = HashSet::new();
        let all = self.documents.values().flat_map(|document| &document.findings);
        all.filter(move |it| {
            let key = || ["range", "message"].map(|key| it.shown.get(key).map(Value::to_string));
            it.uri == uri && seen.insert(key())
        })
    }

    fn actions(&self, uri: &str, range: Range) -> Value {
        let mut places = self.places();
        let meets = |it: &&Finding| it.range.start <= range.end && range.start <= it.range.end;
        self.findings_in(uri).filter(meets).flat_map(|it| places.actions(it)).collect()
    }

    fn complete(&self, path: &Path, at: Position) -> Value {
        let (range, items) = self.workspace.complete(path, at).unwrap_or_default();
        let items = items.into_iter().enumerate().map(|(position, item)| {
            let kind = match item.kind {
                CompletionKind::Function => 3,
                CompletionKind::Field => 5,
                CompletionKind::Variable => 6,
                _ => 12,
            };
            json!({
                "label": item.label,
                "kind": kind,
                "detail": item.detail,
                "sortText": format!("{position:06}"),
                "textEdit": {"range": Range::from(range), "newText": item.text},
            })
        });
        items.collect()
    }

    fn definition(&self, path: &Path, at: Position) -> Value {
        let (places, targets) = (self.places(), self.workspace.definition(path, at).into_iter());
        let location = |(file, range): (PathBuf, [Position; 2])| {
            Some(json!({"uri": places.uri(&file)?, "range": Range::from(range)}))
        };
        targets.filter_map(location).collect()
    }
}

fn apply(mut text: String, change: Change) -> String {
    let Some(Range { start, end }) = change.range else { return change.text };
    let lines = Lines::new(text.clone());
    text.replace_range(lines.offset(start.min(end))..lines.offset(start.max(end)), &change.text);
    text
}

fn introduction() -> Value {
    json!({
        "serverInfo": {"name": "capcard", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {
            "positionEncoding": "utf-16",
            "textDocumentSync": {"openClose": true, "change": 2, "save": true},
            "completionProvider": {"triggerCharacters": [".", "@", "'", "\""]},
            "hoverProvider": true,
            "definitionProvider": true,
            "codeActionProvider": {"codeActionKinds": ["quickfix"]},
        },
    })
}
