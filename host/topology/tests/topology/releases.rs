//! What Cluster API 1.15 does differently. These tests follow its source, as its controllers have not been run.

use std::sync::Arc;

use capi_topology::{
    Code, FeatureGate, Group, ObjectSet, Part, Release, check_cluster_update, check_strategies,
    gates_needed, keys,
};
use serde_json::{Value, json};

use crate::fixture::{Extension, Fixture, deployment, yaml};

const GENERAL: &str = "/spec/workers/machineDeployments/0";
const TAINTS: &str = "taints: [{key: a, effect: NoSchedule, propagation: Always}]";

fn on_1_15(mut fixture: Fixture) -> Fixture {
    fixture.options.release = Release::V1_15;
    fixture
}

fn with_inline_templates() -> Fixture {
    let inline = |kind: &str| {
        format!(
            "{{templateRef: null, template: {{apiVersion: infra.example.com/v1beta2, kind: {kind}}}}}"
        )
    };
    let cloud = inline("CloudClusterTemplate");
    let machine = inline("CloudMachineTemplate");
    Fixture::new()
        .with("class", "/spec/infrastructure", &cloud)
        .with("class", &format!("{GENERAL}/infrastructure"), &machine)
}

fn with_expression(expression: &str) -> Fixture {
    let entry = json!({"expression": expression, "message": "it is broken"});
    let settings = json!({"healthCheck": {"checks": {"unhealthyExpressions": [entry]}}});
    Fixture::new().with("class", GENERAL, &settings.to_string())
}

#[test]
fn an_older_release_refuses_each_new_field_and_names_the_flag() {
    let fixtures = [
        with_inline_templates(),
        with_expression("true"),
        Fixture::new().with_web("version: v1.33.1"),
    ];
    for fixture in fixtures {
        fixture.assert_refused(&["needs --cluster-api 1.15"]);
    }
}

#[test]
fn patches_fill_an_inline_template_and_its_copy_names_no_origin() {
    let fill = "[{op: add, path: /spec, value: {template: {spec: {size: large}}}}]";
    let fixture = on_1_15(with_inline_templates())
        .with_patch("cloud", fill)
        .with_patch("machines", fill);
    assert_eq!(fixture.infrastructure(), json!({"size": "large"}));
    assert_eq!(
        fixture.spec(deployment("web"), Part::Machine),
        json!({"size": "large"})
    );

    let desired = fixture.render();
    let names_origin = |slot| {
        let annotations = &desired.objects[&slot]["metadata"]["annotations"];
        annotations.get(keys::CLONED_FROM_NAME).is_some()
    };
    assert!(!names_origin(Group::Infrastructure.main()));
    assert!(!names_origin(deployment("web").slot(Part::Machine)));
    assert!(names_origin(deployment("train").slot(Part::Machine)));
    assert!(fixture.settled().plan().actions.is_empty());
}

#[test]
fn an_extension_gets_an_inline_template_without_a_spec() {
    let fixture = on_1_15(with_inline_templates()).with_extension(Extension::default());
    let _ = fixture.try_render();
    let requests = fixture.extension.requests.lock().unwrap();
    let template = yaml(requests[0].items[0].object.get());
    assert_eq!(template["kind"], "CloudClusterTemplate");
    assert_eq!(template.pointer("/spec/template/spec"), None);
}

#[test]
fn rollout_after_no_longer_erases_the_classes_strategy() {
    let fixture = Fixture::new()
        .with("class", GENERAL, "rollout: {strategy: {type: OnDelete}}")
        .with_web("rollout: {after: '2030-01-01T00:00:00Z'}");
    let strategy =
        |it: &Fixture| it.spec(deployment("web"), Part::Main)["rollout"]["strategy"].take();
    assert_eq!(strategy(&fixture), Value::Null);

    let fixture = on_1_15(fixture);
    assert_eq!(strategy(&fixture), json!({"type": "OnDelete"}));
    let own = fixture.with_web("rollout: {strategy: {type: RollingUpdate}}");
    assert_eq!(strategy(&own), json!({"type": "RollingUpdate"}));
}

#[test]
fn a_health_expression_is_compiled_and_reaches_the_health_check() {
    let sound = "node.has_condition_since('Ready', 'False', '5m') && !machine.has_condition('Updating', 'True')";
    let spec = on_1_15(with_expression(sound)).spec(deployment("web"), Part::HealthCheck);
    assert_eq!(
        spec["checks"]["unhealthyExpressions"][0]["expression"],
        sound
    );

    let cases = [
        ("node.has_condition('Ready'", "does not compile"),
        ("node.has_condition('Ready')", "takes a type, a status"),
        ("node.has_condition('Ready', 'false')", "is not a status"),
        (
            "node.has_condition_since('Ready', 'False', 'long')",
            "is not a duration",
        ),
        ("pod.has_condition('Ready', 'False')", "pod"),
        ("'Ready'", "bool"),
    ];
    for (expression, phrase) in cases {
        on_1_15(with_expression(expression)).assert_refused(&[phrase]);
    }
}

#[test]
fn a_workers_own_version_is_ignored_with_a_warning() {
    let fixture = on_1_15(Fixture::new()).with_web("version: v1.32.0");
    let spec = fixture.spec(deployment("web"), Part::Main);
    assert_eq!(spec["template"]["spec"]["version"], "v1.33.1");
    let codes = Vec::from_iter(fixture.render().warnings.into_iter().map(|it| it.code));
    assert_eq!(codes, [Code::IgnoredVersion]);
    assert!(fixture.with_web("version: v1.33.1").warnings().is_empty());
}

#[test]
fn a_workers_own_version_must_fit_the_topology() {
    let deferred = format!(
        "{{version: v1.33.1, metadata: {{annotations: {{{}: ''}}}}}}",
        keys::DEFER_UPGRADE
    );
    let cases = [
        ("version: 1.33.1", "not a semantic version"),
        ("version: v1.33.2", "above the topology's"),
        ("version: v1.29.9", "more than 3 minor versions"),
        (deferred.as_str(), "cannot have the annotation"),
    ];
    for (worker, phrase) in cases {
        on_1_15(Fixture::new())
            .with_web(worker)
            .assert_refused(&[phrase]);
    }
    on_1_15(Fixture::new())
        .with("class", "/spec", "kubernetesVersions: [v1.33.1]")
        .with_web("version: v1.33.0")
        .assert_refused(&["kubernetesVersions"]);
}

/// Why the settled fixture's Cluster cannot go from one `version` of its first deployment to another.
fn refusal_of_update(from: &str, to: &str) -> String {
    let settled = on_1_15(Fixture::new()).settled();
    let mut old = settled.with_web(&format!("version: {from}"));
    let stored = old.object("shop").clone();
    let new = old.with_web(&format!("version: {to}"));
    let refusals = new.run(|topology, current, _| {
        let class = topology.blueprint.class();
        Ok(check_cluster_update(
            &stored,
            topology.cluster,
            class,
            current,
        ))
    });
    refusals.unwrap().to_string()
}

#[test]
fn a_workers_own_version_is_never_lowered_and_goes_only_once_it_is_the_topologys() {
    assert_eq!(refusal_of_update("null", "v1.33.1"), "");
    assert_eq!(refusal_of_update("v1.33.1", "null"), "");
    assert!(refusal_of_update("null", "v1.33.0").contains("cannot be lowered"));
    assert!(refusal_of_update("v1.33.0", "null").contains("can be removed only"));
    // The deployment does not run its own version, so an upgrade seems to be under way.
    assert!(refusal_of_update("v1.33.0", "v1.33.1").contains("last upgrade"));
}

#[test]
fn rolling_update_needs_its_type_unless_the_strategy_is_stored_already() {
    let class_with = |surge: u32| {
        let rollout = format!(
            "rollout: {{strategy: {{type: OnDelete, rollingUpdate: {{maxSurge: {surge}}}}}}}"
        );
        let mut fixture = Fixture::new().with("class", GENERAL, &rollout);
        fixture.object("class").clone()
    };
    let nothing = ObjectSet::default();
    let mut stored = ObjectSet::default();
    stored.insert(Arc::new(class_with(1)));

    assert!(check_strategies(&class_with(1), &nothing, Release::V1_14).is_empty());
    assert!(check_strategies(&class_with(1), &stored, Release::V1_15).is_empty());
    for (class, objects) in [(class_with(1), &nothing), (class_with(2), &stored)] {
        let refusals = check_strategies(&class, objects, Release::V1_15);
        assert!(refusals.to_string().contains("type is RollingUpdate"));
    }
}

#[test]
fn a_list_may_have_rules_at_its_top() {
    let schema = "{type: array, maxItems: 9, items: {type: integer}, x-kubernetes-validations: [{rule: 'size(self) > 1', message: too short}]}";
    let fixture = Fixture::new().with_variable("ports", schema);
    fixture.assert_refused(&["needs --cluster-api 1.15"]);
    on_1_15(fixture)
        .with_value("ports", "[80]")
        .assert_refused(&["too short"]);
}

#[test]
fn a_deferred_file_is_refused_by_name() {
    let files = "files: [{path: /etc/motd, content: hello, defer: true}]";
    on_1_15(Fixture::new())
        .with("boot", "/spec/template/spec", files)
        .assert_refused(&["files[0].defer", "CRDs"]);
}

#[test]
fn only_a_new_value_needs_its_gate() {
    let needs =
        |old: Option<&Value>, new: &Value| Vec::from_iter(gates_needed(old, new).into_keys());
    let mut tainted = Fixture::new().with_web(TAINTS);
    let one = tainted.object("shop").clone();
    let mut twice = tainted.with("shop", "/spec/topology/controlPlane", TAINTS);
    let two = twice.object("shop").clone();
    assert_eq!(needs(None, &one), [FeatureGate::MachineTaintPropagation]);
    assert_eq!(needs(Some(&one), &one), []);
    assert_eq!(needs(Some(&two), &one), []);
    assert_eq!(
        needs(Some(&one), &two),
        [FeatureGate::MachineTaintPropagation]
    );

    let pinned = yaml(
        "{kind: Cluster, spec: {topology: {version: v1.33.1, workers: {machinePools: [{version: v1.33.1}]}}}}",
    );
    assert_eq!(
        needs(None, &pinned),
        [FeatureGate::ClusterTopologyWorkerVersionPinning]
    );
    assert_eq!(
        needs(None, with_inline_templates().object("class")),
        [FeatureGate::ClusterClassInlineTemplates]
    );
}
