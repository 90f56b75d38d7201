//! Compares the schemas of arguments and results.

use super::Changes;
use super::pair::Pair;
use super::reads::enforced;
use crate::analysis::{Widening, narrower};
use crate::base::text::quoted;
use crate::base::verdict::Check;
use crate::card::policy::Tool;
use crate::checks::expr::Read;
use crate::checks::schema::Schema;

pub(super) fn sentence(whole: &str, widening: &Widening) -> String {
    if widening.path.is_empty() {
        format!("In {whole}, the value {}.", widening.why)
    } else {
        format!("In {whole}, {} {}.", quoted(&widening.path.join(".")), widening.why)
    }
}

pub(super) fn is_same(a: &Schema, b: &Schema) -> bool {
    [narrower(a, b), narrower(b, a)].iter().all(|it| it.as_ref().is_ok_and(Vec::is_empty))
}

/// Whether an expression of the tool reads an argument in a way that `is_sought` accepts.
pub(super) fn reads(tool: &Tool, is_sought: impl Fn(Option<&str>) -> bool) -> bool {
    enforced(tool).flat_map(|it| it.expr.reads()).filter_map(Read::argument).any(is_sought)
}

pub(super) fn arguments(Pair { old, new, name, .. }: &Pair<'_>, changes: &mut Changes) {
    let whole = format!("the arguments of {name}");
    // `has` cannot tell a null member from an absent one, but a read of the whole object can.
    let is_noticed = |path: &Vec<String>| {
        reads(old, |read| {
            read.is_none() || (path.len() > 1 && read == path.first().map(String::as_str))
        })
    };
    let widening = match narrower(&new.args, &old.args) {
        Ok(dropped_nulls) => dropped_nulls.into_iter().find(is_noticed).map(|path| Widening {
            path,
            why: "now takes `null` to mean that it is left out, which a rule may notice".into(),
        }),
        Err(widening) => Some(widening),
    };
    let change = match widening {
        Some(widening) => changes.wider(sentence(&whole, &widening)),
        None => match narrower(&old.args, &new.args) {
            Ok(_) => return,
            Err(widening) if widening.path.is_empty() => {
                changes.narrower(format!("{name} takes fewer arguments."))
            }
            Err(widening) => changes
                .narrower(format!("In {whole}, {} is stricter.", quoted(&widening.path.join(".")))),
        },
    };
    change.of(new).was(old.args.span()).now(new.args.span()).at(Check::Arguments);
}

pub(super) fn result(Pair { old, new, name, .. }: &Pair<'_>, changes: &mut Changes) {
    let change = match (&old.result, &new.result) {
        (None, None) => return,
        (Some(_), None) => {
            changes.wider(format!("The output of {name} is no longer held to a schema."))
        }
        (Some(was), Some(now)) if let Err(widening) = narrower(now, was) => {
            changes.wider(sentence(&format!("the output of {name}"), &widening))
        }
        (Some(was), Some(now)) if is_same(was, now) => return,
        _ => changes.narrower(format!("The output of {name} is held to a stricter schema.")),
    };
    let span = |tool: &Tool| tool.result.as_ref().map(Schema::span);
    change.of(new).was(span(old)).now(span(new));
}
