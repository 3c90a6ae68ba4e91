//! The modules that each side of a change runs.

use std::collections::BTreeSet;

use capi_extension::Router;
use capi_fleet::Edits;
use capi_hooks::{Call, Settings};
use capi_topology::{
    Key, Objects,
    json::{items, text},
};
use serde_json::Value;

use super::{args::Args, base::Base};
use crate::input::Input;

/// The fields of an external patch that name a handler. One module answers all of them.
const HANDLER_FIELDS: [&str; 3] = [
    "generatePatchesExtension",
    "validateTopologyExtension",
    "discoverVariablesExtension",
];

pub(super) struct Routers {
    pub(super) old: Router,
    pub(super) new: Router,
}

impl Args {
    /// `--module` is part of the change, so the old side does without it.
    pub(super) fn routers(&self, new: &Input, base: &Base<'_>) -> anyhow::Result<Routers> {
        let modules = &self.topology.modules;
        let old_maps = base.files.config_maps();
        let mut new_maps = old_maps.clone();
        new_maps.retain(|old| new.objects.find(&Key::of(old)).is_none());
        // Live, any ConfigMap of the change may replace one in the cluster.
        let replaces_map =
            new_maps.len() < old_maps.len() || self.live && !new.config_maps().is_empty();
        new_maps.extend(new.config_maps());

        let new = modules.router(new_maps, base.client.clone())?;
        let old = if base.module_dir.is_some() || replaces_map {
            modules.router_without_swaps(base.module_dir, old_maps, base.client.clone())?
        } else {
            new.without_swaps()
        };
        Ok(Routers { old, new })
    }
}

impl Routers {
    /// Records each patch of `classes` that runs other code than before. No document need show that, as a module may
    /// be a file, a tag or a `--module`.
    pub(super) fn note_other_modules(
        &self,
        classes: &BTreeSet<Key>,
        [old_side, new_side]: [&dyn Objects; 2],
        skipped_patches: &[String],
        edits: &mut Edits,
    ) {
        for class in classes {
            // A class that is new, or cannot be read, is reported for that.
            let Ok(Some(old)) = old_side.get(class, Some("v1beta2")) else {
                continue;
            };
            let Ok(Some(new)) = new_side.get(class, Some("v1beta2")) else {
                continue;
            };
            for new_patch in items(&new["spec"]["patches"]) {
                let name = text(&new_patch["name"]);
                if skipped_patches.iter().any(|skipped| skipped == name) {
                    continue;
                }
                let old_patches = items(&old["spec"]["patches"]);
                let Some(old_patch) = old_patches.iter().find(|patch| patch["name"] == name) else {
                    continue;
                };
                if digest(&self.old, class, old_patch) != digest(&self.new, class, new_patch) {
                    edits.note_other_module(class, name);
                }
            }
        }
    }
}

/// `None` if the patch runs no module, or one that cannot be loaded.
fn digest(router: &Router, class: &Key, patch: &Value) -> Option<String> {
    let (call, settings) = call_and_settings(class, patch)?;
    let module = router.module(&call, &settings).ok()?;
    Some(module.digest().to_owned())
}

/// `None` if the patch is not external.
pub(super) fn call_and_settings<'a>(
    class: &'a Key,
    patch: &'a Value,
) -> Option<(Call<'a>, Settings)> {
    let external = patch.get("external")?;
    let call = Call {
        patch: text(&patch["name"]),
        handler: HANDLER_FIELDS
            .iter()
            .find_map(|field| external[field].as_str())?,
        class_namespace: &class.namespace,
        cluster_namespace: None,
    };
    let settings: Settings =
        serde_json::from_value(external["settings"].clone()).unwrap_or_default();
    Some((call, settings))
}
