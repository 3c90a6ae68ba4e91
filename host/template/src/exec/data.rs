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
        !self.is_complete && matches!(value, Value::Map(map) if map.is(&self.root))
    }

    /// The scalar at `path`, unless its variable has been converted and so may have been changed.
    pub(super) fn untouched_scalar<'p>(
        &self,
        mut path: impl Iterator<Item = &'p str>,
    ) -> Option<&'a Json> {
        let name = path
            .next()
            .filter(|name| self.root.get(name.as_bytes()).is_none())?;
        let found = path.try_fold(self.json.get(name)?, |parent, field| parent.get(field))?;
        // Long strings are converted once, not on every use.
        let is_cheap = found
            .as_str()
            .map_or(!found.is_array() && !found.is_object(), |text| {
                text.len() <= 256
            });
        is_cheap.then_some(found)
    }

    pub(super) fn load(&self, name: &str) -> Fallible<()> {
        match self.json.get(name) {
            Some(json) if self.root.get(name.as_bytes()).is_none() => self.context.insert(
                &self.root,
                name.as_bytes().into(),
                self.context.import(json, 0)?,
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn complete(&mut self) -> Fallible<()> {
        self.is_complete = true;
        self.json.keys().try_for_each(|name| self.load(name))
    }
}
