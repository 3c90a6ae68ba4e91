//! Where a file's lines and documents start, so that finding the place of each of many errors does not read it again.

use std::ops::Range;

const SEPARATOR: &str = "---";
const HELM_SOURCE: &str = "# Source: ";

pub struct Lines {
    starts: Vec<usize>,
    /// The offsets of the `---` lines.
    separators: Vec<usize>,
    /// The paths in Helm's `# Source:` comments.
    helm_sources: Vec<Range<usize>>,
    length: usize,
}

impl Lines {
    pub(crate) fn of(text: &str) -> Self {
        let mut lines = Self {
            starts: vec![0],
            separators: Vec::new(),
            helm_sources: Vec::new(),
            length: text.len(),
        };
        let mut start = 0;
        for line in text.split_inclusive('\n') {
            let end = start + line.len();
            if line.starts_with(SEPARATOR) {
                lines.separators.push(start);
            } else if line.starts_with(HELM_SOURCE) {
                lines.helm_sources.push(start + HELM_SOURCE.len()..end);
            }
            if line.ends_with('\n') {
                lines.starts.push(end);
            }
            start = end;
        }
        lines
    }

    /// Counted from 1.
    pub fn number_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset)
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.starts[self.number_at(offset) - 1]
    }

    /// From the `---` line before the offset to the one after it.
    pub fn document_at(&self, offset: usize) -> Range<usize> {
        let next = self.separators.partition_point(|start| *start <= offset);
        let start = self.separators[..next].last().copied().unwrap_or(0);
        let end = self.separators.get(next).copied().unwrap_or(self.length);
        start..end
    }

    /// The last such path before the offset, in the same document.
    pub(crate) fn helm_source_at(&self, offset: usize) -> Option<Range<usize>> {
        let next = self.helm_sources.partition_point(|it| it.start <= offset);
        let source = self.helm_sources[..next].last()?;
        if source.start < self.document_at(offset).start {
            return None;
        }
        Some(source.clone())
    }
}
