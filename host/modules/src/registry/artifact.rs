//! Manifests: the CNCF Wasm layout that we write, and the looser ones that other tools do.

use std::collections::BTreeMap;

use capi_sandbox::digest;
use serde::Deserialize;
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};

use crate::provenance::Origin;

pub(super) const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const LAYER_TYPE: &str = "application/wasm";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const TITLE: &str = "org.opencontainers.image.title";

/// An image manifest, which has layers, or an index, which has manifests.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    pub(super) layers: Vec<Descriptor>,
    pub(super) manifests: Vec<Descriptor>,
    /// Any JSON will do, because odd annotations must not keep a module from loading.
    annotations: Value,
}

/// Points at a manifest or a layer. We do not read its `urls`, which could lead to hosts that nobody allowed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Descriptor {
    media_type: String,
    pub(super) digest: String,
    pub(super) size: u64,
    annotations: BTreeMap<String, String>,
    platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    architecture: String,
}

impl Manifest {
    pub(super) fn parse(text: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(text)
            .map_err(|error| format!("the registry's answer is no manifest: {error}"))
    }

    pub(super) fn origin(&self) -> Origin {
        Origin::from_annotations(|key| self.annotations[key].as_str().map(str::to_owned))
    }

    /// In an index, the entry for WebAssembly, or else the one for no platform in particular.
    pub(super) fn module_entry(&self) -> Result<Option<&Descriptor>, String> {
        if self.manifests.is_empty() {
            return Ok(None);
        }
        let is_wasm = |entry: &Descriptor| match &entry.platform {
            Some(platform) => platform.architecture.starts_with("wasm"),
            None => false,
        };
        match only_match(&self.manifests, is_wasm, |entry| entry.platform.is_none()) {
            Some(entry) => Ok(Some(entry)),
            None => {
                Err("the index must have exactly one entry for the architecture wasm".to_owned())
            }
        }
    }

    /// The layer with WebAssembly's media type, or else the one with a `.wasm` name, which is all that `oras push`
    /// records.
    pub(super) fn module_layer(&self) -> Result<&Descriptor, String> {
        let is_named = |layer: &Descriptor| {
            layer
                .annotations
                .get(TITLE)
                .is_some_and(|name| name.ends_with(".wasm"))
        };
        let is_typed = |layer: &Descriptor| {
            layer.media_type == LAYER_TYPE || layer.media_type.ends_with("+wasm")
        };
        only_match(&self.layers, is_typed, is_named).ok_or_else(|| {
            format!(
                "the artifact must have exactly one layer of type {LAYER_TYPE}, or one .wasm file"
            )
        })
    }
}

/// The only descriptor that is preferred or, if none is, the only one that is acceptable.
fn only_match(
    all: &[Descriptor],
    is_preferred: impl Fn(&Descriptor) -> bool,
    is_acceptable: impl Fn(&Descriptor) -> bool,
) -> Option<&Descriptor> {
    let mut matches: Vec<_> = all.iter().filter(|it| is_preferred(it)).collect();
    if matches.is_empty() {
        matches = all.iter().filter(|it| is_acceptable(it)).collect();
    }
    match matches[..] {
        [only] => Some(only),
        _ => None,
    }
}

impl Descriptor {
    pub(super) fn holds_signature(&self) -> bool {
        self.media_type
            .starts_with("application/vnd.dev.sigstore.bundle")
            || self.detached_signature().is_some()
    }

    /// cosign 2 keeps the signature here, and what it signed in the layer.
    pub(super) fn detached_signature(&self) -> Option<&str> {
        self.annotations
            .get("dev.cosignproject.cosign/signature")
            .map(String::as_str)
    }
}

/// A module's config. The time is fixed, so that the same module always gets the same reference.
pub(super) fn config_for(module: &[u8]) -> String {
    let mut config = json!({
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip1",
        "layerDigests": [digest(module)],
    });
    if Parser::is_component(module) {
        config["os"] = "wasip2".into();
        config["component"] = interface(module);
    }
    config.to_string()
}

/// A module's manifest. The file name is fixed, so that the same module and origin always get the same reference.
pub(super) fn manifest_for(module: &[u8], config: &str, origin: &Origin) -> String {
    let layer = json!({
        "mediaType": LAYER_TYPE,
        "digest": digest(module),
        "size": module.len(),
        "annotations": {TITLE: "module.wasm"},
    });
    let mut manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": {"mediaType": CONFIG_TYPE, "digest": digest(config.as_bytes()), "size": config.len()},
        "layers": [layer],
    });
    if let Some(annotations) = origin.annotations() {
        manifest["annotations"] = json!(annotations);
    }
    manifest.to_string()
}

/// The imports and exports of the outermost component, which has been compiled and so is valid.
fn interface(component: &[u8]) -> Value {
    let mut imports = Vec::new();
    let mut exports = Vec::new();
    // Each nested module or component starts with a version and has an end of its own.
    let mut depth = 0;
    for payload in Parser::new(0).parse_all(component).flatten() {
        match payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(section.into_iter().flatten().map(|import| import.name.name));
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(section.into_iter().flatten().map(|export| export.name.name));
            }
            _ => {}
        }
    }
    json!({"imports": imports, "exports": exports})
}
