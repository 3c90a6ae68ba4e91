//! Runs a module natively, for `cargo test`.
//!
//! As the host does, it sends only the wanted kinds and applies the derived patches. Unlike the host, it does not
//! default or check variables by their schemas: `host test` covers that.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use crate::{
    Module, Request, Role, Settings, Template,
    guest::{self, bindings::capi_wasm::patch::types as wit},
    request::Hook,
};

/// A call to a module, for the Cluster `demo` in the namespace `default`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TestRequest {
    settings: BTreeMap<String, String>,
    variables: Map<String, Value>,
    templates: Vec<TestTemplate>,
}

impl TestRequest {
    /// A request without settings, variables or templates.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a setting.
    pub fn setting(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.into(), value.into());
        self
    }

    /// Gives the Cluster a variable, which the module must define.
    pub fn variable(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Adds a template.
    pub fn template(mut self, template: TestTemplate) -> Self {
        self.templates.push(template);
        self
    }

    /// Calls `generate` and returns every template, patched, in the order in which they were added.
    pub fn generate<M: Module>(&self) -> Result<Vec<Template>> {
        let (mut request, sent) = self.request::<M>(Hook::Generate)?;
        let mut templates = self.templates.clone();
        for patch in guest::generate::<M>(&mut request)? {
            let operations: json_patch::Patch = serde_json::from_str(&patch.body)?;
            json_patch::patch(
                &mut templates[sent[patch.template as usize]].object,
                &operations,
            )?;
        }
        let patched = templates
            .iter()
            .map(|template| template.to_wit(&self.variables));
        Ok(Template::all(patched, &request.scope))
    }

    /// Calls `validate` on the templates as they were added.
    pub fn validate<M: Module>(&self) -> Result<()> {
        M::validate(&self.request::<M>(Hook::Validate)?.0)
    }

    /// The request, and the place in `self.templates` of each of its templates.
    fn request<M: Module>(&self, hook: Hook) -> Result<(Request, Vec<usize>)> {
        let settings: wit::Settings = self.settings.clone().into_iter().collect();
        let parsed = Settings::new(settings.clone());
        let description = M::describe(&parsed)?;
        for name in self.variables.keys().chain(
            self.templates
                .iter()
                .flat_map(|template| template.overrides.keys()),
        ) {
            let is_defined = description
                .variables
                .iter()
                .any(|variable| variable["name"] == **name);
            let is_shared = parsed.shared_variables().any(|shared| shared == name);
            ensure!(
                is_defined || is_shared,
                "the module does not define the variable {name}, so it would never see it"
            );
        }

        let is_wanted = |kind| description.kinds.is_empty() || description.kinds.contains(kind);
        let sent: Vec<_> = (0..self.templates.len())
            .filter(|&index| is_wanted(&self.templates[index].kind))
            .collect();
        let request = wit::Request {
            settings,
            variables: json!(self.variables).to_string(),
            builtins: cluster_builtins().to_string(),
            templates: sent
                .iter()
                .map(|&index| self.templates[index].to_wit(&self.variables))
                .collect(),
        };
        Ok((Request::new::<M>(request, hook), sent))
    }
}

/// A template in a [`TestRequest`].
///
/// Its builtins suit its role. The control plane `demo-control-plane` has three replicas; the deployment `demo-md-0`
/// and the pool `demo-mp-0` have one. Their machine templates' names end in `-machine`. The version is `v1.33.1`.
#[derive(Clone, Debug)]
#[must_use]
pub struct TestTemplate {
    role: wit::Role,
    api_version: String,
    kind: String,
    object: Value,
    overrides: Map<String, Value>,
    builtins: Value,
}

impl TestTemplate {
    /// A template whose `spec.template.spec` is `spec`.
    pub fn new(role: Role, api_version: &str, kind: &str, spec: Value) -> Self {
        let control_plane = || {
            let machine_template =
                json!({"infrastructureRef": {"name": "demo-control-plane-machine"}});
            json!({"controlPlane": {
                "name": "demo-control-plane", "version": VERSION, "replicas": 3, "machineTemplate": machine_template,
            }})
        };
        let deployment = || json!({"machineDeployment": worker_builtins("md-0")});
        let pool = || json!({"machinePool": worker_builtins("mp-0")});
        let (role, own_builtins) = match role {
            Role::InfrastructureCluster => (wit::Role::InfrastructureCluster, json!({})),
            Role::ControlPlane => (wit::Role::ControlPlane, control_plane()),
            Role::ControlPlaneMachine => (wit::Role::ControlPlaneMachine, control_plane()),
            Role::DeploymentBootstrap => (wit::Role::DeploymentBootstrap, deployment()),
            Role::DeploymentInfrastructure => (wit::Role::DeploymentInfrastructure, deployment()),
            Role::PoolBootstrap => (wit::Role::PoolBootstrap, pool()),
            Role::PoolInfrastructure => (wit::Role::PoolInfrastructure, pool()),
        };
        let object = json!({
            "apiVersion": api_version, "kind": kind, "metadata": {"name": "demo", "namespace": "default"},
            "spec": {"template": {"spec": spec}},
        });
        let (api_version, kind) = (api_version.into(), kind.into());
        Self {
            role,
            api_version,
            kind,
            object,
            overrides: Map::new(),
            builtins: cluster_builtins(),
        }
        .builtins(own_builtins)
    }

    /// A `KubeadmControlPlaneTemplate` of a version such as `v1beta2`, with this kubeadm spec.
    pub fn kubeadm_control_plane(version: &str, kubeadm: Value) -> Self {
        let api_version = format!("controlplane.cluster.x-k8s.io/{version}");
        Self::new(
            Role::ControlPlane,
            &api_version,
            "KubeadmControlPlaneTemplate",
            json!({"kubeadmConfigSpec": kubeadm}),
        )
    }

    /// A deployment's `KubeadmConfigTemplate` of a version such as `v1beta2`, with this kubeadm spec.
    pub fn kubeadm_config(version: &str, kubeadm: Value) -> Self {
        let api_version = format!("bootstrap.cluster.x-k8s.io/{version}");
        Self::new(
            Role::DeploymentBootstrap,
            &api_version,
            "KubeadmConfigTemplate",
            kubeadm,
        )
    }

    /// Overrides a variable for this template.
    pub fn variable(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.overrides.insert(name.into(), value.into());
        self
    }

    /// Merges `changes` into the builtins; null removes one.
    pub fn builtins(mut self, changes: Value) -> Self {
        json_patch::merge(&mut self.builtins, &changes);
        self
    }

    fn to_wit(&self, cluster_variables: &Map<String, Value>) -> wit::Template {
        let mut variables = cluster_variables.clone();
        variables.extend(self.overrides.clone());
        wit::Template {
            role: self.role,
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            object: self.object.to_string(),
            variables: Value::Object(variables).to_string(),
            builtins: self.builtins.to_string(),
        }
    }
}

const VERSION: &str = "v1.33.1";

fn cluster_builtins() -> Value {
    let topology =
        json!({"version": VERSION, "classRef": {"name": "demo", "namespace": "default"}});
    json!({"cluster": {"name": "demo", "namespace": "default", "topology": topology}})
}

fn worker_builtins(name: &str) -> Value {
    json!({
        "name": format!("demo-{name}"), "topologyName": name, "class": "worker", "version": VERSION, "replicas": 1,
        "bootstrap": {"configRef": {"name": format!("demo-{name}-bootstrap")}},
        "infrastructureRef": {"name": format!("demo-{name}-machine")},
    })
}
