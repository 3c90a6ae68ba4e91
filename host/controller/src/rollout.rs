//! Gives out one class's places. There is one such job for a class and it never runs twice at once, so two Clusters
//! cannot be given the same place.

use capi_fleet::rollout::{Member, Policy, Record, Stage, Standing, schedule};
use capi_management::Collection;
use capi_topology::{Key, Objects, class_of, is_deleting, keys};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Failure,
    effect::{Effect, Outcome, RESYNC},
    execute::Job,
};

/// The kind in such a job's key. No object has it.
pub(crate) const KIND: &str = "Rollout";

pub(crate) fn job_for(class: &Key) -> Key {
    Key {
        kind: KIND.into(),
        ..class.clone()
    }
}

pub(crate) fn reconcile(job: &Job<'_>) -> Result<Outcome, Failure> {
    let (term, key) = (
        job.term,
        Key {
            kind: "ClusterClass".into(),
            ..job.key.clone()
        },
    );
    let class = term.cache.get(&key, None)?.unwrap_or_default();
    let Some(policy) = Policy::of(&class) else {
        term.metrics.rollout(&key, None);
        return Ok(Outcome::Gone);
    };
    // A write whose answer was lost may have given a place that no watch has reported yet.
    job.memory
        .unanswered
        .borrow()
        .iter()
        .try_for_each(|cluster| term.cache.refresh(cluster))?;
    job.memory.unanswered.take();
    let mut clusters = term.cache.everywhere(
        Collection::core("Cluster", term.options.namespace.as_deref()),
        &key.name,
    )?;
    clusters.retain(|cluster| class_of(cluster) == key && !is_deleting(cluster));
    let revision = term.classes.get(&class, term).revision?;
    let standings = clusters
        .iter()
        .map(|cluster| Standing::of(cluster, Some(&policy), &revision, Timestamp::now()));
    term.metrics.rollout(
        &key,
        Some(standings.map(|standing| standing.state).collect()),
    );

    let members: Vec<Member> = clusters.iter().map(Member::of).collect();
    let mut changes = schedule(&policy, &revision, &members);
    // Telling a whole fleet what it waits for takes a while.
    changes.sort_by_key(|(_, stage)| *stage != Stage::Admitted);
    for (position, stage) in changes {
        let cluster = &clusters[position];
        job.memory.unanswered.replace(Some(cluster.clone()));
        job.execute(
            None,
            vec![restage(cluster, members[position].record.as_ref(), stage)],
        )?;
        job.memory.unanswered.take();
    }
    Ok(Outcome::Settled(RESYNC))
}

/// Only if the record is still the one that was scheduled.
fn restage<'a>(cluster: &'a Value, scheduled: Option<&'a Record>, stage: Stage) -> Effect<'a> {
    Effect::annotate(cluster, move |latest| {
        let record = Record::of(latest).filter(|record| Some(record) == scheduled)?;
        Some(
            json!({"metadata": {"annotations": {keys::ROLLOUT: Record { stage: stage.clone(), ..record }.text()}}}),
        )
    })
}
