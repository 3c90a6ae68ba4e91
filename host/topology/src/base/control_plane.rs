//! The control plane, its machine template and its health check.

use std::sync::Arc;

use capi_go::duration;
use capi_kinds::Release;
use serde_json::{Value, json};

use super::{Base, Obstacle, reference};
use crate::{
    Contract, Diagnostics, Group, Part, State,
    api::Settings,
    json::{self, strings, text, without_hollow_fields},
    keys, split_api_version,
};

const MACHINE_METADATA: &[&str] = &["spec", "machineTemplate", "metadata"];
const REPLICAS: &[&str] = &["spec", "replicas"];
const ROLLOUT_AFTER: &[&str] = &["spec", "rollout", "after"];
const VERSION: &[&str] = &["spec", "version"];
/// Each as v1beta1 and v1beta2 name it.
const TIMEOUTS: [(&str, &str); 3] = [
    ("nodeDrainTimeout", "nodeDrainTimeoutSeconds"),
    ("nodeVolumeDetachTimeout", "nodeVolumeDetachTimeoutSeconds"),
    ("nodeDeletionTimeout", "nodeDeletionTimeoutSeconds"),
];

fn machine_path(contract: Contract, field: &[&'static str]) -> Vec<&'static str> {
    [
        contract.pick(
            &["spec", "machineTemplate"][..],
            &["spec", "machineTemplate", "spec"],
        ),
        field,
    ]
    .concat()
}

pub(super) fn machine_ref_path(contract: Contract) -> Vec<&'static str> {
    machine_path(contract, &["infrastructureRef"])
}

/// 1.13 writes taints to the v1beta2 place under either contract.
fn taints_path(contract: Contract, release: Release) -> Vec<&'static str> {
    machine_path(
        if release == Release::V1_13 {
            Contract::V1Beta2
        } else {
            contract
        },
        &["taints"],
    )
}

fn timeout_path(contract: Contract, (old, new): (&'static str, &'static str)) -> Vec<&'static str> {
    machine_path(contract, contract.pick(&[old][..], &["deletion", new]))
}

/// The fields that no patch can change once the base control plane has them.
pub(crate) fn owned_fields(release: Release) -> Vec<Vec<&'static str>> {
    let mut paths = [MACHINE_METADATA, REPLICAS, ROLLOUT_AFTER, VERSION]
        .map(<[_]>::to_vec)
        .to_vec();
    for contract in [Contract::V1Beta1, Contract::V1Beta2] {
        paths.extend([
            machine_ref_path(contract),
            machine_path(contract, &["readinessGates"]),
            taints_path(contract, release),
        ]);
        paths.extend(TIMEOUTS.map(|timeout| timeout_path(contract, timeout)));
    }
    paths
}

impl Base<'_> {
    pub(super) fn add_control_plane(&self, state: &mut State) -> Result<(), Diagnostics> {
        let (group, contract) = (Group::ControlPlane, self.blueprint.contract);
        let topology = &self.cluster.spec.topology.control_plane;
        let settings = topology
            .settings
            .over(&self.blueprint.class.spec.control_plane.settings);
        self.add_from_template(group.main(), &settings.metadata, state);
        self.add_from_template(group.slot(Part::Machine), &Default::default(), state);

        let machine_ref = state
            .get(&group.slot(Part::Machine))
            .map(|machine| self.machine_ref(machine));
        if machine_ref.is_some() {
            self.add_health_check(
                &group,
                json!({keys::OWNED: "", keys::CONTROL_PLANE: ""}),
                &settings,
                state,
            );
        }
        let Some(object) = state.get_mut(&group.main()).map(Arc::make_mut) else {
            return Ok(());
        };
        let mut obstacles = Vec::new();
        if machine_ref.is_some() {
            for path in ["labels", "annotations"].map(|field| [MACHINE_METADATA, &[field]].concat())
            {
                obstacles.extend(
                    Obstacle::to_writing(object, &path)
                        .or(Obstacle::to_reading_strings(object, &path)),
                );
            }
            self.set_machine_metadata(object, &settings);
        }

        let mut fields = vec![
            (machine_ref_path(contract), machine_ref),
            (REPLICAS.to_vec(), topology.replicas.map(Value::from)),
            (VERSION.to_vec(), Some(self.progress.version(&group).into())),
            (
                ROLLOUT_AFTER.to_vec(),
                settings.rollout.after().map(Value::from),
            ),
            (
                machine_path(contract, &["readinessGates"]),
                settings.readiness_gates,
            ),
            (
                taints_path(contract, self.blueprint.class.release),
                settings.taints.map(Value::from),
            ),
        ];
        fields.extend(TIMEOUTS.map(|timeout| {
            let seconds = settings.deletion.get(timeout.1).and_then(Value::as_i64);
            (
                timeout_path(contract, timeout),
                seconds.map(|seconds| {
                    contract.pick(
                        duration::format(seconds.saturating_mul(duration::SECOND as i64)).into(),
                        seconds.into(),
                    )
                }),
            )
        }));
        for (path, value) in fields {
            if let Some(value) = value {
                obstacles.extend(Obstacle::to_writing(object, &path));
                json::set(object, &path, value);
            }
        }
        let errors = obstacles
            .into_iter()
            .filter_map(|obstacle| self.obstructed(&group.main(), obstacle));
        errors.collect::<Diagnostics>().check().map(drop)
    }

    fn machine_ref(&self, machine: &Value) -> Value {
        if self.blueprint.contract == Contract::V1Beta2 {
            return reference(machine);
        }
        // The provider moves this reference to newer API versions by itself; writing ours back would fight it.
        let current = self.current.objects.get(&Group::ControlPlane.main());
        let current =
            current.and_then(|object| json::get(object, &machine_ref_path(Contract::V1Beta1)));
        let group = |object: &Value| split_api_version(text(&object["apiVersion"])).0.to_owned();
        let versioned = current.filter(|current| {
            current["kind"] == machine["kind"] && group(current) == group(machine)
        });
        json!({
            "apiVersion": versioned.unwrap_or(machine)["apiVersion"],
            "kind": machine["kind"],
            "name": machine["metadata"]["name"],
            "namespace": self.namespace(),
        })
    }

    fn set_machine_metadata(&self, control_plane: &mut Value, settings: &Settings) {
        let mut metadata = json::get(control_plane, MACHINE_METADATA)
            .cloned()
            .unwrap_or_default();
        let (mut labels, mut annotations) = (
            strings(&metadata["labels"]),
            strings(&metadata["annotations"]),
        );
        labels.extend(settings.metadata.labels.clone());
        labels.extend(self.ownership_labels(&Group::ControlPlane));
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
