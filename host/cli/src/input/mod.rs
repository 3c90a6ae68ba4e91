//! Manifests as people have them, read into objects that remember where they were written.

mod admission;
mod files;
mod identity;
mod lines;
mod loader;
mod sources;
mod unpacking;

use std::{collections::BTreeMap, path::PathBuf};

use capi_fleet::Shadowed;
use capi_topology::{Key, ObjectSet, Release};
pub(crate) use files::{File, Found, expand, is_manifest, is_part_of_chart};
pub(crate) use loader::Loader;
use serde_json::Value;
pub(crate) use sources::{Place, Source, Sources};

use crate::print::Reporter;

#[derive(clap::Args)]
pub(crate) struct InputFlags {
    /// Manifests: a file, a folder, or - for stdin (repeatable)
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// Namespace of objects that name none [default: default]
    #[arg(short, long, value_name = "NAMESPACE")]
    pub(crate) namespace: Option<String>,
    #[command(flatten)]
    pub(crate) rules: RuleFlags,
}

#[derive(clap::Args)]
pub(crate) struct RuleFlags {
    /// The release of Cluster API to agree with: 1.13 or 1.14 [default: 1.14]
    #[arg(long, value_name = "RELEASE")]
    pub(crate) cluster_api: Option<Release>,
    /// What an unknown field is, or a value above a size limit of Cluster API's CRDs
    #[arg(long, value_enum, value_name = "MODE", default_value = "strict")]
    validate: Validation,
    #[command(flatten)]
    budget: crate::flags::BudgetFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Validation {
    /// An error
    #[value(alias = "true")]
    Strict,
    /// A warning; an unknown field is dropped
    Warn,
}

impl RuleFlags {
    /// The default never moves, since the release decides the output.
    pub(crate) fn release(&self) -> Release {
        self.cluster_api.unwrap_or(Release::V1_14)
    }

    pub(crate) fn options(&self, skipped_patches: &[String]) -> capi_topology::Options {
        let (release, skipped_patches) = (self.release(), skipped_patches.to_vec());
        capi_topology::Options {
            release,
            skipped_patches,
            tolerate_unknown_fields: self.validate == Validation::Warn,
            budget: self.budget.limits(),
        }
    }
}

impl InputFlags {
    pub(crate) fn load(&self, reporter: &mut Reporter) -> anyhow::Result<Input> {
        self.loader("default").load(&self.paths, reporter)
    }

    pub(crate) fn loader<'a>(&'a self, fallback_namespace: &'a str) -> Loader<'a> {
        Loader {
            rules: &self.rules,
            namespace: self.namespace.as_deref().unwrap_or(fallback_namespace),
            warns_of_duplicates: true,
        }
    }
}

/// The unknown fields that `--validate warn` takes out of one object, by their pointers.
pub(crate) type DroppedFields = BTreeMap<String, Value>;

#[derive(Default)]
pub(crate) struct Input {
    /// Cluster API's own kinds are v1beta2 here.
    pub(crate) objects: ObjectSet,
    pub(crate) sources: Sources,
    /// The documents that are passed over, as a later and different one has the same name.
    pub(crate) shadowed: Shadowed,
    /// Of each object that has any.
    pub(crate) dropped_fields: BTreeMap<Key, DroppedFields>,
    /// The documents in folders that are no Kubernetes objects, each with its file.
    pub(crate) other_yaml: Vec<(PathBuf, Value)>,
    /// Some documents could not be read, and have been reported. Only an old side is ever returned so.
    pub(crate) is_partial: bool,
}

impl Input {
    pub(crate) fn config_maps(&self) -> Vec<Value> {
        let config_maps = self
            .objects
            .iter()
            .filter(|(key, _)| key.group.is_empty() && key.kind == "ConfigMap");
        config_maps
            .map(|(_, object)| Value::clone(object))
            .collect()
    }
}
