//! Errors, and their place in the source.

/// Why a template could not be parsed or rendered.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct Error {
    pub message: String,
    /// From 1, within the template.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
}

impl Error {
    pub(crate) fn at(source: &str, offset: usize, message: impl Into<String>) -> Error {
        let before = &source[..source.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Error {
            message: message.into(),
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
        }
    }
}

/// The result of code that knows what went wrong but not where.
pub(crate) type Fallible<T> = Result<T, String>;

/// Users' text, shortened to one line that fits in a message.
pub(crate) fn excerpt(text: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 100;
    let text = String::from_utf8_lossy(text.as_ref());
    let line = text.lines().next().unwrap_or_default();
    let kept = &line[..line.floor_char_boundary(LONGEST)];
    if kept.len() == text.len() {
        kept.to_owned()
    } else {
        format!("{kept}...")
    }
}

/// The candidate that `name` most likely misspells.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = excerpt(name).to_lowercase();
    candidates
        .map(|candidate| {
            (
                strsim::osa_distance(&name, &excerpt(candidate).to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= (name.len() / 3).max(1))
        .min()
        .map(|(_, candidate)| candidate)
}

/// A message's ending that offers the nearest candidate, if one is near.
pub(crate) fn suggestion<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    nearest(name, candidates)
        .map(|near| format!("; did you mean \"{near}\"?"))
        .unwrap_or_default()
}
