use serde_json::{Value, json};

use crate::session::{CLASS, CLUSTER, Session, assert_has, class_with_guest, cluster, edit};

const FROM: &str = "--from class.yaml --from cluster.yaml";

/// Three Clusters, of which `own` chooses its worker size.
fn fleet() -> Session {
    Session::new().with(
        "cluster.yaml",
        cluster("a", "")
            + &cluster("b", "")
            + &cluster("own", "    variables: [{name: workerSize, value: Big}]"),
    )
}

fn affected(plan: &Value) -> Vec<&str> {
    let clusters = plan["clusters"].as_array().unwrap().iter();
    clusters
        .filter(|cluster| cluster["affected"] == true)
        .map(|cluster| cluster["name"].as_str().unwrap())
        .collect()
}

#[test]
fn the_same_input_on_both_sides_changes_nothing_with_or_without_current_state() {
    let session = fleet();
    session.write(
        "state.yaml",
        session.run("render -f class.yaml -f cluster.yaml").quiet(),
    );
    for from in [
        FROM,
        "--from class.yaml --from state.yaml",
        "--from state.yaml --from class.yaml --from cluster.yaml",
    ] {
        let plan = session
            .run(&format!(
                "plan -f class.yaml -f cluster.yaml {from} --fail-on change"
            ))
            .ok();
        assert!(
            plan.starts_with("No changes to 3 Clusters with 24 machines."),
            "{plan}"
        );
    }
}

#[test]
fn a_new_default_affects_only_clusters_without_a_value_and_those_are_grouped() {
    let session = fleet().with(
        "new.yaml",
        edit(CLASS, "default: Standard_D2s_v5", "default: Bigger"),
    );
    let plan = session
        .run(&format!("plan -f new.yaml {FROM} -o json"))
        .json();
    assert_eq!(
        (affected(&plan), &plan["groups"]),
        (vec!["a", "b"], &json!([["default/a", "default/b"]]))
    );
    assert_eq!(
        (
            &plan["summary"]["machinesPossiblyReplaced"],
            &plan["summary"]["machines"]
        ),
        (&json!(10), &json!(24))
    );

    let run = session.run(&format!("plan -f new.yaml {FROM}"));
    assert_has(
        &run.stderr,
        &["write the deployment web twice", "patch azure-json"],
    );
    let wanted = [
        "2 of 3 Clusters affected; 0 of 24 machines replaced, 10 more may be.",
        "unless the stored Cluster keeps a variable's old default",
        "2 Clusters with the same change",
        "by patch worker-size",
        "vmSize: Bigger",
    ];
    assert_has(&run.ok(), &wanted);
    session
        .run(&format!("plan -f new.yaml {FROM} --controller host"))
        .quiet();
}

#[test]
fn a_group_shows_the_diffs_of_its_first_cluster_and_json_gives_those_of_all() {
    let clusters: String = (10..50)
        .rev()
        .map(|number| cluster(&format!("c{number}"), ""))
        .collect();
    let new = edit(CLASS, "default: Standard_D2s_v5", "default: Bigger");
    let session = Session::new()
        .with("cluster.yaml", clusters)
        .with("new.yaml", new);
    for format in ["text", "markdown"] {
        let plan = session
            .run(&format!("plan -f new.yaml {FROM} -o {format}"))
            .ok();
        assert_has(
            &plan,
            &["40 of 40 Clusters affected", "vmSize: Bigger", "c10-web-"],
        );
    }
    let plan = session
        .run(&format!("plan -f new.yaml {FROM} -o json"))
        .json();
    assert_eq!(
        plan["clusters"][39]["changes"][2]["fields"][0]["after"],
        "Bigger"
    );
}

#[test]
fn clusters_with_different_changes_are_not_grouped_and_a_selector_narrows_the_fleet() {
    let scaled = |name, replicas| {
        edit(
            &edit(&cluster(name, ""), "replicas: 5", replicas),
            "metadata:\n",
            &format!("metadata:\n  labels: {{is: {name}}}\n"),
        )
    };
    let session = fleet().with(
        "new.yaml",
        scaled("a", "replicas: 6") + &scaled("b", "replicas: 7"),
    );
    assert_eq!(
        session
            .run(&format!("plan -f new.yaml {FROM} -o json"))
            .json()["groups"],
        json!([["default/a"], ["default/b"]])
    );
    for (selector, wanted) in [
        ("is=a", vec!["a"]),
        ("is,is!=a", vec!["b"]),
        ("is==b", vec!["b"]),
    ] {
        assert_eq!(
            affected(
                &session
                    .run(&format!("plan -f new.yaml {FROM} -o json -l {selector}"))
                    .json()
            ),
            wanted
        );
    }
    let set = session
        .command(&format!("plan -f new.yaml {FROM} -o json"))
        .args(["-l", "is in (b, c),!other"])
        .output()
        .unwrap();
    assert_eq!(
        affected(&serde_json::from_slice(&set.stdout).unwrap()),
        ["b"]
    );
}

#[test]
fn fail_on_tells_a_change_in_place_from_a_rollout_and_from_a_removal() {
    let codes = |from: &str, to: &str| {
        let session = Session::new().with("new.yaml", edit(CLUSTER, from, to));
        ["change", "rollout", "delete"].map(|condition| {
            session
                .run(&format!("plan -f new.yaml {FROM} --fail-on {condition}"))
                .code
        })
    };
    assert_eq!(codes("replicas: 5", "replicas: 6"), [3, 0, 0]);
    assert_eq!(codes("v1.33.1", "v1.33.2"), [3, 3, 0]);
    assert_eq!(codes("replicas: 5", "replicas: 4"), [3, 0, 3]);
    assert_eq!(codes("name: web", "name: www"), [3, 3, 3]);
}

#[test]
fn a_new_module_is_named_and_trips_no_gate_if_its_output_is_the_same() {
    let session = Session::new();
    // An empty custom section: other bytes, the same code.
    let rebuilt = [
        std::fs::read(session.path().join("azure_json.wasm"))
            .unwrap()
            .as_slice(),
        &[0, 2, 1, b'x'],
    ]
    .concat();
    session.write("next/azure_json.wasm", rebuilt);
    let plan = |flags: &str| {
        session
            .run(&format!("plan -f class.yaml {FROM} {flags}"))
            .ok()
    };
    let same = plan("-f cluster.yaml --module azure-json=azure_json.wasm");
    assert!(same.starts_with("No changes"), "{same}");
    for flags in [
        "--module azure-json=next/azure_json.wasm",
        "--module-dir next --from-module-dir .",
    ] {
        assert_has(
            &plan(&format!("{flags} --fail-on change")),
            &[
                "0 of 1 Cluster affected",
                "without altering any Cluster's objects",
                "patch azure-json runs another module",
            ],
        );
    }
    assert_has(
        &plan("--module azure-json=test_guest.wasm"),
        &["8 of 8 machines replaced", "by patch azure-json"],
    );

    session.write(
        "next/azure_json.wasm",
        std::fs::read(session.path().join("test_guest.wasm")).unwrap(),
    );
    assert_has(
        &plan("--module-dir next --from-module-dir ."),
        &["8 of 8 machines replaced"],
    );
}

#[test]
fn a_change_to_the_infrastructure_cluster_is_flagged() {
    let session = Session::new().with(
        "new.yaml",
        edit(
            CLASS,
            "location: westeurope",
            "{location: westeurope, private: false}",
        ),
    );
    assert_has(
        &session.run(&format!("plan -f new.yaml {FROM}")).ok(),
        &["immutable", "no rollout"],
    );
    let plan = session
        .run(&format!("plan -f new.yaml {FROM} -o json"))
        .json();
    assert_eq!(
        plan["clusters"][0]["changes"][0]["fields"],
        json!([{"path": "spec.private", "after": false}])
    );
}

#[test]
fn what_cluster_api_refuses_fails_that_cluster_and_the_others_are_still_planned() {
    let session = fleet().with(
        "new.yaml",
        edit(&cluster("a", ""), "v1.33.1", "v1.32.0")
            + &edit(&cluster("b", ""), "v1.33.1", "v1.34.0"),
    );
    let run = session.run(&format!("plan -f new.yaml {FROM} --fail-on rollout"));
    assert_eq!(run.code, 1);
    assert_has(&run.stderr, &["downgrade", "new.yaml:10"]);
    assert_has(
        &run.stdout,
        &[
            "1 Cluster could not be planned",
            "Cluster default/b",
            "step 2: deployment web rolls",
        ],
    );

    let renamed = edit(
        &edit(CLASS, "- class: worker", "- class: other"),
        "names: [worker]",
        "names: [other]",
    );
    for (class, phrase) in [
        (
            edit(CLASS, "AzureClusterTemplate", "OtherClusterTemplate"),
            "kind cannot change",
        ),
        (renamed, "which \"web\" uses"),
    ] {
        let run = Session::new()
            .with("new.yaml", class)
            .run(&format!("plan -f new.yaml {FROM}"));
        assert!(run.code == 1 && run.stderr.contains(phrase), "{run:?}");
    }
}

#[test]
fn a_missing_referenced_object_fails_the_cluster_and_is_never_planned_as_new() {
    let session = Session::new();
    let state = session.run("render -f class.yaml -f cluster.yaml").quiet();
    session.write(
        "state.yaml",
        state
            .split("---\n")
            .filter(|object| !object.contains("\nkind: AzureCluster\n"))
            .collect::<Vec<_>>()
            .join("---\n"),
    );
    let run = session.run("plan -f class.yaml --from class.yaml --from state.yaml");
    assert_eq!(run.code, 1);
    assert_has(
        &run.stderr,
        &[
            "Cluster default/shop",
            "AzureCluster default/shop-",
            "is missing",
        ],
    );
}

#[test]
fn a_skipped_patch_marks_the_plan_incomplete() {
    let session = Session::new().with(
        "class.yaml",
        edit(CLASS, "generate.wasm", "generate.elsewhere"),
    );
    assert_has(
        &session.run(&format!("plan -f class.yaml {FROM}")).stderr,
        &["elsewhere"],
    );
    let plan = session
        .run(&format!(
            "plan -f class.yaml {FROM} --skip-patch azure-json -o json"
        ))
        .json();
    assert_eq!(plan["summary"]["complete"], false);
}

#[test]
fn markdown_keeps_users_text_from_becoming_markup() {
    let session = Session::new().with(
        "new.yaml",
        edit(
            &edit(
                CLASS,
                "default: Standard_D2s_v5",
                "default: \"x\\n```\\n# out\"",
            ),
            "worker-size",
            "<b>@all_*",
        ),
    );
    let page = session
        .run(&format!("plan -f new.yaml {FROM} -o markdown"))
        .ok();
    assert_has(&page, &["````diff\n", "&lt;b&gt;\\@<!-- -->all\\_\\*"]);
    assert!(!page.contains("<b>") && !page.contains("\n# out"), "{page}");

    session.write(
        "new.yaml",
        class_with_guest("do: reject, text: \"[x](y)\\n# out\""),
    );
    assert_has(
        &session
            .run(&format!("plan -f new.yaml {FROM} -o markdown"))
            .stdout,
        &["\\[x\\](y)"],
    );
}
