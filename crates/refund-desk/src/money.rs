//! Money: dollars on the card and for the model, cents in the database.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// An amount of at most 15 digits, all of which a JSON number in dollars holds exactly.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cents(pub(crate) i64);

impl Cents {
    /// `None` for what is negative, too large or not whole cents: money is never rounded.
    pub(crate) fn from_dollars(dollars: f64) -> Option<Self> {
        let cents = (dollars * 100.0).round();
        let is_exact = (0.0..1e15).contains(&cents) && cents / 100.0 == dollars;
        is_exact.then_some(Self(cents as i64))
    }
}

impl FromStr for Cents {
    type Err = &'static str;

    fn from_str(dollars: &str) -> Result<Self, Self::Err> {
        let cents = dollars.parse().ok().and_then(Self::from_dollars);
        cents.ok_or("an amount is dollars and whole cents, such as 80 or 19.99")
    }
}

/// An amount is written in dollars, as the card and the model expect.
impl Serialize for Cents {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 % 100 {
            0 => out.serialize_i64(self.0 / 100),
            _ => out.serialize_f64(self.0 as f64 / 100.0),
        }
    }
}

impl fmt::Display for Cents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("${}.{:02}", self.0 / 100, self.0 % 100))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cents_survive_json() {
        for cents in (0..20_000).chain(999_999_999_990_000..1_000_000_000_000_000).map(Cents) {
            assert_eq!(serde_json::to_string(&cents).unwrap().parse(), Ok(cents));
        }
    }

    #[test]
    fn nothing_is_rounded() {
        for dollars in ["0.001", "19.999", "-1", "1e13", "NaN", "inf", "$5", ""] {
            assert!(dollars.parse::<Cents>().is_err(), "{dollars}");
        }
    }
}
