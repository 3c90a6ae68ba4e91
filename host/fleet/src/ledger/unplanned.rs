//! What a document that is not planned may still do to machines, judged by its kind.

use capi_topology::{Key, keys};
use serde_json::Value;

use crate::{Action, Edit, HELM_CHART_KIND, Role, references};

const MACHINE_KINDS: [&str; 4] = ["Machine", "MachineDeployment", "MachinePool", "MachineSet"];
const CONTROL_PLANE_GROUP: &str = "controlplane.cluster.x-k8s.io";
/// Add-ons are installed into a workload cluster, and touch neither its topology nor its machines.
const ADDON_GROUP: &str = "addons.cluster.x-k8s.io";

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Risk {
    /// Cluster API or a provider acts on it, or it takes unknown objects with it. That is worth a warning.
    pub(super) bears_on_clusters: bool,
    pub(super) may_roll: bool,
    pub(super) may_remove: bool,
}

impl Risk {
    /// `differs` says whether another document is known to differ.
    pub(super) fn of(
        key: &Key,
        edit: &Edit,
        sides: [Option<&Value>; 2],
        differs: impl Fn(&Key) -> bool,
    ) -> Self {
        if edit.is_handed_over {
            let takes_machines =
                key.is("Cluster") || references::is_namespace(key) || has_machines(key);
            return Self {
                bears_on_clusters: true,
                may_roll: takes_machines,
                may_remove: takes_machines,
            };
        }
        match &edit.role {
            Role::Withheld(inputs) => Self::of_withheld(key, edit, inputs.iter().any(differs)),
            Role::Unread => Self {
                bears_on_clusters: matches!(edit.action, Action::Edited | Action::Deleted),
                ..Self::by_kind(key, edit, sides)
            },
            Role::Ordinary | Role::Followed => Self::by_kind(key, edit, sides),
        }
    }

    /// New ciphertext alone is no rollout, but an edit to what can be read may be one.
    fn of_withheld(key: &Key, edit: &Edit, has_edited_input: bool) -> Self {
        if edit.action == Action::Added {
            return Self::default();
        }
        let is_deleted = edit.action == Action::Deleted;
        let has_edited_spec = edit.fields.iter().any(|field| field.starts_with("spec"));
        let may_remove = key.is("Cluster") && (is_deleted || has_edited_spec);
        let may_roll = may_remove || has_edited_spec || has_edited_input;
        Self {
            bears_on_clusters: may_roll || edit.action != Action::Unknown,
            may_roll,
            may_remove,
        }
    }

    fn by_kind(key: &Key, edit: &Edit, [old, new]: [Option<&Value>; 2]) -> Self {
        // A chart may hold any kind.
        let is_cluster_apis = key.group.ends_with(keys::GROUP) && key.group != ADDON_GROUP
            || key.kind == HELM_CHART_KIND;
        let has_machines = has_machines(key);
        match edit.action {
            Action::Added => Self::default(),
            Action::Unknown => Self {
                bears_on_clusters: has_machines
                    || key.is("Cluster")
                    || references::is_template(key),
                ..Self::default()
            },
            Action::Deleted => Self {
                bears_on_clusters: is_cluster_apis || references::is_namespace(key),
                may_roll: has_machines,
                may_remove: has_machines,
            },
            Action::Edited => {
                let is_module = new.is_some_and(references::is_module);
                let mut spec_fields = edit.fields.iter().filter(|field| field.starts_with("spec"));
                let edits_more_than_size = spec_fields.any(|field| field != "spec.replicas");
                Self {
                    bears_on_clusters: is_cluster_apis || is_module,
                    may_roll: has_machines && edits_more_than_size,
                    may_remove: has_machines && may_shrink(edit, [old, new]),
                }
            }
        }
    }
}

fn has_machines(key: &Key) -> bool {
    MACHINE_KINDS.iter().any(|kind| key.is(kind))
        || key.group == CONTROL_PLANE_GROUP && !references::is_template(key)
        || key.group.ends_with(keys::GROUP) && key.kind.ends_with("MachinePool")
}

fn may_shrink(edit: &Edit, sides: [Option<&Value>; 2]) -> bool {
    if !edit.fields.iter().any(|field| field == "spec.replicas") {
        return false;
    }
    match sides.map(|side| side.and_then(|object| object["spec"]["replicas"].as_u64())) {
        [Some(old), Some(new)] => new < old,
        _ => true,
    }
}
