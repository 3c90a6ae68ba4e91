//! The real clusterctl, on an API server that has Cluster API's CRDs and no controllers.

use std::{fs, process::Command};

use capi_testkit::{ApiServer, Audit, Scratch, crds_in, named, provider_crds, succeed};
use serde_json::{Value, json};

use crate::management::{built, project};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) struct Clusterctl {
    pub(crate) api: ApiServer,
    home: Scratch,
    config: String,
}

impl Clusterctl {
    /// `components` is the file of the provider "wasm", among those that `make components` wrote.
    pub(crate) fn new(components: &str) -> Self {
        let api = ApiServer::without_crds(Audit::Off);
        let mut crds = crds_in(&built("core").join("config/crd/bases"));
        // clusterctl moves only the kinds with this label.
        for crd in &mut crds {
            crd["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = "".into();
        }
        api.install_crds(&crds);
        // It takes cert-manager for installed if it can make these.
        for kind in ["Issuer", "Certificate"] {
            api.install_crds(&provider_crds("cert-manager.io/v1", kind, "none")[..1]);
        }

        // It also insists on a core provider, which here is a namespace alone.
        let home = Scratch::default();
        let series = json!([{"major": 1, "minor": 14, "contract": "v1beta2"}]);
        let metadata = json!({"apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Metadata", "releaseSeries": series});
        home.write("cluster-api/v1.14.0/metadata.yaml", metadata.to_string());
        let core = home.write(
            "cluster-api/v1.14.0/core-components.yaml",
            named("v1", "Namespace", "", "capi-system").to_string(),
        );
        let providers = json!([
            {"name": "cluster-api", "type": "CoreProvider", "url": core},
            extension("wasm", components),
            extension("rollouts", "rollouts-components.yaml"),
        ]);
        let config = json!({"providers": providers, "CAPI_WASM_CLUSTER_API": "1.14"});
        let config = home.write("clusterctl.yaml", config.to_string());
        Self { api, home, config }
    }

    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) {
        succeed(
            Command::new(project("target/test-tools/clusterctl"))
                .args(arguments.split(' '))
                .args(["--config", &self.config, "--kubeconfig"])
                .arg(self.api.kubeconfig())
                .env("HOME", self.home.path())
                .env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true")
                .env("NO_PROXY", "*"),
        );
    }
}

fn extension(name: &str, file: &str) -> Value {
    let path = format!("target/components/runtime-extension-{name}/v{VERSION}/{file}");
    let path = fs::canonicalize(project(&path)).expect("`make components` has run");
    json!({"name": name, "type": "RuntimeExtensionProvider", "url": path})
}
