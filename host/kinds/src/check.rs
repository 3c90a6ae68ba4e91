//! Checks an object against its definition, and drops what the API server would not store.

use std::collections::HashSet;

use capi_go::duration;
use capi_schema::{Violation, ViolationKind, push_key};
use serde_json::{Map, Value};

use crate::catalog::{Definition, NESTED_SCHEMA};
use crate::shape::{Form, Shape};
use crate::{metadata, placeholder};

/// Every violation, ordered by pointer.
pub(crate) fn check(definition: &Definition, object: &mut Value) -> Vec<Violation> {
    let mut walk = Walk {
        violations: metadata::check(object),
        ..Walk::default()
    };
    walk.validate(definition, object);
    walk.visit(&definition.shape, object);

    // A placeholder also breaks its field's type or pattern, which would only distract from the cause.
    let mut violations = walk.violations;
    let placeholders = walk.placeholders;
    let explained: HashSet<_> = placeholders
        .iter()
        .map(|found| found.pointer.as_str())
        .collect();
    violations.retain(|violation| !explained.contains(violation.pointer.as_str()));
    violations.extend(placeholders);
    violations.sort();
    violations.dedup();
    violations
}

/// Does what a schema cannot: drops unknown fields, and finds placeholders, bad durations and bad nested schemas.
#[derive(Default)]
struct Walk {
    pointer: String,
    violations: Vec<Violation>,
    placeholders: Vec<Violation>,
}

impl Walk {
    fn validate(&mut self, definition: &Definition, value: &mut Value) {
        definition.schema.apply_defaults(value);
        let is_nested_schema = !self.pointer.is_empty();
        for mut violation in definition.schema.validate(value, None) {
            // The CRD accepts any keyword in a nested schema, and Cluster API ignores those that it does not know.
            let is_ignored = is_nested_schema && violation.kind == ViolationKind::UnknownField;
            if !is_ignored {
                violation.pointer.insert_str(0, &self.pointer);
                self.violations.push(violation);
            }
        }
    }

    fn visit(&mut self, shape: &Shape, value: &mut Value) {
        if matches!(shape.form, Form::Any | Form::Text) {
            return;
        }
        if let Value::String(text) = &*value
            && let Some(found) = placeholder(text)
        {
            self.report_placeholder(found);
            return;
        }
        match (&shape.form, value) {
            (Form::Duration, Value::String(text)) if duration::parse(&*text).is_none() => {
                self.report(
                    ViolationKind::Constraint,
                    format!("must be a duration such as 90s or 1h30m, not {text:?}"),
                );
            }
            // The CRD lets a larger number through, and Cluster API's webhook then cannot decode the object.
            (Form::Int32, Value::Number(number))
                if number.as_i64().is_some_and(|n| i32::try_from(n).is_err()) =>
            {
                self.report(
                    ViolationKind::Constraint,
                    format!("{number} does not fit in a 32-bit integer"),
                );
            }
            (Form::Object(known), Value::Object(fields)) => {
                fields.retain(|name, _| known.contains_key(name));
                self.each_field(fields, |walk, name, field| walk.visit(&known[name], field));
            }
            (Form::Map(item), Value::Object(fields)) => {
                self.each_field(fields, |walk, _, field| walk.visit(item, field))
            }
            (Form::List(item), Value::Array(items)) => {
                self.each_item(items, |walk, value| walk.visit(item, value))
            }
            (Form::Schema, schema) => self.nested_schema(schema),
            (Form::SchemaList, Value::Array(schemas)) => {
                self.each_item(schemas, Self::nested_schema)
            }
            (Form::SchemaMap, Value::Object(schemas)) => {
                self.each_field(schemas, |walk, _, schema| walk.nested_schema(schema));
            }
            (Form::SchemaList, _) => {
                self.report(ViolationKind::Type, "must be a list of schemas".into())
            }
            (Form::SchemaMap, _) => self.report(
                ViolationKind::Type,
                "must be a map from names to schemas".into(),
            ),
            _ => {}
        }
    }

    /// Cluster API's webhook decodes these into a Go struct, which checks types and nothing else.
    fn nested_schema(&mut self, schema: &mut Value) {
        if schema.is_null() {
            *schema = Map::new().into();
        }
        if let Form::Object(known) = &NESTED_SCHEMA.shape.form
            && let Some(keywords) = schema.as_object_mut()
        {
            keywords.retain(|name, _| known.contains_key(name));
        }
        self.validate(&NESTED_SCHEMA, schema);
        self.visit(&NESTED_SCHEMA.shape, schema);
    }

    fn report_placeholder(&mut self, found: &str) {
        let message = format!(
            "{found} is a clusterctl variable that has not been substituted; give it a value with --var"
        );
        self.placeholders.push(Violation {
            pointer: self.pointer.clone(),
            kind: ViolationKind::Constraint,
            message,
        });
    }

    fn report(&mut self, kind: ViolationKind, message: String) {
        self.violations.push(Violation {
            pointer: self.pointer.clone(),
            kind,
            message,
        });
    }

    fn each_field(
        &mut self,
        fields: &mut Map<String, Value>,
        visit: impl Fn(&mut Self, &str, &mut Value),
    ) {
        let parent_length = self.pointer.len();
        for (name, field) in fields {
            push_key(&mut self.pointer, name);
            if let Some(found) = placeholder(name) {
                self.report_placeholder(found);
            }
            visit(self, name, field);
            self.pointer.truncate(parent_length);
        }
    }

    fn each_item(&mut self, items: &mut [Value], visit: impl Fn(&mut Self, &mut Value)) {
        let parent_length = self.pointer.len();
        for (index, item) in items.iter_mut().enumerate() {
            self.pointer.extend(["/", &index.to_string()]);
            visit(self, item);
            self.pointer.truncate(parent_length);
        }
    }
}
