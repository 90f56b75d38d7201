use super::*;
use crate::lint::names::is_in;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "write-marked-read",
    severity: Severity::Warning,
    summary: "A tool is named like a write, and has `\"writes\": false`.",
    explanation: "\
        A read skips the check on where its instruction came from, and runs on read-only \
        loops and in dry runs. Sending data out counts as a write. The lint goes by the verb \
        in the name: `delete_…`, `send_…`, `update_…` and the like.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": false,
    "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "mail",
  "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": true,
    "args": {"properties": {"to": {"type": "string"}}, "required": ["to"]}
  }]
}"#;

const WRITES: &str = "add append apply approve assign cancel clear create deactivate delete deploy \
    destroy disable dismiss drop edit enable erase grant insert install invite kill manage mark \
    modify move overwrite pay publish purge put reject remove rename replace reschedule reserve \
    reset restart revoke save sell send set submit terminate truncate uninstall unsubscribe \
    update upload upsert wipe withdraw write buy";
/// Also nouns: `refund_status` and `merge_request_diff` are reads.
const WRITES_OR_NOUNS: &str = "archive book charge close commit copy deposit fork merge patch post \
    purchase push refund reply schedule share transfer";
const WRITES_IF_FIRST: &str = "exchange execute issue make mkdir place process return rm rmdir";
const READS: &str = "get list read search find fetch show view check lookup look query describe \
    preview estimate calculate validate count is has can";
const REPORTS: &str = "status history details info log logs diff summary policy stats preview";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for GrantedTool { tool, .. } in context.granted.iter().filter(|it| !it.tool.writes) {
        let words = Words::of(tool.name());
        let Some(verb) = writing_verb(&words) else { continue };
        let message =
            format!("{} is named like a write, but is marked as a read", quoted(tool.name()));
        let problem = finding(tool.writes_span, message)
            .also(tool.name.span, format!("{} changes something or sends it out", quoted(verb)))
            .help("set `writes` to `true`")
            .suggestion(
                "set `writes` to `true`",
                [Edit::Set { value: tool.writes_span, to: true.into() }],
            );
        report.on_tool(tool, problem);
    }
}

/// The first verb, which may follow a prefix, as in `github_delete_file`.
fn writing_verb(words: &Words) -> Option<&str> {
    let reports = words.ends_in(REPORTS) || words.ends_in(READS);
    let first = words.iter().next()?;
    if is_in(first, WRITES) || (is_in(first, WRITES_IF_FIRST) && !reports && !words.has(READS)) {
        return Some(first);
    }
    let is_verb = |word: &&str| [WRITES, WRITES_OR_NOUNS, READS].iter().any(|it| is_in(word, it));
    words.iter().find(is_verb).filter(|verb| !is_in(verb, READS) && !reports)
}
