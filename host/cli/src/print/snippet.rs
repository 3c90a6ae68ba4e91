//! A diagnostic for a terminal, with the line that it is about.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use capi_fleet::{Mask, TextKind};
use capi_topology::{Code, Severity};

use super::{Entry, plain};
use crate::input::Place;

/// Minified JSON has very long lines, so only this much is shown on each side of the place.
const SNIPPET_BYTES: usize = 300;
/// The mask reads this much on each side, because only its surroundings show that a line is part of a secret.
const CONTEXT_BYTES: usize = 4096;

impl Entry {
    pub(super) fn render(&self, mask: Option<&mut Mask<'_>>) -> String {
        let diagnostic = &self.diagnostic;
        let level = match diagnostic.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(plain(&diagnostic.message)));
        if let Some(place) = &self.place {
            let kind = match diagnostic.code {
                Code::Unreadable => TextKind::BrokenManifest,
                _ => TextKind::Data,
            };
            let [before, marked, after] = line_at(place, mask, kind);
            let span = before.len()..before.len() + marked.len();
            let snippet = Snippet::source(before + &marked + &after)
                .path(&place.file.name)
                .line_start(place.line())
                .annotation(AnnotationKind::Primary.span(span));
            group = group.element(snippet);
        }
        for note in self.notes() {
            group = group.element(Level::NOTE.message(plain(note.trim_end())));
        }
        if let Some(help) = &diagnostic.help {
            group = group.element(Level::HELP.message(plain(help)));
        }
        let code = Level::NOTE.with_name("code");
        group = group.element(code.message(diagnostic.code.to_string()));
        Renderer::styled().render(&[group])
    }
}

/// The line in three parts: before the place, at it and after it.
fn line_at(place: &Place, mask: Option<&mut Mask<'_>>, kind: TextKind) -> [String; 3] {
    let text = place.file.text.as_str();
    let lines = place.file.lines();
    let start = text.floor_char_boundary(place.bytes.start);
    let back = |bytes| text.floor_char_boundary(start.saturating_sub(bytes));
    let forward = |bytes| text.floor_char_boundary(start + bytes);

    let from = back(SNIPPET_BYTES).max(lines.line_start(start));
    let rest = &text[start..forward(SNIPPET_BYTES)];
    let to = start + rest.find(['\r', '\n']).unwrap_or(rest.len());
    let end = text.floor_char_boundary(place.bytes.end.clamp(start, to));
    let parts = [from..start, start..end, end..to];
    let Some(mask) = mask else {
        return parts.map(|part| text[part].to_owned());
    };

    let document = lines.document_at(start);
    let first = back(CONTEXT_BYTES).max(document.start);
    let last = forward(CONTEXT_BYTES).min(document.end);
    let parts = parts.map(|part| part.start - first..part.end - first);
    mask.parts(&text[first..last], kind, &parts)
}
