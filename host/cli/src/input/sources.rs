//! From a field of an object back to its file and line.

use std::{
    collections::BTreeMap,
    fmt,
    ops::Range,
    sync::{Arc, OnceLock},
};

use capi_topology::{Key, Location, json::below};

use super::File;

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) file: Arc<File>,
    pub(crate) bytes: Range<usize>,
    /// With the pointer as it is written.
    pub(crate) field: Option<Location>,
}

impl Place {
    /// The chart's file from which `helm template` says that this document came.
    pub(crate) fn helm_source(&self) -> Option<&str> {
        let source = self.file.lines().helm_source_at(self.bytes.start)?;
        Some(self.file.text[source].trim())
    }

    pub(crate) fn line(&self) -> usize {
        self.file.lines().number_at(self.bytes.start)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.name, self.line())
    }
}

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
    /// Pointers, as written, to what its schema refuses.
    pub(super) flaws: Vec<String>,
    /// With pointers into the object, until they are reported.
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

    fn as_written(&self, location: &Location) -> String {
        match (self.is_v1beta1, location.pointer.as_str()) {
            (_, "") => "/metadata/name".to_owned(),
            (true, pointer) => capi_kinds::v1beta1_pointer(&location.object.kind, pointer),
            (false, pointer) => pointer.to_owned(),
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
        self.0
            .get(&location.object)
            .filter(|source| !source.flaws.is_empty())
            .is_some_and(|source| {
                let pointer = source.as_written(location);
                source
                    .flaws
                    .iter()
                    .any(|flaw| below(flaw, &pointer).or(below(&pointer, flaw)).is_some())
            })
    }
}
