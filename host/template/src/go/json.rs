//! JSON as Go's `encoding/json` writes and reads it.

use capi_go::unicode;
use serde_json::value::RawValue;

use super::float::Digits;
use crate::context::{Context, append};
use crate::error::Fallible;
use crate::value::Value;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Compact,
    Indented,
    /// Compact, and `<`, `>` and `&` are not escaped.
    Raw,
}

/// Gives `None` when the value holds a NaN or an infinity, which Go reports as an error that some functions ignore.
pub(crate) fn encode(context: &Context, value: &Value, style: Style) -> Fallible<Option<Vec<u8>>> {
    let mut encoder = Encoder {
        context,
        style,
        output: Vec::new(),
        is_valid: true,
    };
    encoder.value(value, 0)?;
    if encoder.is_valid {
        Ok(Some(encoder.output))
    } else {
        Ok(None)
    }
}

/// The inner error is one that Go reports too, and that `fromJson` ignores. The outer one always ends the render.
pub(crate) fn decode(context: &Context, text: &[u8]) -> Fallible<Result<Value, String>> {
    let text: String = unicode::runes(text)
        .map(|(character, _)| character)
        .collect();
    // The parsed form is many times larger than the text.
    context.allocate(text.len() * 16)?;
    match serde_json::from_str(&text) {
        Ok(json) => context.import(&json, 0).map(Ok),
        Err(error) if serde_json::from_str::<&RawValue>(&text).is_ok() => Err(format!(
            "JSON with deep nesting, a huge number or half a surrogate pair is not supported: {error}"
        )),
        Err(error) => Ok(Err(format!("invalid JSON: {error}"))),
    }
}

struct Encoder<'a> {
    context: &'a Context,
    style: Style,
    output: Vec<u8>,
    is_valid: bool,
}

impl Encoder<'_> {
    fn write(&mut self, text: impl AsRef<[u8]>) -> Fallible<()> {
        append(&mut self.output, text)
    }

    fn value(&mut self, value: &Value, depth: usize) -> Fallible<()> {
        self.context.descend(depth)?;
        match value {
            Value::List(list) if !list.is_nil => self.collection(
                ["[", "]"],
                list.items().iter().map(|item| (None, item)),
                depth,
            ),
            Value::Map(map) if !map.is_nil => self.collection(
                ["{", "}"],
                map.entries
                    .borrow()
                    .iter()
                    .map(|(key, item)| (Some(&**key), item)),
                depth,
            ),
            Value::Missing | Value::Nil | Value::List(_) | Value::Map(_) => self.write("null"),
            Value::Bool(flag) => self.write(flag.to_string()),
            Value::Int(number) | Value::Int64(number) => self.write(number.to_string()),
            Value::Uint8(number) => self.write(number.to_string()),
            Value::Uint64(number) => self.write(number.to_string()),
            Value::Float(number) => self.float(*number),
            Value::Text(text) => self.string(text),
            Value::VersionPointer(version) | Value::Version(version) => {
                self.string(version.to_string().as_bytes())
            }
        }
    }

    fn collection<'v>(
        &mut self,
        [opener, closer]: [&str; 2],
        members: impl Iterator<Item = (Option<&'v [u8]>, &'v Value)>,
        depth: usize,
    ) -> Fallible<()> {
        self.write(opener)?;
        let mut is_empty = true;
        for (key, item) in members {
            if !is_empty {
                self.write(",")?;
            }
            is_empty = false;
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.string(key)?;
                self.write(if self.style == Style::Indented {
                    ": "
                } else {
                    ":"
                })?;
            }
            self.value(item, depth + 1)?;
        }
        if !is_empty {
            self.new_line(depth)?;
        }
        self.write(closer)
    }

    fn new_line(&mut self, depth: usize) -> Fallible<()> {
        if self.style == Style::Indented {
            self.write(format!("\n{}", "  ".repeat(depth)))
        } else {
            Ok(())
        }
    }

    fn float(&mut self, number: f64) -> Fallible<()> {
        if !number.is_finite() {
            self.is_valid = false;
            return Ok(());
        }
        let digits = Digits::shortest(number.abs());
        if number.is_sign_negative() {
            self.write("-")?;
        }
        self.write(if (-6..21).contains(&digits.exponent) {
            digits.positional()
        } else {
            digits.scientific(1)
        })
    }

    fn string(&mut self, text: &[u8]) -> Fallible<()> {
        self.context.read(text.len())?;
        self.write("\"")?;
        for rune @ (character, bytes) in unicode::runes(text) {
            let is_markup = matches!(character, '<' | '>' | '&') && self.style != Style::Raw;
            match character {
                '"' => self.write("\\\""),
                '\\' => self.write("\\\\"),
                '\x08' => self.write("\\b"),
                '\x0c' => self.write("\\f"),
                '\n' => self.write("\\n"),
                '\r' => self.write("\\r"),
                '\t' => self.write("\\t"),
                _ if is_markup
                    || unicode::is_broken(rune)
                    || matches!(character, ..' ' | '\u{2028}' | '\u{2029}') =>
                {
                    self.write(format!("\\u{:04x}", u32::from(character)))
                }
                _ => self.write(bytes),
            }?;
        }
        self.write("\"")
    }
}
