//! Finds the patches whose module changes, and asks both modules and their sources what they are.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use capi_extension::Router;
use capi_fleet::{Classes, Comparison};
use capi_hooks::{MODULE_SETTING, Settings, VARIABLES_SETTING};
use capi_modules::{Provenance, bundle_beside};
use capi_sandbox::Module;
use capi_topology::{Key, json::items};

use super::{
    args::Args,
    modules::{Routers, call_and_settings},
};
use crate::plan::modules::{ModuleChange, ModuleFacts, ModuleSide, Signature};

/// The module that one patch runs on one side.
struct Pin {
    module: Result<Module, String>,
    identity: Identity,
}

/// All that decides what the plan says of a pin.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    reference: String,
    /// `None` if the module cannot be loaded.
    digest: Option<String>,
    settings: Settings,
}

impl Args {
    pub(super) fn module_changes(
        &self,
        comparison: &Comparison<'_>,
        routers: &Routers,
    ) -> Vec<ModuleChange> {
        let mut changes = BTreeMap::new();
        for class in comparison.new.compiled.keys() {
            // A class that cannot be read is reported for that.
            let Some(old) = self.pins(class, &comparison.old, &routers.old) else {
                continue;
            };
            let Some(new) = self.pins(class, &comparison.new, &routers.new) else {
                continue;
            };
            let patches: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
            for patch in patches {
                let before = old.get(patch);
                let after = new.get(patch);
                if before.map(Pin::code) == after.map(Pin::code) {
                    continue;
                }
                let is_swapped = self
                    .topology
                    .modules
                    .swapped_patches()
                    .any(|it| it == patch);
                let identities = [before, after].map(|pin| pin.map(|pin| pin.identity.clone()));
                let change = changes
                    .entry((patch.clone(), identities))
                    .or_insert_with(|| ModuleChange {
                        classes: Vec::new(),
                        patch: patch.clone(),
                        before: before.map(|pin| self.side(pin, &routers.old, false)),
                        after: after.map(|pin| self.side(pin, &routers.new, is_swapped)),
                    });
                change.classes.push(class.clone());
            }
        }
        changes.into_values().collect()
    }

    /// By the name of the patch. A class that this side lacks has none.
    fn pins(
        &self,
        class: &Key,
        side: &Classes<'_>,
        router: &Router,
    ) -> Option<BTreeMap<String, Pin>> {
        let object = side
            .objects
            .get(class, Some("v1beta2"))
            .ok()?
            .unwrap_or_default();
        let mut pins = BTreeMap::new();
        for patch in items(&object["spec"]["patches"]) {
            let Some((call, mut settings)) = call_and_settings(class, patch) else {
                continue;
            };
            let is_skipped = self
                .topology
                .skipped_patches
                .iter()
                .any(|it| it == call.patch);
            if is_skipped || !router.runs_module(&call) {
                continue;
            }
            let module = router
                .module(&call, &settings)
                .map_err(|failure| failure.message);
            // The variables that the class shares are not the module's.
            settings.remove(VARIABLES_SETTING);
            let reference = match &module {
                Ok(module) => module.reference().to_owned(),
                Err(_) => settings.get(MODULE_SETTING).cloned().unwrap_or_default(),
            };
            let digest = module
                .as_ref()
                .ok()
                .map(|module| module.digest().to_owned());
            let identity = Identity {
                reference,
                digest,
                settings,
            };
            pins.insert(call.patch.to_owned(), Pin { module, identity });
        }
        Some(pins)
    }

    /// A module that `--module` has swapped in is a file anywhere, which the router's store does not know.
    fn side(&self, pin: &Pin, router: &Router, is_swapped: bool) -> ModuleSide {
        let reference = &pin.identity.reference;
        let facts = pin.module.clone().and_then(|module| {
            let provenance = if is_swapped {
                bundle_beside(Path::new(reference))
                    .map(|bundle| Provenance::of_file(bundle.as_deref()))
            } else {
                router.store().provenance(reference)
            };
            self.facts(&module, &pin.identity.settings, provenance)
        });
        ModuleSide {
            reference: reference.clone(),
            facts,
        }
    }

    fn facts(
        &self,
        module: &Module,
        settings: &Settings,
        provenance: Result<Provenance, String>,
    ) -> Result<ModuleFacts, String> {
        let description = module.describe(settings).map_err(|error| error.message)?;
        let signature = match &provenance {
            // It would not have loaded otherwise.
            _ if self.topology.modules.sandbox.requires_signatures() => Signature::Verified,
            Ok(provenance) if provenance.has_signature => Signature::Unchecked,
            Ok(_) => Signature::Unsigned,
            Err(_) => Signature::Unknown,
        };
        Ok(ModuleFacts {
            digest: module.digest().to_owned(),
            description,
            signature,
            lookup_error: provenance.as_ref().err().cloned(),
            origin: provenance.unwrap_or_default().origin,
        })
    }
}

impl Pin {
    /// The reference counts too, because the same bytes may be signed in one place and not in another.
    fn code(&self) -> (&str, Option<&str>) {
        (&self.identity.reference, self.identity.digest.as_deref())
    }
}
