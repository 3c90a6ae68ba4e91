//! Crashes, lost answers, stale caches and outages.

use capi_testkit::{ApiServer, Audit, Process};
use serde_json::json;

use crate::support::*;

/// Kills the controller after every single write until `is_done`, and returns how often.
fn kill_after_each_write(site: &Site, proxy: &Proxy, is_done: impl Fn() -> bool) -> usize {
    for kills in 0.. {
        proxy.mend();
        proxy.cut_after_write_to("cluster.x-k8s.io/");
        let mut controller = site.start_with(&proxy.kubeconfig);
        controller.wait_until("it writes", |_| (proxy.is_cut() || is_done()).then_some(()));
        if !proxy.is_cut() {
            return kills;
        }
        drop(controller);
        site.finish_control_plane();
    }
    unreachable!("the range is endless")
}

#[test]
fn killed_after_every_write_of_a_creation_and_a_rotation_it_leaves_no_duplicate_or_orphan() {
    let site = Site::new();
    let proxy = Proxy::to(site.api);
    site.add_cluster();
    assert!(
        kill_after_each_write(&site, &proxy, || site
            .reports("ReconcileSucceeded")
            .is_some())
            > OBJECTS + 2
    );
    site.assert_whole(OBJECTS);

    site.resize_machines("large");
    site.nudge();
    // Five templates come and five go, and their three holders change.
    assert!(
        kill_after_each_write(&site, &proxy, || site
            .reports("ReconcileSucceeded")
            .is_some())
            >= 13
    );
    site.assert_whole(OBJECTS);
    assert!(site.has_machines_of("large"));
    assert!(
        site.workers()
            .iter()
            .chain([&site.control_plane()])
            .all(|holder| holder["metadata"]["generation"] == 2)
    );
}

/// Leaves an infrastructure cluster and a control plane to which nothing refers.
fn crash_before_the_references(site: &Site) {
    let proxy = Proxy::to(site.api);
    proxy.cut_after_write_to("/kubeadmcontrolplanes/");
    site.add_cluster();
    site.start_with(&proxy.kubeconfig)
        .wait_until("it makes the control plane", |_| {
            proxy.is_cut().then_some(())
        });
    assert_eq!(
        (
            site.objects().len(),
            site.cluster()["spec"].get("infrastructureRef")
        ),
        (3, None)
    );
}

#[test]
fn a_cluster_that_is_deleted_before_its_references_were_set_takes_its_objects_along() {
    let site = Site::new();
    crash_before_the_references(&site);
    let owner = site.cluster_as_owner();
    site.api.delete(&site.cluster());
    let _controller = site.start();
    site.until("the Cluster goes", || site.list("Cluster").is_empty());
    assert_eq!(
        (site.list("TestCluster"), site.list(CONTROL_PLANE)),
        (vec![], vec![])
    );
    // A template can be left to the garbage collector, which this API server lacks.
    assert!(
        site.objects()
            .iter()
            .all(|object| object["metadata"]["ownerReferences"] == json!([owner]))
    );
}

#[test]
fn an_interrupted_attempt_whose_name_is_no_longer_wanted_is_removed() {
    let site = Site::new();
    crash_before_the_references(&site);
    let naming = json!({"naming": {"template": "renamed-{{ .random }}"}});
    site.api.patch(
        &site.class(),
        &json!({"spec": {"infrastructure": naming, "controlPlane": naming}}),
    );
    let _controller = site.start();
    site.reconciled();
    assert!(name(&site.control_plane()).starts_with("renamed-"));
    site.assert_whole(OBJECTS);
}

#[test]
fn with_a_silent_watch_and_a_lost_answer_a_deployment_is_made_once_and_rotated_once() {
    let site = Site::new();
    let proxy = Proxy::to(site.api);
    proxy.silence_watches_of("/machinedeployments");
    let _controller = site.start_with(&proxy.kubeconfig);
    site.provision();
    assert_eq!(site.applies(), OBJECTS + 2);

    proxy.cut_after_write_to("/machinedeployments/");
    site.resize_machines("large");
    site.until("the answer is lost", || proxy.is_cut());
    // Once a template is taken up it is no attempt any more, and a plan from the stale cache would pick a new name.
    let worker = site.worker("md-0");
    let owner = json!({"apiVersion": keys::API_VERSION, "kind": DEPLOYMENT, "name": name(&worker), "uid": worker["metadata"]["uid"]});
    let template = site.follow(&worker["spec"]["template"]["spec"]["infrastructureRef"]);
    site.api.patch(
        &template,
        &json!({"metadata": {"ownerReferences": [site.cluster_as_owner(), owner]}}),
    );
    proxy.mend();

    site.reconciled();
    assert_eq!(site.worker("md-0")["spec"], worker["spec"]);
    assert!(site.has_machines_of("large"));
    site.assert_whole(OBJECTS);
}

#[test]
fn when_the_api_server_restarts_in_a_creation_and_in_a_rotation_the_same_process_converges() {
    let api = ApiServer::start(Audit::Off);
    install_providers(&api);
    register_idle_webhooks(&api);
    let site = Site::on(&api);
    let proxy = Proxy::to(&api);
    site.add_class();
    let _controller = Process::start(site.command(&proxy.kubeconfig).arg("--cluster-api=1.13"));
    let restart_at_the_cut = || {
        site.until("the write is made", || proxy.is_cut());
        api.restart();
        proxy.mend();
        site.finish_control_plane();
        site.reconciled();
        site.assert_whole(OBJECTS);
    };

    proxy.cut_after_write_to("/kubeadmcontrolplanes/");
    site.add_cluster();
    restart_at_the_cut();
    proxy.cut_after_write_to("/machinedeployments/");
    site.resize_machines("large");
    restart_at_the_cut();
    assert!(site.has_machines_of("large"));
    assert!(
        site.workers()
            .iter()
            .all(|worker| worker["metadata"]["generation"] == 2)
    );
}
