//! A ClusterClass, checked and compiled once for all its Clusters.

use capi_budget::{Budget, Limits};
use capi_hooks::{Call, Extensions, MODULE_SETTING};
use capi_kinds::Release;
use serde_json::Value;

use crate::{
    Allowance, Code, Diagnostic, Diagnostics, Key, WorkerKind, admission, allowance,
    api::{self, ClassSpec},
    budget,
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
    /// For compiling the class, and again for each admission and each computation of one of its Clusters.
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

/// It exists even if it has errors, so that its Clusters can be checked in the same run. Only a sound one makes a
/// [`Blueprint`](crate::Blueprint).
pub struct Class {
    pub(crate) key: Key,
    pub(crate) spec: ClassSpec,
    pub(crate) release: Release,
    pub(crate) tolerate_unknown_fields: bool,
    pub(crate) patches: Vec<Patch>,
    pub(crate) naming: NamingTemplates,
    budget: Limits,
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
        let (key, spec): (_, ClassSpec) = (Key::of(object), api::spec_of(object)?);
        let mut diagnostics = Diagnostics::default();

        let mut report = diagnostics.about(&key, Code::InvalidClass);
        admission::class::check(&spec, &mut report);
        let budget = Budget::new(options.budget);
        let naming = NamingTemplates::compile(&spec, &budget, &mut report);
        let patches = patch::compile(&spec, &options.skipped_patches, &mut report);

        let mut variables = Definitions::default();
        variables.add_inline(&spec.variables, &budget, &mut report);
        let past = |limit| budget::refusal(limit, "class");
        budget.check().map_err(|limit| {
            past(limit)
                .led_by("compiling its variables and naming templates")
                .at(&key, "/spec/variables")
        })?;
        for (patch, written) in patches.iter().zip(&spec.patches) {
            let Some(external) = &written.external else {
                continue;
            };
            let Some(handler) = &external.discover_variables_extension else {
                continue;
            };
            if matches!(patch.body, Body::Skipped) {
                variables.incomplete = true;
                continue;
            }
            let call = Call {
                patch: &patch.name,
                handler,
                class_namespace: &key.namespace,
                cluster_namespace: None,
            };
            let at = format!("{}/external/discoverVariablesExtension", patch.pointer);
            let discovered = extensions.discover_variables(&call, &external.settings);
            _ = budget::pay_for_call(&budget, discovered.as_ref().map(|(_, fuel)| *fuel));
            match discovered {
                Ok((discovered, _)) => {
                    variables.add_external(&patch.name, &at, &discovered, &budget, &mut report)
                }
                Err(failure) => {
                    variables.incomplete = true;
                    let error = Code::DiscoveryFailed
                        .error(format!(" cannot declare its variables: {failure}"));
                    report.add(
                        &at,
                        Diagnostic {
                            log: failure.log,
                            ..error.of_patch(&patch.name)
                        },
                    );
                }
            }
            budget
                .check()
                .map_err(|limit| past(limit).of_patch(&patch.name).at(&key, at))?;
        }

        let mut allowed = Vec::new();
        let annotation = text(&object["metadata"]["annotations"][allowance::ANNOTATION]);
        for entry in annotation
            .split([',', '\n'])
            .filter(|entry| !entry.trim().is_empty())
        {
            let at = json::child("/metadata/annotations", allowance::ANNOTATION);
            allowed.extend(
                entry
                    .parse()
                    .map_err(|why: String| report.add(at, Code::UnknownCode.warning(why))),
            );
        }

        let weight = budget.memory_bytes();
        let Options {
            release,
            tolerate_unknown_fields,
            budget,
            ..
        } = *options;
        Ok(Self {
            key,
            spec,
            release,
            tolerate_unknown_fields,
            patches,
            naming,
            budget,
            weight,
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
        Budget::new(self.budget)
    }

    /// About the memory that its schemas and patterns keep.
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

    /// The only versions that its Clusters may have, if it lists any.
    pub fn kubernetes_versions(&self) -> &[String] {
        &self.spec.kubernetes_versions
    }

    /// Each template that the class refers to, with the API version that it asks for.
    pub fn templates(&self) -> Vec<(Key, String)> {
        template_versions(&self.spec, &self.key.namespace)
    }
}

/// [`Class::templates`] of a v1beta2 ClusterClass, without compiling it.
pub fn template_versions_of(class: &Value) -> Vec<(Key, String)> {
    template_versions(
        &api::spec_of(class).unwrap_or_default(),
        &Key::of(class).namespace,
    )
}

pub fn templates_of(class: &Value) -> Vec<Key> {
    template_versions_of(class)
        .into_iter()
        .map(|(key, _)| key)
        .collect()
}

fn template_versions(spec: &ClassSpec, namespace: &str) -> Vec<(Key, String)> {
    let refs = spec.template_refs().into_iter();
    let mut templates: Vec<_> = refs
        .map(|(_, it)| (it.key(namespace), it.version().to_owned()))
        .collect();
    templates.sort();
    templates.dedup();
    templates
}

/// The ConfigMaps that hold the modules of a ClusterClass.
pub fn module_config_maps(class: &Value) -> impl Iterator<Item = Key> {
    items(&class["spec"]["patches"]).iter().filter_map(|patch| {
        let reference =
            text(&patch["external"]["settings"][MODULE_SETTING]).strip_prefix("configmap://")?;
        reference
            .split_once('/')
            .map(|(namespace, name)| Key::new("", "ConfigMap", namespace, name))
    })
}
