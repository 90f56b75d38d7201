//! The explanations of load errors.

use super::Code;
use crate::Severity;

const fn error(name: &'static str, summary: &'static str, explanation: &'static str) -> Code {
    Code { name, severity: Severity::Error, summary, explanation, examples: None }
}

pub(super) const ALL: &[Code] = &[
    error(
        "unreadable",
        "The file cannot be read.",
        "Check the path and the file's permissions. `capcard lint` exits with 2 for this.",
    ),
    error(
        "encoding",
        "The file is not text in UTF-8 or UTF-16.",
        "It is binary, or in an encoding such as Windows-1252. Save it as UTF-8.",
    ),
    error(
        "syntax",
        "The text is not JSON or YAML that a card may use.",
        "JSON may have comments and trailing commas. In YAML, quote an expression that starts with \
         `!` or holds ` #`: YAML would read a tag or a comment there and change the rule.",
    ),
    error(
        "too-large",
        "The card, or a part of it, is past a limit.",
        "The message names the limit. An expression counts with its `let`s written out. A host can \
         raise the limits on size and depth with `Limits`.",
    ),
    error(
        "newer-format",
        "The card's `format` is higher than this capcard reads.",
        "Its other keys may mean something else, so nothing more is checked. Upgrade capcard.",
    ),
    error(
        "missing-file",
        "A base or a file of definitions cannot be read.",
        "The paths in `extends` and `definitions` start from the folder of the file that names them. \
         A card that is loaded from text needs each such file given with `CardLoader::file`.",
    ),
    error(
        "extends-cycle",
        "A file extends itself, directly or through others.",
        "Remove the entry that closes the cycle. A base need not name the cards that extend it.",
    ),
    error(
        "invalid-layer",
        "The files of a card do not go together, or a layer has what a layer cannot.",
        "At most one file has `tools`, and each has its own `name`. The others are layers, which only \
         add checks: they have no `loops`, `skills`, `definitions`, `instructions` or claims, and do \
         not read `seen`. A base that the host imposes is always a layer.",
    ),
    error(
        "empty-selection",
        "A glob or a group selects no tool.",
        "The check would look like protection and give none. Correct the entry or remove it. A glob or \
         a group never selects a denied tool. In a layer, selecting nothing is not an error.",
    ),
    error(
        "missing-definition",
        "A granted tool has neither `args` nor a definition.",
        "Its name is misspelt, or the server has dropped it. Correct it, remove it, renew the \
         definitions, or give it `args`.",
    ),
    error(
        "unknown-key",
        "An object has a key that cards do not have.",
        "A misspelt key would be a restriction that silently does nothing. Correct it or remove it.",
    ),
    error(
        "repeated-key",
        "An object has the same key twice.",
        "A reader might see one value while the gate used the other. Merge the two. `name` and \
         `assignment` count as one key.",
    ),
    error(
        "missing-key",
        "A key that is needed is not there.",
        "Some keys need others: a budget's `window` needs `per`, and `writes` on one tool, or \
         `tainted` on any, needs `writes` on every tool.",
    ),
    error(
        "invalid-value",
        "A value has the wrong type or form.",
        "The message says what is expected. A `reason` is in snake_case and is not a built-in one; \
         a duration is written as `90s`, `15m`, `24h` or `30d`.",
    ),
    error(
        "repeated-tool",
        "Two tools have the same name.",
        "Merge the entries. Rules that several tools share go in the card's own `rules`.",
    ),
    error(
        "granted-and-denied",
        "A granted tool also matches `denied`.",
        "Remove the tool, narrow the pattern, or give the tool `\"permission\": \"deny\"`.",
    ),
    error(
        "unknown-name",
        "Something names a tool, argument, field, fact, function or reason that is not there.",
        "An expression can read only what the card declares: arguments under `args`, facts under \
         `facts`, and `seen` lists under some tool's `remember`.",
    ),
    error(
        "unknown-argument",
        "`paths` or `urls` names an argument that `args` does not declare.",
        "Name a declared argument. `edits.path` reaches into objects and lists, and `name?` may be \
         absent.",
    ),
    error(
        "invalid-schema",
        "A JSON Schema is not valid, or has a keyword that would do nothing.",
        "Schemas are JSON Schema 2020-12, or draft-07 where `$schema` says so. `$ref` stays inside \
         the schema, patterns have no look-around, and keywords of your own start with `x-`.",
    ),
    error(
        "invalid-expression",
        "An expression does not parse, or misuses a function.",
        "Expressions are a small subset of CEL's syntax: `&&`, `||`, `!` and `==`, with strings in \
         either kind of quote.",
    ),
    error(
        "type-mismatch",
        "An expression combines values that can never go together.",
        "Expressions are checked against the schemas, and nothing is converted: \
         `args.amount > '100'` compares a number with a string.",
    ),
    error(
        "let-cycle",
        "A `let` uses itself, directly or through others.",
        "Each `let` is written out where it is used, so it cannot recur. `all`, `exists` and `map` \
         go through lists.",
    ),
    error(
        "invalid-claim",
        "A rule claims an argument that it cannot.",
        "A claimed argument is not checked against its schema until its claim, so no earlier rule \
         may read it. An argument is claimed once, and a path or a URL never.",
    ),
    error(
        "invalid-pattern",
        "A path pattern is not valid.",
        "Patterns are relative to the root, with `/` between folders, and have `*`, `**`, `?`, \
         `[…]` and `{…}`. They have no `..`, backslash or leading `!`.",
    ),
    error(
        "invalid-host",
        "An entry of `hostAllow` is not valid.",
        "Write `api.shop.test`, `*.shop.test` or `http://localhost:8080`. An entry grants a whole \
         host; a rule on the argument can narrow it to a path.",
    ),
    error(
        "ungoverned-list",
        "A path or host list governs no argument.",
        "The list would look like protection and give none. Name the arguments that it is for in \
         each tool's `paths` or `urls`.",
    ),
    error(
        "invalid-event",
        "An event in `tests` is not valid.",
        "Each event has one of `session`, `user`, `document`, `facts`, `skill`, `clock`, `tool`, \
         `call`, `approve`, `reject` and `redeem`.",
    ),
];
