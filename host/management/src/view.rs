//! A typed view of the metadata that objects of every kind have.
//!
//! A view borrows the object's JSON and copies nothing. The API server has checked the types of these fields, so
//! reading cannot fail. An absent string or list is empty, as it is in Go.

use capi_topology::json::{items, text};
use serde_json::Value;

pub fn metadata(object: &Value) -> ObjectMeta<'_> {
    ObjectMeta(&object["metadata"])
}

#[derive(Clone, Copy)]
pub struct ObjectMeta<'a>(&'a Value);

impl<'a> ObjectMeta<'a> {
    pub fn name(self) -> &'a str {
        text(&self.0["name"])
    }

    /// It is `None` for a cluster-scoped object.
    pub fn namespace(self) -> Option<&'a str> {
        self.0["namespace"].as_str()
    }

    pub fn uid(self) -> Option<&'a str> {
        self.0["uid"].as_str()
    }

    pub fn generation(self) -> Option<u64> {
        self.0["generation"].as_u64()
    }

    /// Among the objects of one kind, a later write has a higher number. It is 0 if the object has none.
    pub fn resource_version(self) -> u64 {
        text(&self.0["resourceVersion"]).parse().unwrap_or(0)
    }

    /// The API server writes all of these in one format and in UTC, so they can be compared as text.
    pub fn creation_timestamp(self) -> &'a str {
        text(&self.0["creationTimestamp"])
    }

    pub fn label(self, key: &str) -> Option<&'a str> {
        self.0["labels"].get(key).map(text)
    }

    pub fn annotation(self, key: &str) -> Option<&'a str> {
        self.0["annotations"].get(key).map(text)
    }

    pub fn finalizers(self) -> Vec<&'a str> {
        items(&self.0["finalizers"]).iter().map(text).collect()
    }

    pub fn has_finalizer(self, finalizer: &str) -> bool {
        self.finalizers().contains(&finalizer)
    }

    pub fn owner_references(self) -> Vec<OwnerReference<'a>> {
        let references = items(&self.0["ownerReferences"]);
        references.iter().map(OwnerReference).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct OwnerReference<'a>(&'a Value);

impl<'a> OwnerReference<'a> {
    pub fn kind(self) -> &'a str {
        text(&self.0["kind"])
    }

    pub fn name(self) -> &'a str {
        text(&self.0["name"])
    }

    pub fn uid(self) -> Option<&'a str> {
        self.0["uid"].as_str()
    }

    pub fn is_controller(self) -> bool {
        self.0["controller"] == true
    }

    /// The whole reference, for writing it back unchanged.
    pub fn json(self) -> &'a Value {
        self.0
    }
}

/// Whether a Cluster has a managed topology.
pub fn has_topology(cluster: &Value) -> bool {
    cluster["spec"]["topology"].is_object()
}
