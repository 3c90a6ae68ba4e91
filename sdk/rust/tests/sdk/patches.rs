use std::{cell::RefCell, rc::Rc};

use capi_wasm_sdk::{
    Template, Value,
    guest::{
        Exported,
        bindings::{Guest, capi_wasm::patch::types as wit},
    },
    json,
    testing::{TestRequest, TestTemplate},
};
use fastrand::Rng;

use crate::{BODY, Scripted, generate};

const KEYS: [&str; 7] = ["a", "b", "0", "1", "a/b", "~1", "é"];

fn random_value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 11 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => [json!(1), json!(u64::MAX), json!(0.1), json!(1e300)][rng.usize(..4)].clone(),
        3 | 4 => random_key(rng).into(),
        5 | 6 => (0..rng.u8(..5))
            .map(|_| random_value(rng, depth - 1))
            .collect(),
        _ => (0..rng.u8(..5))
            .map(|_| (random_key(rng), random_value(rng, depth - 1)))
            .collect(),
    }
}

fn random_key(rng: &mut Rng) -> &'static str {
    KEYS[rng.usize(..KEYS.len())]
}

/// Makes one random edit, and says whether it was accepted.
fn random_edit(rng: &mut Rng, template: &mut Template) -> bool {
    let escaped = |key: &str| format!("/{}", key.replace('~', "~0").replace('/', "~1"));
    let path: String = (0..rng.u8(..3)).map(|_| escaped(random_key(rng))).collect();
    let (key, value) = (random_key(rng), random_value(rng, 2));
    let mut editor = template.edit_spec();
    let result = match rng.u8(..7) {
        0 => editor.set(&path, value),
        1 => editor.remove(&path),
        2 => editor.append(&path, [value]),
        3 => editor.upsert(&path, key, json!({key: value})),
        4 => editor.remove_by_key(&path, key, value),
        5 => editor.merge(&path, value),
        _ => editor.set_arg(&path, key, "x"),
    };
    result.is_ok()
}

#[test]
fn the_derived_patch_turns_the_input_into_the_edited_object() {
    let mut changed = 0;
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let spec = random_value(&mut rng, 3);
        let request =
            TestRequest::new().template(TestTemplate::kubeadm_config("v1beta2", spec.clone()));
        let edited = Rc::new(RefCell::new(Value::Null));
        let witness = Rc::clone(&edited);
        let patched = generate(request, move |request| {
            let template = &mut request.templates[0];
            // With few edits, only a part of the object is compared.
            for _ in 0..rng.u8(1..7) {
                let before = template.object()?.clone();
                assert!(
                    random_edit(&mut rng, template) || *template.object()? == before,
                    "seed {seed}"
                );
            }
            witness.replace(template.object()?.clone());
            Ok(())
        });
        let patched = patched.unwrap();
        assert_eq!(
            *patched[0].object().unwrap(),
            *edited.borrow(),
            "seed {seed}"
        );
        changed += usize::from(*patched[0].spec().unwrap() != spec);
    }
    assert!(changed > 1000, "only {changed} runs changed anything");
}

#[test]
fn only_changed_templates_get_a_patch_and_untouched_ones_are_never_parsed() {
    let template = |object: &str| wit::Template {
        role: wit::Role::ControlPlane,
        api_version: "example.com/v1".into(),
        kind: "DemoTemplate".into(),
        object: object.into(),
        variables: "not JSON".into(),
        builtins: "not JSON".into(),
    };
    let templates = vec![
        template("not JSON"),
        template(r#"{"a":1}"#),
        template(r#"{"a":0,"big":1.0e2}"#),
    ];
    BODY.set(Some(Box::new(|request| {
        request.templates[1..]
            .iter_mut()
            .try_for_each(|t| t.edit().set("/a", 1))
    })));
    let request = wit::Request {
        settings: vec![],
        variables: "{}".into(),
        builtins: "{}".into(),
        templates,
    };
    let patches = Exported::<Scripted>::generate(request).unwrap();
    let patches: Vec<_> = patches
        .iter()
        .map(|patch| (patch.template, patch.body.as_str()))
        .collect();
    assert_eq!(
        patches,
        [(2, r#"[{"op":"replace","path":"/a","value":1}]"#)]
    );
}
