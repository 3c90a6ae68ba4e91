//! Modules in ConfigMaps: their format, and where the ConfigMaps come from.

use std::{collections::BTreeMap, io::Write, sync::Arc};

use capi_hooks::MODULE_LABEL;
use capi_management::{ApiError, follow, spawn};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, ObjectMeta, PartialObjectMeta},
    runtime::{
        reflector::{self, ObjectRef},
        watcher::{self, Event},
    },
};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use crate::read_within;

const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
const KEY: &str = "module.wasm.gz";
/// In `data`, since a module must be alone in `binaryData`.
const BUNDLE_KEY: &str = "module.wasm.sigstore.json";
/// The API server's limit on a ConfigMap's values.
const CAPACITY: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("it is {compressed} bytes when compressed, and a ConfigMap holds {CAPACITY}")]
pub struct TooLarge {
    compressed: usize,
}

/// An immutable ConfigMap that holds the module, named after `stem` and the module's digest.
pub fn pack(
    module: &[u8],
    bundle: Option<&[u8]>,
    stem: &str,
    namespace: &str,
    moves: bool,
) -> Result<ConfigMap, TooLarge> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    let compressed = encoder
        .write_all(module)
        .and_then(|()| encoder.finish())
        .expect("memory takes any write");
    let size = compressed.len() + bundle.map_or(0, <[u8]>::len);
    if size > CAPACITY {
        return Err(TooLarge { compressed: size });
    }
    let mut labels = BTreeMap::from([(MODULE_LABEL.to_owned(), "true".to_owned())]);
    if moves {
        labels.insert(MOVE_LABEL.to_owned(), String::new());
    }
    // It cannot be changed, so the same module needs another name once it is signed.
    let digest = capi_sandbox::digest(&[module, bundle.unwrap_or_default()].concat());
    Ok(ConfigMap {
        metadata: ObjectMeta {
            name: Some(format!(
                "{stem}-{}",
                &digest.trim_start_matches("sha256:")[..12]
            )),
            namespace: Some(namespace.to_owned()),
            labels: Some(labels),
            ..ObjectMeta::default()
        },
        immutable: Some(true),
        binary_data: Some(BTreeMap::from([(KEY.to_owned(), ByteString(compressed))])),
        data: bundle.map(|bundle| {
            BTreeMap::from([(
                BUNDLE_KEY.to_owned(),
                String::from_utf8_lossy(bundle).into_owned(),
            )])
        }),
    })
}

pub(crate) fn bundle(config_map: &ConfigMap) -> Option<&[u8]> {
    Some(config_map.data.as_ref()?.get(BUNDLE_KEY)?.as_bytes())
}

/// The module in a ConfigMap: its only binary value, compressed if the key ends in `.gz`.
pub(crate) fn unpack(config_map: &ConfigMap, limit: u64) -> Result<Vec<u8>, String> {
    match config_map.binary_data.iter().flatten().collect::<Vec<_>>()[..] {
        [(key, ByteString(bytes))] if key.ends_with(".gz") => {
            read_within(MultiGzDecoder::new(&bytes[..]), limit)
                .map_err(|why| format!("cannot unpack {key}: {why}"))
        }
        [(_, ByteString(bytes))] => read_within(&bytes[..], limit),
        _ => Err(
            "the ConfigMap must have exactly one key in binaryData, as `host pack` writes it"
                .to_owned(),
        ),
    }
}

/// Where `configmap://` references are looked up.
#[derive(Clone, Default)]
pub struct ConfigMaps {
    given: Arc<[Value]>,
    cluster: Option<Client>,
    watch: Option<Arc<Watch>>,
}

/// Only metadata is kept: a module that no class names costs no memory.
struct Watch {
    seen: reflector::Store<PartialObjectMeta<ConfigMap>>,
    _task: AbortOnDropHandle<()>,
}

/// What is known of a ConfigMap without asking the API server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Revision {
    /// Nothing is watching, so the first reading holds for the rest of the run.
    Fixed,
    Seen(String),
    /// Absent, or so new that the watch has not reported it.
    Unseen,
}

impl ConfigMaps {
    /// For one run of a command: the given objects first, then the cluster if there is one.
    pub fn once(given: Vec<Value>, cluster: Option<Client>) -> Self {
        Self {
            given: given.into(),
            cluster,
            watch: None,
        }
    }

    /// For a server: follows the cluster's labelled ConfigMaps. `changed` is told the reference of each that comes,
    /// changes or goes after the first list.
    pub fn watched(cluster: Client, changed: impl Fn(String) + Send + 'static) -> Self {
        let ((seen, mut writer), mut is_listed) = (reflector::store(), false);
        let api = Api::<PartialObjectMeta<ConfigMap>>::all(cluster.clone());
        let task = spawn(follow(
            "module ConfigMaps",
            api,
            watcher::Config::default().labels(MODULE_LABEL),
            move |event| {
                let Ok(mut event) = event else { return };
                let mut reference = None;
                if let Event::InitApply(object) | Event::Apply(object) | Event::Delete(object) =
                    &mut event
                {
                    (object.metadata.annotations, object.metadata.managed_fields) = (None, None);
                    reference = object
                        .namespace()
                        .map(|namespace| format!("configmap://{namespace}/{}", object.name_any()));
                }
                writer.apply_watcher_event(&event);
                is_listed |= matches!(event, Event::InitDone);
                reference.filter(|_| is_listed).map(&changed);
            },
        ));
        let watch = Watch {
            seen,
            _task: AbortOnDropHandle::new(task),
        };
        Self {
            given: Arc::default(),
            cluster: Some(cluster),
            watch: Some(Arc::new(watch)),
        }
    }

    /// Returns when the watch, if any, has listed what exists.
    pub(crate) async fn synced(&self) {
        if let Some(watch) = &self.watch {
            // It fails only if the watch is gone, and then there is nothing to wait for.
            let _ = watch.seen.wait_until_ready().await;
        }
    }

    pub(crate) fn revision(&self, namespace: &str, name: &str) -> Revision {
        let Some(watch) = &self.watch else {
            return Revision::Fixed;
        };
        let seen = watch.seen.get(&ObjectRef::new(name).within(namespace));
        seen.and_then(|object| object.metadata.resource_version.clone())
            .map_or(Revision::Unseen, Revision::Seen)
    }

    pub(crate) async fn get(&self, namespace: &str, name: &str) -> Result<ConfigMap, String> {
        let is_wanted = |object: &&Value| {
            let metadata = &object["metadata"];
            metadata["name"] == name
                && metadata["namespace"]
                    .as_str()
                    .is_none_or(|own| own == namespace)
        };
        if let Some(object) = self.given.iter().rfind(is_wanted) {
            if object["metadata"]["labels"].get(MODULE_LABEL).is_none() {
                return Err(format!(
                    "the ConfigMap lacks the label {MODULE_LABEL}, which `host pack` sets"
                ));
            }
            return ConfigMap::deserialize(object)
                .map_err(|error| format!("the ConfigMap is malformed: {error}"));
        }
        let Some(cluster) = &self.cluster else {
            return Err(
                "the ConfigMap is not in the input files, and there is no API server to ask"
                    .to_owned(),
            );
        };
        // A list, unlike a get, lets the API server withhold a ConfigMap that lacks the label.
        let only_ours = ListParams::default()
            .labels(MODULE_LABEL)
            .fields(&format!("metadata.name={name}"));
        let found = Api::<ConfigMap>::namespaced(cluster.clone(), namespace)
            .list(&only_ours)
            .await;
        let found = found
            .map_err(|error| format!("cannot read the ConfigMap: {}", ApiError::from(error)))?;
        found
            .items
            .into_iter()
            .next()
            .ok_or_else(|| format!("there is no such ConfigMap with the label {MODULE_LABEL}"))
    }
}
