//! A plan for programs. docs/plan.schema.json describes it.

use capi_fleet::{Entry, Outcome, TrialCoverage};
use capi_topology::{Controller, Count, Diagnostics, Group, Key, Resize, json::items};
use serde_json::{Value, json};

use super::{Report, details::Details, report::errors};
use crate::print::{self, Reporter, name};

/// It changes only if a field goes or changes its meaning.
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
    let gates = report.gates.iter();
    let notes = report
        .gates
        .iter()
        .map(|gate| &gate.sentence)
        .chain(&report.notes);
    let mut plan = json!({
        "version": VERSION,
        "summary": report.outcomes.summary(),
        "controller": if report.controller == Controller::Stock { "stock" } else { "host" },
        "clusterAPI": report.release.to_string(),
        "warnings": warnings.map(|warning| &warning["message"]).collect::<Vec<_>>(),
        "diagnostics": diagnostics,
        "gates": gates.map(|gate| json!({"flag": gate.flag, "reason": gate.sentence})).collect::<Value>(),
        "notes": notes.collect::<Vec<_>>(),
        "stages": report.stages,
        "groups": groups,
        "documents": report.ledger.entries.iter().map(document).collect::<Value>(),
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
    let reasons = coverage.left_out.iter();
    json!({
        "class": name(&coverage.class),
        "rebasedTo": coverage.rebased_to.as_ref().map(name),
        "compared": coverage.compared,
        "leftOut": coverage.total_left_out(),
        "reasons": reasons.map(|(why, count)| json!({"reason": reporter.masked(why), "clusters": count})).collect::<Value>(),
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
        "repair": outcome.repair,
        "storedDefaults": outcome.stored_defaults,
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
