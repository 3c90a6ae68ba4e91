//! Seeded, so a failure repeats.

use capi_hooks::{Patch, PatchType};
use capi_topology::apply_patch;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixture::Fixture;

const KEYS: [&str; 8] = ["a", "b", "0", "-", "a/b", "~", "é", "spec"];

fn random_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => rng.bool().into(),
        1 => rng.i8(..).into(),
        2 => KEYS[rng.usize(..KEYS.len())].into(),
        3 => Value::Null,
        4 => (0..rng.u8(..4))
            .map(|_| random_value(rng, depth - 1))
            .collect(),
        _ => random_map(rng, depth - 1),
    }
}

fn random_map(rng: &mut Rng, depth: u8) -> Value {
    Value::Object(
        (0..rng.u8(..5))
            .map(|_| {
                (
                    KEYS[rng.usize(..KEYS.len())].to_owned(),
                    random_value(rng, depth),
                )
            })
            .collect(),
    )
}

fn random_text(rng: &mut Rng, pieces: &[&str]) -> String {
    (0..rng.u8(..7))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

fn apply(object: &mut Value, patch_type: PatchType, patch: &Value) -> bool {
    apply_patch(
        object,
        &Patch {
            uid: String::new(),
            patch_type,
            patch: patch.to_string().into(),
        },
    )
    .is_ok()
}

#[test]
fn applying_a_derived_patch_gives_the_edited_object() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let (mut object, edited) = (random_map(&mut rng, 3), random_map(&mut rng, 3));
        let patch = json!(json_patch::diff(&object, &edited));
        assert!(apply(&mut object, PatchType::Json, &patch), "{patch}");
        assert_eq!(object, edited);
    }
}

#[test]
fn no_operation_panics_whatever_its_paths() {
    let (mut rng, mut applied) = (Rng::with_seed(2), 0);
    for _ in 0..20_000 {
        let mut path = || {
            random_text(
                &mut rng,
                &[
                    "/",
                    "/a",
                    "/b",
                    "/0",
                    "/-",
                    "/-1",
                    "/-9223372036854775808",
                    "/99",
                    "~",
                    "é",
                ],
            )
        };
        let (path, from) = (path(), path());
        let op = ["add", "remove", "replace", "move", "copy", "test"][rng.usize(..6)];
        let patch =
            json!([{"op": op, "path": path, "from": from, "value": random_value(&mut rng, 1)}]);
        applied += usize::from(apply(&mut random_map(&mut rng, 3), PatchType::Json, &patch));
    }
    assert!(
        applied > 500,
        "only {applied} were valid, which tests too little"
    );
}

#[test]
fn no_variable_path_or_value_panics() {
    let (mut rng, mut rendered) = (Rng::with_seed(3), 0);
    for _ in 0..300 {
        let path = format!(
            "v{}",
            random_text(
                &mut rng,
                &[".a", ".b", ".0", "[0]", "[", "]", "[-1]", ".", "é"]
            )
        );
        let fixture = Fixture::new()
            .with_variable("v", "x-kubernetes-preserve-unknown-fields: true")
            .with_value("v", &random_map(&mut rng, 3).to_string())
            .with_patch(
                "cloud",
                &json!([{"op": "add", "path": "/spec/template/spec/x", "valueFrom": {"variable": path}}]).to_string(),
            );
        rendered += usize::from(fixture.try_render().is_ok());
    }
    assert!(
        rendered > 20,
        "only {rendered} were valid, which tests too little"
    );
}

#[test]
fn no_damage_to_any_input_object_panics_rendering_or_planning() {
    let mut rng = Rng::with_seed(4);
    let settled = Fixture::new()
        .with_template_patch("boot", "{{ .builtin.cluster.name }}")
        .settled();
    let mut refused = 0;
    for _ in 0..600 {
        let mut fixture = settled.clone();
        let object = &mut fixture.objects[rng.usize(..settled.objects.len())];
        let leaves = capi_topology::json::leaves(object, "");
        let tokens: Vec<_> = leaves[rng.usize(..leaves.len())]
            .0
            .split('/')
            .map(str::to_owned)
            .collect();
        let pointer = tokens[..rng.usize(2..=tokens.len())].join("/");
        // The fixture itself needs to find its Cluster and class.
        let is_found_by = ["/apiVersion", "/kind", "/metadata"]
            .iter()
            .any(|start| pointer.starts_with(start))
            || "/spec/topology/classRef/name".starts_with(&pointer);
        if !(is_found_by && object["kind"].as_str().unwrap().starts_with("Cluster")) {
            *object.pointer_mut(&pointer).unwrap() = random_value(&mut rng, 1);
            refused += usize::from(fixture.try_plan().is_err());
        }
    }
    assert!(
        refused > 50,
        "only {refused} were refused, which tests too little"
    );
}

#[test]
fn the_order_of_documents_does_not_matter() {
    let (mut rng, mut fixture) = (
        Rng::with_seed(5),
        Fixture::new()
            .with_template_patch("boot", "{{ toJson .builtin }}")
            .settled(),
    );
    let first = fixture.render().objects;
    for _ in 0..10 {
        rng.shuffle(&mut fixture.objects);
        assert_eq!(fixture.render().objects, first);
    }
}
