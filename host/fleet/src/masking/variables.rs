//! The secrets among the variables of Clusters: those that a class marks, and those whose names tell.

use std::collections::{BTreeMap, BTreeSet};

use capi_hooks::VariableDefinition;
use capi_topology::{
    json::{items, text},
    keys,
};
use serde_json::Value;

use super::{Secrets, names, scalar_text};

/// A variable with something sensitive in it.
#[derive(PartialEq)]
struct Marked<'a> {
    schema: &'a Value,
    is_marked_whole: bool,
}

impl Secrets {
    /// A mark counts for every Cluster, whatever its class, since a Cluster may move or name its class wrongly.
    pub fn of_variables<'a>(
        definitions: impl IntoIterator<Item = &'a VariableDefinition>,
        clusters: impl IntoIterator<Item = &'a Value>,
    ) -> Self {
        let mut secrets = Self::default();
        // Every name that is declared, with each of its definitions that has a mark.
        let mut declared: BTreeMap<&str, Vec<Marked<'_>>> = BTreeMap::new();
        for definition in definitions {
            let variable = Marked {
                schema: &definition.schema.open_api_v3_schema,
                is_marked_whole: has_mark(&definition.metadata.clone().into()),
            };
            let name = definition.name.as_str();
            let is_sensitive =
                secrets.add_defaults(name, variable.schema, variable.is_marked_whole);
            let known = declared.entry(name).or_default();
            if is_sensitive && !known.contains(&variable) {
                known.push(variable);
            }
        }

        let marked_names = declared.iter().filter(|(_, marked)| !marked.is_empty());
        let marked_names: Vec<&str> = marked_names.map(|(name, _)| *name).collect();
        for entry in clusters.into_iter().flat_map(variables_of) {
            let name = text(&entry["name"]);
            secrets.add_named(name, &entry["value"]);
            // The error for a misspelt name shows its line.
            let marked = declared.get(name).or_else(|| {
                let meant = capi_schema::nearest(name, marked_names.iter().copied())?;
                declared.get(meant)
            });
            for variable in marked.into_iter().flatten() {
                secrets.add_marked(variable.schema, &entry["value"], variable.is_marked_whole);
            }
        }
        secrets
    }

    /// For values that were filled into manifests: those whose names tell, and all that came from Secrets.
    pub fn of_substitutions(named: &[(String, String)], from_secrets: &BTreeSet<String>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in named {
            secrets.add_named(name, &value.as_str().into());
        }
        for value in from_secrets.iter().filter(|value| !value.is_empty()) {
            secrets.add(value);
        }
        secrets
    }

    /// Returns whether the schema has a mark at any depth.
    fn add_defaults(&mut self, name: &str, schema: &Value, is_inside_marked: bool) -> bool {
        let is_marked = is_inside_marked || is_marked(schema);
        self.add_named(name, &schema["default"]);
        self.add_marked(schema, &schema["default"], is_marked);

        let mut has_mark = is_marked;
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            has_mark |= self.add_defaults(name, field, is_marked);
        }
        for inner in [&schema["items"], &schema["additionalProperties"]] {
            if inner.is_object() {
                has_mark |= self.add_defaults(name, inner, is_marked);
            }
        }
        has_mark
    }

    fn add_marked(&mut self, schema: &Value, value: &Value, is_inside_marked: bool) {
        let is_marked = is_inside_marked || is_marked(schema);
        match value {
            Value::Array(entries) => {
                for entry in entries {
                    self.add_marked(&schema["items"], entry, is_marked);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.add_marked(schema_of_field(schema, key), field, is_marked);
                }
            }
            _ if is_marked => {
                if let Some(secret) = scalar_text(value) {
                    self.add(&secret);
                }
            }
            _ => {}
        }
    }

    fn add_named(&mut self, name: &str, value: &Value) {
        match value {
            Value::Array(entries) => {
                for entry in entries {
                    self.add_named(name, entry);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let label = if key == "value" {
                        text(&value["name"])
                    } else {
                        key
                    };
                    self.add_named(label, field);
                }
            }
            Value::String(secret) if names::holds_secret(name, secret) => {
                if names::may_be_ordinary_word(name, secret) {
                    self.add_in_quotes(secret);
                } else {
                    self.add(secret);
                }
            }
            // A password of digits that lacks its quotes is an error, whose message shows it as a number.
            Value::Number(number) if names::holds_secret(name, &number.to_string()) => {
                let digits = number.to_string();
                if names::may_be_ordinary_word(name, &digits) {
                    self.add(&format!("number {digits}"));
                } else {
                    self.add(&digits);
                }
            }
            _ => {}
        }
    }
}

/// The Cluster's own, and the overrides of its control plane and workers.
fn variables_of(cluster: &Value) -> Vec<&Value> {
    let topology = &cluster["spec"]["topology"];
    let mut holders = vec![&topology["controlPlane"]];
    holders.extend(items(&topology["workers"]["machineDeployments"]));
    holders.extend(items(&topology["workers"]["machinePools"]));

    let mut entries = Vec::from_iter(items(&topology["variables"]));
    for holder in holders {
        entries.extend(items(&holder["variables"]["overrides"]));
    }
    entries
}

/// A misspelt field gets the schema of the one that was meant.
fn schema_of_field<'a>(schema: &'a Value, key: &str) -> &'a Value {
    let declared = &schema["properties"];
    if let Some(field) = declared.get(key).or(schema.get("additionalProperties")) {
        return field;
    }
    let names = declared.as_object().into_iter().flat_map(|it| it.keys());
    match capi_schema::nearest(key, names.map(String::as_str)) {
        Some(meant) => &declared[meant],
        None => &Value::Null,
    }
}

fn is_marked(schema: &Value) -> bool {
    schema["format"] == "password" || has_mark(&schema["x-metadata"])
}

fn has_mark(metadata: &Value) -> bool {
    ["annotations", "labels"]
        .iter()
        .any(|field| metadata[field][keys::SENSITIVE] == "true")
}
