//! The shapes in `shapes/`, each turned into a schema when it is first needed.

use std::sync::LazyLock;

use capi_schema::Schema;
use serde_json::{Value, json};

use crate::shape::{Shape, for_release};
use crate::{Release, V1BETA1, V1BETA2};

/// What a CRD says of one version of one kind, in the two forms that checking needs.
pub(crate) struct Definition {
    pub(crate) shape: Shape,
    pub(crate) schema: Schema,
}

static METADATA_FILE: LazyLock<Value> =
    LazyLock::new(|| read(include_str!("../../shapes/metadata.yaml")));
static V1BETA1_FILE: LazyLock<Value> = LazyLock::new(|| {
    read(concat!(
        include_str!("../../shapes/common.yaml"),
        include_str!("../../shapes/v1beta1.yaml")
    ))
});
static V1BETA2_FILE: LazyLock<Value> = LazyLock::new(|| {
    read(concat!(
        include_str!("../../shapes/common.yaml"),
        include_str!("../../shapes/v1beta2.yaml")
    ))
});

/// An object of which only `metadata` is checked.
pub(crate) static ANY_OBJECT: LazyLock<Definition> = LazyLock::new(|| resource(&json!({})));

/// A schema below the top of a variable's `openAPIV3Schema`. Both versions have the same keywords.
pub(crate) static NESTED_SCHEMA: LazyLock<Definition> = LazyLock::new(|| {
    let shape = Shape::parse(&V1BETA2_FILE["VariableSchema"]);
    Definition {
        schema: compile(&shape.to_openapi_types()),
        shape,
    }
});

pub(crate) fn definition(
    api_version: &str,
    kind: &str,
    release: Release,
) -> Option<&'static Definition> {
    static CLUSTER_V1BETA1: LazyLock<Definition> =
        LazyLock::new(|| resource(&V1BETA1_FILE["Cluster"]));
    static CLUSTER_V1BETA2: LazyLock<Definition> =
        LazyLock::new(|| v1beta2("Cluster", Release::V1_14));
    static CLUSTER_SINCE_1_15: LazyLock<Definition> =
        LazyLock::new(|| v1beta2("Cluster", Release::V1_15));
    static CLASS_V1BETA1: LazyLock<Definition> =
        LazyLock::new(|| resource(&V1BETA1_FILE["ClusterClass"]));
    static CLASS_V1BETA2: LazyLock<Definition> =
        LazyLock::new(|| v1beta2("ClusterClass", Release::V1_14));
    static CLASS_SINCE_1_15: LazyLock<Definition> =
        LazyLock::new(|| v1beta2("ClusterClass", Release::V1_15));
    match (api_version, kind) {
        (V1BETA2, "Cluster") if release >= Release::V1_15 => Some(&CLUSTER_SINCE_1_15),
        (V1BETA2, "ClusterClass") if release >= Release::V1_15 => Some(&CLASS_SINCE_1_15),
        (V1BETA1, "Cluster") => Some(&CLUSTER_V1BETA1),
        (V1BETA2, "Cluster") => Some(&CLUSTER_V1BETA2),
        (V1BETA1, "ClusterClass") => Some(&CLASS_V1BETA1),
        (V1BETA2, "ClusterClass") => Some(&CLASS_V1BETA2),
        _ => None,
    }
}

fn v1beta2(kind: &str, release: Release) -> Definition {
    resource(&for_release(&V1BETA2_FILE[kind], release))
}

fn resource(own_fields: &Value) -> Definition {
    let mut notation = own_fields.clone();
    notation["apiVersion"] = "string".into();
    notation["kind"] = "string".into();
    notation["metadata"] = METADATA_FILE["ObjectMeta"].clone();
    notation["status"] = "any".into();
    let shape = Shape::parse(&notation);
    Definition {
        schema: compile(&shape.to_openapi()),
        shape,
    }
}

fn read(file: &str) -> Value {
    capi_yaml::value(file).expect("a shape file is YAML")
}

fn compile(openapi: &Value) -> Schema {
    Schema::for_resource(openapi).expect("a shape is a structural schema")
}

#[cfg(test)]
mod tests;
