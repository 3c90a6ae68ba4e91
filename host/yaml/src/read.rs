//! One YAML document as a JSON value: aliases expanded, merge keys applied, the last duplicate key kept.

use std::collections::{HashMap, HashSet};

use capi_budget::{Budget, VALUE_BYTES, entry_weight, nests_within, weight};
use granit_parser::{Event, ScalarStyle};
use serde_json::{Map, Value, map::Entry};

use crate::events::{Check, Events, Located, read_events, too_deep};
use crate::repeated::RepeatedKeys;
use crate::scalar::{Scalar, standard_name};
use crate::{Error, MAX_ALIAS_BYTES, MAX_DEPTH, Root, mend};

/// The memory that reading may still take.
pub(crate) struct Allowance {
    /// For the copies that anchors and aliases make.
    alias_bytes: usize,
    budget: Budget,
}

impl Allowance {
    /// Grows with the text, so that a long file may use aliases as freely as a short one.
    pub(crate) fn for_text(text: &str, budget: &Budget) -> Self {
        Self {
            alias_bytes: MAX_ALIAS_BYTES + 4 * text.len(),
            budget: budget.clone(),
        }
    }

    fn keep(&self, bytes: usize, offset: usize) -> Result<(), Error> {
        self.budget
            .keep(bytes)
            .map_err(|limit| Error::new(format!("passes {limit}"), offset))
    }

    /// Pays for a copy of `value` that will stand inside `depth` collections.
    fn pay_for_copy(&mut self, value: &Value, depth: usize, offset: usize) -> Result<(), Error> {
        if !nests_within(value, MAX_DEPTH.saturating_sub(depth)) {
            return Err(too_deep(offset));
        }
        let bytes = weight(value);
        self.alias_bytes = self.alias_bytes.checked_sub(bytes).ok_or_else(|| {
            Error::new(
                format!(
                    "aliases expand to more than the limit of {} MiB",
                    MAX_ALIAS_BYTES >> 20
                ),
                offset,
            )
        })?;
        self.keep(bytes, offset)
    }
}

/// A scalar keeps its YAML type until it is known to be a key or a value.
#[derive(Clone)]
enum Node<'a> {
    Scalar(Scalar<'a>),
    Collection(Value),
}

/// The first top-level node of `text`, null if there is none, and the offset of any content after it.
pub(crate) fn first_node(
    text: &str,
    allowance: &mut Allowance,
) -> Result<(Root, Option<usize>), Error> {
    let mut is_first_attempt = true;
    read_events(text, Check::Dialect, |events| {
        // Parsing takes about a step a byte. A second attempt follows mending, which parses the text many times.
        let steps = if is_first_attempt {
            text.len()
        } else {
            mend::most_work(text)
        };
        is_first_attempt = false;
        allowance
            .budget
            .work(steps)
            .map_err(|limit| Error::new(format!("passes {limit}"), 0))?;
        let Some(root) = events.root()? else {
            return Ok((Root::default(), None));
        };
        let mut reader = Reader {
            events,
            anchors: HashMap::new(),
            repeated: RepeatedKeys::default(),
            allowance,
        };
        let read = Root {
            value: reader.value(root, 0)?,
            repeated_keys: reader.repeated.keys,
        };
        Ok((read, events.leftover()?))
    })
}

struct Reader<'a, 'b> {
    events: &'b mut Events<'a>,
    anchors: HashMap<usize, Node<'a>>,
    repeated: RepeatedKeys,
    allowance: &'b mut Allowance,
}

impl<'a> Reader<'a, '_> {
    fn value(&mut self, first: Located<'a>, depth: usize) -> Result<Value, Error> {
        let offset = first.range.start;
        match self.node(first, depth)? {
            Node::Scalar(scalar) => scalar
                .into_value()
                .map_err(|message| Error::new(message, offset)),
            Node::Collection(value) => Ok(value),
        }
    }

    fn key(&mut self, first: Located<'a>, depth: usize) -> Result<String, Error> {
        let offset = first.range.start;
        match self.node(first, depth)? {
            Node::Scalar(scalar) => scalar
                .into_key()
                .map_err(|message| Error::new(message, offset)),
            Node::Collection(_) => Err(Error::new(
                "a key cannot be a map or a list; put text that starts with { or [ in quotes",
                offset,
            )),
        }
    }

    fn node(&mut self, first: Located<'a>, depth: usize) -> Result<Node<'a>, Error> {
        let start = first.range.start;
        let anchor = first.event.anchor_id();
        let text_bytes = first.event.scalar().map_or(0, |(text, _)| text.len());
        self.allowance.keep(VALUE_BYTES + text_bytes, start)?;
        let node = match first.event {
            Event::Scalar {
                value, style, tag, ..
            } => Node::Scalar(
                Scalar::new(value, style, tag.as_deref())
                    .map_err(|message| Error::new(message, start))?,
            ),
            Event::Alias { anchor_id, .. } => {
                let anchored = self.anchors.get(&anchor_id);
                let anchored = anchored
                    .ok_or_else(|| Error::new("this alias is inside its own anchor", start))?;
                copy(anchored, self.allowance, depth, start)?
            }
            _ if depth >= MAX_DEPTH => return Err(too_deep(start)),
            Event::SequenceStart { .. } => Node::Collection(self.sequence(depth + 1)?),
            _ => Node::Collection(self.mapping(depth + 1)?),
        };
        if let Some(anchor) = anchor {
            self.anchors
                .insert(anchor, copy(&node, self.allowance, depth, start)?);
        }
        Ok(node)
    }

    /// The value under a key or index of the collection that is being read.
    fn value_below(
        &mut self,
        parent: impl ToString,
        first: Located<'a>,
        depth: usize,
    ) -> Result<Value, Error> {
        let offset = first.range.start;
        let earlier = self.repeated.len();
        let value = self.value(first, depth)?;
        let bytes = self.repeated.place_below(earlier, parent);
        if bytes > 0 {
            self.allowance.keep(bytes, offset)?;
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        while let Some(first) = self.events.child()? {
            items.push(self.value_below(items.len(), first, depth)?);
        }
        Ok(items.into())
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Error> {
        let mut entries = Map::new();
        // These keys came from a merge, so overwriting one of them is intended and does not count as a repeat.
        let mut merged = HashSet::new();
        while let Some(key_start) = self.events.child()? {
            let is_merge = is_merge_key(&key_start.event);
            let offset = key_start.range.start;
            let key = self.key(key_start, depth)?;
            let value_start = self.events.value()?;
            if is_merge {
                let sources = self.value(value_start, depth)?;
                self.merge(&mut entries, &mut merged, sources, depth, offset)?;
            } else {
                let value = self.value_below(&key, value_start, depth)?;
                self.allowance
                    .keep(entry_weight(entries.len(), ""), offset)?;
                let was_merged = merged.remove(&key);
                self.insert(&mut entries, key, value, was_merged, depth);
            }
        }
        Ok(entries.into())
    }

    /// Applies the value of a `<<` key. Unlike the YAML specification, go-yaml lets it overwrite earlier keys.
    fn merge(
        &mut self,
        entries: &mut Map<String, Value>,
        merged: &mut HashSet<String>,
        sources: Value,
        depth: usize,
        offset: usize,
    ) -> Result<(), Error> {
        let sources = match sources {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        // The first map of a list wins, so it is merged last.
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                return Err(Error::new(
                    "the value of << must be a map or a list of maps",
                    offset,
                ));
            };
            for (key, value) in source {
                let was_merged = !merged.insert(key.clone());
                self.insert(entries, key, value, was_merged, depth);
            }
        }
        Ok(())
    }

    fn insert(
        &mut self,
        entries: &mut Map<String, Value>,
        key: String,
        value: Value,
        was_merged: bool,
        depth: usize,
    ) {
        match entries.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert(value);
            }
            Entry::Occupied(mut entry) => {
                let dropped = entry.insert(value);
                if !was_merged {
                    self.repeated.add(entry.key(), dropped, depth == 1);
                }
            }
        }
    }
}

fn copy<'a>(
    node: &Node<'a>,
    allowance: &mut Allowance,
    depth: usize,
    offset: usize,
) -> Result<Node<'a>, Error> {
    match node {
        Node::Collection(value) => allowance.pay_for_copy(value, depth, offset)?,
        Node::Scalar(Scalar::Text(text)) => {
            allowance.pay_for_copy(&text.as_ref().into(), depth, offset)?
        }
        Node::Scalar(_) => {}
    }
    Ok(node.clone())
}

pub(crate) fn is_merge_key(event: &Event<'_>) -> bool {
    match (event.scalar(), event.tag()) {
        (Some(("<<", style)), None) => matches!(style, ScalarStyle::Plain { .. }),
        (Some(("<<", _)), Some(tag)) => {
            standard_name(tag).as_deref() == Some("merge") || tag.original() == "!"
        }
        _ => false,
    }
}
