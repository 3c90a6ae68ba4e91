use capi_wasm_sdk::{
    Editor, Result, Role, Value, json,
    testing::{TestRequest, TestTemplate},
};

use crate::generate;

fn apply(mut editor: Editor<'_>, edit: &Value) -> Result<()> {
    let text = |index: usize| edit[index].as_str().unwrap();
    match text(0) {
        "set" => editor.set(text(1), &edit[2]),
        "remove" => editor.remove(text(1)),
        "append" => editor.append(text(1), edit[2].as_array().unwrap()),
        "appendMissing" => editor.append_missing(text(1), edit[2].as_array().unwrap()),
        "upsert" => editor.upsert(text(1), text(2), &edit[3]),
        "removeByKey" => editor.remove_by_key(text(1), text(2), &edit[3]),
        "merge" => editor.merge(text(1), &edit[2]),
        "setArg" => editor.set_arg(text(1), text(2), text(3)),
        other => panic!("unknown edit {other}"),
    }
}

#[test]
fn edits_give_the_results_that_all_sdks_share() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../../../edit-cases.json")).unwrap();
    for case in cases {
        let api_version = case["apiVersion"]
            .as_str()
            .unwrap_or("bootstrap.cluster.x-k8s.io/v1beta2");
        let kind = case["kind"].as_str().unwrap_or("KubeadmConfigTemplate");
        let template = TestTemplate::new(
            Role::DeploymentBootstrap,
            api_version,
            kind,
            case["before"].clone(),
        );
        let (name, expected) = (
            case["name"].clone(),
            case.get("after").unwrap_or(&case["before"]).clone(),
        );
        let patched = generate(TestRequest::new().template(template), move |request| {
            let result = apply(request.templates[0].edit_spec(), &case["edit"])
                .map_err(|error| format!("{error:#}"));
            match (result, case["error"].as_str()) {
                (Ok(()), None) => {}
                (Err(error), Some(phrase))
                    if error.contains(phrase) && error.contains("of deployment md-0") => {}
                (result, _) => panic!("{}: {result:?}", case["name"]),
            }
            Ok(())
        });
        assert_eq!(patched.unwrap()[0].spec().unwrap(), &expected, "{name}");
    }
}

#[test]
fn one_call_reaches_the_kubeadm_spec_of_either_kind() {
    let request = TestRequest::new()
        .template(TestTemplate::kubeadm_control_plane("v1beta2", Value::Null))
        .template(TestTemplate::kubeadm_config("v1beta2", Value::Null));
    let patched = generate(request, |request| {
        request
            .templates
            .iter_mut()
            .try_for_each(|template| template.edit_kubeadm()?.set("/format", "ignition"))
    });
    let patched = patched.unwrap();
    assert_eq!(
        patched[0].spec().unwrap(),
        &json!({"kubeadmConfigSpec": {"format": "ignition"}})
    );
    assert_eq!(patched[1].spec().unwrap(), &json!({"format": "ignition"}));
}

#[test]
fn a_machine_template_has_no_kubeadm_spec() {
    let template = TestTemplate::new(
        Role::PoolInfrastructure,
        "example.com/v1",
        "DemoTemplate",
        json!({}),
    );
    let result = generate(TestRequest::new().template(template), |request| {
        request.templates[0].edit_kubeadm().map(drop)
    });
    assert_eq!(
        result.unwrap_err().to_string(),
        "DemoTemplate of pool mp-0 has no kubeadm spec"
    );
}
