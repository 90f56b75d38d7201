//! Completion, hover and definitions.

use serde_json::Value;

use super::{Folder, JSON, Script, YAML, covered, edited};

fn yaml_rule(expression: &str) -> String {
    YAML.replace("args.amount <= 100", expression)
}

fn file_for(text: &str) -> &'static str {
    if text.starts_with('{') { "shop.json" } else { "shop.yaml" }
}

fn answers<'t>(what: &str, texts: impl Iterator<Item = &'t String>) -> Vec<Value> {
    let mut script = Script::new(Folder::new());
    let asked: Vec<_> = texts.map(|text| script.ask(what, file_for(text), text)).collect();
    let replies = script.run(&[]);
    asked.into_iter().map(|id| replies.to(id)["result"].clone()).collect()
}

#[test]
fn completion_offers_what_fits_even_in_broken_text() {
    let anchored = YAML.replace("- {name", "- &tool {name").replace("[query", "&args [query");
    // Each has a text, what must be offered, and what must not be.
    let cases = [
        (yaml_rule("args.‸"), "amount how", "query"),
        (yaml_rule("\"'😀' == args.a‸").replace('\n', "\r\n"), "amount", "query"),
        (yaml_rule(">-\n          true &&\n          facts.‸"), "user orders", "amount"),
        (yaml_rule("order.‸ > 1"), "total state", "amount"),
        (yaml_rule("facts.orders[args.id].state == '‸"), "open paid", "card"),
        (yaml_rule("args.how in ['card', ‸"), "cash", "open"),
        (yaml_rule("args.lines.all(line, line.‸"), "sku", "amount"),
        (yaml_rule("args.lines.all(line, ‸"), "line order small size args", "result"),
        (yaml_rule("args.id.‸"), "startsWith matches", "sum"),
        (yaml_rule("called('‸"), "search refund", "size"),
        (format!("{YAML}        ‸"), "when else", "require name"),
        (format!("{YAML}        else: ‸"), "ask deny warn", "when"),
        (format!("{YAML}    perm‸\n"), "permission", "writes"),
        (format!("{YAML}  - ‸"), "name", "require"),
        (format!("{YAML}bud‸"), "budgets", "tools"),
        (format!("{YAML}halt: {{on: [‸"), "too_much denied", "refund"),
        (format!("{YAML}rules:\n- tools: [search, ‸"), "refund @money @writes", "too_much"),
        (format!("{YAML}rules:\n- {{tools: ['@money'], require: args.‸"), "amount", "query"),
        (format!("{YAML}rules:\n- {{tools: ['*'], require: args.‸}}"), "id", "query amount"),
        (format!("{YAML}principal: [user]\npathAllow: ['a/${{facts.‸"), "user", "orders"),
        (yaml_rule("args['‸"), "amount how", "query"),
        (format!("{YAML}    tainted: ‸"), "allow ask", "require"),
        (format!("{YAML}    tainted:\n      ‸"), "require", "when"),
        (format!("{YAML}tests:\n- events:\n  - {{tool: search, arguments: {{‸"), "query", "how"),
        (format!("%YAML 1.2\n---\n{}", yaml_rule("args.‸")), "amount", "query"),
        (format!("{anchored}  - name: b\n    args: *args\n    lock: \"args.‸"), "query", "how"),
        (format!("{anchored}  - {{<<: *tool, name: b, lock: \"args.‸"), "query", "how"),
        ("‸".to_owned(), "name tools", "require"),
        (JSON.replace("amount <= 100", "‸"), "amount how", "user"),
        (JSON.replace("args.amount <= 100\"}", "facts.‸"), "user", "amount"),
        (JSON.replace("amount <= 100\"}", "how == '‸"), "card", "amount"),
        (JSON.replace("\"reason\"", "\"‸\" \"reason\""), "when else", "reason"),
        (JSON.replace("[\"refund\"]", "[‸]"), "refund", "amount"),
        (JSON.replace("\"shop\",", "\"shop\",\n  \"‸"), "budgets", "facts"),
    ];
    for (items, (text, wanted, unwanted)) in
        answers("completion", cases.iter().map(|it| &it.0)).iter().zip(&cases)
    {
        let labels: Vec<_> = items.as_array().unwrap().iter().map(|it| &it["label"]).collect();
        let has = |label| labels.iter().any(|&it| it == label);
        assert!(wanted.split(' ').all(has) && !unwanted.split(' ').any(has), "{text}\n{labels:?}");
    }
}

#[test]
fn a_completion_is_written_as_its_place_needs() {
    let selecting = format!("{YAML}loops: {{a: {{tools: [@m‸]}}}}");
    let cases = [
        (yaml_rule("size('😀') < args.am‸"), "amount", "size('😀') < args.amount\n"),
        (yaml_rule("args.how == ‸"), "cash", "args.how == 'cash'\n"),
        (yaml_rule("'args.how == ‸'"), "cash", "'args.how == ''cash'''\n"),
        (selecting, "@money", "[\"@money\"]"),
        (JSON.replace("[\"refund\"]", "[re‸]"), "refund", "[\"refund\"]"),
        (JSON.replace("[\"refund\"]", "[\"re‸\"]"), "refund", "[\"refund\"]"),
    ];
    for (items, (text, label, wanted)) in
        answers("completion", cases.iter().map(|it| &it.0)).iter().zip(&cases)
    {
        let item = items.as_array().unwrap().iter().find(|it| it["label"] == *label).unwrap();
        let done = edited(&text.replace('‸', ""), &[item["textEdit"].clone()]);
        assert!(done.contains(wanted), "{done}");
    }
}

#[test]
fn hover_gives_meanings_types_and_selections() {
    let cases = [
        (YAML.replace("denied", "den‸ied"), "Names or globs of tools that never run."),
        (JSON.replace("\"reason", "‸\"reason"), "The verdict's reason"),
        (yaml_rule("args.am‸ount <= 100"), "`args.amount` is a number."),
        (yaml_rule("args.amount ‸<= 100"), "`args.amount <= 100` is a boolean."),
        (yaml_rule("args.‸how"), r#"one of "card", "cash""#),
        (yaml_rule("facts.us‸er"), "`facts.user` is a string.\n\nWho is asking."),
        (yaml_rule("args.lines.all(l, l.s‸ku == 1)"), "`l.sku` is a string."),
        (YAML.replace("user: {", "us‸er: {"), "`facts.user` is a string."),
        (format!("{YAML}pathAllow: ['a/${{facts.us‸er}}']"), "`facts.user` is a string."),
        (yaml_rule("sm‸all(1)"), "`small(1)` is a boolean."),
        (format!("{YAML}loops: {{a: {{tools: ['@mo‸ney']}}}}"), "selects 1 tool: `refund`."),
        (format!("{YAML}loops: {{a: {{tools: ['‸*']}}}}"), "2 tools: `search`, `refund`."),
    ];
    for (hover, (text, wanted)) in answers("hover", cases.iter().map(|it| &it.0)).iter().zip(&cases)
    {
        let shown = hover["contents"]["value"].as_str().unwrap_or_default();
        assert!(shown.contains(wanted), "{text}\n{hover}");
    }
}

#[test]
fn a_name_leads_to_its_definition() {
    let cases = [
        (yaml_rule("ord‸er.total > 1"), "order"),
        (yaml_rule("size('😀') == ‸small(1) ||").replace('\n', "\r\n"), "small(x)"),
        (yaml_rule("facts.us‸er"), "user"),
        (format!("{YAML}pathAllow: ['a/${{facts.us‸er}}/**']"), "user"),
        (yaml_rule("called('sea‸rch')"), "search"),
        (format!("{YAML}loops: {{a: {{tools: ['@mo‸ney']}}}}"), "money"),
        (JSON.replace("[\"refund", "[\"ref‸und"), "\"refund\""),
    ];
    for (found, (text, wanted)) in
        answers("definition", cases.iter().map(|it| &it.0)).iter().zip(&cases)
    {
        let (cursor, text) = (text.find('‸').unwrap(), text.replace('‸', ""));
        let range = covered(&text, &found[0]["range"]);
        assert!(!range.contains(&cursor));
        assert_eq!(&text[range], *wanted);
    }
}

#[test]
fn a_base_and_its_card_know_of_each_other() {
    let base = "name: base\nrules: [{tools: [refund], reason: r, require: args.‸}]";
    let mut script = Script::new(Folder::new().with("base.yaml", "name: base"));
    let to_base = script.ask("definition", "shop.yaml", &format!("{YAML}extends: ba‸se.yaml"));
    let (fields, replies) = (script.ask("completion", "base.yaml", base), script.run(&[]));
    assert!(replies.to(to_base)["result"][0]["uri"].as_str().unwrap().ends_with("/base.yaml"));
    assert!(replies.to(fields)["result"].as_array().unwrap().iter().any(|it| it["label"] == "how"));
}
