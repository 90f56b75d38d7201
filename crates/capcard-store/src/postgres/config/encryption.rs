//! What `sslmode` and its fellow parameters ask for.

use std::path::PathBuf;

use capcard::store::StoreError;
use tokio_postgres::config::SslMode;

use super::parameters::{Environment, Parameters};
use crate::private;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

/// Whom the server's certificate must come from.
#[derive(Debug, PartialEq)]
pub(in crate::postgres) enum Roots {
    /// Encrypts without asking who answers.
    Anyone,
    System,
    File(PathBuf),
}

#[cfg_attr(not(feature = "tls"), allow(dead_code, reason = "only TLS reads most of them"))]
pub(in crate::postgres) struct TlsSettings {
    /// How to connect over TCP: one way, or a second for when the first is turned down.
    pub(in crate::postgres) attempts: &'static [SslMode],
    pub(in crate::postgres) roots: Roots,
    pub(in crate::postgres) verifies_name: bool,
    /// The client's certificate and its key.
    pub(in crate::postgres) identity: Option<(PathBuf, PathBuf)>,
    pub(in crate::postgres) sends_name: bool,
    /// The minor versions of TLS 1 that may be used.
    pub(in crate::postgres) versions: std::ops::RangeInclusive<usize>,
}

impl TlsSettings {
    /// As in libpq, a Unix socket is never encrypted, and then no file is looked at.
    pub(super) fn read(
        given: &Parameters,
        environment: &Environment,
        uses_tcp: bool,
    ) -> Result<Self, StoreError> {
        let is_system = given.text("sslrootcert") == Some("system");
        let mode = match given.choice("sslmode", &MODES)? {
            _ if !uses_tcp => Mode::Disable,
            Some(Mode::Disable) if is_system => {
                return Err(given.error("sslrootcert", "is `system`, but `sslmode` is disable"));
            }
            Some(Mode::Disable) => Mode::Disable,
            _ if is_system => Mode::VerifyFull,
            // Whoever writes a root into the URL does not mean to go on without it.
            None | Some(Mode::Allow | Mode::Prefer) if given.is_in_url("sslrootcert") => {
                Mode::VerifyCa
            }
            mode => mode.unwrap_or(Mode::Prefer),
        };
        let path = |name: &str, default: &str| {
            given.text(name).map(PathBuf::from).or_else(|| environment.file(default))
        };
        // libpq passes over a missing file. One that the URL names is an error here.
        let file = |name: &str, default: &str| {
            path(name, default)
                .filter(|path| mode != Mode::Disable && (given.is_in_url(name) || path.exists()))
        };

        let roots = match (file("sslrootcert", ".postgresql/root.crt"), given.text("sslrootcert")) {
            _ if mode == Mode::Disable => Roots::Anyone,
            _ if is_system => Roots::System,
            (Some(file), _) => Roots::File(file),
            (None, _) if mode < Mode::VerifyCa => Roots::Anyone,
            (None, Some(missing)) => Roots::File(missing.into()),
            (None, None) => Roots::System,
        };
        if roots != Roots::Anyone {
            refuse_revocation_lists(given, environment)?;
        }

        let sends_certificate =
            given.choice("sslcertmode", &[("allow", true), ("disable", false)])?;
        let identity = match file("sslcert", ".postgresql/postgresql.crt") {
            Some(certificate) if sends_certificate != Some(false) => {
                let key = path("sslkey", ".postgresql/postgresql.key");
                Some((certificate, key.ok_or_else(|| given.error("sslcert", "needs an `sslkey`"))?))
            }
            _ => None,
        };

        let oldest = version(given, "ssl_min_protocol_version")?.unwrap_or(2).max(2);
        let newest = version(given, "ssl_max_protocol_version")?.unwrap_or(3);
        if newest < oldest {
            let why = "is below TLSv1.2 or below `ssl_min_protocol_version`";
            return Err(given.error("ssl_max_protocol_version", why));
        }
        Ok(Self {
            attempts: match mode {
                Mode::Disable => &[SslMode::Disable],
                Mode::Allow => &[SslMode::Disable, SslMode::Require],
                Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
                Mode::Require | Mode::VerifyCa | Mode::VerifyFull => &[SslMode::Require],
            },
            // Anyone can get a certificate from a public authority, so then the name must match.
            verifies_name: mode == Mode::VerifyFull || roots == Roots::System,
            roots,
            identity,
            sends_name: given.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
            versions: oldest..=newest,
        })
    }
}

fn version(given: &Parameters, name: &str) -> Result<Option<usize>, StoreError> {
    let Some(text) = given.text(name) else { return Ok(None) };
    let mut versions = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"].iter();
    match versions.position(|version| version.eq_ignore_ascii_case(text)) {
        None => Err(given.error(name, "is not a version such as TLSv1.3")),
        minor => Ok(minor),
    }
}

fn refuse_revocation_lists(given: &Parameters, from: &Environment) -> Result<(), StoreError> {
    let why = "is not supported, as capcard checks no revocation list; remove it to do without";
    if let Some(name) = ["sslcrl", "sslcrldir"].iter().find(|name| given.text(name).is_some()) {
        return Err(given.error(name, why));
    }
    match from.file(".postgresql/root.crl").filter(|file| file.exists()) {
        Some(file) => Err(private::error("sslcrl", &file, StoreError::new(format!("it {why}")))),
        None => Ok(()),
    }
}
