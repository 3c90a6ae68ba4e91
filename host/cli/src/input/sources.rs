//! From a field of an object back to its file and line.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, OnceLock},
};

use capi_topology::{Key, Location, json::below};

use super::{File, Place};

struct Document {
    file: Arc<File>,
    bytes: Range<usize>,
    /// Built only if something in the document is asked for.
    index: OnceLock<capi_yaml::Index>,
}

/// Where one object is written.
pub(crate) struct Source {
    document: Arc<Document>,
    /// The object's pointer in the document, if that is a List.
    prefix: String,
    key: Option<Key>,
    is_v1beta1: bool,
    /// Pointers to the fields that the object's schema refuses, in the API version in which it is written.
    pub(super) flaws: Vec<String>,
    /// The keys that the object has twice. They are kept here until they are reported.
    pub(super) repeated_keys: Vec<capi_yaml::RepeatedKey>,
}

impl Source {
    pub(super) fn new(file: Arc<File>, bytes: Range<usize>) -> Self {
        let document = Arc::new(Document {
            file,
            bytes,
            index: OnceLock::new(),
        });
        Self {
            document,
            prefix: String::new(),
            key: None,
            is_v1beta1: false,
            flaws: Vec::new(),
            repeated_keys: Vec::new(),
        }
    }

    pub(super) fn item(&self, index: usize) -> Self {
        Self {
            document: self.document.clone(),
            prefix: format!("{}/items/{index}", self.prefix),
            key: None,
            is_v1beta1: false,
            flaws: Vec::new(),
            repeated_keys: Vec::new(),
        }
    }

    pub(super) fn written_as(self, api_version: &str) -> Self {
        Self {
            is_v1beta1: api_version == "cluster.x-k8s.io/v1beta1",
            ..self
        }
    }

    pub(super) fn of(self, key: &Key) -> Self {
        Self {
            key: Some(key.clone()),
            ..self
        }
    }

    pub(super) fn place(&self, pointer_as_written: &str) -> Place {
        let Document { file, bytes, index } = &*self.document;
        let index = index.get_or_init(|| capi_yaml::Index::new(&file.text, bytes.clone()));
        let field = self.key.clone().map(|object| Location {
            object,
            pointer: pointer_as_written.to_owned(),
        });
        Place {
            field,
            file: file.clone(),
            bytes: index.locate(&format!("{}{pointer_as_written}", self.prefix)),
        }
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
pub(crate) struct Sources(BTreeMap<Key, Source>);

impl Sources {
    pub(super) fn insert(&mut self, key: Key, source: Source) {
        self.0.insert(key, source);
    }

    pub(crate) fn place(&self, location: &Location) -> Option<Place> {
        self.0
            .get(&location.object)
            .map(|source| source.place(&source.as_written(location)))
    }

    /// Whether the object breaks its schema, which has been reported.
    pub(crate) fn is_flawed(&self, key: &Key) -> bool {
        self.0
            .get(key)
            .is_some_and(|source| !source.flaws.is_empty())
    }

    /// Whether a problem here would only follow from a breach of the schema.
    pub(crate) fn has_flaw_at(&self, location: &Location) -> bool {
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
