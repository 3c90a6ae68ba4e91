//! Renders the Clusters of the input on all cores.

use std::collections::BTreeSet;

use anyhow::bail;
use capi_extension::Router;
use capi_fleet::{Classes, Compiled, Secrets};
use capi_hooks::Extensions;
use capi_topology::{
    Cluster, Code, Current, Desired, Diagnostic, Diagnostics, Key, Missing, ObjectSet, Objects,
    Options, check_strategies,
};
use serde_json::Value;

use crate::{flags::ClusterFlags, input::Input, parallel, print::Reporter};

pub(crate) fn compile<'a>(
    keys: BTreeSet<Key>,
    objects: &'a dyn Objects,
    extensions: &'a dyn Extensions,
    options: &Options,
) -> Classes<'a> {
    let results = parallel::map(keys, None, |key| {
        let compiled = Compiled::new(&key, objects, extensions, options)?;
        Some((key, compiled))
    });
    let compiled = results.into_iter().flatten().collect();
    Classes {
        compiled,
        objects,
        extensions,
    }
}

/// Fails if `--module` or `--skip-patch` names a patch that no class has.
pub(crate) fn check_patch_names(
    classes: &Classes<'_>,
    swapped: &[&str],
    options: &Options,
) -> anyhow::Result<()> {
    for name in swapped {
        if let Some(unknown) = classes.unknown_patch(name) {
            bail!("--module: {unknown}");
        }
    }
    for name in &options.skipped_patches {
        if let Some(unknown) = classes.unknown_patch(name) {
            bail!("--skip-patch: {unknown}");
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
        let input = self.input;
        let keys = input.classes().map(|(key, _)| key.clone()).collect();
        let classes = compile(keys, &input.objects, self.extensions, &self.options);
        let definitions = classes
            .iter()
            .flat_map(|class| class.variables().definitions());
        let clusters = input.objects.clusters().map(|(_, cluster)| &**cluster);
        reporter.hide(Secrets::of_variables(definitions, clusters));
        reporter.add(classes.diagnostics(), &[&input.sources]);
        for (_, object) in input.objects.iter() {
            let refusals = check_strategies(object, &ObjectSet::default(), self.options.release);
            reporter.add(refusals, &[&input.sources]);
        }
        check_patch_names(&classes, &self.swapped, &self.options)?;
        Ok(classes)
    }

    pub(crate) fn clusters<T: Send>(
        &self,
        classes: &Classes<'_>,
        reporter: &mut Reporter,
        finish: impl Fn(Rendered) -> T + Sync,
    ) -> anyhow::Result<Vec<T>> {
        let mut clusters = Vec::from_iter(self.input.objects.clusters());
        self.only
            .check(clusters.iter().map(|(_, cluster)| &***cluster))?;
        clusters.retain(|(_, cluster)| self.only.select(cluster));
        let results = parallel::map(&clusters, Some("rendering"), |(key, object)| {
            match self.cluster(classes, key, object) {
                Ok(mut rendered) => {
                    let warnings = std::mem::take(&mut rendered.desired.warnings);
                    (warnings, Some(finish(rendered)))
                }
                Err(errors) => (errors, None),
            }
        });

        let mut finished = Vec::new();
        for ((key, _), (diagnostics, value)) in clusters.iter().zip(results) {
            reporter.add(diagnostics.of_cluster(key), &[&self.input.sources]);
            finished.extend(value);
        }
        Ok(finished)
    }

    fn cluster(
        &self,
        classes: &Classes<'_>,
        key: &Key,
        object: &Value,
    ) -> Result<Rendered, Diagnostics> {
        let input = self.input;
        let (blueprint, cluster) = classes.admit(object.clone(), None)?;
        let class = blueprint.class();
        if input.sources.is_flawed(key) || input.sources.is_flawed(class.key()) {
            // The loader has already reported what is wrong.
            return Err(Diagnostics::default());
        }
        let current = Current::read(blueprint, &cluster, &input.objects, Missing::KeepName)?;
        let mut result = classes.topology(blueprint, &cluster).desired(&current);
        let diagnostics = match &mut result {
            Ok(desired) => &mut desired.warnings,
            Err(errors) => errors,
        };
        diagnostics.retain(|diagnostic| !class.allows(diagnostic));
        let desired = result?;
        Ok(Rendered {
            cluster,
            current,
            desired,
        })
    }
}

/// A warning for each patch that was skipped and each failure that was ignored, as they make the output incomplete.
pub(crate) fn omissions(skipped_patches: &[String], router: &Router) -> Vec<Diagnostic> {
    let skipped = skipped_patches
        .iter()
        .map(|patch| format!("patch {patch:?} is skipped"));
    skipped
        .chain(router.ignored_failures())
        .map(|cause| Code::Incomplete.warning(format!("the output is incomplete: {cause}")))
        .collect()
}
