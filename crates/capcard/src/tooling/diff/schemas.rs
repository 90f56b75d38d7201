//! Compares the schemas of arguments, results and facts.

use std::collections::{BTreeMap, BTreeSet};

use super::Changes;
use super::pair::{Facts, Pair};
use crate::base::json::Kinds;
use crate::base::text::quoted;
use crate::base::verdict::Check;
use crate::card::policy::Tool;
use crate::checks::expr::{Accessor, Expr, Operator, Read, Root};
use crate::checks::schema::{Place, Schema};
use crate::tooling::analysis::{Widening, narrower};

fn sentence(whole: &str, widening: &Widening) -> String {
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
    tool.expressions().flat_map(|it| it.expr.reads()).filter_map(Read::argument).any(is_sought)
}

pub(super) fn arguments(Pair { old, new, name }: &Pair<'_>, changes: &mut Changes) {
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

pub(super) fn result(Pair { old, new, name }: &Pair<'_>, changes: &mut Changes) {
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

/// A fact that is off its schema denies, and a rule sees only the members that it declares.
pub(super) fn facts(
    pairs: &[Pair<'_>],
    (old, new): (&Facts<'_>, &Facts<'_>),
    changes: &mut Changes,
) {
    let mut reads: BTreeMap<&str, Vec<(&Read, bool)>> = BTreeMap::new();
    for expression in pairs.iter().flat_map(|pair| pair.old.expressions()) {
        let mut searched = Vec::new();
        expression.expr.walk(&mut |expr| match expr {
            Expr::Binary(Operator::In, pair) if let [_, Expr::Read(read)] = &**pair => {
                searched.push(read.span)
            }
            Expr::Read(read) | Expr::Has(read) if let Root::Fact(_, name) = &read.root => {
                let is_searched = searched.contains(&read.span) || matches!(expr, Expr::Has(_));
                reads.entry(name).or_default().push((read, is_searched));
            }
            _ => {}
        });
    }
    for (name, reads) in reads {
        // If the fact is gone, so are the expressions that read it, and those are reported.
        let (Some(was), Some(now)) = (old.get(name), new.get(name)) else { continue };
        let whole = format!("the fact {}", quoted(name));
        let is_alike = |&(read, is_searched): &(&Read, bool)| {
            shows_alike(was.top(), now.top(), &read.steps, is_searched)
        };
        let change = match narrower(now, was) {
            Err(widening) => changes.wider(sentence(&whole, &widening)),
            Ok(_) if !reads.iter().all(is_alike) => {
                changes.wider(format!("In {whole}, rules now see other members."))
            }
            Ok(_) if narrower(was, now).is_ok() => continue,
            Ok(_) => changes.narrower(format!("The schema of {whole} is stricter.")),
        };
        change.was(was.span()).now(now.span());
    }
}

/// Whether a read finds the same under both schemas.
fn shows_alike(old: Place<'_>, new: Place<'_>, steps: &[Accessor], is_searched: bool) -> bool {
    let (old_map, new_map) = (old.as_kind(Kinds::MAP), new.as_kind(Kinds::MAP));
    let Some((step, rest)) = steps.split_first() else {
        let is_keys = is_searched && !new.kinds().meets(Kinds::LIST);
        return keeps_alike(&old, &new, if is_keys { None } else { Some(0) });
    };
    match step {
        Accessor::Name(name) => match (old_map.member(name), new_map.member(name)) {
            (Some(old), Some(new)) => shows_alike(old, new, rest, is_searched),
            (old, new) => old.is_none() && new.is_none(),
        },
        Accessor::Key(_) => {
            keeps_alike(&old, &new, None)
                && children(&old, &new)
                    .into_iter()
                    .all(|(old, new)| shows_alike(old, new, rest, is_searched))
        }
    }
}

/// Whether the same members are kept here and, given a `depth`, all the way down.
fn keeps_alike(old: &Place<'_>, new: &Place<'_>, depth: Option<usize>) -> bool {
    const DEEPEST: usize = 6;
    if (old.is_free() && new.is_free()) || old.schema.json == new.schema.json {
        return true;
    }
    let (old_map, new_map) = (old.as_kind(Kinds::MAP), new.as_kind(Kinds::MAP));
    let is_kept_alike = |name| old_map.member(name).is_some() == new_map.member(name).is_some();
    let is_irregular = |place: &Place<'_>| {
        let place = place.as_kind(Kinds::JSON);
        place.shapes().any(|it| !it.patterns.is_empty() || !it.prefix_items.is_empty())
    };
    let deeper = |depth: usize| {
        let mut children = children(old, new).into_iter();
        children.all(|(old, new)| depth < DEEPEST && keeps_alike(&old, &new, Some(depth + 1)))
    };
    (!new.kinds().meets(Kinds::MAP) || names(&old_map, &new_map).into_iter().all(is_kept_alike))
        && !is_irregular(old)
        && !is_irregular(new)
        && depth.is_none_or(deeper)
}

/// The names that either declares, and one that stands for all others.
fn names<'s>(old: &Place<'s>, new: &Place<'s>) -> BTreeSet<&'s str> {
    old.names().chain(new.names()).chain(["\u{0}undeclared"]).collect()
}

fn children<'s>(old: &Place<'s>, new: &Place<'s>) -> Vec<(Place<'s>, Place<'s>)> {
    let (old_map, new_map) = (old.as_kind(Kinds::MAP), new.as_kind(Kinds::MAP));
    let names = names(&old_map, &new_map).into_iter().filter(|_| new.kinds().meets(Kinds::MAP));
    let members = names.filter_map(|name| old_map.member(name).zip(new_map.member(name)));
    let item = |place: &Place<'s>| place.as_kind(Kinds::LIST).element(0);
    members.chain(new.kinds().meets(Kinds::LIST).then(|| (item(old), item(new)))).collect()
}
