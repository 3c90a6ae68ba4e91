//! The waves in which `host controller` will take a plan through the classes that ask for it.

use std::collections::BTreeMap;

use capi_fleet::{Outcomes, Subject};
use capi_rollout::{Outlook, Policy, wave_of};
use capi_topology::{Key, Objects, class_of, is_deleting, some_of};
use serde_json::Value;

use crate::print::count;

/// `others` are the Clusters that the change cannot affect. They count where the rollout limit is a percentage.
pub(crate) fn outlooks<'a>(
    subjects: &'a [Subject],
    others: impl Iterator<Item = &'a Value>,
    outcomes: &Outcomes,
    objects: &dyn Objects,
) -> Vec<Outlook> {
    let mut classes = BTreeMap::<Key, (usize, Vec<_>)>::new();
    for (subject, (key, outcome)) in subjects
        .iter()
        .zip(&outcomes.0)
        .filter(|(subject, _)| !subject.is_deleted)
    {
        let (members, affected) = classes.entry(class_of(&subject.new)).or_default();
        *members += 1;
        if let Ok(outcome) = outcome {
            let wave = wave_of(&subject.new).unwrap_or_default();
            affected.push((key, wave, outcome.forecast.machines.rollouts.as_slice()));
        }
    }
    for other in others.filter(|cluster| !is_deleting(cluster)) {
        classes
            .entry(class_of(other))
            .and_modify(|(members, _)| *members += 1);
    }
    let outlook = |(class, (members, affected)): (Key, (usize, Vec<_>))| {
        let policy = Policy::of(&*objects.get(&class, None).ok()??)?.ok()?;
        Outlook::new(&class, &policy, members, affected)
    };
    classes.into_iter().filter_map(outlook).collect()
}

pub(super) fn sentences(outlook: &Outlook) -> Vec<String> {
    let mut sentences = Vec::new();
    if !outlook.waves.is_empty() {
        sentences.push(pace(outlook));
    }
    for wave in &outlook.waves {
        let name = match wave.wave {
            Some(wave) => format!("Wave {wave}"),
            None => "Last, without a label".to_owned(),
        };
        let machines = count(wave.machines, "machine");
        sentences.push(format!("{name}: {} ({machines}).", some_of(&wave.clusters)));
    }
    for unstaged in &outlook.unstaged {
        sentences.push(format!(
            "ClusterClass {} cannot stage the rollout of {}: {}.",
            outlook.class,
            some_of(&unstaged.clusters),
            unstaged.reason
        ));
    }
    sentences
}

fn pace(outlook: &Outlook) -> String {
    let places = count(outlook.max_rolling_clusters, "Cluster");
    let machines = count(outlook.most_machines_in_flight, "machine");
    let soak = match outlook.soak_seconds {
        0 => String::new(),
        seconds => format!(
            ", and each soaks for {:#}",
            jiff::SignedDuration::from_secs(seconds)
        ),
    };
    format!(
        "ClusterClass {} rolls in stages: at most {places} and {machines} at a time{soak}.",
        outlook.class
    )
}
