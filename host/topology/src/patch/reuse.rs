//! Lets one Cluster's topology be computed again, under new names or at the next step of an upgrade, without redoing
//! the objects that would come out the same.
//!
//! Inline patches see one group at a time, and their source tells whether they can read a name. An external patch sees
//! every template, so it is always asked again; a template for which it answers differently is redone after all.

use std::{collections::BTreeSet, sync::Arc};

use capi_hooks::{Answer, Patch, TopologyRequest};

use super::{Body, copy_back::violations, inline::selects};
use crate::{Desired, Group, Slot, State, Topology, base, names::Names};

/// The builtins that change when a deployment's template rotates.
const ROTATED_NAMES: [[&str; 3]; 2] =
    [["builtin", "machineDeployment", "infrastructureRef"], ["builtin", "machineDeployment", "bootstrap"]];

/// One call to an external patch. A validation has no answer.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    pub(super) request: TopologyRequest,
    pub(super) answer: Option<Answer>,
}

impl Exchange {
    pub(super) fn patches_to(&self, position: usize) -> impl Iterator<Item = &Patch> {
        let patches = self.answer.iter().flat_map(|answer| &answer.patches);
        patches.filter(move |patch| patch.uid == self.request.items[position].uid)
    }
}

/// By default, nothing is reused.
#[derive(Default)]
pub(crate) struct Reuse {
    /// From the same blueprint and Cluster.
    pub(super) earlier: Arc<Desired>,
    /// Finished objects, under their new names.
    pub(crate) kept: State,
    /// Groups with new builtins, though some of their objects may be kept.
    pub(super) renamed: BTreeSet<Group>,
    /// The calls of a run that was given up, last first. The next run would only repeat them.
    pub(super) answered: Vec<Exchange>,
}

impl Reuse {
    /// `renamed` slots have another name in `names` than `earlier` was patched with, and `upgraded` groups another
    /// version.
    pub(crate) fn new(
        topology: Topology<'_>,
        earlier: Arc<Desired>,
        names: &Names,
        renamed: &[&Slot],
        upgraded: &[&Group],
    ) -> Self {
        let is_relinkable = |slot: &Slot| slot.rotates() && matches!(slot.group, Group::Worker(..));
        let mut redone: BTreeSet<&Group> = upgraded.iter().copied().collect();
        redone.extend(renamed.iter().filter(|slot| !is_relinkable(slot)).map(|slot| &slot.group));
        if redone.contains(&Group::Infrastructure) || redone.contains(&Group::ControlPlane) {
            redone.insert(&Group::Cluster);
        }
        let mut kept = earlier.objects.clone();
        kept.retain(|slot, _| !redone.contains(&slot.group));
        for slot in renamed {
            base::relink(&mut kept, slot, &names[*slot], topology.blueprint.contract);
        }

        let groups: BTreeSet<Group> = renamed.iter().map(|slot| slot.group.clone()).collect();
        kept.retain(|slot, object| {
            let template = topology.blueprint.template(topology.cluster, slot);
            let Some(template) = template.filter(|_| groups.contains(&slot.group)) else { return true };
            let is_acceptable = !renamed.contains(&slot) || violations(object, template, slot).is_empty();
            is_acceptable
                && !topology.blueprint.class.patches.iter().any(|patch| {
                    let Body::Inline { enabled_if, definitions } = &patch.body else { return false };
                    let mut matching =
                        definitions.iter().filter(|d| selects(&d.selector, topology.cluster, slot, template));
                    matching.any(|definition| {
                        ROTATED_NAMES.iter().any(|name| {
                            definition.may_read(name) || enabled_if.iter().any(|condition| condition.may_read(name))
                        })
                    })
                })
        });
        Self { earlier, kept, renamed: groups, answered: Vec::new() }
    }

    /// A control plane's builtins come from its object before any patch, so its group is redone as a whole.
    pub(super) fn give_up(&mut self, stale: &Slot) {
        match stale.group {
            Group::ControlPlane => self.kept.retain(|slot, _| slot.group != Group::ControlPlane),
            _ => drop(self.kept.remove(stale)),
        }
    }
}
