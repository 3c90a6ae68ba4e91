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

/// A string. It is borrowed only if it had no escapes in the input, and so can be written out as it is.
#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Its members are sorted by key.
#[derive(Debug, Default)]
pub(crate) struct Object<'a>(Vec<Member<'a>>);

#[derive(Debug)]
pub(crate) struct Member<'a> {
    pub(crate) key: Text<'a>,
    pub(crate) value: Json<'a>,
}

/// Most templates and sets of builtins fit in this, so writing one seldom has to grow its buffer.
const USUAL_TEXT_BYTES: usize = 1024;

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
            Self::String(text) => Some(text.as_str()),
            _ => None,
        }
    }

    fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => _ = write!(out, "{value}"),
            Self::Number(value) => _ = write!(out, "{value}"),
            Self::String(text) => text.write(out),
            Self::Array(items) => write_array(items, out),
            Self::Object(object) => write_object(&object.0, out),
        }
    }
}

impl Text<'_> {
    pub(crate) fn new(text: &str) -> Self {
        Self(Cow::Owned(text.to_owned()))
    }

    fn as_str(&self) -> &str {
        &self.0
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
    pub(crate) fn new(mut members: Vec<Member<'a>>) -> Self {
        // Go and serde both sort keys, so there is usually nothing to do.
        if !members.is_sorted_by(|a, b| a.key < b.key) {
            // Sorting keeps equal keys in order, and `dedup_by` keeps the first of them.
            members.reverse();
            members.sort_by(|a, b| a.key.cmp(&b.key));
            members.dedup_by(|a, b| a.key == b.key);
        }
        Self(members)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Json<'a>> {
        let member = self.0.iter().find(|it| it.key.as_str() == key)?;
        Some(&member.value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Json<'a>> {
        let member = self.0.iter_mut().find(|it| it.key.as_str() == key)?;
        Some(&mut member.value)
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&str, &Json<'a>) -> bool) {
        self.0.retain(|it| keep(it.key.as_str(), &it.value));
    }

    pub(crate) fn text(&self) -> String {
        self.text_with(&Self::default())
    }

    /// This object's text, with `overrides` replacing or joining its members.
    pub(crate) fn text_with(&self, overrides: &Self) -> String {
        // The overrides come first, because `dedup_by` keeps the first of equal keys.
        let mut members: Vec<_> = overrides.0.iter().chain(&self.0).collect();
        if members.is_empty() {
            return "{}".to_owned();
        }
        members.sort_by(|a, b| a.key.cmp(&b.key));
        members.dedup_by(|a, b| a.key == b.key);
        let mut out = String::with_capacity(USUAL_TEXT_BYTES);
        write_object(members, &mut out);
        out
    }
}

fn write_array(items: &[Json<'_>], out: &mut String) {
    out.push('[');
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        item.write(out);
    }
    out.push(']');
}

fn write_object<'a, 'text: 'a>(
    members: impl IntoIterator<Item = &'a Member<'text>>,
    out: &mut String,
) {
    out.push('{');
    for (position, member) in members.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        member.key.write(out);
        out.push(':');
        member.value.write(out);
    }
    out.push('}');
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
        match i64::try_from(value) {
            Ok(value) => Ok(integer(value)),
            Err(_) => Ok(float(value as f64)),
        }
    }

    /// Go writes a whole float as its shortest digits padded with zeros, as `to_string` does and a cast does not.
    fn visit_f64<E>(self, value: f64) -> Result<Json<'de>, E> {
        match value.to_string().parse() {
            Ok(whole) => Ok(integer(whole)),
            Err(_) => Ok(float(value)),
        }
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Json<'de>, E> {
        Ok(Json::String(Text(Cow::Borrowed(value))))
    }

    fn visit_str<E>(self, value: &str) -> Result<Json<'de>, E> {
        Ok(Json::String(Text::new(value)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Json<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Json<'de>, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = access.next_entry()? {
            members.push(Member { key, value });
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
