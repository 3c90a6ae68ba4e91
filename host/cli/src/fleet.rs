//! Many Clusters over a few classes, each class compiled once.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::bail;
use capi_extension::Router;
use capi_hooks::Extensions;
use capi_topology::{
    Blueprint, Class, Cluster, Current, Desired, Diagnostic, Diagnostics, Key, Missing, Objects, Options, Topology,
    class_of, suggestion,
};
use serde_json::Value;

use crate::{input::Input, parallel, print::Reporter};

struct Compiled {
    class: Option<Arc<Class>>,
    blueprint: Result<Blueprint, Diagnostics>,
}

pub(crate) struct Classes<'a> {
    compiled: BTreeMap<Key, Compiled>,
    objects: &'a dyn Objects,
    pub(crate) extensions: &'a dyn Extensions,
}

impl<'a> Classes<'a> {
    /// A class that does not exist is left out, and fails the Clusters that name it.
    pub(crate) fn compile(
        keys: BTreeSet<Key>,
        objects: &'a dyn Objects,
        extensions: &'a dyn Extensions,
        options: &Options,
    ) -> Self {
        let compile = |key: Key| {
            let object = objects.get(&key, Some("v1beta2")).transpose()?;
            let object = object.map_err(|error| Diagnostic::error(format!("cannot read {key}: {error}")).into());
            let class = object.and_then(|object| Class::compile(&object, extensions, options)).map(Arc::new);
            let blueprint = class.clone().and_then(|class| Blueprint::assemble(class, objects));
            Some((key, Compiled { class: class.ok(), blueprint }))
        };
        let compiled = parallel::map(Vec::from_iter(keys), None, compile).into_iter().flatten().collect();
        Self { compiled, objects, extensions }
    }

    /// The errors and warnings of every class and its templates.
    pub(crate) fn diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        self.compiled.values().flat_map(|compiled| {
            compiled.blueprint.as_ref().map_or_else(Clone::clone, |sound| sound.warnings().clone())
        })
    }

    pub(crate) fn class(&self, key: &Key) -> Option<&Class> {
        self.compiled.get(key)?.class.as_deref()
    }

    /// Even under a class with errors, the Cluster's own are looked for.
    pub(crate) fn admit(&self, object: Value, previous: Option<&Value>) -> Result<(&Blueprint, Cluster), Diagnostics> {
        let class_key = class_of(&object);
        let Some(compiled) = self.compiled.get(&class_key) else {
            let error =
                Diagnostic::error(format!("{class_key} does not exist")).help(self.objects.instead_of(&class_key));
            return Err(error.at(&Key::of(&object), "/spec/topology/classRef/name").into());
        };
        match (&compiled.blueprint, &compiled.class) {
            (Ok(blueprint), _) => Ok((blueprint, Cluster::admit(object, previous, blueprint.class())?)),
            (Err(errors), class) => {
                let mut errors = errors.clone();
                errors.extend(
                    class.iter().filter_map(|class| Cluster::admit(object.clone(), previous, class).err()).flatten(),
                );
                Err(errors)
            }
        }
    }

    /// A misspelt name would otherwise give a convincing result for the wrong code.
    pub(crate) fn check_patch_names<'n>(
        &self,
        flag: &str,
        names: impl IntoIterator<Item = &'n str>,
    ) -> anyhow::Result<()> {
        let known: BTreeSet<&str> =
            self.compiled.values().flat_map(|compiled| &compiled.class).flat_map(|class| class.patch_names()).collect();
        if let Some(unknown) =
            names.into_iter().find(|name| !known.contains(name) && self.compiled.values().all(|c| c.class.is_some()))
        {
            let help = suggestion(unknown, known).map_or_else(String::new, |help| format!("; {help}"));
            bail!("{flag}: no class has a patch named {unknown:?}{help}");
        }
        Ok(())
    }
}

pub(crate) struct Rendered {
    pub(crate) cluster: Cluster,
    pub(crate) current: Current,
    pub(crate) desired: Desired,
}

pub(crate) struct Renderer<'a> {
    pub(crate) input: &'a Input,
    pub(crate) extensions: &'a dyn Extensions,
    pub(crate) options: Options,
    /// The patches that `--module` names.
    pub(crate) swapped: Vec<&'a str>,
}

impl Renderer<'_> {
    /// Renders every Cluster and keeps what `finish` makes of it. Problems go to the reporter, and are not printed.
    pub(crate) fn render<T: Send>(
        &self,
        reporter: &mut Reporter,
        finish: impl Fn(Rendered) -> T + Sync,
    ) -> anyhow::Result<Vec<T>> {
        let Self { input, extensions, options, swapped } = self;
        let keys = input.objects.iter().map(|(key, _)| key).filter(|key| key.is("ClusterClass")).cloned().collect();
        let classes = Classes::compile(keys, &input.objects, *extensions, options);
        reporter.add(classes.diagnostics(), &[&input.sources], None);
        classes.check_patch_names("--module", swapped.iter().copied())?;
        classes.check_patch_names("--skip-patch", options.skipped_patches.iter().map(String::as_str))?;

        let clusters: Vec<_> = input.objects.clusters().collect();
        if clusters.is_empty() {
            let error = Diagnostic::error("the input has no Cluster with spec.topology");
            reporter.add_at(
                error.help("give a Cluster, its ClusterClass and the class's templates with -f".to_owned()),
                None,
                None,
            );
        }
        let results = parallel::map(&clusters, Some("rendering"), |(key, object)| {
            let (blueprint, cluster) = classes.admit(Value::clone(object), None)?;
            if input.sources.is_flawed(key) || input.sources.is_flawed(blueprint.class().key()) {
                return Err(Diagnostics::default());
            }
            let current = Current::read(blueprint, &cluster, &input.objects, Missing::KeepName)?;
            let mut desired = Topology { blueprint, cluster: &cluster, extensions: *extensions }.desired(&current)?;
            Ok((std::mem::take(&mut desired.warnings), finish(Rendered { cluster, current, desired })))
        });

        let mut finished = Vec::new();
        for ((key, _), result) in clusters.iter().zip(results) {
            let (diagnostics, value) =
                result.map_or_else(|errors| (errors, None), |(warnings, value)| (warnings, Some(value)));
            reporter.add(diagnostics, &[&input.sources], Some(key));
            finished.extend(value);
        }
        Ok(finished)
    }
}

/// Warnings for whatever makes a result less than the whole truth.
pub(crate) fn omissions(skipped_patches: &[String], router: &Router) -> Vec<Diagnostic> {
    let skipped = skipped_patches.iter().map(|patch| format!("patch {patch:?} is skipped"));
    skipped
        .chain(router.ignored_failures())
        .map(|cause| Diagnostic::warning(format!("the output is incomplete: {cause}")))
        .collect()
}
