//! The schema of one value.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Number, Value};

use crate::formats::Format;
use crate::pattern::Pattern;
use crate::rules::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Variable,
    Resource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JsonType {
    Array,
    Boolean,
    Integer,
    Number,
    Object,
    String,
}

impl JsonType {
    pub(crate) const NAMED: [(&str, JsonType); 6] = [
        ("array", Self::Array),
        ("boolean", Self::Boolean),
        ("integer", Self::Integer),
        ("number", Self::Number),
        ("object", Self::Object),
        ("string", Self::String),
    ];

    pub(crate) fn admits(self, value: &Value) -> bool {
        match self {
            Self::Array => value.is_array(),
            Self::Boolean => value.is_boolean(),
            Self::Integer => value.as_number().and_then(as_integer).is_some(),
            Self::Number => value.is_number(),
            Self::Object => value.is_object(),
            Self::String => value.is_string(),
        }
    }

    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Array => "a list",
            Self::Boolean => "a boolean",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::Object => "an object",
            Self::String => "a string",
        }
    }
}

/// The integer that Kubernetes sees in a number. Go writes `3.0` as `3`, so it is one.
pub(crate) fn as_integer(number: &Number) -> Option<i64> {
    number
        .as_i64()
        .or_else(|| number.as_f64().and_then(whole_float))
}

/// The integer that Go writes for a whole float. Go and Rust both print its shortest digits and pad them with zeros.
pub(crate) fn whole_float(float: f64) -> Option<i64> {
    if float.fract() != 0.0 {
        return None;
    }
    float.to_string().parse().ok()
}

/// Inclusive limits on a length or a count.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SizeRange {
    pub(crate) min: Option<i64>,
    pub(crate) max: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    pub(crate) limit: f64,
    pub(crate) exclusive: bool,
}

#[derive(Debug, Default)]
pub(crate) enum ListType {
    #[default]
    Atomic,
    Set,
    /// Items are identified by these fields.
    Map(Vec<String>),
}

/// What an object does with fields that `properties` does not name.
#[derive(Debug, Default)]
pub(crate) enum Additional {
    #[default]
    Unknown,
    /// `additionalProperties: true`.
    Allowed,
    /// `additionalProperties: false`.
    Forbidden,
    Schema(Box<Node>),
}

/// Whether a node describes a whole Kubernetes object, with apiVersion, kind and metadata.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Resource {
    #[default]
    No,
    Root,
    Embedded,
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    pub(crate) json_type: Option<JsonType>,
    pub(crate) int_or_string: bool,
    pub(crate) nullable: bool,
    pub(crate) preserve_unknown: bool,
    pub(crate) resource: Resource,

    pub(crate) default: Option<Value>,
    /// How many values the default holds once its own fields are defaulted.
    pub(crate) default_size: usize,
    pub(crate) example: Option<Value>,
    pub(crate) enum_values: Vec<Value>,

    pub(crate) minimum: Option<Bound>,
    pub(crate) maximum: Option<Bound>,
    pub(crate) multiple_of: Option<f64>,

    pub(crate) length: SizeRange,
    pub(crate) pattern: Option<Pattern>,
    pub(crate) format: Option<Format>,

    pub(crate) items: Option<Box<Node>>,
    pub(crate) item_count: SizeRange,
    pub(crate) unique_items: bool,
    pub(crate) list_type: ListType,

    pub(crate) properties: BTreeMap<String, Box<Node>>,
    pub(crate) additional: Additional,
    pub(crate) required: Vec<String>,
    pub(crate) property_count: SizeRange,

    pub(crate) all_of: Vec<Node>,
    pub(crate) any_of: Vec<Node>,
    pub(crate) one_of: Vec<Node>,
    pub(crate) not: Option<Box<Node>>,
    /// No keyword but `type` is set.
    pub(crate) only_type: bool,

    pub(crate) rules: Vec<Rule>,
    /// This node or one below it has rules.
    pub(crate) has_rules: bool,
}

impl Node {
    /// The schema of a map's values.
    pub(crate) fn values(&self) -> Option<&Node> {
        match &self.additional {
            Additional::Schema(node) => Some(node),
            _ => None,
        }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Node> {
        self.properties
            .get(name)
            .map(Box::as_ref)
            .or_else(|| self.values())
    }

    /// What identifies an item of a list of type `map`.
    pub(crate) fn item_key<'v>(&self, item: &'v Value) -> Option<Vec<Option<&'v Value>>> {
        let ListType::Map(keys) = &self.list_type else {
            return None;
        };
        Some(keys.iter().map(|key| item.get(key)).collect())
    }

    /// Gives a function that finds the earlier version of a list's item in `old`. Only lists of type `map` have one.
    pub(crate) fn old_items<'v>(
        &self,
        old: Option<&'v Value>,
    ) -> impl Fn(&'v Value) -> Option<&'v Value> {
        let mut by_key = HashMap::new();
        if let Some(Value::Array(items)) = old {
            for item in items {
                // Of several items with one key, the first counts.
                if let Some(key) = self.item_key(item) {
                    by_key.entry(key).or_insert(item);
                }
            }
        }
        move |item| by_key.get(&self.item_key(item)?).copied()
    }
}
