//! The tool definitions to show a model.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::closed::{closed, plain};
use super::portable::portable;
use super::strict::strict;
use super::{Format, Provider, ToolWarning, skills};
use crate::base::json::Kinds;
use crate::base::text::quoted;
use crate::{Card, Session, SessionError, Tool};

/// Why there are no tool definitions to show.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ToolsError {
    /// The provider would reject a request with a tool of this name.
    #[error("{provider} does not take the tool name {}: its names are {rule}", quoted(.tool))]
    #[non_exhaustive]
    BadName {
        /// The provider.
        provider: Provider,
        /// The tool's name.
        tool: String,
        /// What the provider's names must be like.
        rule: &'static str,
    },
    /// The strict form was asked of another provider than OpenAI.
    #[error("the strict form is for openai and openai-responses, not for {0}")]
    NotStrict(Provider),
    /// The session could not be read.
    #[error(transparent)]
    Session(#[from] SessionError),
}

/// A request's `tools`, and what to know about them.
struct Export {
    definitions: Vec<Value>,
    warnings: Vec<ToolWarning>,
}

impl Session {
    /// The definitions of the tools that this session can call now, as the request's `tools`.
    /// Ask again before each request: a skill, a reload or a halt changes them.
    pub async fn tools(&self, format: impl Into<Format>) -> Result<Vec<Value>, ToolsError> {
        Ok(self.export(format.into()).await?.definitions)
    }

    /// What the provider may refuse, or will not enforce, in the list that [`Self::tools`] gives.
    pub async fn tool_warnings(
        &self,
        format: impl Into<Format>,
    ) -> Result<Vec<ToolWarning>, ToolsError> {
        Ok(self.export(format.into()).await?.warnings)
    }

    async fn export(&self, format: Format) -> Result<Export, ToolsError> {
        let status = self.status().await?;
        let skills = if format.offers_skills { self.loadable_skills(&status) } else { Vec::new() };
        let skills = skills.into_iter().filter(|&name| status.skills().all(|it| it != name));
        format.list(status.tools(), skills::definition(format, status.card(), skills))
    }
}

impl Card {
    /// As [`Session::tools`], for a new session on no loop.
    pub fn tool_definitions(&self, format: impl Into<Format>) -> Result<Vec<Value>, ToolsError> {
        Ok(self.export(format.into())?.definitions)
    }

    /// As [`Session::tool_warnings`], for a new session on no loop.
    pub fn tool_warnings(&self, format: impl Into<Format>) -> Result<Vec<ToolWarning>, ToolsError> {
        Ok(self.export(format.into())?.warnings)
    }

    fn export(&self, format: Format) -> Result<Export, ToolsError> {
        let granted = || self.0.granted_tools();
        let skills = if format.offers_skills { skills::of(self, granted()) } else { Vec::new() };
        let listed = granted().filter(|tool| tool.skills.is_empty());
        format.list(listed, skills::definition(format, self, skills.into_iter()))
    }
}

impl Tool {
    /// Its definition, closed as the gate closes it. For Gemini, one function declaration.
    pub fn definition(&self, format: impl Into<Format>) -> Result<Value, ToolsError> {
        self.export(format.into().checked()?, &mut Vec::new())
    }

    fn export(&self, format: Format, warnings: &mut Vec<ToolWarning>) -> Result<Value, ToolsError> {
        let Format { provider, is_strict, .. } = format;
        if let Some(rule) = provider.broken_name_rule(self.name()) {
            return Err(ToolsError::BadName { provider, tool: self.name().to_owned(), rule });
        }
        let top = self.args.top().as_kind(Kinds::MAP);
        let refused: BTreeSet<_> =
            top.names().filter(|it| !provider.takes_argument_name(it)).collect();
        if !refused.is_empty() {
            warnings.push(ToolWarning::argument_names(
                self.name(),
                provider,
                &Vec::from_iter(refused),
            ));
        }
        let strict = is_strict.then(|| strict(&self.args)).transpose().unwrap_or_else(|why| {
            warnings.push(ToolWarning::not_strict(self.name(), why));
            None
        });
        let format = format.strict(strict.is_some());
        let schema = strict.unwrap_or_else(|| match provider {
            Provider::Mcp => closed(&self.args),
            _ => portable(plain(&self.args), provider),
        });
        let mut definition = format.define(self.name(), self.description(), schema);
        if let (Provider::Mcp, Value::Object(members)) = (provider, &mut definition) {
            members.insert("annotations".into(), json!({"readOnlyHint": !self.writes}));
            // Before 2026-07-28, structured content could only be an object.
            let is_object = |it: &Value| it.get("type").is_some_and(|name| name == "object");
            let output = self.result.as_ref().map(closed).filter(is_object);
            members.extend(output.map(|schema| ("outputSchema".into(), schema)));
        }
        Ok(definition)
    }
}

impl Format {
    fn checked(self) -> Result<Self, ToolsError> {
        match (self.provider, self.is_strict) {
            (Provider::OpenAi | Provider::OpenAiResponses, _) | (_, false) => Ok(self),
            (other, true) => Err(ToolsError::NotStrict(other)),
        }
    }

    fn list<'t>(
        self,
        tools: impl Iterator<Item = &'t Tool>,
        load_skill: Option<Value>,
    ) -> Result<Export, ToolsError> {
        let format = self.checked()?;
        let (mut all, mut names, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for tool in tools {
            all.push(tool.export(format, &mut warnings)?);
            names.push(tool.name());
        }
        if let Some(definition) = load_skill {
            all.push(definition);
            names.push(skills::LOAD_SKILL);
        }
        warnings.extend(ToolWarning::too_many(self.provider, &names));
        let definitions = match self.provider {
            Provider::Gemini if !all.is_empty() => vec![json!({"functionDeclarations": all})],
            _ => all,
        };
        Ok(Export { definitions, warnings })
    }

    pub(super) fn define(self, name: &str, description: Option<&str>, schema: Value) -> Value {
        // Bedrock refuses an empty description.
        let description = description.filter(|text| !text.trim().is_empty());
        let named = |mut definition: Value| {
            if let Value::Object(members) = &mut definition {
                members.insert("name".into(), name.into());
                members.extend(description.map(|text| ("description".into(), text.into())));
            }
            definition
        };
        match self.provider {
            Provider::OpenAi if self.is_strict => {
                json!({"type": "function", "function": named(json!({"parameters": schema, "strict": true}))})
            }
            Provider::OpenAi | Provider::Ollama => {
                json!({"type": "function", "function": named(json!({"parameters": schema}))})
            }
            // Responses tries strict mode unless it is told not to.
            Provider::OpenAiResponses => {
                named(json!({"type": "function", "parameters": schema, "strict": self.is_strict}))
            }
            Provider::Anthropic => named(json!({"input_schema": schema})),
            Provider::Gemini => named(json!({"parametersJsonSchema": schema})),
            Provider::Bedrock => {
                json!({"toolSpec": named(json!({"inputSchema": {"json": schema}}))})
            }
            Provider::Mcp => named(json!({"inputSchema": schema})),
        }
    }
}
