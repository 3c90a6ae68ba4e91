//! `host plan` when the old side is broken and the change mends it.

use crate::{
    accounting::{FLEET, gates, plan, without},
    session::{CLASS, Session, assert_has, edit},
};

/// Each with one mistake: in the Cluster, a patch, a reference's name, a reference's kind, and a field's name.
fn broken_fleets() -> [String; 5] {
    [
        edit(
            FLEET,
            "[{name: vault,",
            "[{name: valut, value: x}, {name: vault,",
        ),
        edit(
            FLEET,
            "path: /spec/template/spec/disks",
            "path: /spec/template/spec/discs",
        ),
        edit(
            FLEET,
            "KubeadmConfigTemplate, name: join",
            "KubeadmConfigTemplate, name: jion",
        ),
        edit(
            FLEET,
            "RackClusterTemplate, name",
            "RakcClusterTemplate, name",
        ),
        edit(
            FLEET,
            "    version: v1.32.4",
            "    version: v1.32.4\n    verison: v1.33.0",
        ),
    ]
}

#[test]
fn the_revert_of_one_mistake_passes_with_a_warning() {
    for old in broken_fleets() {
        let run = plan(&old, FLEET, "--prune --fail-on delete");
        assert_has(&run.stderr, &["warning", "old side", "incomplete"]);
        assert!(!run.stderr.contains("error:"), "{run:?}");
        assert_has(&run.ok(), &["This plan is incomplete."]);
        assert_eq!(plan(&old, FLEET, "--fail-on warning").code, 3);
    }
}

#[test]
fn a_repair_may_go_on_to_what_the_broken_change_meant_so_only_a_stray_variable_rolls_nothing() {
    let [stray_variable, in_patch, in_reference, ..] = broken_fleets();
    plan(&stray_variable, FLEET, "--fail-on rollout --max-machines 0").ok();
    let in_value = edit(FLEET, "value: north", "value: [north]");
    for old in [in_patch, in_reference, in_value] {
        assert_eq!(gates(&old, FLEET, ""), [3, 3, 0, 3], "{old}");
    }
    let misspelt = edit(
        FLEET,
        "[{name: vault,",
        "[{name: discs, value: 8}, {name: vault,",
    );
    let meant = edit(&misspelt, "discs", "disks");
    assert_has(
        &plan(&misspelt, &meant, "").ok(),
        &["4 of 7 machines replaced"],
    );
}

#[test]
fn a_mistake_that_stays_or_comes_is_an_error() {
    for broken in broken_fleets() {
        assert_eq!(plan(&broken, &broken, "").code, 1);
        assert_eq!(plan(FLEET, &broken, "").code, 1);
        assert_eq!(
            plan(
                &broken,
                "{apiVersion: v1, kind: Secret, metadata: {name: x}}",
                ""
            )
            .code,
            1
        );
    }
}

#[test]
fn a_repair_hides_no_other_part_of_the_change() {
    let new_image = edit(FLEET, "debian-12", "debian-13");
    let fewer = edit(FLEET, "replicas: 4", "replicas: 1");
    for old in broken_fleets() {
        assert_ne!(plan(&old, &new_image, "--fail-on rollout").code, 0, "{old}");
        assert_ne!(plan(&old, &new_image, "--max-machines 6").code, 0, "{old}");
        assert_eq!(plan(&old, &fewer, "--fail-on delete").code, 3, "{old}");
    }
    let [in_cluster, in_patch, ..] = broken_fleets();
    assert_has(
        &plan(&in_cluster, &new_image, "").ok(),
        &["7 of 7 machines replaced"],
    );
    assert_has(
        &plan(&in_patch, &new_image, "").ok(),
        &["0 of 7 machines replaced, 7 more may be"],
    );
}

#[test]
fn an_old_side_that_lacks_an_input_may_have_been_anything() {
    for kind in ["ClusterClass", "RackMachineTemplate"] {
        assert_eq!(
            gates(&without(FLEET, kind), FLEET, ""),
            [3, 3, 0, 3],
            "{kind}"
        );
    }
    let old = edit(CLASS, "azure_json.wasm", "earlier.wasm");
    let session = Session::new().with("old.yaml", old);
    let run =
        session.run("plan --from old.yaml --from cluster.yaml -f class.yaml --fail-on rollout");
    assert_eq!(run.code, 3, "{run:?}");
    assert_has(&run.stdout, &["8 more may be"]);
}

#[test]
fn an_old_file_that_does_not_parse_is_a_warning_and_trips_every_gate() {
    let old = edit(
        FLEET,
        "controlPlane: {replicas: 3}",
        "controlPlane: {replicas: 3",
    );
    let run = plan(&old, FLEET, "--prune");
    assert_has(&run.stderr, &["old side cannot be read", "old.yaml"]);
    assert_has(&run.ok(), &["7 more may be", "incomplete"]);
    assert_eq!(gates(&old, FLEET, "--prune"), [3, 3, 3, 3]);
    assert_eq!(plan(&old, FLEET, "").code, 1);
    for failed_build in ["", "Error: no such chart"] {
        assert_eq!(plan(failed_build, FLEET, "--prune").code, 1);
    }
}

#[test]
fn trial_clusters_let_the_repair_of_a_class_pass_and_nothing_more() {
    let [_, in_patch, ..] = broken_fleets();
    let old = without(&in_patch, "Cluster");
    let new = without(FLEET, "Cluster");
    assert_eq!(gates(&old, &new, "--trial-clusters"), [3, 3, 0, 3]);
    let run = plan(&old, &new, "--trial-clusters");
    assert_has(&run.stderr, &["repairs the old side"]);
    assert_has(&run.ok(), &["No Cluster was compared"]);
    assert_eq!(
        plan(
            &old,
            &edit(&new, "debian-12", "debian-13"),
            "--trial-clusters"
        )
        .code,
        1
    );
}
