//! What two cards' enforced expressions read of facts, and whether those reads find the same.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use compact_str::{CompactString, format_compact};

use crate::analysis::narrower;
use crate::base::json::Kinds;
use crate::card::policy::{Fact, Meter, Policy, Rule, Tool};
use crate::checks::expr::{Accessor, Expr, Expression, Operator, Read, Root};
use crate::checks::schema::{Place, Schema};

/// The tool's expressions, less those of checks that only warn.
pub(super) fn enforced(tool: &Tool) -> impl Iterator<Item = &Expression> {
    let rules = tool.warn_rules.iter().map(|it| &it.rule).flat_map(Rule::expressions);
    let warning = rules.chain(tool.warn_meters.iter().flat_map(Meter::expressions));
    let warning: HashSet<_> = warning.map(std::ptr::from_ref).collect();
    tool.expressions().filter(move |it| !warning.contains(&std::ptr::from_ref(*it)))
}

/// Names what each of a card's declarations shows. Reads under one name find the same.
pub(super) struct Views<'p> {
    /// In the order of the card's facts.
    pub(super) names: Vec<CompactString>,
    pub(super) schemas: HashMap<CompactString, &'p Schema>,
}

/// Each read of a declaration, by its position, and whether it only asks if a key is there.
pub(super) type Reads<'p> = HashMap<usize, Vec<(&'p Read, bool)>>;

/// What the tools that both cards grant read of `policy`'s facts.
pub(super) fn reads<'p>(policy: &'p Policy, other: &Policy) -> Reads<'p> {
    let mut reads = Reads::new();
    let tools = policy.granted_tools().filter(|tool| other.granted_tool(tool.name()).is_some());
    for expression in tools.flat_map(enforced) {
        let mut searched = Vec::new();
        expression.expr.walk(&mut |expr| match expr {
            Expr::Binary(Operator::In, pair) if let [_, Expr::Read(read)] = &**pair => {
                searched.push(read.span)
            }
            Expr::Read(read) | Expr::Has(read) if let Root::Fact(at, _) = &read.root => {
                let is_searched = searched.contains(&read.span) || matches!(expr, Expr::Has(_));
                reads.entry(*at).or_default().push((read, is_searched));
            }
            _ => {}
        });
    }
    reads
}

pub(super) fn by_name(policy: &Policy) -> BTreeMap<&str, Vec<(usize, &Fact)>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (at, fact) in policy.facts.iter().enumerate() {
        found.entry(fact.name.value.as_str()).or_default().push((at, fact));
    }
    found
}

pub(super) fn file_name<'p>(policy: &'p Policy, fact: &Fact) -> Option<&'p str> {
    policy.file_of(fact.name.span).map(|file| file.name.value.as_str())
}

/// The views of the old card and of the new. Each declaration takes the name of the first one of
/// the new card under which all its reads find the same, beginning with that of its own file.
pub(super) fn views<'p>(old: &'p Policy, new: &'p Policy) -> [Views<'p>; 2] {
    let mut known: HashMap<&str, Vec<(CompactString, &Fact)>> = HashMap::new();
    let mut views_of = |policy: &'p Policy, other, is_new: bool| {
        let reads = reads(policy, other);
        let mut declared: Vec<_> = policy.facts.iter().enumerate().collect();
        declared.sort_by_key(|(at, _)| !reads.contains_key(at));
        let (mut names, mut schemas) = (BTreeMap::new(), HashMap::new());
        for (at, fact) in declared {
            let known = known.entry(&fact.name.value).or_default();
            let alike = known.iter().filter(|(_, other)| {
                reads.get(&at).into_iter().flatten().all(|(read, is_searched)| {
                    shows_alike(fact.schema.top(), other.schema.top(), &read.steps, *is_searched)
                })
            });
            let view =
                match alike.min_by_key(|(_, it)| file_name(new, it) != file_name(policy, fact)) {
                    Some((view, _)) => view.clone(),
                    None if is_new => known.push_mut((format_compact!("new {at}"), fact)).0.clone(),
                    None => format_compact!("old {at}"),
                };
            schemas.entry(view.clone()).or_insert(&fact.schema);
            names.insert(at, view);
        }
        Views { names: names.into_values().collect(), schemas }
    };
    let after = views_of(new, old, true);
    [views_of(old, new, false), after]
}

/// The first of `these` that a value could break while it fits all of `those`.
pub(super) fn unimplied<'p>(
    these: &[(usize, &'p Fact)],
    those: &[(usize, &Fact)],
) -> Option<&'p Fact> {
    let is_implied =
        |fact: &Fact| those.iter().any(|(_, it)| narrower(&it.schema, &fact.schema).is_ok());
    these.iter().map(|&(_, fact)| fact).find(|fact| !is_implied(fact))
}

/// The facts of which some value may fit one card's declarations and not the other's.
pub(super) fn changed<'p>(old: &'p Policy, new: &Policy) -> HashSet<&'p str> {
    let after = by_name(new);
    let changed = by_name(old).into_iter().filter(|(name, was)| {
        after.get(name).is_none_or(|now| unimplied(was, now).or(unimplied(now, was)).is_some())
    });
    changed.map(|(name, _)| name).collect()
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
