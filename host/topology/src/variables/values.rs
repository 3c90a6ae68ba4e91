//! Defaults and validates the values that a Cluster gives its variables.

use std::collections::BTreeMap;

use capi_budget::Budget;
use capi_schema::Violation;
use serde_json::Value;

use super::Definitions;
use crate::{
    Code, Diagnostic, WorkerKind, budget,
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
    let Some(topology) = cluster.pointer_mut("/spec/topology") else {
        return;
    };
    let old_topology = previous.and_then(|previous| previous.pointer("/spec/topology"));
    add_missing(topology, definitions, report);

    let mut checker = Checker {
        definitions,
        budget,
        report,
    };
    for list in ["/variables", "/controlPlane/variables/overrides"] {
        checker.check_list(topology, old_topology, "/spec/topology", list);
    }
    for kind in WorkerKind::ALL {
        let workers = format!("/workers/{}", kind.plural());
        let old_workers = by_name(old_topology, &workers);
        for (index, worker) in entries_mut(topology, &workers).iter_mut().enumerate() {
            let old_worker = old_workers.get(text(&worker["name"])).copied();
            let at = format!("/spec/topology{workers}/{index}");
            checker.check_list(worker, old_worker, &at, "/variables/overrides");
        }
    }
}

/// The entries of the list at the pointer `list`, or none if there is no such list.
fn entries_mut<'a>(holder: &'a mut Value, list: &str) -> &'a mut [Value] {
    match holder.pointer_mut(list) {
        Some(Value::Array(entries)) => entries,
        _ => &mut [],
    }
}

/// The entries of the list at the pointer `list`, by their names.
fn by_name<'a>(holder: Option<&'a Value>, list: &str) -> BTreeMap<&'a str, &'a Value> {
    let list = holder.and_then(|holder| holder.pointer(list));
    items(list.unwrap_or_default())
        .iter()
        .map(|entry| (text(&entry["name"]), entry))
        .collect()
}

/// Adds the defaults of the variables that the Cluster does not set, and reports those that are required and have none.
/// Lists of overrides need neither.
fn add_missing(topology: &mut Value, definitions: &Definitions, report: &mut Report<'_>) {
    let mut values = items(&topology["variables"]).to_vec();
    let given = by_name(Some(topology), "/variables");
    for (name, variable) in definitions.iter() {
        if given.contains_key(name) {
            continue;
        }
        let Some(schema) = &variable.schema else {
            continue;
        };
        if let Some(default) = schema.default_value() {
            values.push(serde_json::json!({"name": name, "value": default}));
        } else if variable.is_required() {
            report.error(VARIABLES, format!("required variable {name:?} is not set"));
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

struct Checker<'a, 'r> {
    definitions: &'a Definitions,
    budget: &'a Budget,
    report: &'a mut Report<'r>,
}

impl Checker<'_, '_> {
    /// `holder` is the topology or a worker, and is at the pointer `at` in the Cluster. `list` leads from it to its
    /// variables. `old_holder` is the same part of the stored Cluster.
    fn check_list(&mut self, holder: &mut Value, old_holder: Option<&Value>, at: &str, list: &str) {
        let old_entries = by_name(old_holder, list);
        for (index, entry) in entries_mut(holder, list).iter_mut().enumerate() {
            let old_entry = old_entries.get(text(&entry["name"]));
            let old_value = old_entry.map(|old| &old["value"]);
            self.check_entry(entry, old_value, &format!("{at}{list}/{index}"));
        }
    }

    /// Defaults and validates one variable's value.
    fn check_entry(&mut self, entry: &mut Value, old_value: Option<&Value>, at: &str) {
        // The entry that spent the budget has reported it.
        if self.budget.check().is_err() {
            return;
        }
        let name = text(&entry["name"]);
        let Some(variable) = self.definitions.get(name) else {
            self.report_undefined(name, at);
            return;
        };
        let Some(schema) = &variable.schema else {
            return;
        };

        let mut value = entry["value"].clone();
        if value.is_null()
            && let Some(default) = schema.default_value()
        {
            value = self.budget.copy(default).unwrap_or_default();
        }
        schema.apply_defaults_within(&mut value, self.budget);
        let violations = schema.validate_within(&value, old_value, self.budget);
        if let Err(limit) = self.budget.check() {
            let error = budget::refusal(limit, "Cluster").led_by(format_args!("variable {name}"));
            self.report.add(at, error);
            return;
        }
        for violation in violations {
            let pointer = format!("{at}/value{}", violation.pointer);
            self.report
                .add(pointer, invalid_value(name, &value, &violation));
        }

        if value.is_null() {
            // The API server stores no null here, so the controller would write it again and again.
            json::remove(entry, &["value"]);
        } else {
            json::set(entry, &["value"], value);
        }
    }

    fn report_undefined(&mut self, name: &str, at: &str) {
        if self.definitions.incomplete {
            return;
        }
        let help = suggestion(name, self.definitions.iter().map(|(name, _)| name));
        let error = Code::InvalidVariable.error(format!("the class defines no variable {name:?}"));
        self.report.add(format!("{at}/name"), error.help(help));
    }
}

fn invalid_value(name: &str, value: &Value, violation: &Violation) -> Diagnostic {
    let field = field_path(&(json::child("", name) + &violation.pointer));
    let error = Code::InvalidVariable.error(format!("variable {field}: {}", violation.message));
    if let Some(found) = value.pointer(&violation.pointer)
        && let Some(placeholder) = capi_kinds::placeholder(text(found))
    {
        return error.help(format!(
            "{placeholder} is a clusterctl placeholder; `clusterctl generate yaml` fills it in"
        ));
    }
    error
}
