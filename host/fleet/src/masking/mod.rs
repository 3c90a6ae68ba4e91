//! Keeps secrets out of plans and diagnostics that people share, and still shows that they change.
//!
//! Each file finds the bytes of one sort of secret in a text, and a [`Mask`] puts a number in their place.
//!
//! | File | Finds |
//! |---|---|
//! | `known` | The values that `variables` took from the Clusters, wherever a patch has put them |
//! | `fields` | The `values` of the `entries` in YAML, JSON, INI or a script that `names` calls secret |
//! | `patterns` | Credentials by their own shape, or by the command that takes them, as `rules` lists them |
//! | `encoded` | Base64 that holds any of these |

mod encoded;
mod entries;
mod fields;
mod known;
mod names;
mod patterns;
mod rules;
mod values;
mod variables;

use std::{collections::HashMap, ops::Range};

use capi_topology::json::text;
use serde_json::{Map, Value};

pub use self::known::Secrets;

/// How many words of a command may stand before the one that is a password.
const LONGEST_COMMAND: usize = 12;

/// What a text is, which decides how much of it is taken for a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextKind {
    /// A file, a script or a log.
    Data,
    /// A sentence, in which `token: is not set` gives no token away.
    Message,
    /// A manifest that does not parse, so that nothing tells which of its variables are sensitive.
    BrokenManifest,
}

/// Gives each secret a number, so that equal ones look equal and a changed one shows in a diff.
pub struct Mask<'a> {
    known: &'a Secrets,
    numbers: HashMap<String, usize>,
}

impl<'a> Mask<'a> {
    pub fn new(known: &'a Secrets) -> Self {
        Self {
            known,
            numbers: HashMap::new(),
        }
    }

    pub fn value(&mut self, value: &Value) -> Value {
        if let Some(scalar) = scalar_text(value)
            && self.known.is_whole(&scalar)
        {
            return self.hide(&scalar).into();
        }
        match value {
            Value::Array(entries) => self.list(entries).into(),
            Value::Object(fields) => self.map(value, fields).into(),
            Value::String(text) => self.text(text, TextKind::Data).into(),
            other => other.clone(),
        }
    }

    pub fn text(&mut self, text: &str, kind: TextKind) -> String {
        let [masked] = self.parts(text, kind, std::array::from_ref(&(0..text.len())));
        masked
    }

    /// Masks neighbouring parts of a text, whose rest only tells what they are. A secret shows in its first part.
    pub fn parts<const N: usize>(
        &mut self,
        text: &str,
        kind: TextKind,
        parts: &[Range<usize>; N],
    ) -> [String; N] {
        let mut secrets = find(text, self.known, kind).into_iter().peekable();
        let mut done = 0;
        parts.each_ref().map(|part| {
            let mut masked = String::new();
            done = done.max(part.start);
            while let Some(secret) = secrets.next_if(|secret| secret.start < part.end) {
                if secret.end > done {
                    masked += &text[done..secret.start.max(done)];
                    done = secret.end;
                    masked += &self.hide(&text[secret]);
                }
            }
            if done < part.end {
                masked += &text[done..part.end];
            }
            masked
        })
    }

    fn map(&mut self, object: &Value, fields: &Map<String, Value>) -> Map<String, Value> {
        let mut masked = Map::new();
        for (key, field) in fields {
            let field = if object["kind"] == "Secret" && names::is_data_of_secret(key) {
                self.hide_all(field)
            } else if key == "chpasswd" {
                self.accounts(field)
            } else if is_secret_field(object, key, field) {
                self.hide_all(field)
            } else {
                self.value(field)
            };
            masked.insert(key.clone(), field);
        }
        masked
    }

    /// A list may be the words of a command, where a flag tells what the next word is.
    fn list(&mut self, entries: &[Value]) -> Vec<Value> {
        let mut masked = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let before = &entries[index.saturating_sub(LONGEST_COMMAND)..index];
            let follows_flag = before.last().is_some_and(|it| text(it).starts_with('-'));
            if follows_flag && entry.is_string() {
                let words: Vec<&str> = before.iter().map(text).collect();
                masked.push(self.after(&(words.join(" ") + " "), text(entry)).into());
            } else {
                masked.push(self.value(entry));
            }
        }
        masked
    }

    /// cloud-init's `chpasswd`, whose `list` has lines of `user:password`.
    fn accounts(&mut self, chpasswd: &Value) -> Value {
        let mut masked = self.value(chpasswd);
        let mut mask = |lines: &Value| self.after("chpasswd:\n list: ", text(lines)).into();
        match &chpasswd["list"] {
            Value::Array(lines) => masked["list"] = Value::Array(lines.iter().map(mask).collect()),
            lines @ Value::String(_) => masked["list"] = mask(lines),
            _ => {}
        }
        masked
    }

    /// Masks `text` as if `context` stood before it.
    fn after(&mut self, context: &str, text: &str) -> String {
        let whole = format!("{context}{text}");
        let part = context.len()..whole.len();
        let [masked] = self.parts(&whole, TextKind::Data, std::array::from_ref(&part));
        masked
    }

    fn hide_all(&mut self, value: &Value) -> Value {
        match value {
            Value::Array(entries) => entries.iter().map(|entry| self.hide_all(entry)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, field)| (key.clone(), self.hide_all(field)))
                .collect(),
            _ => match scalar_text(value) {
                Some(secret) => self.hide(&secret).into(),
                None => value.clone(),
            },
        }
    }

    fn hide(&mut self, secret: &str) -> String {
        let next = self.numbers.len() + 1;
        let number = self.numbers.entry(secret.to_owned()).or_insert(next);
        format!("(sensitive {number})")
    }
}

/// A map under a secret's name, as in `secret: {name: …, key: …}`, only refers to one.
fn is_secret_field(object: &Value, key: &str, field: &Value) -> bool {
    let first = field.get(0).unwrap_or(field);
    let Some(value) = scalar_text(first) else {
        return false;
    };
    match key {
        "value" => ["name", "key"]
            .iter()
            .any(|label| names::holds_secret(text(&object[label]), &value)),
        "content" => names::is_secret_file(text(&object["path"])),
        _ => names::holds_secret(key, &value),
    }
}

/// `None` for what cannot be a secret: a collection, a boolean, null or the empty text.
fn scalar_text(value: &Value) -> Option<std::borrow::Cow<'_, str>> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.into()),
        Value::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}

/// The secrets in a text, in order and without overlaps.
fn find(text: &str, known: &Secrets, kind: TextKind) -> Vec<Range<usize>> {
    // A file may be quoted on one line. The copy has its lines back, and every byte at the same offset.
    let lines = text.replace("\\n", " \n");
    let mut found = known.find(text);
    found.extend(fields::find(text, &lines, kind));
    found.extend(patterns::find(&lines));
    found.extend(encoded::find(&lines, |decoded| {
        !find(decoded, known, TextKind::Data).is_empty()
    }));

    found.sort_by_key(|secret| secret.start);
    let mut merged: Vec<Range<usize>> = Vec::new();
    for secret in found {
        let start = text.floor_char_boundary(secret.start);
        let end = text.ceil_char_boundary(secret.end);
        match merged.last_mut() {
            Some(last) if start < last.end => last.end = last.end.max(end),
            _ => merged.push(start..end),
        }
    }
    merged
}
