//! The patch by which a class lets `host rollouts` make stock Cluster API wait.

use capi_hooks::HOLD_HANDLER;
use capi_topology::{
    Code, Diagnostic, Key,
    json::{self, items},
};
use serde_json::Value;

use crate::policy::staging_key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldPatch {
    /// It sees the templates as they will be applied, and nothing can change its answer.
    Last,
    NotLast,
    Missing,
}

impl HoldPatch {
    pub fn of(class: &Value) -> Self {
        let patches = items(&class["spec"]["patches"]);
        let is_hold = |patch: &Value| patch["external"]["generatePatchesExtension"] == HOLD_HANDLER;
        match patches.iter().position(is_hold) {
            None => Self::Missing,
            Some(position) if position + 1 == patches.len() => Self::Last,
            Some(_) => Self::NotLast,
        }
    }

    /// What keeps a class from being staged beside stock, as the end of a sentence about that class.
    pub fn problem(self) -> Option<String> {
        match self {
            Self::Last => None,
            Self::NotLast => Some(format!(
                "has other patches after the one that calls {HOLD_HANDLER}"
            )),
            Self::Missing => Some(format!("lacks a last patch that calls {HOLD_HANDLER}")),
        }
    }
}

/// A warning for a class or Cluster that asks for stages, where stock would not wait. For a class, both are the class.
pub fn ignored_by_stock(object: &Value, class: &Value) -> Option<Diagnostic> {
    let key = staging_key(object)?;
    let patch = HoldPatch::of(class);
    let problem = patch.problem()?;
    let message = if patch == HoldPatch::Missing {
        format!("stock Cluster API ignores {key}, and rolls at once: the class {problem}")
    } else {
        format!("no Cluster with {key} can be reconciled: the class {problem}")
    };
    let help = format!(
        "end spec.patches with {{name: hold, external: {{generatePatchesExtension: {HOLD_HANDLER}}}}} and run \
         `host rollouts`, or say --controller host if that runs"
    );
    let pointer = json::child("/metadata/annotations", key);
    let warning = Code::StagingIgnored.warning(message).help(help);
    Some(warning.at(&Key::of(object), pointer))
}
