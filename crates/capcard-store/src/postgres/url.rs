//! Reading a connection URL. No message quotes it: a typo can put the password anywhere in it.

use std::path::PathBuf;

use capcard::store::StoreError;
use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

/// Where and how to connect.
pub(super) struct Target {
    pub(super) config: Config,
    pub(super) tls: TlsSettings,
}

/// The parameters that libpq has and the driver leaves to its caller.
#[derive(Default)]
pub(super) struct TlsSettings {
    pub(super) verify_chain: bool,
    pub(super) verify_name: bool,
    pub(super) roots: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
}

impl Target {
    pub(super) fn parse(url: &str) -> Result<Self, StoreError> {
        let invalid =
            |why: &str| StoreError::new(format!("the PostgreSQL URL is not valid: {why}"));
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        if !base.starts_with("postgres://") && !base.starts_with("postgresql://") {
            return Err(invalid("it must start with `postgres://`"));
        }
        if base.matches('@').count() > 1 || query.contains('@') {
            return Err(invalid(
                "inside a name or a password, write `@` as `%40` and `?` as `%3F`",
            ));
        }

        let (mut tls, mut mode, mut others) = (TlsSettings::default(), None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').unwrap_or_default();
            let path = || Some(PathBuf::from(&*percent_decode_str(value).decode_utf8_lossy()));
            match name {
                "sslmode" => mode = Some(value.to_owned()),
                "sslrootcert" => tls.roots = path(),
                "sslcert" => tls.certificate = path(),
                "sslkey" => tls.key = path(),
                _ => others.push(parameter),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&"))
            .parse()
            .map_err(|_| invalid("check its port, and its parameters' names and values"))?;

        let mode = mode.or_else(|| std::env::var("PGSSLMODE").ok());
        let system_roots = tls.roots.take_if(|roots| roots.as_os_str() == "system").is_some();
        let mode = mode.as_deref().unwrap_or(if system_roots { "verify-full" } else { "prefer" });
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" if tls.roots.is_none() && !system_roots => SslMode::Prefer,
            "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err(invalid(
                    "`sslmode` is disable, prefer, require, verify-ca or verify-full",
                ));
            }
        });
        tls.verify_chain = system_roots || tls.roots.is_some() || mode.starts_with("verify");
        // Anyone can get a certificate from a public authority, so with those the name must match.
        tls.verify_name = tls.verify_chain && (mode == "verify-full" || tls.roots.is_none());

        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid("it names no host, as in `postgres://user@host/database`"));
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("capcard");
        }
        Ok(Self { config, tls })
    }

    /// The first host and its port, for messages.
    pub(super) fn name(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => self.config.get_hostaddrs().iter().take(1).map(ToString::to_string).collect(),
        };
        format!("{host}:{}", self.config.get_ports().first().unwrap_or(&5432))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_modes() {
        for (query, mode, chain, name) in [
            ("sslmode=disable", SslMode::Disable, false, false),
            ("sslmode=prefer", SslMode::Prefer, false, false),
            ("sslmode=require", SslMode::Require, false, false),
            ("sslmode=prefer&sslrootcert=ca.pem", SslMode::Require, true, false),
            ("sslmode=verify-ca&sslrootcert=ca.pem", SslMode::Require, true, false),
            ("sslmode=verify-full&sslrootcert=ca.pem", SslMode::Require, true, true),
            ("sslmode=verify-ca", SslMode::Require, true, true),
            ("sslmode=require&sslrootcert=system", SslMode::Require, true, true),
        ] {
            let Target { config, tls } =
                Target::parse(&format!("postgres://db/x?{query}")).unwrap();
            let found = (config.get_ssl_mode(), tls.verify_chain, tls.verify_name);
            assert_eq!(found, (mode, chain, name), "{query}");
        }
    }
}
