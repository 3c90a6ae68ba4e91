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
/// The memory that the record of an edit takes, besides its pointer.
const EDIT_BYTES: usize = 96;
/// Moving this many list entries up or down counts as one step of work.
const MOVES_PER_STEP: usize = 8;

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
    /// An entry is inserted into a list, which moves later entries up.
    Insert,
    RemoveField,
    /// An entry is removed from a list, which moves later entries down.
    RemoveEntry,
}

/// What an operation did. A `move` makes two edits, and a `test` none.
#[derive(Clone, Debug)]
pub(super) struct Edit {
    /// With every index resolved to a plain number.
    pub(super) pointer: String,
    pub(super) effect: Effect,
    /// The value that was overwritten or removed.
    pub(super) previous: Option<Value>,
}

impl Edit {
    pub(super) fn is_removal(&self) -> bool {
        matches!(self.effect, Effect::RemoveField | Effect::RemoveEntry)
    }
}

/// Applies one patch of a GeneratePatches response, and returns it as operations.
pub fn apply_patch(
    object: &mut Value,
    patch: &capi_hooks::Patch,
) -> Result<Vec<Operation>, Diagnostic> {
    let budget = Budget::new(Default::default());
    let operations = Operation::decode(patch, object, &budget)?;
    for operation in &operations {
        operation.clone().apply(object, &budget)?;
    }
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
            PatchType::Json => {
                // Go writes an empty list as null.
                let operations: Option<Vec<Self>> =
                    serde_json::from_slice(&patch.patch).map_err(malformed)?;
                Ok(operations.unwrap_or_default())
            }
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
        match self {
            Self::Add { path, .. }
            | Self::Remove { path }
            | Self::Replace { path, .. }
            | Self::Move { path, .. }
            | Self::Copy { path, .. }
            | Self::Test { path, .. } => path,
        }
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
        if let Self::Move { from, .. } = self
            && !from.starts_with("/spec/")
        {
            return false;
        }
        self.path().starts_with("/spec/")
    }
}

/// Adds the operations that do what merging `patch` into `current`, the value at `path`, would do.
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
                let path = json::child(&path, &key);
                merge_operations(current.get(&key), field, path, budget, operations)?;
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
    /// The caller must have charged the budget for the operation's own value.
    pub(super) fn apply(
        self,
        object: &mut Value,
        budget: &Budget,
    ) -> Result<Vec<Edit>, Diagnostic> {
        let verb = self.verb();
        let path = self.path().to_owned();
        self.edit(object, budget)
            .map_err(|error| error.led_by(format_args!("cannot {verb} {path}: ")))
    }

    fn edit(self, object: &mut Value, budget: &Budget) -> Result<Vec<Edit>, Diagnostic> {
        budget.keep(EDIT_BYTES + self.path().len())?;
        match self {
            Self::Add { path, value } => Ok(vec![put(object, &path, value, Put::Add, budget)?]),
            Self::Replace { path, value } => {
                Ok(vec![put(object, &path, value, Put::Replace, budget)?])
            }
            Self::Remove { path } => Ok(vec![remove(object, &path, budget)?]),
            Self::Move { from, path } => {
                let removal = remove(object, &from, budget)?;
                let value = budget.copy(removal.previous.as_ref().unwrap_or_default())?;
                let addition = put(object, &path, value, Put::Add, budget)?;
                Ok(vec![removal, addition])
            }
            Self::Copy { from, path } => {
                let Some(original) = read(object, &from)? else {
                    return Err(failure(format!("{from} does not exist")));
                };
                let value = budget.copy(original)?;
                Ok(vec![put(object, &path, value, Put::Add, budget)?])
            }
            Self::Test { path, value } => {
                let found = read(object, &path)?.unwrap_or_default();
                if *found != value {
                    return Err(failure("the value there is a different one"));
                }
                Ok(Vec::new())
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Put {
    /// Sets a field whether or not it exists, or inserts a list entry.
    Add,
    /// Overwrites a field or list entry that must exist.
    Replace,
}

fn put(
    object: &mut Value,
    path: &str,
    mut value: Value,
    mode: Put,
    budget: &Budget,
) -> Result<Edit, Diagnostic> {
    check_depth(path, &value)?;
    json::normalise_numbers(&mut value);
    if path.is_empty() {
        return Ok(Edit {
            pointer: String::new(),
            effect: Effect::Set,
            previous: Some(std::mem::replace(object, value)),
        });
    }
    let Destination { parent, at, key } = Destination::find(object, path)?;
    match parent {
        Value::Object(fields)
            if mode == Put::Add || key.is_empty() || fields.contains_key(&key) =>
        {
            Ok(Edit {
                pointer: json::child(&at, &key),
                effect: Effect::Set,
                previous: fields.insert(key, value),
            })
        }
        Value::Array(items) if mode == Put::Replace => {
            let index = resolve_index(&key, items.len(), &at)?;
            Ok(Edit {
                pointer: format!("{at}/{index}"),
                effect: Effect::Set,
                previous: Some(std::mem::replace(&mut items[index], value)),
            })
        }
        Value::Array(items) => insert(items, &at, &key, value, budget),
        _ => {
            let advice = "use \"add\", which sets a field whether or not it exists";
            Err(absent(parent, &at, &key, advice))
        }
    }
}

fn check_depth(path: &str, value: &Value) -> Result<(), Diagnostic> {
    let depth = path.matches('/').count();
    if depth <= MAX_DEPTH && nests_within(value, MAX_DEPTH - depth) {
        return Ok(());
    }
    Err(failure(format!(
        "the result would nest deeper than the limit of {MAX_DEPTH} levels"
    )))
}

/// Inserts into the list at the pointer `at`. `token` is an index, or `-` to append.
fn insert(
    items: &mut Vec<Value>,
    at: &str,
    token: &str,
    value: Value,
    budget: &Budget,
) -> Result<Edit, Diagnostic> {
    let index = if token == "-" {
        items.len()
    } else {
        resolve_index(token, items.len() + 1, at)?
    };
    if value.is_array() {
        // The warning about a list inside a list looks at every entry.
        budget.work(items.len())?;
    } else {
        budget.work((items.len() - index) / MOVES_PER_STEP)?;
    }
    items.insert(index, value);
    Ok(Edit {
        pointer: format!("{at}/{index}"),
        effect: Effect::Insert,
        previous: None,
    })
}

fn remove(object: &mut Value, path: &str, budget: &Budget) -> Result<Edit, Diagnostic> {
    let Destination { parent, at, key } = Destination::find(object, path)?;
    match parent {
        Value::Object(fields) if fields.contains_key(&key) => Ok(Edit {
            pointer: json::child(&at, &key),
            effect: Effect::RemoveField,
            previous: fields.remove(&key),
        }),
        Value::Array(items) => {
            let index = resolve_index(&key, items.len(), &at)?;
            budget.work((items.len() - index) / MOVES_PER_STEP)?;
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
    let Destination { parent, at, key } = Destination::find(object, path)?;
    match parent {
        Value::Array(items) => {
            let index = resolve_index(&key, items.len(), &at)?;
            Ok(items.get(index))
        }
        _ => Ok(parent.get(key)),
    }
}

/// The place that a path names. Its parent exists, but there may be nothing at the place itself.
struct Destination<'a> {
    parent: &'a mut Value,
    /// The pointer to the parent, with every index resolved.
    at: String,
    /// The path's last token, which is a key or an index.
    key: String,
}

impl<'a> Destination<'a> {
    fn find(object: &'a mut Value, path: &str) -> Result<Self, Diagnostic> {
        let mut tokens: Vec<_> = json::tokens(path).collect();
        let Some(last) = tokens.pop() else {
            return Err(failure("a path must start with \"/\""));
        };
        let mut parent = object;
        let mut at = String::new();
        for (position, token) in tokens.iter().enumerate() {
            let token: &str = token;
            if let Value::Array(items) = parent {
                let index = resolve_index(token, items.len(), &at)?;
                at = format!("{at}/{index}");
                parent = &mut parent[index];
            } else if parent.get(token).is_some() {
                at = json::child(&at, token);
                parent = &mut parent[token];
            } else {
                let next_token = tokens.get(position + 1).unwrap_or(&last);
                let advice = advice_for_absent_parent(token, next_token);
                return Err(absent(parent, &at, token, &advice).led_by("its parent "));
            }
            if !parent.is_object() && !parent.is_array() {
                let found = type_name(parent);
                let message = format!("its parent {at} is {found}, not a map or a list");
                return Err(failure(message));
            }
        }
        Ok(Self {
            parent,
            at,
            key: last.into_owned(),
        })
    }
}

/// An empty value in the template would not do: many schemas refuse one, and many conversions drop it.
fn advice_for_absent_parent(key: &str, next_token: &str) -> String {
    let is_list = next_token == "-" || next_token == "0";
    let empty = if is_list { "[]" } else { "{}" };
    format!(
        "add `{key}: {empty}` in an earlier operation of this patch, or give the template's `{key}` some content"
    )
}

fn failure(message: impl Into<String>) -> Diagnostic {
    Code::PatchFailed.error(message)
}

/// The error for a key that the value at the pointer `at` lacks. `advice` is given unless the key looks misspelt.
fn absent(parent: &Value, at: &str, key: &str, advice: &str) -> Diagnostic {
    let error = failure(format!("{} does not exist", json::child(at, key)));
    let known = || json::fields(parent).map(|(key, _)| key.as_str());
    if capi_schema::nearest(key, known()).is_some() {
        error.help(suggestion(key, known()))
    } else {
        error.help(advice.to_owned())
    }
}

/// Reads an index that must be below `positions`. A negative one counts from the end. `list` is the list's pointer.
fn resolve_index(token: &str, positions: usize, list: &str) -> Result<usize, Diagnostic> {
    let Ok(number) = token.parse::<isize>() else {
        return Err(failure(format!(
            "{list} is a list, and {token:?} is no index"
        )));
    };
    let index = if number < 0 {
        positions.checked_add_signed(number)
    } else {
        number.try_into().ok()
    };
    match index {
        Some(index) if index < positions => Ok(index),
        _ => Err(failure(format!("index {token} is outside the list {list}"))),
    }
}
