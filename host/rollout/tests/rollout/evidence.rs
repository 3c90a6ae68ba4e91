//! What counts as evidence of health, and of the end of a rollout, where a provider's counts do not tell.

use std::collections::{BTreeMap, BTreeSet};

use capi_rollout::{Health, Member, Observation, Planned, Policy, Stage, transition};
use capi_topology::{Evidence, Group, GroupStatus, keys};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::cluster::replacing;

const START: Timestamp = Timestamp::constant(1_000_000, 0);

pub(crate) fn healthy_cluster() -> Value {
    let inputs = [
        "RemoteConnectionProbe",
        "InfrastructureReady",
        "ControlPlaneAvailable",
        "WorkersAvailable",
    ];
    json!({
        "metadata": {"namespace": "shop", "generation": 1},
        "spec": {"controlPlaneRef": {}, "topology": {"classRef": {"name": "class"}}},
        "status": {"conditions": inputs.map(|type_| condition(type_, "True"))},
    })
}

fn condition(type_: &str, status: &str) -> Value {
    json!({"type": type_, "status": status, "lastTransitionTime": Timestamp::UNIX_EPOCH, "observedGeneration": 1})
}

fn with_condition(mut cluster: Value, condition: Value) -> Value {
    let conditions = cluster["status"]["conditions"].as_array_mut().unwrap();
    conditions.retain(|old| old["type"] != condition["type"]);
    conditions.push(condition);
    cluster
}

fn is_healthy(cluster: &Value, class: &Value) -> bool {
    Member::of(cluster, class).unwrap().health() == Health::Healthy
}

#[test]
fn health_follows_the_inputs_of_available_and_not_the_aggregate() {
    let class = json!({});
    let with = |type_, status| with_condition(healthy_cluster(), condition(type_, status));
    assert!(is_healthy(&with("Available", "False"), &class));
    assert!(!is_healthy(&with("InfrastructureReady", "False"), &class));
    assert!(!is_healthy(
        &with("ControlPlaneAvailable", "Unknown"),
        &class
    ));

    let mut silent = healthy_cluster();
    silent["status"] = Value::Null;
    assert!(!is_healthy(&silent, &class));
}

#[test]
fn a_clusters_availability_gates_replace_those_of_its_class() {
    let class = json!({"spec": {"availabilityGates": [{"conditionType": "CniReady"}]}});
    let mut cluster = healthy_cluster();
    assert!(!is_healthy(&cluster, &class));
    let ready = with_condition(cluster.clone(), condition("CniReady", "True"));
    assert!(is_healthy(&ready, &class));

    cluster["spec"]["availabilityGates"] =
        json!([{"conditionType": "Alert", "polarity": "Negative"}]);
    let with_alert = |status| with_condition(cluster.clone(), condition("Alert", status));
    assert!(is_healthy(&with_alert("False"), &class));
    assert!(!is_healthy(&with_alert("True"), &class));
}

/// A Cluster that has just been given a change to one group, with a stall-after of 30 minutes.
struct Rollout {
    member: Member,
    policy: Policy,
    status: GroupStatus,
}

impl Rollout {
    fn start(soak: &str, evidence: Evidence, identities: &[&str]) -> Self {
        let status = GroupStatus {
            wanted: 2,
            available: Some(2),
            evidence,
            identities: identities.iter().map(|it| it.to_string()).collect(),
            ..GroupStatus::default()
        };
        Self::start_with(soak, status)
    }

    fn start_with(soak: &str, status: GroupStatus) -> Self {
        let class =
            json!({"metadata": {"annotations": {keys::MAX_ROLLING: "1", keys::SOAK: soak}}});
        let mut rollout = Self {
            member: Member::of(&healthy_cluster(), &class).unwrap(),
            policy: Policy::of(&class).unwrap().unwrap(),
            status,
        };
        rollout.member.rolls_now = true;
        rollout.observe(0, BTreeSet::from([Group::ControlPlane]));
        rollout.member.rolls_now = false;
        rollout
    }

    fn has(&mut self, identities: &[&str]) {
        self.status.identities = identities.iter().map(|it| it.to_string()).collect();
    }

    fn observe(&mut self, minute: i64, replaces: BTreeSet<Group>) {
        let observation = Observation {
            class_revision: "new".to_owned(),
            cluster_revision: "unedited".to_owned(),
            planned: Some(Planned {
                change: replacing(replaces, "new"),
                groups: BTreeMap::from([(Group::ControlPlane, self.status.clone())]),
                ..Planned::default()
            }),
            now: START + SignedDuration::from_mins(minute),
        };
        self.member.record = Some(transition(
            &self.member,
            &observation,
            &Ok(self.policy.clone()),
        ));
    }

    /// Where it stands at that minute.
    fn at(&mut self, minute: i64) -> &'static str {
        self.observe(minute, BTreeSet::new());
        let record = self.member.record.as_ref().unwrap();
        match &record.stage {
            Stage::Done => "done",
            _ if record.is_stalled() => "stuck",
            Stage::Rolling(progress) if progress.is_timed() => "timed",
            _ => "rolling",
        }
    }
}

#[test]
fn with_no_evidence_a_cluster_keeps_its_place_for_the_soak_or_else_for_stall_after() {
    for (soak, minutes) in [("10m", 10), ("0s", 30)] {
        let mut rollout = Rollout::start(soak, Evidence::None, &[]);
        let seen = [0, minutes - 1, minutes].map(|minute| rollout.at(minute));
        assert_eq!(seen, ["timed", "timed", "done"]);
    }
}

#[test]
fn a_pool_is_done_when_its_old_nodes_have_gone_and_stuck_if_only_some_go() {
    let mut rollout = Rollout::start("0s", Evidence::OldNodesGone, &["a", "b"]);
    assert_eq!(rollout.at(0), "timed");
    rollout.has(&["b", "c"]);
    assert_eq!([rollout.at(1), rollout.at(31)], ["rolling", "stuck"]);
    rollout.has(&["c", "d"]);
    assert_eq!(rollout.at(32), "done");
}

#[test]
fn a_pool_that_replaces_no_node_is_given_stall_after_to_begin_even_with_a_short_soak() {
    let mut rollout = Rollout::start("1m", Evidence::OldNodesGone, &["a", "b"]);
    assert_eq!(rollout.at(0), "timed");
    rollout.has(&["a", "b", "scaled"]);
    assert_eq!([rollout.at(29), rollout.at(30)], ["timed", "done"]);
}

#[test]
fn a_control_plane_that_omits_its_count_is_never_done_while_its_old_machines_remain() {
    let mut rollout = Rollout::start("0s", Evidence::Counted, &["a", "b"]);
    rollout.status.evidence = Evidence::OldMachinesGone;
    assert_eq!([rollout.at(0), rollout.at(600)], ["rolling", "stuck"]);
}

#[test]
fn only_a_providers_condition_from_after_the_change_ends_it() {
    let mut rollout = Rollout::start("0s", Evidence::None, &[]);
    rollout.status.finished_at = Some(Timestamp::UNIX_EPOCH);
    assert_eq!(rollout.at(0), "timed");
    rollout.status.finished_at = Some(START + SignedDuration::from_mins(1));
    assert_eq!(rollout.at(1), "done");
}

#[test]
fn a_stale_status_of_a_group_or_of_the_cluster_ends_nothing() {
    let mut rollout = Rollout::start("0s", Evidence::Counted, &[]);
    rollout.status.is_stale = true;
    assert_eq!([rollout.at(0), rollout.at(30)], ["rolling", "stuck"]);

    let mut rollout = Rollout::start("0s", Evidence::Counted, &[]);
    let mut edited = healthy_cluster();
    edited["metadata"]["generation"] = json!(2);
    let record = rollout.member.record.take();
    rollout.member = Member::of(&edited, &json!({})).unwrap();
    rollout.member.record = record;
    assert_eq!([rollout.at(0), rollout.at(30)], ["rolling", "stuck"]);
}

#[test]
fn trouble_that_came_and_went_while_no_controller_ran_restarts_the_soak() {
    let mut rollout = Rollout::start("10m", Evidence::Counted, &[]);
    assert_eq!(rollout.at(0), "rolling");
    let mut recovered = condition("ControlPlaneAvailable", "True");
    recovered["lastTransitionTime"] = json!(START + SignedDuration::from_mins(8));
    let record = rollout.member.record.take();
    rollout.member = Member::of(&with_condition(healthy_cluster(), recovered), &json!({})).unwrap();
    rollout.member.record = record;
    assert_eq!([rollout.at(17), rollout.at(18)], ["rolling", "done"]);
}

#[test]
fn a_group_that_was_short_of_machines_before_the_change_needs_only_as_many_after_it() {
    let mut rollout = Rollout::start_with(
        "0s",
        GroupStatus {
            wanted: 10,
            available: Some(8),
            evidence: Evidence::Counted,
            ..GroupStatus::default()
        },
    );
    rollout.status.available = Some(7);
    assert_eq!(rollout.at(0), "rolling");
    rollout.status.available = Some(8);
    assert_eq!(rollout.at(1), "done");
}
