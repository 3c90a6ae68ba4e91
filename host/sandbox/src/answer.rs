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
    /// What it took to say so.
    pub fuel: u64,
}

/// What an export returns when it succeeds.
pub(crate) trait Answer: Clone + Send + Sync + 'static {
    /// Completes "module NAME ..." when the export returns an error instead.
    const REFUSAL: &str;

    fn texts(&self) -> impl Iterator<Item = &String>;
}

impl Answer for types::Description {
    const REFUSAL: &str = "could not describe itself";

    fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.name, &self.version, &self.variables]
            .into_iter()
            .chain(&self.kinds)
    }
}

impl Answer for Vec<types::Patch> {
    const REFUSAL: &str = "returned an error";

    fn texts(&self) -> impl Iterator<Item = &String> {
        self.iter().map(|patch| &patch.body)
    }
}

impl Answer for () {
    const REFUSAL: &str = "rejected the topology";

    fn texts(&self) -> impl Iterator<Item = &String> {
        std::iter::empty()
    }
}

pub(crate) fn accept<T: Answer>(result: Result<T, String>, limits: &Limits) -> Result<T, Fault> {
    let answer = result.map_err(|message| {
        let message = if message.trim().is_empty() {
            "it gave no reason"
        } else {
            &message
        };
        Fault::new(Cause::Rejected, format!("{}: {message}", T::REFUSAL))
    })?;
    let bytes: usize = answer.texts().map(String::len).sum();
    if bytes as u64 > limits.output_bytes {
        Err(limits.output_exceeded())
    } else {
        Ok(answer)
    }
}

fn malformed(problem: String) -> Fault {
    Fault::new(
        Cause::MalformedAnswer,
        format!("returned a malformed answer: {problem}"),
    )
}

pub(crate) fn variables(
    description: &types::Description,
    limits: &Limits,
) -> Result<Vec<VariableDefinition>, Fault> {
    if capi_budget::weight_of_json(description.variables.as_bytes()) as u64 > limits.memory_bytes {
        return Err(limits.memory_exceeded());
    }
    serde_json::from_str(&description.variables).map_err(|error| {
        malformed(format!(
            "its variables are not a list of definitions: {error}"
        ))
    })
}

pub(crate) fn check_patches(answer: &[types::Patch], templates: usize) -> Result<(), Fault> {
    answer.iter().enumerate().try_for_each(|(position, patch)| {
        let checked = match patch.template as usize {
            template if template >= templates => Err(format!(
                "is for template {template}, but the request has {templates}"
            )),
            _ => check_body(patch),
        };
        checked.map_err(|problem| malformed(format!("patch {position} {problem}")))
    })
}

/// Checked patches, in the order of `items`; those to one item stay in the module's order.
pub(crate) fn addressed(mut answer: Vec<types::Patch>, items: &[&Item]) -> Vec<Patch> {
    answer.sort_by_key(|patch| patch.template);
    let patches = answer.into_iter().map(|patch| Patch {
        uid: items[patch.template as usize].uid.clone(),
        patch_type: match patch.format {
            types::PatchFormat::JsonPatch => PatchType::Json,
            types::PatchFormat::MergePatch => PatchType::Merge,
        },
        patch: patch.body.into_bytes(),
    });
    patches.collect()
}

fn check_body(patch: &types::Patch) -> Result<(), String> {
    let body = Json::parse(&patch.body).map_err(|error| format!("is not JSON: {error}"))?;
    match (patch.format, body) {
        (types::PatchFormat::MergePatch, Json::Object(_)) => Ok(()),
        (types::PatchFormat::MergePatch, _) => Err("is a merge patch but not an object".to_owned()),
        (types::PatchFormat::JsonPatch, Json::Array(operations)) => operations
            .iter()
            .enumerate()
            .try_for_each(|(position, operation)| {
                check_operation(operation)
                    .map_err(|problem| format!("has an invalid operation {position}: {problem}"))
            }),
        (types::PatchFormat::JsonPatch, _) => {
            Err("is a JSON patch but not a list of operations".to_owned())
        }
    }
}

fn check_operation(operation: &Json<'_>) -> Result<(), String> {
    let string = |field| {
        operation
            .get(field)
            .and_then(Json::as_str)
            .ok_or_else(|| format!("`{field}` must be a string"))
    };
    let pointer = |field| match string(field)? {
        path if path.is_empty() || path.starts_with('/') => Ok(()),
        _ => Err(format!("`{field}` must start with /")),
    };
    match string("op")? {
        "add" | "replace" | "test" if operation.get("value").is_none() => {
            Err("`value` is missing".to_owned())
        }
        "add" | "replace" | "test" | "remove" => pointer("path"),
        "move" | "copy" => pointer("path").and_then(|()| pointer("from")),
        other => Err(format!("{other:?} is not an operation of RFC 6902")),
    }
}
