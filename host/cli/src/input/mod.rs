//! Manifests as people have them, read into objects that remember where they were written.

mod files;
mod sources;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use capi_fleet::carry_over;
use capi_schema::ViolationKind;
use capi_topology::{
    Code, Diagnostic, Key, ObjectSet, Release, Severity,
    json::{field_path, text},
};
pub(crate) use files::{File, Found, expand, is_manifest};
use serde_json::Value;
pub(crate) use sources::{Place, Source, Sources};

use crate::{parallel, print::Reporter};

#[derive(clap::Args)]
pub(crate) struct InputFlags {
    /// Manifests: a file, a folder, or - for stdin (repeatable)
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// Namespace of objects that name none [default: default]
    #[arg(short, long, value_name = "NAMESPACE")]
    pub(crate) namespace: Option<String>,
    #[command(flatten)]
    pub(crate) rules: RuleFlags,
}

#[derive(clap::Args)]
pub(crate) struct RuleFlags {
    /// The release of Cluster API to agree with: 1.13 or 1.14 [default: 1.14]
    #[arg(long, value_name = "RELEASE")]
    pub(crate) cluster_api: Option<Release>,
    /// What an unknown field is, or a value above a size limit of Cluster API's CRDs
    #[arg(long, value_enum, value_name = "MODE", default_value = "strict")]
    validate: Validation,
    #[command(flatten)]
    budget: crate::flags::BudgetFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Validation {
    /// An error
    #[value(alias = "true")]
    Strict,
    /// A warning; an unknown field is dropped
    Warn,
}

impl RuleFlags {
    /// The default never moves, since the release decides the output.
    pub(crate) fn release(&self) -> Release {
        self.cluster_api.unwrap_or(Release::V1_14)
    }

    pub(crate) fn options(&self, skipped_patches: &[String]) -> capi_topology::Options {
        let (release, skipped_patches) = (self.release(), skipped_patches.to_vec());
        capi_topology::Options {
            release,
            skipped_patches,
            tolerate_unknown_fields: self.validate == Validation::Warn,
            budget: self.budget.limits(),
        }
    }
}

impl InputFlags {
    pub(crate) fn load(&self, reporter: &mut Reporter) -> anyhow::Result<Input> {
        self.loader("default").load(&self.paths, reporter)
    }

    pub(crate) fn loader<'a>(&'a self, fallback_namespace: &'a str) -> Loader<'a> {
        Loader {
            rules: &self.rules,
            namespace: self.namespace.as_deref().unwrap_or(fallback_namespace),
            warns_of_duplicates: true,
        }
    }
}

#[derive(Default)]
pub(crate) struct Input {
    /// Cluster API's own kinds are v1beta2 here.
    pub(crate) objects: ObjectSet,
    pub(crate) sources: Sources,
}

impl Input {
    pub(crate) fn config_maps(&self) -> Vec<Value> {
        let config_maps = self
            .objects
            .iter()
            .filter(|(key, _)| key.group.is_empty() && key.kind == "ConfigMap");
        config_maps
            .map(|(_, object)| Value::clone(object))
            .collect()
    }
}

pub(crate) struct Loader<'a> {
    pub(crate) rules: &'a RuleFlags,
    pub(crate) namespace: &'a str,
    pub(crate) warns_of_duplicates: bool,
}

impl Loader<'_> {
    /// Fails if a file cannot be read or parsed. Objects that the API server would refuse are reported and marked.
    pub(crate) fn load(&self, paths: &[PathBuf], reporter: &mut Reporter) -> anyhow::Result<Input> {
        let (files, charts) = expand(paths, false)?;
        self.load_found(&files, &charts, reporter)
    }

    pub(crate) fn load_found(
        &self,
        files: &[Found],
        charts: &[PathBuf],
        reporter: &mut Reporter,
    ) -> anyhow::Result<Input> {
        for chart in charts {
            let warning = Code::HelmChart.warning(format!(
                "the Helm chart in {} is passed over",
                chart.display()
            ));
            let warning = Diagnostic {
                subject: Some(format!("{:?}", chart.file_name())),
                ..warning
            };
            reporter.add_at(
                warning.help(
                    "if it holds Clusters or classes, pipe `helm template` into `-f -`".to_owned(),
                ),
                || None,
            );
        }
        let parsed = parallel::map(files, None, |path| File::read(path).map(File::objects));
        let mut written: BTreeMap<Key, Vec<(Value, Source)>> = BTreeMap::new();
        let mut is_whole = true;
        for file in parsed {
            let (objects, problems) = file?;
            is_whole &= problems.is_empty();
            for (problem, place) in problems {
                reporter.add_at(
                    Diagnostic {
                        subject: Some(format!("{place} {}", problem.message)),
                        ..problem
                    },
                    || Some(place),
                );
            }
            for (mut object, source) in objects {
                self.default_namespace(&mut object);
                written
                    .entry(Key::of(&object))
                    .or_default()
                    .push((object, source));
            }
        }
        if !is_whole {
            return Err(reporter.refuse());
        }

        let mut input = Input::default();
        for (key, object, source, problems) in parallel::map(
            written.into_iter().collect::<Vec<_>>(),
            None,
            |(key, versions)| self.admit(key, versions),
        ) {
            for (problem, pointer) in problems {
                let problem = Diagnostic {
                    cluster: key.is("Cluster").then(|| key.clone()),
                    ..problem.at(&key, &pointer)
                };
                reporter.add_at(problem, || Some(source.place(&pointer)));
            }
            input.objects.insert(Arc::new(object));
            input.sources.insert(key, source);
        }
        Ok(input)
    }

    fn default_namespace(&self, object: &mut Value) {
        let is_namespaced = !matches!(
            text(&object["kind"]),
            "CustomResourceDefinition" | "Namespace"
        );
        if let (true, Some(Value::Object(metadata))) = (is_namespaced, object.get_mut("metadata"))
            && metadata
                .get("namespace")
                .is_none_or(|namespace| namespace.is_null() || namespace == "")
        {
            metadata.insert("namespace".into(), self.namespace.into());
        }
    }

    /// Does to the last of an object's documents what an API server would. Problems come with a pointer into it.
    fn admit(
        &self,
        key: Key,
        mut documents: Vec<(Value, Source)>,
    ) -> (Key, Value, Source, Vec<(Diagnostic, String)>) {
        let (mut object, source) = documents.pop().expect("a key comes from a document");
        let (mut source, mut problems) = (source.of(&key), Vec::new());
        if let Some((_, earlier)) = documents.iter().rfind(|(earlier, _)| {
            *earlier != object && self.warns_of_duplicates && !key.name.is_empty()
        }) {
            let message = format!(
                "{key} is also written, differently, at {}; this later one wins",
                earlier.place("")
            );
            problems.push((
                Diagnostic {
                    subject: Some(key.to_string()),
                    ..Code::Duplicate.warning(message)
                },
                "/metadata/name".to_owned(),
            ));
        }

        if key.is("Cluster") || key.is("ClusterClass") {
            let admitted = capi_kinds::admit(object, self.rules.release());
            object = admitted.object;
            for violation in admitted.violations {
                let is_tolerated = matches!(
                    violation.kind,
                    ViolationKind::UnknownField | ViolationKind::TooLarge
                ) && self.rules.validate == Validation::Warn;
                let code = match violation.kind {
                    ViolationKind::UnknownField => Code::UnknownField,
                    ViolationKind::TooLarge => Code::TooLarge,
                    _ if key.is("Cluster") => Code::InvalidCluster,
                    _ => Code::InvalidClass,
                };
                let error = code.error(format!(
                    "{}: {}: {}",
                    key.kind,
                    field_path(&violation.pointer),
                    violation.message
                ));
                let way_through = "if your cluster's CRD has a higher limit, use --validate warn";
                let error = error.help(
                    (code == Code::TooLarge && !is_tolerated).then(|| way_through.to_owned()),
                );
                if !is_tolerated {
                    source.flaws.push(violation.pointer.clone());
                }
                problems.push((
                    Diagnostic {
                        severity: if is_tolerated {
                            Severity::Warning
                        } else {
                            Severity::Error
                        },
                        ..error
                    },
                    violation.pointer,
                ));
            }
        } else if ["MachineDeployment", "MachinePool", "MachineHealthCheck"]
            .iter()
            .any(|kind| key.is(kind))
        {
            object = capi_kinds::to_v1beta2(object);
        }
        // An exported Cluster followed by its manifest: applying that would not make it lose its objects.
        for (stored, _) in documents.into_iter().rev().filter(|(earlier, _)| {
            key.is("Cluster") && earlier["spec"].get("controlPlaneRef").is_some()
        }) {
            carry_over(&capi_kinds::to_v1beta2(stored), &mut object);
        }
        (key, object, source, problems)
    }
}
