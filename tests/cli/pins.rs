//! `host pack --update`, and saving a Cluster as a golden case.

use crate::session::{CLASS, Session, assert_has, cluster, edit};

const SETTINGS: &str = "settings:\n        module: azure_json.wasm\n";

#[test]
fn a_pin_is_rewritten_and_every_other_byte_stays() {
    let layouts = [
        (
            "settings:\n        module: azure_json.wasm # why\n",
            "settings:\n        module: REF # why\n        sha256: PIN\n",
        ),
        (
            "settings: {module: 'azure_json.wasm', a: b}\n",
            "settings: {module: 'REF', sha256: 'PIN', a: b}\n",
        ),
        (
            "settings:\n        sha256: \"0\"\n\n        module: oci://a/azure-json@sha256:1\n",
            "settings:\n        sha256: \"PIN\"\n\n        module: REF\n",
        ),
    ];
    let session = Session::new();
    let digest = session.run("inspect azure_json.wasm -o json").json()["digest"]
        .as_str()
        .unwrap()
        .replace("sha256:", "");
    let reference = format!("configmap://default/azure-json-{}", &digest[..12]);
    for ((before, after), line_end) in layouts
        .into_iter()
        .flat_map(|layout| [(layout, "\n"), (layout, "\r\n")])
    {
        let file = |settings: &str| {
            format!("\u{feff}# Ours.\n{}", edit(CLASS, SETTINGS, settings)).replace('\n', line_end)
        };
        session.write("class.yaml", file(before));
        session.write(
            "module.yaml",
            session.run("pack azure_json.wasm --update class.yaml").ok(),
        );
        assert_eq!(
            session.read("class.yaml"),
            file(&after.replace("REF", &reference).replace("PIN", &digest))
        );
        session.run("render -f .").quiet();
    }
}

#[test]
fn a_file_that_cannot_be_updated_is_left_as_it_is_and_so_are_the_others() {
    let folded = edit(
        CLASS,
        "module: azure_json.wasm",
        "module: >-\n          azure_json.wasm",
    );
    let session = Session::new().with("folded.yaml", &folded);
    session
        .run("pack azure_json.wasm --update class.yaml --update folded.yaml")
        .assert_refused(&["folded.yaml", "one line"]);
    session
        .run("pack test_guest.wasm --update class.yaml")
        .assert_refused(&["--name"]);
    assert_eq!(
        [session.read("class.yaml"), session.read("folded.yaml")],
        [CLASS, &folded]
    );
    session
        .run("pack test_guest.wasm --name azure-json --update class.yaml")
        .ok();
}

#[test]
fn a_saved_case_passes_on_its_own_also_beside_a_patch_that_must_be_skipped() {
    let other = "  - {name: other, external: {generatePatchesExtension: generate.elsewhere}}\n  - name: azure-json\n";
    let session = Session::new().with("cluster.yaml", cluster("a", "") + &cluster("b", ""));
    session.write("class.yaml", edit(CLASS, "  - name: azure-json\n", other));
    let save = "run-patch azure_json.wasm -f class.yaml -f cluster.yaml --skip-patch other --save-case cases/b";
    session.run(save).assert_refused(&["--cluster"]);
    session.run(&format!("{save} --cluster b")).ok();
    assert_has(
        &session.read("cases/b/expected.yaml"),
        &["cluster: default/b", "azure.json"],
    );
    session
        .run(&format!("{save} --cluster a"))
        .assert_refused(&["cannot make the case"]);

    assert_has(
        &session.run("test --module azure_json.wasm").stdout,
        &["--extension elsewhere=URL", "1 failed"],
    );
    assert_has(
        &session
            .run("test --module azure_json.wasm --skip-patch other")
            .ok(),
        &["1 passed"],
    );
}
