//! Keeps secrets out of plans that people share, and still shows that they change.

use std::{collections::BTreeSet, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD};
use capi_topology::{
    Class,
    json::{self, items, text},
};
use regex::{Captures, Regex};
use serde_json::Value;

/// An annotation or label in a schema's `x-metadata`. `format: password` says the same.
const SENSITIVE: &str = "capi-wasm/sensitive";
/// A shorter secret is masked only where it is a whole value, as it would be found in every other word.
const SHORTEST_IN_TEXT: usize = 4;
const SECRET_WORDS: &str = "(?:passwd|password|passphrase|token|secret|credentials?|(?:api|access|private|secret|certificate|client|encryption|auth|license)[-_.]?key(?:[-_.]?data)?)";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| regex(&format!("(?i){SECRET_WORDS}$")));
static SECRET_FILE: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?i)(?:{SECRET_WORDS}(?:\.\w+)?|[-./]key(?:\.pem)?|/id_(?:rsa|dsa|ecdsa|ed25519)|/shadow)$"
    ))
});
/// Of each alternative, the one group is the secret.
static SECRET_IN_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"(?:\\?"([^"\n\\]+)|'([^'\n]+)|([^\s"'\\,&{\[|>$][^\s"'\\,&]*))"#;
    let alternatives = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----([\s\S]*?)(?:-----END|$)".to_owned(),
        r"(\$(?:[156y]|2[abxy]|argon2\w+)\$[^\s\x22']{8,})".to_owned(),
        r"://[^\s/:@]+:([^\s/@]+)@".to_owned(),
        r"(?i:\b(?:bearer|basic)) ([\w.~+/=-]{12,})".to_owned(),
        format!(r#"(?i:{SECRET_WORDS})\\?["']?[ \t]*[=:][ \t]*{value}"#),
        format!(r"--[\w-]*(?i:{SECRET_WORDS}) +{value}"),
    ];
    regex(&alternatives.join("|"))
});
static BASE64: LazyLock<Regex> = LazyLock::new(|| regex("[A-Za-z0-9+/]{6,}={0,2}"));

/// The values and defaults of the variables, or fields of them, that the class marks as sensitive.
pub(crate) fn marked_values(class: &Class, cluster: &Value, into: &mut BTreeSet<String>) {
    let topology = &cluster["spec"]["topology"];
    let workers = topology["workers"]
        .as_object()
        .into_iter()
        .flat_map(|lists| lists.values().flat_map(items));
    let overrides = workers
        .chain([&topology["controlPlane"]])
        .flat_map(|part| items(&part["variables"]["overrides"]));
    let entries: Vec<&Value> = items(&topology["variables"])
        .iter()
        .chain(overrides)
        .collect();
    for (name, variable) in class.variables().iter() {
        let definition = variable.definition();
        let is_marked = is_marked(&definition.metadata.clone().into());
        for value in entries
            .iter()
            .filter(|it| it["name"] == name)
            .map(|it| &it["value"])
            .chain([&Value::Null])
        {
            collect(
                &definition.schema.open_api_v3_schema,
                value,
                is_marked,
                into,
            );
        }
    }
}

fn is_marked(metadata: &Value) -> bool {
    ["annotations", "labels"]
        .iter()
        .any(|field| metadata[field][SENSITIVE] == "true")
}

fn collect(schema: &Value, value: &Value, is_inside_marked: bool, into: &mut BTreeSet<String>) {
    let is_marked =
        is_inside_marked || schema["format"] == "password" || is_marked(&schema["x-metadata"]);
    let mut descend = |schema: &Value, value: &Value| collect(schema, value, is_marked, into);
    let (declared, value) = (
        &schema["properties"],
        if value.is_null() {
            &schema["default"]
        } else {
            value
        },
    );
    declared
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, field)| descend(field, &value[key]));
    match value {
        Value::Array(entries) => entries
            .iter()
            .for_each(|entry| descend(&schema["items"], entry)),
        Value::Object(fields) => {
            let others = fields.iter().filter(|(key, _)| declared.get(key).is_none());
            others.for_each(|(_, field)| descend(&schema["additionalProperties"], field));
        }
        Value::String(_) | Value::Number(_) if is_marked && value != "" => {
            drop(into.insert(plain(value)))
        }
        _ => {}
    }
}

fn plain(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Gives each secret a number, so that equal ones look equal and a changed one shows in a diff.
pub struct Mask<'a> {
    /// Longest first, as one may hold another.
    marked: Vec<&'a str>,
    seen: Vec<String>,
}

impl<'a> Mask<'a> {
    pub fn new(marked: impl IntoIterator<Item = &'a String>) -> Self {
        let mut marked: Vec<&str> = marked.into_iter().map(String::as_str).collect();
        marked.sort_by_key(|secret| (std::cmp::Reverse(secret.len()), *secret));
        marked.dedup();
        Self {
            marked,
            seen: Vec::new(),
        }
    }

    pub fn value(&mut self, value: &Value) -> Value {
        match value {
            Value::Array(entries) => entries.iter().map(|entry| self.value(entry)).collect(),
            Value::Object(fields) => {
                let field = |(key, field): (&String, &Value)| {
                    let is_secret = match key.as_str() {
                        "value" => SECRET_NAME.is_match(text(&value["name"])),
                        "content" => SECRET_FILE.is_match(text(&value["path"])),
                        key => SECRET_NAME.is_match(key),
                    };
                    let is_hidden = is_secret && (field.is_number() || !text(field).is_empty());
                    (
                        key.clone(),
                        if is_hidden {
                            self.hide(&plain(field)).into()
                        } else {
                            self.value(field)
                        },
                    )
                };
                fields.iter().map(field).collect()
            }
            _ if !json::is_hollow(value) && self.marked.contains(&plain(value).as_str()) => {
                self.hide(&plain(value)).into()
            }
            Value::String(text) => self.text(text).into(),
            other => other.clone(),
        }
    }

    pub fn text(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self
            .marked
            .clone()
            .into_iter()
            .filter(|secret| secret.len() >= SHORTEST_IN_TEXT)
        {
            // A template may have written it as JSON.
            let quoted = Value::from(secret).to_string();
            for spelling in [secret, &quoted[1..quoted.len() - 1]] {
                if text.contains(spelling) {
                    text = text.replace(spelling, &self.hide(secret));
                }
            }
        }
        let text = SECRET_IN_TEXT.replace_all(&text, |found: &Captures<'_>| {
            let (whole, secret) = (
                found.get_match(),
                found.iter().skip(1).flatten().next().expect("one group"),
            );
            if secret.as_str().starts_with("(sensitive") {
                return whole.as_str().to_owned();
            }
            [
                &text[whole.start()..secret.start()],
                &self.hide(secret.as_str()),
                &text[secret.end()..whole.end()],
            ]
            .concat()
        });
        let decoded = |word: &str| String::from_utf8(STANDARD.decode(word).ok()?).ok();
        let masked = BASE64.replace_all(&text, |found: &Captures<'_>| match decoded(&found[0]) {
            Some(inner) if self.text(&inner) != inner => self.hide(&found[0]),
            _ => found[0].to_owned(),
        });
        masked.into_owned()
    }

    fn hide(&mut self, secret: &str) -> String {
        let known = self.seen.iter().position(|seen| seen == secret);
        self.seen.extend(known.is_none().then(|| secret.to_owned()));
        format!("(sensitive {})", known.map_or(self.seen.len(), |at| at + 1))
    }
}
