//! The validating webhook. Every replica answers, and reads from the API server and not from a cache.

use std::sync::Arc;

use capi_hooks::Extensions;
use capi_management::{Api, Collection};
use capi_rollout::malformed_changes;
use capi_topology::{
    Code, Crd, Diagnostics, Due, Key, Objects, ReadError, Review, Severity, class_of, is_deleting,
    json::{items, text},
    keys,
};
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::options::Options;

/// `clusterctl move` deletes what it has copied, and no hook is due for that.
const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

pub struct Webhook {
    pub(crate) api: Api,
    pub(crate) extensions: Arc<dyn Extensions + Send>,
    pub(crate) options: Options,
}

impl Webhook {
    /// Answers an AdmissionReview. It blocks.
    pub fn answer(&self, review: &Value) -> Value {
        let request = &review["request"];
        let unreadable = |error: ReadError| Code::Unreadable.error(error.0).into();
        let found = self.judge(request).unwrap_or_else(unreadable);
        let warnings = found
            .iter()
            .filter(|finding| finding.severity == Severity::Warning);
        // A warning travels in an HTTP header.
        let warnings: Vec<String> = warnings
            .map(|warning| warning.to_string().replace(char::is_control, " "))
            .collect();
        let mut response =
            json!({"uid": request["uid"], "allowed": !found.has_errors(), "warnings": warnings});
        if found.has_errors() {
            response["status"] =
                json!({"code": 403, "reason": "Forbidden", "message": found.to_string()});
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }

    fn judge(&self, request: &Value) -> Result<Diagnostics, ReadError> {
        let review = Review {
            objects: self,
            extensions: &*self.extensions,
            release: self.options.release,
            budget: self.options.budget,
        };
        let [old, new] =
            [&request["oldObject"], &request["object"]].map(|it| it.is_object().then_some(it));
        let key = Key::of(new.or(old).unwrap_or_default());
        let mut found = match (old, new) {
            _ if key.is("ClusterClass") => review.class(
                old,
                new,
                &old.map(|_| self.users_of(&key))
                    .transpose()?
                    .unwrap_or_default(),
            ),
            (_, Some(new)) if key.is("Cluster") => review.cluster(old, new),
            (Some(deleted), None) => self.hold_deletion(deleted)?,
            _ => Diagnostics::default(),
        };
        found.extend(new.into_iter().flat_map(|new| malformed_changes(old, new)));
        Ok(found)
    }

    fn users_of(&self, class: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let (clusters, _) = self
            .api
            .list(&Collection::core("Cluster", None), ListParams::default())?;
        Ok(clusters
            .into_iter()
            .filter(|cluster| class_of(cluster) == *class)
            .map(Arc::new)
            .collect())
    }

    /// Without its topology gate, stock takes a deleted Cluster apart at once. Refusing makes it wait and try again.
    fn hold_deletion(&self, object: &Value) -> Result<Diagnostics, ReadError> {
        let metadata = &object["metadata"];
        let owner = items(&metadata["ownerReferences"])
            .iter()
            .find(|owner| owner["kind"] == "Cluster");
        let name = owner
            .map_or(&object["spec"]["clusterName"], |owner| &owner["name"])
            .as_str();
        let Some(name) = name.filter(|_| metadata["annotations"].get(DELETE_FOR_MOVE).is_none())
        else {
            return Ok(Diagnostics::default());
        };
        let key = Key::new(keys::GROUP, "Cluster", text(&metadata["namespace"]), name);
        let waits = |cluster: &Arc<Value>| {
            is_deleting(cluster)
                && cluster["spec"]["topology"].is_object()
                && Due::before_deletion(cluster).is_some()
        };
        let refusal = Code::Refused.error(format!("{key} waits for the hook BeforeClusterDelete"));
        Ok(self
            .get(&key, None)?
            .filter(waits)
            .map(|_| refusal)
            .into_iter()
            .collect())
    }
}

impl Objects for Webhook {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        Ok(self
            .api
            .named(&Collection::holding(key, version, self)?, &key.name)?
            .0
            .pop()
            .map(Arc::new))
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let (members, _) = self.api.members(
            &Collection::core(kind, Some(&cluster.namespace)),
            &cluster.name,
        )?;
        Ok(members.into_iter().map(Arc::new).collect())
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        Ok(self.api.crd(group, kind)?)
    }

    fn kubelet_versions(
        &self,
        cluster: &Key,
        nodes: &[&str],
    ) -> Result<Option<Vec<String>>, ReadError> {
        self.options
            .reads_nodes
            .then(|| self.api.kubelet_versions(cluster, nodes))
            .transpose()
    }
}
