//! The `Mcp-Session-Id` of the handshake revisions.
//!
//! It holds what the handshake settled, so that the server keeps nothing. It grants nothing either:
//! the host's closure alone says in which session a request acts. So its digest needs no key. A
//! client that forges one gets only what it could have had from a handshake of its own.

use capcard::Session;
use capcard::internal::{clip, random_id};
use http::StatusCode;
use rmcp::model::{InitializeRequestParams, ProtocolVersion};
use serde_json::json;

use super::Refusal;

const CLIENT_NAME_BYTES: usize = 80;

pub(super) struct SessionId {
    /// The digest of the rest of the id and of the capcard session, which tells connections apart.
    pub(super) digest: blake3::Hash,
    pub(super) client: InitializeRequestParams,
}

impl SessionId {
    /// A new id for a client whose handshake ended in `version`.
    pub(super) fn issue(
        client: &InitializeRequestParams,
        version: &str,
        session: &Session,
    ) -> Result<String, Refusal> {
        let random = random_id().map_err(Refusal::host_fault)?;
        let has_forms =
            client.capabilities.elicitation.as_ref().is_some_and(|it| it.supports_form());
        let name = hex::encode(&*clip(&client.client_info.name, CLIENT_NAME_BYTES));
        let settled = format!("{random}.{version}.{}.{name}", u8::from(has_forms));
        Ok(format!("{settled}.{}", digest_in(session, &settled)))
    }

    /// Another session's id gets the same answer as an invented one.
    pub(super) fn read(id: &str, session: &Session) -> Result<Self, Refusal> {
        let why = "there is no such MCP session for this caller; initialize a new one";
        Self::parse(id, session).ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, why))
    }

    fn parse(id: &str, session: &Session) -> Option<Self> {
        let (settled, digest) = id.rsplit_once('.')?;
        let digest =
            blake3::Hash::from_hex(digest).ok().filter(|it| digest_in(session, settled) == *it)?;
        let [_, version, has_forms, name] = *settled.split('.').collect::<Vec<_>>() else {
            return None;
        };
        let mut known = ProtocolVersion::KNOWN_VERSIONS.iter();
        let version = known.find(|it| it.has_initialize() && it.as_str() == version)?;
        let name = String::from_utf8(hex::decode(name).ok()?).ok()?;
        let capabilities =
            if has_forms == "1" { json!({"elicitation": {"form": {}}}) } else { json!({}) };
        let info = json!({"name": name, "version": ""});
        let client =
            json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": info});
        Some(Self { digest, client: serde_json::from_value(client).ok()? })
    }
}

/// A digest of `text` that no other session gets for any text.
pub(super) fn digest_in(session: &Session, text: &str) -> blake3::Hash {
    blake3::keyed_hash(blake3::hash(session.id().as_bytes()).as_bytes(), text.as_bytes())
}
