use super::*;
use crate::analysis::Term;
use crate::checks::expr::Function;
use crate::lint::names::{is_extension, is_in};
use crate::syntax::{Problem, Span};

pub(super) const LINT: Code = Code {
    name: "public-suffix",
    severity: Severity::Warning,
    summary: "A host list or a rule grants a whole public suffix.",
    explanation: "\
        Anyone can get a name under `com`, `co.uk` or `github.io`, so `*.github.io` lets data go \
        to an attacker's site. Name your own domain under it. The lint uses the [Public Suffix \
        List](https://publicsuffix.org), with its private section. In Rust it needs the default \
        feature `public-suffixes`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "hostAllow": ["*.github.io"],
  "tools": [{
    "name": "fetch",
    "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]},
    "urls": ["url"]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "hostAllow": ["shop.github.io"],
  "tools": [{
    "name": "fetch",
    "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]},
    "urls": ["url"]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for (tool, lists) in context.written_lists() {
        let Some(list) = &lists.host_allow else { continue };
        for (entry, at) in
            list.entries.iter().filter(|(it, _)| it.is_wildcard && is_public(&it.origin.host))
        {
            // A layer's list and a tool's only narrow the card's.
            let is_granting = |span| tool.is_none() && !context.is_in_layer(span);
            let is_granted = || {
                let own = context.tools_file().and_then(|it| it.lists.host_allow.as_ref());
                own.is_none_or(|own| own.entries.iter().any(|(it, _)| it == entry))
            };
            if let Some(pattern) =
                list.patterns.get(*at).filter(|it| is_granting(it.span) || is_granted())
            {
                report.on_either(tool, problem(pattern.span, &entry.origin.host));
            }
        }
    }
    for analysed in context.analysed() {
        for (part, term, inner) in analysed.parts().filter(|it| it.0.lets_through == Some(true)) {
            let (Term::Call(Function::EndsWith), &[text, sought]) = (term, inner) else { continue };
            for suffix in analysed.texts(part, sought).filter_map(|it| it.strip_prefix('.')) {
                // Only institutions get names under these, and a rule may well mean them all.
                let is_restricted =
                    suffix.split('.').next().is_some_and(|it| is_in(it, "gov edu mil ac"));
                if is_restricted || !is_public(suffix) {
                    continue;
                }
                let subject = analysed.subject(&context.facts, part, text);
                let may_be_file = subject.is_url() && is_extension(suffix);
                if subject.is_address() && !may_be_file {
                    report
                        .on_either(analysed.owner, problem(analysed.expression.text.span, suffix));
                }
            }
        }
    }
}

fn problem(span: Span, suffix: &str) -> Problem {
    finding(span, format!("anyone can get a name under {}", quoted(suffix)))
        .label("this takes all of them")
        .help("name your own hosts, or your own domain under it")
}

/// Whether it is on the list, or is the parent of the large clouds' entries.
#[cfg(feature = "public-suffixes")]
fn is_public(host: &str) -> bool {
    ["", "any-name.", "s3.", "blob.core."].into_iter().any(|below| {
        let name = format!("{below}{host}");
        psl::suffix(name.as_bytes())
            .is_some_and(|it| it.is_known() && it.as_bytes() == name.as_bytes())
    })
}

#[cfg(not(feature = "public-suffixes"))]
fn is_public(_: &str) -> bool {
    false
}
