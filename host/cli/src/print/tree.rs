//! A topology on one screen.

use capi_topology::{Cluster, Current, Desired, Endpoint, Group, Part, Slot, json::text};

use super::{BOLD, DIM, count, name, paint, plain};

pub(crate) fn draw(cluster: &Cluster, current: &Current, desired: &Desired) -> String {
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
        let (trunk, branch) = (
            if is_last_group { "   " } else { "│  " },
            if is_last_part { "└─" } else { "├─" },
        );
        let label = match slot.part {
            Part::Main => format!("{} {}", if is_last_group { "└─" } else { "├─" }, slot.group),
            Part::Bootstrap => format!("{trunk}{branch} bootstrap"),
            Part::Machine => format!("{trunk}{branch} machine"),
            Part::HealthCheck => format!("{trunk}{branch} health check"),
        };
        let object = &desired.objects[*slot];
        let replicas = object["spec"]["replicas"]
            .as_u64()
            .map(|replicas| count(replicas, "replica"));
        let patches = Some(desired.patches(slot).join(", ")).filter(|names| !names.is_empty());
        let details: Vec<String> = replicas
            .into_iter()
            .chain(patches.map(|names| format!("patched by {names}")))
            .collect();
        rows.push((
            label,
            format!(
                "{}/{}",
                text(&object["kind"]),
                text(&object["metadata"]["name"])
            ),
            details.join("; "),
        ));
    }

    let endpoint = [&current.objects, &desired.objects]
        .into_iter()
        .find_map(|objects| Endpoint::find(cluster.object(), objects));
    let endpoint = super::endpoint(endpoint.as_ref());
    let mut tree = format!(
        "{}  {}, class {}\n",
        paint(BOLD, format!("Cluster {}", name(cluster.key()))),
        cluster.version(),
        name(&cluster.class_key())
    );
    tree += &format!("│  {}\n", paint(DIM, format!("endpoint: {endpoint}")));
    let label_width = rows
        .iter()
        .map(|(label, ..)| label.chars().count())
        .max()
        .unwrap_or(0);
    let object_width = rows
        .iter()
        .map(|(_, object, _)| object.len())
        .max()
        .unwrap_or(0);
    for (label, object, details) in rows {
        tree += &match details.is_empty() {
            true => plain(&format!("{label:label_width$}  {object}\n")),
            false => format!(
                "{}  {}\n",
                plain(&format!("{label:label_width$}  {object:object_width$}")),
                paint(DIM, details)
            ),
        };
    }
    tree
}
