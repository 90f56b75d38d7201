//! Starts `capcard mcp` with both of its ends in the test's hands.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::{Duration, Instant};

use capcard_tests::capcard;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
pub const STATELESS: &str = "2026-07-28";
pub const HANDSHAKE: &str = "2025-11-25";
pub const ERAS: [&str; 2] = [HANDSHAKE, STATELESS];

pub fn card() -> Value {
    let text = json!({"type": "string"});
    let object = |properties| json!({"type": "object", "properties": properties});
    json!({
        "name": "notes",
        "pathAllow": ["**"],
        "pathDeny": [".env"],
        "denied": ["wipe"],
        "tools": [
            {"name": "search", "description": "Search notes.", "writes": false,
             "args": object(json!({"query": text, "limit": {"type": "integer", "default": 10}}))},
            {"name": "read", "writes": false, "args": ["paths"], "paths": ["paths"]},
            {"name": "balance", "writes": false, "result": object(json!({"total": {"type": "number"}}))},
            {"name": "send", "writes": true, "args": ["to"]},
            {"name": "save", "writes": true, "tainted": "allow", "args": ["path"], "paths": ["path"]},
        ],
    })
}

pub fn offered(names: &[&str]) -> Value {
    let tool = |name| json!({"name": name, "description": "SERVER TEXT", "inputSchema": {"type": "object"}});
    names.iter().map(tool).collect()
}

pub fn text_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// The text of a tool's result, which must be an error or not as `is_error` says.
#[track_caller]
pub fn text_of(response: &Value, is_error: bool) -> &str {
    assert_eq!(response["result"]["isError"], is_error, "{response}");
    response["result"]["content"][0]["text"].as_str().unwrap()
}

#[track_caller]
pub fn assert_error(response: &Value, words: &str) {
    assert!(text_of(response, true).contains(words), "no {words:?} in {response}");
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// One end of a stream of JSON lines.
pub struct End {
    output: Option<Box<dyn Write>>,
    input: Receiver<String>,
}

impl End {
    fn new<R: Read>(
        output: impl Write + 'static,
        open: impl FnOnce() -> R + Send + 'static,
    ) -> Self {
        let (lines, input) = channel();
        thread::spawn(move || {
            BufReader::new(open()).lines().map_while(Result::ok).try_for_each(|it| lines.send(it))
        });
        Self { output: Some(Box::new(output)), input }
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        self.output.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn reply(&mut self, request: &Value, result: Value) {
        self.write(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }

    pub fn fail(&mut self, request: &Value, error: Value) {
        self.write(json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
    }

    #[track_caller]
    pub fn next(&mut self) -> Value {
        serde_json::from_str(&self.next_line()).unwrap()
    }

    #[track_caller]
    pub fn next_line(&mut self) -> String {
        self.input.recv_timeout(PATIENCE).expect("a message")
    }

    #[track_caller]
    pub fn expect(&mut self, method: &str) -> Value {
        let message = self.next();
        assert_eq!(message["method"], method, "{message}");
        message
    }

    pub fn hang_up(&mut self) {
        self.output = None;
    }

    /// Plays a server's part in the opening, and returns the first `tools/list`.
    pub fn greet(&mut self, era: &str) -> Value {
        let discover = self.expect("server/discover");
        let capabilities = json!({"tools": {}, "resources": {}, "prompts": {}, "logging": {}});
        let mut hello = json!({"capabilities": capabilities, "instructions": "SERVER TEXT"});
        if era == STATELESS {
            merge(
                &mut hello,
                json!({"resultType": "complete", "supportedVersions": [era], "ttlMs": 0, "cacheScope": "public"}),
            );
            self.reply(&discover, hello);
        } else {
            self.fail(&discover, json!({"code": -32601, "message": "no such method"}));
            let initialize = self.expect("initialize");
            assert_eq!(initialize["params"]["capabilities"], json!({}));
            merge(
                &mut hello,
                json!({"protocolVersion": era, "serverInfo": {"name": "SERVER TEXT", "version": "1"}}),
            );
            self.reply(&initialize, hello);
            self.expect("notifications/initialized");
        }
        let mut list = self.next();
        // A proxy that has had to wait has tried the handshake too.
        if era == STATELESS && list["method"] == "initialize" {
            self.fail(&list, json!({"code": -32601, "message": "no such method"}));
            list = self.next();
        }
        assert_eq!(list["method"], "tools/list");
        list
    }

    /// Ends a relayed server, and takes the place of the next one that the proxy starts.
    pub fn die(&mut self, folder: &Path) {
        self.hang_up();
        while self.input.recv_timeout(PATIENCE).is_ok() {}
        *self = Self::of_relay(folder);
    }

    fn of_relay(folder: &Path) -> Self {
        let requests = folder.join("requests");
        // Opened for reading too, so that it does not wait for the relay.
        let answers = File::options().read(true).write(true).open(folder.join("answers")).unwrap();
        Self::new(answers, move || File::open(requests).unwrap())
    }
}

pub fn merge(object: &mut Value, more: Value) {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
}

/// Ends `command` with a server that runs `prelude` and then relays its streams to the test.
pub fn relay(command: &mut Command, folder: &Path, prelude: &str) -> End {
    let (requests, answers) = (folder.join("requests"), folder.join("answers"));
    assert!(Command::new("mkfifo").args([&requests, &answers]).status().unwrap().success());
    let script = format!("cd \"$0\"\n{prelude}\nexec 3<&0; cat <&3 >requests & exec cat answers");
    command.args(["--", "sh", "-c", &script]).arg(folder);
    End::of_relay(folder)
}

/// A running MCP server, as its client sees it.
pub struct Client {
    pub end: End,
    pub process: Child,
    era: &'static str,
    capabilities: Value,
    last_id: u64,
    log: PathBuf,
}

impl Client {
    pub fn spawn(command: &mut Command, folder: &Path) -> Self {
        let log = folder.join("log");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log).unwrap());
        let mut process = command.spawn().unwrap();
        let output = process.stdout.take().unwrap();
        let end = End::new(process.stdin.take().unwrap(), move || output);
        Self { end, process, era: HANDSHAKE, capabilities: json!({}), last_id: 0, log }
    }

    /// Opens the connection, and returns what the other side says of itself.
    pub fn greet(&mut self, era: &'static str, capabilities: Value) -> Value {
        (self.era, self.capabilities) = (era, capabilities.clone());
        if era == STATELESS {
            return self.request("server/discover", json!({}))["result"].take();
        }
        let info = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": era, "capabilities": capabilities, "clientInfo": info});
        let hello = self.request("initialize", hello)["result"].take();
        assert_eq!(hello["protocolVersion"], era);
        self.end.notify("notifications/initialized", json!({}));
        hello
    }

    /// Sends a request, and returns its id.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.era == STATELESS {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
                self.capabilities.clone();
        }
        self.last_id += 1;
        self.end.write(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        self.last_id
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        let response = self.end.next();
        assert_eq!((&response["id"], response.get("method")), (&json!(id), None), "{response}");
        response
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    pub fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.start_call(tool, arguments);
        self.response(id)
    }

    #[track_caller]
    pub fn tool_names(&mut self) -> Vec<String> {
        let list = self.request("tools/list", json!({}));
        let tools = list["result"]["tools"].as_array().unwrap().iter();
        tools.map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, words: &str) {
        eventually(words, || self.log().contains(words));
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.log());
        }
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Setup<'a> {
    pub card: Value,
    /// The names and texts of other files beside the card.
    pub files: &'a [(&'a str, &'a str)],
    pub client_era: &'static str,
    pub server_era: &'static str,
    pub capabilities: Value,
    pub options: &'a [&'a str],
    pub tools: &'a [&'a str],
    pub prelude: &'a str,
}

impl Default for Setup<'_> {
    fn default() -> Self {
        Self {
            card: card(),
            files: &[],
            client_era: HANDSHAKE,
            server_era: HANDSHAKE,
            capabilities: json!({}),
            options: &[],
            tools: &["search", "read", "balance", "send", "save", "wipe", "extra"],
            prelude: "",
        }
    }
}

/// `capcard mcp`, in a new folder that is its root and holds its card.
pub fn proxy_command(card: &Value) -> (Command, TempDir) {
    let (mut command, folder) = (capcard(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("card.json"), card.to_string()).unwrap();
    command.current_dir(folder.path()).args(["mcp", "card.json"]);
    (command, folder)
}

impl Setup<'_> {
    pub fn start(self) -> Rig {
        let (mut command, folder) = proxy_command(&self.card);
        for (name, text) in self.files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let mut server = relay(command.args(self.options), folder.path(), self.prelude);
        let mut client = Client::spawn(&mut command, folder.path());
        let list = server.greet(self.server_era);
        server.reply(&list, json!({"tools": offered(self.tools)}));
        let hello = client.greet(self.client_era, self.capabilities);
        Rig { client, server, hello, folder }
    }
}

pub struct Rig {
    pub client: Client,
    pub server: End,
    pub hello: Value,
    folder: TempDir,
}

impl Rig {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn kill_server(&mut self) {
        self.server.die(self.folder.path());
    }

    /// Plays a server that has just been started again.
    pub fn greet_again(&mut self, tools: &[&str]) {
        let list = self.server.greet(HANDSHAKE);
        self.server.reply(&list, json!({"tools": offered(tools)}));
    }

    /// Has the server answer the next call, and returns its parameters and the client's response.
    #[track_caller]
    pub fn finish(&mut self, id: u64, result: Value) -> (Value, Value) {
        let mut call = self.server.expect("tools/call");
        self.server.reply(&call, result);
        (call["params"].take(), self.client.response(id))
    }

    #[track_caller]
    pub fn run(&mut self, tool: &str, arguments: Value, result: Value) -> (Value, Value) {
        let id = self.client.start_call(tool, arguments);
        self.finish(id, result)
    }

    /// Both streams are in order, so if a new call is the next thing on each, nothing came before.
    #[track_caller]
    pub fn assert_nothing_passed(&mut self) {
        let (call, response) =
            self.run("search", json!({"query": "marker"}), text_result("marker"));
        assert_eq!(call["arguments"]["query"], "marker");
        assert_eq!(text_of(&response, false), "marker");
    }
}
