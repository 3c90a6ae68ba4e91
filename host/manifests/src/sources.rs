//! From a field of an object back to its file and line.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, OnceLock},
};

use capi_topology::{Key, Location, json::below};
use serde_json::Value;

use crate::{
    file::{File, Place},
    origin::Origin,
};

struct Document {
    file: Arc<File>,
    bytes: Range<usize>,
    /// Built only if something in the document is asked for.
    index: OnceLock<capi_yaml::Index>,
    /// The same goes for its value, which is needed to find a field in the file that it was built from.
    value: OnceLock<Value>,
}

/// Where one object is written.
#[derive(Clone)]
pub(crate) struct Source {
    document: Arc<Document>,
    /// The object's pointer in the document, if that is a List.
    prefix: String,
    key: Option<Key>,
    is_v1beta1: bool,
    /// The file from which kustomize took the object, if the document is a part of its output.
    pub(crate) origin: Option<Arc<Origin>>,
    /// Pointers to the fields that the object's schema refuses, in the API version in which it is written.
    pub(crate) flaws: Vec<String>,
    /// The keys that the object has twice. They are kept here until they are reported.
    pub(crate) repeated_keys: Vec<capi_yaml::RepeatedKey>,
}

impl Source {
    pub(crate) fn new(file: Arc<File>, bytes: Range<usize>) -> Self {
        let document = Arc::new(Document {
            file,
            bytes,
            index: OnceLock::new(),
            value: OnceLock::new(),
        });
        Self {
            document,
            prefix: String::new(),
            key: None,
            is_v1beta1: false,
            origin: None,
            flaws: Vec::new(),
            repeated_keys: Vec::new(),
        }
    }

    pub(crate) fn item(&self, index: usize) -> Self {
        Self {
            document: self.document.clone(),
            prefix: format!("{}/items/{index}", self.prefix),
            key: None,
            is_v1beta1: false,
            origin: None,
            flaws: Vec::new(),
            repeated_keys: Vec::new(),
        }
    }

    pub(crate) fn written_as(self, api_version: &str) -> Self {
        Self {
            is_v1beta1: api_version == "cluster.x-k8s.io/v1beta1",
            ..self
        }
    }

    pub(crate) fn of(self, key: &Key) -> Self {
        Self {
            key: Some(key.clone()),
            ..self
        }
    }

    pub(crate) fn place(&self, pointer_as_written: &str) -> Place {
        let field = self.key.clone().map(|object| Location {
            object,
            pointer: pointer_as_written.to_owned(),
        });
        let place = self
            .place_in_origin(pointer_as_written)
            .unwrap_or_else(|| self.place_in_document(pointer_as_written));
        Place { field, ..place }
    }

    fn place_in_origin(&self, pointer: &str) -> Option<Place> {
        let origin = self.origin.as_ref()?;
        let document = &self.document;
        let text = &document.file.text[document.bytes.clone()];
        let built = document
            .value
            .get_or_init(|| capi_yaml::value(text).unwrap_or_default());
        origin.place(built, pointer)
    }

    fn place_in_document(&self, pointer: &str) -> Place {
        let Document {
            file, bytes, index, ..
        } = &*self.document;
        let index = index.get_or_init(|| capi_yaml::Index::new(&file.text, bytes.clone()));
        Place::new(file, index.locate(&format!("{}{pointer}", self.prefix)))
    }

    /// The pointer to a field in the API version of the manifest. A whole object is shown by its name.
    fn as_written(&self, location: &Location) -> String {
        if location.pointer.is_empty() {
            "/metadata/name".to_owned()
        } else if self.is_v1beta1 {
            capi_kinds::v1beta1_pointer(&location.object.kind, &location.pointer)
        } else {
            location.pointer.clone()
        }
    }
}

#[derive(Default)]
pub struct Sources(BTreeMap<Key, Source>);

impl Sources {
    pub(crate) fn insert(&mut self, key: Key, source: Source) {
        self.0.insert(key, source);
    }

    pub fn place(&self, location: &Location) -> Option<Place> {
        self.0
            .get(&location.object)
            .map(|source| source.place(&source.as_written(location)))
    }

    /// For a [`Problem`](crate::Problem), whose pointer is in the API version of the manifest.
    pub fn place_as_written(&self, location: &Location) -> Option<Place> {
        let source = self.0.get(&location.object)?;
        Some(source.place(&location.pointer))
    }

    /// Whether the object breaks its schema, which has been reported.
    pub fn is_flawed(&self, key: &Key) -> bool {
        self.0
            .get(key)
            .is_some_and(|source| !source.flaws.is_empty())
    }

    /// Whether a problem here would only follow from a breach of the schema.
    pub fn has_flaw_at(&self, location: &Location) -> bool {
        let Some(source) = self.0.get(&location.object) else {
            return false;
        };
        if source.flaws.is_empty() {
            return false;
        }
        let pointer = source.as_written(location);
        let overlaps =
            |flaw: &String| below(flaw, &pointer).is_some() || below(&pointer, flaw).is_some();
        source.flaws.iter().any(overlaps)
    }
}
