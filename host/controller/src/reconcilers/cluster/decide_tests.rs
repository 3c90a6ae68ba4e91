//! The order of effects, on which the controller's safety rests.

use std::{sync::Arc, time::Duration};

use capi_hooks::{
    self as hooks, Answer, Call, Extensions, Fuel, LifecycleHook, LifecycleRequest,
    LifecycleResponse, Settings, TopologyRequest, VariableDefinition,
};
use capi_rollout::{Change, Member, Planned, Stage};
use capi_topology::{
    Blueprint, Class, Cluster, Controller, Current, FieldComparer, Group, GroupChange, GroupStatus,
    ObjectSet, Options, Planner, Release, Topology, keys,
};
use serde_json::{Value, json};

use super::{
    decide::decide,
    snapshot::{CREATING, Situation, Snapshot, Work},
};
use crate::{
    effect::{Effect, RESYNC},
    failure::Failure,
    staging::Staging,
};

/// The class has no external patch.
struct NoExtensions;

impl Extensions for NoExtensions {
    fn discover_variables(
        &self,
        _: &Call<'_>,
        _: &Settings,
    ) -> Result<(Vec<VariableDefinition>, Fuel), hooks::Failure> {
        unreachable!()
    }

    fn generate_patches(
        &self,
        _: &Call<'_>,
        _: &TopologyRequest,
    ) -> Result<Answer, hooks::Failure> {
        unreachable!()
    }

    fn validate_topology(&self, _: &Call<'_>, _: &TopologyRequest) -> Result<Fuel, hooks::Failure> {
        unreachable!()
    }

    fn call_lifecycle(
        &self,
        _: LifecycleHook,
        _: &str,
        _: &LifecycleRequest,
    ) -> Result<LifecycleResponse, hooks::Failure> {
        unreachable!()
    }
}

fn template(group: &str, kind: &str) -> Value {
    json!({
        "apiVersion": format!("{group}.cluster.x-k8s.io/v1beta2"), "kind": kind,
        "metadata": {"namespace": "shop", "name": "plain"}, "spec": {"template": {"spec": {}}},
    })
}

fn templates() -> [Value; 2] {
    [
        template("infrastructure", "TestClusterTemplate"),
        template("controlplane", "TestControlPlaneTemplate"),
    ]
}

fn class() -> Value {
    let [infrastructure, control_plane] = templates().map(|template| {
        json!({"templateRef": {"apiVersion": template["apiVersion"], "kind": template["kind"], "name": "plain"}})
    });
    json!({
        "apiVersion": keys::API_VERSION, "kind": "ClusterClass",
        "metadata": {"namespace": "shop", "name": "class", "annotations": {keys::MAX_ROLLING: "1"}},
        "spec": {"infrastructure": infrastructure, "controlPlane": control_plane},
    })
}

fn cluster() -> Value {
    json!({
        "apiVersion": keys::API_VERSION, "kind": "Cluster",
        "metadata": {"namespace": "shop", "name": "shop", "generation": 1},
        "spec": {"topology": {"classRef": {"name": "class"}, "version": "v1.33.1"}},
    })
}

/// The plan that creates the Cluster's objects.
fn creation(staging: Option<Staging>) -> Situation {
    let mut objects = ObjectSet::default();
    for template in templates() {
        objects.insert(Arc::new(template));
    }
    let class = Class::compile(&class(), &NoExtensions, &Options::new(Release::V1_14)).unwrap();
    let blueprint = Blueprint::assemble(Arc::new(class), &objects).unwrap();
    let cluster = Cluster::admit(cluster(), None, blueprint.class()).unwrap();
    let topology = Topology {
        blueprint: &blueprint,
        cluster: &cluster,
        extensions: &NoExtensions,
    };
    let current = Current::default();
    let comparer = FieldComparer::default();
    let mut planner = Planner::new(topology, Controller::Host, &objects, &comparer);
    let plan = planner.plan(&current, None).unwrap();
    Situation::Planned(Box::new(Work {
        cluster,
        current,
        plan,
        block: None,
        staging,
    }))
}

fn snapshot(stored: Value, situation: Situation) -> Snapshot {
    Snapshot {
        stored: Arc::new(stored),
        situation,
        held_by_stock: Vec::new(),
        unused: Vec::new(),
    }
}

fn staging(cluster: &Value) -> Staging {
    Staging::new(cluster, &class(), "new".to_owned())
        .unwrap()
        .unwrap()
}

/// A word for each effect that would do something, and the patches among them.
fn effects(snapshot: &Snapshot) -> (Vec<String>, Vec<Value>) {
    let mut words = Vec::new();
    let mut patches = Vec::new();
    for effect in decide(snapshot, Release::V1_14) {
        words.push(match effect {
            Effect::Write { action, .. } => format!("write {}", action.slot),
            Effect::Apply(body) => format!("apply {}", body["metadata"]["finalizers"]),
            Effect::Delete(_) => "delete".to_owned(),
            Effect::Sweep(_) => "sweep".to_owned(),
            Effect::Annotate(object, patch_for) => {
                let Some(patch) = patch_for(object) else {
                    continue;
                };
                let word = if patch.get("status").is_some() {
                    "status"
                } else {
                    "patch"
                };
                patches.push(patch);
                word.to_owned()
            }
            Effect::Call(_) => "call".to_owned(),
            Effect::Warn(_) => "warn".to_owned(),
            Effect::Event(_, reason, _) => reason.to_owned(),
            Effect::Fail(_) => "fail".to_owned(),
            Effect::StartOverIfChanged => "start over".to_owned(),
            Effect::ComeBack(delay) => format!("back in {}", delay.as_secs()),
        });
    }
    (words, patches)
}

fn stage_in(patch: &Value) -> Stage {
    let mut patched = cluster();
    patched["metadata"]["annotations"] = patch["metadata"]["annotations"].clone();
    Member::record_of(&patched).unwrap().stage
}

#[test]
fn a_paused_cluster_gets_its_condition_and_nothing_else() {
    let mut paused = snapshot(cluster(), Situation::Paused("it is".to_owned()));
    paused.unused = templates().to_vec();
    let (words, patches) = effects(&paused);
    assert_eq!(words, ["status", &format!("back in {}", RESYNC.as_secs())]);
    assert_eq!(patches[0]["status"]["conditions"][0]["reason"], "Paused");
}

#[test]
fn a_new_cluster_gets_its_finalizer_before_any_object_and_its_condition_only_after_all() {
    let (words, _) = effects(&snapshot(cluster(), creation(None)));
    let finalizer = format!("apply [\"{CREATING}\"]");
    let expected = [
        &finalizer,
        "write infrastructure cluster",
        "write control plane",
        "write Cluster",
        "start over",
        "status",
    ];
    assert_eq!(words[..6], expected);
}

#[test]
fn a_place_is_stored_and_roll_now_removed_before_the_first_write() {
    let mut stored = cluster();
    stored["metadata"]["annotations"] = json!({keys::ROLL_NOW: ""});
    let mut staging = staging(&stored);
    let replaced = GroupChange {
        machines: Some(1),
        ..GroupChange::default()
    };
    staging.observation.planned = Some(Planned {
        change: Change {
            upgrade: None,
            groups: [(Group::ControlPlane, replaced)].into(),
        },
        groups: [(Group::ControlPlane, GroupStatus::default())].into(),
        ..Planned::default()
    });
    let (words, patches) = effects(&snapshot(stored, creation(Some(staging))));
    assert_eq!(words[..2], ["patch", "RolloutStarted"]);
    assert!(matches!(stage_in(&patches[0]), Stage::Rolling(_)));
    assert_eq!(
        patches[0]["metadata"]["annotations"].get(keys::ROLL_NOW),
        Some(&Value::Null)
    );
}

#[test]
fn a_failed_pass_records_its_stage_before_it_fails_and_writes_nothing() {
    let staging = Some(Box::new(staging(&cluster())));
    let (words, patches) = effects(&snapshot(
        cluster(),
        Situation::Failed(Failure::Contended, staging),
    ));
    assert_eq!(words[..2], ["patch", "fail"]);
    assert!(matches!(stage_in(&patches[0]), Stage::Failed { .. }));
}

#[test]
fn a_record_is_removed_when_the_class_has_no_stages_but_not_when_that_is_unknown() {
    let mut stored = cluster();
    stored["metadata"]["annotations"] = json!({keys::ROLLOUT: "{}"});
    let (_, patches) = effects(&snapshot(stored.clone(), creation(None)));
    assert_eq!(
        patches[0],
        json!({"metadata": {"annotations": {keys::ROLLOUT: null}}})
    );
    let (words, _) = effects(&snapshot(
        stored,
        Situation::Failed(Failure::Contended, None),
    ));
    assert_eq!(words[0], "fail");
}

#[test]
fn a_deleted_cluster_loses_its_finalizer_only_after_what_nothing_refers_to() {
    let mut stored = cluster();
    stored["metadata"]["finalizers"] = json!([CREATING]);
    let mut deleted = snapshot(stored, Situation::Deleting(None));
    deleted.unused = templates().to_vec();
    let (words, patches) = effects(&deleted);
    assert_eq!(words[..4], ["delete", "delete", "patch", "status"]);
    assert_eq!(patches[0], json!({"metadata": {"finalizers": []}}));
}

#[test]
fn a_cluster_that_holds_a_place_is_looked_at_again_when_it_would_stall() {
    let mut class = class();
    class["metadata"]["annotations"][keys::STALL_AFTER] = json!("90s");
    let mut staging = Staging::new(&cluster(), &class, "new".to_owned())
        .unwrap()
        .unwrap();
    staging.observation.planned = Some(Planned {
        groups: [(Group::ControlPlane, GroupStatus::default())].into(),
        ..Planned::default()
    });
    let record = capi_rollout::transition(&staging.member, &staging.observation, &staging.policy);
    staging.member.record = Some(record);
    assert_eq!(staging.time_left(), Some(Duration::from_secs(90)));
    let (words, _) = effects(&snapshot(cluster(), creation(Some(staging))));
    assert_eq!(words.last().unwrap(), "back in 90");
}

#[test]
fn roll_now_is_removed_from_a_cluster_that_has_nothing_waiting() {
    let mut stored = cluster();
    stored["metadata"]["annotations"] = json!({keys::ROLL_NOW: ""});
    let mut staging = staging(&stored);
    staging.observation.planned = Some(Planned::default());
    let (_, patches) = effects(&snapshot(stored, creation(Some(staging))));
    let annotations = &patches[0]["metadata"]["annotations"];
    assert_eq!(annotations.get(keys::ROLL_NOW), Some(&Value::Null));
}
