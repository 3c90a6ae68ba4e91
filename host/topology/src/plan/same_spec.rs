//! Whether an object keeps its spec. For kubeadm's kinds that is judged as their webhooks judge it: in v1beta2, and
//! whether or not defaults are written out.

use capi_kinds::kubeadm::{canonical, default_strategy};
use serde_json::{Value, json};

use crate::{
    json::{self, without_hollow_fields},
    machines::kubeadm,
    view::Object,
};

pub(super) const STRATEGY: &[&str] = &["spec", "rollout", "strategy"];
const STRATEGY_IN_TEMPLATE: &[&str] = &["spec", "template", "spec", "rollout", "strategy"];

pub fn is_same_spec(old: &Value, new: &Value) -> bool {
    let Some((mut stored_old, mut stored_new)) = canonical(old).zip(canonical(new)) else {
        return old["spec"] == new["spec"];
    };
    match Object(new).kind() {
        "KubeadmConfigTemplate" => {
            is_same_template(stored_old, stored_new, &["spec", "template", "spec"])
        }
        "KubeadmControlPlaneTemplate" => {
            // The webhook lets the default strategy go. It comes unasked with each write at v1beta1.
            let has_strategy = json::get(&stored_new, STRATEGY_IN_TEMPLATE).is_some();
            if !has_strategy || Object(new).version() == "v1beta1" {
                drop_default_strategy(&mut stored_old, STRATEGY_IN_TEMPLATE);
                drop_default_strategy(&mut stored_new, STRATEGY_IN_TEMPLATE);
            }
            let config_path = ["spec", "template", "spec", "kubeadmConfigSpec"];
            is_same_template(stored_old, stored_new, &config_path)
        }
        _ => {
            drop_default_strategy(&mut stored_old, STRATEGY);
            drop_default_strategy(&mut stored_new, STRATEGY);
            stored_old["spec"] == stored_new["spec"]
        }
    }
}

fn is_same_template(mut old: Value, mut new: Value, config_path: &[&str]) -> bool {
    let old_config = json::remove(&mut old, config_path).unwrap_or_default();
    let new_config = json::remove(&mut new, config_path).unwrap_or_default();
    let old_rest = without_hollow_fields(json!({"spec": old["spec"]}));
    let new_rest = without_hollow_fields(json!({"spec": new["spec"]}));
    old_rest == new_rest && kubeadm::is_same_in_template(&old_config, &new_config)
}

/// Drops `rollout` too, if nothing else is in it. `path` leads to the strategy.
pub(super) fn drop_default_strategy(object: &mut Value, path: &[&str]) {
    if json::get(object, path) != Some(&default_strategy()) {
        return;
    }
    json::remove(object, path);
    let rollout = &path[..path.len() - 1];
    if json::get(object, rollout).is_some_and(json::is_hollow) {
        json::remove(object, rollout);
    }
}
