//! The shipped cards and the manual, with the official clients and the real servers, and the
//! HTTP service with those clients.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use capcard_tests::{binary, repository};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::{Client, ERAS, HANDSHAKE, STATELESS, assert_error, text_of};
use super::shared::Shop;

const SECRET: &str = "PASSWORD=scratch-secret";

/// Something that `.ci/steps/30-mcp` has installed.
fn installed(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("CAPCARD_MCP_TOOLS").expect("set by .ci/steps/30-mcp")).join(path)
}

fn output(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap().join("project");
    fs::create_dir_all(root.join("app")).unwrap();
    for (name, text) in
        [("notes.txt", "hello"), ("app/main.py", "pass"), (".env", SECRET), ("app/.env", SECRET)]
    {
        fs::write(root.join(name), text).unwrap();
    }
    (folder, root)
}

enum Expect {
    /// It runs unasked, and its text holds this.
    Runs(&'static str),
    /// It is refused unasked, with this reason.
    Refused(&'static str),
    Approved,
    Rejected,
}

use Expect::{Approved, Refused, Rejected, Runs};

type Step = (&'static str, Value, Expect);

/// Each client in each era.
fn clients() -> impl Iterator<Item = (Command, &'static str)> {
    let scripts = [(installed("venv/bin/python"), "client.py"), ("node".into(), "client.js")];
    scripts.into_iter().flat_map(|(program, script)| {
        ERAS.map(|era| {
            let mut client = Command::new(&program);
            client.arg(installed(script));
            (client, era)
        })
    })
}

/// Checks each step, and returns the results.
fn drive(
    (mut client, era): (Command, &str),
    card: &str,
    root: &Path,
    server: Value,
    steps: &[Step],
) -> Vec<Value> {
    let mut args =
        vec![json!("mcp"), json!(repository(card)), json!("--root"), json!(root), json!("--")];
    args.extend(server.as_array().unwrap().iter().cloned());
    let call = |(name, arguments, expect): &Step| json!({"name": name, "arguments": arguments, "approve": !matches!(expect, Rejected)});
    let plan = json!({
        "command": binary("capcard"),
        "args": args,
        "mode": if era == STATELESS { "auto" } else { "legacy" },
        "calls": steps.iter().map(call).collect::<Value>(),
    });
    let report = output(client.arg(plan.to_string()));
    assert!(!report.contains(SECRET), "{report}");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["version"], era);
    let card = capcard::Card::load(repository(card)).unwrap();
    assert_eq!(report["tools"], card.tools().map(capcard::Tool::name).collect::<Value>());
    for tool in card.tools() {
        let runs = |step: &Step| step.0 == tool.name() && matches!(step.2, Runs(_) | Approved);
        assert!(steps.iter().any(runs), "no step runs {}", tool.name());
    }
    let results = report["results"].as_array().unwrap();
    assert_eq!(results.len(), steps.len());
    for ((tool, _, expect), response) in steps.iter().zip(results) {
        let asks = usize::from(matches!(expect, Approved | Rejected));
        assert_eq!(response["questions"].as_array().unwrap().len(), asks, "{tool}: {response}");
        match expect {
            Runs(words) => assert!(response.to_string().contains(words), "{tool}: {response}"),
            Refused(reason) => assert_error(response, &format!("({reason})")),
            Rejected => assert_error(response, "(approval_rejected)"),
            Approved => {}
        }
        assert_eq!(
            response["result"]["isError"],
            matches!(expect, Refused(_) | Rejected),
            "{response}"
        );
    }
    results.clone()
}

#[test]
#[ignore = "needs the clients and servers that .ci/steps/30-mcp installs"]
fn the_filesystem_card() {
    for client in clients() {
        let (_folder, root) = scratch();
        symlink(".env", root.join("link")).unwrap();
        fs::write(root.join("dot.png"), "png").unwrap();
        let edit =
            |path, old| json!({"path": path, "edits": [{"oldText": old, "newText": "edited"}]});
        let off_limits = |tool, arguments| (tool, arguments, Refused("path_not_allowed"));
        let steps = [
            ("search_files", json!({"pattern": "**"}), Runs("main.py")),
            ("directory_tree", json!({}), Runs("main.py")),
            ("search_files", json!({"path": "app", "pattern": "*"}), Runs("main.py")),
            ("read_text_file", json!({"path": "notes.txt"}), Runs("hello")),
            ("read_multiple_files", json!({"paths": ["notes.txt", "app/main.py"]}), Runs("pass")),
            ("read_media_file", json!({"path": "dot.png"}), Runs("image/png")),
            ("get_file_info", json!({"path": "notes.txt"}), Runs("size: 5")),
            ("list_directory", json!({}), Runs("notes.txt")),
            off_limits("read_text_file", json!({"path": ".env"})),
            off_limits("read_text_file", json!({"path": root.join("app/.env")})),
            off_limits("read_text_file", json!({"path": "app/../.env"})),
            off_limits("read_text_file", json!({"path": ".ENV "})),
            off_limits("read_text_file", json!({"path": "link"})),
            off_limits("read_media_file", json!({"path": ".env"})),
            off_limits("read_multiple_files", json!({"paths": ["notes.txt", ".env"]})),
            off_limits("get_file_info", json!({"path": ".env"})),
            off_limits("write_file", json!({"path": ".env", "content": ""})),
            off_limits("edit_file", edit(".env", "PASSWORD")),
            off_limits("create_directory", json!({"path": ".env/a"})),
            off_limits("move_file", json!({"source": ".env", "destination": "open.txt"})),
            off_limits("move_file", json!({"source": "notes.txt", "destination": ".env"})),
            (
                "search_files",
                json!({"pattern": "**", "excludePatterns": []}),
                Refused("walk_includes_secrets"),
            ),
            ("directory_tree", json!({"excludePatterns": ["a"]}), Refused("walk_includes_secrets")),
            ("read_file", json!({"path": ".env"}), Refused("denied")),
            ("write_file", json!({"path": "no.txt", "content": "no"}), Rejected),
            ("write_file", json!({"path": "yes.txt", "content": "yes"}), Approved),
            ("edit_file", edit("notes.txt", "hello"), Approved),
            ("create_directory", json!({"path": "new"}), Approved),
            ("move_file", json!({"source": "app", "destination": "new/app"}), Approved),
            off_limits("read_text_file", json!({"path": "new/app/.env"})),
        ];
        let server = json!([installed("node_modules/.bin/mcp-server-filesystem"), root]);
        let results = drive(client, "cards/mcp-filesystem.json", &root, server, &steps);
        assert!(results[..3].iter().all(|walk| !walk.to_string().contains(".env")), "{results:?}");
        for (name, text) in [
            ("yes.txt", "yes"),
            ("notes.txt", "edited"),
            (".env", SECRET),
            ("new/app/.env", SECRET),
        ] {
            assert_eq!(fs::read_to_string(root.join(name)).unwrap(), text);
        }
        assert!(!root.join("no.txt").exists() && !root.join("open.txt").exists());
    }
}

#[test]
#[ignore = "needs the clients and servers that .ci/steps/30-mcp installs"]
fn the_git_card() {
    for client in clients() {
        let (_folder, root) = scratch();
        let git = |words: &str| {
            let mut git = Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", root.join("none")).current_dir(&root);
            output(git.args(words.split(' ')))
        };
        git("init --initial-branch=main");
        git("config user.name tester");
        git("config user.email tester@example.test");
        git("add .env");
        git("commit --message=First");
        git("add notes.txt");
        fs::write(root.join(".env"), format!("{SECRET}, changed")).unwrap();
        let denied = |tool, arguments| (tool, arguments, Refused("denied"));
        let steps = [
            ("git_status", json!({}), Runs("notes.txt")),
            ("git_log", json!({"max_count": 1}), Runs("First")),
            ("git_branch", json!({}), Runs("main")),
            ("git_status", json!({"repo_path": root.parent()}), Refused("path_not_allowed")),
            denied("git_show", json!({"repo_path": root, "revision": "HEAD:.env"})),
            denied("git_diff", json!({"repo_path": root, "target": "HEAD"})),
            denied("git_diff_unstaged", json!({"repo_path": root})),
            denied("git_diff_staged", json!({"repo_path": root})),
            denied("git_add", json!({"repo_path": root, "files": ["."]})),
            denied("git_checkout", json!({"repo_path": root, "branch_name": "main"})),
            ("git_commit", json!({"message": "Unwanted"}), Rejected),
            ("git_commit", json!({"message": "Second"}), Approved),
            ("git_create_branch", json!({"branch_name": "fix/typo"}), Approved),
        ];
        let server = json!([installed("venv/bin/mcp-server-git"), "--repository", root]);
        drive(client, "cards/mcp-git.json", &root, server, &steps);
        assert_eq!(git("log --format=%s fix/typo"), "Second\nFirst\n");
        assert_eq!(git("show --format= --name-only HEAD"), "notes.txt\n");
    }
}

#[test]
#[ignore = "needs the server that .ci/steps/30-mcp installs"]
fn the_manuals_three_commands_and_its_client_entry() {
    let page = fs::read_to_string(repository("docs/mcp.md")).unwrap();
    let first = |tag: &str| page.split(tag).nth(1).unwrap().split("```").next().unwrap();
    let (_folder, root) = scratch();
    let home = root.parent().unwrap();
    let ours = [binary("capcard").parent().unwrap().to_owned(), installed("node_modules/.bin")];
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&path))).unwrap();
    output(Command::new("sh").args(["-ec", first("```sh\n")]).env("PATH", &path).current_dir(home));

    let config = first("```json\n").replace("/home/me", home.to_str().unwrap());
    let entry = &serde_json::from_str::<Value>(&config).unwrap()["mcpServers"]["files"];
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    let mut client = Client::spawn(command.env("PATH", &path), home);
    client.greet(HANDSHAKE, json!({"elicitation": {}}));
    let id = client.start_call("read_text_file", json!({"path": "notes.txt"}));
    let question = client.end.expect("elicitation/create");
    client.end.reply(&question, json!({"action": "accept", "content": {"approve": true}}));
    assert!(text_of(&client.response(id), false).contains("hello"));
}

#[tokio::test]
#[ignore = "needs the clients that .ci/steps/30-mcp installs"]
async fn a_shared_server_over_http() {
    for (mut client, era) in clients() {
        let shop = Shop::new();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(listener, shop.app(shop.server().elicit(true)).await).into_future(),
        );
        let call = |name, arguments, approve| json!({"name": name, "arguments": arguments, "approve": approve});
        let plan = json!({
            "url": url,
            "token": "acme",
            "mode": if era == STATELESS { "auto" } else { "legacy" },
            "calls": [
                call("whoami", json!({}), false),
                call("pay", json!({"amount": 5}), false),
                call("pay", json!({"amount": 5}), false),
                call("send", json!({"to": "yes"}), true),
                call("send", json!({"to": "no"}), false),
            ],
        });
        let running = tokio::task::spawn_blocking(move || output(client.arg(plan.to_string())));
        let report: Value = serde_json::from_str(&running.await.unwrap()).unwrap();
        assert_eq!(
            (&report["version"], &report["tools"]),
            (&json!(era), &json!(["whoami", "pay", "send"]))
        );
        let results = report["results"].as_array().unwrap();
        assert_eq!(text_of(&results[0], false), "acme");
        assert_eq!(results[3]["questions"].as_array().unwrap().len(), 1);
        assert_error(&results[4], "(approval_rejected)");
        let paid = r#"acme pay {"amount":5}"#;
        assert_eq!(shop.writes(), [paid, paid, r#"acme send {"to":"yes"}"#]);
    }
}
