//! Inline patches: selectors, `enabledIf`, and values from variables and templates.

use std::collections::{BTreeMap, btree_map::Entry};

use capi_budget::{Budget, Exceeded};
use capi_template::{Note, Template};
use capi_yaml::RepeatedKey;
use serde_json::{Map, Value};

use super::{
    Operation, Patch, Pipeline, Skip,
    compile::{Definition, InlineOperation, Source, Verb},
    item::{AuthoredOperation, Item, ValueWarning},
    pipeline::Context,
};
use crate::{
    Cluster, Code, Diagnostic, Diagnostics, Group, WorkerKind,
    api::Selector,
    json::{excerpt, field_path, is_hollow},
    variables::{INLINE, path},
};

/// What a Go template prints for a value that is not set.
const NO_VALUE: &str = "<no value>";

/// The memory that we charge for each record of an author, a skip or a warning.
const RECORD_BYTES: usize = 256;

/// The data that the Go templates of one group see.
type Variables = Map<String, Value>;

/// All inline patches see the same variables, so each group's are put together only once.
pub(super) type VariablesByGroup = BTreeMap<Group, Variables>;

impl Pipeline<'_> {
    pub(super) fn run_inline(
        &mut self,
        patch: &Patch,
        enabled_if: Option<&Template>,
        definitions: &[Definition],
        variables: &mut VariablesByGroup,
    ) -> Result<(), Exceeded> {
        let context = &self.context;
        let mut has_matched = false;
        for item in &mut self.items {
            if item.is_broken {
                continue;
            }
            context.budget.work(cost_of_matching(definitions))?;
            let matching: Vec<&Definition> = definitions
                .iter()
                .filter(|definition| selects(&definition.selector, context.cluster, item))
                .collect();
            if matching.is_empty() {
                continue;
            }
            has_matched = true;

            let variables = match variables.entry(item.slot.group.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(context.inline_variables(&item.slot.group)?),
            };
            let mut run = InlineRun {
                context,
                patch,
                variables,
                diagnostics: &mut self.diagnostics,
            };
            if let Some(condition) = enabled_if
                && let Some(skip) = run.check_enabled_if(condition, item)?
            {
                self.skips.push(skip);
                continue;
            }
            for definition in matching {
                run.apply_definition(definition, item)?;
            }
        }
        if !has_matched {
            self.record_skip(
                patch,
                "its selectors match none of this Cluster's templates",
            );
        }
        Ok(())
    }
}

/// Runs one inline patch on one template.
struct InlineRun<'a> {
    context: &'a Context<'a>,
    patch: &'a Patch,
    variables: &'a Variables,
    diagnostics: &'a mut Diagnostics,
}

impl InlineRun<'_> {
    /// Returns the record of a skip, unless the condition gives `true`. Nothing else enables a patch.
    fn check_enabled_if(
        &mut self,
        condition: &Template,
        item: &mut Item<'_>,
    ) -> Result<Option<Skip>, Exceeded> {
        let pointer = format!("{}/enabledIf", self.patch.pointer);
        let author = self.context.author(self.patch, &pointer);
        let output = evaluate(condition, self.variables, &self.context.budget);
        self.context.budget.keep(RECORD_BYTES)?;

        let reason = match output.map(|output| output.value) {
            Err(error) => {
                item.is_broken = true;
                let error = error.led_by("enabledIf: ");
                self.diagnostics.push(item.blame(&author, error));
                "enabledIf failed".to_owned()
            }
            Ok(Value::Bool(true)) => return Ok(None),
            Ok(value) if value.is_null() || value == NO_VALUE || value == "" => {
                "enabledIf gave nothing".to_owned()
            }
            Ok(value) => {
                let reason = format!("enabledIf gave {}", excerpt(&value));
                if !is_false_in_go(&value) {
                    let warning = not_boolean_warning(&reason);
                    self.diagnostics.push(item.blame(&author, warning));
                }
                reason
            }
        };
        Ok(Some(Skip {
            author,
            slot: Some(item.slot.clone()),
            reason,
        }))
    }

    /// Works out every operation's value, even after one has failed, so that all their errors are reported.
    fn apply_definition(
        &mut self,
        definition: &Definition,
        item: &mut Item<'_>,
    ) -> Result<(), Exceeded> {
        let mut operations = Vec::new();
        for inline in &definition.operations {
            self.context.budget.keep(RECORD_BYTES + inline.path.len())?;
            let author = self.context.author(self.patch, &inline.pointer);
            let at_source =
                |problem: Diagnostic| problem.at(&author.location.object, inline.source_pointer());

            let mut warnings = Vec::new();
            match self.resolve(inline, &mut warnings) {
                Ok(operation) => {
                    for warning in warnings {
                        item.value_warnings.push(ValueWarning {
                            author: author.clone(),
                            warning: at_source(warning),
                        });
                    }
                    operations.push(AuthoredOperation { author, operation });
                }
                Err(error) => {
                    self.diagnostics.push(item.blame(&author, at_source(error)));
                    item.is_broken = true;
                }
            }
        }
        if !item.is_broken {
            item.apply(operations, self.diagnostics);
        }
        Ok(())
    }

    /// Gives an inline operation its value. `warnings` gets those about what its Go template printed.
    fn resolve(
        &self,
        inline: &InlineOperation,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Operation, Diagnostic> {
        let path = inline.path.clone();
        match &inline.verb {
            Verb::Add(source) => {
                let value = self.value_of(source, &path, warnings)?;
                Ok(Operation::Add { path, value })
            }
            Verb::Replace(source) => {
                let value = self.value_of(source, &path, warnings)?;
                Ok(Operation::Replace { path, value })
            }
            Verb::Remove => Ok(Operation::Remove { path }),
        }
    }

    /// `target` is the path that the value is written to.
    fn value_of(
        &self,
        source: &Source,
        target: &str,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Value, Diagnostic> {
        let budget = &self.context.budget;
        match source {
            Source::Literal(value) => Ok(budget.copy(value)?),
            Source::Variable(variable) => {
                let value = path::look_up(self.variables, variable)?;
                Ok(budget.copy(value)?)
            }
            Source::Template(template) => {
                let output = evaluate(template, self.variables, budget).map_err(|error| {
                    error.led_by(format_args!("the template for {target} fails: "))
                })?;
                warnings.extend(output.warnings(target, budget)?);
                Ok(output.value)
            }
        }
    }
}

/// One step for each selector, and one for each of its class name patterns.
fn cost_of_matching(definitions: &[Definition]) -> usize {
    let mut steps = definitions.len();
    for definition in definitions {
        for kind in WorkerKind::ALL {
            steps += definition.selector.class_patterns(kind).len();
        }
    }
    steps
}

pub(super) fn selects(selector: &Selector, cluster: &Cluster, item: &Item<'_>) -> bool {
    if !selector.matches_type(&item.source.reference) {
        return false;
    }
    let group = &item.slot.group;
    match group {
        Group::Cluster => false,
        Group::Infrastructure => selector.match_resources.infrastructure_cluster,
        Group::ControlPlane => selector.match_resources.control_plane,
        Group::Worker(kind, _) => match cluster.topology_of(group) {
            Some(worker) => selects_class(selector.class_patterns(*kind), &worker.class),
            None => false,
        },
    }
}

fn selects_class(patterns: &[String], class: &str) -> bool {
    // Cluster API compares a pattern without a `*` with the class's name as JSON text, in which Go escapes these
    // characters. So only a wildcard can match a name that has one.
    let needs_wildcard = class.contains(['<', '>', '&']);
    patterns
        .iter()
        .filter(|pattern| !needs_wildcard || pattern.contains('*'))
        .any(|pattern| Selector::pattern_matches(pattern, class))
}

impl Context<'_> {
    /// The Cluster's variables, then a group's overrides, and `builtin`.
    fn inline_variables(&self, group: &Group) -> Result<Variables, Exceeded> {
        let mut variables = Variables::new();
        let mut builtin = Map::new();
        for group in [&Group::Cluster, group] {
            for variable in self.values(group, INLINE) {
                variables.insert(variable.name.clone(), self.budget.copy(&variable.value)?);
            }
            if let Some(builtins) = self.builtins(group) {
                builtin.insert(builtins.scope.to_owned(), builtins.value.clone());
            }
        }
        let builtin = Value::Object(builtin);
        self.budget.keep(capi_budget::weight(&builtin))?;
        variables.insert("builtin".into(), builtin);
        Ok(variables)
    }
}

fn not_boolean_warning(reason: &str) -> Diagnostic {
    let message = format!("{reason}, which is not a boolean, so the patch is off");
    let help = "to test whether a variable is set, write `{{ if .name }}true{{ end }}`";
    Code::ConditionNotBoolean
        .warning(message)
        .help(help.to_owned())
        .with_subject("")
}

/// Whether a Go template's `if` would take this for false. Such a value needs no warning: `and` returns its first empty
/// operand, and the patch is then off just as its author meant.
fn is_false_in_go(value: &Value) -> bool {
    const EMPTY_MAP: &str = "map[]";
    value == false || value.as_f64() == Some(0.0) || is_hollow(value) || value == EMPTY_MAP
}

/// What a template printed, read as YAML.
struct Output {
    value: Value,
    notes: Vec<Note>,
    repeated_keys: Vec<RepeatedKey>,
}

impl Output {
    /// `target` is the path that the value is written to.
    fn warnings(&self, target: &str, budget: &Budget) -> Result<Vec<Diagnostic>, Exceeded> {
        // The warning for each note prints the whole value.
        for _ in &self.notes {
            budget.keep(RECORD_BYTES)?;
            budget.read(capi_budget::weight(&self.value))?;
        }
        let mut warnings = Vec::new();
        for note in &self.notes {
            if let Some(warning) = note_warning(note, &self.value, target) {
                warnings.push(warning);
            }
        }
        for repeated in &self.repeated_keys {
            budget.keep(RECORD_BYTES + target.len())?;
            warnings.push(repeated_key_warning(repeated, target));
        }
        Ok(warnings)
    }
}

fn evaluate(
    template: &Template,
    variables: &Variables,
    budget: &Budget,
) -> Result<Output, Diagnostic> {
    let rendered = template
        .render(variables, budget)
        .map_err(|error| Code::PatchFailed.error(error.to_string()))?;
    let root = capi_yaml::root_within(&rendered.text, budget).map_err(|error| {
        let place = describe_line(&rendered.text, error.offset);
        Code::PatchFailed.error(format!(
            "what it prints is not valid YAML: {error}, {place}"
        ))
    })?;
    Ok(Output {
        value: root.value,
        notes: rendered.notes,
        repeated_keys: root.repeated_keys,
    })
}

/// Quotes the line of a template's output that holds the byte at `offset`.
fn describe_line(output: &str, offset: usize) -> String {
    let before = output.bytes().take(offset);
    let index = before.filter(|&byte| byte == b'\n').count();
    let line = output.lines().nth(index).unwrap_or_default();
    let line = excerpt(&Value::from(line));
    format!("in line {} of the output: {line}", index + 1)
}

fn repeated_key_warning(repeated: &RepeatedKey, path: &str) -> Diagnostic {
    let message = format!(
        "the template for {path} prints the key {} twice, and only the last one counts",
        field_path(&repeated.pointer)
    );
    Code::DuplicateKey.warning(message)
}

fn note_warning(note: &Note, value: &Value, path: &str) -> Option<Diagnostic> {
    match note {
        Note::CollectionPrinted { expression } => {
            let message = format!(
                "`{expression}` prints a list or map as text in Go's own format, so {path} gets {}",
                excerpt(value)
            );
            let help = "pipe it through toJson, or use valueFrom.variable";
            let warning = Code::CollectionPrinted
                .warning(message)
                .help(help.to_owned());
            Some(warning.with_subject(format!("{expression} {path}")))
        }
        Note::NoValue { expression } => {
            // The text may have been printed into a YAML comment, where it does no harm.
            if !value.to_string().contains(NO_VALUE) {
                return None;
            }
            let message =
                format!("`{expression}` is not set, so the text {NO_VALUE} is written to {path}");
            let help = "give the variable a default, or guard it with `if` or enabledIf";
            let warning = Code::NoValue.warning(message).help(help.to_owned());
            Some(warning.with_subject(format!("{expression} {path}")))
        }
    }
}
