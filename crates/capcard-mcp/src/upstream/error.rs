//! The ways in which a request to the server fails, by what is known about its effect.

use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;

use super::transport::UNREADABLE;

/// What rmcp answers in the server's place when a broken response stream cannot be resumed.
const STREAM_EXPIRED: &str = "Session expired (HTTP 404)";

#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    /// The server never got it.
    #[error("{0}")]
    NotSent(String),
    /// The server answered with an error, in these words.
    #[error("{0}")]
    Refused(String),
    /// The server is done with it, but its answer does not say what it did.
    #[error("{0}")]
    Unreadable(&'static str),
    /// The server may have acted on it, and may still be at work. The words are this side's.
    #[error("{0}")]
    Lost(String),
    /// The next request needs a new handshake.
    #[error("the server has ended its session (HTTP 404)")]
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only HTTP has sessions"))]
    SessionEnded,
}

impl RequestError {
    pub(super) fn closed() -> Self {
        Self::Lost("the server closed the connection before it answered".into())
    }

    pub(super) fn redacted(mut self, secrets: &[String]) -> Self {
        if let Self::NotSent(text) | Self::Refused(text) | Self::Lost(text) = &mut self {
            for secret in secrets {
                *text = text.replace(secret, "[hidden]");
            }
        }
        self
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
    /// The error's `data` is dropped.
    fn from(error: rmcp::ErrorData) -> Self {
        if error.code == UNREADABLE {
            // A server could send this code too, so its words are not used.
            return Self::Unreadable("the server's answer is too large, or not valid JSON-RPC");
        }
        if error.code == ErrorCode::INTERNAL_ERROR && error.message == STREAM_EXPIRED {
            return Self::Lost("the server ended its session before it answered".into());
        }
        Self::Refused(format!("{} (error {})", error.message, error.code.0))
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

    use super::http::root_cause;
    use crate::wire::MESSAGE_BYTES;

    let lost = |why: &str| RequestError::Lost(why.into());
    Some(match error.error.downcast_ref::<Http<reqwest::Error>>()? {
        Http::Client(why) if why.is_connect() => {
            RequestError::NotSent(format!("cannot connect to the server: {}", root_cause(why)))
        }
        Http::Client(why) => RequestError::Lost(format!("the request failed: {}", root_cause(why))),
        Http::ReservedHeaderConflict(name) => {
            RequestError::NotSent(format!("the header `{name}` is the protocol's own"))
        }
        Http::AuthRequired(_) => {
            RequestError::Refused("the server wants credentials (HTTP 401)".into())
        }
        Http::InsufficientScope(_) => {
            RequestError::Refused("the server forbids it (HTTP 403)".into())
        }
        Http::SessionExpired => RequestError::SessionEnded,
        Http::HttpStatus(status) => RequestError::Lost(format!("the server answered {status}")),
        // The body, which follows the colon, is left out.
        Http::UnexpectedServerResponse(text) => RequestError::Lost(format!(
            "unexpected answer: {}",
            text.split(':').next().unwrap_or_default()
        )),
        Http::ResponseBodyTooLarge { .. } => {
            RequestError::Lost(format!("the server's answer is over {} MiB", MESSAGE_BYTES >> 20))
        }
        Http::UnexpectedContentType(_) | Http::Deserialize(_) => lost("the answer is not MCP"),
        _ => lost("the connection to the server broke"),
    })
}
