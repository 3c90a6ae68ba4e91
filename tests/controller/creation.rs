use capi_testkit::Process;
use serde_json::json;

use crate::support::*;

#[test]
fn a_new_cluster_gets_its_objects_with_stock_labels_owners_and_manager() {
    let (site, _controller) = Site::running();
    site.assert_whole(OBJECTS);
    for object in site.objects() {
        let metadata = &object["metadata"];
        assert_eq!(metadata["labels"][keys::CLUSTER_NAME], "demo");
        let is_ours = |entry: &serde_json::Value| {
            entry["manager"] == "capi-topology" && entry["operation"] == "Apply"
        };
        assert!(
            items(&metadata["managedFields"]).iter().any(is_ours),
            "{object}"
        );
        // Cluster API's other controllers set the owners of the rest.
        let is_owned =
            text(&object["kind"]).ends_with("Template") || object["kind"] == "MachineHealthCheck";
        assert_eq!(
            metadata["ownerReferences"],
            json!(is_owned.then(|| [site.cluster_as_owner()])),
            "{object}"
        );
    }
    let cluster = site.cluster();
    assert_eq!(
        cluster["metadata"]["labels"],
        json!({keys::CLUSTER_NAME: "demo", keys::OWNED: ""})
    );
    assert_eq!(
        cluster["metadata"]["annotations"],
        json!({keys::UPGRADE_STEP: "", keys::PENDING_HOOKS: "AfterControlPlaneInitialized"})
    );
    assert_eq!(condition(&cluster, "TopologyReconciled")["status"], "True");
    assert_eq!(
        cluster["status"]["deprecated"]["v1beta1"]["conditions"][0]["status"],
        "True"
    );
    let events = site.list("Event");
    assert_eq!(
        events
            .iter()
            .filter(|event| event["reason"] == "TopologyCreate")
            .count(),
        OBJECTS
    );
}

#[test]
fn creation_costs_one_apply_an_object_and_neither_rest_nor_a_restart_any() {
    let (site, controller) = Site::running();
    // Two for the Cluster: its finalizer, and then its references.
    assert_eq!(site.applies(), OBJECTS + 2);
    site.api
        .patch_status(&site.worker("md-0"), &json!({"replicas": 2}));
    site.reconciled();
    assert_eq!(site.applies(), OBJECTS + 2);

    drop(controller);
    let changes = site.changes();
    let _controller = site.start();
    site.reconciled();
    site.reconciled();
    assert_eq!(site.applies(), OBJECTS + 2);
    assert_eq!(site.changes(), changes);
}

#[test]
fn a_default_is_stored_so_a_new_one_changes_no_existing_cluster() {
    let (site, _controller) = Site::running();
    assert_eq!(
        site.cluster()["spec"]["topology"]["variables"],
        json!([{"name": "region", "value": "north"}])
    );

    let mut variables = site.class()["spec"]["variables"].take();
    variables[0]["schema"]["openAPIV3Schema"]["default"] = json!("south");
    site.api
        .patch(&site.class(), &json!({"spec": {"variables": variables}}));
    site.until("the class is reconciled", || {
        site.class()["status"]["observedGeneration"] == 2
    });
    site.reconciled();
    assert_eq!(site.infrastructure()["spec"]["region"], "north");
}

#[test]
fn a_name_that_another_object_has_is_passed_over() {
    let site = Site::new();
    site.add_cluster();
    let mut render = host();
    let fixtures = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/controller/fixtures"
    );
    let rendered = render
        .args(["render", "-o=json", "-n", &site.namespace, "-f", fixtures])
        .output()
        .unwrap();
    let rendered: serde_json::Value = serde_json::from_slice(&rendered.stdout).unwrap();
    let name_of = |kind: &str| {
        name(
            items(&rendered["items"])
                .iter()
                .find(|object| object["kind"] == kind)
                .unwrap(),
        )
    };
    let squatter = site
        .api
        .create(&site.named("TestCluster", name_of("TestCluster")));

    let _controller = site.start();
    site.reconciled();
    site.assert_whole(OBJECTS);
    assert_eq!(name(&site.control_plane()), name_of(CONTROL_PLANE));
    assert_eq!(site.api.get(&squatter), Some(squatter));
}

#[test]
fn release_1_14_copies_template_metadata_that_patches_set_and_leaves_no_blank_upgrade_step() {
    let site = Site::new();
    let selector = json!({"apiVersion": api_version("TestCluster"), "kind": "TestClusterTemplate", "matchResources": {"infrastructureCluster": true}});
    let label =
        json!({"op": "add", "path": "/spec/template/metadata", "value": {"labels": {"team": "a"}}});
    site.add_patch(
        json!({"name": "label", "definitions": [{"selector": selector, "jsonPatches": [label]}]}),
    );
    let old = site.start();
    site.provision();
    assert_eq!(
        site.infrastructure()["metadata"]["labels"].get("team"),
        None
    );

    drop(old);
    let _new = Process::start(
        site.command(&site.api.kubeconfig())
            .args(["--cluster-api=1.14", "--no-leader-election"]),
    );
    site.reconciled();
    assert_eq!(site.infrastructure()["metadata"]["labels"]["team"], "a");
    assert_eq!(
        site.cluster()["metadata"]["annotations"].get(keys::UPGRADE_STEP),
        None
    );
}
