//! A module's variables as a page of Markdown.

use capi_sandbox::Description;
use capi_topology::json::{items, text};
use serde_json::Value;

use super::markup::escape;

/// The keywords that restrict a value, each with the words that go before its own value.
const RULES: [(&str, &str); 11] = [
    ("enum", "one of"),
    ("format", "format"),
    ("pattern", "matches"),
    ("minimum", "minimum"),
    ("maximum", "maximum"),
    ("minLength", "minimum length"),
    ("maxLength", "maximum length"),
    ("minItems", "minimum items"),
    ("maxItems", "maximum items"),
    ("minProperties", "minimum entries"),
    ("maxProperties", "maximum entries"),
];

pub(crate) fn write(digest: &str, description: &Description) -> String {
    let name = escape(&description.name);
    let version = escape(&description.version);
    let mut page = format!("# {name} {version}\n\nDigest: `{digest}`\n");
    if description.variables.is_empty() {
        page += "\nThis module has no variables.\n";
    }
    for variable in &description.variables {
        page += &format!("\n## {}\n\n", escape(&variable.name));
        page += "| Field | Type | Required | Default | Description | Rules |\n|---|---|---|---|---|---|\n";
        add_rows(
            &mut page,
            &variable.name,
            &variable.schema.open_api_v3_schema,
            variable.required,
        );
    }
    page
}

/// A row for the value at `path`, and one for each value inside it.
fn add_rows(page: &mut String, path: &str, schema: &Value, is_required: bool) {
    let cells = [
        path.to_owned(),
        schema["type"].as_str().unwrap_or("any").to_owned(),
        if is_required { "yes" } else { "" }.to_owned(),
        schema
            .get("default")
            .map(Value::to_string)
            .unwrap_or_default(),
        text(&schema["description"]).to_owned(),
        rules(schema).join("; "),
    ];
    *page += &format!("| {} |\n", cells.map(|cell| escape(&cell)).join(" | "));

    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = items(&schema["required"]).iter().any(|it| it == name);
        add_rows(page, &format!("{path}.{name}"), field, is_required);
    }
    for (keyword, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
        if schema[keyword].is_object() {
            add_rows(page, &format!("{path}{suffix}"), &schema[keyword], false);
        }
    }
}

fn rules(schema: &Value) -> Vec<String> {
    let mut rules = Vec::new();
    for (keyword, words) in RULES {
        match &schema[keyword] {
            Value::Null => {}
            Value::String(value) => rules.push(format!("{words} {value}")),
            value => rules.push(format!("{words} {value}")),
        }
    }
    for (keyword, words) in [
        ("exclusiveMinimum", "above the minimum"),
        ("exclusiveMaximum", "below the maximum"),
        ("uniqueItems", "no item twice"),
    ] {
        if schema[keyword] == true {
            rules.push(words.to_owned());
        }
    }
    for keyword in ["allOf", "anyOf", "oneOf", "not"] {
        if let Some(value) = schema.get(keyword) {
            rules.push(format!("{keyword} {value}"));
        }
    }
    for rule in items(&schema["x-kubernetes-validations"]) {
        let words = rule["message"].as_str().unwrap_or(text(&rule["rule"]));
        rules.push(words.to_owned());
    }
    rules
}
