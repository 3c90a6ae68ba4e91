//! Runs a class's patches over one Cluster's templates.

use std::{cell::OnceCell, collections::BTreeMap, sync::Arc};

use capi_budget::Budget;
use capi_hooks::Extensions;

use super::{Author, Body, Patch, Skip, inline::VariablesByGroup, item::Item, overrides};
use crate::{
    Blueprint, Cluster, Desired, Diagnostics, Group, Location, State,
    api::VariableValue,
    budget,
    variables::builtins::{self, Builtins},
};

pub(crate) struct Pipeline<'a> {
    pub(super) context: Context<'a>,
    /// The templates that are being patched, in the order of their slots.
    pub(super) items: Vec<Item<'a>>,
    pub(super) skips: Vec<Skip>,
    /// The digest of each patch's module.
    pub(super) modules: BTreeMap<String, String>,
    pub(super) diagnostics: Diagnostics,
}

/// What patches read and cannot change.
pub(super) struct Context<'a> {
    pub(super) blueprint: &'a Blueprint,
    pub(super) cluster: &'a Cluster,
    pub(super) base: State,
    pub(super) budget: Budget,
    /// Each group's builtin variables, computed when they are first needed.
    builtins: BTreeMap<Group, OnceCell<Option<Builtins>>>,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(
        blueprint: &'a Blueprint,
        cluster: &'a Cluster,
        base: State,
        budget: Budget,
    ) -> Self {
        let release = blueprint.class.release;
        let mut items = Vec::new();
        let mut builtins = BTreeMap::new();
        for (slot, object) in &base {
            builtins.insert(slot.group.clone(), OnceCell::new());
            if let Some(template) = blueprint.template(cluster, slot) {
                items.push(Item::new(slot.clone(), template, object, release, &budget));
            }
        }
        Self {
            items,
            context: Context {
                blueprint,
                cluster,
                base,
                budget,
                builtins,
            },
            skips: Vec::new(),
            modules: BTreeMap::new(),
            diagnostics: Diagnostics::default(),
        }
    }

    /// Runs all patches, then all ValidateTopology handlers, and builds the desired state.
    ///
    /// A step stops early when the budget is spent. Its own error is ignored, because a budget stays spent and
    /// `check_budget` then reports it with the name of the patch.
    pub(crate) fn run(mut self, extensions: &dyn Extensions) -> Result<Desired, Diagnostics> {
        self.run_patches(extensions)?;
        for patch in &self.context.blueprint.class.patches {
            _ = self.validate(patch, extensions);
            self.context.check_budget(&patch.name)?;
        }
        self.fail_on_errors()?;
        // If this spends the budget, `copy_back` reports it.
        if let Ok(warnings) = overrides::unread(&self.context, &self.items) {
            self.diagnostics.extend(warnings);
        }
        self.copy_back()
    }

    /// After a failure, inline patches go on with the other templates, to find their errors too. An external patch
    /// is sent all templates, so it is called only if none has failed.
    fn run_patches(&mut self, extensions: &dyn Extensions) -> Result<(), Diagnostics> {
        let mut variables = VariablesByGroup::new();
        for patch in &self.context.blueprint.class.patches {
            match &patch.body {
                Body::Inline {
                    enabled_if,
                    definitions,
                } => {
                    _ = self.run_inline(patch, enabled_if.as_ref(), definitions, &mut variables);
                }
                Body::External(external) => {
                    self.fail_on_errors()?;
                    _ = self.run_external(patch, external, extensions);
                    self.context.check_budget(&patch.name)?;
                    self.fail_on_errors()?;
                }
                Body::Skipped => self.record_skip(patch, "it was left out with --skip-patch"),
            }
            self.context.check_budget(&patch.name)?;
        }
        self.fail_on_errors()
    }

    fn fail_on_errors(&self) -> Result<(), Diagnostics> {
        if self.diagnostics.has_errors() {
            let cluster = self.context.cluster.key();
            return Err(self.diagnostics.clone().of_cluster(cluster));
        }
        Ok(())
    }

    /// Records that a patch did nothing to any template.
    pub(super) fn record_skip(&mut self, patch: &Patch, reason: &str) {
        let author = self.context.author(patch, &patch.pointer);
        self.skips.push(Skip {
            author,
            slot: None,
            reason: reason.to_owned(),
        });
    }
}

impl Context<'_> {
    /// Fails if the budget is spent, and blames this patch. No other problem is reported then, because any other may
    /// only be the result of work that was cut short.
    pub(super) fn check_budget(&self, patch_name: &str) -> Result<(), Diagnostics> {
        let Err(limit) = self.budget.check() else {
            return Ok(());
        };
        let class = &self.blueprint.class;
        let patch = class.patches.iter().find(|it| it.name == patch_name);
        let pointer = patch.map_or("", |patch| &patch.pointer);
        let error = budget::refusal(limit, "Cluster")
            .of_patch(patch_name)
            .at(&class.key, pointer);
        Err(Diagnostics::from(error).of_cluster(self.cluster.key()))
    }

    /// `pointer` leads to the part of the patch in the class that acts.
    pub(super) fn author(&self, patch: &Patch, pointer: &str) -> Arc<Author> {
        let location = Location {
            object: self.blueprint.class.key.clone(),
            pointer: pointer.to_owned(),
        };
        Arc::new(Author {
            patch: patch.name.clone(),
            location,
            provenance: None,
        })
    }

    /// A group's part of the `builtin` variable. The infrastructure cluster has none.
    pub(super) fn builtins(&self, group: &Group) -> Option<&Builtins> {
        let compute = || builtins::of_group(self.cluster, group, &self.base);
        self.builtins.get(group)?.get_or_init(compute).as_ref()
    }

    /// The Cluster's variables for [`Group::Cluster`], and else a group's overrides. A patch sees only the variables
    /// of one `declarer`: the class's own if it is inline, and otherwise those that it declares itself.
    pub(super) fn values(
        &self,
        group: &Group,
        declarer: &str,
    ) -> impl Iterator<Item = &VariableValue> {
        let values: &[VariableValue] = if *group == Group::Cluster {
            &self.cluster.spec.topology.variables
        } else if let Some(topology) = self.cluster.topology_of(group) {
            &topology.variables.overrides
        } else {
            &[]
        };
        let definitions = self.blueprint.class.variables();
        values
            .iter()
            .filter(move |value| definitions.is_declared_by(&value.name, declarer))
    }
}
