//! One JSON document as Kubernetes reads it: a whole float is an integer, and the last of two equal keys wins.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::repeated::RepeatedKeys;
use crate::{Root, scalar};

/// Deserializes like serde_json's own `Value`, which however would drop a repeated key without telling.
pub(crate) struct JsonRoot(pub(crate) Root);

impl<'de> Deserialize<'de> for JsonRoot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut repeated = RepeatedKeys::default();
        let value = deserializer.deserialize_any(Reader {
            repeated: &mut repeated,
            is_at_top: true,
        })?;
        Ok(Self(Root {
            value,
            repeated_keys: repeated.keys,
        }))
    }
}

struct Reader<'a> {
    repeated: &'a mut RepeatedKeys,
    is_at_top: bool,
}

impl Reader<'_> {
    fn child(&mut self) -> Reader<'_> {
        Reader {
            repeated: self.repeated,
            is_at_top: false,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(scalar::number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        loop {
            let earlier = self.repeated.len();
            let Some(item) = list.next_element_seed(self.child())? else {
                return Ok(items.into());
            };
            self.repeated.place_below(earlier, items.len());
            items.push(item);
        }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            let earlier = self.repeated.len();
            let value = map.next_value_seed(self.child())?;
            self.repeated.place_below(earlier, &key);
            if let Some(dropped) = entries.remove(&key) {
                self.repeated.add(&key, dropped, self.is_at_top);
            }
            entries.insert(key, value);
        }
        Ok(entries.into())
    }
}
