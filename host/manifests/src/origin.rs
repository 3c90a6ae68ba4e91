//! From a field of an object that kustomize built back to the file that the object came from.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use capi_topology::json::text;
use capi_yaml::Document;
use serde_json::Value;

use crate::{
    file::{File, Place},
    tree::Tree,
};

/// The fields that tell a list's entries apart.
const IDENTITY_FIELDS: [&str; 2] = ["name", "class"];

pub(crate) struct Origin {
    path: PathBuf,
    name: String,
    is_on_disk: bool,
    /// The file is read only if a place in it is asked for.
    parsed: OnceLock<Option<Parsed>>,
}

struct Parsed {
    file: Arc<File>,
    by_kind_and_name: BTreeMap<String, BTreeMap<String, Vec<Document>>>,
}

impl Origin {
    pub(crate) fn new(path: PathBuf, tree: Tree<'_>) -> Self {
        Self {
            name: tree.name_of(&path),
            path,
            is_on_disk: !tree.is_revision(),
            parsed: OnceLock::new(),
        }
    }

    /// `None` if it is not certain which document of the file became the `built` object.
    pub(crate) fn place(&self, built: &Value, pointer: &str) -> Option<Place> {
        let parsed = self.parsed.get_or_init(|| self.parse()).as_ref()?;
        let document = parsed.document_of(built)?;
        let (pointer, is_patched) = trace(&document.value, built, pointer);
        let bytes = capi_yaml::locate(&parsed.file.text, document.range.clone(), &pointer);
        Some(Place {
            is_patched,
            ..Place::new(&parsed.file, bytes)
        })
    }

    fn parse(&self) -> Option<Parsed> {
        let file = File::read_as(&self.path, self.name.clone(), self.is_on_disk).ok()?;
        let mut by_kind_and_name = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for document in file.documents().ok()? {
            let kind = text(&document.value["kind"]).to_owned();
            let name = text(&document.value["metadata"]["name"]).to_owned();
            let of_kind = by_kind_and_name.entry(kind).or_default();
            of_kind.entry(name).or_default().push(document);
        }
        Some(Parsed {
            file,
            by_kind_and_name,
        })
    }
}

impl Parsed {
    fn document_of(&self, built: &Value) -> Option<&Document> {
        let of_kind = self.by_kind_and_name.get(text(&built["kind"]))?;
        let name = text(&built["metadata"]["name"]);
        let namesakes = match of_kind.get(name) {
            Some(namesakes) => namesakes,
            None if of_kind.len() == 1 => of_kind.values().next()?,
            // The object may have been given a prefix or a suffix.
            None => {
                let parts = of_kind.iter().filter(|(part, _)| name.contains(*part));
                parts.max_by_key(|(part, _)| part.len())?.1
            }
        };
        if let [only] = namesakes.as_slice() {
            return Some(only);
        }
        let namespace = &built["metadata"]["namespace"];
        namesakes
            .iter()
            .find(|document| document.value["metadata"]["namespace"] == *namespace)
    }
}

/// Follows a pointer into `built` as far as `written` has the same fields. Returns the pointer into `written`, and
/// whether the build has added or changed the field.
fn trace(mut written: &Value, mut built: &Value, pointer: &str) -> (String, bool) {
    let mut traced = String::new();
    for token in pointer.split('/').skip(1) {
        let step = format!("/{token}");
        let Some(built_child) = built.pointer(&step) else {
            return (traced, false);
        };
        let step = match (written, built) {
            (Value::Array(entries), Value::Array(built_entries)) => {
                match position_of(built_child, entries) {
                    Some(position) => format!("/{position}"),
                    None if entries.len() == built_entries.len() => step,
                    None => return (traced, true),
                }
            }
            _ => step,
        };
        let Some(written_child) = written.pointer(&step) else {
            return (traced, !is_variable(written));
        };
        traced += &step;
        written = written_child;
        built = built_child;
    }
    let is_scalar = !built.is_object() && !built.is_array();
    (
        traced,
        is_scalar && written != built && !is_variable(written),
    )
}

fn position_of(entry: &Value, entries: &[Value]) -> Option<usize> {
    let identity = IDENTITY_FIELDS.iter().find(|it| entry[it].is_string());
    entries.iter().position(|other| match identity {
        Some(identity) => other[identity] == entry[identity],
        None => other == entry,
    })
}

fn is_variable(written: &Value) -> bool {
    text(written).contains("${")
}
