//! The control plane, its machine template and its health check.

use std::sync::Arc;

use capi_go::duration;
use capi_kinds::{Backport, Release};
use serde_json::{Value, json};

use super::{Base, Obstacle, reference};
use crate::{
    Contract, Diagnostics, Group, Part, State,
    api::{ObjectMeta, Settings},
    json::{self, strings, without_hollow_fields},
    keys,
    view::Object,
};

const MACHINE_METADATA: &[&str] = &["spec", "machineTemplate", "metadata"];
const REPLICAS: &[&str] = &["spec", "replicas"];
const ROLLOUT_AFTER: &[&str] = &["spec", "rollout", "after"];
const VERSION: &[&str] = &["spec", "version"];

/// A timeout for deleting a machine, by its name under each contract.
struct Timeout {
    v1beta1: &'static str,
    v1beta2: &'static str,
}

const TIMEOUTS: [Timeout; 3] = [
    Timeout {
        v1beta1: "nodeDrainTimeout",
        v1beta2: "nodeDrainTimeoutSeconds",
    },
    Timeout {
        v1beta1: "nodeVolumeDetachTimeout",
        v1beta2: "nodeVolumeDetachTimeoutSeconds",
    },
    Timeout {
        v1beta1: "nodeDeletionTimeout",
        v1beta2: "nodeDeletionTimeoutSeconds",
    },
];

/// The path of a field of the control plane's `machineTemplate`, which v1beta2 puts one level deeper.
fn machine_path(contract: Contract, field: &[&'static str]) -> Vec<&'static str> {
    let mut path = vec!["spec", "machineTemplate"];
    if contract == Contract::V1Beta2 {
        path.push("spec");
    }
    path.extend_from_slice(field);
    path
}

pub(super) fn machine_ref_path(contract: Contract) -> Vec<&'static str> {
    machine_path(contract, &["infrastructureRef"])
}

fn taints_path(contract: Contract, release: Release) -> Vec<&'static str> {
    // Before this change, taints went to the v1beta2 place under either contract.
    if !release.has(Backport::TaintsFollowContract) {
        return machine_path(Contract::V1Beta2, &["taints"]);
    }
    machine_path(contract, &["taints"])
}

impl Timeout {
    fn path(&self, contract: Contract) -> Vec<&'static str> {
        match contract {
            Contract::V1Beta1 => machine_path(contract, &[self.v1beta1]),
            Contract::V1Beta2 => machine_path(contract, &["deletion", self.v1beta2]),
        }
    }

    /// v1beta1 has a duration such as `5m0s`, and v1beta2 a number of seconds.
    fn value(&self, settings: &Settings, contract: Contract) -> Option<Value> {
        let seconds = settings.deletion.get(self.v1beta2)?.as_i64()?;
        if contract == Contract::V1Beta2 {
            return Some(seconds.into());
        }
        let nanoseconds = seconds.saturating_mul(duration::SECOND as i64);
        Some(duration::format(nanoseconds).into())
    }
}

/// The fields that no patch can change once the base control plane has them.
pub(crate) fn owned_fields(release: Release) -> Vec<Vec<&'static str>> {
    let mut paths = Vec::new();
    for path in [MACHINE_METADATA, REPLICAS, ROLLOUT_AFTER, VERSION] {
        paths.push(path.to_vec());
    }
    for contract in [Contract::V1Beta1, Contract::V1Beta2] {
        paths.push(machine_ref_path(contract));
        paths.push(machine_path(contract, &["readinessGates"]));
        paths.push(taints_path(contract, release));
        for timeout in &TIMEOUTS {
            paths.push(timeout.path(contract));
        }
    }
    paths
}

impl Base<'_> {
    pub(super) fn add_control_plane(&self, state: &mut State) -> Result<(), Diagnostics> {
        let group = Group::ControlPlane;
        let class_settings = &self.blueprint.class.spec.control_plane.settings;
        let cluster_settings = &self.cluster.spec.topology.control_plane.settings;
        let settings = cluster_settings.over(class_settings, self.blueprint.class.release);
        self.add_from_template(group.main(), &settings.metadata, state);
        self.add_from_template(group.slot(Part::Machine), &ObjectMeta::default(), state);

        let machine_template = state.get(&group.slot(Part::Machine));
        let machine_ref = machine_template.map(|template| self.machine_ref(template));
        let has_machines = machine_ref.is_some();
        if has_machines {
            let selector = json!({keys::OWNED: "", keys::CONTROL_PLANE: ""});
            self.add_health_check(&group, selector, &settings, state);
        }

        let Some(object) = state.get_mut(&group.main()).map(Arc::make_mut) else {
            return Ok(());
        };
        let mut obstacles = Vec::new();
        if has_machines {
            obstacles.extend(machine_metadata_obstacles(object));
            self.set_machine_metadata(object, &settings);
        }
        obstacles.extend(self.set_owned_fields(object, machine_ref, &settings));

        let mut errors = Diagnostics::default();
        for obstacle in obstacles {
            if let Some(error) = self.template_error(&group.main(), obstacle) {
                errors.push(error);
            }
        }
        errors.check()?;
        Ok(())
    }

    /// Sets the fields that come from the Cluster and its class, and returns what stood in their way.
    fn set_owned_fields(
        &self,
        control_plane: &mut Value,
        machine_ref: Option<Value>,
        settings: &Settings,
    ) -> Vec<Obstacle> {
        let contract = self.blueprint.contract;
        let release = self.blueprint.class.release;
        let replicas = self.cluster.spec.topology.control_plane.replicas;
        let version = self.progress.version(&Group::ControlPlane);

        let mut obstacles = Vec::new();
        let mut set = |path: &[&str], value: Option<Value>| {
            if let Some(value) = value {
                obstacles.extend(Obstacle::to_writing(control_plane, path));
                json::set(control_plane, path, value);
            }
        };
        set(&machine_ref_path(contract), machine_ref);
        set(REPLICAS, replicas.map(Value::from));
        set(VERSION, Some(version.into()));
        set(ROLLOUT_AFTER, settings.rollout.after().map(Value::from));
        let readiness_gates = settings.readiness_gates.clone();
        set(
            &machine_path(contract, &["readinessGates"]),
            readiness_gates,
        );
        let taints = settings.taints.clone().map(Value::from);
        set(&taints_path(contract, release), taints);
        for timeout in &TIMEOUTS {
            set(&timeout.path(contract), timeout.value(settings, contract));
        }
        obstacles
    }

    /// The control plane's reference to its machine template.
    fn machine_ref(&self, template: &Value) -> Value {
        if self.blueprint.contract == Contract::V1Beta2 {
            return reference(template);
        }
        // The provider moves this reference to newer API versions by itself, and writing ours back would undo that.
        let mut api_version = &template["apiVersion"];
        if let Some(control_plane) = self.current.objects.get(&Group::ControlPlane.main())
            && let Some(existing) = json::get(control_plane, &machine_ref_path(Contract::V1Beta1))
            && Object(existing).kind() == Object(template).kind()
            && Object(existing).api_group() == Object(template).api_group()
        {
            api_version = &existing["apiVersion"];
        }
        json!({
            "apiVersion": api_version,
            "kind": Object(template).kind(),
            "name": Object(template).name(),
            "namespace": self.namespace(),
        })
    }

    fn set_machine_metadata(&self, control_plane: &mut Value, settings: &Settings) {
        let mut metadata = json::get(control_plane, MACHINE_METADATA)
            .cloned()
            .unwrap_or_default();
        let mut labels = strings(&metadata["labels"]);
        labels.extend(settings.metadata.labels.clone());
        labels.extend(self.ownership_labels(&Group::ControlPlane));
        let mut annotations = strings(&metadata["annotations"]);
        annotations.extend(settings.metadata.annotations.clone());
        json::set(&mut metadata, &["labels"], json!(labels));
        json::set(&mut metadata, &["annotations"], json!(annotations));
        json::set(
            control_plane,
            MACHINE_METADATA,
            without_hollow_fields(metadata),
        );
    }
}

/// What keeps the labels and annotations for its machines from being merged into a control plane.
fn machine_metadata_obstacles(control_plane: &Value) -> Vec<Obstacle> {
    let mut obstacles = Vec::new();
    for field in ["labels", "annotations"] {
        let path = [MACHINE_METADATA, &[field]].concat();
        let obstacle = Obstacle::to_writing(control_plane, &path)
            .or_else(|| Obstacle::to_reading_strings(control_plane, &path));
        if let Some(obstacle) = obstacle {
            obstacles.push(obstacle);
        }
    }
    obstacles
}
