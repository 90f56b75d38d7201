//! libpq's password file and service file.

use std::fs;
use std::path::Path;

use capcard::store::StoreError;

use crate::private;

/// The password of the first line that matches the host, port, database and user.
///
/// The error says why the file is passed over, which matters only if the server wants a password.
pub(super) fn password(path: &Path, wanted: [&str; 4]) -> Result<Option<Vec<u8>>, StoreError> {
    let error = |cause: &str| private::error("password file", path, StoreError::new(cause));
    let Ok(file) = fs::metadata(path) else { return Ok(None) };
    if !file.is_file() {
        return Err(error("it is not a regular file"));
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file) & 0o077 != 0 {
        return Err(error("it is ignored while others have access to it; `chmod 600` it"));
    }
    let text = fs::read(path).map_err(|cause| error(&cause.to_string()))?;
    Ok(text.split(|&byte| byte == b'\n').find_map(|line| password_on(line, wanted)))
}

fn password_on(line: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    let mut rest = line.strip_suffix(b"\r").unwrap_or(line);
    if rest.starts_with(b"#") {
        return None;
    }
    for wanted in wanted {
        let (field, after) = split_field(rest);
        if !rest.starts_with(b"*:") && field != wanted.as_bytes() {
            return None;
        }
        rest = after?;
    }
    Some(split_field(rest).0)
}

/// The first field without its escapes, and what follows its colon if it has one.
fn split_field(mut text: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let mut field = Vec::new();
    loop {
        match text {
            [] => return (field, None),
            [b':', rest @ ..] => return (field, Some(rest)),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                field.push(*byte);
                text = rest;
            }
        }
    }
}

/// The parameters of a service, if the file defines it.
pub(super) fn service(
    path: &Path,
    name: &str,
    is_known: impl Fn(&str) -> bool,
) -> Result<Option<Vec<(String, String)>>, StoreError> {
    let error = |cause: String| private::error("service file", path, StoreError::new(cause));
    let text = fs::read_to_string(path).map_err(|cause| error(cause.to_string()))?;
    let heading = format!("[{name}]");
    let mut lines = text.lines().map(str::trim).zip(1_usize..);
    if !lines.any(|(line, _)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let parameter = |(line, number): (&str, usize)| match line.split_once('=') {
        Some((name, value)) if is_known(name) && name != "service" => {
            Ok((name.to_owned(), value.to_owned()))
        }
        Some((name, _)) if name.chars().all(|it| it.is_ascii_lowercase() || it == '_') => {
            Err(error(format!("the parameter `{name}` on line {number} is not supported")))
        }
        _ => Err(error(format!("line {number} is not `name=value`"))),
    };
    let section = lines.take_while(|(line, _)| !line.starts_with('['));
    let parameters = section.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    parameters.map(parameter).collect::<Result<_, _>>().map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_a_password_file() {
        for (line, expected) in [
            (r"\:\:1:5432:shop:app:a", Some("a")),
            ("*:*:*:*:a b \r", Some("a b ")),
            (r"*:*:*:app:a\:b\\c:comment", Some(r"a:b\c")),
            (r"*:*:*:*:a\", Some(r"a\")),
            (r"\*:*:*:*:a", None),
            ("*:543:*:*:a", None),
            ("*:*:sh*:*:a", None),
            ("*:*:*:app", None),
            ("", None),
        ] {
            let found = password_on(line.as_bytes(), ["::1", "5432", "shop", "app"]);
            assert_eq!(found.as_deref(), expected.map(str::as_bytes), "{line}");
        }
    }
}
