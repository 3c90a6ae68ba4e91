use capi_wasm_sdk::{
    Value, json,
    testing::{TestRequest, TestTemplate},
};

use super::NodeSettings;

fn patched(request: TestRequest, template: TestTemplate) -> Value {
    request
        .template(template)
        .generate::<NodeSettings>()
        .unwrap()[0]
        .kubeadm()
        .unwrap()
        .clone()
}

#[test]
fn empty_variables_change_nothing() {
    let request = TestRequest::new()
        .variable("users", json!([]))
        .variable("trustedCAs", json!([]))
        .variable("registryMirrors", json!([]))
        .variable("proxy", json!({}))
        .variable("ntpServers", json!([]))
        .variable("files", json!([]))
        .variable("extraArgs", json!({"kubelet": {}}));
    assert_eq!(
        patched(
            request,
            TestTemplate::kubeadm_control_plane("v1beta2", json!({}))
        ),
        json!({})
    );
}

#[test]
fn flags_take_the_form_of_the_api_version_and_reach_only_machines_that_run_the_component() {
    let request = TestRequest::new().variable(
        "extraArgs",
        json!({"scheduler": {"v": "4"}, "kubelet": {"v": "2"}}),
    );
    let kubelet = json!({"nodeRegistration": {"kubeletExtraArgs": {"v": "2"}}});
    assert_eq!(
        patched(
            request.clone(),
            TestTemplate::kubeadm_control_plane("v1beta1", json!({}))
        ),
        json!({
            "clusterConfiguration": {"scheduler": {"extraArgs": {"v": "4"}}},
            "initConfiguration": kubelet,
            "joinConfiguration": kubelet,
        })
    );
    assert_eq!(
        patched(request, TestTemplate::kubeadm_config("v1beta2", json!({}))),
        json!({"joinConfiguration": {"nodeRegistration": {"kubeletExtraArgs": [{"name": "v", "value": "2"}]}}})
    );
}

#[test]
fn the_proxy_is_escaped_skips_the_cluster_network_and_is_set_up_first_and_once() {
    let request =
        TestRequest::new().variable("proxy", json!({"httpsProxy": "http://a%40b@proxy:3128"}));
    let worker = |kubeadm: Value| {
        TestTemplate::kubeadm_config("v1beta2", kubeadm)
            .builtins(json!({"cluster": {"network": {"pods": ["10.0.0.0/8"]}}}))
    };
    let once = patched(
        request.clone(),
        worker(json!({"preKubeadmCommands": ["crictl pull pause"]})),
    );
    let content = "[Service]\nEnvironment=\"HTTPS_PROXY=http://a%%40b@proxy:3128\"\n\
        Environment=\"NO_PROXY=localhost,127.0.0.1,.svc,.cluster.local,10.0.0.0/8\"\n";
    assert_eq!(once["files"][0]["content"], content);
    assert_eq!(once["preKubeadmCommands"][1], "crictl pull pause");
    assert_eq!(patched(request, worker(once.clone())), once);
}

#[test]
fn a_deployments_ntp_servers_join_the_templates() {
    let worker = TestTemplate::kubeadm_config("v1beta2", json!({"ntp": {"servers": ["a"]}}));
    let request = TestRequest::new().variable("ntpServers", json!(["global"]));
    let kubeadm = patched(request, worker.variable("ntpServers", json!(["b", "a"])));
    assert_eq!(
        kubeadm["ntp"],
        json!({"enabled": true, "servers": ["a", "b"]})
    );
}

#[test]
fn a_user_of_the_template_keeps_its_keys_and_groups_and_can_lose_sudo() {
    let present = json!({"name": "ops", "groups": "adm,docker", "sudo": "ALL", "sshAuthorizedKeys": ["ssh-rsa A"]});
    let users = json!([
        {"name": "ops", "groups": ["docker", "video"], "sudo": false, "sshAuthorizedKeys": ["ssh-rsa B\r\n", "ssh-rsa A"]},
        {"name": "audit"},
    ]);
    let kubeadm = patched(
        TestRequest::new().variable("users", users),
        TestTemplate::kubeadm_config("v1beta1", json!({"users": [present]})),
    );
    let merged = json!({"name": "ops", "groups": "adm, docker, video", "sshAuthorizedKeys": ["ssh-rsa A", "ssh-rsa B"]});
    assert_eq!(kubeadm["users"], json!([merged, {"name": "audit"}]));
}

#[test]
fn certificates_give_the_same_files_however_they_are_bundled_and_containerd_restarts_after_them() {
    let pem =
        |body: &str| format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
    let trusting = |bundles: Value| {
        patched(
            TestRequest::new().variable("trustedCAs", bundles),
            TestTemplate::kubeadm_config("v1beta2", json!({"preKubeadmCommands": ["own"]})),
        )
    };
    let apart = trusting(json!([pem("A"), pem("B")]));
    let bundle = format!("{}\n{}", pem("A"), pem("B")).replace('\n', "\r\n");
    assert_eq!(trusting(json!([bundle])), apart);
    assert_eq!(apart["files"][1]["content"], pem("B"));
    assert_eq!(
        apart["preKubeadmCommands"],
        json!([
            "sh /etc/node-settings/trust-cas.sh",
            crate::boot::RESTART_CONTAINERD,
            "own"
        ])
    );
}

#[test]
fn a_repeated_mirror_is_refused() {
    let mirror = json!({"registry": "docker.io", "url": "https://a.example.com"});
    let refusal = TestRequest::new()
        .variable("registryMirrors", json!([mirror, mirror]))
        .template(TestTemplate::kubeadm_config("v1beta2", json!({})))
        .generate::<NodeSettings>()
        .unwrap_err();
    assert!(
        refusal.to_string().contains("twice for docker.io"),
        "{refusal}"
    );
}
