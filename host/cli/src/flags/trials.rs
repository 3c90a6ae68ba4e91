//! How trial Clusters are made up.

use std::collections::BTreeMap;

use capi_fleet::VersionHints;
use capi_topology::{Key, ObjectSet, class_of};

#[derive(clap::Args)]
pub(crate) struct TrialFlags {
    /// The Kubernetes version of trial Clusters [default: taken from the class, a given Cluster or the control plane's
    /// CRD]
    #[arg(long, value_name = "VERSION", value_parser = version)]
    trial_version: Option<String>,
}

/// What is known of the version of each class's trial Clusters.
pub(crate) struct TrialVersions<'a> {
    chosen: Option<&'a str>,
    /// That of each class's first Cluster.
    given: BTreeMap<Key, &'a str>,
}

impl TrialFlags {
    pub(crate) fn versions<'a>(&'a self, files: &'a ObjectSet) -> TrialVersions<'a> {
        let mut given = BTreeMap::new();
        for (_, cluster) in files.clusters() {
            let written = cluster["spec"]["topology"]["version"].as_str();
            if let Some(sound) = written.filter(|written| version(written).is_ok()) {
                given.entry(class_of(cluster)).or_insert(sound);
            }
        }
        TrialVersions {
            chosen: self.trial_version.as_deref(),
            given,
        }
    }
}

impl TrialVersions<'_> {
    pub(crate) fn hints_for(&self, class: &Key) -> VersionHints<'_> {
        VersionHints {
            chosen: self.chosen,
            given: self.given.get(class).copied(),
        }
    }
}

fn version(text: &str) -> Result<String, &'static str> {
    let bare = text.strip_prefix('v').unwrap_or(text);
    match semver::Version::parse(bare) {
        Ok(_) => Ok(format!("v{bare}")),
        Err(_) => Err("write a whole version, such as v1.34.0 or v1.34.0+rke2r1"),
    }
}
