//! The writes of one Cluster that can be held back.

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{Group, GroupChange, short_digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
    pub groups: BTreeMap<Group, GroupChange>,
}

/// An upgrade that has not started. Cluster API gives each group its new templates together with its new version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upgrade {
    pub version: String,
    pub(crate) digest: String,
}

impl Upgrade {
    /// `digests` says what is wanted of each group at its old version. Patches may make something else of the new
    /// one, so the class and the variables count too.
    pub fn new(
        version: &str,
        digests: &BTreeMap<Group, String>,
        cluster: &Value,
        class_revision: &str,
    ) -> Self {
        let variables = &cluster["spec"]["topology"]["variables"];
        let inputs = json!([version, digests, variables, class_revision]);
        Self {
            version: version.to_owned(),
            digest: short_digest(&inputs.to_string()),
        }
    }
}

impl Change {
    /// Only such a change waits, and then all of it does.
    pub fn replaces_machines(&self) -> bool {
        self.upgrade.is_some() || self.groups.values().any(GroupChange::replaces_machines)
    }

    pub(crate) fn replaced_groups(&self) -> BTreeSet<&Group> {
        let groups = self.groups.iter();
        let replaced = groups.filter(|(_, change)| change.replaces_machines());
        replaced.map(|(group, _)| group).collect()
    }

    pub(crate) fn digests(&self) -> Digests {
        let mut groups = BTreeMap::new();
        for (group, change) in &self.groups {
            groups.insert(group.clone(), change.digest.clone());
        }
        Digests {
            upgrade: self.upgrade.clone(),
            groups,
        }
    }
}

/// Names a change or a part of one, whatever the sizes of its groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Digests {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) upgrade: Option<Upgrade>,
    pub(crate) groups: BTreeMap<Group, String>,
}

impl Digests {
    pub(crate) fn includes_group(&self, group: &Group, change: &GroupChange) -> bool {
        self.groups.get(group) == Some(&change.digest)
    }

    /// Whether `change` is these writes, or what is left of them.
    pub(crate) fn include(&self, change: &Change) -> bool {
        let mut groups = change.groups.iter();
        (change.upgrade.is_none() || change.upgrade == self.upgrade)
            && groups.all(|(group, change)| self.includes_group(group, change))
    }
}
