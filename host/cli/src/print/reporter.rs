//! Collects errors and warnings, and prints each once with its file, line and snippet.

use std::collections::HashMap;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use capi_topology::{Diagnostic, Key, Location, Severity, some_of};

use super::{name, plain};
use crate::input::{Place, Sources};

/// Of a longer line, as minified JSON has, only this much is shown on each side.
const SNIPPET_BYTES: usize = 300;

/// The reasons have been printed; only the exit code is left.
#[derive(Debug)]
pub(crate) struct Refused;

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("refused")
    }
}

impl std::error::Error for Refused {}

struct Entry {
    diagnostic: Diagnostic,
    place: Option<Place>,
    clusters: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Reporter {
    entries: Vec<Entry>,
    known: HashMap<(String, Option<Location>), usize>,
    printed: usize,
}

impl Reporter {
    /// The first of `sources` that has the object gives the place.
    pub(crate) fn add(&mut self, diagnostics: impl IntoIterator<Item = Diagnostic>, sources: &[&Sources]) {
        for diagnostic in diagnostics {
            let location = diagnostic.location.as_ref();
            if location.is_some_and(|location| sources.iter().any(|sources| sources.has_flaw_at(location))) {
                continue;
            }
            // The same mistake in many Clusters is told once, with their names.
            let shared = location
                .cloned()
                .map(|at| if at.object.is("Cluster") { Location { object: Key::default(), ..at } } else { at });
            match self.known.get(&(diagnostic.message.clone(), shared.clone())) {
                Some(&index) => self.entries[index].clusters.extend(diagnostic.cluster.as_ref().map(name)),
                None => {
                    self.known.insert((diagnostic.message.clone(), shared), self.entries.len());
                    let place =
                        location.and_then(|location| sources.iter().find_map(|sources| sources.place(location)));
                    self.add_at(diagnostic, place);
                }
            }
        }
    }

    pub(crate) fn add_at(&mut self, diagnostic: Diagnostic, place: Option<Place>) {
        self.entries.push(Entry { clusters: diagnostic.cluster.iter().map(name).collect(), diagnostic, place });
    }

    pub(crate) fn all(&self, severity: Severity) -> impl Iterator<Item = &Diagnostic> {
        self.entries.iter().map(|entry| &entry.diagnostic).filter(move |diagnostic| diagnostic.severity == severity)
    }

    pub(crate) fn has(&self, severity: Severity) -> bool {
        self.all(severity).next().is_some()
    }

    /// Prints what has not been printed yet, and fails if any of it all is an error.
    pub(crate) fn check(&mut self) -> anyhow::Result<()> {
        self.print();
        if self.has(Severity::Error) { Err(Refused.into()) } else { Ok(()) }
    }

    pub(crate) fn refuse(&mut self) -> anyhow::Error {
        self.print();
        Refused.into()
    }

    pub(crate) fn print(&mut self) {
        for entry in &self.entries[self.printed..] {
            anstream::eprintln!("{}\n", entry.render());
        }
        self.printed = self.entries.len();
    }
}

impl Entry {
    fn render(&self) -> String {
        let Self { diagnostic, place, clusters } = self;
        let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(plain(&diagnostic.message)));
        if let Some(place) = place {
            group = group.element(snippet(place));
        }

        let part = diagnostic.part.as_ref().map_or_else(String::new, |part| format!("the {part} of "));
        let notes = [
            diagnostic.location.as_ref().filter(|_| place.is_none()).map(|location| format!("in {location}")),
            (!clusters.is_empty()).then(|| format!("for {part}Cluster {}", some_of(clusters))),
            (!diagnostic.log.is_empty()).then(|| format!("the module printed:\n{}", diagnostic.log.trim_end())),
        ];
        group = group.elements(notes.into_iter().flatten().map(|note| Level::NOTE.message(plain(&note))));
        group = group.elements(diagnostic.help.iter().map(|help| Level::HELP.message(plain(help))));
        Renderer::styled().render(&[group])
    }
}

fn snippet(place: &Place) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
    let text = place.file.text.as_str();
    let start = text.floor_char_boundary(place.bytes.start);
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |newline| start + newline);
    let from = line_start.max(text.floor_char_boundary(start.saturating_sub(SNIPPET_BYTES)));
    let to = line_end.min(text.floor_char_boundary(start + SNIPPET_BYTES));
    let end = text.floor_char_boundary(place.bytes.end.clamp(start, to));
    let annotation = AnnotationKind::Primary.span(start - from..end - from);
    Snippet::source(&text[from..to]).path(&place.file.name).line_start(place.line()).annotation(annotation)
}
