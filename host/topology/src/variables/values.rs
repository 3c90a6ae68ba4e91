//! Defaults and validates the values that a Cluster gives its variables.

use std::collections::BTreeMap;

use capi_budget::Budget;
use serde_json::Value;

use super::Definitions;
use crate::{
    Code, WorkerKind, budget,
    diagnostic::{Report, suggestion},
    json::{self, field_path, items, text},
};

const VARIABLES: &str = "/spec/topology/variables";

/// `previous` is the stored Cluster that this one updates; CEL's `oldSelf` reads it.
pub(crate) fn default_and_validate(
    cluster: &mut Value,
    previous: Option<&Value>,
    definitions: &Definitions,
    budget: &Budget,
    report: &mut Report<'_>,
) {
    let old = previous.and_then(|previous| previous.pointer("/spec/topology"));
    let Some(topology) = cluster.pointer_mut("/spec/topology") else {
        return;
    };

    add_missing(topology, definitions, report);
    // `holder` is at `at` in the topology, and has its values at `list`.
    let mut check = |holder: &mut Value, old: Option<&Value>, at: &str, list: &str| {
        let old = by_name(old, list);
        for (index, entry) in entries_mut(holder, list) {
            let old = old.get(text(&entry["name"])).map(|old| &old["value"]);
            check_entry(
                entry,
                old,
                definitions,
                &format!("/spec/topology{at}{list}/{index}"),
                budget,
                report,
            );
        }
    };
    check(topology, old, "", "/variables");
    check(topology, old, "", "/controlPlane/variables/overrides");
    for list in WorkerKind::ALL.map(|kind| format!("/workers/{}", kind.plural())) {
        let old = by_name(old, &list);
        for (index, worker) in entries_mut(topology, &list) {
            let old = old.get(text(&worker["name"])).copied();
            check(
                worker,
                old,
                &format!("{list}/{index}"),
                "/variables/overrides",
            );
        }
    }
}

fn entries_mut<'a>(
    holder: &'a mut Value,
    list: &str,
) -> impl Iterator<Item = (usize, &'a mut Value)> + use<'a> {
    holder
        .pointer_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .enumerate()
}

fn by_name<'a>(holder: Option<&'a Value>, list: &str) -> BTreeMap<&'a str, &'a Value> {
    let entries = items(
        holder
            .and_then(|holder| holder.pointer(list))
            .unwrap_or_default(),
    );
    entries
        .iter()
        .map(|entry| (text(&entry["name"]), entry))
        .collect()
}

/// Only the Cluster's own list gains defaults, and only there must a required variable be set.
fn add_missing(topology: &mut Value, definitions: &Definitions, report: &mut Report<'_>) {
    let mut values = items(&topology["variables"]).to_vec();
    let given = by_name(Some(topology), "/variables");
    for (name, variable) in definitions
        .iter()
        .filter(|(name, _)| !given.contains_key(name))
    {
        match variable
            .schema
            .as_ref()
            .map(|schema| schema.default_value())
        {
            Some(Some(default)) => values.push(serde_json::json!({"name": name, "value": default})),
            Some(None) if variable.is_required() => {
                report.error(VARIABLES, format!("required variable {name:?} is not set"))
            }
            _ => {}
        }
    }
    if !values.is_empty() {
        json::set(topology, &["variables"], values);
    } else if topology["variables"].is_array() && !definitions.incomplete {
        report.error(
            VARIABLES,
            "the list of variables is empty and the class has no default to add; leave it out",
        );
    }
}

fn check_entry(
    entry: &mut Value,
    old: Option<&Value>,
    definitions: &Definitions,
    pointer: &str,
    budget: &Budget,
    report: &mut Report<'_>,
) {
    if budget.check().is_err() {
        return;
    }
    let name = text(&entry["name"]).to_owned();
    let Some(variable) = definitions.get(&name) else {
        if !definitions.incomplete {
            let help = suggestion(&name, definitions.iter().map(|(name, _)| name));
            let error = Code::InvalidVariable
                .error(format!("the class defines no variable {name:?}"))
                .help(help);
            report.add(format!("{pointer}/name"), error);
        }
        return;
    };
    let Some(schema) = &variable.schema else {
        return;
    };

    let mut value = entry["value"].clone();
    if let (Value::Null, Some(default)) = (&value, schema.default_value()) {
        value = budget.copy(default).unwrap_or_default();
    }
    schema.apply_defaults_within(&mut value, budget);
    let violations = schema.validate_within(&value, old, budget);
    if let Err(limit) = budget.check() {
        return report.add(
            pointer,
            budget::refusal(limit, "Cluster").led_by(format_args!("variable {name}")),
        );
    }
    for violation in violations {
        let field = field_path(&format!("{}{}", json::child("", &name), violation.pointer));
        let placeholder = value
            .pointer(&violation.pointer)
            .and_then(|value| capi_kinds::placeholder(text(value)));
        let help = placeholder.map(|name| {
            format!("{name} is a clusterctl placeholder; `clusterctl generate yaml` fills it in")
        });
        let error = Code::InvalidVariable
            .error(format!("variable {field}: {}", violation.message))
            .help(help);
        report.add(format!("{pointer}/value{}", violation.pointer), error);
    }
    // The API server stores no null here, and the controller would write it again and again.
    match value {
        Value::Null => drop(json::remove(entry, &["value"])),
        value => json::set(entry, &["value"], value),
    }
}
