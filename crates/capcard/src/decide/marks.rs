//! Works out which marks a call sets if it starts.

use super::Need;
use super::judge::{Judge, Stop};
use crate::base::text::escape;
use crate::base::verdict::{Cause, Check};

impl Judge<'_, '_> {
    /// A `when` that fails sets its mark, so nothing here refuses the call.
    #[inline(never)]
    pub(super) fn marks(&mut self) -> Result<(), Need> {
        let mut file = None;
        for mark in self.tool.marks.iter().filter(|it| !self.input.session.marks.contains(&it.id)) {
            // Each file's marks have steps of their own, so that no other file can make them fail.
            if file.replace(mark.span.file) != Some(mark.span.file) {
                self.evaluator.replace_steps(self.input.limits.steps);
            }
            let mut step = Cause::passed(Check::Mark, mark.span);
            let mut is_set = true;
            if let Some(when) = &mark.when {
                match self
                    .evaluator
                    .holds(when)
                    .map_err(|fault| self.stop(Check::Mark, when, *fault))
                {
                    Ok(holds) if self.input.explains => {
                        (is_set, step.details) = (holds, self.evaluator.details())
                    }
                    Ok(holds) => is_set = holds,
                    Err(Stop::Deny(fault)) => step.details = fault.details,
                    Err(Stop::Need(need)) => return Err(need),
                }
            }
            let verb = if is_set { "sets" } else { "does not set" };
            self.found.note(|| step.detail(verb, escape(&mark.id.name)));
            if is_set {
                self.found.marks.push(mark.id.clone());
            }
        }
        Ok(())
    }
}
