//! Changes that a management cluster would refuse, or that would stop Clusters from reconciling. They are warnings, so
//! that the forecast is still shown.

use capi_topology::{
    Class, Code, Comparer, Diagnostic, FieldComparer, Key, Objects, fixed_fields_of_editable,
    is_same_spec,
    json::{self, items, text},
};
use serde_json::Value;

pub(crate) const VARIABLES: &[&str] = &["spec", "topology", "variables"];

pub(crate) fn variables(cluster: &Value) -> &[Value] {
    json::get(cluster, VARIABLES).map(items).unwrap_or_default()
}

pub(crate) fn sets(cluster: &Value, variable: &str) -> bool {
    variables(cluster)
        .iter()
        .any(|entry| entry["name"] == variable)
}

/// Warns of each template of the class whose spec changes while its name stays the same.
pub(crate) fn edited_templates(
    class: &Class,
    old: &dyn Objects,
    new: &dyn Objects,
) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (key, version) in class.templates() {
        if key.kind == "KubeadmConfigTemplate" || !is_edited(&key, &version, old, new) {
            continue;
        }
        if let Some(fixed_fields) = fixed_fields_of_editable(&key.kind) {
            warnings.extend(edited_fixed_field(&key, &version, fixed_fields, old, new));
            continue;
        }
        let consequence = if key.kind == "KubeadmControlPlaneTemplate" {
            "its spec is immutable, so the API server will refuse that"
        } else {
            "most providers make a template's spec immutable, and refuse that"
        };
        let warning =
            Code::ImmutableTemplate.warning(format!("{key} is edited, but {consequence}"));
        let help = "give it a new name, and refer to that in the class";
        warnings.push(warning.at(&key, "/spec/template").help(help.to_owned()));
    }
    warnings
}

/// Warns if a template that may be edited changes one of the few fields that may not.
fn edited_fixed_field(
    template: &Key,
    version: &str,
    fixed_fields: &[&str],
    old: &dyn Objects,
    new: &dyn Objects,
) -> Option<Diagnostic> {
    let old = old.get(template, Some(version)).ok()??;
    let new = new.get(template, Some(version)).ok()??;
    for field in fixed_fields {
        let pointer = format!("/spec/template/spec/{}", field.replace('.', "/"));
        let before = old.pointer(&pointer).unwrap_or_default();
        if !text(before).is_empty() && new.pointer(&pointer) != Some(before) {
            let message =
                format!("{template} is edited, but its {field} cannot change once it is set");
            return Some(
                Code::ImmutableTemplate
                    .warning(message)
                    .at(template, pointer),
            );
        }
    }
    None
}

fn is_edited(template: &Key, version: &str, old: &dyn Objects, new: &dyn Objects) -> bool {
    let old = old.get(template, Some(version));
    let new = new.get(template, Some(version));
    let (Ok(Some(old)), Ok(Some(new))) = (old, new) else {
        return false;
    };
    if old["metadata"].get("uid").is_none() {
        return !is_same_spec(&old, &new);
    }
    // A template from an API server has defaults that its manifest lacks, so compare with the result of applying.
    match FieldComparer::default().compare(&old, &new) {
        Ok(Some(difference)) => difference.changes_spec(),
        _ => false,
    }
}

/// Takes variables that the new class drops, and whose default the webhook has stored, out of the new `cluster`.
/// `old` is the Cluster before the change, and `written` its manifest in the change.
pub(crate) fn take_orphaned_defaults(
    [old_class, new_class]: [&Class; 2],
    old: &Value,
    written: Option<&Value>,
    cluster: &mut Value,
) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (name, _) in old_class.variables().defaults() {
        if !new_class.variables().lacks(name) {
            continue;
        }
        let is_removed = sets(old, name) && !sets(cluster, name);
        // A stored Cluster has every default that it was given.
        let was_never_given = old["metadata"].get("uid").is_some() && !sets(old, name);
        if is_removed || was_never_given || written.is_some_and(|written| sets(written, name)) {
            continue;
        }
        let others: Vec<Value> = variables(cluster)
            .iter()
            .filter(|it| text(&it["name"]) != name)
            .cloned()
            .collect();
        if others.is_empty() {
            json::remove(cluster, VARIABLES);
        } else {
            json::set(cluster, VARIABLES, others);
        }
        let message = format!(
            "the class drops the variable {name:?}, but Clusters have its default stored, and stop reconciling"
        );
        let help = "remove its default first, then the variable from each Cluster, and then from the class";
        warnings.push(
            Code::StoredDefault
                .warning(message)
                .help(help.to_owned())
                .at(new_class.key(), "/spec"),
        );
    }
    warnings
}
