//! Translates RE2's syntax, which is CEL's.

use super::class::{Class, DIGITS, Ranges, WORD, is_capitalised, is_property};
use super::reader::Reader;

/// The most copies that counts may ask for, with nested counts multiplied.
const MOST_COPIES: u32 = 1_000;

const SPACE: Ranges = &[(0x09, 0x0A), (0x0C, 0x0D), (0x20, 0x20)];

pub(super) const POSIX_CLASSES: &str =
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
const CATEGORIES: &str = "Any Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No \
    P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl Zp Zs";
/// Any other script's name of four letters is an abbreviation, which RE2 does not take.
const SHORT_SCRIPTS: &str = "Ahom Cham Kawi Lisu Miao Modi Newa Thai Toto";

/// The pattern in Rust's syntax; `None` if RE2 refuses it.
pub(super) fn translate(pattern: &str) -> Option<String> {
    let mut translator = Translator {
        reader: Reader(pattern),
        text: String::new(),
        group: Group::default(),
        outer: Vec::new(),
        last: None,
    };
    let mut follows_repeat = false;
    while let Some(next) = translator.reader.next() {
        let counts = match next {
            '*' => Some((0, None)),
            '+' => Some((1, None)),
            '?' => Some((0, Some(1))),
            '{' => translator.reader.counts(count),
            _ => None,
        };
        match counts {
            Some(_) if follows_repeat => return None,
            Some(counts) => translator.repeat(counts)?,
            None => translator.piece(next)?,
        }
        follows_repeat = counts.is_some();
    }
    translator.outer.is_empty().then_some(translator.text)
}

/// With a leading zero or ten digits it is not a count, and its braces are plain text.
fn count(reader: &mut Reader<'_>) -> Option<u32> {
    if reader.skip("0") { Some(0) } else { reader.number(10, 1, 9) }
}

struct Translator<'a> {
    reader: Reader<'a>,
    text: String,
    group: Group,
    outer: Vec<Group>,
    /// What a repeat would apply to.
    last: Option<Atom>,
}

#[derive(Clone, Copy, Default)]
struct Group {
    /// Where it starts in the translation.
    start: usize,
    /// The most copies of anything in it.
    copies: u32,
    ignores_case: bool,
    is_multiline: bool,
    dot_takes_newline: bool,
}

#[derive(Clone, Copy)]
struct Atom {
    start: usize,
    copies: u32,
    is_repeated: bool,
}

impl Translator<'_> {
    fn piece(&mut self, first: char) -> Option<()> {
        match first {
            '(' => self.open()?,
            ')' => {
                let Group { start, copies, .. } = self.group;
                self.group = self.outer.pop()?;
                self.group.copies = self.group.copies.max(copies);
                self.text.push(')');
                self.last = Some(Atom { start, copies: copies.max(1), is_repeated: false });
            }
            '|' => {
                self.text.push('|');
                self.last = None;
            }
            '^' => self.atom(if self.group.is_multiline { "(?m:^)" } else { "^" }),
            '$' => self.atom(if self.group.is_multiline { "(?m:$)" } else { "$" }),
            '.' => self.atom(if self.group.dot_takes_newline { "(?s:.)" } else { "." }),
            '[' => self.bracketed()?,
            '\\' => self.escape()?,
            plain => self.character(plain.into()),
        }
        Some(())
    }

    fn atom(&mut self, text: &str) {
        self.last = Some(Atom { start: self.text.len(), copies: 1, is_repeated: false });
        self.text.push_str(text);
    }

    fn class(&mut self, class: &Class, is_negated: bool) {
        let text = class.text(is_negated, false);
        self.atom(&if self.group.ignores_case { format!("(?i:{text})") } else { text });
    }

    fn character(&mut self, code: u32) {
        self.class(&Class::of(&[(code, code)]), false);
    }

    fn repeat(&mut self, (least, most): (u32, Option<u32>)) -> Option<()> {
        let atom = self.last?;
        let copies = atom.copies.saturating_mul(most.unwrap_or(least).max(1));
        if copies > MOST_COPIES || most.is_some_and(|most| most < least) {
            return None;
        }
        if atom.is_repeated {
            self.text.insert_str(atom.start, "(?:");
            self.text.push(')');
        }
        let most = most.map(|most| most.to_string()).unwrap_or_default();
        self.text.push_str(&format!("{{{least},{most}}}"));
        // Laziness has no bearing on whether a text matches.
        self.reader.skip("?");
        self.group.copies = self.group.copies.max(copies);
        self.last = Some(Atom { copies, is_repeated: true, ..atom });
        Some(())
    }

    fn open(&mut self) -> Option<()> {
        let mut inner = Group { start: self.text.len(), copies: 1, ..self.group };
        let mut opening = "(";
        if self.reader.skip("?P<") || self.reader.skip("?<") {
            let name = self.reader.until(">")?;
            if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                return None;
            }
        } else if self.reader.skip("?") {
            if self.flags(&mut inner)? == ')' {
                self.group = Group { start: self.group.start, copies: self.group.copies, ..inner };
                return Some(());
            }
            opening = "(?:";
        }
        self.outer.push(std::mem::replace(&mut self.group, inner));
        self.text.push_str(opening);
        self.last = None;
        Some(())
    }

    /// Sets the flags, and returns the `:` or `)` that ends them.
    fn flags(&mut self, group: &mut Group) -> Option<char> {
        let (mut is_on, mut needs_flag) = (true, false);
        loop {
            let next = self.reader.next()?;
            match next {
                'i' => group.ignores_case = is_on,
                'm' => group.is_multiline = is_on,
                's' => group.dot_takes_newline = is_on,
                'U' => {}
                '-' if is_on => is_on = false,
                ':' | ')' if !needs_flag => return Some(next),
                _ => return None,
            }
            needs_flag = next == '-';
        }
    }

    fn escape(&mut self) -> Option<()> {
        match self.reader.next_if(|c| "AzbBQ".contains(c)) {
            Some('A') => self.atom("^"),
            Some('z') => self.atom("$"),
            Some('b') => self.atom(r"(?-u:\b)"),
            Some('B') => self.atom(r"(?-u:\B)"),
            Some(_) => {
                while let Some(plain) =
                    (!self.reader.skip(r"\E")).then(|| self.reader.next()).flatten()
                {
                    self.character(plain.into());
                }
            }
            None => match self.reader.attempt(escaped_class) {
                Some(class) => self.class(&class, false),
                None => escaped_character(&mut self.reader).map(|code| self.character(code))?,
            },
        }
        Some(())
    }

    fn bracketed(&mut self) -> Option<()> {
        let reader = &mut self.reader;
        let is_negated = reader.skip("^");
        let mut class = Class::default();
        // A `]` that comes first is a member.
        loop {
            class.add(member(reader)?);
            if reader.skip("]") {
                self.class(&class, is_negated);
                return Some(());
            }
        }
    }
}

fn member(reader: &mut Reader<'_>) -> Option<Class> {
    if let Some(name) = reader.attempt(|it| it.skip("[:").then(|| it.until(":]"))?) {
        let is_known = is_in(POSIX_CLASSES, name.strip_prefix('^').unwrap_or(name));
        return is_known.then(|| Class::named(format!("[:{name}:]")));
    }
    if let Some(class) = reader.attempt(|it| it.skip("\\").then(|| escaped_class(it))?) {
        return Some(class);
    }
    let character = |reader: &mut Reader<'_>| match reader.next()? {
        '\\' => escaped_character(reader),
        plain => Some(plain.into()),
    };
    let low = character(reader)?;
    let high = if reader.skip_range_dash() { character(reader)? } else { low };
    (low <= high).then(|| Class::of(&[(low, high)]))
}

fn escaped_class(reader: &mut Reader<'_>) -> Option<Class> {
    let letter = reader.next()?;
    let mut is_negated = letter.is_ascii_uppercase();
    let class = match letter.to_ascii_lowercase() {
        'd' => Class::of(DIGITS),
        's' => Class::of(SPACE),
        'w' => Class::of(WORD),
        'p' if reader.skip("{") => {
            is_negated ^= reader.skip("^");
            property(reader.until("}")?)?
        }
        'p' => property(&reader.next()?.to_string())?,
        _ => return None,
    };
    // As a class of its own, it has its case folded before it is negated.
    Some(if is_negated { Class::named(class.text(true, false)) } else { class })
}

fn property(name: &str) -> Option<Class> {
    let script = format!("sc={name}");
    let is_whole_name = is_capitalised(name) && (name.len() != 4 || is_in(SHORT_SCRIPTS, name));
    Some(Class::named(match name {
        // RE2's leaves out the code points that are not assigned.
        "C" => r"\p{Cc}\p{Cf}\p{Co}".into(),
        "Cs" => String::new(),
        _ if is_in(CATEGORIES, name) => format!(r"\p{{{name}}}"),
        _ if is_whole_name && is_property(&script) => format!(r"\p{{{script}}}"),
        _ => return None,
    }))
}

fn escaped_character(reader: &mut Reader<'_>) -> Option<u32> {
    // One digit alone, unless it is 0, would be a back-reference.
    if let Some(code) = reader.number(8, 2, 3) {
        return Some(code);
    }
    Some(match reader.next()? {
        '0' => 0,
        'a' => 0x07,
        't' => 0x09,
        'n' => 0x0A,
        'v' => 0x0B,
        'f' => 0x0C,
        'r' => 0x0D,
        'x' => reader.code_in_braces().or_else(|| reader.number(16, 2, 2))?,
        sign if sign.is_ascii() && !sign.is_ascii_alphanumeric() => sign.into(),
        _ => return None,
    })
}

fn is_in(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}
