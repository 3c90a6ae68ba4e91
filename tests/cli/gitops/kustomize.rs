//! A folder with a kustomization is built.

use std::{fs, os::unix::fs::PermissionsExt};

use capi_testkit::tool;

use super::{BLOG, OVERLAY};
use crate::{
    git::git,
    session::{CLASS, CLUSTER, Run, Session, assert_has, cluster},
};

const VALUES: &str = "--var IMAGE=ubuntu --var VCENTER=here";

fn plan(session: &Session, flags: &str) -> Run {
    session.run(&format!(
        "plan -f fleet/production --from-ref HEAD {VALUES} {flags}"
    ))
}

#[test]
fn a_folder_renders_as_its_build_does_and_is_left_as_it_was() {
    let session = Session::flux_example();
    let mut build = tool("kustomize");
    let built = build
        .current_dir(session.path())
        .args(["build", "fleet/production"])
        .output()
        .unwrap();
    let piped = session.run_with_stdin(
        &format!("render -f - {VALUES}"),
        &String::from_utf8(built.stdout).unwrap(),
    );
    let piped = piped.quiet();
    for path in ["fleet/production", OVERLAY] {
        assert_eq!(
            session.run(&format!("render -f {path} {VALUES}")).quiet(),
            piped
        );
    }
    assert_eq!(git(&session, "status --short"), "");
}

#[test]
fn an_edit_to_the_kustomization_or_to_a_base_outside_the_folder_is_planned() {
    let session = Session::flux_example();
    plan(&session, "--fail-on change").says(0, &["No changes to 2 Clusters"]);
    session.replace(OVERLAY, "- blog.yaml\n", "");
    plan(&session, "--fail-on delete").says(3, &["1 Cluster deleted", "blog"]);
    session.revert();
    session.append(
        OVERLAY,
        "    - {op: replace, path: /spec/topology/version, value: v1.34.0}\n",
    );
    plan(&session, "").says(0, &["8 of 13 machines replaced"]);
    session.revert();
    session.replace("fleet/base/class.yaml", "swapoff -a", "swapoff --all");
    plan(&session, "").says(0, &["13 of 13 machines replaced"]);
}

#[test]
fn a_diagnostic_lands_in_the_file_that_the_object_came_from() {
    let session = Session::flux_example();
    session.append(OVERLAY, "nameSuffix: -eu\n");
    session.replace(BLOG, "replicas: 2", "replicas: two");
    session.replace(OVERLAY, "value: 5", "value: five");
    let run = session.run(&format!(
        "check -f fleet/production {VALUES} --annotations github"
    ));
    let output = run.says(
        1,
        &[
            "fleet/production/blog.yaml:16",
            "file=fleet/base/shop.yaml,line=16",
        ],
    );
    // Only shop's value comes from a patch. The note is in its message and in its workflow command.
    assert_eq!(
        output.matches("kustomize sets this field").count(),
        2,
        "{output}"
    );
}

#[test]
fn a_build_that_fails_is_an_error_and_its_repair_can_be_planned_but_passes_no_gate() {
    let session = Session::flux_example();
    session.replace(OVERLAY, "blog.yaml", "blgo.yaml");
    let output =
        plan(&session, "").says(1, &["kustomize cannot build fleet/production", "blgo.yaml"]);
    assert!(!output.contains("capi-wasm-"), "{output}");
    session.commit();
    session.replace(OVERLAY, "blgo.yaml", "blog.yaml");
    plan(&session, "").says(0, &["HEAD:fleet/production", "incomplete"]);
    plan(&session, "--fail-on rollout").says(3, &["cannot be read whole"]);
}

#[test]
fn bases_and_overlays_are_a_choice_and_a_kustomization_beside_plain_files_is_built() {
    Session::flux_example()
        .run("render -f fleet")
        .assert_refused(&["fleet/base, fleet/dev, fleet/production", "which"]);

    let session = Session::new()
        .with("all/class.yaml", CLASS)
        .with("all/team/shop.yaml", CLUSTER)
        .with("all/team/blog.yaml", cluster("blog", ""))
        .with("all/team/kustomization.yml", "resources: [shop.yaml]");
    let tree = session.run("render -f all -o tree").quiet();
    assert!(tree.contains("shop") && !tree.contains("blog"), "{tree}");
    session.write(
        "all/team/kustomization.yml",
        "resources: [shop.yaml, ../class.yaml]",
    );
    session
        .run("render -f all")
        .assert_refused(&["all/team", "which"]);
}

#[test]
fn a_kustomization_may_be_saved_with_a_bom_and_crlf_but_not_with_a_key_twice() {
    let session = Session::flux_example();
    session.write(
        OVERLAY,
        format!("\u{feff}{}", session.read(OVERLAY).replace('\n', "\r\n")),
    );
    plan(&session, "").says(0, &["No changes"]);
    session.append(OVERLAY, "resources: [../base]\r\n");
    plan(&session, "").says(1, &["has the key resources twice"]);
}

#[test]
fn no_plugin_runs_and_no_file_outside_the_repository_is_read() {
    let session = Session::flux_example();
    let mark = session.path().join("ran");
    session.write(
        "fleet/production/plugin",
        format!("#!/bin/sh\ntouch {}\n", mark.display()),
    );
    let plugin = session.path().join("fleet/production/plugin");
    fs::set_permissions(plugin, fs::Permissions::from_mode(0o755)).unwrap();
    let settings = "{apiVersion: example.com/v1, kind: Own, metadata: {name: a, annotations: {config.kubernetes.io/function: 'exec: {path: ./plugin}'}}}";
    session.write("fleet/production/own.yaml", settings);
    session.append(OVERLAY, "generators: [own.yaml]\n");
    plan(&session, "").says(1, &["plugins"]);
    assert!(!mark.exists());

    let elsewhere = Session::empty().with("token", "private");
    for file in [elsewhere.path().join("token"), "../../.git/config".into()] {
        session.revert();
        let generator = format!(
            "configMapGenerator: [{{name: a, files: ['key={}']}}]\n",
            file.display()
        );
        session.append("fleet/base/kustomization.yaml", &generator);
        plan(&session, "").says(1, &["not one of the repository's files"]);
    }
}

#[test]
fn kubectl_serves_in_place_of_kustomize_and_without_either_the_error_says_what_to_install() {
    let session = Session::flux_example();
    let render = format!("render -f fleet/production {VALUES}");
    let run = || {
        let mut command = session.command(&render);
        command
            .env("PATH", session.path().join("bin"))
            .output()
            .unwrap()
    };
    let without = run();
    assert_eq!(without.status.code(), Some(1));
    assert_has(
        &String::from_utf8_lossy(&without.stderr),
        &["neither kustomize nor kubectl", "install"],
    );

    // kubectl's subcommand is kustomize's build under another name.
    let kustomize = tool("kustomize").get_program().display().to_string();
    session.write(
        "bin/kubectl",
        format!("#!/bin/sh\n[ \"$1\" = kustomize ] && shift && exec {kustomize} build \"$@\"\n"),
    );
    fs::set_permissions(
        session.path().join("bin/kubectl"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&run().stdout),
        session.run(&render).quiet()
    );
}
