//! What exists of a Cluster's topology.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use crate::{
    Blueprint, Cluster, Code, Contract, Desired, Diagnostic, Group, Key, Objects, Part, ReadError, Slot, State,
    WorkerKind, base,
    json::{self, text},
    keys,
    names::Names,
    split_api_version, version,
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
        let mut reader = Reader { blueprint, cluster, objects, missing, current: Self::default() };
        let read =
            reader.read().map_err(|error| format!("cannot read the current state of {}: {error}", cluster.key()));
        read.map_err(|message| Code::Unreadable.error(message).at(cluster.key(), ""))?;
        Ok(reader.current)
    }

    /// The state once `desired` has been applied and every machine has followed.
    pub fn settled(desired: &Desired) -> Self {
        let mut current = Self { is_assumed: true, ..Self::default() };
        for (slot, object) in desired.objects.iter().filter(|(slot, _)| slot.group != Group::Cluster) {
            current.insert(slot.clone(), object.clone());
        }
        current
    }

    pub(crate) fn insert(&mut self, slot: Slot, object: Arc<Value>) {
        self.names.insert(slot.clone(), text(&object["metadata"]["name"]).to_owned());
        self.objects.insert(slot, object);
    }

    pub(crate) fn version(&self, group: &Group) -> Option<&str> {
        let spec = &self.objects.get(&group.main())?["spec"];
        if *group == Group::ControlPlane { &spec["version"] } else { &spec["template"]["spec"]["version"] }.as_str()
    }

    pub(crate) fn workers(&self, kind: WorkerKind) -> impl Iterator<Item = &Group> {
        let groups = self.objects.keys().filter(|slot| slot.part == Part::Main).map(|slot| &slot.group);
        groups.filter(move |group| matches!(group, Group::Worker(of, _) if *of == kind))
    }

    /// Known to be provisioning or upgrading. An object saved without its status says nothing either way.
    pub(crate) fn is_busy(&self, group: &Group) -> bool {
        let has_status = self.objects.get(&group.main()).is_some_and(|object| object.get("status").is_some());
        self.upgrading.contains(group) || *group == Group::ControlPlane && self.provisioning && has_status
    }

    pub fn is_deleting(&self, group: &Group) -> bool {
        self.objects.get(&group.main()).is_some_and(|object| is_deleting(object))
    }
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_paused(object: &Value) -> bool {
    object["spec"]["paused"] == true || object["metadata"]["annotations"].get(keys::PAUSED).is_some()
}

type Machines = BTreeMap<Option<Group>, Vec<Arc<Value>>>;

struct Reader<'a> {
    blueprint: &'a Blueprint,
    cluster: &'a Cluster,
    objects: &'a dyn Objects,
    missing: Missing,
    current: Current,
}

impl Reader<'_> {
    fn read(&mut self) -> Result<(), ReadError> {
        let cluster = self.cluster.object();
        if let Some(reference) = cluster["spec"].get("infrastructureRef") {
            self.follow(Group::Infrastructure.main(), reference, cluster)?;
        }
        if let Some(reference) = cluster["spec"].get("controlPlaneRef")
            && let Some(control_plane) = self.follow(Group::ControlPlane.main(), reference, cluster)?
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
                    machines.entry(Group::of_machine(&machine)).or_default().push(machine);
                }
                workers.into_iter().try_for_each(|worker| self.read_worker(kind, worker, &machines))?;
            }
        }
        Ok(())
    }

    fn read_control_plane(&mut self, object: &Value) -> Result<(), ReadError> {
        let group = Group::ControlPlane;
        let reported = text(&object["status"]["version"]);
        self.current.provisioning = reported.is_empty();
        if !reported.is_empty() {
            let parse =
                |version| version::parse(version).map_err(|error| ReadError(format!("{}: {error}", Key::of(object))));
            if version::is_after(&parse(text(&object["spec"]["version"]))?, &parse(reported)?) {
                self.current.upgrading.insert(group.clone());
            }
        }
        if self.blueprint.class.spec.machine_template().is_some() {
            self.follow_part(group.slot(Part::Machine), object)?;
            self.read_health_check(&group, object)?;
        }
        Ok(())
    }

    fn read_worker(&mut self, kind: WorkerKind, worker: Arc<Value>, machines: &Machines) -> Result<(), ReadError> {
        let name = text(&worker["metadata"]["labels"][kind.name_label()]);
        if name.is_empty() {
            return Err(ReadError(format!("{} lacks the label {}", Key::of(&worker), kind.name_label())));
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
        if kind == WorkerKind::Deployment {
            self.read_health_check(&group, &worker)?;
        }
        let own_machines = machines.get(&Some(group.clone())).into_iter().flatten();
        if is_upgrading(kind, &worker, own_machines.map(|machine| &**machine)) {
            self.current.upgrading.insert(group.clone());
        }
        self.current.insert(group.main(), worker);
        Ok(())
    }

    fn read_health_check(&mut self, group: &Group, target: &Value) -> Result<(), ReadError> {
        let key = Key { group: keys::GROUP.into(), kind: "MachineHealthCheck".into(), ..Key::of(target) };
        let found = self.objects.get(&key, Some(split_api_version(keys::API_VERSION).1))?;
        self.current.objects.extend(found.map(|health_check| (group.slot(Part::HealthCheck), health_check)));
        Ok(())
    }

    fn follow_part(&mut self, slot: Slot, holder: &Value) -> Result<(), ReadError> {
        // A control plane in a file may be at another version, and so another contract, than the class's.
        let contracts = [self.blueprint.contract, Contract::V1Beta2, Contract::V1Beta1];
        let reference =
            contracts.into_iter().find_map(|contract| json::get(holder, &base::reference_path(&slot, contract)));
        let reference =
            reference.ok_or_else(|| ReadError(format!("{} has no reference to the {slot}", Key::of(holder))))?;
        self.follow(slot, reference, holder).map(drop)
    }

    fn follow(&mut self, slot: Slot, reference: &Value, holder: &Value) -> Result<Option<Arc<Value>>, ReadError> {
        let key = Key::referred_to(reference, &self.cluster.key().namespace);
        // Reading at the class's version makes the object comparable with what the class wants.
        let template = self.blueprint.template(self.cluster, &slot).map(|template| &template.reference);
        let template =
            template.filter(|t| t.group() == key.group && (t.kind == key.kind || t.object_kind() == key.kind));
        let referenced = |problem| ReadError(format!("{key}, to which {} refers, {problem}", Key::of(holder)));
        match self.objects.get(&key, template.map(|template| template.version()))? {
            Some(object) if !is_owned(&object) => {
                Err(referenced(format!("is not owned by the topology: it lacks the label {}", keys::OWNED)))
            }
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

/// For a pool, stock asks the workload cluster's Nodes, which takes its kubeconfig Secret. Machines carry the same
/// kubelet versions, and a pool without Machines counts its replicas that are up to date.
fn is_upgrading<'a>(kind: WorkerKind, worker: &Value, machines: impl Iterator<Item = &'a Value>) -> bool {
    let Some(wanted) = worker["spec"]["template"]["spec"]["version"].as_str() else { return false };
    let at = |machine: &'a Value| {
        kind.pick(&machine["spec"]["version"], &machine["status"]["nodeInfo"]["kubeletVersion"]).as_str()
    };
    let versions: Vec<&str> = machines.filter_map(at).collect();
    if kind == WorkerKind::Pool && versions.is_empty() {
        let count = |field: &str| worker["status"][field].as_u64();
        return count("upToDateReplicas").zip(count("replicas")).is_some_and(|(up_to_date, all)| up_to_date < all);
    }
    versions.iter().any(|version| *version != wanted)
}
