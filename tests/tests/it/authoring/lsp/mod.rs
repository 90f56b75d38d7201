//! `capcard lsp`, through its standard input and output. In these texts, `‸` is the cursor.

mod diagnostics;
mod help;
mod robustness;

use std::fs;

use capcard_tests::capcard;
use serde_json::{Value, json};

use super::Folder;

/// Messages to send all at once, so that no test can wait for ever.
struct Script {
    folder: Folder,
    input: Vec<u8>,
    requests: usize,
}

/// All that the server sent, and its exit code.
struct Replies(Vec<Value>, i32);

fn end_of(text: &str) -> Value {
    let last = text.rsplit('\n').next().unwrap();
    json!({"line": text.matches('\n').count(), "character": last.encode_utf16().count()})
}

impl Script {
    fn new(folder: Folder) -> Self {
        let mut script = Self { folder, input: Vec::new(), requests: 0 };
        script.request("initialize", json!({"capabilities": {}}));
        script
    }

    fn uri(&self, file: &str) -> String {
        url::Url::from_file_path(self.folder.path().join(file)).unwrap().into()
    }

    fn send(&mut self, body: impl AsRef<[u8]>) {
        let body = body.as_ref();
        self.input.extend(format!("Content-Length: {}\r\n\r\n", body.len()).bytes());
        self.input.extend(body);
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    fn request(&mut self, method: &str, params: Value) -> usize {
        self.requests += 1;
        let id = self.requests;
        self.send(
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(),
        );
        id
    }

    /// A request before whose answer all diagnostics so far are published.
    fn wait(&mut self) -> usize {
        self.request("test/wait", Value::Null)
    }

    fn open(&mut self, file: &str, text: &str) {
        let document = json!({"uri": self.uri(file), "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    fn change(&mut self, file: &str, change: Value) {
        let document = json!({"uri": self.uri(file), "version": 2});
        let params = json!({"textDocument": document, "contentChanges": [change]});
        self.notify("textDocument/didChange", params);
    }

    fn close(&mut self, file: &str) {
        self.notify("textDocument/didClose", json!({"textDocument": {"uri": self.uri(file)}}));
    }

    fn ask(&mut self, what: &str, file: &str, text: &str) -> usize {
        let (before, after) = text.split_once('‸').unwrap();
        self.open(file, &format!("{before}{after}"));
        let at = end_of(before);
        let params = json!({
            "textDocument": {"uri": self.uri(file)},
            "position": at,
            "range": {"start": at, "end": at},
        });
        self.request(&format!("textDocument/{what}"), params)
    }

    fn run(&self, options: &[&str]) -> Replies {
        let input = self.folder.path().join("input");
        fs::write(&input, &self.input).unwrap();
        let mut command = capcard();
        command.current_dir(self.folder.path()).arg("lsp").args(options);
        let output = command.stdin(fs::File::open(input).unwrap()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let (mut rest, mut replies) = (str::from_utf8(&output.stdout).unwrap(), Vec::new());
        while let Some((header, after)) = rest.split_once("\r\n\r\n") {
            let length = header.strip_prefix("Content-Length: ").unwrap().parse().unwrap();
            replies.push(serde_json::from_str(&after[..length]).unwrap());
            rest = &after[length..];
        }
        Replies(replies, output.status.code().unwrap())
    }
}

impl Replies {
    fn to(&self, id: usize) -> &Value {
        self.0.iter().find(|reply| reply["id"] == id).unwrap()
    }

    /// What the editor shows for `uri` once the request `id` is answered.
    fn shown(&self, uri: &str, id: usize) -> &[Value] {
        let before = self.0.iter().take_while(|reply| reply["id"] != id);
        let last = before.filter(|it| it["params"]["uri"] == uri).last().unwrap();
        last["params"]["diagnostics"].as_array().unwrap()
    }

    fn codes(&self, uri: &str, id: usize) -> Vec<&str> {
        self.shown(uri, id).iter().map(|it| it["code"].as_str().unwrap()).collect()
    }
}

/// The bytes of `text` that a range covers.
fn covered(text: &str, range: &Value) -> std::ops::Range<usize> {
    let offset = |position: &Value| {
        let boundaries = (0..=text.len()).filter(|&at| text.is_char_boundary(at));
        boundaries.into_iter().find(|&at| end_of(&text[..at]) == *position).unwrap()
    };
    offset(&range["start"])..offset(&range["end"])
}

fn edited(text: &str, edits: &[Value]) -> String {
    let mut edits: Vec<_> = edits.iter().map(|it| (covered(text, &it["range"]), it)).collect();
    edits.sort_by_key(|(range, _)| range.start);
    let mut text = text.to_owned();
    for (range, edit) in edits.into_iter().rev() {
        text.replace_range(range, edit["newText"].as_str().unwrap());
    }
    text
}

const YAML: &str = "\
name: shop
denied: [shell]
facts:
  user: {type: string, description: Who is asking.}
  orders:
    type: object
    additionalProperties:
      type: object
      properties: {total: {type: number}, state: {enum: [open, paid]}}
groups:
  money: {hasArgs: [amount]}
let:
  order: facts.orders[args.id]
  small(x): x < 5
tools:
  - {name: search, writes: false, args: [query, id]}
  - name: refund
    writes: true
    args:
      type: object
      properties:
        id: {type: string}
        amount: {type: number}
        how: {enum: [card, cash]}
        lines: {type: array, items: {type: object, properties: {sku: {type: string}}}}
    rules:
      - reason: too_much
        require: args.amount <= 100
";

const JSON: &str = r#"{
  "name": "shop",
  "rules": [
    {"tools": ["refund"], "reason": "too_much", "require": "args.amount <= 100"}
  ],
  // The facts come last, so that broken text is before them.
  "tools": [
    {"name": "refund", "args": {"properties": {"amount": {"type": "number"}, "how": {"enum": ["card"]}}}}
  ],
  "facts": {"user": {"type": "string"}}
}"#;
