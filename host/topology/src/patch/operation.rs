//! JSON patches and merge patches as Cluster API's Go library applies them, reporting each edit.
//!
//! That library departs from RFC 6902: indexes may be negative or have leading zeros, an absent field equals null,
//! and a field with an empty name can be replaced before it exists.

use capi_budget::{Budget, nests_within, weight_of_json};
use capi_hooks::PatchType;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Code, Diagnostic,
    diagnostic::suggestion,
    json::{self, type_name},
};

/// Well above any real object, and below what the JSON reader and the stack can take.
const MAX_DEPTH: usize = 120;
/// The record of an edit, besides its pointer.
const EDIT_BYTES: usize = 96;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum Operation {
    Add {
        path: String,
        value: Value,
    },
    Remove {
        path: String,
    },
    Replace {
        path: String,
        value: Value,
    },
    Move {
        from: String,
        path: String,
    },
    Copy {
        from: String,
        path: String,
    },
    Test {
        path: String,
        #[serde(default)]
        value: Value,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Set,
    /// Into a list, moving later entries up.
    Insert,
    RemoveField,
    /// From a list, moving later entries down.
    RemoveEntry,
}

#[derive(Clone, Debug)]
pub(super) struct Edit {
    /// With every index resolved to a plain number.
    pub(super) pointer: String,
    pub(super) effect: Effect,
    pub(super) previous: Option<Value>,
}

/// Applies one patch of a GeneratePatches response, and returns it as operations.
pub fn apply_patch(
    object: &mut Value,
    patch: &capi_hooks::Patch,
) -> Result<Vec<Operation>, Diagnostic> {
    let budget = Budget::new(Default::default());
    let operations = Operation::decode(patch, object, &budget)?;
    operations
        .iter()
        .try_for_each(|operation| operation.clone().apply(object, &budget).map(drop))?;
    Ok(operations)
}

impl Operation {
    /// A merge patch becomes the operations that it amounts to on `target`.
    pub(super) fn decode(
        patch: &capi_hooks::Patch,
        target: &Value,
        budget: &Budget,
    ) -> Result<Vec<Self>, Diagnostic> {
        budget.keep(weight_of_json(&patch.patch))?;
        let malformed = |error| failure(format!("its answer is not a valid patch: {error}"));
        match patch.patch_type {
            PatchType::Json => Ok(serde_json::from_slice::<Option<_>>(&patch.patch)
                .map_err(malformed)?
                .unwrap_or_default()),
            PatchType::Merge if patch.patch.is_empty() => Ok(Vec::new()),
            PatchType::Merge => {
                let fields = serde_json::from_slice(&patch.patch).map_err(malformed)?;
                let mut operations = Vec::new();
                merge_operations(
                    Some(target),
                    Value::Object(fields),
                    String::new(),
                    budget,
                    &mut operations,
                )?;
                Ok(operations)
            }
        }
    }

    pub fn path(&self) -> &str {
        let (Self::Add { path, .. }
        | Self::Remove { path }
        | Self::Replace { path, .. }
        | Self::Move { path, .. }
        | Self::Copy { path, .. }
        | Self::Test { path, .. }) = self;
        path
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Add { .. } => "add",
            Self::Remove { .. } => "remove",
            Self::Replace { .. } => "replace",
            Self::Move { .. } => "move",
            Self::Copy { .. } => "copy",
            Self::Test { .. } => "test",
        }
    }

    pub(super) fn stays_inside_spec(&self) -> bool {
        self.path().starts_with("/spec/")
            && !matches!(self, Self::Move { from, .. } if !from.starts_with("/spec/"))
    }
}

fn merge_operations(
    current: Option<&Value>,
    patch: Value,
    path: String,
    budget: &Budget,
    operations: &mut Vec<Operation>,
) -> Result<(), Diagnostic> {
    // A long key is repeated in the path of everything below it.
    budget.keep(path.len())?;
    match (current, patch) {
        (None, Value::Null) => {}
        (Some(_), Value::Null) => operations.push(Operation::Remove { path }),
        (Some(Value::Object(current)), Value::Object(fields)) => {
            for (key, field) in fields {
                merge_operations(
                    current.get(&key),
                    field,
                    json::child(&path, &key),
                    budget,
                    operations,
                )?;
            }
        }
        (Some(Value::Object(_)), value) => operations.push(Operation::Add { path, value }),
        (_, mut value) => {
            drop_null_fields(&mut value);
            operations.push(Operation::Add { path, value });
        }
    }
    Ok(())
}

fn drop_null_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_null_fields);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_null_fields),
        _ => {}
    }
}

impl Operation {
    /// Its own value has been paid for.
    pub(super) fn apply(
        self,
        object: &mut Value,
        budget: &Budget,
    ) -> Result<Vec<Edit>, Diagnostic> {
        let (verb, target) = (self.verb(), self.path().to_owned());
        self.edit(object, budget)
            .map_err(|error| error.led_by(format_args!("cannot {verb} {target}: ")))
    }

    fn edit(self, object: &mut Value, budget: &Budget) -> Result<Vec<Edit>, Diagnostic> {
        budget.keep(EDIT_BYTES + self.path().len())?;
        Ok(match self {
            Self::Add { path, value } => vec![put(object, &path, value, false, budget)?],
            Self::Replace { path, value } => vec![put(object, &path, value, true, budget)?],
            Self::Remove { path } => vec![remove(object, &path, budget)?],
            Self::Move { from, path } => {
                let removal = remove(object, &from, budget)?;
                let value = budget.copy(removal.previous.as_ref().unwrap_or_default())?;
                vec![removal, put(object, &path, value, false, budget)?]
            }
            Self::Copy { from, path } => {
                let value = budget.copy(
                    read(object, &from)?
                        .ok_or_else(|| failure(format!("{from} does not exist")))?,
                )?;
                vec![put(object, &path, value, false, budget)?]
            }
            Self::Test { path, value } if read(object, &path)?.unwrap_or_default() == &value => {
                Vec::new()
            }
            Self::Test { .. } => return Err(failure("the value there is a different one")),
        })
    }
}

fn put(
    object: &mut Value,
    path: &str,
    mut value: Value,
    must_exist: bool,
    budget: &Budget,
) -> Result<Edit, Diagnostic> {
    if !MAX_DEPTH
        .checked_sub(path.matches('/').count())
        .is_some_and(|levels| nests_within(&value, levels))
    {
        return Err(failure(format!(
            "the result would nest deeper than the limit of {MAX_DEPTH} levels"
        )));
    }
    json::normalise_numbers(&mut value);
    if path.is_empty() {
        return Ok(Edit {
            pointer: String::new(),
            effect: Effect::Set,
            previous: Some(std::mem::replace(object, value)),
        });
    }
    let (parent, at, key) = parent_of(object, path)?;
    let (pointer, effect, previous) = match parent {
        Value::Object(fields) if !must_exist || key.is_empty() || fields.contains_key(&key) => (
            json::child(&at, &key),
            Effect::Set,
            fields.insert(key, value),
        ),
        Value::Array(items) if must_exist => {
            let index = index(&key, items.len(), &at)?;
            (
                format!("{at}/{index}"),
                Effect::Set,
                Some(std::mem::replace(&mut items[index], value)),
            )
        }
        Value::Array(items) => {
            let index = if key == "-" {
                items.len()
            } else {
                index(&key, items.len() + 1, &at)?
            };
            // Later entries move up, and the warning about a list in a list looks at them all.
            budget.work(if value.is_array() {
                items.len()
            } else {
                (items.len() - index) / 8
            })?;
            items.insert(index, value);
            (format!("{at}/{index}"), Effect::Insert, None)
        }
        _ => {
            return Err(absent(
                parent,
                &at,
                &key,
                "use \"add\", which sets a field whether or not it exists",
            ));
        }
    };
    Ok(Edit {
        pointer,
        effect,
        previous,
    })
}

fn remove(object: &mut Value, path: &str, budget: &Budget) -> Result<Edit, Diagnostic> {
    let (parent, at, key) = parent_of(object, path)?;
    match parent {
        Value::Object(fields) if fields.contains_key(&key) => Ok(Edit {
            pointer: json::child(&at, &key),
            effect: Effect::RemoveField,
            previous: fields.remove(&key),
        }),
        Value::Array(items) => {
            let index = index(&key, items.len(), &at)?;
            budget.work((items.len() - index) / 8)?;
            Ok(Edit {
                pointer: format!("{at}/{index}"),
                effect: Effect::RemoveEntry,
                previous: Some(items.remove(index)),
            })
        }
        _ => Err(absent(
            parent,
            &at,
            &key,
            "a field must exist to be removed",
        )),
    }
}

fn read<'a>(object: &'a mut Value, path: &str) -> Result<Option<&'a Value>, Diagnostic> {
    if path.is_empty() {
        return Ok(Some(object));
    }
    let (parent, at, key) = parent_of(object, path)?;
    Ok(match parent {
        Value::Array(items) => items.get(index(&key, items.len(), &at)?),
        _ => parent.get(key),
    })
}

/// The map or list that holds `path`, its resolved pointer, and the last token.
fn parent_of<'a>(
    object: &'a mut Value,
    path: &str,
) -> Result<(&'a mut Value, String, String), Diagnostic> {
    let mut tokens: Vec<_> = json::tokens(path).collect();
    let last = tokens
        .pop()
        .ok_or_else(|| failure("a path must start with \"/\""))?;
    let (mut current, mut at) = (object, String::new());
    for (position, token) in tokens.iter().enumerate() {
        if let Value::Array(items) = current {
            let index = index(token, items.len(), &at)?;
            at = format!("{at}/{index}");
            current = &mut current[index];
        } else if current.get(&**token).is_some() {
            at = json::child(&at, token);
            current = &mut current[&**token];
        } else {
            let next = tokens.get(position + 1).unwrap_or(&last);
            let empty = if next == "-" || next == "0" {
                "[]"
            } else {
                "{}"
            };
            let advice = format!(
                "put `{token}: {empty}` in the template, or add it in an earlier operation"
            );
            return Err(absent(current, &at, token, &advice).led_by("its parent "));
        }
        if !current.is_object() && !current.is_array() {
            return Err(failure(format!(
                "its parent {at} is {}, not a map or a list",
                type_name(current)
            )));
        }
    }
    Ok((current, at, last.into_owned()))
}

fn failure(message: impl Into<String>) -> Diagnostic {
    Code::PatchFailed.error(message)
}

fn absent(parent: &Value, at: &str, key: &str, advice: &str) -> Diagnostic {
    let known = || {
        parent
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str())
    };
    let help = capi_schema::nearest(key, known()).and_then(|_| suggestion(key, known()));
    failure(format!("{} does not exist", json::child(at, key)))
        .help(help.unwrap_or_else(|| advice.to_owned()))
}

/// One of `places` positions; a negative index counts from the end.
fn index(token: &str, places: usize, list: &str) -> Result<usize, Diagnostic> {
    let number: isize = token
        .parse()
        .map_err(|_| failure(format!("{list} is a list, and {token:?} is no index")))?;
    let index = if number < 0 {
        places.checked_add_signed(number)
    } else {
        number.try_into().ok()
    };
    index
        .filter(|&index| index < places)
        .ok_or_else(|| failure(format!("index {token} is outside the list {list}")))
}
