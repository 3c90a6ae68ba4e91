//! The updates of a forecast that the control plane's webhook would refuse.
//!
//! The class and the Cluster are admitted all the same. The topology controller then fails at the control plane in each
//! reconciliation, and so never gets to the workers either.

use capi_kinds::kubeadm;

use super::{Action, Difference, Plan, Planner};
use crate::{
    Code, Diagnostic, Diagnostics, Group, Origin, fixed_fields_of_editable,
    json::{field_path, text},
    view::Object,
};

impl Planner<'_> {
    /// Call this before the plan's writes are simulated.
    pub(super) fn warn_of_refused_updates(&self, plan: &Plan, warnings: &mut Diagnostics) {
        let slot = Group::ControlPlane.main();
        // The real webhook has seen the first update in a dry run. It cannot see those that follow a simulated one.
        if self.comparer.asks_webhooks() && !self.simulated.contains_key(&slot) {
            return;
        }
        let Some(Action {
            desired: Some(desired),
            difference: Some(difference),
            ..
        }) = plan.actions.iter().find(|action| action.slot == slot)
        else {
            return;
        };
        let kind = Object(desired).kind();
        let release = self.topology.blueprint.class.release;
        let refusals = if kubeadm::is_own_kind(desired) {
            let violations =
                kubeadm::update_violations(&difference.before, &difference.after, release);
            violations
                .into_iter()
                .map(|it| (it.pointer, it.message))
                .collect()
        } else {
            changed_fixed_fields(kind, difference)
        };
        for (pointer, why) in refusals {
            let message = format!(
                "the {kind} will refuse the update, and the Cluster then stops reconciling: {}: {why}",
                field_path(&pointer)
            );
            let help = "keep this field as it is in the Clusters that exist";
            let warning = Code::RefusedUpdate.warning(message).help(help.to_owned());
            warnings.push(self.at_author(warning, plan, &pointer));
        }
    }

    /// Points at the patch or template that sets a field of the control plane or, if none does, at its template.
    fn at_author(&self, warning: Diagnostic, plan: &Plan, pointer: &str) -> Diagnostic {
        let class = self.topology.blueprint.class();
        match plan.desired.origin(&Group::ControlPlane.main(), pointer) {
            Origin::Patch(author, _) => {
                warning.at(&author.location.object, &author.location.pointer)
            }
            Origin::Template(location) => warning.at(&location.object, location.pointer),
            Origin::Default | Origin::Topology => {
                let template = &class.spec.control_plane.template_ref;
                warning.at(&template.key(&class.key.namespace), "/spec/template")
            }
        }
    }
}

/// Gives each field's pointer, and why it is refused. Another provider's control plane has the rules of its template.
fn changed_fixed_fields(kind: &str, difference: &Difference) -> Vec<(String, String)> {
    let fields = fixed_fields_of_editable(&format!("{kind}Template")).unwrap_or_default();
    let mut refusals = Vec::new();
    for field in fields {
        let pointer = format!("/spec/{}", field.replace('.', "/"));
        let before = difference.before.pointer(&pointer).unwrap_or_default();
        if !text(before).is_empty() && difference.after.pointer(&pointer) != Some(before) {
            refusals.push((pointer, "it cannot change once it is set".to_owned()));
        }
    }
    refusals
}
