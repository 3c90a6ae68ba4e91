//! What exists of a Cluster's topology.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_hooks::LifecycleHook::{
    AfterClusterUpgrade, AfterControlPlaneUpgrade, AfterWorkersUpgrade,
};
use serde_json::Value;

use crate::{
    Blueprint, Cluster, Code, Contract, Desired, Diagnostic, Group, Key, Objects, Part, ReadError,
    Release, Slot, State, WorkerKind, base,
    json::{self, text},
    keys,
    names::Names,
    split_api_version,
    upgrade::signals::{self, Standing},
};

#[derive(Clone, Debug, Default)]
pub struct Current {
    /// Without the Cluster. A worker that is being deleted has only its main object and health check.
    pub objects: State,
    pub(crate) names: Names,
    /// The control plane exists but has not yet reported a version.
    pub(crate) provisioning: bool,
    /// Those whose machines are not all at the version in their spec.
    pub(crate) upgrading: BTreeSet<Group>,
    /// Pools that count as upgrading because nothing tells when they have finished.
    pub unobserved: BTreeSet<Group>,
    /// Not read, but taken from what was desired.
    pub(crate) is_assumed: bool,
}

/// What to make of a reference to an object that is not there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// The only safe choice for planning: taking it for absent would create a second one.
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
        let release = blueprint.class.release;
        Reader {
            blueprint: Some(blueprint),
            cluster,
            objects,
            release,
            missing,
            current: Self::default(),
        }
        .read()
    }

    /// Only the control plane and the workers, for a verdict that must not depend on templates.
    pub(crate) fn read_versions(
        cluster: &Cluster,
        objects: &dyn Objects,
        release: Release,
    ) -> Result<Self, Diagnostic> {
        let reader = Reader {
            blueprint: None,
            cluster,
            objects,
            release,
            missing: Missing::Fail,
            current: Self::default(),
        };
        let mut current = reader.read()?;
        // These objects are live, so a control plane without a status, or none at all, is not ready.
        if current.provisioning || current.version(&Group::ControlPlane).is_none() {
            current.upgrading.insert(Group::ControlPlane);
        }
        Ok(current)
    }

    /// The state once `desired` has been applied and every machine has followed.
    pub fn settled(desired: &Desired) -> Self {
        let mut current = Self {
            is_assumed: true,
            ..Self::default()
        };
        for (slot, object) in desired
            .objects
            .iter()
            .filter(|(slot, _)| slot.group != Group::Cluster)
        {
            current.insert(slot.clone(), object.clone());
        }
        current
    }

    pub(crate) fn insert(&mut self, slot: Slot, object: Arc<Value>) {
        self.names
            .insert(slot.clone(), text(&object["metadata"]["name"]).to_owned());
        self.objects.insert(slot, object);
    }

    pub(crate) fn version(&self, group: &Group) -> Option<&str> {
        let spec = &self.objects.get(&group.main())?["spec"];
        if *group == Group::ControlPlane {
            &spec["version"]
        } else {
            &spec["template"]["spec"]["version"]
        }
        .as_str()
    }

    pub(crate) fn workers(&self, kind: WorkerKind) -> impl Iterator<Item = &Group> {
        let groups = self
            .objects
            .keys()
            .filter(|slot| slot.part == Part::Main)
            .map(|slot| &slot.group);
        groups.filter(move |group| matches!(group, Group::Worker(of, _) if *of == kind))
    }

    pub(crate) fn worker_versions(&self) -> impl Iterator<Item = &str> {
        WorkerKind::ALL
            .into_iter()
            .flat_map(|kind| self.workers(kind))
            .filter_map(|group| self.version(group))
    }

    /// Known to be provisioning or upgrading. An object saved without its status says nothing either way.
    pub(crate) fn is_busy(&self, group: &Group) -> bool {
        let has_status = self
            .objects
            .get(&group.main())
            .is_some_and(|object| object.get("status").is_some());
        self.upgrading.contains(group)
            || *group == Group::ControlPlane && self.provisioning && has_status
    }

    pub fn is_deleting(&self, group: &Group) -> bool {
        self.objects
            .get(&group.main())
            .is_some_and(|object| is_deleting(object))
    }
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_paused(object: &Value) -> bool {
    object["spec"]["paused"] == true
        || object["metadata"]["annotations"]
            .get(keys::PAUSED)
            .is_some()
}

type Machines = BTreeMap<Option<Group>, Vec<Arc<Value>>>;

struct Reader<'a> {
    /// Without it, no template and no health check is read.
    blueprint: Option<&'a Blueprint>,
    cluster: &'a Cluster,
    objects: &'a dyn Objects,
    release: Release,
    missing: Missing,
    current: Current,
}

impl Reader<'_> {
    fn read(mut self) -> Result<Current, Diagnostic> {
        let key = self.cluster.key();
        let unreadable = |error| {
            Code::Unreadable.error(format!("cannot read the current state of {key}: {error}"))
        };
        self.read_groups()
            .map_err(|error| unreadable(error).at(key, ""))?;
        Ok(self.current)
    }

    fn read_groups(&mut self) -> Result<(), ReadError> {
        let (cluster, mut silent) = (self.cluster.object(), Vec::new());
        if let Some(reference) = cluster["spec"]
            .get("infrastructureRef")
            .filter(|_| self.blueprint.is_some())
        {
            self.follow(Group::Infrastructure.main(), reference, cluster)?;
        }
        if let Some(reference) = cluster["spec"].get("controlPlaneRef")
            && let Some(control_plane) =
                self.follow(Group::ControlPlane.main(), reference, cluster)?
        {
            self.read_control_plane(&control_plane)?;
        }
        for kind in WorkerKind::ALL {
            let mut workers = self.objects.of_cluster(kind.kind(), self.cluster.key())?;
            workers.retain(|worker| is_owned(worker));
            workers.sort_by_cached_key(|worker| Key::of(worker));
            if !workers.is_empty() {
                let mut machines = Machines::new();
                for machine in self.objects.of_cluster("Machine", self.cluster.key())? {
                    machines
                        .entry(Group::of_machine(&machine))
                        .or_default()
                        .push(machine);
                }
                for worker in workers {
                    let group = self.read_worker(kind, worker.clone())?;
                    let own = machines
                        .get(&Some(group.clone()))
                        .map_or(&[][..], Vec::as_slice);
                    match signals::of_worker(kind, &worker, own, self.release) {
                        Standing::Upgrading => drop(self.current.upgrading.insert(group)),
                        Standing::Silent => silent.push(group),
                        Standing::Provisioning | Standing::AtRest => {}
                    }
                }
            }
        }
        self.read_nodes(silent)
    }

    /// The workload cluster is asked only during an upgrade.
    fn read_nodes(&mut self, pools: Vec<Group>) -> Result<(), ReadError> {
        let (cluster, current) = (self.cluster, &mut self.current);
        let lead = current
            .version(&Group::ControlPlane)
            .unwrap_or_default()
            .to_owned();
        let is_workers_turn = current.worker_versions().any(|version| version != lead)
            || cluster.is_hook_pending(AfterWorkersUpgrade)
                && !cluster.is_hook_pending(AfterControlPlaneUpgrade);
        if !is_workers_turn
            && lead == cluster.version()
            && !cluster.is_hook_pending(AfterClusterUpgrade)
        {
            return Ok(());
        }
        for pool in pools {
            let nodes = signals::node_names(&current.objects[&pool.main()]);
            let wanted = current.version(&pool).unwrap_or_default();
            let is_upgrading = match self.objects.kubelet_versions(cluster.key(), &nodes)? {
                Some(versions) => versions.iter().any(|version| version != wanted),
                None => {
                    is_workers_turn && wanted == lead && current.unobserved.insert(pool.clone())
                }
            };
            current.upgrading.extend(is_upgrading.then_some(pool));
        }
        Ok(())
    }

    fn read_control_plane(&mut self, object: &Value) -> Result<(), ReadError> {
        let (group, standing) = (
            Group::ControlPlane,
            signals::of_control_plane(object, self.release),
        );
        let standing =
            standing.map_err(|error| ReadError(format!("{}: {error}", Key::of(object))))?;
        self.current.provisioning = standing == Standing::Provisioning;
        self.current
            .upgrading
            .extend((standing == Standing::Upgrading).then_some(Group::ControlPlane));
        if self
            .blueprint
            .is_some_and(|blueprint| blueprint.class.spec.machine_template().is_some())
        {
            self.follow_part(group.slot(Part::Machine), object)?;
            self.read_health_check(&group, object)?;
        }
        Ok(())
    }

    fn read_worker(&mut self, kind: WorkerKind, worker: Arc<Value>) -> Result<Group, ReadError> {
        let name = text(&worker["metadata"]["labels"][kind.name_label()]);
        if name.is_empty() {
            return Err(ReadError(format!(
                "{} lacks the label {}",
                Key::of(&worker),
                kind.name_label()
            )));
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

    fn read_health_check(&mut self, group: &Group, target: &Value) -> Result<(), ReadError> {
        let key = Key {
            group: keys::GROUP.into(),
            kind: "MachineHealthCheck".into(),
            ..Key::of(target)
        };
        let found = self
            .objects
            .get(&key, Some(split_api_version(keys::API_VERSION).1))?;
        self.current
            .objects
            .extend(found.map(|health_check| (group.slot(Part::HealthCheck), health_check)));
        Ok(())
    }

    fn follow_part(&mut self, slot: Slot, holder: &Value) -> Result<(), ReadError> {
        let Some(blueprint) = self.blueprint else {
            return Ok(());
        };
        // A control plane in a file may be at another version, and so another contract, than the class's.
        let contracts = [blueprint.contract, Contract::V1Beta2, Contract::V1Beta1];
        let reference = contracts
            .into_iter()
            .find_map(|contract| json::get(holder, &base::reference_path(&slot, contract)));
        let reference = reference.ok_or_else(|| {
            ReadError(format!(
                "{} has no reference to the {slot}",
                Key::of(holder)
            ))
        })?;
        self.follow(slot, reference, holder).map(drop)
    }

    fn follow(
        &mut self,
        slot: Slot,
        reference: &Value,
        holder: &Value,
    ) -> Result<Option<Arc<Value>>, ReadError> {
        let key = Key::referred_to(reference, &self.cluster.key().namespace);
        // Reading at the class's version makes the object comparable with what the class wants.
        let template = self
            .blueprint
            .and_then(|blueprint| Some(&blueprint.template(self.cluster, &slot)?.reference));
        let template = template.filter(|t| {
            t.group() == key.group && (t.kind == key.kind || t.object_kind() == key.kind)
        });
        let referenced = |problem| {
            ReadError(format!(
                "{key}, to which {} refers, {problem}",
                Key::of(holder)
            ))
        };
        match self
            .objects
            .get(&key, template.map(|template| template.version()))?
        {
            Some(object) if !is_owned(&object) => Err(referenced(format!(
                "is not owned by the topology: it lacks the label {}",
                keys::OWNED
            ))),
            Some(object) => {
                self.current.insert(slot, object.clone());
                Ok(Some(object))
            }
            None if self.missing == Missing::Fail => Err(referenced("is missing".into())),
            None => {
                self.current.names.insert(slot, key.name);
                Ok(None)
            }
        }
    }
}

fn is_owned(object: &Value) -> bool {
    object["metadata"]["labels"].get(keys::OWNED).is_some()
}
