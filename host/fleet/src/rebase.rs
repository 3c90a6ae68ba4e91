//! Moves of Clusters from one class to another, which a plan is asked to suppose.

use std::{fmt, str::FromStr};

use capi_topology::{Key, json};
use serde_json::{Value, json};

pub(crate) const CLASS_REF: &[&str] = &["spec", "topology", "classRef"];

/// Written `OLD=NEW`, each as `NAME` or `NAMESPACE/NAME`.
#[derive(Clone, Debug)]
pub struct Rebase {
    old: ClassName,
    new: ClassName,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ClassName {
    namespace: Option<String>,
    name: String,
}

impl ClassName {
    fn parse(text: &str) -> Option<Self> {
        let (namespace, name) = match text.split_once('/') {
            Some((namespace, name)) => (Some(namespace), name),
            None => (None, text),
        };
        if name.is_empty() || name.contains(['/', '=']) || namespace == Some("") {
            return None;
        }
        Some(Self {
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        })
    }
}

impl fmt::Display for ClassName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

impl FromStr for Rebase {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write two classes as OLD=NEW, each as NAME or NAMESPACE/NAME";
        let (old, new) = text.split_once('=').ok_or(FORM)?;
        let old = ClassName::parse(old).ok_or(FORM)?;
        let new = ClassName::parse(new).ok_or(FORM)?;
        if old == new {
            return Err("the old and the new class are the same");
        }
        Ok(Self { old, new })
    }
}

impl fmt::Display for Rebase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.old, self.new)
    }
}

impl Rebase {
    /// Without a namespace, OLD is the class of that name in any namespace, and NEW is the one beside it.
    pub fn target_of(&self, class: &Key) -> Option<Key> {
        let old_namespace = self.old.namespace.as_ref().unwrap_or(&class.namespace);
        if !class.is("ClusterClass")
            || class.name != self.old.name
            || class.namespace != *old_namespace
        {
            return None;
        }
        let new_namespace = self.new.namespace.as_ref().unwrap_or(&class.namespace);
        let target = Key::new(&class.group, &class.kind, new_namespace, &self.new.name);
        (target != *class).then_some(target)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rebases(pub Vec<Rebase>);

impl Rebases {
    /// The class to which the Clusters of `class` move, if they do.
    pub fn target_of(&self, class: &Key) -> Option<Key> {
        self.0.iter().find_map(|rebase| rebase.target_of(class))
    }
}

/// The Cluster as it is once it names `class`.
pub(crate) fn moved_to(cluster: &Value, class: &Key) -> Value {
    let mut reference = json!({"name": class.name});
    if cluster["metadata"]["namespace"] != class.namespace {
        reference["namespace"] = class.namespace.as_str().into();
    }
    let mut moved = cluster.clone();
    json::set(&mut moved, CLASS_REF, reference);
    moved
}
