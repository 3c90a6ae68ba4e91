use std::sync::atomic::{AtomicUsize, Ordering};

use capi_hooks::{Patch, PatchType, TopologyRequest};
use capi_topology::{Controller, Forecast, Group, Part, Plan};
use serde_json::{Value, json};

use crate::fixture::{Extension, Fixture, deployment};

pub(crate) fn actions(plan: &Plan) -> Vec<String> {
    plan.actions
        .iter()
        .map(|action| format!("{:?} {}", action.change, action.slot))
        .collect()
}

fn changes(forecast: &Forecast) -> Vec<String> {
    forecast
        .changes
        .iter()
        .map(|change| format!("{:?} {}", change.change, change.slot))
        .collect()
}

pub(crate) fn rollouts(forecast: &Forecast) -> Vec<String> {
    let certainty = |is_certain| if is_certain { "" } else { "?" };
    forecast
        .machines
        .rollouts
        .iter()
        .map(|r| {
            format!(
                "{}. {} x{}{}",
                r.wave,
                r.group,
                r.times,
                certainty(r.is_certain())
            )
        })
        .collect()
}

pub(crate) fn resize(template: &'static str) -> impl Fn(Fixture) -> Fixture {
    move |fixture| fixture.with(template, "/spec/template/spec", "size: bigger")
}

/// As azure-json does, the control plane and bootstrap templates hold their machine template's name.
pub(crate) fn naming_machine_templates() -> Fixture {
    Fixture::new()
        .with_patch("plane", "[{op: add, path: /spec/template/spec/kubeadmConfigSpec/bootCommands, valueFrom: {template: '[{{ .builtin.controlPlane.machineTemplate.infrastructureRef.name }}]'}}]")
        .with_patch("boot", "[{op: add, path: /spec/template/spec/bootCommands, valueFrom: {template: '[{{ (.builtin.machineDeployment | default .builtin.machinePool).infrastructureRef.name }}]'}}]")
        .settled()
}

#[test]
fn a_new_cluster_creates_each_object_before_the_one_that_refers_to_it() {
    let wanted = [
        "Create infrastructure cluster",
        "Create control plane machine",
        "Create control plane",
        "Update Cluster",
        "Create deployment train machine",
        "Create deployment train bootstrap",
        "Create deployment train",
    ];
    assert_eq!(actions(&Fixture::new().plan())[..7], wanted);
}

#[test]
fn a_settled_cluster_has_nothing_to_do_even_with_fields_that_others_added() {
    let fixture = Fixture::new()
        .settled()
        .with_current(
            &Group::Infrastructure.main(),
            "{metadata: {labels: {theirs: x}}, spec: {vpc: v-1, tags: {more: x}}}",
        )
        .with_current(
            &Group::ControlPlane.main(),
            "spec: {kubeadmConfigSpec: {files: [{path: /etc/motd, content: hello, owner: root}]}}",
        );
    assert_eq!(actions(&fixture.plan()), [""; 0]);
    assert_eq!(
        changes(&fixture.forecast(Controller::Stock, |same| same)),
        [""; 0]
    );
}

#[test]
fn replicas_and_labels_change_in_place_and_roll_nothing() {
    let edit = |fixture: Fixture| {
        let fixture = fixture
            .with_web("{replicas: 9, metadata: {labels: {a: b}}}")
            .with("general-machine", "/metadata", "labels: {c: d}");
        fixture.with_topology(
            "controlPlane: {replicas: 5, metadata: {labels: {a: b}}, deletion: {nodeDrainTimeoutSeconds: 1}}",
        )
    };
    let forecast = Fixture::new().settled().forecast(Controller::Stock, edit);
    assert_eq!(
        changes(&forecast),
        [
            "Update control plane",
            "Update deployment web",
            "Update deployment web machine"
        ]
    );
    assert_eq!((rollouts(&forecast), forecast.machines.total), (vec![], 16));
}

#[test]
fn a_machine_size_rolls_that_classs_deployments_and_nothing_else() {
    let forecast = Fixture::new()
        .settled()
        .forecast(Controller::Stock, resize("general-machine"));
    assert_eq!(
        changes(&forecast),
        ["Update deployment web", "Rotate deployment web machine"]
    );
    assert_eq!(
        (
            rollouts(&forecast),
            forecast.machines.rollouts[0].machines.most
        ),
        (vec!["1. deployment web x1".to_owned()], 4)
    );
}

#[test]
fn a_pool_changes_in_place_and_its_provider_decides_whether_it_rolls() {
    let forecast = Fixture::new()
        .settled()
        .forecast(Controller::Stock, resize("spot-machine"));
    assert_eq!(changes(&forecast), ["Update pool batch machine"]);
    assert_eq!(rollouts(&forecast), ["1. pool batch x1?"]);
}

#[test]
fn a_field_that_the_topology_no_longer_sets_goes_and_absent_differs_from_false() {
    let settled = Fixture::new()
        .with_template_patch("cloud", "false")
        .settled()
        .with_current(&Group::Infrastructure.main(), "spec: {vpc: theirs}");
    let forecast = settled.forecast(Controller::Stock, |fixture| {
        fixture.with("class", "/spec", "patches: null")
    });
    assert_eq!(
        (&forecast.changes[0].fields, &forecast.changes[0].patches),
        (&vec!["/spec/x".to_owned()], &vec!["p0".to_owned()])
    );
    assert_eq!(
        forecast.changes[0].difference.after["spec"]["vpc"],
        "theirs"
    );
}

#[test]
fn a_removed_worker_is_deleted_before_its_templates_and_its_machines_are_counted() {
    let remove = |fixture: Fixture| fixture.with_topology("workers: {machinePools: null}");
    let settled = Fixture::new().settled();
    assert_eq!(
        actions(&remove(settled.clone()).plan()),
        [
            "Delete pool batch",
            "Delete pool batch machine",
            "Delete pool batch bootstrap"
        ]
    );
    assert_eq!(
        settled.forecast(Controller::Host, remove).machines.removals[0]
            .machines
            .most,
        7
    );
}

#[test]
fn stock_writes_twice_where_a_patch_reads_a_rotated_name_and_the_host_writes_once() {
    let edit = |fixture| resize("plane-machine")(resize("general-machine")(fixture));
    let stock = naming_machine_templates().forecast(Controller::Stock, edit);
    assert_eq!(
        rollouts(&stock),
        ["1. control plane x2", "1. deployment web x2"]
    );
    let warnings: Vec<_> = stock
        .warnings
        .iter()
        .map(|warning| warning.message.as_str())
        .collect();
    assert!(
        warnings[0].contains("twice, and its rollout can hang: patch p0")
            && warnings[1].contains("MachineSet: patch p1"),
        "{warnings:?}"
    );

    let host = naming_machine_templates().forecast(Controller::Host, edit);
    assert_eq!(
        rollouts(&host),
        ["1. control plane x1", "1. deployment web x1"]
    );
    assert!(host.warnings.is_empty());
}

#[test]
fn the_hosts_one_pass_holds_no_stale_name() {
    let plan = resize("general-machine")(naming_machine_templates()).plan();
    assert_eq!(
        actions(&plan),
        [
            "Rotate deployment web machine",
            "Rotate deployment web bootstrap",
            "Update deployment web"
        ]
    );
    let body = |index: usize| plan.actions[index].desired.as_deref().unwrap();
    assert_eq!(
        body(1)["spec"]["template"]["spec"]["bootCommands"][0],
        body(0)["metadata"]["name"]
    );
}

#[test]
fn a_template_that_holds_its_own_name_rotates_for_ever_under_stock_and_once_under_the_host() {
    let settled = Fixture::new()
        .with_template_patch(
            "machines",
            "{{ (.builtin.machineDeployment).infrastructureRef | toJson }}",
        )
        .settled();
    let stock = settled.forecast(Controller::Stock, resize("general-machine"));
    assert!(
        stock
            .warnings
            .iter()
            .any(|warning| warning.message.contains("for ever: patch p0")),
        "{:?}",
        stock.warnings
    );
    assert_eq!(
        rollouts(&settled.forecast(Controller::Host, resize("general-machine"))),
        ["1. deployment web x1"]
    );
}

#[test]
fn a_patch_that_never_gives_the_same_result_fails_by_name() {
    let calls = AtomicUsize::new(0);
    let generate = move |request: &TopologyRequest| {
        let patch = json!({"spec": {"template": {"spec": {"nonce": calls.fetch_add(1, Ordering::Relaxed)}}}})
            .to_string()
            .into();
        Ok(vec![Patch {
            uid: request.items[2].uid.clone(),
            patch_type: PatchType::Merge,
            patch,
        }])
    };
    let fixture = Fixture::new()
        .with_extension(Extension {
            generate: Some(Box::new(generate)),
            ..Extension::default()
        })
        .settled();
    let errors = fixture.try_plan().unwrap_err().to_string();
    assert!(
        errors.contains("control plane machine never settles: patch outside"),
        "{errors}"
    );
}

#[test]
fn a_taken_name_is_reused_only_if_it_holds_our_own_attempt_with_the_same_content() {
    let fixture = resize("general-machine")(Fixture::new().settled());
    let attempt = Value::clone(fixture.plan().actions[0].desired.as_ref().unwrap());
    let reuses = |edit: Value| {
        let mut found = attempt.clone();
        json_patch::merge(&mut found, &edit);
        fixture.clone().with_object(found).plan().actions[0]
            .desired
            .as_ref()
            .unwrap()["metadata"]["name"]
            == attempt["metadata"]["name"]
    };
    assert!(reuses(json!({})));
    assert!(!reuses(
        json!({"spec": {"template": {"spec": {"size": "other"}}}})
    ));
    assert!(!reuses(json!({"metadata": {"labels": null}})));
    assert!(!reuses(
        json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})
    ));
    assert!(!reuses(
        json!({"metadata": {"ownerReferences": [{"kind": "Cluster", "uid": "an earlier one"}]}})
    ));
}

#[test]
fn a_worker_that_moves_to_a_class_with_another_machine_kind_is_refused() {
    let fixture = Fixture::new()
        .settled()
        .with("gpu-machine", "", "kind: OtherMachineTemplate");
    let fixture = fixture.with(
        "class",
        "/spec/workers/machineDeployments/1/infrastructure/templateRef",
        "kind: OtherMachineTemplate",
    );
    let errors = fixture.try_plan().unwrap_err().to_string();
    assert!(
        errors.contains(&format!(
            "{} cannot change its kind",
            deployment("train").slot(Part::Machine)
        )),
        "{errors}"
    );
}
