//! Renders the Clusters of the input on all cores.

use std::collections::BTreeSet;

use anyhow::bail;
use capi_extension::Router;
use capi_fleet::{Classes, Compiled, Secrets};
use capi_hooks::Extensions;
use capi_topology::{
    Cluster, Code, Current, Desired, Diagnostic, Diagnostics, Key, Missing, Objects, Options,
};
use serde_json::Value;

use crate::{flags::ClusterFlags, input::Input, parallel, print::Reporter};

pub(crate) fn compile<'a>(
    keys: BTreeSet<Key>,
    objects: &'a dyn Objects,
    extensions: &'a dyn Extensions,
    options: &Options,
) -> Classes<'a> {
    let compile =
        |key| Compiled::new(&key, objects, extensions, options).map(|compiled| (key, compiled));
    let compiled = parallel::map(Vec::from_iter(keys), None, compile)
        .into_iter()
        .flatten()
        .collect();
    Classes {
        compiled,
        objects,
        extensions,
    }
}

pub(crate) fn check_patch_names(
    classes: &Classes<'_>,
    swapped: &[&str],
    options: &Options,
) -> anyhow::Result<()> {
    let skipped = options
        .skipped_patches
        .iter()
        .map(|name| ("--skip-patch", name.as_str()));
    for (flag, name) in swapped
        .iter()
        .map(|name| ("--module", *name))
        .chain(skipped)
    {
        if let Some(unknown) = classes.unknown_patch(name) {
            bail!("{flag}: {unknown}");
        }
    }
    Ok(())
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
    pub(crate) only: &'a ClusterFlags,
}

impl<'a> Renderer<'a> {
    /// Renders every Cluster and keeps what `finish` makes of it. Problems go to the reporter, and are not printed.
    pub(crate) fn render<T: Send>(
        &self,
        reporter: &mut Reporter,
        finish: impl Fn(Rendered) -> T + Sync,
    ) -> anyhow::Result<Vec<T>> {
        let classes = self.classes(reporter)?;
        if self.input.objects.clusters().next().is_none() {
            let error = Code::NotFound.error("the input has no Cluster with spec.topology");
            let help = "give a Cluster, its ClusterClass and the class's templates with -f; `host check` takes a class alone";
            reporter.add_at(error.help(help.to_owned()), || None);
        }
        self.clusters(&classes, reporter, finish)
    }

    pub(crate) fn classes(&self, reporter: &mut Reporter) -> anyhow::Result<Classes<'a>> {
        let Self {
            input,
            extensions,
            options,
            swapped,
            ..
        } = self;
        let keys = input
            .objects
            .iter()
            .map(|(key, _)| key)
            .filter(|key| key.is("ClusterClass"))
            .cloned()
            .collect();
        let classes = compile(keys, &input.objects, *extensions, options);
        let definitions = classes
            .iter()
            .flat_map(|class| class.variables().definitions());
        let clusters = input.objects.clusters().map(|(_, cluster)| &**cluster);
        reporter.hide(Secrets::of_variables(definitions, clusters));
        reporter.add(classes.diagnostics(), &[&input.sources]);
        check_patch_names(&classes, swapped, options).map(|()| classes)
    }

    pub(crate) fn clusters<T: Send>(
        &self,
        classes: &Classes<'_>,
        reporter: &mut Reporter,
        finish: impl Fn(Rendered) -> T + Sync,
    ) -> anyhow::Result<Vec<T>> {
        let (input, mut clusters) = (self.input, Vec::from_iter(self.input.objects.clusters()));
        self.only
            .check(clusters.iter().map(|(_, cluster)| &***cluster))?;
        clusters.retain(|(_, cluster)| self.only.select(cluster));
        let results = parallel::map(&clusters, Some("rendering"), |(key, object)| {
            let (blueprint, cluster) = classes.admit(Value::clone(object), None)?;
            if input.sources.is_flawed(key) || input.sources.is_flawed(blueprint.class().key()) {
                return Err(Diagnostics::default());
            }
            let current = Current::read(blueprint, &cluster, &input.objects, Missing::KeepName)?;
            let mut desired = classes.topology(blueprint, &cluster).desired(&current);
            let diagnostics = desired
                .as_mut()
                .map_or_else(|errors| errors, |desired| &mut desired.warnings);
            diagnostics.retain(|diagnostic| !blueprint.class().allows(diagnostic));
            let mut desired = desired?;
            Ok((
                std::mem::take(&mut desired.warnings),
                finish(Rendered {
                    cluster,
                    current,
                    desired,
                }),
            ))
        });

        let mut finished = Vec::new();
        for ((key, _), result) in clusters.iter().zip(results) {
            let (diagnostics, value) = result.map_or_else(
                |errors| (errors, None),
                |(warnings, value)| (warnings, Some(value)),
            );
            reporter.add(diagnostics.of_cluster(key), &[&input.sources]);
            finished.extend(value);
        }
        Ok(finished)
    }
}

/// Warnings for whatever makes a result less than the whole truth.
pub(crate) fn omissions(skipped_patches: &[String], router: &Router) -> Vec<Diagnostic> {
    let skipped = skipped_patches
        .iter()
        .map(|patch| format!("patch {patch:?} is skipped"));
    skipped
        .chain(router.ignored_failures())
        .map(|cause| Code::Incomplete.warning(format!("the output is incomplete: {cause}")))
        .collect()
}
