use super::*;
use crate::analysis::{Id, Operand, Term};
use crate::base::json::Kinds;
use crate::base::text::{listed, near_miss};
use crate::checks::expr::{Function, Operator};
use crate::lint::parts::{Analysed, Part};
use crate::syntax::Problem;
use std::collections::HashSet;

pub(super) const LINT: Code = Code {
    name: "unknown-member",
    severity: Severity::Error,
    summary: "A value is compared with a constant that it can never be.",
    explanation: "\
        The constant is not in the value's `enum`, or has capitals after `lowerAscii`, or is not \
        in the form that `host` gives. In a block list it blocks nothing, and in an allow list \
        it allows nothing. A rule or a `let` that several tools share is reported only if none \
        of them has the member, and a layer's only if it looks like a misspelling.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {
      "properties": {"state": {"enum": ["open", "on_hold", "secret"]}},
      "required": ["state"]
    },
    "rules": [{"require": "args.state in ['open', 'on-hold']", "reason": "refused"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {
      "properties": {"state": {"enum": ["open", "on_hold", "secret"]}},
      "required": ["state"]
    },
    "rules": [{"require": "args.state in ['open', 'on_hold']", "reason": "refused"}]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let (mut possible, mut found) = (HashSet::new(), Vec::new());
    for analysed in context.analysed() {
        let (terms, written) = (&analysed.terms, &analysed.expression.text);
        for (part, term, inner) in analysed.parts() {
            let mut tests = analysed.equalities(part);
            if let (
                Term::Call(Function::StartsWith | Function::EndsWith | Function::Contains),
                &[text, sought],
            ) = (term, inner)
            {
                let texts = analysed.texts(part, sought);
                for problem in texts.filter_map(|it| out_of_form(analysed, text, it, false)) {
                    report.on_either(analysed.owner, problem);
                }
            }
            if let (Term::Binary(Operator::In), &[sought, list]) = (term, inner)
                && terms.value(sought).is_some()
            {
                tests.push((list, sought));
            }
            for (subject, constant) in tests {
                let Some(value) = terms.value(constant) else { continue };
                if let Some(problem) =
                    terms.text(constant).and_then(|it| out_of_form(analysed, subject, it, true))
                {
                    report.on_either(analysed.owner, problem);
                }
                // A constant that is not written here is in a `let`, which other rules may use.
                let is_here = terms.text(constant).is_none_or(|it| written.value.contains(it));
                match unlisted(context, analysed, part, subject, value) {
                    Some(problem) => found.push((
                        (is_here.then_some(written.span), value),
                        analysed.tool,
                        problem,
                    )),
                    None => possible.extend([(Some(written.span), value), (None, value)]),
                }
            }
        }
    }
    for (_, tool, problem) in found.into_iter().filter(|it| !possible.contains(&it.0)) {
        report.on_either(tool, problem);
    }
}

fn unlisted(
    context: &LintContext<'_>,
    analysed: &Analysed<'_>,
    part: Part,
    subject: Id,
    value: &Operand,
) -> Option<Problem> {
    let (kind, text) = match value {
        Operand::String(text) => (Kinds::STRING, text.clone()),
        Operand::Number(number) => (Kinds::NUMBER, number.to_string()),
        _ => return None,
    };
    let mut place = analysed.subject(&context.facts, part, subject).place?;
    if place.kinds() == Kinds::LIST {
        place = place.as_kind(Kinds::LIST).any_element();
    }
    let choices = place.choices(kind)?;
    let is_changed = analysed.unchanged(subject) != subject;
    let is_it = |choice: &serde_json::Value| match choice.as_str() {
        Some(choice) if is_changed => choice.trim().eq_ignore_ascii_case(text.trim()),
        _ => Operand::of_json(choice) == *value,
    };
    if choices.iter().any(is_it) {
        return None;
    }
    let likely = near_miss(&text, choices.iter().filter_map(|it| it.as_str()));
    let problem = analysed.finding_at(
        &text,
        format!("{} is not among the values that the schema lists", quoted(&text)),
    );
    match likely {
        Some(likely) => {
            let problem = problem.help(format!("did you mean {}?", quoted(likely)));
            Some(analysed.offer(problem, &format!("'{text}'"), &format!("'{likely}'")))
        }
        // A layer serves many cards, and this one need not have the member.
        None if analysed.owner.is_none() => None,
        None => {
            let all: Vec<_> = choices.iter().map(ToString::to_string).collect();
            Some(problem.help(format!(
                "the choices are {}",
                listed(all.iter().map(|it| it.trim_matches('"')))
            )))
        }
    }
}

/// Finds text that what `subject` gives cannot be, or cannot hold.
fn out_of_form(
    analysed: &Analysed<'_>,
    mut subject: Id,
    text: &str,
    is_whole: bool,
) -> Option<Problem> {
    while let (Term::Call(Function::Trim), &[inner]) = analysed.terms.get(subject) {
        subject = inner;
    }
    let &Term::Call(function) = analysed.terms.get(subject).0 else { return None };
    let meant = match function {
        Function::LowerAscii => text.to_ascii_lowercase(),
        Function::UpperAscii => text.to_ascii_uppercase(),
        Function::Host if !text.contains(['$', '{', '[']) => {
            let name =
                text.rsplit_once("://").or_else(|| text.rsplit_once('@')).map_or(text, |it| it.1);
            let name = name.split(['/', ':']).next().unwrap_or(name);
            if is_whole { name.trim_matches('.') } else { name }.to_ascii_lowercase()
        }
        _ => return None,
    };
    (meant != text).then(|| {
        let problem = analysed
            .finding_at(text, format!("`{}` never gives {}", function.name(), quoted(text)));
        analysed.offer(problem.help(format!("did you mean {}?", quoted(&meant))), text, &meant)
    })
}
