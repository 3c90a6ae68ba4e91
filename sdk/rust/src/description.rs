//! What a module says about itself.

use serde_json::{Value, json};

use crate::{guest::bindings::capi_wasm::patch::types as wit, template::KUBEADM_KINDS};

/// A module's name and version, the variables that it defines and the kinds of template that it wants.
#[derive(Clone, Debug)]
#[must_use]
pub struct Description {
    name: String,
    version: String,
    pub(crate) variables: Vec<Value>,
    pub(crate) kinds: Vec<String>,
}

impl Description {
    /// A module that has no variables and wants every template.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            variables: Vec::new(),
            kinds: Vec::new(),
        }
    }

    /// Asks for templates of these kinds, and of those already named, in place of all templates.
    pub fn kinds(mut self, kinds: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.kinds.extend(kinds.into_iter().map(Into::into));
        self
    }

    /// Asks for `KubeadmControlPlaneTemplate` and `KubeadmConfigTemplate`, as [`kinds`](Self::kinds) does.
    pub fn kubeadm_kinds(self) -> Self {
        self.kinds(KUBEADM_KINDS)
    }

    /// Defines a variable that every Cluster must have. `schema` is its `openAPIV3Schema`.
    pub fn required_variable(self, name: &str, schema: Value) -> Self {
        self.variable(name, true, schema)
    }

    /// Defines a variable that a Cluster may leave out. `schema` is its `openAPIV3Schema`.
    pub fn optional_variable(self, name: &str, schema: Value) -> Self {
        self.variable(name, false, schema)
    }

    fn variable(mut self, name: &str, required: bool, schema: Value) -> Self {
        self.variables.push(
            json!({"name": name, "required": required, "schema": {"openAPIV3Schema": schema}}),
        );
        self
    }

    pub(crate) fn into_wit(self) -> wit::Description {
        let variables = Value::Array(self.variables).to_string();
        wit::Description {
            name: self.name,
            version: self.version,
            variables,
            kinds: self.kinds,
        }
    }
}
