//! Recognises other tools' syntax in a card's globs and strings.

use super::names::is_in;
use super::written::bare_characters;

pub(super) struct Misreading {
    /// Follows "it is a glob, and".
    pub(super) what: &'static str,
    pub(super) help: &'static str,
    /// The globs that were meant, if they can be told.
    pub(super) meant: Vec<String>,
    pub(super) is_certain: bool,
}

impl Misreading {
    fn new(what: &'static str, help: &'static str) -> Self {
        Self { what, help, meant: Vec::new(), is_certain: false }
    }

    fn meaning(self, meant: Vec<String>, is_certain: bool) -> Self {
        Self { meant, is_certain, ..self }
    }
}

const RELATIVE: &str =
    "write it from the root, as in `keys/**`; nothing outside the root can be reached";

pub(super) fn in_path(pattern: &str) -> Option<Misreading> {
    let has_drive = matches!(pattern.as_bytes(), [letter, b':'] | [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    if has_drive || pattern.contains("://") {
        return Some(Misreading::new("takes no drive letter or scheme", RELATIVE));
    }
    if has_variable(pattern) || (names_a_value(pattern) && !pattern.contains("${facts.")) {
        let help = "write it from the root; only `${facts.NAME}` of a `principal` is filled in";
        return Some(Misreading::new("nothing fills in its variable", help));
    }
    if pattern.starts_with("# ") || pattern.contains(" # ") {
        return Some(Misreading::new("takes no comment", "move the comment out of the string"));
    }
    let list = || {
        let items = split(pattern, &[',', ';', '|']).filter(|it| !is_prose(it));
        let are_globs = |items: &Vec<&str>| {
            items.iter().all(|it| {
                it.len() > 1
                    && (it.starts_with('.') || it.contains("*.") || it.ends_with(['/', '*']))
                    && it.contains(['.', '/'])
            })
        };
        items.or_else(|| split(pattern, &[' ']).filter(are_globs)).map(as_list)
    };
    in_any_glob(pattern).or_else(list)
}

/// For an entry of `denied`.
pub(super) fn in_names(pattern: &str, has_dotted_names: bool) -> Option<Misreading> {
    const VERBS: &str = "delete drop remove create update write send exec run admin destroy";
    if pattern.starts_with('@') && !pattern.contains('/') {
        return Some(Misreading::new(
            "names no group",
            "give the group a rule with `require: \"false\"`",
        ));
    }
    if pattern.starts_with('!') {
        return Some(Misreading::new("cannot be negated", "list the tools that are denied"));
    }
    // `notes.*` is a fair glob for tools with dotted names.
    let has_regex_star = pattern.starts_with(".*")
        || pattern.split_once(".*").is_some_and(|(stem, _)| {
            stem.ends_with(['_', '-']) || (!has_dotted_names && is_in(stem, VERBS))
        });
    if has_regex_star || pattern.contains(r"\w") || pattern.contains(r"\d") {
        return Some(as_regex(pattern));
    }
    let other = || {
        pattern.contains(['(', '%']).then(|| {
            Misreading::new(
                "is held against a tool's name alone",
                "write the name, with `*` for any text",
            )
        })
    };
    in_any_glob(pattern)
        .or_else(other)
        .or_else(|| split(pattern, &[',', ';', '|', ' ']).map(as_list))
}

fn in_any_glob(pattern: &str) -> Option<Misreading> {
    let has = |signs: &[&str]| signs.iter().any(|it| pattern.contains(it));
    let is_wrapped = |start: &str, end: &str| {
        pattern.len() > 4 && pattern.starts_with(start) && pattern.ends_with(end)
    };
    if pattern.starts_with('^')
        || pattern.ends_with('$')
        || has(&[".+", "]+", "(?:", "(?i)", "(.*)"])
        || is_wrapped(".*", ".*")
    {
        return Some(as_regex(pattern));
    }
    if let Some((before, rest)) = pattern.split_once('(')
        && let Some((inside, after)) = rest.split_once(')')
        && (inside.contains('|') || before.ends_with(['@', '!']))
    {
        let found =
            Misreading::new("takes no choice in round brackets", "write `{a,b}` for a choice");
        let is_choice =
            !before.ends_with(['!', '?', '+']) && !after.contains('(') && !inside.contains('(');
        let inside = if inside.contains('|') {
            format!("{{{}}}", inside.replace('|', ","))
        } else {
            inside.to_owned()
        };
        let meant = is_choice.then(|| format!("{}{inside}{after}", before.trim_end_matches('@')));
        return Some(
            found.meaning(Vec::from_iter(meant), !before.ends_with('*') && !before.contains(".*")),
        );
    }
    for inside in pattern.split('{').skip(1).filter_map(|it| Some(it.split_once('}')?.0)) {
        if inside.contains('|') {
            let found = Misreading::new("takes no `|` in braces", "write `{a,b}` for a choice");
            return Some(found.meaning(vec![pattern.replace('|', ",")], true));
        }
        let is_range =
            inside.split_once("..").is_some_and(|(low, high)| [low, high].into_iter().all(is_name));
        let is_count = inside.starts_with(|c: char| c.is_ascii_digit())
            && is_name(inside)
            && pattern.contains(&format!("]{{{inside}}}"));
        if is_range || is_count {
            return Some(Misreading::new(
                "takes no range or count in braces",
                "write a class for each character, as in `[0-9][0-9]`",
            ));
        }
    }
    if is_wrapped("'", "'") || is_wrapped("\"", "\"") {
        let found = Misreading::new("its quotes are a part of it", "remove the inner quotes");
        let meant = pattern.trim_matches(['\'', '"']);
        return Some(
            found.meaning(Vec::from_iter((!meant.contains(',')).then(|| meant.to_owned())), true),
        );
    }
    let like_sql = Misreading::new("`%` is no wildcard", "write `*`");
    (pattern.starts_with("%.") || pattern.ends_with("/%"))
        .then(|| like_sql.meaning(vec![pattern.replace('%', "*")], false))
}

fn as_regex(pattern: &str) -> Misreading {
    let inside = pattern.trim_start_matches('^').trim_end_matches('$');
    let meant = inside.replace(".*", "*").replace(".+", "*");
    let is_plain = !meant.is_empty() && !meant.contains(['(', '|', '+', '\\', '^', '$', '{']);
    // `.*` is also how a glob names the dot files, so only one that starts the pattern is sure.
    let is_certain = !inside.trim_start_matches(".*").contains(".*")
        && (meant.starts_with('*') || pattern.starts_with('^'));
    Misreading::new(
        "not a regular expression",
        "write `*` for any text and `{a,b}` for a choice, with no `^` or `$`",
    )
    .meaning(Vec::from_iter(is_plain.then_some(meant)), is_certain)
}

fn as_list(items: Vec<&str>) -> Misreading {
    // `*.pem,key` and `keys/a,b` share a part, which only the author can give to each.
    // And `docs/sales, marketing/**` may be one folder.
    let is_whole = |it: &&str| it.contains('*') || it.starts_with('.') || it.ends_with('/');
    let is_word = |it: &&str| !it.contains(['.', '/', '*']);
    let is_certain = items.iter().all(is_whole) || items.iter().all(is_word);
    Misreading::new("not a list", "give each pattern its own entry")
        .meaning(items.into_iter().map(str::to_owned).collect(), is_certain)
}

/// The items between `separators` that are outside braces and classes, if there is any separator.
fn split<'t>(pattern: &'t str, separators: &[char]) -> Option<Vec<&'t str>> {
    let (mut items, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, c) in bare_characters(pattern) {
        depth += i32::from(c == '{') - i32::from(c == '}');
        if depth == 0 && separators.contains(&c) {
            items.push(pattern.get(start..at)?.trim());
            start = at + 1;
        }
    }
    items.push(pattern.get(start..)?.trim());
    items.retain(|it| !it.is_empty());
    (start > 0 && !items.is_empty()).then_some(items)
}

/// Whether the commas belong to a name, as in `Smith, Ann/**`, `1,000.txt` or `*,v`.
fn is_prose(items: &[&str]) -> bool {
    items.array_windows().any(|[before, after]| {
        let is_ended = before.ends_with(['*', '/']) || before.contains('.');
        let is_worded = after.starts_with(|c: char| c.is_uppercase() || c.is_ascii_digit())
            || after.contains(' ')
            || before.contains(' ');
        *before == "*"
            || before.ends_with("/*") && !after.contains(['/', '.'])
            || (!is_ended && is_worded)
    })
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether it has `$HOME`, `${HOME}`, `$(pwd)` or `%HOME%`. A fact's placeholder does not count.
pub(super) fn has_variable(text: &str) -> bool {
    let is_capitals = |name: &str| {
        name.len() > 2
            && is_name(name)
            && name.starts_with(|c: char| c.is_ascii_uppercase())
            && !name.contains(char::is_lowercase)
    };
    let after_dollar = text.split('$').skip(1).any(|rest| {
        let name =
            rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        let is_closed = |open, close| {
            let inside = rest.strip_prefix(open).filter(|it: &&str| it.contains(close));
            inside.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_alphabetic() || c == '{'))
        };
        (is_closed('{', '}') && !rest.starts_with("{facts."))
            || is_closed('(', ')')
            || rest.starts_with("env:")
            || (is_capitals(name) && !is_in(name, "RECYCLE MFT WINDOWS USD"))
    });
    let between: Vec<_> = text.split('%').collect();
    // `%C3%A9` and `%C3BC%` are escapes in a URL.
    let is_variable =
        |name: &&str| is_capitals(name) && !name.chars().take(2).all(|c| c.is_ascii_hexdigit());
    after_dollar || matches!(&*between, [_, inner @ .., _] if inner.iter().any(is_variable))
}

/// Whether it has `{args.x}`, `{{ facts.x }}`, `$args.x` or the like.
pub(super) fn names_a_value(text: &str) -> bool {
    text.split(['{', '$', '<']).skip(1).any(|rest| {
        let (root, name) = rest.trim_start().split_once('.').unwrap_or_default();
        let is_choice = name.split('}').next().is_some_and(|it| it.contains(','));
        is_in(root, "args facts seen env") && name.starts_with(char::is_alphabetic) && !is_choice
    })
}
