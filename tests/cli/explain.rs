use crate::session::{CLASS, Session, assert_has, edit};

const EXPLAIN: &str = "explain -f class.yaml -f cluster.yaml";

#[test]
fn a_field_names_its_patch_and_line_and_what_it_overwrote() {
    let text = Session::new().run(&format!("{EXPLAIN} VMSIZE")).quiet();
    assert_has(
        &text,
        &[
            "from patch worker-size, class.yaml:51",
            "overwrote \"Standard_B2s\" from template AzureMachineTemplate worker, class.yaml:107",
        ],
    );
    assert!(
        !text.contains("location") && !text.contains("Kubeadm"),
        "{text}"
    );
}

#[test]
fn a_field_from_a_module_names_the_module_and_its_digest() {
    let session = Session::new();
    let digest =
        capi_sandbox::digest(&std::fs::read(session.path().join("azure_json.wasm")).unwrap());
    let explained = session
        .run(&format!(
            "{EXPLAIN} -o json KubeadmControlPlane.spec.kubeadmConfigSpec.files[0].path"
        ))
        .json();
    let field = &explained[0]["objects"][0]["fields"][0];
    assert_eq!(field["value"], "/etc/kubernetes/azure.json");
    assert_eq!(
        field["setBy"]["code"],
        format!("module azure_json.wasm ({digest})")
    );
}

#[test]
fn a_skipped_patch_is_listed_with_the_reason() {
    let class = edit(
        CLASS,
        "- name: worker-size\n",
        "- name: worker-size\n    enabledIf: '{{ eq .workerSize \"x\" }}'\n",
    );
    let text = Session::new()
        .with("class.yaml", class)
        .run(EXPLAIN)
        .quiet();
    assert_has(
        &text,
        &[
            "skipped patch worker-size, class.yaml:43 for deployment web machine: enabledIf gave false",
        ],
    );
}

#[test]
fn text_that_no_path_contains_is_an_error() {
    Session::new()
        .run(&format!("{EXPLAIN} nowhere"))
        .assert_refused(&["\"nowhere\""]);
}
