//! Whether a handler's argument type can take everything that the card lets through.
//!
//! Both schemas are spread into cases, one for each choice of branches. Every case of the card
//! must fit some case of the type. What cannot be compared, such as two patterns, is passed over:
//! a value that then does not fit fails its call before the handler starts.

mod case;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use self::case::{CardCase, HandlerCase, Keywords};
pub(crate) use self::scalar::integer_range;
use super::{Id, Schema};
use crate::base::json::Kinds;
use crate::base::text::{listed, quoted};

/// How deep the comparison goes; a call is not much deeper.
const DEEPEST: usize = 48;
/// How many pairs of cases are compared before the rest are passed over.
const STEPS: usize = 200_000;
const MOST_GAPS: usize = 32;

/// Each way in which the type whose schemars schema is `handler` cannot take a normalised value
/// that `card` accepts, with the fix.
pub(crate) fn gaps(card: &Schema, handler: &Value) -> Vec<String> {
    let mut comparison = Comparison { card, handler, known: HashMap::new(), depth: 0, fuel: STEPS };
    let gaps = comparison.position(&[Schema::ROOT], &[handler]);
    let describe = |Gap { path, problem }| match path.trim_start_matches('.') {
        "" => format!("the arguments: {problem}"),
        path => format!("{}: {problem}", quoted(path)),
    };
    gaps.into_iter().map(describe).collect()
}

#[derive(Debug, Clone, PartialEq)]
struct Gap {
    /// From the position being compared, such as `.items[].price`.
    path: String,
    problem: String,
}

fn gap(problem: impl Into<String>) -> Vec<Gap> {
    vec![Gap { path: String::new(), problem: problem.into() }]
}

fn under(step: &str, mut gaps: Vec<Gap>) -> Vec<Gap> {
    gaps.iter_mut().for_each(|gap| gap.path.insert_str(0, step));
    gaps
}

/// A serde default that says more than "not given".
fn own_default<'a>(wanted: &[&'a Value]) -> Option<&'a Value> {
    wanted.iter().filter_map(|part| part.get("default")).find(|default| match default {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    })
}

/// A member whose value picks the variant of a tagged enum, and one of its values.
type Tag<'a> = (&'a str, &'a Value);

struct Comparison<'a> {
    card: &'a Schema,
    handler: &'a Value,
    /// A pair still being compared is here with no gaps, which ends recursion.
    known: HashMap<(Vec<Id>, Vec<*const Value>), Vec<Gap>>,
    depth: usize,
    fuel: usize,
}

impl<'a> Comparison<'a> {
    fn position(&mut self, offered: &[Id], wanted: &[&'a Value]) -> Vec<Gap> {
        let key = (offered.to_vec(), wanted.iter().map(|&part| &raw const *part).collect());
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let cases =
            CardCase::cases(self.card, offered).zip(HandlerCase::cases(self.handler, wanted));
        let Some((offers, wants)) = cases.filter(|_| self.depth < DEEPEST) else {
            return Vec::new();
        };
        if wants.iter().any(HandlerCase::takes_anything) {
            return Vec::new();
        }
        self.known.insert(key.clone(), Vec::new());
        self.depth += 1;
        let mut gaps = Vec::new();
        for offer in &offers {
            for gap in self.offer(offer, &wants) {
                if gaps.len() < MOST_GAPS && !gaps.contains(&gap) {
                    gaps.push(gap);
                }
            }
        }
        self.depth -= 1;
        self.known.insert(key, gaps.clone());
        gaps
    }

    fn offer(&mut self, offer: &CardCase<'a>, wants: &[HandlerCase<'a>]) -> Vec<Gap> {
        let is_top = self.depth == 1;
        let offered = if is_top { offer.kinds() & Kinds::MAP } else { offer.kinds() };
        let taken = wants.iter().fold(Kinds::NONE, |all, want| all | want.kinds());
        if let Some(problem) = scalar::wrong_kinds(offered, taken, is_top) {
            return gap(problem);
        }
        if let Some(values) = offer.values() {
            return scalar::stray_values(&values, wants).map(gap).unwrap_or_default();
        }
        let mut gaps = Vec::new();
        for kind in [Kinds::NUMBER, Kinds::STRING, Kinds::LIST, Kinds::MAP] {
            if !offered.meets(kind) {
                continue;
            }
            let wants: Vec<_> = wants.iter().filter(|want| want.kinds().meets(kind)).collect();
            gaps.extend(match kind {
                Kinds::MAP => self.variants(offer, &wants),
                Kinds::LIST => self.nearest(&wants, |this, want| this.list(offer, want)),
                _ => scalar::gaps(offer, kind, &wants).into_iter().flat_map(gap).collect(),
            });
        }
        gaps
    }

    /// The gaps of whichever of `wants` has the fewest.
    fn nearest(
        &mut self,
        wants: &[&HandlerCase<'a>],
        mut compare: impl FnMut(&mut Self, &HandlerCase<'a>) -> Vec<Gap>,
    ) -> Vec<Gap> {
        let mut nearest: Option<Vec<Gap>> = None;
        for want in wants {
            let Some(fuel) = self.fuel.checked_sub(1) else { return Vec::new() };
            self.fuel = fuel;
            let gaps = compare(self, want);
            if gaps.is_empty() {
                return gaps;
            }
            if nearest.as_ref().is_none_or(|nearest| gaps.len() < nearest.len()) {
                nearest = Some(gaps);
            }
        }
        nearest.unwrap_or_default()
    }

    /// Compares an object with a struct, or with the variants of an enum.
    fn variants(&mut self, offer: &CardCase<'a>, wants: &[&HandlerCase<'a>]) -> Vec<Gap> {
        let is_tag = |name: &&str| wants.len() > 1 && wants.iter().all(|w| w.tag(name).is_some());
        let tagged = offer.names().filter(is_tag).find_map(|name| {
            let cases = CardCase::cases(self.card, &offer.member(name, false)?)?;
            let values: Vec<_> = cases.iter().map(CardCase::values).collect::<Option<_>>()?;
            Some((name, values.concat()))
        });
        let Some((name, values)) = tagged else {
            return self.nearest(wants, |this, want| this.object(offer, want, None));
        };
        let mut gaps = Vec::new();
        for value in values {
            let is_picked = |want: &&HandlerCase<'a>| want.tag(name) == Some(value);
            let picked: Vec<_> = wants.iter().copied().filter(is_picked).collect();
            if picked.is_empty() {
                gaps.extend(under(&format!(".{name}"), gap(scalar::strays_message(&[value]))));
            }
            let tag = Some((name, value));
            gaps.extend(self.nearest(&picked, |this, want| this.object(offer, want, tag)));
        }
        gaps
    }

    fn object(
        &mut self,
        offer: &CardCase<'a>,
        want: &HandlerCase<'a>,
        tag: Option<Tag<'_>>,
    ) -> Vec<Gap> {
        let is_top = self.depth == 1;
        let names: BTreeSet<&str> = offer.names().chain(want.names()).collect();
        let mut gaps = Vec::new();
        for name in names {
            let mut found = Vec::new();
            let offered = offer.member(name, is_top);
            if want.requires(name) && !offer.always_has(name) {
                found = gap(if offer.names().any(|declared| declared == name) {
                    "the handler requires it, but the card makes it optional with no default; \
                     list it under `required`, give it a `default`, or make the field an `Option`"
                } else {
                    "the handler requires it, but the card does not declare it; \
                     add it to the card, or make the field an `Option`"
                });
            } else if let Some(offered) = offered.filter(|_| tag.is_none_or(|tag| tag.0 != name)) {
                let wanted = want.member(name);
                found = if wanted.contains(&&Value::Bool(false)) {
                    gap("the card lets it through, but the handler's type has no such field and \
                         denies unknown ones; add the field, or take it off the card")
                } else if wanted.is_empty() && want.is_struct() {
                    gap("the card lets it through, but the handler's type would drop it unseen; \
                         add the field, or take it off the card")
                } else if let Some(own) = own_default(&wanted).filter(|_| !offer.always_has(name)) {
                    gap(format!(
                        "the handler's type gives it the default {own}, which no rule would see; \
                         give it a `default` on the card, or make the field an `Option`"
                    ))
                } else {
                    self.position(&offered, &wanted)
                };
            }
            gaps.extend(under(&format!(".{name}"), found));
        }
        gaps.extend(self.other_members(offer, want));
        gaps
    }

    /// Compares the members that neither side names.
    fn other_members(&mut self, offer: &CardCase<'a>, want: &HandlerCase<'a>) -> Vec<Gap> {
        let wanted = want.other_members();
        let mut gaps = Vec::new();
        for offered in offer.other_members(self.depth == 1) {
            if !wanted.contains(&&Value::Bool(false)) {
                gaps.extend(under(".*", self.position(&offered, &wanted)));
            } else if !offer.has("propertyNames") && !want.has("patternProperties") {
                let names = listed(want.names());
                let only = if names.is_empty() { "none" } else { &names };
                gaps.extend(gap(format!(
                    "the card lets through names of any spelling, but the handler takes only \
                     {only}; list the card's under `properties`, with no `additionalProperties`"
                )));
            } else if !offer.has("propertyNames") && !offer.has("patternProperties") {
                gaps.extend(gap("the card lets through names of any spelling, but the \
                     handler's map does not; add `propertyNames`, or key the map by `String`"));
            }
        }
        gaps
    }

    fn list(&mut self, offer: &CardCase<'a>, want: &HandlerCase<'a>) -> Vec<Gap> {
        let fixed = offer.prefix_len().max(want.prefix_len());
        let is_shut = |index: &usize| offer.element(*index).is_none();
        let (fewest, most) = offer.counts("minItems", "maxItems");
        let most = (0..=fixed).find(is_shut).map_or(most, |index| most.min(index as u64));
        let mut gaps: Vec<_> = scalar::wrong_counts((fewest, most), want, "minItems", "maxItems")
            .flat_map(gap)
            .collect();
        let most = most.min(want.counts("minItems", "maxItems").1);
        for index in (0..=fixed).take_while(|&index| (index as u64) < most) {
            let step = if index < fixed { format!("[{index}]") } else { "[]".to_owned() };
            let offered = offer.element(index).unwrap_or_default();
            gaps.extend(under(&step, self.position(&offered, &want.element(index))));
        }
        gaps
    }
}
