//! Run-time values: JSON as its schema types it, equality and order.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use chrono::{DateTime, FixedOffset, NaiveTime};
use serde_json::{Map, Value};

use super::quantity::Quantity;
use super::types::{declared_field, unescape};
use super::url::Url;
use super::{CostLimit, Fault, Outcome};
use crate::formats::{Format, time};
use crate::node::{JsonType, ListType, Node, as_integer};
use crate::wording::show;

#[derive(Clone, Debug)]
pub(crate) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Text(Rc<str>),
    Bytes(Rc<[u8]>),
    /// Nanoseconds.
    Duration(i64),
    Timestamp(DateTime<FixedOffset>),
    List(Rc<[Val<'a>]>, &'a ListType),
    Map(Rc<BTreeMap<Key, Val<'a>>>),
    /// Its fields are converted as they are read.
    Object(&'a Node, &'a Map<String, Value>),
    /// Data without a type, which can only be compared.
    Untyped(&'a Value),
    Optional(Option<Rc<Val<'a>>>),
    Type(&'static str),
    Quantity(Quantity),
    Url(Rc<Url>),
    /// An address, version or format, known only to `kube-cel`.
    Foreign(kube_cel::cel::Value),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Bool(bool),
    Int(i64),
    Uint(u64),
    Text(Rc<str>),
}

impl Key {
    pub(super) fn to_val<'a>(&self) -> Val<'a> {
        match self {
            Self::Bool(value) => Val::Bool(*value),
            Self::Int(value) => Val::Int(*value),
            Self::Uint(value) => Val::Uint(*value),
            Self::Text(value) => Val::Text(value.clone()),
        }
    }
}

impl<'a> Val<'a> {
    pub(super) fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub(super) fn list(items: impl Into<Rc<[Val<'a>]>>) -> Self {
        Self::List(items.into(), &ListType::Atomic)
    }

    pub(crate) fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    pub(crate) fn from_json(
        node: &'a Node,
        value: &'a Value,
        cost_limit: &mut CostLimit,
    ) -> Outcome<'a> {
        let typed = match (value, node.json_type) {
            (Value::Null, _) if node.nullable => Some(Self::Null),
            (Value::Null, _) => None,
            (Value::Number(number), Some(JsonType::Number)) => number.as_f64().map(Self::Double),
            (_, None) if !node.int_or_string => Some(Self::Untyped(value)),
            (Value::Bool(value), _) => Some(Self::Bool(*value)),
            (Value::Number(number), _) => as_integer(number).map(Self::Int),
            (Value::String(text), _) => {
                cost_limit.spend_bytes(text.len() / 10)?;
                let format = if node.int_or_string {
                    None
                } else {
                    node.format
                };
                Self::from_string(text, format)
            }
            (Value::Array(items), _) => match &node.items {
                Some(schema) => {
                    cost_limit.spend(items.len() / 4)?;
                    let items = items
                        .iter()
                        .map(|item| Self::from_json(schema, item, cost_limit));
                    Some(Self::List(
                        items.collect::<Result<_, _>>()?,
                        &node.list_type,
                    ))
                }
                None => None,
            },
            (Value::Object(fields), _) => match node.values() {
                Some(schema) => Some(Self::from_map(schema, fields, cost_limit)?),
                None => Some(Self::Object(node, fields)),
            },
        };
        typed.ok_or_else(|| {
            Fault::Error(format!(
                "{} does not fit the type in its schema",
                show(value)
            ))
        })
    }

    fn from_map(
        value_schema: &'a Node,
        fields: &'a Map<String, Value>,
        cost_limit: &mut CostLimit,
    ) -> Outcome<'a> {
        let mut entries = BTreeMap::new();
        for (key, field) in fields {
            cost_limit.spend(1 + key.len() / 100)?;
            let value = Self::from_json(value_schema, field, cost_limit)?;
            entries.insert(Key::Text(key.as_str().into()), value);
        }
        Ok(Self::Map(entries.into()))
    }

    fn from_string(text: &str, format: Option<Format>) -> Option<Self> {
        match format.and_then(Format::exact_name) {
            // Kubernetes validates the standard alphabet, yet decodes the one for URLs.
            Some("byte") => BASE64_URL_SAFE
                .decode(text)
                .ok()
                .map(|bytes| Self::Bytes(bytes.into())),
            Some("date") => time::date(text)
                .map(|day| Self::Timestamp(day.and_time(NaiveTime::MIN).and_utc().into())),
            Some("date-time") => super::convert::timestamp(text),
            Some("duration") => time::loose_duration(text).map(Self::Duration),
            _ => Some(Self::text(text)),
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::Text(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::List(..) => "list",
            Self::Map(_) | Self::Object(..) => "map",
            Self::Untyped(_) => "unknown",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Url(_) => "kubernetes.URL",
            Self::Foreign(value) => super::library::type_name(value),
        }
    }

    pub(super) fn to_key(&self) -> Option<Key> {
        match self {
            Self::Bool(value) => Some(Key::Bool(*value)),
            Self::Int(value) => Some(Key::Int(*value)),
            Self::Uint(value) => Some(Key::Uint(*value)),
            Self::Text(value) => Some(Key::Text(value.clone())),
            _ => None,
        }
    }

    fn to_whole(&self) -> Option<i128> {
        match self {
            Self::Int(value) => Some((*value).into()),
            Self::Uint(value) => Some((*value).into()),
            Self::Double(value) if value.fract() == 0.0 => Some(*value as i128),
            _ => None,
        }
    }

    fn to_double(&self) -> Option<f64> {
        match self {
            Self::Double(value) => Some(*value),
            other => other.to_whole().map(|whole| whole as f64),
        }
    }

    /// The field, entry or item at `key`, if there is one. A null field counts as absent.
    pub(super) fn get(
        &self,
        key: &Self,
        cost_limit: &mut CostLimit,
    ) -> Result<Option<Self>, Fault> {
        Ok(match (self, key, key.to_whole()) {
            (Self::Object(node, fields), Self::Text(name), _) => {
                let name = unescape(name);
                let field = fields.get(name.as_ref()).filter(|field| !field.is_null());
                match (declared_field(node, &name), field) {
                    (Some(schema), Some(field)) => {
                        Some(Self::from_json(schema, field, cost_limit)?)
                    }
                    _ => None,
                }
            }
            (Self::Map(entries), _, Some(whole)) => {
                // Numbers are equal across types, so 1, 1u and 1.0 all find the same entry.
                let keys = [
                    whole.try_into().map(Key::Int),
                    whole.try_into().map(Key::Uint),
                ];
                keys.iter()
                    .flatten()
                    .find_map(|key| entries.get(key))
                    .cloned()
            }
            (Self::Map(entries), _, None) => {
                key.to_key().and_then(|key| entries.get(&key)).cloned()
            }
            (Self::List(items, _), _, Some(index)) => usize::try_from(index)
                .ok()
                .and_then(|i| items.get(i))
                .cloned(),
            _ => return Err(Fault::no_overload("_[_]", &[self.clone(), key.clone()])),
        })
    }

    pub(super) fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(b)),
            (Self::Timestamp(a), Self::Timestamp(b)) => Some(a.cmp(b)),
            (Self::Double(_), _) | (_, Self::Double(_)) => {
                self.to_double()?.partial_cmp(&other.to_double()?)
            }
            _ => Some(self.to_whole()?.cmp(&other.to_whole()?)),
        }
    }

    pub(super) fn equals(&self, other: &Self, cost_limit: &mut CostLimit) -> Result<bool, Fault> {
        cost_limit.spend(1)?;
        Ok(match (self, other) {
            (Self::Null, Self::Null) | (Self::Optional(None), Self::Optional(None)) => true,
            (Self::Optional(Some(a)), Self::Optional(Some(b))) => a.equals(b, cost_limit)?,
            (Self::Type(a), Self::Type(b)) => a == b,
            (Self::Foreign(a), Self::Foreign(b)) => a == b,
            (Self::Quantity(a), Self::Quantity(b)) => a.nanos == b.nanos,
            (Self::Url(a), Self::Url(b)) => {
                cost_limit.spend_bytes(a.len())?;
                a == b
            }
            (Self::Untyped(a), Self::Untyped(b)) => json_equal(a, b, cost_limit)?,
            (Self::List(a, list_type), Self::List(b, _)) => {
                a.len() == b.len() && items_equal(a, b, list_type, cost_limit)?
            }
            (Self::Map(a), Self::Map(b)) if a.len() == b.len() => {
                for (key, a) in a.iter() {
                    let Some(b) = other.get(&key.to_val(), cost_limit)? else {
                        return Ok(false);
                    };
                    if !a.equals(&b, cost_limit)? {
                        return Ok(false);
                    }
                }
                true
            }
            (Self::Object(node, a), Self::Object(_, b)) => {
                a.len() == b.len() && fields_equal(node, a, b, cost_limit)?
            }
            (Self::Object(_, a), Self::Map(b)) | (Self::Map(b), Self::Object(_, a)) => {
                a.is_empty() && b.is_empty()
            }
            (Self::Text(a), Self::Text(b)) => {
                cost_limit.spend_bytes(a.len().min(b.len()))?;
                a == b
            }
            (Self::Bytes(a), Self::Bytes(b)) => {
                cost_limit.spend_bytes(a.len().min(b.len()))?;
                a == b
            }
            _ => self.compare(other) == Some(Ordering::Equal),
        })
    }

    pub(super) fn position_in(
        &self,
        items: &[Self],
        cost_limit: &mut CostLimit,
    ) -> Result<Option<usize>, Fault> {
        for (index, item) in items.iter().enumerate() {
            if self.equals(item, cost_limit)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

/// Lists of type `set` and `map` are equal in any order.
fn items_equal<'a>(
    a: &[Val<'a>],
    b: &[Val<'a>],
    list_type: &ListType,
    cost_limit: &mut CostLimit,
) -> Result<bool, Fault> {
    let ordered = matches!(list_type, ListType::Atomic);
    for (mine, theirs) in a.iter().zip(b) {
        if mine.equals(theirs, cost_limit)? {
            continue;
        }
        if ordered || theirs.position_in(a, cost_limit)?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

fn fields_equal(
    node: &Node,
    a: &Map<String, Value>,
    b: &Map<String, Value>,
    cost_limit: &mut CostLimit,
) -> Result<bool, Fault> {
    for (name, mine) in a {
        let theirs = b.get(name).unwrap_or(&Value::Null);
        let equal = match declared_field(node, name) {
            Some(schema) if !mine.is_null() && !theirs.is_null() => {
                let mine = Val::from_json(schema, mine, cost_limit)?;
                let theirs = Val::from_json(schema, theirs, cost_limit)?;
                mine.equals(&theirs, cost_limit)?
            }
            _ => json_equal(mine, theirs, cost_limit)?,
        };
        if !equal {
            return Ok(false);
        }
    }
    Ok(true)
}

fn json_equal(a: &Value, b: &Value, cost_limit: &mut CostLimit) -> Result<bool, Fault> {
    cost_limit.spend(1 + a.to_string().len() / 10)?;
    Ok(a == b)
}
