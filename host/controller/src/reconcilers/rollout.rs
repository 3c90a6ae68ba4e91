//! Gives out one class's places. There is one such job for a class and it never runs twice at once, so two Clusters
//! cannot be given the same place.

use std::collections::BTreeSet;

use capi_management::Collection;
use capi_rollout::{Gates, Hold, Malformed, Member, Policy, Record, Stage, Standing, schedule};
use capi_topology::{Objects, class_of, is_deleting, keys};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::events::EventType;
use serde_json::{Value, json};

use crate::{
    effect::{Effect, RESYNC, time_until},
    execute::Pass,
    failure::Failure,
    job::Outcome,
    staging,
};

/// A class's Clusters, as objects and as typed views, in the same order.
struct Fleet {
    clusters: Vec<Value>,
    members: Vec<Member>,
}

/// `revision_of` gives the class's revision, as the jobs of its Clusters work it out.
pub(crate) fn reconcile(
    pass: &Pass<'_>,
    revision_of: impl Fn(&Value) -> Result<String, Failure>,
) -> Result<Outcome, Failure> {
    let context = pass.context;
    let class = context.cache.get(pass.key, None)?.unwrap_or_default();
    let Some(policy) = Policy::of(&class) else {
        context.metrics.rollout(pass.key, None);
        return Ok(Outcome::Gone);
    };
    // A write whose answer was lost may have given a place that no watch has reported yet.
    if let Some(cluster) = &*pass.memory.unanswered.borrow() {
        context.cache.refresh(cluster)?;
    }
    pass.memory.unanswered.take();

    let mut fleet = read_fleet(pass, &class)?;
    let revision = revision_of(&class)?;
    let now = Timestamp::now();
    let gates = Gates::new(&policy, &revision, &fleet.members, now);
    let state_of = |member| Standing::staged(member, &gates, policy.as_ref().ok()).state;
    let states = fleet.members.iter().map(state_of).collect();
    context.metrics.rollout(pass.key, Some(states));

    store_stages(pass, &policy, &gates, &mut fleet)?;
    for (cluster, member) in fleet.clusters.iter().zip(&fleet.members) {
        if gates.needs_waking(member) {
            let wake = staging::wake(cluster, &revision, member.woken_at());
            pass.execute(Some(cluster), vec![wake])?;
        }
    }
    let next_look = match gates.next_deadline(&fleet.members) {
        Some(deadline) => time_until(deadline, now).min(RESYNC),
        None => RESYNC,
    };
    Ok(Outcome::Settled(next_look))
}

fn read_fleet(pass: &Pass<'_>, class: &Value) -> Result<Fleet, Failure> {
    let context = pass.context;
    let all = Collection::core("Cluster", context.namespace.as_deref());
    let mut clusters = context.cache.everywhere(all, &pass.key.name)?;
    clusters.retain(|cluster| class_of(cluster) == *pass.key && !is_deleting(cluster));
    let members = clusters.iter().map(|cluster| Member::of(cluster, class));
    Ok(Fleet {
        members: members.collect::<Result<_, _>>()?,
        clusters,
    })
}

/// A Cluster whose record is refused fails the job, but only after the others have had their turn.
fn store_stages(
    pass: &Pass<'_>,
    policy: &Result<Policy, Malformed>,
    gates: &Gates,
    fleet: &mut Fleet,
) -> Result<(), Failure> {
    let mut refused = BTreeSet::new();
    let mut first_refusal = None;
    'scheduling: loop {
        let changes = schedule(policy, gates, &fleet.members, |it| refused.contains(&it));
        for (position, stage) in changes {
            let is_place = stage == Stage::Admitted;
            let cluster = &fleet.clusters[position];
            match store_stage(pass, cluster, &mut fleet.members[position], stage) {
                Ok(()) => {}
                Err(failure) if failure.is_refusal() => {
                    refused.insert(position);
                    first_refusal.get_or_insert(failure);
                    if is_place {
                        continue 'scheduling;
                    }
                }
                Err(failure) => return Err(failure),
            }
        }
        return first_refusal.map_or(Ok(()), Err);
    }
}

/// It writes only if the stored record is still the one that was scheduled.
fn store_stage(
    pass: &Pass<'_>,
    cluster: &Value,
    member: &mut Member,
    stage: Stage,
) -> Result<(), Failure> {
    let Some(scheduled) = member.record.clone() else {
        return Ok(());
    };
    let mut next: Record = scheduled.clone();
    next.stage = stage;
    let patch = json!({"metadata": {"annotations": {keys::ROLLOUT: next.text()}}});
    let mut effects = vec![Effect::annotate(cluster, move |latest| {
        let is_unchanged = Member::record_of(latest).as_ref() == Some(&scheduled);
        is_unchanged.then(|| patch.clone())
    })];
    if let Some(hold @ Hold::Excused) = next.hold() {
        let note = format!("The Cluster {hold}");
        effects.push(Effect::Event(EventType::Warning, "RolloutSkipped", note));
    }

    pass.memory.unanswered.replace(Some(cluster.clone()));
    pass.execute(Some(cluster), effects)?;
    pass.memory.unanswered.take();
    member.record = Some(next);
    Ok(())
}
