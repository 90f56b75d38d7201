//! The few repairs made to a value before it is checked.

use std::mem::take;

use super::{Id, Place, Schema, meter};
use crate::base::json::{Json, Kinds, Object, TooLarge};

impl Schema {
    /// Drops each `null` that stands for "not given", and fills in defaults, at every depth.
    pub(crate) fn normalise(&self, value: &mut Json<'_>, steps: usize) -> Result<(), TooLarge> {
        let pass = |fills| Normaliser { fills, steps_left: steps, filling: Vec::new() };
        let has_nulls = value.any(&mut |value| matches!(value, Json::Null));
        if !has_nulls && !self.has_defaults {
            return Ok(());
        }
        self.budget(value, steps)?.run(|| {
            // Nulls go first, since defaults depend on which branch of a union the value fits.
            if has_nulls {
                pass(false).value(&self.top(), value)?;
            }
            if self.has_defaults { pass(true).value(&self.top(), value) } else { Ok(()) }
        })?
    }

    /// Removes from a fact the members that the card does not declare, so that no rule reads them.
    pub(crate) fn prune(&self, value: &mut Json<'_>) {
        prune(&self.top(), value);
    }

    /// Whether [`Self::prune`] would change `value`.
    pub(crate) fn needs_pruning(&self, value: &Json<'_>) -> bool {
        needs_pruning(&self.top(), value)
    }
}

impl<'s> Place<'s> {
    /// The default that an absent value gets here, and the shape that gives it.
    pub(crate) fn default(&self) -> Option<(Id, &'s Json<'static>)> {
        let schema = self.schema;
        let reached = self.as_kind(Kinds::JSON);
        let mut given = reached
            .certain()
            .iter()
            .filter_map(|&id| Some((id, schema.shape(id).default.as_ref()?)));
        given.find(|(_, default)| {
            self.admits(default) && schema.is_closed_at(self.certain(), default)
        })
    }

    /// As [`Schema::prune`], for a part of a fact.
    pub(crate) fn prune(&self, value: &mut Json<'_>) {
        prune(self, value);
    }

    pub(crate) fn admits(&self, value: &Json<'_>) -> bool {
        let accepts = |&id: &Id| self.schema.accepts(id, value) == Some(true);
        match self.certain() {
            [] => self.possible().iter().any(accepts),
            certain => certain.iter().all(accepts),
        }
    }
}

struct Normaliser {
    fills: bool,
    /// Bounds what defaults may add, and the work of choosing branches.
    steps_left: usize,
    /// The defaults being filled in, so that one that holds itself ends.
    filling: Vec<Id>,
}

impl Normaliser {
    fn value(&mut self, place: &Place<'_>, value: &mut Json<'_>) -> Result<(), TooLarge> {
        match value {
            _ if place.is_free() => Ok(()),
            _ if !meter::spend(1) => Err(TooLarge),
            Json::Array(items) => {
                let list = place.as_kind(Kinds::LIST);
                (0..)
                    .zip(items)
                    .try_for_each(|(index, item)| self.value(&list.element(index), item))
            }
            Json::Object(_) => {
                let map = place.as_kind(Kinds::MAP);
                let chosen = self.chosen(map.clone(), value)?;
                if chosen.certain().len() > map.certain().len() {
                    let mut filled = value.clone();
                    self.object(&chosen, &mut filled)?;
                    // A branch's default may make a second branch of a `oneOf` fit.
                    if place.admits(&filled) {
                        *value = filled;
                        return Ok(());
                    }
                }
                self.object(&map, value)
            }
            _ => Ok(()),
        }
    }

    /// Makes certain the branch of each union that alone accepts `value`.
    fn chosen<'s>(&mut self, mut map: Place<'s>, value: &Json<'_>) -> Result<Place<'s>, TooLarge> {
        let (schema, mut at) = (map.schema, 0);
        while let Some(&id) = map.certain().get(at).filter(|_| self.fills) {
            at += 1;
            for union in &schema.shape(id).unions {
                if union.iter().any(|branch| map.certain().contains(branch)) {
                    continue;
                }
                // Each level checks all below it again, so a deep value gets a share of the price.
                self.pay(weight(value).div_ceil(16))?;
                let mut fitting =
                    union.iter().filter(|&&id| schema.accepts(id, value) == Some(true));
                if let (Some(&only), None) = (fitting.next(), fitting.next()) {
                    map.gather(only, true, Kinds::MAP);
                }
            }
        }
        Ok(map)
    }

    fn pay(&mut self, cost: usize) -> Result<(), TooLarge> {
        self.steps_left = self.steps_left.checked_sub(cost).ok_or(TooLarge)?;
        Ok(())
    }

    fn object(&mut self, map: &Place<'_>, value: &mut Json<'_>) -> Result<(), TooLarge> {
        let Json::Object(object) = value else { return Ok(()) };
        let mut members = Vec::with_capacity(object.len());
        for (name, mut value) in take(object).into_members() {
            if let Some(inner) = map.member(&name) {
                let is_optional = || map.declares(&name) && !map.requires(&name);
                if value == Json::Null && is_optional() && !inner.admits(&value) {
                    continue;
                }
                self.value(&inner, &mut value)?;
            }
            members.push((name, value));
        }
        if self.fills {
            let mut absent: Vec<&str> = map.names().collect();
            absent.sort_unstable();
            absent.dedup();
            absent.retain(|name| members.binary_search_by(|m| (*m.0).cmp(name)).is_err());
            for name in absent.into_iter().filter(|name| !map.requires(name)) {
                if let Some(default) =
                    map.member(name).map(|inner| self.fill(&inner)).transpose()?.flatten()
                {
                    members.push((name.to_owned().into(), default));
                }
            }
        }
        *object = Object::new(members);
        Ok(())
    }

    fn fill(&mut self, place: &Place<'_>) -> Result<Option<Json<'static>>, TooLarge> {
        let Some((id, default)) = place.default().filter(|(id, _)| !self.filling.contains(id))
        else {
            return Ok(None);
        };
        self.pay(weight(default))?;
        let mut default = default.clone();
        self.filling.push(id);
        self.value(place, &mut default)?;
        self.filling.pop();
        Ok(Some(default))
    }
}

fn weight(value: &Json<'_>) -> usize {
    let mut weight = 0;
    value.any(&mut |value| {
        weight += 1 + value.as_str().map_or(0, |text| text.len() / 32);
        false
    });
    weight
}

fn prune(place: &Place<'_>, value: &mut Json<'_>) {
    match value {
        _ if place.is_free() || !meter::spend(1) => {}
        Json::Array(items) => {
            let list = place.as_kind(Kinds::LIST);
            (0..).zip(items).for_each(|(index, item)| prune(&list.element(index), item));
        }
        Json::Object(object) => {
            let map = place.as_kind(Kinds::MAP);
            let mut members = take(object).into_members();
            members.retain_mut(|(name, value)| {
                map.member(name).map(|inner| prune(&inner, value)).is_some()
            });
            *object = Object::new(members);
        }
        _ => {}
    }
}

fn needs_pruning(place: &Place<'_>, value: &Json<'_>) -> bool {
    match value {
        _ if place.is_free() || !meter::spend(1) => false,
        Json::Array(items) => {
            let list = place.as_kind(Kinds::LIST);
            (0..).zip(items).any(|(index, item)| needs_pruning(&list.element(index), item))
        }
        Json::Object(object) => {
            let map = place.as_kind(Kinds::MAP);
            object.iter().any(|(name, value)| {
                map.member(name).is_none_or(|inner| needs_pruning(&inner, value))
            })
        }
        _ => false,
    }
}
