//! Where the parser, which follows YAML 1.2, would accept what go-yaml refuses or reads another way.
//!
//! Such a text is refused, so a value that we give is the value that Kubernetes gets.

use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Span, StructureStyle};

use crate::Error;

/// Line breaks in YAML 1.1, ordinary characters in 1.2.
const OLD_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// Checks the events of one text, in order.
pub(crate) struct Dialect<'a> {
    text: &'a str,
    has_tabs: bool,
    has_old_breaks: bool,
    /// How many `[` and `{` are open.
    open_flows: usize,
    /// The column of each open block collection.
    indents: Vec<usize>,
    /// The end of the last scalar or bracket. Only indicators, comments and white space lie before the next.
    checked: usize,
    /// After a plain scalar, the first column in which go-yaml skips a tab as it looks for more of the scalar.
    tabs_from: Option<usize>,
}

impl<'a> Dialect<'a> {
    pub(crate) fn new(text: &'a str) -> Result<Self, Error> {
        let mut has_tabs = false;
        let mut has_old_breaks = false;
        for (offset, character) in text.char_indices() {
            match character {
                ' '..='~' | '\n' | '\r' => {}
                '\t' => has_tabs = true,
                _ if OLD_BREAKS.contains(&character) => has_old_breaks = true,
                '\0'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => {
                    return Err(needs_escape(character, offset));
                }
                _ => {}
            }
        }
        let checked = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        Ok(Self {
            text,
            has_tabs,
            has_old_breaks,
            open_flows: 0,
            indents: Vec::new(),
            checked,
            tabs_from: None,
        })
    }

    pub(crate) fn check(&mut self, event: &Event<'_>, span: &Span) -> Result<(), Error> {
        let range = span.byte_range().unwrap_or_default();
        match event {
            Event::Scalar { value, style, .. } => {
                self.check_tag(span)?;
                self.check_scalar(value, *style, range)?;
            }
            Event::Anchor { name, .. } => self.check_anchor(name, range)?,
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                if self.open_flows > 0 || *style == StructureStyle::Flow {
                    self.advance_past(range)?;
                    self.open_flows += 1;
                } else {
                    self.indents.push(span.start.col());
                }
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } if self.open_flows > 0 => {
                self.advance_past(range.start..range.start)?;
                self.open_flows -= 1;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                self.indents.pop();
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks what follows the last token.
    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.advance_past(self.text.len()..self.text.len())
    }

    fn check_anchor(&self, name: &str, range: Range<usize>) -> Result<(), Error> {
        if !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        {
            let message = "an anchor's name can only have letters, digits, '_' and '-'";
            return Err(Error::new(message, range.start));
        }
        if matches!(self.text.as_bytes().get(range.end), Some(b'[' | b'{')) {
            return Err(Error::new(
                "an anchor must be followed by a space",
                range.end,
            ));
        }
        Ok(())
    }

    fn check_tag(&self, span: &Span) -> Result<(), Error> {
        if let Some(tag) = span.tag_span()
            && let Some(end) = tag.end.byte_offset()
            && self.text[end..].starts_with(|next: char| !next.is_whitespace())
        {
            return Err(Error::new("a tag must be followed by a space", end));
        }
        Ok(())
    }

    fn check_scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        range: Range<usize>,
    ) -> Result<(), Error> {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        // An omitted value has no text to check.
        if is_plain && value.is_empty() {
            return Ok(());
        }
        let Some(written) = self.text.get(range.clone()) else {
            return Ok(());
        };
        let is_quoted = matches!(
            style,
            ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. }
        );
        if self.has_old_breaks {
            check_old_breaks(written, is_quoted).map_err(|error| error.shifted(range.start))?;
        }
        if matches!(style, ScalarStyle::DoubleQuoted { .. }) {
            check_escapes(written).map_err(|error| error.shifted(range.start))?;
        }
        if self.open_flows > 0 {
            self.check_flow_scalar(written, is_plain, &range)?;
        }
        if is_plain || is_quoted {
            self.advance_past(range)?;
        } else {
            self.advance_past_block_scalar(value, range)?;
        }
        if is_plain {
            self.tabs_from = Some(self.indents.last().map_or(0, |indent| indent + 1));
        }
        Ok(())
    }

    fn check_flow_scalar(
        &self,
        written: &str,
        is_plain: bool,
        range: &Range<usize>,
    ) -> Result<(), Error> {
        let after = &self.text[range.end..];
        let ends_with_colon = matches!(
            after.as_bytes(),
            [b':', b',' | b'[' | b']' | b'{' | b'}', ..]
        );
        if is_plain && (written.contains('?') || written.starts_with(':') || ends_with_colon) {
            let message = "inside [...] or {...}, text with a '?', or that starts or ends with ':', must be in quotes";
            return Err(Error::new(message, range.start));
        }
        let next = after.trim_start();
        let is_split_key = next.starts_with(':')
            && self.text[range.start..self.text.len() - next.len()].contains('\n');
        if is_split_key && !self.text[..range.start].trim_end().ends_with('?') {
            return Err(Error::new(
                "a key and its ':' must be on one line; is a comma missing?",
                range.start,
            ));
        }
        Ok(())
    }

    fn advance_past_block_scalar(&mut self, value: &str, range: Range<usize>) -> Result<(), Error> {
        if !self.has_tabs {
            return self.advance_past(range);
        }
        let gap = self.text.get(self.checked..range.start).unwrap_or_default();
        let header = gap
            .rfind(['|', '>'])
            .map_or(range.start, |position| self.checked + position);
        let states_indent = self.text[header..]
            .bytes()
            .take(3)
            .any(|byte| byte.is_ascii_digit());
        // While go-yaml works out a block's indentation by itself, it takes a tab for an attempt to indent.
        if !states_indent && value.trim_start_matches('\n').starts_with('\t') {
            return Err(tab_error(range.start));
        }
        self.advance_past(header..range.end)
    }

    /// Checks what lies before a token, and moves past it.
    fn advance_past(&mut self, token: Range<usize>) -> Result<(), Error> {
        if self.has_tabs && self.open_flows == 0 {
            self.check_tabs(token.start)?;
        }
        self.checked = self.checked.max(token.end);
        self.tabs_from = None;
        Ok(())
    }

    /// Outside brackets, go-yaml refuses a tab wherever a key could start, even on a blank or comment line.
    fn check_tabs(&mut self, end: usize) -> Result<(), Error> {
        let mut offset = self.checked;
        let gap = self.text.get(offset..end).unwrap_or_default();
        for line in gap.split_inclusive('\n') {
            let before = &self.text[..offset];
            let starts_line = matches!(before, "" | "\u{feff}") || before.ends_with('\n');
            if starts_line
                && !line.starts_with("---")
                && let Some(column) = self.misplaced_tab(line)
            {
                return Err(tab_error(offset + column));
            }
            if !line.trim().is_empty() {
                self.tabs_from = None;
            }
            offset += line.len();
        }
        Ok(())
    }

    /// The column of a tab among the spaces and indicators that `line` starts with, unless go-yaml skips that tab.
    fn misplaced_tab(&self, line: &str) -> Option<usize> {
        let content = line.trim_start_matches([' ', '\t', '-', '?']);
        let lead = &line[..line.len() - content.len()];
        let column = lead.find('\t')?;
        let is_skipped =
            self.tabs_from.is_some_and(|first| column >= first) && lead.trim().is_empty();
        if is_skipped { None } else { Some(column) }
    }
}

/// JSON has these escapes, but go-yaml does not.
fn check_escapes(written: &str) -> Result<(), Error> {
    let mut backslashes = written.match_indices('\\');
    while let Some((offset, _)) = backslashes.next() {
        match written.as_bytes()[offset + 1..] {
            [b'\\', ..] => {
                // The second backslash is escaped, and starts no escape of its own.
                backslashes.next();
            }
            [b'/', ..] => {
                return Err(Error::new(
                    r"Kubernetes does not accept \/ in YAML; write /",
                    offset,
                ));
            }
            [b'u', b'd' | b'D', b'8'..=b'f', ..] => {
                return Err(Error::new(
                    r"Kubernetes does not accept surrogate pairs in YAML; use \U",
                    offset,
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

/// YAML 1.1 and 1.2 agree on a Unicode line or paragraph separator only if it stands between words inside quotes.
fn check_old_breaks(written: &str, is_quoted: bool) -> Result<(), Error> {
    for (offset, character) in written.char_indices() {
        if !OLD_BREAKS.contains(&character) {
            continue;
        }
        let before = &written[..offset];
        let after = &written[offset + character.len_utf8()..];
        let folds = character == '\u{85}'
            || before.ends_with(char::is_whitespace)
            || after.starts_with(char::is_whitespace);
        if folds || !is_quoted {
            return Err(needs_escape(character, offset));
        }
    }
    Ok(())
}

fn needs_escape(character: char, offset: usize) -> Error {
    let code = u32::from(character);
    Error::new(
        format!(
            "the character U+{code:04X} must be written as \\u{code:04X}, inside double quotes"
        ),
        offset,
    )
}

pub(crate) fn tab_error(offset: usize) -> Error {
    Error::new("a tab cannot be used for indentation; use spaces", offset)
}
