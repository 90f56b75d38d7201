//! Which tools are suspended, as a decision reads it.

use crate::base::reason;
use crate::base::text::{clip, escape};
use crate::base::verdict::{Cause, Check, Verdict};
use crate::card::policy::{Policy, Tool};
use crate::store::{Entry, HEAD, Rows, StoreError, Stored, SuspendedTool, SuspensionsRow};

/// The one group for all cards, so that a decision has no name to build. Calls read it without
/// holding it, and so do not wait for each other.
pub(super) const SUSPENSIONS: &str = "suspensions";

/// The suspensions at one moment.
pub(crate) struct Suspensions(Option<Entry>);

impl Suspensions {
    #[inline]
    pub(crate) fn load(rows: &mut dyn Rows) -> Result<Self, StoreError> {
        let entry = rows.get(SUSPENSIONS, HEAD)?;
        if let Some(entry) = &entry {
            SuspensionsRow::of(entry)?;
        }
        Ok(Self(entry))
    }

    #[inline]
    pub(crate) fn of(&self, policy: &Policy, tool: &Tool) -> Option<&SuspendedTool> {
        SuspensionsRow::of(self.0.as_ref()?).ok()?.0.get(&policy.name)?.get(tool.name())
    }
}

/// The denial of a suspended tool. It takes the place of any `earlier` denial that came after the
/// session was found to have the tool, since that one could spend an approval.
#[inline]
pub(super) fn check_suspension(
    policy: &Policy,
    tool: &Tool,
    earlier: Option<&Cause>,
    rows: &mut dyn Rows,
) -> Result<Option<Box<Cause>>, StoreError> {
    if earlier.is_some_and(|it| matches!(it.check, Check::Session | Check::Call | Check::Tool)) {
        return Ok(None);
    }
    Ok(Suspensions::load(rows)?.of(policy, tool).map(|suspended| denial(tool, suspended)))
}

#[cold]
fn denial(tool: &Tool, suspended: &SuspendedTool) -> Box<Cause> {
    let message = "An operator has suspended this tool, so the call did not run. Do not repeat it \
                   now; tell the user.";
    let cause =
        Cause::unavailable(crate::Unavailable::Suspended, Check::Running, tool.name.span, message);
    let why = format!("suspended by {} at {}", clip(&suspended.by, 120), suspended.since);
    Box::new(cause.detail("why", escape(&why)))
}

/// Whether the call was refused for a cause outside the card, such as a suspension. That is not
/// the session's doing, and so does not end it.
pub(super) fn is_outage(verdict: &Verdict) -> bool {
    let deciding = verdict.causes().first();
    deciding.is_some_and(|it| it.check == Check::Running && it.reason() == reason::UNAVAILABLE)
}
