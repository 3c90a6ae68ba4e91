//! A class without errors, together with its templates: everything that is the same for all its Clusters.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_kinds::kubeadm;
use capi_schema::{Schema, Violation, ViolationKind};
use serde_json::{Value, json};

use crate::{
    Class, Cluster, Code, Contract, Crd, Diagnostic, Diagnostics, Group, Key, Objects, Part, Slot,
    api::TemplateRef,
    base,
    json::{self, field_path},
    keys,
    view::Object,
};

pub struct Blueprint {
    pub(crate) class: Arc<Class>,
    /// The contract that the control plane follows.
    pub(crate) contract: Contract,
    templates: BTreeMap<TemplateRef, ClassTemplate>,
    warnings: Diagnostics,
}

/// A template that the class refers to.
pub(crate) struct ClassTemplate {
    pub(crate) key: Key,
    pub(crate) reference: TemplateRef,
    /// As it was read.
    pub(crate) written: Arc<Value>,
    /// As Cluster API would read it from an API server: with its CRD's defaults, and at the class's version.
    pub(crate) stored: Value,
    /// Between being written and being read, it goes through the conversion webhook of a kubeadm provider.
    pub(crate) is_converted: bool,
    /// The memory that a copy of `stored` takes, in bytes.
    pub(crate) weight: usize,
    pub(crate) crd: Option<Arc<Crd>>,
    /// The CRD of the kind of object that the template describes.
    object_crd: Option<Arc<Crd>>,
    /// What is wrong with it before any patch, if it is of one of kubeadm's kinds.
    pub(crate) kubeadm_violations: Vec<Violation>,
}

impl Blueprint {
    /// Reads and checks the templates of a class. Fails with the class's own errors and those of its templates.
    pub fn assemble(class: Arc<Class>, objects: &dyn Objects) -> Result<Self, Diagnostics> {
        let mut diagnostics = class.diagnostics().clone();
        let mut templates = BTreeMap::new();
        for (pointer, reference) in class.spec.template_refs() {
            if templates.contains_key(reference) {
                continue;
            }
            match ClassTemplate::load(reference, &class, objects) {
                Ok(mut template) => {
                    template.default_and_check(&class, &mut diagnostics);
                    templates.insert(reference.clone(), template);
                }
                Err(error) => diagnostics.push(error.at(&class.key, format!("{pointer}/name"))),
            }
        }

        let control_plane = &class.spec.control_plane.template_ref;
        let crd = templates
            .get(control_plane)
            .and_then(|template| template.object_crd.as_deref());
        let contract = control_plane_contract(control_plane.version(), crd, &mut diagnostics);
        Ok(Self {
            warnings: diagnostics.check()?,
            class,
            contract,
            templates,
        })
    }

    pub fn class(&self) -> &Class {
        &self.class
    }

    /// The warnings about the class and its templates, which hold for every Cluster.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The kinds of its templates that nothing here can validate, for want of their CRDs.
    pub fn unvalidated_kinds(&self) -> BTreeSet<&str> {
        let is_known = |it: &ClassTemplate| {
            it.schema().is_some()
                || kubeadm::structure_violations(&it.stored, self.class.release).is_some()
        };
        self.templates
            .values()
            .filter(|template| !is_known(template))
            .map(|it| it.key.kind.as_str())
            .collect()
    }

    /// The template from which a slot's object is made, if it is made from one.
    pub(crate) fn template(&self, cluster: &Cluster, slot: &Slot) -> Option<&ClassTemplate> {
        let spec = &self.class.spec;
        let reference = match (&slot.group, slot.part) {
            (Group::Infrastructure, Part::Main) => &spec.infrastructure.template_ref,
            (Group::ControlPlane, Part::Main) => &spec.control_plane.template_ref,
            (Group::ControlPlane, Part::Machine) => spec.machine_template()?,
            (Group::Worker(kind, _), part @ (Part::Bootstrap | Part::Machine)) => {
                let worker = cluster.topology_of(&slot.group)?;
                let class = spec.worker_class(*kind, &worker.class)?;
                if part == Part::Bootstrap {
                    &class.bootstrap.template_ref
                } else {
                    &class.infrastructure.template_ref
                }
            }
            _ => return None,
        };
        self.templates.get(reference)
    }
}

fn control_plane_contract(
    version: &str,
    crd: Option<&Crd>,
    diagnostics: &mut Diagnostics,
) -> Contract {
    let Some(crd) = crd else {
        return Contract::from_version(version);
    };
    if let Some(contract) = crd.contract(version) {
        return contract;
    }
    let message =
        format!("no contract label of this CRD names {version}, the control plane's version");
    let error = Code::InvalidTemplate.error(message);
    diagnostics.push(error.at(&crd.key(), "/metadata/labels"));
    // The error fails the blueprint, so this value is never used.
    Contract::V1Beta2
}

/// Whether a template that is `written` to an API server and read at `wanted_version` is converted on the way, by a
/// webhook that we can stand in for. The kubeadm providers store v1beta2, unless their CRD says otherwise.
fn is_converted_by_kubeadm(written: &Value, wanted_version: &str, crd: Option<&Crd>) -> bool {
    if !kubeadm::is_own_kind(written) || crd.is_some_and(|crd| crd.stores("v1beta1")) {
        return false;
    }
    match (Object(written).version(), wanted_version) {
        // A template with this annotation comes from an API server, which has converted it already.
        ("v1beta1", "v1beta1") => !Object(written).has_annotation(keys::CONVERSION_DATA),
        ("v1beta1", "v1beta2") => true,
        // Cluster API makes the class a template's owner by a write at the class's version. At v1beta1 that write adds a
        // default strategy to a control plane's template, which is immutable, so the class is never reconciled.
        ("v1beta2", "v1beta1") => Object(written).kind() != "KubeadmControlPlaneTemplate",
        _ => false,
    }
}

impl ClassTemplate {
    /// Reads a template and its CRDs. It is not complete until [`Self::default_and_check`] has run.
    fn load(
        reference: &TemplateRef,
        class: &Class,
        objects: &dyn Objects,
    ) -> Result<Self, Diagnostic> {
        let key = reference.key(&class.key.namespace);
        let wanted_version = reference.version();
        let unreadable = |error| Code::Unreadable.error(format!("cannot read {key}: {error}"));
        let found = if reference.is_inline {
            let inline = json!({"apiVersion": reference.api_version, "kind": reference.kind});
            Some(Arc::new(inline))
        } else {
            objects
                .get(&key, Some(wanted_version))
                .map_err(unreadable)?
        };
        let Some(written) = found else {
            let error = Code::NotFound.error(format!("the template {key} does not exist"));
            return Err(error.help(objects.instead_of(&key)));
        };
        let crd = objects.crd(&key.group, &key.kind).map_err(unreadable)?;
        let object_crd = objects
            .crd(&key.group, reference.object_kind())
            .map_err(unreadable)?;

        let written_version = Object(&written).version();
        let is_converted = is_converted_by_kubeadm(&written, wanted_version, crd.as_deref());
        let converts_trivially = crd.as_deref().is_some_and(Crd::converts_trivially);
        if written_version != wanted_version && !is_converted && !converts_trivially {
            let message = format!(
                "the class refers to {key} as {wanted_version}, but it is written as {written_version}"
            );
            let help = "only its provider can convert it; use one version in both";
            return Err(Code::InvalidTemplate.error(message).help(help.to_owned()));
        }
        let mut stored = Value::clone(&written);
        if !is_converted {
            stored["apiVersion"] = reference.api_version.as_str().into();
        }
        json::remove(&mut stored, &["status"]);
        Ok(Self {
            key,
            reference: reference.clone(),
            written,
            stored,
            is_converted,
            weight: 0,
            crd,
            object_crd,
            kubeadm_violations: Vec::new(),
        })
    }

    /// Does to the template what an API server would, and warns of the parts that Cluster API would ignore.
    fn default_and_check(&mut self, class: &Class, diagnostics: &mut Diagnostics) {
        self.warn_of_unusable_schemas(diagnostics);
        // An inline template never reaches an API server, so it gets no defaults and no checks before it is patched.
        if self.reference.is_inline {
            return;
        }
        self.apply_schema(class, diagnostics);
        if self.crd.is_none()
            && let Some(inner) = self.stored.pointer_mut("/spec/template")
        {
            base::drop_obstructing_nulls(inner, class.release);
        }
        self.warn_of_ignored_parts(diagnostics);
        self.check_kubeadm_rules(class, diagnostics);
        if self.is_converted {
            self.convert();
        }
        self.weight = capi_budget::weight(&self.stored);
    }

    /// This comes after the checks, because the API server checks a template at the version in which it is written.
    fn convert(&mut self) {
        let Some(converted) = kubeadm::read_as(&self.stored, self.reference.version()) else {
            return;
        };
        // Otherwise a field that has moved would not be found in the template, and would pass for a default.
        if converted["apiVersion"] != self.written["apiVersion"] {
            self.written = Arc::new(converted.clone());
        }
        self.stored = converted;
    }

    fn warn_of_unusable_schemas(&self, diagnostics: &mut Diagnostics) {
        for crd in [&self.crd, &self.object_crd].into_iter().flatten() {
            let Some(Err(violations)) = crd.schema(self.reference.version()) else {
                continue;
            };
            let cause = violations.first().map(describe).unwrap_or_default();
            let message = format!("this CRD's schema cannot be used: {cause}");
            let warning = Code::Unchecked.warning(message);
            diagnostics.push(warning.at(&crd.key(), "/spec/versions"));
        }
    }

    fn apply_schema(&mut self, class: &Class, diagnostics: &mut Diagnostics) {
        let mut violations = capi_kinds::metadata_violations(&self.stored);
        if let Some(crd) = &self.crd
            && let Some(Ok(schema)) = crd.schema(Object(&self.stored).version())
        {
            schema.apply_defaults(&mut self.stored);
            violations.extend(schema.validate(&self.stored, None));
        }
        for violation in violations {
            let problem =
                handle_violation(&violation, Code::InvalidTemplate, class, &mut self.stored);
            diagnostics.push(self.locate(problem, &violation.pointer));
        }
    }

    /// Warns of what Cluster API silently ignores when it generates an object from the template.
    fn warn_of_ignored_parts(&self, diagnostics: &mut Diagnostics) {
        let mut warn = |pointer: &str, cause: &str| {
            let message = format!("{} {cause}", field_path(pointer));
            diagnostics.push(self.locate(Code::IgnoredTemplatePart.warning(message), pointer));
        };
        let inner = &self.stored["spec"]["template"];
        if !inner.is_object() && !inner.is_null() {
            warn("/spec/template", "is not a map, so Cluster API ignores it");
        }
        for field in ["labels", "annotations"] {
            if let Some(key) = base::unreadable_entry(&inner["metadata"][field]) {
                let pointer = json::pointer(&["spec", "template", "metadata", field, key]);
                let cause = format!(
                    "is not a string, so Cluster API ignores all these {field}; put it in quotes"
                );
                warn(&pointer, &cause);
            }
        }
    }

    fn check_kubeadm_rules(&mut self, class: &Class, diagnostics: &mut Diagnostics) {
        let crd = self.crd.as_deref();
        let version = Object(&self.stored).version();
        let has_schema = crd.is_some_and(|crd| crd.schema(version).is_some());
        for violation in kubeadm_violations(&self.stored, has_schema, class) {
            // The API server drops a null when it stores a template.
            if self.stored.pointer(&violation.pointer) == Some(&Value::Null) {
                continue;
            }
            diagnostics.push(self.locate(kubeadm_warning(&violation), &violation.pointer));
            self.kubeadm_violations.push(violation);
        }
    }

    /// Makes a problem name this template, and point at a field of it.
    fn locate(&self, problem: Diagnostic, pointer: &str) -> Diagnostic {
        problem
            .led_by(format_args!("{}: ", self.reference))
            .at(&self.key, pointer)
    }

    /// The provider's schema for the template itself.
    pub(crate) fn schema(&self) -> Option<&Schema> {
        self.crd.as_ref()?.schema(self.reference.version())?.ok()
    }

    /// The provider's schema for the object in `slot`.
    pub(crate) fn schema_for(&self, slot: &Slot) -> Option<&Schema> {
        let crd = if slot.rotates() {
            &self.crd
        } else {
            &self.object_crd
        };
        crd.as_ref()?.schema(self.reference.version())?.ok()
    }
}

/// Checks an object of one of kubeadm's kinds by its webhook's rules and, if there is no schema from a CRD, by the
/// structure that we ship. Other providers' kinds have no violations.
pub(crate) fn kubeadm_violations(
    object: &Value,
    has_schema: bool,
    class: &Class,
) -> Vec<Violation> {
    let mut violations = Vec::new();
    if !has_schema && let Some(found) = kubeadm::structure_violations(object, class.release) {
        violations.extend(found);
    }
    violations.extend(kubeadm::webhook_violations(object));
    violations
}

pub(crate) fn kubeadm_warning(violation: &Violation) -> Diagnostic {
    let path = field_path(&violation.pointer);
    let is_in_file = violation.pointer.contains("/files/");
    if violation.kind == ViolationKind::UnknownField && is_in_file && path.ends_with("].defer") {
        let message = format!("{path}: this field of Cluster API 1.15 is not built in");
        let help = "use --cluster-api 1.15, and add the CRDs of its kubeadm providers to the input";
        return Code::UnknownField.error(message).help(help.to_owned());
    }
    Code::Kubeadm
        .warning(describe(violation))
        .with_subject(format!("{path} {:?}", violation.kind))
}

fn describe(violation: &Violation) -> String {
    format!("{}: {}", field_path(&violation.pointer), violation.message)
}

/// Turns a violation of a provider's schema into an error or a warning. An unknown field is dropped from `object` if
/// the class tolerates those. `code` is for the violations that have no code of their own.
pub(crate) fn handle_violation(
    violation: &Violation,
    code: Code,
    class: &Class,
    object: &mut Value,
) -> Diagnostic {
    let message = describe(violation);
    match violation.kind {
        ViolationKind::UnknownField if class.tolerate_unknown_fields => {
            remove_field(object, &violation.pointer);
            Code::UnknownField.warning(message)
        }
        ViolationKind::UnknownField => Code::UnknownField.error(message),
        // The API server will still check what we cannot.
        ViolationKind::Unsupported => Code::Unchecked.warning(message),
        _ => code.error(message),
    }
}

fn remove_field(object: &mut Value, pointer: &str) {
    if let Some((parent, _)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = object.pointer_mut(parent)
        && let Some(name) = json::tokens(pointer).last()
    {
        fields.remove(&*name);
    }
}
