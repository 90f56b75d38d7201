//! Finds the one name and the arguments in a call, whichever shape it has.

use std::borrow::Cow;
use std::mem::replace;

use serde_json::Value;

use super::{Call, Form};
use crate::Limits;
use crate::base::json::{self, Json, Member, Members, Object, ParseError};

/// The levels that a provider's shape puts around the arguments.
const ENVELOPE_DEPTH: usize = 4;

pub(crate) struct Request<'a> {
    pub(crate) name: Cow<'a, str>,
    /// Not always an object.
    pub(crate) arguments: Result<Json<'a>, CallError>,
    /// It has no arguments, but a key that may have been meant for them.
    pub(crate) has_stray_key: bool,
}

/// Why some text is not a call, or not its arguments.
#[derive(Debug)]
pub(crate) enum CallError {
    /// Holds no value from the call.
    Malformed(Cow<'static, str>),
    TooLarge,
    NumberOutOfRange,
}

impl From<ParseError> for CallError {
    fn from(error: ParseError) -> Self {
        match error {
            ParseError::TooDeep => Self::TooLarge,
            ParseError::NumberOutOfRange => Self::NumberOutOfRange,
            ParseError::CutOff | ParseError::Malformed(_) => {
                Self::Malformed(error.to_string().into())
            }
        }
    }
}

impl From<json::TooLarge> for CallError {
    fn from(_: json::TooLarge) -> Self {
        Self::TooLarge
    }
}

fn malformed<T>(why: &'static str) -> Result<T, CallError> {
    Err(CallError::Malformed(why.into()))
}

impl Call<'_> {
    #[inline]
    pub(crate) fn read(&self, limits: &Limits) -> Result<Request<'_>, CallError> {
        if let Form::Text(text) = &self.form
            && text.len() <= limits.call_bytes
            && let Some((name, arguments)) = json::parse_plain_call(text, limits.call_depth)
            && !name.is_empty()
        {
            return Ok(Request { name, arguments: Ok(arguments), has_stray_key: false });
        }
        self.read_any_shape(limits)
    }

    fn read_any_shape(&self, limits: &Limits) -> Result<Request<'_>, CallError> {
        let (depth, bytes) = (limits.call_depth + ENVELOPE_DEPTH, limits.call_bytes);
        let of_text = |text| read_text(text, depth, bytes);
        let mut request = match &self.form {
            Form::Text(text) => of_text(text)?,
            Form::Json(call) => match &**call {
                Value::String(text) => of_text(text)?,
                call => open_value(Json::borrow(call, depth, bytes)?, true)?,
            },
            Form::Parts(name, arguments) => {
                let room = bytes.checked_sub(name.len()).ok_or(CallError::TooLarge)?;
                let arguments = Json::borrow(arguments, depth, room).map_err(Into::into);
                Request { name: Cow::Borrowed(name), arguments, has_stray_key: false }
            }
        };
        if let Ok(arguments) = &mut request.arguments
            && let Err(flaw) = unwrap(arguments, limits.call_depth)
        {
            request.arguments = Err(flaw);
        }
        Ok(request)
    }
}

/// Keys of providers' calls that never hold arguments.
#[rustfmt::skip]
const BOOKKEEPING: [&str; 17] = [
    "id", "call_id", "toolUseId", "index", "status", "source", "_meta", "jsonrpc", "method",
    "caller", "task", "inputResponses", "requestState", "thoughtSignature", "thought_signature",
    "willContinue", "will_continue",
];

const NOT_AN_OBJECT: &str = "it is not a JSON object";

fn read_text(text: &str, depth: usize, bytes: usize) -> Result<Request<'_>, CallError> {
    if text.len() > bytes {
        return Err(CallError::TooLarge);
    }
    let mut members = Members::new();
    match json::parse_members(text, depth, &mut members)? {
        true => open(&mut members, true),
        false => malformed(NOT_AN_OBJECT),
    }
}

fn open_value(call: Json<'_>, may_wrap: bool) -> Result<Request<'_>, CallError> {
    let Json::Object(call) = call else { return malformed(NOT_AN_OBJECT) };
    open(&mut call.into_members(), may_wrap)
}

/// Keys that carry nothing to decide on, such as ids, are passed over. One that might hold the
/// arguments never is: the call would run on its defaults.
fn open<'a>(call: &mut [Member<'a>], may_wrap: bool) -> Result<Request<'a>, CallError> {
    let (mut name, mut arguments, mut wrapped, mut namespace) = (None, None, None, None);
    let names_mcp =
        |(key, value): &Member<'_>| key == "method" && value.as_str() == Some("tools/call");
    let is_mcp = may_wrap && call.iter().any(names_mcp);
    let mut has_unknown_key = false;
    for (key, value) in call {
        let (slot, repeated) = match (&**key, &*value) {
            (_, Json::Null) => continue,
            ("arguments" | "args" | "input", Json::String(text)) if is_null(text) => continue,
            ("name" | "tool", _) => (&mut name, "it has two names"),
            ("arguments" | "args" | "input", _) => (&mut arguments, "it has two sets of arguments"),
            ("function" | "functionCall" | "function_call" | "toolUse", _) => {
                (&mut wrapped, "it has two names")
            }
            ("params", _) if is_mcp => (&mut wrapped, "it has two names"),
            ("namespace" | "toolset_name", _) => (&mut namespace, "it has two namespaces"),
            ("parameters" | "params", _) => return malformed("its arguments go under `arguments`"),
            ("type", kind) => match kind.as_str() {
                Some("function" | "function_call" | "tool_use" | "tool_call") => continue,
                _ => return malformed("its `type` is not that of a function call"),
            },
            ("status", status) if status.as_str() != Some("completed") => {
                return malformed("it is not complete");
            }
            ("willContinue" | "will_continue", Json::Bool(true))
            | ("partialArgs" | "partial_args", _) => return malformed("it is not complete"),
            ("method", _) if may_wrap && !is_mcp => {
                return malformed("its `method` is not `tools/call`");
            }
            (key, _) => {
                has_unknown_key |= !BOOKKEEPING.contains(&key);
                continue;
            }
        };
        if slot.replace(value).is_some() {
            return malformed(repeated);
        }
    }
    let take = |value: &mut Json<'a>| replace(value, Json::Null);
    let mut request = match (name, wrapped) {
        (Some(_), Some(_)) => return malformed("it has two names"),
        (Some(Json::String(name)), None) if !name.is_empty() => {
            let name = replace(name, Cow::Borrowed(""));
            let has_stray_key = has_unknown_key && arguments.is_none();
            Request { name, arguments: Ok(arguments.map_or(Json::Null, take)), has_stray_key }
        }
        (None, Some(_)) if arguments.is_some() => return malformed("it has two sets of arguments"),
        (None, Some(inner)) if may_wrap => {
            let mut request = open_value(take(inner), false)?;
            request.has_stray_key |= has_unknown_key && matches!(request.arguments, Ok(Json::Null));
            request
        }
        _ => return malformed("it has no tool name"),
    };
    match namespace {
        None => {}
        Some(Json::String(space)) if space.is_empty() => {}
        Some(Json::String(space)) => request.name = format!("{space}.{}", request.name).into(),
        Some(_) => return malformed("its namespace is not a string"),
    }
    Ok(request)
}

/// Reads arguments that are left out, or sent as a string.
fn unwrap(arguments: &mut Json<'_>, depth: usize) -> Result<(), CallError> {
    *arguments = match &*arguments {
        Json::Null => Json::Object(Object::default()),
        Json::String(text) if text.is_empty() || is_null(text) => Json::Object(Object::default()),
        Json::String(text) => json::parse(text, depth)?.into_owned(),
        other if other.depth() > depth => return Err(CallError::TooLarge),
        _ => return Ok(()),
    };
    Ok(())
}

/// Some providers encode the arguments as text even when there are none.
fn is_null(text: &str) -> bool {
    text.trim_matches([' ', '\t', '\n', '\r']) == "null"
}
