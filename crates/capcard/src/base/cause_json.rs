//! A cause as hosts serialise it. The shape is public, so it is kept apart from the type.

use compact_str::CompactString;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::ask_id::AskId;
use super::span::Span;
use super::verdict::{Cause, Check, Decision};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Cause")]
struct CauseJson {
    check: Check,
    decision: Decision,
    reason: CompactString,
    message: String,
    span: SpanJson,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    details: Vec<(String, String)>,
    /// It is empty unless the cause is an ask.
    identity: CompactString,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Span")]
struct SpanJson {
    start: u32,
    end: u32,
    line: u32,
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Span { start, end, line, file: _ } = self.span;
        let json = CauseJson {
            check: self.check(),
            decision: self.decision(),
            reason: self.reason().into(),
            message: self.message().to_owned(),
            span: SpanJson { start, end, line },
            file: self.file().map(str::to_owned),
            details: self.details().map(|(name, value)| (name.into(), value.into())).collect(),
            identity: self.ask_id().map_or("", AskId::as_str).into(),
        };
        json.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Cause {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let CauseJson { check, decision, reason, message, span, file, details, identity } =
            CauseJson::deserialize(input)?;
        let span = Span { start: span.start, end: span.end, line: span.line, file: 0 };
        let cause = match decision {
            Decision::Allow if reason == super::reason::OK => Self::passed(check, span),
            Decision::Allow => Self::warning(check, &reason, span),
            Decision::Deny => Self::deny(check, &reason, span, message),
            Decision::NeedsApproval => {
                let id = AskId::deserialize(serde_json::Value::from(identity.as_str()));
                Self::ask(check, &reason, span, message, id.map_err(D::Error::custom)?)
            }
        };
        Ok(details
            .iter()
            .fold(cause.in_file(file.as_deref()), |cause, (name, value)| cause.detail(name, value)))
    }
}

#[cfg(test)]
mod tests {
    use super::Cause;

    #[test]
    fn the_released_shape_is_read_and_written() {
        for text in [
            r#"{"check":"rule","decision":"allow","reason":"ok","message":"","span":{"start":1,"end":2,"line":3},"details":[],"identity":""}"#,
            r#"{"check":"rule","decision":"deny","reason":"big","message":"No.","span":{"start":1,"end":2,"line":3},"details":[["args.n","9"]],"identity":""}"#,
            r#"{"check":"permission","decision":"needs_approval","reason":"approval_required","message":"Wait.","span":{"start":1,"end":2,"line":3},"details":[],"identity":"permission"}"#,
        ] {
            let cause: Cause = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::to_string(&cause).unwrap(), text);
        }
    }
}
