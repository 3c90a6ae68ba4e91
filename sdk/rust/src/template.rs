//! A template, parsed on first use and copied on first edit.

use std::{cell::OnceCell, fmt, rc::Rc};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Builtins, Editor, diff::diff, guest::bindings::capi_wasm::patch::types as wit,
    pointer::common_ancestor, request::Scope,
};

const KUBEADM_CONTROL_PLANE: &str = "KubeadmControlPlaneTemplate";
const KUBEADM_CONFIG: &str = "KubeadmConfigTemplate";
pub(crate) const KUBEADM_KINDS: [&str; 2] = [KUBEADM_CONTROL_PLANE, KUBEADM_CONFIG];
const SPEC: &str = "/spec/template/spec";

/// What a template is for.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Role {
    /// The infrastructure cluster.
    InfrastructureCluster,
    /// The control plane.
    ControlPlane,
    /// The control plane's machines.
    ControlPlaneMachine,
    /// A MachineDeployment's bootstrap configuration.
    DeploymentBootstrap,
    /// A MachineDeployment's machines.
    DeploymentInfrastructure,
    /// A MachinePool's bootstrap configuration.
    PoolBootstrap,
    /// A MachinePool's machines.
    PoolInfrastructure,
}

/// One use of a template in a Cluster's topology: two deployments of one class each get their own.
///
/// It displays as, for example, `KubeadmConfigTemplate of deployment md-0`.
#[derive(Debug)]
pub struct Template {
    index: u32,
    role: Role,
    api_version: String,
    kind: String,
    scope: Scope,
    input: Rc<Input>,
    edited: Option<Edited>,
}

#[derive(Debug)]
struct Edited {
    object: Value,
    /// A pointer above every edit. Nothing beside it needs comparing.
    touched: String,
}

/// Workers of one class start from the same text, which is then parsed once for all of them.
#[derive(Debug)]
struct Input {
    text: String,
    parsed: OnceCell<Value>,
}

/// How far back to look for a template with the same text.
const NEIGHBOURS: usize = 8;

impl Template {
    pub(crate) fn all(sent: impl IntoIterator<Item = wit::Template>, cluster: &Scope) -> Vec<Self> {
        let mut templates = Vec::new();
        for template in sent {
            templates.push(Self::new(&templates, template, cluster));
        }
        templates
    }

    fn new(earlier: &[Self], template: wit::Template, cluster: &Scope) -> Self {
        let same = earlier
            .iter()
            .rev()
            .take(NEIGHBOURS)
            .find(|other| is_same_text(&other.input.text, &template.object));
        let role = match template.role {
            wit::Role::InfrastructureCluster => Role::InfrastructureCluster,
            wit::Role::ControlPlane => Role::ControlPlane,
            wit::Role::ControlPlaneMachine => Role::ControlPlaneMachine,
            wit::Role::DeploymentBootstrap => Role::DeploymentBootstrap,
            wit::Role::DeploymentInfrastructure => Role::DeploymentInfrastructure,
            wit::Role::PoolBootstrap => Role::PoolBootstrap,
            wit::Role::PoolInfrastructure => Role::PoolInfrastructure,
        };
        Self {
            index: earlier.len() as u32,
            role,
            api_version: template.api_version,
            kind: template.kind,
            scope: Scope {
                hook: cluster.hook,
                declared: cluster.declared.clone(),
                variables: template.variables,
                builtins: template.builtins,
            },
            input: same.map_or_else(
                || {
                    Rc::new(Input {
                        text: template.object,
                        parsed: OnceCell::new(),
                    })
                },
                |same| same.input.clone(),
            ),
            edited: None,
        }
    }

    /// What the template is for.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The group and version, such as `bootstrap.cluster.x-k8s.io/v1beta2`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// The kind, such as `KubeadmConfigTemplate`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Whether the template holds a kubeadm spec.
    pub fn is_kubeadm(&self) -> bool {
        KUBEADM_KINDS.contains(&self.kind())
    }

    /// A variable that the module defines, with this template's override if it has one.
    pub fn variable<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.scope.variable(name).with_context(|| self.to_string())
    }

    /// The builtins of the Cluster and of this template's control plane, deployment or pool.
    pub fn builtins(&self) -> Result<Builtins> {
        self.scope.builtins()
    }

    /// The builtins as JSON, for those that are newer than this SDK.
    pub fn raw_builtins(&self) -> Result<Value> {
        self.scope.builtins()
    }

    /// Short for [`Builtins::infrastructure_name`].
    pub fn infrastructure_name(&self) -> Result<Option<String>> {
        Ok(self.builtins()?.infrastructure_name().map(str::to_owned))
    }

    /// The whole template, with the edits made so far.
    pub fn object(&self) -> Result<&Value> {
        self.edited
            .as_ref()
            .map_or_else(|| self.original(), |edited| Ok(&edited.object))
    }

    /// `spec.template.spec`, or null if there is none.
    pub fn spec(&self) -> Result<&Value> {
        Ok(self.object()?.pointer(SPEC).unwrap_or(&Value::Null))
    }

    /// The kubeadm spec of a control plane or bootstrap template, or null if it is left out. Other kinds are an error.
    pub fn kubeadm(&self) -> Result<&Value> {
        Ok(self
            .object()?
            .pointer(self.kubeadm_root()?)
            .unwrap_or(&Value::Null))
    }

    /// The whole template, for changes that an [`Editor`] does not offer.
    pub fn object_mut(&mut self) -> Result<&mut Value> {
        self.object_to_edit("")
    }

    /// Edits with paths that start at the top of the template, as those of inline patches do.
    pub fn edit(&mut self) -> Editor<'_> {
        Editor::new(self, "")
    }

    /// Edits with paths that start at `spec.template.spec`.
    pub fn edit_spec(&mut self) -> Editor<'_> {
        Editor::new(self, SPEC)
    }

    /// Edits with paths that start at the kubeadm spec of a control plane or bootstrap template. Other kinds are an
    /// error.
    pub fn edit_kubeadm(&mut self) -> Result<Editor<'_>> {
        let root = self.kubeadm_root()?;
        Ok(Editor::new(self, root))
    }

    /// The whole template, for a change at `path` or below it.
    pub(crate) fn object_to_edit(&mut self, path: &str) -> Result<&mut Value> {
        let edited = match self.edited.take() {
            Some(Edited { object, touched }) => Edited {
                object,
                touched: common_ancestor(&touched, path).to_owned(),
            },
            None => Edited {
                object: self.original()?.clone(),
                touched: path.to_owned(),
            },
        };
        Ok(&mut self.edited.insert(edited).object)
    }

    /// The patch from the input to the edited object, if they differ.
    pub(crate) fn patch(&self) -> Result<Option<wit::Patch>> {
        let Some(edited) = &self.edited else {
            return Ok(None);
        };
        let operations = diff(self.original()?, &edited.object, &edited.touched);
        if operations.is_empty() {
            return Ok(None);
        }
        let body = serde_json::to_string(&operations)?;
        Ok(Some(wit::Patch {
            template: self.index,
            format: wit::PatchFormat::JsonPatch,
            body,
        }))
    }

    fn original(&self) -> Result<&Value> {
        if let Some(object) = self.input.parsed.get() {
            return Ok(object);
        }
        let object =
            serde_json::from_str(&self.input.text).with_context(|| format!("reading {self}"))?;
        Ok(self.input.parsed.get_or_init(|| object))
    }

    fn kubeadm_root(&self) -> Result<&'static str> {
        match self.kind() {
            KUBEADM_CONTROL_PLANE => Ok("/spec/template/spec/kubeadmConfigSpec"),
            KUBEADM_CONFIG => Ok(SPEC),
            _ => bail!("{self} has no kubeadm spec"),
        }
    }
}

/// `==` calls WASI's `memcmp`, which goes byte by byte.
fn is_same_text(a: &str, b: &str) -> bool {
    let ((a_words, a_rest), (b_words, b_rest)) =
        (a.as_bytes().as_chunks::<8>(), b.as_bytes().as_chunks::<8>());
    a.len() == b.len()
        && a_words
            .iter()
            .zip(b_words)
            .all(|(a, b)| u64::from_ne_bytes(*a) == u64::from_ne_bytes(*b))
        && a_rest == b_rest
}

impl fmt::Display for Template {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = &self.kind;
        let builtins = self.builtins().unwrap_or_default();
        let worker = builtins.worker().map_or("", |worker| &worker.topology_name);
        match self.role {
            Role::InfrastructureCluster | Role::ControlPlane => formatter.write_str(kind),
            Role::ControlPlaneMachine => write!(formatter, "{kind} of the control plane"),
            Role::DeploymentBootstrap | Role::DeploymentInfrastructure => {
                write!(formatter, "{kind} of deployment {worker}")
            }
            Role::PoolBootstrap | Role::PoolInfrastructure => {
                write!(formatter, "{kind} of pool {worker}")
            }
        }
    }
}
