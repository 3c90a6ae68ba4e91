//! From a file's documents to its objects.

use std::{collections::BTreeSet, sync::Arc};

use capi_topology::{
    Code, Diagnostic,
    json::{field_path, text},
};
use capi_yaml::RepeatedKey;
use serde_json::Value;

use crate::{
    file::{File, Problem},
    gaps,
    identity::{has_our_fields, mistaken_identity},
    sources::Source,
};

/// What one file holds.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    /// With Lists unpacked.
    pub(crate) objects: Vec<(Value, Source)>,
    /// An error for each document that should have been an object.
    pub(crate) errors: Vec<Problem>,
    /// The clusterctl variables for want of which the file could not be read.
    pub(crate) missing_variables: BTreeSet<String>,
    /// Whether clusterctl variables were filled in.
    pub(crate) uses_variables: bool,
    /// Whether it has a document that SOPS has encrypted whole, so that not even its kind is known.
    pub(crate) has_sealed_document: bool,
    /// The documents that are rightly no objects, such as Helm values.
    pub(crate) other_yaml: Vec<Value>,
    /// Whether it has a List, which says that there is nothing if it is empty.
    pub(crate) has_list: bool,
    /// A folder may hold other YAML beside manifests; a file named by itself may not.
    pub(crate) may_hold_other_yaml: bool,
}

impl Contents {
    pub(crate) fn refused(error: impl Into<Problem>) -> Self {
        Self {
            errors: vec![error.into()],
            ..Self::default()
        }
    }

    pub(crate) fn of(file: &Arc<File>, may_hold_other_yaml: bool) -> Self {
        let mut contents = Self {
            may_hold_other_yaml,
            ..Self::default()
        };
        match file.documents() {
            Err(problem) => {
                let (error, place) = *problem;
                contents.errors.push(place.with(error));
            }
            Ok(documents) => {
                for document in documents {
                    let source = Source::new(file.clone(), document.range);
                    contents.unpack(document.value, source, document.repeated_keys);
                }
            }
        }
        contents
    }

    fn unpack(&mut self, value: Value, mut source: Source, repeated_keys: Vec<RepeatedKey>) {
        if let Some(repeated) = repeated_keys.iter().find(|it| starts_an_object(it)) {
            let error = Code::Unreadable.error(format!(
                "{} is written twice, so two objects have run together and the first is lost",
                repeated.key
            ));
            let help = "put a line with --- between them, also between the outputs of two builds";
            return self.refuse(error.help(help.to_owned()), &source, &repeated.pointer);
        }

        let missing: Vec<&str> = ["apiVersion", "kind"]
            .into_iter()
            .filter(|field| text(&value[field]).is_empty())
            .collect();
        if gaps::is_sealed(&value) {
            self.has_sealed_document = true;
            self.other_yaml.push(value);
        } else if !missing.is_empty() {
            let is_other_yaml = missing.len() == 2 && !has_our_fields(&value);
            if is_other_yaml && self.may_hold_other_yaml {
                self.other_yaml.push(value);
            } else {
                let message = format!(
                    "this is not a Kubernetes object: it has no {}",
                    missing.join(" and no ")
                );
                self.refuse(Code::Unreadable.error(message), &source, "");
            }
        } else if text(&value["kind"]).ends_with("List") && value["metadata"].get("name").is_none()
        {
            self.unpack_list(value, &source, repeated_keys);
        } else if let Some((error, pointer)) = mistaken_identity(&value) {
            self.refuse(error, &source, pointer);
        } else {
            source.repeated_keys = repeated_keys;
            let source = source.written_as(text(&value["apiVersion"]));
            self.objects.push((value, source));
        }
    }

    fn unpack_list(&mut self, mut list: Value, source: &Source, repeated_keys: Vec<RepeatedKey>) {
        let items = match list.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            // Go writes an empty list as null.
            Some(Value::Null) => Vec::new(),
            None if list["kind"] != "List" => return,
            _ => {
                let error = Code::Unreadable.error("a List needs a list under the key items");
                return self.refuse(error, source, "/items");
            }
        };
        self.has_list = true;

        let mut repeated_in_items = vec![Vec::new(); items.len()];
        for repeated in repeated_keys {
            if repeated.pointer == "/items" {
                let message = "items is written twice, so the objects in the first are lost";
                return self.refuse(Code::Unreadable.error(message), source, "/items");
            }
            if let Some((index, repeated)) = within_item(repeated)
                && let Some(in_item) = repeated_in_items.get_mut(index)
            {
                in_item.push(repeated);
            }
        }
        for (index, (item, repeated_keys)) in items.into_iter().zip(repeated_in_items).enumerate() {
            self.unpack(item, source.item(index), repeated_keys);
        }
    }

    fn refuse(&mut self, error: Diagnostic, source: &Source, pointer: &str) {
        self.errors.push(source.place(pointer).with(error));
    }
}

fn starts_an_object(repeated: &RepeatedKey) -> bool {
    repeated.pointer == "/apiVersion" || repeated.pointer == "/kind"
}

/// The index of the List's item that has the key, and the key with a pointer into that item.
fn within_item(repeated: RepeatedKey) -> Option<(usize, RepeatedKey)> {
    let (index, rest) = repeated.pointer.strip_prefix("/items/")?.split_once('/')?;
    let index = index.parse().ok()?;
    let pointer = format!("/{rest}");
    Some((
        index,
        RepeatedKey {
            pointer,
            ..repeated
        },
    ))
}

/// kubectl keeps the last too, so this is no error.
pub(crate) fn repeated_key_warning(repeated: &RepeatedKey) -> Diagnostic {
    let message = format!(
        "the key {} is written twice, and only the last one counts",
        field_path(&repeated.pointer)
    );
    Diagnostic {
        // An edit to the lost value changes nothing else, so it must make this a new warning in a plan.
        subject: Some(format!("{} {}", repeated.pointer, repeated.dropped)),
        ..Code::DuplicateKey.warning(message)
    }
}
