//! The memory that JSON takes. The sizes are written out, so that they do not move with a compiler or a processor.

use serde_json::Value;

/// A value's own place, in a list or alone.
pub const VALUE_BYTES: usize = 32;
/// A map allocates room for eleven entries at a time, and fills about eight.
const NODE_BYTES: usize = 640;
const ENTRIES_PER_NODE: usize = 8;

pub fn weight(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(fields) => fields
                .iter()
                .enumerate()
                .map(|(position, (key, field))| entry_weight(position, key) + weight(field))
                .sum(),
            _ => 0,
        }
}

/// Whether there are at most so many lists and maps inside each other.
pub fn nests_within(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels > 0 && items.iter().all(|item| nests_within(item, levels - 1))
        }
        Value::Object(fields) => {
            levels > 0 && fields.values().all(|field| nests_within(field, levels - 1))
        }
        _ => true,
    }
}

/// What a map's entry takes besides its value.
pub fn entry_weight(position: usize, key: &str) -> usize {
    key.len()
        + if position.is_multiple_of(ENTRIES_PER_NODE) {
            NODE_BYTES
        } else {
            0
        }
}

/// At least as many as the values in a JSON text, without parsing it. Punctuation inside strings counts too.
pub fn values_in(json: &[u8]) -> usize {
    1 + count(json, |byte| matches!(byte, b',' | b'[' | b'{'))
}

/// At least the [`weight`] of a JSON text, without parsing it.
pub fn weight_of_json(json: &[u8]) -> usize {
    let entries = count(json, |byte| byte == b':');
    let nodes = count(json, |byte| byte == b'{') + entries / ENTRIES_PER_NODE;
    json.len() + values_in(json) * VALUE_BYTES + nodes * NODE_BYTES
}

/// Narrow sums let the compiler look at many bytes at once.
fn count(text: &[u8], counts: impl Fn(u8) -> bool) -> usize {
    text.chunks(128)
        .map(|chunk| {
            usize::from(
                chunk
                    .iter()
                    .fold(0u8, |sum, &byte| sum + u8::from(counts(byte))),
            )
        })
        .sum()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_text_never_weighs_less_than_what_it_parses_to() {
        let wide: Value = (0..100).map(|key| (key.to_string(), json!([]))).collect();
        for value in [
            json!(1),
            json!([[], {}, ""]),
            json!([{"": 0}, {"a": {"b": [null]}}]),
            wide,
        ] {
            assert!(
                weight_of_json(value.to_string().as_bytes()) >= weight(&value),
                "{value}"
            );
        }
    }
}
