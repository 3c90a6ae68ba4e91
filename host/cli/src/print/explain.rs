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
    /// Then `value` is what was removed, and `set_by` who did it.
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
    /// In lower case; empty keeps every field.
    pub(crate) filter: &'a str,
}

impl Explainer<'_> {
    pub(crate) fn explain(&self, cluster: &Key, desired: &Desired) -> Explanation {
        let slots = desired
            .objects
            .keys()
            .filter(|slot| slot.group != Group::Cluster);
        let objects = slots
            .map(|slot| self.object(slot, desired))
            .filter(|object| !object.fields.is_empty());

        let mut skips: BTreeMap<_, (&Author, Vec<String>)> = BTreeMap::new();
        for skip in &desired.skips {
            let entry = skips
                .entry((&skip.author.patch, &skip.reason))
                .or_insert((&skip.author, Vec::new()));
            entry.1.extend(skip.slot.as_ref().map(ToString::to_string));
        }
        let skipped = skips
            .into_iter()
            .map(|((_, reason), (author, templates))| Skipped {
                patch: self.patch(author),
                templates,
                reason: reason.clone(),
            });
        Explanation {
            cluster: name(cluster),
            objects: objects.collect(),
            skipped: skipped.collect(),
        }
    }

    fn object(&self, slot: &Slot, desired: &Desired) -> Object {
        let (object, key) = (&desired.objects[slot], Key::of(&desired.objects[slot]));
        let is_wanted = |pointer: &str| {
            [
                pointer.to_owned(),
                format!("{}.{}", key.kind, field_path(pointer)),
            ]
            .iter()
            .any(|path| path.to_lowercase().contains(self.filter))
        };
        let parts = ["/metadata/labels", "/metadata/annotations", "/spec"].into_iter();
        let present = parts
            .filter_map(|part| Some(leaves(object.pointer(part)?, part)))
            .flatten();
        let present = present
            .filter(|(pointer, _)| is_wanted(pointer))
            .map(|(pointer, value)| {
                let origin = desired.origin(slot, &pointer);
                let overwrote = match &origin {
                    Origin::Patch(_, Some(earlier)) => Some(Overwritten {
                        value: earlier.0.clone(),
                        set_by: self.setter(&earlier.1),
                    }),
                    _ => None,
                };
                Field {
                    path: field_path(&pointer),
                    value: value.clone(),
                    removed: false,
                    set_by: self.setter(&origin),
                    overwrote,
                }
            });
        let removed = desired
            .removals(slot)
            .into_iter()
            .filter(|(_, pointer, _)| is_wanted(pointer))
            .map(|(author, pointer, value)| Field {
                path: field_path(&pointer),
                value: value.clone(),
                removed: true,
                set_by: self.patch(author),
                overwrote: None,
            });
        let fields = present.chain(removed).collect();
        Object {
            role: slot.to_string(),
            kind: key.kind,
            name: key.name,
            fields,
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
        [&self.at, &self.code]
            .into_iter()
            .flatten()
            .try_for_each(|detail| write!(f, ", {detail}"))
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
            for run in object.fields.chunk_by(|a, b| a.set_by == b.set_by) {
                text += &format!(
                    "  {}\n",
                    paint(
                        if run[0].set_by.r#type == "patch" {
                            GREEN
                        } else {
                            DIM
                        },
                        format!("from {}", run[0].set_by)
                    )
                );
                text.extend(run.iter().map(Field::text));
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
        let (path, value) = (plain(&self.path), excerpt(&self.value));
        match (&self.overwrote, self.removed) {
            (_, true) => format!(
                "    {path} {}\n",
                paint(RED, format!("removed; was {value}"))
            ),
            (Some(old), _) => format!(
                "    {path}: {}  {}\n",
                plain(&value),
                paint(
                    YELLOW,
                    format!("overwrote {} from {}", excerpt(&old.value), old.set_by)
                )
            ),
            (None, _) => format!("    {path}: {}\n", plain(&value)),
        }
    }
}
