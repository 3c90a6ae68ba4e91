use capi_kinds::{Release, admit, to_v1beta2, v1beta1_pointer};
use serde_json::{Value, json};

use crate::{object, yaml};

pub(crate) fn old_class() -> Value {
    let fields = "spec:
      infrastructure: &template {ref: {apiVersion: example.com/v1, kind: T, name: t, namespace: other}}
      infrastructureNamingStrategy: {template: infra}
      controlPlane:
        <<: *template
        machineInfrastructure: *template
        nodeDrainTimeout: 0s
      workers:
        machineDeployments:
        - class: w
          template: {metadata: {labels: {a: ''}}, bootstrap: *template, infrastructure: *template}
          namingStrategy: {template: worker}
          machineHealthCheck:
            maxUnhealthy: 40%
            unhealthyConditions: [{type: Ready, status: Unknown, timeout: 5m}]
          strategy:
            type: RollingUpdate
            rollingUpdate: {maxSurge: 0, deletePolicy: Oldest}
            remediation: {maxInFlight: 2}
      variables:
      - name: v
        required: false
        metadata: {labels: {b: c}}
        schema:
          openAPIV3Schema: {type: object, uniqueItems: false, properties: {enum: {type: boolean, default: false}}}
      patches:
      - {name: external, external: {generateExtension: g, validateExtension: v}}
      - name: inline
        definitions:
        - selector:
            apiVersion: example.com/v1
            kind: T
            matchResources: {controlPlane: true, infrastructureCluster: false}
          jsonPatches: [{op: add, path: /spec/a, value: ''}]";
    object("v1beta1", "ClusterClass", fields)
}

fn assert_converts(kind: &str, old: &str, new: &str) {
    assert_eq!(
        to_v1beta2(object("v1beta1", kind, old)),
        object("v1beta2", kind, new)
    );
}

#[test]
fn a_class_converts_to_a_valid_v1beta2_class() {
    let expected = "spec:
      infrastructure:
        <<: &template {templateRef: {apiVersion: example.com/v1, kind: T, name: t}}
        naming: {template: infra}
      controlPlane:
        <<: *template
        machineInfrastructure: *template
        deletion: {nodeDrainTimeoutSeconds: 0}
      workers:
        machineDeployments:
        - class: w
          metadata: {labels: {a: ''}}
          bootstrap: *template
          infrastructure: *template
          naming: {template: worker}
          healthCheck:
            checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]}
            remediation: {maxInFlight: 2, triggerIf: {unhealthyLessThanOrEqualTo: 40%}}
          rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0}}}
          deletion: {order: Oldest}
      variables:
      - name: v
        required: false
        deprecatedV1Beta1Metadata: {labels: {b: c}}
        schema: {openAPIV3Schema: {type: object, properties: {enum: {type: boolean, default: false}}}}
      patches:
      - {name: external, external: {generatePatchesExtension: g, validateTopologyExtension: v}}
      - name: inline
        definitions:
        - selector: {apiVersion: example.com/v1, kind: T, matchResources: {controlPlane: true}}
          jsonPatches: [{op: add, path: /spec/a, value: ''}]";
    let converted = admit(old_class(), Release::V1_14);
    assert_eq!(converted.violations, []);
    assert_eq!(
        converted.object,
        object("v1beta2", "ClusterClass", expected)
    );
    assert_eq!(admit(converted.object.clone(), Release::V1_14), converted);
}

#[test]
fn a_cluster_loses_its_zero_values_and_removed_fields() {
    assert_converts(
        "Cluster",
        "spec:
          paused: false
          controlPlaneEndpoint: {host: '', port: 0}
          controlPlaneRef: {apiVersion: example.com/v1, kind: K, name: k, namespace: other}
          topology:
            class: c
            classNamespace: shared
            rolloutAfter: 2030-01-01T00:00:00Z
            variables: [{name: v, definitionFrom: '', value: {a: {}}}]
            controlPlane: {metadata: {}, replicas: 0, machineHealthCheck: {enable: false}}
            workers: {machinePools: []}",
        "spec:
          controlPlaneRef: {apiGroup: example.com, kind: K, name: k}
          topology:
            classRef: {name: c, namespace: shared}
            variables: [{name: v, value: {a: {}}}]
            controlPlane: {replicas: 0, healthCheck: {enabled: false}}",
    );
}

#[test]
fn conversion_data_restores_an_explicit_false_and_is_removed() {
    assert_converts(
        "Cluster",
        r#"
        metadata: {name: demo, annotations: {cluster.x-k8s.io/conversion-data: '{"spec":{"paused":false}}'}}
        spec: {}"#,
        "spec: {paused: false}",
    );
}

#[test]
fn durations_become_whole_seconds() {
    let converted = |duration: &str| {
        let check = object(
            "v1beta1",
            "MachineHealthCheck",
            &format!("spec: {{nodeStartupTimeout: '{duration}'}}"),
        );
        to_v1beta2(check)["spec"]["checks"]["nodeStartupTimeoutSeconds"].take()
    };
    for (duration, seconds) in [
        ("0", 0),
        ("1h30m", 5400),
        ("1.5m", 90),
        ("1999ms", 1),
        ("-.5h", -1800),
        ("900000h", i32::MAX),
    ] {
        assert_eq!(converted(duration), seconds, "{duration}");
    }
    for invalid in ["5", "1d", "s", "1.2.3s", "1m 2s", "9000000h"] {
        assert_eq!(converted(invalid), invalid);
    }
}

#[test]
fn a_machine_deployment_converts_with_its_status() {
    assert_converts(
        "MachineDeployment",
        "
        spec:
          minReadySeconds: 0
          revisionHistoryLimit: 1
          strategy: {type: OnDelete, remediation: {maxInFlight: 1}}
          template:
            spec: {nodeDrainTimeout: 1m, bootstrap: {configRef: {apiVersion: example.com/v1, kind: K, name: k}}}
        status:
          readyReplicas: 3
          conditions: [{type: Old}]
          v1beta2: {readyReplicas: 2, conditions: [{type: New, message: ''}]}",
        "
        spec:
          rollout: {strategy: {type: OnDelete}}
          remediation: {maxInFlight: 1}
          template:
            spec:
              minReadySeconds: 0
              deletion: {nodeDrainTimeoutSeconds: 60}
              bootstrap: {configRef: {apiGroup: example.com, kind: K, name: k}}
        status:
          replicas: 0
          readyReplicas: 2
          conditions: [{type: New, message: ''}]
          deprecated:
            v1beta1:
              conditions: [{type: Old}]
              readyReplicas: 3
              updatedReplicas: 0
              availableReplicas: 0
              unavailableReplicas: 0",
    );
}

#[test]
fn a_machine_pools_ready_flags_become_its_initialization() {
    assert_converts(
        "MachinePool",
        "status: {replicas: 1, readyReplicas: 1, bootstrapReady: true, infrastructureReady: false}",
        "status:
          replicas: 1
          initialization: {bootstrapDataSecretCreated: true}
          deprecated: {v1beta1: {readyReplicas: 1}}",
    );
}

#[test]
fn other_objects_pass_through() {
    for other in [
        object("v1beta2", "Cluster", "spec: {paused: false}"),
        object("v1beta1", "Machine", "{}"),
        json!(1),
    ] {
        assert_eq!(to_v1beta2(other.clone()), other);
    }
}

#[test]
fn every_converted_value_points_back_at_its_original() {
    fn check(value: &Value, pointer: &str, old: &Value) {
        match value {
            Value::Object(fields) => fields
                .iter()
                .for_each(|(name, v)| check(v, &format!("{pointer}/{name}"), old)),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(i, v)| check(v, &format!("{pointer}/{i}"), old)),
            _ => {
                let original = old
                    .pointer(&v1beta1_pointer("ClusterClass", pointer))
                    .expect(pointer);
                assert!(
                    original == value || (pointer.ends_with("Seconds") && original.is_string()),
                    "{pointer}"
                );
            }
        }
    }
    check(&to_v1beta2(old_class())["spec"], "/spec", &old_class());
}

#[test]
fn a_container_that_v1beta1_lacks_points_at_a_field_that_moved_into_it() {
    let cases = yaml(
        "- [Cluster, /spec/topology/classRef, /spec/topology/class]
- [Cluster, /spec/controlPlaneRef/apiGroup, /spec/controlPlaneRef/apiVersion]
- [Cluster, /spec/topology/controlPlane/healthCheck, /spec/topology/controlPlane/machineHealthCheck]
- [ClusterClass, /spec/workers/machinePools/1/infrastructure, /spec/workers/machinePools/1/template/infrastructure]
- [ClusterClass, /spec/infrastructure, /spec/infrastructure]
- [ClusterClass, '', '']",
    );
    for [kind, new, old] in serde_json::from_value::<Vec<[String; 3]>>(cases).unwrap() {
        assert_eq!(v1beta1_pointer(&kind, &new), old);
    }
}
