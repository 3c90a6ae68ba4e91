//! Files as people have them give what clean ones give, or a message that names the cause.

use capi_testkit::yaml_objects;
use serde_json::{Value, json};

use crate::{
    render::RENDER,
    session::{CLASS, CLUSTER, Session, assert_has, edit},
};

#[test]
fn every_way_of_saving_the_same_objects_renders_the_same() {
    let session = Session::new();
    let (clean, both) = (
        session.run(RENDER).quiet(),
        format!("{CLASS}---\n{CLUSTER}"),
    );
    let exported = yaml_objects(&both).into_iter().map(|mut object| {
        let server_set = json!({"metadata": {"namespace": "default", "resourceVersion": "7", "managedFields": [{"manager": "kubectl"}]}, "status": {"x": 1}});
        json_patch::merge(&mut object, &server_set);
        object
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": exported.collect::<Vec<Value>>()});
    let variants = [
        (
            "BOM and CRLF",
            format!("\u{feff}{}", both.replace('\n', "\r\n")),
        ),
        (
            "comments and empty documents",
            format!("# first\n---\n---\n{both}---\n# last\n...\n"),
        ),
        (
            "unrelated kinds",
            format!(
                "{both}---\n{{apiVersion: v1, kind: Secret, metadata: {{name: s}}}}\n---\n{{apiVersion: a/v1, kind: Kustomization}}"
            ),
        ),
        (
            "anchors",
            edit(
                &edit(
                    &both,
                    "      - swapoff -a\n---\napiVersion: infra",
                    "      - &off swapoff -a\n---\napiVersion: infra",
                ),
                "replicas: 3",
                "<<: {replicas: 3}",
            ),
        ),
        ("an exported List", capi_yaml::to_string(&list)),
        ("JSON", format!("{list:#}")),
        ("everything twice", format!("{both}---\n{both}")),
    ];
    for (name, text) in variants {
        assert_eq!(
            session.run_with_stdin("render -f -", &text).quiet(),
            clean,
            "{name}"
        );
    }
}

#[test]
fn a_folder_is_read_to_any_depth_without_hidden_files_or_other_yaml() {
    let session = Session::new()
        .with("all/class.YML", CLASS)
        .with("all/deep/er/shop.yaml", CLUSTER);
    let session = session
        .with("all/.old/shop.yaml", "{{ broken")
        .with("all/values.yaml", "image: x")
        .with("all/notes.txt", "{{");
    assert_eq!(
        session.run("render -f all").quiet(),
        session.run(RENDER).quiet()
    );
    session
        .run("render -f all/values.yaml")
        .assert_refused(&["no apiVersion and no kind", "values.yaml:1"]);
}

#[test]
fn of_two_documents_for_one_object_the_later_wins_with_a_warning() {
    let run = Session::new()
        .with("later.yaml", edit(CLUSTER, "replicas: 5", "replicas: 77"))
        .run(&format!("{RENDER} -f later.yaml"));
    assert_has(
        &run.stderr,
        &[
            "warning: Cluster default/shop",
            "cluster.yaml:1",
            "later.yaml:4",
        ],
    );
    assert_has(&run.ok(), &["replicas: 77"]);
}

#[test]
fn a_cluster_exported_without_its_objects_keeps_the_names_that_it_refers_to() {
    let exported = edit(
        CLUSTER,
        "spec:\n",
        "spec:\n  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: shop-old}\n",
    );
    assert_has(
        &Session::new()
            .with("cluster.yaml", exported)
            .run(&format!("{RENDER} -o tree"))
            .quiet(),
        &["KubeadmControlPlane/shop-old"],
    );
}

#[test]
fn a_clusterctl_placeholder_is_named_in_a_typed_field_and_is_text_in_a_providers_spec() {
    for (from, to) in [
        ("name: shop", "name: ${NAME}"),
        ("replicas: 5", "replicas: ${COUNT}"),
        ("v1.33.1", "${VERSION}"),
    ] {
        let run = Session::new()
            .with("cluster.yaml", edit(CLUSTER, from, to))
            .run(RENDER);
        run.assert_refused(&["clusterctl", "cluster.yaml:"]);
        assert_eq!(run.stderr.matches("error: ").count(), 1, "{}", run.stderr);
    }
    assert_has(
        &Session::new()
            .with("class.yaml", edit(CLASS, "westeurope", "${LOCATION}"))
            .run(RENDER)
            .quiet(),
        &["location: ${LOCATION}"],
    );
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_cause() {
    let utf16: Vec<u8> = format!("\u{feff}{CLUSTER}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let session = Session::new()
        .with("wide.yaml", utf16)
        .with("broken.yaml", "a: 1\nb: [\n")
        .with("empty/notes.txt", "");
    session
        .run("render -f wide.yaml")
        .assert_refused(&["wide.yaml", "UTF-8"]);
    session
        .run("render -f broken.yaml")
        .assert_refused(&["broken.yaml:", "invalid YAML"]);
    session
        .run("render -f absent.yaml")
        .assert_refused(&["absent.yaml"]);
    session
        .run("render -f empty")
        .assert_refused(&["holds no .yaml"]);
    session
        .run("render -f class.yaml")
        .assert_refused(&["no Cluster"]);
    session
        .run("render -f class.yaml -f cluster.yaml --module-dir empty")
        .assert_refused(&["azure_json.wasm"]);
}

#[test]
fn a_slip_that_would_hide_an_object_or_cannot_be_seen_is_named_once() {
    let slips = [
        (
            edit(CLUSTER, "kind: Cluster", "kind: cluster"),
            "did you mean \"Cluster\"?",
        ),
        (edit(CLUSTER, "  name: shop\n", ""), "needs a metadata.name"),
        (
            edit(CLUSTER, "apiVersion: ", "apiVersion:\u{a0}"),
            "line 1 has a no-break space",
        ),
        (
            format!("{CLUSTER}---\n{CLUSTER}").replace('\n', "\r"),
            "CR alone",
        ),
    ];
    for (text, phrase) in slips {
        let run = Session::new()
            .with("more.yaml", text)
            .run(&format!("{RENDER} -f more.yaml"));
        run.assert_refused(&[phrase, "more.yaml:"]);
        assert_eq!(run.stderr.matches("error: ").count(), 1, "{}", run.stderr);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let bomb: String = (1..12)
        .map(|n| {
            format!(
                "a{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); 9].join(",")
            )
        })
        .collect();
    let session = Session::new()
        .with("bomb.yaml", format!("a0: &a0 text\n{bomb}"))
        .with("deep.yaml", "[".repeat(5000));
    std::fs::File::create(session.path().join("huge.yaml"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    session
        .run("render -f bomb.yaml")
        .assert_refused(&["alias"]);
    session.run("render -f deep.yaml").assert_refused(&["200"]);
    session
        .run("render -f huge.yaml")
        .assert_refused(&["limit of 512 MiB"]);
}
