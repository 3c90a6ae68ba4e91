use capi_testkit::{ApiServer, Audit, Process, eventually, provider_crds};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) const OLD: &str = "v1.33.1";
pub(crate) const NEW: &str = "v1.34.0";

/// The control plane's, and then the workers' in the order of their names.
pub(crate) fn versions(site: &Site) -> Vec<Value> {
    let workers = site
        .workers()
        .into_iter()
        .map(|mut worker| worker["spec"]["template"]["spec"]["version"].take());
    [site.control_plane()["spec"]["version"].take()]
        .into_iter()
        .chain(workers)
        .collect()
}

#[track_caller]
pub(crate) fn stops_at(site: &Site, expected: &[&str]) -> String {
    site.until(&format!("the versions are {expected:?}"), || {
        versions(site) == expected
    });
    let message = site.settles_as("ClusterUpgrading");
    assert_eq!(versions(site), expected);
    message
}

pub(crate) fn step(site: &Site) -> Value {
    site.cluster()["metadata"]["annotations"][keys::UPGRADE_STEP].take()
}

#[test]
fn an_upgrade_takes_the_control_plane_first_and_then_each_worker_once() {
    let (site, _controller) = Site::running();
    site.edit_topology(json!({"workers": {"machinePools": [{"class": "pool", "name": "mp-0"}]}}));
    site.reconciled();
    site.play_providers();

    site.edit_topology(json!({"version": NEW}));
    assert_has(
        &stops_at(&site, &[NEW, OLD, OLD, OLD]),
        &[NEW, "control plane is upgrading", "deployment md-0 waits"],
    );
    assert_eq!(step(&site), NEW);
    site.resize_machines("large");
    site.until("the control plane takes the size", || {
        site.control_plane()["metadata"]["generation"] == 3
    });

    site.finish_control_plane();
    assert_has(
        &stops_at(&site, &[NEW, NEW, OLD, NEW]),
        &["deployment md-1 waits", "concurrency"],
    );
    site.finish_worker(&site.worker("md-0"));
    stops_at(&site, &[NEW; 4]);
    assert_eq!(step(&site), NEW);

    site.play_providers();
    site.reconciled();
    assert_eq!(step(&site), "");
    assert!(site.has_machines_of("large"));
    assert!(
        site.workers()
            .iter()
            .all(|worker| worker["metadata"]["generation"] == 2)
    );
}

#[test]
fn the_before_upgrade_annotation_blocks_an_upgrade_until_it_is_removed() {
    let (site, _controller) = Site::running();
    let hook = format!("{}/backup", keys::BEFORE_UPGRADE_PREFIX);
    site.annotate(&site.cluster(), &hook, Some(""));
    site.edit_topology(json!({"version": NEW}));
    assert_has(&stops_at(&site, &[OLD; 3]), &[&hook]);
    assert_eq!(step(&site), "");

    site.annotate(&site.cluster(), &hook, None);
    stops_at(&site, &[NEW, OLD, OLD]);
}

#[test]
fn a_deferred_deployment_keeps_its_version_and_the_condition_says_so() {
    let (site, _controller) = Site::running();
    let deferred = json!({"class": "worker", "name": "md-1", "metadata": {"annotations": {keys::DEFER_UPGRADE: ""}}});
    site.edit_topology(
        json!({"version": NEW, "workers": {"machineDeployments": [{"class": "worker", "name": "md-0"}, deferred]}}),
    );
    site.until("only the deferred one is left", || {
        site.play_providers();
        site.reports("MachineDeploymentsUpgradeDeferred").is_some()
    });
    assert_eq!(versions(&site), [NEW, NEW, OLD]);
}

#[test]
fn under_release_1_14_the_status_lists_the_version_that_workers_still_need() {
    // `CAPI_CRDS` may name the CRDs of 1.13, which drop the field.
    let api = ApiServer::start(Audit::Off);
    let [crd, _] = provider_crds(keys::API_VERSION, "Cluster", "v1beta2");
    api.delete(&crd);
    eventually("the CRD is gone", || api.get(&crd).is_none().then_some(()));
    api.install_crds(&[crd]);
    install_providers(&api);
    register_idle_webhooks(&api);
    let site = Site::on(&api);
    site.add_class();
    let _controller = Process::start(
        site.command(&api.kubeconfig())
            .args(["--cluster-api=1.14", "--no-leader-election"]),
    );
    site.provision();
    let plans = || {
        ["controlPlane", "workers"].map(|part| site.cluster()["status"][part]["upgradePlan"].take())
    };

    site.edit_topology(json!({"version": NEW}));
    stops_at(&site, &[NEW, OLD, OLD]);
    assert_eq!(plans(), [Value::Null, json!([{"version": NEW}])]);
    site.until("the upgrade ends", || {
        site.play_providers();
        site.reports("ReconcileSucceeded").is_some()
    });
    assert_eq!((plans(), step(&site)), Default::default());
}
