//! What one Cluster is let write: deployments in order, windows, approval and upgrades.

use std::collections::BTreeMap;

use capi_rollout::{
    Change, Clearance, Gates, Hold, Member, Observation, Planned, Policy, Record, Stage, Upgrade,
    cluster_revision, next_deadline, schedule, transition,
};
use capi_topology::{Evidence, Group, GroupStatus, WorkerKind, keys};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{cluster::replacing, evidence::healthy_cluster};

/// Monday, 4 January 2027, 12:00 UTC.
const NOON: Timestamp = Timestamp::constant(1_799_064_000, 0);
const GROUPS: [&str; 4] = ["control plane", "web", "api", "db"];

fn group(name: &str) -> Group {
    match name {
        "control plane" => Group::ControlPlane,
        _ => Group::Worker(WorkerKind::Deployment, name.into()),
    }
}

/// A Cluster that is alone in its class, with a controller that writes whatever is released.
struct Shop {
    class: Value,
    cluster: Value,
    revision: &'static str,
    planned: Planned,
    now: Timestamp,
}

impl Shop {
    fn new(annotations: Value) -> Self {
        let mut cluster = healthy_cluster();
        cluster["metadata"]["uid"] = json!("one");
        let deployments = ["web", "api", "db"].map(|name| json!({"name": name}));
        cluster["spec"]["topology"]["workers"] = json!({"machineDeployments": deployments});
        let status = GroupStatus {
            wanted: 2,
            available: Some(2),
            evidence: Evidence::Counted,
            ..GroupStatus::default()
        };
        let mut shop = Self {
            class: json!({"metadata": {"annotations": annotations}}),
            cluster,
            revision: "first",
            planned: Planned {
                groups: BTreeMap::from(GROUPS.map(|name| (group(name), status.clone()))),
                ..Planned::default()
            },
            now: NOON,
        };
        shop.settle();
        assert_eq!(shop.record().stage, Stage::Done);
        shop
    }

    fn member(&self) -> Member {
        Member::of(&self.cluster, &self.class).unwrap()
    }

    fn record(&self) -> Record {
        self.member().record.unwrap()
    }

    fn clearance(&self) -> Clearance {
        let policy = Policy::of_cluster(&self.cluster, &self.class).unwrap();
        Clearance::of(Some(&self.record()), &policy, self.now)
    }

    fn annotate(&mut self, key: &str, value: &str) {
        self.cluster["metadata"]["annotations"][key] = value.into();
    }

    fn edit(&mut self, revision: &'static str, groups: &[&str]) {
        self.revision = revision;
        self.planned.change = replacing(groups.iter().map(|name| group(name)), revision);
    }

    /// Sets a variable that changes the machines of `groups`.
    fn set_variable(&mut self, value: &str, groups: &[&str]) {
        self.cluster["spec"]["topology"]["variables"] = json!([{"name": "image", "value": value}]);
        self.planned.change = replacing(groups.iter().map(|name| group(name)), value);
    }

    fn approve(&mut self) {
        self.annotate(keys::APPROVED, &self.member().digest_to_approve().unwrap());
    }

    fn finish(&mut self, name: &str) {
        self.planned.groups.get_mut(&group(name)).unwrap().outdated = 0;
    }

    fn reconcile(&mut self) {
        let observation = Observation {
            class_revision: self.revision.to_owned(),
            cluster_revision: cluster_revision(&self.cluster),
            planned: Some(self.planned.clone()),
            now: self.now,
        };
        let policy = Policy::of_cluster(&self.cluster, &self.class).unwrap();
        let mut record = transition(&self.member(), &observation, &policy);
        self.annotate(keys::ROLLOUT, &record.text());
        self.cluster["metadata"]["annotations"]
            .as_object_mut()
            .unwrap()
            .remove(keys::ROLL_NOW);

        let members = [self.member()];
        let once_gathered = self.now + SignedDuration::from_secs(5);
        let gates = Gates::new(&policy, self.revision, &members, once_gathered);
        for (_, stage) in schedule(&policy, &gates, &members, |_| false) {
            record.stage = stage;
            self.annotate(keys::ROLLOUT, &record.text());
        }
    }

    /// Reconciles until nothing more happens, and gives the groups that were written.
    fn settle(&mut self) -> Vec<&'static str> {
        let mut written = Vec::new();
        for _ in 0..6 {
            self.reconcile();
            let held = self.clearance().held_groups(&self.planned.change);
            for name in GROUPS {
                if !held.contains(&group(name))
                    && self.planned.change.groups.remove(&group(name)).is_some()
                {
                    self.planned.groups.get_mut(&group(name)).unwrap().outdated = 2;
                    written.push(name);
                }
            }
        }
        let before = self.record();
        self.reconcile();
        assert_eq!(self.record(), before, "the record keeps changing");
        written
    }

    #[track_caller]
    fn assert_waits(&mut self, hold: Option<Hold>) {
        assert_eq!(self.settle(), [""; 0]);
        assert_eq!(self.record().own_hold, hold);
    }
}

fn hours_after_noon(hours: i64) -> Timestamp {
    NOON + SignedDuration::from_hours(hours)
}

#[test]
fn the_control_plane_goes_first_and_a_batch_waits_for_all_of_the_one_before() {
    let mut shop = Shop::new(json!({keys::MAX_ROLLING_DEPLOYMENTS: "2"}));
    shop.edit("second", &GROUPS);
    assert_eq!(shop.settle(), ["control plane"]);
    shop.finish("control plane");
    assert_eq!(shop.settle(), ["web", "api"]);
    shop.finish("api");
    shop.assert_waits(None);
    shop.now = hours_after_noon(1);
    shop.assert_waits(None);
    assert!(shop.record().is_stalled());

    shop.finish("web");
    assert_eq!(shop.settle(), ["db"]);
    shop.finish("db");
    shop.settle();
    assert_eq!(shop.record().stage, Stage::Done);
}

#[test]
fn a_fix_reaches_the_stuck_deployment_alone_and_a_lost_record_starts_no_other() {
    let mut shop = Shop::new(json!({keys::MAX_ROLLING_DEPLOYMENTS: "1"}));
    shop.edit("second", &["api", "db"]);
    assert_eq!(shop.settle(), ["api"]);
    shop.annotate(keys::ROLLOUT, "lost");
    shop.assert_waits(None);
    shop.edit("third", &["web", "api", "db"]);
    assert_eq!(shop.settle(), ["api"]);
    shop.annotate(keys::ROLL_NOW, "");
    assert_eq!(shop.settle(), ["web"]);
}

#[test]
fn a_window_gates_each_further_deployment_and_the_wait_for_it_is_no_stall() {
    let mut shop =
        Shop::new(json!({keys::MAX_ROLLING_DEPLOYMENTS: "1", keys::WINDOW: "13:00-14:00 UTC"}));
    shop.edit("second", &["web", "api"]);
    shop.assert_waits(Some(Hold::Window(hours_after_noon(1))));
    assert!(!shop.record().has_place());
    let policy = Policy::of(&shop.class).unwrap().unwrap();
    assert_eq!(
        next_deadline(&shop.member(), &policy, NOON),
        Some(hours_after_noon(1))
    );

    shop.now = hours_after_noon(1);
    assert_eq!(shop.settle(), ["web"]);
    shop.now = hours_after_noon(2);
    shop.finish("web");
    shop.settle();
    shop.now = hours_after_noon(24);
    shop.assert_waits(Some(Hold::Window(hours_after_noon(25))));
    assert!(shop.record().has_place() && !shop.record().is_stalled());
    shop.now = hours_after_noon(25);
    assert_eq!(shop.settle(), ["api"]);
}

#[test]
fn outside_the_window_a_second_edit_waits_but_a_revert_and_roll_now_pass() {
    let mut shop = Shop::new(json!({keys::WINDOW: "12:00-13:00 UTC"}));
    shop.edit("second", &["web"]);
    assert_eq!(shop.settle(), ["web"]);
    shop.now = hours_after_noon(2);
    shop.edit("third", &["web"]);
    shop.assert_waits(Some(Hold::Window(hours_after_noon(24))));
    shop.edit("first", &["web"]);
    assert_eq!(shop.settle(), ["web"]);

    shop.edit("fourth", &["api"]);
    shop.assert_waits(Some(Hold::Window(hours_after_noon(24))));
    shop.annotate(keys::ROLL_NOW, "");
    assert_eq!(shop.settle(), ["api"]);
}

#[test]
fn a_revert_of_the_class_takes_no_waiting_edit_of_the_cluster_past_the_window() {
    let mut shop = Shop::new(json!({keys::WINDOW: "12:00-13:00 UTC"}));
    shop.set_variable("old", &[]);
    shop.edit("second", &["web"]);
    assert_eq!(shop.settle(), ["web"]);
    shop.now = hours_after_noon(2);
    shop.set_variable("new", &["db"]);
    shop.assert_waits(Some(Hold::Window(hours_after_noon(24))));
    shop.edit("first", &["web", "db"]);
    shop.assert_waits(Some(Hold::Window(hours_after_noon(24))));

    // Neither a size nor a wave is such an edit.
    shop.set_variable("old", &[]);
    shop.edit("first", &["web"]);
    shop.cluster["spec"]["topology"]["workers"]["machineDeployments"][0]["replicas"] = json!(7);
    shop.cluster["metadata"]["labels"][keys::WAVE] = json!("3");
    assert_eq!(shop.settle(), ["web"]);
}

#[test]
fn a_revert_of_a_commit_that_edited_both_the_class_and_the_cluster_passes_the_window() {
    let mut shop = Shop::new(json!({keys::WINDOW: "12:00-13:00 UTC"}));
    shop.set_variable("old", &[]);
    shop.settle();
    shop.set_variable("new", &[]);
    shop.edit("second", &["web"]);
    assert_eq!(shop.settle(), ["web"]);
    shop.now = hours_after_noon(2);
    shop.set_variable("old", &[]);
    shop.edit("first", &["web"]);
    assert_eq!(shop.settle(), ["web"]);
}

#[test]
fn an_approval_lapses_when_its_change_is_undone_or_the_cluster_leaves_the_class() {
    let mut shop = Shop::new(json!({keys::APPROVAL: "required", keys::MAX_ROLLING: "0"}));
    shop.edit("second", &["web"]);
    shop.settle();
    shop.approve();
    shop.assert_waits(None);
    shop.now = hours_after_noon(1);
    shop.edit("first", &[]);
    shop.settle();
    shop.edit("second", &["web"]);
    shop.assert_waits(Some(Hold::Approval));

    // Each class begins a record of its own, in which the Cluster has never been done.
    for (hour, class) in [(2, "other"), (3, "third"), (4, "other")] {
        shop.now = hours_after_noon(hour);
        shop.cluster["spec"]["topology"]["classRef"]["name"] = json!(class);
        shop.assert_waits(Some(Hold::Approval));
        shop.approve();
        shop.assert_waits(None);
    }
}

#[test]
fn an_approval_covers_one_whole_change_once() {
    let mut shop =
        Shop::new(json!({keys::MAX_ROLLING_DEPLOYMENTS: "1", keys::APPROVAL: "required"}));
    shop.edit("second", &["web", "api"]);
    shop.assert_waits(Some(Hold::Approval));
    shop.approve();
    let in_git = shop.member().approved.unwrap();
    shop.planned
        .change
        .groups
        .get_mut(&group("web"))
        .unwrap()
        .machines = Some(9);
    assert_eq!(shop.settle(), ["web"]);
    shop.finish("web");
    assert_eq!(shop.settle(), ["api"]);

    // An edit needs a new approval even though the Cluster holds a place.
    shop.edit("third", &["api"]);
    shop.assert_waits(Some(Hold::Approval));
    shop.approve();
    assert_eq!(shop.settle(), ["api"]);
    shop.now += SignedDuration::from_mins(5);
    shop.finish("api");
    shop.settle();

    shop.annotate(keys::APPROVED, &in_git);
    shop.edit("second", &["web", "api"]);
    shop.assert_waits(Some(Hold::Approval));
    shop.approve();
    shop.cluster["metadata"]["uid"] = json!("another");
    shop.assert_waits(Some(Hold::Approval));
}

#[test]
fn a_malformed_annotation_of_the_cluster_holds_it_in_mid_rollout_too() {
    let mut shop = Shop::new(json!({keys::MAX_ROLLING_DEPLOYMENTS: "1"}));
    shop.edit("second", &["web", "api"]);
    assert_eq!(shop.settle(), ["web"]);
    shop.finish("web");
    shop.annotate(keys::FREEZE, "Christmas");
    assert_eq!(shop.settle(), [""; 0]);
    let why = shop.record().waits_for().unwrap().to_string();
    assert!(why.contains("capi-wasm/freeze: \"Christmas\""), "{why}");
}

fn upgrade(version: &str) -> Change {
    Change {
        upgrade: Some(Upgrade::new(
            version,
            &BTreeMap::new(),
            &Value::Null,
            "first",
        )),
        groups: BTreeMap::new(),
    }
}

#[test]
fn an_upgrade_needs_a_release_of_its_own_version_and_keeps_its_place_between_its_steps() {
    let mut shop = Shop::new(json!({keys::MAX_ROLLING: "0"}));
    shop.planned.change = upgrade("v1.35.0");
    shop.planned.is_upgrading = true;
    shop.settle();
    assert!(!shop.clearance().may_upgrade_to("v1.35.0"));
    shop.class["metadata"]["annotations"][keys::MAX_ROLLING] = json!("1");
    shop.settle();
    assert!(
        shop.clearance().may_upgrade_to("v1.35.0") && !shop.clearance().may_upgrade_to("v1.36.0")
    );

    shop.planned.change = Change::default();
    for step in 1..=4 {
        shop.planned.versions = step.to_string();
        shop.now += SignedDuration::from_mins(20);
        shop.settle();
        assert!(shop.record().has_place() && !shop.record().is_stalled());
    }
    shop.planned.is_upgrading = false;
    shop.settle();
    assert_eq!(shop.record().stage, Stage::Done);
}

#[test]
fn an_edit_that_reaches_a_later_wave_first_waits_until_stock_has_looked_at_the_earlier_one_again() {
    let [mut canary, mut second] = ["1", "2"].map(|wave| {
        let mut shop = Shop::new(json!({keys::MAX_ROLLING: "0"}));
        shop.cluster["metadata"]["labels"] = json!({keys::WAVE: wave});
        shop.planned.woken_at = Some(hours_after_noon(-1));
        shop.settle();
        shop
    });
    second.planned.change = upgrade("v1.34.0");
    second.settle();

    let policy =
        Policy::of(&json!({"metadata": {"annotations": {keys::MAX_ROLLING: "1"}}})).unwrap();
    let look = |canary: &Shop, seconds| {
        let members = [canary.member(), second.member()];
        let gates = Gates::new(
            &policy,
            "first",
            &members,
            NOON + SignedDuration::from_secs(seconds),
        );
        let changes = schedule(&policy, &gates, &members, |_| false);
        (
            gates.needs_waking(&members[0]),
            changes.contains(&(1, Stage::Admitted)),
        )
    };
    assert_eq!(look(&canary, 4), (false, false));
    assert_eq!(look(&canary, 11), (true, false));
    canary.planned.woken_at = Some(NOON + SignedDuration::from_secs(11));
    canary.settle();
    assert_eq!(look(&canary, 12), (false, true));

    // Under `host controller` nothing needs waking, but the edits of one commit must still be gathered.
    canary.planned.woken_at = None;
    canary.settle();
    assert_eq!(look(&canary, 4), (false, false));
    assert_eq!(look(&canary, 11), (false, true));
}

#[test]
fn a_release_that_was_not_used_ends_with_its_window_even_if_the_record_is_not_updated() {
    let mut shop = Shop::new(json!({keys::WINDOW: "12:00-13:00 UTC"}));
    shop.planned.change = upgrade("v1.34.0");
    shop.settle();
    assert!(shop.clearance().may_upgrade_to("v1.34.0"));
    shop.now = hours_after_noon(1);
    assert!(!shop.clearance().may_upgrade_to("v1.34.0"));
}

#[test]
fn a_group_that_can_wait_only_by_failing_the_call_goes_with_the_first_batch() {
    let mut shop = Shop::new(json!({keys::MAX_ROLLING_DEPLOYMENTS: "1"}));
    shop.edit("second", &GROUPS);
    shop.planned
        .change
        .groups
        .get_mut(&group("db"))
        .unwrap()
        .is_unpatchable = true;
    assert_eq!(shop.settle(), ["control plane", "db"]);
}

#[test]
fn a_shortage_of_workers_holds_a_change_but_not_the_upgrade_that_keeps_them_from_being_replaced() {
    let mut shop = Shop::new(json!({keys::MAX_ROLLING: "1"}));
    shop.cluster["status"]["conditions"][3]["status"] = json!("False");
    shop.cluster["status"]["conditions"][3]["lastTransitionTime"] = json!(NOON);
    shop.edit("second", &["web"]);
    shop.assert_waits(None);
    assert_eq!(shop.record().hold(), Some(&Hold::Health));
    shop.planned.change = upgrade("v1.34.0");
    shop.settle();
    assert!(shop.clearance().may_upgrade_to("v1.34.0"));
}
