//! How the variables of two versions of a module differ. Values are never quoted, as a default may be a secret.

use std::collections::BTreeMap;

use capi_hooks::VariableDefinition;
use capi_topology::json::items;
use serde::Serialize;
use serde_json::Value;

const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
/// Two values of one of these cannot be ranked, so any new value counts as tighter.
const UNRANKED: [&str; 7] = [
    "type", "format", "pattern", "allOf", "anyOf", "oneOf", "not",
];
const RESTRICTIONS: [&str; 3] = ["exclusiveMinimum", "exclusiveMaximum", "uniqueItems"];
const PERMISSIONS: [&str; 2] = [
    "x-kubernetes-preserve-unknown-fields",
    "x-kubernetes-int-or-string",
];
const RULES: &str = "x-kubernetes-validations";

/// Each entry is a variable or a field of one, such as `users[].name`.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct VariableChanges {
    pub(super) added: Vec<String>,
    pub(super) removed: Vec<String>,
    /// Those for which a Cluster that was valid may now be refused.
    pub(super) tightened: Vec<Tightened>,
    pub(super) new_defaults: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Tightened {
    pub(super) field: String,
    /// Those of its schema that are stricter.
    pub(super) keywords: Vec<&'static str>,
}

/// A variable, or a field of one.
struct Field<'a> {
    schema: &'a Value,
    is_required: bool,
}

type Fields<'a> = BTreeMap<&'a str, Field<'a>>;

impl VariableChanges {
    pub(super) fn between(old: &[VariableDefinition], new: &[VariableDefinition]) -> Self {
        let mut changes = Self::default();
        changes.compare_fields("", &variables(old), &variables(new));
        changes
    }

    fn compare_fields(&mut self, prefix: &str, old: &Fields<'_>, new: &Fields<'_>) {
        for name in old.keys().filter(|name| !new.contains_key(*name)) {
            self.removed.push(format!("{prefix}{name}"));
        }
        for (name, field) in new {
            let path = format!("{prefix}{name}");
            let before = old.get(name);
            let mut keywords = Vec::new();
            if field.must_be_given() && !before.is_some_and(Field::must_be_given) {
                keywords.push("required");
            }
            match before {
                Some(before) => self.compare(path, before.schema, field.schema, keywords),
                None => {
                    self.added.push(path.clone());
                    self.note_tightened(path, keywords);
                }
            }
        }
    }

    /// `keywords` are those that the field's parent has tightened for it.
    fn compare(&mut self, path: String, old: &Value, new: &Value, mut keywords: Vec<&'static str>) {
        keywords.extend(tighter_keywords(old, new));
        self.note_tightened(path.clone(), keywords);
        if old.get("default") != new.get("default") {
            self.new_defaults.push(path.clone());
        }
        self.compare_fields(&format!("{path}."), &properties(old), &properties(new));
        for (keyword, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
            let path = format!("{path}{suffix}");
            match (old.get(keyword), new.get(keyword)) {
                (Some(old), Some(new)) => self.compare(path, old, new, Vec::new()),
                (Some(_), None) => self.removed.push(path),
                (None, Some(_)) => self.added.push(path),
                (None, None) => {}
            }
        }
    }

    fn note_tightened(&mut self, field: String, keywords: Vec<&'static str>) {
        if !keywords.is_empty() {
            self.tightened.push(Tightened { field, keywords });
        }
    }
}

impl Field<'_> {
    fn must_be_given(&self) -> bool {
        self.is_required && self.schema.get("default").is_none()
    }
}

fn variables(definitions: &[VariableDefinition]) -> Fields<'_> {
    let mut fields = Fields::new();
    for definition in definitions {
        let field = Field {
            schema: &definition.schema.open_api_v3_schema,
            is_required: definition.required,
        };
        fields.insert(&definition.name, field);
    }
    fields
}

fn properties(object: &Value) -> Fields<'_> {
    let mut fields = Fields::new();
    for (name, schema) in object["properties"].as_object().into_iter().flatten() {
        let is_required = items(&object["required"]).iter().any(|it| it == name);
        fields.insert(
            name,
            Field {
                schema,
                is_required,
            },
        );
    }
    fields
}

fn tighter_keywords(old: &Value, new: &Value) -> Vec<&'static str> {
    let mut keywords = Vec::new();
    keywords.extend(
        UNRANKED
            .into_iter()
            .filter(|key| !new[key].is_null() && new[key] != old[key]),
    );
    keywords.extend(
        RESTRICTIONS
            .into_iter()
            .filter(|key| new[key] == true && old[key] != true),
    );
    keywords.extend(
        PERMISSIONS
            .into_iter()
            .filter(|key| old[key] == true && new[key] != true),
    );
    let bound = |schema: &Value, key: &str, none: f64| schema[key].as_f64().unwrap_or(none);
    keywords.extend(
        LOWER_BOUNDS
            .into_iter()
            .filter(|key| bound(new, key, f64::MIN) > bound(old, key, f64::MIN)),
    );
    keywords.extend(
        UPPER_BOUNDS
            .into_iter()
            .filter(|key| bound(new, key, f64::MAX) < bound(old, key, f64::MAX)),
    );

    let old_choices = items(&old["enum"]);
    let new_choices = items(&new["enum"]);
    let has_lost_choice = old_choices
        .iter()
        .any(|choice| !new_choices.contains(choice));
    if !new_choices.is_empty() && (old_choices.is_empty() || has_lost_choice) {
        keywords.push("enum");
    }
    let is_old_rule = |rule: &Value| {
        items(&old[RULES])
            .iter()
            .any(|it| it["rule"] == rule["rule"])
    };
    if !items(&new[RULES]).iter().all(is_old_rule) {
        keywords.push(RULES);
    }
    keywords
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changes(old: Value, new: Value) -> VariableChanges {
        let definitions = |schema| {
            let list = json!([{"name": "v", "schema": {"openAPIV3Schema": schema}}]);
            serde_json::from_value::<Vec<VariableDefinition>>(list).unwrap()
        };
        VariableChanges::between(&definitions(old), &definitions(new))
    }

    #[test]
    fn each_keyword_is_tighter_in_one_direction_only() {
        for (keyword, wide, narrow) in [
            ("minimum", json!({"minimum": -2}), json!({"minimum": -1})),
            ("maxLength", json!({}), json!({"maxLength": 3})),
            ("enum", json!({"enum": [1, 2]}), json!({"enum": [2]})),
            ("enum", json!({}), json!({"enum": [2]})),
            ("pattern", json!({}), json!({"pattern": "a"})),
            (
                "uniqueItems",
                json!({"uniqueItems": false}),
                json!({"uniqueItems": true}),
            ),
            (PERMISSIONS[0], json!({(PERMISSIONS[0]): true}), json!({})),
            (
                RULES,
                json!({RULES: [{"rule": "a"}]}),
                json!({RULES: [{"rule": "b"}, {"rule": "a", "message": "m"}]}),
            ),
        ] {
            let tightened = Tightened {
                field: "v".to_owned(),
                keywords: vec![keyword],
            };
            assert_eq!(changes(wide.clone(), narrow.clone()).tightened, [tightened]);
            assert_eq!(
                changes(narrow, wide),
                VariableChanges::default(),
                "{keyword}"
            );
        }
    }

    #[test]
    fn fields_are_followed_through_lists_and_a_required_one_needs_no_value_if_it_has_a_default() {
        let old = json!({"items": {"properties": {"gone": {}, "kept": {"default": 1}}}});
        let new = json!({"items": {"required": ["kept", "new"], "properties": {"kept": {"default": 2}, "new": {}}}});
        assert_eq!(
            json!(changes(old, new)),
            json!({
                "added": ["v[].new"],
                "removed": ["v[].gone"],
                "tightened": [{"field": "v[].new", "keywords": ["required"]}],
                "newDefaults": ["v[].kept"],
            })
        );
    }
}
