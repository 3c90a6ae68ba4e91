//! Keeps a ClusterClass's status, which the stock webhooks read, and its ownership of its templates.

use capi_topology::{Class, Diagnostic, Key, Objects, Severity, keys};
use kube::runtime::events::EventType;
use serde_json::{Value, json};

use super::Compiled;
use crate::{
    condition::{Condition, status_patch},
    object::{is_deleting, items, pause},
    queue::Outcome,
    term::{Failure, Term},
};

const OUTDATED: &str = "These templateRefs do not use the latest apiVersion:";
const PAUSED: &str = "Paused";
const REF_VERSIONS: &str = "RefVersionsUpToDate";
const VARIABLES_READY: &str = "VariablesReady";

pub(crate) fn reconcile(term: &Term, key: &Key) -> Result<Outcome, Failure> {
    let Some(object) = term.cache.get(key, None)?.filter(|object| !is_deleting(object)) else {
        term.classes.forget(key);
        return Ok(Outcome::Gone);
    };
    let generation = &object["metadata"]["generation"];
    if let Some(message) = pause(&object) {
        let paused = Condition { message, ..Condition::holds(PAUSED, "Paused") };
        term.edit(&object, |latest| status_patch(latest, |status| paused.set_in(status, generation)))?;
        return Ok(Outcome::Settled);
    }

    let Compiled { class, blueprint, .. } = term.classes.get(&object, term);
    let outdated = class.clone().and_then(|class| own_templates(term, &class, &object));
    let variables = class.and_then(|class| variables(&class));
    let conditions = [
        match &variables {
            Ok(_) => Condition::holds(VARIABLES_READY, "VariablesReady"),
            Err(Failure(why)) => Condition::fails(VARIABLES_READY, "VariableDiscoveryFailed", why),
        },
        match &outdated {
            Ok(outdated) if outdated.is_empty() => Condition::holds(REF_VERSIONS, "RefVersionsUpToDate"),
            Ok(outdated) => Condition::fails(
                REF_VERSIONS,
                "RefVersionsNotUpToDate",
                &format!("{OUTDATED}\n{}", outdated.join("\n")),
            ),
            Err(Failure(why)) => {
                Condition { status: "Unknown", ..Condition::fails(REF_VERSIONS, "InternalError", why) }
            }
        },
        Condition::fails(PAUSED, "NotPaused", ""),
    ];
    let has_written = term.edit(&object, |latest| {
        status_patch(latest, |status| {
            conditions.iter().for_each(|condition| condition.set_in(status, generation));
            // After a failure the last good variables stay, and the old generation tells the webhooks not to trust them.
            if let Ok(variables) = &variables {
                status["variables"] = if variables.is_empty() { Value::Null } else { json!(variables) };
                if outdated.is_ok() {
                    status["observedGeneration"] = generation.clone();
                }
            }
        })
    })?;
    if let (true, Err(Failure(why))) = (has_written, &blueprint) {
        term.record(&object, EventType::Warning, "ReconcileFailed", why);
    }
    variables.and(outdated).and(blueprint).map(|_| Outcome::Settled)
}

/// A mistake elsewhere in the class does not keep the webhooks from checking Clusters' variables.
fn variables(class: &Class) -> Result<Vec<Value>, Failure> {
    let is_about_variables = |problem: &&Diagnostic| {
        let pointer = problem.location.as_ref().map_or("", |location| &location.pointer);
        problem.severity == Severity::Error
            && (pointer.starts_with("/spec/variables") || pointer.ends_with("/discoverVariablesExtension"))
    };
    let problems: Vec<String> =
        class.diagnostics().iter().filter(is_about_variables).map(ToString::to_string).collect();
    if problems.is_empty() { Ok(class.variables().status()) } else { Err(Failure(problems.join("\n"))) }
}

/// `clusterctl move` finds a class's templates by their owners. Returns a line for each outdated reference.
fn own_templates(term: &Term, class: &Class, object: &Value) -> Result<Vec<String>, Failure> {
    let name = &class.key().name;
    let owner = json!({"apiVersion": keys::API_VERSION, "kind": "ClusterClass", "name": name, "uid": object["metadata"]["uid"]});
    let add_owner = |template: &Value| {
        let mut owners = items(&template["metadata"]["ownerReferences"]).to_vec();
        (!owners.contains(&owner)).then(|| {
            owners.retain(|other| other["kind"] != "ClusterClass" || other["name"] != *name);
            owners.push(owner.clone());
            json!({"metadata": {"ownerReferences": owners}})
        })
    };
    let own = |(key, version): &(Key, String)| {
        let template = term.cache.get(key, Some(version))?;
        term.edit(&*template.ok_or_else(|| Failure(format!("the template {key} does not exist")))?, add_owner)?;
        let crd = term.cache.crd(&key.group, &key.kind)?;
        let latest = crd.as_ref().and_then(|crd| crd.preferred_version()).filter(|latest| latest != version);
        Ok(latest.map(|latest| format!("* {} {}: current: {version}, latest: {latest}", key.kind, key.name)))
    };
    // One missing template does not leave the others without an owner.
    let outcomes: Vec<Result<Option<String>, Failure>> = class.templates().iter().map(own).collect();
    outcomes.into_iter().filter_map(Result::transpose).collect()
}
