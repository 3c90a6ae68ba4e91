//! What one Kustomization applies.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::anyhow;
use capi_topology::{Key, json::text};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    repository::Repository,
    scan::kustomization_at,
    spec::Spec,
    store::Store,
    values::{Findings, Values},
};
use crate::{
    file::File,
    kustomize::{Build, Kustomization, NoProgram},
    side::{Rules, Side},
    unpacking::Contents,
};

type Built = Result<Arc<Build>, Arc<anyhow::Error>>;

pub(super) struct Applier<'a> {
    pub(super) side: &'a Side<'a>,
    pub(super) rules: Rules<'a>,
    /// Kustomizations often share a path and differ only in their values. Each distinct build runs once.
    builds: Mutex<HashMap<Kustomization, Arc<OnceLock<Built>>>>,
}

pub(super) enum Outcome {
    Applied(Box<Application>),
    /// With the reason.
    NotFollowed(String),
}

pub(super) struct Application {
    pub(super) folder: PathBuf,
    pub(super) source: Key,
    pub(super) contents: Contents,
    pub(super) values: Values,
    pub(super) findings: Findings,
}

impl<'a> Applier<'a> {
    pub(super) fn new(side: &'a Side<'a>, rules: Rules<'a>) -> Self {
        Self {
            side,
            rules,
            builds: Mutex::default(),
        }
    }

    pub(super) fn apply(
        &self,
        object: &Value,
        repository: &Repository<'_>,
        store: &Store,
    ) -> anyhow::Result<Outcome> {
        let namespace = Key::of(object).namespace;
        let spec = Spec::of(object)?;
        let source = spec.source_ref.key(&namespace);
        if spec.kube_config.is_some() {
            return Ok(Outcome::NotFollowed(
                "it applies to another cluster".to_owned(),
            ));
        }
        if !repository.is(&source, store) {
            let reason =
                format!("its source, {source}, is not known to be this repository and revision");
            return Ok(Outcome::NotFollowed(reason));
        }
        if spec.path.contains("${") {
            return Ok(Outcome::NotFollowed(
                "its path has a variable whose value is not known".to_owned(),
            ));
        }

        let folder = repository.folder(&spec.path)?;
        let source_object = store.get(&source).unwrap_or_default();
        let ignored = text(&source_object["spec"]["ignore"]);
        let mut kustomization =
            kustomization_at(&folder, &repository.root, ignored, self.side.tree)?;
        spec.edit(&mut kustomization)?;
        let build = self.build(kustomization, Some(&repository.root))?;

        let mut values = Values::default();
        if let Some(post_build) = &spec.post_build {
            values = Values::of(post_build, &namespace, |key| store.get(key));
        }
        let (text, findings) = values.fill(&build.output.text, self.side.variables)?;
        let mut contents = self.unpack(&build, &File::new(build.output.name.clone(), text, false));
        for (object, _) in &mut contents.objects {
            spec.set_common_metadata(object);
        }
        Ok(Outcome::Applied(Box::new(Application {
            folder,
            source,
            contents,
            values,
            findings,
        })))
    }

    pub(super) fn build(
        &self,
        kustomization: Kustomization,
        top: Option<&Path>,
    ) -> anyhow::Result<Arc<Build>> {
        let slot = self
            .builds
            .lock()
            .entry(kustomization.clone())
            .or_default()
            .clone();
        let built = slot.get_or_init(|| {
            let build = kustomization.build(top, self.side.tree);
            build.map(Arc::new).map_err(Arc::new)
        });
        match built {
            Ok(build) => Ok(build.clone()),
            Err(error) if error.is::<NoProgram>() => Err(NoProgram.into()),
            Err(error) => Err(anyhow!("{error:#}")),
        }
    }

    pub(super) fn unpack(&self, build: &Build, output: &Arc<File>) -> Contents {
        let mut contents = build.unpack(output, self.side.tree);
        for (object, _) in &mut contents.objects {
            self.rules.default_namespace(object);
        }
        contents
    }
}
