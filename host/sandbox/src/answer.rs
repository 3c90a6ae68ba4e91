//! Checks what a module returned, all of it before any of it is used.

use capi_hooks::{Item, Patch, PatchType, VariableDefinition};

use crate::{
    error::{Cause, Fault},
    json::Json,
    limits::Limits,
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
    /// The fuel that describing itself took.
    pub fuel: u64,
}

/// What an export returns when it succeeds.
pub(crate) trait Answer: Clone + Send + Sync + 'static {
    /// Completes "module NAME ..." when the export returns an error instead.
    const REFUSAL: &str;

    /// All its strings, which is what its size is measured by.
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

/// Turns the module's own error, or an answer that is too large, into a fault.
pub(crate) fn accept<T: Answer>(result: Result<T, String>, limits: &Limits) -> Result<T, Fault> {
    let answer = result.map_err(|message| rejected(T::REFUSAL, &message))?;
    let bytes: usize = answer.texts().map(String::len).sum();
    if bytes as u64 > limits.output_bytes {
        return Err(limits.output_exceeded());
    }
    Ok(answer)
}

fn rejected(refusal: &str, message: &str) -> Fault {
    let reason = if message.trim().is_empty() {
        "it gave no reason"
    } else {
        message
    };
    Fault::new(Cause::Rejected, format!("{refusal}: {reason}"))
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
    // Parsed JSON takes many times the memory of its text, and it is the host's memory.
    let parsed_bytes = capi_budget::weight_of_json(description.variables.as_bytes());
    if parsed_bytes as u64 > limits.memory_bytes {
        return Err(limits.memory_exceeded());
    }
    serde_json::from_str(&description.variables).map_err(|error| {
        malformed(format!(
            "its variables are not a list of definitions: {error}"
        ))
    })
}

pub(crate) fn check_patches(answer: &[types::Patch], templates: usize) -> Result<(), Fault> {
    for (position, patch) in answer.iter().enumerate() {
        if let Err(problem) = check_patch(patch, templates) {
            return Err(malformed(format!("patch {position} {problem}")));
        }
    }
    Ok(())
}

/// Gives checked patches the ids of their items. They come in the order of `items`, and those for one item stay in the
/// module's order.
pub(crate) fn with_item_ids(mut answer: Vec<types::Patch>, items: &[&Item]) -> Vec<Patch> {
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

/// The error completes the sentence "patch N ...".
fn check_patch(patch: &types::Patch, templates: usize) -> Result<(), String> {
    let template = patch.template as usize;
    if template >= templates {
        return Err(format!(
            "is for template {template}, but the request has {templates}"
        ));
    }
    let body = Json::parse(&patch.body).map_err(|error| format!("is not JSON: {error}"))?;
    match patch.format {
        types::PatchFormat::MergePatch => {
            if !matches!(body, Json::Object(_)) {
                return Err("is a merge patch but not an object".to_owned());
            }
        }
        types::PatchFormat::JsonPatch => {
            let Json::Array(operations) = body else {
                return Err("is a JSON patch but not a list of operations".to_owned());
            };
            for (position, operation) in operations.iter().enumerate() {
                check_operation(operation)
                    .map_err(|problem| format!("has an invalid operation {position}: {problem}"))?;
            }
        }
    }
    Ok(())
}

fn check_operation(operation: &Json<'_>) -> Result<(), String> {
    match string_field(operation, "op")? {
        "add" | "replace" | "test" => {
            if operation.get("value").is_none() {
                return Err("`value` is missing".to_owned());
            }
            check_pointer(operation, "path")
        }
        "remove" => check_pointer(operation, "path"),
        "move" | "copy" => {
            check_pointer(operation, "path")?;
            check_pointer(operation, "from")
        }
        other => Err(format!("{other:?} is not an operation of RFC 6902")),
    }
}

fn check_pointer(operation: &Json<'_>, field: &str) -> Result<(), String> {
    let pointer = string_field(operation, field)?;
    if !pointer.is_empty() && !pointer.starts_with('/') {
        return Err(format!("`{field}` must start with /"));
    }
    Ok(())
}

fn string_field<'a>(operation: &'a Json<'_>, field: &str) -> Result<&'a str, String> {
    let text = operation.get(field).and_then(Json::as_str);
    text.ok_or_else(|| format!("`{field}` must be a string"))
}
