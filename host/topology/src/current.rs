//! The current state: the objects of a Cluster's topology that exist, and how far an upgrade of them has got.

use std::{collections::BTreeSet, sync::Arc};

use capi_hooks::LifecycleHook::{
    AfterClusterUpgrade, AfterControlPlaneUpgrade, AfterWorkersUpgrade,
};
use serde_json::Value;

use crate::{
    Blueprint, Cluster, Code, Contract, Desired, Diagnostic, Group, Key, Objects, Part, ReadError,
    Release, Slot, State, WorkerKind, base, json, keys, machines,
    names::Names,
    split_api_version,
    upgrade::VersionStatus,
    view::{ClusterObject, MachineOwner, Object, Reference},
};

#[derive(Clone, Debug, Default)]
pub struct Current {
    /// Every object but the Cluster. A worker that is being deleted has only its main object and health check.
    pub objects: State,
    /// The name in each slot. With [`Missing::KeepName`] a slot can have a name and no object.
    pub(crate) names: Names,
    /// The control plane exists but has not yet reported a version.
    pub(crate) provisioning: bool,
    /// The groups whose machines are not all at the version in their spec.
    pub(crate) upgrading: BTreeSet<Group>,
    /// Pools that count as upgrading because nothing tells when they have finished.
    pub unobserved: BTreeSet<Group>,
    /// This state was not read, but made by [`Current::settled`].
    pub(crate) is_assumed: bool,
    /// The release whose controllers look after these objects.
    pub(crate) release: Release,
}

/// What to make of a reference to an object that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// The only safe choice for planning, because taking the object for absent would create a second one.
    Fail,
    /// For rendering a Cluster that was exported without its objects.
    KeepName,
}

impl Current {
    pub fn read(
        blueprint: &Blueprint,
        cluster: &Cluster,
        objects: &dyn Objects,
        missing: Missing,
    ) -> Result<Self, Diagnostic> {
        let reader = Reader {
            blueprint: Some(blueprint),
            cluster,
            objects,
            missing,
            current: Self::under(blueprint.class.release),
        };
        reader.read()
    }

    /// Reads only the control plane and the workers, for an admission check that must not depend on templates.
    pub(crate) fn read_versions(
        cluster: &Cluster,
        objects: &dyn Objects,
        release: Release,
    ) -> Result<Self, Diagnostic> {
        let reader = Reader {
            blueprint: None,
            cluster,
            objects,
            missing: Missing::Fail,
            current: Self::under(release),
        };
        let mut current = reader.read()?;
        // These objects come from an API server, so a control plane that is absent or has no status is not ready.
        if current.provisioning || current.version(&Group::ControlPlane).is_none() {
            current.upgrading.insert(Group::ControlPlane);
        }
        Ok(current)
    }

    fn under(release: Release) -> Self {
        Self {
            release,
            ..Self::default()
        }
    }

    /// The state once `desired` has been applied and every machine has followed.
    pub fn settled(desired: &Desired) -> Self {
        let mut current = Self {
            is_assumed: true,
            release: desired.release,
            ..Self::default()
        };
        for (slot, object) in &desired.objects {
            if slot.group != Group::Cluster {
                current.insert(slot.clone(), object.clone());
            }
        }
        current
    }

    pub(crate) fn insert(&mut self, slot: Slot, object: Arc<Value>) {
        let name = Object(&object).name().to_owned();
        self.names.insert(slot.clone(), name);
        self.objects.insert(slot, object);
    }

    /// Each group that exists, with its main object.
    pub(crate) fn main_objects(&self) -> impl Iterator<Item = (&Group, &Value)> {
        self.objects
            .iter()
            .filter(|(slot, _)| slot.part == Part::Main)
            .map(|(slot, object)| (&slot.group, object.as_ref()))
    }

    /// The Kubernetes version in the spec of the control plane or of a worker.
    pub(crate) fn version(&self, group: &Group) -> Option<&str> {
        let main = MachineOwner(self.objects.get(&group.main())?);
        if *group == Group::ControlPlane {
            main.control_plane_version()
        } else {
            main.worker_version()
        }
    }

    pub(crate) fn workers(&self, kind: WorkerKind) -> impl Iterator<Item = &Group> {
        let groups = self.main_objects().map(|(group, _)| group);
        groups.filter(move |group| group.is_worker_of(kind))
    }

    pub(crate) fn worker_versions(&self) -> impl Iterator<Item = &str> {
        WorkerKind::ALL
            .into_iter()
            .flat_map(|kind| self.workers(kind))
            .filter_map(|group| self.version(group))
    }

    /// Whether a group is known to be provisioning or upgrading.
    pub(crate) fn is_busy(&self, group: &Group) -> bool {
        if self.upgrading.contains(group) {
            return true;
        }
        if *group != Group::ControlPlane || !self.provisioning {
            return false;
        }
        // A control plane that was exported without its status only looks as if it were provisioning.
        let control_plane = self.objects.get(&group.main());
        control_plane.is_some_and(|object| Object(object).has_status())
    }

    pub fn is_deleting(&self, group: &Group) -> bool {
        self.objects
            .get(&group.main())
            .is_some_and(|object| is_deleting(object))
    }
}

pub fn is_deleting(object: &Value) -> bool {
    Object(object).has_deletion_timestamp()
}

/// Whether the object itself is paused, by `spec.paused` or by the annotation. Its Cluster is not looked at.
pub fn is_paused(object: &Value) -> bool {
    object["spec"]["paused"] == true || Object(object).has_annotation(keys::PAUSED)
}

/// Fills a [`Current`], by following the Cluster's references and listing its workers.
struct Reader<'a> {
    /// Without a blueprint, only the control plane and the workers themselves are read.
    blueprint: Option<&'a Blueprint>,
    cluster: &'a Cluster,
    objects: &'a dyn Objects,
    missing: Missing,
    current: Current,
}

impl<'a> Reader<'a> {
    fn read(mut self) -> Result<Current, Diagnostic> {
        if let Err(error) = self.read_groups() {
            let key = self.cluster.key();
            let message = format!("cannot read the current state of {key}: {error}");
            return Err(Code::Unreadable.error(message).at(key, ""));
        }
        Ok(self.current)
    }

    fn read_groups(&mut self) -> Result<(), ReadError> {
        let cluster = self.cluster.object();
        if self.blueprint.is_some()
            && let Some(reference) = ClusterObject(cluster).infrastructure_ref()
        {
            self.follow(Group::Infrastructure.main(), reference, cluster)?;
        }
        if let Some(reference) = ClusterObject(cluster).control_plane_ref() {
            let control_plane = self.follow(Group::ControlPlane.main(), reference, cluster)?;
            if let Some(control_plane) = control_plane {
                self.read_control_plane(&control_plane)?;
            }
        }
        let mut unreported = Vec::new();
        for kind in WorkerKind::ALL {
            unreported.extend(self.read_workers(kind)?);
        }
        self.read_node_versions(unreported)
    }

    fn read_control_plane(&mut self, object: &Value) -> Result<(), ReadError> {
        let status = VersionStatus::of_control_plane(object, self.current.release)
            .map_err(|error| ReadError(format!("{}: {error}", Key::of(object))))?;
        self.current.provisioning = status == VersionStatus::Provisioning;
        if status == VersionStatus::Upgrading {
            self.current.upgrading.insert(Group::ControlPlane);
        }
        if let Some(blueprint) = self.blueprint
            && blueprint.class.spec.machine_template().is_some()
        {
            self.follow_part(Group::ControlPlane.slot(Part::Machine), object)?;
            self.read_health_check(&Group::ControlPlane, object)?;
        }
        Ok(())
    }

    /// Reads all workers of one kind, and returns those whose version only their Nodes can tell.
    fn read_workers(&mut self, kind: WorkerKind) -> Result<Vec<Group>, ReadError> {
        let cluster = self.cluster.key();
        let mut workers = self.objects.of_cluster(kind.kind(), cluster)?;
        workers.retain(|worker| is_owned(worker));
        if workers.is_empty() {
            return Ok(Vec::new());
        }
        workers.sort_by_cached_key(|worker| Key::of(worker));
        let mut machines = machines::by_group(self.objects.of_cluster("Machine", cluster)?);

        let mut unreported = Vec::new();
        for worker in workers {
            let group = self.read_worker(kind, worker.clone())?;
            let own_machines = machines.remove(&group).unwrap_or_default();
            let status =
                VersionStatus::of_worker(kind, &worker, &own_machines, self.current.release);
            if status == VersionStatus::Upgrading {
                self.current.upgrading.insert(group);
            } else if status == VersionStatus::Unreported {
                unreported.push(group);
            }
        }
        Ok(unreported)
    }

    fn read_worker(&mut self, kind: WorkerKind, worker: Arc<Value>) -> Result<Group, ReadError> {
        let label = kind.name_label();
        let name = Object(&worker).label(label).unwrap_or_default();
        if name.is_empty() {
            let key = Key::of(&worker);
            return Err(ReadError(format!("{key} lacks the label {label}")));
        }
        let group = Group::Worker(kind, name.into());
        if let Some(other) = self.current.objects.get(&group.main()) {
            return Err(ReadError(format!(
                "{} and {} have the same topology name, {name:?}",
                Key::of(other),
                Key::of(&worker)
            )));
        }
        if !is_deleting(&worker) {
            self.follow_part(group.slot(Part::Bootstrap), &worker)?;
            self.follow_part(group.slot(Part::Machine), &worker)?;
        }
        if kind == WorkerKind::Deployment && self.blueprint.is_some() {
            self.read_health_check(&group, &worker)?;
        }
        self.current.insert(group.main(), worker);
        Ok(group)
    }

    /// Finds out from their Nodes whether these pools are upgrading. The workload cluster is asked only
    /// during an upgrade.
    fn read_node_versions(&mut self, pools: Vec<Group>) -> Result<(), ReadError> {
        let cluster = self.cluster;
        let current = &mut self.current;
        let control_plane_version = current.version(&Group::ControlPlane);
        let control_plane_version = control_plane_version.unwrap_or_default().to_owned();

        let is_any_worker_behind = current
            .worker_versions()
            .any(|version| version != control_plane_version);
        let do_hooks_wait_for_workers = cluster.is_hook_pending(AfterWorkersUpgrade)
            && !cluster.is_hook_pending(AfterControlPlaneUpgrade);
        let is_workers_turn = is_any_worker_behind || do_hooks_wait_for_workers;
        let is_in_upgrade = is_workers_turn
            || control_plane_version != cluster.version()
            || cluster.is_hook_pending(AfterClusterUpgrade);
        if !is_in_upgrade {
            return Ok(());
        }

        for pool in pools {
            let nodes = MachineOwner(&current.objects[&pool.main()]).node_names();
            let wanted = current.version(&pool).unwrap_or_default();
            if let Some(versions) = self.objects.kubelet_versions(cluster.key(), &nodes)? {
                if versions.iter().any(|version| version != wanted) {
                    current.upgrading.insert(pool);
                }
            } else if is_workers_turn && wanted == control_plane_version {
                // The pool has been given the new version, and without its Nodes nothing shows that it has finished.
                current.unobserved.insert(pool.clone());
                current.upgrading.insert(pool);
            }
        }
        Ok(())
    }

    /// A MachineHealthCheck has the name of the control plane or deployment that it is for.
    fn read_health_check(&mut self, group: &Group, main: &Value) -> Result<(), ReadError> {
        let main = Object(main);
        let key = Key::new(
            keys::GROUP,
            "MachineHealthCheck",
            main.namespace(),
            main.name(),
        );
        let (_, version) = split_api_version(keys::API_VERSION);
        if let Some(health_check) = self.objects.get(&key, Some(version))? {
            let slot = group.slot(Part::HealthCheck);
            self.current.objects.insert(slot, health_check);
        }
        Ok(())
    }

    /// Reads the bootstrap or machine object that a group's main object refers to.
    fn follow_part(&mut self, slot: Slot, main: &Value) -> Result<(), ReadError> {
        let Some(blueprint) = self.blueprint else {
            return Ok(());
        };
        // A control plane in a file may be at another version, and so follow another contract, than the class's.
        for contract in [blueprint.contract, Contract::V1Beta2, Contract::V1Beta1] {
            if let Some(reference) = json::get(main, &base::reference_path(&slot, contract)) {
                self.follow(slot, Reference(reference), main)?;
                return Ok(());
            }
        }
        let key = Key::of(main);
        Err(ReadError(format!("{key} has no reference to the {slot}")))
    }

    /// Reads the object that `holder` refers to into a slot, and returns it.
    fn follow(
        &mut self,
        slot: Slot,
        reference: Reference<'_>,
        holder: &Value,
    ) -> Result<Option<Arc<Value>>, ReadError> {
        let key = reference.key(&self.cluster.key().namespace);
        let error = |problem: &str| {
            let holder = Key::of(holder);
            ReadError(format!("{key}, to which {holder} refers, {problem}"))
        };
        let version = self.version_in_class(&slot, &key);
        let Some(object) = self.objects.get(&key, version)? else {
            if self.missing == Missing::Fail {
                return Err(error("is missing"));
            }
            self.current.names.insert(slot, key.name);
            return Ok(None);
        };
        if !is_owned(&object) {
            let label = keys::OWNED;
            let problem = format!("is not owned by the topology: it lacks the label {label}");
            return Err(error(&problem));
        }
        self.current.insert(slot, object.clone());
        Ok(Some(object))
    }

    /// The API version of the class's template for a slot, if the object with this key is of the kind that it makes.
    /// Reading the object at that version makes it comparable with what the class wants.
    fn version_in_class(&self, slot: &Slot, key: &Key) -> Option<&'a str> {
        let template = &self.blueprint?.template(self.cluster, slot)?.reference;
        let is_same_kind = template.kind == key.kind || template.object_kind() == key.kind;
        if template.group() != key.group || !is_same_kind {
            return None;
        }
        Some(template.version())
    }
}

/// Whether the object belongs to the topology, as opposed to having been added to the Cluster by hand.
fn is_owned(object: &Value) -> bool {
    Object(object).has_label(keys::OWNED)
}
