//! Reading a module without holding more than its size limit in memory.

use std::io::Read;

pub(crate) fn too_large(limit: u64) -> String {
    format!("it exceeds the module size limit of {limit} bytes (--max-module-size)")
}

/// Reads to the end, but stops as soon as there are more than `limit` bytes.
pub fn read_within(reader: impl Read, limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    // One more byte tells a module that just fits from one that is too large.
    let mut reader = reader.take(limit.saturating_add(1));
    reader
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > limit {
        return Err(too_large(limit));
    }
    Ok(bytes)
}
