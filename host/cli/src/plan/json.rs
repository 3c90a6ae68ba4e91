//! A plan for programs.

use std::collections::{BTreeMap, HashMap};

use capi_topology::{
    Change, Controller, ObjectChange,
    json::{at, field_path},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Outcome, Report, report::may_be_immutable};
use crate::print::name;

/// Borrows each Cluster's changes, which are most of the plan.
#[derive(Serialize)]
#[serde(untagged)]
enum Member<'a> {
    Value(Value),
    Changes(&'a [Value]),
    Clusters(Vec<Members<'a>>),
}

type Members<'a> = BTreeMap<&'static str, Member<'a>>;

fn members<const N: usize>(values: [(&'static str, Value); N]) -> Members<'static> {
    values.into_iter().map(|(key, value)| (key, Member::Value(value))).collect()
}

pub(crate) fn write(report: &Report) -> impl Serialize {
    let mut errors: HashMap<String, Vec<String>> = report.failures().collect();
    let clusters = report.clusters.iter().map(|(key, outcome)| {
        let failed = |_| members([("errors", json!(errors.remove(&name(key))))]);
        let mut cluster = outcome.as_ref().map_or_else(failed, cluster);
        cluster.extend(members([("namespace", json!(key.namespace)), ("name", json!(key.name))]));
        cluster
    });
    let groups = report.groups().into_iter().map(|group| group.iter().map(|(key, _)| name(key)).collect::<Value>());
    let mut plan = members([
        ("summary", json!(report.summary())),
        ("controller", json!(if report.controller == Controller::Stock { "stock" } else { "host" })),
        ("clusterAPI", json!(report.release.to_string())),
        ("warnings", report.omissions.iter().chain(&report.warnings).cloned().collect()),
        ("groups", groups.collect()),
    ]);
    plan.insert("clusters", Member::Clusters(clusters.collect()));
    plan
}

fn cluster(outcome: &Outcome) -> Members<'_> {
    let forecast = &outcome.forecast;
    let rollouts = forecast.rollouts.iter().map(|rollout| {
        json!({
            "group": rollout.group.to_string(),
            "certain": rollout.is_certain,
            "machines": rollout.machines,
            "reasons": rollout.reasons,
            "step": rollout.wave,
            "times": rollout.times,
        })
    });
    let waiting =
        forecast.blocked.iter().map(|(group, wait)| json!({"group": group.to_string(), "reason": wait.to_string()}));
    let endpoint =
        forecast.endpoint.as_ref().map(|e| json!({"host": e.host, "port": e.port, "source": e.source.to_string()}));
    let mut cluster = members([
        ("affected", outcome.changes().into()),
        ("paused", outcome.is_paused.into()),
        ("upgrade", outcome.upgrade.as_ref().map(|(from, to)| json!({"from": from, "to": to})).into()),
        ("machines", forecast.machines.into()),
        ("endpoint", endpoint.into()),
        ("rollouts", rollouts.collect()),
        ("waiting", waiting.collect()),
    ]);
    cluster.insert("changes", Member::Changes(&outcome.changes_as_json));
    cluster
}

pub(super) fn change(change: &ObjectChange) -> Value {
    let field = |pointer: &String| {
        let mut field = json!({"path": field_path(pointer)});
        // A side is left out where the field is absent, which differs from false and from null.
        for (key, side) in [("before", &change.difference.before), ("after", &change.difference.after)] {
            if let Some(value) = at(side, pointer) {
                field[key] = value.clone();
            }
        }
        field
    };
    let action = match change.change {
        Change::Create => "create",
        Change::Update => "update",
        Change::Rotate => "rotate",
        Change::Delete => "delete",
    };
    let mut described = json!({
        "role": change.slot.to_string(),
        "action": action,
        "kind": change.key.kind,
        "name": change.key.name,
        "patches": change.patches,
        "mayBeImmutable": may_be_immutable(change),
    });
    described["fields"] = change.fields.iter().map(field).collect();
    described
}
