//! The real clusterctl installs what `make components` wrote. There is no node, so no pod starts.

use std::{fs, process::Command};

use capi_testkit::{ApiServer, Audit, Scratch, crds_in, named, provider_crds, succeed};
use serde_json::json;

use crate::management::{built, project};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
#[ignore = "needs clusterctl: make e2e-full"]
fn clusterctl_installs_the_extension_and_deletes_it_with_its_extension_config() {
    let (api, home) = (ApiServer::without_crds(Audit::Off), Scratch::default());
    api.install_crds(&crds_in(&built("core").join("config/crd/bases")));
    // clusterctl takes cert-manager for installed if it can make these.
    for kind in ["Issuer", "Certificate"] {
        api.install_crds(&provider_crds("cert-manager.io/v1", kind, "none")[..1]);
    }
    // It also insists on a core provider, which here is a namespace alone.
    let series = json!([{"major": 1, "minor": 14, "contract": "v1beta2"}]);
    let metadata = json!({"apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Metadata", "releaseSeries": series});
    home.write("cluster-api/v1.14.0/metadata.yaml", metadata.to_string());
    let core = home.write(
        "cluster-api/v1.14.0/core-components.yaml",
        named("v1", "Namespace", "", "capi-system").to_string(),
    );
    let ours = format!(
        "target/components/runtime-extension-wasm/v{VERSION}/runtime-extension-components.yaml"
    );
    let rollouts =
        format!("target/components/runtime-extension-rollouts/v{VERSION}/rollouts-components.yaml");
    let providers = json!([
        {"name": "rollouts", "type": "RuntimeExtensionProvider", "url": fs::canonicalize(project(&rollouts)).unwrap()},
        {"name": "cluster-api", "type": "CoreProvider", "url": core},
        {"name": "wasm", "type": "RuntimeExtensionProvider", "url": fs::canonicalize(project(&ours)).unwrap()},
    ]);
    let config = home.write(
        "clusterctl.yaml",
        json!({"providers": providers}).to_string(),
    );
    let clusterctl = |arguments: &str| {
        let mut command = Command::new(project("target/test-tools/clusterctl"));
        command
            .args(arguments.split(' '))
            .args(["--config", &config, "--kubeconfig"])
            .arg(api.kubeconfig());
        succeed(
            command
                .env("HOME", home.path())
                .env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true")
                .env("NO_PROXY", "*"),
        )
    };

    clusterctl("init --bootstrap - --control-plane - --runtime-extension wasm,rollouts");
    let deployment = named("apps/v1", "Deployment", "capi-wasm-system", "capi-wasm");
    let pod = api.get(&deployment).unwrap()["spec"]["template"]["spec"].take();
    assert_eq!(
        pod["containers"][0]["image"],
        format!("registry.example.com/capi-wasm:{VERSION}")
    );
    assert_eq!(
        pod["tolerations"][0]["key"],
        "node-role.kubernetes.io/control-plane"
    );
    let config = named(
        "runtime.cluster.x-k8s.io/v1beta2",
        "ExtensionConfig",
        "",
        "wasm",
    );
    assert_eq!(
        api.get(&config).unwrap()["spec"]["clientConfig"]["service"]["namespace"],
        "capi-wasm-system"
    );

    clusterctl("delete --runtime-extension wasm");
    assert_eq!((api.get(&deployment), api.get(&config)), (None, None));

    let rollouts = [
        named(
            "apps/v1",
            "Deployment",
            "capi-wasm-rollouts",
            "capi-wasm-rollouts",
        ),
        named(
            "runtime.cluster.x-k8s.io/v1beta2",
            "ExtensionConfig",
            "",
            "rollouts",
        ),
        named(
            "admissionregistration.k8s.io/v1",
            "ValidatingAdmissionPolicy",
            "",
            "capi-wasm-rollouts",
        ),
    ];
    assert!(rollouts.iter().all(|object| api.get(object).is_some()));
    clusterctl("delete --runtime-extension rollouts");
    assert!(rollouts.iter().all(|object| api.get(object).is_none()));
}
