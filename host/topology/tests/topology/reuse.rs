//! A planner keeps what it computed for one set of names. That must never show in what it wants.

use std::sync::Arc;

use capi_hooks::{Patch, PatchType, TopologyRequest};
use capi_topology::{
    Change, Controller, Current, Desired, Diagnostics, FieldComparer, Forecast, Group, Part, Planner, Release,
};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    fixture::{Extension, Fixture, deployment},
    plan::resize,
};

/// Places in a request: the infrastructure cluster, the control plane and its machine, then two for each worker.
const TEMPLATES: usize = 9;
const WEB_BOOTSTRAP: usize = 5;

/// Copies from one template's builtins or spec into another template, as its setting `copies` lists.
fn copying() -> Extension {
    let generate = |request: &TopologyRequest| {
        let copies: Vec<(usize, String, usize)> = serde_json::from_str(&request.settings["copies"]).unwrap();
        let copy = |(from, pointer, to): (usize, String, usize)| {
            let item = json!(request.items[from]);
            let patch = json!({"spec": {"template": {"spec": {format!("seen{from}"): item.pointer(&pointer)}}}});
            Patch { uid: request.items[to].uid.clone(), patch_type: PatchType::Merge, patch: patch.to_string().into() }
        };
        Ok(copies.into_iter().map(copy).collect())
    };
    Extension { generate: Some(Box::new(generate)), ..Extension::default() }
}

fn with_copies(fixture: Fixture, copies: &[(usize, &str, usize)]) -> Fixture {
    let mut fixture = fixture.with_extension(copying());
    let patches = fixture.object("class")["spec"]["patches"].as_array_mut().unwrap();
    let last = patches.len() - 1;
    patches[last]["name"] = format!("p{last}").into();
    patches[last]["external"]["settings"] = json!({"copies": json!(copies).to_string()});
    fixture
}

const MACHINE_NAME: &str = "/variables/0/value/machineDeployment/infrastructureRef/name";

fn with_random_patch(fixture: Fixture, rng: &mut Rng) -> Fixture {
    let readings = [MACHINE_NAME, "/variables/0/value", "/object/spec/template/spec", "/holderReference"];
    let names = [
        "cluster.name",
        "cluster.metadata.annotations",
        "machineDeployment.bootstrap.configRef.name",
        "machineDeployment.infrastructureRef.name",
        "machineDeployment.version",
    ];
    let (template, name) = (["plane", "machines", "boot"][rng.usize(..3)], names[rng.usize(..names.len())]);
    let add = |source: &str| format!("[{{op: add, path: /spec/template/spec/y, {source}}}]");
    let enabled_if = |mut fixture: Fixture, condition: String| {
        let patches = fixture.object("class")["spec"]["patches"].as_array_mut().unwrap();
        patches.last_mut().unwrap()["enabledIf"] = condition.into();
        fixture
    };
    match rng.u8(..9) {
        0 => fixture.with_template_patch(template, &format!("{{{{ toJson .builtin.{name} }}}}")),
        1 => {
            let fixture = fixture.with_patch(template, &add(&format!("valueFrom: {{variable: builtin.{name}}}")));
            enabled_if(fixture, "{{ if .builtin.machineDeployment.class }}true{{ end }}".into())
        }
        2 => {
            let one_time_in_two = format!(r#"{{{{ lt (toJson .builtin.{name} | sha256sum) "8" }}}}"#);
            enabled_if(fixture.with_patch(template, &add("value: 1")), one_time_in_two)
        }
        3 => fixture.with_patch(template, "[{op: add, path: /spec/template/metadata, value: {labels: {c: d}}}]"),
        4 => fixture.with_template_patch("boot", "{{ toJson .builtin.machinePool.version }}"),
        _ => {
            let copy = |_| (rng.usize(..TEMPLATES), readings[rng.usize(..4)], rng.usize(..TEMPLATES));
            with_copies(fixture, &[(); 2].map(copy))
        }
    }
}

#[test]
fn each_reconciliation_wants_what_a_planner_without_a_past_wants() {
    let mut rotations = 0;
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut fixture = Fixture::new().with_topology("controlPlane: {metadata: {labels: {a: b}}}");
        fixture = fixture.with("shop", "/metadata", "annotations: {a: b}");
        fixture.options.release = [Release::V1_13, Release::V1_14][rng.usize(..2)];
        fixture = (0..3).fold(fixture, |fixture, _| with_random_patch(fixture, &mut rng)).settled();
        fixture = resize(["general-machine", "gpu-machine", "plane-machine", "boot"][rng.usize(..4)])(fixture);
        let (controller, upgrades) = ([Controller::Stock, Controller::Host][rng.usize(..2)], rng.u8(..3) == 0);
        if upgrades {
            fixture = fixture.with_topology("version: v1.33.2");
        }
        let compared = fixture.run(|topology, current, objects| {
            let comparer = FieldComparer::default();
            let (mut planner, mut current) = (Planner::new(topology, controller, objects, &comparer), current.clone());
            for _ in 0..if upgrades { 5 } else { 2 } {
                let plan = planner.plan(&current)?;
                rotations += plan.actions.iter().filter(|action| action.change == Change::Rotate).count();
                let next = Current::settled(&plan.desired);
                // A new host planner would itself reuse objects while it settles names.
                let fresh: Arc<Desired> = match controller == Controller::Host && !upgrades {
                    true => topology.desired(&next)?.into(),
                    false => Planner::new(topology, controller, objects, &comparer).plan(&current)?.desired,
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
fn each_extension_is_asked_once_for_each_set_of_names_even_if_the_last_makes_a_template_stale() {
    let copies =
        [(0, "/uid", WEB_BOOTSTRAP), (0, "/object/kind", WEB_BOOTSTRAP), (WEB_BOOTSTRAP, MACHINE_NAME, WEB_BOOTSTRAP)];
    let fixture = copies.iter().fold(Fixture::new(), |fixture, copy| with_copies(fixture, &[*copy]));
    let fixture = resize("general-machine")(fixture.settled());
    fixture.extension.requests.lock().unwrap().clear();
    let forecast = fixture.run(|topology, current, objects| {
        Planner::new(topology, Controller::Stock, objects, &FieldComparer::default()).forecast(current, None)
    });
    let Forecast { rollouts, changes, .. } = forecast.unwrap();
    assert_eq!((rollouts[0].times, &changes[1].fields), (2, &vec!["/spec/template/spec/seen5".to_owned()]));
    // The old names, a new machine template, and a new bootstrap template.
    let requests = fixture.extension.requests.lock().unwrap();
    assert_eq!(requests.iter().filter(|request| !request.items[0].uid.is_empty()).count(), 3 * copies.len());
}

#[test]
fn the_host_does_not_warn_of_what_patches_made_of_a_name_that_it_never_writes() {
    let printing_a_map =
        Fixture::new().with_template_patch("boot", "'{{ (.builtin.machineDeployment).infrastructureRef }}'");
    let fixture = resize("general-machine")(printing_a_map.settled());
    let old = fixture.name(&deployment("web").slot(Part::Machine));
    let mentions = |warnings: &Diagnostics| warnings.iter().any(|warning| warning.message.contains(&old));
    assert_eq!((mentions(&fixture.render().warnings), mentions(&fixture.plan().desired.warnings)), (true, false));
}

#[test]
fn metadata_that_the_change_makes_invalid_is_refused_though_the_old_passed() {
    let mut fixture = Fixture::new();
    fixture.options.release = Release::V1_14;
    let fixture = fixture.settled();
    let before = fixture.render();
    let broken = fixture.with_patch("plane", "[{op: add, path: /spec/template/metadata/labels/a, value: not a label}]");
    let forecast = broken.run(|topology, current, objects| {
        Planner::new(topology, Controller::Stock, objects, &FieldComparer::new(&before))
            .forecast(current, Some(&before))
    });
    let errors = forecast.unwrap_err().to_string();
    assert!(errors.contains("not a valid label value"), "{errors}");
}

#[test]
fn the_cluster_refers_to_the_next_name_if_a_stranger_has_the_first() {
    for (group, field) in [(Group::Infrastructure, "infrastructureRef"), (Group::ControlPlane, "controlPlaneRef")] {
        let mut stranger = Value::clone(&Fixture::new().render().objects[&group.main()]);
        stranger["metadata"]["labels"].take();
        let objects = Fixture::new().with_object(stranger.clone()).plan().desired.objects.clone();
        let name = &objects[&group.main()]["metadata"]["name"];
        assert_ne!(name, &stranger["metadata"]["name"]);
        assert_eq!(name, &objects[&Group::Cluster.main()]["spec"][field]["name"]);
    }
}
