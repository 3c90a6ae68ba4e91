//! One template on its way through the pipeline.

use std::{collections::HashSet, sync::Arc};

use capi_budget::{Budget, Exceeded, weight};
use capi_kinds::Release;
use serde_json::Value;

use super::{Author, Trace, operation::Operation, warnings};
use crate::{Diagnostic, Diagnostics, Location, Slot, blueprint::Template, json, keys};

pub(super) const METADATA_FIELDS: [&str; 2] = ["labels", "annotations"];

pub(super) struct Item<'a> {
    pub(super) slot: Slot,
    pub(super) source: &'a Template,
    pub(super) template: Value,
    pub(super) trace: Trace,
    /// Warnings about a value, which matter only if no later patch replaces it.
    pub(super) doubts: Vec<(Arc<Author>, Diagnostic)>,
    /// A patch failed on it, so the errors of later ones would mostly follow from that.
    pub(super) is_broken: bool,
    release: Release,
    pub(super) budget: Budget,
}

impl<'a> Item<'a> {
    pub(super) fn new(
        slot: Slot,
        source: &'a Template,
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
                json::set(
                    &mut template,
                    &[parent, &[field]].concat(),
                    base["metadata"][field].clone(),
                );
            }
        }
        json::remove(&mut template, &["metadata", "managedFields"]);
        json::remove(
            &mut template,
            &["metadata", "annotations", keys::LAST_APPLIED],
        );
        json::remove(
            &mut template,
            &["metadata", "annotations", keys::CONVERSION_DATA],
        );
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
            doubts: Vec::new(),
            is_broken: false,
            release,
            budget: budget.clone(),
        }
    }

    /// Applies one patch document. Whatever it does outside the fields that patches may change is undone.
    pub(super) fn apply(
        &mut self,
        operations: Vec<(Arc<Author>, Operation)>,
        diagnostics: &mut Diagnostics,
    ) {
        let strays = operations
            .iter()
            .any(|(_, operation)| !operation.stays_inside_spec());
        if strays && self.pay_to_copy().is_err() {
            return;
        }
        let before = strays.then(|| self.template.clone());
        let last_author = operations.last().map(|(author, _)| author.clone());
        for (author, operation) in operations {
            let replaces_sample =
                author.provenance.is_none() && matches!(operation, Operation::Replace { .. });
            match operation.apply(&mut self.template, &self.budget) {
                Ok(edits) => {
                    self.trace
                        .edits
                        .extend(edits.into_iter().map(|edit| (author.clone(), edit)));
                    let warning = warnings::about_last_edit(self, &author, replaces_sample);
                    diagnostics.extend(warning.map(|warning| self.blame(&author, warning)));
                }
                Err(error) => {
                    self.is_broken = true;
                    let Location { object, pointer } = &author.location;
                    let field = if author.provenance.is_none() {
                        "/path"
                    } else {
                        ""
                    };
                    let error = self
                        .mentioning_defaults(error)
                        .at(object, format!("{pointer}{field}"));
                    return diagnostics.push(self.blame(&author, error));
                }
            }
        }
        if let Some((before, author)) = before.zip(last_author) {
            diagnostics.extend(
                warnings::about_root(&before, &self.template).map(|it| self.blame(&author, it)),
            );
            let patched = std::mem::replace(&mut self.template, before);
            let open: &[&[&str]] = match self.release {
                Release::V1_13 => &[&["spec"]],
                Release::V1_14 => &[
                    &["spec"],
                    &["metadata", "labels"],
                    &["metadata", "annotations"],
                ],
            };
            for path in open {
                if let Some(value) = json::get(&patched, path) {
                    json::set(&mut self.template, path, value.clone());
                }
            }
        }
    }

    /// For a copy that is soon dropped.
    pub(super) fn pay_to_copy(&self) -> Result<(), Exceeded> {
        self.budget.check()?;
        self.budget.read(2 * weight(&self.template))
    }

    /// For finding out who wrote so many fields, which goes back through every edit.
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
        self.source
            .schema()
            .inspect(|schema| schema.apply_defaults_within(&mut stored, &self.budget));
        stored.pointer(pointer).is_some()
    }

    /// A class may rely on a field that an API server would have filled in. Only such errors come with advice.
    fn mentioning_defaults(&self, mut error: Diagnostic) -> Diagnostic {
        if let (None, Some(help)) = (&self.source.crd, &mut error.help) {
            help.push_str(
                " (if the provider's CRD gives it a default, add that CRD to the inputs)",
            );
        }
        error
    }

    /// The doubts about values that are still in the template.
    pub(super) fn lasting_doubts(&self) -> impl Iterator<Item = Diagnostic> {
        let mut writers = HashSet::new();
        if !self.doubts.is_empty() {
            _ = json::each_leaf(&self.template, &mut String::new(), &mut |pointer, _| {
                self.budget.read(pointer.len()).and(self.pay_to_trace(1))?;
                writers.extend(
                    self.trace
                        .writer(pointer)
                        .map(|author| &author.location.pointer),
                );
                Ok::<_, Exceeded>(())
            });
        }
        self.doubts
            .iter()
            .filter(move |(author, _)| writers.contains(&author.location.pointer))
            .map(|(author, doubt)| self.blame(author, doubt.clone()))
    }

    /// Says which patch and which template a problem is about.
    pub(super) fn blame(&self, author: &Author, problem: Diagnostic) -> Diagnostic {
        let location = problem
            .location
            .clone()
            .unwrap_or_else(|| author.location.clone());
        let problem = problem
            .led_by(format_args!(" on {}: ", self.source.reference))
            .of_patch(&author.patch);
        Diagnostic {
            location: Some(location),
            ..problem
        }
        .part(&self.slot.group)
    }
}
