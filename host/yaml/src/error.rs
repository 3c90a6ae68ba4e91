//! Why a text was refused, and where.

/// A text that Kubernetes would not read, or that is past a limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    /// The byte of the text at which reading stopped.
    pub offset: usize,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>, offset: usize) -> Self {
        Self {
            message: message.into(),
            offset,
        }
    }

    pub(crate) fn shifted(self, by: usize) -> Self {
        Self {
            offset: self.offset + by,
            ..self
        }
    }

    /// Adds to the message that the failing line has a placeholder, if it does, since that is the likely cause. Its
    /// braces are YAML syntax inside `[...]` and `{...}`, and alone on a line it is a key without a colon.
    pub(crate) fn blaming_placeholder(mut self, text: &str) -> Self {
        self.offset = text.floor_char_boundary(self.offset);
        let start = text[..self.offset]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        if let Some(found) = placeholder(line) {
            self.message +=
                &format!("; {found} is a clusterctl variable that has not been substituted");
        }
        self
    }
}

/// The first clusterctl `${VAR}` in `text`, with its default if it has one (`${VAR:=default}`).
pub fn placeholder(text: &str) -> Option<&str> {
    text.match_indices('$')
        .find_map(|(start, _)| leading_placeholder(&text[start..]))
}

fn leading_placeholder(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("${")?.trim_start_matches(' ');
    if !inside.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        return None;
    }
    // A default may hold another placeholder, so the braces have to be counted.
    let mut open_braces = 0;
    for (offset, character) in text.char_indices().skip(1).take(MAX_PLACEHOLDER_CHARS) {
        match character {
            '{' => open_braces += 1,
            '}' => open_braces -= 1,
            _ => {}
        }
        if open_braces == 0 {
            return Some(&text[..=offset]);
        }
    }
    None
}

/// Keeps the search linear in a text full of unclosed `${`.
const MAX_PLACEHOLDER_CHARS: usize = 512;
