//! The caller's variables, converted only when the template reaches for them.

use serde_json::{Map as JsonMap, Value as Json};

use crate::context::Context;
use crate::error::Fallible;
use crate::value::{Entries, Map, MapType, Value};

pub(super) struct Data<'a> {
    json: &'a JsonMap<String, Json>,
    context: &'a Context,
    /// The variables converted so far. The template gets hold of this map only once it is complete.
    root: Map,
    is_complete: bool,
}

impl<'a> Data<'a> {
    pub(super) fn new(json: &'a JsonMap<String, Json>, context: &'a Context) -> Fallible<Self> {
        Ok(Data {
            json,
            context,
            root: context.map(MapType::Any, Entries::new())?,
            is_complete: false,
        })
    }

    pub(super) fn root(&self) -> Value {
        Value::Map(self.root.clone())
    }

    pub(super) fn is_incomplete_root(&self, value: &Value) -> bool {
        !self.is_complete && matches!(value, Value::Map(map) if map.is_same_as(&self.root))
    }

    /// The scalar at `path`, unless its variable has been converted and so may have been changed.
    pub(super) fn untouched_scalar<'p>(
        &self,
        mut path: impl Iterator<Item = &'p str>,
    ) -> Option<&'a Json> {
        const MAX_TEXT_BYTES: usize = 256;
        let name = path.next()?;
        if self.is_loaded(name) {
            return None;
        }
        let mut found = self.json.get(name)?;
        for field in path {
            found = found.get(field)?;
        }
        match found {
            Json::Array(_) | Json::Object(_) => None,
            // A long string is converted once with its variable, and not on every use.
            Json::String(text) if text.len() > MAX_TEXT_BYTES => None,
            scalar => Some(scalar),
        }
    }

    fn is_loaded(&self, name: &str) -> bool {
        self.root.get(name.as_bytes()).is_some()
    }

    /// Converts one variable, if it exists and has not been converted yet.
    pub(super) fn load(&self, name: &str) -> Fallible<()> {
        if let Some(json) = self.json.get(name)
            && !self.is_loaded(name)
        {
            let value = self.context.import(json, 0)?;
            self.context
                .insert(&self.root, name.as_bytes().into(), value)?;
        }
        Ok(())
    }

    pub(super) fn complete(&mut self) -> Fallible<()> {
        self.is_complete = true;
        for name in self.json.keys() {
            self.load(name)?;
        }
        Ok(())
    }
}
