//! The ways in which a request to the server fails, by what is known about its effect.

use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;

use super::transport::UNREADABLE;

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// The server never got it.
    #[error("{0}")]
    NotSent(String),
    /// The server answered with an error, in these words.
    #[error("{0}")]
    Refused(String),
    /// The server may have acted on it. The words are this side's.
    #[error("{0}")]
    Lost(String),
    /// The next request needs a new handshake.
    #[error("the server has ended its session (HTTP 404)")]
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only HTTP has sessions"))]
    SessionEnded,
}

impl Fault {
    pub(super) fn closed() -> Self {
        Self::Lost("the server closed the connection before it answered".into())
    }

    pub(super) fn without(mut self, secrets: &[String]) -> Self {
        if let Self::NotSent(text) | Self::Refused(text) | Self::Lost(text) = &mut self {
            *text = strike(std::mem::take(text), secrets);
        }
        self
    }
}

pub(super) fn strike(text: String, secrets: &[String]) -> String {
    secrets.iter().fold(text, |text, secret| text.replace(secret, "[hidden]"))
}

impl From<DynamicTransportError> for Fault {
    fn from(error: DynamicTransportError) -> Self {
        #[cfg(feature = "http")]
        if let Some(fault) = super::http::fault(&error) {
            return fault;
        }
        match error.error.downcast_ref::<std::io::Error>() {
            Some(why) => Self::NotSent(format!("cannot write to the server: {why}")),
            None => Self::closed(),
        }
    }
}

impl From<rmcp::ErrorData> for Fault {
    /// The error's `data` is dropped.
    fn from(error: rmcp::ErrorData) -> Self {
        if error.code == UNREADABLE {
            // A server could send this code too, so its words are not used.
            return Self::Lost("the server's answer is too large, or not valid JSON-RPC".into());
        }
        Self::Refused(format!("{} (error {})", error.message, error.code.0))
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => error.into(),
            ServiceError::TransportSend(error) => error.into(),
            _ => Self::closed(),
        }
    }
}

impl From<ClientInitializeError> for Fault {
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
