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
    /// The module or extension that answered. Only an external patch has one.
    pub provenance: Option<Provenance>,
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "patch {:?}", self.patch)
    }
}

/// Where the value of a field came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// A patch wrote it. If it overwrote a value, that is given together with its own origin.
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

/// The edits that patches made to one template.
#[derive(Clone, Debug)]
pub(crate) struct Trace {
    pub(super) source: Key,
    /// The template as it was read, without defaults.
    pub(super) written: Arc<Value>,
    /// Oldest first.
    pub(super) edits: Vec<AuthoredEdit>,
}

#[derive(Clone, Debug)]
pub(super) struct AuthoredEdit {
    pub(super) author: Arc<Author>,
    pub(super) edit: Edit,
}

/// The result of following a field back through the edits.
struct LastWrite {
    /// The index of the edit that wrote the field, if any did.
    position: Option<usize>,
    /// Where the field was right after that edit, or else before all edits.
    pointer: String,
}

impl Trace {
    /// Where the value now at `pointer` in the template came from.
    pub(crate) fn origin(&self, pointer: &str) -> Origin {
        let write = self.last_write(self.edits.len(), pointer.to_owned());
        let Some(position) = write.position else {
            return self.unpatched_origin(write.pointer);
        };
        let AuthoredEdit { author, edit } = &self.edits[position];
        let within_edit = &write.pointer[edit.pointer.len()..];
        let mut overwritten = None;
        if let Some(previous) = &edit.previous
            && let Some(value) = previous.pointer(within_edit)
        {
            let origin = self.origin_before(position, write.pointer);
            overwritten = Some(Box::new((value.clone(), origin)));
        }
        Origin::Patch(author.clone(), overwritten)
    }

    /// The patch that wrote the value now at `pointer`, if one did.
    pub(super) fn writer(&self, pointer: &str) -> Option<&Arc<Author>> {
        let write = self.last_write(self.edits.len(), pointer.to_owned());
        Some(&self.edits[write.position?].author)
    }

    /// The origin as it stood after the first `count` edits, without what that in turn overwrote.
    pub(super) fn origin_before(&self, count: usize, pointer: String) -> Origin {
        let write = self.last_write(count, pointer);
        match write.position {
            Some(position) => Origin::Patch(self.edits[position].author.clone(), None),
            None => self.unpatched_origin(write.pointer),
        }
    }

    /// Walks back through the first `count` edits, following the pointer as list entries shift.
    fn last_write(&self, count: usize, mut pointer: String) -> LastWrite {
        for position in (0..count).rev() {
            let edit = &self.edits[position].edit;
            if !edit.is_removal() && json::below(&pointer, &edit.pointer).is_some() {
                return LastWrite {
                    position: Some(position),
                    pointer,
                };
            }
            if let Some(earlier) = pointer_before_shift(&pointer, edit) {
                pointer = earlier;
            }
        }
        LastWrite {
            position: None,
            pointer,
        }
    }

    /// The origin of a field that no patch wrote.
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
            .filter(move |it| json::below(&it.edit.pointer, pointer).is_some())
            .map(|it| &it.author)
    }

    /// The edits that removed a field or a list entry.
    pub(crate) fn removals(&self) -> Vec<Removal<'_>> {
        let mut removals = Vec::new();
        for AuthoredEdit { author, edit } in &self.edits {
            if edit.is_removal()
                && let Some(value) = &edit.previous
            {
                removals.push(Removal {
                    author,
                    pointer: &edit.pointer,
                    value,
                });
            }
        }
        removals
    }
}

pub(crate) struct Removal<'a> {
    pub(crate) author: &'a Author,
    /// Where the value was in the template when it was removed.
    pub(crate) pointer: &'a str,
    pub(crate) value: &'a Value,
}

/// If `edit` moved the list entry that `pointer` is in, by inserting or removing an earlier one: where it was before.
fn pointer_before_shift(pointer: &str, edit: &Edit) -> Option<String> {
    let (list, edited_index) = edit.pointer.rsplit_once('/')?;
    let within_list = json::below(pointer, list)?.strip_prefix('/')?;
    let index_length = within_list.find('/').unwrap_or(within_list.len());
    let (index, rest) = within_list.split_at(index_length);
    let index: usize = index.parse().ok()?;
    let edited_index: usize = edited_index.parse().ok()?;
    let earlier_index = match edit.effect {
        Effect::Insert if index > edited_index => index - 1,
        Effect::RemoveEntry if index >= edited_index => index + 1,
        _ => return None,
    };
    Some(format!("{list}/{earlier_index}{rest}"))
}
