//! Digests the numbers, strings and booleans that a condition reads from facts.
//!
//! An approval is bound to that digest. It takes in whatever comes out of JSON, since the arguments
//! cannot change under a ticket, and leaves out `now`, `called` and `seen`, which are not JSON.

use std::collections::HashMap;

use super::{Evaluator, Outcome};
use crate::base::digest::{self, Series};
use crate::checks::expr::value::{List, Map, Value};
use crate::checks::expr::{Expr, Expression, Read, Root};

#[derive(Default)]
pub(super) struct ValuesRead {
    series: Series,
    /// By address and length, so that a large value costs its size once, however often it is read.
    digests: HashMap<(usize, usize), String>,
}

impl ValuesRead {
    fn add_large(&mut self, address: usize, length: usize, digest: impl FnOnce() -> String) {
        // Empty values have no address of their own.
        match length {
            0 => self.series.add(&[digest()]),
            _ => self.series.add(&[self.digests.entry((address, length)).or_insert_with(digest)]),
        }
    }
}

impl<'a> Evaluator<'a> {
    /// `None` if it reads no fact. Call it only for a condition that has just been evaluated: it
    /// runs again, with no limit of its own and with none of the short cuts that skip a read.
    #[cold]
    pub(crate) fn binding(&mut self, condition: &'a Expression) -> Option<String> {
        let mut reads_facts = false;
        condition.expr.walk(&mut |part| {
            if let Expr::Read(read) | Expr::Has(read) = part {
                reads_facts |= matches!(read.root, Root::Fact(..));
            }
        });
        if !reads_facts {
            return None;
        }
        let mut again =
            Self::new(self.environment, self.read_cache, self.args, self.arena, usize::MAX);
        again.values_read = Some(Box::default());
        // It ends as it did before, and what it read up to a fault counts.
        let _: Outcome<bool> = again.condition(&condition.expr, "");
        again.values_read.map(|read| read.series.finish())
    }

    /// Binds a scalar. A list or a map is bound only by what is then read from it.
    #[inline]
    pub(super) fn bind_scalar(&mut self, value: Value<'a>) {
        let Some(read) = &mut self.values_read else { return };
        match value {
            Value::Null => read.series.add(&()),
            Value::Bool(flag) => read.series.add(&flag),
            Value::Number(number) => read.series.add(&number.normalize().to_string()),
            Value::String(text) => {
                read.add_large(text.as_ptr().addr(), text.len(), || digest::of_text(text));
            }
            Value::Time(_) | Value::Duration(_) | Value::List(_) | Value::Map(_) => {}
        }
    }

    /// Binds what was found at the end of `read`, if that is in a fact or may be. What a rule
    /// put in a list or a map of its own was bound when it was read, and may come from `now`.
    #[inline]
    pub(super) fn bind_read(&mut self, read: &Read, is_from_json: bool, value: Value<'a>) {
        match read.root {
            Root::Fact(..) => self.bind_scalar(value),
            Root::Local(_) | Root::Value(_) if is_from_json => self.bind_scalar(value),
            Root::Local(_) | Root::Value(_) | Root::Args | Root::Seen(_) | Root::Result => {}
        }
    }

    /// Binds what was learnt of `container`, such as its size or an item, if that is JSON.
    #[inline]
    pub(super) fn bind_part(&mut self, container: Value<'a>, part: Value<'a>) {
        if container.is_json_container() {
            self.bind_scalar(part);
        }
    }

    /// Binds all of a JSON list or map, for an operation that reads all of it.
    #[inline]
    pub(super) fn bind_whole(&mut self, value: Value<'a>) {
        let Some(read) = &mut self.values_read else { return };
        match value {
            Value::List(List::Json(items)) => {
                read.add_large(items.as_ptr().addr(), items.len(), || digest::of_json(&items));
            }
            Value::Map(Map::Json(map)) => {
                let members = map.members();
                read.add_large(members.as_ptr().addr(), members.len(), || {
                    digest::of_json(&members)
                });
            }
            _ => {}
        }
    }
}
