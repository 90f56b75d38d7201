//! Durable state, approvals, the audit log and recordings.

/// Makes a test of each `fn(Site)` for each kind of store that is named.
macro_rules! on_stores {
    ([$($kind:ident),*] $tests:tt) => { $(on_stores!($kind $tests);)* };
    (postgres $tests:tt) => {
        on_stores!(@ postgres #[ignore = "needs PostgreSQL: .ci/steps/20-postgres"] $tests);
    };
    (pgbouncer $tests:tt) => {
        on_stores!(@ pgbouncer #[ignore = "needs PostgreSQL: .ci/steps/20-postgres"] $tests);
    };
    ($kind:ident $tests:tt) => { on_stores!(@ $kind #[cfg(test)] $tests); };
    (@ $kind:ident #[$mark:meta] [$($test:ident),* $(,)?]) => {
        mod $kind {
            $(#[test] #[$mark] fn $test() { super::$test(crate::stores::site::Site::$kind()) })*
        }
    };
}

mod audit;
#[cfg(unix)]
mod backups;
mod bank;
mod batches;
mod clock;
mod clocks;
mod commands;
#[cfg(unix)]
mod crashes;
mod failures;
mod first_release;
mod fixtures;
mod golden;
mod grants;
#[cfg(unix)]
mod like_psql;
mod lists;
mod notices;
mod opening;
mod operations;
mod outages;
mod paying_twice;
mod poolers;
mod recording;
mod reports;
mod schema_2;
mod secrets;
mod shop;
pub(crate) mod site;
mod suite;
mod tenants;
#[cfg(unix)]
mod trimming;
mod unchained;
mod upgrading;
pub(crate) mod watched;
