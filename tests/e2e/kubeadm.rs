//! What we ship of kubeadm's kinds, held against its providers.

use std::{env, fs};

use capi_kinds::{
    Release,
    kubeadm::{structure_violations, webhook_violations},
};
use capi_testkit::{crds_in, named, yaml_objects};
use serde_json::{Map, Value, json};

use crate::management::{Controller, Management, built, items, project, release, text};

const KINDS: [(&str, &str); 4] = [
    ("KubeadmConfig", ""),
    (
        "KubeadmConfigTemplate",
        "/properties/template/properties/spec",
    ),
    ("KubeadmControlPlane", "/properties/kubeadmConfigSpec"),
    (
        "KubeadmControlPlaneTemplate",
        "/properties/template/properties/spec/properties/kubeadmConfigSpec",
    ),
];
const LEFT_OUT: [&str; 4] = [
    "description",
    "default",
    "x-kubernetes-validations",
    "x-kubernetes-map-type",
];

/// Names, types and bounds.
fn structure(schema: &Value) -> Value {
    let keywords = schema
        .as_object()
        .unwrap()
        .iter()
        .filter(|(keyword, _)| !LEFT_OUT.contains(&keyword.as_str()));
    let reduce = |(keyword, value): (&String, &Value)| {
        let is_defaulted =
            |name: &&Value| schema["properties"][text(name)].get("default").is_some();
        let value = match keyword.as_str() {
            "properties" => value
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, it)| (name.clone(), structure(it)))
                .collect(),
            "items" | "additionalProperties" => structure(value),
            "required" => items(value)
                .iter()
                .filter(|name| !is_defaulted(name))
                .cloned()
                .collect(),
            _ => value.clone(),
        };
        (keyword.clone(), value)
    };
    keywords.map(reduce).collect()
}

/// `UPDATE=1` rewrites the files.
#[test]
fn the_shipped_structure_is_that_of_the_providers_crds() {
    let crds = ["bootstrap", "control-plane"]
        .map(|name| crds_in(&built(name).join("config/crd/bases")))
        .concat();
    for version in ["v1beta1", "v1beta2"] {
        let mut specs = Map::new();
        for (kind, config) in KINDS {
            let crd = crds
                .iter()
                .find(|crd| crd["spec"]["names"]["kind"] == kind)
                .unwrap();
            let served = items(&crd["spec"]["versions"])
                .iter()
                .find(|served| served["name"] == version)
                .unwrap();
            let mut spec = structure(&served["schema"]["openAPIV3Schema"]["properties"]["spec"]);
            if let Some(first) = specs.get(KINDS[0].0) {
                assert!(
                    spec.pointer_mut(config).unwrap().take() == *first,
                    "{kind} has a config of its own"
                );
            }
            specs.insert(kind.to_owned(), spec);
        }
        let lines: Vec<String> = specs
            .iter()
            .map(|(kind, spec)| format!("{kind:?}:{spec}"))
            .collect();
        // A patch release shares the files of its minor release.
        let minor = release().parse::<Release>().unwrap().without_patch();
        let path = project(&format!("host/kinds/kubeadm/{minor}-{version}.json"));
        let wanted = format!("{{{}}}\n", lines.join(",\n"));
        if env::var_os("UPDATE").is_some() {
            fs::write(&path, &wanted).unwrap();
        }
        assert!(
            fs::read_to_string(&path).unwrap() == wanted,
            "{} is outdated; run with UPDATE=1",
            path.display()
        );
    }
}

#[test]
fn we_warn_of_exactly_the_control_planes_that_the_api_server_refuses() {
    let api = &Management::under(Controller::Stock).api;
    let mut sound = named(
        "controlplane.cluster.x-k8s.io/v1beta2",
        "KubeadmControlPlane",
        "default",
        "tried",
    );
    let machines = json!({"spec": {"infrastructureRef": {"apiGroup": "example.com", "kind": "MetalTemplate", "name": "a"}}});
    sound["spec"] = json!({"version": "v1.33.1", "replicas": 1, "machineTemplate": machines});
    let cases = yaml_objects(include_str!("../../host/kinds/tests/kinds/kubeadm.yaml")).remove(0);
    for (verdict, specs) in cases.as_object().unwrap() {
        for spec in items(specs) {
            let mut object = sound.clone();
            json_patch::merge(&mut object["spec"], spec);
            let mut ours = structure_violations(&object, release().parse().unwrap()).unwrap();
            ours.extend(webhook_violations(&object));
            let theirs = api
                .check_apply(&object)
                .err()
                .map(|status| status["message"].clone());
            assert_eq!(
                [ours.is_empty(), theirs.is_none()],
                [verdict == "accepted"; 2],
                "{spec}: {ours:?}, {theirs:?}"
            );
        }
    }
}
