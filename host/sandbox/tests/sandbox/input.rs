//! What a module is sent.

use capi_hooks::TopologyRequest;
use capi_sandbox::{Cause, role};
use serde_json::{Value, json, value::RawValue};

use crate::support::*;

const BOOTSTRAP: &str = "spec.template.spec.bootstrap.configRef";
const INFRASTRUCTURE: &str = "spec.template.spec.infrastructureRef";

/// Every role, in the order promised. Ids and holder names sort the other way.
fn topology(actions: &str) -> TopologyRequest {
    let builtin =
        |key: &str, name: &str| json!({"name": "builtin", "value": {key: {"topologyName": name}}});
    let md = |name| json!([builtin("machineDeployment", name)]);
    let overridden =
        json!([builtin("machineDeployment", "a"), {"name": "disk", "value": {"size": 2}}]);
    let pool = json!([builtin("machinePool", "0")]);
    parse(&json!({
        "settings": {"do": actions},
        "variables": [
            {"name": "zone", "value": "west"},
            {"name": "disk", "value": {"size": 1, "type": "ssd"}},
            {"name": "builtin", "value": {"cluster": {"name": "c"}}},
        ],
        "items": [
            item("9", "Cluster", "spec.infrastructureRef", "Infra", json!([])),
            item("8", "Cluster", "spec.controlPlaneRef", "Plane", json!([])),
            item("7", "AnyControlPlane", "spec.machineTemplate.spec.infrastructureRef", "Machine", json!([])),
            item("6", "MachineDeployment", BOOTSTRAP, "Config", overridden.clone()),
            item("5", "MachineDeployment", INFRASTRUCTURE, "Machine", overridden),
            item("4", "MachineDeployment", BOOTSTRAP, "Config", md("b")),
            item("3", "MachineDeployment", INFRASTRUCTURE, "Machine", md("b")),
            item("2", "MachinePool", BOOTSTRAP, "Config", pool.clone()),
            item("1", "MachinePool", INFRASTRUCTURE, "Pool", pool),
        ],
    }))
}

fn seen(request: &TopologyRequest) -> Value {
    serde_json::from_str(&guest().generate(request, None).unwrap().log).unwrap()
}

fn column(seen: &Value, field: &str) -> String {
    let templates = seen["templates"].as_array().unwrap();
    templates
        .iter()
        .map(|template| template[field].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

fn raw(text: &str) -> Box<RawValue> {
    RawValue::from_string(text.to_owned()).unwrap()
}

fn with_object(object: &str) -> TopologyRequest {
    let mut request = doing("echo", 0);
    request.items[0].object = raw(object);
    request
}

#[test]
fn holders_of_either_contract_give_roles() {
    let mut request = topology("echo");
    let roles = "InfrastructureCluster ControlPlane ControlPlaneMachine DeploymentBootstrap DeploymentInfrastructure \
                 DeploymentBootstrap DeploymentInfrastructure PoolBootstrap PoolInfrastructure";
    assert_eq!(column(&seen(&request), "role"), roles);
    request.items[2].holder_reference.field_path = "spec.machineTemplate.infrastructureRef".into();
    assert_eq!(column(&seen(&request), "role"), roles);
    assert_eq!(
        role(&request.items[2]).unwrap().to_string(),
        "control-plane-machine"
    );
}

#[test]
fn shuffling_items_and_changing_ids_changes_only_the_ids() {
    let original = topology("echo,mark");
    let expected = guest().generate(&original, None).unwrap();
    assert_eq!(
        expected
            .value
            .iter()
            .map(|patch| patch.uid.as_str())
            .collect::<String>(),
        "987654321"
    );

    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let (mut request, mut patches) = (original.clone(), expected.value.clone());
        for (item, patch) in request.items.iter_mut().zip(&mut patches) {
            item.uid = random.u64(..).to_string();
            patch.uid.clone_from(&item.uid);
        }
        random.shuffle(&mut request.items);
        random.shuffle(&mut request.variables);
        let outcome = guest().generate(&request, None).unwrap();
        assert_eq!(
            (outcome.log, outcome.value),
            (expected.log.clone(), patches)
        );
    }
}

#[test]
fn only_wanted_kinds_are_sent_and_indexes_refer_to_those() {
    let mut request = topology("echo,mark");
    request
        .settings
        .insert("kinds".into(), "Config,Plane".into());
    assert_eq!(
        column(&seen(&request), "kind"),
        "Plane Config Config Config"
    );
    let patches = guest().generate(&request, None).unwrap().value;
    assert_eq!(
        patches
            .iter()
            .map(|patch| patch.uid.as_str())
            .collect::<String>(),
        "8642"
    );
}

#[test]
fn an_override_replaces_a_whole_variable_for_its_own_templates() {
    let seen = seen(&topology("echo"));
    let globals = r#"{"disk":{"size":1,"type":"ssd"},"zone":"west"}"#;
    assert_eq!(seen["variables"], globals);
    assert_eq!(seen["builtins"], r#"{"cluster":{"name":"c"}}"#);
    assert_eq!(
        seen["templates"][3]["variables"],
        r#"{"disk":{"size":2},"zone":"west"}"#
    );
    assert_eq!(seen["templates"][5]["variables"], globals);
    assert_eq!(
        seen["templates"][3]["builtins"],
        r#"{"cluster":{"name":"c"},"machineDeployment":{"topologyName":"a"}}"#
    );
}

#[test]
fn validate_sees_what_generate_does_but_no_variables() {
    let request = topology("echo");
    let mut expected = seen(&request);
    expected["variables"] = json!("{}");
    expected["templates"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|template| template["variables"] = json!("{}"));
    assert_eq!(
        serde_json::from_str::<Value>(&guest().validate(&request, None).unwrap().log).unwrap(),
        expected
    );
}

#[test]
fn the_token_and_the_settings_that_locate_the_module_are_hidden_from_it() {
    let request = request(
        json!({"zone": "west", "module": "oci://example", "sha256": "00", "capi-wasm/token": "t", "do": "echo"}),
    );
    assert_eq!(
        seen(&request)["settings"],
        json!([["do", "echo"], ["zone", "west"]])
    );
}

#[test]
fn the_state_of_a_staged_rollout_is_no_new_input() {
    let with_metadata = |metadata: Value| {
        let mut request = topology("echo");
        let builtin = request
            .variables
            .iter_mut()
            .find(|it| it.name == "builtin")
            .unwrap();
        builtin.value = raw(&json!({"cluster": {"metadata": metadata}}).to_string());
        seen(&request)
    };
    let ours = json!({"annotations": {"capi-wasm/rollout": "1", "capi-wasm/rollout-call": "2"}});
    assert_eq!(with_metadata(ours), with_metadata(json!({})));
    assert_ne!(
        with_metadata(json!({"annotations": {"team": "a"}})),
        with_metadata(json!({}))
    );
}

#[test]
fn a_template_from_an_api_server_and_one_from_a_file_are_the_same_bytes() {
    let from_server = r#"{"kind":"T","apiVersion":"v1","metadata":{"name":"t","namespace":"n","uid":"u","generation":1,
        "resourceVersion":"7","creationTimestamp":"2026-01-01T00:00:00Z","ownerReferences":[{}],"managedFields":[{}],
        "finalizers":["f"],"annotations":{"cluster.x-k8s.io/conversion-data":"{}"}},
        "spec":{"status":"a \u003c b \u0026\u0026 \u2028","size":1},"status":{"ready":true}}"#;
    let from_file = r#"{"apiVersion":"v1","kind":"T","spec":{"size":1.0,"status":"a < b && \u2028"},
        "metadata":{"namespace":"n","name":"t","labels":{},"creationTimestamp":null,
        "annotations":{"kubectl.kubernetes.io/last-applied-configuration":"{}"}}}"#;
    let expected = "{\"apiVersion\":\"v1\",\"kind\":\"T\",\"metadata\":{\"name\":\"t\",\"namespace\":\"n\"},\
                    \"spec\":{\"size\":1,\"status\":\"a < b && \u{2028}\"}}";
    for object in [from_server, from_file] {
        assert_eq!(
            seen(&with_object(object))["templates"][0]["object"],
            expected
        );
    }
}

#[test]
fn labels_and_annotations_of_the_author_are_kept() {
    let object =
        r#"{"apiVersion":"v1","kind":"T","metadata":{"annotations":{"a":""},"labels":{"b":"c"}}}"#;
    assert_eq!(seen(&with_object(object))["templates"][0]["object"], object);
}

#[test]
fn each_value_has_one_spelling() {
    for (spellings, expected) in [
        (&["100", "100.0", "1e2"][..], "100"),
        (&["0", "-0", "-0.0"], "0"),
        (&["1e-7", "0.0000001"], "1e-7"),
        (&["9007199254740993"], "9007199254740993"),
        (
            &["1.2345678901234568e18", "1234567890123456800"],
            "1234567890123456800",
        ),
        (
            &["18446744073709551615", "18446744073709552000"],
            "1.8446744073709552e+19",
        ),
        (&[r#""\ud83d\ude00\/\u000a""#, r#""😀/\n""#], r#""😀/\n""#),
        (
            &[r#"{"a":1,"a":2}"#, r#"{"a":0,"\u0061":1,"a":2}"#],
            r#"{"a":2}"#,
        ),
        (
            &[r#"{"b":[{"d":1,"c":2}],"\u0061":null}"#],
            r#"{"a":null,"b":[{"c":2,"d":1}]}"#,
        ),
    ] {
        for spelling in spellings {
            let mut request = doing("echo", 0);
            request.variables.push(capi_hooks::Variable {
                name: "v".into(),
                value: raw(spelling),
            });
            assert_eq!(
                seen(&request)["templates"][0]["variables"],
                format!(r#"{{"v":{expected}}}"#),
                "{spelling}"
            );
        }
    }
}

#[test]
fn a_variables_name_is_escaped_and_its_last_value_counts() {
    let mut request = doing("echo", 0);
    let variable = |value| capi_hooks::Variable {
        name: "a\"\n".into(),
        value: raw(value),
    };
    request.variables.extend(["1", "2"].map(variable));
    assert_eq!(seen(&request)["variables"], r#"{"a\"\n":2}"#);
}

#[test]
fn any_json_arrives_as_serde_json_would_write_it() {
    fn text(random: &mut fastrand::Rng) -> String {
        (0..random.usize(..4))
            .map(|_| {
                random
                    .choice(['a', 'Z', '"', '\\', '\n', '\0', '<', 'é', '😀'])
                    .unwrap()
            })
            .collect()
    }
    fn value(random: &mut fastrand::Rng, depth: u8) -> Value {
        match random.u8(..if depth == 0 { 5 } else { 8 }) {
            0 => Value::Null,
            1 => json!(random.bool()),
            2 => json!(random.i64(..)),
            3 => json!(random.f64()),
            4 => json!(text(random)),
            5 => (0..random.usize(..4))
                .map(|_| value(random, depth - 1))
                .collect(),
            _ => (0..random.usize(..5))
                .map(|_| (text(random), value(random, depth - 1)))
                .collect(),
        }
    }
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let object = json!({"apiVersion": "v1", "kind": "T", "spec": value(&mut random, 4)});
        assert_eq!(
            seen(&with_object(&format!("{object:#}")))["templates"][0]["object"],
            object.to_string()
        );
    }
}

#[test]
fn a_request_that_is_not_a_topology_names_the_item() {
    let text = "was not called, because the request is invalid: the item for spec.infrastructureRef of Cluster only";
    let deep = format!(
        r#"{{"apiVersion":"v1","kind":"T","spec":{}{}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    for object in [
        "null",
        r#"["v1","T"]"#,
        r#"{"apiVersion":"v1"}"#,
        r#"{"apiVersion":"v1","kind":"A","kind":"B"}"#,
        &deep,
    ] {
        assert_fails(guest(), &with_object(object), Cause::InvalidRequest, text);
    }
}

#[test]
fn an_unknown_holder_is_an_error_only_for_a_module_that_wants_its_kind() {
    let mut request = topology("mark");
    request.items[8].holder_reference.field_path = "spec.somewhereNew".into();
    let error = assert_fails(guest(), &request, Cause::InvalidRequest, "was not called");
    assert!(
        error
            .message
            .ends_with("spec.somewhereNew of MachinePool 1: no template is held there"),
        "{error}"
    );
    request.settings.insert("kinds".into(), "Plane".into());
    assert_eq!(guest().generate(&request, None).unwrap().value.len(), 1);
}
