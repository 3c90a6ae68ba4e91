//! A planner keeps what it computed for one set of names. That must never show in what it wants.

use std::sync::Arc;

use capi_hooks::{Patch, PatchType, TopologyRequest};
use capi_topology::{Change, Controller, Current, Desired, FieldComparer, Planner, Release};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    fixture::{Extension, Fixture},
    plan::resize,
};

/// Places in a request: the infrastructure cluster, the control plane and its machine, then two for each worker.
const TEMPLATES: usize = 9;
const WEB_BOOTSTRAP: usize = 5;

/// Copies from one template's builtins or spec into another template.
fn copying(copies: Vec<(usize, &'static str, usize)>) -> Extension {
    let generate = move |request: &TopologyRequest| {
        let copy = |&(from, pointer, to): &(usize, &str, usize)| {
            let item = json!(request.items[from]);
            let patch = json!({"spec": {"template": {"spec": {format!("seen{from}"): item.pointer(pointer)}}}});
            Patch { uid: request.items[to].uid.clone(), patch_type: PatchType::Merge, patch: patch.to_string().into() }
        };
        Ok(copies.iter().map(copy).collect())
    };
    Extension { generate: Some(Box::new(generate)), ..Extension::default() }
}

const MACHINE_NAME: &str = "/variables/0/value/machineDeployment/infrastructureRef/name";

fn random_class(rng: &mut Rng) -> Fixture {
    let readings = [MACHINE_NAME, "/variables/0/value", "/object/spec/template/spec", "/holderReference"];
    let sources = [
        "{{ .builtin.cluster.name }}",
        "{{ toJson .builtin }}",
        "{{ with .builtin.machineDeployment }}{{ .bootstrap.configRef.name }}{{ else }}none{{ end }}",
        "{{ toJson $.builtin.machineDeployment }}",
    ];
    let mut fixture = Fixture::new().with_topology("controlPlane: {metadata: {labels: {a: b}}}");
    fixture.options.release = [Release::V1_13, Release::V1_14][rng.usize(..2)];
    let copies = (0..rng.u8(..3)).map(|_| (rng.usize(..TEMPLATES), readings[rng.usize(..4)], rng.usize(..TEMPLATES)));
    let extension = copying(copies.collect());
    let place = rng.u8(..3);
    let mut extension = Some(extension);
    for position in 0..3 {
        let template = ["cloud", "plane", "machines", "boot"][rng.usize(..4)];
        fixture = match extension.take_if(|_| position == place) {
            Some(extension) => fixture.with_extension(extension),
            None if rng.bool() => fixture.with_template_patch(template, sources[rng.usize(..4)]),
            None => fixture.with_patch(template, "[{op: add, path: /spec/template/metadata, value: {labels: {c: d}}}]"),
        };
    }
    if rng.bool() {
        let second = json!({"name": "again", "external": {"generatePatchesExtension": "g.other"}});
        fixture.object("class")["spec"]["patches"].as_array_mut().unwrap().push(second);
    }
    fixture
}

#[test]
fn each_reconciliation_wants_what_a_planner_without_a_past_wants() {
    let mut rotations = 0;
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let resized = ["general-machine", "gpu-machine", "plane-machine", "boot"][rng.usize(..4)];
        let controller = [Controller::Stock, Controller::Host][rng.usize(..2)];
        let fixture = resize(resized)(random_class(&mut rng).settled());
        let compared = fixture.run(|topology, current, objects| {
            let comparer = FieldComparer::default();
            let (mut planner, mut current) = (Planner::new(topology, controller, objects, &comparer), current.clone());
            for _ in 0..3 {
                let plan = planner.plan(&current)?;
                rotations += plan.actions.iter().filter(|action| action.change == Change::Rotate).count();
                let next = Current::settled(&plan.desired);
                let fresh: Arc<Desired> = match controller {
                    Controller::Stock => Planner::new(topology, controller, objects, &comparer).plan(&current)?.desired,
                    Controller::Host => topology.desired(&next)?.into(),
                };
                assert_eq!(plan.desired.objects, fresh.objects, "seed {seed}");
                current = next;
            }
            Ok(())
        });
        compared.unwrap_or_else(|errors| panic!("seed {seed}: {errors}"));
    }
    assert!(rotations > 200, "only {rotations} rotations, which tests too little");
}

#[test]
fn an_extension_is_asked_once_for_each_set_of_names_even_if_its_answer_makes_a_template_stale() {
    let extension = copying(vec![(WEB_BOOTSTRAP, MACHINE_NAME, WEB_BOOTSTRAP)]);
    let fixture = resize("general-machine")(Fixture::new().with_extension(extension).settled());
    fixture.extension.requests.lock().unwrap().clear();
    let forecast = fixture.run(|topology, current, objects| {
        Planner::new(topology, Controller::Stock, objects, &FieldComparer::default()).forecast(current, None)
    });
    assert_eq!(forecast.unwrap().rollouts[0].times, 2);
    let requests = fixture.extension.requests.lock().unwrap();
    let generating = requests.iter().filter(|request| !request.items[0].uid.is_empty());
    let mut seen: Vec<Value> = generating.map(|request| json!(request.items[WEB_BOOTSTRAP].variables)).collect();
    assert_eq!(seen.len(), 3);
    seen.dedup();
    assert_eq!(seen.len(), 3);
}
