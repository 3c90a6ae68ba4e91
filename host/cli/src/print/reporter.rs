//! Collects errors and warnings, and prints each cause once.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    process::ExitCode,
};

use capi_fleet::{Mask, Secrets, TextKind};
use capi_topology::{Allowance, Cause, Code, Diagnostic, Key, MAX_DIAGNOSTICS, Severity};
use serde_json::Value;

use super::{Entry, RED, aside, count, entry::noun, github, paint, plain};
use crate::input::{Place, Sources};

/// An error whose reasons have already been printed, so that only the exit code is left to set.
#[derive(Debug)]
struct Refused;

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("refused")
    }
}

impl std::error::Error for Refused {}

/// Prints the error that ended a command, unless it has been printed, and returns the exit code.
pub(crate) fn report_error(error: &anyhow::Error) -> ExitCode {
    if !error.is::<Refused>() {
        let text = Reporter::default().masked(&format!("{error:#}"));
        aside(&format!("{} {}", paint(RED.bold(), "error:"), plain(&text)));
        github::annotate("error", &[], &text);
    }
    ExitCode::FAILURE
}

/// Diagnostics with the same identity are one entry. It is their cause, and their pointer unless that is in a Cluster.
type Identity = (Cause, Option<String>);

/// The identities under which an earlier entry may stand for this diagnostic.
fn identities(diagnostic: &Diagnostic) -> Vec<Identity> {
    let pointer = match &diagnostic.location {
        Some(location) if !location.object.is("Cluster") => Some(location.pointer.clone()),
        _ => None,
    };
    let mut identities = Vec::new();
    // A module's message may name the Cluster, and is still the same message for every Cluster.
    if diagnostic.patch.is_some()
        && let Some(cluster) = &diagnostic.cluster
    {
        let nameless = Diagnostic {
            message: diagnostic.message.replace(&cluster.name, ""),
            ..diagnostic.clone()
        };
        identities.push((nameless.cause(), pointer.clone()));
    }
    identities.push((diagnostic.cause(), pointer));
    identities
}

#[derive(Default)]
pub(crate) struct Reporter {
    allowed: Vec<Allowance>,
    entries: Vec<Entry>,
    /// The position in `entries` for each identity.
    known: HashMap<Identity, usize>,
    /// How many of the entries have been printed.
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
        if self.shows_sensitive {
            None
        } else {
            Some(Mask::new(&self.secrets))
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
            // A field that breaks its schema has been reported, and this diagnostic would only follow from that.
            if let Some(location) = &location
                && sources.iter().any(|side| side.has_flaw_at(location))
            {
                continue;
            }
            self.add_at(diagnostic, || {
                let location = location.as_ref()?;
                sources.iter().find_map(|side| side.place(location))
            });
        }
    }

    /// Finding a place means indexing its document, so `place` is called only if the diagnostic becomes a new entry.
    pub(crate) fn add_at(&mut self, diagnostic: Diagnostic, place: impl FnOnce() -> Option<Place>) {
        if self
            .allowed
            .iter()
            .any(|allowance| allowance.covers(&diagnostic))
        {
            return;
        }
        let identities = identities(&diagnostic);
        if let Some(&index) = identities
            .iter()
            .find_map(|identity| self.known.get(identity))
        {
            self.entries[index].clusters.extend(diagnostic.cluster);
            return;
        }
        for identity in identities {
            self.known.insert(identity, self.entries.len());
        }
        self.entries.push(Entry {
            clusters: diagnostic.cluster.iter().cloned().collect(),
            diagnostic,
            place: place(),
        });
    }

    pub(crate) fn entry_count(&self) -> usize {
        self.entries.len()
    }

    /// Forgets all but the first `count` entries, for work that is done again. The others must not have been printed.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.entries.truncate(count);
        self.known.retain(|_, position| *position < count);
    }

    /// Drops the warnings that `old` has for the same Clusters, and returns how many entries are gone altogether. Call
    /// it after the last `add`, because later diagnostics would not be merged with earlier ones.
    pub(crate) fn keep_new(&mut self, old: &Self) -> usize {
        let mut before = HashMap::<_, BTreeSet<&Key>>::new();
        for ((cause, _), index) in &old.known {
            before
                .entry(cause)
                .or_default()
                .extend(&old.entries[*index].clusters);
        }
        let count = self.entries.len();
        self.entries.retain_mut(|entry| {
            if entry.diagnostic.severity != Severity::Warning {
                return true;
            }
            let Some(old_clusters) = before.get(&entry.diagnostic.cause()) else {
                return true;
            };
            entry
                .clusters
                .retain(|cluster| !old_clusters.contains(cluster));
            !entry.clusters.is_empty()
        });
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
        let mut shown = self.shown_from(0);
        if let Some(mut mask) = self.mask() {
            for entry in &mut shown {
                entry.mask(&mut mask);
            }
        }
        shown.iter().map(Entry::json).collect()
    }

    /// Prints what has not been printed yet, and fails if any entry is an error.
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
        for mut entry in self.shown_from(self.printed) {
            if let Some(mask) = &mut mask {
                entry.mask(mask);
            }
            aside(&(entry.render(mask.as_mut()) + "\n"));
            entry.annotate();
        }
        self.printed = self.entries.len();
    }

    /// The entries from this position on. Past the limit for a severity, one entry for each code counts the rest.
    fn shown_from(&self, first: usize) -> Vec<Entry> {
        let mut shown = Vec::new();
        let mut seen = BTreeMap::<Severity, usize>::new();
        let mut left_out = BTreeMap::<(Severity, Code), Vec<&Entry>>::new();
        for (position, entry) in self.entries.iter().enumerate() {
            let Diagnostic { severity, code, .. } = entry.diagnostic;
            let number = seen.entry(severity).or_default();
            *number += 1;
            if position < first {
                continue;
            }
            if *number <= MAX_DIAGNOSTICS {
                shown.push(entry.clone());
            } else {
                left_out.entry((severity, code)).or_default().push(entry);
            }
        }

        for ((severity, code), entries) in left_out {
            let more = count(entries.len(), &format!("more {}", noun(severity)));
            let message = format!("and {more} with this code, past the limit of {MAX_DIAGNOSTICS}");
            let clusters = entries.iter().flat_map(|entry| &entry.clusters);
            shown.push(Entry {
                diagnostic: Diagnostic {
                    severity,
                    ..code.error(message)
                },
                place: None,
                clusters: clusters.cloned().collect(),
            });
        }
        shown
    }
}
