//! One golden case: a folder of manifests, with what the module should change or the error that it should give.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use capi_extension::Router;
use capi_modules::ConfigMaps;
use capi_sandbox::Module;
use capi_topology::{Key, Severity, class_of, json::text, keys, module_config_maps, templates_of};
use serde_json::{Map, Value, json, value::to_raw_value};

use crate::{
    flags::{ClusterFlags, RegistryFlags, RemoteFlags, SandboxFlags, SensitiveFlag},
    input::{Input, Loader, RuleFlags, is_manifest},
    print::{Reporter, diff, plain},
    stand_in::{Run, StandIn},
};

const EXPECTED: &str = "expected.yaml";
const EXPECTED_ERROR: &str = "expected-error.txt";

/// What an export has, and a case does without.
const STORED_ONLY: [&[&str]; 8] = [
    &["status"],
    &["metadata", "annotations", keys::LAST_APPLIED],
    &["metadata", "managedFields"],
    &["metadata", "ownerReferences"],
    &["metadata", "resourceVersion"],
    &["metadata", "generation"],
    &["spec", "controlPlaneRef"],
    &["spec", "infrastructureRef"],
];

pub(crate) struct Case<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) module: &'a Module,
    pub(crate) file: &'a Path,
    pub(crate) module_dir: &'a Path,
    pub(crate) rules: &'a RuleFlags,
    pub(crate) sandbox: &'a SandboxFlags,
    pub(crate) registries: &'a RegistryFlags,
    pub(crate) remotes: &'a RemoteFlags,
    pub(crate) skipped_patches: &'a [String],
    pub(crate) sensitive: &'a SensitiveFlag,
}

pub(crate) enum Verdict {
    Passed,
    /// With the error that the case now expects, if any.
    Updated(Option<String>),
    Failed(String),
}

/// What is in a folder, by name, less what is hidden.
pub(crate) fn entries(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        paths.with_context(|| format!("cannot read the folder {}", folder.display()))?;
    paths.retain(|path| {
        path.file_name()
            .is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort();
    Ok(paths)
}

impl Case<'_> {
    /// Makes the folder, with a Cluster of the input, all that it needs, and what the module does to it now.
    pub(crate) fn save(&self, input: &Input, cluster: &Value) -> anyhow::Result<Verdict> {
        let class = input
            .objects
            .find(&class_of(cluster))
            .context("the Cluster's class is not in the input")?;
        let (mut keys, mut manifests) = (
            templates_of(class),
            vec![cluster.clone(), Value::clone(class)],
        );
        let is_kinds = |crd: &Value| {
            keys.iter()
                .any(|key| key.kind.starts_with(text(&crd["spec"]["names"]["kind"])))
        };
        let crds = input
            .objects
            .iter()
            .filter(|(key, crd)| key.kind == "CustomResourceDefinition" && is_kinds(crd));
        let crds: Vec<Key> = crds.map(|(key, _)| key.clone()).collect();
        keys.extend(module_config_maps(class).chain(crds));
        let needed = BTreeSet::from_iter(keys);
        manifests.extend(
            needed
                .iter()
                .filter_map(|key| input.objects.find(key))
                .map(|object| Value::clone(object)),
        );
        for manifest in &mut manifests {
            STORED_ONLY
                .iter()
                .for_each(|path| drop(capi_topology::json::remove(manifest, path)));
        }

        let failed = || format!("cannot make the case {}", self.folder.display());
        fs::create_dir_all(self.folder.parent().unwrap_or(self.folder))
            .and_then(|()| fs::create_dir(self.folder))
            .with_context(failed)?;
        let text = manifests
            .iter()
            .map(capi_yaml::to_string)
            .collect::<Vec<_>>()
            .join("---\n");
        fs::write(self.folder.join("manifests.yaml"), text).with_context(failed)?;
        self.check(true)
    }

    pub(crate) fn check(&self, update: bool) -> anyhow::Result<Verdict> {
        let mut reporter = self.sensitive.reporter();
        let runs = self.run(&mut reporter)?;
        let errors: Vec<&str> = reporter
            .all(Severity::Error)
            .map(|error| error.diagnostic.message.as_str())
            .collect();
        let (errors, phrase) = (errors.join("\n"), self.read(EXPECTED_ERROR)?);
        if !errors.is_empty() {
            let is_expected = |phrase: &String| {
                !phrase.trim().is_empty() && phrase.lines().all(|line| errors.contains(line.trim()))
            };
            return Ok(match phrase {
                Some(phrase) if is_expected(&phrase) => Verdict::Passed,
                _ if update => match self.write(EXPECTED_ERROR, &(errors + "\n"), EXPECTED)? {
                    Verdict::Updated(Some(error)) => {
                        Verdict::Updated(Some(reporter.masked(&error)))
                    }
                    verdict => verdict,
                },
                phrase => {
                    reporter.print();
                    let wanted = phrase.map_or("no error".to_owned(), |phrase| {
                        format!("an error with {:?}", phrase.trim())
                    });
                    let errors = reporter.masked(&errors);
                    Verdict::Failed(plain(&format!("  expected {wanted}, but got: {errors}\n")))
                }
            });
        }

        reporter.print();
        let mut changes = Vec::new();
        for run in &runs {
            if let Some(why) = self.second_application(run)? {
                return Ok(Verdict::Failed(why));
            }
            changes.extend(describe(run)?);
        }
        let changes = Value::Array(changes);
        let expected = self
            .read(EXPECTED)?
            .map(|text| capi_yaml::value(&text))
            .transpose();
        Ok(match (phrase, expected) {
            (None, Ok(Some(expected))) if expected == changes => Verdict::Passed,
            _ if update => self.write(EXPECTED, &capi_yaml::to_string(&changes), EXPECTED_ERROR)?,
            (Some(phrase), _) => Verdict::Failed(plain(&format!(
                "  expected an error with {:?}, but got none\n",
                phrase.trim()
            ))),
            (None, Ok(Some(expected))) => Verdict::Failed(format!(
                "  - expected, + actual\n{}",
                diff::coloured(&diff::lines(&expected, &changes), "  ")
            )),
            (None, Ok(None)) => {
                bail!("  it has neither {EXPECTED} nor {EXPECTED_ERROR}; --update writes one")
            }
            (None, Err(error)) => bail!("  {EXPECTED} is not valid YAML: {error}"),
        })
    }

    fn run(&self, reporter: &mut Reporter) -> anyhow::Result<Vec<Run>> {
        let mut paths = entries(self.folder.parent().unwrap_or(self.folder))?;
        paths.extend(entries(self.folder)?);
        paths.retain(|path| path.is_file() && is_manifest(path) && !path.ends_with(EXPECTED));
        let mut input = Loader {
            rules: self.rules,
            namespace: "default",
            warns_of_duplicates: false,
        }
        .load(&paths, reporter)?;

        let config_maps = ConfigMaps::once(input.config_maps(), None);
        let store =
            self.registries
                .workstation_store(self.sandbox, self.module_dir.into(), config_maps)?;
        let router = Router::new("wasm", store, self.remotes.remotes(None)?);
        StandIn {
            module: self.module,
            file: self.file,
            patch: None,
            settings: &[],
            only: &ClusterFlags::default(),
        }
        .run(
            &mut input,
            router,
            self.rules.options(self.skipped_patches),
            reporter,
        )
    }

    /// Why the module is not idempotent, if it is not. One that is can be added to a class whose templates already
    /// hold some of its work, or be listed twice, without harm.
    fn second_application(&self, first: &Run) -> anyhow::Result<Option<String>> {
        let mut request = first.request.clone();
        for edited in first.edits()? {
            let items = request
                .items
                .iter_mut()
                .filter(|item| item.uid == edited.uid);
            items.into_iter().try_for_each(|item| {
                to_raw_value(&edited.after).map(|object| item.object = object)
            })?;
        }
        let second = self
            .module
            .generate(&request, None)
            .map_err(anyhow::Error::from);
        let edits = second.and_then(|outcome| Run { request, outcome }.edits());
        let edits = edits.context("  the module is not idempotent: it fails on its own output")?;
        Ok(edits.iter().find(|edited| edited.before != edited.after).map(|edited| {
            let diff = diff::coloured(&diff::lines(&edited.before, &edited.after), "  ");
            format!(
                "  the module is not idempotent: run on its own output, it changes the {} again\n{diff}",
                plain(&edited.role)
            )
        }))
    }

    fn read(&self, name: &str) -> anyhow::Result<Option<String>> {
        let path = self.folder.join(name);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => Ok(Some(
                read.with_context(|| format!("  cannot read {}", path.display()))?
                    .trim_start_matches('\u{feff}')
                    .to_owned(),
            )),
        }
    }

    fn write(&self, name: &str, text: &str, outdated: &str) -> anyhow::Result<Verdict> {
        let (path, outdated) = (self.folder.join(name), self.folder.join(outdated));
        fs::write(&path, text).with_context(|| format!("  cannot write {}", path.display()))?;
        if outdated.exists() {
            fs::remove_file(&outdated)
                .with_context(|| format!("  cannot remove {}", outdated.display()))?;
        }
        Ok(Verdict::Updated(
            (name == EXPECTED_ERROR).then(|| text.to_owned()),
        ))
    }
}

/// The entries of `expected.yaml`. They hold the effect and not the operations, so every SDK gives the same.
fn describe(run: &Run) -> anyhow::Result<Vec<Value>> {
    let edits = run
        .edits()?
        .into_iter()
        .filter(|edited| edited.before != edited.after);
    Ok(edits.map(|edited| json!({"cluster": run.cluster(), "role": edited.role, "sets": changed(&edited.before, &edited.after)})).collect())
}

/// As a merge patch: maps hold only what differs, lists are whole, and null marks a removal.
fn changed(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return after.clone();
    };
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let set = new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value))
        .map(|(key, value)| (key.clone(), changed(&before[key], value)));
    Map::from_iter(removed.chain(set)).into()
}
