//! `--var` and `--vars`. That the text is clusterctl's own is tested in tests/gitops.

use serde_json::json;

use crate::{
    render::RENDER,
    session::{CLASS, CLUSTER, Session, edit},
};

fn templates() -> Session {
    let cluster = edit(
        &edit(CLUSTER, "name: shop", "name: ${NAME}"),
        "replicas: 5",
        "replicas: ${WORKERS:=5}",
    );
    Session::new()
        .with("class.yaml", edit(CLASS, "westeurope", "${LOCATION}"))
        .with("cluster.yaml", edit(&cluster, "v1.33.1", "${VERSION}"))
}

#[test]
fn each_way_of_giving_values_renders_the_same() {
    let plain = Session::new().run(RENDER).quiet();
    let session = templates()
        .with("a.env", "\u{feff}# Values\r\nexport NAME='shop'\r\nLOCATION=\"westeurope\" # near\r\n\r\nVERSION=v1.33.1\r\n")
        .with("clusterctl.yaml", "name: shop\nLOCATION: westeurope\nVERSION: v1.33.1\nproviders: [{name: a}]\n")
        .with("other.env", "NAME=other\nVERSION=v1.30.0\nLOCATION=westeurope");
    for flags in [
        "--var NAME=shop --var LOCATION=westeurope --var VERSION=v1.33.1",
        "--vars a.env",
        "--vars clusterctl.yaml",
        "--vars other.env --vars clusterctl.yaml",
        "--var NAME=shop --vars other.env --var VERSION=v1.33.1",
    ] {
        assert_eq!(
            session.run(&format!("{RENDER} {flags}")).quiet(),
            plain,
            "{flags}"
        );
    }
    session.write(
        "clusterctl.yaml",
        "NAME: shop\nLOCATION: no\nVERSION: v1.33.1\n",
    );
    session.replace("class.yaml", "${LOCATION}", "'${LOCATION}-east'");
    session
        .run(&format!("{RENDER} --vars clusterctl.yaml"))
        .says(0, &["location: no-east"]);
}

#[test]
fn all_missing_variables_are_named_at_once_and_bad_input_with_its_line() {
    let session = templates()
        .with("shell.env", "A=1\nB=$A\n")
        .with("text.env", "A=1\nhunter2\n");
    let output = session
        .run(&format!("{RENDER} --var OTHER=a"))
        .says(1, &["no default: LOCATION, NAME, VERSION"]);
    assert_eq!(output.matches("error: ").count(), 1, "{output}");
    session
        .run(&format!("{RENDER} --vars shell.env"))
        .assert_refused(&["shell.env:2", "single quotes"]);
    let output = session
        .run(&format!("{RENDER} --vars text.env"))
        .says(1, &["text.env:2"]);
    assert!(!output.contains("hunter2"));
    session.replace("cluster.yaml", "${NAME}", "${NAME-x}");
    session
        .run(&format!("{RENDER} --var LOCATION=a"))
        .assert_refused(&["no valid variable", "cluster.yaml:4"]);
}

#[test]
fn each_side_has_its_own_values_or_the_plan_says_that_it_is_incomplete() {
    let values = "NAME=shop\nLOCATION=westeurope\nVERSION=v1.33.1\n";
    let session = templates().with("values.env", values);
    session.commit();
    let plan = |flags: &str| session.run(&format!("plan -f class.yaml -f cluster.yaml {flags}"));
    plan("--vars values.env --from-ref HEAD").says(0, &["No changes"]);
    let piped = "plan -f class.yaml -f cluster.yaml --vars /dev/stdin --from-ref HEAD";
    session
        .run_with_stdin(piped, values)
        .says(0, &["No changes"]);
    session.replace("values.env", "v1.33.1", "v1.34.0");
    plan("--vars values.env --from-ref HEAD").says(0, &["8 of 8 machines replaced"]);
    session.write("renamed.env", session.read("values.env"));
    plan("--vars renamed.env --from-ref HEAD").says(0, &["This plan is incomplete", "--from-vars"]);

    for name in ["class.yaml", "cluster.yaml"] {
        session.write(&format!("old/{name}"), session.read(name));
    }
    session.write("old/values.env", values);
    plan("--vars values.env --from old").says(0, &["This plan is incomplete"]);
    plan("--vars values.env --from old --from-vars old/values.env")
        .says(0, &["8 of 8 machines replaced"]);
}

#[test]
fn an_export_is_not_filled_in_again() {
    let session = templates();
    let data = json!({"script": "echo ${HOSTNAME}"});
    let stored = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "uid": "1"}, "data": data});
    session.write(
        "export.json",
        json!({"apiVersion": "v1", "kind": "List", "items": [stored]}).to_string(),
    );
    session
        .run("render -f . --var NAME=shop --var LOCATION=a --var VERSION=v1.33.1")
        .quiet();
}
