//! Where each field of v1beta1 went in v1beta2. Fields that are not named here stayed where they were.

/// A field's old and new path, both relative to a [`Scope`].
pub(crate) struct Move {
    pub(super) from: &'static str,
    pub(super) to: &'static str,
    pub(super) change: Change,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    None,
    /// v1beta2 has no such field.
    Removed,
    /// A Go duration becomes whole seconds.
    Seconds,
    /// An object reference keeps its `apiVersion`, `kind` and `name`.
    TemplateRef,
    /// An object reference keeps its `kind` and `name`, and the group of its `apiVersion`.
    GroupRef,
    /// v1beta1 cannot tell `false` or 0 from unset.
    ZeroIsUnset,
    /// v1beta1 cannot tell unset from 0.
    UnsetIsZero,
    /// A map of failure domains becomes a list, each with its `name`.
    FailureDomains,
    /// A map of command-line arguments becomes a list of `name` and `value`, sorted by name.
    Arguments,
}

/// A path, in which `*` is every item of a list, and the moves within each object there. Scopes apply in order, so a
/// path uses the names that earlier scopes have already given.
pub(crate) type Scope = (&'static str, &'static [Move]);

pub(crate) const fn changed(from: &'static str, to: &'static str, change: Change) -> Move {
    Move { from, to, change }
}

pub(crate) const fn moved(from: &'static str, to: &'static str) -> Move {
    changed(from, to, Change::None)
}

pub(crate) const fn in_place(path: &'static str, change: Change) -> Move {
    changed(path, path, change)
}

pub(crate) const fn removed(path: &'static str) -> Move {
    in_place(path, Change::Removed)
}

const DELETION: &[Move] = &[
    changed(
        "nodeDrainTimeout",
        "deletion/nodeDrainTimeoutSeconds",
        Change::Seconds,
    ),
    changed(
        "nodeVolumeDetachTimeout",
        "deletion/nodeVolumeDetachTimeoutSeconds",
        Change::Seconds,
    ),
    changed(
        "nodeDeletionTimeout",
        "deletion/nodeDeletionTimeoutSeconds",
        Change::Seconds,
    ),
];
const HEALTH_CHECK: &[Move] = &[moved("machineHealthCheck", "healthCheck")];
const HEALTH_CHECK_FIELDS: &[Move] = &[
    moved("enable", "enabled"),
    moved("unhealthyConditions", "checks/unhealthyNodeConditions"),
    moved(
        "unhealthyMachineConditions",
        "checks/unhealthyMachineConditions",
    ),
    changed(
        "nodeStartupTimeout",
        "checks/nodeStartupTimeoutSeconds",
        Change::Seconds,
    ),
    moved(
        "maxUnhealthy",
        "remediation/triggerIf/unhealthyLessThanOrEqualTo",
    ),
    moved("unhealthyRange", "remediation/triggerIf/unhealthyInRange"),
    changed(
        "remediationTemplate",
        "remediation/templateRef",
        Change::TemplateRef,
    ),
];
const CONDITION: &[Move] = &[changed("timeout", "timeoutSeconds", Change::Seconds)];
const MAX_IN_FLIGHT: &[Move] = &[moved(
    "strategy/remediation/maxInFlight",
    "healthCheck/remediation/maxInFlight",
)];
const STRATEGY: &[Move] = &[
    moved("strategy/rollingUpdate/deletePolicy", "deletion/order"),
    moved("strategy", "rollout/strategy"),
];
const NAMING: &[Move] = &[moved("namingStrategy", "naming")];
const TEMPLATE: &[Move] = &[changed("ref", "templateRef", Change::TemplateRef)];
const WORKER_TEMPLATE: &[Move] = &[
    moved("template/metadata", "metadata"),
    changed(
        "template/bootstrap/ref",
        "bootstrap/templateRef",
        Change::TemplateRef,
    ),
    changed(
        "template/infrastructure/ref",
        "infrastructure/templateRef",
        Change::TemplateRef,
    ),
];
const VARIABLE: &[Move] = &[removed("definitionFrom")];
const MACHINE_TEMPLATE: &[Move] = &[
    moved("minReadySeconds", "template/spec/minReadySeconds"),
    in_place("template/spec/infrastructureRef", Change::GroupRef),
    in_place("template/spec/bootstrap/configRef", Change::GroupRef),
];
const STATUS_CONDITIONS: &[Move] = &[
    moved("conditions", "deprecated/v1beta1/conditions"),
    moved("v1beta2/conditions", "conditions"),
];
const STATUS_FAILURE: &[Move] = &[
    moved("failureReason", "deprecated/v1beta1/failureReason"),
    moved("failureMessage", "deprecated/v1beta1/failureMessage"),
    changed(
        "infrastructureReady",
        "initialization/infrastructureProvisioned",
        Change::ZeroIsUnset,
    ),
];
const STATUS_REPLICAS: &[Move] = &[
    in_place("replicas", Change::UnsetIsZero),
    moved("v1beta2/readyReplicas", "readyReplicas"),
    moved("v1beta2/availableReplicas", "availableReplicas"),
    moved("v1beta2/upToDateReplicas", "upToDateReplicas"),
];
const STATUS_CLEANUP: &[Move] = &[
    removed("v1beta2"),
    in_place("observedGeneration", Change::ZeroIsUnset),
];

const CLUSTER: &[Scope] = &[
    (
        "spec",
        &[
            in_place("paused", Change::ZeroIsUnset),
            in_place("clusterNetwork/apiServerPort", Change::ZeroIsUnset),
            in_place("controlPlaneEndpoint/port", Change::ZeroIsUnset),
            in_place("infrastructureRef", Change::GroupRef),
            in_place("controlPlaneRef", Change::GroupRef),
        ],
    ),
    (
        "spec/topology",
        &[
            moved("class", "classRef/name"),
            moved("classNamespace", "classRef/namespace"),
            removed("rolloutAfter"),
        ],
    ),
    ("spec/topology/variables/*", VARIABLE),
    ("spec/topology/controlPlane/variables/overrides/*", VARIABLE),
    (
        "spec/topology/workers/machineDeployments/*/variables/overrides/*",
        VARIABLE,
    ),
    (
        "spec/topology/workers/machinePools/*/variables/overrides/*",
        VARIABLE,
    ),
    (
        "status",
        &[
            changed(
                "controlPlaneReady",
                "initialization/controlPlaneInitialized",
                Change::ZeroIsUnset,
            ),
            in_place("failureDomains", Change::FailureDomains),
            moved("v1beta2/controlPlane", "controlPlane"),
            moved("v1beta2/workers", "workers"),
        ],
    ),
    ("status", STATUS_FAILURE),
];

const CLUSTER_CLASS: &[Scope] = &[
    (
        "spec",
        &[moved(
            "infrastructureNamingStrategy",
            "infrastructure/naming",
        )],
    ),
    ("spec/infrastructure", TEMPLATE),
    ("spec/controlPlane", TEMPLATE),
    ("spec/controlPlane", NAMING),
    ("spec/controlPlane/machineInfrastructure", TEMPLATE),
    ("spec/workers/machineDeployments/*", WORKER_TEMPLATE),
    ("spec/workers/machineDeployments/*", NAMING),
    ("spec/workers/machinePools/*", WORKER_TEMPLATE),
    ("spec/workers/machinePools/*", NAMING),
    (
        "spec/variables/*",
        &[moved("metadata", "deprecatedV1Beta1Metadata")],
    ),
    (
        "spec/patches/*/external",
        &[
            moved("generateExtension", "generatePatchesExtension"),
            moved("validateExtension", "validateTopologyExtension"),
        ],
    ),
    (
        "spec/patches/*/definitions/*/selector/matchResources",
        &[
            in_place("controlPlane", Change::ZeroIsUnset),
            in_place("infrastructureCluster", Change::ZeroIsUnset),
        ],
    ),
    (
        "status/variables/*",
        &[in_place("definitionsConflict", Change::ZeroIsUnset)],
    ),
    (
        "status/variables/*/definitions/*",
        &[moved("metadata", "deprecatedV1Beta1Metadata")],
    ),
];

const MACHINE_DEPLOYMENT: &[Scope] = &[
    (
        "spec",
        &[
            in_place("paused", Change::ZeroIsUnset),
            moved("strategy/remediation", "remediation"),
            moved("rolloutAfter", "rollout/after"),
            moved("machineNamingStrategy", "machineNaming"),
            removed("revisionHistoryLimit"),
            removed("progressDeadlineSeconds"),
        ],
    ),
    ("spec", STRATEGY),
    ("spec", MACHINE_TEMPLATE),
    ("spec/template/spec", DELETION),
    (
        "status",
        &[
            changed(
                "updatedReplicas",
                "deprecated/v1beta1/updatedReplicas",
                Change::UnsetIsZero,
            ),
            changed(
                "readyReplicas",
                "deprecated/v1beta1/readyReplicas",
                Change::UnsetIsZero,
            ),
            changed(
                "availableReplicas",
                "deprecated/v1beta1/availableReplicas",
                Change::UnsetIsZero,
            ),
            changed(
                "unavailableReplicas",
                "deprecated/v1beta1/unavailableReplicas",
                Change::UnsetIsZero,
            ),
        ],
    ),
    ("status", STATUS_REPLICAS),
];

const MACHINE_POOL: &[Scope] = &[
    ("spec", MACHINE_TEMPLATE),
    ("spec/template/spec", DELETION),
    (
        "status",
        &[
            changed(
                "bootstrapReady",
                "initialization/bootstrapDataSecretCreated",
                Change::ZeroIsUnset,
            ),
            changed(
                "readyReplicas",
                "deprecated/v1beta1/readyReplicas",
                Change::ZeroIsUnset,
            ),
            changed(
                "availableReplicas",
                "deprecated/v1beta1/availableReplicas",
                Change::ZeroIsUnset,
            ),
            changed(
                "unavailableReplicas",
                "deprecated/v1beta1/unavailableReplicas",
                Change::ZeroIsUnset,
            ),
        ],
    ),
    ("status", STATUS_FAILURE),
    ("status", STATUS_REPLICAS),
];

const MACHINE_HEALTH_CHECK: &[Scope] = &[(
    "status",
    &[
        in_place("expectedMachines", Change::ZeroIsUnset),
        in_place("currentHealthy", Change::ZeroIsUnset),
        in_place("remediationsAllowed", Change::ZeroIsUnset),
    ],
)];

/// Every scope of a kind, in order, or `None` for a kind that is not converted.
pub(super) fn scopes(kind: &str) -> Option<Vec<(String, &'static [Move])>> {
    let own_scopes = match kind {
        "Cluster" => CLUSTER,
        "ClusterClass" => CLUSTER_CLASS,
        "MachineDeployment" => MACHINE_DEPLOYMENT,
        "MachinePool" => MACHINE_POOL,
        "MachineHealthCheck" => MACHINE_HEALTH_CHECK,
        _ => return None,
    };
    let mut scopes = Vec::new();
    for &(path, moves) in own_scopes {
        scopes.push((path.to_owned(), moves));
    }
    scopes.push(("status".to_owned(), STATUS_CONDITIONS));
    scopes.push(("status".to_owned(), STATUS_CLEANUP));
    match kind {
        "Cluster" => scopes.extend(machines("spec/topology")),
        "ClusterClass" => scopes.extend(machines("spec")),
        "MachineHealthCheck" => scopes.extend(health_check("spec")),
        _ => {}
    }
    Some(scopes)
}

/// The control plane and workers, which a class and a topology describe alike.
fn machines(parent: &str) -> Vec<(String, &'static [Move])> {
    let control_plane = format!("{parent}/controlPlane");
    let deployments = format!("{parent}/workers/machineDeployments/*");
    let mut scopes = vec![(format!("{parent}/workers/machinePools/*"), DELETION)];
    for owner in [&control_plane, &deployments] {
        scopes.extend([(owner.clone(), DELETION), (owner.clone(), HEALTH_CHECK)]);
        scopes.extend(health_check(&format!("{owner}/healthCheck")));
    }
    scopes.extend([
        (deployments.clone(), MAX_IN_FLIGHT),
        (deployments, STRATEGY),
    ]);
    scopes
}

fn health_check(path: &str) -> [(String, &'static [Move]); 3] {
    [
        (path.to_owned(), HEALTH_CHECK_FIELDS),
        (
            format!("{path}/checks/unhealthyNodeConditions/*"),
            CONDITION,
        ),
        (
            format!("{path}/checks/unhealthyMachineConditions/*"),
            CONDITION,
        ),
    ]
}
