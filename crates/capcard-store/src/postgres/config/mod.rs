//! Where and how to connect, worked out as libpq does it.
//!
//! A parameter that would make the connection stricter is honoured or refused, never passed over.

mod encryption;
mod files;
mod parameters;
mod url;

use std::path::{Path, PathBuf};
use std::time::Duration;

use capcard::store::StoreError;
use tokio_postgres::Config;
use tokio_postgres::config::{
    ChannelBinding, LoadBalanceHosts, SslMode, SslNegotiation, TargetSessionAttrs,
};

#[cfg(feature = "tls")]
pub(super) use self::encryption::Roots;
pub(super) use self::encryption::TlsSettings;
use self::parameters::{Environment, Parameters};

pub(super) struct Target {
    pub(super) hosts: Vec<Host>,
    pub(super) tls: TlsSettings,
    pub(super) is_shuffled: bool,
    /// Whether the server must be a standby, or must not be.
    pub(super) wants_standby: Option<bool>,
}

pub(super) struct Host {
    /// The host and its port, for messages.
    pub(super) name: String,
    pub(super) config: Config,
    pub(super) is_socket: bool,
    /// Why the password file was passed over.
    pub(super) password_file_error: Option<StoreError>,
}

impl Target {
    pub(super) fn parse(url: &str) -> Result<Self, StoreError> {
        Self::read(url, &Environment::of_process())
    }

    fn read(url: &str, environment: &Environment) -> Result<Self, StoreError> {
        let given = Parameters::read(url, environment)?;
        let mut shared = login(&given)?;
        set_timers(&mut shared, &given)?;

        let sessions = [
            ("any", (TargetSessionAttrs::Any, None)),
            ("read-write", (TargetSessionAttrs::ReadWrite, None)),
            ("read-only", (TargetSessionAttrs::ReadOnly, None)),
            ("primary", (TargetSessionAttrs::Any, Some(false))),
            ("standby", (TargetSessionAttrs::Any, Some(true))),
        ];
        let (session, wants_standby) = (given.choice("target_session_attrs", &sessions)?)
            .unwrap_or((TargetSessionAttrs::Any, None));
        shared.target_session_attrs(session);
        let orders = [("disable", false), ("random", true)];
        let is_shuffled = given.choice("load_balance_hosts", &orders)? == Some(true);
        if is_shuffled {
            shared.load_balance_hosts(LoadBalanceHosts::Random);
        }

        let mut hosts = hosts(&shared, &given, environment)?;
        let tls = TlsSettings::read(&given, environment, hosts.iter().any(|it| !it.is_socket))?;
        let negotiations = [("postgres", false), ("direct", true)];
        if given.choice("sslnegotiation", &negotiations)? == Some(true) {
            for host in hosts.iter_mut().filter(|host| !host.is_socket) {
                if tls.attempts != [SslMode::Require] {
                    return Err(given.error("sslnegotiation", "needs `sslmode=require` or more"));
                }
                host.config.ssl_negotiation(SslNegotiation::Direct);
            }
        }
        if tls.verifies_name && given.text("host").is_none() {
            return Err(given.error("hostaddr", "needs a `host` to check the certificate against"));
        }
        refuse_unsupported_checks(&given, &hosts)?;
        Ok(Self { hosts, tls, is_shuffled, wants_standby })
    }
}

fn refuse_unsupported_checks(given: &Parameters, hosts: &[Host]) -> Result<(), StoreError> {
    given.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
    given.choice("min_protocol_version", &[("3.0", ())])?;
    if given.text("require_auth").is_some() {
        let why = "is not supported; `channel_binding=require` insists on SCRAM";
        return Err(given.error("require_auth", why));
    }
    if given.text("requirepeer").is_some() && hosts.iter().any(|host| host.is_socket) {
        let why = "is not supported; keep the socket in a folder that only the server can write to";
        return Err(given.error("requirepeer", why));
    }
    Ok(())
}

/// Who connects, and to which database.
fn login(given: &Parameters) -> Result<Config, StoreError> {
    let user = match given.text("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|_| given.error("user", "is needed"))?,
    };
    let mut config = Config::new();
    config.dbname(given.text("dbname").unwrap_or(&user)).user(user);
    if let Some(password) = given.bytes("password") {
        config.password(password);
    }
    if let Some(options) = given.text("options") {
        config.options(options);
    }
    let name = given.text("application_name").or(given.text("fallback_application_name"));
    config.application_name(name.unwrap_or("capcard"));
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = given.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    Ok(config)
}

fn set_timers(config: &mut Config, given: &Parameters) -> Result<(), StoreError> {
    let positive = |name| -> Result<Option<u32>, StoreError> {
        Ok(given.number::<i32>(name)?.filter(|&number| number > 0).map(i32::unsigned_abs))
    };
    if let Some(seconds) = positive("connect_timeout")? {
        config.connect_timeout(Duration::from_secs(seconds.into()));
    }
    if let Some(milliseconds) = positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    config.keepalives(given.number::<i32>("keepalives")? != Some(0));
    if let Some(seconds) = positive("keepalives_idle")? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive("keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive("keepalives_count")?.or(positive("keepalives_retries")?) {
        config.keepalives_retries(count);
    }
    Ok(())
}

fn hosts(
    shared: &Config,
    given: &Parameters,
    environment: &Environment,
) -> Result<Vec<Host>, StoreError> {
    let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|name| given.list(name));
    let count = names.len().max(addresses.len()).max(1);
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(given.error("hostaddr", "needs one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(given.error("port", "needs one port, or one for each host"));
    }
    let password_file = given.text("passfile").map(PathBuf::from);
    let password_file = password_file.or_else(|| environment.file(".pgpass"));

    let host = |index: usize| {
        let [name, address, port] =
            [names.get(index), addresses.get(index), ports.get(index).or(ports.first())]
                .map(|item| item.copied().filter(|item| !item.is_empty()));
        let name = name.or(address).unwrap_or_else(|| default_host());
        if name.starts_with('@') {
            return Err(given.error("host", "is an abstract socket, which is not supported"));
        }
        let port = (port.unwrap_or("5432").trim().parse().ok().filter(|&port: &u16| port > 0))
            .ok_or_else(|| given.error("port", "is not a number from 1 to 65535"))?;
        let mut config = shared.clone();
        let is_folder = cfg!(unix) && name.starts_with('/');
        config.host(address.filter(|_| is_folder).unwrap_or(name)).port(port);
        if let Some(address) = address {
            let invalid = |_| given.error("hostaddr", "is not an IP address");
            config.hostaddr(address.parse().map_err(invalid)?);
        }

        let mut password_file_error = None;
        if let (None, Some(file)) = (shared.get_password(), &password_file) {
            let wanted = [
                if name == default_host() { "localhost" } else { name },
                &port.to_string(),
                shared.get_dbname().unwrap_or_default(),
                shared.get_user().unwrap_or_default(),
            ];
            match files::password(file, wanted) {
                Ok(Some(password)) if !password.is_empty() => _ = config.password(password),
                Ok(_) => {}
                Err(error) => password_file_error = Some(error),
            }
        }
        let is_socket = is_folder && address.is_none();
        Ok(Host { name: format!("{name}:{port}"), config, is_socket, password_file_error })
    };
    (0..count).map(host).collect()
}

/// libpq's is chosen when it is built: Linux distributions use the first, and others the second.
fn default_host() -> &'static str {
    const PACKAGED: &str = "/var/run/postgresql";
    if !cfg!(unix) {
        "localhost"
    } else if Path::new(PACKAGED).is_dir() {
        PACKAGED
    } else {
        "/tmp"
    }
}

#[cfg(test)]
mod tests {
    use super::encryption::Roots;
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<Target, StoreError> {
        let variables = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Target::read(url, &Environment { variables, home: None })
    }

    #[test]
    fn tls_modes() {
        use SslMode::{Disable, Prefer, Require};
        let file = || Roots::File("ca.pem".into());
        for (query, attempts, roots, verifies_name) in [
            ("sslmode=disable", &[Disable][..], Roots::Anyone, false),
            ("sslmode=allow", &[Disable, Require], Roots::Anyone, false),
            ("", &[Prefer, Disable], Roots::Anyone, false),
            ("sslmode=require", &[Require], Roots::Anyone, false),
            ("sslmode=prefer&sslrootcert=ca.pem", &[Require], file(), false),
            ("sslmode=verify-ca&sslrootcert=ca.pem", &[Require], file(), false),
            ("sslmode=verify-full&sslrootcert=ca.pem", &[Require], file(), true),
            ("sslmode=verify-ca", &[Require], Roots::System, true),
            ("sslmode=require&sslrootcert=system", &[Require], Roots::System, true),
        ] {
            let tls = read(&format!("postgres://app@db/x?{query}"), &[]).unwrap().tls;
            let found = (tls.attempts, tls.roots, tls.verifies_name);
            assert_eq!(found, (attempts, roots, verifies_name), "{query}");
        }
    }

    #[test]
    fn with_no_host_it_is_the_local_server() {
        let hosts = read("postgres://app@/x", &[("PGPORT", "7")]).unwrap().hosts;
        let found = Vec::from_iter(hosts.into_iter().map(|host| (host.name, host.is_socket)));
        assert_eq!(found, [(format!("{}:7", default_host()), cfg!(unix))]);
    }

    /// The `psql` that CI compares with may be too old to know these.
    #[test]
    fn newer_checks_are_refused_by_name() {
        for (variable, value) in [
            ("PGREQUIREAUTH", "scram-sha-256"),
            ("PGSSLCERTMODE", "require"),
            ("PGMINPROTOCOLVERSION", "3.2"),
            ("PGSSLNEGOTIATION", "direct"),
        ] {
            let error = read("postgres://app@db/x", &[(variable, value)]).err().unwrap();
            assert!(error.to_string().contains(variable), "{error}");
        }
    }
}
