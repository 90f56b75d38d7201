//! The `load_skill` tool, through which a model asks for a skill's tools.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Format, Reply, ToolCall};
use crate::base::json::Json;
use crate::base::narrowing::Narrowing;
use crate::base::reason;
use crate::base::text::listed;
use crate::store::SessionRow;
use crate::{Card, Limits, Session, SessionStatus, Tool};

pub(super) const LOAD_SKILL: &str = "load_skill";

/// The skills of `tools`. There are none to offer if the card has its own word on `load_skill`.
pub(super) fn of<'t>(card: &Card, tools: impl Iterator<Item = &'t Tool>) -> Vec<&'t str> {
    if card.tool(LOAD_SKILL).is_some() || card.0.denied_at(LOAD_SKILL).is_some() {
        return Vec::new();
    }
    let names = tools.flat_map(|tool| &tool.skills).map(|name| name.as_str());
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

pub(super) fn definition<'s>(
    format: Format,
    card: &Card,
    skills: impl Iterator<Item = &'s str>,
) -> Option<Value> {
    let skills = skills.filter_map(|name| card.0.skills.get_key_value(name));
    let (names, lines): (Vec<_>, String) =
        skills.map(|(name, skill)| (name, format!("\n- {name}: {}", skill.description))).unzip();
    let schema = json!({
        "type": "object",
        "properties": {"name": {"type": "string", "enum": names}},
        "required": ["name"],
        "additionalProperties": false,
    });
    let description = format!("Loads a skill, which gives you more tools. The skills:{lines}");
    (!names.is_empty()).then(|| format.define(LOAD_SKILL, Some(&description), schema))
}

impl Session {
    /// The skills with a tool that this session could call, loaded or not.
    pub(super) fn loadable_skills<'s>(&self, status: &'s SessionStatus) -> Vec<&'s str> {
        if self.as_parent().is_err() || status.is_halted() {
            return Vec::new();
        }
        let (card, whole) = (status.card(), Narrowing::default());
        let mut with_all = SessionRow::clone(&status.row);
        with_all.skills.extend(card.0.skills.keys().map(Into::into));
        let callable = card.tools().filter(|tool| whole.can_call(&card.0, &with_all, tool));
        of(card, callable)
    }

    /// A call that loads nothing goes through the gate, to be counted and logged as any other.
    pub(super) async fn answer_load_skill(&self, call: &ToolCall) -> Reply {
        let Ok(status) = self.status().await else { return unavailable(call) };
        let skills = self.loadable_skills(&status);
        if let Some(name) = skill_named(call).filter(|name| skills.contains(&name.as_str())) {
            return match self.load_skill(&name).await {
                Ok(()) => call.told(format!("The skill `{name}` is loaded. Use its tools."), false),
                Err(_) => unavailable(call),
            };
        }
        let outcome = self.dispatch(call.call()).await;
        let is_misspelt = !skills.is_empty() && outcome.verdict().reason() == reason::UNKNOWN_TOOL;
        let mut reply = call.reply(outcome);
        if is_misspelt {
            reply.text = format!("No skill was loaded. Send only `name`: {}.", listed(skills));
        }
        reply
    }
}

fn unavailable(call: &ToolCall) -> Reply {
    call.told("The skill could not be loaded just now. Try again later.".into(), true)
}

fn skill_named(call: &ToolCall) -> Option<String> {
    let call = call.call();
    let request = call.read(&Limits::default()).ok().filter(|it| it.name == LOAD_SKILL)?;
    match request.arguments {
        Ok(Json::Object(arguments)) if arguments.len() == 1 => {
            arguments.get("name")?.as_str().map(str::to_owned)
        }
        _ => None,
    }
}
