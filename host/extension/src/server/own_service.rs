//! Keeps the ExtensionConfig pointed at this server's Service.
//!
//! clusterctl and the Cluster API Operator install a provider into any namespace, but do not know that an
//! ExtensionConfig names one. Cluster API's manager cannot start while that leads nowhere.

use capi_management::{Api, on_thread};
use kube::Client;
use serde_json::{Value, json};

use super::own_config::{Found, OwnConfig};

/// Its value is `NAMESPACE/SECRET`.
const INJECT_CA: &str = "runtime.cluster.x-k8s.io/inject-ca-from-secret";

/// Never returns. The Service is in the client's own namespace.
pub async fn point_config_at_service(cluster: Client, extension: String, service: String) {
    let namespace = cluster.default_namespace().to_owned();
    let api = Api::new(cluster);
    let mut own_config = OwnConfig::follow(api.clone(), extension);
    loop {
        let mut is_done = true;
        if let Found::Config(config) = own_config.latest()
            && let Some(patch) = correction(&config, &service, &namespace)
        {
            is_done = write(api.clone(), config, patch).await;
        }
        own_config.wait(is_done).await;
    }
}

/// `None` if it is right already, or has been given some other address on purpose.
fn correction(config: &Value, service: &str, namespace: &str) -> Option<Value> {
    let named = &config["spec"]["clientConfig"]["service"];
    if named["name"] != service || named["namespace"] == namespace {
        return None;
    }
    let mut patch = json!({"spec": {"clientConfig": {"service": {"namespace": namespace}}}});
    // A Secret that was beside the Service has moved with it.
    if let Some(secret) = config["metadata"]["annotations"][INJECT_CA].as_str()
        && let Some((secret_namespace, secret_name)) = secret.split_once('/')
        && named["namespace"] == secret_namespace
    {
        patch["metadata"]["annotations"][INJECT_CA] = json!(format!("{namespace}/{secret_name}"));
    }
    Some(patch)
}

async fn write(api: Api, config: Value, patch: Value) -> bool {
    match on_thread(move || api.patch(&config, patch)).await {
        Ok(Ok(_)) => {
            tracing::info!("pointed the ExtensionConfig at this namespace");
            true
        }
        Ok(Err(error)) if error.code() != Some(409) => {
            // The API server's message may quote the token.
            let status = error.code();
            tracing::error!(status, "cannot point the ExtensionConfig at this namespace");
            false
        }
        Ok(Err(_)) | Err(_) => false,
    }
}
