//! Copies the patched templates onto the base objects, and checks the result as the API server will.

use std::sync::Arc;

use capi_kinds::{Release, kubeadm};
use capi_schema::Violation;
use serde_json::Value;

use super::{
    Origin, Pipeline, Trace,
    item::{Item, METADATA_FIELDS},
};
use crate::{
    Class, Code, Desired, Diagnostic, Diagnostics, Group, Part, Slot,
    base::{self, Obstacle},
    blueprint::{judge, kubeadm_violations, kubeadm_warning},
    budget,
    desired::Lineage,
    json::{self, field_path},
    keys,
};

const PLACING_STEPS: usize = 200;

/// Where a part of the patched template goes in the object.
pub(crate) type Route = (Vec<&'static str>, Vec<&'static str>);

impl Pipeline<'_> {
    pub(super) fn copy_back(self) -> Result<Desired, Diagnostics> {
        let Self {
            mut context,
            items,
            skips,
            modules,
            mut diagnostics,
        } = self;
        let class = context.blueprint.class();
        let mut desired = Desired {
            objects: std::mem::take(&mut context.base),
            skips,
            modules,
            ..Desired::default()
        };
        for mut item in items {
            let Some(object) = desired.objects.get_mut(&item.slot).map(Arc::make_mut) else {
                continue;
            };
            diagnostics.extend(item.lasting_doubts());
            let routes = routes(&item.slot, class.release);
            let owned = owned_fields(&item.slot, class.release).into_iter();
            let owned: Vec<_> = owned
                .filter_map(|path| Some((json::get(object, &path)?.clone(), path)))
                .collect();

            // Even a template that no patch edited is copied back, without the annotations that patches do not see.
            if !class.patches.is_empty() {
                for (from, to) in &routes {
                    if let Some(patched) = json::remove(&mut item.template, from) {
                        json::set(object, to, patched);
                    }
                }
            }
            // Moved, since the values that edits overwrote may be large.
            let edits = std::mem::take(&mut item.trace.edits);
            let mut lineage = Lineage {
                trace: Trace {
                    edits,
                    ..item.trace.clone()
                },
                routes,
                owned: Vec::new(),
                is_template: item.slot.rotates(),
            };
            let mut obstacles: Vec<_> = Obstacle::in_spec(object)
                .filter(|_| !item.slot.rotates())
                .into_iter()
                .collect();
            for (value, path) in owned {
                let pointer = json::pointer(&path);
                if json::get(object, &path) != Some(&value) {
                    obstacles.extend(Obstacle::to_writing(object, &path));
                    diagnostics.extend(overruled(
                        &item,
                        &lineage,
                        json::get(object, &path),
                        &value,
                        &pointer,
                    ));
                    json::set(object, &path, value);
                }
                lineage.owned.push(pointer);
            }
            if item.slot.part == Part::Main {
                obstacles.extend(Obstacle::to_reading_endpoint(object));
                drop_blank_endpoint(object);
            }
            if obstacles.is_empty() {
                check_against_provider(object, &item, &lineage, class, &mut diagnostics);
            }
            for Obstacle { pointer, message } in obstacles {
                let message = format!(
                    "the {} cannot be made: {message}",
                    json::text(&object["kind"])
                );
                diagnostics.push(place(
                    Code::InvalidObject.error(message),
                    &pointer,
                    &item,
                    &lineage,
                ));
            }
            if let Some((last, _)) = lineage.trace.edits.last() {
                context.check_budget(&last.patch)?;
            }
            desired.lineages.insert(item.slot, lineage);
        }
        context.budget.check().map_err(|limit| {
            let error = budget::refusal(limit, "Cluster")
                .led_by("checking its objects")
                .at(context.cluster.key(), "");
            Diagnostics::from(error).of_cluster(context.cluster.key())
        })?;
        desired.warnings = diagnostics.of_cluster(context.cluster.key()).check()?;
        Ok(desired)
    }
}

fn routes(slot: &Slot, release: Release) -> Vec<Route> {
    let inner = vec!["spec", "template", "spec"];
    let mut routes = vec![(
        inner.clone(),
        if slot.rotates() { inner } else { vec!["spec"] },
    )];
    for field in METADATA_FIELDS
        .into_iter()
        .filter(|_| release >= Release::V1_14)
    {
        let (own, inner) = (
            vec!["metadata", field],
            vec!["spec", "template", "metadata", field],
        );
        match slot.rotates() {
            true => routes.extend([(own.clone(), own), (inner.clone(), inner)]),
            false => routes.push((inner, own)),
        }
    }
    routes
}

fn owned_fields(slot: &Slot, release: Release) -> Vec<Vec<&'static str>> {
    let labels = [
        keys::CLUSTER_NAME,
        keys::OWNED,
        keys::DEPLOYMENT_NAME,
        keys::POOL_NAME,
    ]
    .map(|key| vec!["metadata", "labels", key]);
    let annotations = [keys::CLONED_FROM_NAME, keys::CLONED_FROM_GROUP_KIND]
        .map(|key| vec!["metadata", "annotations", key]);
    let spec = if *slot == Group::ControlPlane.main() {
        base::owned_fields(release)
    } else {
        Vec::new()
    };
    labels.into_iter().chain(annotations).chain(spec).collect()
}

/// Warns if a patch wrote something at an owned field that the topology's own value lacks.
fn overruled(
    item: &Item<'_>,
    lineage: &Lineage,
    patched: Option<&Value>,
    owned: &Value,
    pointer: &str,
) -> Option<Diagnostic> {
    let found = json::each_leaf(patched?, &mut String::new(), &mut |at, value| {
        item.budget
            .work(1 + at.len() + lineage.trace.edits.len())
            .or(Err(None))?;
        let is_lost = !json::is_hollow(value) && owned.pointer(at) != Some(value);
        match is_lost.then(|| lineage.origin(&format!("{pointer}{at}"))) {
            Some(Origin::Patch(author, _)) => Err(Some(author)),
            _ => Ok(()),
        }
    });
    let author = found.err()??;
    let message = format!(
        "its write to {} has no effect: the topology owns that field",
        field_path(pointer)
    );
    let help = "set it in the Cluster's topology or in the class";
    Some(item.blame(
        &author,
        Code::OwnedField.warning(message).help(help.to_owned()),
    ))
}

/// Go providers write an unset endpoint as `""` and `0`. Applying those would take the real one from the provider.
fn drop_blank_endpoint(object: &mut Value) {
    let Some(Value::Object(endpoint)) = object
        .pointer_mut("/spec/controlPlaneEndpoint")
        .filter(|e| !json::is_hollow(e))
    else {
        return;
    };
    endpoint.retain(|key, value| !(key == "host" && value == "" || key == "port" && value == 0));
    if endpoint.is_empty() {
        json::remove(object, &["spec", "controlPlaneEndpoint"]);
        if json::is_hollow(&object["spec"]) {
            json::remove(object, &["spec"]);
        }
    }
}

fn check_against_provider(
    object: &mut Value,
    item: &Item<'_>,
    lineage: &Lineage,
    class: &Class,
    diagnostics: &mut Diagnostics,
) {
    let mut violations = capi_kinds::metadata_violations(object);
    if let Some(schema) = item.source.schema_for(&item.slot) {
        let mut stored = object.clone();
        schema.apply_defaults_keeping_nulls(&mut stored, &item.budget);
        violations.extend(
            schema
                .validate_within(&stored, None, &item.budget)
                .into_iter()
                .filter(|it| !kubeadm::is_defaulted(object, it)),
        );
    }
    // Placing a violation goes back through every edit.
    let is_affordable = |_: &Violation| {
        item.budget
            .work(PLACING_STEPS + 2 * lineage.trace.edits.len())
            .is_ok()
    };
    for violation in violations.into_iter().take_while(is_affordable) {
        let help = object
            .pointer(&violation.pointer)
            .filter(|value| value.is_null());
        let help = help.map(|_| {
            "a template that prints nothing gives null; guard its patch with enabledIf".to_owned()
        });
        let problem = judge(&violation, Code::InvalidObject, class, object).help(help);
        let problem = problem.led_by(format_args!(
            "the {} would be invalid: ",
            json::text(&object["kind"])
        ));
        diagnostics.push(place(problem, &violation.pointer, item, lineage));
    }
    for violation in kubeadm_violations(object, item.source.schema_for(&item.slot).is_some(), class)
        .into_iter()
        .take_while(is_affordable)
    {
        let is_unpatched = lineage.authors(&violation.pointer).is_empty();
        let is_told = item
            .source
            .kubeadm_violations
            .iter()
            .any(|told| told.message == violation.message);
        if !(is_unpatched
            && (is_told
                || object
                    .pointer(&violation.pointer)
                    .is_some_and(Value::is_null)))
        {
            let problem = kubeadm_warning(&violation).led_by(format_args!(
                "the {} would be refused: ",
                json::text(&object["kind"])
            ));
            diagnostics.push(place(problem, &violation.pointer, item, lineage));
        }
    }
}

/// Points a problem with an object's field at the patch or template that wrote it.
fn place(problem: Diagnostic, pointer: &str, item: &Item<'_>, lineage: &Lineage) -> Diagnostic {
    match (lineage.authors(pointer).pop(), lineage.origin(pointer)) {
        (Some(author), _) => item.blame(&author, problem),
        (None, Origin::Template(location)) => problem.at(&location.object, location.pointer),
        (None, _) => problem
            .at(&item.source.key, "/spec/template")
            .part(&item.slot.group),
    }
}
