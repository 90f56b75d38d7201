//! Decimal arithmetic that fails where `rust_decimal` would round or panic.

use std::cmp::Ordering;

use compact_str::{CompactString, ToCompactString};
use rust_decimal::Decimal;

/// The places kept of a quotient that does not end.
const QUOTIENT_PLACES: u32 = 18;

#[inline]
pub(crate) fn compare(a: Decimal, b: Decimal) -> Ordering {
    if a.scale() == b.scale() { a.mantissa().cmp(&b.mantissa()) } else { a.cmp(&b) }
}

#[inline]
pub(crate) fn add(a: Decimal, b: Decimal) -> Option<Decimal> {
    match i64::try_from(a.mantissa() + b.mantissa()) {
        Ok(digits) if a.scale() == b.scale() => Decimal::try_new(digits, a.scale()).ok(),
        _ => add_rescaling(a, b),
    }
}

fn add_rescaling(a: Decimal, b: Decimal) -> Option<Decimal> {
    let sum = a.checked_add(b)?;
    let kept_places = sum.scale() >= a.scale().max(b.scale());
    (kept_places || (sum.checked_sub(a) == Some(b) && sum.checked_sub(b) == Some(a))).then_some(sum)
}

pub(super) fn multiply(a: Decimal, b: Decimal) -> Option<Decimal> {
    let (a, b) = (a.normalize(), b.normalize());
    let (mut digits, mut scale) = (a.mantissa().checked_mul(b.mantissa())?, a.scale() + b.scale());
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    Decimal::try_from_i128_with_scale(digits, scale).ok()
}

pub(super) fn divide(a: Decimal, b: Decimal) -> Option<Decimal> {
    let quotient = a.checked_div(b)?;
    let is_exact = multiply(quotient, b) == Some(a);
    Some(if is_exact { quotient } else { quotient.round_dp(QUOTIENT_PLACES) })
}

/// With no zeros at the end of a fraction.
pub(super) fn to_text(number: Decimal) -> CompactString {
    match i64::try_from(number.mantissa()) {
        Ok(whole) if number.scale() == 0 => whole.to_compact_string(),
        _ => number.normalize().to_compact_string(),
    }
}

/// `digits` times ten to the power `exponent`.
pub(super) fn shift(digits: Decimal, exponent: i32) -> Option<Decimal> {
    let factor = match u32::try_from(exponent) {
        Ok(zeros) => Decimal::try_from_i128_with_scale(10_i128.checked_pow(zeros)?, 0),
        Err(_) => Decimal::try_new(1, exponent.unsigned_abs()),
    };
    multiply(digits, factor.ok()?)
}
