//! Secrets inside base64.

use std::{ops::Range, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD};
use regex::bytes::Regex;

/// One word, or several lines of the length at which `base64` and `openssl` wrap.
static BASE64: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(?:[A-Za-z0-9+/]{60,}[ \r]*\n[ \t]*)*[A-Za-z0-9+/]{6,}={0,2}")
        .expect("the pattern is valid")
});

/// How gzip's header starts. Anyone can unpack such a file, but no reviewer can read it, so hiding it costs nothing.
const GZIP: &str = "H4sI";

pub(super) fn find(text: &str, holds_secret: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for word in BASE64.find_iter(text.as_bytes()) {
        let encoded = &text[word.range()];
        if encoded.starts_with(GZIP) || decode(encoded).is_some_and(|it| holds_secret(&it)) {
            found.push(word.range());
        }
    }
    found
}

/// The text that it holds, even if it lacks its padding or has been cut off.
fn decode(encoded: &str) -> Option<String> {
    /// The end of a text that is cut off, or a word on the next line, decodes to at most this much noise.
    const NOISE_BYTES: usize = 16;
    let mut digits = encoded.to_owned();
    digits.retain(|digit| !digit.is_whitespace() && digit != '=');
    while !digits.len().is_multiple_of(4) {
        digits.push('A');
    }
    let bytes = STANDARD.decode(digits).ok()?;
    let text = bytes.utf8_chunks().next()?.valid();
    let noise = bytes.len() - text.len();
    let is_text = noise <= NOISE_BYTES && noise < text.len();
    if !is_text {
        return None;
    }
    Some(text.trim_end_matches('\0').to_owned())
}
