//! Gates for some of the Clusters, and gates that someone has accepted.

use serde_json::{Value, json};

use crate::{
    accounting::plan,
    comment::{fleet, site, upgraded},
    session::{Run, assert_has, edit},
};

/// One dev Cluster and two in production, with five machines each. `change` edits them for the new side.
fn run(change: fn(&mut Vec<Value>), flags: &str) -> Run {
    let mut clusters = vec![
        site("a", "dev", &["x"]),
        site("b", "prod", &["x"]),
        site("c", "prod", &["x"]),
    ];
    let old = fleet(&clusters);
    change(&mut clusters);
    plan(&old, &fleet(&clusters), &format!("--prune {flags}"))
}

fn upgrade(position: usize, clusters: &mut [Value]) {
    clusters[position] = upgraded(clusters[position].clone());
}

#[test]
fn dev_can_upgrade_under_gates_that_stop_production() {
    for gate in [
        "--max-machines env=prod:10%",
        "--max-machines 50% --max-machines env!=dev:0",
        "--fail-on env=prod:rollout",
        "--fail-on env,env!=dev:delete,change",
    ] {
        assert_eq!(run(|all| upgrade(0, all), gate).code, 0, "{gate}");
        assert_eq!(run(|all| upgrade(1, all), gate).code, 3, "{gate}");
    }
    // The share is of the machines that the selector takes: 5 of 10, and not 5 of 15.
    let above = run(
        |all| upgrade(1, all),
        "--max-machines env=prod:49% --max-machines 49%",
    );
    assert_eq!(above.stdout.matches("is above").count(), 1);
    assert_has(
        &above.stdout,
        &["5 machines is above --max-machines for env=prod."],
    );
}

#[test]
fn a_cluster_does_not_escape_a_gate_by_losing_its_label_or_by_being_deleted() {
    let gate = "--max-machines env=prod:4";
    assert_eq!(
        run(|all| all[1] = upgraded(site("b", "dev", &["x"])), gate).code,
        3
    );
    assert_eq!(
        run(|all| all[0] = upgraded(site("a", "prod", &["x"])), gate).code,
        3
    );
    assert_eq!(run(|all| all.truncate(1), gate).code, 3);
}

#[test]
fn machines_of_no_planned_cluster_count_under_every_selector() {
    let old = fleet(&[site("a", "dev", &["x"])]);
    let new = edit(&old, "v1.31.2", "v1.31.3");
    for gate in [
        "--max-machines env=dev:100",
        "--fail-on env=dev:rollout",
        "--fail-on env=dev:warning",
    ] {
        assert_eq!(plan(&old, &new, gate).code, 3, "{gate}");
    }
}

#[test]
fn a_gate_that_is_misspelt_or_matches_no_cluster_is_refused() {
    run(|_| (), "--fail-on env=prd:rollout").assert_refused(&["no Cluster matches env=prd"]);
    run(|_| (), "--max-machines env=prd:1").assert_refused(&["no Cluster matches env=prd"]);
    for flags in [
        "--fail-on env=prod",
        "--fail-on rollout:env=prod",
        "--fail-on :rollout",
        "--max-machines env=prod:",
        "--accept-gates=",
    ] {
        assert_eq!(run(|_| (), flags).code, 2, "{flags}");
    }
}

#[test]
fn accepted_gates_are_recorded_and_an_error_still_fails() {
    let flags = "--fail-on env=dev:rollout --accept-gates CHG-12";
    for format in ["text", "markdown"] {
        let shown = run(|all| upgrade(0, all), &format!("{flags} -o {format}")).ok();
        assert_has(
            &shown,
            &[
                "--fail-on rollout for env=dev is met",
                "The gates are accepted: CHG-12.",
            ],
        );
    }
    let report = run(|all| upgrade(0, all), &format!("{flags} -o json")).json();
    assert_eq!(report["gatesAccepted"], "CHG-12");
    assert_eq!(report["gates"][0]["selector"], "env=dev");

    assert!(!run(|all| upgrade(1, all), flags).ok().contains("accepted"));
    let downgrade = |all: &mut Vec<Value>| {
        upgrade(0, all);
        all[1]["spec"]["topology"]["version"] = json!("v1.20.0");
    };
    assert_eq!(run(downgrade, flags).code, 1);
}
