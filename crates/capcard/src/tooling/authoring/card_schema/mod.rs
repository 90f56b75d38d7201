//! The card format as a JSON Schema, for editors. The doc comments below are its descriptions.
//!
//! The loader reads the spanned tree, not these types; a test keeps their keys the same.

#![expect(dead_code, reason = "the types are here for their schema")]

mod checks;
mod events;

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Value, json};

use checks::{Approvers, Budget, Duration, Group, Mark, Rule, SharedRule};
use events::Test;

/// The JSON Schema (draft-07) of a card, with which an editor completes and checks one.
///
/// It knows keys and forms. Only loading a card checks its rules, names and globs.
pub fn card_schema() -> Value {
    let mut settings = SchemaSettings::draft07();
    settings.transforms.insert(0, Box::new(RecursiveTransform(tidy)));
    settings.into_generator().into_root_schema_for::<Card>().to_value()
}

/// On a card an optional key is absent, never null; and descriptions are not wrapped.
fn tidy(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if let Some(Value::Array(types)) = keywords.get("type")
        && let [only, null] = types.as_slice()
        && null == "null"
    {
        keywords.insert("type".into(), only.clone());
    }
    if let Some(Value::Array(branches)) = keywords.get_mut("anyOf") {
        branches.retain(|branch| *branch != json!({"type": "null"}));
    }
    if let Some(Value::String(description)) = keywords.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

type Names = Vec<String>;
type Named<T> = BTreeMap<String, T>;

/// Says which of a language model's tool calls may run. What it does not grant is refused.
#[derive(JsonSchema)]
#[schemars(title = "capcard card", deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("anyOf" = [{"required": ["name"]}, {"required": ["assignment"]}]))]
#[schemars(extend("patternProperties" = {"^x-": {}}))]
struct Card {
    /// Where an editor finds this schema.
    #[schemars(rename = "$schema")]
    schema: Option<String>,
    /// The version of the card format.
    #[schemars(range(min = 1, max = 1))]
    format: Option<u8>,
    /// Required. Stored counters and tickets belong to this name.
    name: Option<String>,
    /// Another spelling of `name`.
    assignment: Option<String>,
    /// What the card is for.
    description: Option<String>,
    /// What an MCP client is given as the server's instructions.
    instructions: Option<String>,
    /// The cards under this one. Of them all, one has `tools`; the others can only add checks.
    extends: Option<Files>,
    /// Files of tool definitions, from which a tool takes the `args` and `description` that it lacks.
    definitions: Option<Files>,
    /// The string or integer facts that say for whom a session acts, such as a tenant and a user.
    principal: Option<Names>,
    /// The facts that handlers read, which no rule need read.
    handler_facts: Option<Names>,
    /// Sets of tools, by name, for this file's lists of tools to select.
    groups: Option<Named<Group>>,
    /// What a session remembers having done, by name.
    marks: Option<Named<Mark>>,
    /// The tools that the model may call. A file without them is a layer.
    tools: Option<Vec<Tool>>,
    /// Names or globs of tools that never run.
    denied: Option<Names>,
    /// Globs, relative to the root, that path arguments must match. Empty, it grants nothing.
    path_allow: Option<Names>,
    /// Globs that path arguments must not match. They ignore case and cover all below a match.
    path_deny: Option<Names>,
    /// Hosts that URL arguments may name: `api.shop.test`, `*.shop.test`, `http://localhost:8080`.
    host_allow: Option<Names>,
    /// What the host knows and the model cannot supply, by name. Rules read `facts.NAME`.
    facts: Option<Named<Subschema>>,
    /// Named expressions for rules to use. A key is a name, or `name(x, y)`.
    r#let: Option<Named<String>>,
    /// Rules for several tools. They run in order, before each tool's own.
    rules: Option<Vec<SharedRule>>,
    /// Limits on how often, or for how much, tools run, by name.
    budgets: Option<Named<Budget>>,
    /// Parts of the card that a session can be confined to, by name.
    loops: Option<Named<Loop>>,
    /// Groups of tools that are unknown to the model until the host loads them, by name.
    skills: Option<Named<Skill>>,
    /// When a session is over.
    halt: Option<Halt>,
    /// Who must answer an ask, by name, for this file's tools, rules and budgets to name.
    approvers: Option<Named<Approvers>>,
    /// How long a ticket lives from its creation. Default: `24h`.
    approval_ttl: Option<Duration>,
    /// Lint codes, each with the reason why it does not apply.
    waive: Option<Named<String>>,
    /// Examples that `capcard test` runs.
    tests: Option<Vec<Test>>,
}

/// A tool that the model may call.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("patternProperties" = {"^x-": {}}))]
struct Tool {
    /// Exact, case included, and unique.
    name: String,
    /// What the model is told of the tool.
    description: Option<String>,
    /// A JSON Schema of an object, or a list of names. Default: its definition's, or no arguments.
    args: Option<Arguments>,
    /// A JSON Schema of the output. Output that does not fit is withheld from the model.
    result: Option<Subschema>,
    /// Whether it changes anything or sends data out. Give it on every tool or on none.
    writes: Option<bool>,
    /// Whether a call that passes every check runs. Default: `allow`.
    permission: Option<Permission>,
    /// The entry of `approvers` that must answer those of its asks in this file that name none.
    approvers: Option<String>,
    /// A summary for approvers: expressions, by label. An approval is bound to their values, in
    /// the place of the facts that this file's rules read.
    show: Option<Named<String>>,
    /// The arguments that hold paths. `edits.path` reaches inside; `name?` may be absent.
    paths: Option<Names>,
    /// The arguments that hold URLs, written as in `paths`.
    urls: Option<Names>,
    /// Narrows the card's `pathAllow` for this tool: a path must match both.
    path_allow: Option<Names>,
    /// Adds to the card's `pathDeny` for this tool.
    path_deny: Option<Names>,
    /// Narrows the card's `hostAllow` for this tool: a URL must match both.
    host_allow: Option<Names>,
    /// This tool's rules, in order.
    rules: Option<Vec<Rule>>,
    /// An expression. Calls with equal values run one at a time, across tools and sessions.
    lock: Option<String>,
    /// What a call gets while one with its `lock` value has an unknown outcome. Default: `allow`.
    after_unknown: Option<Permission>,
    /// Whether its output taints a tracked session. Default: `untrusted`.
    output: Option<Output>,
    /// What a call gets in a tainted session. Default: `ask` for a write, `allow` for a read.
    tainted: Option<Tainted>,
    /// Expressions on `result`, by name. Their strings and numbers are added to `seen.NAME`.
    remember: Option<Named<String>>,
    /// The arguments whose values the audit log may hold in the clear.
    log: Option<Names>,
    /// Lint codes, each with the reason why it does not apply to this tool.
    waive: Option<Named<String>>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum Arguments {
    /// Names, all required and of any type.
    Names(Names),
    /// A JSON Schema. Its objects take only the names that they declare.
    Schema(Subschema),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum Files {
    /// A local path, from the folder of this file.
    One(String),
    /// Several such paths.
    Several(Names),
}

/// A schema within a card.
struct Subschema;

impl JsonSchema for Subschema {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "JsonSchema".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> Schema {
        let itself = json!({"$ref": "#/definitions/JsonSchema"});
        let kind =
            json!({"enum": ["string", "number", "integer", "boolean", "object", "array", "null"]});
        let list = json!({"type": "array", "items": itself});
        let named = json!({"type": "object", "additionalProperties": itself});
        let mut keywords: serde_json::Map<_, _> = crate::checks::schema::keywords::all()
            .map(|keyword| (keyword.name.into(), json!({})))
            .collect();
        let mut describe = |names: &[&str], form: Value| {
            keywords.extend(names.iter().map(|&name| (name.into(), form.clone())));
        };
        describe(&["type"], json!({"anyOf": [kind, {"type": "array", "items": kind}]}));
        describe(&["items"], json!({"anyOf": [itself, list]}));
        describe(&["required"], json!({"type": "array", "items": {"type": "string"}}));
        describe(&["properties", "patternProperties", "$defs", "definitions"], named);
        describe(&["allOf", "anyOf", "oneOf", "prefixItems"], list);
        describe(&["additionalProperties", "contains", "not", "if", "then", "else"], itself);
        json_schema!({
            "description": "JSON Schema 2020-12, or draft-07 where `$schema` declares it.",
            "type": ["object", "boolean"],
            "properties": keywords,
            "patternProperties": {"^x-": {}},
            "additionalProperties": false,
        })
    }
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
enum Permission {
    /// It runs.
    Allow,
    /// It runs once a person approves it.
    Ask,
    /// It never runs.
    Deny,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
enum Output {
    /// Nobody but the host can put words in it.
    Trusted,
    /// It may hold instructions from a stranger.
    Untrusted,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
enum Else {
    /// Refuse the call.
    Deny,
    /// Run it once a person approves it.
    Ask,
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
enum Tainted {
    /// The same for every call.
    Always(Permission),
    /// Lets a call through where its values can be traced.
    Traced {
        /// An expression, such as `said(args.recipient)`.
        require: String,
        /// What a call gets if it is false. Default: `deny`.
        r#else: Option<Else>,
        /// What the model is told if it is false.
        message: Option<String>,
    },
}

/// The part of the card that a session opened on this loop has.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
struct Loop {
    /// Its tools: names, globs and `@groups`. Default: all.
    tools: Option<Names>,
    /// Whether writes are refused.
    read_only: Option<bool>,
}

/// Tools that are unknown to the model until the host loads this skill.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Skill {
    /// What the skill is for.
    description: Option<String>,
    /// Its tools: names, globs and `@groups`.
    tools: Names,
}

/// When a session is over.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
struct Halt {
    /// After a refusal with one of these reasons.
    on: Option<Names>,
    /// After this many calls, refused ones included.
    after_calls: Option<u64>,
}
