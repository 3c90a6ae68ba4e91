//! Typed views of the fields that Cluster API's kinds, and its contracts with providers, have in common.
//!
//! The views in this file copy their fields out of an object's JSON, and fail if one has the wrong type. They suit
//! objects from an API server. A field that is absent stays `None`, because an absent count is not zero for every kind.
//!
//! The engine also reads users' files, and reads the same objects many times, so it has the views in `borrowed`,
//! which copy nothing and refuse nothing.

mod borrowed;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::borrowed::{ClusterObject, Machine, MachineOwner, Object, Reference};
use crate::{Key, ReadError, json::items};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    pub generation: u64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

impl Metadata {
    pub fn of(object: &Value) -> Result<Self, ReadError> {
        read(object, "metadata")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: ConditionStatus,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub message: String,
    pub last_transition_time: Option<Timestamp>,
    pub observed_generation: Option<u64>,
}

/// A condition that cannot be read counts as one that is not reported.
#[derive(Clone, Debug, Default)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn of(object: &Value) -> Self {
        Self::read(&[&object["status"]["conditions"]])
    }

    /// A provider that is between two contracts keeps the conditions of each in a list of its own.
    pub fn of_provider(object: &Value) -> Self {
        let status = &object["status"];
        Self::read(&[
            &status["v1beta2"]["conditions"],
            &status["conditions"],
            &status["deprecated"]["v1beta1"]["conditions"],
        ])
    }

    fn read(lists: &[&Value]) -> Self {
        let entries = lists.iter().flat_map(|list| items(list));
        let readable = entries.filter_map(|entry| Condition::deserialize(entry).ok());
        Self(readable.collect())
    }

    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    pub fn is(&self, type_: &str, status: ConditionStatus) -> bool {
        self.get(type_)
            .is_some_and(|condition| condition.status == status)
    }
}

/// The status of a control plane, deployment or pool.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplicaStatus {
    pub observed_generation: Option<u64>,
    pub replicas: Option<u64>,
    pub up_to_date_replicas: Option<u64>,
    /// The v1beta1 contract's name for `upToDateReplicas`.
    pub updated_replicas: Option<u64>,
    pub available_replicas: Option<u64>,
    pub ready_replicas: Option<u64>,
}

impl ReplicaStatus {
    pub fn of(object: &Value) -> Result<Self, ReadError> {
        read(object, "status")
    }

    pub fn up_to_date(&self) -> Option<u64> {
        self.up_to_date_replicas.or(self.updated_replicas)
    }

    pub fn available(&self) -> Option<u64> {
        self.available_replicas.or(self.ready_replicas)
    }
}

/// Reads a top-level field, such as `spec`, into a view. An absent field gives the view's default.
pub fn read<'a, T>(object: &'a Value, field: &str) -> Result<T, ReadError>
where
    T: Deserialize<'a> + Default,
{
    let view = Option::<T>::deserialize(&object[field]).map_err(|error| {
        let key = Key::of(object);
        ReadError(format!("cannot read the {field} of {key}: {error}"))
    })?;
    Ok(view.unwrap_or_default())
}
