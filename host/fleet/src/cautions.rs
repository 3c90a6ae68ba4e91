//! Changes that a management cluster would refuse or choke on. They are warnings, so that the forecast is still shown.

use capi_topology::{
    Class, Code, Comparer, Diagnostic, FieldComparer, Key, Objects, is_same_template,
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

/// The class's templates whose spec the change edits under the same name.
pub(crate) fn edited_templates(
    class: &Class,
    old: &dyn Objects,
    new: &dyn Objects,
) -> Vec<Diagnostic> {
    let warning = |(key, version): (Key, String)| {
        let [old, new] = [old, new].map(|side| side.get(&key, Some(&version)).ok().flatten());
        let (old, mut new) = old.zip(new.map(|new| Value::clone(&new)))?;
        // One from an API server has its defaults too.
        if old["metadata"].get("uid").is_some() {
            new = FieldComparer::default().compare(&old, &new).ok()??.after;
        }
        let verdict = match key.kind.as_str() {
            _ if is_same_template(&key.kind, &old, &new) => return None,
            "KubeadmConfigTemplate" => return None,
            "KubeadmControlPlaneTemplate" => {
                "its spec is immutable, so the API server will refuse that"
            }
            _ => "most providers make a template's spec immutable, and refuse that",
        };
        let warning = Code::ImmutableTemplate.warning(format!("{key} is edited, but {verdict}"));
        Some(
            warning
                .at(&key, "/spec/template")
                .help("give it a new name, and refer to that in the class".to_owned()),
        )
    };
    class.templates().into_iter().filter_map(warning).collect()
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
    for (name, _) in old_class
        .variables()
        .defaults()
        .filter(|(name, _)| new_class.variables().lacks(name))
    {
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
        match others.is_empty() {
            true => drop(json::remove(cluster, VARIABLES)),
            false => json::set(cluster, VARIABLES, others),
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
