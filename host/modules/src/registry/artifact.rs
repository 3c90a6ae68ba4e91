//! Manifests: the CNCF Wasm layout that we write, and the looser ones that other tools do.

use std::collections::BTreeMap;

use capi_sandbox::digest;
use serde::Deserialize;
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};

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
}

/// Its `urls` are left unread: they could lead to hosts that nobody allowed.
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

    /// In an index, the entry for WebAssembly, or else the one for no platform in particular.
    pub(super) fn module_entry(&self) -> Result<Option<&Descriptor>, String> {
        if self.manifests.is_empty() {
            return Ok(None);
        }
        let is_wasm = |it: &Descriptor| {
            it.platform
                .as_ref()
                .is_some_and(|it| it.architecture.starts_with("wasm"))
        };
        let entry = the_one(&self.manifests, is_wasm, |entry| entry.platform.is_none());
        entry.map(Some).ok_or_else(|| {
            "the index must have exactly one entry for the architecture wasm".to_owned()
        })
    }

    /// `oras push` gives a file no particular media type, but does record its name.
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
        the_one(&self.layers, is_typed, is_named).ok_or_else(|| {
            format!(
                "the artifact must have exactly one layer of type {LAYER_TYPE}, or one .wasm file"
            )
        })
    }
}

fn the_one(
    all: &[Descriptor],
    is_best: impl Fn(&Descriptor) -> bool,
    will_do: impl Fn(&Descriptor) -> bool,
) -> Option<&Descriptor> {
    let has_best = all.iter().any(&is_best);
    let mut fitting = all
        .iter()
        .filter(|it| if has_best { is_best(it) } else { will_do(it) });
    fitting.next().filter(|_| fitting.next().is_none())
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

/// A module's config and manifest. The time and the file name are fixed, so the same module gets the same reference.
pub(super) fn describe(module: &[u8]) -> (String, String) {
    let layer = digest(module);
    let mut config = json!({"created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip1", "layerDigests": [layer]});
    if Parser::is_component(module) {
        (config["os"], config["component"]) = ("wasip2".into(), interface(module));
    }
    let config = config.to_string();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": {"mediaType": CONFIG_TYPE, "digest": digest(config.as_bytes()), "size": config.len()},
        "layers": [{"mediaType": LAYER_TYPE, "digest": layer, "size": module.len(), "annotations": {TITLE: "module.wasm"}}],
    });
    (config, manifest.to_string())
}

/// The imports and exports of the outermost component, which has been compiled and so is valid.
fn interface(component: &[u8]) -> Value {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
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
