//! Splits CEL source into tokens.

use capi_go::strconv::CONTROL_ESCAPES;

use crate::wording::{quote, shorten};

const SYMBOLS: [&str; 24] = [
    "&&", "||", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", ".", ",",
    "(", ")", "[", "]", "{", "}",
];

#[derive(Debug, PartialEq)]
pub(super) enum Token<'s> {
    Symbol(&'s str),
    Word(&'s str),
    /// Without a sign, which the parser adds.
    Int(u64),
    Uint(u64),
    Double(f64),
    Text(String),
    Bytes(Vec<u8>),
}

/// Each token comes with the rest of the source from where it starts, which error messages quote.
pub(super) fn tokens(source: &str) -> Result<Vec<(Token<'_>, &str)>, String> {
    let mut tokens = Vec::new();
    let mut rest = source.trim_ascii_start();
    while !rest.is_empty() {
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
        } else {
            let (token, after) =
                token(rest).map_err(|problem| format!("{problem} at `{}`", shorten(rest, 20)))?;
            tokens.push((token, rest));
            rest = after;
        }
        rest = rest.trim_ascii_start();
    }
    Ok(tokens)
}

/// The first token, and the source after it.
fn token(source: &str) -> Result<(Token<'_>, &str), String> {
    let after_point = source.strip_prefix('.').unwrap_or(source);
    if after_point.starts_with(|c: char| c.is_ascii_digit()) {
        return number(source).ok_or_else(|| "a number is out of range".to_owned());
    }
    let after = source.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let word = &source[..source.len() - after.len()];
    let prefix = word.to_ascii_lowercase();
    if after.starts_with(['\'', '"']) && matches!(prefix.as_str(), "" | "r" | "b" | "br") {
        let is_bytes = prefix.contains('b');
        let (bytes, after) = quoted(after, prefix.contains('r'), is_bytes)?;
        let token = if is_bytes {
            Token::Bytes(bytes)
        } else {
            Token::Text(String::from_utf8_lossy(&bytes).into())
        };
        return Ok((token, after));
    }
    if !word.is_empty() {
        return Ok((Token::Word(word), after));
    }
    for symbol in SYMBOLS {
        if let Some(after) = source.strip_prefix(symbol) {
            return Ok((Token::Symbol(symbol), after));
        }
    }
    Err("unexpected character".to_owned())
}

/// The number that `source` starts with and the source after it, or `None` if the number is out of range.
fn number(source: &str) -> Option<(Token<'_>, &str)> {
    let (digits, radix) = match source.strip_prefix("0x") {
        Some(digits) => (digits, 16),
        None => (source, 10),
    };
    let after_whole = skip_digits(digits, radix).unwrap_or(digits);
    let mut after = after_whole;
    if let Some(fraction) = after.strip_prefix('.') {
        after = skip_digits(fraction, 10).unwrap_or(after);
    }
    if let Some(signed) = after.strip_prefix(['e', 'E']) {
        let exponent = signed.strip_prefix(['+', '-']).unwrap_or(signed);
        after = skip_digits(exponent, 10).unwrap_or(after);
    }
    let is_double = after.len() < after_whole.len();
    if is_double {
        let value: f64 = source[..source.len() - after.len()].parse().ok()?;
        if !value.is_finite() {
            return None;
        }
        return Some((Token::Double(value), after));
    }
    let value = u64::from_str_radix(&digits[..digits.len() - after.len()], radix).ok()?;
    match after.strip_prefix(['u', 'U']) {
        Some(after_suffix) => Some((Token::Uint(value), after_suffix)),
        None => Some((Token::Int(value), after)),
    }
}

/// The text after the digits that `text` starts with, or `None` if it starts with none.
fn skip_digits(text: &str, radix: u32) -> Option<&str> {
    let after = text.trim_start_matches(|c: char| c.is_digit(radix));
    if after.len() < text.len() {
        Some(after)
    } else {
        None
    }
}

fn quoted(source: &str, is_raw: bool, is_bytes: bool) -> Result<(Vec<u8>, &str), String> {
    let is_long = source.starts_with("'''") || source.starts_with(r#"""""#);
    let (delimiter, mut rest) = source.split_at(if is_long { 3 } else { 1 });
    let mut bytes = Vec::new();
    while !rest.starts_with(delimiter) {
        let mut characters = rest.chars();
        let mut next = characters
            .next()
            .filter(|c| is_long || !matches!(c, '\n' | '\r'))
            .ok_or("a string is never closed")?;
        rest = characters.as_str();
        if next == '\\' && !is_raw {
            let is_unicode_in_bytes = is_bytes && rest.starts_with(['u', 'U']);
            match escape(rest) {
                Some((character, after)) if !is_unicode_in_bytes => {
                    next = character;
                    rest = after;
                }
                _ => {
                    let escaped: String = rest.chars().take(1).collect();
                    return Err(format!(
                        "a backslash before {} must be doubled",
                        quote(&escaped)
                    ));
                }
            }
            if is_bytes {
                bytes.push(next as u8);
                continue;
            }
        }
        bytes.extend(next.encode_utf8(&mut [0; 4]).bytes());
    }
    Ok((bytes, &rest[delimiter.len()..]))
}

/// The character that the text after a backslash stands for.
fn escape(source: &str) -> Option<(char, &str)> {
    let (start, length, radix) = match source.chars().next()? {
        'x' | 'X' => (1, 2, 16),
        'u' => (1, 4, 16),
        'U' => (1, 8, 16),
        '0'..='3' => (0, 3, 8),
        itself @ ('\\' | '\'' | '"' | '`' | '?') => return Some((itself, &source[1..])),
        letter => {
            let (_, control) = CONTROL_ESCAPES.iter().find(|(known, _)| *known == letter)?;
            return Some((*control, &source[1..]));
        }
    };
    let (digits, rest) = source[start..].split_at_checked(length)?;
    // Rust would take a plus sign as part of the number.
    if digits.starts_with('+') {
        return None;
    }
    let code = u32::from_str_radix(digits, radix).ok()?;
    Some((char::from_u32(code)?, rest))
}
