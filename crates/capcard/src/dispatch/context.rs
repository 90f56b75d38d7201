//! What a handler is told about its call.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::extensions::Extensions;
use super::facts::PolicyWithFacts;
use crate::checks::resources::{ResourceRules, Root};
use crate::decide::{FactSource, LookupResults};
use crate::state::CallInFlight;
use crate::{CheckedPath, CheckedUrl, Principal};

/// What was checked for one call. Clones share it.
#[derive(Clone)]
pub struct Context(pub(super) Arc<CheckedCall>);

pub(super) struct CheckedCall {
    pub(super) in_flight: Arc<CallInFlight>,
    pub(super) loaded: Arc<PolicyWithFacts>,
    pub(super) fetched: LookupResults,
    pub(super) root: Option<Arc<Root>>,
    pub(super) paths: Vec<CheckedPath>,
    pub(super) extensions: Extensions,
    pub(super) time_limit: Duration,
    pub(super) allowed_at: Instant,
    /// A host that holds the permit may put this off.
    pub(super) handler_started_at: OnceLock<Instant>,
}

impl Context {
    /// The tool's name.
    pub fn tool(&self) -> &str {
        self.0.in_flight.call.name.as_deref().unwrap_or_default()
    }

    /// The arguments, exactly as they were checked.
    pub fn arguments(&self) -> &Value {
        self.0.in_flight.arguments()
    }

    /// The session's id.
    pub fn session_id(&self) -> &str {
        &self.0.in_flight.session.id
    }

    /// For whom the session acts.
    pub fn principal(&self) -> &Principal {
        &self.0.in_flight.principal
    }

    /// The host's key for this call, or else the call's id in the audit log. Pass it on to
    /// whatever the handler calls, so that the effect can be found after a crash. A host's key
    /// is unique only within one [`Self::principal`].
    pub fn idempotency_key(&self) -> &str {
        let in_flight = &self.0.in_flight;
        in_flight.idempotency_key.as_deref().unwrap_or(&in_flight.id)
    }

    /// A fact as the rules saw it. For a lookup, an object of the keys that they read.
    pub fn fact(&self, name: &str) -> Option<Value> {
        let (position, source) = self.0.loaded.fact(name)?;
        match source {
            FactSource::Value(value) => Some(value.to_value()),
            FactSource::Lookup => Some(self.0.fetched.found(position)),
            FactSource::Unavailable(_) => None,
        }
    }

    /// The session's [extension](crate::SessionBuilder::extension) of this type.
    pub fn extension<T: 'static>(&self) -> Option<&T> {
        self.0.extensions.get()
    }

    /// When the dispatcher stops waiting, and the outcome becomes unknown. Give what the handler
    /// calls a time-out that ends before this.
    pub fn deadline(&self) -> Instant {
        *self.0.handler_started_at.get().unwrap_or(&self.0.allowed_at) + self.0.time_limit
    }

    /// The folder that paths are relative to, with its links resolved.
    pub fn root(&self) -> Option<&Path> {
        self.0.root.as_deref().map(Root::path)
    }

    /// The call's paths.
    pub fn paths(&self) -> &[CheckedPath] {
        &self.0.paths
    }

    /// The call's URLs.
    pub fn urls(&self) -> &[CheckedUrl] {
        self.0.in_flight.call.urls.as_deref().unwrap_or_default()
    }

    /// Whether a call of this tool could name `path`. A handler that walks a folder asks this of
    /// each entry.
    pub fn allows_path(&self, path: impl AsRef<Path>) -> bool {
        let (Some(resources), Some(root), Some(path)) =
            (self.resources(), &self.0.root, path.as_ref().to_str())
        else {
            return false;
        };
        resources.allows_path(
            root,
            &self.0.in_flight.lists,
            &path.replace(std::path::MAIN_SEPARATOR, "/"),
        )
    }

    /// The whole URL that a redirect leads to, if a call of this tool could name it.
    pub fn check_redirect(&self, url: &str) -> Option<CheckedUrl> {
        self.resources()?.check_url(&self.0.in_flight.lists, url)
    }

    fn resources(&self) -> Option<&ResourceRules> {
        let in_flight = &self.0.in_flight;
        in_flight.call.tool(&in_flight.policy).map(|tool| &tool.resources)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Context");
        out.field("tool", &self.tool()).field("session", &self.session_id()).finish_non_exhaustive()
    }
}
