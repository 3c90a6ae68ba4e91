//! JSON with one spelling: sorted keys, no spaces, minimal escapes, and whole numbers without a fraction.
//!
//! Go and serde spell the same value differently, and a module must not be able to tell who called it. Unlike
//! `serde_json::Value`, this tree borrows its strings and copies them back unread, which is what makes respelling every
//! request affordable.

use std::{
    borrow::Cow,
    fmt::{self, Write},
};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Number, Value};

#[derive(Debug)]
pub(crate) enum Json<'a> {
    Null,
    Bool(bool),
    Number(Number),
    String(Text<'a>),
    Array(Vec<Json<'a>>),
    Object(Object<'a>),
}

/// Borrowed only from a JSON string without escapes, which therefore needs none.
#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Sorted by key.
#[derive(Debug, Default)]
pub(crate) struct Object<'a>(Vec<(Text<'a>, Json<'a>)>);

impl<'a> Json<'a> {
    pub(crate) fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => members.get(key),
            _ => None,
        }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(&text.0),
            _ => None,
        }
    }

    fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => _ = write!(out, "{value}"),
            Self::Number(value) => _ = write!(out, "{value}"),
            Self::String(text) => text.write(out),
            Self::Array(items) => write_list(['[', ']'], items, out, Self::write),
            Self::Object(object) => write_list(['{', '}'], &object.0, out, write_member),
        }
    }
}

impl Text<'_> {
    pub(crate) fn new(text: &str) -> Self {
        Self(Cow::Owned(text.to_owned()))
    }

    fn write(&self, out: &mut String) {
        match &self.0 {
            Cow::Borrowed(plain) => {
                out.push('"');
                out.push_str(plain);
                out.push('"');
            }
            Cow::Owned(text) => _ = write!(out, "{}", Value::from(text.as_str())),
        }
    }
}

impl<'a> Object<'a> {
    /// Of members with the same key, the last counts.
    pub(crate) fn new(mut members: Vec<(Text<'a>, Json<'a>)>) -> Self {
        if !members.is_sorted_by(|a, b| a.0 < b.0) {
            members.reverse();
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members.dedup_by(|a, b| a.0 == b.0);
        }
        Self(members)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Json<'a>> {
        self.0
            .iter()
            .find(|member| member.0.0 == key)
            .map(|(_, value)| value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        self.0
            .iter_mut()
            .find(|member| member.0.0 == key)
            .map(|(_, value)| value)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str, &Json<'a>) -> bool) {
        self.0.retain(|(key, value)| keep(&key.0, value));
    }

    pub(crate) fn text(&self) -> String {
        self.text_beneath(&Self::default())
    }

    /// This object's text, with `overrides` replacing or joining its members.
    pub(crate) fn text_beneath(&self, overrides: &Self) -> String {
        let mut members: Vec<_> = overrides.0.iter().chain(&self.0).collect();
        members.sort_by_key(|(key, _)| key);
        members.dedup_by(|a, b| a.0 == b.0);
        let mut out = String::with_capacity(if members.is_empty() {
            2
        } else {
            USUAL_TEXT_BYTES
        });
        write_list(['{', '}'], members, &mut out, write_member);
        out
    }
}

const USUAL_TEXT_BYTES: usize = 1024;

fn write_member((key, value): &(Text<'_>, Json<'_>), out: &mut String) {
    key.write(out);
    out.push(':');
    value.write(out);
}

fn write_list<T>(
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    write: impl Fn(T, &mut String),
) {
    out.push(open);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'de>, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'de>, E> {
        Ok(integer(value))
    }

    /// Kubernetes holds a number that does not fit an int64 as a float.
    fn visit_u64<E>(self, value: u64) -> Result<Json<'de>, E> {
        Ok(i64::try_from(value).map_or_else(|_| float(value as f64), integer))
    }

    /// Go writes a whole float as its shortest digits padded with zeros, as `to_string` does and a cast does not.
    fn visit_f64<E>(self, value: f64) -> Result<Json<'de>, E> {
        Ok(value
            .to_string()
            .parse()
            .map_or_else(|_| float(value), integer))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::String(Text(Cow::Borrowed(value))))
    }

    fn visit_str<E>(self, value: &str) -> Result<Json<'de>, E> {
        Ok(Json::String(Text::new(value)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Json<'de>, A::Error> {
        std::iter::from_fn(|| access.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Json::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Json<'de>, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = access.next_entry()? {
            members.push(member);
        }
        Ok(Json::Object(Object::new(members)))
    }
}

fn integer(value: i64) -> Json<'static> {
    Json::Number(value.into())
}

fn float(value: f64) -> Json<'static> {
    Number::from_f64(value).map_or(Json::Null, Json::Number)
}
