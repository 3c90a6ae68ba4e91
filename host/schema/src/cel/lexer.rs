//! Splits CEL source into tokens.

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

/// The tokens, each with the source from its start on.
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

fn token(source: &str) -> Result<(Token<'_>, &str), String> {
    if source
        .strip_prefix('.')
        .unwrap_or(source)
        .starts_with(|c: char| c.is_ascii_digit())
    {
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
    let symbol = SYMBOLS
        .into_iter()
        .find_map(|symbol| Some((Token::Symbol(symbol), source.strip_prefix(symbol)?)));
    symbol.ok_or_else(|| "unexpected character".to_owned())
}

fn number(source: &str) -> Option<(Token<'_>, &str)> {
    fn after_digits(text: &str, radix: u32) -> Option<&str> {
        Some(text.trim_start_matches(|c: char| c.is_digit(radix)))
            .filter(|after| after.len() < text.len())
    }
    let (digits, radix) = source
        .strip_prefix("0x")
        .map_or((source, 10), |digits| (digits, 16));
    let after_whole = after_digits(digits, radix).unwrap_or(digits);
    let after = after_whole
        .strip_prefix('.')
        .and_then(|fraction| after_digits(fraction, 10))
        .unwrap_or(after_whole);
    let exponent = after
        .strip_prefix(['e', 'E'])
        .map(|signed| signed.strip_prefix(['+', '-']).unwrap_or(signed));
    let after = exponent
        .and_then(|exponent| after_digits(exponent, 10))
        .unwrap_or(after);
    if after.len() < after_whole.len() {
        let value = source[..source.len() - after.len()]
            .parse::<f64>()
            .ok()
            .filter(|value| value.is_finite())?;
        return Some((Token::Double(value), after));
    }
    let value = u64::from_str_radix(&digits[..digits.len() - after.len()], radix).ok()?;
    Some(
        after
            .strip_prefix(['u', 'U'])
            .map_or((Token::Int(value), after), |after| {
                (Token::Uint(value), after)
            }),
    )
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
            let unknown = || {
                format!(
                    "a backslash before {} must be doubled",
                    quote(&rest.chars().take(1).collect::<String>())
                )
            };
            (next, rest) = escape(rest)
                .filter(|_| !(is_bytes && rest.starts_with(['u', 'U'])))
                .ok_or_else(unknown)?;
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
        // These stand for the consecutive codes from BEL to CR.
        control => return Some((char::from(7 + "abtnvfr".find(control)? as u8), &source[1..])),
    };
    let (digits, rest) = source[start..]
        .split_at_checked(length)
        .filter(|(digits, _)| !digits.starts_with('+'))?;
    Some((
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)?,
        rest,
    ))
}
