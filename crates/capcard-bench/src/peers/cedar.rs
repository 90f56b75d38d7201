//! Cedar: one parsed policy set a tool, entities built once, and no schema for requests.

use cedar_policy::{
    Authorizer, Context, Entities, EntityId, EntityTypeName, EntityUid, PolicyId, PolicySet,
    Request, RestrictedExpression,
};
use serde_json::{Value, json};

use super::Decide;
use super::cases::{Facts, SPENT};
use super::glue::{Call, Scalar, TOOLS, show_reason};
use crate::Result;

const POLICIES: [&str; 2] = [
    include_str!("../../policies/issue_refund.cedar"),
    include_str!("../../policies/lookup_order.cedar"),
];

struct Tool {
    action: EntityUid,
    policies: PolicySet,
    /// In the order of the file.
    reasons: Vec<(PolicyId, String)>,
}

impl Tool {
    fn new((name, text): (&str, &str)) -> Result<Self> {
        let policies: PolicySet = text.parse()?;
        let ids = (0..).map(|number| PolicyId::new(format!("policy{number}")));
        let reasons = ids.map_while(|id| {
            let reason = policies.annotation(&id, "reason")?.to_owned();
            Some((id, reason))
        });
        let reasons = reasons.collect();
        Ok(Self { action: format!("Action::\"{name}\"").parse()?, policies, reasons })
    }
}

fn cents(dollars: f64) -> i64 {
    (dollars * 100.0).round() as i64
}

fn entities(facts: &Facts) -> Result<Entities> {
    let entity = |kind: &str, id: &str, attrs: Value| json!({"uid": {"type": kind, "id": id}, "attrs": attrs, "parents": []});
    let orders = facts.orders.iter().map(|(id, order)| {
        let attrs = json!({
            "customer": {"__entity": {"type": "Customer", "id": order.customer}},
            "total": cents(order.total),
            "refunded": cents(order.refunded),
        });
        entity("Order", id, attrs)
    });
    let customer = entity("Customer", &facts.customer, json!({"spent": cents(SPENT)}));
    Ok(Entities::from_json_value(orders.chain([customer]).collect(), None)?)
}

pub fn new(facts: &Facts) -> Result<Decide> {
    let tools: Vec<_> = TOOLS.into_iter().zip(POLICIES).map(Tool::new).collect::<Result<_>>()?;
    let (authorizer, entities) = (Authorizer::new(), entities(facts)?);
    let principal: EntityUid = format!("Customer::\"{}\"", facts.customer).parse()?;
    let order_type: EntityTypeName = "Order".parse()?;
    Ok(Box::new(move |case, show| {
        let Call { name, arguments } = serde_json::from_str(&case.text)?;
        let Some(tool) = TOOLS.iter().position(|tool| *tool == name) else {
            return show_reason("unknown_tool", show);
        };
        let Tool { action, policies, reasons } = &tools[tool];
        let mut order = "";
        let members = arguments.into_iter().chain([("source", Scalar::Text(&case.source))]);
        let context = members.filter_map(|(name, value)| {
            let value = match value {
                Scalar::Text(id) if name == "order_id" => {
                    order = id;
                    return None;
                }
                Scalar::Text(text) => RestrictedExpression::new_string(text.to_owned()),
                Scalar::Number(dollars) => RestrictedExpression::new_long(cents(dollars)),
            };
            Some((name.to_owned(), value))
        });
        let context = Context::from_pairs(context)?;
        let order = EntityUid::from_type_name_and_id(order_type.clone(), EntityId::new(order));
        let request = Request::new(principal.clone(), action.clone(), order, context, None)?;
        let response = authorizer.is_authorized(&request, policies, &entities);
        let found = response.diagnostics();
        // Cedar skips a `forbid` that errors.
        if let Some(error) = found.errors().next() {
            return Err(error.to_string().into());
        }
        let first = reasons.iter().find(|(id, _)| found.reason().any(|applied| applied == id));
        show_reason(&first.ok_or("no policy applied")?.1, show)
    }))
}
