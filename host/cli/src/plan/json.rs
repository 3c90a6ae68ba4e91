//! A plan for programs.

use std::collections::HashMap;

use capi_topology::{Change, Controller, ObjectChange, json::field_path};
use serde_json::{Value, json};

use super::{Outcome, Report, report::may_be_immutable};
use crate::print::name;

/// Takes each Cluster's changes out of the report. They are most of the plan, and `json!` would copy them.
pub(crate) fn write(report: &mut Report) -> Value {
    let groups = report.groups().into_iter().map(|group| group.iter().map(|(key, _)| name(key)).collect::<Vec<_>>());
    let mut plan = json!({
        "summary": report.summary(),
        "controller": if report.controller == Controller::Stock { "stock" } else { "host" },
        "clusterAPI": report.release.to_string(),
        "warnings": report.omissions.iter().chain(&report.warnings).collect::<Vec<_>>(),
        "groups": groups.collect::<Vec<_>>(),
    });
    let mut errors: HashMap<String, Vec<String>> = report.failures().collect();
    let clusters = report.clusters.iter_mut().map(|(key, outcome)| {
        let mut cluster = outcome.as_mut().map_or_else(|_| json!({"errors": errors.remove(&name(key))}), cluster);
        cluster["namespace"] = key.namespace.as_str().into();
        cluster["name"] = key.name.as_str().into();
        cluster
    });
    plan["clusters"] = clusters.collect();
    plan
}

fn cluster(outcome: &mut Outcome) -> Value {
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
    let mut cluster = json!({
        "affected": outcome.changes(),
        "paused": outcome.is_paused,
        "upgrade": outcome.upgrade.as_ref().map(|(from, to)| json!({"from": from, "to": to})),
        "machines": forecast.machines,
        "endpoint": endpoint,
        "rollouts": rollouts.collect::<Vec<_>>(),
        "waiting": waiting.collect::<Vec<_>>(),
    });
    cluster["changes"] = std::mem::take(&mut outcome.changes_as_json).into();
    cluster
}

pub(super) fn change(change: &ObjectChange) -> Value {
    let field = |pointer: &String| {
        let mut field = json!({"path": field_path(pointer)});
        // A side is left out where the field is absent, which differs from false and from null.
        for (key, side) in [("before", &change.difference.before), ("after", &change.difference.after)] {
            if let Some(value) = side.pointer(pointer) {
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
