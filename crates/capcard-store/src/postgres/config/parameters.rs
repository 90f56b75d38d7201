//! libpq's parameters: from the URL, or else the service file, or else the environment.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use capcard::store::StoreError;

use super::{files, url};

/// Each parameter that is understood, and its variable if it has one.
const KNOWN: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_retries", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
    // These have no effect. Without them a connection that succeeds is no less strict.
    ("client_encoding", None),
    ("gssdelegation", None),
    ("gsslib", None),
    ("krbsrvname", None),
    ("max_protocol_version", None),
    ("sslcompression", None),
    ("sslpassword", None),
];

/// What a connection takes from outside its URL.
pub(super) struct Environment {
    pub(super) variables: HashMap<OsString, OsString>,
    pub(super) home: Option<PathBuf>,
}

impl Environment {
    pub(super) fn of_process() -> Self {
        Self { variables: std::env::vars_os().collect(), home: std::env::home_dir() }
    }

    fn variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(std::ffi::OsStr::new(name))
    }

    /// One of the user's files, by its path under the home folder on Unix.
    pub(super) fn file(&self, path: &str) -> Option<PathBuf> {
        if cfg!(windows) {
            let name = path.trim_start_matches(".postgresql/").replace(".pgpass", "pgpass.conf");
            return Some(PathBuf::from(self.variable("APPDATA")?).join("postgresql").join(name));
        }
        Some(self.home.as_ref()?.join(path))
    }

    fn service_files(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.variable("PGSERVICEFILE").map(PathBuf::from);
        let own = named.or_else(|| self.file(".pg_service.conf").filter(|file| file.exists()));
        let folder = self.variable("PGSYSCONFDIR").map(PathBuf::from);
        let shared = folder.unwrap_or("/etc/postgresql-common".into()).join("pg_service.conf");
        own.into_iter().chain(Some(shared).filter(|file| file.exists()))
    }
}

pub(super) struct Parameters(HashMap<String, (Vec<u8>, Source)>);

enum Source {
    Url,
    Service,
    Variable(&'static str),
}

impl Parameters {
    pub(super) fn read(url: &str, environment: &Environment) -> Result<Self, StoreError> {
        let in_url = url::parse(url, is_known)?.into_iter();
        let mut found = Self(in_url.map(|(name, value)| (name, (value, Source::Url))).collect());
        found.fill_from_variable("service", "PGSERVICE", environment);
        for (name, value) in found.service(environment)? {
            found.0.entry(name).or_insert((value.into_bytes(), Source::Service));
        }
        for &(name, variable) in KNOWN {
            if let Some(variable) = variable {
                found.fill_from_variable(name, variable, environment);
            }
        }
        let older = environment.variable("PGREQUIRESSL");
        if older.is_some_and(|value| value.as_encoded_bytes().starts_with(b"1")) {
            let required = (b"require".to_vec(), Source::Variable("PGREQUIRESSL"));
            found.0.entry("sslmode".to_owned()).or_insert(required);
        }
        for (name, (value, _)) in &found.0 {
            if value.contains(&0) || (name != "password" && str::from_utf8(value).is_err()) {
                return Err(found.error(name, "is not text"));
            }
        }
        Ok(found)
    }

    fn fill_from_variable(&mut self, name: &str, variable: &'static str, from: &Environment) {
        if let Some(value) = from.variable(variable) {
            let value = (value.as_encoded_bytes().to_vec(), Source::Variable(variable));
            self.0.entry(name.to_owned()).or_insert(value);
        }
    }

    fn service(&self, environment: &Environment) -> Result<Vec<(String, String)>, StoreError> {
        let Some(name) = self.text("service") else { return Ok(Vec::new()) };
        for file in environment.service_files() {
            if let Some(parameters) = files::service(&file, name, is_known)? {
                return Ok(parameters);
            }
        }
        Err(self.error("service", "names a service that no service file defines"))
    }

    /// An empty value asks for the default.
    pub(super) fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|(value, _)| &**value).filter(|value| !value.is_empty())
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.bytes(name)?).ok()
    }

    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        self.text(name).map_or_else(Vec::new, |list| list.split(',').collect())
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, StoreError> {
        let parse =
            |text: &str| text.trim().parse().map_err(|_| self.error(name, "is not a number"));
        self.text(name).map(parse).transpose()
    }

    /// The meaning of a value that must be one of these words.
    pub(super) fn choice<T: Copy>(
        &self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, StoreError> {
        let Some((value, _)) = self.0.get(name) else { return Ok(None) };
        if let Some((_, meaning)) = choices.iter().find(|(word, _)| word.as_bytes() == value) {
            return Ok(Some(*meaning));
        }
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        Err(self
            .error(name, format!("has a value that is not supported; use {}", words.join(", "))))
    }

    pub(super) fn is_in_url(&self, name: &str) -> bool {
        self.bytes(name).is_some() && matches!(self.0.get(name), Some((_, Source::Url)))
    }

    /// Names the parameter and where it was set, but never its value.
    pub(super) fn error(&self, name: &str, complaint: impl Display) -> StoreError {
        let source = match self.0.get(name) {
            Some((_, Source::Url)) => " in the URL".to_owned(),
            Some((_, Source::Service)) => " in the service file".to_owned(),
            Some((_, Source::Variable(variable))) => format!(" from {variable}"),
            None => String::new(),
        };
        StoreError::new(format!("PostgreSQL: `{name}`{source} {complaint}"))
    }
}

fn is_known(name: &str) -> bool {
    KNOWN.iter().any(|(known, _)| *known == name)
}
