//! What a provider's CustomResourceDefinition says: its contract and its schemas.

use std::sync::{Arc, OnceLock};

use capi_schema::{Schema, Violation};
use serde_json::Value;

use crate::{Key, json::items, keys, view::Object};

/// The version of Cluster API's rules that a provider's object follows. It decides where a control plane's fields go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contract {
    V1Beta1,
    V1Beta2,
}

impl Contract {
    /// Guesses the contract from an API version, for when there is no CRD to tell.
    pub(crate) fn from_version(version: &str) -> Self {
        if rank(version) >= rank("v1beta2") {
            Self::V1Beta2
        } else {
            Self::V1Beta1
        }
    }

    /// Returns the argument that is named for this contract.
    pub(crate) fn pick<T>(self, v1beta1: T, v1beta2: T) -> T {
        match self {
            Self::V1Beta1 => v1beta1,
            Self::V1Beta2 => v1beta2,
        }
    }
}

pub struct Crd {
    object: Arc<Value>,
    /// One for each of `spec.versions`, compiled when first used.
    schemas: Vec<OnceLock<Result<Schema, Vec<Violation>>>>,
}

impl Crd {
    /// The object may hold only its metadata. It then tells the contract, but defaults and validates nothing.
    pub fn new(object: Arc<Value>) -> Self {
        let schemas = items(&object["spec"]["versions"])
            .iter()
            .map(|_| OnceLock::new())
            .collect();
        Self { object, schemas }
    }

    pub(crate) fn key(&self) -> Key {
        Key::of(&self.object)
    }

    fn versions(&self) -> &[Value] {
        items(&self.object["spec"]["versions"])
    }

    /// The API versions that a contract's label lists.
    fn versions_for(&self, contract: Contract) -> impl Iterator<Item = &str> {
        let label = format!("{}/{}", keys::GROUP, contract.pick("v1beta1", "v1beta2"));
        Object(&self.object)
            .label(&label)
            .unwrap_or_default()
            .split('_')
            .filter(|version| !version.is_empty())
    }

    /// The newest API version of the newest contract that the labels name.
    pub fn preferred_version(&self) -> Option<&str> {
        let newest = |contract| {
            self.versions_for(contract)
                .max_by_key(|version| rank(version))
        };
        newest(Contract::V1Beta2).or_else(|| newest(Contract::V1Beta1))
    }

    /// The contract that an API version follows, or `None` if the labels name only other versions.
    /// Providers add the labels when they package a release, so a
    /// CRD from a source tree has none, and says no more than the version does.
    pub(crate) fn contract(&self, version: &str) -> Option<Contract> {
        if self.preferred_version().is_none() {
            return Some(Contract::from_version(version));
        }
        [Contract::V1Beta2, Contract::V1Beta1]
            .into_iter()
            .find(|&contract| self.versions_for(contract).any(|it| it == version))
    }

    /// Whether every version has the same schema and no webhook, so that conversion only rewrites `apiVersion`.
    pub(crate) fn converts_trivially(&self) -> bool {
        if self.object["spec"]["conversion"]["strategy"] == "Webhook" {
            return false;
        }
        let Some((first, others)) = self.versions().split_first() else {
            return false;
        };
        others
            .iter()
            .all(|other| other["schema"] == first["schema"])
    }

    /// Whether the API server keeps objects in this version, and so does not convert those that are written in it.
    pub(crate) fn stores(&self, version: &str) -> bool {
        self.versions()
            .iter()
            .any(|entry| entry["name"] == version && entry["storage"] == true)
    }

    /// The OpenAPI schema of one version, as the CRD has it.
    pub fn written_schema(&self, version: &str) -> Option<&Value> {
        let entry = self
            .versions()
            .iter()
            .find(|entry| entry["name"] == version)?;
        entry["schema"].get("openAPIV3Schema")
    }

    /// The compiled schema of one version, or why it cannot be compiled. `None` if the CRD has no schema for it.
    pub(crate) fn schema(&self, version: &str) -> Option<Result<&Schema, &[Violation]>> {
        let versions = self.versions();
        let index = versions.iter().position(|entry| entry["name"] == version)?;
        let source = versions[index]["schema"].get("openAPIV3Schema")?;
        let compiled = self.schemas[index].get_or_init(|| Schema::for_resource(source));
        Some(compiled.as_ref().map_err(Vec::as_slice))
    }
}

/// Kubernetes' order of API versions. The fields are compared in the order in which they are declared.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    stability: Stability,
    major: u32,
    minor: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stability {
    Alpha,
    Beta,
    Stable,
}

fn rank(version: &str) -> Rank {
    let number = |digits: &str| digits.trim_start_matches('v').parse().unwrap_or(0);
    for (word, stability) in [("alpha", Stability::Alpha), ("beta", Stability::Beta)] {
        if let Some((major, minor)) = version.split_once(word) {
            return Rank {
                stability,
                major: number(major),
                minor: number(minor),
            };
        }
    }
    Rank {
        stability: Stability::Stable,
        major: number(version),
        minor: 0,
    }
}
