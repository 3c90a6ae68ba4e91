//! `host plan` accounts for the documents that are no part of a selected Cluster's topology.

use serde_json::json;

use crate::{
    accounting::{FLEET, gates, plan, without},
    session::{Session, assert_has, edit},
};

#[test]
fn other_documents_are_listed_without_their_values() {
    let new = edit(
        &edit(FLEET, "3.30.0", "3.31.0"),
        "first-word",
        "second-word",
    );
    assert_eq!(gates(FLEET, &new, ""), [3, 0, 0, 0]);
    for format in ["text", "markdown", "json"] {
        let shown = plan(FLEET, &new, &format!("-o {format}")).quiet();
        assert_has(
            &shown,
            &["HelmChartProxy", "spec.version", "stringData.login", "pull"],
        );
        assert!(!shown.contains("-word"), "{shown}");
    }

    let gone = without(FLEET, "HelmChartProxy");
    assert_has(
        &plan(FLEET, &gone, "").quiet(),
        &[
            "; 1 document only on the old side.",
            "left as it is: HelmChartProxy default/network",
        ],
    );
    assert_has(
        &plan(FLEET, &gone, "--prune").quiet(),
        &[
            "1 document changed and not planned",
            "HelmChartProxy default/network deleted",
        ],
    );
}

#[test]
fn machines_outside_any_topology_may_roll_or_go() {
    assert_eq!(
        gates(FLEET, &edit(FLEET, "v1.31.2", "v1.31.3"), ""),
        [3, 3, 0, 3]
    );
    assert_eq!(
        gates(FLEET, &edit(FLEET, "replicas: 6", "replicas: 7"), ""),
        [3, 0, 0, 3]
    );
    assert_eq!(
        gates(FLEET, &edit(FLEET, "replicas: 6", "replicas: 5"), ""),
        [3, 0, 3, 3]
    );
    assert_eq!(
        gates(FLEET, &without(FLEET, "MachineDeployment"), "--prune"),
        [3, 3, 3, 3]
    );
    let uncounted = plan(
        FLEET,
        &without(FLEET, "MachineDeployment"),
        "--prune --max-machines 1000",
    );
    assert_eq!(uncounted.code, 3);
    assert_has(&uncounted.stdout, &["cannot count for --max-machines"]);
}

#[test]
fn pruning_a_namespace_or_a_crd_deletes_what_it_holds() {
    let run = plan(FLEET, &without(FLEET, "Namespace"), "--prune");
    assert_eq!(run.code, 1);
    assert_has(&run.stdout, &["7 removed; 1 Cluster deleted"]);
    assert_has(
        &run.stderr,
        &["Namespace default is deleted", "Cluster default/depot"],
    );
    plan(FLEET, &without(FLEET, "Namespace"), "--fail-on delete").quiet();

    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "clusters.cluster.x-k8s.io"},
        "spec": {"group": "cluster.x-k8s.io", "names": {"kind": "Cluster"}},
    });
    let with_crd = format!("{FLEET}---\n{crd}");
    let run = plan(&with_crd, FLEET, "--prune");
    assert!(
        run.code == 1 && run.stdout.contains("1 Cluster deleted"),
        "{run:?}"
    );
    plan(FLEET, &with_crd, "--fail-on change").quiet();
}

#[test]
fn an_edit_outside_the_selection_is_listed_and_trips_no_gate() {
    let (_, cluster) = FLEET.rsplit_once("---\n").unwrap();
    let old = format!("{FLEET}---\n{}", edit(cluster, "name: depot", "name: yard"));
    let new = format!(
        "{FLEET}---\n{}",
        edit(
            &edit(cluster, "name: depot", "name: yard"),
            "v1.32.4",
            "v1.32.5"
        )
    );
    assert_has(
        &plan(&old, &new, "--cluster depot --fail-on change").quiet(),
        &[
            "1 document changed outside the selection",
            "Cluster default/yard edited: spec.topology.version",
        ],
    );
}

#[test]
fn an_edit_to_a_document_that_a_later_one_hides_is_listed() {
    let hidden = |version: &str| {
        let (_, cluster) = FLEET.rsplit_once("---\n").unwrap();
        format!("{}---\n{FLEET}", edit(cluster, "v1.32.4", version))
    };
    let nameless = |image: &str| {
        let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: hook-}\nspec:";
        format!("{FLEET}---\n{job} {{image: {image}}}\n---\n{job} {{}}\n")
    };
    for (old, new) in [
        (hidden("v1.30.0"), hidden("v1.31.0")),
        (nameless("a"), nameless("b")),
    ] {
        assert!(plan(&old, &old, "").ok().starts_with("No changes"));
        let run = plan(&old, &new, "--fail-on change");
        assert_eq!(run.code, 3, "{run:?}");
        assert_has(&run.stdout, &["1 document changed and not planned"]);
    }
}

#[test]
fn an_edit_to_a_chart_or_to_other_yaml_in_a_folder_is_listed() {
    let session = Session::empty();
    for side in ["old", "same", "values", "chart"] {
        let tag = if side == "values" { "two" } else { "one" };
        let replicas = if side == "chart" { 5 } else { 3 };
        session.write(&format!("{side}/fleet.yaml"), FLEET);
        session.write(
            &format!("{side}/cni/settings.yaml"),
            format!("# {side}\nimage: {{tag: {tag}}}"),
        );
        session.write(&format!("{side}/edge/Chart.yaml"), "name: edge");
        session.write(
            &format!("{side}/edge/templates/cluster.yaml"),
            format!("replicas: {{{{ {replicas} }}}}"),
        );
    }
    let plan_to = |side: &str| {
        session.run(&format!(
            "plan --from old -f {side} --fail-on change,warning"
        ))
    };
    assert!(plan_to("same").quiet().starts_with("No changes"));
    let run = plan_to("values");
    assert_eq!((run.code, run.stderr.as_str()), (3, ""));
    assert_has(
        &run.stdout,
        &["YAML file cni/settings.yaml edited: content.image.tag"],
    );
    let run = plan_to("chart");
    assert_has(
        &run.stdout,
        &[
            "Helm chart edge edited",
            "templates/cluster.yaml",
            "--fail-on warning is met",
        ],
    );
}
