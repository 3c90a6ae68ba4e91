//! Spots output that is probably a mistake.

use bstr::ByteSlice;

use crate::Note;
use crate::syntax::Span;
use crate::value::{Text, Value};

/// Enough for any real action, and it keeps the search short.
const REMEMBERED_TEXTS: usize = 16;

#[derive(Default)]
pub(super) struct Notes {
    /// Recent results of functions that formatted a collection. They matter only if they reach the output intact.
    formatted: Vec<Text>,
    /// Each action, and whether it printed `<no value>` rather than a collection.
    found: Vec<(Span, bool)>,
}

impl Notes {
    pub(super) fn formatted_collection(&mut self, result: &Value) {
        if let Value::Text(text) = result {
            if self.formatted.len() == REMEMBERED_TEXTS {
                self.formatted.remove(0);
            }
            self.formatted.push(text.clone());
        }
    }

    pub(super) fn printed(&mut self, action: Span, value: &Value) {
        let is_suspect = match value {
            Value::Missing | Value::Nil => true,
            Value::List(_) | Value::Map(_) => value.is_true(),
            Value::Text(text) => self
                .formatted
                .iter()
                .any(|part| part.len() <= text.len() && text.contains_str(part)),
            _ => false,
        };
        let finding = (action, value.is_absent());
        if is_suspect && let Err(place) = self.found.binary_search(&finding) {
            self.found.insert(place, finding);
        }
    }

    pub(super) fn finish(self, source: &str) -> Vec<Note> {
        let mut seen = std::collections::BTreeSet::new();
        let mut notes = Vec::new();
        for (action, is_absent) in self.found {
            let expression = action.of(source);
            if !seen.insert((expression, is_absent)) {
                continue;
            }
            let expression = expression.to_owned();
            if is_absent {
                notes.push(Note::NoValue { expression });
            } else {
                notes.push(Note::CollectionPrinted { expression });
            }
        }
        notes
    }
}
