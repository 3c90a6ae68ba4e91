//! The waves and gates through which a plan will go, in the classes that ask for them.

use std::collections::BTreeMap;

use capi_fleet::{Outcomes, Subject};
use capi_rollout::{Affected, Gate, Outlook};
use capi_topology::{Controller, Key, Objects, class_of, is_deleting, keys, some_of};
use serde_json::Value;

use crate::print::count;

#[derive(Default)]
struct Members<'a> {
    all: usize,
    affected: Vec<Affected<'a>>,
}

/// `others` are the Clusters that the change cannot affect. They count where the rollout limit is a percentage.
pub(crate) fn outlooks<'a>(
    subjects: &'a [Subject],
    others: impl Iterator<Item = &'a Value>,
    outcomes: &Outcomes,
    objects: &dyn Objects,
    controller: Controller,
) -> Vec<Outlook> {
    let mut classes = BTreeMap::<Key, Members<'_>>::new();
    for (subject, (_, outcome)) in subjects.iter().zip(&outcomes.0) {
        if subject.is_deleted {
            continue;
        }
        let members = classes.entry(class_of(&subject.new)).or_default();
        members.all += 1;
        if let Ok(outcome) = outcome {
            members.affected.push(Affected {
                cluster: &subject.new,
                rollouts: &outcome.forecast.machines.rollouts,
            });
        }
    }
    for other in others.filter(|cluster| !is_deleting(cluster)) {
        if let Some(members) = classes.get_mut(&class_of(other)) {
            members.all += 1;
        }
    }

    let mut outlooks = Vec::new();
    for (key, members) in classes {
        if let Ok(Some(class)) = objects.get(&key, None) {
            outlooks.extend(Outlook::new(
                &class,
                controller,
                members.all,
                &members.affected,
            ));
        }
    }
    outlooks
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
    sentences.extend(outlook.gates.iter().map(gate));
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

fn gate(gate: &Gate) -> String {
    let value = gate.value.split_whitespace().collect::<Vec<_>>().join(" ");
    let condition = match gate.annotation {
        keys::WINDOW => format!("Starts only in the window {value}"),
        keys::FREEZE => format!("Does not start during the freeze {value}"),
        _ => "Waits for approval".to_owned(),
    };
    format!("{condition}: {}.", some_of(&gate.clusters))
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
    let class = &outlook.class;
    let mut pace = format!(
        "ClusterClass {class} rolls in stages: at most {places} and {machines} at a time{soak}."
    );
    if let Some(most) = outlook.max_rolling_deployments {
        let deployments = count(most, "deployment");
        pace += &format!(
            " In each Cluster the control plane goes first, and then {deployments} at a time."
        );
    }
    pace
}
