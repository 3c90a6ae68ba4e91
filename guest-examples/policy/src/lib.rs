//! Rejects topologies that break the rules in the patch's settings. It changes nothing.

use capi_wasm_sdk::{
    Description, Module, Request, Result, Role, Settings, Template, Value, ensure,
};

/// Where kubeadm pulls from when a control plane names no `imageRepository`.
const DEFAULT_REGISTRY: &str = "registry.k8s.io";
const SETTINGS: [&str; 4] = ["oddControlPlane", "allowedRegistries", "module", "sha256"];

struct Policy;

impl Module for Policy {
    fn describe(_: &Settings) -> Result<Description> {
        Ok(Description::new("policy", env!("CARGO_PKG_VERSION")))
    }

    fn validate(request: &Request) -> Result<()> {
        let settings = &request.settings;
        // A misspelt rule would otherwise be a rule that is off.
        for (key, _) in settings.iter() {
            ensure!(
                SETTINGS.contains(&key),
                "unknown setting {key}: the rules are oddControlPlane and allowedRegistries"
            );
        }
        let wants_odd = settings.parse("oddControlPlane")?.unwrap_or(false);

        let mut violations = Vec::new();
        for template in &request.templates {
            if wants_odd {
                violations.extend(even_size(template)?);
            }
            if let Some(allowed) = settings.get("allowedRegistries") {
                violations.extend(foreign_registries(template, allowed)?);
            }
        }
        ensure!(violations.is_empty(), "{}", violations.join("; "));
        Ok(())
    }
}

fn even_size(template: &Template) -> Result<Option<String>> {
    if template.role() != Role::ControlPlane {
        return Ok(None);
    }
    let replicas = template
        .builtins()?
        .control_plane
        .and_then(|control_plane| control_plane.replicas);
    let even = replicas.filter(|replicas| replicas % 2 == 0);
    Ok(even.map(|replicas| {
        format!("the control plane has {replicas} replicas, but must have an odd number")
    }))
}

fn foreign_registries(template: &Template, allowed: &str) -> Result<Vec<String>> {
    let mut repositories = Vec::new();
    if template.role() == Role::ControlPlane && template.is_kubeadm() {
        let named = template.kubeadm()?["clusterConfiguration"]["imageRepository"].as_str();
        if named.is_none_or(str::is_empty) {
            repositories.push(DEFAULT_REGISTRY);
        }
    }
    collect_repositories(template.spec()?, &mut repositories);

    let is_allowed = |repository: &str| {
        allowed
            .split(',')
            .any(|prefix| is_below(repository, prefix.trim()))
    };
    let foreign = repositories
        .into_iter()
        .filter(|repository| !is_allowed(repository));
    Ok(foreign
        .map(|repository| format!("{template} pulls from {repository}, which is not in {allowed}"))
        .collect())
}

/// Compares whole path segments, so that `example.com` does not admit `example.com.evil.test`.
fn is_below(repository: &str, prefix: &str) -> bool {
    repository
        .strip_prefix(prefix.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn collect_repositories<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    match value {
        Value::Object(map) => {
            found.extend(
                value["imageRepository"]
                    .as_str()
                    .filter(|repository| !repository.is_empty()),
            );
            map.values()
                .for_each(|child| collect_repositories(child, found));
        }
        Value::Array(list) => list
            .iter()
            .for_each(|child| collect_repositories(child, found)),
        _ => {}
    }
}

capi_wasm_sdk::export!(Policy);

#[cfg(test)]
mod tests;
