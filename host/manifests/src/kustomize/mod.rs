//! Builds a kustomization with the real kustomize.
//!
//! kustomize tells where an object came from only if the kustomization asks for that, and Flux adds its own settings to
//! a kustomization too. So an edited copy is built, in a temporary folder of links, and the user's files stay as they are.

mod files;
mod program;
mod stage;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail};
use capi_topology::json::{self, items};
use serde_json::{Value, json};

pub(crate) use self::{
    files::{file_in, folder_named_by, paths_used_by},
    program::NoProgram,
};
use crate::{
    file::File,
    origin::Origin,
    scratch::Scratch,
    tree::{Tree, joined},
    unpacking::Contents,
};

pub(crate) const BUILD_METADATA: &str = "buildMetadata";
pub(crate) const ORIGIN_OPTION: &str = "originAnnotations";
const ORIGIN_ANNOTATION: &str = "config.kubernetes.io/origin";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Kustomization {
    /// It is canonical.
    pub(crate) folder: PathBuf,
    /// It is a map.
    pub(crate) document: Value,
}

/// What kustomize printed.
pub(crate) struct Build {
    pub(crate) output: Arc<File>,
    folder: PathBuf,
    /// Whether the kustomization itself asks for the annotation with each object's origin.
    keeps_origins: bool,
}

impl Kustomization {
    pub(crate) fn read(folder: &Path, tree: Tree<'_>) -> anyhow::Result<Self> {
        let folder = fs::canonicalize(folder)?;
        let document = files::document_in(&folder, tree)?;
        Ok(Self { folder, document })
    }

    /// A kustomization for a folder that has none.
    pub(crate) fn of_resources(folder: &Path, resources: &[String]) -> Self {
        Self {
            folder: folder.to_owned(),
            document: json!({"resources": resources}),
        }
    }

    /// Adds to one of its lists. If that is no list, it is left for kustomize to refuse.
    pub(crate) fn append(&mut self, list: &str, entry: Value) {
        match &mut self.document[list] {
            Value::Array(entries) => entries.push(entry),
            absent @ Value::Null => *absent = json!([entry]),
            _ => {}
        }
    }

    /// As under Flux, it may use any file of the repository, whose top folder is `top`, and no other.
    pub(crate) fn build(&self, top: Option<&Path>, tree: Tree<'_>) -> anyhow::Result<Build> {
        if let Some(top) = top {
            self.stay_in(top, tree)?;
        }
        let mut options = items(&self.document[BUILD_METADATA]).iter();
        let keeps_origins = options.any(|option| option == ORIGIN_OPTION);
        let mut edited = self.clone();
        if !keeps_origins {
            edited.append(BUILD_METADATA, ORIGIN_OPTION.into());
        }

        let scratch = Scratch::new()?;
        let mirror = scratch.path().join("mirror");
        let staged = scratch
            .fill(|| stage::stage(&self.folder, &edited.document, &mirror))
            .context("cannot fill a temporary folder")?;
        let output = program::build(&staged, scratch.path())?;
        if !output.status.success() {
            let complaint = program::complaint(&output).replace(&*mirror.to_string_lossy(), "");
            bail!("{}", tree.with_short_names(&complaint));
        }
        let name = format!("the build of {}", tree.name_of(&self.folder));
        Ok(Build {
            output: File::new(name, String::from_utf8(output.stdout)?, false),
            folder: self.folder.clone(),
            keeps_origins,
        })
    }

    /// A file from elsewhere would be the same on both sides of a change, and its content could end up in a comment.
    fn stay_in(&self, top: &Path, tree: Tree<'_>) -> anyhow::Result<()> {
        for path in files::closure(&self.folder, &self.document) {
            if !path.starts_with(top) || path.starts_with(top.join(".git")) {
                bail!(
                    "it uses {}, which is not one of the repository's files",
                    tree.name_of(&path)
                );
            }
        }
        Ok(())
    }
}

impl Build {
    /// The objects in the output, or in a copy of it whose variables are filled in.
    pub(crate) fn unpack(&self, output: &Arc<File>, tree: Tree<'_>) -> Contents {
        let mut contents = Contents::of(output, false);
        let mut origins = HashMap::new();
        for (object, source) in &mut contents.objects {
            let Some(Value::String(annotation)) = self.take_origin(object) else {
                continue;
            };
            let origin = origins
                .entry(annotation)
                .or_insert_with_key(|annotation| self.origin(annotation, tree));
            source.origin = origin.clone();
        }
        contents
    }

    fn take_origin(&self, object: &mut Value) -> Option<Value> {
        let path = ["metadata", "annotations", ORIGIN_ANNOTATION];
        if self.keeps_origins {
            return json::get(object, &path).cloned();
        }
        let annotation = json::remove(object, &path);
        if json::is_hollow(&object["metadata"]["annotations"]) {
            json::remove(object, &["metadata", "annotations"]);
        }
        annotation
    }

    /// `None` for an object from a generator or from another repository.
    fn origin(&self, annotation: &str, tree: Tree<'_>) -> Option<Arc<Origin>> {
        let annotation = capi_yaml::value(annotation).ok()?;
        if annotation.get("repo").is_some() {
            return None;
        }
        let path = joined(&self.folder, annotation["path"].as_str()?);
        Some(Arc::new(Origin::new(path, tree)))
    }
}
