use super::*;
use crate::lint::written::bare_characters;

pub(super) const LINT: Code = Code {
    name: "unescaped-dot",
    severity: Severity::Warning,
    summary: "A pattern that lets a value through has a `.` where a dot was meant.",
    explanation: "\
        `.` is any character, so `@shop.test$` also takes `@shop-test`, and `api.shop.test` \
        takes `api-shop.test`, which anyone can register. Write `[.]`. The lint passes `.*`, \
        `.+` and the like, and a pattern that must not match.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "shop",
  "denied": ["shell"],
  "tools": [{
    "name": "search",
    "writes": false,
    "args": {
      "properties": {"site": {"type": "string", "pattern": "^docs.shop.test$"}},
      "required": ["site"]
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
      "properties": {"site": {"type": "string", "pattern": "^docs[.]shop[.]test$"}},
      "required": ["site"]
    }
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for written in context.written_patterns().iter().filter(|it| it.lets_through) {
        let pattern = written.pattern.written();
        // Between `\Q` and `\E` a dot is a dot.
        if pattern.contains(r"\Q") {
            continue;
        }
        let mut meant = pattern.to_owned();
        for (at, _) in bare_characters(pattern)
            .into_iter()
            .rev()
            .filter(|&(at, c)| c == '.' && is_separator(pattern, at))
        {
            meant.replace_range(at..=at, "[.]");
        }
        if meant != pattern {
            let message = format!("in the pattern {}, `.` is any character", quoted(pattern));
            let problem =
                finding(written.span(context), message).help(format!("write {}", quoted(&meant)));
            report.on_either(written.tool, written.offer(problem, &meant));
        }
    }
}

/// Whether the dot at this position stands between the parts of a name or of a number.
fn is_separator(pattern: &str, at: usize) -> bool {
    let (Some(before), Some(after)) = (pattern.get(..at), pattern.get(at + 1..)) else {
        return false;
    };
    let follows_part = before.ends_with(|c: char| c.is_alphanumeric() || ")]}+*".contains(c));
    let ends_label = after.starts_with(')')
        && !before.ends_with(['|', '('])
        && after.get(1..2).is_some_and(|it| "*+?{".contains(it));
    let leads_part = after.starts_with(|c: char| c.is_alphanumeric() || "([".contains(c))
        || after.starts_with(r"\d")
        || after.starts_with(r"\w");
    follows_part && (leads_part || ends_label)
}
