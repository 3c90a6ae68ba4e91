//! Inline patches: selectors, `enabledIf`, and values from variables and templates.

use std::collections::{BTreeMap, btree_map::Entry};

use capi_budget::{Budget, Exceeded};
use capi_template::{Note, Template};
use capi_yaml::RepeatedKey;
use serde_json::{Map, Value};

use super::{
    Operation, Patch, Pipeline, Skip,
    compile::{Definition, Source, Step, Verb},
    pipeline::Context,
};
use crate::{
    Cluster, Code, Diagnostic, Group, Severity, Slot, WorkerKind,
    api::Selector,
    blueprint,
    json::{excerpt, field_path, is_hollow},
    variables::{INLINE, path},
};

const NO_VALUE: &str = "<no value>";

/// The note of who made an edit or skipped a template.
const RECORD_BYTES: usize = 256;

type Variables = Map<String, Value>;

impl Pipeline<'_> {
    pub(super) fn run_inline(
        &mut self,
        patch: &Patch,
        enabled_if: Option<&Template>,
        definitions: &[Definition],
        variables: &mut BTreeMap<Group, Variables>,
    ) -> Result<(), Exceeded> {
        let (context, mut matched) = (&self.context, false);
        let budget = &context.budget;
        for item in self.items.iter_mut().filter(|item| !item.is_broken) {
            budget.work(
                definitions
                    .iter()
                    .map(|definition| {
                        1 + WorkerKind::ALL
                            .map(|kind| definition.selector.class_patterns(kind).len())
                            .iter()
                            .sum::<usize>()
                    })
                    .sum(),
            )?;
            let matching: Vec<&Definition> = definitions
                .iter()
                .filter(|d| selects(&d.selector, context.cluster, &item.slot, item.source))
                .collect();
            if matching.is_empty() {
                continue;
            }
            matched = true;
            let variables = match variables.entry(item.slot.group.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(context.inline_variables(&item.slot.group)?),
            };

            if let Some(condition) = enabled_if {
                let author = context.author(patch, &format!("{}/enabledIf", patch.pointer));
                let (reason, problem) = reason_to_skip(condition, variables, budget);
                budget.keep(RECORD_BYTES)?;
                item.is_broken = problem
                    .as_ref()
                    .is_some_and(|problem| problem.severity == Severity::Error);
                self.diagnostics
                    .extend(problem.map(|problem| item.blame(&author, problem)));
                if let Some(reason) = reason {
                    self.skips.push(Skip {
                        author,
                        slot: Some(item.slot.clone()),
                        reason,
                    });
                    continue;
                }
            }

            for definition in matching {
                let mut operations = Vec::new();
                for step in &definition.steps {
                    budget.keep(RECORD_BYTES + step.path.len())?;
                    let author = context.author(patch, &step.pointer);
                    let at_source = |problem: Diagnostic| {
                        problem.at(&author.location.object, step.source_pointer())
                    };
                    match operation(step, variables, budget) {
                        Ok((operation, warnings)) => {
                            let warnings = warnings
                                .into_iter()
                                .map(|warning| (author.clone(), at_source(warning)));
                            item.doubts.extend(warnings);
                            operations.push((author, operation));
                        }
                        Err(error) => self.diagnostics.push(item.blame(&author, at_source(error))),
                    }
                }
                item.is_broken |= operations.len() < definition.steps.len();
                if !item.is_broken {
                    item.apply(operations, &mut self.diagnostics);
                }
            }
        }
        if !matched {
            self.skip(
                patch,
                "its selectors match none of this Cluster's templates",
            );
        }
        Ok(())
    }
}

pub(super) fn selects(
    selector: &Selector,
    cluster: &Cluster,
    slot: &Slot,
    source: &blueprint::Template,
) -> bool {
    selector.matches_type(&source.reference)
        && match &slot.group {
            Group::Cluster => false,
            Group::Infrastructure => selector.match_resources.infrastructure_cluster,
            Group::ControlPlane => selector.match_resources.control_plane,
            group @ Group::Worker(kind, _) => cluster.topology_of(group).is_some_and(|worker| {
                // Cluster API compares a whole name with the class as JSON text, where Go escapes these.
                let is_escaped = worker.class.contains(['<', '>', '&']);
                let mut patterns = selector
                    .class_patterns(*kind)
                    .iter()
                    .filter(|p| !is_escaped || p.contains('*'));
                patterns.any(|pattern| Selector::pattern_matches(pattern, &worker.class))
            }),
        }
}

impl Context<'_> {
    fn inline_variables(&self, group: &Group) -> Result<Variables, Exceeded> {
        let values = self
            .values(&Group::Cluster, INLINE)
            .chain(self.values(group, INLINE));
        let mut variables: Variables = values
            .map(|value| Ok((value.name.clone(), self.budget.copy(&value.value)?)))
            .collect::<Result<_, _>>()?;
        let builtins = [&Group::Cluster, group]
            .into_iter()
            .filter_map(|group| self.builtins(group).cloned());
        variables.insert("builtin".into(), builtins.collect());
        self.budget
            .keep(capi_budget::weight(&variables["builtin"]))?;
        Ok(variables)
    }
}

/// Only `true` enables a patch. Also returns what is wrong or suspect about the condition.
fn reason_to_skip(
    condition: &Template,
    variables: &Variables,
    budget: &Budget,
) -> (Option<String>, Option<Diagnostic>) {
    let value = match evaluate(condition, variables, budget) {
        Ok(output) => output.value,
        Err(error) => {
            return (
                Some("enabledIf failed".into()),
                Some(error.led_by("enabledIf: ")),
            );
        }
    };
    if value == true {
        return (None, None);
    }
    if value.is_null() || value == NO_VALUE || value == "" {
        return (Some("enabledIf gave nothing".into()), None);
    }
    let reason = format!("enabledIf gave {}", excerpt(&value));
    if is_false_in_go(&value) {
        return (Some(reason), None);
    }
    let warning = Code::ConditionNotBoolean
        .warning(format!(
            "{reason}, which is not a boolean, so the patch is off"
        ))
        .on("");
    let help = "to test whether a variable is set, write `{{ if .name }}true{{ end }}`";
    (Some(reason), Some(warning.help(help.to_owned())))
}

/// `and` returns its first empty operand, and the patch is then off just as its author meant.
fn is_false_in_go(value: &Value) -> bool {
    const EMPTY_MAP: &str = "map[]";
    value == false || value.as_f64() == Some(0.0) || is_hollow(value) || value == EMPTY_MAP
}

/// With warnings about what its template printed.
fn operation(
    step: &Step,
    variables: &Variables,
    budget: &Budget,
) -> Result<(Operation, Vec<Diagnostic>), Diagnostic> {
    let (path, mut warnings) = (step.path.clone(), Vec::new());
    let mut value = |source: &Source| -> Result<Value, Diagnostic> {
        match source {
            Source::Literal(value) => Ok(budget.copy(value)?),
            Source::Variable(variable) => Ok(budget.copy(path::look_up(variables, variable)?)?),
            Source::Template(template) => {
                let failed = |error: Diagnostic| {
                    error.led_by(format_args!("the template for {} fails: ", step.path))
                };
                let Output {
                    value,
                    notes,
                    repeated_keys,
                } = evaluate(template, variables, budget).map_err(failed)?;
                // A warning prints the value.
                notes.iter().try_for_each(|_| {
                    budget
                        .keep(RECORD_BYTES)
                        .and(budget.read(capi_budget::weight(&value)))
                })?;
                warnings.extend(
                    notes
                        .iter()
                        .filter_map(|note| warning(note, &value, &step.path)),
                );
                for repeated in &repeated_keys {
                    budget.keep(RECORD_BYTES + step.path.len())?;
                    warnings.push(repeated_key_warning(repeated, &step.path));
                }
                Ok(value)
            }
        }
    };
    let operation = match &step.verb {
        Verb::Add(source) => Operation::Add {
            value: value(source)?,
            path,
        },
        Verb::Replace(source) => Operation::Replace {
            value: value(source)?,
            path,
        },
        Verb::Remove => Operation::Remove { path },
    };
    Ok((operation, warnings))
}

/// What a template printed, read as YAML.
struct Output {
    value: Value,
    notes: Vec<Note>,
    repeated_keys: Vec<RepeatedKey>,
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
        let line = rendered
            .text
            .bytes()
            .take(error.offset)
            .filter(|&byte| byte == b'\n')
            .count();
        let text = excerpt(&rendered.text.lines().nth(line).unwrap_or_default().into());
        let place = format!("in line {} of the output: {text}", line + 1);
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

fn repeated_key_warning(repeated: &RepeatedKey, path: &str) -> Diagnostic {
    let message = format!(
        "the template for {path} prints the key {} twice, and only the last one counts",
        field_path(&repeated.pointer)
    );
    Code::DuplicateKey.warning(message)
}

fn warning(note: &Note, value: &Value, path: &str) -> Option<Diagnostic> {
    let (code, message, help) = match note {
        Note::CollectionPrinted { expression } => (
            Code::CollectionPrinted,
            format!(
                "`{expression}` prints a list or map as text in Go's own format, so {path} gets {}",
                excerpt(value)
            ),
            "pipe it through toJson, or use valueFrom.variable",
        ),
        // It may have landed in a YAML comment.
        Note::NoValue { .. } if !value.to_string().contains(NO_VALUE) => return None,
        Note::NoValue { expression } => (
            Code::NoValue,
            format!("`{expression}` is not set, so the text {NO_VALUE} is written to {path}"),
            "give the variable a default, or guard it with `if` or enabledIf",
        ),
    };
    let (Note::CollectionPrinted { expression } | Note::NoValue { expression }) = note;
    Some(
        code.warning(message)
            .help(help.to_owned())
            .on(format!("{expression} {path}")),
    )
}
