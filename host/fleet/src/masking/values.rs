//! Where the value of an entry starts and ends.

use std::ops::Range;

use super::{TextKind, entries::Entry};

pub(super) struct Text<'a> {
    pub(super) written: &'a str,
    /// The same bytes, but for each `\n` escape, which is a line break here.
    pub(super) lines: &'a str,
    pub(super) kind: TextKind,
}

impl<'a> Text<'a> {
    /// The first word of a value.
    pub(super) fn label_of(&self, entry: &Entry<'_>) -> &'a str {
        let rest = &self.lines[entry.separator + 1..entry.line_end];
        let rest = rest.trim_start_matches([' ', '\\', '"', '\'']);
        let word = rest
            .split([' ', '\\', '"', '\'', ',', '}', ':', '='])
            .next();
        word.unwrap_or_default()
    }

    /// `None` if there is no scalar there.
    pub(super) fn value_of(&self, entry: &Entry<'_>) -> Option<Range<usize>> {
        let is_colon = self.lines[entry.separator..].starts_with(':');
        let after = &self.lines[entry.separator + 1..entry.line_end];
        // Some languages write `=>` or `:=`.
        let after = after.strip_prefix(['=', '>']).unwrap_or(after);
        let is_spaced = after.is_empty() || after.starts_with([' ', '\t']);
        let mut rest = after.trim_start();
        if is_colon && rest.starts_with(['&', '!']) {
            // A YAML anchor or tag stands before the value.
            rest = rest.split_once(' ').map_or(rest, |(_, value)| value);
        }
        let start = entry.line_end - rest.len();

        let yaml_column = if is_colon && is_spaced {
            entry.column
        } else {
            None
        };
        let value = if rest.trim_start_matches('\\').starts_with(['"', '\'']) {
            self.quoted(start, is_spaced, yaml_column)?
        } else if rest.is_empty() {
            self.block(entry.line_end, yaml_column?, true)?
        } else if is_colon && is_block_header(rest) {
            // The first line of a quoted file has no column of its own.
            self.block(entry.line_end, yaml_column.unwrap_or(0), false)?
        } else if is_spaced && rest.starts_with(['{', '[', '#']) || is_json_collection(rest) {
            return None;
        } else if is_colon && !is_spaced && self.lines[..entry.start].ends_with(['/', ':']) {
            // This is an image's tag, a host's port or a part of an ARN.
            return None;
        } else {
            self.plain(entry, start, is_spaced, yaml_column)?
        };
        (!value.is_empty()).then_some(value)
    }

    /// The opening quote has as many backslashes as the closing one, if the text is itself inside a string.
    fn quoted(
        &self,
        start: usize,
        is_spaced: bool,
        yaml_column: Option<usize>,
    ) -> Option<Range<usize>> {
        let rest = &self.written[start..];
        let backslashes = rest.len() - rest.trim_start_matches('\\').len();
        for long_quote in ["\"\"\"", "'''"] {
            // TOML and Python write several lines so.
            if let Some(inside) = rest.strip_prefix(long_quote)
                && let Some(length) = inside.find(long_quote)
            {
                let start = start + long_quote.len();
                return Some(start..start + length);
            }
        }
        let quote = *rest.as_bytes().get(backslashes)?;
        let start = start + backslashes + 1;
        let inside = &self.written.as_bytes()[start..];
        if !is_spaced && inside.first().is_none_or(u8::is_ascii_whitespace) {
            // The quote closes a string, as in `grep "token=" file`.
            return None;
        }

        let mut length = 0;
        let mut escapes = 0;
        while let Some(&byte) = inside.get(length).filter(|byte| **byte != b'\n') {
            let is_doubled = quote == b'\'' && inside[length..].starts_with(b"''");
            let is_escaped = quote == b'"' && escapes % (2 * backslashes + 2) != backslashes;
            if is_doubled {
                length += 1;
            } else if byte == quote && !is_escaped {
                return Some(start..start + length - backslashes.min(escapes));
            }
            escapes = if byte == b'\\' { escapes + 1 } else { 0 };
            length += 1;
        }
        Some(start..self.end_of_deeper_lines(start + length, yaml_column))
    }

    /// The lines below an entry. Without `|` or `>` they may be a map or a list, whose entries speak for themselves.
    fn block(
        &self,
        line_end: usize,
        column: usize,
        may_be_collection: bool,
    ) -> Option<Range<usize>> {
        let below = self.lines[line_end..].trim_start();
        let first = below.lines().next()?.trim_end();
        let is_collection =
            first.starts_with(['-', '{', '[', '#']) || first.ends_with(':') || first.contains(": ");
        if may_be_collection && is_collection {
            return None;
        }
        let start = self.lines.len() - below.len();
        Some(start..self.end_of_deeper_lines(line_end, Some(column)))
    }

    fn plain(
        &self,
        entry: &Entry<'_>,
        start: usize,
        is_spaced: bool,
        yaml_column: Option<usize>,
    ) -> Option<Range<usize>> {
        let rest = &self.lines[start..entry.line_end];
        // In a script, other words may follow `NAME=value` and `--name=value`.
        let is_in_script =
            !is_spaced && (entry.name.starts_with('-') || !entry.name.contains(char::is_lowercase));
        if entry.column.is_some() && !is_in_script && self.kind != TextKind::Message {
            let ends = [" #", "; ", " && ", " | "];
            let ends = &ends[..if is_spaced { 1 } else { ends.len() }];
            let length = ends.iter().filter_map(|end| rest.find(end)).min();
            return Some(match length {
                Some(length) => start..start + rest[..length].trim_end().len(),
                None if rest.ends_with(',') => start..entry.line_end - 1,
                None => start..self.end_of_deeper_lines(entry.line_end, yaml_column),
            });
        }

        // The whole entry may be one string, as in `echo "password: a b"`.
        let before = &self.lines[..entry.start];
        let is_name_quoted = self.lines[..entry.separator]
            .trim_end()
            .ends_with(['"', '\'']);
        if is_spaced
            && !is_name_quoted
            && let Some(quote) = before
                .chars()
                .next_back()
                .filter(|it| ['"', '\''].contains(it))
            && let Some(length) = rest.find(quote)
        {
            return Some(start..start + rest[..length].trim_end_matches('\\').len());
        }

        let delimiters = delimiters_after(before);
        let is_end =
            |it: char| it.is_whitespace() || it == '"' || it == '\'' || delimiters.contains(&it);
        let word = rest.split(is_end).next()?;
        let is_ordinary_word = word
            .trim_end_matches([',', ';', ':'])
            .chars()
            .all(char::is_alphabetic);
        let sentence_goes_on = rest[word.len()..].starts_with(' ');
        if self.kind == TextKind::Message && is_spaced && is_ordinary_word && sentence_goes_on {
            return None;
        }
        Some(start..start + word.trim_end_matches([';', ',', '\\']).len())
    }

    /// A YAML value goes on in the lines that are indented further than its key.
    fn end_of_deeper_lines(&self, line_end: usize, yaml_column: Option<usize>) -> usize {
        let Some(column) = yaml_column else {
            return line_end;
        };
        let mut end = line_end;
        let mut start = line_end;
        for (index, line) in self.lines[line_end..].split_inclusive('\n').enumerate() {
            let is_blank = index == 0 || line.trim().is_empty();
            if !is_blank {
                if line.len() - line.trim_start().len() <= column {
                    break;
                }
                end = start + line.trim_end().len();
            }
            start += line.len();
        }
        end
    }
}

/// A value ends at the mark that stands before its name, as in a URL's query, a connection string or a map on one line.
fn delimiters_after(before: &str) -> &'static [char] {
    if before.ends_with(['?', '&']) {
        &['&']
    } else if before.ends_with(';') {
        &[';']
    } else if before
        .trim_end_matches([' ', '"', '\'', '\\'])
        .ends_with([',', '{'])
    {
        &[',', '}']
    } else {
        &[]
    }
}

/// `|`, `>-`, `|2` and the like.
fn is_block_header(value: &str) -> bool {
    let Some(after) = value.strip_prefix(['|', '>']) else {
        return false;
    };
    let after = after.trim_start_matches(|it: char| it.is_ascii_digit() || it == '+' || it == '-');
    after.is_empty() || after.trim_start().starts_with('#')
}

/// As opposed to a password that starts with a bracket.
fn is_json_collection(value: &str) -> bool {
    let Some(inside) = value.strip_prefix(['{', '[']) else {
        return false;
    };
    inside.is_empty() || inside.starts_with(['"', '\\', '{', '[', '}', ']', ' '])
}
