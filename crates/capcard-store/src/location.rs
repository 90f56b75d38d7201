//! Reading the path or URL that names a store.

use std::ffi::OsStr;
use std::path::Path;

/// Where a store is.
#[derive(Debug, PartialEq)]
pub(crate) enum Location<'a> {
    File(&'a Path),
    Postgres(&'a str),
}

impl<'a> Location<'a> {
    /// A mistyped URL must not become the name of a file, nor be quoted: it may hold a password.
    pub(crate) fn parse(location: &'a OsStr) -> Result<Self, &'static str> {
        const KEYWORDS: [&str; 6] = ["host", "hostaddr", "port", "user", "password", "dbname"];
        let Some(text) = location.to_str() else { return Ok(Self::File(Path::new(location))) };
        let (scheme, rest) = text.trim_start().split_once(':').unwrap_or_default();
        let path = match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => return Ok(Self::Postgres(text.trim())),
            "sqlite" => rest.strip_prefix("//").unwrap_or(rest),
            _ => text,
        };
        let is_url = path.contains("://") || path.split_once(':').is_some_and(is_login);
        let keyword = path.split_once('=').map(|(keyword, _)| keyword.trim());
        if path.trim().is_empty() {
            Err("the store's path or URL is empty")
        } else if path == ":memory:" {
            Err("`:memory:` would keep nothing: name a file, or use no store")
        } else if is_url || keyword.is_some_and(|keyword| KEYWORDS.contains(&keyword)) {
            Err("a store is the path of a SQLite file, or a URL that starts with `postgres://`")
        } else {
            Ok(Self::File(Path::new(path)))
        }
    }
}

/// The SQLite file that a store's location names, if it names one. This is not public API.
pub fn sqlite_file(location: &OsStr) -> Option<&Path> {
    match Location::parse(location) {
        Ok(Location::File(path)) => Some(path),
        Ok(Location::Postgres(_)) | Err(_) => None,
    }
}

/// Whether the text around a colon looks like `user:password@host`, and not like a drive letter.
fn is_login((before, after): (&str, &str)) -> bool {
    before.len() > 1 && !before.starts_with(['.', '/', '\\']) && after.contains('@')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations() {
        let parse = |text: &'static str| Location::parse(OsStr::new(text));
        for (text, path) in [
            ("desk.db", "desk.db"),
            ("postgres", "postgres"),
            ("sqlite:desk.db", "desk.db"),
            ("sqlite:///var/desk.db", "/var/desk.db"),
            (r"C:\a@b\desk.db", r"C:\a@b\desk.db"),
            ("./12:00@home.db", "./12:00@home.db"),
        ] {
            assert_eq!(parse(text), Ok(Location::File(Path::new(path))));
        }
        assert_eq!(parse(" postgresql://db/x\n"), Ok(Location::Postgres("postgresql://db/x")));
        for text in ["", "sqlite:", ":memory:", "mysql://u:pw@db", "me:pw@db/x", "host=db port=1"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
