//! The messages of the three topology mutation hooks.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, value::RawValue};

pub const API_VERSION: &str = "hooks.runtime.cluster.x-k8s.io/v1alpha1";

pub type Settings = BTreeMap<String, String>;

/// The body of both GeneratePatches and ValidateTopology, without `apiVersion` and `kind`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct TopologyRequest {
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "Settings::is_empty"
    )]
    pub settings: Settings,
    /// The Cluster's variables; the builtins are the one named `builtin`.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub variables: Vec<Variable>,
    #[serde(deserialize_with = "null_as_empty")]
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Variable {
    pub name: String,
    pub value: Box<RawValue>,
}

/// One template, with the overrides and builtins that only it sees.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    /// Empty in ValidateTopology, whose answer refers to no item.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub uid: String,
    pub holder_reference: HolderReference,
    pub object: Box<RawValue>,
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub variables: Vec<Variable>,
}

/// The object and field that refer to the template, or to the object that is made from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HolderReference {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub field_path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Status {
    Success,
    Failure,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GeneratePatchesResponse {
    pub status: Status,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub items: Vec<Patch>,
}

/// A patch to the request's item with the same `uid`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Patch {
    pub uid: String,
    pub patch_type: PatchType,
    /// JSON text; base64 on the wire.
    #[serde(with = "base64_bytes")]
    pub patch: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum PatchType {
    /// RFC 6902.
    #[serde(rename = "JSONPatch")]
    Json,
    /// RFC 7386.
    #[serde(rename = "JSONMergePatch")]
    Merge,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ValidateTopologyResponse {
    pub status: Status,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct DiscoverVariablesRequest {
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "Settings::is_empty"
    )]
    pub settings: Settings,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct DiscoverVariablesResponse {
    pub status: Status,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub variables: Vec<VariableDefinition>,
}

/// A variable as a ClusterClass or an extension declares it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct VariableDefinition {
    pub name: String,
    #[serde(default)]
    pub required: bool,
    /// Labels and annotations. Hooks use the v1beta1 name for this field and v1beta2 classes the alias.
    #[serde(
        default,
        alias = "deprecatedV1Beta1Metadata",
        skip_serializing_if = "Map::is_empty"
    )]
    pub metadata: Map<String, Value>,
    pub schema: VariableSchema,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct VariableSchema {
    #[serde(rename = "openAPIV3Schema")]
    pub open_api_v3_schema: Value,
}

/// Go writes an empty list or map as `null`.
pub(crate) fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

mod base64_bytes {
    use base64::{Engine, engine::general_purpose::STANDARD};
    use serde::{Deserializer, Serializer, de::Error};

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(bytes))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<u8>, D::Error> {
        let text: String = super::null_as_empty(deserializer)?;
        STANDARD.decode(text).map_err(D::Error::custom)
    }
}
