//! Go's `time.Duration`: nanoseconds, written like `1h2m3.5s`.

use crate::strconv;

pub const SECOND: u64 = 1_000_000_000;

const UNITS: [(&str, u64); 8] = [
    ("h", 3600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("\u{B5}s", 1000),
    ("\u{3BC}s", 1000),
    ("us", 1000),
    ("ns", 1),
];

/// Go's `time.ParseDuration`.
pub fn parse(text: impl AsRef<[u8]>) -> Option<i64> {
    let (is_negative, unsigned) = strconv::split_sign(text.as_ref());
    let mut rest = str::from_utf8(unsigned).ok()?;
    match rest {
        "" => return None,
        // Only zero may be written without a unit.
        "0" => return Some(0),
        _ => {}
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut total: i128 = 0;
    while !rest.is_empty() {
        let (number, after_number) = rest.split_at(rest.find(|next| !is_numeric(next))?);
        let unit_length = after_number.find(is_numeric).unwrap_or(after_number.len());
        let (unit, after_unit) = after_number.split_at(unit_length);
        total += to_nanoseconds(number, unit)?;
        rest = after_unit;
    }
    i64::try_from(if is_negative { -total } else { total }).ok()
}

fn to_nanoseconds(number: &str, unit: &str) -> Option<i128> {
    let &(_, unit_size) = UNITS.iter().find(|(name, _)| *name == unit)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    // More digits than these might not fit in 64 bits.
    let fraction = &fraction[..fraction.len().min(18)];
    // The leading zero makes a missing part read as 0.
    let whole: u64 = format!("0{whole}").parse().ok()?;
    let numerator: u64 = format!("0{fraction}").parse().ok()?;
    let denominator = 10_u64.pow(fraction.len() as u32);
    let from_fraction = numerator as f64 * (unit_size as f64 / denominator as f64);
    Some(i128::from(whole.checked_mul(unit_size)?) + from_fraction as i128)
}

/// Go's `Duration.String`.
pub fn format(nanoseconds: i64) -> String {
    const MINUTE: u64 = 60 * SECOND;
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let length = nanoseconds.unsigned_abs();
    let (unit, unit_size) = match length {
        0 | SECOND.. => ("s", SECOND),
        1_000_000..SECOND => ("ms", 1_000_000),
        1000..1_000_000 => ("\u{B5}s", 1000),
        _ => ("ns", 1),
    };
    let last = in_units(length % MINUTE, unit_size);
    match length / MINUTE {
        0 => format!("{sign}{last}{unit}"),
        minutes @ ..60 => format!("{sign}{minutes}m{last}s"),
        minutes => format!("{sign}{}h{}m{last}s", minutes / 60, minutes % 60),
    }
}

/// A decimal number of units, without trailing zeros.
fn in_units(nanoseconds: u64, unit_size: u64) -> String {
    let whole = nanoseconds / unit_size;
    let fraction = nanoseconds % unit_size;
    let width = unit_size.ilog10() as usize;
    let text = format!("{whole}.{fraction:0width$}");
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
