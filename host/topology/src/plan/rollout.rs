//! Which changes replace machines.

use serde_json::Value;

use super::{Action, Change};
use crate::{Current, Group, Part, WorkerKind, json};

/// The machines of one control plane, deployment or pool are replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollout {
    pub group: Group,
    /// Otherwise it is up to the provider.
    pub is_certain: bool,
    pub machines: u64,
    pub reasons: Vec<&'static str>,
    /// How many separate writes each start a rollout.
    pub times: usize,
    /// Groups of the same wave start together, after those of the wave before.
    pub wave: usize,
}

const VERSION: &str = "version";

/// Fields of a MachineDeployment or MachinePool whose change means new machines.
const WORKER_FIELDS: &[(&str, &str)] = &[
    ("/spec/template/spec/version", VERSION),
    ("/spec/template/spec/infrastructureRef", "machine template"),
    ("/spec/template/spec/bootstrap", "bootstrap template"),
    ("/spec/template/spec/failureDomain", "failure domain"),
    ("/spec/failureDomains", "failure domains"),
    ("/spec/rollout/after", "rollout.after"),
];
const CONTROL_PLANE_FIELDS: &[(&str, &str)] = &[
    ("/spec/version", VERSION),
    ("/spec/machineTemplate/infrastructureRef", "machine template"),
    ("/spec/machineTemplate/spec/infrastructureRef", "machine template"),
    ("/spec/kubeadmConfigSpec", "kubeadm config"),
    ("/spec/rollout/after", "rollout.after"),
    ("/spec/rolloutAfter", "rollout.after"),
];
/// The contract has these pass to existing machines, and the kubeadm control plane updates CoreDNS by itself.
const CONTROL_PLANE_IN_PLACE: &[&str] =
    &["/spec/replicas", "/spec/machineTemplate", "/spec/kubeadmConfigSpec/clusterConfiguration/dns"];

/// The reasons for which an action replaces machines, each with whether it is certain to.
pub(super) fn causes(action: &Action, current: &Current) -> Vec<(&'static str, bool)> {
    let (Change::Update, Some(difference), Some(desired)) = (action.change, &action.difference, &action.desired) else {
        return Vec::new();
    };
    let changed = changed_leaves(&difference.before["spec"], &difference.after["spec"]);
    let reason = |fields: &[(&str, &'static str)], pointer: &str| {
        fields.iter().find(|(field, _)| json::below(pointer, field).is_some()).map(|(_, reason)| *reason)
    };
    let cause = |pointer: &String| match (&action.slot.group, action.slot.part) {
        (Group::Worker(kind, _), Part::Main) => {
            Some((reason(WORKER_FIELDS, pointer)?, *kind == WorkerKind::Deployment))
        }
        (Group::Worker(WorkerKind::Pool, _), Part::Bootstrap) => Some(("bootstrap config", false)),
        (Group::Worker(WorkerKind::Pool, _), Part::Machine) => Some(("infrastructure", false)),
        (Group::ControlPlane, Part::Main) => {
            let is_kubeadm = desired["kind"] == "KubeadmControlPlane";
            let is_in_place = CONTROL_PLANE_IN_PLACE.iter().any(|field| json::below(pointer, field).is_some());
            match reason(CONTROL_PLANE_FIELDS, pointer) {
                Some("kubeadm config") | None if is_in_place => None,
                Some(reason) => {
                    Some((reason, is_kubeadm || reason == VERSION && machines(&Group::ControlPlane, current) > 0))
                }
                None => (!is_kubeadm).then_some(("spec", false)),
            }
        }
        _ => None,
    };
    changed.iter().filter_map(cause).collect()
}

/// Down to the leaves, so that a field counts the same whether or not its parent existed.
fn changed_leaves(before: &Value, after: &Value) -> Vec<String> {
    let leaves = |pointer: String| {
        let sides = [before, after].into_iter().filter_map(|side| side.pointer(&pointer));
        sides.flat_map(|side| json::leaves(side, &format!("/spec{pointer}"))).map(|(leaf, _)| leaf).collect::<Vec<_>>()
    };
    json::differences(before, after, "").into_iter().flat_map(leaves).collect()
}

/// How many machines a group has. A hosted control plane has none.
pub(super) fn machines(group: &Group, current: &Current) -> u64 {
    let has_machines = matches!(group, Group::Worker(..)) || current.objects.contains_key(&group.slot(Part::Machine));
    let main = current.objects.get(&group.main()).filter(|_| has_machines);
    main.map_or(0, |main| main["spec"]["replicas"].as_u64().or(main["status"]["replicas"].as_u64()).unwrap_or(1))
}
