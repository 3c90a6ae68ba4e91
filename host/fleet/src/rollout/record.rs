//! Where one Cluster stands, as its annotation says.

use std::{collections::BTreeMap, fmt};

use capi_topology::{Objects, ReadError, class_of, keys, template_versions_of};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// `NAMESPACE/NAME`. A place in one class is none in another.
    pub class: String,
    /// What the stage was worked out for, with the Cluster's own generation.
    pub seen: Revision,
    pub generation: u64,
    /// What the Cluster last took in full, and the class's digest before that.
    pub ran: Option<Revision>,
    pub ran_before: Option<String>,
    #[serde(flatten)]
    pub stage: Stage,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// A [`class_revision`].
    pub class: String,
    /// The digest of each patch's module.
    pub modules: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "stage",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Stage {
    Done,
    Waiting {
        hold: Hold,
    },
    /// It has a place, for this revision only.
    Admitted,
    Rolling(Rolling),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rolling {
    /// The fewest machines that have been left to replace or to become available, and since when.
    pub left: u64,
    pub since: Timestamp,
    pub is_stalled: bool,
    /// Since when it has been up to date and Available.
    pub well_since: Option<Timestamp>,
}

/// What a Cluster waits for. None names another Cluster, or each step of a rollout would rewrite the whole fleet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Hold {
    Place,
    Wave(i64),
    /// It was unavailable before the change, so it could not show whether the change is good.
    Availability,
    Malformed(String),
}

impl Record {
    /// `None` if it has none for its present class.
    pub fn of(cluster: &Value) -> Option<Self> {
        let record: Self =
            serde_json::from_str(cluster["metadata"]["annotations"][keys::ROLLOUT].as_str()?)
                .ok()?;
        Some(record).filter(|record| record.class == Self::class_of(cluster))
    }

    pub fn class_of(cluster: &Value) -> String {
        let class = class_of(cluster);
        format!("{}/{}", class.namespace, class.name)
    }

    pub fn has_place(&self) -> bool {
        matches!(self.stage, Stage::Admitted | Stage::Rolling(_))
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a record is plain data")
    }
}

/// A digest of the specs of a class and its templates. A class that is reverted gets its old one again.
pub fn class_revision(class: &Value, objects: &dyn Objects) -> Result<String, ReadError> {
    let mut digest = Sha256::new_with_prefix(class["spec"].to_string());
    for (key, version) in template_versions_of(class) {
        digest.update(objects.get(&key, Some(&version))?.unwrap_or_default()["spec"].to_string());
    }
    Ok(hex::encode(&digest.finalize()[..8]))
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Place => {
                write!(
                    f,
                    "waits for a place among the Clusters that may roll at once ({})",
                    keys::MAX_ROLLING
                )
            }
            Self::Wave(wave) => write!(f, "waits for wave {wave} to finish"),
            Self::Availability => write!(
                f,
                "was unavailable before the change, and waits until it is Available or has the annotation {}",
                keys::ROLL_NOW
            ),
            Self::Malformed(why) => write!(f, "waits because {why}"),
        }
    }
}
