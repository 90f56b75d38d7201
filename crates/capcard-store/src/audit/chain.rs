//! One line of the log: `{"v":1,"seq":7,"prev":"…",` the record's members `,"hash":"…"}`.
//!
//! `hash` is the SHA-256 of the line's bytes before `,"hash"`, and `prev` is the line before's
//! `hash`. Bytes are hashed, not values, so a line verifies whatever members later records gain.

use std::fmt;
use std::str::FromStr;

use capcard::audit::{Record, RecordKind};
use capcard::store::StoreError;
use capcard::text::escape;
use hex::FromHex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::bytes::sha256;
use crate::failure::unreadable;

pub(super) const START: &[u8] = br#"{"v":1,"seq":"#;
const FORMAT: u64 = 1;
const HASH_MEMBER_LENGTH: usize = r#","hash":""}"#.len() + 64;

/// The end of a chain, written `SEQ:HASH`. It vouches for every record up to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Head {
    pub(super) seq: u64,
    pub(super) hash: [u8; 32],
}

impl Head {
    /// The number of the last record; 0 for an empty log.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// The last record's hash, in hexadecimal.
    pub(crate) fn hash(&self) -> String {
        hex::encode(self.hash)
    }

    pub(crate) fn stored(seq: i64, hash: &str) -> Result<Self, StoreError> {
        let head = seq.try_into().ok().zip(FromHex::from_hex(hash).ok());
        let head = head.map(|(seq, hash)| Self { seq, hash });
        head.ok_or_else(|| unreadable("the stored head of the audit log is damaged"))
    }

    /// Returns the next line, which holds a record's [`members`], and makes it the head.
    pub(crate) fn append(&mut self, members: &str) -> String {
        self.seq = self.seq.saturating_add(1);
        let line = format!(r#"{{"v":1,"seq":{},"prev":"{}",{members}"#, self.seq, self.hash());
        self.hash = sha256(line.as_bytes());
        line + &hash_member(&self.hash)
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash())
    }
}

impl FromStr for Head {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        let parse = || {
            let (seq, hash) = text.trim().split_once(':')?;
            Some(Self { seq: seq.parse().ok()?, hash: FromHex::from_hex(hash).ok()? })
        };
        parse()
            .ok_or_else(|| StoreError::new("a head is a number, a colon and 64 hexadecimal digits"))
    }
}

fn hash_member(hash: &[u8; 32]) -> String {
    format!(r#","hash":"{}"}}"#, hex::encode(hash))
}

/// A record as JSON without its braces, and with nothing in it that could act on a terminal.
pub(crate) fn members(record: &Record) -> Result<String, StoreError> {
    let json = serde_json::to_string(record).map_err(StoreError::new)?;
    let members = json.strip_prefix('{').and_then(|json| json.strip_suffix('}'));
    Ok(escape(members.unwrap_or_default()).into_owned())
}

/// The first line of an archive, which says what part of the chain the file holds.
#[derive(Clone, Copy)]
pub(super) struct ArchiveHeader {
    pub(super) after: Head,
    pub(super) through: Head,
}

impl ArchiveHeader {
    pub(super) fn read(line: &[u8]) -> Option<Self> {
        let line = str::from_utf8(line).ok()?.strip_prefix(r#"{"v":1,"archive":{"after":""#)?;
        let (after, through) = line.strip_suffix(r#""}}"#)?.split_once(r#"","through":""#)?;
        Some(Self { after: after.parse().ok()?, through: through.parse().ok()? })
    }
}

impl fmt::Display for ArchiveHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { after, through } = self;
        write!(f, r#"{{"v":1,"archive":{{"after":"{after}","through":"{through}"}}}}"#)
    }
}

/// The number that a line starts with. This is quick, and checks nothing.
pub(super) fn stated_seq(line: &[u8]) -> Option<u64> {
    let digits = line.strip_prefix(START)?.split(|&byte| byte == b',').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

/// A line's place in the chain.
pub(super) struct Link {
    pub(super) prev: [u8; 32],
    pub(super) head: Head,
    /// In the record of a trim, the last of the records that go.
    pub(super) trims: Option<Head>,
}

/// Why a line is not a link.
pub(super) enum LineError {
    NotARecord,
    Edited,
    Newer(u64),
}

impl LineError {
    pub(super) fn describe(&self) -> String {
        match self {
            Self::NotARecord => "is not an audit record".into(),
            Self::Edited => "does not match its hash".into(),
            Self::Newer(format) => format!(
                "is in audit format {format}, from a newer capcard; this one reads format {FORMAT}"
            ),
        }
    }
}

impl Link {
    pub(super) fn read(line: &[u8]) -> Result<Self, LineError> {
        #[derive(Deserialize)]
        struct ChainMembers {
            v: u64,
            seq: u64,
            prev: String,
            #[serde(default)]
            kind: Value,
            #[serde(default)]
            through: Value,
        }
        let ChainMembers { v, seq, prev, kind, through } =
            serde_json::from_slice(line).map_err(|_| LineError::NotARecord)?;
        let (body, end) = line.split_at(line.len().saturating_sub(HASH_MEMBER_LENGTH));
        let hash = sha256(body);
        // The hash is checked first, so that editing `v` cannot pass for a newer format.
        if end != hash_member(&hash).as_bytes() {
            return Err(LineError::Edited);
        }
        if v > FORMAT {
            return Err(LineError::Newer(v));
        }
        let prev = FromHex::from_hex(prev).map_err(|_| LineError::NotARecord)?;
        let through = through.as_str().filter(|_| kind == RecordKind::Trim.as_str());
        // A trim cannot take its own record away.
        let trims = through.and_then(|it| it.parse::<Head>().ok()).filter(|it| it.seq < seq);
        Ok(Self { prev, head: Head { seq, hash }, trims })
    }

    /// The head that this line says it follows.
    pub(super) fn follows(&self) -> Head {
        Head { seq: self.head.seq.saturating_sub(1), hash: self.prev }
    }
}

/// Whether a file's unfinished last line is what a cut-off write leaves: the start of a JSON
/// object, and after a power cut perhaps zeros.
pub(super) fn is_torn(line: &[u8]) -> bool {
    let written = line.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let (written, zeros) = line.split_at(written);
    match serde_json::from_slice::<IgnoredAny>(written) {
        Ok(_) => !zeros.is_empty() && Link::read(written).is_ok(),
        Err(error) => {
            // A number that is cut after its sign or its point is a syntax error until it has a digit.
            let with_digit = || serde_json::from_slice::<IgnoredAny>(&[written, b"0"].concat());
            matches!(written.first(), None | Some(b'{'))
                && (error.is_eof() || with_digit().is_err_and(|error| error.is_eof()))
        }
    }
}

/// A line without its ending, or the byte-order mark that a copy made on Windows may have gained.
pub(super) fn trimmed(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(line);
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}
