//! Which of Flux's sources are the repository at hand, and where that starts.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::ensure;
use capi_topology::{Key, json::text};
use serde_json::Value;

use super::store::Store;
use crate::tree::{Tree, joined};

/// The name that `flux bootstrap` and the Flux operator give to the source from which all else starts.
const BOOTSTRAP_SOURCE: &str = "flux-system";

/// What a Kustomization at the entry says that it applies.
pub(super) struct Pointer {
    pub(super) source: Key,
    pub(super) path: String,
}

pub(super) struct Repository<'a> {
    /// The canonical folder from which the paths of Kustomizations start.
    pub(super) root: PathBuf,
    /// The sources that are this repository at the revision at hand.
    own: BTreeSet<Key>,
    tree: Tree<'a>,
    remotes: OnceLock<Vec<String>>,
}

impl<'a> Repository<'a> {
    /// `entry` is a canonical folder, and `top` the top of the git repository, if it is in one.
    pub(super) fn around(
        entry: &Path,
        top: Option<&Path>,
        pointers: &[Pointer],
        store: &Store,
        tree: Tree<'a>,
    ) -> Self {
        let pointers = pointers
            .iter()
            .filter(|it| it.source.kind == "GitRepository");
        let pointers: Vec<&Pointer> = pointers.collect();
        let mut repository = Self {
            root: root_of(entry, top, &pointers),
            own: BTreeSet::new(),
            tree,
            remotes: OnceLock::new(),
        };
        repository.own = repository.own_sources(entry, &pointers, store);
        repository
    }

    /// The best evidence that there is decides.
    fn own_sources(&self, entry: &Path, pointers: &[&Pointer], store: &Store) -> BTreeSet<Key> {
        let sources_with = |has_evidence: &dyn Fn(&Pointer) -> bool| -> BTreeSet<Key> {
            let found = pointers.iter().filter(|pointer| has_evidence(pointer));
            found.map(|pointer| pointer.source.clone()).collect()
        };
        let by_name = sources_with(&|it| it.source.name == BOOTSTRAP_SOURCE);
        if !by_name.is_empty() {
            return by_name;
        }
        let by_path = sources_with(&|it| below(&self.root, &it.path) == entry);
        if !by_path.is_empty() {
            return by_path;
        }
        let by_url = sources_with(&|it| {
            let source = store.get(&it.source);
            source.is_some_and(|source| self.is_remote(&source))
        });
        if !by_url.is_empty() {
            return by_url;
        }
        // A lone source is taken to be this repository, unless its URL speaks against that.
        let all = sources_with(&|_| true);
        let has_other_url = |key: &Key| store.get(key).is_some() && !self.remotes().is_empty();
        if all.len() == 1 && !all.iter().any(has_other_url) {
            return all;
        }
        BTreeSet::new()
    }

    /// Whether a source has the files at hand. A second source does if it names the same URL and revision.
    pub(super) fn is(&self, source: &Key, store: &Store) -> bool {
        if self.own.contains(source) {
            return true;
        }
        if source.kind != "GitRepository" {
            return false;
        }
        let Some(object) = store.get(source) else {
            return false;
        };
        let defined: Vec<_> = self.own.iter().filter_map(|key| store.get(key)).collect();
        if defined.is_empty() {
            let reference = &object["spec"]["ref"];
            let is_pinned = ["tag", "semver", "commit"]
                .iter()
                .any(|it| !reference[it].is_null());
            return self.is_remote(&object) && !is_pinned;
        }
        defined.iter().any(|own| {
            address_of(own) == address_of(&object) && own["spec"]["ref"] == object["spec"]["ref"]
        })
    }

    /// The canonical folder that a path of a Kustomization or a HelmRelease names.
    pub(super) fn folder(&self, path: &str) -> anyhow::Result<PathBuf> {
        let folder = below(&self.root, path);
        ensure!(
            folder.is_dir(),
            "there is no folder {}",
            self.tree.name_of(&folder)
        );
        let folder = fs::canonicalize(folder)?;
        ensure!(
            folder.starts_with(&self.root),
            "{path} leads out of the repository"
        );
        Ok(folder)
    }

    fn is_remote(&self, source: &Value) -> bool {
        self.remotes().contains(&address_of(source))
    }

    fn remotes(&self) -> &[String] {
        self.remotes.get_or_init(|| {
            let urls = self.tree.remotes(&self.root);
            urls.iter().map(|url| address(url)).collect()
        })
    }
}

/// As under Flux, `..` and `/` go no higher than the root.
fn below(root: &Path, path: &str) -> PathBuf {
    let absolute = joined(Path::new("/"), path);
    root.join(absolute.strip_prefix("/").unwrap_or(&absolute))
        .components()
        .collect()
}

/// That is the top of the git repository, unless the Kustomizations' paths are found in a folder on the way to it. They
/// are in an export of a repository, or in an example inside another repository.
fn root_of(entry: &Path, top: Option<&Path>, pointers: &[&Pointer]) -> PathBuf {
    let here = env::current_dir().unwrap_or_default();
    let mut candidates = Vec::from_iter(top);
    candidates.extend(entry.ancestors().find(|folder| *folder == here));
    candidates.extend(entry.ancestors().skip(1));
    candidates.push(entry);
    candidates.retain(|folder| top.is_none_or(|top| folder.starts_with(top)));

    let paths_missing = |root: &&Path| {
        let missing = pointers.iter().filter(|it| !below(root, &it.path).is_dir());
        missing.count()
    };
    let best = candidates.into_iter().min_by_key(paths_missing);
    best.unwrap_or(entry).to_owned()
}

fn address_of(source: &Value) -> String {
    address(text(&source["spec"]["url"]))
}

/// The host and path of a URL, which are the same over SSH and HTTPS.
fn address(url: &str) -> String {
    let (host, path) = match url.split_once("://") {
        Some((_scheme, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once(':').unwrap_or(("", url)),
    };
    let host = host.rsplit('@').next().unwrap_or_default();
    let host = host.split(':').next().unwrap_or_default();
    let path = path.trim_matches('/').trim_end_matches(".git");
    format!("{host}/{path}").to_lowercase()
}
