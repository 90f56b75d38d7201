//! Which API a host talks to, and with which options.

use std::fmt;
use std::str::FromStr;

use crate::base::text::{listed, quoted};

/// An API that carries tool calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provider {
    /// OpenAI Chat Completions, and the servers that are compatible with it.
    OpenAi,
    /// OpenAI Responses.
    OpenAiResponses,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini `generateContent`.
    Gemini,
    /// Ollama's own `/api/chat`.
    Ollama,
    /// Amazon Bedrock Converse.
    Bedrock,
    /// The Model Context Protocol.
    Mcp,
}

impl Provider {
    /// Every provider.
    pub const ALL: &[Self] = &[
        Self::OpenAi,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Gemini,
        Self::Ollama,
        Self::Bedrock,
        Self::Mcp,
    ];

    /// Its name on the command line, such as `openai-responses`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
            Self::Bedrock => "bedrock",
            Self::Mcp => "mcp",
        }
    }

    /// The rule for tool names that `name` breaks, if the API would reject the request for it.
    pub(super) fn broken_name_rule(self, name: &str) -> Option<&'static str> {
        let fits = |longest, punctuation: &str| {
            name.len() <= longest
                && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
        };
        let (is_valid, rule) = match self {
            Self::OpenAi | Self::OpenAiResponses | Self::Bedrock => {
                (fits(64, "_-"), "at most 64 ASCII letters, digits, `_` and `-`")
            }
            Self::Anthropic => (fits(128, "_-"), "at most 128 ASCII letters, digits, `_` and `-`"),
            Self::Gemini => (
                fits(128, "_-.:") && name.starts_with(|c: char| c.is_alphabetic() || c == '_'),
                "at most 128 ASCII letters, digits, `_`, `-`, `.` and `:`, the first a letter or `_`",
            ),
            Self::Ollama | Self::Mcp => return None,
        };
        (!is_valid).then_some(rule)
    }

    /// Whether `name` may be under `properties` at the top of a tool's schema.
    pub(super) fn takes_argument_name(self, name: &str) -> bool {
        !matches!(self, Self::Anthropic | Self::Bedrock)
            || ((1..=64).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)))
    }

    /// How many tools one request may have, where a limit is known.
    pub(super) fn most_tools(self) -> Option<usize> {
        match self {
            Self::OpenAi | Self::OpenAiResponses => Some(128),
            Self::Gemini => Some(512),
            Self::Anthropic | Self::Ollama | Self::Bedrock | Self::Mcp => None,
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Provider {
    type Err = UnknownProvider;

    fn from_str(name: &str) -> Result<Self, UnknownProvider> {
        let known = Self::ALL.iter().copied().find(|provider| provider.as_str() == name);
        known.ok_or_else(|| UnknownProvider(name.to_owned()))
    }
}

/// A name that is no [`Provider`]'s.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "there is no provider {}; use one of {}",
    quoted(.0),
    listed(Provider::ALL.iter().map(|provider| provider.as_str()))
)]
pub struct UnknownProvider(String);

/// A provider with options. Use the same one to list tools and to read responses.
///
/// ```
/// use capcard::wire::{Format, Provider};
/// let format = Format::new(Provider::OpenAi).strict(true).load_skill(true);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Format {
    pub(super) provider: Provider,
    pub(super) is_strict: bool,
    pub(super) offers_skills: bool,
}

impl Format {
    /// With every option off.
    pub fn new(provider: Provider) -> Self {
        Self { provider, is_strict: false, offers_skills: false }
    }

    /// Writes schemas for OpenAI's strict mode. A tool whose arguments that mode cannot describe,
    /// such as a value of any type or an open map, gets its usual, non-strict definition.
    pub fn strict(self, is_strict: bool) -> Self {
        Self { is_strict, ..self }
    }

    /// Gives the model a `load_skill` tool. Whatever steers the model can then load any skill that
    /// the session's loop permits, so skills shorten the list of tools and no longer guard them.
    pub fn load_skill(self, offers_skills: bool) -> Self {
        Self { offers_skills, ..self }
    }
}

impl From<Provider> for Format {
    fn from(provider: Provider) -> Self {
        Self::new(provider)
    }
}
