//! The options that say how to reach an MCP server.

use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::time::Duration;

use capcard_mcp::{Protocol, Upstream};

use crate::failure::Failure;
use crate::{input, output};

#[derive(clap::Args)]
pub(crate) struct ServerArgs {
    /// A Streamable HTTP server, in place of a command
    #[arg(long, conflicts_with = "server")]
    url: Option<String>,
    /// Send the header NAME to --url, with the value of this environment variable
    #[arg(long, value_name = "NAME=VARIABLE", requires = "url", conflicts_with = "server")]
    header: Vec<String>,
    /// Give the server this environment variable, though it may be one of the gate's secrets
    #[arg(long, value_name = "VARIABLE", requires = "server")]
    pass_env: Vec<OsString>,
    /// Which era of the protocol to speak to the server
    #[arg(long, value_enum, default_value = "auto")]
    protocol: Era,
    /// How long the server has for one request
    #[arg(long, value_name = "DURATION", default_value = "55s", value_parser = duration)]
    pub(super) timeout: Duration,
    /// The command that starts the server, with its arguments
    #[arg(last = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Era {
    /// Try 2026-07-28, then the handshake
    Auto,
    /// 2024-11-05 to 2025-11-25
    Handshake,
    /// 2026-07-28
    Stateless,
}

impl ServerArgs {
    /// `None` if neither a command nor a URL is given.
    pub(crate) fn upstream(&self) -> Result<Option<Upstream>, Failure> {
        self.upstream_without(None)
    }

    /// As [`Self::upstream`]. The server inherits no variable that holds `secret`.
    pub(super) fn upstream_without(
        &self,
        secret: Option<&str>,
    ) -> Result<Option<Upstream>, Failure> {
        let upstream = match (&self.url, self.server.split_first()) {
            (Some(url), _) => self.remote(url)?,
            (None, Some((program, arguments))) => {
                let mut command = Command::new(program);
                self.choose_variables(command.args(arguments), secret);
                Upstream::command(command)
            }
            (None, None) => return Ok(None),
        };
        let protocol = match self.protocol {
            Era::Auto => Protocol::Auto,
            Era::Handshake => Protocol::Handshake,
            Era::Stateless => Protocol::Stateless,
        };
        Ok(Some(upstream.protocol(protocol).timeout(self.timeout)))
    }

    fn choose_variables(&self, command: &mut Command, secret: Option<&str>) {
        let is_secret =
            |value: &OsStr| secret.is_some_and(|it| value.to_string_lossy().contains(it));
        for (name, value) in std::env::vars_os() {
            if self.pass_env.contains(&name) {
                command.env(name, value);
            } else if is_secret(&value) {
                let shown = name.display();
                output::note(format_args!(
                    "the server does not get {shown}: it has the store's URL"
                ));
                command.env_remove(name);
            }
        }
    }

    #[cfg(feature = "http")]
    fn remote(&self, url: &str) -> Result<Upstream, Failure> {
        let headers = self.header.iter().map(|option| header(option));
        let headers = headers.collect::<Result<Vec<_>, _>>()?;
        let add = |upstream: Upstream, (name, value): &(&str, String)| upstream.header(name, value);
        Ok(headers.iter().try_fold(Upstream::url(url)?, add)?)
    }

    #[cfg(not(feature = "http"))]
    fn remote(&self, _: &str) -> Result<Upstream, Failure> {
        Err(Failure::new("--url needs a build with the `http` feature"))
    }
}

/// No message quotes the variable's name, which by mistake may be the secret itself.
#[cfg(feature = "http")]
fn header(option: &str) -> Result<(&str, String), Failure> {
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
    };
    let usage = "--header takes NAME=VARIABLE, as in Authorization=MCP_TOKEN, and reads the value \
                 from that environment variable";
    let parts =
        option.split_once('=').filter(|(name, variable)| is_word(name) && is_word(variable));
    let (name, variable) = parts.ok_or_else(|| Failure::new(usage))?;
    let value = std::env::var(variable).ok().filter(|value| !value.trim().is_empty());
    let unset =
        || Failure::new(format_args!("the variable for the header `{name}` is not set; {usage}"));
    Ok((name, value.ok_or_else(unset)?))
}

/// `90s`, `15m`, `500ms`, or a number of seconds.
pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed = input::duration(text).or_else(|| input::duration(&format!("{text}s")));
    let duration = signed.and_then(|signed| Duration::try_from(signed).ok());
    let is_sane =
        |duration: &Duration| !duration.is_zero() && *duration <= Duration::from_hours(24);
    duration.filter(is_sane).ok_or("expected a duration of at most 24h, such as 90s or 5m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_holds_the_secret_is_removed_unless_it_is_passed() {
        #[derive(clap::Parser)]
        struct Options {
            #[command(flatten)]
            server: ServerArgs,
        }
        let secret = std::env::var("PATH").unwrap();
        for (line, expected) in
            [("mcp -- server", None), ("mcp --pass-env PATH -- server", Some(OsStr::new(&secret)))]
        {
            let options = <Options as clap::Parser>::parse_from(line.split(' '));
            let mut command = Command::new("server");
            options.server.choose_variables(&mut command, Some(&secret));
            let path = command.get_envs().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
            assert_eq!(path.unwrap().1, expected, "{line}");
        }
    }

    #[test]
    fn durations() {
        for text in ["90", "90s", "1m30s", "1m 30s", "1.5m", "90 seconds", "PT90S", "00:01:30"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        assert_eq!(duration("0.5"), Ok(Duration::from_millis(500)));
        for text in ["", "0", "-5s", "5s ago", "25h", "2d", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
