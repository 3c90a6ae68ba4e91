//! The Nodes of a workload cluster, reached through its kubeconfig Secret.

use std::time::Duration;

use capi_topology::{Key, ReadError};
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::{
    Config, ResourceExt,
    api::ListParams,
    config::{AuthInfo, KubeConfigOptions, Kubeconfig},
};

use crate::{Api, error::Cause, kube_client, wait, with_causes, within};

/// A workload cluster that is down must not hold a job, or a webhook's caller, for long.
const TIMEOUT: Duration = Duration::from_secs(8);

impl Api {
    /// Gives the kubelet version of each of these Nodes. One that does not exist is left out.
    pub fn kubelet_versions(
        &self,
        cluster: &Key,
        nodes: &[&str],
    ) -> Result<Vec<String>, ReadError> {
        let listed = wait(self.nodes_of(cluster));
        let listed = listed.map_err(|cause| {
            ReadError(format!("cannot read its Nodes: {}", with_causes(&*cause)))
        })?;
        let mut versions = Vec::new();
        for node in listed {
            if nodes.contains(&node.name_any().as_str())
                && let Some(status) = node.status
                && let Some(info) = status.node_info
            {
                versions.push(info.kubelet_version);
            }
        }
        Ok(versions)
    }

    async fn nodes_of(&self, cluster: &Key) -> Result<Vec<Node>, Cause> {
        let secrets = kube::Api::<Secret>::namespaced(self.client.clone(), &cluster.namespace);
        let name = format!("{}-kubeconfig", cluster.name);
        let secret = within(TIMEOUT, secrets.get(&name)).await?;
        let Some(kubeconfig) = kubeconfig_in(secret) else {
            return Err(format!("the Secret {name} holds no kubeconfig").into());
        };
        let options = KubeConfigOptions::default();
        let config = Config::from_custom_kubeconfig(inline_only(kubeconfig), &options).await?;
        let nodes = kube::Api::<Node>::all(kube_client(config).await?);
        let listed = within(TIMEOUT, nodes.list(&ListParams::default().match_any())).await?;
        Ok(listed.items)
    }
}

/// It drops the parser's error, because that may quote the Secret.
fn kubeconfig_in(secret: Secret) -> Option<Kubeconfig> {
    let bytes = secret.data?.remove("value")?;
    let text = str::from_utf8(&bytes.0).ok()?;
    Kubeconfig::from_yaml(text).ok()
}

/// Tenants can write the Secret, so this removes whatever would make us read a file or run a program.
fn inline_only(mut kubeconfig: Kubeconfig) -> Kubeconfig {
    for user in &mut kubeconfig.auth_infos {
        let given = user.auth_info.take().unwrap_or_default();
        user.auth_info = Some(AuthInfo {
            token: given.token,
            client_certificate_data: given.client_certificate_data,
            client_key_data: given.client_key_data,
            ..AuthInfo::default()
        });
    }
    for named in &mut kubeconfig.clusters {
        if let Some(cluster) = &mut named.cluster {
            cluster.certificate_authority = None;
        }
    }
    kubeconfig
}
