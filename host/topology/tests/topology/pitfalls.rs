//! Each row of the table in `src/pitfalls/mod.rs`, with the near cases that are no mistake.

use capi_topology::{Code, Controller, Diagnostic};
use serde_json::json;

use crate::fixture::Fixture;

const CONFIG: &str = "/spec/template/spec/kubeadmConfigSpec";
const SPEC: &str = "/spec/template/spec";
const POOL: &str = "/spec/topology/workers/machinePools/0";

fn found(fixture: &Fixture, code: Code) -> Vec<Diagnostic> {
    let warnings = fixture.render().warnings.into_iter();
    warnings.filter(|warning| warning.code == code).collect()
}

fn at(version: &str) -> Fixture {
    Fixture::new().with_topology(&format!("version: {version}"))
}

fn kubelet_flags(stage: &str, flags: &str) -> String {
    format!("{stage}Configuration: {{nodeRegistration: {{kubeletExtraArgs: {flags}}}}}")
}

/// Gives the control plane another kind and spec.
fn with_control_plane(fixture: Fixture, kind: &str, spec: &str) -> Fixture {
    let kind = format!("kind: {kind}Template");
    fixture
        .with("plane", "", &kind)
        .with("class", "/spec/controlPlane/templateRef", &kind)
        .with("plane", SPEC, spec)
}

#[test]
fn a_flag_warns_from_the_version_that_removed_it_and_only_for_its_own_component() {
    let flags = "{extraArgs: [{name: cloud-provider, value: external}]}";
    let given_to = |component: &str, version| {
        let config = format!("clusterConfiguration: {{{component}: {flags}}}");
        found(
            &at(version).with("plane", CONFIG, &config),
            Code::RemovedFlag,
        )
    };
    let warnings = given_to("apiServer", "v1.33.0");
    assert_eq!(
        warnings[0].location.as_ref().unwrap().pointer,
        format!("{CONFIG}/clusterConfiguration/apiServer/extraArgs/0")
    );
    assert_eq!(given_to("apiServer", "v1.32.9"), []);
    assert_eq!(given_to("controllerManager", "v1.33.0"), []);

    for (flag, minor) in [
        ("container-runtime", 27),
        ("azure-container-registry-config", 30),
        ("keep-terminated-pod-volumes", 31),
        ("cloud-config", 34),
        ("pod-infra-container-image", 35),
    ] {
        let config = kubelet_flags("join", &format!("[{{name: {flag}, value: a}}]"));
        let warns = |minor: u64| {
            let fixture = at(&format!("v1.{minor}.0")).with("boot", SPEC, &config);
            !found(&fixture, Code::RemovedFlag).is_empty()
        };
        assert!(warns(minor) && !warns(minor - 1), "{flag}");
    }
}

#[test]
fn flags_are_read_as_maps_and_as_texts_too() {
    for (kind, spec) in [
        (
            "KubeadmControlPlane",
            "kubeadmConfigSpec: {clusterConfiguration: {apiServer: {extraArgs: {cloud-config: a}}}}",
        ),
        (
            "KamajiControlPlane",
            "apiServer: {extraArgs: [--cloud-provider=external]}",
        ),
        (
            "RKE2ControlPlane",
            "serverConfig: {kubeAPIServer: {extraArgs: [cloud-provider=external]}}",
        ),
    ] {
        let fixture = with_control_plane(at("v1.33.1"), kind, spec);
        assert_eq!(found(&fixture, Code::RemovedFlag).len(), 1, "{kind}");
    }
}

#[test]
fn the_kubelet_refuses_labels_in_kubernetes_domains_but_for_its_own() {
    let warns = |labels: &str| {
        let flags = json!([{"name": "node-labels", "value": labels}]).to_string();
        let fixture = Fixture::new().with("boot", SPEC, &kubelet_flags("join", &flags));
        !found(&fixture, Code::RefusedLabel).is_empty()
    };
    for refused in [
        "node-role.kubernetes.io/worker=",
        "a=b, kubernetes.io/role=worker",
        "team.k8s.io/name=a",
        "mynode.kubernetes.io/a=b",
    ] {
        assert!(warns(refused), "{refused}");
    }
    for allowed in [
        "node.kubernetes.io/pool=a,x.kubelet.kubernetes.io/b=c",
        "topology.kubernetes.io/zone=a",
        "node.cluster.x-k8s.io/pool=a",
        "role=node-role.kubernetes.io/worker",
    ] {
        assert!(!warns(allowed), "{allowed}");
    }

    let spec = "agentConfig: {nodeLabels: [node-role.kubernetes.io/edge=true]}";
    let rke2 = with_control_plane(Fixture::new(), "RKE2ControlPlane", spec);
    assert_eq!(found(&rke2, Code::RefusedLabel).len(), 1);
}

#[test]
fn a_kubelet_flag_for_init_alone_warns_and_names_its_patch() {
    let for_init = kubelet_flags("init", "[{name: v, value: '2'}]");
    let for_join = kubelet_flags("join", "[{name: v, value: '4'}]");
    let both = Fixture::new()
        .with("plane", CONFIG, &for_init)
        .with("plane", CONFIG, &for_join);
    assert_eq!(found(&both, Code::InitOnlyFlag), []);

    let path = format!("{CONFIG}/initConfiguration/nodeRegistration/kubeletExtraArgs/-");
    let patch = json!([{"op": "add", "path": path, "value": {"name": "max-pods", "value": "9"}}]);
    let warnings = found(
        &both.with_patch("plane", &patch.to_string()),
        Code::InitOnlyFlag,
    );
    assert_eq!(warnings.len(), 1);
    assert_eq!(warnings[0].patch.as_deref(), Some("p0"));
    assert!(warnings[0].message.contains("--max-pods"));

    let worker = Fixture::new().with("boot", SPEC, &for_init);
    assert!(
        found(&worker, Code::InitOnlyFlag)[0]
            .message
            .contains("no worker")
    );
}

#[test]
fn the_old_version_warns_where_it_decides_what_a_new_machine_runs() {
    let warns = |template: &str, spec: &str, version: &str| {
        let settled = Fixture::new().with(template, SPEC, spec).settled();
        let upgrade = |fixture: Fixture| fixture.with_topology(&format!("version: {version}"));
        let warnings = settled.forecast(Controller::Host, upgrade).warnings;
        warnings.iter().any(|it| it.code == Code::OldVersion)
    };
    for (template, spec) in [
        ("plane-machine", "image: ubuntu-2404-kube-v1.33.1"),
        ("general-machine", "image: {name: capi-v1-33-1-1759000000}"),
        ("spot-machine", "ami: eks-node-1.33-v20260101"),
        ("general-machine", "template: kube-v1.33.0"),
        (
            "boot",
            "preKubeadmCommands: [apt install kubelet=1.33.1-1.1]",
        ),
        (
            "boot",
            "preKubeadmCommands: ['add-repo /stable:/v1.33/deb']",
        ),
        (
            "boot",
            r##"files: [{path: /a, content: "#!/bin/sh\nV=v1.33.1"}]"##,
        ),
    ] {
        assert!(warns(template, spec, "v1.34.0"), "{spec}");
    }
    for (template, spec) in [
        ("general-machine", "image: kube-v1.34.0"),
        ("general-machine", "additionalTags: {since: v1.33.1}"),
        (
            "general-machine",
            "{gateway: 10.1.33.1, dns: 1.33.1.5, price: '1.33'}",
        ),
        ("boot", "preKubeadmCommands: [install crictl-v1.33.0]"),
        (
            "boot",
            "preKubeadmCommands: [CRICTL_VERSION=v1.33.1 install]",
        ),
        ("boot", "preKubeadmCommands: [choose v1.33.1 v1.34.0]"),
        (
            "boot",
            "files: [{path: /a, content: 'enforce-version: v1.33'}]",
        ),
    ] {
        assert!(!warns(template, spec, "v1.34.0"), "{spec}");
    }
    assert!(warns("general-machine", "image: kube-v1.33.1", "v1.33.10"));
    let install =
        "preKubeadmCommands: ['add-repo /stable:/v1.33/deb; apt install cri-o kubelet=1.33.1-1.1']";
    assert!(warns("boot", install, "v1.33.2"));
    assert!(!warns("general-machine", "image: kube-v1.33", "v1.33.2"));
    assert!(!warns("general-machine", "image: kube-v1.33.1", "v1.33.1"));
}

#[test]
fn a_pool_warns_if_it_has_both_replicas_and_an_autoscaler() {
    let managed_by = |value: &str| {
        let annotations = json!({"cluster.x-k8s.io/replicas-managed-by": value});
        let metadata = json!({"metadata": {"annotations": annotations}});
        Fixture::new().with("shop", POOL, &metadata.to_string())
    };
    let warnings = found(&managed_by(""), Code::ReplicasManagedTwice);
    assert_eq!(warnings[0].location.as_ref().unwrap().pointer, POOL);
    assert_eq!(found(&managed_by("false"), Code::ReplicasManagedTwice), []);
    let left_to_it = managed_by("karpenter").with("shop", POOL, "replicas: null");
    assert_eq!(found(&left_to_it, Code::ReplicasManagedTwice), []);
}
