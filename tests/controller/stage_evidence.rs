//! When a staged rollout of a pool, a k3s control plane or a hosted one has ended. Each status is written by the rule
//! of the controller that would write it.

use capi_testkit::eventually;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::*;

fn with_control_plane(kind: &str, has_machines: bool) -> Fleet {
    let site = Site::new();
    let mut template = site.named(&format!("{kind}Template"), "other");
    template["spec"] = json!({"template": {"spec": {"flavour": "old"}}});
    site.api.create(&template);
    let reference =
        json!({"apiVersion": template["apiVersion"], "kind": template["kind"], "name": "other"});
    let mut control_plane = json!({"templateRef": reference});
    if !has_machines {
        control_plane["machineInfrastructure"] = Value::Null;
    }
    site.api.patch(
        &site.class(),
        &json!({"spec": {"controlPlane": control_plane}}),
    );
    Fleet::with(site, |topology| {
        topology["controlPlane"]["replicas"] = json!(1);
        topology["workers"] = json!({});
    })
}

/// Edits the control plane's template, and gives the canary's control plane once it has the edit.
fn change_control_plane(fleet: &Fleet, kind: &str) -> Value {
    let template = fleet.site.named(&format!("{kind}Template"), "other");
    let patch = json!({"spec": {"template": {"spec": {"flavour": "new"}}}});
    fleet.site.api.patch(&template, &patch);
    eventually("the canary has the change", || {
        fleet
            .owners("c")
            .pop()
            .filter(|it| it["spec"]["flavour"] == "new")
    })
}

/// Its counts are `omitempty`, so a zero is absent.
fn report_as_k3s(fleet: &Fleet, control_plane: &Value, updated: u64) {
    let status = json!({
        "observedGeneration": control_plane["metadata"]["generation"], "replicas": 1, "readyReplicas": 1,
        "updatedReplicas": (updated > 0).then_some(updated), "upToDateReplicas": null, "availableReplicas": null,
    });
    fleet.site.api.patch_status(control_plane, &status);
}

#[test]
fn a_k3s_control_plane_without_a_count_is_done_only_when_its_machine_is_replaced() {
    let fleet = with_control_plane("TestK3sControlPlane", true);
    let old = fleet.add_machine(&fleet.owners("c")[0], "c-old");
    report_as_k3s(&fleet, &fleet.owners("c")[0], 1);
    let control_plane = change_control_plane(&fleet, "TestK3sControlPlane");
    report_as_k3s(&fleet, &control_plane, 0);
    fleet.says("c", "1 machine is outdated");
    fleet.waits("b", "waits for wave 1");

    fleet.add_machine(&control_plane, "c-new");
    fleet.site.api.delete(&old);
    report_as_k3s(&fleet, &control_plane, 1);
    fleet.shows(["waiting", "rolling", "done"]);
}

#[test]
fn a_hosted_control_plane_is_watched_by_time_alone_and_status_says_so() {
    let fleet = with_control_plane("TestHostedControlPlane", false);
    let control_plane = change_control_plane(&fleet, "TestHostedControlPlane");
    // As Kamaji's provider does, it copies the counts of a Deployment that has not been touched yet.
    let mut ready = played_condition("Available", "True", Timestamp::now());
    ready["observedGeneration"] = control_plane["metadata"]["generation"].clone();
    let status = json!({"observedGeneration": null, "conditions": [ready]});
    fleet.site.api.patch_status(&control_plane, &status);
    fleet.says("c", "only time is being watched");
    fleet.waits("b", "waits for wave 1");

    fleet
        .site
        .annotate(&fleet.site.class(), keys::SOAK, Some("1s"));
    fleet.says("c", "done");
}

/// For a pool without Machines, Cluster API copies the up-to-date count from the spec and the available count from
/// the size. Only the Nodes and the deprecated counts come from the workload cluster.
fn report_as_pool(fleet: &Fleet, cluster: &str, nodes: &[&str], ready: usize) {
    let pool = fleet.owners(cluster).pop().unwrap();
    let references: Vec<_> = nodes
        .iter()
        .map(|it| json!({"name": it, "uid": it}))
        .collect();
    let ready = (ready > 0).then_some(ready);
    let status = json!({
        "observedGeneration": pool["metadata"]["generation"], "nodeRefs": references,
        "replicas": nodes.len(), "readyReplicas": nodes.len(), "availableReplicas": nodes.len(),
        "upToDateReplicas": pool["spec"]["replicas"],
        "deprecated": {"v1beta1": {"readyReplicas": ready, "availableReplicas": ready}},
    });
    fleet.site.api.patch_status(&pool, &status);
}

#[test]
fn a_pool_is_done_only_when_its_old_nodes_have_gone_and_the_new_ones_are_ready() {
    let fleet = Fleet::with(Site::new(), |topology| {
        topology["workers"] =
            json!({"machinePools": [{"class": "pool", "name": "mp-0", "replicas": 2}]});
    });
    report_as_pool(&fleet, "c", &["old-1", "old-2"], 2);
    let template = fleet.site.named("TestMachinePoolTemplate", "pool");
    fleet.site.api.patch(
        &template,
        &json!({"spec": {"template": {"spec": {"size": "large"}}}}),
    );
    fleet.says("c", "only time is being watched");
    fleet.waits("b", "waits for wave 1");

    report_as_pool(&fleet, "c", &["old-2", "new-1"], 1);
    fleet.says("c", "2 machines are outdated or not available");
    report_as_pool(&fleet, "c", &["new-1", "new-2"], 1);
    fleet.says("c", "1 machine is outdated or not available");
    fleet.waits("b", "waits for wave 1");
    report_as_pool(&fleet, "c", &["new-1", "new-2"], 2);
    fleet.shows(["waiting", "rolling", "done"]);
}
