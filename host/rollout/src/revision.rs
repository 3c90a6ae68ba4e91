//! Names for the states of a class and of a Cluster.

use std::collections::BTreeMap;

use capi_topology::{
    Objects, ReadError, WorkerKind, json, keys, short_digest, template_versions_of,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// A class, its templates and its modules, as one Cluster's patches saw them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// A [`class_revision`].
    pub class: String,
    /// The digest of the module of each patch that ran. A module can change with no change to the class.
    pub modules: BTreeMap<String, String>,
}

impl Revision {
    /// Whether two Clusters saw the same class. They may still differ in which patches are enabled for them.
    pub(crate) fn agrees_with(&self, other: &Self) -> bool {
        let is_same_there =
            |(patch, digest)| other.modules.get(patch).is_none_or(|it| it == digest);
        self.class == other.class && self.modules.iter().all(is_same_there)
    }
}

/// A digest of the specs of a class and its templates. A class that is reverted gets its old one again.
///
/// Records store it, so it must give the same value in every release.
pub fn class_revision(class: &Value, objects: &dyn Objects) -> Result<String, ReadError> {
    let mut digest = Sha256::new_with_prefix(class["spec"].to_string());
    for (key, version) in template_versions_of(class) {
        let template = objects.get(&key, Some(&version))?.unwrap_or_default();
        digest.update(template["spec"].to_string());
    }
    Ok(hex::encode(&digest.finalize()[..8]))
}

/// A digest of a Cluster's topology and labels, without its sizes and its wave.
pub fn cluster_revision(cluster: &Value) -> String {
    let mut topology = cluster["spec"]["topology"].clone();
    json::remove(&mut topology, &["controlPlane", "replicas"]);
    for kind in WorkerKind::ALL {
        let pointer = format!("/workers/{}", kind.plural());
        if let Some(Value::Array(workers)) = topology.pointer_mut(&pointer) {
            for worker in workers {
                json::remove(worker, &["replicas"]);
            }
        }
    }
    let labels = cluster["metadata"]["labels"].as_object();
    let mut labels = labels.cloned().unwrap_or_default();
    labels.remove(keys::WAVE);
    short_digest(&serde_json::json!([topology, labels]).to_string())
}
