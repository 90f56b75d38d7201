//! Stands in for TLS in a build without it.

use capcard::store::StoreError;
pub(super) use tokio_postgres::NoTls as Connector;
use tokio_postgres::config::SslMode;

use super::url::Target;

pub(super) fn connector(target: &Target) -> Result<Connector, StoreError> {
    if target.config.get_ssl_mode() == SslMode::Require || target.tls.certificate.is_some() {
        return Err(crate::durable::not_built("TLS", "tls"));
    }
    Ok(Connector)
}
