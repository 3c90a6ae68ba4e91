//! The values that are known to be secret, and the search for them.
//!
//! A fleet has thousands of them, and they come in several batches. A sorted set allows for both, and unlike an
//! automaton it needs no more memory than the secrets do, which may be private keys.

use std::{
    collections::{BTreeSet, HashSet},
    ops::{Bound, Range},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

/// A shorter secret would be found in every other word, so it is masked only where it stands alone.
const SHORTEST_IN_TEXT: usize = 4;
/// A shorter line of a secret, such as a closing brace, is not looked for by itself.
const SHORTEST_LINE: usize = 8;
/// A message cuts a value after at most 64 characters, which its escapes may lengthen.
const LONGEST_CUT: usize = 256;
const ELLIPSES: [&str; 2] = ["…", "..."];

/// The first bytes of a spelling. One letter in quotes has no more.
type Start = [u8; 3];

#[derive(Default)]
pub struct Secrets {
    /// Each way in which a secret may be written.
    spellings: BTreeSet<Vec<u8>>,
    /// Rules out nearly every position of a text at once.
    starts: HashSet<Start>,
    short: HashSet<String>,
}

impl Secrets {
    pub fn add_all(&mut self, other: Self) {
        self.spellings.extend(other.spellings);
        self.starts.extend(other.starts);
        self.short.extend(other.short);
    }

    pub(super) fn add(&mut self, secret: &str) {
        if secret.len() < SHORTEST_IN_TEXT {
            self.short.insert(secret.to_owned());
            return self.add_in_quotes(secret);
        }
        for spelling in spellings_of(secret) {
            if spelling.len() >= SHORTEST_IN_TEXT {
                self.add_spelling(spelling);
            }
        }
    }

    /// For a secret that is also an ordinary word. It is masked only as messages quote it.
    pub(super) fn add_in_quotes(&mut self, secret: &str) {
        self.add_spelling(Value::from(secret).to_string());
    }

    fn add_spelling(&mut self, spelling: String) {
        if let Some(start) = spelling.as_bytes().first_chunk() {
            self.starts.insert(*start);
            self.spellings.insert(spelling.into_bytes());
        }
    }

    pub(super) fn is_whole(&self, value: &str) -> bool {
        self.short.contains(value) || self.spellings.contains(value.as_bytes())
    }

    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if self.spellings.is_empty() {
            return found;
        }
        let bytes = text.as_bytes();
        for start in 0..bytes.len() {
            if let Some(length) = self.longest_at_start_of(&bytes[start..]) {
                found.push(start..start + length);
            }
        }
        for ellipsis in ELLIPSES {
            for (end, _) in text.match_indices(ellipsis) {
                found.extend(self.cut_off_at(bytes, end));
            }
        }
        for (colon, separator) in text.match_indices(": ") {
            let start = colon + separator.len();
            let value = text[start..].split([' ', '\r', '\n', ',', '}']).next();
            if let Some(value) = value.filter(|value| self.short.contains(*value)) {
                found.push(start..start + value.len());
            }
        }
        found
    }

    /// The length of the longest spelling with which `text` starts.
    fn longest_at_start_of(&self, mut text: &[u8]) -> Option<usize> {
        if !self.starts.contains(text.first_chunk::<3>()?) {
            return None;
        }
        // Such a spelling sorts before the text. If the nearest before it is none, only what both share can hold one.
        loop {
            let up_to_text = (Bound::Unbounded, Bound::Included(text));
            let nearest = self.spellings.range::<[u8], _>(up_to_text).next_back()?;
            if text.starts_with(nearest) {
                return Some(nearest.len());
            }
            let shared = nearest.iter().zip(text).take_while(|(a, b)| a == b).count();
            text = &text[..shared];
        }
    }

    /// The start of a secret whose rest a message has left out.
    fn cut_off_at(&self, text: &[u8], end: usize) -> Option<Range<usize>> {
        let last_start = end.checked_sub(SHORTEST_IN_TEXT)?;
        for start in end.saturating_sub(LONGEST_CUT)..=last_start {
            let part = &text[start..end];
            let from_part = (Bound::Included(part), Bound::Unbounded);
            let next = self.spellings.range::<[u8], _>(from_part).next();
            if next.is_some_and(|spelling| spelling.starts_with(part)) {
                return Some(start..end);
            }
        }
        None
    }
}

/// What templates and messages commonly make of a value. Base64 of it is found by decoding.
fn spellings_of(secret: &str) -> Vec<String> {
    let quoted = Value::from(secret).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    let in_gos_json = in_json
        .replace('&', "\\u0026")
        .replace('<', "\\u003c")
        .replace('>', "\\u003e");
    let mut spellings = vec![
        secret.to_owned(),
        secret.trim().to_owned(),
        in_json.to_owned(),
        in_gos_json,
        // Quoted for YAML, and for a shell.
        secret.replace('\'', "''"),
        secret.replace('\'', "'\\''"),
        in_url_query(secret),
    ];

    let decoded = STANDARD.decode(secret.trim()).unwrap_or_default();
    let decoded = String::from_utf8(decoded).unwrap_or_default();
    // `indent` puts spaces between the lines. The frame of a PEM block is the same for all.
    for line in secret.lines().chain(decoded.lines()) {
        let line = line.trim();
        if line.len() >= SHORTEST_LINE && !line.starts_with("-----") {
            spellings.push(line.to_owned());
        }
    }
    spellings
}

/// As Go's `urlquery` writes it.
fn in_url_query(secret: &str) -> String {
    let mut escaped = String::new();
    for byte in secret.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            escaped.push(char::from(byte));
        } else if byte == b' ' {
            escaped.push('+');
        } else {
            escaped += &format!("%{byte:02X}");
        }
    }
    escaped
}
