//! What a provider's CustomResourceDefinition says: its contract and its schemas.

use std::sync::{Arc, OnceLock};

use capi_schema::{Schema, Violation};
use serde_json::Value;

use crate::{
    Key,
    json::{items, text},
    keys,
};

/// The version of Cluster API's rules that a provider's object follows. It decides where a control plane's fields go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contract {
    V1Beta1,
    V1Beta2,
}

impl Contract {
    /// The best guess when no CRD says.
    pub(crate) fn from_version(version: &str) -> Self {
        if rank(version) >= rank("v1beta2") {
            Self::V1Beta2
        } else {
            Self::V1Beta1
        }
    }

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
    /// The object may be metadata alone, and then nothing is defaulted or validated by it.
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

    fn versions_for(&self, contract: Contract) -> impl Iterator<Item = &str> {
        let label = format!("{}/{}", keys::GROUP, contract.pick("v1beta1", "v1beta2"));
        text(&self.object["metadata"]["labels"][label])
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

    /// `None` if the labels name other versions only. Providers add the labels when they package a release, so a
    /// CRD from a source tree has none, and says no more than the version does.
    pub(crate) fn contract(&self, version: &str) -> Option<Contract> {
        if self.preferred_version().is_none() {
            return Some(Contract::from_version(version));
        }
        [Contract::V1Beta2, Contract::V1Beta1]
            .into_iter()
            .find(|&c| self.versions_for(c).any(|v| v == version))
    }

    /// Whether every version has the same schema and no webhook, so that conversion only rewrites `apiVersion`.
    pub(crate) fn converts_trivially(&self) -> bool {
        let versions = items(&self.object["spec"]["versions"]);
        self.object["spec"]["conversion"]["strategy"] != "Webhook"
            && versions.first().is_some_and(|first| {
                versions
                    .iter()
                    .all(|other| other["schema"] == first["schema"])
            })
    }

    /// The OpenAPI schema of one version, as the CRD has it.
    pub fn written_schema(&self, version: &str) -> Option<&Value> {
        let versions = items(&self.object["spec"]["versions"]);
        let entry = versions.iter().find(|entry| entry["name"] == version)?;
        entry["schema"].get("openAPIV3Schema")
    }

    pub(crate) fn schema(&self, version: &str) -> Option<Result<&Schema, &[Violation]>> {
        let versions = items(&self.object["spec"]["versions"]);
        let index = versions.iter().position(|entry| entry["name"] == version)?;
        let source = versions[index]["schema"].get("openAPIV3Schema")?;
        Some(
            self.schemas[index]
                .get_or_init(|| Schema::for_resource(source))
                .as_ref()
                .map_err(Vec::as_slice),
        )
    }
}

/// Kubernetes' order of versions: stability first, then major and minor number.
fn rank(version: &str) -> (u8, u32, u32) {
    let number = |digits: &str| digits.trim_start_matches('v').parse().unwrap_or(0);
    match (version.split_once("alpha"), version.split_once("beta")) {
        (Some((major, minor)), _) => (0, number(major), number(minor)),
        (_, Some((major, minor))) => (1, number(major), number(minor)),
        _ => (2, number(version), 0),
    }
}
