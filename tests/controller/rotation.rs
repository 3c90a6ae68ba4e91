use serde_json::{Value, json};

use crate::support::*;

fn holders(site: &Site) -> [Value; 3] {
    [
        site.control_plane(),
        site.worker("md-0"),
        site.worker("md-1"),
    ]
}

fn rotate(site: &Site) {
    site.resize_machines("large");
    site.until("the templates rotate", || site.has_machines_of("large"));
    site.reconciled();
}

#[test]
fn with_azure_json_a_machine_edit_changes_each_spec_once_and_never_names_a_stale_secret() {
    let site = Site::new();
    site.add_patch(azure_json());
    let _controller = site.start_with_modules();
    site.provision();
    rotate(&site);

    site.assert_whole(OBJECTS);
    assert_eq!(
        holders(&site).map(|holder| holder["metadata"]["generation"].clone()),
        [2, 2, 2]
    );
    let applied = site.applied();
    let mut checked = 0;
    for body in &applied {
        let (machine, config) = match text(&body["kind"]) {
            CONTROL_PLANE => (
                &body["spec"]["machineTemplate"]["spec"],
                &body["spec"]["kubeadmConfigSpec"],
            ),
            DEPLOYMENT => {
                let machine = &body["spec"]["template"]["spec"];
                let bootstrap = applied
                    .iter()
                    .find(|it| machine["bootstrap"]["configRef"]["name"] == name(it))
                    .unwrap();
                (machine, &bootstrap["spec"]["template"]["spec"])
            }
            _ => continue,
        };
        let secret = format!("{}-azure-json", text(&machine["infrastructureRef"]["name"]));
        assert_eq!(config["files"][0]["contentFrom"]["secret"]["name"], secret);
        checked += 1;
    }
    assert_eq!(checked, 6);
}

#[test]
fn a_template_that_contains_its_own_name_rotates_once() {
    let site = Site::new();
    let resources = json!({"machineDeploymentClass": {"names": ["worker"]}});
    let selector = json!({"apiVersion": api_version(MACHINE_TEMPLATE), "kind": MACHINE_TEMPLATE, "matchResources": resources});
    let from = json!({"variable": "builtin.machineDeployment.infrastructureRef.name"});
    let own_name = json!({"op": "add", "path": "/spec/template/spec/tag", "valueFrom": from});
    site.add_patch(json!({"name": "own-name", "definitions": [{"selector": selector, "jsonPatches": [own_name]}]}));
    let controller = site.start();
    site.provision();
    rotate(&site);
    drop(controller);
    let _controller = site.start();
    site.reconciled();

    let worker = site.worker("md-0");
    assert_eq!(worker["metadata"]["generation"], 2);
    let template = site.follow(&worker["spec"]["template"]["spec"]["infrastructureRef"]);
    assert_eq!(template["spec"]["template"]["spec"]["tag"], name(&template));
    site.assert_whole(OBJECTS);
}

#[test]
fn old_templates_stay_until_their_machine_set_goes_and_stocks_finalizer_does_not_hold_it() {
    let (site, _controller) = Site::running();
    let set = site.add_machine_set(&site.worker("md-0"));
    rotate(&site);
    assert_eq!(site.objects().len(), OBJECTS + 2);
    site.follow(&set["spec"]["template"]["spec"]["infrastructureRef"]);

    site.api.delete(&set);
    site.until("the old templates go", || site.objects().len() == OBJECTS);
    assert_eq!(site.api.get(&set), None);
    site.assert_whole(OBJECTS);
}

#[test]
fn a_machine_set_that_no_watch_has_reported_still_keeps_its_templates() {
    let site = Site::new();
    let proxy = Proxy::to(site.api);
    let _controller = site.start_with(&proxy.kubeconfig);
    site.provision();
    proxy.silence_watches_of("/machinesets");
    let set = site.add_machine_set(&site.worker("md-0"));
    rotate(&site);
    assert_eq!(site.objects().len(), OBJECTS + 2);
    site.follow(&set["spec"]["template"]["spec"]["bootstrap"]["configRef"]);
}

#[test]
fn objects_that_only_carry_the_topologys_labels_are_never_deleted() {
    let (site, _controller) = Site::running();
    let mut copy = site.named(MACHINE_TEMPLATE, "copy");
    copy["metadata"]["labels"] = site.worker("md-0")["metadata"]["labels"].take();
    copy["metadata"]["ownerReferences"] = json!([site.cluster_as_owner()]);
    site.api.create(&copy);
    rotate(&site);
    assert_eq!(site.objects().len(), OBJECTS + 1);
    assert!(site.api.get(&copy).is_some());
}

#[test]
fn a_default_that_a_provider_adds_later_rotates_nothing() {
    let (site, controller) = Site::running();
    let generations = site.generations();
    let changes = site.changes();
    drop(controller);
    let _webhook = Webhook::start(&site, |request| {
        if request["kind"]["kind"] == MACHINE_TEMPLATE {
            Ok(json!([{"op": "add", "path": "/spec/template/spec/disk", "value": "ssd"}]))
        } else {
            Ok(json!([]))
        }
    });
    let _controller = site.start();
    site.reconciled();
    assert_eq!((site.generations(), site.changes()), (generations, changes));
}

#[test]
fn a_change_to_a_templates_labels_is_made_in_place() {
    let (site, _controller) = Site::running();
    let before = site.generations();
    site.api.patch(
        &site.named(MACHINE_TEMPLATE, "machine"),
        &json!({"metadata": {"labels": {"team": "a"}}}),
    );
    site.until("the label arrives", || {
        site.list(MACHINE_TEMPLATE)
            .iter()
            .all(|it| it["metadata"]["labels"]["team"] == "a")
    });
    site.reconciled();
    assert_eq!(site.generations(), before);
}

#[test]
fn an_old_template_stays_if_a_class_names_it_that_no_cache_has_seen() {
    let site = Site::new();
    let proxy = Proxy::to(site.api);
    let _controller = site.start_with(&proxy.kubeconfig);
    site.provision();
    let machine_of =
        |worker| site.worker(worker)["spec"]["template"]["spec"]["infrastructureRef"].take();
    let named = machine_of("md-0");
    let unnamed = machine_of("md-1");

    proxy.silence_watches_of("clusterclasses");
    let mut class = site.named("ClusterClass", "borrower");
    class["spec"] = site.class()["spec"].take();
    class["spec"]["workers"]["machineDeployments"][0]["infrastructure"]["templateRef"]["name"] =
        named["name"].clone();
    site.api.create(&class);
    site.resize_machines("large");
    let exists = |reference: &Value| {
        let template = site.named(MACHINE_TEMPLATE, text(&reference["name"]));
        site.api.get(&template).is_some()
    };
    site.until("the other old template is deleted", || !exists(&unnamed));
    site.reconciled();
    assert!(exists(&named));
}
