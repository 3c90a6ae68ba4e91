//! Where the parser, which follows YAML 1.2, would accept what go-yaml refuses or reads another way.
//!
//! Such a text is refused, so a value that we give is the value that Kubernetes gets.

use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Span, StructureStyle};

use crate::Error;

/// Line breaks in YAML 1.1, ordinary characters in 1.2.
const OLD_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// Follows the events of one text.
pub(crate) struct Dialect<'a> {
    text: &'a str,
    has_tabs: bool,
    has_old_breaks: bool,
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
        let (mut has_tabs, mut has_old_breaks) = (false, false);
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
            Event::Anchor { name, .. }
                if !name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') =>
            {
                return Err(Error::new(
                    "an anchor's name can only have letters, digits, '_' and '-'",
                    range.start,
                ));
            }
            Event::Anchor { .. }
                if self
                    .text
                    .as_bytes()
                    .get(range.end)
                    .is_some_and(|next| b"[{".contains(next)) =>
            {
                return Err(Error::new(
                    "an anchor must be followed by a space",
                    range.end,
                ));
            }
            Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                if self.open_flows > 0 || *style == StructureStyle::Flow {
                    self.pass(range)?;
                    self.open_flows += 1;
                } else {
                    self.indents.push(span.start.col());
                }
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } if self.open_flows > 0 => {
                self.pass(range.start..range.start)?;
                self.open_flows -= 1;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => _ = self.indents.pop(),
            _ => {}
        }
        Ok(())
    }

    /// Checks what follows the last token.
    pub(crate) fn finish(&mut self) -> Result<(), Error> {
        self.pass(self.text.len()..self.text.len())
    }

    fn check_tag(&self, span: &Span) -> Result<(), Error> {
        let end = span.tag_span().and_then(|tag| tag.end.byte_offset());
        match end.filter(|&end| self.text[end..].starts_with(|next: char| !next.is_whitespace())) {
            Some(end) => Err(Error::new("a tag must be followed by a space", end)),
            None => Ok(()),
        }
    }

    fn check_scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        range: Range<usize>,
    ) -> Result<(), Error> {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        let Some(written) = self
            .text
            .get(range.clone())
            .filter(|_| !is_plain || !value.is_empty())
        else {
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
            self.pass(range)?;
        } else {
            self.pass_block_scalar(value, range)?;
        }
        self.tabs_from = is_plain.then(|| self.indents.last().map_or(0, |indent| indent + 1));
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

    fn pass_block_scalar(&mut self, value: &str, range: Range<usize>) -> Result<(), Error> {
        if !self.has_tabs {
            return self.pass(range);
        }
        let gap = self.text.get(self.checked..range.start).unwrap_or_default();
        let header = gap
            .rfind(['|', '>'])
            .map_or(range.start, |position| self.checked + position);
        let states_indent = self.text[header..]
            .bytes()
            .take(3)
            .any(|byte| byte.is_ascii_digit());
        if !states_indent && value.trim_start_matches('\n').starts_with('\t') {
            return Err(tab(range.start));
        }
        self.pass(header..range.end)
    }

    /// Checks what lies before a token, and moves past it.
    fn pass(&mut self, token: Range<usize>) -> Result<(), Error> {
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
        for line in self
            .text
            .get(offset..end)
            .unwrap_or_default()
            .split_inclusive('\n')
        {
            let starts_line = matches!(&self.text[..offset], "" | "\u{feff}")
                || self.text[..offset].ends_with('\n');
            let lead = &line[..line.len() - line.trim_start_matches([' ', '\t', '-', '?']).len()];
            if let Some(column) = lead
                .find('\t')
                .filter(|_| starts_line && !line.starts_with("---"))
                && (self.tabs_from.is_none_or(|first| column < first) || !lead.trim().is_empty())
            {
                return Err(tab(offset + column));
            }
            self.tabs_from = self.tabs_from.filter(|_| line.trim().is_empty());
            offset += line.len();
        }
        Ok(())
    }
}

/// JSON has these escapes, but go-yaml does not.
fn check_escapes(written: &str) -> Result<(), Error> {
    let mut backslashes = written.match_indices('\\');
    while let Some((offset, _)) = backslashes.next() {
        match written.as_bytes()[offset + 1..] {
            [b'\\', ..] => _ = backslashes.next(),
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

/// Both versions keep a Unicode line or paragraph separator that stands between words inside quotes.
fn check_old_breaks(written: &str, is_quoted: bool) -> Result<(), Error> {
    for (offset, character) in written
        .char_indices()
        .filter(|(_, character)| OLD_BREAKS.contains(character))
    {
        let (before, after) = (
            &written[..offset],
            &written[offset + character.len_utf8()..],
        );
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

pub(crate) fn tab(offset: usize) -> Error {
    Error::new("a tab cannot be used for indentation; use spaces", offset)
}
