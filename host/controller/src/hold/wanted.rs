//! What stock would write if a call were let through, and the patches that would keep it from that.

use std::collections::BTreeMap;

use capi_hooks::Patch;
use capi_kinds::kubeadm;
use capi_management::{Api, DryRun, managers::Managers};
use capi_rollout::{CallSummary, Change, ClassGeneration};
use capi_topology::{
    CannotHold, Comparer, Current, Difference, Group, Objects, ReadError, StockCall, UnseenWrite,
    is_past_upgrade_hook,
};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::comparison::{Comparison, NoOpApplies};

pub(super) struct Wanted {
    /// As it will be stored if nothing is held.
    pub(super) summary: CallSummary,
    /// The writes that need a release.
    pub(super) change: Change,
    /// The call is the first of an upgrade. Stock skips BeforeClusterUpgrade if it finds no handler, as it does while
    /// clusterctl reinstalls us, so the hook may not have been asked. It may also have been asked long ago, if stock then
    /// failed to write the version.
    pub(super) starts_upgrade: bool,
    /// For each group of a change that replaces machines, the patches that hold it back.
    pub(super) replays: BTreeMap<Group, Result<Vec<Patch>, CannotHold>>,
}

/// Stock asks again only when it wants something else, so a change that shows with its second apply must show now.
struct BothApplies<'a> {
    first_only: Comparison<'a>,
    dry_run: DryRun,
}

impl Comparer for BothApplies<'_> {
    fn compare(&self, current: &Value, desired: &Value) -> Result<Option<Difference>, ReadError> {
        if Managers::show_other_version(current) {
            self.dry_run.compare(current, desired)
        } else {
            self.first_only.compare(current, desired)
        }
    }
}

impl Wanted {
    /// `is_open` says whether a write that has had its release may still begin.
    pub(super) fn find(
        call: &StockCall,
        cluster: &Value,
        class: &Value,
        is_open: bool,
        api: &Api,
        objects: &dyn Objects,
    ) -> Result<Self, CannotHold> {
        call.check_record_is_not_copied()?;
        call.check_templates(objects)?;
        let current = call.read_current(cluster, objects)?;
        let no_op_applies = NoOpApplies::default();
        let comparison = BothApplies {
            first_only: Comparison::new(api, &no_op_applies),
            dry_run: DryRun(api.clone()),
        };
        let mut wanted = Self::compare(
            call,
            cluster,
            class,
            is_open,
            &current,
            objects,
            &comparison,
        )?;
        if !wanted.change.replaces_machines() {
            return Ok(wanted);
        }

        let unseen = unseen_writes(&current, cluster, class);
        let applied = |object: &Value| Ok(api.applied_part(object)?);
        for (group, change) in &mut wanted.change.groups {
            let replay = if let Some(write) = unseen.get(group) {
                let why = write.why_unpatchable().to_owned();
                Err(CannotHold::Unpatchable(group.main(), why))
            } else {
                call.replay(group, &current, objects, &comparison, &applied)
            };
            change.is_unpatchable = matches!(replay, Err(CannotHold::Unpatchable(..)));
            wanted.replays.insert(group.clone(), replay);
        }
        Ok(wanted)
    }

    fn compare(
        call: &StockCall,
        cluster: &Value,
        class: &Value,
        is_open: bool,
        current: &Current,
        objects: &dyn Objects,
        comparison: &dyn Comparer,
    ) -> Result<Self, CannotHold> {
        let last = CallSummary::of(cluster);
        let was_allowed = |group: &Group| match (&last, call.groups.get(group)) {
            (Some(last), Some(sent)) => {
                last.has_allowed(group, sent) && (is_open || last.has_begun(group, current))
            }
            _ => false,
        };
        let (mut summary, to_compare) =
            CallSummary::begin(call, ClassGeneration::of(class), current, last.as_ref());
        let unseen = unseen_writes(current, cluster, class);
        let plan = call.plan(&to_compare, &unseen, current, objects, comparison)?;
        let mut digests = BTreeMap::new();
        for (group, sent) in &call.groups {
            digests.insert(group.clone(), sent.digest.clone());
        }
        let mut groups =
            plan.changes(current, &digests, objects, &call.cluster, Timestamp::now())?;

        for action in &plan.actions {
            let group = &action.slot.group;
            if was_allowed(group) {
                // Stock is finishing or repeating a write that has had its release.
                groups.remove(group);
                summary.allow(group, true);
            } else {
                summary.allow(
                    group,
                    groups.get(group).is_some_and(|it| it.replaces_machines()),
                );
            }
        }
        let upgrade = summary.upgrade(cluster, current);
        Ok(Self {
            starts_upgrade: upgrade.is_some()
                && is_past_upgrade_hook(cluster)
                && !was_allowed(&Group::ControlPlane),
            change: Change { upgrade, groups },
            summary,
            replays: BTreeMap::new(),
        })
    }
}

fn unseen_writes(
    current: &Current,
    cluster: &Value,
    class: &Value,
) -> BTreeMap<Group, UnseenWrite> {
    let mut writes = BTreeMap::new();
    for group in current.leaving_on_delete(cluster, class) {
        writes.insert(group, UnseenWrite::LeavesOnDelete);
    }
    if let Some(control_plane) = current.objects.get(&Group::ControlPlane.main())
        && Managers::show_other_version(control_plane)
        && kubeadm::is_sorted_by_any_apply(control_plane)
    {
        writes.insert(Group::ControlPlane, UnseenWrite::SortsArguments);
    }
    writes
}
