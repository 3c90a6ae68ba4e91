//! What every controller needs before it reconciles: a certificate, and its webhooks in the API server.

use std::{fs, path::Path, process::Command, sync::LazyLock};

use capi_testkit::{ApiServer, Authority, Process, Scratch, logged_address, yaml_objects};
use serde_json::{Value, json};

use super::{Site, host, text};

static AUTHORITY: LazyLock<Authority> = LazyLock::new(Authority::default);
static CERT_DIR: LazyLock<Scratch> = LazyLock::new(|| {
    let folder = Scratch::default();
    AUTHORITY.issue_for_loopback().write(folder.path());
    folder
});

/// The objects in one file of `deploy/controller`.
pub(crate) fn manifests(file: &str) -> Vec<Value> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy/controller");
    yaml_objects(&fs::read_to_string(folder.join(file)).unwrap())
}

/// `host controller`, with its webhook on a free loopback port.
pub(crate) fn controller_command(kubeconfig: &Path) -> Command {
    let mut command = host();
    command.args(["controller", "--listen=127.0.0.1:0", "--shutdown-delay=0s"]);
    command.arg("--cert-dir").arg(CERT_DIR.path());
    command.arg("--kubeconfig").arg(kubeconfig);
    command
}

/// Registers the controller's webhooks for a namespace that no test uses. Most tests write while no controller
/// runs, or write what the webhook would refuse, in order to see what the reconcilers make of it.
pub(crate) fn register_idle_webhooks(api: &ApiServer) {
    api.apply(&webhooks("unused", "127.0.0.1:1"));
}

impl Site<'_> {
    /// Sends this namespace's admission requests to the controller. It takes effect a moment later.
    pub(crate) fn register_webhooks(&self, controller: &mut Process) {
        let address = logged_address(controller, "serving");
        self.api.apply(&webhooks(&self.namespace, &address));
    }
}

/// The configuration that we ship, for one namespace and with a URL in place of the Service.
fn webhooks(namespace: &str, address: &str) -> Value {
    let mut configuration = manifests("webhook.yaml").remove(0);
    configuration["metadata"] = json!({"name": format!("capi-wasm-{namespace}")});
    for webhook in configuration["webhooks"].as_array_mut().unwrap() {
        let path = text(&webhook["clientConfig"]["service"]["path"]);
        let url = format!("https://{address}{path}");
        webhook["clientConfig"] = json!({"url": url, "caBundle": AUTHORITY.bundle()});
        webhook["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    }
    configuration
}
