//! A ClusterClass, checked and compiled once for all its Clusters.

use capi_budget::{Budget, Limits};
use capi_hooks::{Call, Extensions, MODULE_SETTING};
use capi_kinds::Release;
use serde_json::{Value, json};

use crate::{
    Allowance, Code, Diagnostic, Diagnostics, Key, WorkerKind, admission, allowance,
    api::{self, ClassSpec, External},
    budget,
    diagnostic::Report,
    json::{self, items, text},
    keys,
    names::NamingTemplates,
    patch::{self, Body, Patch},
    pitfalls,
    variables::Definitions,
    view::Object,
};

#[derive(Clone, Debug)]
pub struct Options {
    pub release: Release,
    /// Patches to leave out, by name.
    pub skipped_patches: Vec<String>,
    /// Whether a field that a provider's CRD does not know is dropped with a warning, not refused.
    pub tolerate_unknown_fields: bool,
    /// The limits on work and memory. They apply to compiling the class, and afresh
    /// for each admission and each computation of one of its Clusters.
    pub budget: Limits,
}

impl Options {
    pub fn new(release: Release) -> Self {
        Self {
            release,
            skipped_patches: Vec::new(),
            tolerate_unknown_fields: false,
            budget: Limits::default(),
        }
    }
}

/// A compiled ClusterClass. It exists even if it has errors, so that its Clusters can be checked in the same run.
/// Only a class without errors makes a [`Blueprint`](crate::Blueprint).
pub struct Class {
    pub(crate) key: Key,
    pub(crate) spec: ClassSpec,
    pub(crate) release: Release,
    pub(crate) tolerate_unknown_fields: bool,
    pub(crate) patches: Vec<Patch>,
    pub(crate) naming: NamingTemplates,
    limits: Limits,
    weight: u64,
    variables: Definitions,
    allowed: Vec<Allowance>,
    diagnostics: Diagnostics,
}

impl Class {
    /// Reads a v1beta2 ClusterClass and discovers the variables of its external patches.
    pub fn compile(
        object: &Value,
        extensions: &dyn Extensions,
        options: &Options,
    ) -> Result<Self, Diagnostics> {
        let key = Key::of(object);
        let spec: ClassSpec = api::spec_of(object)?;
        let mut diagnostics = Diagnostics::default();

        let mut report = diagnostics.about(&key, Code::InvalidClass);
        admission::features::check_release(object, options.release, &mut report);
        admission::class::check(&spec, options.release, &mut report);
        let budget = Budget::new(options.budget);
        let naming = NamingTemplates::compile(&spec, &budget, &mut report);
        let patches = patch::compile(&spec, &options.skipped_patches, &mut report);

        let mut variables = Definitions::default();
        variables.add_inline(&spec.variables, &budget, &mut report);
        budget.check().map_err(|limit| {
            budget::refusal(limit, "class")
                .led_by("compiling its variables and naming templates")
                .at(&key, "/spec/variables")
        })?;
        let discovery = Discovery {
            class: &key,
            extensions,
            budget: &budget,
        };
        for (patch, written) in patches.iter().zip(&spec.patches) {
            if let Some(external) = &written.external {
                discovery.add_variables_of(patch, external, &mut variables, &mut report)?;
            }
        }
        let allowed = read_allowances(object, &mut report);

        Ok(Self {
            key,
            spec,
            release: options.release,
            tolerate_unknown_fields: options.tolerate_unknown_fields,
            patches,
            naming,
            limits: options.budget,
            weight: budget.memory_bytes(),
            variables,
            allowed,
            diagnostics,
        })
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// A new budget, for one piece of work on one Cluster.
    pub(crate) fn budget(&self) -> Budget {
        Budget::new(self.limits)
    }

    /// Roughly how many bytes of memory its schemas and patterns take.
    pub fn weight(&self) -> u64 {
        self.weight
    }

    pub fn patch_names(&self) -> impl Iterator<Item = &str> {
        self.patches.iter().map(|patch| patch.name.as_str())
    }

    pub fn variables(&self) -> &Definitions {
        &self.variables
    }

    pub fn diagnostics(&self) -> &Diagnostics {
        &self.diagnostics
    }

    /// Whether the class's annotation accepts this warning.
    pub fn allows(&self, diagnostic: &Diagnostic) -> bool {
        self.allowed
            .iter()
            .any(|allowance| allowance.covers(diagnostic))
    }

    /// Each `enabledIf`, as it is written.
    pub fn conditions(&self) -> impl Iterator<Item = &str> {
        self.spec
            .patches
            .iter()
            .filter_map(|patch| patch.enabled_if.as_deref())
    }

    pub fn worker_classes(&self, kind: WorkerKind) -> impl Iterator<Item = &str> {
        self.spec
            .workers
            .of(kind)
            .iter()
            .map(|worker| worker.class.as_str())
    }

    /// Whether a worker class leaves the size of its workers to an autoscaler.
    pub fn is_autoscaled(&self, kind: WorkerKind, worker_class: &str) -> bool {
        let worker = self.spec.worker_class(kind, worker_class);
        worker.is_some_and(|it| pitfalls::is_autoscaled(&it.settings.metadata.annotations))
    }

    /// The only versions that its Clusters may have, if it lists any.
    pub fn kubernetes_versions(&self) -> &[String] {
        &self.spec.kubernetes_versions
    }

    /// Each template that the class refers to, with the API version that it asks for. An inline one is no object.
    pub fn templates(&self) -> Vec<(Key, String)> {
        template_versions(&self.spec, &self.key.namespace)
    }
}

/// Calls the DiscoverVariables handlers of one class.
struct Discovery<'a> {
    class: &'a Key,
    extensions: &'a dyn Extensions,
    budget: &'a Budget,
}

impl Discovery<'_> {
    /// Fails only if the budget is spent. Every other problem goes into the report.
    fn add_variables_of(
        &self,
        patch: &Patch,
        external: &External,
        variables: &mut Definitions,
        report: &mut Report<'_>,
    ) -> Result<(), Diagnostic> {
        let Some(handler) = &external.discover_variables_extension else {
            return Ok(());
        };
        if matches!(patch.body, Body::Skipped) {
            variables.incomplete = true;
            return Ok(());
        }
        let call = Call {
            patch: &patch.name,
            handler,
            class_namespace: &self.class.namespace,
            cluster_namespace: None,
        };
        let answer = self
            .extensions
            .discover_variables(&call, &external.settings);
        // A budget stays spent, so the check at the end reports a failure here.
        _ = budget::pay_for_call(self.budget, answer.as_ref().map(|(_, fuel)| *fuel));

        let at = format!("{}/external/discoverVariablesExtension", patch.pointer);
        match answer {
            Ok((definitions, _)) => {
                variables.add_external(
                    &patch.name,
                    &external.settings,
                    &at,
                    &definitions,
                    self.budget,
                    report,
                );
            }
            Err(failure) => {
                variables.incomplete = true;
                let message = format!(" cannot declare its variables: {failure}");
                let mut error = Code::DiscoveryFailed.error(message).of_patch(&patch.name);
                error.log = failure.log;
                report.add(&at, error);
            }
        }
        self.budget.check().map_err(|limit| {
            budget::refusal(limit, "class")
                .of_patch(&patch.name)
                .at(self.class, at)
        })
    }
}

fn read_allowances(class: &Value, report: &mut Report<'_>) -> Vec<Allowance> {
    let annotation = Object(class).annotation(allowance::ANNOTATION);
    let mut allowances = Vec::new();
    for entry in annotation.unwrap_or_default().split([',', '\n']) {
        if entry.trim().is_empty() {
            continue;
        }
        match entry.parse::<Allowance>() {
            Ok(allowance) => allowances.push(allowance),
            Err(problem) => {
                let at = json::child("/metadata/annotations", allowance::ANNOTATION);
                report.add(at, Code::UnknownCode.warning(problem));
            }
        }
    }
    allowances
}

/// [`Class::templates`] of a v1beta2 ClusterClass, without compiling it.
pub fn template_versions_of(class: &Value) -> Vec<(Key, String)> {
    let spec: ClassSpec = api::spec_of(class).unwrap_or_default();
    template_versions(&spec, Object(class).namespace())
}

/// The entry in an object's `ownerReferences` by which `clusterctl move` takes it along with a class.
pub fn class_as_owner(name: &str, uid: &str) -> Value {
    json!({
        "apiVersion": keys::API_VERSION,
        "kind": "ClusterClass",
        "name": name,
        "uid": uid,
    })
}

pub fn templates_of(class: &Value) -> Vec<Key> {
    template_versions_of(class)
        .into_iter()
        .map(|(key, _)| key)
        .collect()
}

fn template_versions(spec: &ClassSpec, namespace: &str) -> Vec<(Key, String)> {
    let mut templates = Vec::new();
    for (_, reference) in spec.template_refs() {
        if !reference.is_inline {
            templates.push((reference.key(namespace), reference.version().to_owned()));
        }
    }
    templates.sort();
    templates.dedup();
    templates
}

/// The ConfigMaps that hold the modules of a ClusterClass.
pub fn module_config_maps(class: &Value) -> impl Iterator<Item = Key> {
    items(&class["spec"]["patches"]).iter().filter_map(|patch| {
        let module = text(&patch["external"]["settings"][MODULE_SETTING]);
        let (namespace, name) = module.strip_prefix("configmap://")?.split_once('/')?;
        Some(Key::new("", "ConfigMap", namespace, name))
    })
}
