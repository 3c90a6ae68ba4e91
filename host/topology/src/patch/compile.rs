//! Checks a class's patches as its webhook does, and parses their templates once.

use capi_template::Template;
use serde_json::Value;

use super::overrides::Reads;
use crate::{
    Code, Diagnostic, WorkerKind,
    api::{self, ClassSpec, External, JsonPatch, PatchSpec, Selector, TemplateRef},
    diagnostic::{Report, some_of, suggestion},
    variables::{INLINE, builtins, path, unset::never_set},
};

pub(crate) struct Patch {
    pub(crate) name: String,
    pub(crate) pointer: String,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Inline {
        enabled_if: Option<Template>,
        definitions: Vec<Definition>,
    },
    External(External),
    /// Left out at the user's request.
    Skipped,
}

pub(crate) struct Definition {
    pub(super) selector: Selector,
    pub(super) steps: Vec<Step>,
    /// For the templates that it selects, with what the patch's condition reads.
    pub(super) reads: Reads,
}

/// One entry of `jsonPatches`.
pub(super) struct Step {
    pub(super) pointer: String,
    pub(super) path: String,
    pub(super) verb: Verb,
}

impl Step {
    /// Where its value is written.
    pub(super) fn source_pointer(&self) -> String {
        let field = match &self.verb {
            Verb::Add(source) | Verb::Replace(source) => match source {
                Source::Literal(_) => "/value",
                Source::Variable(_) => "/valueFrom/variable",
                Source::Template(_) => "/valueFrom/template",
            },
            Verb::Remove => "",
        };
        format!("{}{field}", self.pointer)
    }
}

pub(super) enum Verb {
    Add(Source),
    Replace(Source),
    Remove,
}

pub(super) enum Source {
    Literal(Value),
    Variable(String),
    Template(Template),
}

/// One patch for each in the class. Where there are errors, the parts at fault are left out.
pub(crate) fn compile(spec: &ClassSpec, skipped: &[String], report: &mut Report<'_>) -> Vec<Patch> {
    let mut patches = Vec::new();
    for (index, written) in spec.patches.iter().enumerate() {
        let (name, pointer) = (written.name.clone(), format!("/spec/patches/{index}"));
        let mut compiler = Compiler {
            spec,
            name: &name,
            scopes: Vec::new(),
            report,
        };
        if name == INLINE {
            compiler.error(
                format!("{pointer}/name"),
                "this name is reserved for the class's own variables",
            );
        }
        if spec.patches[..index]
            .iter()
            .any(|earlier| earlier.name == name)
        {
            compiler.error(
                format!("{pointer}/name"),
                "an earlier patch has the same name",
            );
        }
        let body = compiler.body(written, &pointer);
        patches.push(Patch {
            body: if skipped.contains(&name) {
                Body::Skipped
            } else {
                body
            },
            name,
            pointer,
        });
    }
    patches
}

struct Compiler<'a, 'r> {
    spec: &'a ClassSpec,
    name: &'a str,
    /// The keys of `builtin` that the template at hand can see.
    scopes: Vec<&'static str>,
    report: &'a mut Report<'r>,
}

impl Compiler<'_, '_> {
    fn add(&mut self, pointer: String, diagnostic: Diagnostic) {
        self.report
            .add(pointer, diagnostic.led_by(": ").of_patch(self.name));
    }

    fn error(&mut self, pointer: String, message: impl Into<String>) {
        self.add(pointer, Code::InvalidPatch.error(message));
    }

    fn body(&mut self, patch: &PatchSpec, at: &str) -> Body {
        self.scopes = patch
            .definitions
            .iter()
            .flat_map(|definition| scopes(&definition.selector))
            .collect();
        let enabled_if = patch
            .enabled_if
            .as_ref()
            .and_then(|source| self.template(source, format!("{at}/enabledIf")));
        if patch.definitions.is_empty() == patch.external.is_none() {
            self.error(
                at.to_owned(),
                "it needs exactly one of definitions and external",
            );
        }
        let Some(external) = &patch.external else {
            let definitions = patch.definitions.iter().enumerate();
            let definitions = definitions.map(|(index, written)| {
                let at = format!("{at}/definitions/{index}");
                self.definition(written, enabled_if.as_ref(), &at)
            });
            return Body::Inline {
                definitions: definitions.collect(),
                enabled_if,
            };
        };
        if external.generate_patches_extension.is_none() {
            let message = "Cluster API fails on an external patch without generatePatchesExtension";
            let code = if external.validate_topology_extension.is_some() {
                Code::FailsLater
            } else {
                Code::InvalidPatch
            };
            let help = "name one, such as generate.wasm, even if it only validates";
            self.add(
                format!("{at}/external"),
                code.error(message).help(help.to_owned()),
            );
        }
        if patch.enabled_if.is_some() {
            let message = "Cluster API ignores enabledIf on an external patch, so it always runs";
            self.add(
                format!("{at}/enabledIf"),
                Code::IgnoredCondition.warning(message),
            );
        }
        Body::External(external.clone())
    }

    fn definition(
        &mut self,
        written: &api::Definition,
        enabled_if: Option<&Template>,
        at: &str,
    ) -> Definition {
        self.scopes = scopes(&written.selector).collect();
        self.check_selector(&written.selector, &format!("{at}/selector/matchResources"));
        let steps = written.json_patches.iter().enumerate();
        let steps =
            steps.filter_map(|(index, step)| self.step(step, format!("{at}/jsonPatches/{index}")));
        let steps: Vec<Step> = steps.collect();

        let mut reads = Reads::nothing();
        if let Some(condition) = enabled_if {
            reads.add(condition.top_level_keys());
        }
        for step in &steps {
            if let Verb::Add(source) | Verb::Replace(source) = &step.verb {
                reads.add_source(source);
            }
        }
        Definition {
            steps,
            reads,
            selector: written.selector.clone(),
        }
    }

    fn step(&mut self, written: &JsonPatch, pointer: String) -> Option<Step> {
        let JsonPatch { op, path, .. } = written;
        if !path.starts_with("/spec") {
            self.error(
                format!("{pointer}/path"),
                format!("the path {path:?} must start with \"/spec\""),
            );
        }
        if path
            .split('/')
            .filter_map(|token| token.parse::<i64>().ok())
            .any(|index| index != 0 || op != "add")
        {
            let message = format!(
                "cannot {op} {path}: an inline patch cannot reach a list entry by its index"
            );
            let help = "it can only add at 0 (prepend) or - (append); replace the whole list, or use a module";
            self.add(
                format!("{pointer}/path"),
                Code::InvalidPatch.error(message).help(help.to_owned()),
            );
        }
        let verb = match op.as_str() {
            "add" => Verb::Add(self.source(written, &pointer)?),
            "replace" => Verb::Replace(self.source(written, &pointer)?),
            "remove" => Verb::Remove,
            _ => {
                self.error(
                    format!("{pointer}/op"),
                    format!("op must be add, replace or remove, not {op:?}"),
                );
                return None;
            }
        };
        Some(Step {
            pointer,
            path: path.clone(),
            verb,
        })
    }

    fn source(&mut self, written: &JsonPatch, at: &str) -> Option<Source> {
        match (
            &written.value,
            written
                .value_from
                .as_ref()
                .map(|from| (&from.variable, &from.template)),
        ) {
            (Some(value), None) => return Some(Source::Literal(value.clone())),
            (None, Some((Some(variable), None))) => {
                return self.variable(variable, format!("{at}/valueFrom/variable"));
            }
            (None, Some((None, Some(source)))) => {
                return self
                    .template(source, format!("{at}/valueFrom/template"))
                    .map(Source::Template);
            }
            _ => {}
        }
        self.error(
            at.to_owned(),
            format!(
                "{} needs exactly one of value, valueFrom.variable and valueFrom.template",
                written.op
            ),
        );
        None
    }

    fn variable(&mut self, variable: &str, at: String) -> Option<Source> {
        let (wanted, known, what) = match variable.starts_with("builtin.") {
            true => (
                variable,
                builtins::paths(),
                "a builtin that valueFrom.variable can name",
            ),
            false => (
                path::root(variable),
                self.spec.variables.iter().map(|v| v.name.clone()).collect(),
                "in the class's spec.variables",
            ),
        };
        if known.iter().any(|name| name == wanted) {
            return Some(Source::Variable(variable.to_owned()));
        }
        let help = suggestion(wanted, known.iter().map(String::as_str));
        self.add(
            at,
            Code::InvalidPatch
                .error(format!("the variable {wanted:?} is not {what}"))
                .help(help),
        );
        None
    }

    fn template(&mut self, source: &str, at: String) -> Option<Template> {
        let template = Template::parse(source)
            .map_err(|error| self.error(at.clone(), format!("invalid template: {error}")));
        // An external patch has no scopes, and its condition is never read.
        for path in template
            .iter()
            .filter(|_| !self.scopes.is_empty())
            .flat_map(Template::reads)
            .collect::<Vec<_>>()
        {
            never_set(&path, &self.spec.variables, &self.scopes)
                .into_iter()
                .for_each(|it| self.add(at.clone(), it));
        }
        template.ok()
    }

    fn check_selector(&mut self, selector: &Selector, at: &str) {
        let (spec, resources) = (self.spec, &selector.match_resources);
        let mut targets = Vec::new();
        if resources.infrastructure_cluster {
            targets.push((
                format!("{at}/infrastructureCluster"),
                vec![&spec.infrastructure.template_ref],
            ));
        }
        if resources.control_plane {
            let templates = [&spec.control_plane.template_ref]
                .into_iter()
                .chain(spec.machine_template());
            targets.push((format!("{at}/controlPlane"), templates.collect()));
        }
        let mut selects = !targets.is_empty();
        for kind in WorkerKind::ALL {
            for (index, pattern) in selector.class_patterns(kind).iter().enumerate() {
                selects = true;
                let at = format!("{at}/{}Class/names/{index}", kind.singular());
                match worker_templates(spec, kind, pattern) {
                    Ok(templates) => targets.push((at, templates)),
                    Err(error) => self.add(at, error),
                }
            }
        }
        if !selects {
            self.error(
                at.to_owned(),
                "the selector has nothing in matchResources turned on",
            );
        }
        for (at, templates) in targets
            .into_iter()
            .filter(|(_, templates)| !templates.iter().any(|t| selector.matches_type(t)))
        {
            let mut types: Vec<String> = templates
                .iter()
                .map(|t| format!("{} ({})", t.kind, t.api_version))
                .collect();
            types.sort();
            types.dedup();
            let Selector {
                kind, api_version, ..
            } = selector;
            let message =
                format!("the selector matches nothing: no {kind} ({api_version}) is there");
            self.add(
                at,
                Code::InvalidPatch
                    .error(message)
                    .help(format!("there is: {}", some_of(&types))),
            );
        }
    }
}

fn scopes(selector: &Selector) -> impl Iterator<Item = &'static str> {
    let workers = WorkerKind::ALL
        .into_iter()
        .filter(|kind| !selector.class_patterns(*kind).is_empty());
    let control_plane = selector
        .match_resources
        .control_plane
        .then_some("controlPlane");
    workers
        .map(WorkerKind::singular)
        .chain(control_plane)
        .chain(["cluster"])
}

fn worker_templates<'a>(
    spec: &'a ClassSpec,
    kind: WorkerKind,
    pattern: &str,
) -> Result<Vec<&'a TemplateRef>, Diagnostic> {
    if pattern.contains('*') {
        let inner = pattern
            .strip_prefix('*')
            .or(pattern.strip_suffix('*'))
            .unwrap_or(pattern);
        if inner.contains('*')
            || !capi_kinds::label_violations(&pattern.replace('*', "a"), "").is_empty()
        {
            let message =
                format!("{pattern:?} must be a valid name with one \"*\", at its start or its end");
            return Err(Code::InvalidPatch.error(message));
        }
    }
    let classes = spec.workers.of(kind);
    let matching = classes
        .iter()
        .filter(|class| Selector::pattern_matches(pattern, &class.class));
    let templates: Vec<_> = matching
        .flat_map(|class| {
            [
                &class.bootstrap.template_ref,
                &class.infrastructure.template_ref,
            ]
        })
        .collect();
    if templates.is_empty() {
        let message = format!(
            "the selector matches nothing: no {} class is named {pattern:?}",
            kind.kind()
        );
        let help = suggestion(pattern, classes.iter().map(|class| class.class.as_str()));
        return Err(Code::InvalidPatch.error(message).help(help));
    }
    Ok(templates)
}
