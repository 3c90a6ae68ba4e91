use capi_testkit::{eventually, module, yaml_objects};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_class_gets_its_modules_variables_and_owns_its_templates() {
    let site = Site::new();
    let settings = json!({"module": "node_settings.wasm"});
    let external = json!({"generatePatchesExtension": "generate.wasm", "discoverVariablesExtension": "discover.wasm", "settings": settings});
    site.add_patch(json!({"name": "nodes", "external": external}));
    let _controller = site.start_with_modules();
    site.until("the class is reconciled", || {
        site.class()["status"]["observedGeneration"] == 2
    });

    let class = site.class();
    let from = |origin: &str| {
        items(&class["status"]["variables"])
            .iter()
            .filter(|it| it["definitions"][0]["from"] == origin)
            .count()
    };
    assert!(
        from("inline") == 1 && from("nodes") > 0,
        "{}",
        class["status"]
    );
    let statuses = ["VariablesReady", "RefVersionsUpToDate", "Paused"]
        .map(|kind| condition(&class, kind)["status"].take());
    assert_eq!(statuses, ["True", "True", "False"]);
    let owner = json!({"apiVersion": keys::API_VERSION, "kind": "ClusterClass", "name": "demo", "uid": class["metadata"]["uid"]});
    for (kind, name) in [
        (MACHINE_TEMPLATE, "machine"),
        ("KubeadmConfigTemplate", "worker"),
        ("TestClusterTemplate", "cluster"),
    ] {
        assert_eq!(
            site.get(kind, name)["metadata"]["ownerReferences"],
            json!([owner])
        );
    }

    let mut patches = class["spec"]["patches"].clone();
    patches[2]["external"]["settings"]["module"] = json!("absent.wasm");
    site.api
        .patch(&class, &json!({"spec": {"patches": patches}}));
    site.until("discovery fails", || {
        condition(&site.class(), "VariablesReady")["status"] == "False"
    });
    assert_has(
        text(&condition(&site.class(), "VariablesReady")["message"]),
        &["nodes", "absent.wasm"],
    );
    for kept in ["variables", "observedGeneration"] {
        assert_eq!(site.class()["status"][kept], class["status"][kept]);
    }
}

#[test]
fn a_cluster_waits_for_its_class_its_template_and_its_module_config_map() {
    let site = Site::empty();
    let _controller = site.start();
    let fails_with = |words: &str| {
        site.until(words, || {
            site.reports("ReconcileFailed")
                .is_some_and(|why| why.contains(words))
        })
    };
    site.add_cluster();
    fails_with(&format!(
        "ClusterClass {}/demo does not exist",
        site.namespace
    ));

    let bytes = std::fs::read(module("azure_json")).unwrap();
    let config_map = json!(
        capi_modules::config_map::pack(&bytes, None, "azure", &site.namespace, false).unwrap()
    );
    let mut patch = azure_json();
    let reference = format!("configmap://{}/{}", site.namespace, name(&config_map));
    patch["external"]["settings"] =
        json!({"module": reference, "sha256": capi_sandbox::digest(&bytes)});
    let mut objects = yaml_objects(include_str!("fixtures/class.yaml"));
    for object in &mut objects {
        object["metadata"]["namespace"] = json!(site.namespace);
    }
    objects.last_mut().unwrap()["spec"]["patches"][1] = patch;
    for object in &objects[1..] {
        site.api.create(object);
    }
    fails_with(&format!(
        "TestClusterTemplate {}/cluster does not exist",
        site.namespace
    ));

    site.api.create(&objects[0]);
    fails_with("no such ConfigMap");
    assert_eq!(site.objects(), [] as [Value; 0]);
    site.api.create(&config_map);
    eventually("the Cluster is reconciled", || {
        site.reports("ReconcileSucceeded")
    });
    assert_has(&site.control_plane().to_string(), &["azure.json"]);
}

#[test]
fn an_edit_to_a_paused_class_waits_until_it_is_resumed() {
    let (site, _controller) = Site::running();
    site.until("the class is reconciled", || {
        site.class()["status"]["observedGeneration"] == 1
    });
    site.annotate(&site.class(), "cluster.x-k8s.io/paused", Some(""));
    site.api.patch(
        &site.class(),
        &json!({"spec": {"controlPlane": {"metadata": {"labels": {"tier": "gold"}}}}}),
    );
    site.settles_as("ClusterClassNotReconciled");
    assert_eq!(site.control_plane()["metadata"]["labels"].get("tier"), None);

    site.annotate(&site.class(), "cluster.x-k8s.io/paused", None);
    site.until("the label arrives", || {
        site.control_plane()["metadata"]["labels"]["tier"] == "gold"
    });
}

#[test]
fn a_class_in_another_namespace_is_followed_but_not_written() {
    let library = Site::new();
    let site = Site::empty();
    let mut cluster = site.new_cluster();
    cluster["spec"]["topology"]["classRef"]["namespace"] = json!(library.namespace);
    site.api.create(&cluster);
    let _controller = site.start();
    site.reconciled();
    library.resize_machines("large");
    site.until("the templates rotate", || site.has_machines_of("large"));
    assert_eq!(site.api.writes(&library.namespace), [] as [Value; 0]);
}
