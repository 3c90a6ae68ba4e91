//! Follows Flux's Kustomizations through a repository, as its kustomize-controller would apply them.
//!
//! An *entry* is a path that Flux starts from. A Kustomization may take its values from an object that a later one
//! applies, and Flux simply tries again until all have settled. So does this, in *passes*. Most repositories need one.

mod applied;
mod applier;
mod ignore;
mod repository;
mod scan;
mod spec;
mod store;
mod stream;
mod values;

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use capi_topology::{Code, Key};
use rayon::prelude::*;
use serde_json::Value;

pub use self::stream::changed_substitutions;
use self::{
    applied::Applied,
    applier::{Applier, Outcome},
    repository::{Pointer, Repository},
    scan::kustomization_at,
    spec::{Spec, is_kustomization},
    store::Store,
};
use crate::{
    kustomize::{self, Kustomization, NoProgram},
    side::{FluxEntry, Rules, Side},
    sources::Source,
    unpacking::Contents,
};

/// Each pass can settle one more link in a chain of values.
const MAX_PASSES: usize = 10;
/// A Kustomization that applies itself under a new name would go on for ever.
const MAX_DEPTH: usize = 20;
const MAX_KUSTOMIZATIONS: usize = 20_000;

/// One of Flux's Kustomizations, and where it is written.
type Written = (Value, Source);

/// A path that Flux starts from, with the objects in it.
#[derive(Clone)]
struct Entry {
    /// It is canonical. For a file, it is the folder that holds it.
    folder: PathBuf,
    top: Option<PathBuf>,
    contents: Contents,
}

/// Fails if a path or kustomize is missing. What is wrong with the repository is in the contents.
pub(crate) fn follow<'a>(
    side: &Side<'_>,
    rules: Rules<'_>,
    given: impl Iterator<Item = &'a Value>,
) -> anyhow::Result<Applied> {
    let mut names = Vec::new();
    for entry in &side.flux {
        let name = side.tree.name_of(&entry.path);
        fs::metadata(&entry.path).with_context(|| format!("cannot read {name}"))?;
        names.push(name);
    }
    let mut store = Store::default();
    for object in given {
        store.insert(object);
    }
    match settle(&Applier::new(side, rules), &store) {
        Err(error) if !error.is::<NoProgram>() => {
            let message = format!("Flux cannot apply {}: {error:#}", names.join(", "));
            Ok(Applied {
                contents: vec![Contents::refused(Code::Unreadable.error(message))],
                ..Applied::default()
            })
        }
        result => result,
    }
}

fn settle(applier: &Applier<'_>, given: &Store) -> anyhow::Result<Applied> {
    let side = applier.side;
    let mut entries = Vec::new();
    let mut store = given.copy();
    let mut pointers = Vec::new();
    for entry in &side.flux {
        let entry = Entry::build(entry, applier)?;
        for (object, _) in &entry.contents.objects {
            store.insert(object);
            pointers.extend(pointer_of(object));
        }
        entries.push(entry);
    }
    let has_errors = entries.iter().any(|it| !it.contents.errors.is_empty());
    ensure!(
        !pointers.is_empty() || has_errors || side.may_be_empty || side.is_old,
        "it has no Kustomization of Flux's; give other manifests with -f"
    );
    let first = &entries[0];
    let repository = Repository::around(
        &first.folder,
        first.top.as_deref(),
        &pointers,
        &store,
        side.tree,
    );
    ensure!(
        entries
            .iter()
            .all(|it| it.folder.starts_with(&repository.root)),
        "these paths are not in one repository"
    );

    for _ in 0..MAX_PASSES {
        let mut pass = Pass {
            applier,
            repository: &repository,
            store: store.copy(),
            seen: HashSet::new(),
            applied: Applied::default(),
        };
        pass.run(entries.clone())?;
        store = given.copy();
        for object in pass.applied.objects() {
            store.insert(object);
        }
        if pass.store.answered_as(&store) {
            let mut applied = pass.applied;
            applied.note_other_appliers(&repository, &store);
            applied.forget_shared_values();
            applied.root = Some(repository.root);
            return Ok(applied);
        }
    }
    bail!("the values that its Kustomizations substitute depend on each other, and never settle")
}

impl Entry {
    fn build(entry: &FluxEntry, applier: &Applier<'_>) -> anyhow::Result<Self> {
        let tree = applier.side.tree;
        let path = fs::canonicalize(&entry.path)?;
        let top = entry.top.clone().or_else(|| tree.top_of(&path));
        let path = kustomize::folder_named_by(&path).unwrap_or(path);
        let kustomization = match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if !path.is_dir() => {
                Kustomization::of_resources(folder, &[format!("./{}", name.display())])
            }
            _ => kustomization_at(&path, top.as_ref().unwrap_or(&path), "", tree)?,
        };
        let folder = kustomization.folder.clone();
        let build = applier.build(kustomization, top.as_deref())?;
        Ok(Self {
            folder,
            top,
            contents: applier.unpack(&build, &build.output),
        })
    }
}

fn pointer_of(object: &Value) -> Option<Pointer> {
    let key = Key::of(object);
    if !is_kustomization(&key) {
        return None;
    }
    // An invalid one is reported when its turn comes.
    let spec = Spec::of(object).unwrap_or_default();
    Some(Pointer {
        source: spec.source_ref.key(&key.namespace),
        path: spec.path,
    })
}

fn kustomizations_in(contents: &Contents) -> Vec<Written> {
    let objects = contents.objects.iter();
    objects
        .filter(|(object, _)| is_kustomization(&Key::of(object)))
        .cloned()
        .collect()
}

struct Pass<'a> {
    applier: &'a Applier<'a>,
    repository: &'a Repository<'a>,
    /// What the pass before applied, with what this one has applied so far over it.
    store: Store,
    /// Two different Kustomizations of one name are both followed, as either may be the one that counts.
    seen: HashSet<Value>,
    applied: Applied,
}

impl Pass<'_> {
    fn run(&mut self, entries: Vec<Entry>) -> anyhow::Result<()> {
        let mut level = Vec::new();
        for mut entry in entries {
            level.extend(self.bootstrap(&entry.folder, &mut entry.contents)?);
            level.extend(kustomizations_in(&entry.contents));
            self.applied.add_contents(entry.contents, None);
        }

        for _ in 0..MAX_DEPTH {
            level.retain(|(object, _)| self.seen.insert(object.clone()));
            if level.is_empty() {
                return Ok(());
            }
            ensure!(
                self.seen.len() <= MAX_KUSTOMIZATIONS,
                "it has more than {MAX_KUSTOMIZATIONS} Kustomizations"
            );
            let outcomes: Vec<_> = level
                .par_iter()
                .map(|(object, _)| self.apply(object))
                .collect();
            let mut next = Vec::new();
            for (written, outcome) in level.iter().zip(outcomes) {
                next.extend(self.record(written, outcome)?);
            }
            level = next;
        }
        bail!("its Kustomizations nest more than {MAX_DEPTH} deep")
    }

    /// The entry usually holds the Kustomization that applies it, and which may patch it or fill in its variables. This
    /// puts what that applies in the place of what the entry has, and returns the Kustomizations in it.
    fn bootstrap(&mut self, entry: &Path, at_entry: &mut Contents) -> anyhow::Result<Vec<Written>> {
        let mut next = Vec::new();
        for mut written in kustomizations_in(at_entry) {
            let folder =
                pointer_of(&written.0).and_then(|it| self.repository.folder(&it.path).ok());
            if !folder.is_some_and(|folder| entry.starts_with(folder)) {
                continue;
            }
            let key = Key::of(&written.0);
            let mut outcome = self.apply(&written.0);
            // It may patch itself too.
            if let Ok(Outcome::Applied(application)) = &outcome
                && let Some(patched) = application
                    .contents
                    .objects
                    .iter()
                    .find(|(it, _)| Key::of(it) == key)
                && patched.0 != written.0
            {
                written = patched.clone();
                outcome = self.apply(&written.0);
            }
            if let Ok(Outcome::Applied(application)) = &outcome {
                let objects = application.contents.objects.iter();
                let replaced: BTreeSet<Key> = objects.map(|(object, _)| Key::of(object)).collect();
                let is_entry = application.folder == entry && replaced.contains(&key);
                at_entry
                    .objects
                    .retain(|(it, _)| !is_entry && !replaced.contains(&Key::of(it)));
            }
            self.seen.insert(written.0.clone());
            next.extend(self.record(&written, outcome)?);
        }
        Ok(next)
    }

    fn apply(&self, kustomization: &Value) -> anyhow::Result<Outcome> {
        self.applier
            .apply(kustomization, self.repository, &self.store)
    }

    /// Returns the Kustomizations that this one applies.
    fn record(
        &mut self,
        written: &Written,
        outcome: anyhow::Result<Outcome>,
    ) -> anyhow::Result<Vec<Written>> {
        let (object, source) = written;
        let key = Key::of(object);
        match outcome {
            Ok(Outcome::Applied(application)) => {
                for (object, _) in &application.contents.objects {
                    self.store.insert(object);
                }
                let nested = kustomizations_in(&application.contents);
                self.applied.add(&key, source, *application, &self.store);
                return Ok(nested);
            }
            Ok(Outcome::NotFollowed(reason)) => {
                self.applied.unread.insert(key, reason);
            }
            Err(error) if error.is::<NoProgram>() => return Err(error),
            Err(error) => {
                let error = Code::Unreadable.error(format!("Flux cannot apply {key}: {error:#}"));
                let problem = source.place("/spec/path").with(error);
                self.applied.contents.push(Contents::refused(problem));
            }
        }
        Ok(Vec::new())
    }
}
