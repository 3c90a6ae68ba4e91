//! One golden case: a folder of manifests, with what the module should change or the error that it should give.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use capi_extension::Router;
use capi_manifests::{Rules, Side, is_manifest};
use capi_modules::ConfigMaps;
use capi_sandbox::Module;
use capi_topology::{Key, Severity, class_of, json::text, keys, module_config_maps, templates_of};
use serde_json::{Map, Value, json, value::to_raw_value};

use crate::{
    flags::{ClusterFlags, RegistryFlags, RemoteFlags, SandboxFlags, SensitiveFlag},
    input::{Input, RuleFlags, load},
    print::{Reporter, diff, plain},
    stand_in::{Run, StandIn},
};

const EXPECTED: &str = "expected.yaml";
const EXPECTED_ERROR: &str = "expected-error.txt";

/// The fields that an exported object has, and that a saved case does not need.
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
    /// The case was rewritten. This holds the error that it now expects, if any.
    Updated(Option<String>),
    Failed(String),
}

/// The paths in a folder that are not hidden, sorted by name.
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
        let manifests = manifests_for(input, cluster)?;
        let documents: Vec<String> = manifests.iter().map(capi_yaml::to_string).collect();

        let failed = || format!("cannot make the case {}", self.folder.display());
        fs::create_dir_all(self.folder.parent().unwrap_or(self.folder)).with_context(failed)?;
        fs::create_dir(self.folder).with_context(failed)?;
        fs::write(self.folder.join("manifests.yaml"), documents.join("---\n"))
            .with_context(failed)?;
        self.check(true)
    }

    /// Runs the case. With `update`, an unexpected result is written down as the expected one.
    pub(crate) fn check(&self, update: bool) -> anyhow::Result<Verdict> {
        let mut reporter = self.sensitive.reporter();
        let runs = self.run(&mut reporter)?;
        let messages: Vec<&str> = reporter
            .all(Severity::Error)
            .map(|error| error.diagnostic.message.as_str())
            .collect();
        let errors = messages.join("\n");
        let expected_error = self.read(EXPECTED_ERROR)?;
        if errors.is_empty() {
            reporter.print();
            self.judge_changes(&runs, expected_error.as_deref(), update)
        } else {
            self.judge_errors(&errors, expected_error.as_deref(), update, &mut reporter)
        }
    }

    fn judge_errors(
        &self,
        errors: &str,
        expected_error: Option<&str>,
        update: bool,
        reporter: &mut Reporter,
    ) -> anyhow::Result<Verdict> {
        if let Some(expected) = expected_error
            && !expected.trim().is_empty()
            && expected.lines().all(|line| errors.contains(line.trim()))
        {
            return Ok(Verdict::Passed);
        }
        if update {
            let text = format!("{errors}\n");
            self.write(EXPECTED_ERROR, &text, EXPECTED)?;
            return Ok(Verdict::Updated(Some(reporter.masked(&text))));
        }
        reporter.print();
        let wanted = match expected_error {
            Some(expected) => format!("an error with {:?}", expected.trim()),
            None => "no error".to_owned(),
        };
        let errors = reporter.masked(errors);
        let why = format!("  expected {wanted}, but got: {errors}\n");
        Ok(Verdict::Failed(plain(&why)))
    }

    fn judge_changes(
        &self,
        runs: &[Run],
        expected_error: Option<&str>,
        update: bool,
    ) -> anyhow::Result<Verdict> {
        let mut changes = Vec::new();
        for run in runs {
            if let Some(why) = self.second_application(run)? {
                return Ok(Verdict::Failed(why));
            }
            changes.extend(describe(run)?);
        }
        let changes = Value::Array(changes);
        let expected = self.read(EXPECTED)?.map(|text| capi_yaml::value(&text));

        if expected_error.is_none()
            && let Some(Ok(expected)) = &expected
            && *expected == changes
        {
            return Ok(Verdict::Passed);
        }
        if update {
            self.write(EXPECTED, &capi_yaml::to_string(&changes), EXPECTED_ERROR)?;
            return Ok(Verdict::Updated(None));
        }
        if let Some(error) = expected_error {
            let why = format!(
                "  expected an error with {:?}, but got none\n",
                error.trim()
            );
            return Ok(Verdict::Failed(plain(&why)));
        }
        match expected {
            Some(Ok(expected)) => {
                let diff = diff::coloured(&diff::lines(&expected, &changes), "  ");
                Ok(Verdict::Failed(format!("  - expected, + actual\n{diff}")))
            }
            Some(Err(error)) => bail!("  {EXPECTED} is not valid YAML: {error}"),
            None => bail!("  it has neither {EXPECTED} nor {EXPECTED_ERROR}; --update writes one"),
        }
    }

    fn run(&self, reporter: &mut Reporter) -> anyhow::Result<Vec<Run>> {
        let mut paths = entries(self.folder.parent().unwrap_or(self.folder))?;
        paths.extend(entries(self.folder)?);
        paths.retain(|path| path.is_file() && is_manifest(path) && !path.ends_with(EXPECTED));
        let side = Side {
            paths,
            ..Side::default()
        };
        let rules = Rules {
            warns_of_duplicates: false,
            ..self.rules.for_reading("default")
        };
        let mut input = load(&side, rules, reporter)?;

        let config_maps = ConfigMaps::once(input.config_maps(), None);
        let store =
            self.registries
                .workstation_store(self.sandbox, self.module_dir.into(), config_maps)?;
        let router = Router::new("wasm", store, self.remotes.remotes(None)?);
        let stand_in = StandIn {
            module: self.module,
            file: self.file,
            patch: None,
            settings: &[],
            only: &ClusterFlags::default(),
        };
        let options = self.rules.options(self.skipped_patches);
        stand_in.run(&mut input, router, options, reporter)
    }

    /// Runs the module on its own output, and says what changed if anything did. An idempotent module does no harm
    /// if it is listed twice, or if the class's templates already hold some of its work.
    fn second_application(&self, first: &Run) -> anyhow::Result<Option<String>> {
        const FAILS: &str = "  the module is not idempotent: it fails on its own output";
        let mut request = first.request.clone();
        for edited in first.edits()? {
            for item in &mut request.items {
                if item.uid == edited.uid {
                    item.object = to_raw_value(&edited.after)?;
                }
            }
        }
        let outcome = self.module.generate(&request, None).context(FAILS)?;
        let second = Run { request, outcome };
        for edited in second.edits().context(FAILS)? {
            if edited.before != edited.after {
                let role = plain(&edited.role);
                let diff = diff::coloured(&diff::lines(&edited.before, &edited.after), "  ");
                return Ok(Some(format!(
                    "  the module is not idempotent: run on its own output, it changes the {role} again\n{diff}"
                )));
            }
        }
        Ok(None)
    }

    fn read(&self, name: &str) -> anyhow::Result<Option<String>> {
        let path = self.folder.join(name);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("  cannot read {}", path.display())),
            // Some editors start a file with a byte order mark.
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').to_owned())),
        }
    }

    /// Writes the file `name`, and removes the file `outdated` if there is one.
    fn write(&self, name: &str, text: &str, outdated: &str) -> anyhow::Result<()> {
        let path = self.folder.join(name);
        let outdated = self.folder.join(outdated);
        fs::write(&path, text).with_context(|| format!("  cannot write {}", path.display()))?;
        if outdated.exists() {
            fs::remove_file(&outdated)
                .with_context(|| format!("  cannot remove {}", outdated.display()))?;
        }
        Ok(())
    }
}

/// The Cluster and every object of the input that rendering it needs.
fn manifests_for(input: &Input, cluster: &Value) -> anyhow::Result<Vec<Value>> {
    let class = input
        .objects
        .find(&class_of(cluster))
        .context("the Cluster's class is not in the input")?;
    let templates = templates_of(class);
    let mut needed: BTreeSet<Key> = module_config_maps(class).collect();
    for (key, object) in input.objects.iter() {
        if key.kind != "CustomResourceDefinition" {
            continue;
        }
        // A prefix matches both a template's own CRD and that of the objects made from it.
        let kind = text(&object["spec"]["names"]["kind"]);
        if templates
            .iter()
            .any(|template| template.kind.starts_with(kind))
        {
            needed.insert(key.clone());
        }
    }
    needed.extend(templates);

    let mut manifests = vec![cluster.clone(), Value::clone(class)];
    for key in &needed {
        if let Some(object) = input.objects.find(key) {
            manifests.push(Value::clone(object));
        }
    }
    for manifest in &mut manifests {
        for path in STORED_ONLY {
            capi_topology::json::remove(manifest, path);
        }
    }
    Ok(manifests)
}

/// The entries of `expected.yaml`. They hold the effect and not the operations, so every SDK gives the same.
fn describe(run: &Run) -> anyhow::Result<Vec<Value>> {
    let mut entries = Vec::new();
    for edited in run.edits()? {
        if edited.before != edited.after {
            let sets = merge_patch(&edited.before, &edited.after);
            entries.push(json!({"cluster": run.cluster(), "role": edited.role, "sets": sets}));
        }
    }
    Ok(entries)
}

/// The difference as a merge patch: maps hold only what differs, lists are whole, and null marks a removal.
fn merge_patch(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return after.clone();
    };
    let mut patch = Map::new();
    for key in old.keys() {
        if !new.contains_key(key) {
            patch.insert(key.clone(), Value::Null);
        }
    }
    for (key, value) in new {
        if old.get(key) != Some(value) {
            patch.insert(key.clone(), merge_patch(&before[key], value));
        }
    }
    Value::Object(patch)
}
