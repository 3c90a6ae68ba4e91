//! Who set each field of a topology.

use std::collections::BTreeMap;

use capi_topology::{
    Author, Desired, Group, Key, Location, Origin, Slot,
    json::{excerpt, field_path, leaves},
    some_of,
};
use serde::Serialize;
use serde_json::Value;

use super::{BOLD, DIM, GREEN, RED, YELLOW, name, paint, plain};
use crate::input::Sources;

#[derive(Serialize)]
pub(crate) struct Explanation {
    cluster: String,
    objects: Vec<Object>,
    skipped: Vec<Skipped>,
}

#[derive(Serialize)]
struct Object {
    role: String,
    kind: String,
    name: String,
    fields: Vec<Field>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Field {
    path: String,
    value: Value,
    /// For a removed field, `value` is what was removed and `set_by` is who removed it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    removed: bool,
    set_by: Setter,
    #[serde(skip_serializing_if = "Option::is_none")]
    overwrote: Option<Overwritten>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overwritten {
    value: Value,
    set_by: Setter,
}

#[derive(Clone, Default, PartialEq, Serialize)]
struct Setter {
    /// `patch`, `template`, `default` or `topology`.
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// `FILE:LINE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    /// The module and its digest, or the extension.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
}

#[derive(Serialize)]
struct Skipped {
    patch: Setter,
    /// Empty if the patch did nothing at all.
    templates: Vec<String>,
    reason: String,
}

pub(crate) struct Explainer<'a> {
    pub(crate) sources: &'a Sources,
    /// The text that a field's path must contain, in lower case. An empty text keeps every field.
    pub(crate) filter: &'a str,
}

impl Explainer<'_> {
    pub(crate) fn explain(&self, cluster: &Key, desired: &Desired) -> Explanation {
        let mut objects = Vec::new();
        for slot in desired.objects.keys() {
            if slot.group == Group::Cluster {
                continue;
            }
            let object = self.object(slot, desired);
            if !object.fields.is_empty() {
                objects.push(object);
            }
        }

        let mut by_patch_and_reason = BTreeMap::new();
        for skip in &desired.skips {
            let skipped = by_patch_and_reason
                .entry((&skip.author.patch, &skip.reason))
                .or_insert_with(|| Skipped {
                    patch: self.patch(&skip.author),
                    templates: Vec::new(),
                    reason: skip.reason.clone(),
                });
            if let Some(slot) = &skip.slot {
                skipped.templates.push(slot.to_string());
            }
        }
        Explanation {
            cluster: name(cluster),
            objects,
            skipped: by_patch_and_reason.into_values().collect(),
        }
    }

    fn object(&self, slot: &Slot, desired: &Desired) -> Object {
        let object = &desired.objects[slot];
        let key = Key::of(object);
        let mut fields = Vec::new();
        for part in ["/metadata/labels", "/metadata/annotations", "/spec"] {
            let Some(content) = object.pointer(part) else {
                continue;
            };
            for (pointer, value) in leaves(content, part) {
                if self.is_wanted(&key.kind, &pointer) {
                    fields.push(self.field(&pointer, value, &desired.origin(slot, &pointer)));
                }
            }
        }
        for (author, pointer, value) in desired.removals(slot) {
            if self.is_wanted(&key.kind, &pointer) {
                fields.push(Field {
                    path: field_path(&pointer),
                    value: value.clone(),
                    removed: true,
                    set_by: self.patch(author),
                    overwrote: None,
                });
            }
        }
        Object {
            role: slot.to_string(),
            kind: key.kind,
            name: key.name,
            fields,
        }
    }

    fn is_wanted(&self, kind: &str, pointer: &str) -> bool {
        let path = format!("{kind}.{}", field_path(pointer));
        pointer.to_lowercase().contains(self.filter) || path.to_lowercase().contains(self.filter)
    }

    fn field(&self, pointer: &str, value: &Value, origin: &Origin) -> Field {
        let mut overwrote = None;
        if let Origin::Patch(_, Some(earlier)) = origin {
            overwrote = Some(Overwritten {
                value: earlier.0.clone(),
                set_by: self.setter(&earlier.1),
            });
        }
        Field {
            path: field_path(pointer),
            value: value.clone(),
            removed: false,
            set_by: self.setter(origin),
            overwrote,
        }
    }

    fn setter(&self, origin: &Origin) -> Setter {
        match origin {
            Origin::Patch(author, _) => self.patch(author),
            Origin::Template(location) => {
                let name = Some(format!("{} {}", location.object.kind, location.object.name));
                Setter {
                    r#type: "template",
                    name,
                    at: self.at(location),
                    code: None,
                }
            }
            Origin::Default => Setter {
                r#type: "default",
                ..Setter::default()
            },
            Origin::Topology => Setter {
                r#type: "topology",
                ..Setter::default()
            },
        }
    }

    fn patch(&self, author: &Author) -> Setter {
        let code = author.provenance.as_ref().map(ToString::to_string);
        Setter {
            r#type: "patch",
            name: Some(author.patch.clone()),
            at: self.at(&author.location),
            code,
        }
    }

    fn at(&self, location: &Location) -> Option<String> {
        self.sources.place(location).map(|place| place.to_string())
    }
}

impl std::fmt::Display for Setter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.r#type, &self.name) {
            ("default", _) => f.write_str("a default in the provider's CRD")?,
            (kind, Some(name)) => write!(f, "{kind} {name}")?,
            _ => f.write_str("the topology")?,
        }
        if let Some(at) = &self.at {
            write!(f, ", {at}")?;
        }
        if let Some(code) = &self.code {
            write!(f, ", {code}")?;
        }
        Ok(())
    }
}

impl Explanation {
    pub(crate) fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        for object in &self.objects {
            text += &format!(
                "{}  {}\n",
                paint(BOLD, format!("{}/{}", object.kind, object.name)),
                paint(DIM, format!("{} of {}", object.role, self.cluster))
            );
            for fields in object.fields.chunk_by(|a, b| a.set_by == b.set_by) {
                let setter = &fields[0].set_by;
                let style = if setter.r#type == "patch" { GREEN } else { DIM };
                text += &format!("  {}\n", paint(style, format!("from {setter}")));
                text.extend(fields.iter().map(Field::text));
            }
            text += "\n";
        }
        for skipped in &self.skipped {
            let scope = if skipped.templates.is_empty() {
                String::new()
            } else {
                format!(" for {}", some_of(&skipped.templates))
            };
            text += &format!(
                "{} {}\n",
                paint(YELLOW, "skipped"),
                plain(&format!("{}{scope}: {}", skipped.patch, skipped.reason))
            );
        }
        text
    }
}

impl Field {
    fn text(&self) -> String {
        let path = plain(&self.path);
        let value = excerpt(&self.value);
        if self.removed {
            let note = paint(RED, format!("removed; was {value}"));
            return format!("    {path} {note}\n");
        }
        let mut line = format!("    {path}: {}", plain(&value));
        if let Some(old) = &self.overwrote {
            let note = format!("overwrote {} from {}", excerpt(&old.value), old.set_by);
            line += &format!("  {}", paint(YELLOW, note));
        }
        line + "\n"
    }
}
