//! The old side of a plan, whether it comes from files or from an API server.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use capi_topology::{Comparer, Key, ObjectSet, Objects};
use serde_json::Value;

use crate::input::Input;

/// What the new files are laid over.
pub(super) struct Base<'a> {
    pub(super) objects: &'a dyn Objects,
    /// The old files. There are none if the old side is an API server.
    pub(super) files: &'a Input,
    pub(super) clusters: Vec<Arc<Value>>,
    pub(super) extension_configs: &'a ObjectSet,
    pub(super) dry_run: Option<&'a (dyn Comparer + Sync)>,
    pub(super) client: Option<kube::Client>,
    /// The folder of the old modules, or `None` if both sides use the same folder.
    pub(super) module_dir: Option<&'a Path>,
    pub(super) deleted: BTreeSet<Key>,
}
