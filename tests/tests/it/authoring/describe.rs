//! `capcard describe`

use capcard::Card;
use capcard::authoring::describe;
use serde_json::json;

use super::Folder;

const TEAM: &str = r#"name: team
definitions: tools.json
principal: [user]
facts: {user: {type: string}}
pathAllow: ["src/**"]
halt: {on: [other_org], afterCalls: 50}
let: {ours: "args.owner == 'acme'"}
groups:
  repo: {hasArgs: [owner]}
marks:
  private: {tools: [get_file], when: "args.path == 'secret'"}
rules:
  - {tools: ["@repo"], require: ours, reason: other_org}
tools:
  - {name: get_issue, writes: false}
  - {name: get_tag, writes: false}
  - {name: get_file, writes: false, args: [owner, path], pathDeny: [.env]}
  - name: merge
    writes: true
    args: [owner, note]
    permission: ask
    tainted: {require: "!marked('private')"}
    lock: args.owner
    afterUnknown: deny
    rules: [{require: false, else: warn, reason: trial}, {argument: note, reason: bad_note}]
  - {name: drop_repo, writes: true, args: []}
  - {name: shell, writes: true, permission: deny}
"#;

const BASE: &str = r#"name: company
denied: [drop_*]
pathDeny: ["*.pem"]
approvalTtl: 90m
facts: {user: {type: string}}
rules:
  - {tools: ["@writes"], when: "facts.user == 'bot'", require: false, else: ask, reason: bots}
budgets:
  hourly: {tools: ["@writes"], max: 30, per: facts.user, window: 1h}
"#;

fn folder() -> Folder {
    let state = json!({"type": "string", "enum": ["open"], "description": "<script>"});
    let properties = json!({"owner": {"type": "string"}, "state": state});
    let schema = json!({"type": "object", "properties": properties, "required": ["owner"]});
    let tools = ["get_issue", "get_tag", "drop_tag", "fork"]
        .map(|name| json!({"name": name, "inputSchema": schema}));
    let folder = Folder::new().with("team.yaml", TEAM).with("company.yaml", BASE);
    folder.with("tools.json", json!({"tools": tools}).to_string())
}

#[track_caller]
fn assert_in_order(page: &str, parts: &[&str]) {
    let mut rest = page;
    for part in parts {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("no {part:?} in its place in\n{page}"))
            .1;
    }
}

#[test]
fn it_says_what_each_tool_gets_and_each_shared_check_once() {
    let ended = folder().run(&["describe", "team.yaml", "--base", "company.yaml"]);
    assert_eq!(ended.code, 0, "{ended:?}");
    assert_in_order(
        &ended.out,
        &[
            "It grants 4 tools (reads: 3, writes: 1, always asking: 1).",
            "`company.yaml`: a layer that the host imposes",
            "`tools.json`: definitions",
            "Principal: `user`\n- Halts on: `other_org`\n- Halts after 50 calls",
            "A ticket lasts 1h 30m",
            "`ours` is `args.owner == 'acme'`",
            "`@repo`: tools with the arguments `owner`\n  - 4 tools: `get_issue`,",
            "`team/private` (`team.yaml`, line 11)",
            "**R1** `other_org` (`team.yaml`, line 13): **denies** unless `ours`\n  - Applies to `@repo` (4 tools)",
            "**R2** `bots` (`company.yaml`, line 7): when `facts.user == 'bot'`, **asks** unless `false`",
            "**B1** `hourly` (`company.yaml`, line 9): **denies** with `budget_exceeded` above `30` calls for each `facts.user` within `1h`",
            "### `get_issue`, `get_tag`\n",
            "Rules: R1 `other_org`\n",
            r#"`get_tag` takes `{owner: string, state?: string enum=["open"]}`"#,
            "Paths in `path` must pass the lists in `team.yaml`, `company.yaml`\n- Denied paths: `.env`",
            "Marks: `team/private`",
            "### `merge`\n\n- Write; **always asks**",
            "In a tainted session: **denies** unless `!marked('private')`",
            "  - R1 `other_org`\n  - `trial` (`team.yaml`, line 25): **only warns**",
            "the argument `note` fits its schema\n  - R2 `bots`\n- Budgets: B1 `hourly`",
            "for each `args.owner`\n- After an unknown outcome on that lock: **denies**",
            "By `drop_*` in `denied` (`company.yaml`, line 2): `drop_repo`, `drop_tag`",
            "By `permission: deny` in `team.yaml`: `shell`",
            "Defined, but not on the card: `fork`",
        ],
    );
    assert_eq!(ended.out.matches("unless `ours`").count(), 1);
}

#[test]
fn a_layer_alone_is_described() {
    assert_in_order(
        &folder().run(&["describe", "company.yaml"]).out,
        &[
            "It grants nothing",
            "`drop_*`",
            "`*.pem`",
            "**R1** `bots`",
            "Applies to `@writes`\n",
            "**B1**",
        ],
    );
}

#[test]
fn rules_that_share_an_alias_are_told_apart() {
    let card = "name: c
rules: [{tools: [a], require: &small args.n < 5, else: ask, reason: big}]
tools: [{name: a, args: [n]}, {name: b, args: [n], rules: [{require: *small, reason: big}]}]";
    let page = describe(&Card::parse(card).unwrap());
    assert_in_order(&page, &["**asks**", "(1 tool)", "### `a`", "R1", "### `b`", "**denies**"]);
}

#[test]
fn an_expression_keeps_its_text_and_its_meaning() {
    for (written, shown) in [
        ("args.a == '``' || args.a == '|  *'", "```args.a == '``' || args.a == '|  *'```"),
        ("args.a == 'x' &&\n\n  -1 < 0\n", "`args.a == 'x' && -1 < 0`"),
        ("args.a == 'x' // it's `\n|| false", "`` args.a == 'x' // it's ` `` ↵ `|| false`"),
        ("args.a == r'\\' ||\nargs.a == '\\'//'", r"`args.a == r'\' || args.a == '\'//'`"),
    ] {
        let rule = json!({"require": written, "reason": "no"});
        let card = json!({"name": "c", "tools": [{"name": "t", "args": ["a"], "rules": [rule]}]});
        let page = describe(&Card::parse(&card.to_string()).unwrap());
        assert_in_order(&page, &[&format!("unless {shown}\n")]);
    }
}

#[test]
fn a_cards_text_stays_in_code_spans() {
    let text = "<img>[x](y)\n\n# \u{1b}[2J\u{202e}";
    let tool = json!({"name": text, "args": [text], "log": [text]});
    let card = json!({"name": text, "description": text, "instructions": text, "tools": [tool]});
    let page = describe(&Card::parse(&card.to_string()).unwrap());
    assert!(page.contains("<img>") && !page.contains(['\u{1b}', '\u{202e}']), "{page}");
    for line in page.lines() {
        let outside: String = line.split('`').step_by(2).collect();
        assert!(!outside.contains(['<', '[']), "{line}");
    }
}
