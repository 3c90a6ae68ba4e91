//! Names that an inline patch reads and that no Cluster can set.

use capi_hooks::VariableDefinition;
use serde_json::Value;

use super::builtins;
use crate::{Code, Diagnostic, diagnostic::suggestion};

/// `scopes` are the keys of `builtin` that the patch's templates can have.
pub(crate) fn never_set(
    path: &[String],
    variables: &[VariableDefinition],
    scopes: &[&str],
) -> Option<Diagnostic> {
    let (depth, known) = match path.first()?.as_str() {
        "builtin" => unknown_builtin(path, scopes)?,
        name => match variables.iter().find(|variable| variable.name == name) {
            Some(variable) => unknown_field(path, &variable.schema.open_api_v3_schema)?,
            None => (
                0,
                variables
                    .iter()
                    .map(|variable| variable.name.clone())
                    .collect(),
            ),
        },
    };
    let cause = match (depth, path[0].as_str()) {
        (0, _) => "the class's spec.variables do not declare it",
        (_, "builtin") => "the templates that this patch selects have no such builtin",
        _ => "the variable's schema has no such field",
    };
    let warning = Code::NeverSet.warning(format!(
        ".{} can never be set: {cause}",
        path[..=depth].join(".")
    ));
    Some(warning.help(suggestion(&path[depth], known.iter().map(String::as_str))))
}

/// The position of the first key that does not exist, and those that do.
fn unknown_field(path: &[String], mut schema: &Value) -> Option<(usize, Vec<String>)> {
    for (depth, key) in path.iter().enumerate().skip(1) {
        schema = match schema["properties"]
            .get(key)
            .or(schema.get("additionalProperties"))
        {
            Some(field) => field,
            None if schema["type"] != "object"
                || schema["x-kubernetes-preserve-unknown-fields"] == true =>
            {
                return None;
            }
            None => {
                return Some((
                    depth,
                    schema["properties"]
                        .as_object()
                        .into_iter()
                        .flat_map(|it| it.keys().cloned())
                        .collect(),
                ));
            }
        };
    }
    None
}

fn unknown_builtin(path: &[String], scopes: &[&str]) -> Option<(usize, Vec<String>)> {
    let all = builtins::paths();
    let mut rest: Vec<Vec<&str>> = all.iter().map(|known| known.split('.').collect()).collect();
    rest.retain(|known| scopes.contains(&known[1]));
    for (depth, key) in path.iter().enumerate().skip(1) {
        let mut known: Vec<String> = rest
            .iter()
            .filter_map(|known| Some((*known.get(depth)?).to_owned()))
            .collect();
        rest.retain(|known| known.get(depth) == Some(&key.as_str()));
        if rest.is_empty() {
            known.sort();
            known.dedup();
            // Below the last known key are labels, annotations or a plain value.
            return (!known.is_empty()).then_some((depth, known));
        }
    }
    None
}
