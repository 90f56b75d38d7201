//! regorus: one bytecode program a tool, each in a reused VM that holds the facts.

use std::collections::BTreeMap;

use regorus::languages::rego::compiler::Compiler;
use regorus::rvm::vm::RegoVM;
use regorus::{Engine, Value};
use serde::Deserialize;
use serde_json::json;

use super::Decide;
use super::cases::{Facts, SPENT};
use super::glue::{TOOLS, show_reason};
use crate::Result;

const POLICIES: [&str; 2] = [
    include_str!("../../policies/issue_refund.rego"),
    include_str!("../../policies/lookup_order.rego"),
];
const ENTRY: &str = "data.desk.reason";

/// regorus reads JSON straight into its own values.
#[derive(Deserialize)]
struct Call<'a> {
    name: &'a str,
    arguments: Value,
}

fn machine(policy: &str, data: &Value) -> Result<RegoVM> {
    let mut engine = Engine::new();
    engine.add_policy("desk.rego".to_owned(), policy.to_owned())?;
    let compiled = engine.compile_with_entrypoint(&ENTRY.into())?;
    let program = Compiler::compile_from_policy(&compiled, &[ENTRY]).map_err(|e| e.to_string())?;
    let mut machine = RegoVM::new();
    machine.load_program(program);
    machine.set_data(data.clone()).map_err(|error| error.to_string())?;
    Ok(machine)
}

pub fn new(facts: &Facts) -> Result<Decide> {
    let data = Value::from_json_str(&json!({"facts": facts, "spent": SPENT}).to_string())?;
    let mut machines: Vec<_> =
        POLICIES.iter().map(|policy| machine(policy, &data)).collect::<Result<_>>()?;
    let (args, source) = (Value::from("args"), Value::from("source"));
    Ok(Box::new(move |case, show| {
        let Call { name, arguments } = serde_json::from_str(&case.text)?;
        let Some(tool) = TOOLS.iter().position(|tool| *tool == name) else {
            return show_reason("unknown_tool", show);
        };
        let input = [(args.clone(), arguments), (source.clone(), case.source.as_str().into())];
        machines[tool].set_input(BTreeMap::from(input).into());
        let reason = machines[tool].execute().map_err(|error| error.to_string())?;
        show_reason(reason.as_string()?, show)
    }))
}
