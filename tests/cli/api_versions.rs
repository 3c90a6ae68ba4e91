//! kubeadm's templates in v1beta1, which the API server stores as v1beta2, and a class's move between the two.

use capi_testkit::{provider_crds, yaml_objects};
use serde_json::{Value, json};

use crate::{
    accounting::{FLEET, gates, plan},
    session::{Run, Session, assert_has, edit},
};

const OLD_NODE: &str =
    "{joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {v: '2', max-pods: '50'}}}}";
const NEW_NODE: &str = "{joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: max-pods, value: '50'}, {name: v, value: '2'}]}}}";

/// The fleet with both kubeadm templates at a version, and with this config in each.
pub(crate) fn fleet(version: &str, config: &str) -> String {
    let mut text = FLEET.to_owned();
    for group in ["bootstrap", "controlplane"] {
        let api_version = |version| format!("{group}.cluster.x-k8s.io/{version}");
        text = edit(&text, &api_version("v1beta2"), &api_version(version));
    }
    text = edit(&text, "{preKubeadmCommands: [echo plane]}", config);
    edit(&text, "{preKubeadmCommands: [echo join]}", config)
}

/// Adds a patch with one operation on the workers' config.
fn with_operation(fleet: &str, version: &str, operation: &str) -> String {
    let selector = format!(
        "{{apiVersion: bootstrap.cluster.x-k8s.io/{version}, kind: KubeadmConfigTemplate, \
         matchResources: {{machineDeploymentClass: {{names: [general]}}}}}}"
    );
    let patch = format!(
        "{{name: more, definitions: [{{selector: {selector}, jsonPatches: [{operation}]}}]}}"
    );
    edit(fleet, "  patches:\n", &format!("  patches:\n  - {patch}\n"))
}

fn render(text: &str) -> Run {
    Session::empty()
        .with("all.yaml", text)
        .run("render -f all.yaml")
}

fn workers_config(rendered: &str) -> Value {
    let objects = yaml_objects(rendered);
    let is_config = |object: &&Value| object["kind"] == "KubeadmConfigTemplate";
    objects.iter().find(is_config).unwrap()["spec"]["template"]["spec"].clone()
}

const APPEND_FILE: &str = "{op: add, path: /spec/template/spec/files/-, value: {path: /etc/motd}}";

#[test]
fn an_empty_list_is_lost_unless_a_crd_stores_v1beta1() {
    let input = with_operation(&fleet("v1beta1", "{files: []}"), "v1beta1", APPEND_FILE);
    render(&input).assert_refused(&[
        "files does not exist",
        "loses it when the API server stores it as v1beta2",
    ]);

    let [_, crd] = provider_crds(
        "bootstrap.cluster.x-k8s.io/v1beta1",
        "KubeadmConfig",
        "v1beta1",
    );
    let rendered = render(&format!("{input}---\n{crd}")).ok();
    assert_eq!(
        workers_config(&rendered),
        json!({"files": [{"path": "/etc/motd"}]})
    );
}

#[test]
fn a_patch_finds_the_structs_that_the_conversion_adds() {
    let operation =
        "{op: add, path: /spec/template/spec/joinConfiguration/discovery/timeout, value: 9m}";
    let input = with_operation(&fleet("v1beta1", OLD_NODE), "v1beta1", operation);
    let config = workers_config(&render(&input).quiet());
    assert_eq!(
        config["joinConfiguration"]["discovery"],
        json!({"timeout": "9m"})
    );
}

#[test]
fn the_advice_for_an_absent_list_works_in_both_versions() {
    for version in ["v1beta1", "v1beta2"] {
        let input = fleet(version, "{verbosity: 1}");
        let run = render(&with_operation(&input, version, APPEND_FILE));
        run.assert_refused(&["add `files: []` in an earlier operation"]);
        assert!(!run.stderr.contains("CRD"), "{run:?}");

        let advised =
            format!("{{op: add, path: /spec/template/spec/files, value: []}}, {APPEND_FILE}");
        render(&with_operation(&input, version, &advised)).quiet();
    }
}

#[test]
fn a_template_is_read_at_the_version_by_which_the_class_refers_to_it() {
    let input = edit(
        &fleet("v1beta1", OLD_NODE),
        "v1beta1, kind: KubeadmConfigTemplate",
        "v1beta2, kind: KubeadmConfigTemplate",
    );
    let config = workers_config(&render(&input).quiet());
    assert_eq!(config, capi_yaml::value(NEW_NODE).unwrap());
}

#[test]
fn a_class_cannot_refer_to_a_control_planes_v1beta2_template_as_v1beta1() {
    let input = edit(
        &fleet("v1beta2", NEW_NODE),
        "v1beta2, kind: KubeadmControlPlaneTemplate",
        "v1beta1, kind: KubeadmControlPlaneTemplate",
    );
    render(&input).assert_refused(&["as v1beta1, but it is written as v1beta2"]);
}

#[test]
fn a_faithful_move_and_its_revert_trip_no_gate() {
    let old = fleet("v1beta1", OLD_NODE);
    let new = fleet("v1beta2", NEW_NODE);
    assert_eq!(gates(&old, &new, ""), [0; 4]);
    assert_eq!(gates(&new, &old, ""), [0; 4]);
}

#[test]
fn a_faulty_move_certainly_rolls_and_shows_only_its_field() {
    let old = fleet("v1beta1", OLD_NODE);
    let new = fleet("v1beta2", &edit(NEW_NODE, "'50'", "'60'"));
    let run = plan(&old, &new, "-o json");
    assert_has(&run.stderr, &["immutable"]);
    let json = run.json();
    // Only the control plane's first machine may stay, as it never joined.
    assert_eq!(json["summary"]["machinesReplaced"], 6);
    let mut kinds = Vec::new();
    for change in json["clusters"][0]["changes"].as_array().unwrap() {
        if change["kind"] != "MachineDeployment" {
            let fields = change["fields"].as_array().unwrap();
            assert_eq!(fields.len(), 1, "{change}");
            assert_has(&fields[0].to_string(), &["kubeletExtraArgs", "value"]);
            kinds.push(&change["kind"]);
        }
    }
    assert_eq!(kinds, ["KubeadmControlPlane", "KubeadmConfigTemplate"]);
}

#[test]
fn a_move_that_writes_out_false_or_keeps_arguments_unsorted_rolls() {
    let unsorted = "{joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: v, value: '2'}, {name: max-pods, value: '50'}]}}}";
    let file = "{files: [{path: /a, append: false}]}";
    for (old, new, machines) in [(OLD_NODE, unsorted, 6), (file, file, 7)] {
        let json = plan(&fleet("v1beta1", old), &fleet("v1beta2", new), "-o json").json();
        assert_eq!(json["summary"]["machinesReplaced"], machines, "{new}");
    }
}

#[test]
fn a_move_that_leaves_out_a_timeout_rolls_nothing_and_names_it() {
    let node = "nodeRegistration: {name: a}";
    let old = format!("{{joinConfiguration: {{{node}, discovery: {{timeout: 7m}}}}}}");
    let new = format!("{{joinConfiguration: {{{node}}}}}");
    let run = plan(
        &fleet("v1beta1", &old),
        &fleet("v1beta2", &new),
        "--fail-on rollout",
    );
    assert_has(
        &run.stderr,
        &["api-version-moves", "timeouts.tlsBootstrapSeconds"],
    );
    run.ok();
}

#[test]
fn a_move_back_that_loses_something_may_roll() {
    let file = "{files: [{path: /a, append: false}]}";
    let run = plan(
        &fleet("v1beta2", file),
        &fleet("v1beta1", file),
        "--fail-on rollout",
    );
    assert_eq!(run.code, 3);
    assert_has(&run.stderr, &["api-version-moves"]);
}

#[test]
fn a_patch_that_changes_nothing_in_storage_changes_nothing() {
    let old = fleet("v1beta1", OLD_NODE);
    let operation = "{op: add, path: /spec/template/spec/useExperimentalRetryJoin, value: true}";
    assert_eq!(
        gates(&old, &with_operation(&old, "v1beta1", operation), ""),
        [0; 4]
    );
}

#[test]
fn the_strategy_that_was_once_a_default_may_be_taken_out_of_a_template_but_not_put_in() {
    let strategy = "rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}}";
    let without = fleet("v1beta2", NEW_NODE);
    let with = edit(
        &without,
        "{kubeadmConfigSpec:",
        &format!("{{{strategy}, kubeadmConfigSpec:"),
    );
    assert_eq!(plan(&with, &without, "--fail-on warning").code, 0);
    assert_has(&plan(&without, &with, "").stderr, &["immutable"]);
}
