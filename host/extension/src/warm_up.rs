//! Loads the modules that ClusterClasses name before anyone calls them: a large one takes longer to compile than
//! Cluster API waits.

use std::{pin::pin, sync::Arc, time::Duration};

use capi_hooks::Settings;
use capi_modules::{Store, Wanted};
use futures::StreamExt;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde::Deserialize;
use tokio::{
    sync::{Semaphore, oneshot},
    time::timeout,
};
use tokio_util::task::TaskTracker;

use crate::events::{Events, Subject};

/// A source that hangs must not keep the host unready: Cluster API cannot start while discovery goes unanswered.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Each holds a module's bytes while it waits to be compiled, and a call's own load would queue behind them all.
const CONCURRENT_LOADS: usize = 4;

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
    let api = Api::<DynamicObject>::all_with(cluster.clone(), &kind);
    let loader = Arc::new(Loader {
        store,
        turns: Semaphore::new(CONCURRENT_LOADS),
        events: Events::new(cluster, "ClusterClass"),
    });
    let mut changes = pin!(watcher(api, watcher::Config::default().page_size(20)).default_backoff());
    let (loads, mut warmed) = (TaskTracker::new(), Some(warmed));
    while let Some(change) = changes.next().await {
        match change {
            Ok(Event::InitApply(class) | Event::Apply(class)) => {
                for settings in module_settings(&class, &extension_name) {
                    loads.spawn(loader.clone().load(settings, class.metadata.clone()));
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

struct Loader {
    store: Store,
    turns: Semaphore,
    /// While a class's variables cannot be discovered, no call names a Cluster, so only the class can be told why.
    events: Events,
}

impl Loader {
    async fn load(self: Arc<Self>, settings: Settings, class: ObjectMeta) {
        let (namespace, name) = (class.namespace.unwrap_or_default(), class.name.unwrap_or_default());
        // Without a module of its own, a patch gets the one in the ExtensionConfig's settings, or fails when called.
        let Ok(wanted) = Wanted::from_settings(&settings, Some(&namespace)) else { return };
        let _turn = self.turns.acquire().await;
        if let Err(failure) = self.store.get(wanted).await {
            let subject = Subject { namespace: &namespace, name: &name, uid: class.uid.as_deref() };
            self.events.report(subject, "Load", wanted.reference, &failure.message);
        }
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
