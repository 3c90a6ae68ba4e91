//! Where a module says that it came from, and whether it is signed. This is for reviewers, and decides nothing.

use std::collections::BTreeMap;

use kube::ResourceExt;

use crate::{
    config_map,
    loader::Loader,
    reference::Reference,
    registry,
    signature::{BUNDLE_SUFFIX, MAX_BUNDLE_BYTES, is_blob_bundle},
};

const SOURCE: &str = "org.opencontainers.image.source";
const REVISION: &str = "org.opencontainers.image.revision";

/// The code that a module was built from, as whoever packed or pushed it has said.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The URL of a repository.
    pub source: Option<String>,
    pub revision: Option<String>,
}

impl Origin {
    /// The standard OCI annotations, for a manifest or a ConfigMap. `None` if there is nothing to record.
    pub fn annotations(&self) -> Option<BTreeMap<String, String>> {
        let mut annotations = BTreeMap::new();
        for (key, value) in [(SOURCE, &self.source), (REVISION, &self.revision)] {
            if let Some(value) = value {
                annotations.insert(key.to_owned(), value.clone());
            }
        }
        if annotations.is_empty() {
            return None;
        }
        Some(annotations)
    }

    pub(crate) fn from_annotations(annotation: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            source: annotation(SOURCE),
            revision: annotation(REVISION),
        }
    }
}

/// What is stored beside a module's bytes.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    pub origin: Origin,
    /// Whether anyone has signed it. Only loading the module checks a signature against keys.
    pub has_signature: bool,
}

impl Provenance {
    /// That of a file, which records no origin. `bundle` is the one beside it.
    pub fn of_file(bundle: Option<&[u8]>) -> Self {
        Self {
            origin: Origin::default(),
            has_signature: bundle.is_some_and(is_blob_bundle),
        }
    }
}

impl Loader {
    pub(crate) async fn provenance(&self, reference: &str) -> Result<Provenance, String> {
        match Reference::parse(reference)? {
            Reference::File(path) => {
                let bundle_path = format!("{path}{BUNDLE_SUFFIX}");
                let bundle = self.directory()?.read(&bundle_path, MAX_BUNDLE_BYTES).ok();
                Ok(Provenance::of_file(bundle.as_deref()))
            }
            Reference::ConfigMap { namespace, name } => {
                let packed = self.config_maps.get(namespace, name).await?;
                Ok(Provenance {
                    origin: Origin::from_annotations(|key| packed.annotations().get(key).cloned()),
                    has_signature: config_map::bundle(&packed).is_some_and(is_blob_bundle),
                })
            }
            Reference::Artifact(text) => {
                let artifact = registry::parse(text)?;
                self.policy.check_artifact(&artifact)?;
                self.registries.provenance(&artifact).await
            }
        }
    }
}
