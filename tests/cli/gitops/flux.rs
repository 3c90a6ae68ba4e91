//! `--flux`. That each build is Flux's own is tested in tests/gitops.

use serde_json::json;

use super::{BLOG, DEV, OVERLAY, PLAN, PRODUCTION, SETTINGS};
use crate::{git::git, session::Session};

const BOOTSTRAP: &str = "clusters/management/flux-system.yaml";

fn kustomization(name: &str, path: &str, source: &str) -> String {
    let kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": name, "namespace": "flux-system"},
        "spec": {"path": path, "prune": true, "sourceRef": {"kind": "GitRepository", "name": source}},
    });
    format!("---\n{}", capi_yaml::to_string(&kustomization))
}

fn source(name: &str, url: &str, reference: &str) -> String {
    format!(
        "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {{name: {name}, namespace: flux-system}}\nspec: {{url: '{url}', ref: {{{reference}}}}}\n"
    )
}

#[test]
fn a_value_a_patch_or_a_path_in_a_kustomization_is_planned() {
    let session = Session::flux_example();
    session.replace(DEV, "ubuntu-2404-r2", "ubuntu-2404-r3");
    let output = session
        .run(&format!("{PLAN} --fail-on rollout"))
        .says(3, &["3 of 16 machines replaced", "ubuntu-2404-r3"]);
    assert!(!output.contains("not planned"), "{output}");

    session.revert();
    session.append(DEV, "  patches:\n  - target: {kind: Cluster}\n    patch: '- {op: replace, path: /spec/topology/version, value: v1.34.0}'\n");
    session
        .run(PLAN)
        .says(0, &["upgrade from v1.33.1 to v1.34.0"]);

    session.revert();
    session.replace(PRODUCTION, "./fleet/production", "./fleet/dev");
    session.run(PLAN).says(0, &["1 Cluster deleted"]);
    session.replace(PRODUCTION, "./fleet/dev", "./fleet/misspelt");
    session
        .run(PLAN)
        .assert_refused(&["there is no folder fleet/misspelt", "production.yaml:8"]);

    session.revert();
    session.append(DEV, "  suspend: true\n");
    session
        .run(&format!("{PLAN} --fail-on change"))
        .says(3, &["not planned", "spec.suspend"]);
}

#[test]
fn the_kustomization_that_applies_the_entry_may_patch_the_others() {
    let session = Session::flux_example();
    session.append(BOOTSTRAP, "  patches:\n  - target: {kind: Kustomization, name: dev}\n    patch: '- {op: add, path: /spec/postBuild/substitute/CPUS, value: \"8\"}'\n");
    session
        .run(PLAN)
        .says(0, &["3 of 16 machines replaced", "numCPUs: 8"]);
}

#[test]
fn another_copy_of_the_repository_can_be_the_old_side() {
    let old = Session::flux_example();
    let session = Session::flux_example();
    session.replace(OVERLAY, "- blog.yaml\n", "");
    let plan = |from: &str| session.run(&format!("plan --flux clusters/management --from {from}"));
    plan(&format!("{}/clusters/management", old.path().display())).says(0, &["1 Cluster deleted"]);
    // This copy lies inside the repository, whose top has the same paths.
    git(&session, "checkout-index --all --prefix=old/");
    plan("old/clusters/management").says(0, &["1 Cluster deleted"]);

    session.write("clusters/before/production.yaml", session.read(PRODUCTION));
    plan("clusters/before").assert_refused(&["the same files"]);
    plan(PRODUCTION).assert_refused(&["not what they apply"]);
}

#[test]
fn what_cannot_be_followed_is_listed_and_an_edit_to_it_is_a_warning() {
    let session = Session::flux_example();
    let release = "---\napiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: edge, namespace: flux-system}\nspec: {chart: {spec: {chart: ./charts/edge, sourceRef: {kind: GitRepository, name: flux-system}}}}\n";
    let others = [
        source(
            "theirs",
            "https://git.example.com/other/fleet",
            "branch: main",
        ),
        kustomization("theirs", "./fleet/base", "theirs"),
        source(
            "pinned",
            "https://git.example.com/platform/fleet",
            "tag: v1",
        ),
        kustomization("pinned", "./fleet/base", "pinned"),
        kustomization("remote", "./fleet/base", "flux-system")
            + "  kubeConfig: {secretRef: {name: a}}\n",
        release.to_owned(),
    ];
    session.write("clusters/management/others.yaml", others.concat());
    session.write("charts/edge/Chart.yaml", "name: edge");
    session.write("charts/edge/values.yaml", "version: v1.33.1");
    session.commit();

    let listed = [
        "0 of 3 Clusters affected; 4 documents not compared",
        "flux-system/theirs",
        "flux-system/pinned",
        "another cluster",
        "HelmRelease flux-system/edge",
    ];
    session
        .run(&format!("{PLAN} --fail-on change,warning"))
        .says(0, &listed);
    session
        .run("check --flux clusters/management")
        .says(0, &listed[1..]);
    session.write("charts/edge/values.yaml", "version: v1.34.0");
    session
        .run(&format!("{PLAN} --fail-on warning"))
        .says(3, &["Helm chart charts/edge"]);
    session.revert();
    session.replace(
        "clusters/management/others.yaml",
        "./fleet/base",
        "./fleet/dev",
    );
    session
        .run(&format!("{PLAN} --fail-on warning"))
        .says(3, &["does not follow", "flux-system/theirs"]);
}

#[test]
fn a_source_is_this_repository_by_its_url() {
    let session = Session::flux_example();
    session.append(
        BOOTSTRAP,
        &source(
            "second",
            "ssh://git@git.example.com/platform/fleet.git",
            "branch: main",
        ),
    );
    session.replace(DEV, "    name: flux-system", "    name: second");
    session.run(PLAN).says(0, &["0 of 3 Clusters affected"]);
    assert_eq!(session.run("render --flux clusters/management").stderr, "");

    // Without the names that `flux bootstrap` gives, git's remotes tell.
    session.write(
        BOOTSTRAP,
        source(
            "second",
            "https://git.example.com/platform/fleet",
            "branch: main",
        ),
    );
    session.replace(PRODUCTION, "    name: flux-system", "    name: third");
    git(
        &session,
        "remote add origin git@git.example.com:platform/fleet.git",
    );
    let output = session
        .run("render --flux clusters/management -o tree")
        .says(
            0,
            &["Cluster dev/shop", "not compared", "flux-system/production"],
        );
    assert!(!output.contains("production/shop"), "{output}");
}

#[test]
fn a_file_that_flux_is_told_to_ignore_is_deleted() {
    let session = Session::flux_example();
    let blog = session
        .read(BLOG)
        .replace("name: blog", "name: wiki\n  namespace: dev");
    session.write("loose/team/wiki.yaml", blog);
    session.write("loose/.sops.yaml", "creation_rules: []");
    session.append(DEV, &kustomization("loose", "./loose", "flux-system"));
    session.commit();
    for (file, patterns, says) in [
        (".sourceignore", "wiki.*", "1 Cluster deleted"),
        ("loose/.sourceignore", "/team/", "1 Cluster deleted"),
        (".sourceignore", "/team/", "No changes"),
        (
            ".sourceignore",
            "/*\n!/clusters\n!/fleet\n!/loose/team",
            "No changes",
        ),
    ] {
        session.write(file, patterns);
        session.run(PLAN).says(0, &[says]);
        session.revert();
    }
    session.replace(BOOTSTRAP, "  ref:", "  ignore: loose/**/*.yaml\n  ref:");
    session.run(PLAN).says(0, &["1 Cluster deleted"]);
}

#[test]
fn values_from_outside_the_repository_are_listed_or_can_be_given() {
    let session = Session::flux_example();
    let settings = session.read(SETTINGS);
    session.remove(SETTINGS);
    session.replace("fleet/base/class.yaml", "name: ${IMAGE}", "name: machine");
    session.commit();
    let render = "render --flux clusters/management";
    session.run(render).says(
        0,
        &[
            "not in the repository: ConfigMap flux-system/settings",
            "IMAGE, VCENTER",
            "server: ${VCENTER}",
        ],
    );
    session
        .run(PLAN)
        .says(0, &["0 of 3 Clusters affected; 1 document not compared"]);
    // The repository's own value for dev still counts.
    session
        .run(&format!("{render} --var IMAGE=given --var VCENTER=here"))
        .says(0, &["template: given", "template: ubuntu-2404-r2"]);
    assert_eq!(
        session
            .run_with_stdin(&format!("{render} -f -"), &settings)
            .stderr,
        ""
    );
}

#[test]
fn a_variable_without_a_value_becomes_empty_with_a_warning() {
    let session = Session::flux_example();
    session.replace(
        "fleet/base/class.yaml",
        "swapoff -a",
        "echo ${HOSTNAME} $${KEPT} done",
    );
    session
        .run("render --flux clusters/management")
        .says(0, &["echo  ${KEPT} done", "HOSTNAME", "unset-variable"]);
    session.replace("fleet/base/class.yaml", "${HOSTNAME}", "${HOSTS[0]}");
    session
        .run("render --flux clusters/management")
        .assert_refused(&["no valid variable", "KubeadmC"]);
}

#[test]
fn a_value_from_a_secret_is_masked_on_both_sides() {
    let session = Session::flux_example();
    session.replace(SETTINGS, "kind: ConfigMap", "kind: Secret");
    session.replace(SETTINGS, "\ndata:", "\nstringData:");
    for file in [DEV, PRODUCTION] {
        session.replace(file, "kind: ConfigMap", "kind: Secret");
    }
    session.commit();
    session.replace(SETTINGS, "vcenter.example.com", "hidden.example.com");
    let output = session
        .run(PLAN)
        .says(0, &["3 of 3 Clusters affected", "(sensitive "]);
    assert!(!output.contains(".example.com"), "{output}");
}

#[test]
fn kustomizations_that_apply_each_other_end() {
    let session = Session::flux_example();
    session.write(
        "again/self.yaml",
        kustomization("again", "./again", "flux-system"),
    );
    session.append(DEV, &kustomization("again", "./again", "flux-system"));
    session.run("render --flux clusters/management").quiet();
}

#[test]
fn in_a_plain_stream_a_changed_value_that_the_manifests_use_is_a_warning() {
    let session = Session::flux_example();
    session.replace("fleet/base/class.yaml", "name: ${IMAGE}", "name: machine");
    session.commit();
    let plan = "plan -f clusters -f fleet/dev --from-ref HEAD --fail-on warning";
    session.replace(DEV, "ubuntu-2404-r2", "ubuntu-2404-r3");
    session.run(plan).says(
        3,
        &[
            "substitutes for IMAGE changes",
            "VSphereMachineTemplate",
            "--flux",
        ],
    );
    session.revert();
    session.replace(SETTINGS, "vcenter.example.com", "other.example.com");
    session
        .run(plan)
        .says(3, &["substitutes for VCENTER changes"]);
    session.revert();
    session.append(SETTINGS, "  UNUSED: a\n");
    session.run(plan).says(0, &["not planned"]);
}

#[test]
fn several_paths_are_followed_together_and_so_are_two_kustomizations_of_one_name() {
    let session = Session::flux_example();
    let files = format!("--flux {DEV} --flux {PRODUCTION} --flux {SETTINGS}");
    assert_eq!(
        session.run(&format!("render {files}")).quiet(),
        session.run("render --flux clusters/management").quiet()
    );
    session.replace(PRODUCTION, "  name: production", "  name: dev");
    session.commit();
    session.replace(BLOG, "v1.33.1", "v1.34.0");
    session
        .run(&format!("plan {files} --from-ref HEAD"))
        .says(0, &["5 of 16 machines replaced"]);
}
