//! Our conversion of kubeadm's kinds and our rules for updates, held against the providers' webhooks.

mod samples;

use std::collections::BTreeSet;

use capi_kinds::kubeadm::{canonical, keep_timeouts, read_as, update_violations};
use capi_topology::{json::differences, split_api_version};
use serde_json::{Value, json};

use self::samples::Samples;
use crate::management::{Controller, Management, release, text};

const VERSIONS: [&str; 2] = ["v1beta1", "v1beta2"];

fn named(mut object: Value, namespace: &str, name: &str) -> Value {
    object["metadata"] = json!({"namespace": namespace, "name": name});
    object
}

/// Of the reference to a machine template, only the kind and the name are ours to convert back to v1beta1.
fn comparable_spec(object: &Value) -> Value {
    let mut spec = object["spec"].clone();
    if let Some(Value::Object(reference)) = spec.pointer_mut("/machineTemplate/infrastructureRef") {
        reference.retain(|field, _| field == "kind" || field == "name");
    }
    spec
}

fn first_difference(theirs: &Value, ours: &Value) -> Option<String> {
    let theirs = comparable_spec(theirs);
    let ours = comparable_spec(ours);
    let pointer = differences(&theirs, &ours, "").into_iter().next()?;
    Some(format!(
        "{pointer}: the API server has {:?}, and we have {:?}",
        theirs.pointer(&pointer),
        ours.pointer(&pointer)
    ))
}

/// Reads a stored object at each version that takes a conversion, and says where we would have read something else.
fn misreadings(management: &Management, written: &Value) -> Vec<String> {
    let mut wrong = Vec::new();
    for version in VERSIONS {
        if version == "v1beta2" && text(&written["apiVersion"]).ends_with(version) {
            continue;
        }
        let mut ours = read_as(written, version).unwrap();
        let theirs = management.api.get(&ours).unwrap();
        // The control plane's defaulting webhook can send an object through the conversion more than once.
        let mut comparable = theirs.clone();
        if written["kind"] == "KubeadmControlPlane" && version == "v1beta2" {
            ours = canonical(&ours).unwrap();
            comparable = canonical(&theirs).unwrap();
        }
        if let Some(difference) = first_difference(&comparable, &ours) {
            wrong.push(format!("read as {version}, {difference}, of {written}"));
        }
    }
    wrong
}

fn convert_as_the_webhooks_do(count: usize) {
    let management = Management::under(Controller::Stock);
    let namespace = management.api.namespace("conversion");
    let kinds = [
        "KubeadmConfigTemplate",
        "KubeadmControlPlaneTemplate",
        "KubeadmControlPlane",
    ];
    let mut wrong = Vec::new();
    for (seed, kind) in (0..).zip(kinds) {
        for version in VERSIONS {
            let mut samples = Samples::new(kind, version, seed);
            let mut stored = 0;
            for index in 0..count {
                let written = named(samples.object(), &namespace, &format!("{version}-{index}"));
                if management.api.try_apply_as("test", &written).is_ok() {
                    stored += 1;
                    wrong.extend(misreadings(management, &written));
                    management.api.delete(&written);
                }
            }
            println!("{kind} {version}: {stored} of {count} objects were stored and read");
            assert!(stored > count / 2, "the API server refuses too many");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_few_generated_objects_are_converted_as_the_webhooks_do() {
    convert_as_the_webhooks_do(8);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn many_generated_objects_are_converted_as_the_webhooks_do() {
    convert_as_the_webhooks_do(150);
}

/// Our objections to an update and the API server's verdicts on it.
#[derive(Default)]
struct Tally {
    accepted: usize,
    refused: usize,
    /// The last part of each field that we named.
    fields: BTreeSet<String>,
    wrong: Vec<String>,
}

impl Tally {
    /// `old` has been applied.
    fn judge(&mut self, management: &Management, old: &Value, new: &Value) {
        let mut stored = new.clone();
        if text(&old["apiVersion"]).ends_with("v1beta1") {
            let (_, version) = split_api_version(text(&new["apiVersion"]));
            keep_timeouts(&read_as(old, version).unwrap(), &mut stored);
        }
        let ours = update_violations(old, &stored, release().parse().unwrap());
        let theirs = management.api.check_apply(new).err();
        if ours.is_empty() != theirs.is_none() {
            let theirs = theirs.unwrap_or_default();
            let theirs = text(&theirs["message"]);
            self.wrong.push(format!(
                "we found {ours:?}, and the API server {theirs:?}, from {old} to {new}"
            ));
        } else if ours.is_empty() {
            self.accepted += 1;
        } else {
            self.refused += 1;
        }
        for violation in ours {
            let field = violation.pointer.rsplit('/').next().unwrap();
            self.fields.insert(field.to_owned());
        }
    }

    fn assert_agreement(&self) {
        println!(
            "{}: both accept {} updates, and both refuse {}, for {:?}",
            release(),
            self.accepted,
            self.refused,
            self.fields
        );
        assert!(self.wrong.is_empty(), "{}", self.wrong.join("\n"));
        assert!(self.accepted > 0 && self.refused > 0);
    }
}

/// Generated objects seldom have a `joinConfiguration` with so little in it.
#[test]
#[ignore = "make e2e-full"]
fn we_warn_of_exactly_the_updates_of_a_nearly_empty_join_configuration_that_are_refused() {
    let management = Management::under(Controller::Stock);
    let api = &management.api;
    let namespace = api.namespace("joins");
    let mut joins = vec![json!({"skipPhases": ["a"]})];
    for control_plane in [
        json!({}),
        json!({"localAPIEndpoint": {}}),
        json!({"localAPIEndpoint": {"bindPort": 1}}),
    ] {
        joins.push(json!({"controlPlane": control_plane}));
        joins.push(json!({"controlPlane": control_plane, "discovery": {}}));
        joins.push(json!({"controlPlane": control_plane, "skipPhases": ["a"]}));
    }

    let sample = Samples::new("KubeadmControlPlane", "v1beta1", 0).object();
    let mut tally = Tally::default();
    for (index, old_join) in joins.iter().enumerate() {
        let with_join = |join: &Value| {
            let mut object = named(sample.clone(), &namespace, &format!("plane-{index}"));
            object["spec"]["kubeadmConfigSpec"] =
                json!({"joinConfiguration": join, "preKubeadmCommands": ["true"]});
            object
        };
        let old = with_join(old_join);
        api.try_apply_as("test", &old).unwrap();
        add_manager_at_v1beta2(management, &old);
        for new_join in &joins {
            tally.judge(management, &old, &with_join(new_join));
        }
        api.delete(&old);
    }
    tally.assert_agreement();
}

/// A control plane that runs has such a manager, which makes each apply go through the conversion.
fn add_manager_at_v1beta2(management: &Management, control_plane: &Value) {
    let label = json!({"metadata": {"labels": {"example.com/running": "yes"}}});
    let stored = canonical(control_plane).unwrap();
    management.api.patch(&stored, &label);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn we_warn_of_exactly_the_generated_updates_that_the_control_plane_refuses() {
    let management = Management::under(Controller::Stock);
    let api = &management.api;
    let namespace = api.namespace("updates");
    let moves = [
        ("v1beta1", "v1beta1"),
        ("v1beta1", "v1beta2"),
        ("v1beta2", "v1beta2"),
    ];
    let mut tally = Tally::default();
    for (seed, (old_version, new_version)) in (0..).zip(moves) {
        let mut olds = Samples::new("KubeadmControlPlane", old_version, seed);
        let mut news = Samples::new("KubeadmControlPlane", new_version, seed);
        for index in 0..60 {
            let name = format!("plane-{seed}-{index}");
            let old = named(olds.object(), &namespace, &name);
            if api.try_apply_as("test", &old).is_err() {
                continue;
            }
            add_manager_at_v1beta2(management, &old);
            let stored = canonical(&old).unwrap();
            tally.judge(management, &old, &old);
            let unedited = if old_version == new_version {
                &old
            } else {
                &stored
            };
            for _ in 0..8 {
                let Some(new) = news.edited(unedited) else {
                    break;
                };
                let mut new = named(new, &namespace, "unused");
                // What is refused as a new object says nothing about the rules for updates.
                if api.check_apply(&new).is_err() {
                    continue;
                }
                new["metadata"]["name"] = name.as_str().into();
                tally.judge(management, &old, &new);
            }
            api.delete(&old);
        }
    }
    tally.assert_agreement();
}

#[test]
#[ignore = "takes a minute: make e2e-full"]
fn we_know_the_versions_between_which_coredns_can_be_migrated() {
    let management = Management::under(Controller::Stock);
    let namespace = management.api.namespace("coredns");
    let with_tag = |name: &str, tag: &str| {
        let machines = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "DevMachineTemplate", "name": "a"});
        let spec = json!({
            "version": "v1.33.1",
            "machineTemplate": {"spec": {"infrastructureRef": machines}},
            "kubeadmConfigSpec": {"clusterConfiguration": {"dns": {"imageTag": tag}}},
        });
        let api_version = "controlplane.cluster.x-k8s.io/v1beta2";
        let object =
            json!({"apiVersion": api_version, "kind": "KubeadmControlPlane", "spec": spec});
        named(object, &namespace, name)
    };

    let mut tally = Tally::default();
    let oldest = management.api.apply(&with_tag("oldest", "v1.1.3"));
    for minor in 1..=15 {
        for patch in 0..=9 {
            let new = with_tag("oldest", &format!("v1.{minor}.{patch}"));
            tally.judge(management, &oldest, &new);
        }
    }
    for (index, old_tag) in samples::COREDNS_TAGS.into_iter().enumerate() {
        let name = format!("tag-{index}");
        let old = management.api.apply(&with_tag(&name, old_tag));
        for new_tag in samples::COREDNS_TAGS {
            let mut new = with_tag(&name, new_tag);
            tally.judge(management, &old, &new);
            new["metadata"]["annotations"] =
                json!({"controlplane.cluster.x-k8s.io/skip-coredns": ""});
            tally.judge(management, &old, &new);
        }
    }
    tally.assert_agreement();
}
