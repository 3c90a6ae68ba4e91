//! One error or warning with all the Clusters that have it, and its forms as a workflow command and as JSON.

use std::collections::BTreeSet;

use capi_fleet::{Mask, TextKind};
use capi_topology::{Diagnostic, Key, Location, Severity, json::field_path, some_of};
use serde_json::{Value, json};

use super::{github, name};
use crate::input::Place;

#[derive(Clone)]
pub(crate) struct Entry {
    /// The first of the diagnostics that were merged into this entry.
    pub(crate) diagnostic: Diagnostic,
    pub(crate) place: Option<Place>,
    pub(crate) clusters: BTreeSet<Key>,
}

impl Entry {
    /// Masks every text that can quote a value.
    pub(super) fn mask(&mut self, mask: &mut Mask<'_>) {
        let diagnostic = &mut self.diagnostic;
        diagnostic.message = mask.text(&diagnostic.message, TextKind::Message);
        if let Some(help) = &mut diagnostic.help {
            *help = mask.text(help, TextKind::Message);
        }
        if let Some(example) = &mut diagnostic.example {
            *example = mask.text(example, TextKind::Data);
        }
        diagnostic.log = mask.text(&diagnostic.log, TextKind::Data);
    }

    /// The field at fault. If it is in a file, its pointer is in the API version of that manifest.
    pub(super) fn field(&self) -> Option<&Location> {
        self.place
            .as_ref()
            .and_then(|place| place.field.as_ref())
            .or(self.diagnostic.location.as_ref())
    }

    /// The object and the field are named too, since a line of a generated stream is in nobody's file.
    pub(super) fn notes(&self) -> Vec<String> {
        let diagnostic = &self.diagnostic;
        let mut notes = Vec::new();
        if let Some(field) = self.field() {
            notes.push(format!("in {field}"));
        }
        if let Some(source) = self.place.as_ref().and_then(Place::helm_source) {
            notes.push(format!("from Helm's {source}"));
        }
        if self.place.as_ref().is_some_and(|place| place.is_patched) {
            notes.push(
                "kustomize sets this field, so its value is not the one in this file".to_owned(),
            );
        }
        if !self.clusters.is_empty() {
            let clusters = some_of(&Vec::from_iter(self.clusters.iter().map(name)));
            notes.push(match &diagnostic.part {
                Some(part) => format!("for the {part} of Cluster {clusters}"),
                None => format!("for Cluster {clusters}"),
            });
        }
        notes.extend(diagnostic.example.clone());
        if !diagnostic.log.is_empty() {
            notes.push(format!("the module printed:\n{}", diagnostic.log));
        }
        notes
    }

    pub(super) fn annotate(&self) {
        let diagnostic = &self.diagnostic;
        let mut properties = vec![("title", diagnostic.code.to_string())];
        if let Some(place) = self.place.as_ref().filter(|place| place.file.is_on_disk) {
            let file = place.file.name.trim_start_matches("./").to_owned();
            properties.extend([("file", file), ("line", place.line().to_string())]);
        }
        let mut lines = vec![diagnostic.message.clone()];
        lines.extend(self.notes());
        lines.extend(diagnostic.help.clone());
        github::annotate(noun(diagnostic.severity), &properties, &lines.join("\n"));
    }

    pub(super) fn json(&self) -> Value {
        let diagnostic = &self.diagnostic;
        let place = self.place.as_ref();
        let field = self.field();
        json!({
            "severity": diagnostic.severity,
            "code": diagnostic.code,
            "message": diagnostic.message,
            "help": diagnostic.help,
            "patch": diagnostic.patch,
            "example": diagnostic.example,
            "clusters": self.clusters.iter().map(name).collect::<Value>(),
            "file": place.map(|place| &place.file.name),
            "line": place.map(Place::line),
            "helmSource": place.and_then(Place::helm_source),
            "object": field.map(|field| field.object.to_string()),
            "field": field.map(|field| field_path(&field.pointer)),
        })
    }
}

pub(super) fn noun(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
    }
}
