//! Resource quantities such as `500m` and `1.5Gi`. Those of `kube-cel` overflow unchecked.

use super::{Budget, Fault, Val};
use crate::wording::quote;

const NANOS: i128 = 1_000_000_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantity {
    /// Kubernetes rounds anything finer away from zero.
    pub(super) nanos: i128,
    /// Kubernetes goes by how it was written, so `1000m` is not an integer.
    written_whole: bool,
}

/// The result, or nothing if the call is not one of these.
pub(super) fn apply<'a>(
    name: &str,
    args: &[Val<'a>],
    _: &mut Budget,
) -> Result<Option<Val<'a>>, Fault> {
    use Val::{Bool, Double, Int, Quantity as Amount, Text};
    Ok(Some(match (name, args) {
        ("isQuantity", [Text(text)]) => Bool(Written::parse(text).is_some()),
        ("quantity", [Text(text)]) => {
            let written = Written::parse(text)
                .ok_or_else(|| Fault::Error(format!("{} is not a quantity", quote(text))))?;
            Amount(written.value().ok_or_else(too_large)?)
        }
        ("sign", [Amount(a)]) => Int(a.nanos.signum() as i64),
        ("isInteger", [Amount(a)]) => Bool(a.integer().is_some()),
        ("asInteger", [Amount(a)]) => Int(a
            .integer()
            .ok_or_else(|| Fault::error("the quantity is not an integer"))?),
        ("asApproximateFloat", [Amount(a)]) => Double(a.nanos as f64 / NANOS as f64),
        ("isGreaterThan", [Amount(a), Amount(b)]) => Bool(a.nanos > b.nanos),
        ("isLessThan", [Amount(a), Amount(b)]) => Bool(a.nanos < b.nanos),
        ("compareTo", [Amount(a), Amount(b)]) => Int(a.nanos.cmp(&b.nanos) as i64),
        ("add" | "sub", [Amount(a), other]) => {
            let b = match other {
                Amount(b) => *b,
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
            Amount(Quantity {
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
        (self.nanos / NANOS)
            .try_into()
            .ok()
            .filter(|_| self.written_whole)
    }
}

struct Written<'t> {
    negative: bool,
    whole: &'t str,
    fraction: &'t str,
    power_of_ten: i64,
    power_of_1024: u32,
}

impl<'t> Written<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let digits = |text: &'t str| {
            text.split_at(
                text.find(|c: char| !c.is_ascii_digit())
                    .unwrap_or(text.len()),
            )
        };
        let (whole, rest) = digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), digits);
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
        let (negative, whole) = (text.starts_with('-'), whole.trim_start_matches('0'));
        (!text.is_empty()).then_some(Self {
            negative,
            whole,
            fraction,
            power_of_ten,
            power_of_1024,
        })
    }

    fn value(&self) -> Option<Quantity> {
        let digits: u128 = format!("0{}{}", self.whole, self.fraction).parse().ok()?;
        let digits = digits.checked_mul(1024u128.pow(self.power_of_1024))?;
        let scale = self.power_of_ten.saturating_sub(self.fraction.len() as i64);
        let shift = 10u128.checked_pow(
            scale
                .saturating_add(9)
                .unsigned_abs()
                .try_into()
                .unwrap_or(u32::MAX),
        );
        let nanos = if scale >= -9 {
            digits.checked_mul(shift?)?
        } else {
            digits.div_ceil(shift.unwrap_or(u128::MAX))
        };
        let mut nanos = i128::try_from(nanos).ok()?;
        let mut room = 18;
        if self.power_of_1024 > 0 {
            nanos = nanos.min(i128::from(i64::MAX) * NANOS);
            room = 14usize.saturating_sub(3 * self.power_of_1024 as usize);
        }
        let written_whole = scale >= 0 && self.whole.len().max(1) + self.fraction.len() <= room;
        Some(Quantity {
            nanos: if self.negative { -nanos } else { nanos },
            written_whole,
        })
    }
}
