//! Collects errors and warnings, and tells each cause once.

use std::collections::{BTreeSet, HashMap};

use capi_fleet::Mask;
use capi_topology::{Allowance, Cause, Diagnostic, Key, Location, Severity, json::field_path};
use serde_json::{Value, json};

use super::{aside, github, name};
use crate::input::{Place, Sources};

/// The reasons have been printed; only the exit code is left.
#[derive(Debug)]
pub(crate) struct Refused;

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("refused")
    }
}

impl std::error::Error for Refused {}

pub(crate) struct Entry {
    /// As it first showed.
    pub(crate) diagnostic: Diagnostic,
    pub(crate) place: Option<Place>,
    pub(crate) clusters: BTreeSet<Key>,
}

#[derive(Default)]
pub(crate) struct Reporter {
    allowed: Vec<Allowance>,
    entries: Vec<Entry>,
    /// By cause and, unless that is in a Cluster, by pointer.
    known: HashMap<(Cause, Option<String>), usize>,
    printed: usize,
    /// The values of sensitive variables, if secrets are to be masked.
    pub(crate) secrets: Option<BTreeSet<String>>,
}

impl Reporter {
    pub(crate) fn allowing(allowed: &[Allowance]) -> Self {
        Self {
            allowed: allowed.to_vec(),
            ..Self::default()
        }
    }

    /// The first of `sources` that has the object gives the place.
    pub(crate) fn add(
        &mut self,
        diagnostics: impl IntoIterator<Item = Diagnostic>,
        sources: &[&Sources],
    ) {
        for diagnostic in diagnostics {
            let location = diagnostic.location.clone();
            if location
                .iter()
                .all(|location| !sources.iter().any(|sources| sources.has_flaw_at(location)))
            {
                self.add_at(diagnostic, || {
                    sources
                        .iter()
                        .find_map(|sources| sources.place(location.as_ref()?))
                });
            }
        }
    }

    /// Finding a place means indexing its document, so that is done only for what is told.
    pub(crate) fn add_at(&mut self, diagnostic: Diagnostic, place: impl FnOnce() -> Option<Place>) {
        if self
            .allowed
            .iter()
            .any(|allowance| allowance.covers(&diagnostic))
        {
            return;
        }
        let pointer = diagnostic
            .location
            .as_ref()
            .filter(|at| !at.object.is("Cluster"))
            .map(|at| at.pointer.clone());
        // A module's words may name the Cluster.
        let nameless = diagnostic
            .cluster
            .as_ref()
            .filter(|_| diagnostic.patch.is_some())
            .map(|cluster| {
                Diagnostic {
                    message: diagnostic.message.replace(&cluster.name, ""),
                    ..diagnostic.clone()
                }
                .cause()
            });
        let keys: Vec<_> = nameless
            .into_iter()
            .chain([diagnostic.cause()])
            .map(|it| (it, pointer.clone()))
            .collect();
        match keys.iter().find_map(|key| self.known.get(key)) {
            Some(&index) => self.entries[index].clusters.extend(diagnostic.cluster),
            None => {
                self.known
                    .extend(keys.into_iter().map(|key| (key, self.entries.len())));
                self.entries.push(Entry {
                    clusters: diagnostic.cluster.iter().cloned().collect(),
                    diagnostic,
                    place: place(),
                });
            }
        }
    }

    /// Drops the warnings that `old` has for the same Clusters, and counts those that go whole. Nothing follows it.
    pub(crate) fn keep_new(&mut self, old: &Self) -> usize {
        let mut before = HashMap::<_, BTreeSet<&Key>>::new();
        for ((cause, _), index) in &old.known {
            before
                .entry(cause)
                .or_default()
                .extend(&old.entries[*index].clusters);
        }
        let count = self.entries.len();
        self.entries.retain_mut(
            |Entry {
                 diagnostic,
                 clusters,
                 ..
             }| {
                let old = before
                    .get(&diagnostic.cause())
                    .filter(|_| diagnostic.severity == Severity::Warning);
                clusters.retain(|cluster| old.is_none_or(|old| !old.contains(cluster)));
                old.is_none() || !clusters.is_empty()
            },
        );
        self.known.clear();
        count - self.entries.len()
    }

    pub(crate) fn all(&self, severity: Severity) -> impl Iterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(move |entry| entry.diagnostic.severity == severity)
    }

    pub(crate) fn has(&self, severity: Severity) -> bool {
        self.all(severity).next().is_some()
    }

    pub(crate) fn masked(&self, text: &str) -> String {
        self.secrets
            .as_ref()
            .map_or_else(|| text.to_owned(), |secrets| Mask::new(secrets).text(text))
    }

    pub(crate) fn json(&self) -> Value {
        self.entries.iter().map(Entry::json).collect()
    }

    /// Prints what has not been printed yet, and fails if any of it all is an error.
    pub(crate) fn check(&mut self) -> anyhow::Result<()> {
        self.print();
        if self.has(Severity::Error) {
            Err(Refused.into())
        } else {
            Ok(())
        }
    }

    pub(crate) fn refuse(&mut self) -> anyhow::Error {
        self.print();
        Refused.into()
    }

    pub(crate) fn print(&mut self) {
        for entry in &self.entries[self.printed..] {
            aside(&self.masked(&(entry.render() + "\n")));
            entry.annotate(|text| self.masked(text));
        }
        self.printed = self.entries.len();
    }
}

impl Entry {
    /// As it is written, if it is in a file.
    pub(super) fn field(&self) -> Option<&Location> {
        self.place
            .as_ref()
            .and_then(|place| place.field.as_ref())
            .or(self.diagnostic.location.as_ref())
    }

    fn annotate(&self, masked: impl Fn(&str) -> String) {
        let Diagnostic {
            severity,
            code,
            message,
            help,
            ..
        } = &self.diagnostic;
        let mut properties = vec![("title", code.to_string())];
        if let Some(place) = self.place.as_ref().filter(|place| place.file.is_on_disk) {
            let file = place.file.name.trim_start_matches("./").to_owned();
            properties.extend([("file", file), ("line", place.line().to_string())]);
        }
        let lines: Vec<String> = [message.clone()]
            .into_iter()
            .chain(self.notes())
            .chain(help.clone())
            .collect();
        github::annotate(
            if *severity == Severity::Error {
                "error"
            } else {
                "warning"
            },
            &properties,
            &masked(&lines.join("\n")),
        );
    }

    fn json(&self) -> Value {
        let Diagnostic {
            severity,
            code,
            message,
            help,
            patch,
            example,
            ..
        } = &self.diagnostic;
        let (place, field) = (self.place.as_ref(), self.field());
        json!({
            "severity": severity, "code": code, "message": message, "help": help, "patch": patch, "example": example,
            "clusters": self.clusters.iter().map(name).collect::<Value>(),
            "file": place.map(|place| &place.file.name),
            "line": place.map(Place::line),
            "helmSource": place.and_then(Place::helm_source),
            "object": field.map(|field| field.object.to_string()),
            "field": field.map(|field| field_path(&field.pointer)),
        })
    }
}
