//! Loads the modules that ClusterClasses name before anyone calls them: a large one takes longer to compile than
//! Cluster API waits.

use std::{pin::pin, time::Duration};

use capi_hooks::Settings;
use capi_modules::{Store, Wanted};
use futures::StreamExt;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde::Deserialize;
use tokio::{sync::oneshot, time::timeout};
use tokio_util::task::TaskTracker;

/// A source that hangs must not keep the host unready: Cluster API cannot start while discovery goes unanswered.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Returns when the modules of existing classes are loaded, and goes on following the classes in the background.
pub async fn warm_up(cluster: Client, store: Store, extension_name: String) {
    let (warmed, first_pass) = oneshot::channel();
    tokio::spawn(follow_classes(cluster, store, extension_name, warmed));
    if timeout(LONGEST_WAIT, first_pass).await.is_err() {
        tracing::warn!("some modules are still loading");
    }
}

async fn follow_classes(cluster: Client, store: Store, extension_name: String, warmed: oneshot::Sender<()>) {
    store.synced().await;
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("cluster.x-k8s.io", "v1beta2", "ClusterClass"));
    let api = Api::<DynamicObject>::all_with(cluster, &kind);
    let mut events = pin!(watcher(api, watcher::Config::default().page_size(20)).default_backoff());
    let (loads, mut warmed) = (TaskTracker::new(), Some(warmed));
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::InitApply(class) | Event::Apply(class)) => {
                for settings in module_settings(&class, &extension_name) {
                    loads.spawn(load(store.clone(), settings, class.metadata.namespace.clone().unwrap_or_default()));
                }
                continue;
            }
            Ok(Event::Init | Event::Delete(_)) => continue,
            Ok(Event::InitDone) => {}
            Err(error) => tracing::warn!(%error, "cannot watch ClusterClasses; modules will load when first called"),
        }
        if let Some(warmed) = warmed.take() {
            let loads = loads.clone();
            loads.close();
            tokio::spawn(async move {
                loads.wait().await;
                warmed.send(())
            });
        }
    }
}

async fn load(store: Store, settings: Settings, class_namespace: String) {
    if let Ok(wanted) = Wanted::from_settings(&settings, Some(&class_namespace)) {
        // A failure is reported to whoever calls the module.
        let _ = store.get(wanted).await;
    }
}

fn module_settings(class: &DynamicObject, extension_name: &str) -> Vec<Settings> {
    let is_ours = |field: &serde_json::Value| {
        field.as_str().and_then(|handler| handler.split_once('.')).is_some_and(|(_, name)| name == extension_name)
    };
    let patches = class.data["spec"]["patches"].as_array().into_iter().flatten();
    patches
        .filter_map(|patch| patch["external"].as_object())
        .filter(|external| external.values().any(is_ours))
        .filter_map(|external| Settings::deserialize(external.get("settings")?).ok())
        .collect()
}
