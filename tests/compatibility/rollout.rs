//! The records that format version 2 stored in mid-rollout keep their meaning.
//!
//! `rollout-2.json` is a class with a limit of two and a soak of an hour, and its Clusters, as that version's
//! controller left them. Each Cluster is named for where it stands.

use std::{collections::BTreeMap, sync::Arc};

use capi_rollout::{
    Gates, Member, Observation, Planned, Policy, Stage, Standing, State, class_revision, schedule,
    transition,
};
use capi_topology::{Evidence, Group, GroupChange, GroupStatus, ObjectSet, json::text};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// When `soaking` began to soak.
const STORED_AT: &str = "2026-12-31T01:07:17Z";
/// The digest of the class before the change.
const FIRST_REVISION: &str = "57aff4a856f42358";

struct Stored {
    class: Value,
    revision: String,
    clusters: BTreeMap<String, Value>,
}

impl Stored {
    fn open() -> Self {
        let all: Vec<Value> = serde_json::from_str(include_str!("rollout-2.json")).unwrap();
        let mut objects = ObjectSet::default();
        for object in &all {
            objects.insert(Arc::new(object.clone()));
        }
        let clusters = all.iter().filter(|it| it["kind"] == "Cluster");
        Self {
            class: all[0].clone(),
            revision: class_revision(&all[0], &objects).unwrap(),
            clusters: clusters
                .map(|it| (text(&it["metadata"]["name"]).to_owned(), it.clone()))
                .collect(),
        }
    }

    /// The Cluster after a reconciliation at each of these minutes.
    fn reconciled(&self, name: &str, has_change: bool, minutes: &[i64]) -> Member {
        let mut member = Member::of(&self.clusters[name], &self.class).unwrap();
        let status = GroupStatus {
            wanted: 3,
            available: Some(3),
            outdated: if name == "rolling" { 3 } else { 0 },
            evidence: Evidence::Counted,
            ..GroupStatus::default()
        };
        let mut planned = Planned {
            modules: member.record.clone().unwrap().ran.unwrap().modules,
            groups: BTreeMap::from([(Group::ControlPlane, status)]),
            ..Planned::default()
        };
        if has_change {
            let change = GroupChange {
                machines: Some(3),
                ..GroupChange::default()
            };
            planned.change.groups.insert(Group::ControlPlane, change);
        }
        let policy = Policy::of(&self.class).unwrap();
        for minute in minutes {
            let observation = Observation {
                class_revision: self.revision.clone(),
                cluster_revision: "unedited".to_owned(),
                planned: Some(planned.clone()),
                now: after(*minute),
            };
            member.record = Some(transition(&member, &observation, &policy));
        }
        member
    }

    /// Each Cluster's name and standing, and the names of those that are given a place.
    fn scheduled(&self, minutes: i64) -> (BTreeMap<&str, Standing>, Vec<&str>) {
        let names: Vec<&str> = self.clusters.keys().map(String::as_str).collect();
        let has_change = |name| ["down", "next", "later"].contains(&name);
        let members: Vec<Member> = names
            .iter()
            .map(|it| self.reconciled(it, has_change(*it), &[0, minutes]))
            .collect();
        let policy = Policy::of(&self.class).unwrap();
        let gates = Gates::new(&policy, &self.revision, &members, after(minutes));
        let standings = members
            .iter()
            .map(|it| Standing::staged(it, &gates, policy.as_ref().ok()));
        let changes = schedule(&policy, &gates, &members, |_| false).into_iter();
        let admitted = changes.filter(|(_, stage)| *stage == Stage::Admitted);
        (
            names.iter().copied().zip(standings).collect(),
            admitted.map(|(at, _)| names[at]).collect(),
        )
    }
}

fn after(minutes: i64) -> Timestamp {
    STORED_AT.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes)
}

#[test]
fn an_unchanged_class_has_the_digest_that_was_stored() {
    let stored = Stored::open();
    let record = Member::record_of(&stored.clusters["finished"]).unwrap();
    assert_eq!(record.ran.unwrap().class, stored.revision);
}

#[test]
fn places_are_kept_and_nobody_is_let_through() {
    let stored = Stored::open();
    let (standings, admitted) = stored.scheduled(1);
    assert_eq!(admitted, [""; 0]);
    for (name, state, phrase) in [
        ("finished", State::Done, ""),
        ("down", State::Stuck, "unhealthy before the change"),
        (
            "soaking",
            State::Rolling,
            "soaking since 2026-12-31T01:07:16Z",
        ),
        ("rolling", State::Rolling, "3 machines are outdated"),
        ("next", State::Waiting, "waits for a place"),
        ("later", State::Waiting, "waits for wave 2"),
    ] {
        let standing = &standings[name];
        assert!(
            standing.state == state && standing.detail.contains(phrase),
            "{name}: {standing:?}"
        );
    }
}

#[test]
fn the_soak_ends_when_it_would_have_and_frees_one_place() {
    let stored = Stored::open();
    assert_eq!(stored.scheduled(59).1, [""; 0]);
    assert_eq!(stored.scheduled(60).1, ["next"]);
}

#[test]
fn a_revert_passes_the_limit_only_for_a_cluster_that_finished_and_was_then_harmed() {
    let mut stored = Stored::open();
    stored.revision = FIRST_REVISION.to_owned();
    let rolls = |stored: &Stored| {
        stored
            .reconciled("finished", true, &[5])
            .record
            .unwrap()
            .has_place()
    };
    assert!(!rolls(&stored));

    let conditions = &mut stored.clusters.get_mut("finished").unwrap()["status"]["conditions"];
    for condition in conditions.as_array_mut().unwrap() {
        if condition["type"] == "ControlPlaneAvailable" {
            condition["status"] = json!("False");
            condition["lastTransitionTime"] = json!(after(2));
        }
    }
    assert!(rolls(&stored));
}
