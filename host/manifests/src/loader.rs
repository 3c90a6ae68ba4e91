//! From a side's paths to one set of objects. Whatever does not become an object is reported.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use anyhow::bail;
use capi_fleet::{Secrets, Shadowed};
use capi_hooks::VariableDefinition;
use capi_topology::{Code, Diagnostic, Key, ObjectSet, json::items, keys, some_of};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    admission::Admission,
    contents::contents_of,
    file::{File, Problem},
    flux,
    folder::{Form, Found, expand},
    gaps,
    input::Input,
    side::{Rules, Side},
    sources::Source,
    unpacking::Contents,
};

/// Left to itself, rayon hands out batches so long that one thread ends well after the others.
const LONGEST_BATCH: usize = 4;
const ENCRYPTED: &str = "it is encrypted with SOPS";

pub struct Reading {
    pub input: Input,
    /// Objects that the API server would refuse have their errors here, and are marked in the input's sources.
    pub problems: Vec<Problem>,
    /// What to mask when the problems are printed.
    pub secrets: Secrets,
    /// Whether so much could not be read that the input must not be used.
    pub is_refused: bool,
}

/// Each object's documents, in the order in which they are written.
type Written = BTreeMap<Key, Vec<(Value, Source)>>;

/// Fails if a file cannot be opened or holds nothing, or if kustomize is needed and missing.
pub fn read(side: &Side<'_>, rules: Rules<'_>) -> anyhow::Result<Reading> {
    let mut loader = Loader {
        side,
        rules,
        input: Input::default(),
        problems: Vec::new(),
        written: Written::new(),
        open_variables: BTreeSet::new(),
        is_refused: false,
    };
    loader.read_paths()?;
    if !side.flux.is_empty() {
        loader.follow_flux()?;
    }
    if let Some(variables) = side.variables {
        loader.input.given_values = variables.all();
    }
    if !loader.is_refused {
        loader.input.shadowed = shadowed(&loader.written);
        loader.set_aside_gaps();
        loader.admit();
        loader.input.withhold_clusters_without_class();
        loader.warn_of_unread();
    }

    let mut secrets = loader.input.substituted_secrets();
    // The problems may be printed before any class is compiled.
    if !loader.problems.is_empty() {
        secrets.add_all(written_secrets(&loader.input.objects));
    }
    Ok(Reading {
        input: loader.input,
        problems: loader.problems,
        secrets,
        is_refused: loader.is_refused,
    })
}

struct Loader<'a> {
    side: &'a Side<'a>,
    rules: Rules<'a>,
    input: Input,
    problems: Vec<Problem>,
    written: Written,
    /// The variables that Flux would substitute, and whose values are not known.
    open_variables: BTreeSet<String>,
    is_refused: bool,
}

impl Loader<'_> {
    fn read_paths(&mut self) -> anyhow::Result<()> {
        let side = self.side;
        let expanded = expand(&side.paths, side.tree, side.may_be_empty)?;
        for chart in &expanded.charts {
            self.problems.push(chart_warning(chart).into());
        }
        self.input.charts = expanded.charts;

        let files = expanded.found.par_iter().with_max_len(LONGEST_BATCH);
        let contents: Vec<_> = files.map(|found| contents_of(found, side)).collect();
        // For each path that the user gave, whether it holds enough.
        let mut is_filled = BTreeMap::<&Path, bool>::new();
        let mut missing_variables = BTreeSet::new();
        for (found, contents) in expanded.found.iter().zip(contents) {
            let mut contents = contents?;
            *is_filled.entry(&found.given).or_default() |= self.is_enough(found, &contents);
            missing_variables.append(&mut contents.missing_variables);
            if contents.has_sealed_document {
                let file = side.tree.name_of(&found.path);
                self.problems
                    .push(unread_warning(ENCRYPTED, &[file]).into());
            }
            for document in contents.other_yaml.drain(..) {
                self.input.other_yaml.push((found.path.clone(), document));
            }
            self.add(contents);
        }
        if !missing_variables.is_empty() {
            self.add(Contents::refused(missing_error(missing_variables)));
        }

        if !self.is_refused
            && let Some((path, _)) = is_filled.iter().find(|(_, is_filled)| !**is_filled)
        {
            bail!(
                "{} holds no Kubernetes object; if a command wrote it, that command may have failed",
                File::name_of(path)
            );
        }
        Ok(())
    }

    /// Before a change there may have been nothing, if git, kustomize or an empty List says so.
    fn is_enough(&self, found: &Found, contents: &Contents) -> bool {
        let side = self.side;
        let has_something = !contents.objects.is_empty()
            || !contents.errors.is_empty()
            || !contents.missing_variables.is_empty()
            || contents.has_sealed_document;
        let says_nothing =
            contents.has_list || side.tree.is_revision() || found.form == Form::Kustomization;
        has_something
            || side.is_old && says_nothing
            || side.may_be_empty && found.form != Form::File
    }

    /// The objects that were given as files can supply values that the repository lacks.
    fn follow_flux(&mut self) -> anyhow::Result<()> {
        let documents = self.written.values().filter_map(|it| it.last());
        let given = documents.map(|(object, _)| object);
        let applied = flux::follow(self.side, self.rules, given)?;
        for contents in applied.contents {
            self.add(contents);
        }
        self.problems.extend(applied.warnings);
        self.open_variables = applied.open_variables;
        self.input.owners = applied.owners;
        self.input.followed = applied.followed;
        self.input.unread.reasons = applied.unread;
        self.input.secret_values = applied.secret_values;
        self.input.uses_variables |= applied.uses_given_values;
        self.input.charts.extend(applied.charts);
        self.input.flux_root = applied.root;
        Ok(())
    }

    fn add(&mut self, contents: Contents) {
        self.input.uses_variables |= contents.uses_variables;
        for mut error in contents.errors {
            // A change can mend a manifest, but not what a failed command printed in place of one.
            let place = error.place.as_ref();
            let may_be_mended = self.side.tree.is_revision()
                || place.is_none_or(|place| place.file.text.contains("apiVersion"));
            self.is_refused |= !self.side.is_old || !may_be_mended;
            self.input.is_partial = true;
            if let Some(place) = place {
                error.diagnostic.subject = Some(format!("{place} {}", error.diagnostic.message));
            }
            self.problems.push(error);
        }
        for (mut object, source) in contents.objects {
            self.rules.default_namespace(&mut object);
            let documents = self.written.entry(Key::of(&object)).or_default();
            documents.push((object, source));
        }
    }

    /// Blanks what is encrypted. A Cluster or class that cannot be judged without its gaps is withheld.
    fn set_aside_gaps(&mut self) {
        let input = &mut self.input;
        let mut withheld = Vec::new();
        let mut open = BTreeSet::new();
        for (key, documents) in &mut self.written {
            let (object, _) = documents.last_mut().expect("a key comes from a document");
            let is_cluster_apis = key.group.ends_with(keys::GROUP);
            let mut pointers = Vec::new();
            if is_cluster_apis {
                pointers = gaps::open_variables(object, &self.open_variables);
                open.extend(gaps::names_at(object, &pointers, &self.open_variables));
            }
            if gaps::is_encrypted(object) {
                input.unread.ciphertexts.insert(key.clone(), object.clone());
                pointers.extend(gaps::blank_ciphertext(object));
                if is_cluster_apis {
                    input
                        .unread
                        .reasons
                        .insert(key.clone(), ENCRYPTED.to_owned());
                }
                if key.is("Cluster") || key.is("ClusterClass") {
                    withheld.push(key.clone());
                }
            } else if pointers.iter().any(|it| gaps::is_essential(key, it)) {
                let reason = "it needs a variable whose value is not known";
                input.unread.reasons.insert(key.clone(), reason.to_owned());
                withheld.push(key.clone());
            }
            if is_cluster_apis && !pointers.is_empty() {
                input.gaps.insert(key.clone(), pointers);
            }
        }

        for key in withheld {
            if let Some((object, source)) = self.written.remove(&key).and_then(|mut it| it.pop()) {
                input
                    .unread
                    .withheld
                    .insert(Arc::new(capi_kinds::to_v1beta2(object)));
                input.sources.insert(key.clone(), source.of(&key));
            }
        }
        if !open.is_empty() {
            self.problems.push(open_variables_warning(open).into());
        }
    }

    fn admit(&mut self) {
        let admission = Admission { rules: self.rules };
        let written = Vec::from_iter(std::mem::take(&mut self.written)).into_par_iter();
        let admitted: Vec<_> = written
            .with_max_len(LONGEST_BATCH)
            .map(|(key, documents)| admission.admit(key, documents))
            .collect();
        for admitted in admitted {
            self.problems
                .extend(admitted.problems.into_iter().map(Problem::from));
            if !admitted.dropped_fields.is_empty() {
                self.input
                    .dropped_fields
                    .insert(admitted.key.clone(), admitted.dropped_fields);
            }
            self.input.objects.insert(Arc::new(admitted.object));
            self.input.sources.insert(admitted.key, admitted.source);
        }
    }

    /// One warning for each reason, as a repository can have dozens of HelmReleases.
    fn warn_of_unread(&mut self) {
        let mut by_reason = BTreeMap::<&str, Vec<String>>::new();
        for (key, reason) in &self.input.unread.reasons {
            by_reason.entry(reason).or_default().push(key.to_string());
        }
        for (reason, names) in by_reason {
            self.problems.push(unread_warning(reason, &names).into());
        }
    }
}

fn unread_warning(reason: &str, names: &[String]) -> Diagnostic {
    Code::NotCompared.warning(format!("not compared, as {reason}: {}", some_of(names)))
}

fn missing_error(names: BTreeSet<String>) -> Diagnostic {
    let names = Vec::from_iter(names).join(", ");
    let help = "give each with --var NAME=VALUE, or in a file with --vars FILE";
    Code::Unreadable
        .error(format!(
            "these variables have no value and no default: {names}"
        ))
        .help(help.to_owned())
}

fn open_variables_warning(names: BTreeSet<String>) -> Diagnostic {
    let names = Vec::from_iter(names).join(", ");
    let message = format!(
        "these variables stay as they are written, as Flux's values for them are not known: {names}"
    );
    let help = "--var NAME=VALUE gives one a value";
    Code::NotCompared.warning(message).help(help.to_owned())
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
