//! tests/e2e/conversion holds the same functions against the real webhooks.

use capi_kinds::{
    Release,
    kubeadm::{canonical, default_strategy, read_as, update_violations},
};
use serde_json::{Value, json};

use crate::yaml;

fn config(version: &str, spec: &str) -> Value {
    let api_version = format!("bootstrap.cluster.x-k8s.io/{version}");
    json!({"apiVersion": api_version, "kind": "KubeadmConfig", "spec": yaml(spec)})
}

fn control_plane_template(version: &str, spec: &str) -> Value {
    let api_version = format!("controlplane.cluster.x-k8s.io/{version}");
    let spec = json!({"template": {"spec": yaml(spec)}});
    json!({"apiVersion": api_version, "kind": "KubeadmControlPlaneTemplate", "spec": spec})
}

#[test]
fn a_v1beta1_config_is_stored_as_v1beta2() {
    let cases = [
        (
            "initConfiguration: {kind: Init, nodeRegistration: {kubeletExtraArgs: {v: '2', a: ''}, taints: []}}",
            "initConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: a, value: ''}, {name: v, value: '2'}], taints: []}}",
        ),
        (
            "clusterConfiguration: {clusterName: a, apiServer: {timeoutForControlPlane: 20m}}",
            "{initConfiguration: &t {timeouts: {controlPlaneComponentHealthCheckSeconds: 1200}}, joinConfiguration: *t}",
        ),
        (
            "joinConfiguration: {discovery: {timeout: 1m0.9s}, controlPlane: {localAPIEndpoint: {bindPort: 0}}}",
            "joinConfiguration: {timeouts: {tlsBootstrapSeconds: 60}, controlPlane: {}}",
        ),
        (
            "{files: [{path: /a, append: false}], ntp: {enabled: false}, verbosity: 0, users: null}",
            "{files: [{path: /a}], ntp: {enabled: false}, verbosity: 0}",
        ),
        (
            "clusterConfiguration: {scheduler: {extraArgs: {}}, dns: {}}",
            "clusterConfiguration: {scheduler: {}}",
        ),
        (
            "clusterConfiguration: {scheduler: {extraVolumes: [{hostPath: /a, readOnly: true}, {hostPath: /a}]}}",
            "clusterConfiguration: {scheduler: {extraVolumes: [{hostPath: /a, readOnly: true}, {hostPath: /a, readOnly: true}]}}",
        ),
    ];
    for (written, stored) in cases {
        let converted = read_as(&config("v1beta1", written), "v1beta2");
        assert_eq!(converted, Some(config("v1beta2", stored)));
    }
    let template = read_as(&control_plane_template("v1beta1", "{}"), "v1beta2").unwrap();
    assert_eq!(
        template["spec"]["template"]["spec"]["rollout"]["strategy"],
        default_strategy()
    );
}

#[test]
fn a_v1beta1_config_is_read_back_without_empty_lists_and_with_every_struct() {
    let cases = [
        (
            "{files: [], ntp: {}, useExperimentalRetryJoin: true, joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {}}}}",
            "{}",
        ),
        (
            "clusterConfiguration: {apiServer: {timeoutForControlPlane: 20m}}",
            "clusterConfiguration: {apiServer: {timeoutForControlPlane: 20m0s}, controllerManager: {}, dns: {}, etcd: {}, networking: {}, scheduler: {}}",
        ),
        (
            "joinConfiguration: {nodeRegistration: {taints: []}, controlPlane: {}}",
            "joinConfiguration: {nodeRegistration: {taints: []}, controlPlane: {localAPIEndpoint: {}}, discovery: {}}",
        ),
    ];
    for (written, read) in cases {
        let converted = read_as(&config("v1beta1", written), "v1beta1").unwrap();
        assert_eq!(converted, config("v1beta1", read));
        assert_eq!(read_as(&converted, "v1beta1").unwrap(), converted);
    }
}

#[test]
fn a_control_planes_own_fields_go_there_and_back() {
    let old = control_plane_template(
        "v1beta1",
        "{machineTemplate: {nodeDrainTimeout: 0s}, rolloutBefore: {certificatesExpiryDays: 9}, rolloutStrategy: {}, \
         remediationStrategy: {maxRetry: 0}}",
    );
    let stored = control_plane_template(
        "v1beta2",
        "{machineTemplate: {spec: {deletion: {nodeDrainTimeoutSeconds: 0}}}, remediation: {maxRetry: 0}, \
         rollout: {before: {certificatesExpiryDays: 9}, strategy: {type: RollingUpdate}}}",
    );
    assert_eq!(read_as(&old, "v1beta2").unwrap(), stored);
    let read = yaml(
        "{metadata: {}, spec: {kubeadmConfigSpec: {}, machineTemplate: {metadata: {}, nodeDrainTimeout: 0s}, \
         rolloutBefore: {certificatesExpiryDays: 9}, rolloutStrategy: {type: RollingUpdate}, \
         remediationStrategy: {maxRetry: 0, retryPeriod: 0s}}}",
    );
    assert_eq!(
        read_as(&stored, "v1beta1").unwrap()["spec"]["template"],
        read
    );
}

#[test]
fn the_api_servers_annotation_restores_what_v1beta1_cannot_hold() {
    let stored = config(
        "v1beta2",
        "{files: [{path: /a, append: false}], joinConfiguration: {timeouts: {discoverySeconds: 5}}}",
    );
    let mut exported = config("v1beta1", "files: [{path: /a}]");
    exported["metadata"]["annotations"]["cluster.x-k8s.io/conversion-data"] =
        stored.to_string().into();
    assert_eq!(canonical(&exported).unwrap()["spec"], stored["spec"]);
}

#[test]
fn the_same_annotation_shows_arguments_that_an_apply_would_sort() {
    for (names, is_sorted_anew) in [(["a", "b"], false), (["b", "a"], true), (["a", "a"], true)] {
        let arguments = names.map(|name| serde_json::json!({"name": name, "value": "1"}));
        let mut stored = config("v1beta2", "{}");
        stored["spec"]["joinConfiguration"]["nodeRegistration"]["kubeletExtraArgs"] =
            arguments.to_vec().into();
        assert!(!capi_kinds::kubeadm::is_sorted_by_any_apply(&stored));
        let mut exported = read_as(&stored, "v1beta1").unwrap();
        exported["metadata"]["annotations"]["cluster.x-k8s.io/conversion-data"] =
            stored.to_string().into();
        assert_eq!(
            capi_kinds::kubeadm::is_sorted_by_any_apply(&exported),
            is_sorted_anew
        );
    }
}

#[test]
fn a_field_of_the_wrong_type_is_passed_through_and_other_kinds_are_not_converted() {
    let odd = "{files: '${FILES}', clusterConfiguration: 3, joinConfiguration: [a], misspelt: 1}";
    for version in ["v1beta1", "v1beta2"] {
        let converted = read_as(&config("v1beta1", odd), version);
        assert_eq!(converted, Some(config(version, odd)));
        assert!(read_as(&config("v1beta1", "text"), version).is_some());
    }
    assert_eq!(read_as(&config("v1alpha4", "{}"), "v1beta2"), None);
    let mut other = config("v1beta1", "{}");
    other["kind"] = "RKE2Config".into();
    assert_eq!(canonical(&other), None);
}

/// The last parts of the fields that are refused when a control plane's `clusterConfiguration` changes.
fn refused(old: &str, new: &str, release: Release) -> Vec<String> {
    let [old, new] = [old, new].map(|section| {
        let config = json!({"format": "ignition", "clusterConfiguration": yaml(section)});
        json!({"spec": {"kubeadmConfigSpec": config}})
    });
    let mut fields = Vec::new();
    for violation in update_violations(&old, &new, release) {
        fields.push(violation.pointer.rsplit('/').next().unwrap().to_owned());
    }
    fields
}

#[test]
fn each_rule_for_updates_refuses_its_case_and_accepts_the_one_beside_it() {
    let external = "etcd: {external: {endpoints: [a]}}";
    let cases: [(&str, &str, &[&str]); 11] = [
        (
            "certificatesDir: /a",
            "certificatesDir: /b",
            &["certificatesDir"],
        ),
        (
            "certificatesDir: /a",
            "{certificatesDir: /a, imageRepository: b}",
            &[],
        ),
        ("{}", "controlPlaneEndpoint: a", &["controlPlaneEndpoint"]),
        (
            "caCertificateValidityPeriodDays: 9",
            "{}",
            &["caCertificateValidityPeriodDays"],
        ),
        ("{}", external, &["external"]),
        (external, "etcd: {local: {dataDir: /a}}", &["external"]),
        (external, "etcd: {external: {endpoints: [b]}}", &[]),
        ("imageRepository: a", "{}", &["clusterConfiguration"]),
        ("imageRepository: a", "featureGates: {}", &[]),
        (
            "featureGates: {a: true}",
            "featureGates: {}",
            &["featureGates"],
        ),
        ("dns: {imageTag: v1.12.1}", "imageRepository: a", &[]),
    ];
    for (old, new, fields) in cases {
        assert_eq!(refused(old, new, Release::V1_14), fields, "{old} to {new}");
    }
}

#[test]
fn in_v1beta1_losing_the_joins_control_plane_is_refused_only_if_nothing_else_is_left() {
    let empty = "controlPlane: {}";
    let port = "controlPlane: {localAPIEndpoint: {bindPort: 1}}";
    let cases = [
        (empty, empty, true),
        (port, "controlPlane: {localAPIEndpoint: {}}", true),
        (empty, "controlPlane: {localAPIEndpoint: {}}", false),
        ("skipPhases: [a]", empty, false),
        (port, "{controlPlane: {}, skipPhases: [a]}", false),
    ];
    for (old, new, is_refused) in cases {
        let [before, after] = [old, new].map(|join| {
            json!({"spec": {
                "machineTemplate": {"infrastructureRef": {}},
                "kubeadmConfigSpec": {"joinConfiguration": yaml(join)},
            }})
        });
        let violations = update_violations(&before, &after, Release::V1_14);
        assert_eq!(!violations.is_empty(), is_refused, "{old} to {new}");
    }
}

#[test]
fn coredns_goes_only_upwards_between_the_versions_that_a_release_knows() {
    let is_refused = |old: &str, new: &str, release| {
        let [old, new] = [old, new].map(|tag| format!("dns: {{imageTag: '{tag}'}}"));
        !refused(&old, &new, release).is_empty()
    };
    for (old, new) in [
        ("v1.12.1", "v1.11.3"),
        ("v1.11.1", "v1.11.2"),
        ("v1.11.2", "v1.11.3"),
        ("v1.12.1", "v1.99.0"),
    ] {
        assert!(is_refused(old, new, Release::V1_14), "{old} to {new}");
    }
    for (old, new) in [
        ("v1.9.4", "1.10"),
        ("v1.11.2_vendor.2", "v1.11.2_vendor.1"),
        ("${TAG}", "v1.11.3"),
        ("v1.12.1", "v1.14.6"),
    ] {
        assert!(!is_refused(old, new, Release::V1_14), "{old} to {new}");
    }
    assert!(is_refused("v1.12.1", "v1.14.6", Release::V1_13));
    assert!(is_refused("v1.12.1", "v1.14.7", Release::V1_14));
    assert!(!is_refused("v1.12.1", "v1.14.7", "1.14.2".parse().unwrap()));
}
