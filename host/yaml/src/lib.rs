//! YAML and JSON as Kubernetes reads them.
//!
//! # Data model
//!
//! - A text holds [`Document`]s. Each is a JSON value, and the range of bytes that it came from.
//! - An [`Index`] of a document leads from a JSON pointer back to the line that a person wrote.
//! - A [`Root`] is a value without a range, as read from the output of a template.
//! - When a map has a key twice, the last value wins, and the other is kept in a [`RepeatedKey`].
//! - [`to_string`] turns a value back into YAML.
//!
//! Scalars follow YAML 1.1 as `sigs.k8s.io/yaml` has it: `yes` and `off` are booleans, `0644` is octal, `1.0` is the
//! integer 1, dates are text, and every key becomes text.
//!
//! The parser follows YAML 1.2, so two modules make up the difference. `dialect` refuses what only the parser would
//! accept, and `mend` repairs what only go-yaml would accept.

mod dialect;
mod error;
mod events;
mod index;
mod json;
mod mend;
mod read;
mod repeated;
mod scalar;
mod stream;
mod write;

use std::ops::Range;

use capi_budget::Budget;
use serde_json::Value;

pub use crate::error::{Error, placeholder};
pub use crate::index::Index;
pub use crate::repeated::RepeatedKey;
pub use crate::write::to_string;

/// The longest text that is read.
pub const MAX_BYTES: usize = 512 << 20;
/// How deeply maps and lists may nest. Large CRDs reach about 40.
pub const MAX_DEPTH: usize = 200;
/// The memory that expanding aliases may take, beyond four times the length of the text.
pub const MAX_ALIAS_BYTES: usize = 64 << 20;

/// One document of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub value: Value,
    /// Its bytes in the text, without the `---` lines around it.
    pub range: Range<usize>,
    pub repeated_keys: Vec<RepeatedKey>,
}

/// A top-level value, with what was dropped while it was read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Root {
    pub value: Value,
    pub repeated_keys: Vec<RepeatedKey>,
}

impl Root {
    fn written_at(self, range: Range<usize>) -> Document {
        Document {
            value: self.value,
            range,
            repeated_keys: self.repeated_keys,
        }
    }
}

/// Reads a file as `kubectl apply -f` does: YAML documents or a stream of JSON objects. Empty documents are dropped.
pub fn documents(text: &str) -> Result<Vec<Document>, Error> {
    check_size(text)?;
    stream::documents(text).map_err(|error| error.blaming_placeholder(text))
}

/// Reads a text as Cluster API reads the output of a template: null if it is empty, and whatever follows the first
/// top-level node is ignored.
pub fn value(text: &str) -> Result<Value, Error> {
    root_within(text, &Budget::default()).map(|root| root.value)
}

/// Like [`value`], but also gives the repeated keys, and charges `budget` for the parsing and for the values.
pub fn root_within(text: &str, budget: &Budget) -> Result<Root, Error> {
    check_size(text)?;
    let mut allowance = read::Allowance::for_text(text, budget);
    let mut result = read::first_node(text, &mut allowance);
    if result.is_err()
        && let Some(scalar) = mend::leading_quoted_scalar(text)
    {
        result = read::first_node(scalar, &mut allowance);
    }
    match result {
        Ok((root, _)) => Ok(root),
        Err(error) => Err(error.blaming_placeholder(text)),
    }
}

/// [`Index::locate`] for a single look-up.
pub fn locate(text: &str, document: Range<usize>, pointer: &str) -> Range<usize> {
    Index::new(text, document).locate(pointer)
}

fn check_size(text: &str) -> Result<(), Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::new(
            format!("larger than the limit of {} MiB", MAX_BYTES >> 20),
            0,
        ));
    }
    Ok(())
}
