//! Makes each class an owner of its modules' ConfigMaps, if those are labelled for `clusterctl move`.
//!
//! clusterctl deletes from the old cluster whatever it has moved. It spares only a class that Clusters in other
//! namespaces still use, and what that class owns.

use std::{collections::HashMap, time::Duration};

use capi_management::{
    Api, ApiError, Collection, REQUEST_TIMEOUT, on_thread, view::metadata, wait, within,
};
use capi_modules::ConfigMaps;
use capi_topology::{Key, class_as_owner, is_deleting};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, Patch, PatchParams};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

/// A round reads only what the watches hold, unless an owner is missing.
const CHECK_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct ModuleOwners {
    classes: Mutex<HashMap<Key, Class>>,
}

#[derive(Clone)]
struct Class {
    uid: String,
    /// The modules that it names.
    references: Vec<String>,
}

impl ModuleOwners {
    pub(crate) fn remember(&self, key: Key, uid: String, references: Vec<String>) {
        self.classes.lock().insert(key, Class { uid, references });
    }

    pub(crate) fn forget(&self, key: &Key) {
        self.classes.lock().remove(key);
    }

    /// A new list of the classes does not tell which have gone.
    pub(crate) fn forget_all(&self) {
        self.classes.lock().clear();
    }

    /// Never returns.
    pub(crate) async fn keep_up(&self, api: Api, config_maps: ConfigMaps) {
        loop {
            let classes = self.classes.lock().clone();
            for (key, class) in classes {
                for reference in &class.references {
                    if let Some(config_map) = config_maps.movable(reference)
                        && lacks_owner(&config_map, &key, &class.uid)
                    {
                        self.adopt(&api, config_map, &key, &class.uid).await;
                    }
                }
            }
            sleep(CHECK_EVERY).await;
        }
    }

    async fn adopt(&self, api: &Api, config_map: ObjectMeta, class: &Key, uid: &str) {
        let add = {
            let api = api.clone();
            let class = class.clone();
            let uid = uid.to_owned();
            move || add_owner(&api, config_map, &class, &uid)
        };
        // A conflict means that another replica was faster, and the next round sees that.
        if let Ok(Err(error)) = on_thread(add).await
            && error.code() != Some(409)
        {
            tracing::warn!(%class, %error, "cannot make the class an owner of its module's ConfigMap");
        }
    }
}

/// An owner must be in the same namespace.
fn lacks_owner(config_map: &ObjectMeta, class: &Key, uid: &str) -> bool {
    let mut owners = config_map.owner_references.iter().flatten();
    config_map.namespace.as_ref() == Some(&class.namespace) && owners.all(|it| it.uid != uid)
}

fn add_owner(api: &Api, config_map: ObjectMeta, class: &Key, uid: &str) -> Result<(), ApiError> {
    // With an owner that has gone, the ConfigMap would be collected as garbage. The watch may be behind.
    let classes = Collection::core("ClusterClass", Some(&class.namespace));
    let (found, _) = api.named(&classes, &class.name)?;
    let is_live = found
        .iter()
        .any(|found| metadata(found).uid() == Some(uid) && !is_deleting(found));
    if !is_live {
        return Ok(());
    }

    let earlier = config_map.owner_references.iter().flatten();
    let mut owners: Vec<_> = earlier.map(|owner| json!(owner)).collect();
    owners.push(class_as_owner(&class.name, uid));
    let metadata =
        json!({"ownerReferences": owners, "resourceVersion": config_map.resource_version});
    let patch = Patch::Merge(json!({"metadata": metadata}));
    let config_maps = kube::Api::<ConfigMap>::namespaced(api.client.clone(), &class.namespace);
    let name = config_map.name.unwrap_or_default();
    let params = PatchParams::default();
    wait(within(
        REQUEST_TIMEOUT,
        config_maps.patch_metadata(&name, &params, &patch),
    ))?;
    Ok(())
}
