//! The parser, set up to read like go-yaml, as a source of events with byte ranges.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScanError, StrInput};

use crate::{Error, MAX_DEPTH};

pub(crate) type Located<'a> = (Event<'a>, Range<usize>);

pub(crate) struct Events<'a> {
    parser: Parser<'a, StrInput<'a>>,
    length: usize,
}

impl<'a> Events<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let options = granit_parser::options! {
            emit_comments: false,
            bom_inside_document_as_content: true,
            block_scalar_eof_without_line_feed: true,
            block_scalar_indent_at_least_one: true,
            flow_nesting_limit: MAX_DEPTH,
            block_nesting_limit: MAX_DEPTH,
        };
        Self { parser: Parser::new_from_str_with_options(text, options), length: text.len() }
    }

    /// The first event of the next document's content, if there is another document.
    pub(crate) fn root(&mut self) -> Result<Option<Located<'a>>, Error> {
        while let Some(found) = self.parser.next_event() {
            let (event, span) = found.map_err(|error| syntax(&error))?;
            if event.is_node() {
                return Ok(Some((event, span.byte_range().unwrap_or_default())));
            }
        }
        Ok(None)
    }

    /// The first event of the next node in the open collection, or `None` as it closes.
    pub(crate) fn child(&mut self) -> Result<Option<Located<'a>>, Error> {
        match self.parser.next_event() {
            Some(Ok((Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _))) => Ok(None),
            Some(Ok((event, span))) => Ok(Some((event, span.byte_range().unwrap_or_default()))),
            Some(Err(error)) => Err(syntax(&error)),
            None => Err(Error::new("unexpected end of text", self.length)),
        }
    }

    /// The first event of the value whose key was just read.
    pub(crate) fn value(&mut self) -> Result<Located<'a>, Error> {
        self.child()?.ok_or_else(|| Error::new("a key has no value", self.length))
    }
}

pub(crate) fn too_deep(offset: usize) -> Error {
    Error::new(format!("nested deeper than the limit of {MAX_DEPTH} levels"), offset)
}

fn syntax(error: &ScanError) -> Error {
    let offset = error.marker().byte_offset().unwrap_or_default();
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(offset),
        _ => Error::new(error.info(), offset),
    }
}
