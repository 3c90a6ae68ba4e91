//! A reader that has gone, as `head` does, changes no exit code.

use std::io;

use crate::session::{CLUSTER, Session, edit};

#[test]
fn every_command_ends_as_it_would_with_a_reader() {
    let twice = edit(CLUSTER, "replicas: 5", "replicas: 5\n        replicas: 5");
    let session = Session::new()
        .with("upgrade.yaml", edit(CLUSTER, "v1.33.1", "v1.33.2"))
        .with(
            "broken.yaml",
            edit(CLUSTER, "class: worker", "class: other"),
        )
        .with("twice.yaml", twice)
        .with("cases/a/cluster.yaml", CLUSTER);
    let plan = "plan --from class.yaml --from cluster.yaml";
    let commands = [
        (format!("{plan} -f upgrade.yaml"), 0),
        (format!("{plan} -f upgrade.yaml --fail-on rollout"), 3),
        (
            format!("{plan} -f upgrade.yaml --max-machines 1 -o json"),
            3,
        ),
        (
            format!("{plan} -f broken.yaml -o markdown --annotations github"),
            1,
        ),
        (
            "render -f class.yaml -f twice.yaml --fail-on warning".into(),
            3,
        ),
        (
            "check -f class.yaml -f twice.yaml --fail-on warning --emit-cluster".into(),
            3,
        ),
        ("check -f class.yaml -f broken.yaml".into(), 1),
        (
            "explain -f class.yaml -f cluster.yaml -o json absent".into(),
            1,
        ),
        ("test --module azure_json.wasm".into(), 1),
        (
            "run-patch azure_json.wasm -f class.yaml -f cluster.yaml --watch".into(),
            0,
        ),
        ("inspect azure_json.wasm".into(), 0),
        ("completions bash".into(), 0),
    ];
    for (arguments, code) in commands {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut command = session.command(&arguments);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(code), "{arguments}");
    }
}
