//! Loads the modules that ClusterClasses name before anyone calls them: a large one takes longer to compile than
//! Cluster API waits.

use std::{sync::Arc, time::Duration};

use capi_hooks::Settings;
use capi_management::{Api, Collection, spawn};
use capi_modules::{Store, Wanted};
use capi_topology::{Key, json::items, keys};
use kube::{
    Client, ResourceExt,
    api::DynamicObject,
    runtime::watcher::{Config, Event},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::events::Events;

/// A source that hangs must not keep the host unready: Cluster API cannot start while discovery goes unanswered.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

struct Loader {
    store: Store,
    /// While a class's variables cannot be discovered, no call names a Cluster, so only the class can be told why.
    events: Events,
}

/// Returns when the modules of existing classes are loaded, and goes on following the classes in the background.
pub async fn warm_up(cluster: Client, store: Store, extension_name: String) {
    let api = Api::new(cluster.clone());
    let loader = Arc::new(Loader {
        store,
        events: Events::new(cluster),
    });
    let loads = TaskTracker::new();
    let warmed = loads.clone();
    spawn(async move {
        loader.store.synced().await;
        api.follow(
            Collection::core("ClusterClass", None),
            Config::default().page_size(20),
            |event| match event {
                Ok(Event::InitApply(class) | Event::Apply(class)) => {
                    let about = Key::new(
                        keys::GROUP,
                        "ClusterClass",
                        &class.namespace().unwrap_or_default(),
                        &class.name_any(),
                    );
                    for settings in module_settings(&class, &extension_name) {
                        loads.spawn(loader.clone().load(settings, about.clone(), class.uid()));
                    }
                }
                Ok(Event::Init | Event::Delete(_)) => {}
                // Without a list, modules load when they are first called.
                Ok(Event::InitDone) | Err(_) => drop(loads.close()),
            },
        )
        .await;
    });
    if timeout(LONGEST_WAIT, warmed.wait()).await.is_err() {
        tracing::warn!("some modules are still loading");
    }
}

impl Loader {
    async fn load(self: Arc<Self>, settings: Settings, class: Key, uid: Option<String>) {
        // Without a module of its own, a patch gets the one in the ExtensionConfig's settings, or fails when called.
        let Ok(wanted) = Wanted::from_settings(&settings, Some(&class.namespace)) else {
            return;
        };
        if let Err(failure) = self.store.get(wanted).await {
            self.events.report(
                class.clone(),
                uid,
                "Load",
                wanted.reference,
                failure.message,
            );
        }
    }
}

fn module_settings(class: &DynamicObject, extension_name: &str) -> Vec<Settings> {
    let is_ours = |field: &Value| {
        field
            .as_str()
            .and_then(|handler| handler.split_once('.'))
            .is_some_and(|(_, name)| name == extension_name)
    };
    items(&class.data["spec"]["patches"])
        .iter()
        .filter_map(|patch| patch["external"].as_object())
        .filter(|external| external.values().any(is_ours))
        .filter_map(|external| Settings::deserialize(external.get("settings")?).ok())
        .collect()
}
