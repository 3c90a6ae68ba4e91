//! Renders the Clusters of the input on all cores.

use std::collections::BTreeSet;

use anyhow::bail;
use capi_extension::Router;
use capi_fleet::{Classes, Compiled};
use capi_hooks::Extensions;
use capi_topology::{
    Cluster, Code, Current, Desired, Diagnostic, Diagnostics, Key, Missing, Objects, Options, Topology,
};
use serde_json::Value;

use crate::{input::Input, parallel, print::Reporter};

pub(crate) fn compile<'a>(
    keys: BTreeSet<Key>,
    objects: &'a dyn Objects,
    extensions: &'a dyn Extensions,
    options: &Options,
) -> Classes<'a> {
    let compile = |key| Compiled::new(&key, objects, extensions, options).map(|compiled| (key, compiled));
    let compiled = parallel::map(Vec::from_iter(keys), None, compile).into_iter().flatten().collect();
    Classes { compiled, objects, extensions }
}

pub(crate) fn check_patch_names(classes: &Classes<'_>, swapped: &[&str], options: &Options) -> anyhow::Result<()> {
    let skipped = options.skipped_patches.iter().map(|name| ("--skip-patch", name.as_str()));
    for (flag, name) in swapped.iter().map(|name| ("--module", *name)).chain(skipped) {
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
        let classes = compile(keys, &input.objects, *extensions, options);
        reporter.add(classes.diagnostics(), &[&input.sources]);
        check_patch_names(&classes, swapped, options)?;

        let clusters: Vec<_> = input.objects.clusters().collect();
        if clusters.is_empty() {
            let error = Code::NotFound.error("the input has no Cluster with spec.topology");
            reporter.add_at(
                error.help("give a Cluster, its ClusterClass and the class's templates with -f".to_owned()),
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
            reporter.add(diagnostics.of_cluster(key), &[&input.sources]);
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
        .map(|cause| Code::Incomplete.warning(format!("the output is incomplete: {cause}")))
        .collect()
}
