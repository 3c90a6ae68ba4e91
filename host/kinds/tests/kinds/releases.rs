use std::fmt::Write;

use capi_kinds::{Backport, Release, admit};
use serde_json::Value;

use crate::object;

fn release(text: &str) -> Release {
    text.parse().unwrap()
}

#[test]
fn releases_are_read_as_they_are_written() {
    for text in ["1.13", "1.14", "1.15", "1.13.6", "1.14.0", "1.15.12"] {
        assert_eq!(release(text).to_string(), text);
    }
    assert_eq!(release("v1.14.2"), release("1.14.2"));
    let refused = [
        "1.12", "1.16.0", "2.14", "1", "1.14.", "1.14.+2", "1.14.2.1",
    ];
    for text in refused {
        let error = text.parse::<Release>().unwrap_err();
        assert!(error.contains("1.13, 1.14 or 1.15"), "{error}");
    }
}

#[test]
fn a_tag_can_name_a_prerelease_or_a_release_that_is_not_supported() {
    assert_eq!(Release::of_tag("v1.15.0-rc.0"), Some(release("1.15.0")));
    assert!(!Release::of_tag("v1.16.1").unwrap().is_supported());
    assert_eq!(Release::of_tag("latest"), None);
}

#[test]
fn a_backport_starts_at_its_own_patch_of_each_minor_release() {
    let releases = [
        "1.13", "1.13.4", "1.13.5", "1.13.6", "1.14", "1.14.1", "1.14.2", "1.14.4", "1.15",
    ];
    let having = |backport| {
        let mut found = releases.to_vec();
        found.retain(|text| release(text).has(backport));
        found.join(" ")
    };
    assert_eq!(
        having(Backport::TaintsFollowContract),
        "1.13.5 1.13.6 1.14 1.14.1 1.14.2 1.14.4 1.15"
    );
    assert_eq!(
        having(Backport::JoinedByKubeletArgs),
        "1.13.6 1.14.2 1.14.4 1.15"
    );
    assert_eq!(having(Backport::InitOnlyPhasesIgnored), "1.14.4 1.15");

    assert!(release("1.13").behaves_like(release("1.13.4")));
    assert!(!release("1.13").behaves_like(release("1.13.5")));
    assert!(!release("1.14.4").behaves_like(release("1.15")));
}

/// Where each violation is and what it says, under a release.
fn violations(object: &Value, text: &str) -> String {
    let mut lines = String::new();
    for violation in admit(object.clone(), release(text)).violations {
        writeln!(lines, "{}: {}", violation.pointer, violation.message).unwrap();
    }
    lines
}

fn class_with_infrastructure(infrastructure: &str) -> Value {
    let fields = format!(
        "spec:
          controlPlane: {{templateRef: &reference {{apiVersion: example.com/v1, kind: DemoTemplate, name: demo}}}}
          infrastructure: {infrastructure}"
    );
    object("v1beta2", "ClusterClass", &fields)
}

#[test]
fn a_part_of_a_class_has_either_a_reference_or_an_inline_template() {
    let template = "template: {apiVersion: example.com/v1, kind: DemoTemplate}";
    let inline = class_with_infrastructure(&format!("{{{template}}}"));
    assert_eq!(violations(&inline, "1.15"), "");
    assert!(violations(&inline, "1.14.4").contains("needs --cluster-api 1.15"));

    let both = format!("{{{template}, templateRef: *reference}}");
    for infrastructure in [both.as_str(), "{naming: {template: x}}"] {
        let found = violations(&class_with_infrastructure(infrastructure), "1.15");
        assert!(found.contains("either templateRef or template"), "{found}");
    }
}

#[test]
fn a_workers_version_needs_1_15_and_v1beta2() {
    let cluster = |version, class| {
        let workers = "{machinePools: [{class: c, name: a, version: v1.33.1}]}";
        let fields =
            format!("spec: {{topology: {{{class}, version: v1.33.1, workers: {workers}}}}}");
        object(version, "Cluster", &fields)
    };
    let new = cluster("v1beta2", "classRef: {name: c}");
    assert_eq!(violations(&new, "1.15"), "");
    assert!(violations(&new, "1.13").contains("needs --cluster-api 1.15"));
    let old = cluster("v1beta1", "class: c");
    assert!(violations(&old, "1.15").contains("only in v1beta2"));
}

#[test]
fn replicas_cannot_be_negative_since_1_15() {
    let fields =
        "spec: {topology: {classRef: {name: c}, version: v1.33.1, controlPlane: {replicas: -1}}}";
    let cluster = object("v1beta2", "Cluster", fields);
    assert_eq!(violations(&cluster, "1.14"), "");
    assert!(violations(&cluster, "1.15").starts_with("/spec/topology/controlPlane/replicas"));
}
