//! One group's part of a change that can wait, and the digest by which a release or an approval names it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Plan;
use crate::{Current, Group, Part, Release, Slot, base, json, view::Object};

/// The settings that replace machines and are in no template.
const SETTINGS: [&str; 3] = [
    "/spec/failureDomains",
    "/spec/rollout/after",
    "/spec/template/spec/failureDomain",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupChange {
    /// Names what is wanted of the group. An edit changes it, and scaling does not.
    pub digest: String,
    /// The most machines that it replaces. `None` if it starts no rollout, and only waits with those that do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machines: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    /// Beside stock, it can be held only by failing the whole Cluster, so no other group can go before it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unpatchable: bool,
}

impl GroupChange {
    pub fn replaces_machines(&self) -> bool {
        self.machines.is_some()
    }
}

/// What a group's machines are to be made from.
///
/// `host controller` fills it from its desired state and `host rollouts` from the templates that stock sends. The two
/// get the same digest, so an approval outlasts a move from one to the other.
#[derive(Default)]
pub(crate) struct WantedSpecs<'a> {
    specs: BTreeMap<Part, Value>,
    template_names: Vec<&'a str>,
    settings: BTreeMap<&'static str, &'a Value>,
}

impl<'a> WantedSpecs<'a> {
    /// `spec` is that of the slot's object.
    pub(crate) fn add(&mut self, slot: &Slot, mut spec: Value) {
        if *slot == Group::ControlPlane.main() {
            for path in base::owned_fields(Release::V1_14) {
                remove_with_empty_parents(&mut spec, &path[1..]);
            }
        }
        if !json::is_hollow(&spec) {
            self.specs.insert(slot.part, spec);
        }
    }

    /// Patches can copy a template's name into a spec. That name changes with the very write that the digest stands
    /// for, so it is left out.
    pub(crate) fn ignore_name(&mut self, name: &'a str) {
        if !name.is_empty() {
            self.template_names.push(name);
        }
    }

    pub(crate) fn digest(mut self) -> String {
        let specs = Vec::from_iter(self.specs.values());
        let mut text = json!([specs, self.settings]).to_string();
        // One name may be the start of another.
        self.template_names.sort_by_key(|name| name.len());
        for name in self.template_names.iter().rev() {
            text = text.replace(name, "");
        }
        short_digest(&text)
    }
}

/// Sixteen hexadecimal digits of SHA-256.
pub fn short_digest(text: &str) -> String {
    let bytes = Sha256::digest(text);
    bytes[..8].iter().map(|it| format!("{it:02x}")).collect()
}

fn remove_with_empty_parents(value: &mut Value, path: &[&str]) {
    json::remove(value, path);
    for length in (1..path.len()).rev() {
        let parent = &path[..length];
        if json::get(value, parent).is_some_and(json::is_hollow) {
            json::remove(value, parent);
        }
    }
}

impl Plan {
    /// A digest of what is wanted of each group that exists.
    pub fn digests(&self, current: &Current) -> BTreeMap<Group, String> {
        let mut digests = BTreeMap::new();
        for (group, existing) in current.main_objects() {
            let Some(main) = self.desired.objects.get(&group.main()) else {
                continue;
            };
            let mut wanted = WantedSpecs::default();
            if !matches!(group, Group::Worker(..)) {
                wanted.add(&group.main(), main["spec"].clone());
            }
            for part in [Part::Bootstrap, Part::Machine] {
                let slot = group.slot(part);
                if let Some(object) = self.desired.objects.get(&slot) {
                    wanted.add(&slot, object["spec"].clone());
                    wanted.ignore_name(Object(object).name());
                }
            }
            for pointer in SETTINGS {
                if let Some(value) = main.pointer(pointer)
                    && existing.pointer(pointer) != Some(value)
                {
                    wanted.settings.insert(pointer, value);
                }
            }
            digests.insert(group.clone(), wanted.digest());
        }
        digests
    }
}
