//! JSON numbers, with one form for each value.

use std::fmt;

use rust_decimal::Decimal;

/// A whole number is never a `Float` unless it is past 64 bits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Number {
    Int(i64),
    /// Above `i64::MAX`.
    Big(u64),
    Float(f64),
}

/// Below this, a decimal and its nearest double name each other.
const EXACT: f64 = 1e15;

impl Number {
    pub(crate) fn from_f64(n: f64) -> Self {
        if n.abs() < EXACT {
            let whole = n as i64;
            return if whole as f64 == n { Self::Int(whole) } else { Self::Float(n) };
        }
        let shortest = n.to_string();
        let integer = shortest.parse().map(Self::Int).or_else(|_| shortest.parse().map(Self::Big));
        integer.unwrap_or(Self::Float(n))
    }

    /// Reads a JSON number; `None` if it is past the range of a double.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let integer = text.parse().map(Self::Int).or_else(|_| text.parse().map(Self::Big));
        integer
            .ok()
            .or_else(|| text.parse().ok().filter(|n: &f64| n.is_finite()).map(Self::from_f64))
    }

    pub(crate) fn from_serde(n: &serde_json::Number) -> Self {
        (n.as_i64().map(Self::Int))
            .or_else(|| n.as_u64().map(Self::Big))
            .unwrap_or_else(|| Self::from_f64(n.as_f64().unwrap_or(f64::MAX)))
    }

    pub(crate) fn to_serde(self) -> serde_json::Number {
        match self {
            Self::Int(n) => n.into(),
            Self::Big(n) => n.into(),
            Self::Float(n) => serde_json::Number::from_f64(n).unwrap_or_else(|| 0.into()),
        }
    }

    pub(crate) fn as_f64(self) -> f64 {
        match self {
            Self::Int(n) => n as f64,
            Self::Big(n) => n as f64,
            Self::Float(n) => n,
        }
    }

    pub(crate) fn is_past_64_bits(self) -> bool {
        matches!(self, Self::Float(n) if n.abs() >= 9e18)
    }

    /// The shortest decimal that reads back as this number; `None` if it needs over 28 digits.
    #[inline]
    pub(crate) fn to_decimal(self) -> Option<Decimal> {
        match self {
            Self::Int(n) => Decimal::try_new(n, 0).ok(),
            Self::Big(n) => Some(n.into()),
            Self::Float(n) => shortest_decimal(n),
        }
    }
}

#[inline(never)]
fn shortest_decimal(n: f64) -> Option<Decimal> {
    // Amounts of money have few places, so formatting is rarely needed.
    for (scale, factor) in [(1, 1e1), (2, 1e2), (3, 1e3), (4, 1e4)] {
        let digits = (n * factor + 0.5_f64.copysign(n)) as i64;
        if (digits as f64).abs() < EXACT && digits as f64 / factor == n {
            return Decimal::try_new(digits, scale).ok();
        }
    }
    Decimal::from_str_exact(&n.to_string()).ok()
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(n) => n.fmt(f),
            Self::Big(n) => n.fmt(f),
            Self::Float(n) => n.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_the_shortest_that_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let digits = random.i64(..) >> random.u32(0..63);
            let n = digits as f64 / 10_f64.powi(random.i32(0..8));
            let decimal = Number::from_f64(n).to_decimal().unwrap();
            assert_eq!(decimal.to_string(), n.to_string());
        }
    }

    #[test]
    fn whole_numbers_have_one_form() {
        assert_eq!(Number::parse("2.0"), Some(Number::Int(2)));
        assert_eq!(Number::parse("-0.0"), Some(Number::Int(0)));
        assert_eq!(Number::parse("1e19"), Some(Number::Big(10_000_000_000_000_000_000)));
        assert!(Number::parse("18446744073709551616").unwrap().is_past_64_bits());
        assert!(Number::parse("-9223372036854775809").unwrap().is_past_64_bits());
        assert_eq!(Number::parse("1e999"), None);
    }
}
