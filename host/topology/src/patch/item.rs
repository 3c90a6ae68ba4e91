//! One template on its way through the pipeline.

use std::{collections::HashSet, sync::Arc};

use capi_budget::{Budget, Exceeded, weight};
use capi_kinds::{Release, kubeadm};
use serde_json::Value;

use super::{Author, Trace, operation::Operation, trace::AuthoredEdit, warnings};
use crate::{Diagnostic, Diagnostics, Slot, blueprint::ClassTemplate, json, keys};

pub(super) const METADATA_FIELDS: [&str; 2] = ["labels", "annotations"];

pub(super) struct Item<'a> {
    pub(super) slot: Slot,
    pub(super) source: &'a ClassTemplate,
    /// The copy of `source` that patches edit.
    pub(super) template: Value,
    pub(super) trace: Trace,
    pub(super) value_warnings: Vec<ValueWarning>,
    /// A patch failed on it, so the errors of later ones would mostly follow from that.
    pub(super) is_broken: bool,
    release: Release,
    pub(super) budget: Budget,
}

/// A warning about a value that a patch wrote. It is reported only if no later patch replaces that value.
pub(super) struct ValueWarning {
    pub(super) author: Arc<Author>,
    pub(super) warning: Diagnostic,
}

pub(super) struct AuthoredOperation {
    pub(super) author: Arc<Author>,
    pub(super) operation: Operation,
}

impl<'a> Item<'a> {
    /// `base` is the slot's object in the base topology.
    pub(super) fn new(
        slot: Slot,
        source: &'a ClassTemplate,
        base: &Value,
        release: Release,
        budget: &Budget,
    ) -> Self {
        let mut template = source.stored.clone();
        // From 1.14 a patch sees the labels and annotations that the object will have, and may edit them.
        if release >= Release::V1_14 {
            let parent: &[&str] = if slot.rotates() {
                &["metadata"]
            } else {
                &["spec", "template", "metadata"]
            };
            for field in METADATA_FIELDS {
                let path = [parent, &[field]].concat();
                json::set(&mut template, &path, base["metadata"][field].clone());
            }
        }
        json::remove(&mut template, &["metadata", "managedFields"]);
        for annotation in [keys::LAST_APPLIED, keys::CONVERSION_DATA] {
            json::remove(&mut template, &["metadata", "annotations", annotation]);
        }
        if source.reference.is_inline && slot.rotates() {
            // It has no annotations, and stock does not send an empty map of them.
            json::remove(&mut template, &["metadata", "annotations"]);
        }
        let trace = Trace {
            source: source.key.clone(),
            written: source.written.clone(),
            edits: Vec::new(),
        };
        Self {
            slot,
            source,
            template,
            trace,
            value_warnings: Vec::new(),
            is_broken: false,
            release,
            budget: budget.clone(),
        }
    }

    /// Applies one patch document. Whatever it does outside the fields that patches may change is undone.
    pub(super) fn apply(
        &mut self,
        operations: Vec<AuthoredOperation>,
        diagnostics: &mut Diagnostics,
    ) {
        let Some(last) = operations.last() else {
            return;
        };
        let last_author = last.author.clone();
        // Most documents edit only inside the spec. Those need no copy to undo anything with.
        let mut original = None;
        if !operations.iter().all(|it| it.operation.stays_inside_spec()) {
            if self.pay_to_copy().is_err() {
                return;
            }
            original = Some(self.template.clone());
        }

        for AuthoredOperation { author, operation } in operations {
            match self.apply_operation(&author, operation) {
                Ok(None) => {}
                Ok(Some(warning)) => diagnostics.push(self.blame(&author, warning)),
                Err(error) => {
                    self.is_broken = true;
                    diagnostics.push(self.blame(&author, error));
                    return;
                }
            }
        }

        if let Some(original) = original {
            if let Some(problem) = warnings::about_root(&original, &self.template) {
                diagnostics.push(self.blame(&last_author, problem));
            }
            self.undo_edits_outside_open_fields(original);
        }
    }

    /// Applies and records one operation. Returns a warning if its effect is unlikely to be meant.
    fn apply_operation(
        &mut self,
        author: &Arc<Author>,
        operation: Operation,
    ) -> Result<Option<Diagnostic>, Diagnostic> {
        let is_inline = author.provenance.is_none();
        let is_inline_replace = is_inline && matches!(operation, Operation::Replace { .. });
        let lost = self.field_lost_in_storage(operation.path());
        let edits = operation
            .apply(&mut self.template, &self.budget)
            .map_err(|error| {
                let mut pointer = author.location.pointer.clone();
                if is_inline {
                    pointer.push_str("/path");
                }
                self.with_advice(error, lost)
                    .at(&author.location.object, pointer)
            })?;
        for edit in edits {
            let author = author.clone();
            self.trace.edits.push(AuthoredEdit { author, edit });
        }
        Ok(warnings::about_last_edit(self, author, is_inline_replace))
    }

    /// Goes back to `original`, except for the fields that Cluster API takes from a patched template.
    fn undo_edits_outside_open_fields(&mut self, original: Value) {
        let open_fields: &[&[&str]] = if self.release >= Release::V1_14 {
            &[
                &["spec"],
                &["metadata", "labels"],
                &["metadata", "annotations"],
            ]
        } else {
            &[&["spec"]]
        };
        let patched = std::mem::replace(&mut self.template, original);
        for path in open_fields {
            if let Some(value) = json::get(&patched, path) {
                json::set(&mut self.template, path, value.clone());
            }
        }
    }

    /// Charges the budget for a copy of the template. The copy is soon dropped, so it costs work and no memory.
    fn pay_to_copy(&self) -> Result<(), Exceeded> {
        self.budget.check()?;
        self.budget.read(2 * weight(&self.template))
    }

    /// Charges the budget for finding out who wrote so many fields, which goes back through every edit for each.
    pub(super) fn pay_to_trace(&self, fields: usize) -> Result<(), Exceeded> {
        self.budget
            .work(fields.saturating_mul(1 + self.trace.edits.len()))
    }

    /// Whether the provider's CRD would fill this field in again.
    pub(super) fn gets_default_at(&self, pointer: &str) -> bool {
        if self.pay_to_copy().is_err() {
            return false;
        }
        let mut stored = self.template.clone();
        if let Some(schema) = self.source.schema() {
            schema.apply_defaults_within(&mut stored, &self.budget);
        }
        stored.pointer(pointer).is_some()
    }

    /// The first field on the way to `path` that the template has in its manifest, but not once it has been stored.
    fn field_lost_in_storage(&self, path: &str) -> Option<String> {
        if !self.source.is_converted {
            return None;
        }
        let ends = path.match_indices('/').map(|(index, _)| index);
        let mut pointers = ends.chain([path.len()]).map(|end| &path[..end]);
        let absent = pointers.find(|pointer| self.template.pointer(pointer).is_none())?;
        let is_lost = self.source.written.pointer(absent).is_some()
            && self.source.stored.pointer(absent).is_none();
        is_lost.then(|| json::field_path(absent))
    }

    /// Adds what may explain an absent field. The errors that have a help text are those about one.
    fn with_advice(&self, mut error: Diagnostic, lost: Option<String>) -> Diagnostic {
        let Some(help) = &mut error.help else {
            return error;
        };
        if let Some(field) = lost {
            *help = format!(
                "the template has {field}, but loses it when the API server stores it as v1beta2; {help}"
            );
        } else if self.source.crd.is_none() && !kubeadm::is_own_kind(&self.source.stored) {
            // A class may rely on a field that an API server would have filled in, which we cannot do without the CRD.
            help.push_str(
                " (if the provider's CRD gives it a default, add that CRD to the inputs)",
            );
        }
        error
    }

    /// The warnings about values that are still in the template.
    pub(super) fn remaining_value_warnings(&self) -> Vec<Diagnostic> {
        if self.value_warnings.is_empty() {
            return Vec::new();
        }
        // An operation is identified by its pointer in the class. If the budget ends this walk, the caller reports it.
        let mut writers = HashSet::new();
        _ = json::each_leaf(&self.template, &mut String::new(), &mut |pointer, _| {
            self.budget.read(pointer.len())?;
            self.pay_to_trace(1)?;
            if let Some(author) = self.trace.writer(pointer) {
                writers.insert(&author.location.pointer);
            }
            Ok::<_, Exceeded>(())
        });

        let mut remaining = Vec::new();
        for ValueWarning { author, warning } in &self.value_warnings {
            if writers.contains(&author.location.pointer) {
                remaining.push(self.blame(author, warning.clone()));
            }
        }
        remaining
    }

    /// Says which patch and which template a problem is about.
    pub(super) fn blame(&self, author: &Author, mut problem: Diagnostic) -> Diagnostic {
        if problem.location.is_none() {
            problem.location = Some(author.location.clone());
        }
        problem
            .led_by(format_args!(" on {}: ", self.source.reference))
            .of_patch(&author.patch)
            .in_group(&self.slot.group)
    }
}
