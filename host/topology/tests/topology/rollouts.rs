//! Each row of the table in `src/machines/rules.rs`, and what keeps a row from applying.

use capi_topology::{Circumstances, Controller, Doubt, Forecast, Group, Part, keys};
use serde_json::json;

use crate::{
    fixture::{Fixture, deployment},
    plan::resize,
};

const PAST: &str = "2029-01-01T00:00:00Z";
const NOW: &str = "2030-01-01T00:00:00Z";
const KUBEADM: &str = "/spec/template/spec/kubeadmConfigSpec";
const NONE: [&str; 0] = [];

fn today() -> Circumstances<'static> {
    Circumstances {
        now: NOW.parse().unwrap(),
        ..Circumstances::default()
    }
}

fn forecast(settled: &Fixture, edit: impl FnOnce(Fixture) -> Fixture) -> Forecast {
    settled.forecast_in(today(), Controller::Host, edit)
}

fn rolls(settled: &Fixture, edit: impl FnOnce(Fixture) -> Fixture) -> Vec<String> {
    let rollouts = forecast(settled, edit).machines.rollouts.into_iter();
    rollouts
        .map(|it| format!("{}: {} ({})", it.group, it.machines, it.reasons.join(", ")))
        .collect()
}

fn without_workers() -> Fixture {
    Fixture::new().with_topology("workers: null")
}

fn kubeadm(merge: &str) -> impl Fn(Fixture) -> Fixture {
    move |fixture| fixture.with("plane", KUBEADM, merge)
}

/// A control plane of three Machines, with a month between their births and between their certificates' ends.
/// The first ran `kubeadm init`.
fn with_machines(fixture: Fixture) -> Fixture {
    let mut fixture = fixture.settled();
    let mut config = fixture.spec(Group::ControlPlane, Part::Main)["kubeadmConfigSpec"].take();
    for month in 1..=3 {
        let metadata = json!({
            "name": format!("machine-{month}"), "namespace": "team",
            "creationTimestamp": format!("2029-0{month}-02T00:00:00Z"),
            "labels": {keys::CLUSTER_NAME: "shop", keys::CONTROL_PLANE: ""},
        });
        let reference = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": metadata["name"]});
        fixture.objects.push(json!({
            "apiVersion": keys::API_VERSION, "kind": "Machine", "metadata": metadata,
            "spec": {"version": "v1.33.1", "bootstrap": {"configRef": reference}},
            "status": {"certificatesExpiryDate": format!("2030-0{month}-02T00:00:00Z")},
        }));
        fixture.objects.push(
            json!({"apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2", "kind": "KubeadmConfig", "metadata": metadata, "spec": config}),
        );
        config["joinConfiguration"]["controlPlane"] = json!({});
    }
    fixture
}

fn another_control_plane() -> Fixture {
    let kind = "kind: OtherControlPlaneTemplate";
    without_workers()
        .with("plane", "", kind)
        .with("class", "/spec/controlPlane/templateRef", kind)
        .settled()
}

#[test]
fn a_version_rolls_every_owner_and_a_pool_only_if_its_provider_wants() {
    let upgrade = |fixture: Fixture| fixture.with_topology("version: v1.33.2");
    let wanted = [
        "control plane: 3 machines (version)",
        "deployment web: 4 machines (version)",
        "pool batch: up to 7 machines (version)",
        "deployment train: 2 machines (version)",
    ];
    assert_eq!(rolls(&Fixture::new().settled(), upgrade), wanted);
    assert_eq!(
        rolls(&another_control_plane(), upgrade),
        ["control plane: up to 3 machines (version)"]
    );
}

#[test]
fn a_machine_template_rolls_its_owner() {
    let settled = Fixture::new().settled();
    assert_eq!(
        rolls(&settled, resize("plane-machine")),
        ["control plane: 3 machines (machine template)"]
    );
    assert_eq!(
        rolls(&settled, resize("gpu-machine")),
        ["deployment train: 2 machines (machine template)"]
    );
    assert_eq!(
        rolls(&settled, resize("spot-machine")),
        ["pool batch: up to 7 machines (infrastructure)"]
    );
    assert_eq!(
        rolls(&another_control_plane(), resize("plane-machine")),
        ["control plane: up to 3 machines (machine template)"]
    );
}

#[test]
fn a_bootstrap_template_rolls_deployments_and_may_roll_pools() {
    let edit = |merge| move |fixture: Fixture| fixture.with("boot", "/spec/template/spec", merge);
    let wanted = [
        "deployment train: 2 machines (bootstrap template)",
        "deployment web: 4 machines (bootstrap template)",
        "pool batch: up to 7 machines (bootstrap config)",
    ];
    let settled = Fixture::new().settled();
    assert_eq!(rolls(&settled, edit("preKubeadmCommands: [date]")), wanted);
    let deployments_only = Fixture::new()
        .with_topology("workers: {machinePools: null}")
        .settled();
    assert_eq!(rolls(&deployments_only, edit("format: cloud-config")), NONE);
}

#[test]
fn failure_domains_roll_a_deployment_and_may_roll_a_pool() {
    let edit = |fixture: Fixture| {
        fixture.with_web("failureDomain: a").with(
            "shop",
            "/spec/topology/workers/machinePools/0",
            "failureDomains: [a]",
        )
    };
    assert_eq!(
        rolls(&Fixture::new().settled(), edit),
        [
            "deployment web: 4 machines (failure domain)",
            "pool batch: up to 7 machines (failure domains)"
        ]
    );
}

#[test]
fn another_control_planes_spec_may_roll_it_but_its_replicas_do_not() {
    let settled = another_control_plane();
    assert_eq!(
        rolls(&settled, kubeadm("format: cloud-config")),
        ["control plane: up to 3 machines (spec)"]
    );
    assert_eq!(
        rolls(&settled, |fixture| fixture
            .with_topology("controlPlane: {replicas: 5}")),
        NONE
    );
}

#[test]
fn a_kubeadm_config_rolls_the_control_plane_unless_its_provider_ignores_the_difference() {
    let settled = without_workers().settled();
    for ignored in [
        "format: cloud-config",
        "joinConfiguration: {nodeRegistration: {imagePullPolicy: IfNotPresent}}",
        "joinConfiguration: {discovery: {tlsBootstrapToken: abc}}",
        "joinConfiguration: {timeouts: {controlPlaneComponentHealthCheckSeconds: 9}}",
        "clusterConfiguration: {dns: {imageTag: v2}, controlPlaneEndpoint: 'a:1'}",
        "clusterConfiguration: {featureGates: {ControlPlaneKubeletLocalMode: true}}",
        "{users: [], clusterConfiguration: {apiServer: {}}}",
    ] {
        assert_eq!(rolls(&settled, kubeadm(ignored)), NONE, "{ignored}");
    }
    for counted in [
        "format: ignition",
        "clusterConfiguration: {featureGates: {ControlPlaneKubeletLocalMode: false}}",
        "{initConfiguration: &no {nodeRegistration: {taints: []}}, joinConfiguration: *no}",
    ] {
        assert_eq!(
            rolls(&settled, kubeadm(counted)),
            ["control plane: 3 machines (kubeadm config)"],
            "{counted}"
        );
    }
}

#[test]
fn the_first_machine_answers_to_init_configuration_and_the_others_to_join_configuration() {
    let joining = kubeadm("joinConfiguration: {skipPhases: [a]}");
    assert_eq!(
        rolls(&with_machines(without_workers()), &joining),
        ["control plane: 2 machines (kubeadm config)"]
    );
    assert_eq!(
        rolls(&without_workers().settled(), &joining),
        ["control plane: 2 to 3 machines (kubeadm config)"]
    );

    let starting = kubeadm("initConfiguration: {skipPhases: [b]}");
    assert_eq!(
        rolls(&with_machines(without_workers()), &starting),
        NONE,
        "it still passes for one that joined"
    );
    let unlike = with_machines(joining(without_workers()));
    assert_eq!(
        rolls(&unlike, &starting),
        ["control plane: 1 machine (kubeadm config)"]
    );
}

#[test]
fn rollout_after_takes_the_machines_that_are_older_once_its_time_has_come() {
    let after = |time| {
        move |fixture: Fixture| {
            fixture.with_topology(&format!("controlPlane: {{rollout: {{after: '{time}'}}}}"))
        }
    };
    let settled = with_machines(without_workers());
    assert_eq!(rolls(&settled, after(PAST)), NONE);
    assert_eq!(
        rolls(&settled, after("2029-03-01T00:00:00Z")),
        ["control plane: 2 machines (rollout.after)"]
    );
    let later = &forecast(&settled, after("2031-01-01T00:00:00Z"))
        .machines
        .rollouts[0];
    assert_eq!(
        (later.machines.least, later.not_before),
        (3, "2031-01-01T00:00:00Z".parse().ok())
    );

    let unknown_ages = Fixture::new().settled();
    let edit = |fixture: Fixture| fixture.with_web(&format!("rollout: {{after: '{PAST}'}}"));
    assert_eq!(
        rolls(&unknown_ages, edit),
        ["deployment web: up to 4 machines (rollout.after)"]
    );
}

#[test]
fn rollout_before_takes_the_machines_whose_certificates_end_within_its_days() {
    let edit = |fixture: Fixture| {
        fixture.with(
            "plane",
            "/spec/template/spec",
            "rollout: {before: {certificatesExpiryDays: 40}}",
        )
    };
    assert_eq!(
        rolls(&with_machines(without_workers()), edit),
        ["control plane: 2 machines (rollout.before)"]
    );
    assert_eq!(
        rolls(&without_workers().settled(), edit),
        ["control plane: up to 3 machines (rollout.before)"]
    );
}

#[test]
fn on_delete_leaves_outdated_machines_standing() {
    let settled = Fixture::new()
        .with_web("rollout: {strategy: {type: OnDelete}}")
        .settled();
    let machines = forecast(&settled, resize("general-machine")).machines;
    assert_eq!(
        (
            &machines.outdated[0].group,
            machines.outdated[0].machines.least
        ),
        (&deployment("web"), 4)
    );
    assert!(machines.rollouts.is_empty());
}

#[test]
fn an_in_place_extension_puts_in_doubt_only_what_it_is_asked_about() {
    let circumstances = Circumstances {
        may_update_machine_sets: true,
        ..today()
    };
    let edit = |fixture| resize("plane-machine")(resize("general-machine")(fixture));
    let rollouts = Fixture::new()
        .settled()
        .forecast_in(circumstances, Controller::Host, edit)
        .machines
        .rollouts;
    let doubts: Vec<_> = rollouts
        .into_iter()
        .map(|rollout| (rollout.group, rollout.doubt))
        .collect();
    assert_eq!(
        doubts,
        [
            (Group::ControlPlane, None),
            (deployment("web"), Some(Doubt::InPlace))
        ]
    );
}

fn without_workers_on(release: &str) -> Fixture {
    let mut fixture = without_workers();
    fixture.options.release = release.parse().unwrap();
    fixture
}

#[test]
fn patch_releases_take_a_machine_with_kubelet_arguments_for_one_that_joined() {
    let arguments =
        "joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: v, value: '2'}]}}";
    let rolls_on = |release| {
        // The first of these Machines has the arguments, and no `joinConfiguration.controlPlane`.
        let settled = with_machines(kubeadm(arguments)(without_workers_on(release)));
        rolls(&settled, kubeadm("initConfiguration: {skipPhases: [b]}"))
    };
    for release in ["1.13", "1.13.5", "1.14.1"] {
        assert_eq!(
            rolls_on(release),
            ["control plane: 1 machine (kubeadm config)"]
        );
    }
    for release in ["1.13.6", "1.14.2", "1.15"] {
        assert_eq!(rolls_on(release), NONE);
    }
}

#[test]
fn patch_releases_ignore_the_phases_that_only_the_first_machine_could_skip() {
    let skipping = kubeadm("initConfiguration: {skipPhases: [addon/kube-proxy]}");
    let rolls_on = |release| {
        let settled = with_machines(skipping(without_workers_on(release)));
        rolls(&settled, kubeadm("initConfiguration: {skipPhases: [b]}"))
    };
    assert_eq!(
        rolls_on("1.14.3"),
        ["control plane: 1 machine (kubeadm config)"]
    );
    assert_eq!(rolls_on("1.14.4"), NONE);
}
