//! Overrides of variables that no patch reads, and that so leave their machines as they are.

use std::collections::BTreeSet;

use capi_budget::Exceeded;
use capi_template::Template;

use super::{Body, Patch, compile::Source, inline::selects, item::Item, pipeline::Context};
use crate::{Cluster, Code, Diagnostic, Group, WorkerKind, variables::path};

/// The variables that some part of a patch may read.
pub(crate) enum Reads {
    Only(BTreeSet<String>),
    /// A template passes all its data on, as in `toJson .`.
    Any,
}

impl Reads {
    pub(super) fn nothing() -> Self {
        Self::Only(BTreeSet::new())
    }

    pub(super) fn add_source(&mut self, source: &Source) {
        match source {
            Source::Literal(_) => {}
            Source::Variable(variable) => self.add_names([path::root(variable).to_owned()]),
            Source::Template(template) => self.add_template(template),
        }
    }

    pub(super) fn add_template(&mut self, template: &Template) {
        match template.top_level_keys() {
            Some(names) => self.add_names(names),
            None => *self = Self::Any,
        }
    }

    fn add_names(&mut self, names: impl IntoIterator<Item = String>) {
        if let Self::Only(known) = self {
            known.extend(names);
        }
    }

    fn includes(&self, name: &str) -> bool {
        match self {
            Self::Only(names) => names.contains(name),
            Self::Any => true,
        }
    }
}

/// Warns of each override that no patch reads.
/// A patch counts as a reader even if its condition turns it off, since another value may turn it on.
pub(super) fn unread(
    context: &Context<'_>,
    items: &[Item<'_>],
) -> Result<Vec<Diagnostic>, Exceeded> {
    let mut warnings = Vec::new();
    // The items are in the order of their slots, so those of one group stand together.
    for templates in items.chunk_by(|a, b| a.slot.group == b.slot.group) {
        let group = &templates[0].slot.group;
        let Some(topology) = context.cluster.topology_of(group) else {
            continue;
        };
        for (index, entry) in topology.variables.overrides.iter().enumerate() {
            if !is_read(context, templates, &entry.name)? {
                warnings.push(warning(context.cluster, group, index, &entry.name));
            }
        }
    }
    Ok(warnings)
}

fn is_read(context: &Context<'_>, templates: &[Item<'_>], name: &str) -> Result<bool, Exceeded> {
    for patch in &context.blueprint.class.patches {
        if may_read(context, patch, templates, name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn may_read(
    context: &Context<'_>,
    patch: &Patch,
    templates: &[Item<'_>],
    name: &str,
) -> Result<bool, Exceeded> {
    context.budget.work(1)?;
    let definitions = match &patch.body {
        Body::Inline { definitions, .. } => definitions,
        // It is sent every template, with the variables that it declares.
        Body::External(_) => {
            let variables = context.blueprint.class.variables();
            return Ok(variables.is_declared_by(name, &patch.name));
        }
        Body::Skipped => return Ok(true),
    };
    for definition in definitions {
        context.budget.work(templates.len())?;
        let is_selected = |item: &Item<'_>| selects(&definition.selector, context.cluster, item);
        if definition.reads.includes(name) && templates.iter().any(is_selected) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn warning(cluster: &Cluster, group: &Group, index: usize, name: &str) -> Diagnostic {
    let holder = match group {
        Group::Worker(kind, _) => worker_pointer(cluster, *kind, group),
        _ => "/spec/topology/controlPlane".to_owned(),
    };
    let message = format!(
        "the {group} overrides the variable {name:?}, but no patch of its templates reads it"
    );
    let help = "select its templates in a patch that reads the variable, or remove the override";
    Code::UnreadOverride
        .warning(message)
        .help(help.to_owned())
        .at(
            cluster.key(),
            format!("{holder}/variables/overrides/{index}/name"),
        )
}

fn worker_pointer(cluster: &Cluster, kind: WorkerKind, group: &Group) -> String {
    let position = cluster.position_of(group).unwrap_or_default();
    format!("/spec/topology/workers/{}/{position}", kind.plural())
}
