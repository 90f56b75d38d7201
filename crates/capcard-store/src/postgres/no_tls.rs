//! Stands in for TLS in a build without it.

use capcard::store::StoreError;
pub(super) use tokio_postgres::NoTls as Connector;
use tokio_postgres::config::SslMode;

use super::config::TlsSettings;

pub(super) fn connector(settings: &TlsSettings) -> Result<Connector, StoreError> {
    if settings.attempts == [SslMode::Require] || settings.identity.is_some() {
        return Err(crate::durable::not_built("TLS", "tls"));
    }
    Ok(Connector)
}

pub(super) fn is_untrusted(_: &tokio_postgres::Error) -> bool {
    false
}

pub(super) fn explain(_: &tokio_postgres::Error, _: &TlsSettings) -> Option<String> {
    None
}
