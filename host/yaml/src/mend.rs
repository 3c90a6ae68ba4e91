//! Where the parser, which follows YAML 1.2, would refuse what go-yaml accepts.
//!
//! A repair replaces bytes with as many others, so every offset stays as it was.

use granit_parser::{ErrorKind, ScanError};

use crate::events::parser;

/// Each repair parses the text again; past this many bytes in all, the parser's refusal stands.
const MAX_REPARSED_BYTES: usize = 32 << 20;

/// `text` as the parser needs it, if that is any different.
pub(crate) fn mended(text: &str) -> Option<String> {
    let mut mended = text.to_owned();
    for _ in 0..=MAX_REPARSED_BYTES / text.len().max(1) {
        let error = parser(&mended).find_map(Result::err);
        let Some((start, new)) = error.and_then(|error| repair(&mended, &error)) else {
            break;
        };
        mended.replace_range(start..start + new.len(), &new);
    }
    if mended == text { None } else { Some(mended) }
}

/// An upper bound on the bytes that [`mended`] parses. It relies on each repair being of a tab, a `#` or a backslash.
pub(crate) fn most_work(text: &str) -> usize {
    text.len()
        .saturating_mul(2 + text.matches(['\t', '#', '\\']).count())
        .min(MAX_REPARSED_BYTES + 2 * text.len())
}

/// The repair for `error`, if there is one: an offset, and the text that overwrites as many bytes there.
fn repair(text: &str, error: &ScanError) -> Option<(usize, String)> {
    let offset = error.marker().byte_offset()?;
    let (before, after) = text.split_at_checked(offset)?;
    let (start, new) = match error.kind() {
        // Harmless inside brackets. Elsewhere the dialect check, which sees the original, refuses it.
        ErrorKind::TabInBlockIndentation => {
            let start = before.trim_end_matches([' ', '\t']).len();
            let end = text.len() - after.trim_start_matches([' ', '\t']).len();
            (start, " ".repeat(end - start))
        }
        ErrorKind::CommentNotSeparated => (offset, " ".repeat(after.lines().next()?.len())),
        ErrorKind::UnknownQuotedScalarEscape => (offset, without_escaped_apostrophes(after)?),
        _ => return None,
    };
    // A repair that changes nothing would only be tried again and again.
    if text[start..].starts_with(&new) {
        return None;
    }
    Some((start, new))
}

/// The double-quoted scalar that `text` opens with, with `\'` written as `'`, padded to its old length.
fn without_escaped_apostrophes(text: &str) -> Option<String> {
    let mut characters = text.strip_prefix('"')?.chars();
    let mut scalar = String::from('"');
    let mut padding = 0;
    loop {
        match characters.next()? {
            '"' => return Some(scalar + "\"" + &" ".repeat(padding)),
            '\\' => match characters.next()? {
                '\'' => {
                    scalar.push('\'');
                    padding += 1;
                }
                escaped => scalar.extend(['\\', escaped]),
            },
            other => scalar.push(other),
        }
    }
}

/// The quoted scalar that `text` opens with, if more follows it. go-yaml stops there unless it turns out to be a key.
pub(crate) fn leading_quoted_scalar(text: &str) -> Option<&str> {
    let error = parser(text).take(3).find_map(Result::err)?;
    let (scalar, rest) = text.split_at_checked(error.marker().byte_offset()?)?;
    let is_trailing = matches!(
        error.kind(),
        ErrorKind::InvalidTrailingDoubleQuotedScalar | ErrorKind::InvalidTrailingSingleQuotedScalar
    );
    let line = rest.lines().next().unwrap_or_default();
    let is_harmless = line
        .trim_start()
        .starts_with(|c: char| c.is_alphanumeric() || c == ',')
        && !line.contains(": ")
        && !line.ends_with(':');
    let is_quoted = scalar.trim_start().starts_with(['"', '\'']);
    if is_trailing && is_harmless && is_quoted {
        Some(scalar)
    } else {
        None
    }
}
