//! The values in a text whose names, or whose siblings, say that they are secret.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use super::{
    TextKind,
    entries::{Entry, entries},
    names,
};

/// `lines` is `written` with each `\n` escape turned into a line break.
pub(super) fn find(written: &str, lines: &str, kind: TextKind) -> Vec<Range<usize>> {
    let text = Text {
        written,
        lines,
        kind,
    };
    let entries = entries(lines);
    let labels = Labels::of(&entries, &text);

    let mut found = Vec::new();
    let mut read_up_to = 0;
    for entry in &entries {
        if entry.separator < read_up_to {
            continue;
        }
        let label = labels.name_for(entry);
        let is_secret_anyway = labels.is_secret_by_place(entry, &entries)
            || kind == TextKind::BrokenManifest && entry.name == "value";
        if !is_secret_anyway && !names::may_hold_secret(label) {
            continue;
        }
        let Some(value) = text.value_of(entry) else {
            continue;
        };
        if is_secret_anyway || names::holds_secret(label, &lines[value.clone()]) {
            read_up_to = value.end;
            found.push(value);
        } else if entry.column.is_none() {
            // Only a value that takes its whole line may have further entries inside it.
            read_up_to = value.end;
        }
    }
    found
}

/// What the entries `name`, `key`, `path` and `kind` say of their maps.
#[derive(Default)]
struct Labels<'a> {
    names: HashMap<usize, &'a str>,
    secret_files: HashSet<usize>,
    secret_objects: HashSet<usize>,
}

impl<'a> Labels<'a> {
    fn of(entries: &[Entry<'_>], text: &Text<'a>) -> Self {
        let mut labels = Self::default();
        for entry in entries {
            let label = || text.label_of(entry);
            match entry.name {
                "name" | "key" | "Name" | "Key" if names::may_hold_secret(label()) => {
                    labels.names.insert(entry.map, label());
                }
                "path" if names::is_secret_file(label()) => {
                    labels.secret_files.insert(entry.map);
                }
                "kind" if label() == "Secret" => {
                    labels.secret_objects.insert(entry.map);
                }
                _ => {}
            }
        }
        labels
    }

    /// In a pair of name and value, the name is in the other entry.
    fn name_for(&self, entry: &Entry<'a>) -> &'a str {
        match self.names.get(&entry.map) {
            Some(name) if entry.name.eq_ignore_ascii_case("value") => name,
            _ => entry.name,
        }
    }

    fn is_secret_by_place(&self, entry: &Entry<'_>, entries: &[Entry<'_>]) -> bool {
        if entry.name == "content" && self.secret_files.contains(&entry.map) {
            return true;
        }
        let Some(parent) = entry.parent.map(|position| &entries[position]) else {
            return false;
        };
        names::is_data_of_secret(parent.name) && self.secret_objects.contains(&parent.map)
    }
}

struct Text<'a> {
    written: &'a str,
    lines: &'a str,
    kind: TextKind,
}

impl<'a> Text<'a> {
    /// The first word of a value.
    fn label_of(&self, entry: &Entry<'_>) -> &'a str {
        let rest = &self.lines[entry.separator + 1..entry.line_end];
        let rest = rest.trim_start_matches([' ', '\\', '"', '\'']);
        let word = rest
            .split([' ', '\\', '"', '\'', ',', '}', ':', '='])
            .next();
        word.unwrap_or_default()
    }

    /// `None` if there is no scalar there.
    fn value_of(&self, entry: &Entry<'_>) -> Option<Range<usize>> {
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

        let yaml_column = entry.column.filter(|_| is_colon && is_spaced);
        let value = if rest.trim_start_matches('\\').starts_with(['"', '\'']) {
            self.quoted(start, is_spaced, yaml_column)?
        } else if rest.is_empty() || is_block_header(rest) {
            self.block(entry.line_end, yaml_column?, rest.is_empty())?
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
            if let Some(inside) = rest.strip_prefix(long_quote) {
                let start = start + long_quote.len();
                return Some(start..start + inside.find(long_quote)?);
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

        // A value ends at the mark that stands before its name, as in a URL's query or a connection string.
        let delimiters: &[char] = match before.trim_end().chars().next_back() {
            Some('?' | '&') => &['&'],
            Some(';') => &[';'],
            Some(',' | '{') => &[',', '}'],
            _ => &[],
        };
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
