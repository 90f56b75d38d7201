use super::*;
use crate::analysis::{Id, Term};
use crate::checks::expr::Function;
use crate::lint::names::{is_extension, is_in};
use crate::lint::parts::{Analysed, Part, Subject};
use crate::syntax::Problem;

pub(super) const LINT: Code = Code {
    name: "loose-address",
    severity: Severity::Warning,
    summary: "An address or a host is let through by a part that anyone's can have.",
    explanation: "\
        `ann@evilshop.test` ends with `shop.test`, and `ann@shop.test.evil.test` contains \
        `@shop.test`. Test the end of an address with its `@`, and that of a host with its dot, \
        or compare `host(…)` with `==`. A URL can end in anything, so take its `host` first. The \
        lint also reports an extension with no dot. It passes a test that refuses what it finds.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {
      "properties": {"email": {"type": "string", "format": "email"}},
      "required": ["email"]
    },
    "rules": [{"require": "args.email.endsWith('shop.test')", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {
      "properties": {"email": {"type": "string", "format": "email"}},
      "required": ["email"]
    },
    "rules": [{"require": "args.email.endsWith('@shop.test')", "reason": "refused"}]
  }]
}"#;

/// Endings that make a name a host's, and not a file's, whatever the value is called.
const TOP_LEVEL: &str = "com org net edu gov io co dev test example internal corp uk de fr eu";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for analysed in context.analysed() {
        for (part, term, inner) in analysed.parts().filter(|it| it.0.lets_through == Some(true)) {
            let (
                &Term::Call(
                    function @ (Function::StartsWith | Function::EndsWith | Function::Contains),
                ),
                &[text, sought],
            ) = (term, inner)
            else {
                continue;
            };
            let subject = analysed.subject(&context.facts, part, text);
            let of_constants = analysed
                .texts(part, sought)
                .filter_map(|it| by_constant(analysed, function, &subject, it));
            for problem in
                of_constants.chain(by_fact(context, analysed, part, function, [text, sought]))
            {
                report.on_either(analysed.owner, problem);
            }
        }
    }
    for written in context.written_patterns().iter().filter(|it| it.lets_through) {
        let pattern = written.pattern.written();
        let ending = [".*", ".+"]
            .into_iter()
            .filter_map(|any| pattern.rsplit_once(any)?.1.strip_suffix('$'));
        let mut names = ending.map(|it| it.replace(r"\.", ".").replace("[.]", "."));
        if names.any(|it| is_domain(&it) && has_top_level(&it)) {
            let message = format!("the pattern {} takes any name that ends so", quoted(pattern));
            report.on_either(
                written.tool,
                finding(written.span(context), message).help("put `@` or `[.]` before the domain"),
            );
        }
    }
}

fn is_domain(text: &str) -> bool {
    let is_label = |it: &str| !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || c == '-');
    text.split('.').all(is_label)
        && text.rsplit_once('.').is_some_and(|it| it.1.starts_with(char::is_alphabetic))
}

fn has_top_level(domain: &str) -> bool {
    domain.rsplit_once('.').is_some_and(|it| is_in(it.1, TOP_LEVEL))
}

fn by_constant(
    analysed: &Analysed<'_>,
    function: Function,
    subject: &Subject<'_>,
    text: &str,
) -> Option<Problem> {
    let loose = |example: String, help: &str| {
        let message = format!(
            "`{}` with {} also lets {} through",
            function.name(),
            quoted(text),
            quoted(&example)
        );
        analysed.finding_at(text, message).help(help.to_owned())
    };
    if function == Function::EndsWith
        && is_extension(text)
        && subject.name.has("file files filename name path attachment key")
    {
        let problem = loose(format!("x{text}"), "put a dot before the extension");
        return Some(analysed.offer(problem, &format!("'{text}'"), &format!("'.{text}'")));
    }
    let domain = text.rsplit_once('@').or_else(|| text.split_once("://")).map_or(text, |it| it.1);
    let domain = domain.trim_start_matches('.').trim_end_matches('/');
    let is_prose = subject
        .name
        .has("body text message content subject title description query note comment summary");
    let is_plainly_address = (text.contains('@') || has_top_level(domain)) && !is_prose;
    if !is_domain(domain) || !(subject.is_address() || is_plainly_address) {
        return None;
    }
    let is_url = subject.is_url() && !subject.is_host;
    match function {
        Function::EndsWith if is_url => has_top_level(domain).then(|| {
            loose(format!("https://evil.test/{text}"), "compare `host(…)`, or use `hostAllow`")
        }),
        Function::EndsWith if text == domain => {
            let sign = if subject.is_email() { '@' } else { '.' };
            let problem = loose(
                format!("evil{text}"),
                "put `@` before the domain, or a dot for its subdomains",
            );
            Some(analysed.offer(problem, &format!("'{text}'"), &format!("'{sign}{text}'")))
        }
        Function::Contains => {
            let example = if text.ends_with('/') {
                format!("https://evil.test/{text}")
            } else {
                format!("{text}.evil.test")
            };
            let problem = loose(example, "use `endsWith` with the `@`, or compare `host(…)`");
            Some(if text.starts_with('@') {
                analysed.offer(problem, "contains(", "endsWith(")
            } else {
                problem
            })
        }
        // `prefix-check` has the URLs, and `api.eu` may be meant as the start of many hosts.
        Function::StartsWith if !is_url && !text.ends_with('/') && has_top_level(domain) => {
            Some(loose(format!("{text}.evil.test"), "compare all of it, with `==`"))
        }
        _ => None,
    }
}

/// The same mistakes, where the host supplies the domain.
fn by_fact(
    context: &LintContext<'_>,
    analysed: &Analysed<'_>,
    part: Part,
    function: Function,
    [text, sought]: [Id; 2],
) -> Option<Problem> {
    let terms = &analysed.terms;
    let reads = |id: Id, is_sought: fn(&Term) -> bool| {
        terms.mentions(analysed.list_of(part, id).unwrap_or(id), is_sought)
    };
    let is_argument = |id| reads(id, |it| *it == Term::Args);
    let (subject, other) = (
        analysed.subject(&context.facts, part, text),
        analysed.subject(&context.facts, part, sought),
    );
    let is_loose = if is_argument(text) {
        let is_bare_domain = other.name.ends_in("domain domains host hosts")
            && other.place.iter().all(|it| it.patterns().is_empty());
        let is_search =
            function == Function::Contains && reads(sought, |it| matches!(it, Term::Fact(_)));
        subject.is_address() && !is_argument(sought) && (is_bare_domain || is_search)
    } else {
        // Any piece of `'a@shop.test, b@shop.test'` is in it.
        function == Function::Contains && is_argument(sought) && other.is_address()
    };
    is_loose.then(|| {
        let problem = analysed.finding_at(
            function.name(),
            format!("`{}` here also lets other addresses through", function.name()),
        );
        problem.help("compare all of it or its `host(…)`, with `==` or `in`")
    })
}
