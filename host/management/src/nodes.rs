//! The Nodes of a workload cluster, reached through its kubeconfig Secret.

use std::time::Duration;

use capi_topology::{Key, ReadError};
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::{
    Config, ResourceExt,
    api::ListParams,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig},
};

use crate::{Api, kube_client, wait, with_causes, within};

/// A workload cluster that is down must not hold a job, or a webhook's caller, for long.
const TIMEOUT: Duration = Duration::from_secs(8);

type Cause = Box<dyn std::error::Error + Send + Sync>;

impl Api {
    /// Of those `nodes` that exist.
    pub fn kubelet_versions(
        &self,
        cluster: &Key,
        nodes: &[&str],
    ) -> Result<Vec<String>, ReadError> {
        let listed = wait(self.nodes_of(cluster));
        let listed = listed.map_err(|cause| {
            ReadError(format!("cannot read its Nodes: {}", with_causes(&*cause)))
        })?;
        let wanted = listed
            .into_iter()
            .filter(|node| nodes.contains(&node.name_any().as_str()));
        Ok(wanted
            .filter_map(|node| Some(node.status?.node_info?.kubelet_version))
            .collect())
    }

    async fn nodes_of(&self, cluster: &Key) -> Result<Vec<Node>, Cause> {
        let (secrets, name) = (
            kube::Api::<Secret>::namespaced(self.client.clone(), &cluster.namespace),
            format!("{}-kubeconfig", cluster.name),
        );
        let value = within(TIMEOUT, secrets.get(&name))
            .await?
            .data
            .unwrap_or_default()
            .remove("value");
        // A parser's message may quote the Secret.
        let kubeconfig =
            value.and_then(|value| Kubeconfig::from_yaml(str::from_utf8(&value.0).ok()?).ok());
        let kubeconfig =
            kubeconfig.ok_or_else(|| format!("the Secret {name} holds no kubeconfig"))?;
        let config =
            Config::from_custom_kubeconfig(inline_only(kubeconfig), &KubeConfigOptions::default())
                .await?;
        let nodes = kube::Api::<Node>::all(kube_client(config).await?);
        Ok(
            within(TIMEOUT, nodes.list(&ListParams::default().match_any()))
                .await?
                .items,
        )
    }
}

/// Tenants can write that Secret, so it may name no file of ours and no program.
fn inline_only(mut kubeconfig: Kubeconfig) -> Kubeconfig {
    for user in &mut kubeconfig.auth_infos {
        let AuthInfo {
            token,
            client_certificate_data,
            client_key_data,
            ..
        } = user.auth_info.take().unwrap_or_default();
        user.auth_info = Some(AuthInfo {
            token,
            client_certificate_data,
            client_key_data,
            ..AuthInfo::default()
        });
    }
    for cluster in kubeconfig
        .clusters
        .iter_mut()
        .filter_map(|named| named.cluster.as_mut())
    {
        cluster.certificate_authority = None;
    }
    kubeconfig
}
