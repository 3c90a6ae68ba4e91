//! Who applies each object, and so whether it is deleted once the manifests no longer have it.

use std::collections::BTreeMap;

use capi_topology::{Key, ObjectSet, json::text};
use serde_json::Value;

const FLUX_GROUP: &str = "kustomize.toolkit.fluxcd.io";
pub(crate) const FLUX_NAME_LABEL: &str = "kustomize.toolkit.fluxcd.io/name";
pub(crate) const FLUX_NAMESPACE_LABEL: &str = "kustomize.toolkit.fluxcd.io/namespace";

/// Flux deletes no object that has one of these as a label or as an annotation.
const FLUX_PROTECTIONS: [(&str, &str); 3] = [
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
];
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
/// `Prune=confirm` and `Delete=false` are not like it, as a sync can still delete such an object.
const ARGO_PROTECTION: &str = "Prune=false";

/// The objects that Flux is known to apply, each with its Kustomization. That is `None` for the Kustomization of
/// `flux bootstrap` if the manifests lack it.
pub type Owners = BTreeMap<Key, Option<Key>>;

/// The Kustomization that Flux has named in the labels of a stored object.
pub fn stored_owner(object: &Value) -> Option<Key> {
    let labels = &object["metadata"]["labels"];
    let namespace = labels[FLUX_NAMESPACE_LABEL].as_str()?;
    let name = labels[FLUX_NAME_LABEL].as_str()?;
    Some(Key::new(FLUX_GROUP, "Kustomization", namespace, name))
}

/// Says what becomes of the old side's objects when their owners no longer apply them.
pub(crate) struct Custody<'a> {
    pub(crate) old: &'a ObjectSet,
    pub(crate) new: &'a ObjectSet,
    /// Those of the old side.
    pub(crate) owners: &'a Owners,
}

impl Custody<'_> {
    /// Why an object stays, or `None` if it is deleted.
    pub(crate) fn why_kept(&self, key: &Key) -> Option<String> {
        self.why_kept_below(key, &mut Vec::new())
    }

    /// `owned` has the objects through which this one was reached, as Kustomizations can own each other.
    fn why_kept_below(&self, key: &Key, owned: &mut Vec<Key>) -> Option<String> {
        let metadata = &self.old.find(key)?["metadata"];
        if let Some(protection) = flux_protection(metadata) {
            return Some(protection);
        }
        let Some(owner) = self.owners.get(key) else {
            return argo_protection(metadata);
        };
        let owner = owner.as_ref()?;
        if let Some(kustomization) = self.new.find(owner) {
            let is_pruning = kustomization["spec"]["prune"] == true;
            return (!is_pruning).then(|| format!("{owner} does not prune"));
        }

        owned.push(key.clone());
        if !owned.contains(owner) && self.why_kept_below(owner, owned).is_some() {
            return Some(format!("{owner} is kept, and goes on applying its path"));
        }
        let spec = &self.old.find(owner)?["spec"];
        let takes_its_objects = match text(&spec["deletionPolicy"]) {
            _ if spec["suspend"] == true => false,
            "" | "MirrorPrune" => spec["prune"] == true,
            policy => policy != "Orphan",
        };
        (!takes_its_objects).then(|| format!("deleting {owner} leaves its objects"))
    }
}

fn flux_protection(metadata: &Value) -> Option<String> {
    for (name, value) in FLUX_PROTECTIONS {
        let is_set = |field: &str| text(&metadata[field][name]).eq_ignore_ascii_case(value);
        if is_set("labels") || is_set("annotations") {
            return Some(format!("{name}: {value} protects it"));
        }
    }
    None
}

fn argo_protection(metadata: &Value) -> Option<String> {
    let mut options = text(&metadata["annotations"][ARGO_OPTIONS]).split(',');
    let is_protected = options.any(|option| option.trim() == ARGO_PROTECTION);
    is_protected.then(|| format!("{ARGO_OPTIONS}: {ARGO_PROTECTION} protects it"))
}
