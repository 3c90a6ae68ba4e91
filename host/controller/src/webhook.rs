//! The validating webhook. Every replica answers, and reads from the API server and not from a cache.

use std::sync::Arc;

use capi_hooks::Extensions;
use capi_management::{
    Api, Collection,
    view::{has_topology, metadata},
};
use capi_rollout::malformed_changes;
use capi_topology::{
    Code, Crd, Diagnostics, Due, Key, Objects, ReadError, Review, Severity, class_of, is_deleting,
    keys,
};
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::{gates, options::Options, view::cluster_name};

/// `clusterctl move` deletes what it has copied, and no hook is due for that.
const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

pub struct Webhook {
    pub(crate) api: Api,
    pub(crate) extensions: Arc<dyn Extensions + Send>,
    pub(crate) options: Options,
}

/// The fields that we read from an AdmissionReview.
struct AdmissionRequest<'a> {
    uid: &'a Value,
    /// It is `None` for a creation.
    old: Option<&'a Value>,
    /// It is `None` for a deletion.
    new: Option<&'a Value>,
}

impl<'a> AdmissionRequest<'a> {
    fn of(review: &'a Value) -> Self {
        let request = &review["request"];
        Self {
            uid: &request["uid"],
            old: request.get("oldObject").filter(|old| old.is_object()),
            new: request.get("object").filter(|new| new.is_object()),
        }
    }
}

impl Webhook {
    /// Answers an AdmissionReview. It blocks.
    pub fn answer(&self, review: &Value) -> Value {
        let request = AdmissionRequest::of(review);
        let diagnostics = match self.validate(&request) {
            Ok(diagnostics) => diagnostics,
            // A write that cannot be checked is refused.
            Err(error) => Code::Unreadable.error(error.0).into(),
        };
        let mut warnings = Vec::new();
        for diagnostic in diagnostics.iter() {
            if diagnostic.severity == Severity::Warning {
                // A warning travels in an HTTP header, which cannot hold control characters.
                warnings.push(diagnostic.to_string().replace(char::is_control, " "));
            }
        }

        let is_allowed = !diagnostics.has_errors();
        let mut response = json!({"uid": request.uid, "allowed": is_allowed, "warnings": warnings});
        if !is_allowed {
            let message = diagnostics.to_string();
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }

    fn validate(&self, request: &AdmissionRequest<'_>) -> Result<Diagnostics, ReadError> {
        let Some(object) = request.new.or(request.old) else {
            return Ok(Diagnostics::default());
        };
        let key = Key::of(object);
        let review = Review {
            objects: self,
            extensions: &*self.extensions,
            release: self.options.release,
            budget: self.options.budget,
        };
        let mut diagnostics = if key.is("ClusterClass") {
            let mut clusters = Vec::new();
            if request.old.is_some() {
                clusters = self.clusters_of(&key)?;
            }
            review.class(request.old, request.new, &clusters)
        } else if request.new.is_none() {
            self.validate_deletion(object)?
        } else if key.is("Cluster") {
            review.cluster(request.old, object)
        } else {
            Diagnostics::default()
        };
        if let Some(new) = request.new {
            diagnostics.extend(malformed_changes(request.old, new));
            diagnostics.extend(gates::check(
                &self.api,
                self.options.release,
                request.old,
                new,
            )?);
        }
        Ok(diagnostics)
    }

    fn clusters_of(&self, class: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let all = Collection::core("Cluster", None);
        let (mut clusters, _) = self.api.list(&all, ListParams::default())?;
        clusters.retain(|cluster| class_of(cluster) == *class);
        Ok(clusters.into_iter().map(Arc::new).collect())
    }

    /// With its topology gate off, stock does not wait for `BeforeClusterDelete`, and takes a deleted Cluster apart at
    /// once. Refusing those deletions makes it wait and try again.
    fn validate_deletion(&self, object: &Value) -> Result<Diagnostics, ReadError> {
        let allowed = Diagnostics::default();
        if metadata(object).annotation(DELETE_FOR_MOVE).is_some() {
            return Ok(allowed);
        }
        let Some(name) = cluster_name(object) else {
            return Ok(allowed);
        };
        let namespace = metadata(object).namespace().unwrap_or_default();
        let key = Key::new(keys::GROUP, "Cluster", namespace, name);
        let Some(cluster) = self.get(&key, None)? else {
            return Ok(allowed);
        };
        if is_deleting(&cluster)
            && has_topology(&cluster)
            && Due::before_deletion(&cluster).is_some()
        {
            let message = format!("{key} waits for the hook BeforeClusterDelete");
            return Ok(Code::Refused.error(message).into());
        }
        Ok(allowed)
    }
}

impl Objects for Webhook {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        let collection = Collection::holding(key, version, self)?;
        let (mut found, _) = self.api.named(&collection, &key.name)?;
        Ok(found.pop().map(Arc::new))
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let collection = Collection::core(kind, Some(&cluster.namespace));
        let (members, _) = self.api.members(&collection, &cluster.name)?;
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
        if !self.options.reads_nodes {
            return Ok(None);
        }
        self.api.kubelet_versions(cluster, nodes).map(Some)
    }
}
