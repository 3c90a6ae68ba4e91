//! Collects errors and warnings, and tells each cause once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use capi_fleet::{Mask, Secrets, TextKind};
use capi_topology::{Allowance, Cause, Code, Diagnostic, Key, Severity, TOLD_IN_ALL};
use serde_json::Value;

use super::{Entry, aside, count, entry::noun};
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

#[derive(Default)]
pub(crate) struct Reporter {
    allowed: Vec<Allowance>,
    entries: Vec<Entry>,
    /// By cause and, unless that is in a Cluster, by pointer.
    known: HashMap<(Cause, Option<String>), usize>,
    printed: usize,
    secrets: Secrets,
    shows_sensitive: bool,
}

impl Reporter {
    pub(crate) fn new(allowed: &[Allowance], shows_sensitive: bool) -> Self {
        Self {
            allowed: allowed.to_vec(),
            shows_sensitive,
            ..Self::default()
        }
    }

    /// Masks these too, in all that is printed from now on.
    pub(crate) fn hide(&mut self, secrets: Secrets) {
        self.secrets.add_all(secrets);
    }

    /// `None` if the user asked to see secrets.
    pub(crate) fn mask(&self) -> Option<Mask<'_>> {
        (!self.shows_sensitive).then(|| Mask::new(&self.secrets))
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

    pub(crate) fn masked(&self, message: &str) -> String {
        match self.mask() {
            Some(mut mask) => mask.text(message, TextKind::Message),
            None => message.to_owned(),
        }
    }

    pub(crate) fn json(&self) -> Value {
        let mut told = self.told_from(0);
        if let Some(mut mask) = self.mask() {
            for entry in &mut told {
                entry.mask(&mut mask);
            }
        }
        told.iter().map(Entry::json).collect()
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
        let mut mask = self.mask();
        for mut entry in self.told_from(self.printed) {
            if let Some(mask) = &mut mask {
                entry.mask(mask);
            }
            aside(&(entry.render(mask.as_mut()) + "\n"));
            entry.annotate();
        }
        self.printed = self.entries.len();
    }

    /// The entries from this position on. Past the limit for a severity, one entry for each code counts the rest.
    fn told_from(&self, first: usize) -> Vec<Entry> {
        let mut told = Vec::new();
        let mut seen = BTreeMap::<Severity, usize>::new();
        let mut left_out = BTreeMap::<(Severity, Code), Vec<&Entry>>::new();
        for (position, entry) in self.entries.iter().enumerate() {
            let Diagnostic { severity, code, .. } = entry.diagnostic;
            let number = seen.entry(severity).or_default();
            *number += 1;
            if position < first {
                continue;
            }
            if *number <= TOLD_IN_ALL {
                told.push(entry.clone());
            } else {
                left_out.entry((severity, code)).or_default().push(entry);
            }
        }

        for ((severity, code), entries) in left_out {
            let more = count(entries.len(), &format!("more {}", noun(severity)));
            let message = format!("and {more} with this code, past the limit of {TOLD_IN_ALL}");
            let clusters = entries.iter().flat_map(|entry| &entry.clusters);
            told.push(Entry {
                diagnostic: Diagnostic {
                    severity,
                    ..code.error(message)
                },
                place: None,
                clusters: clusters.cloned().collect(),
            });
        }
        told
    }
}
