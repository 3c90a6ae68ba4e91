use capi_topology::{Class, check_class_update};

use crate::fixture::{Extension, Fixture};

#[test]
fn a_patch_that_the_webhook_would_refuse_is_refused() {
    let cases = [
        (
            "{op: add, path: /metadata/labels, value: 1}",
            "must start with \"/spec\"",
        ),
        (
            "{op: add, path: /spec/template/spec/zones/1, value: 1}",
            "by its index",
        ),
        (
            "{op: remove, path: /spec/template/spec/zones/0}",
            "by its index",
        ),
        ("{op: move, path: /spec/a}", "add, replace or remove"),
        ("{op: add, path: /spec/a}", "exactly one of value"),
        (
            "{op: add, path: /spec/a, value: 1, valueFrom: {template: x}}",
            "exactly one of value",
        ),
        (
            "{op: add, path: /spec/a, valueFrom: {variable: nothing.here}}",
            "\"nothing\" is not in the class",
        ),
        (
            "{op: add, path: /spec/a, valueFrom: {variable: builtin.cluster.nmae}}",
            "did you mean \"builtin.cluster.name\"?",
        ),
        (
            "{op: add, path: /spec/a, valueFrom: {template: '{{ now }}'}}",
            "\"now\"",
        ),
    ];
    for (operation, phrase) in cases {
        Fixture::new()
            .with_patch("cloud", &format!("[{operation}]"))
            .assert_refused(&["patch \"p0\"", phrase]);
    }
}

#[test]
fn a_selector_that_matches_nothing_says_what_is_there() {
    let cases = [
        (
            "{kind: OtherTemplate}",
            "CloudMachineTemplate (infra.example.com/v1beta2)",
        ),
        (
            "{matchResources: {machineDeploymentClass: {names: [genral]}}}",
            "did you mean \"general\"?",
        ),
        (
            "{matchResources: {machineDeploymentClass: {names: ['g*l']}}}",
            "at its start or its end",
        ),
        (
            "{matchResources: {controlPlane: false, machineDeploymentClass: null}}",
            "nothing in matchResources",
        ),
    ];
    for (selector, phrase) in cases {
        Fixture::new()
            .with_template_patch("machines", "1")
            .with("class", "/spec/patches/0/definitions/0/selector", selector)
            .assert_refused(&[phrase]);
    }
}

#[test]
fn a_class_that_the_webhook_would_refuse_is_refused() {
    let cases = [
        ("/spec/patches/1", "name: p0", "same name"),
        ("/spec/patches/1", "name: inline", "reserved"),
        (
            "/spec/patches/1",
            "external: {generatePatchesExtension: null}",
            "without generatePatchesExtension",
        ),
        (
            "/spec",
            "kubernetesVersions: [v1.33.1, v1.32.0]",
            "must ascend",
        ),
        (
            "/spec",
            "kubernetesVersions: [v1.31.0, v1.33.1]",
            "skips a minor",
        ),
        (
            "/spec/infrastructure/templateRef",
            "kind: CloudCluster",
            "must end in \"Template\"",
        ),
        (
            "/spec/infrastructure/templateRef",
            "name: cluod",
            "did you mean \"cloud\"?",
        ),
        (
            "/spec/infrastructure/templateRef",
            "apiVersion: infra.example.com/v1beta1",
            "written as v1beta2",
        ),
        (
            "/spec/controlPlane",
            "metadata: {labels: {a: 'no spaces'}}",
            "no spaces",
        ),
        (
            "/spec/controlPlane",
            "healthCheck: {checks: {nodeStartupTimeoutSeconds: 5}}",
            "at least 30",
        ),
        (
            "/spec/controlPlane",
            "taints: [{key: node.kubernetes.io/unreachable}]",
            "reserved",
        ),
    ];
    for (pointer, edit, phrase) in cases {
        let fixture = Fixture::new()
            .with_template_patch("machines", "1")
            .with_extension(Extension::default());
        fixture
            .with("class", pointer, edit)
            .assert_refused(&[phrase]);
    }
}

#[test]
fn a_cluster_that_the_webhook_would_refuse_is_refused() {
    let web = "/spec/topology/workers/machineDeployments/0";
    let cases = [
        ("/spec/topology", "version: v1.33", "semantic version"),
        (
            "/spec/clusterNetwork",
            "pods: {cidrBlocks: [10.0.0.0/33]}",
            "not a CIDR",
        ),
        (
            "/metadata",
            "annotations: {topology.cluster.x-k8s.io/upgrade-concurrency: '0'}",
            "1 or more",
        ),
        (web, "class: genral", "did you mean \"general\"?"),
        (
            web,
            "healthCheck: {enabled: true}",
            "neither the Cluster nor its class",
        ),
        (
            web,
            "rollout: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}}",
            "both be 0",
        ),
        (
            web,
            "rollout: {strategy: {rollingUpdate: {maxSurge: '5'}}}",
            "percentage",
        ),
        (
            web,
            "metadata: {annotations: {cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: '1'}}",
            "autoscaler",
        ),
    ];
    for (pointer, edit, phrase) in cases {
        Fixture::new()
            .with("shop", pointer, edit)
            .assert_refused(&[phrase]);
    }
    Fixture::new()
        .with("class", "/spec", "kubernetesVersions: [v1.33.0]")
        .assert_refused(&["not among the kubernetesVersions"]);
}

#[test]
fn a_version_without_its_v_gets_one() {
    assert_eq!(
        Fixture::new()
            .with_topology("version: 1.33.1")
            .render()
            .objects,
        Fixture::new().render().objects
    );
}

#[test]
fn only_a_workers_bootstrap_template_may_change_its_kind() {
    let errors = |pointer: &str| {
        let compile = |mut fixture: Fixture| {
            Class::compile(
                &fixture.object("class").clone(),
                &*fixture.extension,
                &fixture.options,
            )
            .unwrap()
        };
        check_class_update(
            &compile(Fixture::new()),
            &compile(Fixture::new().with("class", pointer, "kind: OtherTemplate")),
        )
        .to_string()
    };
    assert!(
        errors("/spec/infrastructure/templateRef")
            .contains("cannot change from CloudClusterTemplate")
    );
    assert!(
        errors("/spec/workers/machinePools/0/infrastructure/templateRef").contains("cannot change")
    );
    assert_eq!(
        errors("/spec/workers/machineDeployments/0/bootstrap/templateRef"),
        ""
    );
}
