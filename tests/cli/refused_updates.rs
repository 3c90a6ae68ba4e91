//! Changes that are admitted on the class, and that the kubeadm control plane then refuses.

use crate::{
    accounting::plan,
    api_versions::fleet,
    session::{assert_has, edit},
};

const CODE: &str = "refused-update";

/// The fleet with this `clusterConfiguration`, in a control plane template of this name.
fn with_section(version: &str, section: &str, name: &str) -> String {
    let text = fleet(
        version,
        &format!("{{verbosity: 1, clusterConfiguration: {section}}}"),
    );
    edit(&text, "name: plane}", &format!("name: {name}}}"))
}

#[test]
fn a_refused_update_is_a_warning_that_names_its_field_in_either_version_and_across_a_move() {
    let external = "{etcd: {external: {endpoints: [a], caFile: b, certFile: c, keyFile: d}}}";
    let cases = [
        (
            "{certificatesDir: /a}",
            "{imageRepository: b}",
            "certificatesDir: cannot be removed",
        ),
        (
            "{dns: {imageTag: v1.12.1}}",
            "{dns: {imageTag: v1.11.3}}",
            "dns.imageTag: CoreDNS cannot go down",
        ),
        (
            "{imageRepository: b}",
            external,
            "between local and external",
        ),
    ];
    for versions in [
        ["v1beta1", "v1beta1"],
        ["v1beta1", "v1beta2"],
        ["v1beta2", "v1beta2"],
    ] {
        for (old, new, phrase) in cases {
            let old = with_section(versions[0], old, "plane");
            let new = with_section(versions[1], new, "plane-2");
            let run = plan(&old, &new, "--fail-on warning");
            assert_eq!(run.code, 3, "{run:?}");
            assert_has(&run.stderr, &[CODE, "stops reconciling", phrase]);
        }
    }
}

#[test]
fn only_in_v1beta1_a_component_cannot_lose_its_last_field() {
    for (version, is_refused) in [("v1beta1", true), ("v1beta2", false)] {
        let section = "{imageRepository: a, apiServer: {certSANs: [b]}}";
        let old = with_section(version, section, "plane");
        let new = with_section(version, "{imageRepository: a}", "plane-2");
        let stderr = plan(&old, &new, "").stderr;
        assert_eq!(
            stderr.contains("apiServer: cannot lose its last field"),
            is_refused
        );
    }
}

#[test]
fn a_patch_that_fills_a_struct_with_what_v1beta2_does_not_store_is_a_warning() {
    let old = with_section("v1beta1", "{imageRepository: a}", "plane");
    let patch = "  patches:
  - name: subnet
    definitions:
    - selector:
        apiVersion: controlplane.cluster.x-k8s.io/v1beta1
        kind: KubeadmControlPlaneTemplate
        matchResources: {controlPlane: true}
      jsonPatches:
      - {op: add, path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/networking/podSubnet, value: a}
";
    let run = plan(&old, &edit(&old, "  patches:\n", patch), "");
    assert_has(
        &run.stderr,
        &[
            "subnet",
            "networking: has only fields that v1beta2 does not store",
        ],
    );
}

#[test]
fn the_rollout_behind_a_refused_update_is_in_doubt() {
    let old = with_section("v1beta2", "{certificatesDir: /a}", "plane");
    let new = with_section("v1beta2", "{certificatesDir: /b}", "plane-2");
    let json = plan(&old, &new, "-o json").json();
    assert_eq!(json["summary"]["machinesReplaced"], 0);
    assert_eq!(json["summary"]["machinesPossiblyReplaced"], 7);
    assert_eq!(plan(&old, &new, "--fail-on rollout").code, 3);
}

#[test]
fn coredns_may_go_up_and_may_go_anywhere_if_the_control_plane_leaves_it_alone() {
    let older = with_section("v1beta2", "{dns: {imageTag: v1.11.3}}", "plane");
    let newer = with_section("v1beta2", "{dns: {imageTag: v1.12.1}}", "plane-2");
    assert_eq!(plan(&older, &newer, "--fail-on warning").code, 0);

    let skipping = edit(
        &older,
        "controlPlane: {replicas: 3}",
        "controlPlane: {replicas: 3, metadata: {annotations: {controlplane.cluster.x-k8s.io/skip-coredns: ''}}}",
    );
    assert_eq!(plan(&newer, &skipping, "--fail-on warning").code, 0);
}

#[test]
fn each_step_of_a_chained_upgrade_is_an_update_of_its_own() {
    let tag =
        "{{ if eq .builtin.controlPlane.version \"v1.33.0\" }}v1.12.1{{ else }}v1.11.3{{ end }}";
    let patch = format!(
        "  kubernetesVersions: [v1.32.4, v1.33.0, v1.34.0]
  patches:
  - name: dns
    definitions:
    - selector:
        apiVersion: controlplane.cluster.x-k8s.io/v1beta2
        kind: KubeadmControlPlaneTemplate
        matchResources: {{controlPlane: true}}
      jsonPatches:
      - op: add
        path: /spec/template/spec/kubeadmConfigSpec/clusterConfiguration/dns/imageTag
        valueFrom: {{template: '{tag}'}}
"
    );
    let class = with_section("v1beta2", "{dns: {imageRepository: a}}", "plane");
    let old = edit(&class, "  patches:\n", &patch);
    let new = edit(&old, "version: v1.32.4", "version: v1.34.0");
    assert_has(
        &plan(&old, &new, "").stderr,
        &[CODE, "down from v1.12.1 to v1.11.3"],
    );
}
