//! Runs a class's patches over one Cluster's templates.

use std::{cell::OnceCell, collections::BTreeMap, sync::Arc};

use capi_budget::Budget;
use capi_hooks::Extensions;
use serde_json::Value;

use super::{Author, Body, Patch, Skip, item::Item, overrides};
use crate::{
    Blueprint, Cluster, Desired, Diagnostics, Group, Location, Slot, State, api::VariableValue,
    budget, variables::builtins,
};

pub(crate) struct Pipeline<'a> {
    pub(super) context: Context<'a>,
    pub(super) items: Vec<Item<'a>>,
    pub(super) skips: Vec<Skip>,
    pub(super) modules: BTreeMap<String, String>,
    pub(super) diagnostics: Diagnostics,
}

/// What patches read and cannot change.
pub(super) struct Context<'a> {
    pub(super) blueprint: &'a Blueprint,
    pub(super) cluster: &'a Cluster,
    pub(super) base: State,
    pub(super) budget: Budget,
    builtins: BTreeMap<Group, OnceCell<Option<(&'static str, Value)>>>,
}

impl<'a> Pipeline<'a> {
    pub(crate) fn new(
        blueprint: &'a Blueprint,
        cluster: &'a Cluster,
        base: State,
        budget: Budget,
    ) -> Self {
        let item = |(slot, object): (&Slot, &Arc<Value>)| {
            Some(Item::new(
                slot.clone(),
                blueprint.template(cluster, slot)?,
                object,
                blueprint.class.release,
                &budget,
            ))
        };
        let builtins = base
            .keys()
            .map(|slot| (slot.group.clone(), OnceCell::new()))
            .collect();
        Self {
            items: base.iter().filter_map(item).collect(),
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

    /// After a failure, inline patches go on with the other templates, to find their errors too. An external patch
    /// sees them all, so the run ends at one.
    pub(crate) fn run(mut self, extensions: &dyn Extensions) -> Result<Desired, Diagnostics> {
        let patches = &self.context.blueprint.class.patches;
        let mut inline_variables = BTreeMap::new();
        for patch in patches {
            match &patch.body {
                Body::Inline {
                    enabled_if,
                    definitions,
                } => {
                    _ = self.run_inline(
                        patch,
                        enabled_if.as_ref(),
                        definitions,
                        &mut inline_variables,
                    );
                }
                Body::External(external) => {
                    self.check()?;
                    _ = self.run_external(patch, external, extensions);
                    self.context.check_budget(&patch.name)?;
                    self.check()?;
                }
                Body::Skipped => self.skip(patch, "it was left out with --skip-patch"),
            }
            self.context.check_budget(&patch.name)?;
        }
        self.check()?;
        for patch in patches {
            _ = self.validate(patch, extensions);
            self.context.check_budget(&patch.name)?;
        }
        self.check()?;
        // If the budget ends here, the next step reports it.
        if let Ok(warnings) = overrides::unread(&self.context, &self.items) {
            self.diagnostics.extend(warnings);
        }
        self.copy_back()
    }

    fn check(&self) -> Result<(), Diagnostics> {
        let failure = || {
            self.diagnostics
                .clone()
                .of_cluster(self.context.cluster.key())
        };
        if self.diagnostics.has_errors() {
            Err(failure())
        } else {
            Ok(())
        }
    }

    pub(super) fn skip(&mut self, patch: &Patch, reason: &str) {
        let author = self.context.author(patch, &patch.pointer);
        self.skips.push(Skip {
            author,
            slot: None,
            reason: reason.to_owned(),
        });
    }
}

impl Context<'_> {
    /// Stands in for every other problem, since those may only be work that was cut short.
    pub(super) fn check_budget(&self, patch: &str) -> Result<(), Diagnostics> {
        self.budget.check().map_err(|limit| {
            let class = &self.blueprint.class;
            let pointer = class
                .patches
                .iter()
                .find(|it| it.name == patch)
                .map_or("", |it| &it.pointer);
            let error = budget::refusal(limit, "Cluster")
                .of_patch(patch)
                .at(&class.key, pointer);
            Diagnostics::from(error).of_cluster(self.cluster.key())
        })
    }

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

    /// A group's key in `builtin`, and its value.
    pub(super) fn builtins(&self, group: &Group) -> Option<&(&'static str, Value)> {
        let compute = || match group {
            Group::Cluster => Some((
                "cluster",
                builtins::of_cluster(self.cluster, &self.base[&group.main()]),
            )),
            _ => builtins::of_group(self.cluster, group, &self.base),
        };
        self.builtins.get(group)?.get_or_init(compute).as_ref()
    }

    /// The values that patches of one origin may see: the Cluster's for [`Group::Cluster`], else a group's overrides.
    pub(super) fn values(
        &self,
        group: &Group,
        origin: &str,
    ) -> impl Iterator<Item = &VariableValue> {
        let values = match (group, self.cluster.topology_of(group)) {
            (Group::Cluster, _) => self.cluster.spec.topology.variables.as_slice(),
            (_, topology) => topology.map_or(&[][..], |topology| &topology.variables.overrides),
        };
        values.iter().filter(move |value| {
            self.blueprint
                .class
                .variables()
                .is_visible(&value.name, origin)
        })
    }
}
