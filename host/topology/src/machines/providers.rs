//! What the control plane providers other than kubeadm do with a change, and which of their templates may be edited.
//!
//! Each entry follows the provider's source, in the files that its comment names. docs/planning.md shows this table,
//! and tests/topology/control_planes.rs tries it.

use serde_json::Value;

use self::Effect::*;
use super::{Doubt, reason::VERSION, rules::Finding};
use crate::json;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Provider {
    /// The kind of its control plane.
    kind: &'static str,
    /// What a change to each field of the spec does. A field inside an earlier one does not count for a later one, and
    /// a change to any other field may replace the machines.
    fields: &'static [(&'static str, Effect)],
    /// Like the kubeadm control plane, it lets an extension update a machine that it would replace.
    pub(super) asks_extensions: bool,
    /// The kinds of its templates that may be edited, each with the fields that cannot change once they are set.
    editable_templates: &'static [(&'static str, &'static [&'static str])],
}

/// The texts are the reasons that a plan gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    Replaces(&'static str),
    MayReplace(&'static str),
    /// A new version replaces the machines only if the spec's `updateStrategy` says so.
    FollowsUpdateStrategy,
    KeepsMachines,
}

const MACHINE_TEMPLATE: &str = "machine template";
const CONFIG: &str = "config";
const V1BETA1_TEMPLATE_NAME: &str = "machineTemplate.infrastructureRef.name";
const V1BETA2_TEMPLATE_NAME: &str = "machineTemplate.spec.infrastructureRef.name";

/// The contract does not promise that any change replaces a machine, not even a new version.
const BY_CONTRACT: &[(&str, Effect)] = &[
    ("version", MayReplace(VERSION)),
    (V1BETA1_TEMPLATE_NAME, MayReplace(MACHINE_TEMPLATE)),
    (V1BETA2_TEMPLATE_NAME, MayReplace(MACHINE_TEMPLATE)),
    ("machineTemplate", KeepsMachines),
    ("replicas", KeepsMachines),
];

static UNKNOWN: Provider = Provider {
    kind: "",
    fields: BY_CONTRACT,
    asks_extensions: false,
    editable_templates: &[],
};

static PROVIDERS: [Provider; 5] = [
    // rancher/cluster-api-provider-rke2 after v0.25.0: pkg/rke2/machine_filters.go, and the templates' webhooks.
    Provider {
        kind: "RKE2ControlPlane",
        fields: &[
            ("version", Replaces(VERSION)),
            (V1BETA1_TEMPLATE_NAME, Replaces(MACHINE_TEMPLATE)),
            (V1BETA2_TEMPLATE_NAME, Replaces(MACHINE_TEMPLATE)),
            ("serverConfig", Replaces(CONFIG)),
            ("agentConfig", Replaces(CONFIG)),
            ("files", Replaces(CONFIG)),
            ("preRKE2Commands", Replaces(CONFIG)),
            ("postRKE2Commands", Replaces(CONFIG)),
            ("privateRegistriesConfig", Replaces(CONFIG)),
            ("gzipUserData", Replaces(CONFIG)),
            ("machineTemplate", KeepsMachines),
            ("replicas", KeepsMachines),
            ("manifestsConfigMapReference", KeepsMachines),
            ("nodeDrainTimeout", KeepsMachines),
            ("registrationAddress", KeepsMachines),
            ("registrationMethod", KeepsMachines),
            ("remediationStrategy", KeepsMachines),
            ("rolloutStrategy", KeepsMachines),
        ],
        asks_extensions: true,
        editable_templates: &[
            ("RKE2ControlPlaneTemplate", &["registrationMethod"]),
            ("RKE2ConfigTemplate", &[]),
        ],
    },
    // k3s-io/cluster-api-k3s after v0.3.1: pkg/machinefilters/machine_filters.go. No webhook checks an edit.
    Provider {
        kind: "KThreesControlPlane",
        fields: &[
            ("version", Replaces(VERSION)),
            (V1BETA1_TEMPLATE_NAME, Replaces(MACHINE_TEMPLATE)),
            (V1BETA2_TEMPLATE_NAME, Replaces(MACHINE_TEMPLATE)),
            ("kthreesConfigSpec.version", KeepsMachines),
            ("kthreesConfigSpec", Replaces(CONFIG)),
            ("machineTemplate", KeepsMachines),
            ("replicas", KeepsMachines),
            ("remediationStrategy", KeepsMachines),
        ],
        asks_extensions: false,
        editable_templates: &[
            ("KThreesControlPlaneTemplate", &[]),
            ("KThreesConfigTemplate", &[]),
        ],
    },
    // k0sproject/k0smotron after v2.1.0: helper.go and inplace.go in internal/controller/controlplane. Its templates
    // have no webhooks.
    Provider {
        kind: "K0sControlPlane",
        fields: &[
            ("version", FollowsUpdateStrategy),
            (V1BETA1_TEMPLATE_NAME, Replaces(MACHINE_TEMPLATE)),
            (V1BETA2_TEMPLATE_NAME, Replaces(MACHINE_TEMPLATE)),
            ("k0sConfigSpec.k0s", KeepsMachines),
            ("k0sConfigSpec", Replaces(CONFIG)),
            ("machineTemplate", KeepsMachines),
            ("replicas", KeepsMachines),
            ("updateStrategy", KeepsMachines),
        ],
        asks_extensions: false,
        editable_templates: &[
            ("K0sControlPlaneTemplate", &[]),
            ("K0sWorkerConfigTemplate", &[]),
        ],
    },
    // The same project's hosted control plane. It has no machines, but a change may restart its pods.
    Provider {
        kind: "K0smotronControlPlane",
        fields: BY_CONTRACT,
        asks_extensions: false,
        editable_templates: &[("K0smotronControlPlaneTemplate", &[])],
    },
    // clastix/cluster-api-control-plane-provider-kamaji after v0.20.0: kamajicontrolplane_types.go. It is hosted too.
    Provider {
        kind: "KamajiControlPlane",
        fields: BY_CONTRACT,
        asks_extensions: false,
        editable_templates: &[(
            "KamajiControlPlaneTemplate",
            &[
                "dataStoreUsername",
                "network.loadBalancerConfig.loadBalancerClass",
            ],
        )],
    },
];

impl Provider {
    pub(super) fn of(control_plane_kind: &str) -> &'static Self {
        let known = PROVIDERS.iter().find(|it| it.kind == control_plane_kind);
        known.unwrap_or(&UNKNOWN)
    }

    /// Why a machine that was made from one spec is, or may be, outdated under another.
    pub(super) fn why_outdated(&self, made_from: &Value, wanted: &Value) -> Vec<Finding> {
        let mut rest_of_old = made_from.clone();
        let mut rest_of_new = wanted.clone();
        let mut findings = Vec::new();
        for (field, effect) in self.fields {
            let path = Vec::from_iter(field.split('.'));
            let old = json::remove(&mut rest_of_old, &path).unwrap_or_default();
            let new = json::remove(&mut rest_of_new, &path).unwrap_or_default();
            if old != new {
                findings.extend(effect.finding(&old, &new, wanted));
            }
        }
        if rest_of_old != rest_of_new {
            findings.push(Finding {
                reason: "spec",
                doubt: Some(Doubt::Provider),
            });
        }
        // A machine is upgraded in place only if nothing else about it is outdated.
        if let [version, _, ..] = &mut findings[..]
            && version.doubt == Some(Doubt::UpgradedInPlace)
        {
            version.doubt = Some(Doubt::Provider);
        }
        findings
    }
}

impl Effect {
    /// `old` and `new` are the field's values, which differ.
    fn finding(self, old: &Value, new: &Value, spec: &Value) -> Option<Finding> {
        let (reason, doubt) = match self {
            KeepsMachines => return None,
            Replaces(reason) if differs_whatever_the_defaults(old, new) => (reason, None),
            Replaces(reason) | MayReplace(reason) => (reason, Some(Doubt::Provider)),
            FollowsUpdateStrategy => match json::text(&spec["updateStrategy"]) {
                "Recreate" | "RecreateDeleteFirst" => (VERSION, None),
                _ => (VERSION, Some(Doubt::UpgradedInPlace)),
            },
        };
        Some(Finding { reason, doubt })
    }
}

/// A value that only one side has could be the provider's default written out, unless it is a list with entries.
fn differs_whatever_the_defaults(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(_), _) | (_, Value::Object(_)) => {
            let mut fields = json::fields(old).chain(json::fields(new));
            fields.any(|(key, _)| differs_whatever_the_defaults(&old[key], &new[key]))
        }
        (Value::Null, only) | (only, Value::Null) => !json::items(only).is_empty(),
        _ => old != new,
    }
}

/// If templates of this kind may be edited, the fields of their inner spec that cannot change once they are set.
/// Returns `None` for any other kind.
pub fn fixed_fields_of_editable(template_kind: &str) -> Option<&'static [&'static str]> {
    let mut templates = PROVIDERS.iter().flat_map(|it| it.editable_templates);
    let (_, fixed_fields) = templates.find(|(kind, _)| *kind == template_kind)?;
    Some(fixed_fields)
}
