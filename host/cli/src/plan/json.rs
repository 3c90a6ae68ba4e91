//! A plan for programs. docs/plan.schema.json describes it.

use capi_fleet::{Entry, Outcome, TrialCoverage};
use capi_topology::{
    Controller, Count, Diagnostics, Group, Key, Outdated, Resize, Rollout, json::items,
};
use serde_json::{Value, json};

use super::{Report, details::Details, report::errors};
use crate::print::{self, Reporter, name};

/// The version changes only if a field is removed or changes its meaning.
const VERSION: u32 = 1;

/// The Clusters are printed one by one, as each may repeat a large field.
pub(crate) fn print(report: &Report, reporter: &Reporter) -> anyhow::Result<()> {
    let planned = report.outcomes.0.iter().zip(&report.details);
    let clusters =
        planned.map(|((key, outcome), details)| cluster(key, outcome, details, reporter));
    print::json_with_list("clusters", clusters, &overview(report, reporter))
}

fn overview(report: &Report, reporter: &Reporter) -> Value {
    let mut groups = Vec::new();
    for group in report.outcomes.groups() {
        groups.push(Value::from_iter(group.iter().map(|(key, _)| name(key))));
    }
    let diagnostics = reporter.json();
    let warnings = items(&diagnostics)
        .iter()
        .filter(|diagnostic| diagnostic["severity"] == "warning");
    let mut gates = Vec::new();
    for gate in &report.gates {
        gates.push(json!({"flag": gate.flag, "selector": gate.selector, "reason": gate.sentence}));
    }
    let mut notes = report.gate_sentences();
    notes.extend_from_slice(&report.notes);
    let mut plan = json!({
        "version": VERSION,
        "summary": report.outcomes.summary(),
        "controller": if report.controller == Controller::Stock { "stock" } else { "host" },
        "clusterAPI": report.release.to_string(),
        "warnings": warnings.map(|warning| &warning["message"]).collect::<Vec<_>>(),
        "diagnostics": diagnostics,
        "gates": gates,
        "gatesAccepted": report.acceptance,
        "notes": notes,
        "stages": report.stages,
        "groups": groups,
        "documents": report.ledger.entries.iter().map(document).collect::<Value>(),
        "modules": report.modules.iter().map(|change| change.json(reporter)).collect::<Value>(),
        "trials": report.trials.iter().map(|coverage| trials(coverage, reporter)).collect::<Value>(),
    });
    plan["summary"]["complete"] = report.is_complete().into();
    plan["summary"]["noChanges"] = report.is_all_clear(reporter).into();
    plan["summary"]["oldWarnings"] = report.old_warnings.into();
    plan
}

fn document(entry: &Entry) -> Value {
    let staging = entry.edit.staging.as_ref().map(|staging| {
        let before = &staging.before["metadata"]["annotations"];
        let after = &staging.after["metadata"]["annotations"];
        json!({"before": before, "after": after})
    });
    json!({
        "group": entry.key.group,
        "kind": entry.key.kind,
        "namespace": entry.key.namespace,
        "name": entry.key.name,
        "action": entry.edit.action,
        "status": entry.fate,
        "fields": entry.edit.fields,
        "notes": entry.edit.notes,
        "staging": staging,
    })
}

fn trials(coverage: &TrialCoverage, reporter: &Reporter) -> Value {
    let mut reasons = Vec::new();
    for (reason, clusters) in &coverage.left_out {
        reasons.push(json!({"reason": reporter.masked(reason), "clusters": clusters}));
    }
    json!({
        "class": name(&coverage.class),
        "rebasedTo": coverage.rebased_to.as_ref().map(name),
        "compared": coverage.compared,
        "leftOut": coverage.total_left_out(),
        "reasons": reasons,
        "unsetVariables": coverage.unsampled,
    })
}

fn cluster(
    key: &Key,
    outcome: &Result<Outcome, Diagnostics>,
    details: &Details,
    reporter: &Reporter,
) -> Value {
    let mut cluster = match outcome {
        Ok(outcome) => verdict(outcome),
        Err(failure) => {
            json!({"errors": errors(failure).map(|error| reporter.masked(error)).collect::<Vec<_>>()})
        }
    };
    cluster["namespace"] = key.namespace.as_str().into();
    cluster["name"] = key.name.as_str().into();
    details.write_into(&mut cluster);
    cluster
}

fn verdict(outcome: &Outcome) -> Value {
    let forecast = &outcome.forecast;
    let machines = &forecast.machines;
    let mut waiting = Vec::new();
    for (group, wait) in &forecast.blocked {
        waiting.push(json!({"group": group.to_string(), "reason": wait.to_string()}));
    }
    let endpoint = forecast.endpoint.as_ref().map(|endpoint| {
    json!({"host": endpoint.host, "port": endpoint.port, "source": endpoint.source.to_string()})
});
    json!({
        "affected": outcome.changes(),
        "deleted": outcome.is_deleted,
        "paused": outcome.is_paused,
        "repair": outcome.repair,
        "storedDefaults": outcome.stored_defaults,
        "upgrade": outcome.upgrade.as_ref().map(|(from, to)| json!({"from": from, "to": to})),
        "machines": machines.total,
        "endpoint": endpoint,
        "rollouts": machines.rollouts.iter().map(rollout).collect::<Value>(),
        "outdated": machines.outdated.iter().map(outdated).collect::<Value>(),
        "additions": machines.additions.iter().map(resize).collect::<Value>(),
        "removals": machines.removals.iter().map(resize).collect::<Value>(),
        "waiting": waiting,
    })
}

fn rollout(rollout: &Rollout) -> Value {
    let entry = json!({
        "certain": rollout.is_certain(),
        "doubt": rollout.doubt,
        "notBefore": rollout.not_before.map(|time| time.to_string()),
        "reasons": rollout.reasons,
        "rounds": rollout.rounds,
        "spareMachines": rollout.spare,
        "step": rollout.wave,
        "times": rollout.times,
    });
    with_machines(entry, &rollout.group, rollout.machines)
}

fn outdated(outdated: &Outdated) -> Value {
    let entry = json!({"reasons": outdated.reasons, "until": outdated.until});
    with_machines(entry, &outdated.group, outdated.machines)
}

fn resize(resize: &Resize) -> Value {
    let entry = json!({"whole": resize.is_whole});
    with_machines(entry, &resize.group, resize.machines)
}

fn with_machines(mut entry: Value, group: &Group, machines: Count) -> Value {
    entry["group"] = group.to_string().into();
    entry["machines"] = machines.most.into();
    entry["machinesAtLeast"] = machines.least.into();
    entry
}
