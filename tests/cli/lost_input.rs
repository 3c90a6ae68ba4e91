//! Input that would have no effect is refused or warned of.

use serde_json::json;

use crate::session::{CLASS, CLUSTER, Session, assert_has, cluster, edit};

const PLAN: &str = "plan --from class.yaml --from cluster.yaml -f new.yaml";
const EMPTY_LIST: &str = "{apiVersion: v1, kind: List, items: []}";

fn with_metadata(object: &str, lines: &str) -> String {
    object.replacen("metadata:\n", &format!("metadata:\n  {lines}\n"), 1)
}

#[test]
fn a_path_or_pipe_without_an_object_is_an_error_even_beside_others() {
    for nothing in ["", "\n", "---\n# a comment\n---\n", "null", EMPTY_LIST] {
        let session = Session::new()
            .with("new.yaml", nothing)
            .with("folder/a.yaml", nothing);
        session
            .run(PLAN)
            .assert_refused(&["new.yaml holds no Kubernetes object"]);
        session
            .run("check -f class.yaml -f folder")
            .assert_refused(&["folder holds no Kubernetes object"]);
        session
            .run_with_stdin("render -f class.yaml -f cluster.yaml -f -", nothing)
            .assert_refused(&["stdin holds no Kubernetes object"]);
    }
}

#[test]
fn an_empty_file_in_a_full_folder_is_fine_and_an_empty_old_side_must_be_a_list() {
    let session = Session::new()
        .with("empty.yaml", "")
        .with("old/list.yaml", EMPTY_LIST);
    session.run("render -f .").quiet();
    session
        .run("plan -f . --from empty.yaml")
        .assert_refused(&["empty.yaml holds no Kubernetes object"]);
    assert_has(&session.run("plan -f . --from old").ok(), &["8 added"]);
}

#[test]
fn a_near_miss_of_a_group_or_kind_is_refused() {
    let api_version = |to| edit(CLUSTER, "cluster.x-k8s.io/v1beta2", to);
    let object = |api_version: &str, kind: &str| {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}).to_string()
    };
    let ours = "did you mean \"cluster.x-k8s.io/v1beta2\"?";
    let slips = [
        (api_version("cluster.k8s.io/v1beta2"), ours),
        (api_version("cluster.x-k8s.io"), ours),
        (api_version("v1beta2"), ours),
        (api_version("capi.example.com/v1beta2"), ours),
        (api_version("infrastructure.cluster.x-k8s.io/v1beta2"), ours),
        (object("clusters.x-k8s.io/v1beta2", "ClusterClass"), ours),
        (object("cluster.x-k8s.io/v1beta2", "Workload"), "no kind"),
        (
            object(
                "infrastucture.cluster.x-k8s.io/v1beta1",
                "AzureMachineTemplate",
            ),
            "did you mean \"infrastructure.cluster.x-k8s.io/v1beta1\"?",
        ),
        (
            object(
                "controlplane.cluster.x-k8s.io/v1beta2",
                "KubeadmConfigTemplate",
            ),
            "did you mean \"bootstrap.cluster.x-k8s.io/v1beta2\"?",
        ),
        (
            object("bootstrap.cluster.x-k8s.io/v1beta2", "KubeadmConfigTemplte"),
            "did you mean \"KubeadmConfigTemplate\"?",
        ),
        (
            edit(&edit(CLUSTER, "apiVersion", "ApiVersion"), "kind", "Kind"),
            "no apiVersion",
        ),
        (edit(EMPTY_LIST, "items", "item"), "under the key items"),
    ];
    let session = Session::new();
    for (text, phrase) in slips {
        session.write("slip.yaml", text);
        session
            .run("render -f .")
            .assert_refused(&[phrase, "slip.yaml:"]);
    }
}

#[test]
fn other_projects_clusters_and_kinds_are_passed_over() {
    let others = [
        "{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db}, spec: {instances: 3}}",
        "{apiVersion: apps.kubeblocks.io/v1, kind: Cluster, metadata: {name: db}, spec: {topology: replication}}",
        "{apiVersion: kind.x-k8s.io/v1alpha4, kind: Cluster}",
        "{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: a}}",
        "{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {name: a}}",
        "{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ClusterProfile, metadata: {name: a}}",
        "{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: NodeadmConfigTemplate, metadata: {name: a}}",
    ];
    let session = Session::new().with("others.yaml", others.join("\n---\n"));
    session.run("render -f .").quiet();
}

#[test]
fn two_objects_without_a_separator_are_refused_even_if_both_sides_have_them() {
    let run_together = format!("{CLUSTER}{}", edit(CLUSTER, "name: shop", "name: blog"));
    Session::new()
        .with("cluster.yaml", &run_together)
        .with("new.yaml", &run_together)
        .run(PLAN)
        .assert_refused(&["apiVersion is written twice", "---", ".yaml:17"]);
}

#[test]
fn a_key_written_twice_is_a_warning_at_its_line_in_yaml_json_and_a_list() {
    let twice = edit(CLUSTER, "replicas: 5", "replicas: 9\n        replicas: 5");
    let as_json = capi_yaml::value(CLUSTER).unwrap().to_string();
    let as_json = edit(
        &as_json,
        "\"replicas\":5",
        "\"replicas\":9,\n\"replicas\":5",
    );
    let in_list = format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{as_json}]}}"#);
    for (text, line) in [(twice, 17), (as_json, 2), (in_list, 2)] {
        let run = Session::new()
            .with("cluster.yaml", text)
            .run("render -f . --fail-on warning");
        let key = "the key spec.topology.workers.machineDeployments[0].replicas is written twice";
        assert_has(&run.stderr, &[key, &format!("cluster.yaml:{line}:")]);
        assert_has(&run.stdout, &["replicas: 5"]);
        assert_eq!(run.code, 3);
    }
}

#[test]
fn an_edit_to_the_key_that_loses_is_a_new_warning_in_a_plan() {
    let twice = |lost: &str| {
        edit(
            CLUSTER,
            "version: ",
            &format!("version: {lost}\n    version: "),
        )
    };
    let session = Session::new().with("cluster.yaml", twice("v1.33.0"));
    for (lost, code) in [("v1.33.0", 0), ("v1.34.0", 3)] {
        session.write("new.yaml", twice(lost));
        assert_eq!(session.run(&format!("{PLAN} --fail-on warning")).code, code);
    }
}

#[test]
fn a_key_of_ours_that_is_misspelt_or_misplaced_is_a_warning_with_advice() {
    let in_class = |lines| ("class.yaml", with_metadata(CLASS, lines));
    let in_cluster = |lines| ("cluster.yaml", with_metadata(CLUSTER, lines));
    let in_schema = "type: string\n        x-metadata: {annotations: {capi-wasm/sensitve: 'true'}}";
    let in_settings = "capi-wasm/variable: a\n        module:";
    let slips = [
        (
            in_class("annotations: {capi-wasm/max-rolling: '1'}"),
            "mean \"capi-wasm/max-rolling-clusters\"?",
        ),
        (
            in_class("annotations: {capi_wasm/soak: 1h}"),
            "mean \"capi-wasm/soak\"?",
        ),
        (
            in_class("annotations: {capi-wasm/zzz: a}"),
            "can be capi-wasm/allow",
        ),
        (
            in_class("labels: {capi-wasm/soak: 1h}"),
            "must be an annotation of a ClusterClass",
        ),
        (
            in_cluster("annotations: {capi-wasm/wave: '1'}"),
            "must be a label of a Cluster",
        ),
        (
            in_cluster("labels: {capi-wasm/waves: '1'}"),
            "mean \"capi-wasm/wave\"?",
        ),
        (
            ("class.yaml", edit(CLASS, "type: string", in_schema)),
            "mean \"capi-wasm/sensitive\"?",
        ),
        (
            ("class.yaml", edit(CLASS, "module:", in_settings)),
            "mean \"capi-wasm/variables\"?",
        ),
    ];
    for ((file, text), advice) in slips {
        let run = Session::new().with(file, text).run("render -f .");
        assert_has(&run.stderr, &["code: unknown-key", advice, file]);
    }
    let sound = with_metadata(
        CLUSTER,
        "labels: {capi-wasm/wave: '1', example.com/waves: a}",
    );
    Session::new()
        .with("cluster.yaml", sound)
        .run("render -f .")
        .quiet();
}

/// A key that the docs name but the list of known keys lacks would be a false alarm for everyone who uses it.
#[test]
fn every_key_in_the_docs_is_known() {
    const FINALIZER: &str = "capi-wasm/creating";
    let mut annotations = serde_json::Map::new();
    for page in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs")).unwrap() {
        let page = std::fs::read_to_string(page.unwrap().path()).unwrap();
        for rest in page.split("`capi-wasm/").skip(1) {
            let name = rest.split(['`', ':', '=', ' ']).next().unwrap();
            annotations.insert(format!("capi-wasm/{name}"), "a".into());
        }
    }
    let is_path = |key: &str| key.ends_with('/') || key.matches('/').count() > 1;
    annotations.retain(|key, _| key != FINALIZER && !is_path(key));
    assert!(annotations.contains_key("capi-wasm/soak"));
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "annotations": annotations}});
    assert_eq!(capi_topology::misused_keys(&object), []);
}

#[test]
fn check_warns_of_roll_now_in_a_file() {
    let urgent = with_metadata(
        &cluster("urgent", ""),
        "annotations: {capi-wasm/roll-now: 'true'}",
    );
    let session = Session::new().with("urgent.yaml", urgent);
    let run = session.run("check -f . --fail-on warning");
    assert_has(
        &run.stderr,
        &[
            "roll-now-in-file",
            "urgent.yaml:5",
            "for Cluster default/urgent\n",
        ],
    );
    assert_eq!(run.code, 3);
    session.run("check -f . --allow roll-now-in-file").quiet();
}
