//! Many Clusters over a few classes, each class compiled once.

use std::{collections::BTreeMap, sync::Arc};

use capi_hooks::Extensions;
use capi_topology::{
    Blueprint, Class, Cluster, Code, Diagnostic, Diagnostics, Key, Objects, Options, Topology,
    class_of, suggestion,
};
use serde_json::Value;

/// One class, compiled. `class` is there even if its templates have errors, so that Clusters can still be checked.
pub struct Compiled {
    class: Option<Arc<Class>>,
    blueprint: Result<Blueprint, Diagnostics>,
}

impl Compiled {
    /// `None` if there is no such class.
    pub fn new(
        key: &Key,
        objects: &dyn Objects,
        extensions: &dyn Extensions,
        options: &Options,
    ) -> Option<Self> {
        let object = objects.get(key, Some("v1beta2")).transpose()?;
        let object = object.map_err(|error| {
            Code::Unreadable
                .error(format!("cannot read {key}: {error}"))
                .into()
        });
        let class = object
            .and_then(|object| Class::compile(&object, extensions, options))
            .map(Arc::new);
        let blueprint = class
            .clone()
            .and_then(|class| Blueprint::assemble(class, objects));
        Some(Self {
            class: class.ok(),
            blueprint,
        })
    }

    fn diagnostics(&self) -> Diagnostics {
        let mut diagnostics = match &self.blueprint {
            Ok(blueprint) => blueprint.warnings().clone(),
            Err(errors) => errors.clone(),
        };
        if let Some(class) = &self.class {
            diagnostics.retain(|diagnostic| !class.allows(diagnostic));
        }
        diagnostics
    }
}

/// The compiled classes of one side. A Cluster whose class is not among them fails.
pub struct Classes<'a> {
    pub compiled: BTreeMap<Key, Compiled>,
    pub objects: &'a dyn Objects,
    pub extensions: &'a dyn Extensions,
}

impl Classes<'_> {
    pub fn iter(&self) -> impl Iterator<Item = &Class> {
        self.compiled
            .values()
            .filter_map(|compiled| compiled.class.as_deref())
    }

    /// The errors and warnings of every class and its templates, less those that it allows.
    pub fn diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        self.compiled.values().flat_map(Compiled::diagnostics)
    }

    /// The blueprints of the classes that have no errors.
    pub fn blueprints(&self) -> impl Iterator<Item = &Blueprint> {
        self.compiled
            .values()
            .filter_map(|compiled| compiled.blueprint.as_ref().ok())
    }

    pub fn topology<'t>(&'t self, blueprint: &'t Blueprint, cluster: &'t Cluster) -> Topology<'t> {
        Topology {
            blueprint,
            cluster,
            extensions: self.extensions,
        }
    }

    pub fn class(&self, key: &Key) -> Option<&Class> {
        self.compiled.get(key)?.class.as_deref()
    }

    /// Admits a Cluster under its class. If the class has errors, the Cluster's own errors are reported with them.
    pub fn admit(
        &self,
        object: Value,
        previous: Option<&Value>,
    ) -> Result<(&Blueprint, Cluster), Diagnostics> {
        let class_key = class_of(&object);
        let Some(compiled) = self.compiled.get(&class_key) else {
            let error = Code::NotFound
                .error(format!("{class_key} does not exist"))
                .help(self.objects.instead_of(&class_key));
            return Err(error
                .at(&Key::of(&object), "/spec/topology/classRef/name")
                .into());
        };
        match &compiled.blueprint {
            Ok(blueprint) => {
                let cluster = Cluster::admit(object, previous, blueprint.class())?;
                Ok((blueprint, cluster))
            }
            Err(class_errors) => {
                let mut errors = class_errors.clone();
                if let Some(class) = &compiled.class
                    && let Err(own_errors) = Cluster::admit(object, previous, class)
                {
                    errors.extend(own_errors);
                }
                Err(errors)
            }
        }
    }

    /// An error if no class has a patch of that name. A misspelt name would give a convincing result for the wrong
    /// code.
    pub fn unknown_patch(&self, name: &str) -> Option<Diagnostic> {
        let mut known: Vec<&str> = self.iter().flat_map(Class::patch_names).collect();
        known.sort_unstable();
        known.dedup();
        // A class that did not compile might have the patch.
        let all_compiled = self.iter().count() == self.compiled.len();
        if known.contains(&name) || !all_compiled {
            return None;
        }
        let error = Code::NotFound.error(format!("no class has a patch named {name:?}"));
        Some(error.help(suggestion(name, known)))
    }
}
