//! The parts of Cluster and ClusterClass (v1beta2) that decide a topology. Fields that are only copied stay JSON.

mod class;
mod cluster;
mod settings;

pub(crate) use class::{
    ClassSpec, External, JsonPatch, Naming, PatchDefinition, PatchSpec, Selector, TemplateRef,
};
pub(crate) use cluster::{ClusterSpec, VariableValue, WorkerTopology};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub(crate) use settings::{HealthCheck, ObjectMeta, Settings};

use crate::{Code, Diagnostic, Key, WorkerKind};

pub(crate) fn spec_of<T: DeserializeOwned>(object: &Value) -> Result<T, Diagnostic> {
    T::deserialize(&object["spec"]).map_err(|error| {
        Code::Unreadable
            .error(format!("the spec cannot be read: {error}"))
            .at(&Key::of(object), "/spec")
    })
}

/// The `workers` of a Cluster's topology or of a class.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Workers<T> {
    #[serde(default = "Vec::new")]
    machine_deployments: Vec<T>,
    #[serde(default = "Vec::new")]
    machine_pools: Vec<T>,
}

impl<T> Default for Workers<T> {
    fn default() -> Self {
        Self {
            machine_deployments: Vec::new(),
            machine_pools: Vec::new(),
        }
    }
}

impl<T> Workers<T> {
    pub(crate) fn of(&self, kind: WorkerKind) -> &[T] {
        kind.pick(&self.machine_deployments, &self.machine_pools)
    }

    /// Deployments and then pools, each with its pointer below `workers`.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (WorkerKind, String, &T)> {
        WorkerKind::ALL.into_iter().flat_map(|kind| {
            let entries = self.of(kind).iter().enumerate();
            entries.map(move |(index, worker)| {
                (kind, format!("/workers/{}/{index}", kind.plural()), worker)
            })
        })
    }
}
