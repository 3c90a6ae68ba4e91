//! The record of who wrote what, from which any field's origin can be worked out.

use std::{fmt, sync::Arc};

use capi_hooks::Provenance;
use serde_json::Value;

use super::operation::{Edit, Effect};
use crate::{Key, Location, Slot, json};

/// An operation of an inline patch, or a whole external patch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    pub patch: String,
    pub location: Location,
    /// For an external patch.
    pub provenance: Option<Provenance>,
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "patch {:?}", self.patch)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// With the value that it overwrote, and where that came from.
    Patch(Arc<Author>, Option<Box<(Value, Origin)>>),
    Template(Location),
    /// A default in the provider's CRD.
    Default,
    /// Set from the Cluster and its class, outside any template.
    Topology,
}

/// A patch that did nothing, to one template or to all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    pub author: Arc<Author>,
    pub slot: Option<Slot>,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Trace {
    pub(super) source: Key,
    pub(super) written: Arc<Value>,
    pub(super) edits: Vec<(Arc<Author>, Edit)>,
}

impl Trace {
    /// Where the value now at `pointer` in the template came from.
    pub(crate) fn origin(&self, pointer: &str) -> Origin {
        let (position, pointer) = self.last_write(self.edits.len(), pointer.to_owned());
        let Some(position) = position else {
            return self.unpatched_origin(pointer);
        };
        let (author, edit) = &self.edits[position];
        let overwritten = edit
            .previous
            .as_ref()
            .and_then(|previous| previous.pointer(&pointer[edit.pointer.len()..]));
        Origin::Patch(
            author.clone(),
            overwritten
                .map(|value| Box::new((value.clone(), self.origin_before(position, pointer)))),
        )
    }

    /// The patch that wrote the value now at `pointer`, if one did.
    pub(super) fn writer(&self, pointer: &str) -> Option<&Arc<Author>> {
        self.last_write(self.edits.len(), pointer.to_owned())
            .0
            .map(|position| &self.edits[position].0)
    }

    /// The origin as it stood after the first `count` edits, without what that in turn overwrote.
    pub(super) fn origin_before(&self, count: usize, pointer: String) -> Origin {
        match self.last_write(count, pointer) {
            (Some(position), _) => Origin::Patch(self.edits[position].0.clone(), None),
            (None, pointer) => self.unpatched_origin(pointer),
        }
    }

    /// Walks back through the first `count` edits, following the pointer as list entries shift.
    fn last_write(&self, count: usize, mut pointer: String) -> (Option<usize>, String) {
        for (position, (_, edit)) in self.edits[..count].iter().enumerate().rev() {
            if matches!(edit.effect, Effect::Set | Effect::Insert)
                && json::below(&pointer, &edit.pointer).is_some()
            {
                return (Some(position), pointer);
            }
            pointer = unshift(pointer, edit);
        }
        (None, pointer)
    }

    pub(crate) fn unpatched_origin(&self, pointer: String) -> Origin {
        if self.written.pointer(&pointer).is_some() {
            Origin::Template(Location {
                object: self.source.clone(),
                pointer,
            })
        } else if pointer.starts_with("/spec/template/spec/") {
            Origin::Default
        } else {
            Origin::Topology
        }
    }

    /// Whoever removed the field at `pointer` or edited inside it.
    pub(crate) fn editors_within<'a>(
        &'a self,
        pointer: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a Arc<Author>> {
        self.edits
            .iter()
            .filter(move |(_, edit)| json::below(&edit.pointer, pointer).is_some())
            .map(|(author, _)| author)
    }

    /// Each removal, with the pointer and value that it had then.
    pub(crate) fn removals(&self) -> impl Iterator<Item = (&Arc<Author>, &str, &Value)> {
        let removals = self
            .edits
            .iter()
            .filter(|(_, edit)| matches!(edit.effect, Effect::RemoveField | Effect::RemoveEntry));
        removals.filter_map(|(author, edit)| {
            Some((author, edit.pointer.as_str(), edit.previous.as_ref()?))
        })
    }
}

/// Where what is at `pointer` was before `edit`.
fn unshift(pointer: String, edit: &Edit) -> String {
    let shifted = || {
        let (list, edited) = edit.pointer.rsplit_once('/')?;
        let inside = json::below(&pointer, list)?.strip_prefix('/')?;
        let (index, rest) = inside.split_at(inside.find('/').unwrap_or(inside.len()));
        let (index, edited): (usize, usize) = (index.parse().ok()?, edited.parse().ok()?);
        match edit.effect {
            Effect::Insert if index > edited => Some(format!("{list}/{}{rest}", index - 1)),
            Effect::RemoveEntry if index >= edited => Some(format!("{list}/{}{rest}", index + 1)),
            _ => None,
        }
    };
    shifted().unwrap_or(pointer)
}
