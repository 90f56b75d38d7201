#[cfg(unix)]
mod disk;
mod loading;
mod patterns;
mod urls;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Lists, ResourceRules};
use crate::base::json::Json;
use crate::checks::schema::{Compiler, Role};
use crate::syntax::{Problems, Source};

/// The reach of `tool` on a card with `lists`, or the messages and advice of its load errors.
fn load(mut lists: Value, tool: Value) -> Result<ResourceRules, String> {
    let writes = tool["writes"] == true;
    lists["tool"] = tool;
    let text = serde_json::to_string_pretty(&lists).unwrap();
    let source = Arc::new(Source::new("card".into(), None, &text));
    let mut problems = Problems::default();
    let card = source.tree(&mut problems).unwrap();
    let tool = card.get("tool").unwrap();
    let args =
        Compiler::default().compile(tool.get("args").unwrap(), Role::Arguments, &mut problems);
    let lists = Arc::new(Lists::load(&card, &[], &mut problems));
    let resources = ResourceRules::load(tool, &lists, &args.unwrap(), writes, &[], &mut problems);
    lists.report_ungoverned(resources.has_paths(), resources.has_urls(), &mut problems);
    if problems.count() == 0 {
        return Ok(resources);
    }
    let error = problems.into_error(&source);
    let lines =
        error.diagnostics().iter().map(|it| [it.message(), it.help().unwrap_or("")].join("; "));
    Err(lines.collect::<Vec<_>>().join("\n"))
}

fn taking(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn path_tool(lists: Value, writes: bool) -> ResourceRules {
    load(lists, json!({"args": taking(json!({"path": {}})), "writes": writes})).unwrap()
}

fn arguments(value: &Value) -> Json<'_> {
    Json::borrow(value, 64, 1 << 20).unwrap()
}
