//! What a scalar means: the YAML 1.1 rules of go-yaml v2, then a trip through Go's JSON encoder.

use std::borrow::Cow;

use base64::Engine;
use granit_parser::{ScalarStyle, Tag};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scalar<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// Above `i64::MAX`.
    Unsigned(u64),
    Float(f64),
    Text(Cow<'a, str>),
}

impl<'a> Scalar<'a> {
    pub(crate) fn new(
        text: Cow<'a, str>,
        style: ScalarStyle,
        tag: Option<&Tag>,
    ) -> Result<Self, String> {
        let Some(tag) = tag else {
            let is_plain = matches!(style, ScalarStyle::Plain { .. });
            if is_plain && let Some(scalar) = typed(&text) {
                return Ok(scalar);
            }
            return Ok(Self::Text(text));
        };
        let name = standard_name(tag).unwrap_or_default();
        match (name.as_ref(), typed(&text)) {
            ("binary", _) => binary(&text),
            ("null", Some(Self::Null)) => Ok(Self::Null),
            ("bool", Some(found @ Self::Bool(_)))
            | ("int", Some(found @ (Self::Int(_) | Self::Unsigned(_))))
            | ("float", Some(found @ Self::Float(_))) => Ok(found),
            ("float", Some(Self::Int(whole))) => Ok(Self::Float(whole as f64)),
            ("timestamp", _) if starts_like_date(&text) => Ok(Self::Text(text)),
            ("null" | "bool" | "int" | "float" | "timestamp", _) => {
                Err(format!("{text:?} is not a valid !!{name}"))
            }
            _ => Ok(Self::Text(text)),
        }
    }

    pub(crate) fn into_value(self) -> Result<Value, String> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Int(value) => value.into(),
            Self::Unsigned(value) => value.into(),
            Self::Float(value) if value.is_finite() => number(value),
            Self::Float(_) => {
                return Err("JSON has no .inf or .nan; put it in quotes if it is text".into());
            }
            Self::Text(text) => text.into_owned().into(),
        })
    }

    pub(crate) fn into_key(self) -> Result<String, String> {
        match self {
            Self::Null => {
                Err("a key cannot be null or empty; put it in quotes if it is text".into())
            }
            Self::Unsigned(value) => {
                Err(format!("{value} is too large for a key; put it in quotes"))
            }
            Self::Bool(value) => Ok(value.to_string()),
            Self::Int(value) => Ok(value.to_string()),
            Self::Float(value) => Ok(float_key(value as f32)),
            Self::Text(text) => Ok(text.into_owned()),
        }
    }
}

/// `int` for `!!int`, however the tag is spelled.
pub(crate) fn standard_name(tag: &Tag) -> Option<Cow<'_, str>> {
    tag.suffix_in_namespace("tag:yaml.org,2002:")
}

/// The null, boolean or number that unquoted `text` stands for, or `None` if it is just text.
pub(crate) fn typed(text: &str) -> Option<Scalar<'static>> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Scalar::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(Scalar::Bool(true))
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(Scalar::Bool(false))
        }
        ".nan" | ".NaN" | ".NAN" => Some(Scalar::Float(f64::NAN)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => {
            Some(Scalar::Float(f64::INFINITY))
        }
        "-.inf" | "-.Inf" | "-.INF" => Some(Scalar::Float(f64::NEG_INFINITY)),
        _ => match text.as_bytes()[0] {
            b'0'..=b'9' | b'+' | b'-' => {
                let digits = without_underscores(text);
                integer(&digits).or_else(|| float(&digits))
            }
            b'.' if underscores_are_between_digits(text) => float(&without_underscores(text)),
            _ => None,
        },
    }
}

/// Go writes a whole float without a fraction, so whoever reads the JSON sees an integer.
pub(crate) fn number(value: f64) -> Value {
    if value.fract() != 0.0 || value.abs() >= 1e20 {
        return value.into();
    }
    // Both languages print the shortest digits and pad with zeros, which above 2^53 is not what a cast gives.
    let digits = value.to_string();
    if let Ok(integer) = digits.parse::<i64>() {
        integer.into()
    } else if let Ok(unsigned) = digits.parse::<u64>() {
        unsigned.into()
    } else {
        value.into()
    }
}

pub(crate) fn starts_like_date(text: &str) -> bool {
    let Some((year, rest)) = text.split_once('-') else {
        return false;
    };
    let Some((month, day)) = rest.split_once('-') else {
        return false;
    };
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_year = year.len() == 4 && is_digits(year);
    let is_month = matches!(month.len(), 1 | 2) && is_digits(month);
    is_year && is_month && day.starts_with(|c: char| c.is_ascii_digit())
}

fn without_underscores(text: &str) -> Cow<'_, str> {
    if text.contains('_') {
        text.replace('_', "").into()
    } else {
        text.into()
    }
}

fn underscores_are_between_digits(text: &str) -> bool {
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    text.match_indices('_')
        .all(|(index, _)| digit_at(index - 1) && digit_at(index + 1))
}

fn integer(text: &str) -> Option<Scalar<'static>> {
    // go-yaml takes a sign after this one prefix.
    if let Some(digits) = text.strip_prefix("0b")
        && let Ok(value) = i64::from_str_radix(digits, 2)
    {
        return Some(Scalar::Int(value));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // Rust would take a plus sign after the prefix, and Go does not.
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    let value = if text.starts_with('-') {
        -i128::from(magnitude)
    } else {
        i128::from(magnitude)
    };
    let has_sign = unsigned.len() < text.len();
    match i64::try_from(value) {
        Ok(value) => Some(Scalar::Int(value)),
        Err(_) if has_sign => None,
        Err(_) => Some(Scalar::Unsigned(magnitude)),
    }
}

/// A number too large for a float stays text, and so do the words that Rust would take for infinity.
fn float(text: &str) -> Option<Scalar<'static>> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .map(Scalar::Float)
}

/// Go's shortest `%g` of a 32-bit float.
fn float_key(value: f32) -> String {
    if value.is_nan() {
        return ".nan".into();
    }
    let scientific = format!("{value:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        None => scientific.replace("inf", ".inf"),
        Some((_, -4..6)) => value.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
    }
}

fn binary(text: &str) -> Result<Scalar<'static>, String> {
    let config = base64::engine::general_purpose::PAD.with_decode_allow_trailing_bits(true);
    let engine = base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, config);
    let bytes = engine
        .decode(text.replace(['\r', '\n'], ""))
        .map_err(|_| "this !!binary is not valid base64")?;
    // Go replaces each invalid byte, where `from_utf8_lossy` replaces each invalid sequence.
    let chunks = bytes
        .utf8_chunks()
        .map(|chunk| chunk.valid().to_owned() + &"\u{fffd}".repeat(chunk.invalid().len()));
    Ok(Scalar::Text(chunks.collect::<String>().into()))
}
