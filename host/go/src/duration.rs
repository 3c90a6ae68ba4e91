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

pub fn parse(text: impl AsRef<[u8]>) -> Option<i64> {
    let (is_negative, unsigned) = strconv::split_sign(text.as_ref());
    let mut rest = str::from_utf8(unsigned)
        .ok()
        .filter(|text| !text.is_empty())?;
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut total: i128 = 0;
    while !rest.is_empty() && unsigned != b"0" {
        let (number, unit);
        (number, rest) = rest.split_at(rest.find(|next| !is_numeric(next))?);
        (unit, rest) = rest.split_at(rest.find(is_numeric).unwrap_or(rest.len()));
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return None;
        }
        let fraction = &fraction[..fraction.len().min(18)];
        let [whole, numerator] =
            [whole, fraction].map(|digits| format!("0{digits}").parse::<u64>().ok());
        let share = numerator? as f64 * (*size as f64 / 10_u64.pow(fraction.len() as u32) as f64);
        total += i128::from(whole?.checked_mul(*size)?) + share as i128;
    }
    i64::try_from(if is_negative { -total } else { total }).ok()
}

pub fn format(nanoseconds: i64) -> String {
    let (sign, length) = (
        if nanoseconds < 0 { "-" } else { "" },
        nanoseconds.unsigned_abs(),
    );
    let in_units = |length: u64, size: u64| {
        let text = format!(
            "{}.{:02$}",
            length / size,
            length % size,
            size.ilog10() as usize
        );
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let (name, size) = UNITS[2..]
        .iter()
        .find(|(_, size)| length >= *size)
        .unwrap_or(&UNITS[2]);
    let last = in_units(length % (60 * SECOND), *size);
    match length / (60 * SECOND) {
        0 => format!("{sign}{last}{name}"),
        minutes @ ..60 => format!("{sign}{minutes}m{last}s"),
        minutes => format!("{sign}{}h{}m{last}s", minutes / 60, minutes % 60),
    }
}
