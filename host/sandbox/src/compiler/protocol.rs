//! What the host and its compiling child say to each other.
//!
//! The host writes a [`Job`] as one line of JSON, and then the file. The child writes its reply and exits.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::function_cache::FunctionCache;
use crate::{effort::Effort, error::Fault, limits::Limits};

/// The only argument of a child.
pub(super) const COMMAND: &str = "compile-module";

// A reply is a body, its length and one of these tags. The length and the tag come last, so that a reply that was cut
// short is never taken for code.
const CODE_TAG: u8 = b'C';
const FAULT_TAG: u8 = b'F';

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) limits: Limits,
    pub(super) effort: Effort,
    pub(super) function_cache: Option<FunctionCache>,
    pub(super) file_bytes: usize,
}

/// Native code followed by its start state, or why there is none.
pub(super) type Reply = Result<Vec<u8>, Fault>;

pub(super) fn write_reply(reply: Reply, mut output: impl Write) -> io::Result<()> {
    let (body, tag) = match reply {
        Ok(code) => (code, CODE_TAG),
        Err(fault) => (serde_json::to_vec(&fault)?, FAULT_TAG),
    };
    output.write_all(&body)?;
    output.write_all(&body.len().to_le_bytes())?;
    output.write_all(&[tag])?;
    output.flush()
}

/// `None` unless the reply is whole.
pub(super) fn parse_reply(mut bytes: Vec<u8>) -> Option<Reply> {
    let tag = bytes.pop()?;
    let (body, length) = bytes.split_last_chunk()?;
    if body.len() != usize::from_le_bytes(*length) {
        return None;
    }
    if tag != CODE_TAG {
        let fault = serde_json::from_slice(body).ok()?;
        return Some(Err(fault));
    }
    bytes.truncate(body.len());
    Some(Ok(bytes))
}
