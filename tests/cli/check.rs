//! `host check`, and trial Clusters in `host plan`.

use capi_testkit::yaml_objects;
use serde_json::{Value, json};

use crate::session::{CLASS, Session, assert_has, edit};

/// The example's class with more variables, and one more patch to its workers' machines.
pub(crate) fn class_with(variables: &str, condition: Option<&str>, operation: &str) -> String {
    let mut objects = yaml_objects(CLASS);
    let spec = &mut objects[0]["spec"];
    for (name, schema) in capi_yaml::value(variables).unwrap().as_object().unwrap() {
        let is_required = name.starts_with("needed");
        let variable =
            json!({"name": name, "required": is_required, "schema": {"openAPIV3Schema": schema}});
        spec["variables"].as_array_mut().unwrap().push(variable);
    }
    let mut patch = spec["patches"][0].clone();
    (patch["name"], patch["definitions"][0]["jsonPatches"][0]) =
        (json!("extra"), capi_yaml::value(operation).unwrap());
    condition.inspect(|condition| patch["enabledIf"] = json!(condition));
    spec["patches"].as_array_mut().unwrap().push(patch);
    objects
        .iter()
        .map(capi_yaml::to_string)
        .collect::<Vec<_>>()
        .join("---\n")
}

const BROKEN: &str = "{op: remove, path: /spec/template/spec/absent}";
const SOUND: &str = "{op: add, path: /spec/template/spec/extra, value: 1}";

fn check(class: &str) -> (i32, Value) {
    let run = Session::new()
        .with("class.yaml", class)
        .run("check -f class.yaml -o json");
    (run.code, run.stdout.parse().unwrap())
}

#[test]
fn a_sound_class_passes_alone_and_says_which_kinds_were_not_validated() {
    let report = Session::new()
        .run("check -f class.yaml --fail-on warning")
        .quiet();
    assert_has(
        &report,
        &[
            "and 0 given",
            "CRD: AzureClusterTemplate, AzureMachineTemplate\n",
            "0 errors, 0 warnings.",
        ],
    );
    assert_has(&Session::new().run("check -f .").quiet(), &["and 1 given"]);
}

#[test]
fn a_patch_that_always_fails_is_an_error_and_one_that_sometimes_does_shows_the_smallest_cluster() {
    let (code, report) = check(&class_with("{}", None, BROKEN));
    assert_eq!(
        (code, &report["diagnostics"][0]["code"]),
        (1, &json!("patch-failed"))
    );

    let variables = "{tier: {type: string, enum: [a, b, c]}, net: {type: object, properties: {v6: {type: boolean}, mtu: {type: integer}}}, other: {type: string}}";
    let (code, report) = check(&class_with(
        variables,
        Some(r#"{{ and (eq (.tier | default "") "b") (.net).v6 | empty | not }}"#),
        BROKEN,
    ));
    let [finding] = &report["diagnostics"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(
        (code, &finding["code"], &finding["patch"]),
        (0, &json!("fails-for-some"), &json!("extra"))
    );
    let smallest = capi_yaml::value(
        finding["example"]
            .as_str()
            .unwrap()
            .split_once('\n')
            .unwrap()
            .1,
    )
    .unwrap();
    assert_eq!(
        smallest["variables"],
        json!([{"name": "net", "value": {"v6": true}}, {"name": "tier", "value": "b"}])
    );
}

#[test]
fn a_condition_is_reached_by_its_own_words_or_by_a_given_cluster_and_is_otherwise_listed() {
    let unreached = |condition| {
        check(&class_with(
            "{mode: {type: string}}",
            Some(condition),
            SOUND,
        ))
        .1["classes"][0]["unreached"]
            .take()
    };
    assert_eq!(unreached(r#"{{ eq .mode "rare" }}"#), json!({}));
    let by_name = r#"{{ eq .builtin.cluster.name "shop" }}"#;
    assert_has(
        unreached(by_name)["extra"].as_str().unwrap(),
        &["condition"],
    );
    let session = Session::new().with("class.yaml", class_with("{}", Some(by_name), SOUND));
    assert!(!session.run("check -f .").quiet().contains("not reached"));
}

#[test]
fn a_value_that_cannot_be_made_up_is_asked_for_and_fails_nothing() {
    let schema = "{type: string, maxLength: 9, x-kubernetes-validations: [{rule: \"self == 'only' + 'this'\"}]}";
    let operation = "{op: add, path: /spec/template/spec/extra, valueFrom: {variable: odd}}";
    let (code, report) = check(&class_with(&format!("{{odd: {schema}}}"), None, operation));
    assert_eq!(
        (code, &report["diagnostics"][1]["code"]),
        (0, &json!("no-trials")),
        "{report}"
    );
}

#[test]
fn the_starter_cluster_satisfies_its_schemas_and_renders() {
    let variables = r"{needed1: {type: string, pattern: '^ami-[0-9a-f]{8}$'}, needed2: {type: integer, minimum: 7, exclusiveMinimum: true},
        needed3: {type: array, minItems: 2, items: {type: string, format: cidr}}, optional: {type: boolean}}";
    let session = Session::new().with("class.yaml", class_with(variables, None, SOUND));
    let starter = session.run("check -f class.yaml --emit-cluster").quiet();
    assert!(
        starter.contains("needed3") && !starter.contains("optional"),
        "{starter}"
    );
    session
        .with("starter.yaml", starter)
        .run("render -f class.yaml -f starter.yaml")
        .quiet();
}

#[test]
fn trials_are_bounded_and_the_same_on_every_run() {
    let variables =
        Value::from_iter((0..150).map(|n| (format!("v{n}"), json!({"type": "boolean"}))));
    let class = edit(
        &class_with(&variables.to_string(), None, SOUND),
        "generate.wasm",
        "generate.elsewhere",
    );
    let session = Session::new().with("class.yaml", class);
    let [first, second] = [(); 2].map(|()| {
        session
            .run("check -f class.yaml --skip-patch azure-json -o json")
            .json()
    });
    assert!(
        first == second
            && first["classes"][0]["trials"] == 400
            && first["classes"][0]["trialsLeftOut"] != 0,
        "{first}"
    );
}

#[test]
fn trial_clusters_show_what_a_class_change_rolls_where_no_given_cluster_would() {
    let class = |operation| {
        class_with(
            "{gpu: {type: boolean}}",
            Some("{{ .gpu | default false }}"),
            operation,
        )
    };
    let session = Session::new()
        .with("class.yaml", class(SOUND))
        .with("new.yaml", class(&edit(SOUND, "1", "2")));
    let plan = |flags| {
        session.run(&format!(
            "plan -f new.yaml --from class.yaml --fail-on rollout {flags}"
        ))
    };
    assert_eq!(
        (
            plan("--from cluster.yaml").code,
            plan("--trial-clusters").code
        ),
        (0, 3)
    );
    plan("").assert_refused(&["--trial-clusters"]);
    assert_eq!(
        session
            .run("plan -f class.yaml --from class.yaml --trial-clusters --fail-on change")
            .code,
        0
    );
}

#[test]
fn a_budget_is_a_warning_under_stock_and_an_error_when_malformed() {
    let with_budget = |most: &str| {
        let annotated = format!(
            "  name: azure\n  annotations: {{capi-wasm/max-rolling-clusters: '{most}'}}\nspec:\n  infrastructure"
        );
        Session::new().with(
            "class.yaml",
            edit(CLASS, "  name: azure\nspec:\n  infrastructure", &annotated),
        )
    };
    let session = with_budget("10%");
    assert_has(
        &session.run("check -f class.yaml").stderr,
        &["staging-ignored"],
    );
    session
        .run("check -f class.yaml --controller host --fail-on warning")
        .ok();
    let refused = with_budget("few").run("check -f class.yaml --controller host");
    assert_eq!(
        (refused.code, refused.stderr.contains("invalid-staging")),
        (1, true),
        "{refused:?}"
    );
}
