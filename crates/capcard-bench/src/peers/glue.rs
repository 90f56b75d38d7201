//! What the policy engines share.
//!
//! A call is read once, borrowed, into whatever values an engine wants. Like capcard, an engine
//! does not know at compile time which arguments a tool has. Unlike it, none checks a schema or
//! reads a clock, and each is handed the day's refunds as a constant.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

pub const TOOLS: [&str; 2] = ["issue_refund", "lookup_order"];

#[derive(Deserialize)]
pub struct Call<'a> {
    pub name: &'a str,
    #[serde(borrow, deserialize_with = "members")]
    pub arguments: Vec<(&'a str, Scalar<'a>)>,
}

pub enum Scalar<'a> {
    Text(&'a str),
    Number(f64),
}

/// The engines give a reason, from which the decision follows.
pub fn show_reason(reason: &str, show: &mut dyn FnMut(&str, &str)) -> crate::Result<()> {
    let decision = match reason {
        "ok" => "allow",
        "over_limit" | "daily_limit" => "needs_approval",
        _ => "deny",
    };
    show(decision, reason);
    Ok(())
}

fn members<'de, D: Deserializer<'de>>(reader: D) -> Result<Vec<(&'de str, Scalar<'de>)>, D::Error> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(&'de str, Scalar<'de>)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    reader.deserialize_map(Members)
}

/// Written out, since `untagged` would buffer each value and build an error for each miss.
impl<'de: 'a, 'a> Deserialize<'de> for Scalar<'a> {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        struct Any;

        impl<'de> Visitor<'de> for Any {
            type Value = Scalar<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a number")
            }

            fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
                Ok(Scalar::Text(text))
            }

            fn visit_f64<E>(self, number: f64) -> Result<Self::Value, E> {
                Ok(Scalar::Number(number))
            }

            fn visit_i64<E>(self, number: i64) -> Result<Self::Value, E> {
                Ok(Scalar::Number(number as f64))
            }

            fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
                Ok(Scalar::Number(number as f64))
            }
        }

        reader.deserialize_any(Any)
    }
}
