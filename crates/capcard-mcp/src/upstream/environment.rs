//! Keeps the gate's own secrets from a server. With the store's credentials it could approve its
//! own calls.

use std::process::Command;

use crate::log;

const OWN_PREFIX: &str = "CAPCARD_";

/// The variables in which libpq finds credentials, or the files that hold them.
const POSTGRES_CREDENTIALS: [&str; 7] = [
    "PGPASSWORD",
    "PGPASSFILE",
    "PGSERVICE",
    "PGSERVICEFILE",
    "PGSSLCERT",
    "PGSSLKEY",
    "PGSSLPASSWORD",
];

/// What the caller has set or removed on the command itself is left as it is.
pub(super) fn withhold_secrets(command: &mut Command) {
    for (variable, _) in std::env::vars_os() {
        // Windows ignores the case of a name.
        let name = variable.to_string_lossy().to_ascii_uppercase();
        let is_postgres = POSTGRES_CREDENTIALS.contains(&name.as_str());
        if !(is_postgres || name.starts_with(OWN_PREFIX))
            || command.get_envs().any(|(chosen, _)| chosen == variable)
        {
            continue;
        }
        command.env_remove(&variable);
        if is_postgres {
            log::note(format_args!(
                "the server does not get {name}; if it is not for the store, use `--pass-env {name}`"
            ));
        }
    }
}
