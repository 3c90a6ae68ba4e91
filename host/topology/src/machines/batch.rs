//! What a group's machines were made from.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Count,
    kubeadm::Role,
    rules::{self, OwnerKind},
};
use crate::{
    Group, Key, Objects, ReadError, Release, WorkerKind, is_deleting, json, keys,
    view::{Machine, MachineOwner, Object, Reference},
};

const EITHER_ROLE: &[Role] = &[Role::Init, Role::Join];
const NEVER: RangeInclusive<Timestamp> = Timestamp::MAX..=Timestamp::MAX;
const ANY_TIME: RangeInclusive<Timestamp> = Timestamp::MIN..=Timestamp::MAX;

/// Machines that were made from the same spec. Whatever is not known exactly is given as a range or a list.
#[derive(Clone)]
pub(super) struct Batch {
    pub(super) count: Count,
    /// The spec of their control plane, deployment or pool, as it was when they were made.
    pub(super) spec: Value,
    /// The roles that they may have had, if they belong to a kubeadm control plane.
    pub(super) roles: &'static [Role],
    pub(super) created: RangeInclusive<Timestamp>,
    pub(super) certificates_expire: RangeInclusive<Timestamp>,
}

impl Batch {
    /// Machines that a rollout has just made.
    pub(super) fn fresh(count: Count, spec: &Value, now: Timestamp) -> Self {
        Self {
            count,
            spec: spec.clone(),
            roles: &[Role::Join],
            created: now..=now,
            certificates_expire: NEVER,
        }
    }

    /// Machines of which nothing is known but that they are up to date with this spec.
    pub(super) fn assumed(
        owner: OwnerKind,
        count: Count,
        spec: &Value,
        now: Timestamp,
    ) -> Vec<Self> {
        let earliest_creation = match rules::rollout_after(spec) {
            Some(after) if after <= now => after,
            _ => Timestamp::MIN,
        };
        let earliest_expiry = rules::renewal_limit(spec, now).unwrap_or(Timestamp::MIN);
        let all = Self {
            created: earliest_creation..=now,
            certificates_expire: earliest_expiry..=Timestamp::MAX,
            ..Self::fresh(count, spec, now)
        };
        if !matches!(owner, OwnerKind::Kubeadm(_)) {
            return vec![all];
        }
        // The machine that ran `kubeadm init` may still be there. All others have joined.
        let oldest = Self {
            count: Count::exactly(1),
            roles: EITHER_ROLE,
            ..all.clone()
        };
        let others = Self {
            count: count.minus(oldest.count),
            ..all
        };
        vec![oldest, others]
    }

    fn of_machine_set(set: &Value) -> Self {
        let replicas = MachineOwner(set).spec_replicas().unwrap_or(1);
        Self {
            count: Count::exactly(replicas),
            spec: set["spec"].clone(),
            roles: &[],
            created: creation_time(set),
            certificates_expire: NEVER,
        }
    }
}

/// Machines or MachineSets, by the group that they belong to.
pub(crate) type ByGroup = BTreeMap<Group, Vec<Arc<Value>>>;

/// Reads the batches of one Cluster. It lists each kind once, when that is first needed.
pub(super) struct BatchReader<'a> {
    objects: &'a dyn Objects,
    cluster: &'a Key,
    by_kind: BTreeMap<&'static str, ByGroup>,
}

impl<'a> BatchReader<'a> {
    pub(super) fn new(objects: &'a dyn Objects, cluster: &'a Key) -> Self {
        Self {
            objects,
            cluster,
            by_kind: BTreeMap::new(),
        }
    }

    /// Returns no batches if there are no Machines of this group, or if only its provider knows what they were made from.
    pub(super) fn batches(
        &mut self,
        group: &Group,
        owner: OwnerKind,
        main: &Value,
    ) -> Result<Vec<Batch>, ReadError> {
        let machines = self.list("Machine", group)?;
        let mut batches = Vec::new();
        if let OwnerKind::Kubeadm(release) = owner {
            for machine in &machines {
                batches.push(self.control_plane_machine(machine, main, release)?);
            }
        } else if owner == OwnerKind::Deployment && !machines.is_empty() {
            for set in self.list("MachineSet", group)? {
                batches.push(Batch::of_machine_set(&set));
            }
        }
        Ok(batches)
    }

    /// A group's Machines or MachineSets, without those that are being deleted.
    fn list(&mut self, kind: &'static str, group: &Group) -> Result<Vec<Arc<Value>>, ReadError> {
        if !self.by_kind.contains_key(kind) {
            let mut objects = self.objects.of_cluster(kind, self.cluster)?;
            objects.retain(|object| !is_deleting(object));
            self.by_kind.insert(kind, by_group(objects));
        }
        Ok(self.by_kind[kind].get(group).cloned().unwrap_or_default())
    }

    /// Works out the spec that the control plane had when it made a Machine, from that Machine and its two objects.
    /// An export may lack those objects, and the Machine is then taken to match its control plane in what they hold.
    fn control_plane_machine(
        &self,
        object: &Value,
        control_plane: &Value,
        release: Release,
    ) -> Result<Batch, ReadError> {
        let machine = Machine(object);
        let mut spec = control_plane["spec"].clone();
        spec["version"] = object["spec"]["version"].clone();

        if let Some(infrastructure) = self.follow(machine.infrastructure_ref(), None)? {
            let annotations = &infrastructure["metadata"]["annotations"];
            if let Some(template_name) = annotations.get(keys::CLONED_FROM_NAME) {
                for pointer in rules::MACHINE_TEMPLATE_NAME {
                    json::replace(&mut spec, pointer, template_name.clone());
                }
            }
        }

        // A KubeadmConfig at another API version has other fields, so it cannot be compared.
        let api_version = Object(control_plane).version();
        let mut roles = EITHER_ROLE;
        if let Some(config) = self.follow(machine.bootstrap_config_ref(), Some(api_version))?
            && Object(&config).version() == api_version
        {
            roles = match Role::of(&config["spec"], release) {
                Role::Init => &[Role::Init],
                Role::Join => &[Role::Join],
            };
            spec["kubeadmConfigSpec"] = config["spec"].clone();
        }

        let certificates_expire = match machine.certificates_expiry_date() {
            Some(time) => time..=time,
            None => NEVER,
        };
        Ok(Batch {
            count: Count::exactly(1),
            spec,
            roles,
            created: creation_time(object),
            certificates_expire,
        })
    }

    fn follow(
        &self,
        reference: Reference<'_>,
        version: Option<&str>,
    ) -> Result<Option<Arc<Value>>, ReadError> {
        if reference.name().is_empty() {
            return Ok(None);
        }
        let key = reference.key(&self.cluster.namespace);
        self.objects.get(&key, version)
    }
}

fn creation_time(object: &Value) -> RangeInclusive<Timestamp> {
    match Object(object).creation_timestamp() {
        Some(time) => time..=time,
        None => ANY_TIME,
    }
}

/// Sorts Machines or MachineSets into groups by their labels, and leaves out those that are not part of the topology.
pub(crate) fn by_group(objects: Vec<Arc<Value>>) -> ByGroup {
    let mut groups = ByGroup::new();
    for object in objects {
        if let Some(group) = group_of(Object(&object)) {
            groups.entry(group).or_default().push(object);
        }
    }
    groups
}

fn group_of(object: Object<'_>) -> Option<Group> {
    for kind in WorkerKind::ALL {
        if let Some(name) = object.label(kind.name_label()) {
            return Some(Group::Worker(kind, name.into()));
        }
    }
    if object.has_label(keys::CONTROL_PLANE) {
        return Some(Group::ControlPlane);
    }
    None
}
