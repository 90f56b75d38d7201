//! JSON Schemas for arguments, results and facts.
//!
//! The `jsonschema` crate validates. This module adds what a gate needs on top: a strict keyword
//! check, closed objects, normalising, and the types that rules are checked against. All of these
//! read one graph of [`Shape`]s.

mod build;
mod close;
mod cost;
mod flat;
pub(crate) mod handler_types;
pub(crate) mod keywords;
mod meter;
mod normalise;
mod patterns;
mod place;
pub(crate) mod refs;
mod repr;
mod validate;

use std::sync::{Arc, OnceLock};

use jsonschema::Draft;
use serde_json::Value;

pub(crate) use build::Compiler;
pub(crate) use place::Place;
pub(crate) use validate::Violation;

use crate::base::json::{Json, Kinds};
use crate::base::span::Span;
use crate::checks::pattern::Pattern;

type Validator = jsonschema::Validator<repr::Repr>;

/// The position of a shape in its schema.
pub(crate) type Id = usize;

#[derive(Debug)]
pub(crate) struct Schema {
    /// As written on the card.
    pub(crate) json: Value,
    pub(crate) role: Role,
    pub(crate) draft: Draft,
    /// The whole schema, which is `Id` 0.
    root: Shape,
    subschemas: Vec<Shape>,
    validator: Validator,
    /// What the validator was given instead of `json`, if anything.
    renamed: Option<Box<patterns::Renamed>>,
    patterns: patterns::Compiled,
    tolls: meter::Tolls,
    /// The longest chain of shapes that apply to one value.
    longest_chain: usize,
    flat: Option<flat::Flat>,
    has_refs: bool,
    has_defaults: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Arguments,
    Result,
    Fact,
}

/// One subschema: the keywords that say what is inside a value and which other shapes apply.
#[derive(Debug)]
pub(crate) struct Shape {
    pub(crate) span: Span,
    /// Where it is in [`Schema::json`].
    pub(crate) pointer: String,
    /// The kinds of value it can accept, counting the shapes that it applies in place.
    pub(crate) kinds: Kinds,
    /// Sorted by name.
    pub(crate) properties: Option<Vec<(String, Id)>>,
    pub(crate) required: Vec<String>,
    pub(crate) pattern: Option<Arc<Pattern>>,
    /// `patternProperties`.
    pub(crate) patterns: Vec<(Arc<Pattern>, Id)>,
    pub(crate) additional: Option<Id>,
    pub(crate) unevaluated: Option<Id>,
    /// Whether it says itself what to do with undeclared names.
    pub(crate) opens: bool,
    pub(crate) prefix_items: Vec<Id>,
    pub(crate) items: Option<Id>,
    pub(crate) unevaluated_items: Option<Id>,
    /// `$ref` and `allOf`.
    pub(crate) always: Vec<Id>,
    /// `anyOf` and `oneOf`, each a list of branches.
    pub(crate) unions: Vec<Vec<Id>>,
    pub(crate) condition: Option<Id>,
    pub(crate) then: Option<Id>,
    pub(crate) otherwise: Option<Id>,
    pub(crate) dependents: Vec<(String, Id)>,
    pub(crate) not: Option<Id>,
    pub(crate) contains: Option<Id>,
    pub(crate) property_names: Option<Id>,
    pub(crate) default: Option<Json<'static>>,
    /// Built on first use, as most shapes never need their own.
    validator: OnceLock<Option<Box<Validator>>>,
}

impl Schema {
    pub(crate) const ROOT: Id = 0;

    pub(crate) fn shape(&self, id: Id) -> &Shape {
        id.checked_sub(1).and_then(|at| self.subschemas.get(at)).unwrap_or(&self.root)
    }

    pub(crate) fn shapes(&self) -> impl Iterator<Item = &Shape> {
        std::iter::once(&self.root).chain(&self.subschemas)
    }

    pub(crate) fn span(&self) -> Span {
        self.root.span
    }

    /// If true, these arguments are valid as they stand. False says nothing.
    #[inline]
    pub(crate) fn vouches_for(&self, arguments: &Json<'_>) -> bool {
        self.flat.as_ref().is_some_and(|flat| flat.vouches_for(arguments))
    }
}

impl Shape {
    fn new(span: Span, pointer: String) -> Self {
        Self {
            span,
            pointer,
            kinds: Kinds::JSON,
            properties: None,
            required: Vec::new(),
            pattern: None,
            patterns: Vec::new(),
            additional: None,
            unevaluated: None,
            opens: false,
            prefix_items: Vec::new(),
            items: None,
            unevaluated_items: None,
            always: Vec::new(),
            unions: Vec::new(),
            condition: None,
            then: None,
            otherwise: None,
            dependents: Vec::new(),
            not: None,
            contains: None,
            property_names: None,
            default: None,
            validator: OnceLock::new(),
        }
    }

    pub(crate) fn declared(&self) -> &[(String, Id)] {
        self.properties.as_deref().unwrap_or_default()
    }

    pub(crate) fn property(&self, name: &str) -> Option<Id> {
        let declared = self.declared();
        let at = declared.binary_search_by(|(declared, _)| declared.as_str().cmp(name)).ok()?;
        declared.get(at).map(|&(_, id)| id)
    }

    /// The shapes that this one gives a member, leaving `unevaluatedProperties` aside.
    fn member(&self, name: &str, mut found: impl FnMut(Id)) {
        meter::spend(1);
        let matching = self.patterns.iter().filter(|(pattern, _)| meter::is_match(pattern, name));
        let mut named = false;
        for id in self.property(name).into_iter().chain(matching.map(|&(_, id)| id)) {
            named = true;
            found(id);
        }
        if let Some(id) = self.additional.filter(|_| !named) {
            found(id);
        }
    }

    fn element(&self, index: usize) -> Option<Id> {
        self.prefix_items.get(index).copied().or(self.items)
    }

    /// The shapes that describe the same value, but only in some cases.
    fn branches(&self) -> impl Iterator<Item = Id> {
        let dependents = self.dependents.iter().map(|&(_, id)| id);
        self.unions
            .iter()
            .flatten()
            .copied()
            .chain(self.then)
            .chain(self.otherwise)
            .chain(dependents)
    }

    /// Every shape that the validator may apply to the same value.
    fn in_place(&self) -> impl Iterator<Item = Id> {
        self.always.iter().copied().chain(self.branches()).chain(self.condition).chain(self.not)
    }

    /// Whether no other shape describes the same value.
    fn stands_alone(&self) -> bool {
        self.always.is_empty()
            && self.unions.is_empty()
            && self.condition.is_none()
            && self.dependents.is_empty()
    }
}
