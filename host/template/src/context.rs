//! What one render owns: its limits, and every list and map that it made.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::error::Fallible;
use crate::limits;
use crate::value::{Entries, List, ListType, Map, MapType, Text, Value};

/// Roughly what a list, a map and a map entry occupy beyond their contents.
const LIST_BYTES: usize = 96;
const MAP_BYTES: usize = 512;
const ENTRY_BYTES: usize = 80;

#[derive(Default)]
pub(crate) struct Context {
    steps: Cell<usize>,
    memory: Cell<usize>,
    lists: RefCell<Vec<List>>,
    maps: RefCell<Vec<Map>>,
    /// Set when a list or map with entries is formatted in Go's notation.
    pub(crate) formatted_collection: Cell<bool>,
    /// The regular expressions whose compilation this render has paid for.
    pub(crate) patterns: RefCell<BTreeSet<String>>,
}

impl Context {
    /// The steps to charge for the render. Work or memory beyond a limit was refused, so it is not charged.
    pub(crate) fn cost(&self) -> usize {
        let steps = self.steps.get().min(limits::STEPS);
        let bytes = self.memory.get().min(limits::MEMORY_BYTES);
        steps + bytes / capi_budget::BYTES_PER_STEP
    }

    pub(crate) fn work(&self, steps: usize) -> Fallible<()> {
        self.steps.set(self.steps.get().saturating_add(steps));
        if self.steps.get() > limits::STEPS {
            return Err(format!(
                "the template does more work than the limit of {} steps",
                limits::STEPS
            ));
        }
        Ok(())
    }

    pub(crate) fn read(&self, bytes: usize) -> Fallible<()> {
        self.work(bytes / limits::BYTES_PER_STEP)
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Fallible<()> {
        self.memory.set(self.memory.get().saturating_add(bytes));
        if self.memory.get() > limits::MEMORY_BYTES {
            return Err(format!(
                "the template's values exceed the limit of {} MiB",
                limits::MEMORY_BYTES >> 20
            ));
        }
        Ok(())
    }

    /// Pays for visiting a value `depth` levels down.
    pub(crate) fn descend(&self, depth: usize) -> Fallible<()> {
        if depth > limits::VALUE_DEPTH {
            let limit = limits::VALUE_DEPTH;
            return Err(format!(
                "a value contains itself or is nested beyond the limit of {limit} levels"
            ));
        }
        self.work(1)
    }

    pub(crate) fn text(&self, bytes: impl AsRef<[u8]>) -> Fallible<Value> {
        let bytes = bytes.as_ref();
        check_text_size(bytes.len())?;
        self.allocate(bytes.len() + size_of::<Text>())?;
        Ok(Value::Text(bytes.into()))
    }

    pub(crate) fn list(&self, of: ListType, items: Vec<Value>) -> Fallible<Value> {
        self.new_list(of, items).map(Value::List)
    }

    pub(crate) fn new_list(&self, of: ListType, items: Vec<Value>) -> Fallible<List> {
        check_list_size(items.len())?;
        self.allocate(LIST_BYTES + items.capacity() * size_of::<Value>())?;
        let list = List::new(of, items);
        self.lists.borrow_mut().push(list.clone());
        Ok(list)
    }

    /// A `[]string`.
    pub(crate) fn texts(
        &self,
        items: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Fallible<Value> {
        let items = items
            .into_iter()
            .take(limits::LIST_ITEMS + 1)
            .map(|item| self.text(item));
        self.list(ListType::Text, items.collect::<Fallible<_>>()?)
    }

    pub(crate) fn map(&self, of: MapType, entries: Entries) -> Fallible<Map> {
        self.allocate(MAP_BYTES + entries.len() * ENTRY_BYTES)?;
        self.read(entries.keys().map(|key| key.len()).sum())?;
        let map = Map::new(of, entries);
        self.maps.borrow_mut().push(map.clone());
        Ok(map)
    }

    pub(crate) fn insert(&self, map: &Map, key: Text, value: Value) -> Fallible<()> {
        if map.is_nil {
            return Err(
                "assignment to entry in nil map: the map is missing; give it `| default dict`"
                    .into(),
            );
        }
        match map.entries.borrow_mut().insert(key, value) {
            Some(_) => Ok(()),
            None => self.allocate(ENTRY_BYTES),
        }
    }

    /// The value that Go's `encoding/json` decodes into an `interface {}`.
    pub(crate) fn import(&self, json: &Json, depth: usize) -> Fallible<Value> {
        self.descend(depth)?;
        match json {
            Json::Null => Ok(Value::Nil),
            Json::Bool(flag) => Ok(Value::Bool(*flag)),
            Json::Number(number) => number
                .as_f64()
                .map(Value::Float)
                .ok_or_else(|| format!("{number} is no float64")),
            Json::String(text) => self.text(text),
            Json::Array(items) => {
                let items = items.iter().map(|item| self.import(item, depth + 1));
                self.list(ListType::Any, items.collect::<Fallible<_>>()?)
            }
            Json::Object(fields) => {
                let mut entries = Entries::new();
                for (key, field) in fields {
                    self.allocate(key.len())?;
                    entries.insert(key.as_bytes().into(), self.import(field, depth + 1)?);
                }
                self.map(MapType::Any, entries).map(Value::Map)
            }
        }
    }
}

impl Drop for Context {
    /// Empties every list and map while the context still holds them all. That frees values which contain themselves,
    /// and it frees deeply nested ones without recursion.
    fn drop(&mut self) {
        for list in self.lists.get_mut() {
            list.release();
        }
        for map in self.maps.get_mut() {
            map.entries.borrow_mut().clear();
        }
    }
}

pub(crate) fn check_text_size(bytes: usize) -> Fallible<()> {
    if bytes > limits::TEXT_BYTES {
        return Err(format!(
            "the text is longer than the limit of {} MiB",
            limits::TEXT_BYTES >> 20
        ));
    }
    Ok(())
}

pub(crate) fn check_list_size(items: usize) -> Fallible<()> {
    if items > limits::LIST_ITEMS {
        return Err(format!(
            "the list is longer than the limit of {} items",
            limits::LIST_ITEMS
        ));
    }
    Ok(())
}

/// Appends to a text that must stay within the limit.
pub(crate) fn append(text: &mut Vec<u8>, more: impl AsRef<[u8]>) -> Fallible<()> {
    check_text_size(text.len() + more.as_ref().len())?;
    text.extend_from_slice(more.as_ref());
    Ok(())
}
