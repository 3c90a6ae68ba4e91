//! A fleet in which the real decisions meet simulated machines, late watches and a controller that gets killed.
//!
//! Every step checks the class's limit against the machines that are really being replaced.

use std::collections::{BTreeMap, BTreeSet};

use capi_rollout::{
    Clearance, Gates, Malformed, Member, Observation, Planned, Policy, Record, Stage, Standing,
    next_deadline, schedule, transition,
};
use capi_topology::keys;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::cluster::{Cluster, Content, deployment, replacing};

pub(crate) const FIRST: Content = Content {
    image: 1,
    module: 1,
};
pub(crate) const SOAK_MINUTES: usize = 5;
pub(crate) const STALL_MINUTES: usize = 20;

#[derive(Clone, PartialEq)]
pub(crate) struct Class {
    pub(crate) content: Content,
    /// The positions of the Clusters for which a patch fails.
    pub(crate) fails_for: std::ops::Range<usize>,
}

impl Class {
    /// As for a module in a file, the module is no part of it.
    pub(crate) fn revision(&self) -> String {
        format!("{} {:?}", self.content.image, self.fails_for)
    }
}

pub(crate) struct World {
    pub(crate) rng: Rng,
    pub(crate) policy: Result<Policy, Malformed>,
    pub(crate) class: Class,
    clusters: Vec<Cluster>,
    /// How likely each write is to be the last before a kill, and each reconciliation or watch to be late.
    pub(crate) unreliability: f32,
    /// The Clusters whose records cannot be written by the scheduler.
    pub(crate) refusing: BTreeSet<usize>,
    /// The most Clusters that have replaced machines at once, besides those that were harmed.
    pub(crate) most_at_once: usize,
    /// The scheduler's cache. It has its own writes at once, and all others some time later.
    cached: Vec<Member>,
    uncached: BTreeSet<usize>,
    /// When each Cluster is next reconciled.
    due: Vec<Option<Timestamp>>,
    seen_class: Class,
    /// The content that each Cluster had before its last rollout.
    previous: Vec<Option<Content>>,
    /// Those that are going back to it, because they fell ill after they left it.
    harmed: BTreeSet<usize>,
    pub(crate) now: Timestamp,
}

pub(crate) fn policy(limit: &str) -> Result<Policy, Malformed> {
    let annotations = json!({
        keys::MAX_ROLLING: limit,
        keys::SOAK: format!("{SOAK_MINUTES}m"),
        keys::STALL_AFTER: format!("{STALL_MINUTES}m"),
    });
    Policy::of(&json!({"metadata": {"annotations": annotations}})).unwrap()
}

impl World {
    /// A settled fleet with one Cluster for each of `waves`.
    pub(crate) fn new(seed: u64, waves: &[Option<i64>], limit: &str) -> Self {
        let made = Timestamp::UNIX_EPOCH;
        let clusters: Vec<_> = waves
            .iter()
            .map(|it| Cluster::new(*it, FIRST, made))
            .collect();
        let class = Class {
            content: FIRST,
            fails_for: 0..0,
        };
        let mut world = Self {
            rng: Rng::with_seed(seed),
            policy: policy(limit),
            seen_class: class.clone(),
            class,
            unreliability: 0.0,
            refusing: BTreeSet::new(),
            most_at_once: 0,
            cached: clusters.iter().map(Cluster::member).collect(),
            uncached: BTreeSet::new(),
            due: vec![Some(made); waves.len()],
            previous: vec![None; waves.len()],
            harmed: BTreeSet::new(),
            clusters,
            now: made + SignedDuration::from_hours(24),
        };
        world.run(2);
        assert!(world.is_done());
        world
    }

    /// Three waves and Clusters without a label, at random.
    pub(crate) fn of_size(seed: u64, size: usize, limit: &str) -> Self {
        let mut rng = Rng::with_seed(seed);
        let wave = |_| rng.choice([Some(1), Some(2), Some(3), None]).unwrap();
        Self::new(seed, &Vec::from_iter((0..size).map(wave)), limit)
    }

    pub(crate) fn clusters(&self) -> &[Cluster] {
        &self.clusters
    }

    /// Someone else changes it, which the controller notices.
    pub(crate) fn edit(&mut self, at: usize) -> &mut Cluster {
        self.touch(at);
        &mut self.clusters[at]
    }

    pub(crate) fn run(&mut self, minutes: usize) {
        for _ in 0..minutes {
            self.tick();
        }
    }

    #[track_caller]
    pub(crate) fn run_until(&mut self, holds: impl Fn(&Self) -> bool) {
        for _ in 0..1000 {
            if holds(self) {
                return;
            }
            self.tick();
        }
        let standings = self.standings().into_iter();
        let details: BTreeSet<String> = standings.map(|it| it.detail).collect();
        panic!("it never happens; the Clusters say: {details:#?}");
    }

    pub(crate) fn is_done(&self) -> bool {
        self.clusters.iter().all(|cluster| {
            let stage = cluster.record.as_ref().map(|record| &record.stage);
            cluster.runs(self.class.content) && stage == Some(&Stage::Done)
        })
    }

    pub(crate) fn standings(&self) -> Vec<Standing> {
        let members: Vec<_> = self.clusters.iter().map(Cluster::member).collect();
        let gates = Gates::new(&self.policy, &self.class.revision(), &members, self.now);
        let standing = |member| Standing::staged(member, &gates, self.policy.as_ref().ok());
        members.iter().map(standing).collect()
    }

    /// A minute, in which machines move on, Clusters are reconciled, and places are given out in between.
    pub(crate) fn tick(&mut self) {
        self.now += SignedDuration::from_mins(1);
        if self.seen_class != self.class {
            self.seen_class = self.class.clone();
            self.due.fill(Some(self.now));
        }
        let schedulers_turn = self.rng.usize(..self.clusters.len());
        for at in 0..self.clusters.len() {
            let has_moved = self.clusters[at].run_machines(self.now);
            if has_moved || self.uncached.contains(&at) && self.clusters[at].is_paused {
                self.touch(at);
            }
            let is_due = self.due[at].is_some_and(|due| due <= self.now);
            if is_due {
                self.clusters[at].update_conditions(self.now);
            }
            if is_due && !self.is_unlucky() {
                self.reconcile(at);
            }
            if self.uncached.contains(&at) && !self.is_unlucky() {
                self.cache(at);
            }
            if at == schedulers_turn {
                self.give_places();
            }
        }
        self.check_limit();
    }

    fn is_unlucky(&mut self) -> bool {
        self.rng.f32() < self.unreliability
    }

    fn touch(&mut self, at: usize) {
        self.due[at] = Some(self.now);
        self.uncached.insert(at);
    }

    fn cache(&mut self, at: usize) {
        self.uncached.remove(&at);
        self.cached[at] = self.clusters[at].member();
    }

    fn reconcile(&mut self, at: usize) {
        self.due[at] = None;
        let cluster = &self.clusters[at];
        if cluster.is_paused {
            return;
        }
        let content = self.class.content;
        let fails = self.class.fails_for.contains(&at);
        let has_change = cluster.content != content;
        let mut planned = Planned {
            modules: BTreeMap::from([("patch".to_owned(), content.module.to_string())]),
            has_writes: has_change,
            groups: cluster.groups(),
            ..Planned::default()
        };
        if has_change {
            planned.change = replacing([deployment()], &format!("{content:?}"));
        }
        let stored = cluster.record.as_ref();
        let may_write = Clearance::of(stored, &self.policy, self.now)
            .held_groups(&planned.change)
            .is_empty();
        let observation = Observation {
            class_revision: self.class.revision(),
            cluster_revision: "unedited".to_owned(),
            planned: (!fails).then_some(planned),
            now: self.now,
        };

        let mut member = cluster.member();
        let policy = self.policy.clone().ok();
        let record = transition(&member, &observation, &self.policy);
        let has_changed = member.record.as_ref() != Some(&record) || cluster.has_failed != fails;
        self.note_harm(at, &record);
        member.record = Some(record);
        self.due[at] = policy.and_then(|policy| next_deadline(&member, &policy, self.now));
        self.clusters[at].record = member.record;
        self.clusters[at].has_failed = fails;
        self.clusters[at].update_conditions(self.now);

        let writes = has_change && may_write && !fails;
        if writes && !self.is_unlucky() {
            let cluster = &mut self.clusters[at];
            self.previous[at].get_or_insert(cluster.content);
            cluster.content = content;
            cluster.rollouts += 1;
            cluster.update_conditions(self.now);
        }
        if has_changed || writes {
            self.touch(at);
        }
    }

    /// Only the world's own facts exempt a Cluster from the limit: it is ill, and goes back to what it had.
    fn note_harm(&mut self, at: usize, next: &Record) {
        let cluster = &self.clusters[at];
        let had_place = cluster.record.as_ref().is_some_and(Record::has_place);
        if next.has_place() && !had_place {
            if cluster.is_ill() && self.previous[at] == Some(self.class.content) {
                self.harmed.insert(at);
            }
        } else if next.stage == Stage::Done && cluster.outdated() == 0 {
            self.harmed.remove(&at);
        }
        let is_rolling = |record: &Record| matches!(record.stage, Stage::Rolling(_));
        if is_rolling(next) && !cluster.record.as_ref().is_some_and(is_rolling) {
            self.previous[at] = None;
        }
    }

    fn give_places(&mut self) {
        let gates = Gates::new(&self.policy, &self.class.revision(), &self.cached, self.now);
        let is_refused = |at| self.refusing.contains(&at);
        for (at, stage) in schedule(&self.policy, &gates, &self.cached, is_refused) {
            if self.clusters[at].record == self.cached[at].record {
                self.edit(at).record.as_mut().unwrap().stage = stage;
            }
            self.cache(at);
            if self.rng.f32() < self.unreliability / 100.0 {
                // It is killed, and the next leader starts with a new cache.
                for at in self.uncached.clone() {
                    self.cache(at);
                }
                return;
            }
        }
    }

    fn check_limit(&mut self) {
        let clusters = self.clusters.iter().enumerate();
        let rolling = clusters.filter(|(at, it)| it.outdated() > 0 && !self.harmed.contains(at));
        let rolling: Vec<usize> = rolling.map(|(at, _)| at).collect();
        let limit = self
            .policy
            .as_ref()
            .map_or(0, |it| it.places(self.clusters.len()));
        assert!(rolling.len() <= limit, "{rolling:?} roll at once");
        self.most_at_once = self.most_at_once.max(rolling.len());
    }
}
