//! Checks a class's patches as its webhook does, and parses their templates once.

use capi_template::Template;
use serde_json::Value;

use super::overrides::Reads;
use crate::{
    Code, Diagnostic, WorkerKind,
    api::{ClassSpec, External, JsonPatch, PatchDefinition, PatchSpec, Selector, TemplateRef},
    diagnostic::{Report, some_of, suggestion},
    variables::{INLINE, builtins, path, unset::never_set},
};

/// One entry of a class's `patches`.
pub(crate) struct Patch {
    pub(crate) name: String,
    /// Where it is in the class.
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

/// One entry of an inline patch's `definitions`.
pub(crate) struct Definition {
    pub(super) selector: Selector,
    pub(super) operations: Vec<InlineOperation>,
    /// The variables that its operations and the patch's `enabledIf` may read.
    pub(super) reads: Reads,
}

/// One entry of `jsonPatches`.
pub(super) struct InlineOperation {
    /// Where it is in the class.
    pub(super) pointer: String,
    pub(super) path: String,
    pub(super) verb: Verb,
}

impl InlineOperation {
    /// The pointer to the field of the class that gives its value.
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

/// Where an operation takes its value from.
pub(super) enum Source {
    Literal(Value),
    Variable(String),
    Template(Template),
}

/// One patch for each in the class. Where there are errors, the parts at fault are left out.
pub(crate) fn compile(spec: &ClassSpec, skipped: &[String], report: &mut Report<'_>) -> Vec<Patch> {
    let mut patches = Vec::new();
    for (index, written) in spec.patches.iter().enumerate() {
        let name = &written.name;
        let pointer = format!("/spec/patches/{index}");
        let mut compiler = Compiler { spec, name, report };
        compiler.check_name(&spec.patches[..index], &format!("{pointer}/name"));
        // A patch that is skipped is checked all the same.
        let mut body = compiler.body(written, &pointer);
        if skipped.contains(name) {
            body = Body::Skipped;
        }
        patches.push(Patch {
            name: name.clone(),
            pointer,
            body,
        });
    }
    patches
}

/// Compiles one patch. In its methods, `at` is the pointer to the part of the class at hand, and `scopes` are the keys
/// of `builtin` that a Go template there can see.
struct Compiler<'a, 'r> {
    spec: &'a ClassSpec,
    name: &'a str,
    report: &'a mut Report<'r>,
}

/// One of the things that a selector's `matchResources` turns on, with the templates that the class has there.
struct Target<'a> {
    pointer: String,
    templates: Vec<&'a TemplateRef>,
}

impl Compiler<'_, '_> {
    fn add(&mut self, at: &str, diagnostic: Diagnostic) {
        self.report
            .add(at, diagnostic.led_by(": ").of_patch(self.name));
    }

    fn error(&mut self, at: &str, message: impl Into<String>) {
        self.add(at, Code::InvalidPatch.error(message));
    }

    fn check_name(&mut self, earlier: &[PatchSpec], at: &str) {
        if self.name == INLINE {
            self.error(at, "this name is reserved for the class's own variables");
        }
        if earlier.iter().any(|patch| patch.name == self.name) {
            self.error(at, "an earlier patch has the same name");
        }
    }

    fn body(&mut self, patch: &PatchSpec, at: &str) -> Body {
        let mut enabled_if = None;
        if let Some(source) = &patch.enabled_if {
            let mut scopes = Vec::new();
            for definition in &patch.definitions {
                scopes.extend(scopes_of(&definition.selector));
            }
            enabled_if = self.template(source, &scopes, &format!("{at}/enabledIf"));
        }
        let is_inline = !patch.definitions.is_empty();
        if is_inline == patch.external.is_some() {
            self.error(at, "it needs exactly one of definitions and external");
        }
        if let Some(external) = &patch.external {
            self.check_external(patch, external, at);
            return Body::External(external.clone());
        }

        let mut definitions = Vec::new();
        for (index, written) in patch.definitions.iter().enumerate() {
            let at = format!("{at}/definitions/{index}");
            definitions.push(self.definition(written, enabled_if.as_ref(), &at));
        }
        Body::Inline {
            enabled_if,
            definitions,
        }
    }

    fn check_external(&mut self, patch: &PatchSpec, external: &External, at: &str) {
        if external.generate_patches_extension.is_none() {
            // The webhook admits a patch that only validates, but the controller then fails on it.
            let code = if external.validate_topology_extension.is_some() {
                Code::FailsLater
            } else {
                Code::InvalidPatch
            };
            let message = "Cluster API fails on an external patch without generatePatchesExtension";
            let help = "name one, such as generate.wasm, even if it only validates";
            let error = code.error(message).help(help.to_owned());
            self.add(&format!("{at}/external"), error);
        }
        if patch.enabled_if.is_some() {
            let message = "Cluster API ignores enabledIf on an external patch, so it always runs";
            let warning = Code::IgnoredCondition.warning(message);
            self.add(&format!("{at}/enabledIf"), warning);
        }
    }

    fn definition(
        &mut self,
        written: &PatchDefinition,
        enabled_if: Option<&Template>,
        at: &str,
    ) -> Definition {
        self.check_selector(&written.selector, &format!("{at}/selector/matchResources"));
        let scopes = scopes_of(&written.selector);
        let mut operations = Vec::new();
        for (index, json_patch) in written.json_patches.iter().enumerate() {
            let at = format!("{at}/jsonPatches/{index}");
            if let Some(operation) = self.operation(json_patch, &scopes, &at) {
                operations.push(operation);
            }
        }

        let mut reads = Reads::nothing();
        if let Some(condition) = enabled_if {
            reads.add_template(condition);
        }
        for operation in &operations {
            if let Verb::Add(source) | Verb::Replace(source) = &operation.verb {
                reads.add_source(source);
            }
        }
        Definition {
            selector: written.selector.clone(),
            operations,
            reads,
        }
    }

    fn operation(
        &mut self,
        written: &JsonPatch,
        scopes: &[&str],
        at: &str,
    ) -> Option<InlineOperation> {
        self.check_path(written, &format!("{at}/path"));
        let verb = match written.op.as_str() {
            "add" => Verb::Add(self.source(written, scopes, at)?),
            "replace" => Verb::Replace(self.source(written, scopes, at)?),
            "remove" => Verb::Remove,
            op => {
                let message = format!("op must be add, replace or remove, not {op:?}");
                self.error(&format!("{at}/op"), message);
                return None;
            }
        };
        Some(InlineOperation {
            pointer: at.to_owned(),
            path: written.path.clone(),
            verb,
        })
    }

    fn check_path(&mut self, written: &JsonPatch, at: &str) {
        let JsonPatch { op, path, .. } = written;
        if !path.starts_with("/spec") {
            self.error(at, format!("the path {path:?} must start with \"/spec\""));
        }
        let mut indexes = path
            .split('/')
            .filter_map(|token| token.parse::<i64>().ok());
        if indexes.any(|index| index != 0 || op != "add") {
            let message = format!(
                "cannot {op} {path}: an inline patch cannot reach a list entry by its index"
            );
            let help = "it can only add at 0 (prepend) or - (append); replace the whole list, or use a module";
            self.add(at, Code::InvalidPatch.error(message).help(help.to_owned()));
        }
    }

    fn source(&mut self, written: &JsonPatch, scopes: &[&str], at: &str) -> Option<Source> {
        match (&written.value, &written.value_from) {
            (Some(value), None) => return Some(Source::Literal(value.clone())),
            (None, Some(from)) => match (&from.variable, &from.template) {
                (Some(variable), None) => {
                    return self.variable(variable, &format!("{at}/valueFrom/variable"));
                }
                (None, Some(source)) => {
                    let at = format!("{at}/valueFrom/template");
                    return self.template(source, scopes, &at).map(Source::Template);
                }
                _ => {}
            },
            _ => {}
        }
        let op = &written.op;
        let message =
            format!("{op} needs exactly one of value, valueFrom.variable and valueFrom.template");
        self.error(at, message);
        None
    }

    fn variable(&mut self, variable: &str, at: &str) -> Option<Source> {
        // The webhook checks the whole path of a builtin, but only the name of any other variable.
        if variable.starts_with("builtin.") {
            let expectation = "a builtin that valueFrom.variable can name";
            self.require_known(variable, &builtins::paths(), expectation, at)?;
        } else {
            let declared = &self.spec.variables;
            let names: Vec<String> = declared.iter().map(|it| it.name.clone()).collect();
            let expectation = "in the class's spec.variables";
            self.require_known(path::root(variable), &names, expectation, at)?;
        }
        Some(Source::Variable(variable.to_owned()))
    }

    /// Reports an error and returns `None` unless `name` is among `known`, which `expectation` describes.
    fn require_known(
        &mut self,
        name: &str,
        known: &[String],
        expectation: &str,
        at: &str,
    ) -> Option<()> {
        if known.iter().any(|it| it == name) {
            return Some(());
        }
        let message = format!("the variable {name:?} is not {expectation}");
        let help = suggestion(name, known.iter().map(String::as_str));
        self.add(at, Code::InvalidPatch.error(message).help(help));
        None
    }

    fn template(&mut self, source: &str, scopes: &[&str], at: &str) -> Option<Template> {
        let template = match Template::parse(source) {
            Ok(template) => template,
            Err(error) => {
                self.error(at, format!("invalid template: {error}"));
                return None;
            }
        };
        // Only the `enabledIf` of an external patch has no scopes. It is never evaluated, so what it reads is harmless.
        if !scopes.is_empty() {
            for path in template.reads() {
                if let Some(warning) = never_set(&path, &self.spec.variables, scopes) {
                    self.add(at, warning);
                }
            }
        }
        Some(template)
    }

    /// Each thing that a selector turns on must have a template of the selector's kind and API version.
    fn check_selector(&mut self, selector: &Selector, at: &str) {
        let spec = self.spec;
        let mut targets = Vec::new();
        if selector.match_resources.infrastructure_cluster {
            targets.push(Target {
                pointer: format!("{at}/infrastructureCluster"),
                templates: vec![&spec.infrastructure.template_ref],
            });
        }
        if selector.match_resources.control_plane {
            let mut templates = vec![&spec.control_plane.template_ref];
            if let Some(machine_template) = spec.machine_template() {
                templates.push(machine_template);
            }
            let pointer = format!("{at}/controlPlane");
            targets.push(Target { pointer, templates });
        }
        let mut selects_something = !targets.is_empty();
        for kind in WorkerKind::ALL {
            for (index, pattern) in selector.class_patterns(kind).iter().enumerate() {
                selects_something = true;
                let pointer = format!("{at}/{}Class/names/{index}", kind.singular());
                match worker_templates(spec, kind, pattern) {
                    Ok(templates) => targets.push(Target { pointer, templates }),
                    Err(error) => self.add(&pointer, error),
                }
            }
        }

        if !selects_something {
            self.error(at, "the selector has nothing in matchResources turned on");
        }
        for target in &targets {
            self.check_target(selector, target);
        }
    }

    fn check_target(&mut self, selector: &Selector, target: &Target<'_>) {
        if target.templates.iter().any(|it| selector.matches_type(it)) {
            return;
        }
        // A reference that is missing has an error of its own, and might have matched.
        if target.templates.iter().any(|it| it.kind.is_empty()) {
            return;
        }
        let mut types = Vec::new();
        for template in &target.templates {
            types.push(format!("{} ({})", template.kind, template.api_version));
        }
        types.sort();
        types.dedup();
        let message = format!(
            "the selector matches nothing: no {} ({}) is there",
            selector.kind, selector.api_version
        );
        let help = format!("there is: {}", some_of(&types));
        self.add(
            &target.pointer,
            Code::InvalidPatch.error(message).help(help),
        );
    }
}

/// The keys of `builtin` that the templates which a selector matches can have.
fn scopes_of(selector: &Selector) -> Vec<&'static str> {
    let mut scopes = vec!["cluster"];
    if selector.match_resources.control_plane {
        scopes.push("controlPlane");
    }
    for kind in WorkerKind::ALL {
        if !selector.class_patterns(kind).is_empty() {
            scopes.push(kind.singular());
        }
    }
    scopes
}

/// The templates of the worker classes whose names match a pattern. It is an error if there are none.
fn worker_templates<'a>(
    spec: &'a ClassSpec,
    kind: WorkerKind,
    pattern: &str,
) -> Result<Vec<&'a TemplateRef>, Diagnostic> {
    if pattern.contains('*') && !is_valid_wildcard(pattern) {
        let message =
            format!("{pattern:?} must be a valid name with one \"*\", at its start or its end");
        return Err(Code::InvalidPatch.error(message));
    }
    let classes = spec.workers.of(kind);
    let mut templates = Vec::new();
    for class in classes {
        if Selector::pattern_matches(pattern, &class.class) {
            templates.push(&class.bootstrap.template_ref);
            templates.push(&class.infrastructure.template_ref);
        }
    }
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

fn is_valid_wildcard(pattern: &str) -> bool {
    let has_one_star = pattern.matches('*').count() == 1;
    let is_at_an_end = pattern.starts_with('*') || pattern.ends_with('*');
    let sample_name = pattern.replace('*', "a");
    has_one_star && is_at_an_end && capi_kinds::label_violations(&sample_name, "").is_empty()
}
