//! The variables of a class: those it declares itself and those that its external patches declare.

use std::collections::BTreeMap;

use capi_budget::{Budget, weight};
use capi_hooks::VariableDefinition;
use capi_schema::{Schema, VARIABLE_KEYWORDS, VARIABLE_RULE_KEYWORDS};
use serde_json::{Value, json};

use crate::{
    Code,
    diagnostic::{Report, some_of},
    json::{differences, field_path, is_hollow, without_hollow_fields},
};

/// The origin of a variable declared in `spec.variables`.
pub(crate) const INLINE: &str = "inline";

#[derive(Default)]
pub struct Definitions {
    by_name: BTreeMap<String, Variable>,
    /// Some patch's variables are not known, so a value without a definition may be sound.
    pub(crate) incomplete: bool,
}

pub struct Variable {
    /// Each with its origin: [`INLINE`] or a patch's name. All must agree, so the first one speaks for them.
    declarations: Vec<(String, VariableDefinition)>,
    /// `None` if the schema is unsound, which has been reported.
    pub(crate) schema: Option<Schema>,
}

impl Variable {
    pub fn definition(&self) -> &VariableDefinition {
        &self.declarations[0].1
    }

    pub(crate) fn is_required(&self) -> bool {
        self.declarations[0].1.required
    }

    fn conflicts(&self) -> bool {
        self.declarations
            .iter()
            .any(|(_, other)| !agree(&self.declarations[0].1, other))
    }
}

impl Definitions {
    pub(crate) fn add_inline(
        &mut self,
        definitions: &[VariableDefinition],
        budget: &Budget,
        report: &mut Report<'_>,
    ) {
        for (index, definition) in definitions.iter().enumerate() {
            for (pointer, problem) in self.add(INLINE, definition, budget) {
                let error = Code::InvalidDefinition
                    .error(format!("variable {:?}: {problem}", definition.name));
                report.add(format!("/spec/variables/{index}{pointer}"), error);
            }
        }
    }

    pub(crate) fn add_external(
        &mut self,
        patch: &str,
        at: &str,
        definitions: &[VariableDefinition],
        budget: &Budget,
        report: &mut Report<'_>,
    ) {
        for definition in definitions {
            for (pointer, problem) in self.add(patch, definition, budget) {
                let message = format!(
                    " declares variable {:?}: {}: {problem}",
                    definition.name,
                    field_path(&pointer)
                );
                report.add(at, Code::InvalidDefinition.error(message).of_patch(patch));
            }
        }
    }

    /// Returns what is wrong with the definition, by pointer into it.
    fn add(
        &mut self,
        origin: &str,
        definition: &VariableDefinition,
        budget: &Budget,
    ) -> Vec<(String, String)> {
        const VARIABLE_BYTES: usize = 2048;
        let mut problems = Vec::new();
        // It is kept here, and again in the class's status.
        if budget
            .keep(VARIABLE_BYTES + 2 * weight(&definition.schema.open_api_v3_schema))
            .is_err()
        {
            return problems;
        }
        let name = definition.name.as_str();
        if name.is_empty() || name == "builtin" || name.contains('.') {
            problems.push((
                "/name".into(),
                "a name must not be empty, contain \".\" or be \"builtin\"".into(),
            ));
        }
        let [labels, annotations] =
            ["labels", "annotations"].map(|field| json!(definition.metadata.get(field)));
        let metadata = capi_kinds::labels_and_annotations_violations(labels, annotations);
        problems.extend(
            metadata
                .into_iter()
                .map(|violation| ("/deprecatedV1Beta1Metadata".into(), violation.message)),
        );

        let variable = self.by_name.entry(name.to_owned()).or_insert_with(|| {
            let schema = Schema::for_variable(&definition.schema.open_api_v3_schema, budget)
                .map_err(|violations| {
                    problems.extend(
                        violations
                            .into_iter()
                            .map(|v| (format!("/schema/openAPIV3Schema{}", v.pointer), v.message)),
                    );
                });
            Variable {
                declarations: Vec::new(),
                schema: schema.ok(),
            }
        });
        if variable
            .declarations
            .iter()
            .any(|(known, _)| known == origin)
        {
            problems.push(("/name".into(), "it is declared more than once".into()));
            return problems;
        }
        if let Some((source, first)) = variable
            .declarations
            .first()
            .filter(|(_, first)| !agree(first, definition))
        {
            let other = if source == INLINE {
                "the class's own".to_owned()
            } else {
                format!("that of patch {source:?}")
            };
            let paths: Vec<_> = differences(&essence(first), &essence(definition), "")
                .iter()
                .map(|it| field_path(it))
                .collect();
            let problem = format!(
                "this definition conflicts with {other} at {}; schema, required and metadata must all be the same",
                some_of(&paths)
            );
            problems.push(("/schema".into(), problem));
        }
        variable
            .declarations
            .push((origin.to_owned(), definition.clone()));
        problems
    }

    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.by_name.get(name)
    }

    pub fn defaults(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.iter()
            .filter_map(|(name, variable)| Some((name, variable.schema.as_ref()?.default_value()?)))
    }

    /// Whether it is certain that no such variable is defined.
    pub fn lacks(&self, name: &str) -> bool {
        !self.incomplete && self.get(name).is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Variable)> {
        self.by_name
            .iter()
            .map(|(name, variable)| (name.as_str(), variable))
    }

    /// A patch sees only the variables that its own origin declares.
    pub(crate) fn is_visible(&self, name: &str, origin: &str) -> bool {
        self.get(name)
            .is_some_and(|variable| variable.declarations.iter().any(|(from, _)| from == origin))
    }

    /// One for each variable.
    pub fn definitions(&self) -> impl Iterator<Item = &VariableDefinition> {
        self.by_name.values().map(Variable::definition)
    }

    /// The ClusterClass's `status.variables`.
    pub fn status(&self) -> Vec<Value> {
        let declaration = |(from, definition): &(String, VariableDefinition)| {
            let mut status =
                json!({"from": from, "required": definition.required, "schema": definition.schema});
            let metadata = without_hollow_fields(definition.metadata.clone().into());
            if !is_hollow(&metadata) {
                status["deprecatedV1Beta1Metadata"] = metadata;
            }
            status
        };
        let variable = |(name, variable): (&str, &Variable)| {
            let definitions: Vec<Value> = variable.declarations.iter().map(declaration).collect();
            json!({"name": name, "definitionsConflict": variable.conflicts(), "definitions": definitions})
        };
        self.iter().map(variable).collect()
    }
}

fn agree(a: &VariableDefinition, b: &VariableDefinition) -> bool {
    essence(a) == essence(b)
}

fn essence(definition: &VariableDefinition) -> Value {
    json!({
        "required": definition.required,
        "deprecatedV1Beta1Metadata": without_hollow_fields(definition.metadata.clone().into()),
        "schema": {"openAPIV3Schema": without_zero_keywords(&definition.schema.open_api_v3_schema)},
    })
}

/// A keyword set to `false`, `""` or nothing says the same as its absence, unless it holds one of the user's values.
/// So does one that Cluster API does not know, such as controller-gen's `x-kubernetes-list-type`.
fn without_zero_keywords(schema: &Value) -> Value {
    let Value::Object(keywords) = schema else {
        return schema.clone();
    };
    let kept = keywords.iter().filter_map(|(keyword, value)| {
        let value = match (keyword.as_str(), value) {
            _ if !VARIABLE_KEYWORDS.contains(&keyword.as_str()) => return None,
            ("x-kubernetes-validations", Value::Array(rules)) if !rules.is_empty() => {
                let known = |rule: &Value| {
                    VARIABLE_RULE_KEYWORDS
                        .iter()
                        .filter_map(|key| {
                            Some((*key, rule.get(key).filter(|it| *it != "")?.clone()))
                        })
                        .collect::<Value>()
                };
                rules.iter().map(known).collect()
            }
            ("default" | "example", _) => value.clone(),
            ("properties", Value::Object(fields)) if !fields.is_empty() => fields
                .iter()
                .map(|(name, field)| (name.clone(), without_zero_keywords(field)))
                .collect(),
            ("allOf" | "anyOf" | "oneOf", Value::Array(all)) if !all.is_empty() => {
                all.iter().map(without_zero_keywords).collect()
            }
            ("items" | "additionalProperties" | "not", _) => without_zero_keywords(value),
            _ if is_hollow(value) || value == false || value == "" => return None,
            _ => value.clone(),
        };
        Some((keyword.clone(), value))
    });
    kept.collect()
}
