//! Reconciles one ClusterClass: its status, which the stock webhooks read, and its ownership of its templates.

use capi_management::view::metadata;
use capi_topology::{
    Class, Diagnostic, Diagnostics, Key, Objects, Severity, class_as_owner, is_deleting,
    view::ConditionStatus::{False, True, Unknown},
};
use serde_json::{Value, json};

use crate::{
    condition::{NewCondition, status_patch},
    effect::{Effect, RESYNC},
    engine::Engine,
    execute::Pass,
    failure::Failure,
    job::Outcome,
    view::pause_message,
};

const PAUSED: &str = "Paused";
const REF_VERSIONS: &str = "RefVersionsUpToDate";
const VARIABLES_READY: &str = "VariablesReady";

/// What a pass has found out for the class's status.
struct Findings {
    /// The entries of `status.variables`.
    variables: Result<Vec<Value>, Failure>,
    /// A line for each templateRef that does not use the latest API version.
    outdated_refs: Result<Vec<String>, Failure>,
}

pub(crate) fn reconcile(pass: &Pass<'_>, engine: &Engine) -> Result<Outcome, Failure> {
    let context = pass.context;
    let object = match context.cache.get(pass.key, None)? {
        Some(object) if !is_deleting(&object) => object,
        _ => {
            engine.classes.remove(pass.key);
            return Ok(Outcome::Gone);
        }
    };
    if let Some(message) = pause_message(&object) {
        let paused = NewCondition::new(PAUSED, True, "Paused").with_message(message);
        let effects = vec![paused.set_on(&object), Effect::ComeBack(RESYNC)];
        return pass.execute(Some(&object), effects);
    }

    let compiled = engine.classes.get(&object, &context.cache);
    let findings = match &compiled.class {
        Ok(class) => Findings {
            outdated_refs: reconcile_templates(pass, &object, class),
            variables: variables(class),
        },
        Err(failure) => Findings {
            outdated_refs: Err(failure.clone()),
            variables: Err(failure.clone()),
        },
    };

    let generation = metadata(&object).generation();
    let patch_for =
        |latest: &Value| status_patch(latest, |status| findings.set_in(status, generation));
    let changes_status = patch_for(&object).is_some();
    let mut effects = vec![Effect::annotate(&object, patch_for)];
    // A class that cannot be used gets an Event only when its status changes, and not at every retry.
    if changes_status && let Err(failure) = &compiled.blueprint {
        effects.push(Effect::Warn(failure));
    }
    pass.execute(Some(&object), effects)?;

    if findings.variables.is_ok() && findings.outdated_refs.is_ok() && compiled.blueprint.is_ok() {
        Ok(Outcome::Settled(RESYNC))
    } else {
        Ok(Outcome::Failed)
    }
}

/// Makes the class an owner of each of its templates, and gives a line for each outdated reference. It goes on after a
/// failure, so that one missing template does not leave the others without an owner.
fn reconcile_templates(
    pass: &Pass<'_>,
    object: &Value,
    class: &Class,
) -> Result<Vec<String>, Failure> {
    let mut outdated_refs = Vec::new();
    let mut first_failure = None;
    for (key, version) in class.templates() {
        match reconcile_template(pass, object, &key, &version) {
            Ok(Some(line)) => outdated_refs.push(line),
            Ok(None) => {}
            Err(failure) => {
                first_failure.get_or_insert(failure);
            }
        }
    }
    match first_failure {
        Some(failure) => Err(failure),
        None => Ok(outdated_refs),
    }
}

fn reconcile_template(
    pass: &Pass<'_>,
    class: &Value,
    key: &Key,
    version: &str,
) -> Result<Option<String>, Failure> {
    let cache = &pass.context.cache;
    let Some(template) = cache.get(key, Some(version))? else {
        return Err(Failure::NoTemplate(Box::new(key.clone())));
    };
    let crd = cache.crd(&key.group, &key.kind)?;
    let adopt = Effect::annotate(&template, |latest| owner_patch(latest, class));
    pass.execute(Some(class), vec![adopt])?;

    if let Some(crd) = crd
        && let Some(latest) = crd.preferred_version()
        && latest != version
    {
        let line = format!(
            "* {} {}: current: {version}, latest: {latest}",
            key.kind, key.name
        );
        return Ok(Some(line));
    }
    Ok(None)
}

/// Adds the class to a template's owners, because that is how `clusterctl move` finds the template.
fn owner_patch(template: &Value, class: &Value) -> Option<Value> {
    let class = metadata(class);
    let wanted = class_as_owner(class.name(), class.uid()?);
    let mut owners = Vec::new();
    for owner in metadata(template).owner_references() {
        if *owner.json() == wanted {
            return None;
        }
        // A reference to this class with an old uid or API version is replaced.
        let is_outdated = owner.kind() == "ClusterClass" && owner.name() == class.name();
        if !is_outdated {
            owners.push(owner.json());
        }
    }
    owners.push(&wanted);
    Some(json!({"metadata": {"ownerReferences": owners}}))
}

impl Findings {
    fn set_in(&self, status: &mut Value, generation: Option<u64>) {
        self.variables_condition().set_in(status, generation);
        self.ref_versions_condition().set_in(status, generation);
        NewCondition::new(PAUSED, False, "NotPaused").set_in(status, generation);

        // After a failure the last good variables stay, and the old generation tells the webhooks not to trust them.
        let Ok(variables) = &self.variables else {
            return;
        };
        if variables.is_empty() {
            status["variables"] = Value::Null;
        } else {
            status["variables"] = json!(variables);
        }
        if self.outdated_refs.is_ok() {
            status["observedGeneration"] = json!(generation);
        }
    }

    fn variables_condition(&self) -> NewCondition {
        match &self.variables {
            Ok(_) => NewCondition::new(VARIABLES_READY, True, "VariablesReady"),
            Err(failure) => NewCondition::new(VARIABLES_READY, False, "VariableDiscoveryFailed")
                .with_message(failure),
        }
    }

    fn ref_versions_condition(&self) -> NewCondition {
        match &self.outdated_refs {
            Ok(lines) if lines.is_empty() => {
                NewCondition::new(REF_VERSIONS, True, "RefVersionsUpToDate")
            }
            Ok(lines) => {
                let lines = lines.join("\n");
                let message =
                    format!("These templateRefs do not use the latest apiVersion:\n{lines}");
                NewCondition::new(REF_VERSIONS, False, "RefVersionsNotUpToDate")
                    .with_message(message)
            }
            Err(failure) => {
                NewCondition::new(REF_VERSIONS, Unknown, "InternalError").with_message(failure)
            }
        }
    }
}

/// Only an error in the variables counts here, so that a mistake elsewhere in the class does not keep the webhooks from
/// checking Clusters' variables.
fn variables(class: &Class) -> Result<Vec<Value>, Failure> {
    let mut errors = Diagnostics::default();
    for diagnostic in class.diagnostics().iter() {
        if diagnostic.severity == Severity::Error && is_about_variables(diagnostic) {
            errors.push(diagnostic.clone());
        }
    }
    if errors.is_empty() {
        Ok(class.variables().status())
    } else {
        Err(errors.into())
    }
}

fn is_about_variables(diagnostic: &Diagnostic) -> bool {
    let Some(location) = &diagnostic.location else {
        return false;
    };
    location.pointer.starts_with("/spec/variables")
        || location.pointer.ends_with("/discoverVariablesExtension")
}
