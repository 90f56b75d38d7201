//! Compares the paths and hosts that a tool may reach.

use std::collections::{HashMap, HashSet};

use super::Changes;
use super::pair::Pair;
use super::schemas::reads;
use crate::analysis::globs::PathSet;
use crate::base::text::quoted;
use crate::base::verdict::Check;
use crate::checks::resources::{
    Glob, HostEntry, Lists, PATH_STAND_IN, PathList, ResourceRules, Selector, Sense, host_stand_in,
};
use crate::syntax::{Span, Text};

/// A pattern through which one card reaches what the other does not.
#[derive(Clone)]
struct Gain {
    pattern: Text,
    /// Whether the pattern is a deny of the other card that this one lacks.
    is_deny: bool,
}

/// The places of the lists that govern two tools, and whether they write.
type ListsKey = (Vec<Option<Span>>, bool, bool);

/// Compares path and host lists. It remembers its results, since most tools have the same lists.
#[derive(Default)]
pub(super) struct ListComparer(HashMap<ListsKey, [Vec<Gain>; 2]>);

impl ListComparer {
    pub(super) fn compare(&mut self, pair: &Pair<'_>, changes: &mut Changes) {
        let (old, new) = (&pair.old.resources, &pair.new.resources);
        let ResourceRules { paths, urls, own: _, card: _, layers: _, writes: _ } = new;
        selectors(pair, &old.paths, paths, Check::Paths, changes);
        selectors(pair, &old.urls, urls, Check::Hosts, changes);
        let kinds =
            [(true, old.has_paths() && new.has_paths()), (false, old.has_urls() && new.has_urls())];
        for (is_path, _) in kinds.into_iter().filter(|&(_, applies)| applies) {
            let own = [&old.own, &new.own].into_iter().flat_map(|lists| {
                let Lists { path_allow, path_deny, host_allow } = lists;
                let paths = [path_allow, path_deny].map(|it| it.as_ref().map(|it| it.key));
                paths.into_iter().chain([host_allow.as_ref().map(|it| it.key)])
            });
            let (own, writes): (Vec<_>, _) = (own.collect(), pair.old.writes);
            let owner = if own.iter().all(Option::is_none) { "A tool" } else { &pair.name };
            let gains = |a, b| if is_path { path_gains(a, b, writes) } else { host_gains(a, b) };
            placeholders(pair, owner, is_path, changes);
            let found = self.0.entry((own, is_path, writes));
            let [gained, lost] = found.or_insert_with(|| [gains(new, old), gains(old, new)]);
            for (gains, is_wider) in [(gained, true), (lost, false)] {
                for Gain { pattern, is_deny } in gains.iter() {
                    let verb = match (is_wider, is_deny) {
                        (true, false) => "may now reach more, through",
                        (true, true) => "may now reach or move what was denied by",
                        (false, false) => "may no longer reach all of",
                        (false, true) => "is now denied",
                    };
                    let change = changes
                        .either(!is_wider, format!("{owner} {verb} {}.", quoted(&pattern.value)));
                    change.of(pair.new).at(if is_path { Check::Paths } else { Check::Hosts });
                    if is_wider == *is_deny {
                        change.was(pattern.span);
                    } else {
                        change.now(pattern.span);
                    }
                }
            }
        }
    }
}

/// Compares the tool's `paths` or its `urls`, whichever `check` is for.
fn selectors(
    pair: &Pair<'_>,
    old: &[Selector],
    new: &[Selector],
    check: Check,
    changes: &mut Changes,
) {
    let Pair { old: old_tool, new: tool, name, .. } = pair;
    let key = if check == Check::Paths { "paths" } else { "urls" };
    let is_as_strict = |a: &Selector, b: &Selector| {
        let mut steps = a.steps.iter().zip(&b.steps);
        a.steps.len() == b.steps.len()
            && steps.all(|(a, b)| a.name == b.name && a.is_optional <= b.is_optional)
    };
    for was in old.iter().filter(|was| !new.iter().any(|now| is_as_strict(now, was))) {
        let what = if new.iter().any(|now| now.name == was.name) {
            "may now be left out".to_owned()
        } else {
            format!("is no longer among its `{key}`, so nothing checks it")
        };
        let message = format!("{} of {name} {what}.", quoted(&was.name));
        changes.wider(message).of(tool).was(was.span).at(check);
    }
    for now in new.iter().filter(|now| !old.iter().any(|was| is_as_strict(was, now))) {
        let is_rewritten = check == Check::Hosts
            && old.iter().all(|was| was.name != now.name)
            && reads(old_tool, |read| read.is_none_or(|read| read == now.top()));
        let what = if is_rewritten { ", so rules see it as parsed, not as written" } else { "" };
        let message =
            format!("{} of {name} is now checked among its `{key}`{what}.", quoted(&now.name));
        changes.either(!is_rewritten, message).of(tool).now(now.span);
    }
}

/// Reports what comparing the patterns does not show of `${facts.NAME}`.
fn placeholders(pair: &Pair<'_>, owner: &str, is_path: bool, changes: &mut Changes) {
    let [before, after] = [pair.old, pair.new].map(|tool| {
        let lists = || tool.resources.lists();
        let paths = lists().flat_map(|it| it.path_allow.iter().chain(&it.path_deny));
        let paths = paths.filter(|_| is_path).map(|it| (it.key, &it.facts, &it.patterns));
        let hosts = lists().flat_map(|it| &it.host_allow);
        Vec::from_iter(
            paths.chain(hosts.filter(|_| !is_path).map(|it| (it.key, &it.facts, &it.patterns))),
        )
    });
    let what = if is_path { "name of a file" } else { "label of a host" };
    for (key, facts, _) in &before {
        for fact in
            facts.iter().filter(|fact| after.iter().all(|(_, facts, _)| !facts.contains(fact)))
        {
            let message = format!(
                "{owner} is no longer refused when the fact {} is not one {what}.",
                quoted(fact)
            );
            changes.wider(message).of(pair.new).was(*key);
        }
    }
    // Such a pattern could pass for one that names a fact.
    let spells_stand_in =
        before.iter().chain(&after).flat_map(|it| it.2).any(|it| it.value.contains(PATH_STAND_IN));
    if spells_stand_in && pair.cards.old.policy.digest != pair.cards.new.policy.digest {
        changes.wider("A pattern holds the noncharacter U+FDD0, so it cannot be compared.");
    }
}

/// The lists that must all agree; `None` if the file with `tools` has none, and so grants nothing.
fn agreeing<L>(resources: &ResourceRules, pick: fn(&Lists) -> Option<&L>) -> Option<Vec<&L>> {
    pick(&resources.card)?;
    Some(resources.lists().filter_map(pick).collect())
}

/// What `lists` together allow beyond `bounds`, going by the list that comes closest to each bound.
fn beyond<L>(
    lists: &[&L],
    bounds: Option<Vec<&L>>,
    outside: impl Fn(&L, Option<&L>) -> Vec<Text>,
) -> Vec<Gain> {
    let bounds = bounds.map_or(vec![None], |bounds| bounds.into_iter().map(Some).collect());
    let closest = |bound| lists.iter().rev().map(|list| outside(list, bound)).min_by_key(Vec::len);
    let patterns = bounds.into_iter().filter_map(closest).flatten();
    patterns.map(|pattern| Gain { pattern, is_deny: false }).collect()
}

/// The entry's host, with each of `facts` in brackets, which no host's name can spell.
fn symbolic_host(entry: &HostEntry, facts: &[String]) -> String {
    let stand_ins = facts.iter().map(|fact| host_stand_in(fact));
    stand_ins.fold(entry.origin.host.clone(), |host, it| host.replace(&it, &format!("<{it}>")))
}

fn host_gains(this: &ResourceRules, other: &ResourceRules) -> Vec<Gain> {
    let Some(allows) = agreeing(this, |it| it.host_allow.as_ref()) else {
        return Vec::new();
    };
    beyond(&allows, agreeing(other, |it| it.host_allow.as_ref()), |list, bound| {
        let bounds = bound.iter().flat_map(|bound| {
            bound.entries.iter().map(|(it, _)| (it, symbolic_host(it, &bound.facts)))
        });
        let bounds: Vec<_> = bounds.collect();
        let is_covered = |inner: &HostEntry| {
            let host = symbolic_host(inner, &list.facts);
            bounds.iter().any(|(outer, domain)| {
                let has_host = match host.strip_suffix(domain.as_str()) {
                    Some("") => outer.is_wildcard == inner.is_wildcard,
                    labels => outer.is_wildcard && labels.is_some_and(|it| it.ends_with('.')),
                };
                has_host
                    && (&outer.origin.scheme, outer.origin.port)
                        == (&inner.origin.scheme, inner.origin.port)
            })
        };
        let outside = list.entries.iter().filter(|(entry, _)| !is_covered(entry));
        outside.filter_map(|(_, at)| list.patterns.get(*at).cloned()).collect()
    })
}

/// The alternatives of some lists, ready to be asked what they cover.
struct PatternSet<'l> {
    exact: HashSet<&'l Glob>,
    paths: Vec<PathSet<'l>>,
}

impl<'l> PatternSet<'l> {
    fn new(lists: impl IntoIterator<Item = &'l PathList>) -> Self {
        let globs =
            lists.into_iter().flat_map(|list| list.globs.iter().map(|it| (&it.0, list.sense)));
        let (exact, paths) = globs.map(|(glob, sense)| (glob, PathSet::new(glob, sense))).unzip();
        Self { exact, paths }
    }

    fn covers(&self, paths: &PathSet<'_>) -> bool {
        self.paths.iter().any(|outer| outer.covers(paths))
    }
}

fn denies(resources: &ResourceRules) -> impl Iterator<Item = &PathList> {
    resources.lists().flat_map(|lists| &lists.path_deny)
}

fn path_gains(this: &ResourceRules, other: &ResourceRules, writes: bool) -> Vec<Gain> {
    let Some(allows) = agreeing(this, |it| it.path_allow.as_ref()) else {
        return Vec::new();
    };
    let denied = PatternSet::new(denies(this));
    let bounds = agreeing(other, |it| it.path_allow.as_ref());
    let mut gains = beyond(&allows, bounds, |list, bound| {
        let bound = PatternSet::new(bound);
        let outside = list.globs.iter().filter(|(glob, _)| !bound.exact.contains(glob)).filter(
            |(glob, _)| {
                let paths = PathSet::new(glob, list.sense);
                !bound.covers(&paths) && !denied.covers(&paths)
            },
        );
        outside.filter_map(|(_, at)| list.patterns.get(*at).cloned()).collect()
    });
    let allows: Vec<_> = allows.into_iter().map(|list| PatternSet::new([list])).collect();
    for list in denies(other) {
        for (glob, at) in list.globs.iter().filter(|(glob, _)| !denied.exact.contains(glob)) {
            let paths = PathSet::new(glob, list.sense);
            let is_out_of_reach =
                allows.iter().any(|it| it.paths.iter().all(|it| it.is_apart_from(&paths)));
            let is_kept = denied.covers(&paths) && (!writes || guards_folders(this, &denied, glob));
            let pattern = list.patterns.get(*at).filter(|_| !is_out_of_reach && !is_kept);
            gains.extend(pattern.map(|pattern| Gain { pattern: pattern.clone(), is_deny: true }));
        }
    }
    gains
}

/// Whether a write still cannot name, and so move, a folder above what `glob` denies.
fn guards_folders(resources: &ResourceRules, denied: &PatternSet<'_>, glob: &Glob) -> bool {
    let fixed: Vec<_> = glob.fixed().collect();
    let is_guarded = |depth: usize| {
        let name = fixed.get(..depth).unwrap_or_default().join("/");
        // A list's matcher would take a stand-in for the characters that it is made of.
        let is_denied = if name.contains(PATH_STAND_IN) {
            let parts = glob.parts.iter().take(depth).cloned().collect();
            denied.covers(&PathSet::new(&Glob { parts, ..*glob }, Sense::Deny))
        } else {
            denies(resources).any(|it| it.matches(&name))
        };
        is_denied || denies(resources).any(|it| it.first_below(&name).is_some())
    };
    !glob.is_anchored || (0..=fixed.len()).all(is_guarded)
}
