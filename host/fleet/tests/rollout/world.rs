//! A fleet in which the real decisions meet made-up machines, late watches and a controller that gets killed.

use capi_fleet::rollout::{Look, Member, Policy, Record, Revision, Stage, advance, schedule};
use capi_topology::keys;
use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

const MACHINES: u64 = 3;
pub(crate) const WAVES: i64 = 3;

/// A state of the class. Machines that are made from a negative one never become ready.
pub(crate) type Spec = i32;

pub(crate) struct Cluster {
    pub(crate) member: Member,
    pub(crate) spec: Spec,
    pub(crate) unsettled: u64,
    pub(crate) rollouts: usize,
    pub(crate) has_outage: bool,
    /// It left a spec that broke it without waiting for a place.
    pub(crate) is_recovering: bool,
}

pub(crate) struct World {
    pub(crate) rng: Rng,
    pub(crate) policy: Policy,
    pub(crate) spec: Spec,
    pub(crate) clusters: Vec<Cluster>,
    /// How likely each write is to be the last before a kill.
    pub(crate) mortality: f32,
    /// The scheduler's cache. It has its own writes at once, and all others some time later.
    cached: Vec<Member>,
    now: Timestamp,
}

impl World {
    pub(crate) fn new(seed: u64, size: usize, most: &str) -> Self {
        let class =
            json!({"metadata": {"annotations": {keys::MAX_ROLLING: most, keys::SOAK: "2m"}}});
        let mut rng = Rng::with_seed(seed);
        let cluster = |_| {
            let wave = Ok(Some(rng.i64(0..=WAVES)).filter(|wave| *wave < WAVES));
            let available = Some(Timestamp::UNIX_EPOCH);
            let member = Member {
                wave,
                generation: 1,
                is_paused: false,
                available,
                record: None,
            };
            Cluster {
                member,
                spec: 1,
                unsettled: 0,
                rollouts: 0,
                has_outage: false,
                is_recovering: false,
            }
        };
        let (clusters, policy): (Vec<_>, _) = (
            (0..size).map(cluster).collect(),
            Policy::of(&class).unwrap().unwrap(),
        );
        let cached = clusters
            .iter()
            .map(|cluster| cluster.member.clone())
            .collect();
        let mut world = Self {
            rng,
            policy,
            spec: 1,
            clusters,
            mortality: 0.0,
            cached,
            now: Timestamp::UNIX_EPOCH,
        };
        (0..size).for_each(|at| world.reconcile(at));
        world
    }

    /// A minute, in which most Clusters are looked at, and places are given out in between.
    pub(crate) fn tick(&mut self) {
        self.now += SignedDuration::from_mins(1);
        let turn = self.rng.usize(..self.clusters.len());
        for at in 0..self.clusters.len() {
            self.run_machines(at);
            if self.rng.f32() < 0.8 {
                self.reconcile(at);
            }
            if self.rng.f32() < 0.8 {
                self.cached[at].clone_from(&self.clusters[at].member);
            }
            if at == turn {
                self.give_places();
            }
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        let is_done = |record: &Record| record.stage == Stage::Done;
        self.clusters.iter().all(|it| {
            it.spec == self.spec
                && it.unsettled == 0
                && it.member.record.as_ref().is_some_and(is_done)
        })
    }

    fn run_machines(&mut self, at: usize) {
        let cluster = &mut self.clusters[at];
        if cluster.spec > 0 && !cluster.has_outage && !cluster.member.is_paused {
            cluster.unsettled = cluster.unsettled.saturating_sub(self.rng.u64(..3));
        }
        // A broken spec takes every other Cluster down, and leaves the rest with machines that do not come.
        let is_down = cluster.has_outage || cluster.spec < 0 && at.is_multiple_of(2);
        cluster.member.available = cluster
            .member
            .available
            .or(Some(self.now))
            .filter(|_| !is_down);
    }

    fn reconcile(&mut self, at: usize) {
        let cluster = &mut self.clusters[at];
        let (old, replaces) = (cluster.member.record.take(), cluster.spec != self.spec);
        let look = Look {
            class: "fleet/class".into(),
            revision: Revision {
                class: self.spec.to_string(),
                ..Revision::default()
            },
            generation: cluster.member.generation,
            replaces,
            is_busy: replaces,
            unsettled: cluster.unsettled,
            available: cluster.member.available,
            jumps_queue: false,
            now: self.now,
        };
        if cluster.member.is_paused || self.rng.f32() < self.mortality {
            cluster.member.record = old;
            return;
        }
        cluster.member.record = advance(old.as_ref(), &look, Some(&self.policy));
        let had_place = old.as_ref().is_some_and(Record::has_place);
        let has_place = cluster
            .member
            .record
            .as_ref()
            .is_some_and(Record::has_place);
        cluster.is_recovering =
            has_place && (cluster.is_recovering || !had_place && look.available.is_none());
        if replaces
            && old.is_some_and(|old| matches!(old.stage, Stage::Rolling(_)))
            && self.rng.f32() >= self.mortality
        {
            (cluster.spec, cluster.unsettled, cluster.rollouts) =
                (self.spec, MACHINES, cluster.rollouts + 1);
        }
    }

    fn give_places(&mut self) {
        for (at, stage) in schedule(&Ok(self.policy), &self.spec.to_string(), &self.cached) {
            let stored = &mut self.clusters[at].member;
            if stored.record == self.cached[at].record {
                stored.record.as_mut().unwrap().stage = stage;
            }
            self.cached[at].clone_from(stored);
            if self.rng.f32() < self.mortality / 10.0 {
                self.cached = self
                    .clusters
                    .iter()
                    .map(|cluster| cluster.member.clone())
                    .collect();
                return;
            }
        }
    }
}
