//! One number or string under one `fmt` verb. Each function gives `None` when the verb does not apply.

use capi_go::{strconv, unicode};

use super::float;

/// What stands between `%` and the verb.
#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub(super) plus: bool,
    pub(super) minus: bool,
    pub(super) sharp: bool,
    pub(super) space: bool,
    pub(super) zero: bool,
    /// `%#v`.
    pub(super) go_syntax: bool,
    pub(super) width: Option<usize>,
    pub(super) precision: Option<usize>,
}

impl Flags {
    pub(super) fn pad(self, text: impl Into<Vec<u8>>) -> Vec<u8> {
        self.pad_with(if self.zero { b'0' } else { b' ' }, text.into())
    }

    fn pad_with(self, filler: u8, text: Vec<u8>) -> Vec<u8> {
        let Some(width) = self.width else {
            return text;
        };
        match width.saturating_sub(unicode::runes(&text).count()) {
            0 => text,
            missing if self.minus => [text, vec![b' '; missing]].concat(),
            missing => [vec![filler; missing], text].concat(),
        }
    }

    fn sign(self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else if self.plus {
            "+"
        } else if self.space {
            " "
        } else {
            ""
        }
    }

    /// How many digits fill the width when the padding is zeros after the sign.
    fn zero_filled(self, sign: &str) -> usize {
        match self.width {
            Some(width) if self.zero && !self.minus => width.saturating_sub(sign.len()),
            _ => 0,
        }
    }
}

fn zero_extend(digits: &str, length: usize) -> String {
    "0".repeat(length.saturating_sub(digits.len())) + digits
}

pub(super) fn integer(
    number: i128,
    is_unsigned: bool,
    verb: char,
    mut flags: Flags,
) -> Option<Vec<u8>> {
    let magnitude = number.unsigned_abs();
    let character = u32::try_from(number).ok().and_then(char::from_u32);
    let or_replacement = character.unwrap_or(char::REPLACEMENT_CHARACTER);
    let (digits, prefix) = match verb {
        'v' if flags.go_syntax && is_unsigned => {
            flags.sharp = true;
            (format!("{magnitude:x}"), "0x")
        }
        'v' | 'd' => (magnitude.to_string(), ""),
        'b' => (format!("{magnitude:b}"), "0b"),
        'o' | 'O' => (format!("{magnitude:o}"), "0"),
        'x' => (format!("{magnitude:x}"), "0x"),
        'X' => (format!("{magnitude:X}"), "0X"),
        'c' => return Some(flags.pad(or_replacement.to_string())),
        'q' => {
            return Some(flags.pad(strconv::quote(
                or_replacement.to_string().as_bytes(),
                '\'',
                flags.plus,
            )));
        }
        'U' => return Some(code_point(number, character, flags)),
        _ => return None,
    };
    if number == 0 && flags.precision == Some(0) {
        return Some(flags.pad_with(b' ', Vec::new()));
    }
    let sign = flags.sign(number < 0);
    let digits = zero_extend(&digits, flags.precision.unwrap_or(flags.zero_filled(sign)));
    let prefix = if flags.sharp && !(prefix == "0" && digits.starts_with('0')) {
        prefix
    } else {
        ""
    };
    let octal = if verb == 'O' { "0o" } else { "" };
    Some(flags.pad_with(b' ', format!("{sign}{octal}{prefix}{digits}").into()))
}

/// `%U`, and `%#U` which shows the character too.
fn code_point(number: i128, character: Option<char>, flags: Flags) -> Vec<u8> {
    let length = flags.precision.unwrap_or(0).max(4);
    let code = zero_extend(&format!("{:X}", number as u64), length);
    let text = match character {
        Some(character) if flags.sharp && unicode::is_printable(character) => {
            format!("U+{code} '{character}'")
        }
        _ => format!("U+{code}"),
    };
    flags.pad_with(b' ', text.into())
}

pub(super) fn float(number: f64, verb: char, flags: Flags) -> Option<Vec<u8>> {
    if !"vbeEfFgGxX".contains(verb) {
        return None;
    }
    let sign = flags.sign(number.is_sign_negative() && !number.is_nan());
    if !number.is_finite() {
        let text = if number.is_nan() {
            format!("{sign}NaN")
        } else if sign.is_empty() {
            "+Inf".to_owned()
        } else {
            format!("{sign}Inf")
        };
        return Some(flags.pad_with(b' ', text.into()));
    }
    let magnitude = number.abs();
    let decimals = flags.precision.unwrap_or(6);
    let mut digits = match verb {
        'b' => float::binary(magnitude),
        'e' | 'E' => float::scientific(magnitude, decimals),
        'f' | 'F' => format!("{magnitude:.decimals$}"),
        'x' | 'X' => float::hexadecimal(magnitude, flags.precision),
        _ => float::general(magnitude, flags.precision),
    };
    if flags.sharp && verb != 'b' {
        digits = keep_zeros(&digits, if "vgGx".contains(verb) { decimals } else { 0 });
    }
    if verb.is_ascii_uppercase() {
        digits.make_ascii_uppercase();
    }
    Some(flags.pad_with(
        b' ',
        format!("{sign}{}", zero_extend(&digits, flags.zero_filled(sign))).into(),
    ))
}

/// The `#` flag: always a point, and at least `wanted` significant digits.
fn keep_zeros(number: &str, wanted: usize) -> String {
    let marker = if number.starts_with("0x") { 'p' } else { 'e' };
    let (mantissa, exponent) = number.split_at(number.find(marker).unwrap_or(number.len()));
    let significant = if mantissa == "0" {
        1
    } else {
        mantissa.replace('.', "").trim_start_matches('0').len()
    };
    let point = if mantissa.contains('.') { "" } else { "." };
    format!(
        "{mantissa}{point}{}{exponent}",
        "0".repeat(wanted.saturating_sub(significant))
    )
}

pub(super) fn text(text: &[u8], verb: char, flags: Flags) -> Option<Vec<u8>> {
    if matches!(verb, 'x' | 'X') {
        let bytes = &text[..flags.precision.unwrap_or(usize::MAX).min(text.len())];
        let prefix = if flags.sharp { "0x" } else { "" };
        let groups = bytes.chunks(if flags.space { 1 } else { bytes.len().max(1) });
        let digits = groups
            .map(|group| format!("{prefix}{}", hex::encode(group)))
            .collect::<Vec<_>>()
            .join(" ");
        return Some(flags.pad(if verb == 'X' {
            digits.to_ascii_uppercase()
        } else {
            digits
        }));
    }
    let kept = flags.precision.map(|count| {
        unicode::runes(text)
            .take(count)
            .map(|(_, bytes)| bytes.len())
            .sum()
    });
    let text = &text[..kept.unwrap_or(text.len())];
    Some(match verb {
        'v' if flags.go_syntax => flags.pad(strconv::quote(text, '"', false)),
        'v' | 's' => flags.pad(text),
        'q' if flags.sharp && can_backquote(text) => flags.pad([b"`", text, b"`"].concat()),
        'q' => flags.pad(strconv::quote(text, '"', flags.plus)),
        _ => return None,
    })
}

fn can_backquote(text: &[u8]) -> bool {
    let is_awkward =
        |next: char| matches!(next, '`' | '\u{FEFF}') || (next.is_ascii_control() && next != '\t');
    str::from_utf8(text).is_ok_and(|text| !text.contains(is_awkward))
}
