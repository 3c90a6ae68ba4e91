//! Codes, allowances, places, and telling one cause once.

use capi_topology::Code;
use serde_json::json;

use crate::{
    check::class_with,
    session::{CLASS, CLUSTER, Session, assert_has, cluster, edit},
};

/// Its patch `extra` prints a list that differs for each Cluster.
fn noisy_class() -> String {
    class_with(
        "{}",
        None,
        "{op: add, path: /spec/template/spec/extra, valueFrom: {template: 'a {{ list .builtin.cluster.uid }}'}}",
    )
}

fn noisy_fleet() -> Session {
    Session::new()
        .with("class.yaml", noisy_class())
        .with("cluster.yaml", cluster("a", "") + &cluster("b", ""))
}

#[test]
fn every_code_has_its_line_in_the_docs() {
    let page = include_str!("../../docs/diagnostics.md");
    let mut listed: Vec<&str> = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('`').next())
        .collect();
    let mut codes = Code::ALL.to_vec();
    [&mut listed, &mut codes]
        .into_iter()
        .for_each(|names| names.sort_unstable());
    assert_eq!(listed, codes);
}

#[test]
fn one_cause_is_told_once_with_its_code_place_and_clusters() {
    let stderr = noisy_fleet().run("render -f .").stderr;
    assert_eq!(stderr.matches("warning:").count(), 1, "{stderr}");
    assert_has(
        &stderr,
        &[
            "code: collection-printed",
            "class.yaml:",
            "spec.patches[2]",
            "default/a, default/b",
        ],
    );
    let misspelt = edit(
        &(cluster("a", "") + &cluster("b", "")),
        "controlPlane:",
        "controlPlain:",
    );
    assert_eq!(
        Session::new()
            .with("cluster.yaml", misspelt)
            .run("render -f .")
            .stderr
            .matches("error:")
            .count(),
        1
    );
}

#[test]
fn a_flag_or_an_annotation_accepts_a_warning_for_one_patch_or_all_and_never_an_error() {
    let session = noisy_fleet();
    let allowances = [
        "collection-printed",
        "no-value,collection-printed:extra",
        "collection-printed:other",
        "no-value",
    ];
    let codes = |command: &str| {
        allowances.map(|it| {
            session
                .run(&format!("{command} --fail-on warning --allow {it}"))
                .code
        })
    };
    assert_eq!(
        (codes("render -f ."), codes("check -f .")),
        ([0, 0, 3, 3], [0, 0, 3, 3])
    );
    let annotated = |allowance| {
        let class = noisy_class().replacen(
            "metadata:\n",
            &format!("metadata:\n  annotations: {{capi-wasm/allow: '{allowance}'}}\n"),
            1,
        );
        session.write("class.yaml", class);
        session.run("check -f . --fail-on warning")
    };
    assert_eq!(
        allowances.map(|allowance| annotated(allowance).code),
        [0, 0, 3, 3]
    );
    assert_has(
        &annotated("no-valeu").stderr,
        &["did you mean \"no-value\""],
    );
    assert_eq!(session.run("render -f . --allow no-valeu").code, 2);
    session.write(
        "class.yaml",
        class_with("{}", None, "{op: remove, path: /spec/absent}"),
    );
    assert_eq!(session.run("render -f . --allow patch-failed").code, 1);
}

#[test]
fn a_plan_shows_and_fails_on_only_the_warnings_that_the_change_brings() {
    let session = noisy_fleet();
    let plan = |new: String| {
        session.write("new.json", new);
        session
            .run("plan --from class.yaml --from cluster.yaml -f new.json --fail-on warning -o json")
    };
    let scaled = plan(edit(&cluster("a", ""), "replicas: 5", "replicas: 6"));
    assert_eq!(scaled.stderr, "");
    assert_eq!(scaled.json()["summary"]["oldWarnings"], 1);
    let added = plan(cluster("c", ""));
    assert_eq!(
        (
            added.code,
            &added.stdout.parse::<serde_json::Value>().unwrap()["diagnostics"][0]["clusters"]
        ),
        (3, &json!(["default/c"]))
    );
}

#[test]
fn helms_output_is_traced_to_its_chart_and_a_chart_in_a_folder_is_passed_over() {
    let stream = format!(
        "---\n# Source: fleet/templates/class.yaml\n{}\n---\n{CLUSTER}",
        noisy_class()
    );
    let stderr = Session::new().run_with_stdin("render -f -", &stream).stderr;
    assert_has(
        &stderr,
        &[
            "Helm's fleet/templates/class.yaml",
            "in ClusterClass default/azure, spec.patches[2]",
        ],
    );

    let session = Session::new()
        .with("addons/Chart.yaml", "apiVersion: v2")
        .with("addons/templates/a.yaml", "{{ if }}: [");
    let run = session.run("render -f .");
    assert_has(&run.stderr, &["helm template"]);
    run.ok();
}

#[test]
fn old_fields_under_the_new_version_are_one_error_that_says_what_each_became() {
    let run = Session::new()
        .with("class.yaml", edit(CLASS, "templateRef:", "ref:"))
        .run("render -f .");
    run.assert_refused(&["v1beta1", "ref became templateRef"]);
    assert_eq!(run.stderr.matches("error:").count(), 1, "{}", run.stderr);
}

#[test]
fn a_value_above_a_crds_limit_is_refused_with_a_way_through() {
    let operation = json!({"op": "add", "path": "/spec/template/spec/x", "valueFrom": {"template": "a".repeat(11_000)}});
    let session = Session::new().with("class.yaml", class_with("{}", None, &operation.to_string()));
    session
        .run("render -f .")
        .assert_refused(&["at most 10240", "--validate warn"]);
    session.run("render -f . --validate warn").ok();
}

#[test]
fn cloud_inits_braces_get_advice_that_works() {
    let render = |source: &str| {
        let operation = json!({"op": "add", "path": "/spec/template/spec/x", "valueFrom": {"template": source}});
        Session::new()
            .with("class.yaml", class_with("{}", None, &operation.to_string()))
            .run("render -f .")
    };
    render("a {{ ds.meta_data.hostname }}").assert_refused(&["cloud-init", "{{ `{{ ds"]);
    assert_has(
        &render("a {{ `{{ ds.meta_data.hostname }}` }}").quiet(),
        &["x: a {{ ds.meta_data.hostname }}"],
    );
}

#[test]
fn a_selector_or_a_name_narrows_each_command_and_one_that_matches_nothing_is_an_error() {
    let labelled = edit(
        &cluster("b", ""),
        "metadata:\n",
        "metadata:\n  labels: {ring: one}\n",
    );
    let session = Session::new().with("cluster.yaml", cluster("a", "") + &labelled);
    for command in [
        "render -o tree -f .",
        "explain -f .",
        "run-patch azure_json.wasm -f .",
    ] {
        for flag in ["-l ring=one", "--cluster b", "--cluster default/b"] {
            let output = session.run(&format!("{command} {flag}")).ok();
            assert!(
                output.contains("default/b")
                    && !output.contains("default/a,")
                    && !output.contains("default/a "),
                "{output}"
            );
        }
        session
            .run(&format!("{command} -l ring=two"))
            .assert_refused(&["ring=two"]);
        session
            .run(&format!("{command} --cluster c"))
            .assert_refused(&["no Cluster c"]);
    }
}
