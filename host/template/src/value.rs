//! The Go values that a template can come to hold.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::context::Context;
use crate::error::Fallible;
use crate::go::semver::Version;

/// A Go string: any bytes.
pub(crate) type Text = Rc<[u8]>;
pub(crate) type Entries = BTreeMap<Text, Value>;

#[derive(Clone)]
pub(crate) enum Value {
    /// An absent key, or a pipeline that gave nil. Its fields are missing too.
    Missing,
    /// A null held by a list or map. Asking for its fields is an error.
    Nil,
    Bool(bool),
    Int(i64),
    Int64(i64),
    Uint8(u8),
    Uint64(u64),
    Float(f64),
    Text(Text),
    List(List),
    Map(Map),
    /// What `semver` returns.
    VersionPointer(Rc<Version>),
    /// What `IncPatch` and its like return. It has fewer methods.
    Version(Rc<Version>),
}

/// The type of a list's items.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ListType {
    Any,
    Text,
    Int,
    List,
}

/// The type of a map's values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MapType {
    Any,
    Text,
}

/// A Go slice: a window on storage that other slices may share.
#[derive(Clone)]
pub(crate) struct List {
    storage: Rc<RefCell<Vec<Value>>>,
    start: u32,
    end: u32,
    pub(crate) of: ListType,
    pub(crate) is_nil: bool,
}

#[derive(Clone)]
pub(crate) struct Map {
    pub(crate) entries: Rc<RefCell<Entries>>,
    pub(crate) of: MapType,
    pub(crate) is_nil: bool,
}

impl List {
    pub(crate) fn new(of: ListType, items: Vec<Value>) -> List {
        List {
            start: 0,
            end: items.len() as u32,
            storage: Rc::new(RefCell::new(items)),
            of,
            is_nil: false,
        }
    }

    pub(crate) fn nil(of: ListType) -> Value {
        Value::List(List {
            is_nil: true,
            ..List::new(of, Vec::new())
        })
    }

    pub(crate) fn len(&self) -> usize {
        (self.end - self.start) as usize
    }

    pub(crate) fn items(&self) -> Ref<'_, [Value]> {
        Ref::map(self.storage.borrow(), |all| {
            &all[self.start as usize..self.end as usize]
        })
    }

    pub(crate) fn items_mut(&self) -> RefMut<'_, [Value]> {
        RefMut::map(self.storage.borrow_mut(), |all| {
            &mut all[self.start as usize..self.end as usize]
        })
    }

    pub(crate) fn slice(&self, start: i64, end: i64) -> Fallible<Value> {
        if start < 0 || start > end || end > self.len() as i64 {
            // Go can reach past the length into spare capacity, whose size is its allocator's choice.
            return Err(format!(
                "slice bounds [{start}:{end}] are out of range for a list of {}",
                self.len()
            ));
        }
        Ok(Value::List(List {
            start: self.start + start as u32,
            end: self.start + end as u32,
            ..self.clone()
        }))
    }

    pub(crate) fn release(&self) {
        self.storage.borrow_mut().clear();
    }

    fn is_same_as(&self, other: &List) -> bool {
        Rc::ptr_eq(&self.storage, &other.storage)
            && self.start == other.start
            && self.end == other.end
    }
}

impl Map {
    pub(crate) fn new(of: MapType, entries: Entries) -> Map {
        Map {
            entries: Rc::new(RefCell::new(entries)),
            of,
            is_nil: false,
        }
    }

    pub(crate) fn nil() -> Map {
        Map {
            is_nil: true,
            ..Map::new(MapType::Any, Entries::new())
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.borrow().len()
    }

    pub(crate) fn get(&self, key: &[u8]) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    /// The entries in key order, safe to walk while the map changes.
    pub(crate) fn snapshot(&self, context: &Context) -> Fallible<Vec<(Text, Value)>> {
        context.work(self.len())?;
        Ok(self
            .entries
            .borrow()
            .iter()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect())
    }

    pub(crate) fn is_same_as(&self, other: &Map) -> bool {
        Rc::ptr_eq(&self.entries, &other.entries)
    }
}

impl Value {
    /// Go's `%T`.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Value::Missing | Value::Nil => "<nil>",
            Value::List(list) => match list.of {
                ListType::Any => "[]interface {}",
                ListType::Text => "[]string",
                ListType::Int => "[]int",
                ListType::List => "[][]interface {}",
            },
            Value::Map(Map {
                of: MapType::Any, ..
            }) => "map[string]interface {}",
            Value::Map(Map {
                of: MapType::Text, ..
            }) => "map[string]string",
            Value::VersionPointer(_) => "*semver.Version",
            Value::Version(_) => "semver.Version",
            _ => self.kind_name(),
        }
    }

    /// Go's `reflect.Kind`.
    pub(crate) fn kind_name(&self) -> &'static str {
        match self {
            Value::Missing | Value::Nil => "invalid",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Int64(_) => "int64",
            Value::Uint8(_) => "uint8",
            Value::Uint64(_) => "uint64",
            Value::Float(_) => "float64",
            Value::Text(_) => "string",
            Value::List(_) => "slice",
            Value::Map(_) => "map",
            Value::VersionPointer(_) => "ptr",
            Value::Version(_) => "struct",
        }
    }

    pub(crate) fn is_absent(&self) -> bool {
        matches!(self, Value::Missing | Value::Nil)
    }

    pub(crate) fn is_nil_collection(&self) -> bool {
        matches!(
            self,
            Value::List(List { is_nil: true, .. }) | Value::Map(Map { is_nil: true, .. })
        )
    }

    /// What `if` asks, and the opposite of Sprig's `empty`.
    pub(crate) fn is_true(&self) -> bool {
        match self {
            Value::Missing | Value::Nil => false,
            Value::Bool(flag) => *flag,
            Value::Int(_) | Value::Int64(_) | Value::Uint8(_) | Value::Uint64(_) => {
                self.integer() != Some(0)
            }
            Value::Float(number) => *number != 0.0,
            Value::Text(text) => !text.is_empty(),
            Value::List(list) => list.len() > 0,
            Value::Map(map) => map.len() > 0,
            Value::VersionPointer(_) | Value::Version(_) => true,
        }
    }

    /// The value of any integer type.
    pub(crate) fn integer(&self) -> Option<i128> {
        match *self {
            Value::Int(number) | Value::Int64(number) => Some(number.into()),
            Value::Uint8(number) => Some(number.into()),
            Value::Uint64(number) => Some(number.into()),
            _ => None,
        }
    }

    /// A string's bytes; nothing for other types.
    pub(crate) fn bytes(&self) -> &[u8] {
        if let Value::Text(text) = self {
            text
        } else {
            &[]
        }
    }

    /// How much text a function that takes or gives this value has to handle.
    pub(crate) fn text_size(&self) -> usize {
        match self {
            Value::VersionPointer(version) | Value::Version(version) => version.original.len(),
            _ => self.bytes().len(),
        }
    }

    /// Go's `reflect.DeepEqual`.
    pub(crate) fn deep_equal(
        &self,
        other: &Value,
        context: &Context,
        depth: usize,
    ) -> Fallible<bool> {
        context.descend(depth)?;
        Ok(match (self, other) {
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Int(a), Value::Int(b)) | (Value::Int64(a), Value::Int64(b)) => a == b,
            (Value::Uint8(a), Value::Uint8(b)) => a == b,
            (Value::Uint64(a), Value::Uint64(b)) => a == b,
            (Value::Float(a), Value::Float(b)) => a == b,
            (Value::Text(a), Value::Text(b)) => {
                context.read(a.len().min(b.len()))?;
                a == b
            }
            (Value::VersionPointer(a), Value::VersionPointer(b))
            | (Value::Version(a), Value::Version(b)) => {
                context.read(a.original.len())?;
                a == b
            }
            (Value::List(a), Value::List(b))
                if a.of == b.of && a.is_nil == b.is_nil && a.len() == b.len() =>
            {
                a.is_same_as(b)
                    || all_equal(a.items().iter().zip(b.items().iter()), context, depth)?
            }
            (Value::Map(a), Value::Map(b))
                if a.of == b.of && a.is_nil == b.is_nil && a.len() == b.len() =>
            {
                let ours = a.entries.borrow();
                let theirs = b.entries.borrow();
                context.read(ours.keys().map(|key| key.len() + size_of::<Text>()).sum())?;
                a.is_same_as(b)
                    || (ours.keys().eq(theirs.keys())
                        && all_equal(ours.values().zip(theirs.values()), context, depth)?)
            }
            _ => self.is_absent() && other.is_absent(),
        })
    }
}

fn all_equal<'a>(
    pairs: impl Iterator<Item = (&'a Value, &'a Value)>,
    context: &Context,
    depth: usize,
) -> Fallible<bool> {
    for (a, b) in pairs {
        if !a.deep_equal(b, context, depth + 1)? {
            return Ok(false);
        }
    }
    Ok(true)
}
