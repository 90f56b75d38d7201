//! The links and the words in free text: `links` and `words` in rules.
//!
//! A link that is missed can carry data out, while a false one costs a prompt. So whatever a chat or
//! mail client might make clickable counts, and a link runs as far as any client would take it.

use std::net::Ipv6Addr;

/// Schemes that clients open without a `//`.
const BARE_SCHEMES: [&str; 24] = [
    "bitcoin",
    "blob",
    "callto",
    "data",
    "facetime",
    "file",
    "ftp",
    "geo",
    "http",
    "https",
    "intent",
    "javascript",
    "magnet",
    "mailto",
    "sip",
    "sips",
    "skype",
    "sms",
    "smsto",
    "tel",
    "vbscript",
    "ws",
    "wss",
    "xmpp",
];
/// HTML attributes whose value is followed or fetched.
const LINK_ATTRIBUTES: [&str; 7] =
    ["action", "background", "formaction", "href", "poster", "src", "srcset"];
/// File endings that are not top-level domains, as `zip`, `md` and `py` are.
const FILE_ENDINGS: [&str; 16] = [
    "csv", "doc", "docx", "gif", "html", "jpeg", "jpg", "json", "pdf", "png", "ppt", "pptx", "txt",
    "xls", "xlsx", "yaml",
];
/// No top-level domain in Chinese or Japanese script is longer; a longer run after `。` is a sentence.
const LONGEST_IDEOGRAPHIC_DOMAIN: usize = 6;

/// The runs of letters and digits in `text`.
pub(crate) fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// The URLs, host names and e-mail addresses in `text`, as written, less final punctuation.
pub(crate) fn links(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut at = 0;
    loop {
        let rest = tail(text, at).trim_start_matches(|c| separates(c) || matches!(c, '\'' | '='));
        if rest.is_empty() {
            return found;
        }
        let start = text.len() - rest.len();
        let (link, used) = link_at(head(text, start), rest);
        found.extend(link.filter(|link| !link.is_empty()));
        at = start + used;
    }
}

/// The link that `rest` starts with, if any, and how many bytes were looked at (never none).
fn link_at<'a>(before: &str, rest: &'a str) -> (Option<&'a str>, usize) {
    let opener = before.chars().next_back();
    let is_target = is_link_target(before);
    if let Some(quote @ ('"' | '\'')) = opener
        && is_target
    {
        // Browsers drop line breaks inside an attribute, so only the quote ends it.
        let value = rest.split(quote).next().unwrap_or(rest);
        return (Some(value), value.len());
    }
    let piece = head(rest, piece_len(rest));
    let is_ipv6 =
        piece.contains(|c: char| c.is_ascii_digit()) && trim_end(piece).parse::<Ipv6Addr>().is_ok();
    let after = tail(rest, piece.len());
    if is_ipv6 && !after.starts_with("]:") && !after.starts_with("]/") {
        return (Some(trim_end(piece)), piece.len());
    }
    let plain = as_rendered(piece);
    let opens_literal = after.starts_with('[') && (plain.ends_with('@') || plain.ends_with("//"));
    let continues = after.starts_with(|c: char| !c.is_whitespace());
    if !(is_target || is_ipv6 || opens_literal || is_link(&plain, continues)) {
        return (None, piece.len());
    }
    let runs_on =
        is_target || is_ipv6 || opens_literal || plain.contains(['/', '\\', '?', '#', ':']);
    let whole = if runs_on { head(rest, url_len(rest, piece.len())) } else { piece };
    (Some(trim_end(if is_ipv6 { whole } else { trim_start(whole) })), whole.len())
}

fn head(text: &str, len: usize) -> &str {
    text.get(..len).unwrap_or(text)
}

fn tail(text: &str, from: usize) -> &str {
    text.get(from..).unwrap_or_default()
}

fn separates(c: char) -> bool {
    c.is_whitespace() || "\"<>`()[]{}|,;“”„«»‹›—…、，；！？（）「」『』【】《》".contains(c)
}

/// Whether what follows `before` is the target of a Markdown link or of an HTML attribute.
fn is_link_target(before: &str) -> bool {
    let before =
        before.trim_end_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '<'));
    before.ends_with("](")
        || before.strip_suffix('=').is_some_and(|name| ends_with_link_attribute(name.trim_end()))
}

fn ends_with_link_attribute(text: &str) -> bool {
    LINK_ATTRIBUTES.iter().any(|attribute| {
        let start = text.len().saturating_sub(attribute.len());
        tail(text, start).eq_ignore_ascii_case(attribute)
            && !head(text, start).ends_with(char::is_alphanumeric)
    })
}

/// The length up to the next separator; the `;` of an entity is none.
fn piece_len(text: &str) -> usize {
    let mut in_entity = false;
    for (at, c) in text.char_indices() {
        if separates(c) && !(c == ';' && in_entity)
            || c == '=' && ends_with_link_attribute(head(text, at))
        {
            return at;
        }
        in_entity = c == '&' || in_entity && (c == '#' || c.is_ascii_alphanumeric());
    }
    text.len()
}

/// The length of a URL that is at least `least` long: up to white space or markup.
fn url_len(text: &str, least: usize) -> usize {
    let end_of = |from: usize, ends: fn(&str) -> bool| {
        let mut offsets = tail(text, from).char_indices().map(|(at, _)| from + at);
        offsets.find(|&at| ends(tail(text, at))).unwrap_or(text.len())
    };
    let end = end_of(least, |rest| {
        rest.starts_with(|c: char| c.is_whitespace() || matches!(c, '<' | '>'))
            || rest.starts_with("](")
    });
    // To a plain-text client, all of `https://shop.test>@134744072` is a URL, and its host comes last.
    if !head(text, end).contains("//") {
        return end;
    }
    let next =
        end_of(end, |rest| rest.starts_with(|c: char| c.is_whitespace() || matches!(c, '@' | '/')));
    if tail(text, next).starts_with('@') {
        end_of(next, |rest| rest.starts_with(char::is_whitespace))
    } else {
        end
    }
}

fn trim_start(link: &str) -> &str {
    if let Some((before, _)) = link.split_once("://") {
        let label = before
            .trim_end_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'));
        if label.len() < before.len() && !is_link(&as_rendered(label), true) {
            return tail(link, label.len());
        }
    }
    let is_address = link.contains('@');
    link.trim_start_matches(|c: char| "'‘’*:".contains(c) || !is_address && "_~.!?#-".contains(c))
}

fn trim_end(mut link: &str) -> &str {
    let mut unopened =
        link.matches([')', ']', '}']).count().saturating_sub(link.matches(['(', '[', '{']).count());
    loop {
        link = link
            .trim_end_matches(|c| ".,:;!?'\"`*_~|‘’“”»›…。．｡、，；：！？）」』】》".contains(c));
        match link.strip_suffix([')', ']', '}']) {
            Some(shorter) if unopened > 0 => (link, unopened) = (shorter, unopened - 1),
            _ => return link,
        }
    }
}

/// The piece as a client reads it: in lower case, with escapes and wide forms undone, and without
/// emphasis marks or invisible characters.
fn as_rendered(piece: &str) -> String {
    let mut plain = String::with_capacity(piece.len());
    let mut rest = piece;
    while let Some(first) = rest.chars().next() {
        let (c, len) = unescape(rest).unwrap_or((first, first.len_utf8()));
        rest = tail(rest, len);
        match c {
            '*'
            | '~'
            | '\u{ad}'
            | '\u{34f}'
            | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}'
            | '\u{202a}'..='\u{202e}' => {}
            '\u{2060}'..='\u{206f}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{feff}'
            | '\u{e0000}'..='\u{e01ef}' => {}
            '\u{2024}' | '\u{fe52}' => plain.push('.'),
            '｡' => plain.push('。'),
            '\u{ff01}'..='\u{ff5e}' => {
                plain.extend(char::from_u32(u32::from(c) - 0xfee0).map(|c| c.to_ascii_lowercase()))
            }
            _ => plain.push(c.to_ascii_lowercase()),
        }
    }
    plain
}

/// The character that a leading HTML, URL or Markdown escape stands for, and the escape's length.
fn unescape(text: &str) -> Option<(char, usize)> {
    const NAMED: [(&str, char); 7] = [
        ("&period;", '.'),
        ("&colon;", ':'),
        ("&sol;", '/'),
        ("&commat;", '@'),
        ("&shy;", '\u{ad}'),
        ("\\.", '.'),
        ("\\/", '/'),
    ];
    let decode = |digits: &str, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
    if let Some(hex) = text.strip_prefix('%') {
        return Some((decode(hex.get(..2)?, 16)?, 3));
    }
    if let Some(code) = text.strip_prefix("&#") {
        let (code, radix) = code.strip_prefix(['x', 'X']).map_or((code, 10), |hex| (hex, 16));
        let rest = code.trim_start_matches(|c: char| c.is_digit(radix));
        let c = decode(head(code, code.len() - rest.len()), radix)?;
        return Some((c, text.len() - rest.strip_prefix(';').unwrap_or(rest).len()));
    }
    NAMED.iter().find(|(name, _)| text.starts_with(name)).map(|&(name, c)| (c, name.len()))
}

/// `continues`: whether more than white space follows the piece.
fn is_link(plain: &str, continues: bool) -> bool {
    has_scheme(plain, continues) || has_mailbox(plain) || has_domain(plain) || has_ipv4(plain)
}

fn has_scheme(plain: &str, continues: bool) -> bool {
    let is_network_path = ["//", "\\\\"].iter().any(|slashes| {
        let plain = plain.trim_start_matches([':', '_']);
        plain.starts_with(slashes) && plain.contains(char::is_alphanumeric)
    });
    is_network_path
        || plain.starts_with("localhost/")
        || plain.match_indices(':').any(|(at, _)| {
            let (before, after) = (head(plain, at), tail(plain, at + 1));
            let scheme =
                before.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
            after.starts_with("//")
                || scheme.len() > 1 && after.starts_with(['/', '\\'])
                || scheme == "localhost" && after.starts_with(|c: char| c.is_ascii_digit())
                || (continues || !after.is_empty())
                    && (BARE_SCHEMES.contains(&scheme) || before.starts_with("ms-"))
        })
}

fn has_mailbox(plain: &str) -> bool {
    plain
        .match_indices('@')
        .any(|(at, _)| at > 0 && tail(plain, at + 1).starts_with(char::is_alphabetic))
}

fn has_domain(plain: &str) -> bool {
    let is_file = !plain.contains(['/', '\\', '?', '#', ':', '@', '。'])
        && plain
            .trim_end_matches(['.', '!', '\''])
            .split_once('.')
            .is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending));
    let ends_label = |c: char| {
        c.is_alphanumeric() || matches!(c, '-' | '_') || !c.is_ascii() && !"。‘’".contains(c)
    };
    plain.match_indices(['.', '。']).any(|(at, dot)| {
        let (before, after) = (head(plain, at), tail(plain, at + dot.len()));
        let after = after.trim_start_matches('_');
        let label = || after.chars().take_while(|&c| is_domain_letter(c));
        // One character such as `™` can stand for two letters.
        let is_top_level = label().nth(1).is_some() || label().any(|c| c >= '\u{2100}');
        let is_sentence = dot == "。"
            && label().take_while(|c| !c.is_ascii()).count() > LONGEST_IDEOGRAPHIC_DOMAIN;
        before.ends_with("www") && after.starts_with(char::is_alphanumeric)
            || before.ends_with(ends_label) && is_top_level && !is_sentence && !is_file
    })
}

/// Marks count too: many scripts cannot spell a domain without them.
fn is_domain_letter(c: char) -> bool {
    c.is_alphabetic()
        || matches!(c, '\u{300}'..='\u{1fff}' | '\u{2100}'..='\u{214f}' | '\u{3250}'..='\u{33ff}')
}

fn has_ipv4(plain: &str) -> bool {
    let mut numbers = 0;
    plain.split(['.', '。']).any(|label| {
        let is_number = |text: &str| {
            text.starts_with("0x") || !text.is_empty() && text.chars().all(char::is_numeric)
        };
        let complete = numbers >= 3 && label.starts_with(char::is_numeric);
        numbers = if is_number(label) {
            numbers + 1
        } else {
            usize::from(label.ends_with(char::is_numeric))
        };
        complete
    })
}

#[cfg(test)]
mod tests {
    use super::{links, words};

    #[test]
    fn every_form_of_link_is_found_whole() {
        for link in [
            "https://other.test/x?a=1,2&b=(3)",
            "HTTPS://OTHER.TEST",
            "hTTp:other",
            "app://open",
            "//intranet/x",
            r"\\host\share",
            "shop.test/inv",
            "a.b.co",
            "Other.COM:8080",
            "www.x",
            "t.co",
            "archive.zip",
            "report.pdf.test",
            "other.test/a.pdf",
            "10.0.0.1",
            "0x7f.0.0.1:80/x",
            "http://134744072",
            "http://[2001:db8::1]/x",
            "2001:db8::1",
            "localhost:3000",
            "ann.lee+x@corp.test",
            "o'neil@corp.test",
            "_a@corp.test",
            "root@intranet",
            "a@[10.0.0.1]",
            "mailto:a@b.test?body=x",
            "tel:+15550100",
            "javascript:alert(1)",
            "data:text/html,x",
            "пример.рф",
            "bücher.test",
            "例え。テスト",
            "उदाहरण.भारत",
            "other。com",
            "other．com",
            "other｡com",
            "ｏｔｈｅｒ.ｃｏｍ",
            "other.ⓒⓞⓜ",
            "i❤.ws",
            "xn--e1afmkfd.xn--p1ai",
            "other\u{200b}.\u{200b}com",
            "other&#46;com",
            "other&period;com",
            "other%2Ecom",
            r"other\.com",
            "https://shop.test@other.test",
            "https://shop.test\">@134744072",
        ] {
            assert_eq!(links(link), [link]);
            assert_eq!(links(&format!("See {link}, or ({link}).\n'{link}'!")), [link; 3]);
        }
    }

    #[test]
    fn markup_is_taken_apart() {
        assert_eq!(
            links("[shop.test](https://other.test/x)"),
            ["shop.test", "https://other.test/x"]
        );
        assert_eq!(links("[https://a.test](b) ![]( <c> )"), ["https://a.test", "b", "c"]);
        assert_eq!(links("[1]: https://a.test \"t\"\n[2]://b"), ["https://a.test", "//b"]);
        assert_eq!(
            links("<a HREF = \"x\">b.test</a><img src=y><img src='z'>"),
            ["x", "b.test", "y", "z"]
        );
        assert_eq!(links("<a href=\"https://shop.test\n.other\">"), ["https://shop.test\n.other"]);
        assert_eq!(
            links("<https://a.test> **b.test** _c.test_ `d.test`"),
            ["https://a.test", "b.test", "c.test", "d.test"]
        );
        assert_eq!(
            links("URL:https://a.test a@b.test,c@d.test;e.test"),
            ["https://a.test", "a@b.test", "c@d.test", "e.test"]
        );
    }

    #[test]
    fn a_link_glued_to_another_is_not_dropped() {
        assert_eq!(links("other.test/?https://shop.test"), ["other.test/?https://shop.test"]);
        assert_eq!(links("shop.test(other.test)"), ["shop.test", "other.test"]);
    }

    #[test]
    fn prose_has_no_links() {
        for text in [
            "",
            "It costs $3.50, e.g. at 10:30 a.m. in the U.S.A., i.e. 1,250.50/kg.",
            "Wait...what? v1.2.3 on 19.05.2024",
            "Note: and/or @bob, 3@5. Data: none",
            "See report.pdf and notes.txt.",
            "Thanks.😀 don&#39;t // 100%",
            "т.е. так",
            "你好。我们明天下午再见面。",
        ] {
            assert_eq!(links(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn long_repetitive_input_is_handled() {
        for unit in [
            "a.", "1.", ":", "' ", "= ", "@", "&#", "&#1", "](", "href=", "href=\"", "a://b>",
            "a.bc?>", "a.bc:>", "a.bc/)", "._", "。语",
        ] {
            let text = format!("{} other.test", unit.repeat(40_000));
            assert!(links(&text).last().is_some_and(|link| link.ends_with("other.test")), "{unit}");
        }
    }

    #[test]
    fn words_are_runs_of_letters_and_digits() {
        assert_eq!(words("Pay o-17, Zürich_2!"), ["Pay", "o", "17", "Zürich", "2"]);
        assert_eq!(words(" .. "), [""; 0]);
    }
}
