//! Number, character and string constants.

use bstr::ByteVec;
use capi_go::strconv;

use crate::error::{Fallible, excerpt};

/// An untyped constant: the parameter that receives it decides which reading counts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Number {
    pub(crate) int: Option<i64>,
    pub(crate) float: f64,
    /// Whether it is a `float64` when the parameter accepts anything.
    pub(crate) looks_like_float: bool,
}

pub(super) fn number(text: &str) -> Fallible<Number> {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let looks_like_float = if is_hex {
        text.contains(['p', 'P'])
    } else {
        text.contains(['.', 'e', 'E', 'p', 'P'])
    };
    if let Ok(int) = strconv::parse_int(text.as_bytes(), None) {
        return Ok(Number {
            int: Some(int),
            float: int as f64,
            looks_like_float,
        });
    }
    if let Ok(unsigned) = strconv::parse_uint(text.as_bytes(), None) {
        return Ok(Number {
            int: None,
            float: unsigned as f64,
            looks_like_float,
        });
    }
    match strconv::parse_float(text.as_bytes()) {
        Some(float) if looks_like_float => Ok(Number {
            int: strconv::truncate(float).filter(|int| *int as f64 == float),
            float,
            looks_like_float,
        }),
        _ if text.ends_with('i') => Err(format!(
            "complex numbers such as {} are not supported",
            excerpt(text)
        )),
        _ => Err(format!(
            "bad number syntax, or a number out of range: {}",
            excerpt(text)
        )),
    }
}

pub(super) fn character(text: &str) -> Fallible<Number> {
    let mut inside = &text[1..text.len() - 1];
    let code = match unit(&mut inside, '\'') {
        Some(Unit::Byte(byte)) if inside.is_empty() => u32::from(byte),
        Some(Unit::Character(character)) if inside.is_empty() => u32::from(character),
        _ => {
            return Err(format!(
                "malformed character constant {}: strings take double quotes",
                excerpt(text)
            ));
        }
    };
    Ok(Number {
        int: Some(code.into()),
        float: code.into(),
        looks_like_float: false,
    })
}

pub(super) fn string(text: &str) -> Fallible<Vec<u8>> {
    let mut inside = &text[1..text.len() - 1];
    if text.starts_with('`') {
        return Ok(inside.replace('\r', "").into_bytes());
    }
    let mut bytes = Vec::with_capacity(inside.len());
    while !inside.is_empty() {
        match unit(&mut inside, '"') {
            Some(Unit::Byte(byte)) => bytes.push(byte),
            Some(Unit::Character(character)) => bytes.push_char(character),
            None => {
                return Err(format!(
                    "invalid escape in {}: double the backslash, or use backquotes",
                    excerpt(text)
                ));
            }
        }
    }
    Ok(bytes)
}

enum Unit {
    Byte(u8),
    Character(char),
}

/// Takes one character or escape off the front.
fn unit(text: &mut &str, quote: char) -> Option<Unit> {
    let mut characters = text.chars();
    let first = characters.next()?;
    if first != '\\' {
        *text = characters.as_str();
        return Some(Unit::Character(first));
    }
    let escape = characters.next()?;
    let mut digits = |count: usize, radix: u32, mut code: u32| {
        for _ in 0..count {
            code = code * radix + characters.next()?.to_digit(radix)?;
        }
        Some(code)
    };
    let unit = match escape {
        'x' => Unit::Byte(digits(2, 16, 0)?.try_into().ok()?),
        '0'..='7' => Unit::Byte(digits(2, 8, escape.to_digit(8)?)?.try_into().ok()?),
        'u' => Unit::Character(char::from_u32(digits(4, 16, 0)?)?),
        'U' => Unit::Character(char::from_u32(digits(8, 16, 0)?)?),
        _ if escape == quote || escape == '\\' => Unit::Character(escape),
        _ => {
            let (_, control) = strconv::CONTROL_ESCAPES
                .iter()
                .find(|(letter, _)| *letter == escape)?;
            Unit::Character(*control)
        }
    };
    *text = characters.as_str();
    Some(unit)
}
