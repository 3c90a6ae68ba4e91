//! What trial Clusters cover, their versions, and `--rebase`.

use capi_testkit::yaml_objects;
use serde_json::{Value, json};

use crate::{
    accounting::{FLEET, gates, plan, without},
    session::{Session, assert_has, edit},
};

const SOUND: &str = "{op: add, path: /spec/template/spec/extra, value: 1}";
const BROKEN: &str = "{op: remove, path: /spec/template/spec/absent}";

/// The class alone, with this schema for its variable `vault` and one more patch.
fn class(schema: &str, condition: &str, operation: &str) -> String {
    let mut objects = yaml_objects(&without(&edit(FLEET, "{type: string}", schema), "Cluster"));
    let patches = objects[1]["spec"]["patches"].as_array_mut().unwrap();
    let mut patch = patches[0].clone();
    patch["name"] = json!("extra");
    patch["enabledIf"] = json!(format!("{{{{ if {condition} }}}}true{{{{ end }}}}"));
    patch["definitions"][0]["jsonPatches"][0] = capi_yaml::value(operation).unwrap();
    patches.push(patch);
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// The class and its machine template under new names, with another image.
fn next_release(fleet: &str) -> String {
    let renamed = edit(&without(fleet, "Cluster"), "name: metal", "name: metal-2");
    edit(
        &edit(&renamed, "name: server", "name: server-2"),
        "debian-12",
        "debian-13",
    )
}

#[test]
fn empty_strings_lists_and_maps_and_zero_are_tried() {
    let cases = [
        ("{type: string}", ".vault", r#"hasKey . "vault""#),
        (
            "{type: string, default: x}",
            ".vault",
            r#"hasKey . "vault""#,
        ),
        ("{type: integer}", ".vault", r#"hasKey . "vault""#),
        (
            "{type: number, example: 1.5}",
            ".vault",
            r#"hasKey . "vault""#,
        ),
        (
            "{type: array, items: {type: string}}",
            ".vault",
            r#"hasKey . "vault""#,
        ),
        (
            "{type: object, additionalProperties: {type: string}}",
            ".vault",
            r#"hasKey . "vault""#,
        ),
        (
            "{type: object, default: {}, properties: {a: {type: integer}}}",
            ".vault.a",
            r#"hasKey .vault "a""#,
        ),
    ];
    for (schema, is_true, is_set) in cases {
        let old = class(schema, is_true, SOUND);
        let new = class(schema, is_set, SOUND);
        assert_eq!(
            plan(&old, &new, "--trial-clusters --fail-on change").code,
            3,
            "{schema}"
        );
    }
    let never_empty = "{type: string, minLength: 1}";
    let old = class(never_empty, ".vault", SOUND);
    let new = class(never_empty, r#"hasKey . "vault""#, SOUND);
    plan(&old, &new, "--trial-clusters --fail-on change,warning").quiet();
}

#[test]
fn trials_that_are_left_out_are_counted_and_warned_of() {
    let old = class("{type: boolean}", ".vault", BROKEN);
    let new = edit(&old, "Per server", "Each");
    let run = plan(&old, &new, "--trial-clusters -o markdown");
    assert_has(&run.stderr, &["trials-left-out"]);
    assert_has(
        &run.ok(),
        &[
            "This plan is incomplete",
            "trial Clusters compared",
            "left out, as",
            "absent",
        ],
    );
    assert_eq!(gates(&old, &new, "--trial-clusters"), [0, 0, 0, 3]);

    let report = plan(&old, &new, "--trial-clusters -o json").json();
    let trials = &report["trials"][0];
    assert_eq!(trials["compared"], report["summary"]["clusters"]);
    assert_eq!(trials["leftOut"], trials["reasons"][0]["clusters"]);
    assert!(trials["leftOut"].as_u64() > Some(0), "{trials}");
}

#[test]
fn a_changed_class_with_no_trial_compared_is_an_error_even_beside_another_class() {
    let old = class("{type: boolean}", "true", BROKEN);
    let new = edit(&old, "basement", "attic");
    let other = format!(
        "\n---\n{}",
        edit(&next_release(FLEET), "name: site", "name: site-2")
    );
    for beside in ["", &other] {
        let run = plan(
            &format!("{old}{beside}"),
            &format!("{new}{beside}"),
            "--trial-clusters",
        );
        assert_eq!(run.code, 1, "{run:?}");
        assert_has(
            &run.stderr,
            &["no trial Cluster of ClusterClass default/metal was compared"],
        );
    }
    assert_eq!(plan(&old, &old, "--trial-clusters").code, 1);
    let both = format!("{old}{other}");
    assert_eq!(gates(&both, &both, "--trial-clusters"), [0, 0, 0, 3]);
}

#[test]
fn a_new_variable_leaves_no_trial_out_and_the_new_classs_words_are_tried() {
    let old = class("{type: string}", "false", SOUND);
    let new = class(
        "{type: string}",
        r#"eq (.vault | default "") "rare""#,
        SOUND,
    );
    let variable = r#""variables":[{"name":"fans","required":false,"schema":{"openAPIV3Schema":{"type":"integer"}}},"#;
    let new = edit(&new, r#""variables":["#, variable);
    assert_eq!(gates(&old, &new, "--trial-clusters"), [3, 3, 0, 0]);
}

#[test]
fn a_class_that_was_compared_with_nothing_is_a_warning() {
    let run = plan(FLEET, &next_release(FLEET), "--trial-clusters -o markdown");
    assert_has(&run.ok(), &["metal-2 is new", "--rebase OLD=metal-2"]);
    assert_eq!(gates(FLEET, &next_release(FLEET), ""), [0, 0, 0, 3]);

    let spare = format!("{FLEET}---\n{}", next_release(FLEET));
    let run = plan(&spare, &edit(&spare, "debian-13", "debian-14"), "");
    assert_has(
        &run.stderr,
        &["metal-2 changes, and no Cluster of it was compared"],
    );

    let run = plan(
        &without(FLEET, "Cluster"),
        &next_release(FLEET),
        "--trial-clusters --prune",
    );
    assert!(
        run.code == 1 && run.stderr.contains("no trial Cluster was compared"),
        "{run:?}"
    );
}

#[test]
fn a_rebase_plans_given_and_trial_clusters_as_moved() {
    let new = next_release(FLEET);
    for rebase in ["metal=metal-2", "default/metal=default/metal-2"] {
        assert_has(
            &plan(FLEET, &new, &format!("--rebase {rebase}")).quiet(),
            &[
                "7 of 7 machines replaced",
                "image: debian-13",
                "default/metal are planned as moved",
            ],
        );
    }
    let flags = "--trial-clusters --prune --rebase metal=metal-2 -o json";
    let report = plan(&without(FLEET, "Cluster"), &new, flags).json();
    assert_eq!(
        report["summary"]["machinesReplaced"],
        report["summary"]["machines"]
    );
    assert_eq!(report["trials"][0]["rebasedTo"], "default/metal-2");

    let same = edit(&new, "debian-13", "debian-12");
    let shown = plan(FLEET, &same, "--rebase metal=metal-2 --fail-on rollout").quiet();
    assert_has(&shown, &["0 of 7 machines replaced"]);
}

#[test]
fn a_rebase_that_moves_nothing_or_that_cluster_api_refuses_is_an_error() {
    let new = next_release(FLEET);
    plan(FLEET, &new, "--rebase metl=metal-2")
        .assert_refused(&["no planned Cluster has that old class"]);
    plan(FLEET, &new, "--rebase metal=metal-3")
        .assert_refused(&["has no ClusterClass default/metal-3"]);
    plan(FLEET, &new, "--rebase metal=metal-2 --rebase metal=other")
        .assert_refused(&["already moved"]);
    let other_kind = edit(&new, "RackClusterTemplate", "CloudClusterTemplate");
    let run = plan(FLEET, &other_kind, "--rebase metal=metal-2");
    assert!(
        run.code == 1 && run.stderr.contains("kind cannot change"),
        "{run:?}"
    );
}

#[test]
fn the_version_comes_from_the_flag_a_given_cluster_the_crd_or_the_kind() {
    let first_version = |input: &str, flags: &str| -> Value {
        let session = Session::empty().with("input.yaml", input);
        let mut report = session
            .run(&format!("check -f input.yaml -o json {flags}"))
            .json();
        report["classes"][0]["trialVersions"][0].take()
    };
    let with_kind = |kind: &str| edit(FLEET, "KubeadmControlPlane", kind);
    let alone = |kind: &str| without(&with_kind(kind), "Cluster");
    assert_eq!(
        first_version(&alone("RKE2ControlPlane"), ""),
        "v1.34.0+rke2r1"
    );
    assert_eq!(
        first_version(&alone("KThreesControlPlane"), ""),
        "v1.34.0+k3s1"
    );

    let given = edit(&with_kind("OwnControlPlane"), "v1.32.4", "v1.32.4+own.7");
    assert_eq!(first_version(&given, ""), "v1.32.4+own.7");
    assert_eq!(
        first_version(&given, "--trial-version 1.29.1+x"),
        "v1.29.1+x"
    );

    let version = json!({"type": "string", "pattern": r"^v\d+\.\d+\.\d+\+own\.\d+$"});
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"version": version}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "owncontrolplanes.controlplane.cluster.x-k8s.io"},
        "spec": {
            "group": "controlplane.cluster.x-k8s.io", "names": {"kind": "OwnControlPlane"},
            "versions": [{"name": "v1beta2", "schema": schema}],
        },
    });
    let with_crd = format!("{}---\n{crd}", alone("OwnControlPlane"));
    assert_eq!(first_version(&with_crd, ""), "v1.34.0+own.1");
    assert!(
        plan(&with_crd, &with_crd, "--trial-clusters")
            .quiet()
            .starts_with("No changes")
    );
    assert_eq!(
        plan(
            &with_crd,
            &with_crd,
            "--trial-clusters --trial-version v1.34.0"
        )
        .code,
        1
    );
}
