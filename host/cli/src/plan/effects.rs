//! What happens to Clusters and their machines, in one line for all that the same thing happens to.

use std::collections::{BTreeMap, BTreeSet};

use capi_fleet::{Outcome, Repair};
use capi_topology::{Count, Group, Key, Rollout, WorkerKind};

use super::{details::may_be_immutable, names, report::SameChange};
use crate::print::count;

/// In the order of a plan's lines, which puts the most harmful first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, strum::EnumDiscriminants)]
#[strum_discriminants(name(Rank), derive(PartialOrd, Ord))]
enum Event {
    ClusterDeleted {
        is_counted: bool,
    },
    ControlPlaneShrinks,
    WorkerDeleted,
    WorkerShrinks,
    Paused,
    Upgrade {
        from: String,
        to: String,
    },
    Rollout {
        doubt: Option<String>,
        not_before: Option<jiff::Timestamp>,
        reasons: String,
        times: usize,
    },
    StaysOutdated {
        reasons: String,
        until: &'static str,
    },
    Waits {
        reason: String,
    },
    MayBeImmutable,
    HiddenEdits,
    Grows,
    NoRollout,
}

/// One event, with all the Clusters and groups that it happens to.
pub(super) struct Effect<'a> {
    event: Event,
    pub(super) clusters: BTreeSet<&'a Key>,
    /// Either the control plane, or deployments, or pools. It is empty for an event of the whole Cluster.
    groups: BTreeSet<&'a Group>,
    machines: Count,
    spare_machines: u64,
    /// The steps in which the groups roll. It is empty if all of a Cluster's groups roll at once.
    steps: BTreeSet<usize>,
}

/// The effects on these Clusters, with their machines summed up.
pub(super) fn of<'a>(all: &[SameChange<'a>]) -> Vec<Effect<'a>> {
    let mut effects = Vec::new();
    for clusters in all {
        let (_, first) = clusters[0];
        let touches_infrastructure = first.forecast.changes.iter().any(may_be_immutable);
        for &(key, outcome) in clusters {
            effects.extend(merged(of_cluster(key, outcome), Effect::identity));
            if touches_infrastructure {
                effects.push(Effect::new(key, Event::MayBeImmutable));
            }
        }
    }
    // If one Cluster loses the deployment a and another loses b, no line may suggest that both lose both.
    let mut effects = merged(effects, |effect| {
        let exact_groups = effect.removes().then(|| effect.groups.clone());
        (effect.identity(), exact_groups)
    });
    effects.sort_by_key(|effect| {
        let first_step = effect.steps.first().copied();
        (Rank::from(&effect.event), first_step, effect.worker_kind())
    });
    effects
}

fn merged<'a, Identity: Ord>(
    effects: Vec<Effect<'a>>,
    identity: impl Fn(&Effect<'a>) -> Identity,
) -> Vec<Effect<'a>> {
    let mut merged = BTreeMap::<Identity, Effect<'a>>::new();
    for effect in effects {
        let identity = identity(&effect);
        match merged.get_mut(&identity) {
            Some(earlier) => earlier.absorb(effect),
            None => {
                merged.insert(identity, effect);
            }
        }
    }
    merged.into_values().collect()
}

fn of_cluster<'a>(key: &'a Key, outcome: &'a Outcome) -> Vec<Effect<'a>> {
    let forecast = &outcome.forecast;
    if outcome.is_deleted {
        let is_counted = !outcome.deletes_uncounted_machines();
        let mut deletion = Effect::new(key, Event::ClusterDeleted { is_counted });
        deletion.machines = Count::exactly(forecast.machines.total);
        return vec![deletion];
    }

    let mut effects = of_machines(key, outcome);
    if outcome.is_paused {
        effects.push(Effect::new(key, Event::Paused));
    }
    if let Some((from, to)) = outcome.upgrade.clone() {
        effects.push(Effect::new(key, Event::Upgrade { from, to }));
    }
    if outcome.repair == Some(Repair::StrayVariables) {
        effects.push(Effect::new(key, Event::HiddenEdits));
    } else if !outcome.rolls() && forecast.blocked.is_empty() {
        effects.push(Effect::new(key, Event::NoRollout));
    }
    for (group, wait) in &forecast.blocked {
        let reason = wait.to_string();
        effects.push(Effect::new(key, Event::Waits { reason }).on(group, Count::default()));
    }
    effects
}

fn of_machines<'a>(key: &'a Key, outcome: &'a Outcome) -> Vec<Effect<'a>> {
    let machines = &outcome.forecast.machines;
    let mut effects = Vec::new();
    for removal in &machines.removals {
        let event = match removal.group {
            Group::ControlPlane => Event::ControlPlaneShrinks,
            _ if removal.is_whole => Event::WorkerDeleted,
            _ => Event::WorkerShrinks,
        };
        effects.push(Effect::new(key, event).on(&removal.group, removal.machines));
    }
    let has_steps = machines.rollouts.iter().any(|rollout| rollout.wave > 1);
    for rollout in &machines.rollouts {
        let event = Event::of_rollout(rollout);
        let mut effect = Effect::new(key, event).on(&rollout.group, rollout.machines);
        effect.spare_machines = rollout.spare;
        if has_steps && rollout.not_before.is_none() {
            effect.steps.insert(rollout.wave);
        }
        effects.push(effect);
    }
    for outdated in &machines.outdated {
        let event = Event::StaysOutdated {
            reasons: outdated.reasons.join(", "),
            until: outdated.until,
        };
        effects.push(Effect::new(key, event).on(&outdated.group, outdated.machines));
    }
    for addition in &machines.additions {
        effects.push(Effect::new(key, Event::Grows).on(&addition.group, addition.machines));
    }
    effects
}

impl Event {
    fn of_rollout(rollout: &Rollout) -> Self {
        let doubt = rollout.doubt.filter(|_| !rollout.is_certain());
        Self::Rollout {
            doubt: doubt.map(|doubt| doubt.to_string()),
            not_before: rollout.not_before,
            reasons: rollout.reasons.join(", "),
            times: rollout.times,
        }
    }
}

impl<'a> Effect<'a> {
    fn new(cluster: &'a Key, event: Event) -> Self {
        Self {
            event,
            clusters: BTreeSet::from([cluster]),
            groups: BTreeSet::new(),
            machines: Count::default(),
            spare_machines: 0,
            steps: BTreeSet::new(),
        }
    }

    fn on(mut self, group: &'a Group, machines: Count) -> Self {
        self.groups.insert(group);
        self.machines = machines;
        self
    }

    fn absorb(&mut self, other: Self) {
        self.clusters.extend(other.clusters);
        self.groups.extend(other.groups);
        self.machines = self.machines.with(other.machines, u64::saturating_add);
        self.spare_machines += other.spare_machines;
        self.steps.extend(other.steps);
    }

    fn identity(&self) -> (Event, Option<WorkerKind>) {
        (self.event.clone(), self.worker_kind())
    }

    fn worker_kind(&self) -> Option<WorkerKind> {
        match self.groups.first() {
            Some(Group::Worker(kind, _)) => Some(*kind),
            _ => None,
        }
    }

    /// Whether machines go and are not replaced.
    pub(super) fn removes(&self) -> bool {
        Rank::from(&self.event) <= Rank::WorkerShrinks
    }

    /// Whether the line is highlighted, because a reviewer must not miss it.
    pub(super) fn needs_care(&self) -> bool {
        !matches!(
            self.event,
            Event::Upgrade { .. } | Event::Grows | Event::NoRollout
        )
    }

    /// What goes before the sentence of one Cluster whose groups roll one after the other.
    pub(super) fn steps(&self) -> String {
        match (self.steps.first(), self.steps.last()) {
            (Some(first), Some(last)) if first < last => format!("steps {first} to {last}: "),
            (Some(only), _) => format!("step {only}: "),
            _ => String::new(),
        }
    }

    /// The names of deployments or pools take about `bytes` at most.
    pub(super) fn sentence(&self, bytes: usize) -> String {
        let who = names::groups(self.groups.iter().copied(), bytes);
        let machines = self.machines;
        let is_plural = self.groups.len() > 1;
        let s = if is_plural { "" } else { "s" };
        match &self.event {
            Event::ClusterDeleted { is_counted } => self.deletion(*is_counted),
            Event::ControlPlaneShrinks => format!(
                "CONTROL PLANE SHRINKS: the control plane loses {machines}, and their etcd members"
            ),
            Event::WorkerDeleted if is_plural => {
                format!("{who} are deleted, and {machines} with them, all at once")
            }
            Event::WorkerDeleted => {
                format!("{who} is deleted, and {machines} with it, all at once")
            }
            Event::WorkerShrinks => format!("{who} lose{s} {machines}"),
            Event::Paused => "paused: nothing happens until it is unpaused".to_owned(),
            Event::Upgrade { from, to } => format!("upgrade from {from} to {to}"),
            Event::Rollout {
                doubt,
                not_before,
                reasons,
                times,
            } => {
                let mut text = match doubt {
                    Some(doubt) => format!("{who} may roll, {doubt}"),
                    None => format!("{who} roll{s}"),
                };
                if let Some(time) = not_before {
                    text += &format!(" at {time}");
                }
                text += &format!(": {machines} ({reasons})");
                if *times > 1 {
                    text += &format!(", started {times} times");
                }
                if self.spare_machines > 0 {
                    let spare = count(self.spare_machines, "spare machine");
                    text += &format!(", with up to {spare}");
                }
                text
            }
            Event::StaysOutdated { reasons, until } => {
                format!("{who} keep{s} {machines} outdated ({reasons}) until {until}")
            }
            Event::Waits { reason } => {
                let whose = if is_plural { "their" } else { "its" };
                format!("{who} wait{s}, and so do {whose} other changes: {reason}")
            }
            Event::MayBeImmutable => MAY_BE_IMMUTABLE.to_owned(),
            Event::HiddenEdits => HIDDEN_EDITS.to_owned(),
            Event::Grows => format!("{who} gain{s} {machines}"),
            Event::NoRollout => "no rollout".to_owned(),
        }
    }

    fn deletion(&self, is_counted: bool) -> String {
        let machines = self.machines;
        match (self.clusters.len(), is_counted) {
            (1, true) => format!("THE CLUSTER IS DELETED, and {machines} with it"),
            (1, false) => "THE CLUSTER IS DELETED, and all its machines with it".to_owned(),
            (_, true) => format!("THE CLUSTERS ARE DELETED, and {machines} with them"),
            (_, false) => "THE CLUSTERS ARE DELETED, and all their machines with them".to_owned(),
        }
    }
}

const MAY_BE_IMMUTABLE: &str =
    "the infrastructure cluster changes; providers often make its fields immutable, and may refuse";
const HIDDEN_EDITS: &str = "the old side does not render; edits that were merged with its mistake take effect too, and are not shown";
