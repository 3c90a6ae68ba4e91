//! A file as kubectl divides it: JSON values while it looks like JSON, then YAML between `---` lines.

use std::borrow::Cow;
use std::ops::Range;

use capi_budget::Budget;

use crate::json::JsonRoot;
use crate::read::{Allowance, first_node};
use crate::{Document, Error};

pub(crate) fn documents(text: &str) -> Result<Vec<Document>, Error> {
    let mut found = Vec::new();
    let start = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    if !text[start..].trim_start().starts_with('{') {
        yaml_documents(text, start, &mut found)?;
    } else if let Err(json_error) = json_documents(text, start, &mut found) {
        let rest = found.last().map_or(start, |document| document.range.end);
        // JSON's parser has a lower nesting limit than ours, so only its other errors are worth showing.
        let meant_json =
            opens_like_json(&text[rest..]) && !json_error.message.contains("recursion limit");
        yaml_documents(text, rest, &mut found)
            .map_err(|yaml_error| if meant_json { json_error } else { yaml_error })?;
    }
    found.retain(|document| !document.value.is_null());
    Ok(found)
}

fn opens_like_json(text: &str) -> bool {
    text.trim_start()
        .strip_prefix('{')
        .is_some_and(|inside| inside.trim_start().starts_with('"'))
}

fn json_documents(text: &str, start: usize, found: &mut Vec<Document>) -> Result<(), Error> {
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
    let mut end = start;
    while let Some(next) = values.next() {
        let JsonRoot(root) =
            next.map_err(|error| json_error(&text[start..], &error).shifted(start))?;
        let value_start = text.len() - text[end..].trim_start().len();
        end = start + values.byte_offset();
        found.push(root.written_at(value_start..end));
    }
    Ok(())
}

fn json_error(text: &str, error: &serde_json::Error) -> Error {
    let line_start: usize = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let described = error.to_string();
    let reason = described
        .rsplit_once(" at line ")
        .map_or(described.as_str(), |(reason, _)| reason);
    Error::new(
        format!("invalid JSON: {reason}"),
        line_start + error.column().saturating_sub(1),
    )
}

fn yaml_documents(text: &str, mut start: usize, found: &mut Vec<Document>) -> Result<(), Error> {
    let mut allowance = Allowance::for_text(text, &Budget::default());
    let mut offset = start;
    for line in text[start..].split_inclusive('\n') {
        if let Some(after) = line.strip_prefix("---").map(str::trim) {
            if !after.is_empty() && !after.starts_with('#') {
                return Err(Error::new(
                    "only a comment may follow --- on its line",
                    offset,
                ));
            }
            found.push(yaml_document(text, start..offset, &mut allowance)?);
            start = offset + line.len();
        }
        offset += line.len();
    }
    found.push(yaml_document(text, start..offset, &mut allowance)?);
    Ok(())
}

fn yaml_document(
    text: &str,
    range: Range<usize>,
    allowance: &mut Allowance,
) -> Result<Document, Error> {
    let mut source = Cow::from(&text[range.clone()]);
    // kubectl adds a line break to a last line that has none, and a block scalar at the end then includes it.
    if !source.ends_with('\n') {
        source.to_mut().push('\n');
    }
    match first_node(&source, allowance).map_err(|error| error.shifted(range.start))? {
        (root, None) => Ok(root.written_at(range)),
        (_, Some(offset)) => Err(Error::new(
            "this is outside the document above, and kubectl would drop it; check its indentation or put --- before it",
            range.start + offset,
        )),
    }
}
