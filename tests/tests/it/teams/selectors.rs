//! Globs and groups in `tools`, and keys named `x-…`.

use serde_json::json;

use super::{PAY, assert_has, error, load, rig, under};
use crate::gate::rig::call;

const TOOLS: &str = "
name: c
tools:
  - {name: get_a, writes: false, args: [id]}
  - {name: get_b, writes: false}
  - {name: get_c, writes: false}
  - {name: drop, writes: true, permission: deny}
";

fn with_rule(tools: &str, more: &str) -> String {
    error(load(
        &format!(
            "{TOOLS}rules: [{{tools: {tools}, require: args.id == 1, reason: no_id}}]\n{more}"
        ),
        &[],
    ))
}

#[test]
fn an_error_in_a_shared_rule_is_reported_once_with_its_tools() {
    assert_has(
        &with_rule("['get_*']", ""),
        &["card.yaml:8", "`get_b` has no argument `id` (likewise `get_c`)"],
    );
}

#[test]
fn an_entry_that_selects_nothing_says_why() {
    assert_has(&with_rule("['gte_*']", ""), &["empty-selection", "did you mean `get_*`"]);
    assert_has(&with_rule("['dr*']", ""), &["empty-selection", "is denied"]);
    assert_has(&with_rule("['@writes']", ""), &["empty-selection", "is denied"]);
    assert_has(&with_rule("['@g']", "groups: {g: {hasArgs: [idd]}}"), &["`@g` selects no tool"]);
    assert_has(&with_rule("[g]", "groups: {g: {hasArgs: [id]}}"), &["write `@g`"]);
    assert_has(
        &with_rule("['@g']", "groups: {g: {hasArgs: [id], except: [get_d]}}"),
        &["no tool `get_d`"],
    );
    assert_has(&with_rule("['@g']", "groups: {g: {except: [get_b]}}"), &["a group needs one of"]);
    assert_has(
        &with_rule("['@g']", "groups: {g: {tools: ['@reads']}}"),
        &["holds names and globs"],
    );
    assert_has(&with_rule("[get_a]", "groups: {reads: {writes: true}}"), &["is built in"]);
}

#[test]
fn with_no_write_flags_every_tool_is_a_write() {
    let base = "name: b\nrules: [{tools: ['@writes'], require: 'false', reason: frozen}]";
    under("name: c\ntools: [{name: look}]", base).denies(call("look", json!({})), "frozen");
}

#[test]
fn a_tools_name_takes_over_no_selector_of_a_layer() {
    let card = "name: c\ntools: [{name: '@writes'}, {name: 'pay_*'}, {name: pay_all}]";
    for entry in ["@writes", "pay_*"] {
        let base =
            format!("name: b\nrules: [{{tools: ['{entry}'], require: 'false', reason: frozen}}]");
        under(card, &base).denies(call("pay_all", json!({})), "frozen");
    }
}

#[test]
fn a_skill_and_a_loop_take_selectors() {
    let card = format!("{PAY}skills: {{paying: {{tools: ['@writes']}}}}");
    let rig = rig(load(&card, &[]).unwrap());
    rig.denies(call("pay", json!({"amount": 1})), "unknown_tool");
    capcard::block_on(rig.chat.load_skill("paying")).unwrap();
    rig.allows(call("pay", json!({"amount": 1})));
}

#[test]
fn keys_named_x_are_ignored_only_where_the_format_says() {
    let card = "
name: c
x-owner: {team: 1}
tools: [{name: t, x-a: 1, rules: [{require: 'true', reason: r, x-b: []}]}]
budgets: {b: {max: 1, x-c: null}}";
    assert!(load(card, &[]).is_ok());
    assert_has(&error(load(&format!("{card}\nhalt: {{x-d: 1}}"), &[])), &["unknown-key"]);
}
