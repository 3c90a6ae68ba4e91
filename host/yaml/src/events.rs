//! The parser, set up to read like go-yaml, as a source of events with byte ranges.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScanError, StrInput};

use crate::dialect::{Dialect, tab_error};
use crate::mend::mended;
use crate::{Error, MAX_DEPTH};

/// An event, and the bytes of the text that it stands for.
pub(crate) struct Located<'a> {
    pub(crate) event: Event<'a>,
    pub(crate) range: Range<usize>,
}

pub(crate) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! {
        emit_comments: false,
        emit_anchor_events: true,
        bom_inside_document_as_content: true,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
        flow_nesting_limit: MAX_DEPTH,
        block_nesting_limit: MAX_DEPTH,
    };
    Parser::new_from_str_with_options(text, options)
}

/// Whether to refuse what go-yaml refuses. A document that was read before, perhaps as JSON, needs no check.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Check {
    Dialect,
    Nothing,
}

/// Gives `read` the events of `text`, and again after mending the text if that may help.
pub(crate) fn read_events<T>(
    text: &str,
    check: Check,
    mut read: impl FnMut(&mut Events<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    // The dialect is always checked against the original text, even when the parser reads a mended one.
    let dialect = || match check {
        Check::Dialect => Dialect::new(text).map(Some),
        Check::Nothing => Ok(None),
    };
    let mut events = Events::new(text, dialect()?);
    let result = read(&mut events);
    if result.is_err()
        && events.parser_refused
        && let Some(mended) = mended(text)
    {
        return read(&mut Events::new(&mended, dialect()?));
    }
    result
}

pub(crate) struct Events<'a> {
    parser: Parser<'a, StrInput<'a>>,
    parser_refused: bool,
    dialect: Option<Dialect<'a>>,
    text: &'a str,
}

impl<'a> Events<'a> {
    fn new(text: &'a str, dialect: Option<Dialect<'a>>) -> Self {
        Self {
            parser: parser(text),
            parser_refused: false,
            dialect,
            text,
        }
    }

    /// The first event of the first document's content, if there is a document.
    pub(crate) fn root(&mut self) -> Result<Option<Located<'a>>, Error> {
        loop {
            let next = self.next()?;
            if matches!(next.event, Event::StreamEnd { .. }) {
                return Ok(None);
            }
            if next.event.is_node() {
                return Ok(Some(next));
            }
        }
    }

    /// The first event of the next node in the open collection, or `None` as it closes.
    pub(crate) fn child(&mut self) -> Result<Option<Located<'a>>, Error> {
        let next = self.next()?;
        if next.event.is_node() {
            Ok(Some(next))
        } else {
            Ok(None)
        }
    }

    /// The first event of the value whose key was just read.
    pub(crate) fn value(&mut self) -> Result<Located<'a>, Error> {
        self.next()
    }

    /// Ends the first document, and tells where content follows it. go-yaml looks one token into that and ignores it.
    pub(crate) fn leftover(&mut self) -> Result<Option<usize>, Error> {
        let document_end = self.next()?.range.start;
        let rest = self.text.get(document_end..).unwrap_or_default();
        let node_or_error = self.parser.find(|next| match next {
            Ok((event, _)) => event.is_node(),
            Err(_) => true,
        });
        match node_or_error {
            None => {
                if let Some(dialect) = &mut self.dialect {
                    dialect.finish()?;
                }
                Ok(None)
            }
            Some(Ok((_, span))) => Ok(span.start.byte_offset()),
            Some(Err(error))
                if is_only_misplaced(&error)
                    || rest.starts_with("---")
                    || rest.starts_with("...") =>
            {
                Ok(Some(syntax_error(&error).offset))
            }
            Some(Err(error)) => Err(self.refusal(&error)),
        }
    }

    fn next(&mut self) -> Result<Located<'a>, Error> {
        loop {
            let next = self
                .parser
                .next_event()
                .ok_or_else(|| Error::new("unexpected end of text", self.text.len()))?;
            let (event, span) = next.map_err(|error| self.refusal(&error))?;
            if let Some(dialect) = &mut self.dialect {
                dialect.check(&event, &span)?;
            }
            if !matches!(event, Event::Anchor { .. }) {
                let range = span.byte_range().unwrap_or_default();
                return Ok(Located { event, range });
            }
        }
    }

    fn refusal(&mut self, error: &ScanError) -> Error {
        self.parser_refused = true;
        syntax_error(error)
    }
}

pub(crate) fn too_deep(offset: usize) -> Error {
    Error::new(
        format!("nested deeper than the limit of {MAX_DEPTH} levels"),
        offset,
    )
}

fn is_only_misplaced(error: &ScanError) -> bool {
    matches!(error.kind(), ErrorKind::ExpectedDocumentStart)
}

fn syntax_error(error: &ScanError) -> Error {
    let offset = error.marker().byte_offset().unwrap_or_default();
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(offset),
        ErrorKind::TabInBlockIndentation => tab_error(offset),
        _ => Error::new(error.info(), offset),
    }
}
