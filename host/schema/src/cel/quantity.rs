//! Resource quantities such as `500m` and `1.5Gi`. Those of `kube-cel` overflow unchecked.

use super::{CostLimit, Fault, Val};
use crate::wording::quote;

const NANOS: i128 = 1_000_000_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantity {
    /// Kubernetes rounds anything finer away from zero.
    pub(super) nanos: i128,
    /// Kubernetes goes by how it was written, so `1000m` is not an integer.
    written_whole: bool,
}

/// Evaluates a call, or returns `None` if this file has no such function for these arguments.
pub(super) fn apply<'a>(
    name: &str,
    args: &[Val<'a>],
    _: &mut CostLimit,
) -> Result<Option<Val<'a>>, Fault> {
    use Val::{Bool, Double, Int, Text};
    Ok(Some(match (name, args) {
        ("isQuantity", [Text(text)]) => Bool(Written::parse(text).is_some()),
        ("quantity", [Text(text)]) => {
            let written = Written::parse(text)
                .ok_or_else(|| Fault::Error(format!("{} is not a quantity", quote(text))))?;
            Val::Quantity(written.value().ok_or_else(too_large)?)
        }
        ("sign", [Val::Quantity(a)]) => Int(a.nanos.signum() as i64),
        ("isInteger", [Val::Quantity(a)]) => Bool(a.integer().is_some()),
        ("asInteger", [Val::Quantity(a)]) => Int(a
            .integer()
            .ok_or_else(|| Fault::error("the quantity is not an integer"))?),
        ("asApproximateFloat", [Val::Quantity(a)]) => Double(a.nanos as f64 / NANOS as f64),
        ("isGreaterThan", [Val::Quantity(a), Val::Quantity(b)]) => Bool(a.nanos > b.nanos),
        ("isLessThan", [Val::Quantity(a), Val::Quantity(b)]) => Bool(a.nanos < b.nanos),
        ("compareTo", [Val::Quantity(a), Val::Quantity(b)]) => Int(a.nanos.cmp(&b.nanos) as i64),
        ("add" | "sub", [Val::Quantity(a), other]) => {
            let b = match other {
                Val::Quantity(b) => *b,
                Int(whole) => Quantity {
                    nanos: i128::from(*whole) * NANOS,
                    written_whole: true,
                },
                _ => return Err(Fault::no_overload(name, args)),
            };
            let nanos = if name == "add" {
                a.nanos.checked_add(b.nanos)
            } else {
                a.nanos.checked_sub(b.nanos)
            };
            Val::Quantity(Quantity {
                nanos: nanos.ok_or_else(too_large)?,
                written_whole: a.written_whole && b.written_whole,
            })
        }
        _ => return Ok(None),
    }))
}

fn too_large() -> Fault {
    Fault::Unsupported(
        "a quantity over 1e29 or with more than 38 digits is not supported".to_owned(),
    )
}

impl Quantity {
    fn integer(self) -> Option<i64> {
        if !self.written_whole {
            return None;
        }
        (self.nanos / NANOS).try_into().ok()
    }
}

/// Splits `text` after the digits that it starts with.
fn split_digits(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit());
    text.split_at(end.unwrap_or(text.len()))
}

/// The parts of a quantity's text. Its suffix is one of the two powers.
struct Written<'t> {
    negative: bool,
    whole: &'t str,
    fraction: &'t str,
    power_of_ten: i64,
    power_of_1024: u32,
}

impl<'t> Written<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = match rest.strip_prefix('.') {
            Some(after_point) => split_digits(after_point),
            None => ("", rest),
        };
        let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
            .iter()
            .position(|known| *known == suffix);
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
            .iter()
            .position(|known| *known == suffix);
        let (power_of_ten, power_of_1024) = match (decimal, binary) {
            (Some(index), _) => (3 * index as i64 - 9, 0),
            (_, Some(index)) => (0, index as u32 + 1),
            _ => (suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0),
        };
        Some(Self {
            negative: text.starts_with('-'),
            whole: whole.trim_start_matches('0'),
            fraction,
            power_of_ten,
            power_of_1024,
        })
    }

    fn value(&self) -> Option<Quantity> {
        let digits: u128 = format!("0{}{}", self.whole, self.fraction).parse().ok()?;
        let digits = digits.checked_mul(1024u128.pow(self.power_of_1024))?;
        let scale = self.power_of_ten.saturating_sub(self.fraction.len() as i64);
        // Nanos are `digits` times ten to the power of `scale + 9`.
        let exponent = scale.saturating_add(9).unsigned_abs();
        let shift = 10u128.checked_pow(exponent.try_into().unwrap_or(u32::MAX));
        let nanos = if scale >= -9 {
            digits.checked_mul(shift?)?
        } else {
            digits.div_ceil(shift.unwrap_or(u128::MAX))
        };
        let mut nanos = i128::try_from(nanos).ok()?;
        // Kubernetes keeps a quantity as an integer only if its number of digits is sure to fit in 64 bits.
        let mut max_digits = 18;
        if self.power_of_1024 > 0 {
            nanos = nanos.min(i128::from(i64::MAX) * NANOS);
            max_digits = 14usize.saturating_sub(3 * self.power_of_1024 as usize);
        }
        let written_whole =
            scale >= 0 && self.whole.len().max(1) + self.fraction.len() <= max_digits;
        Some(Quantity {
            nanos: if self.negative { -nanos } else { nanos },
            written_whole,
        })
    }
}
