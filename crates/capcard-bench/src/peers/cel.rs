//! cel: one compiled program a tool, facts in a root context, and the call's text borrowed.

use std::collections::HashMap;

use cel::common::types::{CelDouble, CelMap, CelMapKey, CelString};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{Context, Program, Value};

use super::Decide;
use super::cases::{Facts, SPENT};
use super::glue::{Call, Scalar, TOOLS, show_reason};
use crate::Result;

const PROGRAMS: [&str; 2] = [
    include_str!("../../policies/issue_refund.cel"),
    include_str!("../../policies/lookup_order.cel"),
];

/// Cheaper than adding variables to a scope, which copies their names.
struct Request<'a> {
    args: CelMap<'a>,
    source: CelString<'a>,
}

impl VariableResolver for Request<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        match variable {
            "args" => Some(CowVal::Borrowed(&self.args)),
            "source" => Some(CowVal::Borrowed(&self.source)),
            _ => None,
        }
    }
}

fn member<'a>((name, value): (&'a str, Scalar<'a>)) -> (CelMapKey<'a>, Box<dyn Val + 'a>) {
    match value {
        Scalar::Text(text) => (name.into(), Box::new(CelString::from(text))),
        Scalar::Number(number) => (name.into(), Box::new(CelDouble::from(number))),
    }
}

pub fn new(facts: &Facts) -> Result<Decide> {
    let compile = |text| Program::compile(text).map_err(|errors| errors.to_string());
    let programs: Vec<_> = PROGRAMS.into_iter().map(compile).collect::<Result<_, _>>()?;
    let mut root = Context::default();
    root.add_variable("customer", &facts.customer)?;
    root.add_variable("orders", &facts.orders)?;
    root.add_variable("spent", SPENT)?;
    Ok(Box::new(move |case, show| {
        let Call { name, arguments } = serde_json::from_str(&case.text)?;
        let Some(tool) = TOOLS.iter().position(|tool| *tool == name) else {
            return show_reason("unknown_tool", show);
        };
        let args: HashMap<_, _> = arguments.into_iter().map(member).collect();
        let request = Request { args: args.into(), source: case.source.as_str().into() };
        let mut scope = root.new_inner_scope();
        scope.set_variable_resolver(&request);
        let reason = Value::resolve_val(programs[tool].expression(), &scope)?;
        show_reason(reason.downcast_ref::<CelString>().ok_or("no reason")?.inner(), show)
    }))
}
