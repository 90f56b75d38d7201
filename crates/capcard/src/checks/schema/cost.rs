//! Keeps `$ref`s from making validation endless, exponential or too deep for the stack.

use std::collections::HashMap;

use super::meter::{self, Budget};
use super::place::Ids;
use super::{Id, Schema, Shape};
use crate::base::json::{Json, Kinds, TooLarge};
use crate::syntax::{Problem, Span};

/// How long a chain of shapes may apply to one value.
const LONGEST_CHAIN: usize = 32;
/// How many shapes may apply to one value, counting repeats.
const HEAVIEST: usize = 20_000;
/// How deeply shapes may nest while the validator is built or run.
const DEEPEST: usize = 260;

/// The shapes that apply to one value: their longest chain, and their number.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) chain: usize,
    pub(super) weight: usize,
}

/// Refuses shapes that apply themselves or explode, and works out each one's kinds.
/// Returns the greatest extent of any.
pub(super) fn settle(shapes: &mut [Shape]) -> Result<Extent, Box<Problem>> {
    let mut extents = vec![None; shapes.len()];
    (0..shapes.len()).try_for_each(|id| measure(shapes, &mut extents, id, 0).map(drop))?;
    let mut heights = vec![None; shapes.len()];
    if height(shapes, &mut heights, Schema::ROOT, 0) > DEEPEST / 2 {
        let span = shapes.first().map_or(Span::TOP, |root| root.span);
        return Err(too_large(span, "the schema nests too deeply through `$ref`"));
    }
    let greatest = |of: fn(&Extent) -> usize| extents.iter().flatten().map(of).max().unwrap_or(1);
    Ok(Extent { chain: greatest(|it| it.chain), weight: greatest(|it| it.weight) })
}

fn too_large(span: Span, message: &str) -> Box<Problem> {
    Box::new(Problem::error("too-large", span, message))
}

fn measure(
    shapes: &mut [Shape],
    extents: &mut [Option<Extent>],
    id: Id,
    depth: usize,
) -> Result<Extent, Box<Problem>> {
    let mut extent = Extent { chain: 1, weight: 1 };
    let (Some(None), Some(shape)) = (extents.get(id), shapes.get(id)) else {
        return Ok(extents.get(id).copied().flatten().unwrap_or(extent));
    };
    let (span, applied) = (shape.span, shape.in_place().collect::<Vec<_>>());
    let endless =
        "this `$ref` leads back to itself, or through too many others, for the same value";
    if depth > LONGEST_CHAIN {
        return Err(too_large(span, endless));
    }
    for other in applied {
        let inner = measure(shapes, extents, other, depth + 1)?;
        extent = Extent {
            chain: extent.chain.max(inner.chain + 1),
            weight: extent.weight + inner.weight,
        };
    }
    if extent.chain > LONGEST_CHAIN {
        return Err(too_large(span, endless));
    }
    if extent.weight > HEAVIEST {
        return Err(too_large(span, "this schema expands, through `$ref`, to too many others"));
    }
    let kinds = combined_kinds(shapes, id);
    if let (Some(shape), Some(slot)) = (shapes.get_mut(id), extents.get_mut(id)) {
        (shape.kinds, *slot) = (kinds, Some(extent));
    }
    Ok(extent)
}

fn combined_kinds(shapes: &[Shape], id: Id) -> Kinds {
    let Some(shape) = shapes.get(id) else { return Kinds::JSON };
    let of = |&id: &Id| shapes.get(id).map_or(Kinds::JSON, |shape| shape.kinds);
    let unions = shape.unions.iter().map(|ids| ids.iter().map(of).fold(Kinds::NONE, |a, b| a | b));
    shape.always.iter().map(of).chain(unions).fold(shape.kinds, |a, b| a & b)
}

/// The longest run of shapes below `id`; a way back to an enclosing one counts as ending there.
fn height(shapes: &[Shape], heights: &mut [Option<usize>], id: Id, depth: usize) -> usize {
    let (Some(shape), Some(slot)) = (shapes.get(id), heights.get_mut(id)) else { return 0 };
    if depth > DEEPEST {
        return depth;
    }
    if let Some(known) = *slot {
        return known;
    }
    *slot = Some(0);
    let named =
        shape.declared().iter().map(|&(_, id)| id).chain(shape.patterns.iter().map(|p| p.1));
    let single = [
        shape.additional,
        shape.unevaluated,
        shape.items,
        shape.unevaluated_items,
        shape.contains,
        shape.property_names,
    ];
    let inside =
        named.chain(shape.prefix_items.iter().copied()).chain(single.into_iter().flatten());
    let below = shape.in_place().chain(inside).map(|id| height(shapes, heights, id, depth + 1));
    let found = 1 + below.max().unwrap_or(0);
    if let Some(slot) = heights.get_mut(id) {
        *slot = Some(found);
    }
    found
}

impl Schema {
    /// The work that checking `value` may take, unless it would take too much of the stack.
    pub(crate) fn budget(&self, value: &Json<'_>, steps: usize) -> Result<Budget<'_>, TooLarge> {
        let budget = Budget::new(&self.tolls, value, steps);
        if self.has_refs && (value.depth() + 1) * self.longest_chain >= DEEPEST {
            budget
                .run(|| self.visit(Self::ROOT, value, 0, &mut HashMap::new()))?
                .ok_or(TooLarge)?;
        }
        Ok(budget)
    }

    /// Goes wherever the validator might, without checking anything. `entered` has the greatest
    /// depth at which each shape has been applied to the list or object at each address.
    fn visit(
        &self,
        id: Id,
        value: &Json<'_>,
        depth: usize,
        entered: &mut HashMap<(Id, usize), usize>,
    ) -> Option<()> {
        if depth >= DEEPEST || !meter::spend(if value.is_container() { 16 } else { 1 }) {
            return None;
        }
        if value.is_container() {
            let deepest = entered.entry((id, std::ptr::from_ref(value).addr())).or_default();
            if *deepest > depth {
                return Some(());
            }
            *deepest = depth + 1;
        } else if depth + self.longest_chain < DEEPEST {
            return Some(());
        }
        let shape = self.shape(id);
        let mut visit = |id, value: &Json<'_>| self.visit(id, value, depth + 1, entered);
        shape.in_place().try_for_each(|other| visit(other, value))?;
        match value {
            Json::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                meter::spend(1).then_some(())?;
                let own = shape.element(index).or(shape.unevaluated_items);
                own.into_iter().chain(shape.contains).try_for_each(|id| visit(id, item))
            }),
            Json::Object(object) => object.iter().try_for_each(|(name, member)| {
                let mut ids = Ids::new();
                shape.member(name, |id| ids.push(id));
                ids.extend(shape.unevaluated.filter(|_| ids.is_empty()));
                shape.property_names.map_or(Some(()), |id| visit(id, &Json::Null))?;
                ids.into_iter().try_for_each(|id| visit(id, member))
            }),
            _ => Some(()),
        }
    }
}
