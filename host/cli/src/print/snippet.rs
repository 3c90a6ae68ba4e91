//! A diagnostic for a terminal, with the line that it is about.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use capi_topology::{Severity, some_of};

use super::{Entry, name, plain};
use crate::input::Place;

/// Of a longer line, as minified JSON has, only this much is shown on each side.
const SNIPPET_BYTES: usize = 300;

impl Entry {
    pub(super) fn render(&self) -> String {
        let Self {
            diagnostic, place, ..
        } = self;
        let level = if diagnostic.severity == Severity::Error {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let group = Group::with_title(level.primary_title(plain(&diagnostic.message)))
            .elements(place.iter().map(snippet))
            .elements(
                self.notes()
                    .map(|note| Level::NOTE.message(plain(note.trim_end()))),
            )
            .elements(
                diagnostic
                    .help
                    .iter()
                    .map(|help| Level::HELP.message(plain(help))),
            )
            .element(
                Level::NOTE
                    .with_name("code")
                    .message(diagnostic.code.to_string()),
            );
        Renderer::styled().render(&[group])
    }

    /// The object and the field are named too, since a line of a generated stream is in nobody's file.
    pub(super) fn notes(&self) -> impl Iterator<Item = String> {
        let (diagnostic, clusters) = (
            &self.diagnostic,
            Vec::from_iter(self.clusters.iter().map(name)),
        );
        let part = diagnostic
            .part
            .as_ref()
            .map_or_else(String::new, |part| format!("the {part} of "));
        let notes = [
            self.field().map(|location| format!("in {location}")),
            self.place
                .as_ref()
                .and_then(Place::helm_source)
                .map(|source| format!("from Helm's {source}")),
            (!clusters.is_empty()).then(|| format!("for {part}Cluster {}", some_of(&clusters))),
            diagnostic.example.clone(),
            (!diagnostic.log.is_empty())
                .then(|| format!("the module printed:\n{}", diagnostic.log)),
        ];
        notes.into_iter().flatten()
    }
}

fn snippet(place: &Place) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
    let text = place.file.text.as_str();
    let start = text.floor_char_boundary(place.bytes.start);
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = text[start..]
        .find(['\r', '\n'])
        .map_or(text.len(), |newline| start + newline);
    let from = line_start.max(text.floor_char_boundary(start.saturating_sub(SNIPPET_BYTES)));
    let to = line_end.min(text.floor_char_boundary(start + SNIPPET_BYTES));
    let end = text.floor_char_boundary(place.bytes.end.clamp(start, to));
    let annotation = AnnotationKind::Primary.span(start - from..end - from);
    Snippet::source(&text[from..to])
        .path(&place.file.name)
        .line_start(place.line())
        .annotation(annotation)
}
