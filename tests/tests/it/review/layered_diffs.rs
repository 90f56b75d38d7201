//! Edits to a card of several files, each with what `diff` must make of it.

use capcard::Card;
use capcard::diff::{Diff, Effect, compare, compare_without_witnesses};
use serde_json::{Value, json};

fn files() -> Value {
    let schema = |text: &str| {
        let properties =
            json!({"n": {"type": "integer", "maximum": 500}, text: {"type": "string"}});
        json!({"properties": properties, "required": ["n", text]})
    };
    let plan = json!({"type": "object", "required": ["limit"], "properties": {"limit": {"type": "integer", "maximum": 50}}});
    json!({
        "tools": {"tools": [
            {"name": "read", "inputSchema": schema("repo")},
            {"name": "write", "inputSchema": schema("path")},
            {"name": "post", "inputSchema": schema("url")},
            {"name": "drop", "inputSchema": schema("repo")},
        ]},
        "base": {
            "name": "company", "principal": ["tenant"], "denied": ["dr*"], "approvalTtl": "1h",
            "facts": {"tenant": {"type": "string"}, "plan": plan},
            "groups": {"all": {"hasArgs": ["n"]}},
            "pathAllow": ["t/${facts.tenant}/**"], "pathDeny": ["t/${facts.tenant}/keys/id"],
            "hostAllow": ["${facts.tenant}.shop.test"],
            "marks": {"private": {"tools": ["read"], "when": "args.n > 5"}},
            "rules": [
                {"tools": ["@all"], "require": "args.n < 100", "reason": "large"},
                {"tools": ["post"], "require": "!marked('private')", "reason": "leak"},
            ],
            "budgets": {"calls": {"tools": ["@writes"], "per": "facts.tenant", "max": "facts.plan.limit"}},
        },
        "team": {
            "name": "team", "extends": "base.json", "definitions": "tools.json",
            "pathAllow": ["**"], "hostAllow": ["*.shop.test"],
            "tools": [
                {"name": "read", "writes": false},
                {"name": "write", "writes": true},
                {"name": "post", "writes": true, "urls": ["url"]},
                {"name": "drop", "writes": true},
            ],
        },
    })
}

fn load(files: &Value) -> Card {
    let text = |name: &str| format!("{:#}", files[name]);
    let loader = Card::loader().file("base.json", text("base")).file("tools.json", text("tools"));
    loader.parse(&text("team")).unwrap()
}

/// With each value set, or with null, removed.
fn edited(mut files: Value, edits: &Value) -> Value {
    for (pointer, value) in edits.as_object().unwrap() {
        let (owner, key) = pointer.rsplit_once('/').unwrap();
        let owner = files.pointer_mut(owner).unwrap().as_object_mut().unwrap();
        match value {
            Value::Null => owner.remove(key),
            _ => owner.insert(key.into(), value.clone()),
        };
    }
    files
}

/// Makes the edits of `both` to both cards, then `edits` to the new one.
fn diff_from(both: &Value, edits: &Value) -> Diff {
    let old = edited(files(), both);
    compare_without_witnesses(&load(&old), &load(&edited(old.clone(), edits)))
}

fn diff(edits: &Value) -> Diff {
    diff_from(&json!({}), edits)
}

#[test]
fn a_loosened_base_is_wider_with_a_witness() {
    for (edits, said) in [
        (json!({"/base/rules": null}), "no longer applies to"),
        (json!({"/base/denied": null}), "`drop` is now granted"),
        (json!({"/base/groups/all/except": ["write"]}), "`write` has lost the rule `large`"),
        (json!({"/base/rules/0/else": "warn"}), "is now: warn unless"),
        (json!({"/base/rules/0/when": "args.n < 200"}), "is now: when `args.n < 200`, deny"),
        (json!({"/base/rules/1/require": "true"}), "The rule `leak` of `post`"),
        (
            json!({"/base/marks/private/when": "args.n > 6"}),
            "may now be set by fewer calls of `read`",
        ),
        (json!({"/base/budgets/calls/else": "warn"}), "now only warns"),
        (json!({"/base/pathAllow": ["t/*/**"]}), "through `t/*/**`"),
        (json!({"/base/pathDeny": null}), "what was denied by"),
        (json!({"/base/hostAllow": ["*.shop.test"]}), "through `*.shop.test`"),
        (
            json!({"/tools/tools/0/inputSchema/properties/all": {"type": "boolean"}}),
            "arguments of `read`",
        ),
    ] {
        let found = compare(&load(&files()), &load(&edited(files(), &edits)));
        let change = found.changes().iter().find(|it| it.message().contains(said));
        assert!(
            change.is_some_and(|it| it.effect() == Effect::Wider && it.witness().is_some()),
            "{edits}\n{found}"
        );
    }
}

#[test]
fn a_witness_does_not_depend_on_the_order_of_facts() {
    let load = |files: &Value| {
        let (mut base, facts) = (files["base"].clone(), &files["base"]["facts"]);
        base["facts"] = "FACTS".into();
        let facts = format!(r#"{{"tenant": {}, "plan": {}}}"#, facts["tenant"], facts["plan"]);
        let base = format!("{base:#}").replace(r#""FACTS""#, &facts);
        let loader =
            Card::loader().file("base.json", base).file("tools.json", files["tools"].to_string());
        loader.parse(&files["team"].to_string()).unwrap()
    };
    let edits = json!({"/base/marks/private/when": "args.n > 6"});
    let found = compare(&load(&files()), &load(&edited(files(), &edits)));
    assert!(matches!(found.changes(), [only] if only.witness().is_some()), "{found}");
}

#[test]
fn edits_that_widen_through_state_or_facts_fail() {
    let budget = json!({"calls": {"tools": ["@writes"], "per": "'all'", "max": 5}});
    let no_lists =
        json!({"/base/pathAllow": null, "/base/pathDeny": null, "/base/hostAllow": null});
    let (in_base, none) = (json!({"/base/budgets": budget}), json!({}));
    let plan = json!({"plan": {"type": "object", "properties": {"limit": {"type": "integer", "maximum": 9}}}});
    for (both, edits, said) in [
        (&none, json!({"/team/extends": null}), "The rule `large` no longer applies"),
        (&none, json!({"/base/name": "firm"}), "now belongs to `firm`, not `company`"),
        (&none, json!({"/base/name": "firm"}), "The mark `private` now belongs to another file"),
        (
            &in_base,
            json!({"/base/budgets": null, "/team/budgets": budget}),
            "now belongs to `team`",
        ),
        (&none, json!({"/base/budgets/calls/max": "facts.plan.limit + 1"}), "another `max`"),
        (
            &none,
            json!({"/base/budgets/calls/tools": ["read"]}),
            "no longer counts `write` and `post`",
        ),
        (&none, json!({"/base/approvalTtl": null}), "A ticket now lasts 1d"),
        (&json!({"/base/halt": {"on": ["leak"]}}), json!({"/base/halt": null}), "no longer ends"),
        (&no_lists, json!({"/base/principal": null}), "`tenant` is no longer a `principal`"),
        (&json!({"/team/facts": plan}), json!({"/team/facts": null}), "the fact `plan`"),
        (&none, json!({"/base/hostAllow": []}), "is not one label"),
        // The stand-in for `tenant` has fourteen characters.
        (
            &json!({"/base/pathAllow": ["t/??????????????/**"]}),
            json!({"/base/pathAllow": ["t/${facts.tenant}/**"]}),
            "reach more",
        ),
        (
            &json!({"/base/pathAllow": ["t/*7*/**"]}),
            json!({"/base/pathAllow": ["t/${facts.tenant}/**"]}),
            "reach more",
        ),
        (&none, json!({"/base/pathDeny": ["keys", "t/x", "t/??????????????"]}), "reach or move"),
        (&none, json!({"/base/hostAllow": ["capcard-74656e616e74-fact.shop.test"]}), "reach more"),
    ] {
        let found = diff_from(both, &edits);
        let change = found.changes().iter().find(|it| it.message().contains(said));
        assert!(change.is_some_and(|it| it.effect() == Effect::Wider), "{edits}\n{found}");
    }
}

#[test]
fn a_mark_is_wider_on_the_side_that_lets_calls_through() {
    let granting = json!({"/base/rules/1/require": "marked('private')"});
    let in_when =
        json!({"/base/rules/1/when": "marked('private')", "/base/rules/1/require": "args.n < 3"});
    let halting = json!({"/base/halt": {"on": ["leak"]}});
    let in_budget = json!({"/base/budgets/calls/per": "marked('private')"});
    for (both, [fewer, more]) in [
        (json!({}), [true, false]),
        (in_when, [true, false]),
        (halting, [true, false]),
        (granting, [false, true]),
        (in_budget, [true, true]),
        (json!({"/base/halt": {"on": ["budget_exceeded"]}}), [true, true]),
        (json!({"/base/rules/1/else": "warn"}), [false, false]),
    ] {
        // The last fails where the other is false, and so sets the mark.
        for (when, is_wider) in
            [("args.n > 6", fewer), ("args.n > 4", more), ("args.n > 5 || 1 / args.n > 9", more)]
        {
            let found = diff_from(&both, &json!({"/base/marks/private/when": when}));
            assert_eq!(
                (found.may_grant_more(), found.changes().len()),
                (is_wider, 1),
                "{both} {when}\n{found}"
            );
        }
    }
}

#[test]
fn a_rule_that_moves_to_a_file_that_sees_other_members_is_wider() {
    let rule = json!([{"tools": ["read"], "require": "size(facts.plan) < 2", "reason": "odd"}]);
    let plan = |members: Value| json!({"plan": {"type": "object", "properties": members}});
    let moved = json!({"/team/rules": null, "/base/rules": rule});
    for (members, is_wider) in
        [(json!({"limit": {}}), false), (json!({"limit": {}, "trial": {}}), true)]
    {
        let both = json!({"/team/facts": plan(members), "/team/rules": rule, "/base/rules": null});
        let found = diff_from(&both, &moved);
        assert_eq!(found.may_grant_more(), is_wider, "{found}");
    }
}

#[test]
fn a_refactoring_is_no_change() {
    let (large, leak) = (&files()["base"]["rules"][0], &files()["base"]["rules"][1]);
    let mut inline = files()["team"]["tools"].clone();
    for at in 0..4 {
        inline[at]["args"] = files()["tools"]["tools"][at]["inputSchema"].clone();
    }
    for edits in [
        json!({"/base/rules": [leak], "/team/rules": [large], "/team/groups": {"all": {"tools": ["*"]}}}),
        json!({"/base/rules/0/tools": ["read", "w*", "post"]}),
        json!({"/team/definitions": null, "/team/tools": inline}),
        json!({"/base/x-owner": "security", "/base/rules/0/x-ticket": 7}),
        json!({"/team/principal": ["tenant"], "/team/facts": {"tenant": {"type": "string"}}, "/team/pathDeny": ["t/${facts.tenant}/keys/id"], "/base/pathDeny": null}),
    ] {
        let found = diff(&edits);
        assert!(found.changes().is_empty(), "{edits}\n{found}");
    }
    let unlayered = edited(files(), &json!({"/team/extends": null}));
    assert!(!compare(&load(&unlayered), &load(&files())).may_grant_more());
}

#[test]
fn a_check_that_only_warns_is_shown_and_fails_nothing() {
    let warning = json!({"/base/rules/0/else": "warn", "/base/budgets/calls/else": "warn"});
    for edits in [
        json!({"/base/rules/0/require": "args.n < 200"}),
        json!({"/base/rules/0/tools": ["read"]}),
        json!({"/base/budgets/calls/max": 900}),
        json!({"/base/budgets": null}),
        json!({"/team/rules": [{"tools": ["*"], "require": "args.n < 3", "else": "warn", "reason": "trial"}]}),
    ] {
        let found = diff_from(&warning, &edits);
        assert_eq!(
            Vec::from_iter(found.changes().iter().map(|it| it.effect())),
            [Effect::Neutral],
            "{edits}\n{found}"
        );
    }
}

#[test]
fn a_selectors_change_is_said_once_with_its_tools_and_its_file() {
    let found = diff(&json!({"/base/groups/all/writes": false}));
    let [change] = found.changes() else { panic!("{found}") };
    assert_eq!(
        change.message(),
        "The rule `large` no longer applies to `write` and `post`: deny unless `args.n < 100`."
    );
    assert_eq!((change.old_file(), change.new_file()), (Some("base.json"), None));
    assert!(
        load(&files())
            .line_in(change.old_file(), change.old_line().unwrap())
            .contains("args.n < 100")
    );
    assert!(found.to_string().contains(" of base.json)"), "{found}");
    let written = serde_json::to_value(change).unwrap();
    assert_eq!(
        (&written["tools"], &written["old_file"]),
        (&json!(["write", "post"]), &json!("base.json"))
    );
    assert_eq!(written.get("new_file"), None);
}

#[test]
fn a_layer_compared_alone_passes_only_if_it_keeps_its_checks() {
    let alone = |edits: Value| Card::parse(&edited(files(), &edits)["base"].to_string()).unwrap();
    for (edits, is_wider) in [
        (json!({"/base/rules/0/require": "true"}), true),
        (json!({"/base/groups/all/except": ["write"]}), true),
        (json!({"/base/pathAllow": null}), true),
        (json!({"/base/denied": []}), true),
        (json!({"/base/denied": ["dr*", "shell"], "/base/rules/0/message": "Too large."}), false),
    ] {
        let found = compare(&alone(json!({})), &alone(edits.clone()));
        assert_eq!(found.may_grant_more(), is_wider, "{edits}\n{found}");
    }
}
