//! A plan summed up for each class, or for each value of a label.

use std::collections::BTreeMap;

use capi_fleet::{Subject, Summary};
use capi_topology::class_of;
use serde_json::Value;

use super::Report;
use crate::print::name;

pub(super) struct Row {
    pub(super) name: String,
    pub(super) summary: Summary,
}

impl Report {
    /// Every Cluster is in one row. The rows are in natural order, and are by class if there is no label.
    pub(super) fn rows(&self, label: Option<&str>) -> Vec<Row> {
        let mut summaries = BTreeMap::<String, Summary>::new();
        for (subject, outcome) in self.clusters() {
            let name = row_name(subject, label);
            summaries.entry(name).or_default().add(outcome);
        }
        let mut rows = Vec::new();
        for (name, summary) in summaries {
            rows.push(Row { name, summary });
        }
        rows.sort_by(|a, b| alphanumeric_sort::compare_str(&a.name, &b.name));
        rows
    }
}

/// A Cluster that changes sides has a row such as `prod → dev`, so that a new label does not hide what it is now.
fn row_name(subject: &Subject, label: Option<&str>) -> String {
    let mut values: Vec<String> = subject
        .sides()
        .filter_map(|cluster| value_of(cluster, label))
        .collect();
    values.dedup();
    if values.is_empty() {
        return "(none)".to_owned();
    }
    values.join(" → ")
}

fn value_of(cluster: &Value, label: Option<&str>) -> Option<String> {
    match label {
        Some(label) => match cluster["metadata"]["labels"][label].as_str()? {
            "" => Some("(empty)".to_owned()),
            value => Some(value.to_owned()),
        },
        None if cluster["spec"]["topology"].is_object() => Some(name(&class_of(cluster))),
        None => None,
    }
}
