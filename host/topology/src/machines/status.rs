//! How far each group's machines have followed their spec: the one answer to "is it finished?".
//!
//! It reports what the objects show and how much that proves. `capi_rollout` follows it over time.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::{
    batch::{BatchReader, by_group},
    replicas,
    rules::{self, OwnerKind},
};
use crate::{
    Current, Group, Key, Objects, Part, ReadError,
    view::{
        self,
        ConditionStatus::{self, False, True},
        Conditions, Metadata, ReplicaStatus,
    },
};

/// Cluster API sets a new Machine's `Available` to False when it first looks at it. One that turned False later
/// than this after its creation had been available in between.
const FIRST_LOOK: SignedDuration = SignedDuration::from_secs(30);

/// The conditions by which providers tell of a rollout, each with its status while one is under way.
const ROLLOUT_CONDITIONS: [(&str, ConditionStatus); 5] = [
    // The v1beta2 contract.
    ("RollingOut", True),
    ("MachinesUpToDate", False),
    // Control planes of the v1beta1 contract, such as k3s.
    ("MachinesSpecUpToDate", False),
    // Azure's pools, and AWS's managed control plane.
    ("ScaleSetModelUpdated", False),
    ("EKSControlPlaneUpdating", True),
];

/// One control plane, deployment or pool.
#[derive(Clone, Debug, Default)]
pub struct GroupStatus {
    /// Its controller has not yet seen its present spec, so its status is about an earlier one.
    pub is_stale: bool,
    pub is_deleting: bool,
    /// Its strategy is `OnDelete`, or it is paused.
    pub keeps_outdated: bool,
    pub wanted: u64,
    /// `None` for a hosted control plane that gives no count.
    pub available: Option<u64>,
    /// By its Machines, its MachineSets and its provider's conditions.
    pub outdated: u64,
    /// By the counts in its status, which also include a machine that scaling has just added.
    pub outdated_by_count: u64,
    /// What it takes, besides no machine being known as outdated, to show that none is.
    pub evidence: Evidence,
    /// What identifies each of its Machines or, for a pool without Machines, each of its Nodes.
    pub identities: BTreeSet<String>,
    /// When its provider last reported the end of a rollout.
    pub finished_at: Option<Timestamp>,
    pub machines: Vec<MachineStatus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Evidence {
    /// Nothing more: its controller judges each machine against the spec.
    Counted,
    /// The Machines from before the change must have gone. This is a control plane that gives no count.
    OldMachinesGone,
    /// The same, but its provider may also decide to replace none. Cluster API calls all of a pool's machines up to
    /// date, whatever they were made from.
    OldNodesGone,
    /// Only its provider's conditions could tell. This is a hosted control plane, or a pool without Nodes.
    #[default]
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MachineStatus {
    pub created: Timestamp,
    pub state: MachineState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineState {
    /// It has never been available.
    Booting,
    Available {
        since: Timestamp,
    },
    /// It was available and is no longer, or it has failed its health check.
    Failed,
    Deleting,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolStatus {
    node_refs: Vec<NodeReference>,
    deprecated: DeprecatedStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeReference {
    name: String,
    uid: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeprecatedStatus {
    v1beta1: ReplicaStatus,
}

impl Current {
    pub fn group_statuses(
        &self,
        objects: &dyn Objects,
        cluster: &Key,
        now: Timestamp,
    ) -> Result<BTreeMap<Group, GroupStatus>, ReadError> {
        let mut machines = by_group(objects.of_cluster("Machine", cluster)?);
        let mut reader = BatchReader::new(objects, cluster);
        let mut statuses = BTreeMap::new();
        for (group, main) in self.main_objects() {
            let Some(owner) = OwnerKind::of(group, main, self.release) else {
                continue;
            };
            let own_machines = machines.remove(group).unwrap_or_default();
            let mut status = GroupStatus::of(owner, main, &own_machines)?;
            let machine_object = self.objects.get(&group.slot(Part::Machine));
            match owner {
                OwnerKind::Kubeadm(_) => {}
                OwnerKind::Deployment => status.add_machine_sets(&mut reader, group, main, now)?,
                OwnerKind::Pool => status.add_pool(main, machine_object.map(Arc::as_ref))?,
                OwnerKind::OtherControlPlane(_) => {
                    let is_hosted = machine_object.is_none();
                    status.add_other_control_plane(main, is_hosted)?;
                }
            }
            statuses.insert(group.clone(), status);
        }
        Ok(statuses)
    }
}

impl GroupStatus {
    /// As Cluster API's own controllers report it: a count that is absent has not been written yet, or is zero.
    fn of(owner: OwnerKind, main: &Value, machines: &[Arc<Value>]) -> Result<Self, ReadError> {
        let metadata = Metadata::of(main)?;
        let counts = ReplicaStatus::of(main)?;
        let present = counts.replicas.unwrap_or(0);
        let mut status = Self {
            is_stale: counts.observed_generation != Some(metadata.generation),
            is_deleting: metadata.deletion_timestamp.is_some(),
            keeps_outdated: rules::keeps_outdated(main),
            wanted: replicas::of_existing(main).most,
            available: Some(counts.available().unwrap_or(0)),
            outdated_by_count: present.saturating_sub(counts.up_to_date().unwrap_or(0)),
            evidence: Evidence::Counted,
            ..Self::default()
        };

        let mut available = 0;
        for machine in machines {
            let metadata = Metadata::of(machine)?;
            let conditions = Conditions::of(machine);
            let machine = MachineStatus::of(&metadata, &conditions);
            if matches!(machine.state, MachineState::Available { .. }) {
                available += 1;
            }
            // A pool's Machine is "not up to date" exactly while it is deleted, which scaling causes too.
            if owner != OwnerKind::Pool && conditions.is("UpToDate", False) {
                status.outdated += 1;
            }
            // Its uid would change in `clusterctl move`, and it would look replaced.
            status.identities.insert(metadata.name);
            status.machines.push(machine);
        }
        if !machines.is_empty() {
            status.available = Some(available);
        }
        Ok(status)
    }

    /// A deployment's counts are a few reconciliations behind its spec, whatever its observedGeneration says.
    fn add_machine_sets(
        &mut self,
        reader: &mut BatchReader<'_>,
        group: &Group,
        deployment: &Value,
        now: Timestamp,
    ) -> Result<(), ReadError> {
        let mut in_outdated_sets = 0;
        for set in reader.batches(group, OwnerKind::Deployment, deployment)? {
            let findings = OwnerKind::Deployment.why_outdated(&set, &deployment["spec"], &[], now);
            if !findings.is_empty() {
                in_outdated_sets += set.count.most;
            }
        }
        self.outdated = self.outdated.max(in_outdated_sets);
        Ok(())
    }

    fn add_pool(&mut self, pool: &Value, infrastructure: Option<&Value>) -> Result<(), ReadError> {
        let status: PoolStatus = view::read(pool, "status")?;
        // A provider that surges has more machines than are wanted until the old ones have gone.
        let present = ReplicaStatus::of(pool)?.replicas.unwrap_or(0);
        self.outdated_by_count = present.saturating_sub(self.wanted);
        if self.machines.is_empty() && !status.node_refs.is_empty() {
            // The pool's available count is a copy of its size. Only the deprecated one comes from its Nodes.
            self.available = Some(status.deprecated.v1beta1.available().unwrap_or(0));
            for node in status.node_refs {
                self.identities.insert(node.name + &node.uid);
            }
        }
        self.evidence = if self.identities.is_empty() {
            Evidence::None
        } else {
            Evidence::OldNodesGone
        };
        if let Some(infrastructure) = infrastructure {
            self.add_conditions(&Conditions::of_provider(infrastructure));
        }
        Ok(())
    }

    fn add_other_control_plane(&mut self, main: &Value, is_hosted: bool) -> Result<(), ReadError> {
        let counts = ReplicaStatus::of(main)?;
        let conditions = Conditions::of_provider(main);
        // The contract does not ask for an observedGeneration, and some providers put it on their conditions only.
        let in_conditions = conditions.0.iter().filter_map(|it| it.observed_generation);
        let observed = counts.observed_generation.or(in_conditions.max());
        let generation = Metadata::of(main)?.generation;
        self.is_stale = observed.is_some_and(|observed| observed != generation);

        let has_count = counts.up_to_date().is_some();
        if is_hosted {
            // Its counts are those of pods that another operator has yet to touch, so they can only tell bad news.
            self.evidence = Evidence::None;
            self.available = counts.available();
            if !has_count {
                self.outdated_by_count = 0;
            }
        } else if !self.machines.is_empty() && (!has_count || observed.is_none()) {
            // The count is omitted at zero, or never given, or may be about the last spec.
            self.evidence = Evidence::OldMachinesGone;
            if !has_count {
                self.outdated_by_count = 0;
            }
        } else if observed.is_none() {
            self.evidence = Evidence::None;
        }
        self.add_conditions(&conditions);
        Ok(())
    }

    fn add_conditions(&mut self, conditions: &Conditions) {
        for (type_, while_rolling) in ROLLOUT_CONDITIONS {
            let Some(condition) = conditions.get(type_) else {
                continue;
            };
            if condition.status == while_rolling {
                self.outdated = self.outdated.max(1);
            } else if condition.status != ConditionStatus::Unknown {
                self.finished_at = self.finished_at.max(condition.last_transition_time);
            }
        }
    }

    /// Whether its owner is known to be replacing machines.
    pub fn is_replacing(&self) -> bool {
        self.outdated > 0 && !self.keeps_outdated && !self.is_deleting
    }

    pub fn failed_machines(&self) -> u64 {
        let is_failed = |machine: &&MachineStatus| machine.state == MachineState::Failed;
        self.machines.iter().filter(is_failed).count() as u64
    }
}

impl MachineStatus {
    fn of(metadata: &Metadata, conditions: &Conditions) -> Self {
        let created = metadata.creation_timestamp.unwrap_or_default();
        let available = conditions.get("Available");
        let since = available
            .and_then(|condition| condition.last_transition_time)
            .unwrap_or(created);
        let state = if conditions.is("HealthCheckSucceeded", False) {
            MachineState::Failed
        } else if metadata.deletion_timestamp.is_some() {
            MachineState::Deleting
        } else if conditions.is("Available", True) {
            MachineState::Available { since }
        } else if since.duration_since(created) > FIRST_LOOK {
            MachineState::Failed
        } else {
            MachineState::Booting
        };
        Self { created, state }
    }
}
