//! A plan for programs. docs/plan.schema.json describes it.

use capi_fleet::Outcome;
use capi_topology::{
    Change, Controller, Count, Group, ObjectChange, Resize, Severity, class_of, json::field_path,
};
use serde_json::{Value, json};

use super::{
    Report,
    report::{errors, may_be_immutable},
};
use crate::print::{Reporter, name};

/// It changes only if a field goes or changes its meaning.
const VERSION: u32 = 1;

/// `details` has those of each Cluster in turn. They are most of the plan, and `json!` would copy them.
pub(crate) fn write(report: &Report, details: Vec<Value>, reporter: &Reporter) -> Value {
    let groups = report.outcomes.groups();
    let groups = groups
        .iter()
        .map(|group| group.iter().map(|(key, _)| name(key)).collect::<Vec<_>>());
    let mut plan = json!({
        "version": VERSION,
        "summary": report.outcomes.summary(),
        "controller": if report.controller == Controller::Stock { "stock" } else { "host" },
        "clusterAPI": report.release.to_string(),
        "warnings": reporter.all(Severity::Warning).map(|entry| &entry.diagnostic.message).collect::<Vec<_>>(),
        "diagnostics": reporter.json(),
        "notes": report.notes,
        "stages": report.stages,
        "groups": groups.collect::<Vec<_>>(),
    });
    plan["summary"]["complete"] = report.is_complete().into();
    plan["summary"]["oldWarnings"] = report.old_warnings.into();
    let clusters = report
        .outcomes
        .0
        .iter()
        .zip(details)
        .map(|((key, outcome), mut cluster)| {
            let verdict = outcome.as_ref().map_or_else(
                |failure| json!({"errors": errors(failure).collect::<Vec<_>>()}),
                verdict,
            );
            verdict
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(field, value)| cluster[field] = value.clone());
            cluster["namespace"] = key.namespace.as_str().into();
            cluster["name"] = key.name.as_str().into();
            cluster
        });
    plan["clusters"] = clusters.collect();
    plan
}

pub(crate) fn details(cluster: &Value, changes: Option<Vec<ObjectChange>>) -> Value {
    let topology = &cluster["spec"]["topology"];
    let mut details = json!({
        "class": topology.is_object().then(|| name(&class_of(cluster))),
        "labels": cluster["metadata"]["labels"].as_object().cloned().unwrap_or_default(),
        "version": topology["version"].as_str(),
    });
    changes
        .iter()
        .for_each(|changes| details["changes"] = changes.iter().map(change).collect());
    details
}

fn verdict(outcome: &Outcome) -> Value {
    let (forecast, machines) = (&outcome.forecast, &outcome.forecast.machines);
    let counted = |group: &Group, count: Count, mut entry: Value| {
        entry["group"] = group.to_string().into();
        (entry["machines"], entry["machinesAtLeast"]) = (count.most.into(), count.least.into());
        entry
    };
    let rollouts = machines.rollouts.iter().map(|rollout| {
        let details = json!({
            "certain": rollout.is_certain(),
            "doubt": rollout.doubt,
            "notBefore": rollout.not_before.map(|time| time.to_string()),
            "reasons": rollout.reasons,
            "rounds": rollout.rounds,
            "spareMachines": rollout.spare,
            "step": rollout.wave,
            "times": rollout.times,
        });
        counted(&rollout.group, rollout.machines, details)
    });
    let outdated = machines.outdated.iter();
    let outdated = outdated.map(|it| {
        counted(
            &it.group,
            it.machines,
            json!({"reasons": it.reasons, "until": it.until}),
        )
    });
    let resize = |it: &Resize| counted(&it.group, it.machines, json!({"whole": it.is_whole}));
    let waiting = forecast
        .blocked
        .iter()
        .map(|(group, wait)| json!({"group": group.to_string(), "reason": wait.to_string()}));
    let endpoint = forecast
        .endpoint
        .as_ref()
        .map(|e| json!({"host": e.host, "port": e.port, "source": e.source.to_string()}));
    json!({
        "affected": outcome.changes(),
        "deleted": outcome.is_deleted,
        "paused": outcome.is_paused,
        "upgrade": outcome.upgrade.as_ref().map(|(from, to)| json!({"from": from, "to": to})),
        "machines": machines.total,
        "endpoint": endpoint,
        "rollouts": rollouts.collect::<Value>(),
        "outdated": outdated.collect::<Value>(),
        "additions": machines.additions.iter().map(resize).collect::<Value>(),
        "removals": machines.removals.iter().map(resize).collect::<Value>(),
        "waiting": waiting.collect::<Value>(),
    })
}

fn change(change: &ObjectChange) -> Value {
    let field = |pointer: &String| {
        let mut field = json!({"path": field_path(pointer)});
        // A side is left out where the field is absent, which differs from false and from null.
        for (key, side) in [
            ("before", &change.difference.before),
            ("after", &change.difference.after),
        ] {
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
