//! The fields of Flux's Kustomization that decide what it applies.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, ensure};
use capi_topology::{
    Key,
    json::{self, items},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::kustomize::{BUILD_METADATA, Kustomization, ORIGIN_OPTION};

pub(super) fn is_kustomization(key: &Key) -> bool {
    key.group == "kustomize.toolkit.fluxcd.io" && key.kind == "Kustomization"
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub(super) path: String,
    pub(super) source_ref: SourceRef,
    pub(super) kube_config: Option<Value>,
    pub(super) post_build: Option<PostBuild>,
    target_namespace: String,
    name_prefix: String,
    name_suffix: String,
    patches: Vec<Patch>,
    components: Vec<String>,
    ignore_missing_components: bool,
    images: Vec<Image>,
    build_metadata: Vec<String>,
    common_metadata: CommonMetadata,
    /// This and the next are fields of the beta versions.
    patches_strategic_merge: Vec<Value>,
    patches_json6902: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SourceRef {
    kind: String,
    name: String,
    namespace: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PostBuild {
    pub(super) substitute: BTreeMap<String, String>,
    pub(super) substitute_from: Vec<ValuesRef>,
    pub(super) substitute_strategy: String,
}

#[derive(Deserialize)]
pub(super) struct ValuesRef {
    kind: String,
    name: String,
    #[serde(default)]
    pub(super) optional: bool,
}

#[derive(Deserialize, Serialize)]
struct Patch {
    patch: String,
    target: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Image {
    name: String,
    new_name: String,
    new_tag: String,
    digest: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CommonMetadata {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl SourceRef {
    /// `namespace` is that of the object with the reference.
    pub(super) fn key(&self, namespace: &str) -> Key {
        let namespace = self.namespace.as_deref().unwrap_or(namespace);
        Key::new(
            "source.toolkit.fluxcd.io",
            &self.kind,
            namespace,
            &self.name,
        )
    }
}

impl ValuesRef {
    pub(super) fn key(&self, namespace: &str) -> Key {
        Key::new("", &self.kind, namespace, &self.name)
    }
}

impl Spec {
    pub(super) fn of(kustomization: &Value) -> anyhow::Result<Self> {
        let mut spec = kustomization["spec"].clone();
        // The API server drops nulls, but for those in a patch, where they delete a field.
        let patches = json::remove(&mut spec, &["patchesStrategicMerge"]);
        drop_nulls(&mut spec);
        if let Some(patches @ Value::Array(_)) = patches {
            spec["patchesStrategicMerge"] = patches;
        }
        Self::deserialize(spec).context("its spec is invalid")
    }

    /// Edits the kustomization at its path, as Flux does before it builds that. An overlay would not do, as its patches
    /// would run after the kustomization's own prefixes and namespace.
    pub(super) fn edit(&self, kustomization: &mut Kustomization) -> anyhow::Result<()> {
        let document = &mut kustomization.document;
        let settings = [
            ("namespace", &self.target_namespace),
            ("namePrefix", &self.name_prefix),
            ("nameSuffix", &self.name_suffix),
        ];
        for (field, value) in settings {
            if !value.is_empty() {
                document[field] = value.as_str().into();
            }
        }
        if !self.build_metadata.is_empty() {
            document[BUILD_METADATA] = json!(self.build_metadata);
        } else if items(&document["resources"]).is_empty() {
            document[BUILD_METADATA] = json!([ORIGIN_OPTION]);
        }

        for patch in &self.patches {
            kustomization.append("patches", json!(patch));
        }
        for patch in &self.patches_strategic_merge {
            kustomization.append("patchesStrategicMerge", patch.to_string().into());
        }
        for patch in &self.patches_json6902 {
            let patch = json!({"target": patch["target"], "patch": patch["patch"].to_string()});
            kustomization.append("patchesJson6902", patch);
        }
        for component in &self.components {
            let is_local = Path::new(component).is_relative() && !component.contains(':');
            ensure!(is_local, "its component {component} is not a relative path");
            if !self.ignore_missing_components || kustomization.folder.join(component).exists() {
                kustomization.append("components", component.as_str().into());
            }
        }
        for image in &self.images {
            image.merge_into(kustomization);
        }
        Ok(())
    }

    pub(super) fn set_common_metadata(&self, object: &mut Value) {
        for (name, value) in &self.common_metadata.labels {
            json::set(object, &["metadata", "labels", name], value.as_str());
        }
        for (name, value) in &self.common_metadata.annotations {
            json::set(object, &["metadata", "annotations", name], value.as_str());
        }
    }
}

impl Image {
    fn merge_into(&self, kustomization: &mut Kustomization) {
        let is_same = |entry: &Value| entry["name"] == self.name;
        if !items(&kustomization.document["images"]).iter().any(is_same) {
            kustomization.append("images", json!({"name": self.name}));
        }
        let entries = kustomization.document["images"].as_array_mut();
        let Some(entry) = entries.and_then(|all| all.iter_mut().find(|it| is_same(it))) else {
            return;
        };
        if !self.new_name.is_empty() {
            entry["newName"] = self.new_name.as_str().into();
        }
        if !self.new_tag.is_empty() || !self.digest.is_empty() {
            entry["newTag"] = self.new_tag.as_str().into();
            entry["digest"] = self.digest.as_str().into();
        }
    }
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}
