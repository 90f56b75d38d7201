//! Closed objects: finds the names in a value that its schema does not declare.
//!
//! This is a walk of its own beside validation, not a rewrite of the schema, so it can only refuse
//! more: it never changes what `if`, `not`, `contains` or `oneOf` decide.

use super::place::Ids;
use super::{Id, Role, Schema, Shape, Violation, meter};
use crate::base::json::{Json, Object};
use crate::base::text::{listed, quoted};

/// Enough to tell a claimed argument's faults from the others.
const MOST: usize = 16;

impl Schema {
    pub(super) fn undeclared_keys(&self, value: &Json<'_>) -> Vec<Violation> {
        let mut search = UndeclaredSearch { schema: self, found: Vec::new() };
        if self.role != Role::Fact {
            search.value(&[Self::ROOT], value, None);
        }
        search.found
    }

    pub(super) fn is_closed_at(&self, ids: &[Id], value: &Json<'_>) -> bool {
        let mut search = UndeclaredSearch { schema: self, found: Vec::new() };
        search.value(ids, value, Some(&Trail { step: TrailStep::Index(0), outer: None }));
        search.found.is_empty()
    }
}

/// The way from the top to a value, kept on the stack until a message needs it.
struct Trail<'a> {
    step: TrailStep<'a>,
    outer: Option<&'a Trail<'a>>,
}

enum TrailStep<'a> {
    Name(&'a str),
    Index(usize),
}

fn path(trail: Option<&Trail<'_>>) -> Vec<String> {
    let mut steps: Vec<String> = std::iter::successors(trail, |trail| trail.outer)
        .map(|trail| match trail.step {
            TrailStep::Name(name) => name.to_owned(),
            TrailStep::Index(index) => index.to_string(),
        })
        .collect();
    steps.reverse();
    steps
}

struct UndeclaredSearch<'s> {
    schema: &'s Schema,
    found: Vec<Violation>,
}

impl<'s> UndeclaredSearch<'s> {
    fn value(&mut self, ids: &[Id], value: &Json<'_>, trail: Option<&Trail<'_>>) {
        if !value.is_container() || self.found.len() >= MOST || !meter::spend(2) {
            return;
        }
        let schema = self.schema;
        let mut active = Ids::new();
        let mut closed = false;
        for &id in ids {
            closed |= self.activate(id, value, &mut active);
        }
        let shapes = || active.iter().map(|&id| schema.shape(id));
        match value {
            Json::Object(object) => {
                let is_top = trail.is_none() && schema.role == Role::Arguments;
                if closed || (is_top && !shapes().any(|shape| shape.opens)) {
                    self.refuse_undeclared(ids, object, trail);
                }
                for (name, member) in object.iter().filter(|(_, member)| member.is_container()) {
                    if !meter::spend(1) {
                        return;
                    }
                    let mut inner = Ids::new();
                    shapes().for_each(|shape| shape.member(name, |id| inner.push(id)));
                    if inner.is_empty() {
                        inner.extend(shapes().filter_map(|shape| shape.unevaluated));
                    }
                    self.inside(
                        &inner,
                        member,
                        Trail { step: TrailStep::Name(name), outer: trail },
                    );
                }
            }
            Json::Array(items) => {
                for (index, item) in
                    items.iter().enumerate().filter(|(_, item)| item.is_container())
                {
                    if !meter::spend(active.len()) {
                        return;
                    }
                    let mut inner: Ids =
                        shapes().filter_map(|shape| shape.element(index)).collect();
                    if inner.is_empty() {
                        inner.extend(shapes().filter_map(|shape| shape.unevaluated_items));
                    }
                    self.inside(
                        &inner,
                        item,
                        Trail { step: TrailStep::Index(index), outer: trail },
                    );
                }
            }
            _ => {}
        }
    }

    fn inside(&mut self, ids: &[Id], value: &Json<'_>, trail: Trail<'_>) {
        if !ids.is_empty() {
            self.value(ids, value, Some(&trail));
        }
    }

    /// Collects the shapes that apply to `value`, and says whether they close it.
    fn activate(&mut self, id: Id, value: &Json<'_>, active: &mut Ids) -> bool {
        let shape = self.schema.shape(id);
        if !meter::spend(1 + active.len() / 16) {
            return false;
        }
        if !active.contains(&id) {
            active.push(id);
        }
        let mut closed = shape.properties.is_some();
        if shape.stands_alone() {
            return closed && !shape.opens;
        }
        let branch = shape.condition.and_then(|condition| {
            if self.matches(condition, value) { shape.then } else { shape.otherwise }
        });
        let dependents = shape.dependents.iter().filter(|(name, _)| value.get(name).is_some());
        for other in shape.always.iter().copied().chain(branch).chain(dependents.map(|d| d.1)) {
            closed |= self.activate(other, value, active);
        }
        for union in &shape.unions {
            // A branch that only constrains, such as `{"required": […]}`, does not open the others.
            let (mut any_closed, mut any_open) = (false, false);
            for &other in union {
                if self.matches(other, value) {
                    let closes = self.activate(other, value, active);
                    any_closed |= closes;
                    any_open |= !closes && self.schema.shape(other).required.is_empty();
                }
            }
            closed |= any_closed && !any_open;
        }
        closed && !shape.opens
    }

    fn matches(&mut self, id: Id, value: &Json<'_>) -> bool {
        self.schema.accepts(id, value).unwrap_or_else(|| {
            let span = self.schema.shape(id).span;
            self.found.push(Violation::new(
                Vec::new(),
                span,
                "its schema could not be compiled".into(),
            ));
            false
        })
    }

    fn refuse_undeclared(&mut self, ids: &[Id], object: &Object<'_>, trail: Option<&Trail<'_>>) {
        let schema = self.schema;
        let declares = |name: &str| {
            ids.iter()
                .any(|&id| schema.any_in_place(id, &mut |shape| shape.property(name).is_some()))
        };
        let Some((undeclared, _)) = object.iter().find(|(name, _)| !declares(name)) else { return };
        let mut names = Vec::new();
        for &id in ids {
            schema.any_in_place(id, &mut |shape| {
                names.extend(shape.declared().iter().map(|(name, _)| name.as_str()));
                false
            });
        }
        names.sort_unstable();
        names.dedup();
        let advice = match listed(names) {
            names if names.is_empty() => "send no names there".to_owned(),
            names => format!("send only {names}"),
        };
        let span = schema.shape(ids.first().copied().unwrap_or(Schema::ROOT)).span;
        let problem = format!("{} is not expected; {advice}", quoted(undeclared));
        self.found.push(Violation::new(path(trail), span, problem));
    }
}

impl Schema {
    /// Whether `test` holds for a shape whose names count as declared at `id`.
    fn any_in_place<'s>(&'s self, id: Id, test: &mut impl FnMut(&'s Shape) -> bool) -> bool {
        let shape = self.shape(id);
        !meter::spend(1)
            || test(shape)
            || (shape.always.iter().copied().chain(shape.branches()))
                .any(|id| self.any_in_place(id, test))
    }
}
