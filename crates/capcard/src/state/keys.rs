//! The names of stored rows. They are part of the stored format.
//!
//! | Group | Head | Items |
//! |---|---|---|
//! | `s/CARD/ID` | a session | `p/N` trace pages, `a/TICKET` ticket bodies, `c/DIGEST` a call's tickets |
//! | `t/TICKET` | a ticket | |
//! | `b/CARD/BUDGET/PER` | a counter | `N` pages of spends, `c/N` sums of 64 pages; both after `LIFE/` for another clock's log |
//! | `suspensions` | the suspended tools of all cards | |
//! | `r/CARD/KEY` | a call whose outcome is not known | |
//! | `k/CARD/KEY` | a call that ended under a host's idempotency key | |
//! | `u/CARD/VALUE` | the `r/` groups of one value of a `lock` | |
//! | `f/TICKET` | what history knows of a ticket from the start | `p` what has become of it |
//! | `i/o/SCOPE/EXPIRY/TICKET` | a pending ticket's place in the inbox | |
//! | `i/h/SCOPE/AGE/TICKET` | a ticket's place in history | |
//! | `i/n/DUE/TICKET/KIND` | a notice | |
//! | `i/v` | a sign that the first release's tickets are in the indexes | |
//!
//! A counter's `CARD` is the file that declares its budget. An `r/` or a `k/` group of a session that
//! has a principal ends in `/` and its digest.

use arrayvec::ArrayString;
use compact_str::{CompactString, format_compact};

use crate::Principal;
use crate::base::digest;
use crate::base::random::random_bytes;
use crate::base::time::Moment;
use crate::card::policy::Budget;
use crate::store::StoreError;

/// How the group of every ticket starts.
pub const TICKETS: &str = "t/";
pub(crate) const RUNS: &str = "r/";
pub(crate) const INBOX: &str = "i/o/";
pub(crate) const HISTORY: &str = "i/h/";
pub(crate) const NOTICES: &str = "i/n/";
pub(crate) const OLDER_TICKETS_INDEXED: &str = "i/v";
/// The item of a fate that changes.
pub(crate) const PROGRESS: &str = "p";

const LONGEST_PART: usize = 128;

/// Which bytes a part may hold as they are: the printable ones, but for `/` and `#`.
static PLAIN_BYTES: [bool; 256] = {
    let mut all = [false; 256];
    let (mut rest, mut byte): (&mut [bool], u8) = (&mut all, 0);
    while let [is_plain, others @ ..] = rest {
        *is_plain = byte.is_ascii_graphic() && byte != b'/' && byte != b'#';
        (rest, byte) = (others, byte.wrapping_add(1));
    }
    all
};

/// Different parts give different names: one that could be mistaken is hashed.
#[inline]
fn write_name(kind: &str, parts: &[&str], mut write: impl FnMut(&str)) {
    write(kind);
    for part in parts {
        write("/");
        let is_plain = |byte| PLAIN_BYTES.get(usize::from(byte)) == Some(&true);
        if part.len() <= LONGEST_PART && part.bytes().all(is_plain) {
            write(part);
        } else {
            write("#");
            write(&digest::of_text(part));
        }
    }
}

pub(super) fn name(kind: &str, parts: &[&str]) -> String {
    let mut name = String::new();
    write_name(kind, parts, |text| name.push_str(text));
    name
}

/// As [`name`], built on the stack, for the names that every call makes.
#[inline]
fn compact_name(kind: &str, parts: &[&str]) -> CompactString {
    let (mut short, mut fits) = (ArrayString::<128>::new(), true);
    write_name(kind, parts, |text| fits &= short.try_push_str(text).is_ok());
    if fits { short.as_str().into() } else { name(kind, parts).into() }
}

pub(crate) fn session(card: &str, id: &str) -> String {
    name("s", &[card, id])
}

pub(crate) fn ticket(id: &str) -> String {
    name("t", &[id])
}

pub(crate) fn fate(id: &str) -> String {
    name("f", &[id])
}

/// A time as text that sorts as times do.
pub(crate) fn sortable(time: Moment) -> String {
    format!("{:016x}", time.micros().abs_diff(i64::MIN))
}

/// A time as text that sorts the latest first.
pub(crate) fn sortable_latest_first(time: Moment) -> String {
    format!("{:016x}", time.micros().abs_diff(i64::MAX))
}

pub(crate) fn counter(budget: &Budget, per: &str) -> CompactString {
    compact_name(budget.counters.get_or_init(|| name("b", &[&budget.card, &budget.name])), &[per])
}

pub(crate) fn run(card: &str, key: &str, principal: &Principal) -> CompactString {
    if principal.is_empty() {
        return compact_name("r", &[card, key]);
    }
    compact_name("r", &[card, key, &digest::of_json(&principal.iter().collect::<Vec<_>>())])
}

pub(crate) fn lock(card: &str, value: &str) -> CompactString {
    compact_name("l", &[card, value])
}

pub(crate) fn lock_runs(card: &str, value: &str) -> CompactString {
    compact_name("u", &[card, value])
}

pub(crate) fn trace_page(number: u64) -> CompactString {
    format_compact!("p/{number}")
}

pub(crate) fn ticket_body(id: &str) -> String {
    name("a", &[id])
}

pub(crate) fn call_tickets(digest: &str) -> String {
    name("c", &[digest])
}

/// Tells a row from an earlier one of the same name. It fits a double, for any reader of JSON.
pub(crate) fn random_life() -> Result<u64, StoreError> {
    Ok(u64::from_le_bytes(random_bytes()?) >> 11)
}
