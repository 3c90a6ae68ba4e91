//! Runs a class's patches over one Cluster's templates.

use std::{collections::BTreeMap, sync::Arc};

use capi_hooks::Extensions;
use serde_json::Value;

use super::{Author, Body, Exchange, Patch, Reuse, Skip, item::Item};
use crate::{
    Blueprint, Cluster, Desired, Diagnostics, Group, Location, State, api::VariableValue, variables::builtins,
};

pub(crate) struct Pipeline<'a> {
    pub(super) context: Context<'a>,
    pub(super) items: Vec<Item<'a>>,
    pub(super) reuse: Option<&'a Reuse<'a>>,
    pub(super) exchanges: Vec<Exchange>,
    pub(super) skips: Vec<Skip>,
    pub(super) diagnostics: Diagnostics,
}

/// What patches read and cannot change.
pub(super) struct Context<'a> {
    pub(super) blueprint: &'a Blueprint,
    pub(super) cluster: &'a Cluster,
    pub(super) base: State,
    pub(super) cluster_builtins: Value,
    pub(super) group_builtins: BTreeMap<Group, (&'static str, Value)>,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(
        blueprint: &'a Blueprint,
        cluster: &'a Cluster,
        base: State,
        reuse: Option<&'a Reuse<'a>>,
    ) -> Self {
        let templates =
            base.iter().filter_map(|(slot, object)| Some((slot, blueprint.template(cluster, slot)?, object)));
        let items = templates.enumerate().filter(|(_, (slot, ..))| !Reuse::keeps(reuse, &slot.group));
        let items = items.map(|(position, (slot, source, object))| {
            Item::new(position, slot.clone(), source, object, blueprint.class.release)
        });
        let groups = [Group::ControlPlane].into_iter().chain(cluster.workers().map(|(group, _)| group));
        let groups = groups.filter(|group| !Reuse::keeps(reuse, group));
        let group_builtins =
            groups.filter_map(|group| Some((group.clone(), builtins::of_group(cluster, &group, &base)?))).collect();
        let cluster_builtins = builtins::of_cluster(cluster, &base[&Group::Cluster.main()]);
        Self {
            items: items.collect(),
            context: Context { blueprint, cluster, base, cluster_builtins, group_builtins },
            reuse,
            exchanges: Vec::new(),
            skips: Vec::new(),
            diagnostics: Diagnostics::default(),
        }
    }

    /// After a failure, inline patches go on with the other templates, to find their errors too. An external patch
    /// sees them all, so the run ends at one.
    pub(crate) fn run(mut self, extensions: &dyn Extensions) -> Result<Desired, Diagnostics> {
        let patches = &self.context.blueprint.class.patches;
        let mut inline_variables = BTreeMap::new();
        for patch in patches {
            match &patch.body {
                Body::Inline { enabled_if, definitions } => {
                    self.run_inline(patch, enabled_if.as_ref(), definitions, &mut inline_variables)
                }
                Body::External(external) => {
                    self.diagnostics = self.diagnostics.check()?;
                    self.run_external(patch, external, extensions);
                    self.diagnostics = self.diagnostics.check()?;
                }
                Body::Skipped => self.skip(patch, "it was left out with --skip-patch"),
            }
        }
        self.diagnostics = self.diagnostics.check()?;
        for patch in patches {
            self.validate(patch, extensions);
        }
        self.diagnostics = self.diagnostics.check()?;
        self.copy_back()
    }

    pub(super) fn skip(&mut self, patch: &Patch, reason: &str) {
        self.skips.push(Skip {
            author: self.context.author(patch, &patch.pointer),
            slot: None,
            reason: reason.to_owned(),
        });
    }
}

impl Context<'_> {
    pub(super) fn author(&self, patch: &Patch, pointer: &str) -> Arc<Author> {
        let location = Location { object: self.blueprint.class.key.clone(), pointer: pointer.to_owned() };
        Arc::new(Author { patch: patch.name.clone(), location, provenance: None })
    }

    /// The values that patches of one origin may see: the Cluster's for [`Group::Cluster`], else a group's overrides.
    pub(super) fn values(&self, group: &Group, origin: &str) -> impl Iterator<Item = &VariableValue> {
        let values = match (group, self.cluster.topology_of(group)) {
            (Group::Cluster, _) => self.cluster.spec.topology.variables.as_slice(),
            (_, topology) => topology.map_or(&[][..], |topology| &topology.variables.overrides),
        };
        values.iter().filter(move |value| self.blueprint.class.variables().is_visible(&value.name, origin))
    }
}
