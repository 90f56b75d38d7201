use super::*;
use crate::analysis::CHECKED_FORMATS;
use crate::analysis::keyword;
use crate::base::json::Kinds;
use crate::base::text::near_miss;
use crate::lint::names::is_in;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "misspelt-format",
    severity: Severity::Warning,
    summary: "A schema's `format` is nearly one that is checked, and so is ignored.",
    explanation: "\
        JSON Schema ignores a format that it does not know, so with `e-mail`, `url` or \
        `datetime` any text fits. The lint passes names that are like no known one, such as \
        `int64` or `password`, which generators write as notes.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {
      "properties": {"author": {"type": "string", "format": "e-mail"}},
      "required": ["author"]
    }
  }]
}"#;

const MENDED: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {
      "properties": {"author": {"type": "string", "format": "email"}},
      "required": ["author"]
    }
  }]
}"#;

/// Formats of their own, though a letter away from a known one.
const OTHERS: &str = "ulid cuid urn mime data name rate";
/// Each known format, with other words for it.
const SYNONYMS: [(&str, &str); 6] = [
    ("email", "mail emailaddress"),
    ("uri", "url link httpurl"),
    ("date-time", "timestamp iso8601 rfc3339 isodatetime"),
    ("hostname", "host domain fqdn"),
    ("uuid", "guid uuidv4"),
    ("ipv4", "ip ipaddress"),
];

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for (tool, schema, shape) in
        context.written_shapes().filter(|it| it.2.kinds.meets(Kinds::STRING))
    {
        let format = keyword(schema, shape, "format").and_then(|it| it.as_str());
        let Some(format) = format.filter(|it| !is_in(it, CHECKED_FORMATS) && !is_in(it, OTHERS))
        else {
            continue;
        };
        let letters = format.to_lowercase().replace(['-', '_', ' '], "");
        let synonym = SYNONYMS.iter().find(|it| is_in(&letters, it.1)).map(|it| it.0);
        let Some(meant) = synonym.or_else(|| near_miss(format, CHECKED_FORMATS.split(' '))) else {
            continue;
        };
        let (span, title) = (context.keyword(shape, "format"), format!("write {}", quoted(meant)));
        let problem =
            finding(span, format!("the format {} is unknown, so it is ignored", quoted(format)))
                .label("any text fits this")
                .help(format!("did you mean {}?", quoted(meant)));
        let edits = [Edit::Set { value: span, to: meant.into() }];
        let is_certain = letters == meant.replace('-', "");
        report.on_either(
            tool,
            if is_certain { problem.fix(title, edits) } else { problem.suggestion(title, edits) },
        );
    }
}
