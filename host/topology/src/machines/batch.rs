//! What a group's machines were made from.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Count,
    kubeadm::Role,
    rules::{self, Owner},
};
use crate::{
    Group, Key, Objects, ReadError, WorkerKind, is_deleting, json::text, keys, split_api_version,
};

const EITHER_ROLE: &[Role] = &[Role::First, Role::Joined];
const NEVER: RangeInclusive<Timestamp> = Timestamp::MAX..=Timestamp::MAX;

/// Machines that are alike. What is not known of them is a range.
#[derive(Clone)]
pub(super) struct Batch {
    pub(super) count: Count,
    /// Their owner's spec, as it was when they were made.
    pub(super) spec: Value,
    pub(super) roles: &'static [Role],
    pub(super) created: RangeInclusive<Timestamp>,
    pub(super) expires: RangeInclusive<Timestamp>,
}

impl Batch {
    /// Made just now.
    pub(super) fn fresh(count: Count, spec: &Value, now: Timestamp) -> Self {
        Self {
            count,
            spec: spec.clone(),
            roles: &[Role::Joined],
            created: now..=now,
            expires: NEVER,
        }
    }

    /// Machines of which nothing is known but that they have settled on this spec.
    pub(super) fn assumed(owner: Owner, count: Count, spec: &Value, now: Timestamp) -> Vec<Self> {
        let all = Self {
            created: rules::rollout_after(spec)
                .filter(|after| *after <= now)
                .unwrap_or(Timestamp::MIN)..=now,
            expires: rules::renewal_limit(spec, now).unwrap_or(Timestamp::MIN)..=Timestamp::MAX,
            ..Self::fresh(count, spec, now)
        };
        if owner != Owner::Kubeadm {
            return vec![all];
        }
        let one = Count::exactly(1);
        vec![
            Self {
                count: one,
                roles: EITHER_ROLE,
                ..all.clone()
            },
            Self {
                count: count.less(one),
                ..all
            },
        ]
    }
}

/// Reads one Cluster's Machines, and what they were made from, when first asked.
pub(super) struct Census<'a> {
    objects: &'a dyn Objects,
    cluster: &'a Key,
    by_kind: BTreeMap<&'static str, BTreeMap<Group, Vec<Arc<Value>>>>,
}

impl<'a> Census<'a> {
    pub(super) fn new(objects: &'a dyn Objects, cluster: &'a Key) -> Self {
        Self {
            objects,
            cluster,
            by_kind: BTreeMap::new(),
        }
    }

    /// Empty if the objects have no machines of this group, or its provider keeps the truth to itself.
    pub(super) fn batches(
        &mut self,
        group: &Group,
        owner: Owner,
        main: &Value,
    ) -> Result<Vec<Batch>, ReadError> {
        let machines = self.members("Machine", group)?;
        match owner {
            Owner::Kubeadm => machines
                .iter()
                .map(|machine| self.control_plane_machine(machine, main))
                .collect(),
            Owner::Deployment if !machines.is_empty() => Ok(self
                .members("MachineSet", group)?
                .iter()
                .map(|set| machine_set(set))
                .collect()),
            _ => Ok(Vec::new()),
        }
    }

    fn members(&mut self, kind: &'static str, group: &Group) -> Result<Vec<Arc<Value>>, ReadError> {
        if !self.by_kind.contains_key(kind) {
            let mut by_group = BTreeMap::<_, Vec<_>>::new();
            for object in self.objects.of_cluster(kind, self.cluster)? {
                if let Some(group) = Group::of_machine(&object).filter(|_| !is_deleting(&object)) {
                    by_group.entry(group).or_default().push(object);
                }
            }
            self.by_kind.insert(kind, by_group);
        }
        Ok(self.by_kind[kind].get(group).cloned().unwrap_or_default())
    }

    /// An export may lack a Machine's other objects. It is then taken to match its control plane in those.
    fn control_plane_machine(
        &self,
        machine: &Value,
        control_plane: &Value,
    ) -> Result<Batch, ReadError> {
        let expires = rules::time(&machine["status"]["certificatesExpiryDate"])
            .map_or(NEVER, |time| time..=time);
        let mut spec = control_plane["spec"].clone();
        spec["version"] = machine["spec"]["version"].clone();

        let infrastructure = self
            .follow(&machine["spec"]["infrastructureRef"], None)?
            .unwrap_or_default();
        if let Some(template) =
            infrastructure["metadata"]["annotations"].get(keys::CLONED_FROM_NAME)
        {
            for pointer in rules::MACHINE_TEMPLATE_NAME {
                spec.pointer_mut(pointer)
                    .into_iter()
                    .for_each(|name| *name = template.clone());
            }
        }

        let version =
            |object: &'_ Value| split_api_version(text(&object["apiVersion"])).1.to_owned();
        let config = self.follow(
            &machine["spec"]["bootstrap"]["configRef"],
            Some(&version(control_plane)),
        )?;
        let mut roles = EITHER_ROLE;
        if let Some(config) = config.filter(|config| version(config) == version(control_plane)) {
            roles = if Role::of(&config["spec"]) == Role::First {
                &[Role::First]
            } else {
                &[Role::Joined]
            };
            spec["kubeadmConfigSpec"] = config["spec"].clone();
        }
        Ok(Batch {
            count: Count::exactly(1),
            spec,
            roles,
            created: created(machine),
            expires,
        })
    }

    fn follow(
        &self,
        reference: &Value,
        version: Option<&str>,
    ) -> Result<Option<Arc<Value>>, ReadError> {
        let key = Key::referred_to(reference, &self.cluster.namespace);
        if key.name.is_empty() {
            Ok(None)
        } else {
            self.objects.get(&key, version)
        }
    }
}

fn machine_set(set: &Value) -> Batch {
    let count = Count::exactly(set["spec"]["replicas"].as_u64().unwrap_or(1));
    Batch {
        count,
        spec: set["spec"].clone(),
        roles: &[],
        created: created(set),
        expires: NEVER,
    }
}

fn created(object: &Value) -> RangeInclusive<Timestamp> {
    rules::time(&object["metadata"]["creationTimestamp"])
        .map_or(Timestamp::MIN..=Timestamp::MAX, |time| time..=time)
}

impl Group {
    /// That of a Machine or MachineSet, by its labels.
    pub(crate) fn of_machine(object: &Value) -> Option<Self> {
        let labels = &object["metadata"]["labels"];
        let worker = |kind: WorkerKind| {
            Some(Self::Worker(
                kind,
                labels[kind.name_label()].as_str()?.into(),
            ))
        };
        WorkerKind::ALL
            .into_iter()
            .find_map(worker)
            .or(labels.get(keys::CONTROL_PLANE).map(|_| Self::ControlPlane))
    }
}
