//! Where each field of a document is written.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::Event;

use crate::Error;
use crate::events::{Check, Events, Located, read_events};
use crate::read::is_merge_key;
use crate::scalar::Scalar;

/// The place of every entry of one document, for many look-ups.
#[derive(Debug)]
pub struct Index {
    /// The root comes first. An alias shares the collection of its anchor, so nothing is expanded.
    collections: Vec<Collection>,
    root: Range<usize>,
}

#[derive(Debug, Default)]
struct Collection {
    is_list: bool,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    name: Name,
    range: Range<usize>,
    /// Where the entry ends. This is past `range` if its value is a scalar of several lines.
    end: usize,
    /// If the entry's value is a map or a list, its position in [`Index::collections`].
    collection: Option<usize>,
}

#[derive(Debug, PartialEq)]
enum Name {
    Item,
    Merge,
    Key(String),
}

impl Index {
    /// Indexes the bytes `document` of `text`, as given by [`Document::range`](crate::Document::range).
    pub fn new(text: &str, document: Range<usize>) -> Self {
        let source = text.get(document.clone()).unwrap_or_default();
        let nowhere = document.start..document.start;
        let index = read_events(source, Check::Nothing, |events| {
            let first = events.root()?;
            let mut builder = Builder {
                events,
                source,
                base: document.start,
                collections: Vec::new(),
                anchors: HashMap::new(),
            };
            let root = match first {
                Some(first) => builder.node(first)?.range,
                None => nowhere.clone(),
            };
            Ok(Self {
                collections: builder.collections,
                root,
            })
        });
        index.unwrap_or(Self {
            collections: Vec::new(),
            root: nowhere,
        })
    }

    /// The bytes of the entry at an RFC 6901 pointer, or of its nearest ancestor that exists: the key, with the value
    /// if that is a scalar on the same line. A list item or document that is a collection stands for its first entry.
    pub fn locate(&self, pointer: &str) -> Range<usize> {
        self.nearest(pointer)
            .map_or(self.root.clone(), |entry| entry.range.clone())
    }

    /// Like [`Self::locate`], but with all the lines of a scalar value, and perhaps with white space after them.
    pub fn locate_whole(&self, pointer: &str) -> Range<usize> {
        self.nearest(pointer)
            .map_or(self.root.clone(), |entry| entry.range.start..entry.end)
    }

    fn nearest(&self, pointer: &str) -> Option<&Entry> {
        let mut nearest = None;
        let mut collection = Some(0);
        for token in pointer.split('/').skip(1) {
            let name = Name::Key(token.replace("~1", "/").replace("~0", "~"));
            let Some(entry) =
                collection.and_then(|collection| self.child(collection, token, &name))
            else {
                break;
            };
            nearest = Some(entry);
            collection = entry.collection;
        }
        nearest
    }

    fn child(&self, id: usize, token: &str, name: &Name) -> Option<&Entry> {
        let collection = self.collections.get(id)?;
        if collection.is_list {
            collection.entries.get(token.parse::<usize>().ok()?)
        } else {
            self.field(id, name)
        }
    }

    /// The entry that wins: the last of a map, and the first of a list of merged maps.
    fn field(&self, collection: usize, name: &Name) -> Option<&Entry> {
        let mut pending: Vec<_> = self.collections[collection].entries.iter().collect();
        let mut merged = HashSet::new();
        while let Some(entry) = pending.pop() {
            match (&entry.name, entry.collection) {
                (Name::Key(_), _) if entry.name == *name => return Some(entry),
                (Name::Merge | Name::Item, Some(source)) if merged.insert(source) => {
                    let source = &self.collections[source];
                    if source.is_list {
                        pending.extend(source.entries.iter().rev());
                    } else {
                        pending.extend(&source.entries);
                    }
                }
                _ => {}
            }
        }
        None
    }
}

struct Builder<'a, 'b> {
    events: &'b mut Events<'a>,
    source: &'b str,
    /// Where `source` starts in the whole text.
    base: usize,
    collections: Vec<Collection>,
    /// The position in `collections` for each of the parser's anchor ids.
    anchors: HashMap<usize, usize>,
}

impl<'a> Builder<'a, '_> {
    fn node(&mut self, first: Located<'a>) -> Result<Entry, Error> {
        let written = self.source.get(first.range.clone()).unwrap_or_default();
        let first_line = written.lines().next().unwrap_or_default();
        let start = self.base + first.range.start;
        let mut range = start..start + first_line.trim_end().len();
        let event = first.event;
        let collection = match event {
            Event::Scalar { .. } => None,
            Event::Alias { anchor_id, .. } => self.anchors.get(&anchor_id).copied(),
            _ => {
                let is_list = matches!(event, Event::SequenceStart { .. });
                let id = self.collection(is_list)?;
                if let Some(anchor) = event.anchor_id() {
                    self.anchors.insert(anchor, id);
                }
                if let Some(first_entry) = self.collections[id].entries.first() {
                    range = first_entry.range.clone();
                }
                Some(id)
            }
        };
        Ok(Entry {
            name: Name::Item,
            end: range.end,
            range,
            collection,
        })
    }

    fn collection(&mut self, is_list: bool) -> Result<usize, Error> {
        let id = self.collections.len();
        self.collections.push(Collection {
            is_list,
            entries: Vec::new(),
        });
        while let Some(first) = self.events.child()? {
            let entry = if is_list {
                self.node(first)?
            } else {
                self.entry(first)?
            };
            self.collections[id].entries.push(entry);
        }
        Ok(id)
    }

    fn entry(&mut self, key: Located<'a>) -> Result<Entry, Error> {
        let name = match key.event.scalar() {
            _ if is_merge_key(&key.event) => Name::Merge,
            Some((text, style)) => Scalar::new(text.into(), style, key.event.tag())
                .and_then(Scalar::into_key)
                .map_or(Name::Item, Name::Key),
            None => Name::Item,
        };
        let key_start = key.range.start;
        let mut range = self.node(key)?.range;
        let value = self.events.value()?;
        let is_scalar = matches!(value.event, Event::Scalar { .. } | Event::Alias { .. })
            && !value.range.is_empty();
        let mut end = range.end;
        if is_scalar {
            end = self.base + value.range.end;
            let both = self.source.get(key_start..value.range.end);
            if both.is_some_and(|both| !both.contains('\n')) {
                range.end = end;
            }
        }
        Ok(Entry {
            name,
            range,
            end,
            collection: self.node(value)?.collection,
        })
    }
}
