//! What a schema says about a position in a value, without looking at the value.

use smallvec::SmallVec;

use super::{Id, Role, Schema, Shape, meter};
use crate::base::json::Kinds;

pub(super) type Ids = SmallVec<[Id; 4]>;

/// The shapes that describe one position.
#[derive(Debug, Clone)]
pub(crate) struct Place<'s> {
    pub(crate) schema: &'s Schema,
    /// Apply whatever the value is.
    certain: Ids,
    /// Apply in some cases, as branches do.
    possible: Ids,
    is_top: bool,
}

impl Schema {
    pub(crate) fn top(&self) -> Place<'_> {
        Place { is_top: true, certain: Ids::from_slice(&[Self::ROOT]), ..Place::empty(self) }
    }
}

impl<'s> Place<'s> {
    fn empty(schema: &'s Schema) -> Self {
        Self { schema, certain: Ids::new(), possible: Ids::new(), is_top: false }
    }

    /// Adds the shapes that apply in place, given that the value is of `kind`.
    pub(crate) fn as_kind(&self, kind: Kinds) -> Self {
        let mut place = Self { is_top: self.is_top, ..Self::empty(self.schema) };
        for &id in &self.certain {
            place.gather(id, true, kind);
        }
        for &id in &self.possible {
            place.gather(id, false, kind);
        }
        place
    }

    pub(super) fn gather(&mut self, id: Id, certain: bool, kind: Kinds) {
        let schema = self.schema;
        let fits = |id: &&Id| schema.shape(**id).kinds.meets(kind);
        if !(certain || fits(&&id)) || !self.add(id, certain) {
            return;
        }
        let shape = schema.shape(id);
        for &other in &shape.always {
            self.gather(other, certain, kind);
        }
        for union in &shape.unions {
            // As in "an object or null": the kind alone picks the branch.
            if let [&only] = *union.iter().filter(fits).take(2).collect::<SmallVec<[_; 2]>>() {
                self.gather(only, certain, kind);
            }
        }
        for other in shape.branches() {
            self.gather(other, false, kind);
        }
    }

    fn add(&mut self, id: Id, certain: bool) -> bool {
        if !meter::spend(1 + (self.certain.len() + self.possible.len()) / 16) {
            return false;
        }
        let known = self.certain.contains(&id) || (!certain && self.possible.contains(&id));
        if !known {
            if certain { &mut self.certain } else { &mut self.possible }.push(id);
        }
        !known
    }

    fn tagged(&self) -> impl Iterator<Item = (&'s Shape, bool)> + Clone + use<'_, 's> {
        let tag = |certain| move |&id: &Id| (self.schema.shape(id), certain);
        self.certain.iter().map(tag(true)).chain(self.possible.iter().map(tag(false)))
    }

    pub(crate) fn certain(&self) -> &[Id] {
        &self.certain
    }

    pub(crate) fn possible(&self) -> &[Id] {
        &self.possible
    }

    pub(crate) fn shapes(&self) -> impl Iterator<Item = &'s Shape> + Clone + use<'_, 's> {
        self.tagged().map(|(shape, _)| shape)
    }

    /// Whether the schema says nothing about this position.
    pub(crate) fn is_free(&self) -> bool {
        self.certain.is_empty() && self.possible.is_empty()
    }

    pub(crate) fn kinds(&self) -> Kinds {
        let of = |&id: &Id| self.schema.shape(id).kinds;
        let of_branches = self.possible.iter().map(of).reduce(|a, b| a | b);
        let of_certain = self.certain.iter().map(of).reduce(|a, b| a & b);
        of_certain.or(of_branches).unwrap_or(Kinds::JSON)
    }

    /// The names under `properties`. This and the methods below need [`Self::as_kind`] first.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'s str> + Clone + use<'_, 's> {
        self.shapes().flat_map(|shape| shape.declared().iter().map(|(name, _)| name.as_str()))
    }

    pub(crate) fn declares(&self, name: &str) -> bool {
        self.shapes().any(|shape| shape.property(name).is_some())
    }

    pub(crate) fn requires(&self, name: &str) -> bool {
        self.tagged().any(|(shape, certain)| certain && shape.required.iter().any(|r| r == name))
    }

    /// The position of a member; `None` if the card does not declare such a name.
    pub(crate) fn member(&self, name: &str) -> Option<Self> {
        let mut inner = Self::empty(self.schema);
        meter::spend(1).then_some(())?;
        for (shape, certain) in self.tagged() {
            shape.member(name, |id| _ = inner.add(id, certain));
        }
        if inner.is_free() {
            for (shape, certain) in self.tagged() {
                if let Some(id) = shape.unevaluated {
                    inner.add(id, certain);
                }
            }
        }
        let lists_names = (self.is_top && self.schema.role == Role::Arguments)
            || self.shapes().any(|shape| shape.properties.is_some());
        let is_declared = self.declares(name)
            || if inner.is_free() { !lists_names } else { inner.kinds() != Kinds::NONE };
        is_declared.then_some(inner)
    }

    /// The position of a member whose name is not known.
    pub(crate) fn any_member(&self) -> Self {
        self.any_of(|shape| {
            let named = shape.declared().iter().map(|&(_, id)| id);
            let patterns = shape.patterns.iter().map(|&(_, id)| id);
            named.chain(patterns).chain(shape.additional).chain(shape.unevaluated).collect()
        })
    }

    pub(crate) fn element(&self, index: usize) -> Self {
        let mut inner = Self::empty(self.schema);
        for (shape, certain) in self.tagged().take_while(|_| meter::spend(1)) {
            if let Some(id) = shape.element(index) {
                inner.add(id, certain);
            }
        }
        inner
    }

    pub(crate) fn any_element(&self) -> Self {
        self.any_of(|shape| shape.prefix_items.iter().copied().chain(shape.items).collect())
    }

    fn any_of(&self, inside: impl Fn(&Shape) -> Vec<Id>) -> Self {
        let mut ids = Ids::new();
        let mut all_certain = true;
        for (shape, certain) in self.tagged() {
            let found = inside(shape);
            all_certain &= certain || found.is_empty();
            ids.extend(found);
        }
        match ids.len() {
            1 if all_certain => Self { certain: ids, ..Self::empty(self.schema) },
            _ => Self { possible: ids, ..Self::empty(self.schema) },
        }
    }
}
