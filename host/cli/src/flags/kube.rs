//! Which cluster to talk to.

use std::{env, path::PathBuf};

use anyhow::{Context, anyhow};
use capi_management::{kube_client, wait, with_causes};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

#[derive(clap::Args)]
pub(crate) struct KubeFlags {
    /// The kubeconfig of the management cluster [default: $KUBECONFIG, a pod's service account, or ~/.kube/config]
    #[arg(long, value_name = "FILE", help_heading = "Management cluster")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use [default: the current context]
    #[arg(long, value_name = "NAME", help_heading = "Management cluster")]
    context: Option<String>,
}

impl KubeFlags {
    /// Connects to the cluster. The client's `default_namespace` is that of the context.
    pub(crate) fn client(&self) -> anyhow::Result<Client> {
        wait(async {
            kube_client(self.config().await?)
                .await
                .map_err(|why| anyhow!("cannot use the kubeconfig: {why}"))
        })
    }

    /// Whether a cluster was chosen on purpose, by a flag, by `KUBECONFIG` or by running in a pod.
    pub(crate) fn is_chosen(&self) -> bool {
        self.names_kubeconfig() || is_in_pod()
    }

    fn names_kubeconfig(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some() || is_set("KUBECONFIG")
    }

    async fn config(&self) -> anyhow::Result<Config> {
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None if self.is_chosen() && !self.names_kubeconfig() => {
                return Config::incluster().context("cannot use the pod's service account");
            }
            None => Kubeconfig::read(),
        };
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let config = async {
            let kubeconfig = kubeconfig?;
            let proxy = self.proxy_in(&kubeconfig);
            let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
            config.proxy_url = proxy.or(config.proxy_url);
            Ok::<_, KubeconfigError>(config)
        };
        let config = config.await;
        config.map_err(|error| anyhow!("cannot use the kubeconfig: {}", with_causes(&error)))
    }

    /// The kubeconfig's `proxy-url`. We read it ourselves, because kube lets `NO_PROXY` overrule it and kubectl does
    /// not.
    fn proxy_in(&self, kubeconfig: &Kubeconfig) -> Option<http::Uri> {
        let name = self
            .context
            .as_ref()
            .or(kubeconfig.current_context.as_ref())?;
        let named_context = kubeconfig
            .contexts
            .iter()
            .find(|context| context.name == *name)?;
        let context = named_context.context.as_ref()?;
        let named_cluster = kubeconfig
            .clusters
            .iter()
            .find(|cluster| cluster.name == context.cluster)?;
        let cluster = named_cluster.cluster.as_ref()?;
        cluster.proxy_url.as_ref()?.parse().ok()
    }
}

pub(crate) fn is_in_pod() -> bool {
    is_set("KUBERNETES_SERVICE_HOST")
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
