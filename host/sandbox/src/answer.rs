//! Checks what a module returned, all of it before any of it is used.

use capi_hooks::{Item, Patch, PatchType, VariableDefinition};

use crate::{
    Limits,
    error::{Cause, Fault},
    json::Json,
    world::types,
};

/// What a module says it is and needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub variables: Vec<VariableDefinition>,
    /// The kinds of template that it is sent. Empty means all.
    pub kinds: Vec<String>,
}

pub(crate) fn rejected(what: &str, message: &str) -> Fault {
    let message = if message.trim().is_empty() { "it gave no reason" } else { message };
    Fault::new(Cause::Rejected, format!("{what}: {message}"))
}

fn malformed(problem: String) -> Fault {
    Fault::new(Cause::MalformedAnswer, format!("returned a malformed answer: {problem}"))
}

fn within_output_limit(bytes: usize, limits: &Limits) -> Result<(), Fault> {
    if bytes as u64 > limits.output_bytes { Err(limits.output_exceeded()) } else { Ok(()) }
}

/// The description, and the size of its text.
pub(crate) fn description(answer: types::Description, limits: &Limits) -> Result<(Description, usize), Fault> {
    let types::Description { name, version, variables, kinds } = answer;
    let bytes = [&name, &version, &variables].into_iter().chain(&kinds).map(String::len).sum();
    within_output_limit(bytes, limits)?;
    let variables = serde_json::from_str(&variables)
        .map_err(|error| malformed(format!("its variables are not a list of definitions: {error}")))?;
    Ok((Description { name, version, variables, kinds }, bytes))
}

/// The patches in the order of `items`; those to one item stay in the module's order.
pub(crate) fn patches(mut answer: Vec<types::Patch>, items: &[&Item], limits: &Limits) -> Result<Vec<Patch>, Fault> {
    within_output_limit(answer.iter().map(|patch| patch.body.len()).sum(), limits)?;
    for (position, patch) in answer.iter().enumerate() {
        let (template, count) = (patch.template, items.len());
        if template as usize >= count {
            return Err(malformed(format!("patch {position} is for template {template}, but the request has {count}")));
        }
        check_body(patch).map_err(|problem| malformed(format!("patch {position} {problem}")))?;
    }
    answer.sort_by_key(|patch| patch.template);
    let patches = answer.into_iter().map(|patch| Patch {
        uid: items[patch.template as usize].uid.clone(),
        patch_type: match patch.format {
            types::PatchFormat::JsonPatch => PatchType::Json,
            types::PatchFormat::MergePatch => PatchType::Merge,
        },
        patch: patch.body.into_bytes(),
    });
    Ok(patches.collect())
}

fn check_body(patch: &types::Patch) -> Result<(), String> {
    let body = Json::parse(&patch.body).map_err(|error| format!("is not JSON: {error}"))?;
    match (patch.format, body) {
        (types::PatchFormat::MergePatch, Json::Object(_)) => Ok(()),
        (types::PatchFormat::MergePatch, _) => Err("is a merge patch but not an object".to_owned()),
        (types::PatchFormat::JsonPatch, Json::Array(operations)) => {
            operations.iter().enumerate().try_for_each(|(position, operation)| {
                check_operation(operation).map_err(|problem| format!("has an invalid operation {position}: {problem}"))
            })
        }
        (types::PatchFormat::JsonPatch, _) => Err("is a JSON patch but not a list of operations".to_owned()),
    }
}

fn check_operation(operation: &Json<'_>) -> Result<(), String> {
    let string =
        |field| operation.get(field).and_then(Json::as_str).ok_or_else(|| format!("`{field}` must be a string"));
    let pointer = |field| match string(field)? {
        path if path.is_empty() || path.starts_with('/') => Ok(()),
        _ => Err(format!("`{field}` must start with /")),
    };
    match string("op")? {
        "add" | "replace" | "test" if operation.get("value").is_none() => Err("`value` is missing".to_owned()),
        "add" | "replace" | "test" | "remove" => pointer("path"),
        "move" | "copy" => pointer("path").and_then(|()| pointer("from")),
        other => Err(format!("{other:?} is not an operation of RFC 6902")),
    }
}
