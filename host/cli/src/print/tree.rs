//! A topology on one screen.

use capi_topology::{Cluster, Current, Desired, Endpoint, Group, Part, Slot, json::text};

use super::{BOLD, DIM, count, name, paint, plain};

/// One object's line.
struct Row {
    label: String,
    object: String,
    details: String,
}

pub(crate) fn draw(cluster: &Cluster, current: &Current, desired: &Desired) -> String {
    let title = paint(BOLD, format!("Cluster {}", name(cluster.key())));
    let class = name(&cluster.class_key());
    let mut tree = format!("{title}  {}, class {class}\n", cluster.version());

    let endpoint = Endpoint::find(cluster.object(), &current.objects)
        .or_else(|| Endpoint::find(cluster.object(), &desired.objects));
    let endpoint = super::endpoint(endpoint.as_ref());
    tree += &format!("│  {}\n", paint(DIM, format!("endpoint: {endpoint}")));

    let rows = rows(desired);
    let mut label_width = 0;
    let mut object_width = 0;
    for row in &rows {
        label_width = label_width.max(row.label.chars().count());
        object_width = object_width.max(row.object.len());
    }
    for Row {
        label,
        object,
        details,
    } in rows
    {
        if details.is_empty() {
            tree += &plain(&format!("{label:label_width$}  {object}\n"));
        } else {
            let columns = plain(&format!("{label:label_width$}  {object:object_width$}"));
            tree += &format!("{columns}  {}\n", paint(DIM, details));
        }
    }
    tree
}

fn rows(desired: &Desired) -> Vec<Row> {
    let slots: Vec<&Slot> = desired
        .objects
        .keys()
        .filter(|slot| slot.group != Group::Cluster)
        .collect();
    let mut rows = Vec::new();
    for (index, slot) in slots.iter().enumerate() {
        let is_last_group = slots.last().is_some_and(|last| last.group == slot.group);
        let is_last_part = slots
            .get(index + 1)
            .is_none_or(|next| next.group != slot.group);
        let object = &desired.objects[*slot];
        let kind = text(&object["kind"]);
        let name = text(&object["metadata"]["name"]);

        let mut details = Vec::new();
        if let Some(replicas) = object["spec"]["replicas"].as_u64() {
            details.push(count(replicas, "replica"));
        }
        let patches = desired.patches(slot).join(", ");
        if !patches.is_empty() {
            details.push(format!("patched by {patches}"));
        }
        rows.push(Row {
            label: label(slot, is_last_group, is_last_part),
            object: format!("{kind}/{name}"),
            details: details.join("; "),
        });
    }
    rows
}

fn label(slot: &Slot, is_last_group: bool, is_last_part: bool) -> String {
    let group_branch = if is_last_group { "└─" } else { "├─" };
    let trunk = if is_last_group { "   " } else { "│  " };
    let branch = if is_last_part { "└─" } else { "├─" };
    match slot.part {
        Part::Main => format!("{group_branch} {}", slot.group),
        Part::Bootstrap => format!("{trunk}{branch} bootstrap"),
        Part::Machine => format!("{trunk}{branch} machine"),
        Part::HealthCheck => format!("{trunk}{branch} health check"),
    }
}
