//! What the controller and live plans make of the stock manager's release and feature gates.

use capi_testkit::{ApiServer, Audit, Process, Scratch, named};
use serde_json::{Value, json};

use crate::{
    lifecycle,
    support::*,
    upgrades::{NEW, OLD, stops_at},
};

/// An API server of its own, because a stock Deployment would reach the controllers of the other tests.
fn management_cluster() -> ApiServer {
    let api = ApiServer::start(Audit::Off);
    install_providers(&api);
    register_idle_webhooks(&api);
    api.apply(
        &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "capi-system"}}),
    );
    api
}

/// Applies the stock manager's Deployment, and says that it has rolled out.
fn run_stock(api: &ApiServer, tag: &str, gates: &str) {
    let name = "capi-controller-manager";
    let mut manager = named("apps/v1", "Deployment", "capi-system", name);
    let labels = json!({"a": "b"});
    let container = json!({
        "name": "manager",
        "image": format!("registry.example.com:5000/manager:{tag}"),
        "args": [format!("--feature-gates=RuntimeSDK=true,{gates}")],
    });
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    manager["spec"] = json!({"selector": {"matchLabels": labels}, "template": pod});
    let stored = api.apply(&manager);
    let generation = &stored["metadata"]["generation"];
    api.patch_status(&stored, &json!({"observedGeneration": generation}));
}

fn start(site: &Site, release: &str) -> Process {
    site.start_as(release, &site.api.kubeconfig())
}

/// The messages of a live plan for the site's Cluster.
fn plan_live(site: &Site, release: &str) -> String {
    let scratch = Scratch::default();
    let file = scratch.write("cluster.json", site.new_cluster().to_string());
    let mut command = host();
    command.args(["plan", "--live", "-f", &file, "--cluster-api", release]);
    command.arg("--kubeconfig").arg(site.api.kubeconfig());
    let output = command.output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{messages}");
    messages
}

#[test]
fn a_newer_cluster_is_noticed_and_its_gates_have_its_own_defaults() {
    let api = &management_cluster();
    let site = Site::on(api);
    site.add_class();
    run_stock(api, "v1.15.0-rc.0", "MachinePool=true");

    let mut controller = start(&site, "1.14");
    controller.wait_for_line("runs Cluster API 1.15.0");
    controller.wait_for_line("needs ClusterTopology=false");
    assert!(site.class()["status"].is_null());

    run_stock(api, "v1.14.2", "MachinePool=true");
    controller.wait_for_line("use --cluster-api 1.14.2");
    site.provision();
    assert_has(
        &plan_live(&site, "1.14"),
        &["use --cluster-api 1.14.2", "newer-cluster"],
    );
    assert!(!plan_live(&site, "1.14.2").contains("newer-cluster"));
    run_stock(api, "v1.14.1", "MachinePool=true");
    assert!(!plan_live(&site, "1.14").contains("newer-cluster"));
}

#[test]
fn under_1_15_the_first_line_says_that_it_is_untested_and_the_gate_must_be_written_out() {
    let api = &management_cluster();
    let site = Site::on(api);
    site.add_class();
    run_stock(api, "latest", "MachinePool=true");

    let mut controller = start(&site, "1.15");
    controller.wait_for_line("needs ClusterTopology=false");
    assert_has(
        controller.log().lines().next().unwrap(),
        &["1.15", "untested"],
    );
    run_stock(api, "latest", "ClusterTopology=false");
    site.provision();
}

#[test]
fn the_webhook_refuses_taints_while_their_gate_is_off() {
    refuses_taints_until_their_gate_is_on("1.13");
}

#[test]
fn the_default_of_that_gate_is_that_of_the_release_that_runs() {
    refuses_taints_until_their_gate_is_on("1.15");
}

fn refuses_taints_until_their_gate_is_on(told: &str) {
    let api = &management_cluster();
    let site = Site::on(api);
    site.add_class();
    run_stock(api, "v1.13.4", "ClusterTopology=false");
    let mut controller = start(&site, told);
    site.register_webhooks(&mut controller);

    let mut tainted = site.new_cluster();
    tainted["spec"]["topology"]["controlPlane"]["taints"] =
        json!([{"key": "a", "effect": "NoSchedule", "propagation": "Always"}]);
    site.until("the taints are refused", || {
        let refusal = api.check_apply(&tainted).err().unwrap_or_default();
        text(&refusal["message"]).contains("MachineTaintPropagation=true")
    });
    api.check_apply(&site.new_cluster()).unwrap();

    run_stock(api, "v1.13.4", "MachineTaintPropagation=true");
    api.check_apply(&tainted).unwrap();
}

fn pending_hooks(site: &Site) -> Value {
    site.cluster()["metadata"]["annotations"][keys::PENDING_HOOKS].take()
}

#[test]
fn a_patch_release_restores_the_marks_of_a_step_that_is_under_way() {
    let (site, controller) = Site::running();
    site.edit_topology(json!({"version": NEW}));
    stops_at(&site, &[NEW, OLD, OLD]);
    let marks = pending_hooks(&site);
    assert_has(text(&marks), &["AfterControlPlaneUpgrade"]);

    // Stock leaves these marks if it fails right after it has written the version.
    let earlier = "AfterClusterUpgrade,AfterControlPlaneInitialized";
    site.annotate(&site.cluster(), keys::PENDING_HOOKS, Some(earlier));
    site.settles_as("ClusterUpgrading");
    assert_eq!(pending_hooks(&site), earlier);

    drop(controller);
    let _controller = start(&site, "1.13.6");
    site.until("the marks are back", || pending_hooks(&site) == marks);
    stops_at(&site, &[NEW, OLD, OLD]);
}

#[test]
fn an_allowed_step_that_stock_has_marked_and_finished_meanwhile_is_not_marked_again() {
    let site = Site::new();
    let controller = start(&site, "1.13.6");
    site.provision();
    site.edit_topology(json!({"version": NEW}));
    stops_at(&site, &[NEW, OLD, OLD]);
    drop(controller);

    // Stock has called AfterControlPlaneUpgrade and BeforeWorkersUpgrade, and knows nothing of our annotation.
    site.play_providers();
    let later = "AfterClusterUpgrade,AfterControlPlaneInitialized,AfterWorkersUpgrade";
    site.annotate(&site.cluster(), keys::PENDING_HOOKS, Some(later));
    site.annotate(
        &site.cluster(),
        keys::ALLOWED_STEP,
        Some(&format!("{NEW} towards {NEW}")),
    );

    let (extension, ..) = lifecycle::register(&site);
    let _controller = start(&site, "1.13.6");
    site.until("the upgrade ends", || {
        site.play_providers();
        pending_hooks(&site) == "AfterControlPlaneInitialized"
    });
    assert_eq!(
        extension.distinct_calls(),
        ["AfterWorkersUpgrade v1.34.0", "AfterClusterUpgrade v1.34.0"]
    );
    assert!(site.cluster()["metadata"]["annotations"][keys::ALLOWED_STEP].is_null());
}

#[test]
fn a_step_that_was_allowed_and_written_is_marked_only_within_its_own_upgrade() {
    for (release, target, is_marked) in [
        ("1.13.6", NEW, true),
        ("1.13", NEW, true),
        ("1.13.6", "v1.35.0", false),
    ] {
        let site = Site::new();
        let controller = start(&site, "1.13.6");
        site.provision();
        site.edit_topology(json!({"version": NEW}));
        stops_at(&site, &[NEW, OLD, OLD]);
        drop(controller);

        site.play_providers();
        site.annotate(
            &site.cluster(),
            keys::PENDING_HOOKS,
            Some("AfterClusterUpgrade"),
        );
        site.annotate(&site.cluster(), keys::UPGRADE_STEP, None);
        site.annotate(
            &site.cluster(),
            keys::ALLOWED_STEP,
            Some(&format!("{NEW} towards {target}")),
        );

        let (extension, ..) = lifecycle::register(&site);
        let _controller = start(&site, release);
        site.until("the upgrade ends", || {
            site.play_providers();
            pending_hooks(&site).is_null()
        });
        let calls = extension.distinct_calls();
        let has_called = calls
            .iter()
            .any(|it| it.starts_with("AfterControlPlaneUpgrade"));
        assert_eq!(has_called, is_marked, "{release} {target}: {calls:?}");
    }
}
