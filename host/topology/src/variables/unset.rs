//! Names that an inline patch reads and that no Cluster can set.

use capi_hooks::VariableDefinition;
use serde_json::Value;

use super::builtins;
use crate::{Code, Diagnostic, diagnostic::suggestion, json};

/// The first key of a path that cannot exist.
struct UnknownKey {
    /// Its index in the path.
    depth: usize,
    /// The keys that can exist in its place.
    alternatives: Vec<String>,
    cause: &'static str,
}

/// Warns if a path that a Go template reads, such as `.network.cidr`, can never have a value. `scopes` are the keys of
/// `builtin` that the patch's templates can have.
pub(crate) fn never_set(
    path: &[String],
    variables: &[VariableDefinition],
    scopes: &[&str],
) -> Option<Diagnostic> {
    let name = path.first()?;
    let unknown = if name == "builtin" {
        unknown_builtin(path, scopes)?
    } else if let Some(variable) = variables.iter().find(|it| it.name == *name) {
        unknown_field(path, &variable.schema.open_api_v3_schema)?
    } else {
        UnknownKey {
            depth: 0,
            alternatives: variables.iter().map(|it| it.name.clone()).collect(),
            cause: "the class's spec.variables do not declare it",
        }
    };
    let walked = path[..=unknown.depth].join(".");
    let message = format!(".{walked} can never be set: {}", unknown.cause);
    let alternatives = unknown.alternatives.iter().map(String::as_str);
    let help = suggestion(&path[unknown.depth], alternatives);
    Some(Code::NeverSet.warning(message).help(help))
}

/// `schema` is that of the variable which the path starts with.
fn unknown_field(path: &[String], mut schema: &Value) -> Option<UnknownKey> {
    for (depth, key) in path.iter().enumerate().skip(1) {
        let properties = &schema["properties"];
        if let Some(field) = properties.get(key).or(schema.get("additionalProperties")) {
            schema = field;
            continue;
        }
        let lists_all_fields =
            schema["type"] == "object" && schema["x-kubernetes-preserve-unknown-fields"] != true;
        if !lists_all_fields {
            return None;
        }
        return Some(UnknownKey {
            depth,
            alternatives: json::fields(properties)
                .map(|(key, _)| key.clone())
                .collect(),
            cause: "the variable's schema has no such field",
        });
    }
    None
}

fn unknown_builtin(path: &[String], scopes: &[&str]) -> Option<UnknownKey> {
    let all = builtins::paths();
    // The builtins that match the path so far, each split into its keys.
    let mut candidates: Vec<Vec<&str>> = all.iter().map(|it| it.split('.').collect()).collect();
    candidates.retain(|keys| scopes.contains(&keys[1]));
    for (depth, key) in path.iter().enumerate().skip(1) {
        let mut alternatives = Vec::new();
        for keys in &candidates {
            if let Some(&alternative) = keys.get(depth) {
                alternatives.push(alternative.to_owned());
            }
        }
        // The path goes on into labels, annotations or a plain value, whose keys we cannot know.
        if alternatives.is_empty() {
            return None;
        }
        if !alternatives.contains(key) {
            alternatives.sort();
            alternatives.dedup();
            return Some(UnknownKey {
                depth,
                alternatives,
                cause: "the templates that this patch selects have no such builtin",
            });
        }
        candidates.retain(|keys| keys.get(depth) == Some(&key.as_str()));
    }
    None
}
