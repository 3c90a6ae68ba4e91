//! From files to one set of objects. Whatever does not become an object is reported.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::bail;
use capi_fleet::{Secrets, Shadowed};
use capi_hooks::VariableDefinition;
use capi_topology::{
    Code, Diagnostic, Key, ObjectSet,
    json::{items, text},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    File, Found, Input, RuleFlags, Source, admission::Admission, expand, unpacking::Contents,
};
use crate::{parallel, print::Reporter};

pub(crate) struct Loader<'a> {
    pub(crate) rules: &'a RuleFlags,
    pub(crate) namespace: &'a str,
    pub(crate) warns_of_duplicates: bool,
}

/// Each object's documents, in the order in which they are written.
type Written = BTreeMap<Key, Vec<(Value, Source)>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Old,
    New,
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
        self.load_side(Side::New, files, charts, reporter)
    }

    /// Before a change there may have been nothing, if git or an empty List says so.
    pub(crate) fn load_old_side(
        &self,
        files: &[Found],
        charts: &[PathBuf],
        reporter: &mut Reporter,
    ) -> anyhow::Result<Input> {
        self.load_side(Side::Old, files, charts, reporter)
    }

    fn load_side(
        &self,
        side: Side,
        files: &[Found],
        charts: &[PathBuf],
        reporter: &mut Reporter,
    ) -> anyhow::Result<Input> {
        for chart in charts {
            reporter.add_at(chart_warning(chart), || None);
        }
        let mut input = Input::default();
        let written = self.read(side, files, &mut input, reporter)?;
        input.shadowed = shadowed(&written);
        let admission = Admission {
            rules: self.rules,
            warns_of_duplicates: self.warns_of_duplicates,
        };
        let admitted = parallel::map_owned(Vec::from_iter(written), |(key, documents)| {
            admission.admit(key, documents)
        });

        let mut has_problems = false;
        for admitted in admitted {
            for problem in admitted.problems {
                has_problems = true;
                let pointer = problem.location.clone().map(|location| location.pointer);
                reporter.add_at(problem, || Some(admitted.source.place(&pointer?)));
            }
            if !admitted.dropped_fields.is_empty() {
                input
                    .dropped_fields
                    .insert(admitted.key.clone(), admitted.dropped_fields);
            }
            input.objects.insert(Arc::new(admitted.object));
            input.sources.insert(admitted.key, admitted.source);
        }
        // These problems may be printed before any class is compiled.
        if has_problems {
            reporter.hide(written_secrets(&input.objects));
        }
        Ok(input)
    }

    /// What is no object goes straight into `input`.
    fn read(
        &self,
        side: Side,
        files: &[Found],
        input: &mut Input,
        reporter: &mut Reporter,
    ) -> anyhow::Result<Written> {
        let contents = parallel::map(files, None, |found| {
            File::read(found).map(|file| Contents::of(&file))
        });
        let mut written = Written::new();
        let mut may_be_repaired = side == Side::Old;
        // For each path that the user gave, whether it holds enough.
        let mut is_filled = BTreeMap::<&Path, bool>::new();
        for (found, contents) in files.iter().zip(contents) {
            let contents = contents?;
            let says_nothing = side == Side::Old && (contents.has_list || found.alias.is_some());
            *is_filled.entry(&found.given).or_default() |= !contents.objects.is_empty()
                || !contents.errors.is_empty()
                || found.may_be_empty
                || says_nothing;
            for (error, place) in contents.errors {
                input.is_partial = true;
                // A change can mend a manifest, but not what a failed command printed in place of one.
                may_be_repaired &= found.alias.is_some() || place.file.text.contains("apiVersion");
                let subject = Some(format!("{place} {}", error.message));
                reporter.add_at(Diagnostic { subject, ..error }, || Some(place));
            }
            for document in contents.other_yaml {
                input.other_yaml.push((found.path.clone(), document));
            }
            for (mut object, source) in contents.objects {
                self.default_namespace(&mut object);
                let documents = written.entry(Key::of(&object)).or_default();
                documents.push((object, source));
            }
        }
        if input.is_partial && !may_be_repaired {
            return Err(reporter.refuse());
        }
        if let Some((path, _)) = is_filled.iter().find(|(_, is_filled)| !**is_filled) {
            bail!(
                "{} holds no Kubernetes object; if a command wrote it, that command may have failed",
                File::name_of(path)
            );
        }
        Ok(written)
    }

    fn default_namespace(&self, object: &mut Value) {
        let is_namespaced = !matches!(
            text(&object["kind"]),
            "CustomResourceDefinition" | "Namespace"
        );
        if is_namespaced
            && let Some(Value::Object(metadata)) = object.get_mut("metadata")
            && metadata
                .get("namespace")
                .is_none_or(|namespace| namespace.is_null() || namespace == "")
        {
            metadata.insert("namespace".into(), self.namespace.into());
        }
    }
}

fn shadowed(written: &Written) -> Shadowed {
    let mut shadowed = Shadowed::new();
    for (key, documents) in written {
        let Some(((last, _), earlier)) = documents.split_last() else {
            continue;
        };
        for (object, _) in earlier {
            if object != last {
                shadowed
                    .entry(key.clone())
                    .or_default()
                    .push(object.clone());
            }
        }
    }
    shadowed
}

fn chart_warning(chart: &Path) -> Diagnostic {
    let message = format!("the Helm chart in {} is passed over", chart.display());
    let help = "if it holds Clusters or classes, pipe `helm template` into `-f -`";
    Diagnostic {
        subject: Some(format!("{:?}", chart.file_name())),
        ..Code::HelmChart.warning(message).help(help.to_owned())
    }
}

/// By the variables that the classes declare themselves, as no module has been asked for its own yet.
fn written_secrets(objects: &ObjectSet) -> Secrets {
    let mut definitions = Vec::new();
    for (_, class) in objects.iter().filter(|(key, _)| key.is("ClusterClass")) {
        for variable in items(&class["spec"]["variables"]) {
            definitions.extend(VariableDefinition::deserialize(variable).ok());
        }
    }
    let clusters = objects.clusters().map(|(_, cluster)| &**cluster);
    Secrets::of_variables(&definitions, clusters)
}
