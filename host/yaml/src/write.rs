//! Block YAML in the style of kubectl, without its folding of long lines.

use std::fmt::{self, Write};

use serde_json::{Map, Value};

use crate::scalar;

/// Readers look at most 1,024 characters ahead for a key's colon; a longer key needs the `? key` form.
const MAX_SIMPLE_KEY_BYTES: usize = 1000;

/// Writes `value` so that both this crate and Kubernetes read it back the same. There is no leading `---`.
pub fn to_string(value: &Value) -> String {
    let mut writer = Writer::default();
    match value {
        // Readers disagree on how a literal block is indented at the top level.
        Value::String(text) => {
            writer.inline_text(text);
            writer.output.push('\n');
        }
        _ => writer.node(value, 0),
    }
    writer.output
}

#[derive(Default)]
struct Writer {
    output: String,
}

impl Writer {
    /// Continues the current line with `value`, indents any further lines by `indent`, and ends the last.
    fn node(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Object(entries) if !entries.is_empty() => self.mapping(entries, indent),
            Value::Array(items) if !items.is_empty() => self.sequence(items, indent),
            Value::String(text) if suits_literal(text) => self.literal(text, indent),
            Value::String(text) => {
                self.inline_text(text);
                self.output.push('\n');
            }
            other => self.write(format_args!("{other}\n")),
        }
    }

    fn mapping(&mut self, entries: &Map<String, Value>, indent: usize) {
        for (position, (key, value)) in entries.iter().enumerate() {
            if position > 0 {
                self.indent(indent);
            }
            let start = self.output.len();
            self.inline_text(key);
            if self.output.len() - start > MAX_SIMPLE_KEY_BYTES {
                self.output.insert_str(start, "? ");
                self.new_line(indent);
            }
            self.output.push(':');
            let is_list = value.as_array().is_some_and(|items| !items.is_empty());
            let inner = if is_list { indent } else { indent + 2 };
            if is_list || value.as_object().is_some_and(|entries| !entries.is_empty()) {
                self.new_line(inner);
            } else {
                self.output.push(' ');
            }
            self.node(value, inner);
        }
    }

    fn sequence(&mut self, items: &[Value], indent: usize) {
        for (position, item) in items.iter().enumerate() {
            if position > 0 {
                self.indent(indent);
            }
            self.output.push_str("- ");
            self.node(item, indent + 2);
        }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.output.push('|');
        // A reader cannot tell the indentation from a first line that starts with white space, so it is stated.
        if text.starts_with([' ', '\t', '\n']) {
            self.output.push('2');
        }
        if !text.ends_with('\n') {
            self.output.push('-');
        }
        self.output.push('\n');
        for line in text.lines() {
            if !line.is_empty() {
                self.indent(indent);
                self.output.push_str(line);
            }
            self.output.push('\n');
        }
    }

    fn inline_text(&mut self, text: &str) {
        if could_be_another_type(text) || !text.chars().all(is_printable) {
            self.double_quoted(text);
        } else if looks_like_syntax(text) {
            self.output.extend(["'", &text.replace('\'', "''"), "'"]);
        } else {
            self.output.push_str(text);
        }
    }

    fn double_quoted(&mut self, text: &str) {
        self.output.push('"');
        for character in text.chars() {
            match character {
                '"' | '\\' => self.output.extend(['\\', character]),
                '\n' => self.output.push_str("\\n"),
                '\r' => self.output.push_str("\\r"),
                '\t' => self.output.push_str("\\t"),
                _ if is_printable(character) => self.output.push(character),
                _ => self.write(format_args!("\\u{:04X}", u32::from(character))),
            }
        }
        self.output.push('"');
    }

    fn write(&mut self, text: fmt::Arguments<'_>) {
        // Writing to a String cannot fail.
        let _ = self.output.write_fmt(text);
    }

    fn new_line(&mut self, indent: usize) {
        self.output.push('\n');
        self.indent(indent);
    }

    fn indent(&mut self, width: usize) {
        self.output.extend(std::iter::repeat_n(' ', width));
    }
}

fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Whether to write `text` as a `|` block. Text that ends in blank lines is quoted instead, since whatever is printed
/// after a `|+` block could become part of it.
fn suits_literal(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n')
        && body
            .rsplit('\n')
            .next()
            .is_some_and(|last| !last.trim().is_empty())
        && text
            .chars()
            .all(|character| is_printable(character) || matches!(character, '\n' | '\t'))
}

/// Dates, base-60 numbers and `=` are text to Kubernetes, but not to other YAML 1.1 readers.
fn could_be_another_type(text: &str) -> bool {
    let is_base_60 = || {
        let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
        digits
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'_' | b'.'))
            && digits.contains(':')
    };
    scalar::typed(text).is_some()
        || matches!(text, "<<" | "=")
        || scalar::starts_like_date(text)
        || is_base_60()
}

fn looks_like_syntax(text: &str) -> bool {
    let starts_badly = match text.as_bytes() {
        [b'-' | b'?' | b':']
        | [b'-' | b'?' | b':', b' ', ..]
        | [b'-', b'-', b'-', ..]
        | [b'.', b'.', b'.', ..] => true,
        [first, ..] => b" #,[]{}&*!|>'\"%@`".contains(first),
        [] => true,
    };
    starts_badly
        || text.ends_with([' ', ':'])
        || text
            .as_bytes()
            .windows(2)
            .any(|pair| matches!(pair, b": " | b" #"))
}
