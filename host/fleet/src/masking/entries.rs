//! The `name: value` and `name=value` entries of a text, and how they nest.
//!
//! No parser would do, since the text may be YAML, JSON, TOML or a script, one inside another, or a piece of any.

use std::ops::Range;

pub(super) struct Entry<'a> {
    pub(super) name: &'a str,
    /// The offset of the name.
    pub(super) start: usize,
    /// The offset of the `:` or `=`.
    pub(super) separator: usize,
    pub(super) line_end: usize,
    /// Its column, if only indentation and the dashes of a list stand before it.
    pub(super) column: Option<usize>,
    /// The offset at which its map starts. It is the same for its siblings.
    pub(super) map: usize,
    /// The position of the entry whose value that map is.
    pub(super) parent: Option<usize>,
}

pub(super) fn entries(text: &str) -> Vec<Entry<'_>> {
    let mut scan = Scan::default();
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        scan.line(line.trim_end(), start);
        start += line.len();
    }
    scan.entries
}

#[derive(Default)]
struct Scan<'a> {
    entries: Vec<Entry<'a>>,
    /// The positions of the indented entries that enclose this line, the outermost first.
    indented: Vec<usize>,
    /// For each open brace, its offset and the position of the entry before it.
    braces: Vec<(usize, Option<usize>)>,
    /// Whether the last line ended inside braces and left room for another entry.
    continues_braces: bool,
}

impl<'a> Scan<'a> {
    fn line(&mut self, line: &'a str, offset: usize) {
        if line.trim_start() == "---" {
            self.indented.clear();
            self.braces.clear();
        }
        let indent = line.len() - line.trim_start_matches([' ', '\t', '-']).len();
        let first_name = line.len() - line[indent..].trim_start_matches(['"', '\'']).len();
        for (at, mark) in line.match_indices([':', '=', '{', '}']) {
            if mark == "{" {
                let before = self.entries.len().checked_sub(1);
                self.braces.push((offset + at, before));
                continue;
            }
            if mark == "}" {
                self.braces.pop();
                continue;
            }
            let name = name_before(&line[..at]);
            if name.is_empty() {
                continue;
            }
            let column = (name.start <= first_name).then_some(indent);
            let (map, parent) = if column.is_some() && !self.continues_braces {
                let starts_item = line[..indent].contains("- ");
                self.nest(indent, starts_item, offset)
            } else {
                self.braces.last().copied().unwrap_or((offset, None))
            };
            self.entries.push(Entry {
                start: offset + name.start,
                name: &line[name],
                separator: offset + at,
                line_end: offset + line.len(),
                column,
                map,
                parent,
            });
        }
        self.continues_braces = !self.braces.is_empty() && line.ends_with([',', '{']);
    }

    /// The map and the parent of the next entry, by its indentation.
    fn nest(&mut self, column: usize, starts_item: bool, offset: usize) -> (usize, Option<usize>) {
        let mut map = offset;
        while let Some(&last) = self.indented.last() {
            let earlier = &self.entries[last];
            if earlier.column < Some(column) {
                break;
            }
            if earlier.column == Some(column) && !starts_item {
                map = earlier.map;
            }
            self.indented.pop();
        }
        let parent = self.indented.last().copied();
        self.indented.push(self.entries.len());
        (map, parent)
    }
}

/// The name with which a text ends, without the quotes and spaces after it.
fn name_before(text: &str) -> Range<usize> {
    let up_to_name_end = text
        .trim_end_matches([' ', '\t'])
        .trim_end_matches(['"', '\'', '\\', ']']);
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || ['_', '-', '.'].contains(&it);
    up_to_name_end.trim_end_matches(is_in_name).len()..up_to_name_end.len()
}
