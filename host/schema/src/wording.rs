//! The phrases that messages share.

use serde_json::Value;

/// The candidate that `name` most likely misspells, if any is close.
///
/// Case is ignored and swapped neighbours count as one edit. The result does not depend on the
/// order of the candidates.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and no name that people type is this long.
    const LONGEST_NAME: usize = 256;
    if name.len() > LONGEST_NAME {
        return None;
    }
    let name = name.to_lowercase();
    let length = name.chars().count();
    let allowed = if length < 3 { 0 } else { (length / 3).min(4) };
    candidates
        .into_iter()
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= allowed)
        .map(|candidate| {
            (
                strsim::osa_distance(&name, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// About how many steps it takes to compare a name with one candidate.
pub(crate) const STEPS_TO_SUGGEST: usize = 100;

/// `; did you mean "x"?`, or nothing.
pub(crate) fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates)
        .map(|likely| format!("; did you mean {}?", quote(likely)))
        .unwrap_or_default()
}

/// The start of `text`, at most `limit` characters of it.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub(crate) fn quote(text: &str) -> String {
    Value::from(shorten(text, 64)).to_string()
}

/// A scalar as JSON; a list or object only by its type.
pub(crate) fn show(value: &Value) -> String {
    match value {
        Value::String(text) => quote(text),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        scalar => scalar.to_string(),
    }
}

/// `must be an integer, not the string "3"`.
pub(crate) fn wrong_type(expected: &str, value: &Value) -> String {
    let article = match value {
        Value::String(_) => "the string ",
        Value::Number(_) => "the number ",
        Value::Bool(_) => "the boolean ",
        _ => "",
    };
    format!("must be {expected}, not {article}{}", show(value))
}

/// The first few of `words`, joined by commas.
pub(crate) fn list(words: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 10;
    let hidden = words.len().saturating_sub(SHOWN);
    let shown = words.take(SHOWN).collect::<Vec<_>>().join(", ");
    if hidden == 0 {
        shown
    } else {
        format!("{shown} and {hidden} more")
    }
}

pub(crate) fn count(number: i64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
