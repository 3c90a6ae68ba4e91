//! The exact decimal arithmetic behind `addf` and its like, which is why `addf 0.1 0.2` is 0.3.

use dashu_int::IBig;
use dashu_int::ops::{Abs, BitTest};

use crate::error::Fallible;
use crate::go::float::Digits;

/// The decimal places that a quotient keeps.
const QUOTIENT_PLACES: i32 = 16;
/// Several times what any one float64 needs.
const MAX_DIGITS: usize = 4000;

/// `coefficient * 10^exponent`.
pub(super) struct Decimal {
    coefficient: IBig,
    exponent: i32,
}

impl Decimal {
    pub(super) fn new(number: f64) -> Fallible<Decimal> {
        if !number.is_finite() {
            return Err(format!("cannot calculate with {number}"));
        }
        let Digits { digits, exponent } = Digits::shortest(number.abs());
        let magnitude = digits
            .bytes()
            .fold(0, |total, digit| total * 10 + i64::from(digit - b'0'));
        let coefficient = if number < 0.0 { -magnitude } else { magnitude }.into();
        Ok(Decimal {
            coefficient,
            exponent: exponent + 1 - digits.len() as i32,
        })
    }

    pub(super) fn to_float(&self) -> f64 {
        format!("{}e{}", self.coefficient, self.exponent)
            .parse()
            .unwrap_or(f64::NAN)
    }

    /// The steps that one more operation on this number takes.
    pub(super) fn cost(&self) -> Fallible<usize> {
        let digits = self.coefficient.bit_len() / 3 + self.exponent.unsigned_abs() as usize;
        if digits > MAX_DIGITS {
            return Err(format!(
                "the result is beyond the limit of {MAX_DIGITS} digits"
            ));
        }
        Ok(1 + digits / 16)
    }

    /// The coefficient for an `exponent` that is no larger than this number's.
    fn scaled_to(self, exponent: i32) -> IBig {
        self.coefficient * IBig::from(10).pow(self.exponent.abs_diff(exponent) as usize)
    }

    pub(super) fn add(self, other: Decimal) -> Fallible<Decimal> {
        let exponent = self.exponent.min(other.exponent);
        Ok(Decimal {
            coefficient: self.scaled_to(exponent) + other.scaled_to(exponent),
            exponent,
        })
    }

    pub(super) fn subtract(self, other: Decimal) -> Fallible<Decimal> {
        self.add(Decimal {
            coefficient: -other.coefficient,
            ..other
        })
    }

    pub(super) fn multiply(self, other: Decimal) -> Fallible<Decimal> {
        Ok(Decimal {
            coefficient: self.coefficient * other.coefficient,
            exponent: self.exponent + other.exponent,
        })
    }

    /// Halves round away from zero.
    pub(super) fn divide(mut self, other: Decimal) -> Fallible<Decimal> {
        if other.coefficient.is_zero() {
            return Err("decimal division by 0".into());
        }
        self.exponent += QUOTIENT_PLACES;
        let exponent = self.exponent.min(other.exponent);
        let sign = self.coefficient.signum() * other.coefficient.signum();
        let dividend = self.scaled_to(exponent).abs();
        let divisor = other.scaled_to(exponent).abs();
        Ok(Decimal {
            coefficient: sign * ((dividend * 2 + &divisor) / (divisor * 2)),
            exponent: -QUOTIENT_PLACES,
        })
    }
}
