//! A sound class together with its templates: everything that is the same for all its Clusters.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use capi_kinds::kubeadm;
use capi_schema::{Schema, Violation, ViolationKind};
use serde_json::Value;

use crate::{
    Class, Cluster, Code, Contract, Crd, Diagnostic, Diagnostics, Group, Key, Objects, Part, Slot,
    api::TemplateRef,
    base,
    json::{self, field_path, text},
    split_api_version,
};

pub struct Blueprint {
    pub(crate) class: Arc<Class>,
    pub(crate) contract: Contract,
    templates: BTreeMap<TemplateRef, Template>,
    warnings: Diagnostics,
}

pub(crate) struct Template {
    pub(crate) key: Key,
    pub(crate) reference: TemplateRef,
    pub(crate) written: Arc<Value>,
    /// With its CRD's defaults.
    pub(crate) stored: Value,
    /// What a copy of `stored` takes.
    pub(crate) weight: usize,
    pub(crate) crd: Option<Arc<Crd>>,
    /// That of the kind which the template makes.
    object_crd: Option<Arc<Crd>>,
    /// What is wrong with it as one of kubeadm's kinds, before any patch.
    pub(crate) kubeadm_violations: Vec<Violation>,
}

impl Blueprint {
    /// Fails with the class's own errors and those of its templates.
    pub fn assemble(class: Arc<Class>, objects: &dyn Objects) -> Result<Self, Diagnostics> {
        let mut diagnostics = class.diagnostics().clone();
        let mut templates = BTreeMap::new();
        for (pointer, reference) in class.spec.template_refs() {
            if !templates.contains_key(reference) {
                match Template::load(reference, &class, objects, &mut diagnostics) {
                    Ok(template) => drop(templates.insert(reference.clone(), template)),
                    Err(error) => diagnostics.push(error.at(&class.key, format!("{pointer}/name"))),
                }
            }
        }

        let reference = &class.spec.control_plane.template_ref;
        let contract = match templates
            .get(reference)
            .and_then(|template| template.object_crd.as_ref())
        {
            None => Contract::from_version(reference.version()),
            Some(crd) => crd.contract(reference.version()).unwrap_or_else(|| {
                let message = format!(
                    "no contract label of this CRD names {}, the control plane's version",
                    reference.version()
                );
                diagnostics
                    .about(&crd.key(), Code::InvalidTemplate)
                    .error("/metadata/labels", message);
                Contract::V1Beta2
            }),
        };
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

    /// About the class and its templates, whatever the Cluster.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The kinds of its templates that nothing here can validate, for want of their CRDs.
    pub fn unvalidated_kinds(&self) -> BTreeSet<&str> {
        let is_known = |it: &Template| {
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
    pub(crate) fn template(&self, cluster: &Cluster, slot: &Slot) -> Option<&Template> {
        let spec = &self.class.spec;
        let reference = match (&slot.group, slot.part) {
            (Group::Infrastructure, Part::Main) => &spec.infrastructure.template_ref,
            (Group::ControlPlane, Part::Main) => &spec.control_plane.template_ref,
            (Group::ControlPlane, Part::Machine) => spec.machine_template()?,
            (Group::Worker(kind, _), part @ (Part::Bootstrap | Part::Machine)) => {
                let class = spec.worker_class(*kind, &cluster.topology_of(&slot.group)?.class)?;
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

impl Template {
    fn load(
        reference: &TemplateRef,
        class: &Class,
        objects: &dyn Objects,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, Diagnostic> {
        let key = reference.key(&class.key.namespace);
        let unreadable = |error| Code::Unreadable.error(format!("cannot read {key}: {error}"));
        let written = objects
            .get(&key, Some(reference.version()))
            .map_err(unreadable)?;
        let written = written.ok_or_else(|| {
            Code::NotFound
                .error(format!("the template {key} does not exist"))
                .help(objects.instead_of(&key))
        })?;
        let crd = objects.crd(&key.group, &key.kind).map_err(unreadable)?;
        let object_crd = objects
            .crd(&key.group, reference.object_kind())
            .map_err(unreadable)?;

        let (_, given) = split_api_version(text(&written["apiVersion"]));
        if given != reference.version() && !crd.as_ref().is_some_and(|crd| crd.converts_trivially())
        {
            let message = format!(
                "the class refers to {key} as {}, but it is written as {given}",
                reference.version()
            );
            let help = "only its provider can convert it; use one version in both";
            return Err(Code::InvalidTemplate.error(message).help(help.to_owned()));
        }
        let mut stored = Value::clone(&written);
        stored["apiVersion"] = reference.api_version.as_str().into();
        json::remove(&mut stored, &["status"]);
        for (crd, violations) in [&crd, &object_crd]
            .into_iter()
            .flatten()
            .filter_map(|crd| Some((crd, crd.schema(reference.version())?.err()?)))
        {
            let cause = violations.first().map_or_else(String::new, |v| {
                format!("{}: {}", field_path(&v.pointer), v.message)
            });
            let warning =
                Code::Unchecked.warning(format!("this CRD's schema cannot be used: {cause}"));
            diagnostics.push(warning.at(&crd.key(), "/spec/versions"));
        }

        let mut violations = capi_kinds::metadata_violations(&stored);
        if let Some(Ok(schema)) = crd.as_ref().and_then(|crd| crd.schema(reference.version())) {
            schema.apply_defaults(&mut stored);
            violations.extend(schema.validate(&stored, None));
        }
        for violation in violations {
            let problem = judge(&violation, Code::InvalidTemplate, class, &mut stored);
            diagnostics.push(
                problem
                    .led_by(format_args!("{reference}: "))
                    .at(&key, violation.pointer),
            );
        }
        if let (None, Some(inner)) = (&crd, stored.pointer_mut("/spec/template")) {
            base::drop_obstructing_nulls(inner, class.release);
        }
        diagnostics.extend(ignored_parts(&stored).map(|(pointer, cause)| {
            Code::IgnoredTemplatePart
                .warning(format!("{reference}: {} {cause}", field_path(&pointer)))
                .at(&key, pointer)
        }));
        let has_schema = crd
            .as_ref()
            .is_some_and(|crd| crd.schema(reference.version()).is_some());
        let mut kubeadm_violations = kubeadm_violations(&stored, has_schema, class);
        // The API server drops a null when it stores a template.
        kubeadm_violations.retain(|it| {
            stored
                .pointer(&it.pointer)
                .is_none_or(|value| !value.is_null())
        });
        diagnostics.extend(kubeadm_violations.iter().map(|violation| {
            kubeadm_warning(violation)
                .led_by(format_args!("{reference}: "))
                .at(&key, &violation.pointer)
        }));
        let weight = capi_budget::weight(&stored);
        Ok(Self {
            key,
            reference: reference.clone(),
            written,
            stored,
            weight,
            crd,
            object_crd,
            kubeadm_violations,
        })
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

/// By its webhook's rules and, unless a CRD was given, by the structure that we ship. Empty for other providers' kinds.
pub(crate) fn kubeadm_violations(
    object: &Value,
    has_schema: bool,
    class: &Class,
) -> Vec<Violation> {
    let structure = (!has_schema)
        .then(|| kubeadm::structure_violations(object, class.release))
        .flatten();
    structure
        .into_iter()
        .flatten()
        .chain(kubeadm::webhook_violations(object))
        .collect()
}

pub(crate) fn kubeadm_warning(violation: &Violation) -> Diagnostic {
    let path = field_path(&violation.pointer);
    Code::Kubeadm
        .warning(format!("{path}: {}", violation.message))
        .on(format!("{path} {:?}", violation.kind))
}

/// What Cluster API passes over in silence when it generates an object from a template, by pointer.
fn ignored_parts(template: &Value) -> impl Iterator<Item = (String, String)> {
    let inner = &template["spec"]["template"];
    let whole = (!inner.is_object() && !inner.is_null()).then(|| {
        (
            "/spec/template".to_owned(),
            "is not a map, so Cluster API ignores it".to_owned(),
        )
    });
    let maps = ["labels", "annotations"].into_iter().filter_map(|field| {
        let key = base::unreadable_entry(&inner["metadata"][field])?;
        let cause =
            format!("is not a string, so Cluster API ignores all these {field}; put it in quotes");
        Some((
            json::pointer(&["spec", "template", "metadata", field, key]),
            cause,
        ))
    });
    whole.into_iter().chain(maps)
}

/// Weighs a violation of a provider's schema, and drops an unknown field from `object` where those are tolerated.
pub(crate) fn judge(
    violation: &Violation,
    otherwise: Code,
    class: &Class,
    object: &mut Value,
) -> Diagnostic {
    let message = format!("{}: {}", field_path(&violation.pointer), violation.message);
    match violation.kind {
        ViolationKind::UnknownField if class.tolerate_unknown_fields => {
            if let Some((parent, _)) = violation.pointer.rsplit_once('/')
                && let (Some(Value::Object(fields)), Some(name)) = (
                    object.pointer_mut(parent),
                    json::tokens(&violation.pointer).last(),
                )
            {
                fields.remove(&*name);
            }
            Code::UnknownField.warning(message)
        }
        ViolationKind::UnknownField => Code::UnknownField.error(message),
        // The API server will still check what we cannot.
        ViolationKind::Unsupported => Code::Unchecked.warning(message),
        _ => otherwise.error(message),
    }
}
