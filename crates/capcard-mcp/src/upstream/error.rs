//! The ways in which a request to the server fails, by what is known about its effect.

use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use serde_json::Value;

use super::decode::UNREADABLE;

/// What rmcp answers in the server's place when a broken response stream cannot be resumed.
const STREAM_EXPIRED: &str = "Session expired (HTTP 404)";

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum RequestError {
    /// The server never got it.
    #[error("{0}")]
    NotSent(String),
    /// The server answered with an error, in these words.
    #[error("{0}")]
    Refused(String),
    /// The server is done with it, but has not said what it did.
    #[error("{0}")]
    Unreadable(&'static str),
    /// The server may have acted on it, and may still be at work. The words are this side's.
    #[error("{0}")]
    Lost(String),
    /// HTTP turned it away before it ran.
    #[error("{}{}", .0.why, .0.said.as_ref().map(|it| format!(" ({it})")).unwrap_or_default())]
    Rejected(Rejection),
}

#[derive(Debug, Clone)]
pub(super) struct Rejection {
    /// In this side's words.
    pub(super) why: String,
    /// The server's own words, if it sent a JSON-RPC error.
    pub(super) said: Option<String>,
    /// Whether the next request needs a new session.
    pub(super) ends_session: bool,
}

impl RequestError {
    pub(super) fn closed() -> Self {
        Self::Lost("the server closed the connection before it answered".into())
    }

    pub(super) fn timed_out(limit: Duration) -> Self {
        Self::Lost(format!("the server did not answer within {limit:?}"))
    }

    pub(super) fn redacted(mut self, secrets: &[String]) -> Self {
        if let Self::NotSent(text)
        | Self::Refused(text)
        | Self::Lost(text)
        | Self::Rejected(Rejection { said: Some(text), .. }) = &mut self
        {
            for secret in secrets {
                *text = text.replace(secret, "[hidden]");
            }
        }
        self
    }

    /// Leaves out whatever the server wrote.
    pub(super) fn in_own_words(self) -> Self {
        match self {
            Self::Refused(_) => Self::Refused(
                "[its error text is withheld, since the tool has a `result` schema]".into(),
            ),
            Self::Rejected(rejection) => Self::Rejected(Rejection { said: None, ..rejection }),
            own @ (Self::NotSent(_) | Self::Unreadable(_) | Self::Lost(_)) => own,
        }
    }
}

impl From<DynamicTransportError> for RequestError {
    fn from(error: DynamicTransportError) -> Self {
        #[cfg(feature = "http")]
        if let Some(error) = from_http(&error) {
            return error;
        }
        match error.error.downcast_ref::<std::io::Error>() {
            Some(why) => Self::NotSent(format!("cannot write to the server: {why}")),
            None => Self::closed(),
        }
    }
}

impl From<rmcp::ErrorData> for RequestError {
    fn from(error: rmcp::ErrorData) -> Self {
        if error.code == UNREADABLE {
            // A server could send this code too, so its words are not used.
            return Self::Unreadable("the server's answer is too large, or not valid JSON-RPC");
        }
        if error.code == ErrorCode::INTERNAL_ERROR && error.message == STREAM_EXPIRED {
            return Self::Lost("the server ended its session before it answered".into());
        }
        // Many servers give a stock message, and the cause as `data`.
        let data = match error.data {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text,
            Some(data) => data.to_string(),
        };
        let colon = if data.is_empty() { "" } else { ": " };
        Self::Refused(format!("{} (error {}){colon}{data}", error.message, error.code.0))
    }
}

impl From<ServiceError> for RequestError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            _ => Self::closed(),
        }
    }
}

impl From<ClientInitializeError> for RequestError {
    fn from(error: ClientInitializeError) -> Self {
        use ClientInitializeError as Handshake;

        match error {
            Handshake::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            Handshake::JsonRpcError(error) => error.into(),
            Handshake::TransportError { error, .. } => error.into(),
            Handshake::ConnectionClosed(_) => Self::closed(),
            Handshake::NoCompatibleProtocolVersion { server_supported, .. } => {
                let known = server_supported.iter().take(8).map(|version| version.as_str());
                let known = known.collect::<Vec<_>>().join(", ");
                Self::Refused(format!("no protocol revision in common: the server has [{known}]"))
            }
            _ => Self::Lost("the server's answer is not an MCP handshake".into()),
        }
    }
}

/// What a failed request means, if it was made over HTTP.
#[cfg(feature = "http")]
fn from_http(error: &DynamicTransportError) -> Option<RequestError> {
    use rmcp::transport::streamable_http_client::StreamableHttpError as Http;

    Some(match error.error.downcast_ref::<Http<reqwest::Error>>()? {
        Http::Io(error) => error.get_ref()?.downcast_ref::<RequestError>()?.clone(),
        Http::UnexpectedServerResponse(_) | Http::Deserialize(_) => {
            RequestError::Lost("the answer is not MCP".into())
        }
        _ => RequestError::Lost("the connection to the server broke".into()),
    })
}
