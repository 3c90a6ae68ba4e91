//! Go's rules for reading numbers and quoting strings.

use std::fmt::Write;

use crate::unicode;

pub const CONTROL_ESCAPES: [(char, char); 7] = [
    ('a', '\x07'),
    ('b', '\x08'),
    ('f', '\x0c'),
    ('n', '\n'),
    ('r', '\r'),
    ('t', '\t'),
    ('v', '\x0b'),
];

/// Reads an integer in `radix`, or with Go's prefixes and underscores. The error holds what Go returns beside
/// its own: zero for bad syntax, the nearest bound for an overflow.
pub fn parse_int(text: &[u8], radix: Option<u32>) -> Result<i64, i64> {
    let (is_negative, digits) = split_sign(text);
    let bound = if is_negative { i64::MIN } else { i64::MAX };
    let magnitude = i128::from(
        parse_uint(digits, radix).map_err(|result| if result == 0 { 0 } else { bound })?,
    );
    i64::try_from(if is_negative { -magnitude } else { magnitude }).map_err(|_| bound)
}

pub fn parse_uint(text: &[u8], radix: Option<u32>) -> Result<u64, u64> {
    let (base, digits) = match (radix, text) {
        (_, []) => return Err(0),
        (Some(radix), _) => (radix, text),
        (None, [b'0', b'x' | b'X', _, ..]) => (16, &text[2..]),
        (None, [b'0', b'o' | b'O', _, ..]) => (8, &text[2..]),
        (None, [b'0', b'b' | b'B', _, ..]) => (2, &text[2..]),
        (None, [b'0', ..]) => (8, text),
        (None, _) => (10, text),
    };
    if radix.is_none() && !underscores_separate_digits(text, base == 16) {
        return Err(0);
    }
    digits
        .iter()
        .filter(|byte| radix.is_some() || **byte != b'_')
        .try_fold(0, |total: u64, byte| {
            let digit = char::from(*byte).to_digit(base).ok_or(0_u64)?;
            total
                .checked_mul(base.into())
                .and_then(|total| total.checked_add(digit.into()))
                .ok_or(u64::MAX)
        })
}

pub fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn underscores_separate_digits(text: &[u8], is_hex: bool) -> bool {
    let is_digit = |at: usize| {
        text.get(at)
            .is_some_and(|byte| char::from(*byte).is_digit(if is_hex { 16 } else { 10 }))
    };
    let has_prefix = matches!(text, [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..]);
    (0..text.len())
        .filter(|at| text[*at] == b'_')
        .all(|at| at > 0 && (is_digit(at - 1) || (at == 2 && has_prefix)) && is_digit(at + 1))
}

/// Nothing for bad syntax and for numbers too large.
pub fn parse_float(text: &[u8]) -> Option<f64> {
    let (is_negative, unsigned) = split_sign(text);
    let lower = str::from_utf8(unsigned).ok()?.to_ascii_lowercase();
    let magnitude = match lower.as_str() {
        "inf" | "infinity" => f64::INFINITY,
        "nan" if unsigned.len() == text.len() => f64::NAN,
        _ if lower.starts_with(['+', '-'])
            || !underscores_separate_digits(unsigned, lower.starts_with("0x")) =>
        {
            return None;
        }
        _ => {
            let plain = lower.replace('_', "");
            let parsed = plain
                .strip_prefix("0x")
                .map_or_else(|| plain.parse().ok(), parse_hex_float);
            parsed.filter(|number| number.is_finite())?
        }
    };
    Some(if is_negative { -magnitude } else { magnitude })
}

fn parse_hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let exponent = parse_int(exponent.as_bytes(), Some(10))
        .map_or_else(|bound| (bound != 0).then_some(bound), Some)?;
    let mut exponent = i128::from(exponent) - 4 * fraction.len() as i128;
    let mut mantissa = None;
    for digit in whole.chars().chain(fraction.chars()) {
        let (digit, so_far) = (u128::from(digit.to_digit(16)?), mantissa.unwrap_or(0));
        // Digits far beyond a float64's precision only break ties.
        let is_full = so_far >> 100 != 0;
        mantissa = Some(if is_full {
            so_far | u128::from(digit != 0)
        } else {
            so_far << 4 | digit
        });
        exponent += if is_full { 4 } else { 0 };
    }
    let exponent = exponent.clamp(-2000, 2000) as i32;
    Some(mantissa? as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

/// Go's `int64(number)`, where the language defines it.
pub fn truncate(number: f64) -> Option<i64> {
    (number >= i64::MIN as f64 && number < -(i64::MIN as f64)).then_some(number as i64)
}

/// Go's `%q`, or `%+q` when `ascii_only`.
pub fn quote(text: &[u8], delimiter: char, ascii_only: bool) -> String {
    let mut quoted = String::from(delimiter);
    for (character, bytes) in unicode::runes(text) {
        let code = u32::from(character);
        let escape = CONTROL_ESCAPES
            .iter()
            .find(|(_, control)| *control == character);
        // Writing to a String cannot fail.
        let _ = match escape {
            Some((letter, _)) => write!(quoted, "\\{letter}"),
            _ if character == delimiter || character == '\\' => write!(quoted, "\\{character}"),
            _ if bytes.len() == 1 && !(' '..='~').contains(&character) => {
                write!(quoted, "\\x{:02x}", bytes[0])
            }
            _ if character.is_ascii() || (!ascii_only && unicode::is_printable(character)) => {
                quoted.write_char(character)
            }
            _ if code <= 0xFFFF => write!(quoted, "\\u{code:04x}"),
            _ => write!(quoted, "\\U{code:08x}"),
        };
    }
    quoted.push(delimiter);
    quoted
}
