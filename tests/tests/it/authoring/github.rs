//! The GitHub card: its size, its tools, and the ways round it that its own tests have no room for.

use std::fs;

use capcard::{Call, Card, Dispatcher, Session, Trust, block_on};
use capcard_tests::{capcard, repository};
use serde_json::{Value, json};

use super::finish;

const TEAM: &str = "cards/github/team.yaml";
const BASE: &str = "cards/github/company.yaml";
const DEFINITIONS: &str = "cards/github/github.tools.json";

fn read(file: &str) -> String {
    fs::read_to_string(repository(file)).unwrap()
}

fn team() -> Card {
    Card::load(repository(TEAM)).unwrap()
}

fn session() -> Session {
    let repos = json!({"site": "public", "billing": "private", "wiki": "internal"});
    let visibility = move |name: String| repos.get(name).cloned();
    let builder = Dispatcher::builder(team()).lookup("repos", visibility);
    let gate = builder.build_without_handlers().unwrap();
    block_on(gate.session("chat", Trust::Tracked).facts(json!({"user": "u-1"})).open()).unwrap()
}

/// Runs the call if it may, and gives the verdict's reason.
fn reason(session: &Session, tool: &str, arguments: Value) -> String {
    let outcome = match block_on(session.authorize(Call::new(tool, arguments))) {
        Ok(permit) => block_on(permit.report(Ok(Value::Null))),
        Err(outcome) => outcome,
    };
    outcome.verdict().reason().to_owned()
}

fn definitions() -> Vec<Value> {
    let file: Value = serde_json::from_str(&read(DEFINITIONS)).unwrap();
    file["tools"].as_array().unwrap().clone()
}

/// A small value that fits the schema.
fn sample(schema: &Value) -> Value {
    if let Some(choice) = schema["enum"].get(0) {
        return choice.clone();
    }
    if let Some(branch) = schema["oneOf"].get(0).or(schema["anyOf"].get(0)) {
        return sample(branch);
    }
    match schema["type"].as_str() {
        Some("object") => {
            let required = schema["required"].as_array().into_iter().flatten();
            let names = required.map(|name| name.as_str().unwrap());
            names.map(|name| (name, sample(&schema["properties"][name]))).collect()
        }
        Some("array") => json!([sample(&schema["items"])]),
        Some("number" | "integer") => json!(1),
        Some("boolean") => json!(false),
        _ => json!("a"),
    }
}

/// Each granted tool that takes an owner and a repository, with arguments that name this one.
fn calls_on(owner: &str, repo: &str) -> Vec<(String, Value)> {
    let (card, mut calls) = (team(), Vec::new());
    for tool in definitions() {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        let is_denied = ["delete_repository", "fork_repository"].contains(&name)
            || name.starts_with("assign_copilot_");
        if schema["properties"].get("repo").is_some() && !is_denied {
            assert!(card.tool(name).is_some(), "{name}");
            let mut arguments = sample(schema);
            (arguments["owner"], arguments["repo"]) = (json!(owner), json!(repo));
            calls.push((name.to_owned(), arguments));
        }
    }
    assert!(calls.len() > 80);
    calls
}

#[test]
fn the_folder_is_two_short_cards_and_their_definitions() {
    assert_eq!(fs::read_dir(repository("cards/github")).unwrap().count(), 3);
    let text = read(TEAM) + &read(BASE);
    assert!(text.lines().count() <= 400);
    assert!(text.lines().all(|line| line.len() <= 160));
}

#[test]
fn the_cards_pass_strict_lints_and_tests() {
    for (command, file) in [
        ("lint", TEAM),
        ("lint", BASE),
        ("test", TEAM),
        ("lint", "cards/tenants.yaml"),
        ("test", "cards/tenants.yaml"),
    ] {
        let ended = finish(capcard().current_dir(repository("")).args([command, "--strict", file]));
        assert_eq!(ended.code, 0, "{command} {file}\n{}{}", ended.out, ended.err);
    }
}

#[test]
fn each_of_the_117_tools_is_granted_or_denied_by_name() {
    let (card, session, tools) = (team(), session(), definitions());
    assert_eq!(tools.len(), 117);
    for name in tools.iter().map(|tool| tool["name"].as_str().unwrap()) {
        if card.tool(name).is_none() {
            assert_eq!(reason(&session, name, json!({})), "denied", "{name}");
        }
    }
}

#[test]
fn every_tool_works_on_our_repository_and_on_no_other() {
    let session = session();
    for (tool, arguments) in calls_on("Acme", "Billing") {
        let got = reason(&session, &tool, arguments);
        let asks = ["approval_required", "untrusted_source", "approving_review"];
        assert!(got == "ok" || asks.contains(&got.as_str()), "{tool}: {got}");
    }
    for (owner, repo) in [("rival", "site"), ("acme", "gone"), ("acme", "../rival/site")] {
        for (tool, arguments) in calls_on(owner, repo) {
            let due = if tool.starts_with("search_") { "search_scope" } else { "other_repo" };
            assert_eq!(reason(&session, &tool, arguments), due, "{tool}");
        }
    }
}

#[test]
fn no_tool_writes_in_public_after_a_private_read() {
    let card = team();
    for (tool, arguments) in [
        ("list_branches", json!({"owner": "acme", "repo": "WIKI"})),
        ("create_issue", json!({"owner": "acme", "repo": "billing", "title": "a"})),
        ("list_notifications", json!({"owner": "acme", "repo": "billing"})),
        ("search_commits", json!({"query": "a repo:acme/site repo:acme/billing"})),
        ("search_issues", json!({"query": "a", "owner": "acme", "repo": "billing"})),
        ("search_issues", json!({"query": "a org:acme", "owner": "acme", "repo": "site"})),
        ("projects_list", json!({"method": "list_projects", "owner": "acme"})),
        ("get_teams", json!({})),
        (
            "issue_read",
            json!({"method": "get_parent", "owner": "acme", "repo": "site", "issue_number": 1}),
        ),
    ] {
        let session = session();
        assert_eq!(reason(&session, tool, arguments), "ok", "{tool}");
        let mut writes = calls_on("acme", "site");
        writes.retain(|(name, _)| card.tool(name).unwrap().writes());
        writes.push(("create_gist".into(), json!({"filename": "a", "content": "a"})));
        writes
            .push(("update_gist".into(), json!({"gist_id": "1", "filename": "a", "content": "a"})));
        for (write, arguments) in writes {
            assert_eq!(reason(&session, &write, arguments), "private_to_public", "{tool}, {write}");
        }
    }
}

#[test]
fn no_spelling_reaches_a_protected_branch_or_a_workflow() {
    let session = session();
    let push = |branch: &str, path: &str| {
        let files = json!([{"path": "a", "content": ""}, {"path": path, "content": ""}]);
        let arguments = json!({"owner": "acme", "repo": "site", "branch": branch, "message": "m", "files": files});
        reason(&session, "push_files", arguments)
    };
    for branch in [
        "main",
        "Main",
        "main ",
        "main\n",
        "main/",
        "/main",
        "main#a",
        "main?a",
        "%6dain",
        "HEAD",
        "heads/main",
        "refs/heads/release/1",
        "a/../main",
        "release/1/2",
        "",
    ] {
        assert_eq!(push(branch, "b"), "protected_branch", "{branch:?}");
    }
    for path in [
        ".github/workflows",
        ".GitHub/Workflows/a.yml",
        "/.github/workflows/a.yml",
        ".github//workflows/a.yml",
        ".github/./workflows/a.yml",
        "a/../.github/workflows/a.yml",
        ".github\\workflows\\a.yml",
        ".github/%77orkflows/a.yml",
        " .github/workflows/a.yml",
        "",
    ] {
        assert_eq!(push("fix", path), "protected_path", "{path:?}");
    }
    for (branch, path) in [
        ("maintenance", ".github/ISSUE_TEMPLATE/bug.md"),
        ("fix/main", "docs/Über uns.md"),
        ("release-notes", "app/[id]/.gitignore"),
    ] {
        assert_eq!(push(branch, path), "ok", "{branch} {path}");
    }
}

#[test]
fn no_query_leaves_the_company() {
    let session = session();
    let search = |query: &str| reason(&session, "search_code", json!({"query": query}));
    for query in [
        "org:acme-evil a",
        "org:acme,rival a",
        "org:acme ORG:rival",
        "org:acme owner:rival",
        "repo:acme/site,rival/site",
        "a path:org:acme",
        "org:acme user:@me",
    ] {
        assert_eq!(search(query), "search_scope", "{query:?}");
    }
    for query in [
        "a or org:acme",
        "a not org:acme",
        "(org:acme) a",
        "org:acme\torg:rival",
        "org:acme @rival",
        "/a org:acme b/",
        "a - org:acme",
        "label: org:acme",
        "\"a org:acme",
        "",
    ] {
        assert_eq!(search(query), "complex_search", "{query:?}");
    }
    for query in [
        "Org:Acme language:rust path:src/*.rs size:>100",
        "can't log in -label:\"on hold\" org:acme",
        "\"fn main()\" repo:acme/site repo:acme/billing",
    ] {
        assert_eq!(search(query), "ok", "{query:?}");
    }
}

#[cfg(unix)]
#[test]
fn the_manuals_commands_renew_the_definitions_and_describe_the_card() {
    let page = read("docs/examples.md");
    let script = page.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let mut folder = super::Folder::new().with("tools.json", read(DEFINITIONS));
    for file in [TEAM, BASE, DEFINITIONS] {
        folder = folder.with(file, read(file));
    }
    let programs = capcard_tests::binary("capcard").parent().unwrap().display().to_string();
    let path = format!("{programs}:{}", std::env::var("PATH").unwrap());
    let mut shell = std::process::Command::new("sh");
    let ended = finish(shell.args(["-ec", script]).env("PATH", path).current_dir(folder.path()));
    assert_eq!(ended.code, 0, "{}{}", ended.out, ended.err);
    assert!(ended.out.contains("`names_private_repo`"), "{}", ended.out);
}
