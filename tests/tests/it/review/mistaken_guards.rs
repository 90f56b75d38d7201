//! Guards in another tool's syntax, constant ones and loose ones, each beside its sound look-alikes.

use capcard::{Card, lint};
use serde_json::{Value, json};

fn card(top: Value, tool: Value) -> Value {
    let texts = json!({"type": "array", "items": {"type": "string"}});
    let mut card = json!({
        "name": "c",
        "facts": {
            "user": {"type": "string"}, "domain": {"type": "string"}, "most": {"type": "integer"}, "team": texts,
            "owners": {"type": "object", "additionalProperties": {"type": "string"}},
        },
        "pathAllow": ["**"],
        "let": {"owner": "facts.owners[args.id]", "ours(x)": "x.endsWith('shop.test')"},
        "tools": [{"name": "t", "writes": true, "args": {
            "required": ["path", "id", "to", "url", "body", "n", "way", "guests", "cc"],
            "properties": {
                "path": {"type": "string"}, "id": {"type": "string"}, "to": {"type": "string"},
                "url": {"type": "string"}, "body": {"type": "string"}, "note": {"type": "string"},
                "n": {"type": "integer"}, "way": {"enum": ["card", "store_credit"]},
                "guests": texts, "cc": texts, "ways": {"type": "array", "items": {"enum": ["card", "wire"]}},
            },
        }}],
    });
    card["tools"][0].as_object_mut().unwrap().extend(tool.as_object().unwrap().clone());
    card.as_object_mut().unwrap().extend(top.as_object().unwrap().clone());
    card
}

/// Each of `mistakes` draws `code` and none of `sound` does. In both, ` ;; ` separates the cases.
#[track_caller]
fn judge(code: &str, make: impl Fn(&str) -> Value, mistakes: &str, sound: &str) {
    let cases = mistakes
        .split(" ;; ")
        .map(|it| (it, true))
        .chain(sound.split(" ;; ").map(|it| (it, false)));
    let wrong = cases.filter(|&(case, is_mistake)| {
        let card = Card::parse(&make(case.trim()).to_string()).unwrap();
        lint::check(&card).iter().any(|it| it.code() == code) != is_mistake
    });
    assert_eq!(Vec::from_iter(wrong), [], "{code}");
}

fn deny(pattern: &str) -> Value {
    card(json!({"pathDeny": [pattern]}), json!({}))
}

fn rule(require: &str) -> Value {
    card(json!({}), json!({"rules": [{"require": require, "reason": "no"}]}))
}

fn when(when: &str) -> Value {
    card(json!({}), json!({"rules": [{"when": when, "require": "args.n < 5", "reason": "no"}]}))
}

fn schema(keyword: &'static str) -> impl Fn(&str) -> Value {
    move |value| card(json!({}), json!({"result": {"type": "string", keyword: value}}))
}

#[test]
fn globs_in_other_syntax() {
    judge(
        "foreign-glob",
        deny,
        ".env,*.pem ;; a/*;b/* ;; .env *.pem ;; id_rsa, id_dsa ;; *.pem|*.key ;; *.pem$ ;; ^keys/ ;; .*secret.* ;; \
         *.(pem|key) ;; a/!(b) ;; *.{pem|key} ;; log{1..9} ;; d:/keys ;; ${HOME}/a ;; %APPDATA%/a ;; u/{facts.user}/a",
        "*.{pem,key} ;; .* ;; .*.swp ;; Smith, Ann/** ;; *,v ;; app/(auth)/** ;; *(1).pdf ;; $RECYCLE.BIN ;; routes/$id.tsx ;; c++/** ;; My Files/*.md ;; *[$] ;; a%20b%20c",
    );
    let denied = |name: &str| card(json!({"denied": [name]}), json!({}));
    judge(
        "foreign-glob",
        denied,
        "@writes ;; a b ;; a|b ;; delete_.* ;; ^shell$ ;; Bash(rm:*)",
        "drop_* ;; notes.* ;; {a,b}_all",
    );
    judge(
        "bare-extension",
        deny,
        ".pem ;; **/.KEY ;; .{pem,key} ;; .*.pem",
        ".env ;; .npmrc ;; .ssh/ ;; *.pem ;; {.pem,*.pem}",
    );
}

#[test]
fn a_deny_passes_once_its_list_has_what_was_meant() {
    let list =
        |patterns: &str| card(json!({"pathDeny": Vec::from_iter(patterns.split(' '))}), json!({}));
    judge("foreign-glob", list, "*.pem$ *.key", "*.pem$ *.pem");
}

#[test]
fn text_in_other_syntax() {
    judge(
        "literal-wildcard",
        rule,
        "!args.id.startsWith('prod-*') ;; !(args.to in ['*@rival.test']) ;; args.id != 'release/*' ;; !args.body.contains('secret|token') ;; args.id.startsWith('^o-')",
        "!args.body.contains('*') ;; !args.body.contains('SELECT *') ;; args.id != 's3:*' ;; args.id != 'auth0|a' ;; !args.body.contains('|sh')",
    );
    judge(
        "literal-template",
        rule,
        "args.id == '$TENANT' ;; args.id != '{facts.user}' ;; args.id != 'facts.user' ;; args.id in ['{{ user }}'] ;; args.to.endsWith('@${facts.domain}')",
        "!args.body.contains('${IFS}') ;; args.id != '$5' ;; args.id != 'facts.txt' ;; args.to.endsWith('@' + facts.domain)",
    );
    let message = |text: &str| {
        card(
            json!({}),
            json!({"rules": [{"require": "args.n < 5", "reason": "no", "message": text}]}),
        )
    };
    judge(
        "literal-template",
        message,
        "Not {n}. ;; Over ${limit}. ;; Not {{ order.id }}.",
        "At most $5. ;; Write {year}-{month}. ;; Send {\"n\": 1}.",
    );
    judge(
        "misread-escape",
        schema("pattern"),
        "^\u{8}a$ ;; ^\\\\d+$ ;; ^a\\\\.test$",
        r"^\d+$ ;; ^C:\\docs\\.git$ ;; ^(\\.|[a-z])*$ ;; ^[^\\]+$",
    );
    judge(
        "foreign-pattern",
        schema("pattern"),
        "/^a$/ ;; /a/i ;; ^release/*$",
        "^/a/$ ;; ^release/.*$",
    );
}

#[test]
fn guards_that_are_constant() {
    judge(
        "self-comparison",
        rule,
        "owner == facts.owners[args.id] ;; args.n >= args.n ;; args.cc.all(x, x in args.cc)",
        "owner == facts.user ;; args.id == args.id.trim()",
    );
    judge(
        "unknown-member",
        rule,
        "args.way != 'Card' ;; args.ways.all(w, w != 'wired') ;; !('wired' in args.ways) ;; args.id.lowerAscii() != 'Main' ;; host(args.to).endsWith('@shop.test')",
        "args.way.upperAscii() != 'CARD' ;; args.way != null ;; 'wire' in args.ways ;; host(args.to).endsWith('.shop.test')",
    );
    judge(
        "or-for-and",
        rule,
        "has(args.note) || size(args.note) < 5 ;; !(!(args.id in facts.owners) && owner != facts.user)",
        "!has(args.note) || size(args.note) < 5 ;; !(args.id in facts.owners) || owner == facts.user ;; has(args.note) || args.n < 5",
    );
    judge(
        "weak-alternative",
        rule,
        "args.n > 0 || args.n <= facts.most",
        "args.n < 0 || args.n > facts.most ;; args.n <= 5 || args.n <= facts.most",
    );
    judge(
        "constant-condition",
        rule,
        "args.n < 5 && (args.id != 'a' || args.id != 'b') ;; size(args.cc) >= 0 && args.n < 5 ;; !(now.getDayOfWeek() in [6, 7]) ;; said(args.to) && said(args.to)",
        "has(args.id) && args.n < 5 ;; now.getHours() >= 0 && now.getHours() < 6 ;; args.n < 1 || args.n > 5",
    );
    judge(
        "failing-constant",
        rule,
        "int('1k') > args.n ;; args.n / 0 < 1",
        "int('10') > args.n ;; host('a.test') == host(args.to)",
    );
    let halt = |reason: &str| card(json!({"halt": {"on": [reason]}}), json!({}));
    judge(
        "impossible-halt",
        halt,
        "budget_exceeded ;; host_not_allowed ;; denied",
        "path_not_allowed ;; unknown_tool ;; untrusted_source",
    );
}

#[test]
fn an_empty_list_is_reported_where_it_passes_unchecked() {
    let tainted = |require: &str| card(json!({}), json!({"tainted": {"require": require}}));
    judge(
        "empty-all",
        tainted,
        "args.guests.all(g, said(g)) ;; !args.guests.exists(g, !said(g))",
        "size(args.guests) > 0 && args.guests.all(g, said(g)) ;; args.guests != [] && args.guests.all(g, said(g)) ;; said(args.to) && args.cc.all(g, said(g))",
    );
    judge(
        "empty-all",
        rule,
        "args.guests.all(g, g in facts.team)",
        "args.cc.all(g, g in facts.team) ;; !args.guests.exists(g, g in facts.team)",
    );
}

#[test]
fn guards_that_are_loose() {
    judge(
        "loose-address",
        rule,
        "ours(args.to.lowerAscii()) ;; args.cc.all(x, ours(x)) ;; ours(host(args.url)) ;; args.url.contains('shop.test') ;; args.to.endsWith(facts.domain) ;; ['a.test'].exists(d, args.to.endsWith(d)) ;; args.url.endsWith('.shop.test')",
        "!ours(args.to) ;; args.to.contains('@') ;; args.body.contains('shop.test') ;; args.id.endsWith('README.md') ;; host(args.url).endsWith('.shop.test') ;; args.url.endsWith('.tar.gz')",
    );
    judge("loose-address", when, "!ours(args.to)", "ours(args.to)");
    judge(
        "unescaped-dot",
        rule,
        "args.id.matches('^[0-9]+.[0-9]+$') ;; args.id.matches('^.*.pdf$')",
        "args.id.matches('^a.+[.]b$') ;; !args.body.matches('api.key')",
    );
    judge(
        "misspelt-format",
        schema("format"),
        "url ;; datetime ;; Email ;; guid ;; emial",
        "email ;; int64 ;; password ;; byte ;; ulid",
    );
    let hosts = |host: &str| card(json!({"hostAllow": [host]}), json!({"urls": ["url"]}));
    judge(
        "public-suffix",
        hosts,
        "*.co.uk ;; *.herokuapp.com ;; http://*.io ;; *.amazonaws.com",
        "*.shop.co.uk ;; github.io ;; *.internal ;; *.github.com",
    );
    judge(
        "public-suffix",
        rule,
        "host(args.url).endsWith('.com')",
        "!host(args.url).endsWith('.com') ;; args.id.endsWith('.md')",
    );
}

#[test]
fn what_is_shared_is_judged_by_all_its_tools() {
    let tool = |name, way| json!({"name": name, "args": {"properties": {"way": {"enum": ["card", way]}}, "required": ["way"]}});
    let shared = |require: &str| {
        json!({
            "name": "c", "tools": [tool("a", "wire"), tool("b", "cash")],
            "rules": [{"tools": ["*"], "require": require, "reason": "no"}],
        })
    };
    judge("unknown-member", shared, "args.way != 'wired'", "args.way != 'wire'");
}

#[test]
fn a_layer_that_counts_a_tool_which_the_card_lacks_is_reported() {
    let is_found = |name: &str| {
        let rule =
            json!({"tools": ["*"], "require": format!("called('{name}') == 0"), "reason": "no"});
        let base = json!({"name": "base", "rules": [rule]}).to_string();
        let text =
            json!({"name": "c", "extends": "base.json", "tools": [{"name": "search"}]}).to_string();
        let card = Card::loader().file("base.json", base).parse(&text).unwrap();
        lint::check(&card).iter().any(|it| it.code() == "uncallable-tool")
    };
    assert_eq!(["serch", "search"].map(is_found), [true, false]);
}

#[test]
fn a_like_pattern_is_told_from_a_percentage_an_escape_and_a_variable() {
    judge(
        "literal-wildcard",
        rule,
        "!args.id.startsWith('RU%') ;; args.to.endsWith('%@shop.test') ;; !args.body.contains('%secret%') ;; \
         args.to != '%@rival.test'",
        "!args.body.startsWith('100%') ;; !args.url.endsWith('%2e') ;; !args.path.contains('%APPDATA%') ;; \
         !args.url.contains('%2e%') ;; !args.body.endsWith('%') ;; !args.body.endsWith('%s')",
    );
}

#[test]
fn one_good_item_does_not_excuse_a_list_of_recipients() {
    judge(
        "exists-for-all",
        rule,
        "args.guests.exists(g, g in facts.team) ;; (args.guests + args.cc).exists(g, said(g)) ;; \
         !args.guests.all(g, host(g) == 'rival.test')",
        "args.guests.all(g, g in facts.team) ;; !args.guests.exists(g, !(g in facts.team)) ;; \
         args.cc.exists(g, g == 'audit@shop.test') ;; facts.team.exists(m, said(m)) ;; [args.url, 'https://' + args.url].exists(u, said(u)) ;; \
         args.guests.all(g, said(g)) && args.guests.exists(g, g in facts.team)",
    );
}

#[test]
fn a_copy_is_checked_as_its_recipient_is() {
    judge(
        "unchecked-recipient",
        rule,
        "args.to in facts.team ;; args.to in facts.team && size(args.cc) <= 3",
        "([args.to] + args.cc).all(a, a in facts.team) ;; args.to in facts.team && size(args.cc) == 0 ;; \
         size(args.to) < 80 ;; 'audit@shop.test' in args.cc",
    );
}

#[test]
fn tracing_one_argument_does_not_excuse_another() {
    judge(
        "weak-alternative",
        rule,
        "said(args.to) || said(args.n) ;; said(args.id) || saidExactly(args.url)",
        "said(args.to) && said(args.n) ;; said(args.to) || saidExactly(args.to) ;; said(args.to) || args.n < 5",
    );
}

#[test]
fn a_lock_names_only_its_record() {
    let lock = |lock: &str| {
        let states = json!({"type": "object", "additionalProperties": {"type": "string"}});
        let rules = json!([{"require": "facts.status[args.id] == 'open'", "reason": "no"}]);
        let mut card = card(json!({}), json!({"lock": lock, "rules": rules}));
        card["facts"]["status"] = states;
        card["tools"][0]["args"]["properties"]["amount"] = json!({"type": "number", "default": 1});
        card
    };
    judge(
        "narrow-lock",
        lock,
        "args.id + string(args.amount) ;; string(args.amount) ;; args.id + args.body ;; args.id + string(now)",
        "args.id ;; facts.domain + '/' + args.id ;; facts.owners[args.id] ;; args.to",
    );
}

#[test]
fn not_by_must_name_a_person() {
    let not_by = |not_by: &str| {
        let approvers = json!({"boss": {"notBy": not_by}});
        let top = json!({"principal": ["domain", "user"], "approvers": approvers});
        card(top, json!({"permission": "ask", "approvers": "boss"}))
    };
    judge(
        "self-approval",
        not_by,
        "facts.domain",
        "facts.user ;; facts.team ;; facts.owners[args.id]",
    );
}

#[test]
fn words_of_any_field_are_outsiders_prose() {
    let remember = |from: &str| {
        let rules = json!([{"require": "args.id in seen.ids", "reason": "no"}]);
        card(json!({}), json!({"remember": {"ids": from}, "rules": rules}))
    };
    judge(
        "outsider-allow-list",
        remember,
        "result.map(d, [d.id] + words(d.about)) ;; result.map(d, d.agency_note)",
        "result.map(d, d.id) ;; result.map(d, words(d.name))",
    );
}

#[test]
fn names_that_hold_wildcards_themselves_draw_no_error() {
    let card = Card::parse(
        r#"{"name": "c", "denied": ["admin.*"], "tools": [{"name": "logs.search", "args": ["index", "symbol"],
            "rules": [{"require": "args.index in ['logs-*'] && args.symbol in ['^DJI']", "reason": "no"}]}]}"#,
    );
    assert_eq!(lint::errors(&card.unwrap()).len(), 0);
}

#[test]
fn a_finding_is_placed_on_the_part_that_is_at_fault() {
    let text = "name: c\ndenied:\n  - \"drop_.*\"   # never \"drop\"\n  - 'it''s_.*' # 'no'\ntools:\n  - name: mail\n    \
                args: [to]\n    rules:\n      - reason: a\n        require: >-\n          args.to == 'x'\n          \
                || args.to.endsWith('*@b.test')\n";
    let marked: Vec<_> = (lint::errors(&Card::parse(text).unwrap()).iter())
        .map(|it| {
            text.lines().nth(it.line() - 1).unwrap()[it.column() - 1..it.end().1 - 1].to_owned()
        })
        .collect();
    assert_eq!(marked, ["\"drop_.*\"", "'it''s_.*'", "'*@b.test'"]);
}

#[test]
fn what_may_be_a_forgotten_guard_or_one_name_has_no_safe_fix() {
    let unused = card(json!({}), json!({}));
    for (card, code) in [(unused, "unused-let"), (deny("docs/sales, marketing/**"), "foreign-glob")]
    {
        let found = lint::check(&Card::parse(&card.to_string()).unwrap());
        let fixes = found.iter().find(|it| it.code() == code).unwrap().fixes();
        assert!(!fixes.is_empty() && fixes.iter().all(|it| !it.is_certain()), "{code}");
    }
}
