//! Loads the modules that ClusterClasses name before anyone calls them: a large one takes longer to compile than
//! Cluster API waits.

use std::{sync::Arc, time::Duration};

use capi_hooks::Settings;
use capi_management::{Api, Collection, spawn};
use capi_modules::{MODULE_SETTING, Store, Wanted};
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

use crate::{events::Events, module_owners::ModuleOwners};

/// A source that hangs must not keep the host unready: Cluster API cannot start while discovery goes unanswered.
const MAX_WAIT: Duration = Duration::from_secs(30);
/// Classes can be large, so they are listed a few at a time.
const CLASSES_PER_PAGE: u32 = 20;

struct Preloader {
    store: Store,
    extension_name: String,
    /// While a class's variables cannot be discovered, no call names a Cluster, so the Event must go on the class.
    events: Events,
    /// It is closed once the existing classes have been listed, and waiting for it then ends with the last load.
    loads: TaskTracker,
    /// This shares the watch of the classes.
    owners: Arc<ModuleOwners>,
}

/// Returns when the modules of existing classes are loaded, and goes on following the classes in the background.
pub async fn warm_up(cluster: Client, store: Store, extension_name: String) {
    let loads = TaskTracker::new();
    let api = Api::new(cluster.clone());
    let owners = Arc::<ModuleOwners>::default();
    let config_maps = store.config_maps().clone();
    let preloader = Arc::new(Preloader {
        store,
        extension_name,
        events: Events::new(cluster),
        loads: loads.clone(),
        owners: owners.clone(),
    });
    spawn(preloader.follow_classes(api.clone()));
    spawn(async move { owners.keep_up(api, config_maps).await });
    if timeout(MAX_WAIT, loads.wait()).await.is_err() {
        tracing::warn!("some modules are still loading");
    }
}

impl Preloader {
    async fn follow_classes(self: Arc<Self>, api: Api) {
        self.store.synced().await;
        let classes = Collection::core("ClusterClass", None);
        let config = Config::default().page_size(CLASSES_PER_PAGE);
        api.follow(classes, config, |event| match event {
            Ok(Event::InitApply(class) | Event::Apply(class)) => self.start_loads(&class),
            Ok(Event::Delete(class)) => self.owners.forget(&key_of(&class)),
            Ok(Event::Init) => self.owners.forget_all(),
            // If the classes cannot be listed, we stop waiting too. Modules then load when they are first called.
            Ok(Event::InitDone) | Err(_) => {
                self.loads.close();
            }
        })
        .await;
    }

    fn start_loads(self: &Arc<Self>, class: &DynamicObject) {
        let key = key_of(class);
        let mut references = Vec::new();
        for settings in module_settings(class, &self.extension_name) {
            references.extend(settings.get(MODULE_SETTING).cloned());
            let load = self.clone().load(settings, key.clone(), class.uid());
            self.loads.spawn(load);
        }
        let uid = class.uid().unwrap_or_default();
        self.owners.remember(key, uid, references);
    }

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

fn key_of(class: &DynamicObject) -> Key {
    let namespace = class.namespace().unwrap_or_default();
    Key::new(keys::GROUP, "ClusterClass", &namespace, &class.name_any())
}

/// The settings of each patch that names one of our handlers.
fn module_settings(class: &DynamicObject, extension_name: &str) -> Vec<Settings> {
    let mut found = Vec::new();
    for patch in items(&class.data["spec"]["patches"]) {
        // The fields that name a handler differ between API versions, so we look at all of them.
        if let Some(external) = patch["external"].as_object()
            && external
                .values()
                .any(|field| is_handler_of(field, extension_name))
            && let Some(settings) = external.get("settings")
            && let Ok(settings) = Settings::deserialize(settings)
        {
            found.push(settings);
        }
    }
    found
}

fn is_handler_of(field: &Value, extension_name: &str) -> bool {
    match field.as_str().and_then(|name| name.split_once('.')) {
        Some((_handler, extension)) => extension == extension_name,
        None => false,
    }
}
