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

/// Go's `ParseInt`. Without a `radix`, the text may have a prefix such as `0x`, and underscores.
///
/// Go returns a number even with an error, and the error here is that number: zero for bad syntax, and the nearest
/// bound for an overflow.
pub fn parse_int(text: &[u8], radix: Option<u32>) -> Result<i64, i64> {
    let (is_negative, digits) = split_sign(text);
    let bound = if is_negative { i64::MIN } else { i64::MAX };
    let magnitude = match parse_uint(digits, radix) {
        Ok(magnitude) => i128::from(magnitude),
        Err(0) => return Err(0),
        Err(_) => return Err(bound),
    };
    i64::try_from(if is_negative { -magnitude } else { magnitude }).map_err(|_| bound)
}

/// Go's `ParseUint`, with errors as in [`parse_int`].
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
    let mut total: u64 = 0;
    for &byte in digits {
        if byte == b'_' && radix.is_none() {
            continue;
        }
        let digit = char::from(byte).to_digit(base).ok_or(0_u64)?;
        total = total.checked_mul(base.into()).ok_or(u64::MAX)?;
        total = total.checked_add(digit.into()).ok_or(u64::MAX)?;
    }
    Ok(total)
}

/// Whether the text starts with a minus sign, and the text after any sign.
pub fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// Whether each underscore stands between two digits, or between a prefix such as `0x` and a digit.
fn underscores_separate_digits(text: &[u8], is_hex: bool) -> bool {
    let radix = if is_hex { 16 } else { 10 };
    let is_digit = |at: usize| {
        text.get(at)
            .is_some_and(|byte| char::from(*byte).is_digit(radix))
    };
    let has_prefix = matches!(text, [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..]);
    for (at, &byte) in text.iter().enumerate() {
        if byte != b'_' {
            continue;
        }
        let follows_digit = at > 0 && is_digit(at - 1);
        let follows_prefix = at == 2 && has_prefix;
        let is_separator = (follows_digit || follows_prefix) && is_digit(at + 1);
        if !is_separator {
            return false;
        }
    }
    true
}

/// Go's `ParseFloat`. It gives `None` for bad syntax, and for a number that is too large.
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
            let parsed = match plain.strip_prefix("0x") {
                Some(hex) => parse_hex_float(hex),
                None => plain.parse().ok(),
            };
            parsed.filter(|number| number.is_finite())?
        }
    };
    Some(if is_negative { -magnitude } else { magnitude })
}

fn parse_hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let exponent = match parse_int(exponent.as_bytes(), Some(10)) {
        Ok(exponent) => exponent,
        Err(0) => return None,
        Err(bound) => bound,
    };
    let mut exponent = i128::from(exponent) - 4 * fraction.len() as i128;
    let mut mantissa: u128 = 0;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u128::from(digit.to_digit(16)?);
        if mantissa >> 100 == 0 {
            mantissa = (mantissa << 4) | digit;
        } else {
            // Digits far beyond a float64's precision only break ties.
            mantissa |= u128::from(digit != 0);
            exponent += 4;
        }
    }
    // The power is applied in two halves, because it may be out of range where the result is not.
    let exponent = exponent.clamp(-2000, 2000) as i32;
    Some(mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

/// Go's `int64(number)`, where the language defines it.
pub fn truncate(number: f64) -> Option<i64> {
    let lowest = i64::MIN as f64;
    if (lowest..-lowest).contains(&number) {
        Some(number as i64)
    } else {
        None
    }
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
