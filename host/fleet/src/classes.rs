//! Many Clusters over a few classes, each class compiled once.

use std::{collections::BTreeMap, sync::Arc};

use capi_hooks::Extensions;
use capi_topology::{
    Blueprint, Class, Cluster, Code, Diagnostic, Diagnostics, Key, Objects, Options, Topology,
    class_of, suggestion,
};
use serde_json::Value;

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
}

/// A class that is left out fails the Clusters that name it.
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
        self.compiled
            .values()
            .flat_map(|Compiled { class, blueprint }| {
                let all = blueprint
                    .as_ref()
                    .map_or_else(Clone::clone, |sound| sound.warnings().clone());
                all.into_iter().filter(|diagnostic| {
                    !class.as_ref().is_some_and(|class| class.allows(diagnostic))
                })
            })
    }

    /// Those of the classes that are sound.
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

    /// Even under a class with errors, the Cluster's own are looked for.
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
        match (&compiled.blueprint, &compiled.class) {
            (Ok(blueprint), _) => Ok((
                blueprint,
                Cluster::admit(object, previous, blueprint.class())?,
            )),
            (Err(errors), class) => {
                let mut errors = errors.clone();
                errors.extend(
                    class
                        .iter()
                        .filter_map(|class| Cluster::admit(object.clone(), previous, class).err())
                        .flatten(),
                );
                Err(errors)
            }
        }
    }

    /// Says so if no class has a patch of that name. A misspelt one would give a convincing result for the wrong code.
    pub fn unknown_patch(&self, name: &str) -> Option<Diagnostic> {
        let mut known: Vec<&str> = self.iter().flat_map(Class::patch_names).collect();
        known.sort_unstable();
        known.dedup();
        (!known.contains(&name) && self.iter().count() == self.compiled.len()).then(|| {
            Code::NotFound
                .error(format!("no class has a patch named {name:?}"))
                .help(suggestion(name, known))
        })
    }
}
