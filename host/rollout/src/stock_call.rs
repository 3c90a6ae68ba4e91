//! Beside stock, the two annotations by which the leader and stock's calls tell each other what they have seen.
//!
//! ```text
//! leader ── Wake ──▶ Cluster ──▶ stock ── call ──▶ any replica ── CallSummary ──▶ Cluster ──▶ leader
//! ```

use std::collections::{BTreeMap, BTreeSet};

use capi_topology::{
    Current, Group, GroupChange, Part, SentGroup, StockCall, json::text, keys, short_digest,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    change::{Change, Upgrade},
    observation::Planned,
};

/// The annotation `capi-wasm/rollout-wake`. Writing it makes stock reconcile the Cluster.
///
/// It also dates a call, which does not say what class stock has read. It is written only once stock has reconciled
/// that revision of the class, and stock reads the class after the Cluster. So a call that shows it is about that
/// revision or a later one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wake {
    pub class_revision: String,
    pub at: Timestamp,
}

/// One state of a class's spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClassGeneration {
    pub uid: String,
    pub number: i64,
}

/// The annotation `capi-wasm/rollout-call`: what stock wanted in its last call, and what it was allowed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallSummary {
    /// The one that the call showed.
    pub wake: Option<Wake>,
    /// The class by which the call was judged. It ended with the hold patch, and stock had reconciled it.
    class: Option<ClassGeneration>,
    /// The Kubernetes version in the Cluster's topology.
    version: String,
    groups: BTreeMap<Group, GroupSummary>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct GroupSummary {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    digest: String,
    #[serde(default)]
    api_versions: String,
    /// A digest of the names that its objects had before stock was allowed to write it.
    #[serde(default)]
    names: String,
    state: GroupState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum GroupState {
    /// It has yet to be created.
    New,
    Applied,
    /// The same, but the end of this strategy would replace machines, and no call would show it.
    AppliedUnderOnDelete,
    /// Stock writes nothing to it until it gets its next Kubernetes version.
    AwaitsUpgrade,
    /// Stock was allowed to write it. It may need a second write, once patches see the new templates' names.
    Writing {
        replaces_machines: bool,
    },
    Held(GroupChange),
    /// Stock is past BeforeClusterUpgrade with no release, so its calls are failed until the upgrade gets one.
    UpgradeHeld,
}

impl Wake {
    pub fn of(cluster: &Value) -> Option<Self> {
        parse(cluster["metadata"]["annotations"][keys::ROLLOUT_WAKE].as_str())
    }

    fn shown_by(call: &StockCall) -> Option<Self> {
        parse(call.annotations.get(keys::ROLLOUT_WAKE).map(String::as_str))
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a wake is plain data")
    }
}

impl ClassGeneration {
    pub fn of(class: &Value) -> Self {
        Self {
            uid: text(&class["metadata"]["uid"]).to_owned(),
            number: class["metadata"]["generation"].as_i64().unwrap_or(0),
        }
    }
}

impl CallSummary {
    pub fn of(cluster: &Value) -> Option<Self> {
        parse(cluster["metadata"]["annotations"][keys::ROLLOUT_CALL].as_str())
    }

    fn shown_by(call: &StockCall) -> Option<Self> {
        parse(call.annotations.get(keys::ROLLOUT_CALL).map(String::as_str))
    }

    /// Whether the call asks for just what was found to be in place already, so that there is nothing to hold or note.
    pub fn is_settled(call: &StockCall, class: &ClassGeneration) -> bool {
        let Some(last) = Self::shown_by(call) else {
            return false;
        };
        let is_in_place = |(group, sent)| {
            let state = last.state_if_same(group, sent);
            matches!(state, Some(GroupState::Applied | GroupState::AwaitsUpgrade))
        };
        let pending_hooks = call.annotations.get(keys::PENDING_HOOKS);
        last.wake == Wake::shown_by(call)
            && last.class.as_ref() == Some(class)
            && !pending_hooks.is_some_and(|hooks| hooks.contains("AfterClusterUpgrade"))
            && !call.annotations.contains_key(keys::ROLLOUT_FAILURE)
            && last.version == call.version
            && last.groups.len() == call.groups.len()
            && call.groups.iter().all(is_in_place)
    }

    /// Whether stock may be working from an earlier class or Cluster that replaces machines in a way that no call shows,
    /// such as by a patch after ours. That happens when such an edit is undone while stock is reconciling it.
    ///
    /// Stock has read nothing older than what the summary in its call was judged by. So the call can be trusted if that
    /// summary needed no failure, and no class has come between that one and the present one.
    pub fn may_hide_an_undone_edit(call: &StockCall, class: &ClassGeneration) -> bool {
        let mut last_checked = 0;
        if let Some(last) = Self::shown_by(call) {
            if last.holds_by_failing() {
                return true;
            }
            if let Some(checked) = last.class.filter(|it| it.uid == class.uid) {
                last_checked = checked.number;
            }
        }
        class.number > last_checked + 1
    }

    fn holds_by_failing(&self) -> bool {
        self.groups.values().any(|summary| match &summary.state {
            GroupState::Held(change) => change.is_unpatchable,
            GroupState::UpgradeHeld => true,
            _ => false,
        })
    }

    /// Whether none of the Cluster's objects has been created yet.
    pub fn is_new(&self) -> bool {
        self.groups.values().all(|it| it.state == GroupState::New)
    }

    /// The start of a new summary, and the groups that must be compared with their objects in order to complete it.
    pub fn begin(
        call: &StockCall,
        class: ClassGeneration,
        current: &Current,
        last: Option<&Self>,
    ) -> (Self, BTreeSet<Group>) {
        let versions = current.versions();
        let mut groups = BTreeMap::new();
        let mut to_compare = BTreeSet::new();
        for (group, sent) in &call.groups {
            let mut summary = GroupSummary {
                version: sent.version.clone(),
                digest: sent.digest.clone(),
                api_versions: sent.api_versions.clone(),
                names: match last {
                    Some(last) if last.has_allowed(group, sent) => last.groups[group].names.clone(),
                    _ => names_in(group, current),
                },
                state: GroupState::Applied,
            };
            let version = versions.get(group).copied();
            if !current.objects.contains_key(&group.main()) || current.is_deleting(group) {
                // Its names are drawn anew for each call, and a summary that changed with them would never rest.
                summary.digest.clear();
                summary.state = GroupState::New;
            } else if version != sent.version.as_deref() {
                // The old templates may not suit the new version, and would replace the machines a second time.
                summary.state = GroupState::Writing {
                    replaces_machines: true,
                };
            } else if version.is_some_and(|version| version != call.version) {
                summary.state = GroupState::AwaitsUpgrade;
            } else if current.has_on_delete_strategy(group) {
                summary.state = GroupState::AppliedUnderOnDelete;
                to_compare.insert(group.clone());
            } else if last.and_then(|it| it.state_if_same(group, sent))
                != Some(&GroupState::Applied)
            {
                to_compare.insert(group.clone());
            }
            groups.insert(group.clone(), summary);
        }
        let summary = Self {
            wake: Wake::shown_by(call),
            class: Some(class),
            version: call.version.clone(),
            groups,
        };
        (summary, to_compare)
    }

    /// Whether stock was already allowed to replace the group's machines with just this.
    pub fn has_allowed(&self, group: &Group, sent: &SentGroup) -> bool {
        let allowed = GroupState::Writing {
            replaces_machines: true,
        };
        self.state_if_same(group, sent) == Some(&allowed)
    }

    /// Whether stock has given the group a new template since it was allowed to.
    pub fn has_begun(&self, group: &Group, current: &Current) -> bool {
        let summary = self.groups.get(group);
        summary.is_some_and(|it| it.names != names_in(group, current))
    }

    pub fn allow(&mut self, group: &Group, replaces_machines: bool) {
        self.set_state(group, GroupState::Writing { replaces_machines });
    }

    pub fn hold(&mut self, group: &Group, change: GroupChange) {
        self.set_state(group, GroupState::Held(change));
    }

    pub fn hold_upgrade(&mut self) {
        self.set_state(&Group::ControlPlane, GroupState::UpgradeHeld);
    }

    fn set_state(&mut self, group: &Group, state: GroupState) {
        if let Some(summary) = self.groups.get_mut(group) {
            summary.state = state;
        }
    }

    fn state_if_same(&self, group: &Group, sent: &SentGroup) -> Option<&GroupState> {
        let summary = self.groups.get(group)?;
        let is_same = summary.digest == sent.digest
            && summary.version == sent.version
            && summary.api_versions == sent.api_versions;
        is_same.then_some(&summary.state)
    }

    pub fn upgrade(&self, cluster: &Value, current: &Current) -> Option<Upgrade> {
        let version = current.upgrade_to_start(cluster)?;
        let mut digests = BTreeMap::new();
        for (group, summary) in &self.groups {
            if summary.state != GroupState::New {
                digests.insert(group.clone(), summary.digest.clone());
            }
        }
        let class_revision = self.wake.as_ref().map_or("", |it| &it.class_revision);
        Some(Upgrade::new(version, &digests, cluster, class_revision))
    }

    /// What the call found, for the state machine. The caller adds the modules and the statuses of the groups.
    pub fn planned(&self, cluster: &Value, current: &Current) -> Planned {
        let mut planned = Planned {
            change: Change {
                upgrade: self.upgrade(cluster, current),
                groups: BTreeMap::new(),
            },
            versions: Planned::versions_of(current),
            woken_at: self.wake.as_ref().map(|wake| wake.at),
            is_upgrading: current.is_in_upgrade(cluster),
            ..Planned::default()
        };
        for (group, summary) in &self.groups {
            match &summary.state {
                GroupState::Applied
                | GroupState::AppliedUnderOnDelete
                | GroupState::AwaitsUpgrade => continue,
                GroupState::New | GroupState::UpgradeHeld => {}
                GroupState::Writing { replaces_machines } => {
                    if *replaces_machines {
                        planned.writing.insert(group.clone());
                    }
                }
                GroupState::Held(change) => {
                    planned.change.groups.insert(group.clone(), change.clone());
                }
            }
            planned.has_writes = true;
        }
        // While an upgrade is pending, stock writes the control plane only in order to start it.
        if planned.writing.contains(&Group::ControlPlane) {
            planned.change.upgrade = None;
        }
        planned
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a summary is plain data")
    }
}

fn names_in(group: &Group, current: &Current) -> String {
    let objects = current
        .objects
        .range(group.main()..=group.slot(Part::Machine));
    let names = objects.map(|(_, object)| text(&object["metadata"]["name"]));
    short_digest(&Vec::from_iter(names).join(" "))
}

/// One that cannot be read counts as missing, which holds the Cluster until it has been written again.
fn parse<'a, T: Deserialize<'a>>(text: Option<&'a str>) -> Option<T> {
    serde_json::from_str(text?).ok()
}
