use std::sync::Arc;

use capi_topology::{Controller, Group, Release, Wait, check_cluster_update, keys};
use serde_json::{Value, json};

use crate::{
    fixture::{Extension, Fixture, deployment, pool},
    plan::{actions, rollouts},
};

fn to(version: &'static str) -> impl Fn(Fixture) -> Fixture {
    move |fixture| fixture.with_topology(&format!("version: {version}"))
}

fn annotated(fixture: Fixture, key: &str, value: &str) -> Fixture {
    fixture.with(
        "shop",
        "/metadata",
        &format!("annotations: {{{key}: '{value}'}}"),
    )
}

/// The control plane has reached v1.34.0, and the workers have not started.
fn half_upgraded() -> Fixture {
    let fixture = to("v1.34.0")(Fixture::new().settled());
    fixture.with_current(
        &Group::ControlPlane.main(),
        "{spec: {version: v1.34.0}, status: {version: v1.34.0}}",
    )
}

#[test]
fn the_control_plane_goes_first_then_deployments_one_by_one_in_the_clusters_order() {
    let forecast = Fixture::new()
        .settled()
        .forecast(Controller::Stock, to("v1.34.0"));
    assert_eq!(
        rollouts(&forecast),
        [
            "1. control plane x1",
            "2. deployment web x1",
            "2. pool batch x1?",
            "3. deployment train x1"
        ]
    );
}

#[test]
fn the_concurrency_annotation_lets_deployments_go_together() {
    let edit = |fixture| annotated(to("v1.34.0")(fixture), keys::UPGRADE_CONCURRENCY, "2");
    assert!(
        Fixture::new()
            .settled()
            .forecast(Controller::Stock, edit)
            .machines
            .rollouts
            .iter()
            .all(|rollout| rollout.wave <= 2)
    );
}

#[test]
fn a_version_and_a_failure_domain_together_roll_each_worker_once() {
    let edit = |fixture| to("v1.34.0")(fixture).with_web("failureDomain: west");
    let forecast = Fixture::new().settled().forecast(Controller::Stock, edit);
    assert!(
        forecast
            .machines
            .rollouts
            .iter()
            .all(|rollout| rollout.times == 1)
    );
    assert_eq!(
        forecast.machines.rollouts[1].reasons,
        ["version", "failure domain"]
    );
    assert_eq!(
        actions(&edit(Fixture::new().settled()).plan()),
        ["Update control plane", "Update Cluster"]
    );
}

#[test]
fn defer_keeps_one_worker_back_and_hold_keeps_those_after_it_too() {
    let blocked = |annotation: &str| {
        let edit = |fixture| {
            to("v1.34.0")(fixture)
                .with_web(&format!("metadata: {{annotations: {{{annotation}: ''}}}}"))
        };
        Fixture::new()
            .settled()
            .forecast(Controller::Stock, edit)
            .blocked
            .into_keys()
            .collect::<Vec<_>>()
    };
    assert_eq!(blocked(keys::DEFER_UPGRADE), [deployment("web")]);
    assert_eq!(
        blocked(keys::HOLD_UPGRADE_SEQUENCE),
        [deployment("train"), deployment("web")]
    );
}

#[test]
fn a_before_upgrade_annotation_blocks_everything() {
    let annotation = format!("{}/backup", keys::BEFORE_UPGRADE_PREFIX);
    let plan = annotated(to("v1.34.0")(Fixture::new().settled()), &annotation, "").plan();
    assert_eq!((actions(&plan), &plan.progress.step), (vec![], &None));
    assert_eq!(
        plan.progress.waiting[&Group::ControlPlane],
        Wait::Hooks(vec![annotation])
    );
}

#[test]
fn workers_wait_until_the_control_plane_reports_the_new_version() {
    let plan = half_upgraded()
        .with_current(&Group::ControlPlane.main(), "status: {version: v1.33.1}")
        .plan();
    assert_eq!(
        plan.progress.waiting[&deployment("web")],
        Wait::ControlPlane
    );
    assert_eq!(plan.progress.step.as_deref(), Some("v1.34.0"));
    assert_eq!(
        actions(&half_upgraded().plan()),
        [
            "Update Cluster",
            "Update deployment web",
            "Update pool batch"
        ]
    );
}

#[test]
fn a_deployment_uses_up_the_concurrency_until_its_last_old_machine_is_gone() {
    let fixture = half_upgraded().with_current(
        &deployment("web").main(),
        "spec: {template: {spec: {version: v1.34.0}}}",
    );
    let machine = json!({
        "apiVersion": keys::API_VERSION, "kind": "Machine", "spec": {"version": "v1.33.1"},
        "metadata": {"name": "m", "namespace": "team", "labels": {keys::CLUSTER_NAME: "shop", keys::DEPLOYMENT_NAME: "web"}},
    });
    assert_eq!(
        fixture
            .clone()
            .with_object(machine)
            .plan()
            .progress
            .waiting
            .get(&deployment("train")),
        Some(&Wait::Concurrency)
    );
    assert_eq!(
        fixture.plan().progress.waiting.get(&deployment("train")),
        None
    );
}

#[test]
fn a_new_worker_is_not_created_while_the_control_plane_provisions() {
    let fixture = Fixture::new()
        .with_topology("workers: {machinePools: null}")
        .settled();
    let fixture = fixture
        .with_current(&Group::ControlPlane.main(), "status: null")
        .with_topology("workers: {machinePools: [{class: spot, name: batch}]}");
    assert_eq!(
        (
            actions(&fixture.plan()),
            &fixture.plan().progress.waiting[&pool()]
        ),
        (vec![], &Wait::Provisioning)
    );
}

#[test]
fn a_chain_takes_the_control_plane_through_each_minor_and_workers_only_where_the_skew_policy_needs()
{
    let settled = Fixture::new()
        .with(
            "class",
            "/spec",
            "kubernetesVersions: [v1.33.1, v1.34.0, v1.34.5, v1.35.0, v1.36.0, v1.37.0]",
        )
        .settled();
    let plan = to("v1.37.0")(settled.clone()).plan();
    assert_eq!(
        (
            plan.progress.steps.control_plane.len(),
            plan.progress.step.as_deref()
        ),
        (4, Some("v1.34.5"))
    );
    let times: Vec<_> = settled
        .forecast(Controller::Stock, to("v1.37.0"))
        .machines
        .rollouts
        .iter()
        .map(|rollout| rollout.times)
        .collect();
    assert_eq!(times, [4, 2, 2, 2]);
}

#[test]
fn a_downgrade_a_skipped_minor_and_a_second_upgrade_in_the_middle_of_one_are_refused() {
    let refusal = |mut old: Fixture, version| {
        let stored = old.object("shop").clone();
        let check = to(version)(old).run(|topology, current, _| {
            Ok(check_cluster_update(
                &stored,
                topology.cluster,
                topology.blueprint.class(),
                current,
            ))
        });
        check.unwrap().to_string()
    };
    assert!(refusal(Fixture::new().settled(), "v1.33.0").contains("downgrade"));
    assert!(refusal(Fixture::new().settled(), "v1.35.0").contains("skip a minor"));
    assert!(
        refusal(half_upgraded(), "v1.34.1")
            .contains("deployment train, deployment web, pool batch")
    );
    assert_eq!(refusal(Fixture::new().settled(), "v1.34.9"), "");
}

fn planned_by(upgrade_plan: fn(&str, &str) -> Value) -> Fixture {
    let fixture = Fixture::new().with(
        "class",
        "/spec",
        "upgrade: {external: {generateUpgradePlanExtension: plan.other}}",
    );
    Fixture {
        extension: Arc::new(Extension {
            upgrade_plan: Some(upgrade_plan),
            ..Extension::default()
        }),
        ..fixture
    }
    .settled()
}

fn answer(control_plane: &[&str], workers: &[&str]) -> Value {
    let steps = |versions: &[&str]| {
        versions
            .iter()
            .map(|version| json!({"version": version}))
            .collect::<Value>()
    };
    json!({"controlPlaneUpgrades": steps(control_plane), "workersUpgrades": steps(workers)})
}

#[test]
fn a_forecast_follows_an_extension_that_stops_workers_on_the_way() {
    let fixture = planned_by(|plane, workers| {
        let after = |at, all: &[&'static str]| {
            all.iter()
                .copied()
                .filter(|step| *step > at)
                .collect::<Vec<_>>()
        };
        answer(
            &after(plane, &["v1.33.9", "v1.34.0", "v1.35.0"]),
            &after(workers, &["v1.34.0", "v1.35.0"]),
        )
    });
    let rollouts = fixture
        .forecast(Controller::Stock, to("v1.35.0"))
        .machines
        .rollouts;
    assert_eq!(
        rollouts
            .iter()
            .map(|rollout| rollout.times)
            .collect::<Vec<_>>(),
        [3, 2, 2, 2]
    );
}

#[test]
fn an_extensions_plan_must_rise_one_minor_at_a_time_and_arrive() {
    let refused = |plan, phrase| {
        to("v1.35.0")(planned_by(plan)).assert_refused(&["plan.other is invalid", phrase])
    };
    refused(|_, _| answer(&[], &[]), "would end at v1.33.1");
    refused(|_, _| answer(&["v1.35.0"], &[]), "from v1.33.1 to v1.35.0");
    refused(
        |_, _| answer(&["v1.34.2", "v1.34.1", "v1.35.0"], &[]),
        "from v1.34.2 to v1.34.1",
    );
    refused(
        |_, _| answer(&["v1.34.0", "latest"], &[]),
        "not a semantic version",
    );
    refused(
        |_, _| answer(&["v1.34.0", "v1.35.0"], &["v1.34.0"]),
        "the workers would end at v1.34.0",
    );
    refused(
        |_, _| answer(&["v1.34.0", "v1.35.0"], &["v1.34.1", "v1.35.0"]),
        "the workers stop at v1.34.1",
    );
}

#[test]
fn since_1_14_a_control_plane_may_report_only_a_list_of_versions() {
    let wait = |release, versions: &str| {
        let status = format!("status: {{version: null, versions: {versions}}}");
        let mut fixture = half_upgraded().with_current(&Group::ControlPlane.main(), &status);
        fixture.options.release = release;
        fixture.plan().progress.waiting.remove(&deployment("web"))
    };
    assert_eq!(wait(Release::V1_14, "[{version: v1.34.0}]"), None);
    assert_eq!(
        wait(Release::V1_14, "[{version: v1.33.1}, {version: v1.34.0}]"),
        Some(Wait::ControlPlane)
    );
    assert_eq!(
        wait(Release::V1_13, "[{version: v1.34.0}]"),
        Some(Wait::Provisioning)
    );
}

#[test]
fn since_1_14_a_machine_with_a_new_spec_and_an_old_kubelet_is_still_upgrading() {
    let machine = json!({
        "apiVersion": keys::API_VERSION, "kind": "Machine", "spec": {"version": "v1.34.0"},
        "metadata": {"name": "m", "namespace": "team", "labels": {keys::CLUSTER_NAME: "shop", keys::DEPLOYMENT_NAME: "web"}},
        "status": {"nodeInfo": {"kubeletVersion": "v1.33.1"}},
    });
    let fixture = half_upgraded().with_current(
        &deployment("web").main(),
        "spec: {template: {spec: {version: v1.34.0}}}",
    );
    for (release, wait) in [
        (Release::V1_13, None),
        (Release::V1_14, Some(Wait::Concurrency)),
    ] {
        let mut fixture = fixture.clone().with_object(machine.clone());
        fixture.options.release = release;
        assert_eq!(
            fixture.plan().progress.waiting.remove(&deployment("train")),
            wait
        );
    }
}

#[test]
fn a_pool_without_machines_is_judged_by_the_versions_in_its_status() {
    for (kubelet, is_upgrading) in [("v1.33.1", true), ("v1.34.0", false)] {
        let status = format!(
            "{{replicas: 1, upToDateReplicas: 1, nodeRefs: [{{name: n}}], versions: [{{version: {kubelet}}}]}}"
        );
        let edit =
            format!("{{spec: {{template: {{spec: {{version: v1.34.0}}}}}}, status: {status}}}");
        assert_eq!(
            half_upgraded()
                .with_current(&pool().main(), &edit)
                .plan()
                .progress
                .upgrading
                .contains(&pool()),
            is_upgrading
        );
    }
}
