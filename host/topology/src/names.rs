//! Names of generated objects. They have the stock shape, but the "random" part is derived, so runs agree.

use std::collections::BTreeMap;

use capi_budget::Budget;
use capi_template::Template;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{
    Class, Cluster, Code, Diagnostic, Group, Key, Part, Slot, WorkerKind,
    api::{ClassSpec, Naming},
    diagnostic::Report,
};

/// The name of every object but the Cluster and the health checks. A health check has its group's name.
pub(crate) type Names = BTreeMap<Slot, String>;

const MAX_LENGTH: usize = 63;
const SUFFIX_LENGTH: usize = 5;
/// The alphabet of Kubernetes' generated names. It has no vowels, so that it spells no words.
const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";

/// A class's naming templates, parsed, by source text.
pub(crate) struct NamingTemplates(BTreeMap<String, Template>);

impl NamingTemplates {
    pub(crate) fn compile(spec: &ClassSpec, budget: &Budget, report: &mut Report<'_>) -> Self {
        let mut templates = Self(BTreeMap::new());
        let mut add = |at: &str, group: Group, naming: &Naming| {
            let Some(source) = &naming.template else {
                return;
            };
            match parse_and_try(source, &group, budget) {
                Ok(template) => {
                    templates.0.insert(source.clone(), template);
                }
                Err(cause) => report.error(
                    format!("/spec{at}/naming/template"),
                    format!("invalid naming template: {cause}"),
                ),
            }
        };
        add(
            "/infrastructure",
            Group::Infrastructure,
            &spec.infrastructure.naming,
        );
        add(
            "/controlPlane",
            Group::ControlPlane,
            &spec.control_plane.naming,
        );
        for (kind, at, worker) in spec.workers.iter() {
            // Cluster API's webhook tries a template with these names.
            let sample_name = kind.pick("mdtopology", "mptopology");
            add(&at, Group::Worker(kind, sample_name.into()), &worker.naming);
        }
        templates
    }
}

fn parse_and_try(source: &str, group: &Group, budget: &Budget) -> Result<Template, String> {
    let template = Template::parse_without_sprig(source).map_err(|error| error.to_string())?;
    render(&template, "cluster", group, "xxxxx", budget)?;
    Ok(template)
}

/// The name that follows `replaced` in a slot, or its first name if `replaced` is empty. The object's content plays no
/// part, because patches may put the name in it.
pub(crate) fn derive(
    class: &Class,
    cluster: &Cluster,
    slot: &Slot,
    replaced: &str,
    budget: &Budget,
) -> Result<String, Diagnostic> {
    let cluster_name = &cluster.key().name;
    let suffix = suffix(cluster.key(), slot, replaced);
    if let Some(template) = naming_template(class, cluster, slot) {
        return render(template, cluster_name, &slot.group, &suffix, budget).map_err(|cause| {
            let message = format!("cannot name the {slot}: {cause}");
            Code::CannotName.error(message).at(&class.key, "")
        });
    }
    let name = match &slot.group {
        Group::Worker(_, worker_name) => format!("{cluster_name}-{worker_name}-{suffix}"),
        _ => format!("{cluster_name}-{suffix}"),
    };
    Ok(shorten(name, &suffix))
}

/// A class can have naming templates only for main objects.
fn naming_template<'a>(class: &'a Class, cluster: &Cluster, slot: &Slot) -> Option<&'a Template> {
    if slot.part != Part::Main {
        return None;
    }
    let naming = match &slot.group {
        Group::Cluster => return None,
        Group::Infrastructure => &class.spec.infrastructure.naming,
        Group::ControlPlane => &class.spec.control_plane.naming,
        Group::Worker(kind, _) => {
            let worker = cluster.topology_of(&slot.group)?;
            &class.spec.worker_class(*kind, &worker.class)?.naming
        }
    };
    class.naming.0.get(naming.template.as_ref()?)
}

fn render(
    template: &Template,
    cluster: &str,
    group: &Group,
    suffix: &str,
    budget: &Budget,
) -> Result<String, String> {
    let mut data = Map::new();
    data.insert("cluster".to_owned(), json!({"name": cluster}));
    data.insert("random".to_owned(), Value::from(suffix));
    if let Group::Worker(kind, name) = group {
        data.insert(kind.singular().into(), json!({"topologyName": name}));
    }
    let rendered = template
        .render_strict(&data, budget)
        .map_err(|error| error.to_string())?;
    let name = shorten(rendered.text, suffix);
    match capi_kinds::metadata_violations(&json!({"metadata": {"name": name}})).pop() {
        Some(violation) => Err(format!("it gives {name:?}: {}", violation.message)),
        None => Ok(name),
    }
}

/// Cuts a name that is too long, and ends it with the suffix again.
fn shorten(mut name: String, suffix: &str) -> String {
    if name.len() > MAX_LENGTH {
        name.truncate(name.floor_char_boundary(MAX_LENGTH - SUFFIX_LENGTH));
        name += suffix;
    }
    name
}

/// The part of a name that stock chooses at random. This must never change, because controllers of different
/// releases use it to find the objects that the other created before it was interrupted.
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
    let inputs = [
        cluster.namespace.as_str(),
        &cluster.name,
        group,
        part,
        topology_name,
        replaced,
    ];
    let hash = Sha256::digest(inputs.join("\0"));
    let mut suffix = String::new();
    for pair in hash.chunks_exact(2).take(SUFFIX_LENGTH) {
        let number = usize::from(u16::from_be_bytes([pair[0], pair[1]]));
        suffix.push(char::from(ALPHABET[number % ALPHABET.len()]));
    }
    suffix
}

/// Whether a name ends in what could be a generated suffix.
pub(crate) fn looks_generated(name: &str) -> bool {
    let mut ending = name.bytes().rev().take(SUFFIX_LENGTH);
    name.len() > SUFFIX_LENGTH && ending.all(|byte| ALPHABET.contains(&byte))
}

/// A UID for a Cluster that no API server has given one yet, so that a patch which reads it still renders.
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
    if a.part != Part::Main || b.part != Part::Main {
        return true;
    }
    match (&a.group, &b.group) {
        (Group::Worker(kind_a, _), Group::Worker(kind_b, _)) => kind_a == kind_b,
        _ => false,
    }
}
