//! Objects that are at one API version before a change and at another after it.
//!
//! We convert kubeadm's kinds as their webhooks do, so those are compared in one version. Only its provider can convert
//! any other kind.

use std::collections::{BTreeMap, BTreeSet};

use capi_kinds::kubeadm;
use serde_json::Value;

use super::same_spec::{STRATEGY, drop_default_strategy, is_same_spec};
use crate::{
    Code, Current, Desired, Diagnostic, Diagnostics, Doubt, Group, Trigger, Turnover, json,
    machines::PossibleRollout, view::Object,
};

const MACHINE_REF_IN_V1BETA1: &str = "/spec/machineTemplate/infrastructureRef";

/// `object` at the API version of `model`, which is the same object at another time. `None` if it is at that version
/// already, if it is not kubeadm's, or if that version cannot hold all that it says.
pub(super) fn converted_like(object: &Value, model: &Value) -> Option<Value> {
    if object["apiVersion"] == model["apiVersion"] {
        return None;
    }
    let canonical = kubeadm::canonical(object)?;
    let mut converted = kubeadm::read_as(&canonical, Object(model).version())?;
    if let Some(Value::Object(reference)) = converted.pointer_mut(MACHINE_REF_IN_V1BETA1) {
        let in_model = model.pointer(MACHINE_REF_IN_V1BETA1)?;
        reference.remove("apiGroup");
        for field in ["apiVersion", "namespace"] {
            reference.insert(field.into(), in_model[field].clone());
        }
    }
    // A control plane keeps the default strategy although v1beta2 leaves it out, so a diff must not show it going.
    if json::get(model, STRATEGY).is_none() {
        drop_default_strategy(&mut converted, STRATEGY);
    }
    is_same_spec(object, &converted).then_some(converted)
}

/// An object that moves to another API version and cannot be converted here can look changed when it is not.
pub(super) fn allow_for_conversion(
    start: &Current,
    end: &Current,
    machines: &mut Turnover,
    warnings: &mut Diagnostics,
) {
    let mut groups = BTreeSet::new();
    for (slot, old) in &start.objects {
        let Some(new) = end.objects.get(slot) else {
            continue;
        };
        let kind = Object(new).kind();
        let old_version = &old["apiVersion"];
        let new_version = &new["apiVersion"];
        if Object(old).kind() != kind || old_version == new_version {
            continue;
        }
        if converted_like(old, new).is_some() {
            continue;
        }
        groups.insert(&slot.group);
        if kubeadm::is_own_kind(new) && Object(new).version() == "v1beta1" {
            warnings.push(lossy_move_warning(kind));
            continue;
        }
        let message = format!(
            "{kind} moves from {old_version} to {new_version}; without its provider's conversion, equal content can look changed"
        );
        let help = "plan against the API server with --live".to_owned();
        warnings.push(Code::ApiVersionMoves.warning(message).help(help));
    }
    machines.doubt(Doubt::Conversion, |rollout| {
        groups.contains(&rollout.group) && !rollout.is_upgrade()
    });
}

/// Allows for what a move of kubeadm's kinds does, or fails to do, although no comparison of objects shows it.
pub(super) fn allow_for_hidden_effects(
    before: &Desired,
    after: &Desired,
    machines: &mut Turnover,
    warnings: &mut Diagnostics,
) {
    for (slot, old) in &before.objects {
        let Some(new) = after.objects.get(slot) else {
            continue;
        };
        let is_move = old["kind"] == new["kind"] && old["apiVersion"] != new["apiVersion"];
        if !is_move || !kubeadm::is_own_kind(old) {
            continue;
        }
        let kind = Object(new).kind();
        let Some(converted) = converted_like(old, new) else {
            // A dry run at v1beta1 does not show that the apply sorts the arguments, which outdates the machines.
            if slot.group == Group::ControlPlane {
                let rollout = PossibleRollout {
                    reason: "kubeadm config",
                    trigger: Trigger::Change,
                };
                let rollouts = BTreeMap::from([(Group::ControlPlane, rollout)]);
                machines.add_possible_rollouts(rollouts, Doubt::Conversion);
                warnings.push(lossy_move_warning(kind));
            }
            continue;
        };
        if Object(old).version() == "v1beta1" {
            for pointer in kubeadm::keep_timeouts(&converted, &mut Value::clone(new)) {
                warnings.push(lost_timeout_warning(kind, &pointer));
            }
        }
    }
}

fn lossy_move_warning(kind: &str) -> Diagnostic {
    Code::ApiVersionMoves.warning(format!(
        "{kind} goes to v1beta1, which cannot hold all that it has: arguments that are not sorted, a `false` that is written out, or a newer timeout"
    ))
}

fn lost_timeout_warning(kind: &str, pointer: &str) -> Diagnostic {
    let field = json::field_path(pointer);
    let message = format!(
        "{kind} moves to v1beta2 without {field}; an object that exists keeps that timeout, but a new one may lack it"
    );
    let help = "set it to the timeout that v1beta1 had, in seconds".to_owned();
    Code::ApiVersionMoves.warning(message).help(help)
}
