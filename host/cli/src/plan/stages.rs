//! The waves in which `host controller` will take a plan through the classes that ask for it.

use std::collections::BTreeMap;

use capi_fleet::{
    Outcomes, Subject,
    rollout::{Outlook, Policy, wave_of},
};
use capi_topology::{Key, Objects, class_of, is_deleting, some_of};
use serde_json::Value;

use crate::print::count;

/// `others` are the Clusters that the change cannot affect. They count where the budget is a share.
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
        let (members, rolling) = classes.entry(class_of(&subject.new)).or_default();
        *members += 1;
        // A version upgrade does not wait, and takes the rest of the change with it.
        if let Some(outcome) = outcome
            .as_ref()
            .ok()
            .filter(|it| it.upgrade.is_none() && !it.forecast.machines.rollouts.is_empty())
        {
            rolling.push((
                key,
                wave_of(&subject.new).ok().flatten(),
                outcome.replaced().most,
            ));
        }
    }
    for other in others.filter(|cluster| !is_deleting(cluster)) {
        classes
            .entry(class_of(other))
            .and_modify(|(members, _)| *members += 1);
    }
    let outlook = |(class, (members, rolling)): (Key, (usize, Vec<_>))| {
        let policy = Policy::of(&*objects.get(&class, None).ok()??)?.ok()?;
        (!rolling.is_empty()).then(|| Outlook::new(&class, &policy, members, rolling))
    };
    classes.into_iter().filter_map(outlook).collect()
}

pub(super) fn sentences(outlook: &Outlook) -> impl Iterator<Item = String> {
    let (places, machines) = (
        count(outlook.max_rolling_clusters, "Cluster"),
        count(outlook.most_machines_in_flight, "machine"),
    );
    let soak = match outlook.soak_seconds {
        0 => String::new(),
        seconds => format!(
            ", and each soaks for {:#}",
            jiff::SignedDuration::from_secs(seconds)
        ),
    };
    let waves = outlook.waves.iter().map(|wave| {
        let name = wave
            .wave
            .map_or("Last, without a label".to_owned(), |wave| {
                format!("Wave {wave}")
            });
        format!(
            "{name}: {} ({}).",
            some_of(&wave.clusters),
            count(wave.machines, "machine")
        )
    });
    [format!(
        "ClusterClass {} rolls in stages: at most {places} and {machines} at a time{soak}.",
        outlook.class
    )]
    .into_iter()
    .chain(waves)
}
