//! What to read, and by which rules.

use std::{
    fs,
    path::{Path, PathBuf},
};

use capi_topology::{Release, json::text};
use serde_json::Value;

use crate::{tree::Tree, variables::Variables};

/// One set of manifests, such as a side of a change.
#[derive(Default)]
pub struct Side<'a> {
    /// Files, folders, and `-` for stdin.
    pub paths: Vec<PathBuf>,
    /// They are all in one repository.
    pub flux: Vec<FluxEntry>,
    /// Without these, `${VAR}` in a file is text.
    pub variables: Option<&'a Variables>,
    pub tree: Tree<'a>,
    /// The side before a change may be empty or broken, as the change may be what fills or mends it.
    pub is_old: bool,
    /// Whether a folder may hold no object, as it may if git has the other side.
    pub may_be_empty: bool,
}

/// Where following Flux's Kustomizations starts.
#[derive(Clone)]
pub struct FluxEntry {
    pub path: PathBuf,
    /// The top folder of the repository, if git is not to be asked for it.
    pub(crate) top: Option<PathBuf>,
}

impl FluxEntry {
    pub fn at(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            top: None,
        }
    }

    /// The entry `path` in another copy of the repository. The copy starts where the two paths stop ending alike.
    pub fn in_copy(path: &Path, original: &Path) -> anyhow::Result<Self> {
        let copy = fs::canonicalize(path)?;
        let original = fs::canonicalize(original)?;
        let pairs = copy.components().rev().zip(original.components().rev());
        let shared = pairs.take_while(|(ours, theirs)| ours == theirs).count();
        let mut entry = Self::at(path);
        if shared > 0 {
            entry.top = copy.ancestors().nth(shared).map(Path::to_owned);
        }
        Ok(entry)
    }
}

/// How the API server that the manifests are meant for would take them.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub release: Release,
    /// Whether an unknown field, or a value above a size limit, is only a warning.
    pub is_lenient: bool,
    /// For the objects that name none.
    pub namespace: &'a str,
    pub warns_of_duplicates: bool,
}

impl Rules<'_> {
    pub(crate) fn default_namespace(&self, object: &mut Value) {
        let is_namespaced = !matches!(
            text(&object["kind"]),
            "CustomResourceDefinition" | "Namespace"
        );
        if is_namespaced
            && let Some(Value::Object(metadata)) = object.get_mut("metadata")
            && metadata
                .get("namespace")
                .is_none_or(|namespace| namespace.is_null() || namespace == "")
        {
            metadata.insert("namespace".into(), self.namespace.into());
        }
    }
}
