//! What a management cluster shows of the Cluster API that it runs: its release, and its feature gates.

use capi_topology::{FeatureGate, Release, json::items, keys};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Container};
use kube::Client;

use crate::{Api, ApiError, Collection, REQUEST_TIMEOUT, within};

/// This is where `clusterctl` installs the stock manager. One that runs elsewhere cannot be read.
const MANAGER_NAMESPACE: &str = "capi-system";

/// A field of v1beta2 that a release added to one of its CRDs: that release, the CRD's plural, and the field's path.
/// The newest release comes first.
const NEW_FIELDS: [(Release, &str, &str); 2] = [
    (
        Release::V1_15,
        "clusterclasses",
        "spec.infrastructure.template",
    ),
    (
        Release::V1_14,
        "clusters",
        "status.controlPlane.upgradePlan",
    ),
];

/// The Deployment of Cluster API's core manager.
pub struct StockManager(Deployment);

impl StockManager {
    pub const NAME: &str = "capi-controller-manager";

    pub async fn find(client: &Client) -> Result<Option<Self>, ApiError> {
        let deployments = kube::Api::<Deployment>::namespaced(client.clone(), MANAGER_NAMESPACE);
        let found = within(REQUEST_TIMEOUT, deployments.get_opt(Self::NAME)).await?;
        Ok(found.map(Self))
    }

    /// Whether no pod from before its last change is left.
    pub fn is_rolled_out(&self) -> bool {
        let status = self.0.status.clone().unwrap_or_default();
        status.observed_generation == self.0.metadata.generation
            && status.updated_replicas == status.replicas
    }

    /// `None` if its arguments give the gate a value that cannot be read here, such as `$(VARIABLE)`.
    pub fn is_on(&self, gate: FeatureGate, release: Release) -> Option<bool> {
        let default = gate.is_on_by_default(release);
        let whole_stage = if default { "AllBeta" } else { "AllAlpha" };
        let own_value = self.setting(&gate.to_string());
        // These are the spellings that Go reads as a boolean.
        match own_value.or(self.setting(whole_stage)) {
            None => Some(default),
            Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Some(true),
            Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Some(false),
            Some(_) => None,
        }
    }

    /// The last value that its arguments give to a gate.
    fn setting(&self, gate: &str) -> Option<&str> {
        let mut last = None;
        for container in self.containers() {
            for argument in container.command.iter().chain(&container.args).flatten() {
                let list = argument
                    .strip_prefix("--feature-gates=")
                    .unwrap_or(argument);
                for (name, value) in list.split(',').filter_map(|it| it.split_once('=')) {
                    if name.trim() == gate {
                        last = Some(value.trim());
                    }
                }
            }
        }
        last
    }

    /// The release in the tag of its image.
    fn release(&self) -> Option<Release> {
        let manager = self.containers().iter().find(|it| it.name == "manager")?;
        let without_digest = manager.image.as_ref()?.split('@').next()?;
        let (_, tag) = without_digest.rsplit_once(':')?;
        Release::of_tag(tag)
    }

    fn containers(&self) -> &[Container] {
        let pod = self
            .0
            .spec
            .as_ref()
            .and_then(|it| it.template.spec.as_ref());
        pod.map_or(&[], |pod| &pod.containers)
    }
}

impl Api {
    /// The oldest release that the management cluster can be running, by its manager's image and by its CRDs. Only
    /// the image shows a patch release. The result is `None` if neither shows anything.
    pub async fn installed_release(
        &self,
        manager: Option<&StockManager>,
    ) -> Result<Option<Release>, ApiError> {
        let by_image = manager.and_then(StockManager::release);
        let crds = Collection::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", None);
        let crds = self.discover(&crds).await?;
        for (release, plural, path) in NEW_FIELDS {
            if by_image >= Some(release) {
                break;
            }
            let name = format!("{plural}.{}", keys::GROUP);
            let Some(crd) = within(REQUEST_TIMEOUT, crds.get_opt(&name)).await? else {
                continue;
            };
            let field = path.replace('.', "/properties/");
            let pointer = format!("/schema/openAPIV3Schema/properties/{field}");
            let mut versions = items(&crd.data["spec"]["versions"]).iter();
            if versions.any(|it| it["name"] == "v1beta2" && it.pointer(&pointer).is_some()) {
                return Ok(Some(release));
            }
        }
        Ok(by_image)
    }
}

/// A sentence for the user, if the installed release is newer than the one that they named, and behaves differently.
pub fn newer_than_told(installed: Option<Release>, told: Release) -> Option<String> {
    let installed = installed.filter(|it| *it > told && !it.behaves_like(told))?;
    let advice = if installed.is_supported() {
        format!("use --cluster-api {installed}")
    } else {
        "this version of capi-wasm does not support that release".to_owned()
    };
    Some(format!(
        "the management cluster runs Cluster API {installed}, which behaves differently from {told}; {advice}"
    ))
}
