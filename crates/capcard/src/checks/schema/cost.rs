//! Keeps `$ref`s from making validation endless, exponential or too deep for the stack.

use super::{Id, Schema, Shape};
use crate::base::json::{Json, Kinds};
use crate::syntax::{Problem, Span};

/// How long a chain of shapes may apply to one value.
const LONGEST_CHAIN: usize = 32;
/// How many shapes may apply to one value, counting repeats.
const HEAVIEST: usize = 20_000;
/// How deeply shapes may nest while the validator is built or run.
const DEEPEST: usize = 260;

#[derive(Clone, Copy)]
struct Extent {
    chain: usize,
    weight: usize,
}

/// Refuses shapes that apply themselves or explode, and works out each one's kinds.
pub(super) fn settle(shapes: &mut [Shape]) -> Result<(), Box<Problem>> {
    let mut extents = vec![None; shapes.len()];
    (0..shapes.len()).try_for_each(|id| measure(shapes, &mut extents, id, 0).map(drop))?;
    let mut heights = vec![None; shapes.len()];
    if height(shapes, &mut heights, Schema::ROOT, 0) > DEEPEST / 2 {
        let span = shapes.first().map_or(Span::TOP, |root| root.span);
        return Err(too_large(span, "the schema nests too deeply through `$ref`"));
    }
    Ok(())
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
    /// Whether validating `value` takes a bounded effort. Without `$ref`s it always does.
    pub(crate) fn can_afford(&self, value: &Json<'_>, steps: usize) -> bool {
        if !self.has_refs {
            return true;
        }
        let mut values = 0_usize;
        value.any(&mut |_| {
            values += 1;
            false
        });
        let mut steps_left = steps.saturating_add(values.saturating_mul(16));
        self.visit(Self::ROOT, value, 0, &mut steps_left).is_some()
    }

    /// Goes wherever the validator might, without checking anything.
    fn visit(&self, id: Id, value: &Json<'_>, depth: usize, steps_left: &mut usize) -> Option<()> {
        *steps_left = steps_left.checked_sub(1).filter(|_| depth < DEEPEST)?;
        let shape = self.shape(id);
        // An `unevaluated…` keyword makes the validator go through the other shapes again.
        let passes = if shape.unevaluated.or(shape.unevaluated_items).is_some() { 2 } else { 1 };
        for _ in 0..passes {
            shape
                .in_place()
                .try_for_each(|other| self.visit(other, value, depth + 1, steps_left))?;
        }
        match value {
            Json::Array(items) => items.iter().enumerate().try_for_each(|(index, item)| {
                let own = shape.element(index).or(shape.unevaluated_items);
                own.into_iter()
                    .chain(shape.contains)
                    .try_for_each(|id| self.visit(id, item, depth + 1, steps_left))
            }),
            Json::Object(object) => object.iter().try_for_each(|(name, member)| {
                let mut ids = super::place::Ids::new();
                shape.member(name, |id| ids.push(id));
                ids.extend(shape.unevaluated.filter(|_| ids.is_empty()));
                shape
                    .property_names
                    .map_or(Some(()), |id| self.visit(id, &Json::Null, depth + 1, steps_left))?;
                ids.into_iter().try_for_each(|id| self.visit(id, member, depth + 1, steps_left))
            }),
            _ => Some(()),
        }
    }
}
