use capi_topology::{Group, Part, Release};
use serde_json::json;

use crate::fixture::{Fixture, deployment, pool, yaml};

#[test]
fn every_holder_refers_to_the_object_made_for_it() {
    let desired = Fixture::new().render();
    let reference = |slot| {
        let object = &desired.objects[&slot];
        let group = object["apiVersion"].as_str().unwrap().split('/').next();
        json!({"apiGroup": group, "kind": object["kind"], "name": object["metadata"]["name"]})
    };
    let spec = |group: Group| &desired.objects[&group.main()]["spec"];
    assert_eq!(desired.objects.len(), 13);
    assert_eq!(
        spec(Group::Cluster)["infrastructureRef"],
        reference(Group::Infrastructure.main())
    );
    assert_eq!(
        spec(Group::Cluster)["controlPlaneRef"],
        reference(Group::ControlPlane.main())
    );
    assert_eq!(
        spec(Group::ControlPlane)["machineTemplate"]["spec"]["infrastructureRef"],
        reference(Group::ControlPlane.slot(Part::Machine))
    );
    for worker in [deployment("web"), deployment("train"), pool()] {
        let machine = &spec(worker.clone())["template"]["spec"];
        assert_eq!(
            machine["bootstrap"]["configRef"],
            reference(worker.slot(Part::Bootstrap))
        );
        assert_eq!(
            machine["infrastructureRef"],
            reference(worker.slot(Part::Machine))
        );
    }
}

#[test]
fn a_deployment_gets_templates_and_a_pool_gets_objects() {
    let desired = Fixture::new().render();
    assert_eq!(
        desired.objects[&deployment("web").slot(Part::Bootstrap)]["kind"],
        "KubeadmConfigTemplate"
    );
    let mut config = (*desired.objects[&pool().slot(Part::Bootstrap)]).clone();
    config["metadata"]["name"].take();
    let wanted = "
        apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
        kind: KubeadmConfig
        metadata:
          name: null
          namespace: team
          labels: {cluster.x-k8s.io/cluster-name: shop, topology.cluster.x-k8s.io/owned: '', topology.cluster.x-k8s.io/pool-name: batch}
          annotations: {cluster.x-k8s.io/cloned-from-name: boot, cluster.x-k8s.io/cloned-from-groupkind: KubeadmConfigTemplate.bootstrap.cluster.x-k8s.io}
        spec: {preKubeadmCommands: [sync]}";
    assert_eq!(config, yaml(wanted));
}

#[test]
fn the_clusters_settings_win_over_the_classs_key_by_key_but_replace_its_rollout_whole() {
    let class = "{metadata: {labels: {a: class, b: class}}, failureDomain: east, minReadySeconds: 5, \
        deletion: {order: Oldest, nodeDrainTimeoutSeconds: 60, nodeDeletionTimeoutSeconds: 9}, rollout: {strategy: {type: OnDelete}}}";
    let own = "{metadata: {labels: {b: own}}, failureDomain: west, deletion: {nodeDrainTimeoutSeconds: 0}, rollout: {after: '2030-01-01T02:00:00.5+02:00'}}";
    let spec = Fixture::new()
        .with("class", "/spec/workers/machineDeployments/0", class)
        .with_web(own)
        .spec(deployment("web"), Part::Main);
    let (labels, machine) = (
        &spec["template"]["metadata"]["labels"],
        &spec["template"]["spec"],
    );
    assert_eq!(
        (&labels["a"], &labels["b"]),
        (&json!("class"), &json!("own"))
    );
    assert_eq!(
        (&machine["failureDomain"], &machine["minReadySeconds"]),
        (&json!("west"), &json!(5))
    );
    assert_eq!(
        machine["deletion"],
        json!({"nodeDrainTimeoutSeconds": 0, "nodeDeletionTimeoutSeconds": 9})
    );
    assert_eq!(spec["deletion"], json!({"order": "Oldest"}));
    assert_eq!(spec["rollout"], json!({"after": "2030-01-01T00:00:00Z"}));
}

#[test]
fn a_crd_label_for_the_old_contract_moves_the_control_planes_fields() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: planes, labels: {cluster.x-k8s.io/v1beta1: v1beta1_v1beta2}}, \
        spec: {group: controlplane.cluster.x-k8s.io, names: {kind: KubeadmControlPlane}}}";
    let taints = "taints: [{key: a, effect: NoSchedule, propagation: Always}]";
    let mut fixture = Fixture::new()
        .with_object(yaml(crd))
        .with_topology(&format!(
            "controlPlane: {{deletion: {{nodeDrainTimeoutSeconds: 3690}}, {taints}}}"
        ));
    let machine = &fixture.spec(Group::ControlPlane, Part::Main)["machineTemplate"];
    assert_eq!(machine["nodeDrainTimeout"], "1h1m30s");
    assert_eq!(
        machine["infrastructureRef"]["apiVersion"],
        "infra.example.com/v1beta2"
    );
    assert_eq!(machine["infrastructureRef"]["namespace"], "team");
    assert_eq!(machine["spec"]["taints"][0]["key"], "a");

    for release in [Release::V1_14, "1.13.5".parse().unwrap()] {
        fixture.options.release = release;
        assert_eq!(
            fixture.spec(Group::ControlPlane, Part::Main)["machineTemplate"]["taints"][0]["key"],
            "a"
        );
    }
}

#[test]
fn a_hosted_control_plane_has_no_machine_template_or_replicas() {
    let fixture = Fixture::new()
        .with("class", "/spec/controlPlane", "machineInfrastructure: null")
        .with_topology("controlPlane: null");
    let spec = fixture.spec(Group::ControlPlane, Part::Main);
    assert_eq!(
        spec.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["kubeadmConfigSpec", "version"]
    );
    assert!(
        !fixture
            .render()
            .objects
            .contains_key(&Group::ControlPlane.slot(Part::Machine))
    );
}

#[test]
fn a_health_check_comes_from_the_class_unless_the_cluster_replaces_or_disables_it() {
    let class =
        "healthCheck: {checks: {nodeStartupTimeoutSeconds: 90}, remediation: {maxInFlight: 2}}";
    let fixture = Fixture::new().with("class", "/spec/workers/machineDeployments/0", class);
    assert_eq!(
        fixture.spec(deployment("web"), Part::HealthCheck)["checks"],
        json!({"nodeStartupTimeoutSeconds": 90})
    );

    let replaced = fixture
        .clone()
        .with_web("healthCheck: {remediation: {triggerIf: {unhealthyInRange: '[1-2]'}}}");
    let spec = replaced.spec(deployment("web"), Part::HealthCheck);
    assert_eq!(spec["checks"], json!({"nodeStartupTimeoutSeconds": 600}));
    assert_eq!(
        spec["remediation"],
        json!({"triggerIf": {"unhealthyInRange": "[1-2]"}})
    );
    assert_eq!(
        replaced.spec(deployment("web"), Part::Main)["remediation"],
        json!({"maxInFlight": 2})
    );

    let disabled = fixture.with_web("healthCheck: {enabled: false}").render();
    assert!(
        !disabled
            .objects
            .contains_key(&deployment("web").slot(Part::HealthCheck))
    );
}

#[test]
fn a_class_in_another_namespace_puts_objects_in_the_clusters() {
    let fixture = Fixture::new().with(
        "shop",
        "",
        "{metadata: {namespace: tenant}, spec: {topology: {classRef: {namespace: team}}}}",
    );
    assert!(
        fixture
            .render()
            .objects
            .values()
            .all(|object| object["metadata"]["namespace"] == "tenant")
    );
}

#[test]
fn names_never_change_between_releases_and_do_not_depend_on_content() {
    let names = |fixture: Fixture| {
        [
            Group::Infrastructure.main(),
            deployment("web").slot(Part::Machine),
        ]
        .map(|slot| fixture.name(&slot))
    };
    assert_eq!(names(Fixture::new()), ["shop-h9dtb", "shop-web-gsdjg"]);
    assert_eq!(
        names(Fixture::new().with("general-machine", "/spec/template/spec", "size: large")),
        names(Fixture::new())
    );
    let elsewhere = Fixture::new().with(
        "shop",
        "",
        "{metadata: {namespace: b}, spec: {topology: {classRef: {namespace: team}}}}",
    );
    assert_ne!(names(elsewhere), names(Fixture::new()));
}

#[test]
fn a_naming_template_is_followed_and_cut_to_63_characters() {
    let naming = |template: &str| {
        Fixture::new().with(
            "class",
            "/spec/workers/machineDeployments/0",
            &format!("naming: {{template: '{template}'}}"),
        )
    };
    assert_eq!(
        naming("{{ .machineDeployment.topologyName }}.{{ .cluster.name }}")
            .name(&deployment("web").main()),
        "web.shop"
    );
    let long = naming(&"x".repeat(70)).name(&deployment("web").main());
    assert_eq!((long.len(), &long[..58]), (63, "x".repeat(58).as_str()));
    naming("{{ .nope }}").assert_refused(&["naming template", "nope"]);
}

#[test]
fn two_deployments_that_a_template_names_alike_are_refused() {
    let fixed = "naming: {template: same}";
    let fixture = Fixture::new()
        .with("class", "/spec/workers/machineDeployments/0", fixed)
        .with("class", "/spec/workers/machineDeployments/1", fixed);
    fixture.assert_refused(&["\"same\" is taken", ".random"]);
}

#[test]
fn a_blank_endpoint_is_not_applied_so_that_the_provider_keeps_its_own() {
    let fixture = Fixture::new().with(
        "cloud",
        "/spec/template/spec",
        "controlPlaneEndpoint: {host: '', port: 0}",
    );
    assert_eq!(fixture.infrastructure().get("controlPlaneEndpoint"), None);
}

#[test]
fn a_pool_with_taints_is_left_out_with_a_warning_as_its_webhook_refuses_it() {
    let fixture = Fixture::new().with(
        "class",
        "/spec/workers/machinePools/0",
        "taints: [{key: a, effect: NoSchedule, propagation: Always}]",
    );
    assert!(
        fixture
            .render()
            .objects
            .keys()
            .all(|slot| slot.group != pool())
    );
    assert_eq!(
        fixture.warnings(),
        ["pool batch is not created: Cluster API refuses a MachinePool with taints"]
    );
}
