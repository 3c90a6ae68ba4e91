//! A GeneratePatches request, read as a Cluster's groups and their patched templates.

use std::collections::BTreeMap;

use capi_hooks::{Item, TopologyRequest, Variable};
use serde::Deserialize;
use serde_json::Value;

use super::CannotHold;
use crate::{
    Group, Key, Part, Slot, WorkerKind, keys, plan::WantedSpecs, short_digest, view::Object,
};

pub(super) const INNER_SPEC: [&str; 3] = ["spec", "template", "spec"];

pub struct StockCall {
    pub cluster: Key,
    pub cluster_uid: String,
    pub class: Key,
    /// The Cluster's annotations, as stock had read them when it began this reconciliation.
    pub annotations: BTreeMap<String, String>,
    /// The Kubernetes version in the Cluster's topology.
    pub version: String,
    pub groups: BTreeMap<Group, SentGroup>,
    pub(super) templates: BTreeMap<Slot, SentTemplate>,
}

pub struct SentGroup {
    /// The Kubernetes version that stock gives it in this reconciliation. The infrastructure cluster has none.
    pub version: Option<String>,
    /// See [`GroupChange::digest`](crate::GroupChange::digest).
    pub digest: String,
    /// A digest of its templates' API versions. The same text can mean another spec at another version.
    pub api_versions: String,
}

pub(super) struct SentTemplate {
    /// Identifies the template in the answer.
    pub(super) uid: String,
    /// The class's template, with all patches applied.
    pub(super) object: Value,
    /// The name of the object that stock believes to be in the slot. No builtin names the infrastructure cluster.
    pub(super) current_name: Option<String>,
}

/// The fields that we read from the variable `builtin`, of the request or of one item.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Builtins {
    cluster: Option<ClusterBuiltins>,
    control_plane: Option<GroupBuiltins>,
    machine_deployment: Option<GroupBuiltins>,
    machine_pool: Option<GroupBuiltins>,
}

#[derive(Deserialize)]
struct ClusterBuiltins {
    name: String,
    namespace: String,
    #[serde(default)]
    uid: String,
    #[serde(default)]
    metadata: ClusterMetadata,
    topology: TopologyBuiltins,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClusterMetadata {
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TopologyBuiltins {
    version: String,
    class_ref: Named,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupBuiltins {
    name: String,
    topology_name: String,
    version: String,
    /// A worker has this and `bootstrap`, and a control plane has `machine_template`.
    infrastructure_ref: Option<Named>,
    bootstrap: References,
    machine_template: References,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct References {
    config_ref: Option<Named>,
    infrastructure_ref: Option<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    #[serde(default)]
    namespace: String,
}

impl StockCall {
    pub fn parse(request: &TopologyRequest) -> Result<Self, CannotHold> {
        let Some(cluster) = Builtins::among(&request.variables)?.cluster else {
            return Err(CannotHold::Malformed("it names no Cluster".to_owned()));
        };
        let mut templates = BTreeMap::new();
        let mut versions = BTreeMap::new();
        for item in &request.items {
            let (slot, builtins) = slot_of(item)?;
            let template = SentTemplate {
                uid: item.uid.clone(),
                object: serde_json::from_str(item.object.get()).map_err(malformed)?,
                current_name: builtins.as_ref().and_then(|it| it.name_of(slot.part)),
            };
            versions.insert(slot.group.clone(), builtins.map(|it| it.version));
            templates.insert(slot, template);
        }

        let mut groups = BTreeMap::new();
        for (group, version) in versions {
            let sent = SentGroup {
                version,
                digest: digest_of(&group, &templates),
                api_versions: api_versions_of(&group, &templates),
            };
            groups.insert(group, sent);
        }
        let class = &cluster.topology.class_ref;
        Ok(Self {
            cluster: Key::new(keys::GROUP, "Cluster", &cluster.namespace, &cluster.name),
            cluster_uid: cluster.uid,
            class: Key::new(keys::GROUP, "ClusterClass", &class.namespace, &class.name),
            annotations: cluster.metadata.annotations,
            version: cluster.topology.version,
            groups,
            templates,
        })
    }

    /// Stock shows inline patches and other extensions all of a Cluster's annotations, ours included.
    pub fn check_record_is_not_copied(&self) -> Result<(), CannotHold> {
        for (slot, template) in &self.templates {
            if spec_for(slot, &template.object)
                .to_string()
                .contains(keys::ROLLOUT)
            {
                return Err(CannotHold::CopiesRecord(slot.clone()));
            }
        }
        Ok(())
    }

    /// Since 1.14, patches see an object's labels and annotations, and can change them. A request shows that by the
    /// label which the topology gives to the infrastructure cluster.
    pub(super) fn can_patch_metadata(&self) -> bool {
        let Some(template) = self.templates.get(&Group::Infrastructure.main()) else {
            return false;
        };
        Object(&template.object["spec"]["template"]).has_label(keys::OWNED)
    }
}

impl Builtins {
    fn among(variables: &[Variable]) -> Result<Self, CannotHold> {
        match variables.iter().rfind(|it| it.name == "builtin") {
            Some(variable) => serde_json::from_str(variable.value.get()).map_err(malformed),
            None => Ok(Self::default()),
        }
    }
}

impl GroupBuiltins {
    fn name_of(&self, part: Part) -> Option<String> {
        let of_control_plane = self.machine_template.infrastructure_ref.as_ref();
        let reference = match part {
            Part::Main | Part::HealthCheck => return Some(self.name.clone()),
            Part::Bootstrap => self.bootstrap.config_ref.as_ref(),
            Part::Machine => self.infrastructure_ref.as_ref().or(of_control_plane),
        };
        reference.map(|reference| reference.name.clone())
    }
}

/// An item's slot, and the builtins of that slot's group.
fn slot_of(item: &Item) -> Result<(Slot, Option<GroupBuiltins>), CannotHold> {
    let field = item.holder_reference.field_path.as_str();
    let part = match field {
        "spec.infrastructureRef" => return Ok((Group::Infrastructure.main(), None)),
        "spec.controlPlaneRef" => Part::Main,
        _ if field.ends_with(".configRef") => Part::Bootstrap,
        _ => Part::Machine,
    };
    let builtins = Builtins::among(&item.variables)?;
    if let Some(own) = builtins.control_plane {
        return Ok((Group::ControlPlane.slot(part), Some(own)));
    }
    let (kind, own) = if let Some(own) = builtins.machine_deployment {
        (WorkerKind::Deployment, own)
    } else if let Some(own) = builtins.machine_pool {
        (WorkerKind::Pool, own)
    } else {
        return Err(malformed(format!("the item for {field} has no builtins")));
    };
    let group = Group::Worker(kind, own.topology_name.as_str().into());
    Ok((group.slot(part), Some(own)))
}

/// The part of a template that becomes the spec of the slot's object.
fn spec_for<'a>(slot: &Slot, template: &'a Value) -> &'a Value {
    if slot.rotates() {
        &template["spec"]
    } else {
        &template["spec"]["template"]["spec"]
    }
}

fn digest_of(group: &Group, templates: &BTreeMap<Slot, SentTemplate>) -> String {
    let mut wanted = WantedSpecs::default();
    for (slot, template) in templates.range(group.main()..=group.slot(Part::Machine)) {
        wanted.add(slot, spec_for(slot, &template.object).clone());
        if slot.part != Part::Main
            && let Some(name) = &template.current_name
        {
            wanted.ignore_name(name);
        }
    }
    wanted.digest()
}

fn api_versions_of(group: &Group, templates: &BTreeMap<Slot, SentTemplate>) -> String {
    let own = templates.range(group.main()..=group.slot(Part::Machine));
    let versions = own.map(|(_, template)| Object(&template.object).version());
    short_digest(&Vec::from_iter(versions).join(" "))
}

fn malformed(why: impl ToString) -> CannotHold {
    CannotHold::Malformed(why.to_string())
}
