//! Copies the patched templates onto the base objects, and checks the result as the API server will.

use std::sync::Arc;

use capi_budget::Exceeded;
use capi_kinds::{Release, kubeadm};
use serde_json::Value;

use super::{
    Author, Origin, Pipeline, Trace,
    item::{Item, METADATA_FIELDS},
};
use crate::{
    Class, Code, Desired, Diagnostic, Diagnostics, Group, Part, Slot,
    base::{self, Obstacle},
    blueprint::{handle_violation, kubeadm_violations, kubeadm_warning},
    budget,
    desired::Lineage,
    json::{self, field_path},
    keys,
    view::Object,
};

/// The work that it takes to find out who caused one violation, besides going back through the edits.
const LOCATING_STEPS: usize = 200;

/// A field that is copied from the patched template to the object.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) in_template: Vec<&'static str>,
    pub(crate) in_object: Vec<&'static str>,
}

/// A field that the topology sets whatever patches do, with its value in the base topology.
struct OwnedField {
    path: Vec<&'static str>,
    value: Value,
}

impl Pipeline<'_> {
    pub(super) fn copy_back(mut self) -> Result<Desired, Diagnostics> {
        let class = self.context.blueprint.class();
        let cluster = self.context.cluster.key();
        let mut desired = Desired {
            objects: std::mem::take(&mut self.context.base),
            skips: self.skips,
            modules: self.modules,
            ..Desired::default()
        };
        for mut item in self.items {
            let Some(object) = desired.objects.get_mut(&item.slot).map(Arc::make_mut) else {
                continue;
            };
            let lineage = copy_item(&mut item, object, class, &mut self.diagnostics);
            if let Some(last) = lineage.trace.edits.last() {
                self.context.check_budget(&last.author.patch)?;
            }
            desired.lineages.insert(item.slot, lineage);
        }
        if let Err(limit) = self.context.budget.check() {
            let error = budget::refusal(limit, "Cluster")
                .led_by("checking its objects")
                .at(cluster, "");
            return Err(Diagnostics::from(error).of_cluster(cluster));
        }
        desired.warnings = self.diagnostics.of_cluster(cluster).check()?;
        Ok(desired)
    }
}

/// Copies one patched template onto its object and checks the result. The item's content is moved out of it.
fn copy_item(
    item: &mut Item<'_>,
    object: &mut Value,
    class: &Class,
    diagnostics: &mut Diagnostics,
) -> Lineage {
    diagnostics.extend(item.remaining_value_warnings());
    let owned_fields = owned_fields(object, &item.slot, class.release);
    let routes = routes(&item.slot, class.release);
    // If the class has any patch, even a template that none edited is copied back. That drops the annotations which
    // patches do not see, as stock does.
    if !class.patches.is_empty() {
        for route in &routes {
            if let Some(patched) = json::remove(&mut item.template, &route.in_template) {
                json::set(object, &route.in_object, patched);
            }
        }
    }

    // The edits are moved and not cloned, since the values that they overwrote may be large.
    let edits = std::mem::take(&mut item.trace.edits);
    let lineage = Lineage {
        trace: Trace {
            edits,
            ..item.trace.clone()
        },
        routes,
        owned: Vec::new(),
        is_template: item.slot.rotates(),
    };
    let mut finisher = Finisher {
        item,
        class,
        lineage,
        diagnostics,
    };
    finisher.finish(object, owned_fields);
    // Only the object of an inline template can be left without annotations, and an API server stores no empty map.
    if json::is_hollow(&object["metadata"]["annotations"]) {
        json::remove(object, &["metadata", "annotations"]);
    }
    finisher.lineage
}

fn routes(slot: &Slot, release: Release) -> Vec<Route> {
    let mut routes = Vec::new();
    let mut add = |in_template: &[&'static str], in_object: &[&'static str]| {
        routes.push(Route {
            in_template: in_template.to_vec(),
            in_object: in_object.to_vec(),
        });
    };
    let inner_spec = ["spec", "template", "spec"];
    if slot.rotates() {
        add(&inner_spec, &inner_spec);
    } else {
        add(&inner_spec, &["spec"]);
    }
    if release >= Release::V1_14 {
        for field in METADATA_FIELDS {
            let outer = ["metadata", field];
            let inner = ["spec", "template", "metadata", field];
            if slot.rotates() {
                add(&outer, &outer);
                add(&inner, &inner);
            } else {
                add(&inner, &outer);
            }
        }
    }
    routes
}

/// The owned fields that a slot's object has in the base topology.
fn owned_fields(base_object: &Value, slot: &Slot, release: Release) -> Vec<OwnedField> {
    let mut paths = Vec::new();
    for key in keys::OWNERSHIP_LABELS {
        paths.push(vec!["metadata", "labels", key]);
    }
    for key in keys::CLONED_FROM_ANNOTATIONS {
        paths.push(vec!["metadata", "annotations", key]);
    }
    if *slot == Group::ControlPlane.main() {
        paths.extend(base::owned_fields(release));
    }

    let mut fields = Vec::new();
    for path in paths {
        if let Some(value) = json::get(base_object, &path) {
            let value = value.clone();
            fields.push(OwnedField { path, value });
        }
    }
    fields
}

/// Completes and checks one object after its patched template has been copied onto it.
struct Finisher<'a> {
    item: &'a Item<'a>,
    class: &'a Class,
    lineage: Lineage,
    diagnostics: &'a mut Diagnostics,
}

/// Why the search for a lost write ends early.
enum SearchEnd {
    Found(Arc<Author>),
    BudgetSpent,
}

impl Finisher<'_> {
    fn finish(&mut self, object: &mut Value, owned_fields: Vec<OwnedField>) {
        let mut obstacles = Vec::new();
        if !self.item.slot.rotates() {
            obstacles.extend(Obstacle::in_spec(object));
        }
        for OwnedField { path, value } in owned_fields {
            let pointer = json::pointer(&path);
            let patched = json::get(object, &path);
            if patched != Some(&value) {
                obstacles.extend(Obstacle::to_writing(object, &path));
                if let Some(patched) = patched {
                    self.warn_of_lost_write(&pointer, patched, &value);
                }
                json::set(object, &path, value);
            }
            // This comes last, because the lineage shows no patch as the origin of a field that it knows to be owned.
            self.lineage.owned.push(pointer);
        }
        if self.item.slot.part == Part::Main {
            obstacles.extend(Obstacle::to_reading_endpoint(object));
            drop_blank_endpoint(object);
        }

        if obstacles.is_empty() {
            self.check_against_schema(object);
            self.check_kubeadm_rules(object);
        }
        for obstacle in obstacles {
            let kind = Object(object).kind();
            let message = format!("the {kind} cannot be made: {}", obstacle.message);
            self.report(Code::InvalidObject.error(message), &obstacle.pointer);
        }
    }

    /// Warns if a patch wrote something at an owned field that the topology's own value lacks.
    fn warn_of_lost_write(&mut self, pointer: &str, patched: &Value, owned: &Value) {
        let search = json::each_leaf(patched, &mut String::new(), &mut |at, leaf| {
            let steps = 1 + at.len() + self.lineage.trace.edits.len();
            if self.item.budget.work(steps).is_err() {
                return Err(SearchEnd::BudgetSpent);
            }
            let is_lost = !json::is_hollow(leaf) && owned.pointer(at) != Some(leaf);
            if is_lost
                && let Origin::Patch(author, _) = self.lineage.origin(&format!("{pointer}{at}"))
            {
                return Err(SearchEnd::Found(author));
            }
            Ok(())
        });
        let Err(SearchEnd::Found(author)) = search else {
            return;
        };
        let field = field_path(pointer);
        let message = format!("its write to {field} has no effect: the topology owns that field");
        let help = "set it in the Cluster's topology or in the class";
        let warning = Code::OwnedField.warning(message).help(help.to_owned());
        self.diagnostics.push(self.item.blame(&author, warning));
    }

    fn check_against_schema(&mut self, object: &mut Value) {
        let item = self.item;
        let mut violations = capi_kinds::metadata_violations(object);
        if let Some(schema) = item.source.schema_for(&item.slot) {
            let mut stored = object.clone();
            schema.apply_defaults_keeping_nulls(&mut stored, &item.budget);
            for violation in schema.validate_within(&stored, None, &item.budget) {
                if !kubeadm::is_defaulted(object, &violation) {
                    violations.push(violation);
                }
            }
        }
        for violation in violations {
            if self.pay_to_locate().is_err() {
                break;
            }
            let is_null = object.pointer(&violation.pointer) == Some(&Value::Null);
            let mut problem = handle_violation(&violation, Code::InvalidObject, self.class, object);
            if is_null {
                let help =
                    "a template that prints nothing gives null; guard its patch with enabledIf";
                problem = problem.help(help.to_owned());
            }
            let kind = Object(object).kind();
            let problem = problem.led_by(format_args!("the {kind} would be invalid: "));
            self.report(problem, &violation.pointer);
        }
    }

    fn check_kubeadm_rules(&mut self, object: &Value) {
        let source = self.item.source;
        let has_schema = source.schema_for(&self.item.slot).is_some();
        let mut violations = kubeadm_violations(object, has_schema, self.class);
        // Each reconciliation applies the control plane again, and at v1beta1 even that can be refused.
        let is_control_plane = Object(object).kind() == "KubeadmControlPlane";
        if violations.is_empty() && is_control_plane && source.is_converted {
            violations = kubeadm::update_violations(object, object, self.class.release);
        }
        for violation in violations {
            if self.pay_to_locate().is_err() {
                break;
            }
            // What no patch touched has been reported for the template itself, or is a null that the API server drops.
            let is_unpatched = self.lineage.authors(&violation.pointer).is_empty();
            let mut of_template = source.kubeadm_violations.iter();
            let is_reported = of_template.any(|known| known.message == violation.message);
            let is_null = object.pointer(&violation.pointer) == Some(&Value::Null);
            if is_unpatched && (is_reported || is_null) {
                continue;
            }
            let kind = Object(object).kind();
            let warning =
                kubeadm_warning(&violation).led_by(format_args!("the {kind} would be refused: "));
            self.report(warning, &violation.pointer);
        }
    }

    /// Charges the budget for one call of [`Self::report`], which goes back through every edit twice.
    fn pay_to_locate(&self) -> Result<(), Exceeded> {
        let edits = self.lineage.trace.edits.len();
        self.item.budget.work(LOCATING_STEPS + 2 * edits)
    }

    /// Reports a problem with a field of the object, at the patch or template that wrote that field.
    fn report(&mut self, problem: Diagnostic, pointer: &str) {
        let located = if let Some(author) = self.lineage.authors(pointer).last() {
            self.item.blame(author, problem)
        } else if let Origin::Template(location) = self.lineage.origin(pointer) {
            problem.at(&location.object, location.pointer)
        } else {
            problem
                .at(&self.item.source.key, "/spec/template")
                .in_group(&self.item.slot.group)
        };
        self.diagnostics.push(located);
    }
}

/// Go providers write an unset endpoint as `""` and `0`. Applying those would take the real one from the provider.
pub(crate) fn drop_blank_endpoint(object: &mut Value) {
    let Some(Value::Object(endpoint)) = object.pointer_mut("/spec/controlPlaneEndpoint") else {
        return;
    };
    if endpoint.is_empty() {
        return;
    }
    if endpoint.get("host").is_some_and(|host| host == "") {
        endpoint.remove("host");
    }
    if endpoint.get("port").is_some_and(|port| port == 0) {
        endpoint.remove("port");
    }
    if endpoint.is_empty() {
        json::remove(object, &["spec", "controlPlaneEndpoint"]);
        if json::is_hollow(&object["spec"]) {
            json::remove(object, &["spec"]);
        }
    }
}
