//! Line diffs of JSON values, shown as YAML.

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::{DIM, GREEN, RED, paint, plain};

const CONTEXT_LINES: usize = 3;

/// Lines that start with `+`, `-`, a space or, where lines are left out, `@@` and the parents of the next change.
pub(crate) fn lines(before: &Value, after: &Value) -> Vec<String> {
    let yaml = |value: &Value| {
        if value.is_null() {
            String::new()
        } else {
            capi_yaml::to_string(value)
        }
    };
    let before = yaml(before);
    let after = yaml(after);
    let diff = TextDiff::from_lines(&before, &after);
    let old_lines: Vec<&str> = before.lines().collect();
    let new_lines: Vec<&str> = after.lines().collect();
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(CONTEXT_LINES) {
        if let [context, change, ..] = hunk.as_slice()
            && context.old_range().start > 0
        {
            let parents = if change.new_range().is_empty() {
                parents(&old_lines, change.old_range().start)
            } else {
                parents(&new_lines, change.new_range().start)
            };
            lines.push(format!("@@ {parents}").trim_end().to_owned());
        }
        for change in hunk
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
        {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            lines.push(format!("{sign} {}", change.value().trim_end_matches('\n')));
        }
    }
    lines
}

/// The keys that enclose a line, such as `spec.template.spec`.
fn parents(lines: &[&str], line: usize) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut limit = lines.get(line).map_or(0, |line| indent(line));
    let mut keys = Vec::new();
    for earlier in lines[..line].iter().rev().filter(|line| !line.is_empty()) {
        if indent(earlier) < limit {
            limit = indent(earlier);
            keys.push(earlier[limit..].split(':').next().unwrap_or_default());
        }
    }
    keys.reverse();
    keys.join(".")
}

pub(crate) fn coloured(lines: &[String], indent: &str) -> String {
    let colour = |line: &String| match line.chars().next() {
        Some('+') => paint(GREEN, line),
        Some('-') => paint(RED, line),
        Some('@') => paint(DIM, line),
        _ => plain(line),
    };
    lines
        .iter()
        .map(|line| format!("{indent}{}\n", colour(line)))
        .collect()
}
