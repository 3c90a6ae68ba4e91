//! `host plan` accounts for every document that differs, and says "No changes" only if none does.

use capi_testkit::yaml_objects;
use capi_topology::json::leaves;
use serde_json::{Value, json};

use crate::session::{Run, Session, assert_has, edit};

/// One Cluster with 7 machines, its class, and some documents that no plan follows. It needs no module.
pub(crate) const FLEET: &str = include_str!("fleet.yaml");

pub(crate) fn plan(old: &str, new: &str, flags: &str) -> Run {
    let session = Session::empty().with("old.yaml", old).with("new.yaml", new);
    session.run(&format!("plan --from old.yaml -f new.yaml {flags}"))
}

/// The exit codes under `--fail-on` change, rollout, delete and warning.
pub(crate) fn gates(old: &str, new: &str, flags: &str) -> [i32; 4] {
    ["change", "rollout", "delete", "warning"]
        .map(|condition| plan(old, new, &format!("{flags} --fail-on {condition}")).code)
}

pub(crate) fn without(text: &str, kind: &str) -> String {
    let mut objects = yaml_objects(text);
    objects.retain(|object| object["kind"] != kind);
    manifests(&objects)
}

fn manifests(objects: &[Value]) -> String {
    let documents: Vec<String> = objects.iter().map(capi_yaml::to_string).collect();
    documents.join("---\n")
}

/// Gives the field at `pointer` another value, removes it, or puts a new field beside it.
fn mutate(object: &mut Value, pointer: &str, rng: &mut fastrand::Rng) {
    let (parent, field) = pointer.rsplit_once('/').unwrap();
    match (rng.u8(0..4), object.pointer_mut(parent).unwrap()) {
        (0, Value::Object(fields)) => {
            fields.remove(field).unwrap();
        }
        (1, Value::Object(fields)) => {
            fields.insert("extra".to_owned(), json!("value"));
        }
        _ => {
            let value = object.pointer_mut(pointer).unwrap();
            *value = match &*value {
                Value::Bool(flag) => json!(!flag),
                Value::Number(number) => json!(number.as_u64().unwrap() + 2),
                text => json!(format!("{}{}", text.as_str().unwrap(), rng.u8(1..10))),
            };
        }
    }
}

/// `SEED=N` tries other mutations.
#[test]
fn whichever_field_of_whichever_document_changes_the_plan_mentions_it_or_fails() {
    let seed = std::env::var("SEED").map_or(23, |seed| seed.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(seed);
    let objects = yaml_objects(FLEET);
    assert!(
        plan(FLEET, &manifests(&objects), "--prune")
            .quiet()
            .starts_with("No changes")
    );

    let mut planned = 0;
    for (position, object) in objects.iter().enumerate() {
        for (pointer, _) in leaves(object, "") {
            let mut mutated = objects.clone();
            mutate(&mut mutated[position], &pointer, &mut rng);
            let context = format!("seed {seed}, {pointer} in {}", mutated[position]);
            let new = manifests(&mutated);
            let flags = if rng.bool() { "--prune" } else { "" };

            let run = plan(FLEET, &new, flags);
            assert!(!run.stdout.contains("No changes"), "{context}: {run:?}");
            if run.code == 1 {
                assert_has(&run.stderr, &["error"]);
                continue;
            }
            planned += 1;
            let changed = &mutated[position];
            let name = changed["metadata"]["name"].as_str().unwrap_or_default();
            assert_has(&run.ok(), &[changed["kind"].as_str().unwrap(), name]);

            let report = plan(FLEET, &new, &format!("{flags} -o json")).json();
            let mut documents = report["documents"].as_array().unwrap().iter();
            let entry = documents.find(|entry| {
                entry["kind"] == changed["kind"]
                    && entry["name"] == name
                    && entry["action"] != "deleted"
            });
            let entry = entry.unwrap_or_else(|| panic!("{context}: {report}"));
            let mut keys = pointer
                .rsplit('/')
                .filter(|key| key.parse::<usize>().is_err());
            let field = keys.next().unwrap();
            let fields = entry["fields"].to_string();
            let is_named = fields.contains(field) || fields.contains("extra");
            assert!(entry["action"] == "added" || is_named, "{context}: {entry}");
        }
    }
    assert!(planned >= 25, "only {planned} mutations gave a plan");
}

#[test]
fn a_clusters_own_fields_labels_and_annotations_are_changes_with_a_diff() {
    let edits = [
        ("172.16.0.0/16", "172.20.0.0/16", "- 172.20.0.0/16"),
        ("  labels: {network: calico}\n", "", "network: calico"),
        ("team: logistics", "team: sales", "team: sales"),
        (
            "  controlPlaneEndpoint: {host: depot.example.com, port: 6443}\n",
            "",
            "port: 6443",
        ),
        (
            "  clusterNetwork:",
            "  paused: true\n  clusterNetwork:",
            "paused: true",
        ),
        ("value: north", "value: south", "vault: south"),
    ];
    for (from, to, shown) in edits {
        let new = edit(FLEET, from, to);
        assert_eq!(gates(FLEET, &new, ""), [3, 0, 0, 0], "{to}");
        assert_has(
            &plan(FLEET, &new, "").quiet(),
            &["1 of 1 Cluster affected", shown],
        );
    }
    let report = plan(
        FLEET,
        &edit(FLEET, "value: north", "value: south"),
        "-o json",
    )
    .json();
    assert_eq!(
        report["clusters"][0]["changes"][0]["fields"],
        json!([{"path": "spec.topology.variables.vault", "before": "north", "after": "south"}])
    );
}

#[test]
fn what_controllers_wrote_to_a_stored_cluster_is_no_change_and_what_the_manifest_drops_is() {
    let session = Session::empty().with("fleet.yaml", FLEET);
    let stored = format!(
        "{FLEET}---\n{}",
        session.run("render -f fleet.yaml").quiet()
    );
    assert!(
        plan(&stored, FLEET, "--prune --fail-on change")
            .ok()
            .starts_with("No changes")
    );

    let without_prefix = edit(FLEET, "v1.32.4", "1.32.4");
    assert!(
        plan(&stored, &without_prefix, "")
            .ok()
            .starts_with("No changes")
    );

    let with_default = edit(
        FLEET,
        "{type: string}",
        "{type: string}\n  - {name: fans, required: false, schema: {openAPIV3Schema: {type: integer, default: 4}}}",
    );
    assert_has(
        &plan(&stored, &with_default, "--fail-on change").ok(),
        &["fans is written into 1 stored Cluster"],
    );
    let dropped = edit(FLEET, "    variables: [{name: vault, value: north}]\n", "");
    let run = plan(&stored, &dropped, "--fail-on change");
    assert_eq!(run.code, 3);
    assert!(
        run.stdout.contains("vault: north") && !run.stdout.contains("disks"),
        "{run:?}"
    );
}

#[test]
fn what_another_owner_set_and_an_apply_keeps_is_no_change() {
    let mut objects = yaml_objects(FLEET);
    let cluster = objects.last_mut().unwrap();
    cluster["spec"]
        .as_object_mut()
        .unwrap()
        .remove("clusterNetwork")
        .unwrap();
    let last_applied = cluster.to_string();
    let manifest = manifests(&objects);

    let stored = objects.last_mut().unwrap();
    stored["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
        last_applied.into();
    stored["metadata"]["labels"]["region"] = "north".into();
    stored["spec"]["clusterNetwork"] = json!({"pods": {"cidrBlocks": ["10.8.0.0/16"]}});
    let stored = manifests(&objects);
    assert!(
        plan(&stored, &manifest, "--fail-on change")
            .ok()
            .starts_with("No changes")
    );

    let run = plan(
        &stored,
        &edit(&manifest, "  labels:\n    network: calico\n", ""),
        "--fail-on change",
    );
    assert_eq!(run.code, 3);
    assert_has(&run.stdout, &["-     network: calico"]);
}

#[test]
fn the_diff_of_a_cluster_shows_no_secret_and_no_variable_that_stays_the_same() {
    let patch = "{op: add, path: /spec/template/spec/password, valueFrom: {variable: vault}}";
    let old = edit(
        FLEET,
        "{variable: disks}}\n",
        &format!("{{variable: disks}}}}\n      - {patch}\n"),
    );
    let old = edit(&old, "team: logistics", "token: old-word");
    for format in ["text", "markdown"] {
        let flags = format!("-o {format}");
        let new = edit(
            &edit(&old, "value: north", "value: south"),
            "old-word",
            "new-word",
        );
        let shown = plan(&old, &new, &flags).ok();
        assert_has(&shown, &["vault: (sensitive, new)", "token: (sensitive"]);
        for secret in ["north", "south", "-word"] {
            assert!(!shown.contains(secret), "{shown}");
        }
        let upgraded = plan(&old, &edit(&old, "v1.32.4", "v1.32.5"), &flags).ok();
        assert!(!upgraded.contains("north"), "{upgraded}");
    }
}

#[test]
fn an_edit_to_a_field_that_is_dropped_as_unknown_is_named() {
    let with_field = |value: &str| {
        edit(
            FLEET,
            "  topology:",
            &format!("  future: {value}\n  topology:"),
        )
    };
    let old = with_field("one");
    assert!(
        plan(&old, &old, "--validate warn")
            .ok()
            .starts_with("No changes")
    );
    let shown = plan(&old, &with_field("two"), "--validate warn").ok();
    assert_has(
        &shown,
        &["0 of 1 Cluster affected", "unknown fields differ"],
    );
}

#[test]
fn removing_a_topology_is_refused() {
    let (head, _) = FLEET.split_once("  topology:").unwrap();
    let run = plan(FLEET, head, "");
    assert_eq!(run.code, 1);
    assert_has(&run.stderr, &["topology cannot be removed"]);
}

#[test]
fn a_class_edit_that_alters_no_object_is_named_and_only_staging_trips_the_gate() {
    let described = edit(FLEET, "Per server", "For each server");
    assert_eq!(gates(FLEET, &described, ""), [0, 0, 0, 0]);
    assert_has(
        &plan(FLEET, &described, "").quiet(),
        &[
            "0 of 1 Cluster affected; 1 document changed without altering any Cluster's objects.",
            "spec.variables[name=disks].schema.openAPIV3Schema.description",
        ],
    );

    let staged = edit(
        FLEET,
        "owner: platform",
        "owner: platform, capi-wasm/max-rolling-clusters: '2'",
    );
    for (old, new) in [(FLEET, staged.as_str()), (&staged, FLEET)] {
        assert_eq!(gates(old, new, "--controller host"), [3, 0, 0, 0]);
        for format in ["text", "markdown"] {
            let shown = plan(old, new, &format!("--controller host -o {format}")).quiet();
            assert_has(
                &shown,
                &[
                    "1 edit to a class's staging",
                    "capi-wasm/max-rolling-clusters: \"2\"",
                ],
            );
        }
    }
}

#[test]
fn a_new_default_is_named_even_inside_a_variable() {
    let object = |fields: &str| {
        let class = edit(
            FLEET,
            "{type: string}",
            &format!("{{type: object, properties: {{{fields}}}}}"),
        );
        edit(&class, "value: north", "value: {side: north}")
    };
    let old = object("side: {type: string}");
    let new = object("side: {type: string}, depth: {type: integer, default: 3}");
    let report = plan(&old, &new, "--fail-on change -o json").json();
    assert_eq!(
        report["clusters"][0]["storedDefaults"],
        json!(["vault.depth"])
    );
    assert_eq!(report["summary"]["noChanges"], false);
}

/// A plan is printed when it is done, so by its first byte the process has had its peak.
#[cfg(target_os = "linux")]
#[test]
fn a_large_changed_field_is_not_kept_for_each_cluster() {
    use std::{io::Read, process::Stdio};

    let peak_mebibytes = |clusters: usize, format: &str| {
        let (_, cluster) = FLEET.rsplit_once("---\n").unwrap();
        let mut old = edit(FLEET, "basement", &"x".repeat(1 << 20));
        for number in 0..clusters {
            old += &format!(
                "---\n{}",
                edit(cluster, "name: depot", &format!("name: depot-{number}"))
            );
        }
        let new = edit(&old, "room: x", "room: y");
        let session = Session::empty().with("old.yaml", old).with("new.yaml", new);
        let mut command = session.command(&format!(
            "plan --from old.yaml -f new.yaml --show-sensitive -o {format}"
        ));
        let mut child = command
            .env("RAYON_NUM_THREADS", "1")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        let line = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    };
    for format in ["text", "json"] {
        let few = peak_mebibytes(4, format);
        let many = peak_mebibytes(44, format);
        // Both sides of the field for each would be 80 MiB more.
        assert!(many < few + 40, "{format}: {few} and {many} MiB");
    }
}

#[test]
fn each_gate_that_trips_is_named_and_no_other() {
    let new = edit(FLEET, "replicas: 4", "replicas: 3");
    let flags = "--fail-on change,rollout,delete --max-machines 0";
    for format in ["text", "markdown"] {
        let run = plan(FLEET, &new, &format!("{flags} -o {format}"));
        assert_has(
            &run.stdout,
            &[
                "--fail-on change is met",
                "--fail-on delete is met",
                "above --max-machines",
            ],
        );
        assert!(
            run.code == 3 && !run.stdout.contains("--fail-on rollout"),
            "{run:?}"
        );
    }
    let run = plan(FLEET, &new, &format!("{flags} -o json"));
    assert_has(&run.stderr, &["--fail-on delete is met"]);
    let report: Value = run.stdout.parse().unwrap();
    let tripped: Vec<&Value> = report["gates"]
        .as_array()
        .unwrap()
        .iter()
        .map(|gate| &gate["flag"])
        .collect();
    assert_eq!(
        tripped,
        ["--max-machines", "--fail-on change", "--fail-on delete"]
    );

    let session = Session::empty().with(
        "fleet.yaml",
        edit(FLEET, "owner: platform", "capi-wasm/allow: nonsense"),
    );
    let run = session.run("check -f fleet.yaml --fail-on warning");
    assert!(
        run.code == 3 && run.stderr.contains("--fail-on warning is met by 1 warning"),
        "{run:?}"
    );
}

#[test]
fn clusters_are_grouped_by_a_long_fields_content_whatever_their_names_in_it() {
    let fleet = |ending: &str| {
        let script = format!(
            "{} {{{{ .builtin.cluster.name }}}}-x {{{{ .vault }}}} {ending}",
            "word ".repeat(1000)
        );
        let patch = format!(
            "{{op: add, path: /spec/template/spec/script, valueFrom: {{template: '{script}'}}}}"
        );
        let mut fleet = edit(
            FLEET,
            "{variable: disks}}\n",
            &format!("{{variable: disks}}}}\n      - {patch}\n"),
        );
        let (_, cluster) = FLEET.rsplit_once("---\n").unwrap();
        fleet += &format!("---\n{}", edit(cluster, "name: depot", "name: yard"));
        fleet += &format!(
            "---\n{}",
            edit(
                &edit(cluster, "name: depot", "name: pier"),
                "north",
                "south"
            )
        );
        fleet
    };
    let report = plan(&fleet("a"), &fleet("b"), "-o json").json();
    assert_eq!(
        report["groups"],
        json!([["default/depot", "default/yard"], ["default/pier"]])
    );
}
