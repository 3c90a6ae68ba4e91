//! Where each field of kubeadm's v1beta1 went in v1beta2. Fields that are not named here stayed where they were.

use crate::convert::moves::{Change, Move, Scope, changed, in_place, moved, removed};

pub(super) const HEALTH_CHECK_SECONDS: &str = "controlPlaneComponentHealthCheckSeconds";

const CLUSTER_CONFIGURATION: &[Move] = &[
    removed("clusterName"),
    removed("kubernetesVersion"),
    removed("networking"),
    in_place("etcd/local/extraArgs", Change::Arguments),
    in_place("apiServer/extraArgs", Change::Arguments),
    in_place("controllerManager/extraArgs", Change::Arguments),
    in_place("scheduler/extraArgs", Change::Arguments),
];
const TYPE: &[Move] = &[removed("apiVersion"), removed("kind")];
const NODE: &[Move] = &[in_place("kubeletExtraArgs", Change::Arguments)];
const ENDPOINT: &[Move] = &[in_place("bindPort", Change::ZeroIsUnset)];
const VOLUME: &[Move] = &[in_place("readOnly", Change::ZeroIsUnset)];
const DISCOVERY: &[Move] = &[
    in_place(
        "bootstrapToken/unsafeSkipCAVerification",
        Change::ZeroIsUnset,
    ),
    in_place(
        "file/kubeConfig/cluster/insecureSkipTLSVerify",
        Change::ZeroIsUnset,
    ),
    in_place(
        "file/kubeConfig/user/exec/provideClusterInfo",
        Change::ZeroIsUnset,
    ),
];

/// Relative to a KubeadmConfigSpec. The empty path is the config itself.
pub(super) const CONFIG: &[Scope] = &[
    (
        "",
        &[
            removed("useExperimentalRetryJoin"),
            in_place("ignition/containerLinuxConfig/strict", Change::ZeroIsUnset),
            changed(
                "clusterConfiguration/apiServer/timeoutForControlPlane",
                "initConfiguration/timeouts/controlPlaneComponentHealthCheckSeconds",
                Change::Seconds,
            ),
            changed(
                "joinConfiguration/discovery/timeout",
                "joinConfiguration/timeouts/tlsBootstrapSeconds",
                Change::Seconds,
            ),
        ],
    ),
    ("clusterConfiguration", TYPE),
    ("clusterConfiguration", CLUSTER_CONFIGURATION),
    ("clusterConfiguration/apiServer/extraVolumes/*", VOLUME),
    (
        "clusterConfiguration/controllerManager/extraVolumes/*",
        VOLUME,
    ),
    ("clusterConfiguration/scheduler/extraVolumes/*", VOLUME),
    ("initConfiguration", TYPE),
    ("initConfiguration/nodeRegistration", NODE),
    ("initConfiguration/localAPIEndpoint", ENDPOINT),
    (
        "initConfiguration/bootstrapTokens/*",
        &[changed("ttl", "ttlSeconds", Change::Seconds)],
    ),
    ("joinConfiguration", TYPE),
    ("joinConfiguration/nodeRegistration", NODE),
    ("joinConfiguration/controlPlane/localAPIEndpoint", ENDPOINT),
    ("joinConfiguration/discovery", DISCOVERY),
    ("files/*", &[in_place("append", Change::ZeroIsUnset)]),
];

/// Relative to the spec of a control plane, or to the one in its template.
pub(super) const CONTROL_PLANE: &[Scope] = &[
    (
        "",
        &[
            moved("rolloutBefore", "rollout/before"),
            moved("rolloutAfter", "rollout/after"),
            moved("rolloutStrategy", "rollout/strategy"),
            moved("remediationStrategy", "remediation"),
            moved("machineNamingStrategy", "machineNaming"),
            in_place("rollout/before/certificatesExpiryDays", Change::ZeroIsUnset),
        ],
    ),
    (
        "remediation",
        &[
            changed(
                "minHealthyPeriod",
                "minHealthyPeriodSeconds",
                Change::Seconds,
            ),
            changed("retryPeriod", "retryPeriodSeconds", Change::Seconds),
            in_place("retryPeriodSeconds", Change::ZeroIsUnset),
        ],
    ),
    (
        "machineTemplate",
        &[
            changed(
                "infrastructureRef",
                "spec/infrastructureRef",
                Change::GroupRef,
            ),
            moved("readinessGates", "spec/readinessGates"),
            moved("taints", "spec/taints"),
            changed(
                "nodeDrainTimeout",
                "spec/deletion/nodeDrainTimeoutSeconds",
                Change::Seconds,
            ),
            changed(
                "nodeVolumeDetachTimeout",
                "spec/deletion/nodeVolumeDetachTimeoutSeconds",
                Change::Seconds,
            ),
            changed(
                "nodeDeletionTimeout",
                "spec/deletion/nodeDeletionTimeoutSeconds",
                Change::Seconds,
            ),
        ],
    ),
];
