//! Turns the JSON of a schema into nodes.

use serde_json::{Map, Value};

use crate::formats::Format;
use crate::node::{
    Additional, Bound, Dialect, JsonType, ListType, Node, Resource, SizeRange, as_integer,
};
use crate::pattern::Pattern;
use crate::rules::{Expression, Rule};
use crate::violation::{Path, Report, Violation, ViolationKind};
use crate::{defaults, wording};

/// The keywords of Cluster API's `JSONSchemaProps`. It drops all others.
pub const VARIABLE_KEYWORDS: &[&str] = &[
    "additionalProperties",
    "allOf",
    "anyOf",
    "default",
    "description",
    "enum",
    "example",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "items",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "not",
    "oneOf",
    "pattern",
    "properties",
    "required",
    "type",
    "uniqueItems",
    "x-kubernetes-int-or-string",
    "x-kubernetes-preserve-unknown-fields",
    "x-kubernetes-validations",
    "x-metadata",
];
pub const VARIABLE_RULE_KEYWORDS: &[&str] = &[
    "fieldPath",
    "message",
    "messageExpression",
    "reason",
    "rule",
];

/// Defaults inside defaults multiply, so a small schema could otherwise fill memory.
const MAX_DEFAULT_SIZE: usize = 50_000;

pub(crate) fn read(source: &Value, dialect: Dialect) -> Result<Node, Vec<Violation>> {
    let mut report = Report::default();
    let mut root = node(source, dialect, &Path::Root, &mut report);
    if dialect == Dialect::Resource {
        root.resource = Resource::Root;
    }
    report.into_result(*root)
}

fn node(source: &Value, dialect: Dialect, at: &Path<'_>, report: &mut Report) -> Box<Node> {
    let mut node = Box::<Node>::default();
    if let Some(mut reader) = Reader::new(source, VARIABLE_KEYWORDS, dialect, at, report) {
        reader.general_keywords(&mut node);
        reader.rules(&mut node);
        reader.value_keywords(&mut node);
        reader.children(&mut node);
        reader.summarise(&mut node);
    }
    node
}

/// Reads the keywords of one JSON object, reporting those of the wrong type.
struct Reader<'a> {
    fields: &'a Map<String, Value>,
    variable_keywords: &'static [&'static str],
    dialect: Dialect,
    at: &'a Path<'a>,
    report: &'a mut Report,
}

impl<'a> Reader<'a> {
    fn new(
        source: &'a Value,
        variable_keywords: &'static [&'static str],
        dialect: Dialect,
        at: &'a Path<'a>,
        report: &'a mut Report,
    ) -> Option<Self> {
        match source {
            Value::Object(fields) => Some(Self {
                fields,
                variable_keywords,
                dialect,
                at,
                report,
            }),
            Value::Null => None,
            other => {
                report.add(
                    at,
                    ViolationKind::Type,
                    wording::wrong_type("an object", other),
                );
                None
            }
        }
    }

    /// The keyword's value, unless it is null or Cluster API would drop it from a variable's schema.
    fn get(&self, key: &str) -> Option<&'a Value> {
        let value = self.fields.get(key).filter(|value| !value.is_null())?;
        if self.dialect == Dialect::Variable && !self.variable_keywords.contains(&key) {
            return None;
        }
        Some(value)
    }

    fn typed<T>(&mut self, key: &str, noun: &str, cast: fn(&'a Value) -> Option<T>) -> Option<T> {
        let value = self.get(key)?;
        let cast = cast(value);
        if cast.is_none() {
            let message = wording::wrong_type(noun, value);
            self.report
                .add(&self.at.key(key), ViolationKind::Type, message);
        }
        cast
    }

    fn text(&mut self, key: &str) -> Option<&'a str> {
        self.typed(key, "a string", Value::as_str)
            .filter(|text| !text.is_empty())
    }

    fn flag(&mut self, key: &str) -> bool {
        self.typed(key, "a boolean", Value::as_bool)
            .unwrap_or(false)
    }

    fn integer(&mut self, key: &str) -> Option<i64> {
        self.typed(key, "an integer", |value| as_integer(value.as_number()?))
    }

    fn list(&mut self, key: &str) -> &'a [Value] {
        self.typed(key, "a list", Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    fn names(&mut self, key: &str) -> Vec<String> {
        let names = |value: &Value| -> Option<Vec<String>> {
            value
                .as_array()?
                .iter()
                .map(|name| name.as_str().map(str::to_owned))
                .collect()
        };
        self.typed(key, "a list with only strings in it", names)
            .unwrap_or_default()
    }

    fn size_range(&mut self, min: &str, max: &str) -> SizeRange {
        SizeRange {
            min: self.integer(min),
            max: self.integer(max),
        }
    }

    fn bound(&mut self, key: &str, exclusive: &str) -> Option<Bound> {
        let exclusive = self.flag(exclusive);
        let limit = match self.dialect {
            Dialect::Variable => self.integer(key)? as f64,
            Dialect::Resource => self.typed(key, "a number", Value::as_f64)?,
        };
        Some(Bound { limit, exclusive })
    }

    fn json_type(&mut self) -> Option<JsonType> {
        let name = self.text("type")?;
        let found = JsonType::NAMED.iter().find(|(known, _)| *known == name);
        if found.is_none() {
            let names = JsonType::NAMED.map(|(name, _)| name);
            let message = format!(
                "must be one of {}, not {}{}",
                names.join(", "),
                wording::quote(name),
                wording::suggestion(name, names)
            );
            self.report.constraint(&self.at.key("type"), message);
        }
        found.map(|(_, json_type)| *json_type)
    }

    fn general_keywords(&mut self, node: &mut Node) {
        // The description is not kept, but reading it checks its type.
        self.text("description");
        node.json_type = self.json_type();
        node.int_or_string = self.flag("x-kubernetes-int-or-string");
        node.preserve_unknown = self.flag("x-kubernetes-preserve-unknown-fields");
        node.nullable = self.flag("nullable");
        if self.flag("x-kubernetes-embedded-resource") {
            node.resource = Resource::Embedded;
        }
        node.default = self.get("default").cloned();
        node.enum_values = self.list("enum").to_vec();
        if self.dialect == Dialect::Variable {
            node.example = self.get("example").cloned();
            node.enum_values.retain(|value| !value.is_null());
            node.only_type = self.fields.keys().all(|key| {
                matches!(
                    key.as_str(),
                    "type" | "description" | "example" | "x-metadata"
                ) || self.get(key).is_none()
            });
        }
        for sample in node
            .enum_values
            .iter_mut()
            .chain(&mut node.example)
            .chain(&mut node.default)
        {
            defaults::settle_numbers(sample, Dialect::Resource);
        }
    }

    fn rules(&mut self, node: &mut Node) {
        let at = self.at.key("x-kubernetes-validations");
        for (index, source) in self.list("x-kubernetes-validations").iter().enumerate() {
            let at = at.index(index);
            let reader = Reader::new(
                source,
                VARIABLE_RULE_KEYWORDS,
                self.dialect,
                &at,
                self.report,
            );
            node.rules
                .push(reader.map(Reader::rule).unwrap_or_default());
        }
    }

    fn rule(mut self) -> Rule {
        let mut owned = |key| self.text(key).map(str::to_owned);
        Rule {
            condition: Expression::new(owned("rule").unwrap_or_default()),
            message: owned("message"),
            message_expression: owned("messageExpression").map(Expression::new),
            reason: owned("reason"),
            field_path: owned("fieldPath"),
            optional_old_self: self.flag("optionalOldSelf"),
        }
    }

    fn value_keywords(&mut self, node: &mut Node) {
        node.minimum = self.bound("minimum", "exclusiveMinimum");
        node.maximum = self.bound("maximum", "exclusiveMaximum");
        node.multiple_of = self.typed("multipleOf", "a number", Value::as_f64);
        node.length = self.size_range("minLength", "maxLength");
        node.pattern = self.text("pattern").map(Pattern::new);
        node.format = self.text("format").and_then(Format::named);
        node.item_count = self.size_range("minItems", "maxItems");
        node.unique_items = self.flag("uniqueItems");
        node.list_type = match self.text("x-kubernetes-list-type") {
            Some("set") => ListType::Set,
            Some("map") => ListType::Map(self.names("x-kubernetes-list-map-keys")),
            _ => ListType::Atomic,
        };
        node.required = self.names("required");
        node.property_count = self.size_range("minProperties", "maxProperties");
    }

    fn child(&mut self, key: &str) -> Option<Box<Node>> {
        Some(node(
            self.get(key)?,
            self.dialect,
            &self.at.key(key),
            self.report,
        ))
    }

    fn branches(&mut self, key: &str) -> Vec<Node> {
        let at = self.at.key(key);
        let mut branches = Vec::new();
        for (index, source) in self.list(key).iter().enumerate() {
            branches.push(*node(source, self.dialect, &at.index(index), self.report));
        }
        branches
    }

    fn children(&mut self, parent: &mut Node) {
        let at = self.at.key("properties");
        let properties = self.typed("properties", "an object", Value::as_object);
        if let Some(properties) = properties {
            for (name, source) in properties {
                let property = node(source, self.dialect, &at.key(name), self.report);
                parent.properties.insert(name.clone(), property);
            }
        }
        parent.additional = match (self.get("additionalProperties"), self.dialect) {
            (Some(Value::Bool(true)), Dialect::Resource) => Additional::Allowed,
            (Some(Value::Bool(false)), Dialect::Resource) => Additional::Forbidden,
            _ => self
                .child("additionalProperties")
                .map_or(Additional::Unknown, Additional::Schema),
        };
        parent.items = self.child("items");
        parent.not = self.child("not");
        parent.all_of = self.branches("allOf");
        parent.any_of = self.branches("anyOf");
        parent.one_of = self.branches("oneOf");
    }

    /// Sets the fields that depend on the node's children, which must have been read.
    fn summarise(&mut self, node: &mut Node) {
        let properties = node.properties.values().map(Box::as_ref);
        let mut below = properties.chain(node.values()).chain(node.items.as_deref());
        node.has_rules = !node.rules.is_empty() || below.any(|child| child.has_rules);

        let size = node
            .default
            .as_ref()
            .map_or(0, |value| defaults::size(Some(node), value));
        if size > MAX_DEFAULT_SIZE {
            let message = format!("expands to more than the limit of {MAX_DEFAULT_SIZE} values");
            self.report
                .add(&self.at.key("default"), ViolationKind::Unsupported, message);
        } else {
            node.default_size = size;
        }
    }
}
