//! `ClusterClass.spec`.

use std::fmt;

use capi_hooks::VariableDefinition;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Settings, Workers};
use crate::{Key, WorkerKind, split_api_version};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClassSpec {
    pub(crate) infrastructure: InfrastructureClass,
    pub(crate) control_plane: ControlPlaneClass,
    pub(crate) workers: Workers<WorkerClass>,
    pub(crate) variables: Vec<VariableDefinition>,
    pub(crate) patches: Vec<PatchSpec>,
    pub(crate) kubernetes_versions: Vec<String>,
    upgrade: Upgrade,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Upgrade {
    external: Option<ExternalUpgrade>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExternalUpgrade {
    generate_upgrade_plan_extension: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct InfrastructureClass {
    #[serde(flatten, deserialize_with = "reference_or_inline")]
    pub(crate) template_ref: TemplateRef,
    pub(crate) naming: Naming,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ControlPlaneClass {
    #[serde(flatten, deserialize_with = "reference_or_inline")]
    pub(crate) template_ref: TemplateRef,
    pub(crate) machine_infrastructure: Option<TemplateHolder>,
    pub(crate) naming: Naming,
    #[serde(flatten)]
    pub(crate) settings: Settings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct WorkerClass {
    pub(crate) class: String,
    pub(crate) bootstrap: TemplateHolder,
    pub(crate) infrastructure: TemplateHolder,
    pub(crate) naming: Naming,
    #[serde(flatten)]
    pub(crate) settings: Settings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TemplateHolder {
    #[serde(flatten, deserialize_with = "reference_or_inline")]
    pub(crate) template_ref: TemplateRef,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TemplateRef {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) name: String,
    /// The class gives only the template's type, and no such object exists. The name is then only for messages.
    #[serde(skip)]
    pub(crate) is_inline: bool,
}

/// Reads whichever of `templateRef` and `template` a part of the class has.
fn reference_or_inline<'de, D: Deserializer<'de>>(part: D) -> Result<TemplateRef, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Either {
        template_ref: Option<TemplateRef>,
        template: Option<TemplateRef>,
    }

    let either = Either::deserialize(part)?;
    Ok(match (either.template_ref, either.template) {
        (None, Some(inline)) => TemplateRef {
            name: "(inline)".to_owned(),
            is_inline: true,
            ..inline
        },
        (reference, _) => reference.unwrap_or_default(),
    })
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Naming {
    pub(crate) template: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PatchSpec {
    pub(crate) name: String,
    pub(crate) enabled_if: Option<String>,
    pub(crate) definitions: Vec<PatchDefinition>,
    pub(crate) external: Option<External>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct External {
    pub(crate) generate_patches_extension: Option<String>,
    pub(crate) validate_topology_extension: Option<String>,
    pub(crate) discover_variables_extension: Option<String>,
    pub(crate) settings: capi_hooks::Settings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PatchDefinition {
    pub(crate) selector: Selector,
    pub(crate) json_patches: Vec<JsonPatch>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Selector {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) match_resources: MatchResources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MatchResources {
    pub(crate) infrastructure_cluster: bool,
    pub(crate) control_plane: bool,
    machine_deployment_class: ClassNames,
    machine_pool_class: ClassNames,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ClassNames {
    names: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JsonPatch {
    pub(crate) op: String,
    pub(crate) path: String,
    pub(crate) value: Option<Value>,
    pub(crate) value_from: Option<ValueFrom>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ValueFrom {
    pub(crate) variable: Option<String>,
    pub(crate) template: Option<String>,
}

impl ClassSpec {
    pub(crate) fn worker_class(&self, kind: WorkerKind, name: &str) -> Option<&WorkerClass> {
        self.workers
            .of(kind)
            .iter()
            .find(|worker| worker.class == name)
    }

    /// The control plane's machine template. A hosted control plane has none.
    pub(crate) fn machine_template(&self) -> Option<&TemplateRef> {
        self.control_plane
            .machine_infrastructure
            .as_ref()
            .map(|holder| &holder.template_ref)
    }

    /// Every reference to a template, with its pointer.
    pub(crate) fn template_refs(&self) -> Vec<(String, &TemplateRef)> {
        let mut refs = Vec::new();
        let mut add = |holder: &str, reference| {
            let field = TemplateRef::field(reference);
            refs.push((format!("/spec{holder}/{field}"), reference));
        };
        add("/infrastructure", &self.infrastructure.template_ref);
        add("/controlPlane", &self.control_plane.template_ref);
        if let Some(reference) = self.machine_template() {
            add("/controlPlane/machineInfrastructure", reference);
        }
        for (_, pointer, worker) in self.workers.iter() {
            add(
                &format!("{pointer}/bootstrap"),
                &worker.bootstrap.template_ref,
            );
            add(
                &format!("{pointer}/infrastructure"),
                &worker.infrastructure.template_ref,
            );
        }
        refs
    }

    /// The extension that works out the steps of an upgrade, if the class names one.
    pub(crate) fn upgrade_plan_extension(&self) -> Option<&str> {
        self.upgrade
            .external
            .as_ref()?
            .generate_upgrade_plan_extension
            .as_deref()
    }
}

impl TemplateRef {
    /// The field of the class in which it is written.
    pub(crate) fn field(&self) -> &'static str {
        if self.is_inline {
            "template"
        } else {
            "templateRef"
        }
    }

    pub(crate) fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub(crate) fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }

    /// The kind of object that the template makes.
    pub(crate) fn object_kind(&self) -> &str {
        self.kind.strip_suffix("Template").unwrap_or(&self.kind)
    }

    pub(crate) fn key(&self, namespace: &str) -> Key {
        Key::new(self.group(), &self.kind, namespace, &self.name)
    }
}

impl fmt::Display for TemplateRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl Selector {
    pub(crate) fn matches_type(&self, template: &TemplateRef) -> bool {
        self.kind == template.kind && self.api_version == template.api_version
    }

    /// Worker class names, each of which may start or end with `*`.
    pub(crate) fn class_patterns(&self, kind: WorkerKind) -> &[String] {
        let resources = &self.match_resources;
        match kind {
            WorkerKind::Deployment => &resources.machine_deployment_class.names,
            WorkerKind::Pool => &resources.machine_pool_class.names,
        }
    }

    pub(crate) fn pattern_matches(pattern: &str, class: &str) -> bool {
        pattern == class
            || pattern
                .strip_prefix('*')
                .is_some_and(|suffix| class.ends_with(suffix))
            || pattern
                .strip_suffix('*')
                .is_some_and(|prefix| class.starts_with(prefix))
    }
}
