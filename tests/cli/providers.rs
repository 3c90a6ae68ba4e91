//! What `check` and `plan` know of kubelets, autoscalers and other providers' templates.

use crate::{
    accounting::{FLEET, without},
    session::{Session, assert_has, edit},
};

/// The warnings of a command that is given these files as `old.yaml` and `new.yaml`.
fn warnings(old: &str, new: &str, command: &str) -> String {
    let session = Session::empty().with("old.yaml", old).with("new.yaml", new);
    let run = session.run(command);
    assert_eq!(run.code, 0, "{}", run.stderr);
    run.stderr
}

#[test]
fn a_removed_flag_is_looked_for_at_the_version_of_the_trial_clusters() {
    let flag = "joinConfiguration: {nodeRegistration: {kubeletExtraArgs: [{name: pod-infra-container-image, value: pause}]}}";
    let fleet = edit(FLEET, "preKubeadmCommands: [echo join]", flag);
    let class = without(&fleet, "Cluster");
    let check = |version: &str| {
        let command = format!("check -f new.yaml --trial-version {version}");
        warnings("", &class, &command)
    };
    assert!(!check("v1.34.0").contains("removed-flag"));
    assert_has(
        &check("v1.35.0"),
        &["removed-flag", "pod-infra-container-image"],
    );
}

#[test]
fn trial_clusters_leave_the_size_of_an_autoscaled_worker_to_its_autoscaler() {
    let autoscaled = "- class: general
      metadata:
        annotations:
          cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: '1'
          cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: '9'";
    let class = without(&edit(FLEET, "- class: general", autoscaled), "Cluster");
    assert_eq!(warnings("", &class, "check -f new.yaml"), "");
}

#[test]
fn a_template_of_rke2_may_be_edited_but_for_its_registration_method() {
    let fleet = edit(FLEET, "KubeadmControlPlane", "RKE2ControlPlane");
    let old = edit(
        &fleet,
        "kubeadmConfigSpec: {preKubeadmCommands: [echo plane]}",
        "registrationMethod: internal-first, preRKE2Commands: [sync]",
    );
    let plan = |from, to| {
        let new = edit(&old, from, to);
        warnings(&old, &new, "plan --from old.yaml -f new.yaml")
    };
    assert!(!plan("[sync]", "[date]").contains("immutable-template"));
    assert_has(
        &plan("internal-first", "address"),
        &["immutable-template", "registrationMethod"],
    );
}
