//! The memory that JSON takes. The sizes are constants and not `size_of`, so that they are the same with every compiler
//! and processor.

use serde_json::Value;

/// The size of a value itself, without the text or the items that it points to.
pub const VALUE_BYTES: usize = 32;
/// A map allocates room for eleven entries at a time, and fills about eight.
const NODE_BYTES: usize = 640;
const ENTRIES_PER_NODE: usize = 8;

/// The bytes of memory that `value` takes, with everything in it.
pub fn weight(value: &Value) -> usize {
    let contents = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(fields) => fields
            .iter()
            .enumerate()
            .map(|(position, (key, field))| entry_weight(position, key) + weight(field))
            .sum(),
        _ => 0,
    };
    VALUE_BYTES + contents
}

/// Whether lists and maps are nested at most `levels` deep.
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
    let starts_node = position.is_multiple_of(ENTRIES_PER_NODE);
    if starts_node {
        NODE_BYTES + key.len()
    } else {
        key.len()
    }
}

/// An upper bound on the number of values in a JSON text, without parsing it. Punctuation inside strings counts too.
pub fn values_in(json: &[u8]) -> usize {
    1 + count(json, |byte| matches!(byte, b',' | b'[' | b'{'))
}

/// An upper bound on the [`weight`] of a JSON text, without parsing it.
pub fn weight_of_json(json: &[u8]) -> usize {
    let entries = count(json, |byte| byte == b':');
    let nodes = count(json, |byte| byte == b'{') + entries / ENTRIES_PER_NODE;
    json.len() + values_in(json) * VALUE_BYTES + nodes * NODE_BYTES
}

/// Each chunk is summed in a `u8`, which lets the compiler count many bytes with one instruction.
fn count(text: &[u8], is_counted: impl Fn(u8) -> bool) -> usize {
    let mut total = 0;
    for chunk in text.chunks(128) {
        let in_chunk = chunk
            .iter()
            .fold(0u8, |sum, &byte| sum + u8::from(is_counted(byte)));
        total += usize::from(in_chunk);
    }
    total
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
