//! One mistake on a large input gives an output, and takes a number of module calls, that a person can wait for.

use serde_json::Value;

use crate::session::{CLUSTER, Session, assert_has, class_with_guest, cluster, edit};

fn errors(stderr: &str) -> usize {
    stderr
        .lines()
        .filter(|line| line.starts_with("error"))
        .count()
}

#[test]
fn errors_of_many_clusters_are_told_up_to_the_limit_and_then_counted() {
    let with_own_typo = |number| {
        let variables = format!("    variables: [{{name: typo{number}, value: a}}]");
        cluster(&format!("c{number:03}"), &variables)
    };
    let fleet: String = (0..520).map(with_own_typo).collect();
    let session = Session::new().with("cluster.yaml", fleet);
    let run = session.run("check -f . -o json");
    assert_eq!((run.code, errors(&run.stderr)), (1, 501));
    assert_has(
        &run.stderr,
        &["and 20 more errors", "for Cluster default/c500, "],
    );

    let plan = session.run("plan --from class.yaml -f cluster.yaml").stdout;
    assert_eq!(plan.matches("defines no variable").count(), 500);
    assert_has(&plan, &["20 more Clusters could not be planned"]);

    let report: Value = run.stdout.parse().unwrap();
    let diagnostics = report["diagnostics"].as_array().unwrap();
    assert_eq!(diagnostics.len(), 501);
    assert_eq!(diagnostics[500]["clusters"].as_array().unwrap().len(), 20);
}

#[test]
fn of_the_unknown_fields_of_one_object_ten_are_told() {
    let fields: String = (0..300)
        .map(|number| format!("  field{number}: a\n"))
        .collect();
    let run = Session::new()
        .with(
            "cluster.yaml",
            edit(CLUSTER, "spec:\n", &format!("spec:\n{fields}")),
        )
        .run("render -f .");
    run.assert_refused(&["and 290 more"]);
    assert_eq!(errors(&run.stderr), 11);
}

#[test]
fn a_module_that_loops_is_given_up_on_after_the_same_three_clusters_in_every_run() {
    let fleet: String = (10..40)
        .map(|number| cluster(&format!("c{number}"), ""))
        .collect();
    let session = Session::new()
        .with("class.yaml", class_with_guest("do: loop"))
        .with("cluster.yaml", fleet);
    let limits = [
        ("--max-fuel 10000000", "the fuel limit"),
        ("--max-fuel 1000000000000 --deadline 100ms", "the deadline"),
    ];
    for (flags, limit) in limits {
        let run = session.run(&format!("render -f . {flags}"));
        run.assert_refused(&[
            &format!("module test_guest.wasm exceeded {limit}"),
            "for Cluster default/c10, default/c11, default/c12\n",
            &format!("is not called again, since 3 calls exceeded {limit}"),
            "default/c18 and 21 more",
        ]);
    }
}

#[test]
fn a_module_that_loops_under_one_classes_settings_still_serves_another_class() {
    let looping: String = (0..5)
        .map(|number| cluster(&format!("a{number}"), ""))
        .collect();
    let sound_class = class_with_guest("do: poll").replacen("name: azure", "name: sound", 1);
    let sound = edit(&cluster("z", ""), "name: azure", "name: sound");
    let run = Session::new()
        .with("class.yaml", class_with_guest("do: loop"))
        .with("cluster.yaml", looping)
        .with("sound.yaml", sound_class + &sound)
        .run("check -f . --max-fuel 10000000");
    assert_has(&run.stderr, &["is not called again"]);
    assert_has(&run.stdout, &["and 1 given"]);
    assert!(!run.stderr.contains("default/z"), "{}", run.stderr);
}
