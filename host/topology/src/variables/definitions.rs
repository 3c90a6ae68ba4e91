//! The variables of a class: those it declares itself and those that its external patches declare.

use std::collections::BTreeMap;

use capi_budget::{Budget, weight};
use capi_hooks::{Settings, VARIABLES_SETTING, VariableDefinition};
use capi_schema::{Schema, VARIABLE_KEYWORDS, VARIABLE_RULE_KEYWORDS};
use serde_json::{Map, Value, json};

use crate::{
    Code,
    diagnostic::{Report, some_of},
    json::{differences, field_path, is_hollow, without_hollow_fields},
};

/// The declarer of the variables in a class's own `spec.variables`. Any other declarer is the name of an external patch.
pub(crate) const INLINE: &str = "inline";

/// The memory that we charge for one definition, besides its schema.
const VARIABLE_BYTES: usize = 2048;

#[derive(Default)]
pub struct Definitions {
    by_name: BTreeMap<String, Variable>,
    /// The variables of some patch are not known, so a value without a definition may still be valid.
    pub(crate) incomplete: bool,
}

pub struct Variable {
    /// There is at least one. All must agree, so the first one speaks for them.
    declarations: Vec<Declaration>,
    /// `None` if the schema has errors, which have been reported.
    pub(crate) schema: Option<Schema>,
}

struct Declaration {
    /// [`INLINE`], or the name of a patch.
    declarer: String,
    definition: VariableDefinition,
}

/// Something that is wrong with a definition.
struct Problem {
    /// A pointer into the definition.
    pointer: String,
    message: String,
}

impl Problem {
    fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            pointer: pointer.into(),
            message: message.into(),
        }
    }
}

impl Variable {
    /// A variable without declarations yet. What is wrong with its schema is added to `problems`.
    fn compile(
        definition: &VariableDefinition,
        budget: &Budget,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let schema = match Schema::for_variable(&definition.schema.open_api_v3_schema, budget) {
            Ok(schema) => Some(schema),
            Err(violations) => {
                for violation in violations {
                    let pointer = format!("/schema/openAPIV3Schema{}", violation.pointer);
                    problems.push(Problem::new(pointer, violation.message));
                }
                None
            }
        };
        Self {
            declarations: Vec::new(),
            schema,
        }
    }

    pub fn definition(&self) -> &VariableDefinition {
        &self.declarations[0].definition
    }

    pub(crate) fn is_required(&self) -> bool {
        self.definition().required
    }

    fn is_declared_by(&self, declarer: &str) -> bool {
        self.declarations.iter().any(|it| it.declarer == declarer)
    }

    fn has_conflict(&self) -> bool {
        let first = normalised(self.definition());
        self.declarations
            .iter()
            .any(|it| normalised(&it.definition) != first)
    }
}

impl Declaration {
    fn conflict_with(&self, other: &VariableDefinition) -> Option<Problem> {
        let pointers = differences(&normalised(&self.definition), &normalised(other), "");
        if pointers.is_empty() {
            return None;
        }
        let whose = if self.declarer == INLINE {
            "the class's own".to_owned()
        } else {
            format!("that of patch {:?}", self.declarer)
        };
        let paths: Vec<String> = pointers.iter().map(|it| field_path(it)).collect();
        let message = format!(
            "this definition conflicts with {whose} at {}; schema, required and metadata must all be the same",
            some_of(&paths)
        );
        Some(Problem::new("/schema", message))
    }

    /// Its entry in the ClusterClass's `status.variables[].definitions`.
    fn status(&self) -> Value {
        let mut status = json!({
            "from": self.declarer,
            "required": self.definition.required,
            "schema": self.definition.schema,
        });
        let metadata = without_hollow_fields(self.definition.metadata.clone().into());
        if !is_hollow(&metadata) {
            status["deprecatedV1Beta1Metadata"] = metadata;
        }
        status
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
            for problem in self.add(INLINE, definition, budget) {
                let pointer = format!("/spec/variables/{index}{}", problem.pointer);
                let message = format!("variable {:?}: {}", definition.name, problem.message);
                report.add(pointer, Code::InvalidDefinition.error(message));
            }
        }
    }

    /// `at` is the pointer to the patch's DiscoverVariables handler in the class, and `settings` are the patch's.
    pub(crate) fn add_external(
        &mut self,
        patch: &str,
        settings: &Settings,
        at: &str,
        definitions: &[VariableDefinition],
        budget: &Budget,
        report: &mut Report<'_>,
    ) {
        for definition in definitions {
            let is_outdated = self.is_outdated_copy(definition, settings);
            for problem in self.add(patch, definition, budget) {
                let mut message = format!(
                    " declares variable {:?}: {}: {}",
                    definition.name,
                    field_path(&problem.pointer),
                    problem.message
                );
                if is_outdated {
                    message += "; the patch's copy has fallen behind, so run `host share-variables -f FILE` on the class's file";
                }
                report.add(at, Code::InvalidDefinition.error(message).of_patch(patch));
            }
        }
    }

    /// Whether a patch's definition is a copy that `host share-variables` made, and the class's own has changed since.
    fn is_outdated_copy(&self, definition: &VariableDefinition, settings: &Settings) -> bool {
        let Some(variable) = self.get(&definition.name) else {
            return false;
        };
        if !variable.is_declared_by(INLINE)
            || normalised(variable.definition()) == normalised(definition)
        {
            return false;
        }
        let Some(copies) = settings.get(VARIABLES_SETTING) else {
            return false;
        };
        serde_json::from_str::<Vec<VariableDefinition>>(copies)
            .is_ok_and(|copies| copies.contains(definition))
    }

    /// Adds a definition, and returns what is wrong with it. If the budget is spent it does nothing, and the caller's
    /// own check of the budget reports that.
    fn add(
        &mut self,
        declarer: &str,
        definition: &VariableDefinition,
        budget: &Budget,
    ) -> Vec<Problem> {
        // The schema is kept here, and again in the class's status.
        let bytes = VARIABLE_BYTES + 2 * weight(&definition.schema.open_api_v3_schema);
        if budget.keep(bytes).is_err() {
            return Vec::new();
        }
        let mut problems = check_name_and_metadata(definition);
        let variable = self
            .by_name
            .entry(definition.name.clone())
            .or_insert_with(|| Variable::compile(definition, budget, &mut problems));
        if variable.is_declared_by(declarer) {
            problems.push(Problem::new("/name", "it is declared more than once"));
            return problems;
        }
        if let Some(first) = variable.declarations.first()
            && let Some(conflict) = first.conflict_with(definition)
        {
            problems.push(conflict);
        }
        variable.declarations.push(Declaration {
            declarer: declarer.to_owned(),
            definition: definition.clone(),
        });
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

    /// A patch sees only the variables of one declarer: the class's if it is inline, and otherwise its own.
    pub(crate) fn is_declared_by(&self, name: &str, declarer: &str) -> bool {
        self.get(name)
            .is_some_and(|variable| variable.is_declared_by(declarer))
    }

    /// One for each variable.
    pub fn definitions(&self) -> impl Iterator<Item = &VariableDefinition> {
        self.by_name.values().map(Variable::definition)
    }

    /// The ClusterClass's `status.variables`.
    pub fn status(&self) -> Vec<Value> {
        let mut status = Vec::new();
        for (name, variable) in self.iter() {
            let definitions: Vec<Value> = variable
                .declarations
                .iter()
                .map(Declaration::status)
                .collect();
            status.push(json!({
                "name": name,
                "definitionsConflict": variable.has_conflict(),
                "definitions": definitions,
            }));
        }
        status
    }
}

fn check_name_and_metadata(definition: &VariableDefinition) -> Vec<Problem> {
    let mut problems = Vec::new();
    let name = &definition.name;
    if name.is_empty() || name == "builtin" || name.contains('.') {
        let message = "a name must not be empty, contain \".\" or be \"builtin\"";
        problems.push(Problem::new("/name", message));
    }
    let labels = json!(definition.metadata.get("labels"));
    let annotations = json!(definition.metadata.get("annotations"));
    for violation in capi_kinds::labels_and_annotations_violations(labels, annotations) {
        problems.push(Problem::new(
            "/deprecatedV1Beta1Metadata",
            violation.message,
        ));
    }
    problems
}

/// A definition in a form in which two are equal exactly if Cluster API sees no conflict between them.
fn normalised(definition: &VariableDefinition) -> Value {
    json!({
        "required": definition.required,
        "deprecatedV1Beta1Metadata": without_hollow_fields(definition.metadata.clone().into()),
        "schema": {"openAPIV3Schema": normalised_schema(&definition.schema.open_api_v3_schema)},
    })
}

/// Drops the keywords that say nothing to Cluster API: those that it does not know, such as controller-gen's
/// `x-kubernetes-list-type`, and those that hold Go's zero value.
fn normalised_schema(schema: &Value) -> Value {
    let Value::Object(keywords) = schema else {
        return schema.clone();
    };
    let mut kept = Map::new();
    for (keyword, value) in keywords {
        if VARIABLE_KEYWORDS.contains(&keyword.as_str())
            && let Some(value) = normalised_keyword(keyword, value)
        {
            kept.insert(keyword.clone(), value);
        }
    }
    Value::Object(kept)
}

/// `None` if the value says the same as the keyword's absence.
fn normalised_keyword(keyword: &str, value: &Value) -> Option<Value> {
    match (keyword, value) {
        // These hold one of the user's values, for which `false` or `""` does say something.
        ("default" | "example", _) => Some(value.clone()),
        ("items" | "additionalProperties" | "not", _) => Some(normalised_schema(value)),
        _ if is_hollow(value) || value == false || value == "" => None,
        ("x-kubernetes-validations", Value::Array(rules)) => {
            Some(rules.iter().map(normalised_rule).collect())
        }
        ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => {
            Some(schemas.iter().map(normalised_schema).collect())
        }
        ("properties", Value::Object(properties)) => {
            let mut normalised = Map::new();
            for (name, schema) in properties {
                normalised.insert(name.clone(), normalised_schema(schema));
            }
            Some(Value::Object(normalised))
        }
        _ => Some(value.clone()),
    }
}

fn normalised_rule(rule: &Value) -> Value {
    let mut kept = Map::new();
    for key in VARIABLE_RULE_KEYWORDS.iter().copied() {
        if let Some(value) = rule.get(key)
            && value != ""
        {
            kept.insert(key.to_owned(), value.clone());
        }
    }
    Value::Object(kept)
}
