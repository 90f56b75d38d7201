//! Reading a connection URL. No message quotes it: a typo can put the password anywhere in it.

use capcard::store::StoreError;
use percent_encoding::percent_decode_str;

const ESCAPE: &str = "inside a name or a password, write `@` as `%40` and `?` as `%3F`";

/// The URL's parts as libpq's parameters, in order. A later one replaces an earlier one.
pub(super) fn parse(
    url: &str,
    is_known: impl Fn(&str) -> bool,
) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
    let rest = (url.strip_prefix("postgres://").or_else(|| url.strip_prefix("postgresql://")))
        .ok_or_else(|| invalid("it must start with `postgres://`"))?;
    let (login, rest) = split_login(rest);
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let login_holds_a_query = login.split_once('?').is_some_and(|(_, after)| after.contains('='));
    if login_holds_a_query || (!login.is_empty() && rest.contains('@')) {
        return Err(invalid(ESCAPE));
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (addresses, database) = rest.split_once('/').unwrap_or((rest, ""));
    let addresses = addresses.split(',').map(split_port);
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.collect::<Result<_, _>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    let mut found: Vec<(String, Vec<u8>)> = (parts.into_iter())
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.to_owned(), percent_decode_str(value).collect()))
        .collect();

    let mut previous = String::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let (name, value) = match (&*percent_decode_str(name).decode_utf8_lossy(), value) {
            ("ssl", "true") | ("requiressl", "1") => ("sslmode".to_owned(), "require"),
            ("requiressl", "0") => ("sslmode".to_owned(), "prefer"),
            (name, value) => (name.to_owned(), value),
        };
        if !is_known(&name) {
            // In the first two cases the name may be a piece of the password.
            return Err(if query.contains('@') {
                invalid(&format!("it has a parameter that is not supported; {ESCAPE}"))
            } else if previous.ends_with("password") {
                invalid(&format!(
                    "the parameter after `{previous}` is not supported; write `&` as `%26`"
                ))
            } else {
                invalid(&format!("the parameter `{}` is not supported", name.escape_debug()))
            });
        }
        if !parameter.contains('=') {
            return Err(invalid(&format!("the parameter `{name}` has no value")));
        }
        previous.clone_from(&name);
        found.push((name, percent_decode_str(value).collect()));
    }
    Ok(found)
}

/// Splits at the `@` after the user and password. Unlike libpq's, a password may hold a `/`.
fn split_login(text: &str) -> (&str, &str) {
    let is_login = |login: &str| match login.split_once('/') {
        Some((before, _)) => before.contains(':') && !login.contains('?'),
        None => true,
    };
    text.split_once('@').filter(|(login, _)| is_login(login)).unwrap_or(("", text))
}

fn split_port(address: &str) -> Result<(&str, &str), StoreError> {
    let Some(bracketed) = address.strip_prefix('[') else {
        return Ok(address.split_once(':').unwrap_or((address, "")));
    };
    let parts = match bracketed.strip_suffix(']') {
        Some(host) => Some((host, "")),
        None => bracketed.split_once("]:"),
    };
    (parts.filter(|(host, _)| !host.is_empty()))
        .ok_or_else(|| invalid("write an IPv6 address as in `[::1]:5432`"))
}

fn invalid(why: &str) -> StoreError {
    StoreError::new(format!("the PostgreSQL URL is not valid: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rest: &str) -> Result<String, String> {
        let is_known = |name: &str| ["user", "password", "sslmode"].contains(&name);
        let found = parse(&format!("postgres://{rest}"), is_known).map_err(|it| it.to_string())?;
        let show = |(name, value): &(_, Vec<u8>)| format!("{name}={}", value.escape_ascii());
        Ok(found.iter().map(show).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn parts() {
        for (url, expected) in [
            ("", ""),
            ("a:b%40%E9@h:1/d", r"user=a password=b@\xe9 host=h port=1 dbname=d"),
            ("a:b/c@h", "user=a password=b/c host=h"),
            ("a:b?c@h", "user=a password=b?c host=h"),
            ("a:@%2Frun", "user=a host=/run"),
            ("[::1]:1,h,[::2]/d", "host=::1,h,::2 port=1,, dbname=d"),
            ("h:1/d?user=a@b&ssl=true", "host=h port=1 dbname=d user=a@b sslmode=require"),
        ] {
            assert_eq!(read(url).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_refusal_quotes_no_piece_of_a_password() {
        for (url, expected) in [
            ("h/d?pgbouncer=true", "`pgbouncer` is not supported"),
            ("h/d?sslmode", "`sslmode` has no value"),
            ("[::1/d", "IPv6"),
            ("h/d?password=a&secret=b", "after `password`"),
            ("a:b@c?secret=d@h/d", "`%40`"),
            ("a:b@secret/c@h/d", "`%40`"),
            ("h:1?password=a@secret", "`%40`"),
        ] {
            let error = read(url).unwrap_err();
            assert!(error.contains(expected) && !error.contains("secret"), "{url}: {error}");
        }
    }
}
