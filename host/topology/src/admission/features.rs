//! The fields of a Cluster or class that need a recent release of Cluster API, or one of its feature gates.

use std::collections::{BTreeMap, HashMap};

use capi_kinds::{Release, needs_1_15};
use serde_json::Value;

use crate::{
    WorkerKind,
    diagnostic::Report,
    json::{self, field_path, is_hollow, items},
};

/// A feature gate of Cluster API's core manager. It is displayed under its name there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum FeatureGate {
    ClusterClassInlineTemplates,
    ClusterTopology,
    ClusterTopologyWorkerVersionPinning,
    MachineTaintPropagation,
    #[strum(to_string = "RuntimeSDK")]
    RuntimeSdk,
}

impl FeatureGate {
    /// A gate that is on by default is in beta, and any other of these is in alpha.
    pub fn is_on_by_default(self, release: Release) -> bool {
        let is_beta_in_1_15 = matches!(self, Self::ClusterTopology | Self::MachineTaintPropagation);
        is_beta_in_1_15 && release >= Release::V1_15
    }
}

struct Feature {
    /// Its path below the control plane, a worker or, for the infrastructure cluster's template, a class's `spec`.
    path: &'static [&'static str],
    since: Release,
    gate: Option<FeatureGate>,
}

static FEATURES: [Feature; 7] = [
    Feature {
        path: &["taints"],
        since: Release::V1_13,
        gate: Some(FeatureGate::MachineTaintPropagation),
    },
    Feature {
        path: &["healthCheck", "checks", "unhealthyExpressions"],
        since: Release::V1_15,
        gate: None,
    },
    Feature {
        path: &["version"],
        since: Release::V1_15,
        gate: Some(FeatureGate::ClusterTopologyWorkerVersionPinning),
    },
    inline_template(&["template"]),
    inline_template(&["bootstrap", "template"]),
    inline_template(&["infrastructure", "template"]),
    inline_template(&["machineInfrastructure", "template"]),
];

const fn inline_template(path: &'static [&'static str]) -> Feature {
    Feature {
        path,
        since: Release::V1_15,
        gate: Some(FeatureGate::ClusterClassInlineTemplates),
    }
}

/// A field of an object that uses a feature.
struct Use<'a> {
    feature: &'static Feature,
    pointer: String,
    value: &'a Value,
}

fn uses(object: &Value) -> Vec<Use<'_>> {
    let mut found = Vec::new();
    let mut at = "/spec/topology";
    let mut root = &object["spec"]["topology"];
    if object["kind"] == "ClusterClass" {
        at = "/spec";
        root = &object["spec"];
        add_uses(root, at, &mut found);
    }
    add_uses(
        &root["controlPlane"],
        &format!("{at}/controlPlane"),
        &mut found,
    );
    for kind in WorkerKind::ALL {
        let plural = kind.plural();
        for (index, worker) in items(&root["workers"][plural]).iter().enumerate() {
            add_uses(
                worker,
                &format!("{at}/workers/{plural}/{index}"),
                &mut found,
            );
        }
    }
    found
}

fn add_uses<'a>(part: &'a Value, at: &str, found: &mut Vec<Use<'a>>) {
    for feature in &FEATURES {
        if let Some(value) = json::get(part, feature.path)
            && !is_hollow(value)
        {
            let pointer = format!("{at}/{}", feature.path.join("/"));
            found.push(Use {
                feature,
                pointer,
                value,
            });
        }
    }
}

/// Refuses the fields that the release does not have. Only an API server of a newer release lets them get this far.
pub(crate) fn check_release(object: &Value, release: Release, report: &mut Report<'_>) {
    for used in uses(object) {
        if release < used.feature.since {
            let field = field_path(&used.pointer);
            report.error(used.pointer, format!("{field}: {}", needs_1_15(release)));
        }
    }
}

/// The gates that a write to a Cluster or class needs, each with the pointer to a field that needs it.
///
/// A value that the stored object has already needs none. Otherwise nobody could edit that object, or finish deleting
/// it, after the gate has been turned off.
pub fn gates_needed(old: Option<&Value>, new: &Value) -> BTreeMap<FeatureGate, String> {
    let mut stored = HashMap::<&Value, usize>::new();
    for used in old.map(uses).unwrap_or_default() {
        *stored.entry(used.value).or_default() += 1;
    }
    let mut needed = BTreeMap::new();
    for used in uses(new) {
        // Values are counted and not matched by their pointers, because a worker may move in its list.
        if let Some(count @ 1..) = stored.get_mut(used.value) {
            *count -= 1;
        } else if let Some(gate) = used.feature.gate {
            needed.entry(gate).or_insert(used.pointer);
        }
    }
    needed
}
