//! Staged rollouts, and `host status`. The tests play the machines; tests/e2e/stages has real ones.

use capi_testkit::Scratch;
use jiff::SignedDuration;
use serde_json::json;

use crate::{operation::probe, support::*};

#[test]
fn a_change_goes_wave_by_wave_across_a_kill_and_a_change_of_leader_and_status_follows_it() {
    let fleet = Fleet::new();
    fleet.site.resize_machines("large");
    fleet.takes("c", "large");
    fleet.waits("a", "waits for wave 1");
    let [.., c] = fleet.shows(["waiting", "waiting", "rolling"]);
    assert!(
        text(&c["modules"]["azure-json"]).starts_with("sha256:"),
        "{c}"
    );
    assert_has(
        &fleet.run(&["status"]).1,
        &[
            "at most 1 at a time",
            "0 done, 1 rolling, 2 waiting, 0 stuck",
            "azure-json@",
        ],
    );
    let (code, said) = fleet.run(&["status", "--wait", "--timeout=1s"]);
    assert_eq!(
        (code, said.contains("did not finish")),
        (Some(1), true),
        "{said}"
    );

    fleet.controller.signal("KILL");
    let [mut leader, mut standby] =
        ["\"leading\"", "waiting for the lease"].map(|line| fleet.replica(line));
    let waiting = format!(
        "rollout_clusters{{namespace=\"{}\",class=\"demo\",state=\"waiting\"}} 2",
        fleet.site.namespace
    );
    fleet.site.until("the metric counts them", || {
        probe(&mut leader, "/metrics").contains(&waiting)
    });
    leader.signal("TERM");
    standby.wait_for_line("\"leading\"");
    fleet.finish_machines("c");
    fleet.takes("b", "large");
    fleet.waits("a", "waits for wave 2");
    assert_eq!(fleet.sizes("a"), ["small"; 3]);
    fleet.finish_machines("b");
    fleet.takes("a", "large");
    fleet.finish_machines("a");
    assert_eq!(
        fleet
            .run(&["status", "--wait", "--interval=100ms", "--timeout=2m"])
            .0,
        Some(0)
    );
    ["RolloutWaiting", "RolloutStarted", "RolloutFinished"]
        .iter()
        .for_each(|reason| fleet.tells("a", reason));
}

#[test]
fn scaling_and_new_clusters_do_not_wait_but_an_upgrade_does() {
    let fleet = Fleet::new();
    fleet.site.resize_machines("large");
    fleet.shows(["waiting", "waiting", "rolling"]);
    let deployments = json!([{"class": "worker", "name": "md-0", "replicas": 7}, {"class": "worker", "name": "md-1"}]);
    fleet.edit(
        "a",
        json!({"topology": {"controlPlane": {"replicas": 5}, "workers": {"machineDeployments": deployments}}}),
    );
    fleet.site.until("a is scaled", || {
        fleet.owners("a")[..2]
            .iter()
            .map(|it| &it["spec"]["replicas"])
            .eq(&[5, 7])
    });
    assert_eq!(fleet.sizes("a"), ["small"; 3]);

    let mut new = fleet.site.new_cluster();
    new["metadata"]["name"] = json!("d");
    fleet.add(&new);
    fleet.takes("d", "large");
    fleet.edit("b", json!({"topology": {"version": "v1.34.0"}}));
    fleet.says("b", "waits for wave 1");
    fleet.site.until("b has seen its new version", || {
        let cluster = fleet.cluster("b");
        text(&condition(&cluster, "TopologyReconciled")["message"]).contains("v1.34.0")
    });
    assert_eq!(fleet.owners("b")[0]["spec"]["version"], "v1.33.1");
    fleet.finish_machines("c");
    fleet.site.until("b upgrades", || {
        fleet.owners("b")[0]["spec"]["version"] == "v1.34.0"
    });
    assert_eq!(fleet.sizes("a"), ["small"; 3]);
}

#[test]
fn a_stall_is_told_and_a_revert_frees_the_others_untouched() {
    let fleet = Fleet::new();
    let untouched = fleet.owners("a");
    fleet
        .site
        .annotate(&fleet.site.class(), keys::STALL_AFTER, Some("2s"));
    fleet.site.resize_machines("broken");
    fleet.takes("c", "broken");
    fleet.tells("c", "RolloutStalled");
    fleet.shows(["waiting", "waiting", "stuck"]);
    let (code, said) = fleet.run(&["status", "--wait", "--interval=100ms"]);
    assert_eq!(
        (code, said.contains("no progress since")),
        (Some(3), true),
        "{said}"
    );

    fleet.site.resize_machines("small");
    fleet.takes("c", "small");
    fleet.finish_machines("c");
    fleet.shows(["done"; 3]);
    assert_eq!(fleet.owners("a"), untouched);
}

#[test]
fn clusters_that_were_paused_or_down_before_are_passed_by_and_an_annotation_jumps_the_queue() {
    let fleet = Fleet::new();
    fleet.move_to_wave("a", "1");
    fleet.move_to_wave("b", "1");
    fleet.edit("c", json!({"paused": true}));
    fleet.set_condition(
        "b",
        "RemoteConnectionProbe",
        "False",
        SignedDuration::from_hours(1),
    );
    fleet.site.resize_machines("large");
    fleet.takes("a", "large");
    fleet.tells("b", "RolloutSkipped");
    let [_, b, c] = fleet.shows(["rolling", "stuck", "stuck"]);
    assert_eq!([&b["holdsUp"], &c["holdsUp"]], [false; 2]);

    fleet
        .site
        .annotate(&fleet.cluster("b"), keys::ROLL_NOW, Some(""));
    fleet.takes("b", "large");
    assert_eq!(
        fleet.cluster("b")["metadata"]["annotations"].get(keys::ROLL_NOW),
        None
    );
}

#[test]
fn a_wave_whose_only_cluster_is_excused_holds_the_rest_and_fails_the_wait() {
    let fleet = Fleet::new();
    fleet.edit("c", json!({"paused": true}));
    fleet.site.resize_machines("large");
    fleet.waits("b", "move a healthy Cluster into that wave");
    assert_eq!(
        fleet.run(&["status", "--wait", "--interval=100ms"]).0,
        Some(3)
    );
    assert_eq!(fleet.sizes("b"), ["small"; 3]);

    fleet.move_to_wave("b", "1");
    fleet.takes("b", "large");
}

#[test]
fn the_wait_fails_and_shows_why_while_clusters_cannot_be_reconciled_with_or_without_stages() {
    let fleet = Fleet::new();
    fleet
        .site
        .annotate(&fleet.site.class(), keys::STALL_AFTER, Some("1s"));
    fleet
        .site
        .api
        .delete(&fleet.site.named(MACHINE_TEMPLATE, "machine"));
    for cluster in CLUSTERS {
        fleet.says(cluster, "cannot be reconciled");
        // Cluster API now makes the Cluster unavailable, which must not excuse it.
        fleet.set_condition(
            cluster,
            "WorkersAvailable",
            "True",
            SignedDuration::from_hours(1),
        );
    }
    let (code, said) = fleet.run(&["status", "--wait", "--interval=100ms", "--timeout=2m"]);
    assert_eq!(code, Some(3), "{said}");
    let explained = said
        .lines()
        .filter(|line| line.contains("machine does not exist"));
    assert_eq!(explained.count(), 3, "{said}");

    fleet
        .site
        .annotate(&fleet.site.class(), keys::MAX_ROLLING, None);
    let (code, said) = fleet.run(&["status", "--wait", "--timeout=1s"]);
    assert!(
        code != Some(0) && said.contains("cannot be reconciled"),
        "{said}"
    );
}

#[test]
fn a_cluster_whose_place_is_refused_is_reported_and_blocks_nobody_in_its_wave() {
    let fleet = Fleet::new();
    fleet.move_to_wave("b", "1");
    let _webhook = Webhook::start(&fleet.site, |request| {
        let record = text(&request["object"]["metadata"]["annotations"][keys::ROLLOUT]);
        if request["name"] == "b" && record.contains("admitted") {
            return Err("not this one");
        }
        Ok(json!([]))
    });
    fleet.site.resize_machines("large");
    fleet.takes("c", "large");
    fleet.tells("demo", "RolloutFailed");
    assert_eq!(fleet.sizes("b"), ["small"; 3]);

    fleet.controller.signal("KILL");
    fleet.finish_machines("c");
    let mut leader = fleet.replica("\"leading\"");
    fleet.site.until("the failure is counted", || {
        let metrics = probe(&mut leader, "/metrics");
        metrics.contains(r#"failed_writes_total{verb="patch"}"#)
            && metrics.contains(r#"kind="Rollout",outcome="failed""#)
    });
}

#[test]
fn a_machine_whose_objects_cannot_be_read_fails_the_pass_and_rolls_nothing() {
    let fleet = Fleet::new();
    let machine = fleet.add_machine(&fleet.owners("c")[0], "c-1");
    fleet.site.api.patch(
        &machine,
        &json!({"spec": {"infrastructureRef": {"kind": "Unserved"}}}),
    );
    fleet.site.resize_machines("large");
    fleet.says("c", "cannot read the machines");
    fleet.waits("b", "cannot be reconciled");
    assert_eq!(fleet.sizes("c"), ["small"; 3]);
}

#[test]
fn plan_shows_no_waves_for_a_rollout_that_starts_at_a_set_time() {
    let fleet = Fleet::new();
    let scratch = Scratch::default();
    let mut cluster = fleet.site.new_cluster();
    cluster["metadata"]["name"] = json!("c");
    let deployment = &mut cluster["spec"]["topology"]["workers"]["machineDeployments"][0];
    deployment["rollout"] = json!({"after": "2999-01-01T00:00:00Z"});
    let file = scratch.write("new.json", cluster.to_string());
    let module = capi_testkit::module("azure_json");
    let modules = format!("--module-dir={}", module.parent().unwrap().display());
    let (_, plan) = fleet.run(&[
        "plan",
        "--live",
        "-f",
        &file,
        &modules,
        "--cluster-api=1.14",
        "--controller=host",
    ]);
    assert_has(
        &plan,
        &[
            "cannot stage the rollout of",
            "at the time in rollout.after",
        ],
    );
    assert!(
        !plan.contains("Wave 1") && !plan.contains("rolls in stages"),
        "{plan}"
    );
}

#[test]
fn a_malformed_budget_holds_everyone_and_none_at_all_frees_everyone() {
    let fleet = Fleet::new();
    fleet
        .site
        .annotate(&fleet.site.class(), keys::MAX_ROLLING, Some("one"));
    fleet.site.resize_machines("large");
    CLUSTERS
        .iter()
        .for_each(|cluster| fleet.waits(cluster, "must be a whole number or a percentage"));
    assert_eq!(fleet.sizes("c"), ["small"; 3]);

    fleet
        .site
        .annotate(&fleet.site.class(), keys::MAX_ROLLING, None);
    CLUSTERS
        .iter()
        .for_each(|cluster| fleet.takes(cluster, "large"));
    assert_eq!(
        fleet.site.get("Cluster", "a")["metadata"]["annotations"].get(keys::ROLLOUT),
        None
    );
}

#[test]
fn plan_shows_the_waves_for_our_controller_and_warns_of_stock() {
    let (fleet, scratch) = (Fleet::new(), Scratch::default());
    let mut template = fleet.site.named(MACHINE_TEMPLATE, "machine");
    template["spec"] = json!({"template": {"spec": {"size": "large"}}});
    let (file, module) = (
        scratch.write("new.json", template.to_string()),
        capi_testkit::module("azure_json"),
    );
    let plan = |controller| {
        let modules = module.parent().unwrap().to_str().unwrap();
        fleet
            .run(&[
                "plan",
                "--live",
                "-f",
                &file,
                "--module-dir",
                modules,
                "--cluster-api=1.13",
                controller,
            ])
            .1
    };
    let staged = plan("--controller=host");
    assert_has(
        &staged,
        &[
            "rolls in stages: at most 1 Cluster and",
            "Wave 1: ",
            "Wave 2: ",
            "Last, without a label: ",
        ],
    );
    assert!(!staged.contains("ignores"), "{staged}");
    assert_has(
        &plan("--controller=stock"),
        &["stock Cluster API ignores capi-wasm/max-rolling-clusters"],
    );

    let hold = json!({"name": "hold", "external": {"generatePatchesExtension": "hold.rollouts"}});
    let before = fleet.site.generations();
    fleet.site.add_patch(hold);
    fleet
        .site
        .annotate(&fleet.site.class(), keys::APPROVAL, Some("required"));
    let beside_stock = plan("--controller=stock");
    assert_has(
        &beside_stock,
        &["rolls in stages", "Wave 1: ", "Waits for approval: "],
    );
    assert!(!beside_stock.contains("ignores"), "{beside_stock}");
    fleet.shows(["done"; 3]);
    assert_eq!(fleet.site.generations(), before);
}

#[test]
fn a_deployment_that_was_paused_by_hand_gets_no_new_template_before_its_turn() {
    let fleet = Fleet::with(Site::new(), |topology| {
        topology["workers"]["machineDeployments"] = json!([{"class": "worker", "name": "md-0"}]);
    });
    let paused = fleet
        .site
        .api
        .patch(&fleet.owners("b")[1], &json!({"spec": {"paused": true}}));
    let bootstrap = fleet.site.named("KubeadmConfigTemplate", "worker");
    let patch = json!({"spec": {"template": {"spec": {"preKubeadmCommands": ["true"]}}}});
    fleet.site.api.patch(&bootstrap, &patch);
    fleet.waits("b", "waits for wave 1");
    assert_eq!(fleet.owners("b")[1]["spec"], paused["spec"]);
}

#[test]
fn lifting_on_delete_from_outdated_machines_waits_its_turn() {
    let fleet = Fleet::with(Site::new(), |topology| {
        let on_delete = json!({"strategy": {"type": "OnDelete"}});
        topology["workers"]["machineDeployments"] =
            json!([{"class": "worker", "name": "md-0", "rollout": on_delete}]);
    });
    let deployment = fleet.owners("b").remove(1);
    fleet.site.add_machine_set(&deployment);
    fleet.add_machine(&deployment, "b-1");
    fleet
        .site
        .annotate(&fleet.site.class(), keys::MAX_ROLLING, Some("0"));
    let bootstrap = fleet.site.named("KubeadmConfigTemplate", "worker");
    let patch = json!({"spec": {"template": {"spec": {"preKubeadmCommands": ["true"]}}}});
    fleet.site.api.patch(&bootstrap, &patch);
    fleet
        .site
        .until("the template is written, as it replaces nothing", || {
            fleet.owners("b")[1]["spec"]["template"] != deployment["spec"]["template"]
        });

    let deployments = json!([{"class": "worker", "name": "md-0"}]);
    fleet.edit(
        "b",
        json!({"topology": {"workers": {"machineDeployments": deployments}}}),
    );
    fleet.waits("b", "waits for a place");
    let strategy = &fleet.owners("b")[1]["spec"]["rollout"]["strategy"];
    assert_eq!(strategy["type"], "OnDelete");
}
