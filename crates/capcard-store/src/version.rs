//! The schema's version, and what may be done with a store of each.
//!
//! Schema 2 has the tables of schema 1, and the library reads the rows of both. The number keeps out
//! the first release, which would pass over the fields that it does not know.

use capcard::store::StoreError;

use crate::failure::unreadable;

/// The schema that this build writes.
pub(crate) const CURRENT: i32 = 2;

/// The oldest schema that it reads, and upgrades.
const OLDEST: i32 = 1;

pub(crate) fn check_readable(found: i32) -> Result<(), StoreError> {
    if (OLDEST..=CURRENT).contains(&found) {
        return Ok(());
    }
    let origin = if found > CURRENT { "from a newer capcard" } else { "which no capcard wrote" };
    Err(unreadable(format!(
        "its schema is version {found}, {origin}; this one reads {OLDEST} to {CURRENT}"
    )))
}

/// Every write transaction checks this, since a store can be upgraded or restored while it is open.
pub(crate) fn check_writable(found: i32) -> Result<(), StoreError> {
    check_readable(found)?;
    if found == CURRENT {
        return Ok(());
    }
    Err(unreadable(format!(
        "its schema went back to version {found} while it was open; open it again to upgrade it"
    )))
}
