//! Steps 1 to 8 of the order of checks, and what a call would take from each budget.
//!
//! Nothing here touches a store or calls the host. What a decision lacks it asks for with a
//! [`Need`], and it then starts again.

mod approvers;
mod facts;
mod findings;
mod input;
mod judge;
mod marks;
mod prepare;
mod remember;
mod rules;
mod scope;
mod terms;
mod warnings;

pub(crate) use facts::{FactSource, LookupNeed, LookupResults, Phase};
pub(crate) use findings::{Charge, Findings};
pub(crate) use input::{DecisionInput, Locking, Need};
pub(crate) use judge::{Judgement, NotDenied, judge};
pub(crate) use prepare::PreparedCall;
pub(crate) use remember::{NewlySeen, remember};
pub(crate) use scope::{ended, halted};
