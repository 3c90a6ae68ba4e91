//! Names of generated objects. They have the stock shape, but the "random" part is derived, so runs agree.

use std::collections::BTreeMap;

use capi_budget::Budget;
use capi_template::Template;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Class, Cluster, Code, Diagnostic, Group, Key, Part, Slot, WorkerKind, api::ClassSpec,
    diagnostic::Report,
};

/// The name of every object but the Cluster and the health checks, which share their target's.
pub(crate) type Names = BTreeMap<Slot, String>;

const MAX_LENGTH: usize = 63;
const SUFFIX_LENGTH: usize = 5;
/// Kubernetes' own: no vowels, so no words.
const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

/// A class's naming templates, parsed, by source text.
pub(crate) struct NamingTemplates(BTreeMap<String, Template>);

impl NamingTemplates {
    pub(crate) fn compile(spec: &ClassSpec, budget: &Budget, report: &mut Report<'_>) -> Self {
        let mut namings = vec![
            (
                "/infrastructure".to_owned(),
                Group::Infrastructure,
                &spec.infrastructure.naming,
            ),
            (
                "/controlPlane".to_owned(),
                Group::ControlPlane,
                &spec.control_plane.naming,
            ),
        ];
        // The names with which Cluster API's webhook tries a template.
        let sample =
            |kind: WorkerKind| Group::Worker(kind, kind.pick("mdtopology", "mptopology").into());
        namings.extend(
            spec.workers
                .iter()
                .map(|(kind, at, worker)| (at, sample(kind), &worker.naming)),
        );

        let mut templates = BTreeMap::new();
        for (at, group, naming) in namings {
            let Some(source) = &naming.template else {
                continue;
            };
            let parsed = Template::parse_without_sprig(source).map_err(|error| error.to_string());
            let tried = parsed.and_then(|template| {
                render(&template, "cluster", &group, "xxxxx", budget).map(|_| template)
            });
            match tried {
                Ok(template) => drop(templates.insert(source.clone(), template)),
                Err(cause) => report.error(
                    format!("/spec{at}/naming/template"),
                    format!("invalid naming template: {cause}"),
                ),
            }
        }
        Self(templates)
    }
}

/// The name that follows `replaced` in a slot; `""` gives the first. Content plays no part, as it may hold the name.
pub(crate) fn derive(
    class: &Class,
    cluster: &Cluster,
    slot: &Slot,
    replaced: &str,
    budget: &Budget,
) -> Result<String, Diagnostic> {
    let suffix = suffix(cluster.key(), slot, replaced);
    let naming = match (&slot.group, slot.part) {
        (Group::Infrastructure, Part::Main) => Some(&class.spec.infrastructure.naming),
        (Group::ControlPlane, Part::Main) => Some(&class.spec.control_plane.naming),
        (Group::Worker(kind, _), Part::Main) => {
            let topology = cluster.topology_of(&slot.group);
            topology
                .and_then(|worker| class.spec.worker_class(*kind, &worker.class))
                .map(|worker| &worker.naming)
        }
        _ => None,
    };
    let cluster_name = &cluster.key().name;
    match (
        naming.and_then(|naming| class.naming.0.get(naming.template.as_ref()?)),
        &slot.group,
    ) {
        (Some(template), group) => {
            render(template, cluster_name, group, &suffix, budget).map_err(|cause| {
                Code::CannotName
                    .error(format!("cannot name the {slot}: {cause}"))
                    .at(&class.key, "")
            })
        }
        (None, Group::Worker(_, name)) => {
            Ok(shorten(format!("{cluster_name}-{name}-{suffix}"), &suffix))
        }
        (None, _) => Ok(shorten(format!("{cluster_name}-{suffix}"), &suffix)),
    }
}

fn render(
    template: &Template,
    cluster: &str,
    group: &Group,
    suffix: &str,
    budget: &Budget,
) -> Result<String, String> {
    let mut data = Map::from_iter([
        ("cluster".to_owned(), json!({"name": cluster})),
        ("random".to_owned(), Value::from(suffix)),
    ]);
    if let Group::Worker(kind, name) = group {
        data.insert(kind.singular().into(), json!({"topologyName": name}));
    }
    let name = shorten(
        template
            .render_strict(&data, budget)
            .map_err(|error| error.to_string())?
            .text,
        suffix,
    );
    match capi_kinds::metadata_violations(&json!({"metadata": {"name": name}})).pop() {
        Some(violation) => Err(format!("it gives {name:?}: {}", violation.message)),
        None => Ok(name),
    }
}

fn shorten(mut name: String, suffix: &str) -> String {
    if name.len() > MAX_LENGTH {
        name.truncate(name.floor_char_boundary(MAX_LENGTH - SUFFIX_LENGTH));
        name += suffix;
    }
    name
}

/// Controllers of different releases must agree on this, to find each other's interrupted work.
fn suffix(cluster: &Key, slot: &Slot, replaced: &str) -> String {
    let (group, topology_name) = match &slot.group {
        Group::Cluster => ("cluster", ""),
        Group::Infrastructure => ("infrastructure", ""),
        Group::ControlPlane => ("control-plane", ""),
        Group::Worker(WorkerKind::Deployment, name) => ("deployment", &**name),
        Group::Worker(WorkerKind::Pool, name) => ("pool", &**name),
    };
    let part = match slot.part {
        Part::Main | Part::HealthCheck => "main",
        Part::Bootstrap => "bootstrap",
        Part::Machine => "machine",
    };
    let hash = Sha256::digest(
        [
            cluster.namespace.as_str(),
            &cluster.name,
            group,
            part,
            topology_name,
            replaced,
        ]
        .join("\0"),
    );
    let pairs = hash.chunks_exact(2).take(SUFFIX_LENGTH);
    pairs
        .map(|pair| {
            char::from(
                ALPHABET[usize::from(u16::from_be_bytes([pair[0], pair[1]])) % ALPHABET.len()],
            )
        })
        .collect()
}

pub(crate) fn looks_generated(name: &str) -> bool {
    name.len() > SUFFIX_LENGTH
        && name
            .bytes()
            .rev()
            .take(SUFFIX_LENGTH)
            .all(|byte| ALPHABET.contains(&byte))
}

/// For a Cluster that no API server has given a UID yet, so that a patch which reads it still renders.
pub(crate) fn stand_in_uid(cluster: &Key) -> String {
    let hash = Sha256::digest(format!("{}/{}", cluster.namespace, cluster.name));
    let tail: String = hash
        .iter()
        .take(6)
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("00000000-0000-0000-0000-{tail}")
}

/// Whether two slots may not share a name. Main objects of different kinds often do, through naming templates.
pub(crate) fn may_clash(a: &Slot, b: &Slot) -> bool {
    match (&a.group, &b.group) {
        _ if a.part != Part::Main || b.part != Part::Main => true,
        (Group::Worker(a, _), Group::Worker(b, _)) => a == b,
        _ => false,
    }
}
