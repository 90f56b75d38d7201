//! The event format of transcripts, recordings and a card's `tests`.

mod members;
mod recorder;
mod writer;

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use self::members::Members;
pub(crate) use self::recorder::{Place, Recorder};
pub(crate) use self::writer::{RecordingEntry, TextEvent, is_recordable};
use crate::base::narrowing::Narrowing;
use crate::base::text::{listed, quoted};
use crate::base::time::Moment;
use crate::base::tool_selection::ToolSelection;
use crate::{Decision, Trust};

/// One line of a transcript.
///
/// ```
/// let event: capcard::replay::Event = r#"{"tool": "search", "arguments": {"q": "tea"}}"#.parse()?;
/// assert!(event.is_call());
/// # Ok::<(), capcard::replay::EventError>(())
/// ```
#[derive(Debug, Clone)]
pub struct Event {
    pub(crate) kind: Kind,
    pub(crate) expect: Option<Expectation>,
    /// What a sub-agent that makes this call, or redeems this answer, has given up.
    pub(crate) child: Option<Narrowing>,
    /// Earlier calls on its lock whose outcome is unknown, and that nobody has settled.
    pub(crate) unknown_calls: Vec<String>,
    /// The approvals that its ticket gets before the event's own answer.
    pub(crate) votes: Vec<NamedAnswer>,
    note: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Session(Opening),
    User(String),
    Document,
    Facts(Value),
    Skill(String),
    Clock(Moment),
    Call(RecordedCall),
    Answer(RecordedAnswer),
}

/// What stands in for a handler.
#[derive(Debug, Clone)]
pub(crate) enum Ending {
    Output(Value),
    Failed(String),
    /// An `error` that is an object with `"nothing_happened": true`.
    NothingHappened(String),
}

/// Who gives an answer.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NamedAnswer {
    pub(crate) by: String,
    #[serde(default)]
    pub(crate) roles: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct RecordedAnswer {
    pub(crate) label: String,
    /// `None` redeems the ticket with no answer.
    pub(crate) approves: Option<bool>,
    /// `None` for an answer with no name.
    pub(crate) person: Option<NamedAnswer>,
    /// In place of the call's own.
    pub(crate) ending: Option<Ending>,
    /// The label of the new ticket, if the call asks again.
    pub(crate) next_label: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Opening {
    pub(crate) id: Option<String>,
    pub(crate) trust: Option<Trust>,
    pub(crate) facts: Option<Value>,
    pub(crate) on_loop: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct RecordedCall {
    /// As the model emitted it, so that what is wrong with it is the gate's to find.
    pub(crate) text: String,
    pub(crate) source: Option<String>,
    pub(crate) ending: Option<Ending>,
    /// Whether a person approves, if asked.
    pub(crate) answer: Option<bool>,
    /// The label of a ticket that a person approved before the call.
    pub(crate) approved: Option<String>,
    pub(crate) label: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Expectation {
    pub(crate) decision: Decision,
    pub(crate) reason: Option<String>,
    /// All of them, in their order.
    pub(crate) warnings: Option<Vec<String>>,
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.decision.fmt(f)?;
        if let Some(reason) = &self.reason {
            write!(f, " with the reason {}", quoted(reason))?;
        }
        match self.warnings.as_deref() {
            None => Ok(()),
            Some([]) => f.write_str(" and no warning"),
            Some(warnings) => {
                write!(f, " and the warnings {}", listed(warnings.iter().map(String::as_str)))
            }
        }
    }
}

/// Why a line is not an event.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EventError(String);

const KINDS: [&str; 11] = [
    "session", "user", "document", "facts", "skill", "clock", "tool", "call", "approve", "reject",
    "redeem",
];
const REDEMPTION_KEYS: [&str; 6] = ["result", "error", "as", "expect", "child", "unknownCalls"];
const CALL_KEYS: [&str; 10] = [
    "source",
    "result",
    "error",
    "answer",
    "approved",
    "as",
    "expect",
    "child",
    "unknownCalls",
    "votes",
];

impl Event {
    /// Whether it is a call.
    pub fn is_call(&self) -> bool {
        matches!(self.kind, Kind::Call(_))
    }

    /// Its `note`.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }
}

impl FromStr for Event {
    type Err = EventError;

    fn from_str(text: &str) -> Result<Self, EventError> {
        let event = Members::parse("an event", text)?;
        let mut kinds = KINDS.into_iter().filter(|kind| event.raw(kind).is_some());
        let key = match (kinds.next(), kinds.next()) {
            (Some(key), None) => key,
            (Some(a), Some(b)) => {
                return Err(EventError(format!("one event cannot have both `{a}` and `{b}`")));
            }
            (None, _) => {
                let hint = match event.raw("name") {
                    Some(_) => "; a call as the model emitted it goes under `call`",
                    None => "",
                };
                let (kinds, found) = (listed(KINDS), listed(event.keys()));
                let found = if found.is_empty() { "no key".to_owned() } else { found };
                let message = format!("an event needs one of {kinds}, and this has {found}{hint}");
                return Err(EventError(message));
            }
        };
        let mut known = vec![key, "note"];
        match key {
            "tool" => known.extend(CALL_KEYS.into_iter().chain(["arguments"])),
            "call" => known.extend(CALL_KEYS),
            "approve" => known.extend(REDEMPTION_KEYS.into_iter().chain(["by", "roles", "votes"])),
            "redeem" => known.extend(REDEMPTION_KEYS),
            "reject" => known.extend(["by", "roles", "expect", "child", "unknownCalls"]),
            _ => {}
        }
        event.allow_only(&format!("a `{key}` event"), &known)?;
        let expect = event.given("expect").map(expectation).transpose()?;
        let note = event.text("note").unwrap_or_else(|_| event.raw("note").map(str::to_owned));
        let child = event.given("child").map(narrowing).transpose()?;
        let unknown_calls = event.typed("unknownCalls", "a list of labels")?.unwrap_or_default();
        let votes = event.typed("votes", "a list of `{by, roles?}`")?.unwrap_or_default();
        Ok(Self { kind: kind(key, &event)?, expect, child, unknown_calls, votes, note })
    }
}

fn kind(key: &str, event: &Members<'_>) -> Result<Kind, EventError> {
    let text = || event.text(key)?.ok_or_else(|| EventError(format!("`{key}` must be a string")));
    Ok(match key {
        "session" => Kind::Session(opening(event.raw(key).unwrap_or_default())?),
        "user" => Kind::User(text()?),
        "document" => text().map(|_| Kind::Document)?,
        "facts" => Kind::Facts(facts(event)?.ok_or_else(not_an_object)?),
        "skill" => Kind::Skill(text()?),
        "clock" => {
            let time = text()?;
            Kind::Clock(Moment::parse(&time).ok_or_else(|| {
                let wanted = "an RFC 3339 time, such as `2030-01-01T09:00:00Z`";
                EventError(format!("`clock` must be {wanted}, not {}", quoted(&time)))
            })?)
        }
        "approve" | "reject" | "redeem" => Kind::Answer(RecordedAnswer {
            label: text()?,
            approves: (key != "redeem").then_some(key == "approve"),
            person: person(event)?,
            ending: ending(event)?,
            next_label: event.text("as")?,
        }),
        _ => Kind::Call(call(event)?),
    })
}

fn person(event: &Members<'_>) -> Result<Option<NamedAnswer>, EventError> {
    match (event.text("by")?, event.typed("roles", "a list of names")?) {
        (None, Some(_)) => {
            Err(EventError("`roles` needs `by`: an answer with no name has none".into()))
        }
        (by, roles) => Ok(by.map(|by| NamedAnswer { by, roles: roles.unwrap_or_default() })),
    }
}

fn opening(text: &str) -> Result<Opening, EventError> {
    let session = Members::parse("`session`", text)?;
    session.allow_only("`session`", &["id", "trust", "facts", "loop"])?;
    Ok(Opening {
        id: session.text("id")?,
        trust: session.word("trust", &[("stated", Trust::Stated), ("tracked", Trust::Tracked)])?,
        facts: facts(&session)?,
        on_loop: session.text("loop")?,
    })
}

fn narrowing(text: &str) -> Result<Narrowing, EventError> {
    let child = Members::parse("`child`", text)?;
    child.allow_only("`child`", &["tools", "readOnly", "loops"])?;
    Ok(Narrowing {
        tools: child
            .typed("tools", "a list of names")?
            .map_or(ToolSelection::All, ToolSelection::Only),
        read_only: child.typed("readOnly", "true or false")?.unwrap_or_default(),
        loops: child.typed("loops", "a list of names")?.unwrap_or_default(),
    })
}

fn not_an_object() -> EventError {
    EventError("`facts` must be an object".into())
}

fn facts(owner: &Members<'_>) -> Result<Option<Value>, EventError> {
    match owner.value("facts")? {
        None | Some(Value::Null) => Ok(None),
        Some(facts @ Value::Object(_)) => Ok(Some(facts)),
        Some(_) => Err(not_an_object()),
    }
}

fn call(event: &Members<'_>) -> Result<RecordedCall, EventError> {
    let text = match (event.raw("tool"), event.raw("call").unwrap_or_default()) {
        (Some(name), _) => {
            let arguments = event.raw("arguments").unwrap_or("null");
            format!(r#"{{"name":{name},"arguments":{arguments}}}"#)
        }
        (None, call) => serde_json::from_str(call).unwrap_or_else(|_| call.to_owned()),
    };
    let answer = event.word("answer", &[("approve", true), ("reject", false)])?;
    Ok(RecordedCall {
        text,
        source: event.text("source")?,
        ending: ending(event)?,
        answer,
        approved: event.text("approved")?,
        label: event.text("as")?,
    })
}

fn ending(event: &Members<'_>) -> Result<Option<Ending>, EventError> {
    let error = event.text("error").map(|text| text.map(Ending::Failed)).unwrap_or_else(|_| {
        let raw = event.raw("error")?;
        let flag = Members::parse("`error`", raw).ok().and_then(|it| it.raw("nothing_happened"));
        let ending = if flag == Some("true") { Ending::NothingHappened } else { Ending::Failed };
        Some(ending(raw.to_owned()))
    });
    match (event.value("result")?, error) {
        (None | Some(Value::Null), Some(error)) => Ok(Some(error)),
        (Some(_), Some(_)) => {
            Err(EventError("a call cannot have both `result` and `error`".into()))
        }
        (result, None) => Ok(result.map(Ending::Output)),
    }
}

fn expectation(text: &str) -> Result<Expectation, EventError> {
    let expect = Members::parse("`expect`", text)?;
    expect.allow_only("`expect`", &["decision", "reason", "warnings"])?;
    let decisions = [Decision::Allow, Decision::Deny, Decision::NeedsApproval];
    let decision = expect.word("decision", &decisions.map(|it| (it.as_str(), it)))?;
    let decision = decision.ok_or_else(|| EventError("`expect` needs `decision`".into()))?;
    let warnings = expect.typed("warnings", "a list of reasons")?;
    Ok(Expectation { decision, reason: expect.text("reason")?, warnings })
}
