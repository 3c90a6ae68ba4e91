//! The Kubernetes versions of a class's trial Clusters.

use capi_topology::{Class, Key, Objects, json::text, split_api_version};
use serde_json::Value;

use super::samples;

/// That of most trials, and two for conditions that compare versions.
const USUAL: [&str; 3] = ["v1.34.0", "v1.30.0", "v1.36.0"];
/// The control planes whose distributions have no release without a suffix.
const SUFFIXES: [(&str, &str); 2] = [
    ("RKE2ControlPlane", "+rke2r1"),
    ("KThreesControlPlane", "+k3s1"),
];

/// What is known of the version besides the class.
#[derive(Clone, Copy, Debug, Default)]
pub struct VersionHints<'a> {
    /// The user's choice.
    pub chosen: Option<&'a str>,
    /// That of a given Cluster of the class.
    pub given: Option<&'a str>,
}

/// Never empty. Most trials have the first.
pub(super) fn of_class(
    class: &Class,
    objects: &dyn Objects,
    hints: VersionHints<'_>,
) -> Vec<String> {
    if let Some(chosen) = hints.chosen {
        return vec![chosen.to_owned()];
    }
    match class.kubernetes_versions() {
        [first, .., last] => return vec![last.clone(), first.clone()],
        [only] => return vec![only.clone()],
        [] => {}
    }

    let control_plane = ControlPlane::of(class.key(), objects);
    let mut versions = Vec::new();
    if let Some(given) = hints.given {
        versions.push(format!("v{}", given.trim_start_matches('v')));
        versions.extend(control_plane.usual_versions(suffix_of(given)));
        return versions;
    }

    let own_samples = control_plane.samples();
    let known = SUFFIXES
        .iter()
        .find(|(kind, _)| *kind == control_plane.kind);
    let mut suffixes = vec![known.map_or("", |(_, suffix)| suffix)];
    suffixes.extend(own_samples.iter().map(|sample| suffix_of(sample)));
    for suffix in suffixes {
        let versions = control_plane.usual_versions(suffix);
        if !versions.is_empty() {
            return versions;
        }
    }
    // If the CRD admits no version that can be made up, its refusal tells the user which one it wants.
    let own = own_samples
        .into_iter()
        .find(|sample| sample.starts_with('v'));
    vec![own.unwrap_or_else(|| USUAL[0].to_owned())]
}

/// What follows the patch number, such as `+rke2r1`.
fn suffix_of(version: &str) -> &str {
    version
        .find(['+', '-'])
        .map_or("", |start| &version[start..])
}

#[derive(Default)]
struct ControlPlane {
    kind: String,
    /// That of `spec.version` in its CRD, if that is given.
    version_schema: Option<Value>,
}

impl ControlPlane {
    fn of(class: &Key, objects: &dyn Objects) -> Self {
        let Ok(Some(class)) = objects.get(class, Some("v1beta2")) else {
            return Self::default();
        };
        let control_plane = &class["spec"]["controlPlane"];
        let reference = control_plane
            .get("template")
            .unwrap_or(&control_plane["templateRef"]);
        let (group, api_version) = split_api_version(text(&reference["apiVersion"]));
        let kind = text(&reference["kind"]).trim_end_matches("Template");
        let crd = objects.crd(group, kind).ok().flatten();
        let version_schema = crd.and_then(|crd| {
            let schema = crd.written_schema(api_version)?;
            schema
                .pointer("/properties/spec/properties/version")
                .cloned()
        });
        Self {
            kind: kind.to_owned(),
            version_schema,
        }
    }

    /// Those that the CRD admits with this suffix.
    fn usual_versions(&self, suffix: &str) -> Vec<String> {
        let mut versions: Vec<Value> = USUAL
            .iter()
            .map(|usual| format!("{usual}{suffix}").into())
            .collect();
        if let Some(schema) = &self.version_schema {
            versions = samples::admitted(schema, versions);
        }
        versions
            .iter()
            .map(|version| text(version).to_owned())
            .collect()
    }

    /// The CRD's own example, default or choices, or else a text that its pattern matches.
    fn samples(&self) -> Vec<String> {
        let Some(schema) = &self.version_schema else {
            return Vec::new();
        };
        let values = samples::samples("version", schema, &mut samples::Search::default());
        values.iter().map(|value| text(value).to_owned()).collect()
    }
}
