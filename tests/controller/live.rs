//! The read-only view behind `host plan --live`.

use capi_management::{Live, kube_client, wait};
use capi_testkit::{ApiServer, Audit};
use capi_topology::{Comparer, Key, Objects};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use crate::support::*;

fn live(site: &Site) -> Live {
    let client = wait(async {
        let kubeconfig = Kubeconfig::read_from(site.api.kubeconfig()).unwrap();
        let config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        kube_client(config.unwrap()).await.unwrap()
    });
    Live::new(client, Some(site.namespace.clone()))
}

fn machine_template(site: &Site, name: &str, spec: Value) -> Value {
    let mut template = site.named(MACHINE_TEMPLATE, name);
    template["spec"] = spec;
    template
}

#[test]
fn a_kind_is_listed_once_page_by_page_at_its_contracts_version() {
    let site = Site::empty();
    let templates: Vec<_> = (0..501)
        .map(|index| {
            site.api
                .create(&site.named(MACHINE_TEMPLATE, &format!("t{index}")))
        })
        .collect();
    let live = live(&site);
    for template in &templates {
        assert_eq!(
            live.get(&Key::of(template), None).unwrap().unwrap()["metadata"]["uid"],
            template["metadata"]["uid"]
        );
    }
    assert_eq!(
        live.get(
            &Key::of(&site.named(MACHINE_TEMPLATE, "absent")),
            Some("v1beta2")
        ),
        Ok(None)
    );

    let requests = || {
        site.api
            .audit()
            .iter()
            .filter(|event| event["objectRef"]["namespace"] == site.namespace)
            .count()
    };
    site.until("the requests are logged", || requests() >= 2);
    assert_eq!(requests(), 2);
}

#[test]
fn an_unknown_kind_or_version_is_an_error_but_a_missing_pool_crd_means_no_pools() {
    let api = ApiServer::start(Audit::Off);
    let site = Site::on(&api);
    let crd = capi_testkit::named(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        "machinepools.cluster.x-k8s.io",
    );
    api.delete(&crd);
    site.until("the CRD is gone", || api.get(&crd).is_none());
    let live = live(&site);
    let cluster = Key::of(&site.new_cluster());
    assert_eq!(live.of_cluster("MachinePool", &cluster), Ok(vec![]));
    for version in [None, Some("v1beta2")] {
        let unknown = live
            .get(&Key::of(&site.named(MACHINE_TEMPLATE, "any")), version)
            .unwrap_err();
        assert_has(&unknown.0, &["does not serve", MACHINE_TEMPLATE]);
    }
    assert_has(
        &live.get(&cluster, Some("v9")).unwrap_err().0,
        &["does not serve", "v9"],
    );

    api.stop();
    assert_has(
        &live.of_cluster(DEPLOYMENT, &cluster).unwrap_err().0,
        &["cannot list", DEPLOYMENT],
    );
}

#[test]
fn clusters_are_those_with_a_topology() {
    let site = Site::empty();
    for name in ["a", "b"] {
        let mut cluster = site.new_cluster();
        cluster["metadata"]["name"] = json!(name);
        site.api.create(&cluster);
    }
    let mut unmanaged = site.named("Cluster", "c");
    unmanaged["spec"] = json!({"paused": true});
    site.api.create(&unmanaged);
    assert_eq!(
        live(&site)
            .clusters()
            .unwrap()
            .iter()
            .map(|it| name(it))
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[test]
fn a_dry_run_shows_our_removals_but_no_defaults_or_others_fields_and_passes_objections_on() {
    let site = Site::empty();
    let applied = machine_template(&site, "t", json!({"size": "small", "zone": "a"}));
    site.api.apply_as("capi-topology", &applied);
    let current = site
        .api
        .patch(&applied, &json!({"spec": {"image": "the provider's"}}));
    let _webhook = Webhook::start(&site, |request| match &request["object"] {
        object
            if object["metadata"]["annotations"]
                .get("topology.cluster.x-k8s.io/dry-run")
                .is_none() =>
        {
            Err("immutable")
        }
        object if object["spec"]["size"] == "absurd" => Err("no such size"),
        _ => Ok(json!([{"op": "add", "path": "/spec/disk", "value": "ssd"}])),
    });
    let live = live(&site);
    let comparer = live.dry_run();

    assert_eq!(comparer.compare(&current, &applied), Ok(None));
    let removal = comparer
        .compare(
            &current,
            &machine_template(&site, "t", json!({"size": "small"})),
        )
        .unwrap()
        .unwrap();
    let kept = json!({"size": "small", "image": "the provider's", "disk": "ssd"});
    assert_eq!(
        (removal.before["spec"]["zone"].clone(), removal.after),
        (json!("a"), json!({"spec": kept}))
    );

    let absurd = |name| machine_template(&site, name, json!({"size": "absurd"}));
    assert_has(
        &comparer.compare(&current, &absurd("t")).unwrap_err().0,
        &["no such size"],
    );
    assert_has(
        &comparer.check_create(&absurd("new")).unwrap_err().0,
        &["no such size"],
    );
    assert_eq!(
        comparer.check_create(&machine_template(&site, "new", json!({}))),
        Ok(())
    );
    assert_eq!(site.list(MACHINE_TEMPLATE), [current]);
}
