//! What each operator makes of a variable's value.

use regex::Regex;

use super::syntax::DEFAULT_OPERATORS;

/// `None` if the result would be larger than any file may be.
pub(super) fn apply(operator: &str, value: &str, arguments: &[String]) -> Option<String> {
    let first = arguments.first().map_or("", String::as_str);
    let second = arguments.get(1).map(String::as_str);
    let replacement = second.unwrap_or_default();
    let result = match operator {
        _ if value.is_empty() && DEFAULT_OPERATORS.contains(&operator) => arguments.concat(),
        "#" if arguments.is_empty() => value.len().to_string(),
        "^^" => value.to_uppercase(),
        ",," => value.to_lowercase(),
        "^" => with_first(value, str::to_uppercase),
        "," => with_first(value, str::to_lowercase),
        ":" => substring(value, first, second).unwrap_or_else(|| value.to_owned()),
        "/" => value.replacen(first, replacement, 1),
        "//" => {
            let added = value
                .matches(first)
                .count()
                .checked_mul(replacement.len())?;
            if added > capi_yaml::MAX_BYTES {
                return None;
            }
            value.replace(first, replacement)
        }
        "/#" => match (value.strip_prefix(first), second) {
            (Some(rest), Some(prefix)) => format!("{prefix}{rest}"),
            _ => value.to_owned(),
        },
        "/%" => match (value.strip_suffix(first), second) {
            (Some(rest), Some(suffix)) => format!("{rest}{suffix}"),
            _ => value.to_owned(),
        },
        "#" | "##" => without_prefix(value, first, operator == "##").to_owned(),
        // envsubst mirrors the pattern too, so a class such as [0-9] works in a prefix alone.
        "%" | "%%" => {
            let value = mirrored(value);
            mirrored(without_prefix(&value, &mirrored(first), operator == "%%"))
        }
        _ => value.to_owned(),
    };
    Some(result)
}

fn with_first(value: &str, change: fn(&str) -> String) -> String {
    let (first, rest) = value.split_at(value.ceil_char_boundary(1));
    change(first) + rest
}

fn mirrored(text: &str) -> String {
    text.chars().rev().collect()
}

/// It counts bytes, and from the end if a number is negative. `None` if an argument is no number.
fn substring(value: &str, start: &str, length: Option<&str>) -> Option<String> {
    let from_end = |number: isize| value.len().saturating_add_signed(number);
    let start = match start.parse::<isize>().ok()? {
        start if start < 0 => from_end(start),
        start => start.unsigned_abs(),
    };
    let end = match length.map(str::parse::<isize>).transpose().ok()? {
        None => value.len(),
        Some(length) if length < 0 => from_end(length),
        Some(length) => start.saturating_add_signed(length).min(value.len()),
    };
    let bytes = value.as_bytes().get(start..end).unwrap_or_default();
    Some(String::from_utf8_lossy(bytes).into_owned())
}

/// A malformed pattern matches nothing.
fn without_prefix<'a>(value: &'a str, pattern: &str, is_longest: bool) -> &'a str {
    // The shortest match has at least one character.
    let is_only_stars = !pattern.is_empty() && pattern.chars().all(|it| it == '*');
    let pattern = if is_only_stars { "?*" } else { pattern };
    let regex = regex_of(pattern, is_longest);
    match regex.and_then(|regex| regex.find(value)) {
        Some(prefix) => &value[prefix.end()..],
        None => value,
    }
}

fn regex_of(pattern: &str, is_greedy: bool) -> Option<Regex> {
    let literal = |character: char| format!("\\u{{{:x}}}", u32::from(character));
    let mut regex = String::from("(?s)^");
    let mut is_in_class = false;
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (character, is_in_class) {
            ('\\', _) => regex += &literal(characters.next()?),
            ('*', false) if is_greedy => regex += ".*",
            ('*', false) => regex += ".*?",
            ('?', false) => regex += ".",
            ('[', false) | (']', true) => {
                is_in_class = !is_in_class;
                regex.push(character);
            }
            ('^', true) if regex.ends_with('[') => regex.push(character),
            ('-', true) => regex.push(character),
            _ => regex += &literal(character),
        }
    }
    Regex::new(&regex).ok()
}
