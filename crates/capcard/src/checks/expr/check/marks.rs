//! Checks `marked`.

use super::{Checker, Typed, broken, sorted};
use crate::base::json::Kinds;
use crate::base::mark_id::MarkId;
use crate::base::text::quoted;
use crate::checks::expr::Expr;
use crate::checks::expr::parse::Tree;
use crate::checks::expr::types::Type;

impl<'s: 't, 't> Checker<'_, 's, 't> {
    pub(super) fn marked(&mut self, tree: &'t Tree) -> Typed<'t> {
        let Some(name) = self.fixed_string(tree, "marked") else { return broken() };
        if self.names.marks.contains(name.as_str()) {
            let mark = MarkId { card: self.names.card.into(), name: name.into() };
            return (Expr::Marked(Box::new(mark)), Type::of(Kinds::BOOL));
        }
        let message = format!("this file has no mark {}", quoted(&name));
        let problem = self.problem("unknown-name", tree, message);
        let problem = problem.help("declare it under `marks`; another file's marks are its own");
        self.fail(self.problems.advised(problem, &name, || sorted(self.names.marks.iter())))
    }
}
