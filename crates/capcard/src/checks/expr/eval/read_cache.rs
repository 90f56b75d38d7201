//! Finds each member of the arguments or of a fact once in a decision, however often rules read it.
//!
//! With `order` written out, a refund's rules go to `facts.orders[args.order_id]` three times, and
//! to `args.order_id` five.

use super::Evaluator;
use crate::base::json::Json;
use crate::checks::expr::{Accessor, Expr, Expression, Read, Root};

/// The position of a path among a tool's.
pub(crate) type Slot = u8;

/// A read that needs a path past these is evaluated step by step.
pub(super) const SLOTS: usize = 24;

/// The distinct paths that one tool's expressions read, where every step is a member of an object.
#[derive(Debug, Default)]
pub(crate) struct ReadCache(Vec<Path>);

#[derive(Debug, PartialEq)]
enum Path {
    Args,
    Fact(usize),
    /// An object, and a name in it.
    Named(Slot, Box<str>),
    /// An object, and where its key is.
    Keyed(Slot, Slot),
}

impl ReadCache {
    /// Also gives each read its slot, so an expression must belong to one tool only.
    pub(crate) fn of<'e>(expressions: impl Iterator<Item = &'e Expression>) -> Self {
        let mut paths = Self(vec![Path::Args]);
        for read in expressions.flat_map(|expression| expression.expr.reads()) {
            let is_taken = paths.of_read(read).is_some_and(|slot| read.slot.set(slot).is_err());
            debug_assert!(!is_taken, "an expression is shared between tools");
        }
        paths.0.shrink_to_fit();
        paths
    }

    fn of_read(&mut self, read: &Read) -> Option<Slot> {
        let root = match read.root {
            Root::Args => self.slot(Path::Args)?,
            Root::Fact(index, _) => self.slot(Path::Fact(index))?,
            _ => return None,
        };
        read.steps.iter().try_fold(root, |owner, step| {
            let path = match step {
                Accessor::Name(name) => Path::Named(owner, name.as_str().into()),
                Accessor::Key(Expr::Read(key)) => Path::Keyed(owner, self.of_read(key)?),
                Accessor::Key(_) => return None,
            };
            self.slot(path)
        })
    }

    fn slot(&mut self, path: Path) -> Option<Slot> {
        let at = self.0.iter().position(|known| *known == path).unwrap_or(self.0.len());
        if at == self.0.len() && at < SLOTS {
            self.0.push(path);
        }
        Slot::try_from(at).ok().filter(|_| at < SLOTS)
    }
}

impl<'a> Evaluator<'a> {
    /// `None` for a lookup, a list or any fault: a read step by step then deals with it.
    #[inline]
    pub(super) fn located(&self, read: &Read) -> Option<&'a Json<'a>> {
        self.at(*read.slot.get()?)
    }

    #[inline]
    fn at(&self, slot: Slot) -> Option<&'a Json<'a>> {
        *self.located.get(usize::from(slot))?
    }

    /// One pass does it, since a path comes after those that it goes through.
    #[inline(never)]
    pub(super) fn locate_all(&mut self) {
        for path in &self.read_cache.0 {
            let found = self.end_of(path);
            let _ = self.located.try_push(found);
        }
    }

    #[inline]
    fn end_of(&self, path: &Path) -> Option<&'a Json<'a>> {
        let (owner, key) = match path {
            Path::Args => return Some(self.args),
            Path::Fact(index) => return self.environment.supplied(*index),
            Path::Named(owner, name) => (owner, &**name),
            Path::Keyed(owner, key) => (owner, self.at(*key)?.as_str()?),
        };
        self.at(*owner)?.get(key)
    }
}
