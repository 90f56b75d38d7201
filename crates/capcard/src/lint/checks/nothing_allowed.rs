use super::*;
use crate::analysis::globs::PathSet;
use crate::card::policy::Tool;
use crate::checks::resources::{HostEntry, Lists};

pub(super) const LINT: Code = Code {
    name: "nothing-allowed",
    severity: Severity::Warning,
    summary: "A tool has `paths` or `urls`, and the card allows none.",
    explanation: "\
        An absent or empty allow list grants nothing, so every call that names a path or a \
        URL is refused. A tool's own list only narrows the card's: the card needs one too. \
        A layer's list narrows them both.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "reader",
  "denied": ["shell"],
  "tools": [{
    "name": "fetch", "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]},
    "urls": ["url"]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "reader",
  "denied": ["shell"],
  "hostAllow": ["docs.shop.test"],
  "tools": [{
    "name": "fetch", "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]},
    "urls": ["url"]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for GrantedTool { tool, .. } in &context.granted {
        let resources = &tool.resources;
        let both = [&*resources.card, &resources.own];
        let paths = both.map(|lists| lists.path_allow.as_ref().map(|list| list.patterns.len()));
        let hosts = both.map(|lists| lists.host_allow.as_ref().map(|list| list.patterns.len()));
        let is_empty =
            |sizes: [Option<usize>; 2]| matches!(sizes, [None | Some(0), _] | [_, Some(0)]);
        for (selectors, allows_none, key) in [
            (&resources.paths, is_empty(paths) || share_no_path(both), "pathAllow"),
            (&resources.urls, is_empty(hosts) || share_no_host(both), "hostAllow"),
        ] {
            let Some(first) = selectors.first().filter(|_| allows_none) else { continue };
            let (argument, name) = (quoted(&first.name), quoted(tool.name()));
            let problem =
                finding(first.span, format!("no value is allowed for {argument} of {name}"));
            let help = format!("list what it may reach in the card's `{key}`");
            report.on_tool(tool, problem.help(help));
        }
        for layer in resources.layers.iter() {
            check_layer(tool, layer, report);
        }
    }
}

fn check_layer(tool: &Tool, layer: &Lists, report: &mut Report<'_, '_>) {
    let resources = &tool.resources;
    let pairs = [[&*resources.card, layer], [&resources.own, layer]];
    let paths = layer.path_allow.as_ref().filter(|_| pairs.into_iter().any(share_no_path));
    let hosts = layer.host_allow.as_ref().filter(|_| pairs.into_iter().any(share_no_host));
    for (selectors, list) in
        [(&resources.paths, paths.map(|it| it.key)), (&resources.urls, hosts.map(|it| it.key))]
    {
        let (Some(first), Some(list)) = (selectors.first(), list) else { continue };
        let (argument, name) = (quoted(&first.name), quoted(tool.name()));
        let problem = finding(list, format!("no value is allowed for {argument} of {name}"))
            .label("this shares nothing with the tool's lists")
            .help("allow something that both files allow, or deny the tool");
        report.on_tool(tool, problem);
    }
}

fn share_no_path([card, own]: [&Lists; 2]) -> bool {
    let (Some(card), Some(own)) = (&card.path_allow, &own.path_allow) else { return false };
    own.globs.iter().all(|(glob, _)| {
        let paths = PathSet::new(glob, own.sense);
        card.globs.iter().all(|(other, _)| PathSet::new(other, card.sense).is_apart_from(&paths))
    })
}

fn share_no_host([card, own]: [&Lists; 2]) -> bool {
    let (Some(card), Some(own)) = (&card.host_allow, &own.host_allow) else { return false };
    // A principal fact may stand for any label.
    if !own.entries.is_empty()
        && !card.entries.is_empty()
        && (!own.facts.is_empty() || !card.facts.is_empty())
    {
        return false;
    }
    own.entries.iter().all(|(a, _)| {
        let holds = |outer: &HostEntry, inner: &HostEntry| {
            outer.is_wildcard && outer.matches(&inner.origin)
        };
        let meets = |b: &HostEntry| a == b || holds(a, b) || holds(b, a);
        !card.entries.iter().any(|(b, _)| meets(b))
    })
}
