//! All that Flux would apply, gathered from one Kustomization after another.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use capi_fleet::Owners;
use capi_topology::{
    Code, Key,
    json::{items, text},
};
use serde::Deserialize;
use serde_json::Value;

use super::{applier::Application, repository::Repository, spec::SourceRef, store::Store};
use crate::{file::Problem, sources::Source, unpacking::Contents};

const MISSING: &str = "Flux takes values from it, and it is not in the repository";
const ENCRYPTED: &str = "Flux takes values from it that are encrypted with SOPS";

#[derive(Default)]
pub(crate) struct Applied {
    pub(crate) contents: Vec<Contents>,
    pub(crate) warnings: Vec<Problem>,
    pub(crate) owners: Owners,
    /// The Kustomizations that were followed, and the ConfigMaps and Secrets that only give them values.
    pub(crate) followed: BTreeSet<Key>,
    /// What could not be followed, with the reason.
    pub(crate) unread: BTreeMap<Key, String>,
    pub(crate) open_variables: BTreeSet<String>,
    pub(crate) secret_values: BTreeSet<String>,
    pub(crate) uses_given_values: bool,
    /// The folders of the charts that HelmReleases take from this repository.
    pub(crate) charts: BTreeSet<PathBuf>,
    pub(crate) root: Option<PathBuf>,
}

impl Applied {
    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        let objects = self.contents.iter().flat_map(|contents| &contents.objects);
        objects.map(|(object, _)| object)
    }

    /// `owner` is `None` for the objects at the entry, if no Kustomization in the repository applies those.
    pub(super) fn add_contents(&mut self, contents: Contents, owner: Option<&Key>) {
        for (object, _) in &contents.objects {
            self.owners.insert(Key::of(object), owner.cloned());
        }
        self.contents.push(contents);
    }

    /// `written` is where the Kustomization is.
    pub(super) fn add(
        &mut self,
        key: &Key,
        written: &Source,
        application: Application,
        store: &Store,
    ) {
        let Application {
            source,
            contents,
            values,
            findings,
            ..
        } = application;
        self.add_contents(contents, Some(key));
        self.followed.insert(key.clone());
        self.followed.extend(values.sources);

        let mut missing = values.missing;
        if !findings.open.is_empty() {
            missing.extend(values.missing_optional);
        }
        for key in missing {
            self.unread.insert(key, MISSING.to_owned());
        }
        for key in findings.encrypted {
            self.unread.insert(key, ENCRYPTED.to_owned());
        }
        let includes_others = |source: &Value| !items(&source["spec"]["include"]).is_empty();
        if store.get(&source).is_some_and(|it| includes_others(&it)) {
            self.unread
                .insert(source, "it includes another repository".to_owned());
        }

        self.open_variables.extend(findings.open);
        self.secret_values.extend(findings.secrets);
        self.uses_given_values |= findings.uses_given_values;
        if !findings.unset.is_empty() {
            let names = Vec::from_iter(findings.unset).join(", ");
            let message =
                format!("{key} has no value for these variables, so they become empty: {names}");
            let help = "Flux refuses that if its substitution is strict, which is the default since kustomize-controller 1.9; write $${NAME} to keep the text";
            let warning = Code::UnsetVariable.warning(message).help(help.to_owned());
            self.warnings
                .push(written.place("/spec/postBuild").with(warning));
        }
    }

    /// Lists the objects that make other controllers apply more.
    pub(super) fn note_other_appliers(&mut self, repository: &Repository<'_>, store: &Store) {
        let mut unread = Vec::new();
        let mut charts = Vec::new();
        for object in self.objects() {
            let key = Key::of(object);
            let reason = match (key.group.as_str(), key.kind.as_str()) {
                ("helm.toolkit.fluxcd.io", "HelmRelease") => {
                    charts.extend(local_chart(object, repository, store));
                    "Helm renders what it installs"
                }
                ("fluxcd.controlplane.io", "ResourceSet") => {
                    "the Flux operator renders what it applies"
                }
                _ => continue,
            };
            unread.push((key, reason.to_owned()));
        }
        self.unread.extend(unread);
        self.charts.extend(charts);
    }

    /// A ConfigMap or Secret is not accounted for if something that was not followed may read it too.
    pub(super) fn forget_shared_values(&mut self) {
        let mut names = BTreeSet::new();
        for object in self
            .objects()
            .filter(|it| self.unread.contains_key(&Key::of(it)))
        {
            let spec = &object["spec"];
            let lists = [&spec["valuesFrom"], &spec["postBuild"]["substituteFrom"]];
            for reference in lists.into_iter().flat_map(items) {
                names.insert(text(&reference["name"]).to_owned());
            }
        }
        self.followed
            .retain(|key| !key.group.is_empty() || !names.contains(&key.name));
    }
}

fn local_chart(release: &Value, repository: &Repository<'_>, store: &Store) -> Option<PathBuf> {
    let chart = &release["spec"]["chart"]["spec"];
    let source = SourceRef::deserialize(&chart["sourceRef"]).ok()?;
    if !repository.is(&source.key(&Key::of(release).namespace), store) {
        return None;
    }
    repository.folder(text(&chart["chart"])).ok()
}
