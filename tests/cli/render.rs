use capi_testkit::yaml_objects;
use serde_json::{Value, json};

use crate::session::{CLASS, CLUSTER, Session, assert_has, class_with_guest, cluster, edit};

pub(crate) const RENDER: &str = "render -f class.yaml -f cluster.yaml";

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects
        .iter()
        .find(|object| object["kind"] == kind)
        .unwrap()
}

#[test]
fn the_module_puts_each_machine_templates_secret_into_its_kubeadm_config() {
    let objects = yaml_objects(&Session::new().run(RENDER).quiet());
    let secret = |reference: &Value| {
        json!(format!(
            "{}-azure-json",
            reference["infrastructureRef"]["name"].as_str().unwrap()
        ))
    };
    let plane = &of_kind(&objects, "KubeadmControlPlane")["spec"];
    assert_eq!(
        plane["kubeadmConfigSpec"]["files"][0]["contentFrom"]["secret"]["name"],
        secret(&plane["machineTemplate"]["spec"])
    );
    let files = &of_kind(&objects, "KubeadmConfigTemplate")["spec"]["template"]["spec"]["files"];
    assert_eq!(
        files[0]["contentFrom"]["secret"]["name"],
        secret(&of_kind(&objects, "MachineDeployment")["spec"]["template"]["spec"])
    );
}

#[test]
fn yaml_and_json_hold_the_same_objects_and_every_run_the_same_bytes() {
    let session = Session::new().with("cluster.yaml", cluster("b", "") + &cluster("a", ""));
    let yaml = session.run(RENDER).quiet();
    assert_eq!(
        session.run(&format!("{RENDER} -o json")).json(),
        json!({"apiVersion": "v1", "kind": "List", "items": yaml_objects(&yaml)})
    );
    assert_eq!(
        session
            .run("render -f cluster.yaml -f class.yaml --no-cache")
            .quiet(),
        yaml
    );
    assert_eq!(yaml_objects(&yaml).len(), 14);
}

#[test]
fn rendering_beside_its_own_output_changes_nothing() {
    let session = Session::new();
    let first = session.run(RENDER).quiet();
    session.write("state.yaml", &first);
    assert_eq!(
        session.run("render -f class.yaml -f state.yaml").quiet(),
        first
    );
}

#[test]
fn the_tree_shows_each_object_its_patches_and_the_endpoint() {
    let session = Session::new().with(
        "cluster.yaml",
        edit(
            CLUSTER,
            "spec:\n",
            "spec:\n  controlPlaneEndpoint: {host: api, port: 6443}\n",
        ),
    );
    let tree = session.run(&format!("{RENDER} -o tree")).quiet();
    assert_has(
        &tree,
        &[
            "Cluster default/shop",
            "endpoint: api:6443, from the Cluster",
            "3 replicas; patched by azure-json",
            "└─ deployment web",
        ],
    );
}

#[test]
fn errors_in_the_class_and_in_several_clusters_come_in_one_run_each_with_its_line() {
    let clusters = cluster("a", "    variables: [{name: workerSise, value: x}]")
        + &edit(&cluster("b", ""), "replicas: 5", "replica: 5");
    let session = Session::new()
        .with(
            "class.yaml",
            edit(CLASS, "variable: workerSize", "variable: size"),
        )
        .with("cluster.yaml", clusters);
    let run = session.run(RENDER);
    run.assert_refused(&[
        "class.yaml:54:",
        "variable: size",
        "cluster.yaml:18:",
        "did you mean \"workerSize\"?",
        "did you mean \"replicas\"?",
    ]);
    assert_eq!(run.stderr.matches("error: ").count(), 3, "{}", run.stderr);
}

#[test]
fn a_problem_that_many_clusters_share_is_told_once_with_their_names() {
    let clusters: String = (0..20).map(|n| cluster(&format!("c{n:02}"), "")).collect();
    let run = Session::new()
        .with("class.yaml", edit(CLASS, "spec/vmSize", "spec/vmSise"))
        .with("cluster.yaml", clusters)
        .run(RENDER);
    run.assert_refused(&["did you mean \"vmSize\"?", "default/c00", "and 14 more"]);
    assert_eq!(run.stderr.matches("error: ").count(), 1);
}

#[test]
fn an_error_in_a_v1beta1_cluster_points_at_the_field_as_it_was_written() {
    let old = edit(
        &edit(CLUSTER, "v1beta2", "v1beta1"),
        "classRef:\n      name: azure",
        "class: azure",
    );
    let session = Session::new();
    let new = session.run(RENDER).quiet();
    session.write("cluster.yaml", &old);
    assert_eq!(session.run(RENDER).quiet(), new);
    session.write("cluster.yaml", edit(&old, "class: azure", "class: azur"));
    session.run(RENDER).assert_refused(&[
        "cluster.yaml:7:",
        "class: azur",
        "did you mean \"azure\"?",
    ]);
}

#[test]
fn validate_warn_drops_an_unknown_field_and_fail_on_warning_then_exits_3() {
    let session = Session::new().with("cluster.yaml", cluster("shop", "    colour: red"));
    session.run(RENDER).assert_refused(&["colour"]);
    assert_eq!(
        session.run(&format!("{RENDER} --validate=warn")).ok(),
        Session::new()
            .run(&format!("{RENDER} --fail-on warning"))
            .quiet()
    );
    let run = session.run(&format!("{RENDER} --validate=warn --fail-on warning"));
    assert!(
        run.code == 3 && run.stderr.starts_with("warning: ") && !run.stdout.is_empty(),
        "{run:?}"
    );
}

#[test]
fn a_failing_module_is_named_with_its_log_and_no_cluster_is_printed() {
    let session = Session::new().with(
        "class.yaml",
        class_with_guest("do: 'print,loop', text: \"so far \\e[2J\""),
    );
    let run = session.run(&format!("{RENDER} --max-fuel 1000000"));
    run.assert_refused(&[
        "patch \"azure-json\"",
        "test_guest.wasm",
        "--max-fuel",
        "so far",
    ]);
    assert!(!run.stderr.contains('\x1b'));
}

#[test]
fn variables_that_a_module_declares_are_defaulted_and_validated() {
    let declared = r#"[{"name":"zones","required":false,"schema":{"openAPIV3Schema":{"type":"integer","default":2,"maximum":3}}}]"#;
    let class = edit(
        &class_with_guest(&format!("variables: '{declared}'")),
        "external:\n",
        "external:\n      discoverVariablesExtension: discover.wasm\n",
    );
    let session = Session::new().with("class.yaml", class);
    assert_eq!(
        yaml_objects(&session.run(RENDER).quiet())[0]["spec"]["topology"]["variables"][1],
        json!({"name": "zones", "value": 2})
    );
    session
        .with(
            "cluster.yaml",
            cluster("shop", "    variables: [{name: zones, value: 4}]"),
        )
        .run(RENDER)
        .assert_refused(&["zones", "at most 3"]);
}

#[test]
fn a_patch_can_be_swapped_or_skipped_but_only_by_a_name_that_exists() {
    let session = Session::new();
    let swapped = session
        .run(&format!("{RENDER} --module azure-json=test_guest.wasm"))
        .quiet();
    assert!(!swapped.contains("azure.json"));
    let skipped = session.run(&format!("{RENDER} --skip-patch azure-json"));
    assert_has(&skipped.stderr, &["incomplete"]);
    assert_eq!(skipped.ok(), swapped);
    session
        .run(&format!("{RENDER} --module azure-jsno=test_guest.wasm"))
        .assert_refused(&["did you mean \"azure-json\"?"]);
}
