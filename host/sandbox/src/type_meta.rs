//! An object's type, read without going through the rest of it. Sorted keys put it first.

use std::fmt;

use serde::{
    Deserializer,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};

pub(crate) struct TypeMeta {
    pub(crate) api_version: String,
    pub(crate) kind: String,
}

impl TypeMeta {
    pub(crate) fn of(json: &str) -> serde_json::Result<Self> {
        let mut found = None;
        // The parser complains of a visitor that leaves early, so the result comes back beside its verdict.
        let verdict = serde_json::Deserializer::from_str(json).deserialize_map(Finder(&mut found));
        found.ok_or_else(|| verdict.expect_err("the finder fails unless it finds both fields"))
    }
}

struct Finder<'a>(&'a mut Option<TypeMeta>);

impl<'de> Visitor<'de> for Finder<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let (mut api_version, mut kind) = (None, None);
        while api_version.is_none() || kind.is_none() {
            match fields.next_key::<String>()?.as_deref() {
                Some("apiVersion") => api_version = Some(fields.next_value()?),
                Some("kind") => kind = Some(fields.next_value()?),
                Some(_) => _ = fields.next_value::<IgnoredAny>()?,
                None => return Err(Error::missing_field(if api_version.is_none() { "apiVersion" } else { "kind" })),
            }
        }
        *self.0 = api_version.zip(kind).map(|(api_version, kind)| TypeMeta { api_version, kind });
        Ok(())
    }
}
