//! A ClusterClass, checked and compiled once for all its Clusters.

use capi_hooks::{Call, Extensions, MODULE_SETTING};
use capi_kinds::Release;
use serde_json::Value;

use crate::{
    Allowance, Code, Diagnostic, Diagnostics, Key, WorkerKind, admission, allowance,
    api::{self, ClassSpec},
    json::{self, items, text},
    names::NamingTemplates,
    patch::{self, Body, Patch},
    variables::Definitions,
};

#[derive(Clone, Debug)]
pub struct Options {
    pub release: Release,
    /// Patches to leave out, by name.
    pub skipped_patches: Vec<String>,
    /// Whether a field that a provider's CRD does not know is dropped with a warning, not refused.
    pub tolerate_unknown_fields: bool,
}

impl Options {
    pub fn new(release: Release) -> Self {
        Self { release, skipped_patches: Vec::new(), tolerate_unknown_fields: false }
    }
}

/// It exists even if it has errors, so that its Clusters can be checked in the same run. Only a sound one makes a
/// [`Blueprint`](crate::Blueprint).
pub struct Class {
    pub(crate) key: Key,
    pub(crate) spec: ClassSpec,
    pub(crate) release: Release,
    pub(crate) tolerate_unknown_fields: bool,
    pub(crate) patches: Vec<Patch>,
    pub(crate) naming: NamingTemplates,
    variables: Definitions,
    allowed: Vec<Allowance>,
    diagnostics: Diagnostics,
}

impl Class {
    /// Reads a v1beta2 ClusterClass and discovers the variables of its external patches.
    pub fn compile(object: &Value, extensions: &dyn Extensions, options: &Options) -> Result<Self, Diagnostics> {
        let (key, spec): (_, ClassSpec) = (Key::of(object), api::spec_of(object)?);
        let mut diagnostics = Diagnostics::default();

        let mut report = diagnostics.about(&key, Code::InvalidClass);
        admission::class::check(&spec, &mut report);
        let naming = NamingTemplates::compile(&spec, &mut report);
        let patches = patch::compile(&spec, &options.skipped_patches, &mut report);

        let mut variables = Definitions::default();
        variables.add_inline(&spec.variables, &mut report);
        for (patch, written) in patches.iter().zip(&spec.patches) {
            let Some(external) = &written.external else { continue };
            let Some(handler) = &external.discover_variables_extension else { continue };
            if matches!(patch.body, Body::Skipped) {
                variables.incomplete = true;
                continue;
            }
            let call = Call { patch: &patch.name, handler, class_namespace: &key.namespace, cluster_namespace: None };
            let at = format!("{}/external/discoverVariablesExtension", patch.pointer);
            match extensions.discover_variables(&call, &external.settings) {
                Ok(discovered) => variables.add_external(&patch.name, &at, &discovered, &mut report),
                Err(failure) => {
                    variables.incomplete = true;
                    let error = Code::DiscoveryFailed.error(format!(" cannot declare its variables: {failure}"));
                    report.add(at, Diagnostic { log: failure.log, ..error.of_patch(&patch.name) });
                }
            }
        }

        let mut allowed = Vec::new();
        let annotation = text(&object["metadata"]["annotations"][allowance::ANNOTATION]);
        for entry in annotation.split([',', '\n']).filter(|entry| !entry.trim().is_empty()) {
            let at = json::child("/metadata/annotations", allowance::ANNOTATION);
            allowed.extend(entry.parse().map_err(|why: String| report.add(at, Code::UnknownCode.warning(why))));
        }

        let (release, tolerate_unknown_fields) = (options.release, options.tolerate_unknown_fields);
        Ok(Self { key, spec, release, tolerate_unknown_fields, patches, naming, variables, allowed, diagnostics })
    }

    pub fn key(&self) -> &Key {
        &self.key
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
        self.allowed.iter().any(|allowance| allowance.covers(diagnostic))
    }

    /// Each `enabledIf`, as it is written.
    pub fn conditions(&self) -> impl Iterator<Item = &str> {
        self.spec.patches.iter().filter_map(|patch| patch.enabled_if.as_deref())
    }

    pub fn worker_classes(&self, kind: WorkerKind) -> impl Iterator<Item = &str> {
        self.spec.workers.of(kind).iter().map(|worker| worker.class.as_str())
    }

    /// The only versions that its Clusters may have, if it lists any.
    pub fn kubernetes_versions(&self) -> &[String] {
        &self.spec.kubernetes_versions
    }

    /// Each template that the class refers to, with the API version that it asks for.
    pub fn templates(&self) -> Vec<(Key, String)> {
        let refs = self.spec.template_refs().into_iter();
        let mut templates: Vec<_> = refs.map(|(_, r)| (r.key(&self.key.namespace), r.version().to_owned())).collect();
        templates.sort();
        templates.dedup();
        templates
    }
}

/// The templates that a v1beta2 ClusterClass refers to, without compiling it.
pub fn templates_of(class: &Value) -> Vec<Key> {
    let (spec, namespace): (ClassSpec, _) = (api::spec_of(class).unwrap_or_default(), Key::of(class).namespace);
    spec.template_refs().into_iter().map(|(_, reference)| reference.key(&namespace)).collect()
}

/// The ConfigMaps that hold the modules of a ClusterClass.
pub fn module_config_maps(class: &Value) -> impl Iterator<Item = Key> {
    items(&class["spec"]["patches"]).iter().filter_map(|patch| {
        let reference = text(&patch["external"]["settings"][MODULE_SETTING]).strip_prefix("configmap://")?;
        reference.split_once('/').map(|(namespace, name)| Key::new("", "ConfigMap", namespace, name))
    })
}
