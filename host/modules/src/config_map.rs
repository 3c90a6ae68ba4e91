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

use crate::{reference::Reference, size_limit::read_within};

/// Makes `clusterctl move` take the ConfigMap along.
const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
const MODULE_KEY: &str = "module.wasm.gz";
/// The signature bundle goes in `data`, because a module must be alone in `binaryData`.
const BUNDLE_KEY: &str = "module.wasm.sigstore.json";
/// The API server's limit on a ConfigMap's values, in bytes.
const CAPACITY: usize = 1 << 20;
/// How much of the digest goes into the ConfigMap's name. It only tells versions apart; the pin checks the bytes.
const NAME_DIGITS: usize = 12;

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
    let compressed = gzip(module);
    let size = compressed.len() + bundle.map_or(0, <[u8]>::len);
    if size > CAPACITY {
        return Err(TooLarge { compressed: size });
    }
    let mut labels = BTreeMap::from([(MODULE_LABEL.to_owned(), "true".to_owned())]);
    if moves {
        labels.insert(MOVE_LABEL.to_owned(), String::new());
    }
    // The ConfigMap is immutable, so the same module needs another name once it is signed.
    let digest = capi_sandbox::digest(&[module, bundle.unwrap_or_default()].concat());
    let suffix = &digest.trim_start_matches("sha256:")[..NAME_DIGITS];
    let binary_data = BTreeMap::from([(MODULE_KEY.to_owned(), ByteString(compressed))]);
    let mut config_map = ConfigMap {
        metadata: ObjectMeta {
            name: Some(format!("{stem}-{suffix}")),
            namespace: Some(namespace.to_owned()),
            labels: Some(labels),
            ..ObjectMeta::default()
        },
        immutable: Some(true),
        binary_data: Some(binary_data),
        data: None,
    };
    if let Some(bundle) = bundle {
        let text = String::from_utf8_lossy(bundle).into_owned();
        config_map.data = Some(BTreeMap::from([(BUNDLE_KEY.to_owned(), text)]));
    }
    Ok(config_map)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder
        .write_all(bytes)
        .expect("writing to memory cannot fail");
    encoder.finish().expect("writing to memory cannot fail")
}

/// The module's signature bundle, if the ConfigMap has one.
pub(crate) fn bundle(config_map: &ConfigMap) -> Option<&[u8]> {
    let text = config_map.data.as_ref()?.get(BUNDLE_KEY)?;
    Some(text.as_bytes())
}

/// The module in a ConfigMap: its only binary value, compressed if the key ends in `.gz`.
pub(crate) fn unpack(config_map: &ConfigMap, limit: u64) -> Result<Vec<u8>, String> {
    let entries: Vec<_> = config_map.binary_data.iter().flatten().collect();
    let [(key, ByteString(bytes))] = entries[..] else {
        return Err(
            "the ConfigMap must have exactly one key in binaryData, as `host pack` writes it"
                .to_owned(),
        );
    };
    if !key.ends_with(".gz") {
        return read_within(bytes.as_slice(), limit);
    }
    let decoder = MultiGzDecoder::new(bytes.as_slice());
    read_within(decoder, limit).map_err(|why| format!("cannot unpack {key}: {why}"))
}

/// Where `configmap://` references are looked up.
#[derive(Clone, Default)]
pub struct ConfigMaps {
    given: Arc<[Value]>,
    cluster: Option<Client>,
    watch: Option<Arc<Watch>>,
}

/// The watch keeps only metadata, so that a module that no class names costs no memory.
struct Watch {
    seen: reflector::Store<PartialObjectMeta<ConfigMap>>,
    _task: AbortOnDropHandle<()>,
}

/// What is known of a ConfigMap without asking the API server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ConfigMapVersion {
    /// Nothing is watching, so the first reading holds for the rest of the run.
    Fixed,
    /// The resource version that the watch last reported.
    Seen(String),
    /// The ConfigMap is absent, or so new that the watch has not reported it.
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
        let (seen, mut writer) = reflector::store();
        let mut is_listed = false;
        let on_event = move |event: Result<Event<PartialObjectMeta<ConfigMap>>, ApiError>| {
            // `follow` logs the error and tries again.
            let Ok(mut event) = event else { return };
            let mut reference = None;
            if let Event::InitApply(object) | Event::Apply(object) | Event::Delete(object) =
                &mut event
            {
                // `kubectl apply` copies the whole module into an annotation.
                object.metadata.annotations = None;
                object.metadata.managed_fields = None;
                if let Some(namespace) = object.namespace() {
                    reference = Some(format!("configmap://{namespace}/{}", object.name_any()));
                }
            }
            writer.apply_watcher_event(&event);
            if matches!(event, Event::InitDone) {
                is_listed = true;
            }
            if is_listed && let Some(reference) = reference {
                changed(reference);
            }
        };
        let api = Api::<PartialObjectMeta<ConfigMap>>::all(cluster.clone());
        let labelled = watcher::Config::default().labels(MODULE_LABEL);
        let task = spawn(follow("module ConfigMaps", api, labelled, on_event));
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

    /// The metadata of the ConfigMap that a reference names, if `clusterctl move` would take it along.
    pub fn movable(&self, reference: &str) -> Option<ObjectMeta> {
        let Ok(Reference::ConfigMap { namespace, name }) = Reference::parse(reference) else {
            return None;
        };
        let watch = self.watch.as_ref()?;
        let object = watch.seen.get(&ObjectRef::new(name).within(namespace))?;
        let is_movable = object.labels().contains_key(MOVE_LABEL);
        is_movable.then(|| object.metadata.clone())
    }

    pub(crate) fn version(&self, namespace: &str, name: &str) -> ConfigMapVersion {
        let Some(watch) = &self.watch else {
            return ConfigMapVersion::Fixed;
        };
        let object = watch.seen.get(&ObjectRef::new(name).within(namespace));
        match object.and_then(|object| object.resource_version()) {
            Some(resource_version) => ConfigMapVersion::Seen(resource_version),
            None => ConfigMapVersion::Unseen,
        }
    }

    pub(crate) async fn get(&self, namespace: &str, name: &str) -> Result<ConfigMap, String> {
        // A file may leave the namespace out, and of two objects with one name the later counts.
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
        let api = Api::<ConfigMap>::namespaced(cluster.clone(), namespace);
        let list = api
            .list(&only_ours)
            .await
            .map_err(|error| format!("cannot read the ConfigMap: {}", ApiError::from(error)))?;
        let found = list.items.into_iter().next();
        found.ok_or_else(|| {
            format!(
                "there is no such ConfigMap with the label {MODULE_LABEL}; if `clusterctl move` has left it behind, \
                 apply it here too"
            )
        })
    }
}
