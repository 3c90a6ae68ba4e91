//! Lets one Cluster's topology be computed again, under new names or at the next step of an upgrade, without redoing
//! the objects that would come out the same.
//!
//! Inline patches see one group at a time, and their source tells which builtins they can read. An external patch sees
//! every template, so it is always asked again; a template for which it answers differently is redone after all.

use std::{collections::BTreeSet, sync::Arc};

use capi_hooks::{Answer, Patch, TopologyRequest};
use serde_json::Value;

use super::{Body, copy_back::violations, inline::selects};
use crate::{Cluster, Desired, Group, Part, Slot, State, Topology, base, blueprint::Template, names::Names};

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
    pub(super) changed: BTreeSet<Group>,
    /// Objects of any earlier computation. The same metadata would pass its checks again.
    pub(super) checked: State,
    /// The calls of a run that was given up, last first. The next run would only repeat them.
    pub(super) answered: Vec<Exchange>,
}

/// How the next computation's input differs from that of an earlier one.
pub(crate) struct News<'a> {
    pub(crate) renamed: Vec<&'a Slot>,
    /// Groups with another version.
    pub(crate) upgraded: BTreeSet<&'a Group>,
    /// The Cluster's annotation for the step of an upgrade has changed.
    pub(crate) has_new_step: bool,
}

impl News<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.renamed.is_empty() && self.upgraded.is_empty() && !self.has_new_step
    }

    /// Whether a slot's base object changes in more than a name that can be put in afterwards.
    fn changes_base(&self, slot: &Slot) -> bool {
        let is_renamed = |group: &Group| self.renamed.iter().any(|it| it.group == *group && !is_relinkable(it));
        match &slot.group {
            Group::Cluster => self.has_new_step || [Group::Infrastructure, Group::ControlPlane].iter().any(is_renamed),
            group @ Group::Worker(..) => is_renamed(group) || slot.part == Part::Main && self.upgraded.contains(group),
            group => is_renamed(group) || self.upgraded.contains(group),
        }
    }

    /// Those that have changed for the templates of a group whose base objects have not.
    fn builtins(&self, group: &Group) -> Vec<[&'static str; 3]> {
        let mut changed = Vec::from_iter(self.has_new_step.then_some(["builtin", "cluster", "metadata"]));
        if let Group::Worker(kind, _) = group {
            let renamed = self.renamed.iter().filter(|slot| slot.group == *group);
            let references =
                renamed.map(|it| if it.part == Part::Bootstrap { "bootstrap" } else { "infrastructureRef" });
            let fields = references.chain(self.upgraded.contains(group).then_some("version"));
            changed.extend(fields.map(|field| ["builtin", kind.singular(), field]));
        }
        changed
    }
}

fn is_relinkable(slot: &Slot) -> bool {
    slot.rotates() && matches!(slot.group, Group::Worker(..))
}

impl Reuse {
    /// Keeps no object.
    pub(crate) fn after(checked: State) -> Self {
        Self { checked, ..Self::default() }
    }

    pub(crate) fn new(topology: Topology<'_>, earlier: Arc<Desired>, names: &Names, news: &News<'_>) -> Self {
        let Topology { blueprint, cluster, .. } = topology;
        let mut kept = earlier.objects.clone();
        kept.retain(|slot, _| !news.changes_base(slot));
        for slot in &news.renamed {
            base::relink(&mut kept, slot, &names[*slot], blueprint.contract);
        }

        let is_stale = |slot: &Slot, object: &Value| {
            let Some(template) = blueprint.template(cluster, slot) else { return false };
            let is_read = |builtin: &[&str; 3]| {
                blueprint.class.patches.iter().any(|patch| may_read(patch, builtin, cluster, slot, template))
            };
            news.builtins(&slot.group).iter().any(is_read)
                || news.renamed.contains(&slot) && !violations(object, template, slot, None).is_empty()
        };
        let stale: Vec<Slot> =
            kept.iter().filter(|(slot, object)| is_stale(slot, object)).map(|it| it.0.clone()).collect();
        let changed = news.renamed.iter().map(|slot| &slot.group).chain(news.upgraded.iter().copied());
        let mut reuse = Self { earlier, kept, changed: changed.cloned().collect(), ..Self::default() };
        stale.iter().for_each(|slot| reuse.give_up(slot));
        reuse
    }

    /// A control plane's builtins come from its object before any patch, so its group is redone as a whole.
    pub(super) fn give_up(&mut self, stale: &Slot) {
        match stale.group {
            Group::ControlPlane => self.kept.retain(|slot, _| slot.group != Group::ControlPlane),
            _ => drop(self.kept.remove(stale)),
        }
    }
}

/// Whether this is an inline patch to the slot's template that can see the variable at `keys`.
fn may_read(patch: &super::Patch, keys: &[&str], cluster: &Cluster, slot: &Slot, template: &Template) -> bool {
    let Body::Inline { enabled_if, definitions } = &patch.body else { return false };
    let mut matching = definitions.iter().filter(|definition| selects(&definition.selector, cluster, slot, template));
    matching.any(|definition| definition.may_read(keys) || enabled_if.iter().any(|condition| condition.may_read(keys)))
}
