//! Reconciles one ClusterClass: its status, which the stock webhooks read, and its ownership of its templates.

use std::sync::Arc;

use capi_topology::{
    Class, Diagnostic, Diagnostics, Key, Objects, Severity, is_deleting, json::items, keys,
};
use serde_json::{Value, json};

use crate::{
    classes::Compiled,
    condition::{Condition, status_patch},
    effect::{Effect, RESYNC},
    execute::Pass,
    failure::Failure,
    job::Outcome,
    object::pause,
};

const OUTDATED: &str = "These templateRefs do not use the latest apiVersion:";
const PAUSED: &str = "Paused";
const REF_VERSIONS: &str = "RefVersionsUpToDate";
const VARIABLES_READY: &str = "VariablesReady";

pub(crate) fn reconcile(pass: &Pass<'_>) -> Result<Outcome, Failure> {
    let Some(object) = pass
        .context
        .cache
        .get(pass.key, None)?
        .filter(|object| !is_deleting(object))
    else {
        pass.context.classes.forget(pass.key);
        return Ok(Outcome::Gone);
    };
    if let Some(message) = pause(&object) {
        let paused = Condition {
            message,
            ..Condition::holds(PAUSED, "Paused")
        };
        return pass.execute(
            Some(&object),
            vec![paused.set_on(&object), Effect::ComeBack(RESYNC)],
        );
    }
    let compiled = pass.context.classes.get(&object, &pass.context.cache);
    let outdated = compiled.class.clone().and_then(|class| {
        let own = |(key, version): &(Key, String)| {
            let (template, outdated) = read_template(&pass.context.cache, key, version)?;
            pass.execute(Some(&object), vec![adopt(&template, &object)])
                .map(|_| outdated)
        };
        // One missing template does not leave the others without an owner.
        let outcomes: Vec<_> = class.templates().iter().map(own).collect();
        outcomes.into_iter().filter_map(Result::transpose).collect()
    });
    let is_usable = compiled.blueprint.is_ok();
    let (effects, is_sound) = report(&object, &compiled, outdated);
    pass.execute(Some(&object), effects)?;
    if is_sound && is_usable {
        Ok(Outcome::Settled(RESYNC))
    } else {
        Ok(Outcome::Failed)
    }
}

/// With a line that says so if the reference is outdated.
fn read_template(
    objects: &dyn Objects,
    key: &Key,
    version: &str,
) -> Result<(Arc<Value>, Option<String>), Failure> {
    let template = objects
        .get(key, Some(version))?
        .ok_or_else(|| Failure::NoTemplate(Box::new(key.clone())))?;
    let crd = objects.crd(&key.group, &key.kind)?;
    let latest = crd
        .as_ref()
        .and_then(|crd| crd.preferred_version())
        .filter(|latest| *latest != version);
    Ok((
        template,
        latest.map(|latest| {
            format!(
                "* {} {}: current: {version}, latest: {latest}",
                key.kind, key.name
            )
        }),
    ))
}

/// `clusterctl move` finds a class's templates by their owners.
fn adopt<'a>(template: &'a Value, class: &Value) -> Effect<'a> {
    let (name, uid) = (&class["metadata"]["name"], &class["metadata"]["uid"]);
    let owner =
        json!({"apiVersion": keys::API_VERSION, "kind": "ClusterClass", "name": name, "uid": uid});
    Effect::annotate(template, move |latest| {
        let mut owners = items(&latest["metadata"]["ownerReferences"]).to_vec();
        (!owners.contains(&owner)).then(|| {
            owners.retain(|other| other["kind"] != owner["kind"] || other["name"] != owner["name"]);
            owners.push(owner.clone());
            json!({"metadata": {"ownerReferences": owners}})
        })
    })
}

/// The effects that write the class's status, and whether its conditions are free of failures.
fn report<'a>(
    object: &'a Value,
    compiled: &'a Compiled,
    outdated: Result<Vec<String>, Failure>,
) -> (Vec<Effect<'a>>, bool) {
    let variables = compiled.class.clone().and_then(|class| variables(&class));
    let conditions = [
        match &variables {
            Ok(_) => Condition::holds(VARIABLES_READY, "VariablesReady"),
            Err(why) => Condition::fails(VARIABLES_READY, "VariableDiscoveryFailed", why),
        },
        match &outdated {
            Ok(lines) if lines.is_empty() => Condition::holds(REF_VERSIONS, "RefVersionsUpToDate"),
            Ok(lines) => Condition::fails(
                REF_VERSIONS,
                "RefVersionsNotUpToDate",
                format!("{OUTDATED}\n{}", lines.join("\n")),
            ),
            Err(why) => Condition {
                status: "Unknown",
                ..Condition::fails(REF_VERSIONS, "InternalError", why)
            },
        },
        Condition::fails(PAUSED, "NotPaused", ""),
    ];
    let is_sound = variables.is_ok() && outdated.is_ok();
    let generation = &object["metadata"]["generation"];
    let patch_for = move |latest: &Value| {
        status_patch(latest, |status| {
            conditions
                .iter()
                .for_each(|condition| condition.set_in(status, generation));
            // After a failure the last good variables stay, and the old generation tells the webhooks not to trust them.
            if let Ok(variables) = &variables {
                status["variables"] = if variables.is_empty() {
                    Value::Null
                } else {
                    json!(variables)
                };
                if outdated.is_ok() {
                    status["observedGeneration"] = generation.clone();
                }
            }
        })
    };
    let is_news = patch_for(object).is_some();
    let mut effects = vec![Effect::annotate(object, patch_for)];
    if let Err(unusable) = &compiled.blueprint
        && is_news
    {
        effects.push(Effect::Warn(unusable));
    }
    (effects, is_sound)
}

/// A mistake elsewhere in the class does not keep the webhooks from checking Clusters' variables.
fn variables(class: &Class) -> Result<Vec<Value>, Failure> {
    let is_about_variables = |problem: &&Diagnostic| {
        let pointer = problem
            .location
            .as_ref()
            .map_or("", |location| &location.pointer);
        problem.severity == Severity::Error
            && (pointer.starts_with("/spec/variables")
                || pointer.ends_with("/discoverVariablesExtension"))
    };
    let problems: Diagnostics = class
        .diagnostics()
        .iter()
        .filter(is_about_variables)
        .cloned()
        .collect();
    if problems.is_empty() {
        Ok(class.variables().status())
    } else {
        Err(problems.into())
    }
}
